"""Modules over packed weights, and the custom operators that torch.compile sees in their place."""

from typing import Any

import torch
from torch import Tensor, nn

from ._linear import linear, resolve
from ._tensor import permute, swiglu
from ._weight import PackedWeight, pack

PARTS = ("codes", "scales", "zero_points")


@torch.library.custom_op("weftlt::linear", mutates_args=())
def _linear_op(
    x: Tensor,
    parts: list[Tensor],
    bias: Tensor | None,
    shape: list[int],
    dtype: str,
    group_size: int,
    scale_dtype: str | None,
    gate_layout: str,
    activation: str | None,
    exact: bool,
) -> Tensor:
    weight = PackedWeight(parts, shape, dtype, group_size, scale_dtype, gate_layout)
    result: Tensor = linear(x, weight, bias, activation, exact=exact)
    return result


@_linear_op.register_fake
def _(
    x: Tensor,
    parts: list[Tensor],
    bias: Tensor | None,
    shape: list[int],
    dtype: str,
    group_size: int,
    scale_dtype: str | None,
    gate_layout: str,
    activation: str | None,
    exact: bool,
) -> Tensor:
    return x.new_empty((*x.shape[:-1], shape[0] // 2 if resolve(activation)[2] else shape[0]))


@torch.library.custom_op("weftlt::swiglu", mutates_args=())
def _swiglu_op(gate: Tensor, up: Tensor) -> Tensor:
    result: Tensor = swiglu(gate, up)
    return result


@_swiglu_op.register_fake
def _(gate: Tensor, up: Tensor) -> Tensor:
    shape = torch.broadcast_shapes(gate.shape, up.shape)
    return gate.new_empty(shape, dtype=torch.promote_types(gate.dtype, up.dtype))


@torch.library.custom_op("weftlt::permute", mutates_args=())
def _permute_op(x: Tensor, dims: list[int], alpha: float = 1.0) -> Tensor:
    result: Tensor = permute(x, dims, alpha)
    return result


@_permute_op.register_fake
def _(x: Tensor, dims: list[int], alpha: float = 1.0) -> Tensor:
    return x.new_empty([x.shape[axis] for axis in dims])


class Linear(nn.Module):
    """activation(x @ weight.T + bias), as `weftlt.linear`. It gives no gradient.

    `weight` is [out_features, in_features], a PackedWeight of that shape, or an nn.Linear.
    The packed bytes are buffers, so they follow `to` and `state_dict`.
    """

    bias: Tensor | None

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
        packed = (
            weight
            if isinstance(weight, PackedWeight)
            else pack(weight, dtype, group_size=group_size)
        )
        self.out_features, self.in_features = packed.shape
        self.activation = activation
        self.exact = exact
        self.hold(packed)
        self.register_buffer("bias", None if bias is None else torch.as_tensor(bias).detach())

    def hold(self, packed: PackedWeight) -> None:
        """Makes these bytes its weight."""
        self._format = (packed.dtype, packed.group_size, packed.scale_dtype, packed.gate_layout)
        self._source_dtype = (
            packed.source_dtype if isinstance(packed.source_dtype, torch.dtype) else None
        )
        for name, part in zip(PARTS, packed.parts, strict=True):
            self.register_buffer(name, torch.as_tensor(part))
        self._packed: PackedWeight | None = None
        self._address = 0

    @property
    def packed(self) -> PackedWeight:
        """A view of the buffers, made again whenever their memory has moved."""
        codes: Any = self._buffers["codes"]
        if self._packed is None or self._address != codes.data_ptr():
            parts = [self._buffers[name] for name in PARTS]
            self._packed = PackedWeight(
                parts, (self.out_features, self.in_features), *self._format, self._source_dtype
            )
            self._address = codes.data_ptr()
        return self._packed

    @property
    def weight(self) -> Tensor:
        """An unpacked copy, for code that reads it. This is slow."""
        weight: Tensor = self.packed.unpack()
        return weight

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor
        if torch.compiler.is_compiling():
            parts = [getattr(self, name) for name in PARTS]
            shape = [self.out_features, self.in_features]
            result = _linear_op(
                x.detach(), parts, self.bias, shape, *self._format, self.activation, self.exact
            )
        else:
            result = linear(
                x, self.packed, self._buffers["bias"], self.activation, exact=self.exact
            )
        return result

    def get_extra_state(self) -> Tensor:
        """The format, as a tensor so that any way of saving a state keeps it."""
        text = repr((self.out_features, self.in_features, *self._format))
        return torch.tensor(list(text.encode()), dtype=torch.uint8)

    def set_extra_state(self, state: Tensor) -> None:
        theirs, ours = (bytes(one.tolist()).decode() for one in (state, self.get_extra_state()))
        if theirs != ours:
            raise ValueError(f"the state is of a layer packed as {theirs}, and this one is {ours}")

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        state, prefix = args[:2]
        # PyTorch would look at it only after the bytes had been copied.
        if prefix + "_extra_state" in state:
            self.set_extra_state(state[prefix + "_extra_state"])
        super()._load_from_state_dict(*args, **kwargs)

    def _apply(self, *args: Any, **kwargs: Any) -> "Linear":
        self._packed = None  # which would keep the old device's memory
        super()._apply(*args, **kwargs)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_packed": None}

    def extra_repr(self) -> str:
        sizes = f"{self.in_features}, {self.out_features}"
        return f"{sizes}, dtype={self._format[0]}, activation={self.activation}"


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


def join(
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
        joined = join(gate.weight, up.weight, gate.bias, up.bias)
        super().__init__(Linear(*joined, activation, **options), Linear(down, **options))
