"""Packed bytes, and the rows of them that make one weight. They are never written twice."""

import contextlib
import mmap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.dlpack import from_dlpack

from .. import _native
from .._arrays import library_of
from .._weight import LOSSLESS, PackedWeight, name_of, pack_as, shape_of

PANEL = _native.PANEL_ROWS

Allocator = Callable[[Tensor, int], Tensor]
"""Gives so many bytes on the device of a tensor."""


def allocate_plainly(like: Tensor, size: int) -> Tensor:
    storage: Tensor = library_of(like).storage(like, size)
    return storage


class HugePages:
    """An allocator that lets weights which are smaller than a huge page share one."""

    _PAGE = 2 << 20
    _BLOCK = 16 << 20

    def __init__(self) -> None:
        self._rest = np.empty(0, np.uint8)

    def __call__(self, like: Tensor, size: int) -> Tensor:
        if not like.is_cpu or size == 0:
            return allocate_plainly(like, size)
        if size > len(self._rest):
            length = max(size, self._BLOCK) + self._PAGE
            memory = mmap.mmap(-1, length, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
            with contextlib.suppress(OSError):  # from a kernel that has none
                memory.madvise(mmap.MADV_HUGEPAGE)
            block = np.frombuffer(memory, np.uint8)
            self._rest = block[-block.ctypes.data % self._PAGE :]
        taken, self._rest = self._rest[:size], self._rest[size + -size % 64 :]
        return torch.from_numpy(taken)


class Format(NamedTuple):
    dtype: str
    group_size: int
    scale_dtype: str | None

    @staticmethod
    def named(dtype: object, group_size: int | None = None, scales: str | None = None) -> "Format":
        """With the defaults filled in. It refuses what the library has not."""
        shape = shape_of((1, 1), name_of(dtype), group_size, scales)
        shape.bytes()
        return Format(name_of(dtype), shape.group_size, shape.scale_dtype)

    @property
    def is_quantised(self) -> bool:
        return self.scale_dtype is not None or self.dtype in _native.BLOCK_FORMATS

    def holds_all_of(self, dtype: torch.dtype) -> bool:
        return self == Format.named(dtype) or (self.dtype, dtype) == (LOSSLESS, torch.bfloat16)


def panels_of(rows: int) -> int:
    return -(-rows // PANEL)


@dataclass(frozen=True, eq=False)
class Rows:
    """`count` rows from `first` on, of a packed weight that other weights may have rows of too."""

    parts: tuple[Tensor, ...]  # its codes, scales and zero points
    whole: tuple[int, ...]  # [M, K] or [experts, M, K]
    format: Format
    first: int
    count: int
    expert: int | None = None  # None for all that it has

    @staticmethod
    def of(weight: PackedWeight) -> "Rows":
        parts = tuple(
            part if isinstance(part, Tensor) else from_dlpack(part) for part in weight.parts
        )
        format = Format.named(weight.dtype, weight.group_size, weight.scale_dtype)
        return Rows(parts, weight.shape, format, 0, weight.shape[-2])

    @staticmethod
    def pack(values: Tensor, format: Format, **options: Any) -> "Rows":
        """The options are those of `PackedWeight.update`."""
        return Rows.of(pack_as(values, format, **options))

    @property
    def shape(self) -> tuple[int, ...]:
        stack = self.whole[:-2] if self.expert is None else ()
        return (*stack, self.count, self.whole[-1])

    @property
    def is_whole(self) -> bool:
        return self.shape == self.whole

    def follows(self, other: "Rows") -> bool:
        same = self.parts is other.parts and self.expert == other.expert
        return same and self.first == other.first + other.count

    def narrowed(self) -> "Rows":
        """Over only the panels that have its rows."""
        if self.is_whole:
            return self
        begin, end = self.first // PANEL, panels_of(self.first + self.count)
        experts = self.whole[0] if len(self.whole) == 3 else 1
        panels = panels_of(self.whole[-2])

        def cut(part: Tensor) -> Tensor:
            size = len(part) // (experts * panels)
            if len(self.shape) == 3:
                return part.view(experts, panels * size)[:, begin * size : end * size].flatten()
            before = (self.expert or 0) * panels
            return part[(before + begin) * size : (before + end) * size]

        first = self.first % PANEL
        whole = (*self.shape[:-2], first + self.count, self.whole[-1])
        return Rows(tuple(map(cut, self.parts)), whole, self.format, first, self.count)

    def copied_to(self, device: torch.device) -> "Rows":
        rows = self.narrowed()
        return replace(rows, parts=tuple(part.to(device, copy=True) for part in rows.parts))


def can_join(weights: Sequence[Rows]) -> bool:
    kinds = {(rows.format, rows.whole[-1], rows.parts[0].device) for rows in weights}
    return len(kinds) == 1 and (len(weights) == 1 or all(len(rows.shape) == 2 for rows in weights))


def join(weights: Sequence[Rows], allocate: Allocator = allocate_plainly) -> list[Rows]:
    """Copies the weights into one, panel after panel."""
    weights = [rows.narrowed() for rows in weights]
    parts = tuple(
        torch.cat(pieces, out=allocate(pieces[0], sum(map(len, pieces))))
        for pieces in zip(*(rows.parts for rows in weights), strict=True)
    )
    starts = [0]
    for rows in weights[:-1]:
        starts.append(starts[-1] + panels_of(rows.whole[-2]) * PANEL)
    *stack, last_rows, k = weights[-1].whole
    whole = (*stack, starts[-1] + last_rows, k)
    return [
        Rows(parts, whole, rows.format, start + rows.first, rows.count)
        for start, rows in zip(starts, weights, strict=True)
    ]
