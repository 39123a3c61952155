"""Packed weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _native
from ._arrays import Array, library_of

GATE_LAYOUTS = {"gate_up": 0, "up_gate": 1, "interleaved": 2}


class PackedWeight:
    """A weight of [M, K], or of [experts, M, K], padded, swizzled and perhaps quantised.

    Make one with `pack` or `load`. `parts` are the bytes of its codes, scales and zero points.
    """

    def __init__(
        self,
        parts: Sequence[Array],
        shape: Sequence[int],
        dtype: str,
        group_size: int | None = None,
        scale_dtype: str | None = None,
        gate_layout: str = "gate_up",
        source_dtype: Any = None,
    ) -> None:
        native_shape = shape_of(shape, dtype, group_size, scale_dtype)
        if gate_layout not in GATE_LAYOUTS:
            raise _native.Error(
                f"gate_layout is {gate_layout!r}; it must be one of {', '.join(GATE_LAYOUTS)}"
            )
        self.parts = tuple(parts)
        self.shape = tuple(shape)
        self.dtype = dtype
        self.group_size = native_shape.group_size
        self.scale_dtype = scale_dtype
        self.gate_layout = gate_layout
        self.source_dtype = source_dtype
        self._quantised = "float" not in dtype
        self._library = library_of(parts[0])
        self._shape = native_shape
        self._matmuls: dict[Any, _native.Matmul] = {}
        self._native = _native.Weight(native_shape, [self._library.export(part) for part in parts])

    @property
    def nbytes(self) -> int:
        return sum(len(part) for part in self.parts)

    def update(self, weight: Array) -> None:
        """Packs new values into the same memory, which a captured graph may be using."""
        if not all(part.flags.writeable for part in self.parts if isinstance(part, np.ndarray)):
            raise _native.Error("the packed weight's memory is read-only")
        library = library_of(weight)
        weight = library.adopt(weight)
        if tuple(weight.shape) != self.shape:
            raise _native.Error(f"the weight is {tuple(weight.shape)}; it must be {self.shape}")
        if "float" not in str(weight.dtype):
            raise _native.Error(f"the weight is {weight.dtype}; it must have a floating type")
        # The library quantises from f32 or 16 bits.
        if weight.dtype.itemsize == 1 or (weight.dtype.itemsize == 8 and self._quantised):
            weight = library.cast(weight, library.module.float32)
        device, stream = library.place(weight)
        if not self._native.load(device, library.export(weight), stream):
            self._native.load(device, library.export(library.contiguous(weight)), stream)

    def unpack(self) -> Array:
        """The values that it holds, in the type that went in."""
        library = self._library
        single = library.module.float32
        dtype = single if self.source_dtype is None else self.source_dtype
        direct = not self._quantised or dtype is single or dtype.itemsize in (2, 4)
        weight = library.empty(self.parts[0], self.shape, dtype if direct else single)
        device, stream = library.place(weight)
        self._native.unpack(device, library.export(weight), stream)
        return weight if direct else library.cast(weight, dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return PackedWeight, (
            self.parts,
            self.shape,
            self.dtype,
            self.group_size,
            self.scale_dtype,
            self.gate_layout,
            self.source_dtype,
        )

    def __repr__(self) -> str:
        return (
            f"PackedWeight(shape={self.shape}, dtype={self.dtype!r}, group_size={self.group_size})"
        )


def shape_of(
    shape: Sequence[int], dtype: str, group_size: int | None, scale_dtype: str | None
) -> _native.Shape:
    if len(shape) not in (2, 3):
        raise _native.Error(f"the weight is {tuple(shape)}; it must be [M, K] or [experts, M, K]")
    return _native.Shape(
        dtype, scale_dtype, group_size, shape[-2], shape[-1], shape[0] if len(shape) == 3 else 1
    )


def name_of(dtype: Any) -> str:
    name = str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")
    return {"float8_e4m3fn": "fp8_e4m3", "float8_e5m2": "fp8_e5m2"}.get(name, name)


def pack(
    weight: Array, dtype: Any = None, *, group_size: int | None = None, gate_layout: str = "gate_up"
) -> PackedWeight:
    """Packs a weight of [M, K], or of [experts, M, K], on the device where it is.

    `dtype` is its own by default, or "int8", "int4", "uint4", "fp8_e4m3", "fp8_e5m2", "mxfp4" or a
    floating type. `group_size` is how much of K shares a scale: by default 32 for 4 bits, and for
    8 bits 0, which is all. `gate_layout` says which rows a gated activation takes as the gate.
    """
    library = library_of(weight)
    weight = library.adopt(weight)
    library.place(weight)
    name = name_of(weight.dtype if dtype is None else dtype)
    sizes = shape_of(weight.shape, name, group_size, None).bytes()
    parts = [library.storage(weight, size) for size in sizes]
    packed = PackedWeight(parts, weight.shape, name, group_size, None, gate_layout, weight.dtype)
    packed.update(weight)
    return packed
