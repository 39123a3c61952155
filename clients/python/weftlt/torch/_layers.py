"""Modules to build a model from."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from .._linear import resolve
from .._weight import PackedWeight, pack
from ._activations import activate
from ._product import Product, is_observed, needs_gradient
from ._rows import Rows
from ._slot import Slot
from ._states import PARTS, read_version_1
from ._tensor import FLOATS, PackedTensor


class Linear(nn.Module):
    """activation(x @ weight.T + bias), as `weftlt.linear`.

    `weight` is [out_features, in_features], a PackedWeight of that shape, or an nn.Linear.
    """

    weight: Tensor
    bias: Tensor | None
    _prepared: tuple[Any, Product] | None = None

    def __init__(
        self,
        weight: Tensor | PackedWeight | nn.Linear,
        bias: Tensor | None = None,
        activation: str | None = None,
        *,
        dtype: Any = None,
        group_size: int | None = None,
        exact: bool = False,
    ) -> None:
        super().__init__()
        if isinstance(weight, nn.Linear):
            bias, weight = weight.bias, weight.weight
        resolve(activation)
        if not isinstance(weight, PackedWeight):
            weight = pack(weight, dtype, group_size=group_size)
        self.out_features, self.in_features = weight.shape
        self.activation = activation
        self.exact = exact
        self._hold(weight)
        self.register_buffer("bias", None if bias is None else torch.as_tensor(bias).detach())

    def _hold(self, packed: PackedWeight) -> None:
        dtype = next((one for one in FLOATS if one is packed.source_dtype), torch.float32)
        slot = Slot(Rows.of(packed), False, self.exact)
        self.weight = nn.Parameter(PackedTensor(slot, dtype), False)
        self.gate_layout = packed.gate_layout

    def forward(self, x: Tensor) -> Tensor:
        weight, bias = self.weight, self.bias
        if not is_observed() and not needs_gradient((x, weight, bias)):
            product = self._product(weight)
            if product is not None and (y := product(x, bias)) is not None:
                return y
        if not isinstance(self.activation, str | None):
            raise RuntimeError(
                "a layer with an Expression can be neither traced nor differentiated"
            )
        return activate(F.linear(x, weight, bias), self.activation, self.gate_layout)

    def _product(self, weight: Tensor) -> Product | None:
        if not isinstance(weight, PackedTensor) or weight.slot.transposed:
            return None
        key = (weight.slot.rows, weight.revision, self.exact, self.activation, self.gate_layout)
        if self._prepared is None or self._prepared[0] != key:
            rows = weight.slot.rows.narrowed()
            if rows.first or rows.shape != weight.shape or not weight.is_contiguous():
                return None
            self._prepared = key, Product(rows, *key[2:])
        return self._prepared[1]

    def _apply(self, *args: Any, **kwargs: Any) -> Any:
        self._prepared = None  # which would keep the old device's memory
        return super()._apply(*args, **kwargs)

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        read_version_1(self, state, prefix)
        super()._load_from_state_dict(state, prefix, *rest)

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_prepared": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_format" in state:  # a pickle of version 1
            parts = [self._buffers.pop(name) for name in PARTS]
            shape = (self.out_features, self.in_features)
            self._hold(PackedWeight(parts, shape, *state["_format"], state["_source_dtype"]))  # type: ignore[call-arg]
            for name in ("_format", "_source_dtype", "_packed", "_address"):
                vars(self).pop(name, None)

    def extra_repr(self) -> str:
        dtype = self.weight.format.dtype if isinstance(self.weight, PackedTensor) else None
        sizes = f"{self.in_features}, {self.out_features}"
        return f"{sizes}, dtype={dtype}, activation={self.activation}"


class MLP(nn.Module):
    """down(up(x)), where `up` has the activation fused. `between` is a type that it is cast to."""

    def __init__(self, up: Linear, down: Linear, between: torch.dtype | None = None) -> None:
        super().__init__()
        self.up = up
        self.down = down
        self.between = between

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.up(x)
        result: Tensor = self.down(hidden if self.between is None else hidden.to(self.between))
        return result


def _join(
    gate: Tensor, up: Tensor, gate_bias: Tensor | None, up_bias: Tensor | None
) -> tuple[Tensor, Tensor | None]:
    """The gate's rows above the up projection's."""
    weight = torch.cat([gate.detach(), up.detach()])
    if gate_bias is None and up_bias is None:
        return weight, None
    return weight, torch.cat(
        [gate.new_zeros(len(gate)) if bias is None else bias for bias in (gate_bias, up_bias)]
    )


class GatedMLP(MLP):
    """down(act(gate(x)) * up(x)), in two matmuls. The options are Linear's."""

    def __init__(
        self,
        gate: nn.Linear,
        up: nn.Linear,
        down: nn.Linear,
        activation: str = "swiglu",
        **options: Any,
    ) -> None:
        if not resolve(activation)[2]:
            raise ValueError(
                f"the activation is {activation!r}; it must be a gated one, such as 'swiglu'"
            )
        joined = _join(gate.weight, up.weight, gate.bias, up.bias)
        super().__init__(Linear(*joined, activation, **options), Linear(down, **options))
