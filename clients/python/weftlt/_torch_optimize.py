"""Swaps a model's linear layers and feed-forward blocks for weftLt's."""

import fnmatch
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from . import _native
from ._torch_layers import MLP, Linear, join
from ._torch_states import Head, unpack_router
from ._weight import name_of

Model = TypeVar("Model", bound=nn.Module)

# The names of a block's first layers, and of its last.
_BLOCKS = (
    *(((gate, up), last) for gate, up, _ in _native.GATED_PAIRS for last in ("down_proj", "wo")),
    (("gate_up_proj",), "down_proj"),
    (("wi",), "wo"),
    (("c_fc",), "c_proj"),
    (("fc1",), "fc2"),
)
_ACTIVATION_NAMES = ("act_fn", "activation_fn", "act")

# Each function, with its names alone and as a gate.
_ACTIVATIONS: tuple[tuple[Callable[[Tensor], Tensor], str, str], ...] = (
    (F.silu, "silu", "swiglu"),
    (F.relu, "relu", "reglu"),
    (lambda x: F.gelu(x, approximate="tanh"), "gelu", "geglu"),
    (F.gelu, "gelu_erf", "geglu_erf"),
)


@dataclass
class Report:
    """By the names of modules: what each became, or why it was left."""

    changed: dict[str, str] = field(default_factory=dict)
    left: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        fused = sum(what != "linear" for what in self.changed.values())
        lines = [
            f"weftLt swapped {len(self.changed) - fused} linear layers "
            f"and fused {fused} feed-forward blocks"
        ]
        return "\n".join(lines + [f"  left {name}: {reason}" for name, reason in self.left.items()])


def _is_conv1d(module: Any) -> bool:
    return type(module).__name__ == "Conv1D" and type(module).__module__.startswith("transformers")


def _is_linear(module: Any) -> bool:
    return isinstance(module, nn.Linear) or _is_conv1d(module)


def _weight_of(module: Any) -> Tensor:
    weight: Tensor = module.weight.detach()
    return weight.t() if _is_conv1d(module) else weight


def _is_hooked(module: nn.Module) -> bool:
    return bool(module._forward_hooks or module._forward_pre_hooks or "forward" in vars(module))


def _obstacle(module: Any) -> str | None:
    """Why a linear layer cannot be swapped."""
    if type(module) is not nn.Linear and not _is_conv1d(module):
        return f"a {type(module).__name__} may do more than a linear layer"
    if _is_hooked(module):
        return "it has hooks"
    weight = module.weight
    if type(weight) not in (nn.Parameter, Tensor):
        return f"its weight is a {type(weight).__name__}"
    if not (weight.is_cpu or weight.is_cuda):
        return f"its weight is on {weight.device}"
    if weight.dtype not in (torch.float32, torch.bfloat16, torch.float16, torch.float64):
        return f"its weight is {weight.dtype}"
    return None


def _computes(block: nn.Module, firsts: list[Any], activation: Any, last: Any, gated: bool) -> bool:
    """Whether the block is these steps and no more. Large inputs bring out any clamp."""
    weight = _weight_of(firsts[0])
    generator = torch.Generator().manual_seed(0)
    x = (
        torch.randn(1, 2, weight.shape[1], generator=generator) * torch.tensor([[1.0], [30.0]])
    ).to(weight)
    modes = {module: module.training for module in block.modules()}
    try:
        block.eval()
        halves = [first(x) for first in firsts]
        if gated and len(halves) == 1:
            halves = halves[0].chunk(2, -1)
        hidden = activation(halves[0]) * halves[1] if gated else activation(halves[0])
        return bool(torch.isclose(block(x), last(hidden.to(last.weight)), 0, 0, True).all())
    except (TypeError, ValueError, RuntimeError):
        return False
    finally:
        for module, training in modes.items():
            module.training = training


def _special_layers(model: nn.Module) -> tuple[set[int], set[int]]:
    """The ids of its heads and of its routers, by the table of models that the packer reads."""
    heads, routers = set(), set()

    def visit(module: nn.Module, name: str, tables: list[_native.Architecture]) -> None:
        model_type = getattr(getattr(module, "config", None), "model_type", None)
        if isinstance(model_type, str) and hasattr(module, "save_pretrained"):
            tables = [*tables, _native.Architecture(model_type, [])]
        if any(table.is_head(name) for table in tables):
            heads.add(id(module))
        if any(table.is_router(name) for table in tables):
            routers.add(id(module))
        for leaf, child in module.named_children():
            visit(child, f"{name}.{leaf}", tables)

    visit(model, "", [_native.Architecture("", [])])
    return heads, routers


