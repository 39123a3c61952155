"""Turns a module's traced graph into a few native calls, if they compute all of it."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from .. import _native
from ._activations import SPELLINGS
from ._operators import has_kernel
from ._product import QUICK, Product, padded
from ._rows import PANEL, Rows, can_join, join, panels_of
from ._siblings import Siblings
from ._slot import Slot
from ._tensor import PackedTensor
from ._trace import Node, match
from ._watch import Unproven

Step = Callable[[Sequence[Any]], Tensor | None]
"""From a module's inputs to a value. None if they are of a kind that it does not take."""


def _normalised(x: Tensor, epsilon: Tensor) -> Tensor:
    return x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + epsilon)


# Each with what it adds to its weight.
_NORMS: list[tuple[Callable[..., Tensor], float]] = [
    (lambda x, weight, epsilon: _normalised(x, epsilon) * (1.0 + weight), 1.0),
    (lambda x, weight, epsilon: _normalised(x, epsilon) * weight, 0.0),
]


def _activation_of(node: Any) -> tuple[str, str, Any] | None:
    """Its names, alone and as a gate, and its argument."""
    for names, spellings in SPELLINGS.items():
        for spelling in spellings:
            if (found := match(spelling, 1, node)) is not None:
                return *names, found[0]
    return None


