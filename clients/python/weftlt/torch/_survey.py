"""Finds the weights of a model that are to be packed, by the table of models."""

import fnmatch
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor, nn

from .. import _native
from ._modules import is_conv1d, is_experts, is_hooked, is_linear
from ._tensor import FLOATS, PackedTensor


@dataclass(eq=False)
class Target:
    """A weight, by each module that has it and its name there."""

    owners: list[tuple[nn.Module, str]]
    transposed: bool
    is_head: bool = False

    @property
    def weight(self) -> Any:
        return getattr(*self.owners[0])

    def replace(self, weight: Tensor) -> None:
        for module, leaf in self.owners:
            module._parameters[leaf] = weight  # type: ignore[assignment]


def roles_of(model: nn.Module) -> dict[nn.Module, str]:
    """Its heads, routers and adapters."""
    roles = {}

    def visit(module: nn.Module, name: str, tables: list[_native.Architecture]) -> None:
        model_type = getattr(getattr(module, "config", None), "model_type", None)
        if isinstance(model_type, str) and hasattr(module, "save_pretrained"):
            tables = [*tables, _native.Architecture(model_type, [])]
        for role in ("head", "router", "adapter") if is_linear(module) else ():
            if any(getattr(table, f"is_{role}")(name) for table in tables):
                roles[module] = role
        for leaf, child in module.named_children():
            is_wrapped = leaf in ("base_layer", "original_module")  # by PEFT
            visit(child, name if is_wrapped else f"{name}.{leaf}", tables)

    visit(model, "", [_native.Architecture("", [])])
    return roles


_ROLES_THAT_STAY = {
    "router": "it is a router, whose choices must not change",
    "adapter": "it is an adapter, which may still be trained",
}


class Survey:
    """`targets` has them by the names of their parameters, and `left` says why others are not."""

    def __init__(self, model: nn.Module, exclude: Sequence[str], loading: bool = False) -> None:
        self.targets: dict[str, Target] = {}
        self.left: dict[str, str] = {}
        self._patterns = [exclude] if isinstance(exclude, str) else exclude
        self._loading = loading
        self._roles = roles_of(model)
        self._owners: dict[int, list[tuple[str, nn.Module, str]]] = defaultdict(list)
        for name, module in model.named_modules(remove_duplicate=False):
            for leaf, weight in module._parameters.items():
                self._owners[id(weight)].append((name, module, leaf))

        found: dict[int, Target] = {}
        for name, module in model.named_modules():
            for leaf, transposed in self._weights_of(name, module):
                weight = getattr(module, leaf)
                if reason := self._obstacle(module, weight):
                    self.left[name] = reason
                    continue
                owners = [owner[1:] for owner in self._owners[id(weight)]]
                target = found.setdefault(id(weight), Target(owners, transposed))
                target.is_head |= self._roles.get(module) == "head"
                self.targets[f"{name}.{leaf}".lstrip(".")] = target

    def _weights_of(self, name: str, module: Any) -> Iterator[tuple[str, bool]]:
        if is_linear(module):
            yield "weight", is_conv1d(module)
        elif is_experts(module):
            leaves = ("gate_up_proj" if module.has_gate else "up_proj", "down_proj")
            yield from ((leaf, module.is_transposed) for leaf in leaves if hasattr(module, leaf))
        elif "expert" in name and any(weight.ndim == 3 for weight in module.parameters(False)):
            self.left[name] = "its experts do not run through transformers' interface"

    def is_excluded(self, name: str) -> bool:
        parts = name.split(".")
        names = [".".join(parts[: end + 1]) for end in range(len(parts))]
        return any(fnmatch.filter(names, pattern) for pattern in self._patterns)

    def _obstacle(self, module: nn.Module, weight: Any) -> str | None:
        for name, owner, _ in self._owners[id(weight)]:
            if self.is_excluded(name):
                return "it is excluded" if owner is module else f"it is tied to the excluded {name}"
            if self._roles.get(owner) in _ROLES_THAT_STAY:
                return _ROLES_THAT_STAY[self._roles[owner]]
        if isinstance(module, nn.Linear) and type(module) is not nn.Linear:
            return f"a {type(module).__name__} may do more than a linear layer"
        if is_hooked(module):
            return "it has hooks"
        if type(weight) not in (nn.Parameter, PackedTensor) or not self._owners[id(weight)]:
            return f"its weight is a {type(weight).__name__}"
        if not (weight.is_cpu or weight.is_cuda or self._loading):
            return f"its weight is on {weight.device}"
        if weight.dtype not in FLOATS or weight.ndim not in (2, 3) or not weight.numel():
            return f"its weight is {weight.dtype} {tuple(weight.shape)}"
        return None

    def groups(self) -> list[list[Target]]:
        """Each target once. A gate and its up projection come together, as do Q, K and V."""
        groups = []
        taken: set[Target] = set()
        for name, target in self.targets.items():
            for leaves in (*_native.GATED_PAIRS, *_native.ATTENTION_TRIPLES):
                stem, _, rest = f".{name}".rpartition(f".{leaves[0]}.")
                names = [f"{stem}.{leaf}.{rest}".lstrip(".") for leaf in leaves]
                group = [self.targets[one] for one in names if one in self.targets]
                if len(set(group) - taken) == len(leaves) and group[0] is target:
                    groups.append(group)
                    taken.update(group)
        return groups + [[one] for one in dict.fromkeys(self.targets.values()) if one not in taken]
