"""Runs layers that lie in one packed weight, such as Q, K and V, as one matmul.

The first to be called computes all, and keeps the others' results. Another takes its result only
if its input and its bias have the very bytes that went in, so nothing is assumed of the caller.
"""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from ._product import QUICK, Bias, Product, padded
from ._rows import Rows
from ._slot import Slot

# With more tokens, copying the results apart costs what the one matmul saves.
_MOST_TOKENS = 32

_all: "weakref.WeakValueDictionary[tuple[int, bool], Siblings]" = weakref.WeakValueDictionary()


class Siblings:
    def __init__(self, slot: Slot) -> None:
        self._product = Product(slot.rows, slot.exact)
        self._layers: dict[int, tuple[Rows, Tensor | None]] = {}  # by their first rows
        self._widths: list[int] = []  # empty while they are not to be joined
        self._bias: Bias = None
        self._waiting: dict[int, tuple[bytes, bytes | None, Tensor]] = {}

    @staticmethod
    def of(slot: Slot) -> "Siblings":
        return _all.setdefault((id(slot.rows.parts), slot.exact), Siblings(slot))

    def add(
        self, rows: Rows, bias: Tensor | None, alone: Callable[[Sequence[Any]], Tensor | None]
    ) -> Callable[[Sequence[Any]], Tensor | None]:
        """Gives the layer's step. They are joined once every row has its layer."""
        if len(rows.whole) == 3:
            return alone
        self._layers = dict(sorted((self._layers | {rows.first: (rows, bias)}).items()))
        weights, biases = zip(*self._layers.values(), strict=True)
        ends = [one.first + one.count for one in weights]
        if [0, *ends] == [*self._layers, rows.whole[0]]:
            self._bias, self._widths = padded(biases, weights), [one.count for one in weights]
        self._waiting = {}

        def step(inputs: Sequence[Any]) -> Tensor | None:
            y = self._run(rows.first, inputs[0], bias) if self._widths else None
            return alone(inputs) if y is None else y

        return step

    def _run(self, first: int, x: Tensor, bias: Tensor | None) -> Tensor | None:
        contents = QUICK.contents
        given = contents(x, _MOST_TOKENS)
        if given is None:
            return None
        kept = self._waiting.pop(first, None)
        if kept is not None and kept[0] == given and kept[1] == contents(bias, 1):
            return kept[2]
        if kept is not None or self._waiting:  # as in cross-attention, whose inputs differ
            self._widths, self._waiting = [], {}
            return None
        product = self._product
        results = product.matmul.run_split(x, product.parts, self._bias, self._widths)
        if results is None or self._layers[first][1] is not bias:
            return None
        waiting = {
            row: (given, contents(own, 1), y)
            for (row, (_, own)), y in zip(self._layers.items(), results, strict=True)
        }
        y: Tensor = waiting.pop(first)[2]
        self._waiting = waiting
        return y
