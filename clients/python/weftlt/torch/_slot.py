"""Where a weight and all its views find their bytes. A write puts new bytes there."""

from dataclasses import dataclass

import torch
from torch import Tensor

from .. import _native
from ._operators import unpack
from ._rows import Format, Rows


@dataclass(eq=False)
class Slot:
    """To its tensors it is a contiguous array, of [..., M, K] or else of [..., K, M]."""

    rows: Rows
    transposed: bool
    exact: bool

    @property
    def shape(self) -> tuple[int, ...]:
        *stack, m, k = self.rows.shape
        return (*stack, k, m) if self.transposed else (*stack, m, k)

    def read(self, dtype: torch.dtype) -> Tensor:
        values = unpack(self.rows, dtype)
        return values.mT.contiguous() if self.transposed else values

    def write(self, values: Tensor) -> None:
        """Keeps the format only if that keeps each value, since a small change could round away."""
        values = values.mT if self.transposed else values
        wide = Format.named(values.dtype)
        if self.rows.format != wide:
            if torch.equal(unpack(self.rows, values.dtype), values):
                return
            try:
                narrow = Rows.pack(values, self.rows.format)
            except _native.Error:  # its scales cannot hold them
                narrow = self.rows
            if torch.equal(unpack(narrow, values.dtype), values):
                self.rows = narrow
                return
        self.rows = Rows.pack(values, wide)

    def part(self, shape: tuple[int, ...], strides: tuple[int, ...], offset: int) -> "Slot | None":
        """A view as a slot of its own over the same bytes, if it is whole rows."""
        rows = self.rows
        *stack, m, k = rows.shape
        row_step, column_step = (1, m) if self.transposed else (k, 1)
        expert, within = divmod(offset, m * k)
        first, column = divmod(within, row_step)
        if len(shape) == 3 and (
            shape[:1] != tuple(stack) or (stack != [1] and strides[0] != m * k)
        ):
            return None
        for transposed in (False, True) if len(shape) in (2, 3) else ():
            across, down = (-2, -1) if transposed else (-1, -2)
            count = shape[down]
            if (
                (shape[across], column) == (k, 0)
                and (k == 1 or strides[across] == column_step)
                and (count == 1 or strides[down] == row_step)
                and first < first + count <= m
            ):
                chosen = expert if stack and len(shape) == 2 else rows.expert
                part = Rows(rows.parts, rows.whole, rows.format, rows.first + first, count, chosen)
                return Slot(part, transposed, self.exact)
        return None