class Fuser:
    def __init__(self, dtype: torch.dtype) -> None:
        self._dtype = dtype
        self._used: set[Node] = set()
        self.tensors: list[Tensor] = []  # the weights that the steps read
        self.kinds: list[str] = []  # of the steps, for the report

    def fuse(self, graph: Any) -> Step:
        match graph:
            case Node("linear", (Node("input"), _, _)):
                return self._layer(graph)
        step = self._step(graph)
        if not self.kinds:
            raise Unproven("it has no packed layer and no norm")
        return step

    def _step(self, node: Any) -> Step:
        if not isinstance(node, Node):
            raise Unproven("it has a constant or several results")
        if node.op == "input":
            index = node.args[0]
            return lambda inputs: inputs[index]
        if node in self._used:
            raise Unproven("it uses a value twice")
        self._used.add(node)
        for recognise in (self._activated, self._gated, self._norm):
            if (step := recognise(node)) is not None:
                return step
        match node:
            case Node("linear"):
                return self._product([node])
            case Node("add", (a, b), self._dtype):
                return self._sum(a, b)
            case Node("layer_norm", (x, shape, weight, bias, epsilon), self._dtype):
                inner, rest = self._step(x), (shape, *map(self._tensor, (weight, bias)), epsilon)
                return lambda inputs: (
                    None if (y := inner(inputs)) is None else F.layer_norm(y, *rest)
                )
        raise Unproven(f"it has a {node.op} that no kernel fuses")

    def _tensor(self, node: Any) -> Any:
        match node:
            case None:
                return None
            case Node("tensor", (tensor,)):
                self.tensors.append(tensor)
                return tensor
        raise Unproven("it computes a weight")

    def _operands(self, node: Any) -> tuple[Any, Slot, Tensor | None]:
        """A linear layer's input, weight and bias."""
        if not isinstance(node, Node) or node.op != "linear" or node.dtype is not self._dtype:
            raise Unproven("it activates more than a linear layer")
        x, weight, bias = node.args
        transposed = weight.op == "t"
        weight, bias = self._tensor(weight.args[0] if transposed else weight), self._tensor(bias)
        if not isinstance(weight, PackedTensor) or not has_kernel(weight.format, self._dtype):
            raise Unproven("one of its layers is not packed")
        slot = weight.slot
        if (
            (weight.ndim, weight.shape, transposed) != (2, slot.shape, slot.transposed)
            or not weight.is_contiguous()
            or (bias is not None and bias.shape != (slot.rows.count,))
        ):
            raise Unproven("it multiplies by a view of a weight")
        return x, slot, bias

    def _layer(self, node: Node) -> Step:
        """A module that is one linear layer."""
        _, slot, bias = self._operands(node)
        alone = self._product([node])
        return alone if slot.rows.is_whole else Siblings.of(slot).add(slot.rows, bias, alone)

    def _activated(self, node: Node) -> Step | None:
        found = _activation_of(node)
        return None if found is None else self._product([found[2]], found[0])

    def _gated(self, node: Node) -> Step | None:
        for first, up in (node.args, node.args[::-1]) if node.op == "mul" else ():
            if (found := _activation_of(first)) is None:
                continue
            _, activation, gate = found
            match gate, up:
                case Node("half", (both, index)), Node("half", (same, other)) if (
                    both is same and index != other
                ):
                    return self._product([both], activation, "up_gate" if index else "gate_up")
            return self._product([gate, up], activation)
        return None

    def _sum(self, a: Any, b: Any) -> Step:
        for layer, other in ((a, b), (b, a)):
            if isinstance(layer, Node) and layer.op == "linear":
                return self._product([layer], addend=self._step(other))
        left, right = self._step(a), self._step(b)
        return lambda inputs: (
            None if (x := left(inputs)) is None or (y := right(inputs)) is None else x + y
        )

    def _norm(self, node: Node) -> Step | None:
        for norm, offset in _NORMS:
            match match(norm, 3, node):
                case [x, Node("tensor") as weight, float(epsilon)]:
                    inner, scales = self._step(x), self._tensor(weight)
                    run = functools.partial(_native.normalise, QUICK)
                    self.kinds.append("norm")
                    return lambda inputs: run(inner(inputs), scales, epsilon, offset)  # noqa: B023
        return None

    def _product(
        self,
        layers: list[Any],
        activation: str | None = None,
        gate_layout: str = "gate_up",
        addend: Step | None = None,
    ) -> Step:
        """Of one layer, or of a gate and its up projection."""
        sources, slots, biases = zip(*map(self._operands, layers), strict=True)
        if sources[0] is not sources[-1]:
            raise Unproven("its gate and its up projection have different inputs")
        inner = self._step(sources[0])
        weights = _as_halves(*slots) if len(slots) == 2 else [slots[0].rows.narrowed()]
        product = Product(weights[0], slots[0].exact, activation, gate_layout)
        bias, first, count = padded(biases, weights), weights[0].first, weights[0].count
        self.kinds.append(activation or ("residual" if addend else "linear"))

        if product.is_gated and len(slots) == 1:
            if first or count % 2:
                raise Unproven("its gate does not begin a panel")
        elif count * len(slots) != weights[0].whole[0]:

            def trimmed(inputs: Sequence[Any]) -> Tensor | None:
                y = product(inner(inputs), bias)
                other = 0 if addend is None else addend(inputs)
                return None if y is None or other is None else y[..., first : first + count] + other

            return trimmed
        if addend is None:
            return lambda inputs: product(inner(inputs), bias)
        return lambda inputs: (
            None if (other := addend(inputs)) is None else product(inner(inputs), bias, other)
        )


def _as_halves(gate: Slot, up: Slot) -> list[Rows]:
    """The two as the halves of one weight. If they lie apart, it moves them together."""
    count = gate.rows.count
    if (count, gate.exact) != (up.rows.count, up.exact) or not can_join([gate.rows, up.rows]):
        raise Unproven("its gate and its up projection differ in size or in format")
    half = up.rows.first - gate.rows.first
    together = gate.rows.parts is up.rows.parts and gate.rows.expert == up.rows.expert
    if not together or gate.rows.first % PANEL or half not in (count, panels_of(count) * PANEL):
        gate.rows, up.rows = join([_from_a_panel(gate.rows), _from_a_panel(up.rows)])
        half = up.rows.first
    both = replace(gate.rows, count=2 * half).narrowed()
    return [replace(both, count=count), replace(both, first=half, count=count)]


def _from_a_panel(rows: Rows) -> Rows:
    if rows.first % PANEL:
        raise Unproven("its gate or its up projection does not begin a panel")
    return rows
