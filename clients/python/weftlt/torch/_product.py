"""A matmul on plain tensors, with all that can be prepared once."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch._C import (
    _are_functorch_transforms_active,
    _is_any_autocast_enabled,
    _is_torch_function_mode_enabled,
    _is_tracing,
    _len_torch_dispatch_stack,
)
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

from .._arrays import library_of
from .._expression import Expression
from .._linear import linear, quick_matmul, resolve
from .._weight import PackedWeight
from ._rows import Rows

QUICK = library_of(torch.empty(0, device="cpu")).quick

Bias = Tensor | tuple[Tensor, ...] | None
"""A tuple stands for its tensors, end to end."""


def is_observed() -> bool:
    """Whether something traces, casts or transforms PyTorch's operators, and so must see each."""
    return bool(
        is_dynamo_compiling()
        or _len_torch_dispatch_stack()
        or _is_torch_function_mode_enabled()
        or _is_any_autocast_enabled()
        or _is_tracing()
        or _are_functorch_transforms_active()
        or forward_ad._current_level >= 0
    )


def needs_gradient(tensors: Sequence[Tensor | None]) -> bool:
    return torch.is_grad_enabled() and any(t is not None and t.requires_grad for t in tensors)


class Product:
    """activation(x @ weight.T + bias + addend), over all the rows that `rows` is a part of."""

    def __init__(
        self,
        rows: Rows,
        exact: bool,
        activation: str | Expression | None = None,
        gate_layout: str = "gate_up",
    ) -> None:
        self.parts = rows.parts
        self._weight = PackedWeight(rows.parts, rows.whole, *rows.format, gate_layout)
        self._exact = exact
        self._activation = activation
        self.is_gated = resolve(activation)[2]
        self.matmul = quick_matmul(QUICK, self._weight._shape, exact, activation, gate_layout)

    def __call__(
        self, x: Tensor | None, bias: Bias = None, addend: Tensor | None = None
    ) -> Tensor | None:
        """None for an x that is no plain tensor. An addend does not go with an activation."""
        y: Tensor | None = self.matmul.run(x, self.parts, bias, addend)
        if y is not None or type(x) not in (Tensor, torch.nn.Parameter):
            return y
        if x.is_nested or x.layout is not torch.strided:  # type: ignore[union-attr]
            return None
        bias = torch.cat(bias) if isinstance(bias, tuple) else bias
        result: Tensor = linear(x, self._weight, bias, self._activation, exact=self._exact)
        return result if addend is None else result + addend


def padded(biases: Sequence[Tensor | None], weights: Sequence[Rows]) -> Bias:
    """With zeros for the rows that have no bias. The weights lie in one whole, in order."""
    given = next((bias for bias in biases if bias is not None), None)
    if given is None:
        return None
    pieces, row = [], 0
    for bias, rows in zip(biases, weights, strict=True):
        if bias is not None:
            pieces += [given.new_zeros(rows.first - row), bias]
            row = rows.first + rows.count
    pieces.append(given.new_zeros(weights[0].whole[-2] - row))
    pieces = [piece for piece in pieces if piece.numel()]
    return pieces[0] if len(pieces) == 1 else tuple(pieces)