class _Optimizer:
    def __init__(
        self, exclude: Sequence[str], options: dict[str, Any], head: dict[str, Any]
    ) -> None:
        self.report = Report()
        self._exclude = [exclude] if isinstance(exclude, str) else exclude
        self._options = options
        self._head = head
        # A module that stands in several places is swapped once. Its id is its own until all are.
        self._swapped: dict[int, nn.Module] = {}
        self._shared: dict[int, nn.Module] = {}

    def run(self, model: nn.Module) -> nn.Module:
        """Returns the model, or its replacement if it is itself one layer or one block."""
        self._heads, self._routers = _special_layers(model)
        seen: set[int] = set()
        for _, module in model.named_modules(remove_duplicate=False):
            if id(module) in seen:
                self._shared[id(module)] = module
            seen.add(id(module))
        del module
        replacement = self._replacement(nn.Identity(), model, "")
        if replacement is None:
            self._visit(model, "")
        return replacement or model

    def _visit(self, parent: nn.Module, prefix: str) -> None:
        for name in list(parent._modules):
            child = parent._modules[name]
            if child is None:
                continue
            replacement = self._swapped.get(id(child)) or self._replacement(
                parent, child, prefix + name
            )
            if replacement is None:
                self._visit(child, f"{prefix}{name}.")
                continue
            if id(child) in self._shared:
                self._swapped[id(child)] = replacement
            setattr(parent, name, replacement.train(child.training))

    def _is_excluded(self, name: str) -> bool:
        parts = name.split(".")
        names = [".".join(parts[: end + 1]) for end in range(len(parts))]
        return any(fnmatch.filter(names, pattern) for pattern in self._exclude)

    def _replacement(self, parent: nn.Module, module: Any, name: str) -> nn.Module | None:
        if not _is_linear(module):
            if "expert" in name and any(weight.ndim == 3 for weight in module.parameters(False)):
                self.report.left[name] = "stacked experts; weftlt.grouped_linear can run them"
            return self._fused(module, name)
        reason = "it is excluded" if self._is_excluded(name) else _obstacle(module)
        if isinstance(parent, nn.TransformerEncoderLayer | nn.MultiheadAttention):
            reason = "its parent reads its weight"
        if id(module) in self._routers:
            reason = "it is a router, whose choices must not change"
            module._register_load_state_dict_pre_hook(unpack_router, with_module=True)
        if reason is not None:
            self.report.left[name] = reason
            return None
        self.report.changed[name] = "linear"
        if id(module) in self._heads:
            return Head(_weight_of(module), module.bias, **self._head)
        return Linear(_weight_of(module), module.bias, **self._options)

    def _fused(self, block: nn.Module, name: str) -> MLP | None:
        for first_names, last_name in _BLOCKS:
            names = (*first_names, last_name)
            layers: list[Any] = [block._modules.get(layer) for layer in names]
            if all(map(_is_linear, layers)):
                break
        else:
            return None
        if (
            id(block) in self._routers
            or any(map(_obstacle, layers))
            or any(self._is_excluded(f"{name}.{layer}") for layer in names)
        ):
            return None

        *firsts, last = layers
        gated = len(firsts) == 2 or first_names == ("gate_up_proj",)
        function: Any = next(
            (getattr(block, act) for act in _ACTIVATION_NAMES if hasattr(block, act)), None
        )
        activation = self._activation_of(function, gated)
        if activation is None:
            self.report.left[name] = "not fused: its activation is not one of weftLt's"
        elif any(map(_is_hooked, block.modules())) or not _computes(
            block, firsts, function, last, gated
        ):
            self.report.left[name] = "not fused: it does more than a feed-forward block"
        else:
            self.report.changed[name] = f"feed-forward with {activation}"
            weights = [_weight_of(first) for first in firsts]
            biases = [first.bias for first in firsts]
            weight, bias = (
                join(weights[0], weights[1], *biases)
                if len(firsts) == 2
                else (weights[0], biases[0])
            )
            return MLP(
                Linear(weight, bias, activation, **self._options),
                Linear(_weight_of(last), last.bias, **self._options),
                None if last.weight.dtype == weight.dtype else last.weight.dtype,
            )
        return None

    @staticmethod
    def _activation_of(function: Any, gated: bool) -> str | None:
        if not callable(function) or (isinstance(function, nn.Module) and function.state_dict()):
            return None
        x = torch.linspace(-20, 20, 801, dtype=torch.float64)
        for known, alone, as_gate in _ACTIVATIONS:
            if torch.allclose(function(x.clone()), known(x), rtol=0, atol=1e-7):
                return as_gate if gated else alone
        return None


def _refuse_to_save(*args: Any, **kwargs: Any) -> None:
    raise RuntimeError(
        "from_pretrained could not read this model's packed weights; keep the original checkpoint, "
        "and optimize after loading it or pack it with weftlt-pack"
    )


def optimize(
    model: Model,
    dtype: Any = None,
    *,
    group_size: int | None = None,
    head_dtype: Any = None,
    exact: bool = False,
    exclude: Sequence[str] = (),
    verbose: bool = False,
) -> Model:
    """Packs the model's linear layers in place, fuses its feed-forward blocks, and returns it.

    The originals are freed one by one, unless something else holds them, as a tied embedding does.
    `dtype`, `group_size` and `exact` are as for `weftlt.pack` and `weftlt.linear`. `exclude` has
    shell patterns of modules to leave. `model.weftlt_report` then says what was done.

    `head_dtype` is for the model's head, whose errors matter most. Under a quantised `dtype` the
    default is int8 in groups of 32.
    """
    head = {"dtype": head_dtype or dtype, "exact": exact}
    if head_dtype is None and dtype is not None and "float" not in name_of(dtype):
        head |= {"dtype": "int8", "group_size": 32}
    optimizer = _Optimizer(
        exclude, {"dtype": dtype, "group_size": group_size, "exact": exact}, head
    )
    with torch.no_grad():
        result: Any = optimizer.run(model)
    result.weftlt_report = optimizer.report
    for module in result.modules():
        if hasattr(module, "save_pretrained") and optimizer.report.changed:
            module.save_pretrained = _refuse_to_save
    if verbose:
        print(optimizer.report)
    return result  # type: ignore[no-any-return]
