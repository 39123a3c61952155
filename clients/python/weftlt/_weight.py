"""Packed weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _native
from ._arrays import Array, library_of

GATE_LAYOUTS = {"gate_up": 0, "up_gate": 1, "interleaved": 2}
LOSSLESS = "bf16_lossless"


class PackedWeight:
    """A weight of [M, K], or of [experts, M, K], padded, swizzled and perhaps quantised.

    Make one with `pack`, `pack_blocks` or `load`. `parts` are the bytes of its codes, scales
    and zero points.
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
        self._quantised = native_shape.is_quantised
        self._library = library_of(parts[0])
        self._shape = native_shape
        self._matmuls: dict[Any, _native.Matmul] = {}
        self._native = _native.Weight(native_shape, [self._library.export(part) for part in parts])

    @property
    def nbytes(self) -> int:
        return sum(len(part) for part in self.parts)

    def update(
        self, weight: Array, *, search: bool = False, importance: Array | None = None
    ) -> None:
        """Packs new values into the same memory, which a captured graph may be using.

        The options are `pack`'s. A weight of blocks takes blocks, as `pack_blocks` does.
        """
        if not all(part.flags.writeable for part in self.parts if isinstance(part, np.ndarray)):
            raise _native.Error("the packed weight's memory is read-only")
        library = library_of(weight)
        weight = library.adopt(weight)
        in_blocks = self.dtype in _native.BLOCK_FORMATS
        if in_blocks and weight.dtype != library.module.uint8:
            raise _native.Error(
                f"weftLt holds {self.dtype} blocks as they come, and makes none; "
                "give their bytes, as uint8, to pack_blocks"
            )
        shape = self._shape_of_blocks() if in_blocks else self.shape
        if tuple(weight.shape) != shape:
            raise _native.Error(f"the weight is {tuple(weight.shape)}; it must be {shape}")
        if not in_blocks:
            if "float" not in str(weight.dtype):
                raise _native.Error(f"the weight is {weight.dtype}; it must have a floating type")
            # The library quantises from f32 or 16 bits.
            if weight.dtype.itemsize == 1 or (weight.dtype.itemsize == 8 and self._quantised):
                weight = library.cast(weight, library.module.float32)
        if importance is not None:
            importance = library.cast(library.adopt(importance), library.module.float32)
            if not (importance >= 0).all() or not importance.sum() < float("inf"):
                raise _native.Error("the importance must be finite, and not negative")
            search, importance = True, library.contiguous(importance)
        device, stream = library.place(weight)

        def load(array: Array) -> bool:
            if in_blocks or not search:
                return self._native.load(device, library.export(array), stream)
            weights = None if importance is None else library.export(importance)
            return self._native.search(device, library.export(array), stream, weights)

        if not load(weight):
            load(library.contiguous(weight))

    def _shape_of_blocks(self) -> tuple[int, ...]:
        length, size = _native.BLOCK_FORMATS[self.dtype]
        return (*self.shape[:-1], -(-self.shape[-1] // length) * size)

    def blocks(self) -> Array:
        """The bytes of a weight of blocks, as `pack_blocks` takes them."""
        if self.dtype not in _native.BLOCK_FORMATS:
            raise _native.Error(f"the weight is {self.dtype}, which has no blocks")
        library = self._library
        blocks = library.empty(self.parts[0], self._shape_of_blocks(), library.module.uint8)
        device, stream = library.place(blocks)
        self._native.unpack(device, library.export(blocks), stream)
        return blocks

    def unpack(self) -> Array:
        """The values that it holds, in the type that went in."""
        library = self._library
        single = library.module.float32
        dtype = single if self.source_dtype is None else self.source_dtype
        is_coded = self._quantised or self.dtype == LOSSLESS
        direct = not is_coded or dtype is single or dtype.itemsize in (2, 4)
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
    weight: Array,
    dtype: Any = None,
    *,
    group_size: int | None = None,
    gate_layout: str = "gate_up",
    search: bool = False,
    importance: Array | None = None,
) -> PackedWeight:
    """Packs a weight of [M, K], or of [experts, M, K], on the device where it is.

    `dtype` is its own by default, or "int8", "int4", "uint4", "fp8_e4m3", "fp8_e5m2", "mxfp4",
    "mxfp8", "bf16_lossless" or a floating type. `group_size` is how much of K shares a scale: by
    default 32 for 4 bits and mxfp8, and else 0, which is all. `gate_layout` says which rows a gated
    activation takes as the gate. What cannot become "bf16_lossless" becomes "bfloat16".

    With `search`, integer types get the scales under which they lose least, which takes longer.
    `importance` implies it, and has a weight for each column's errors, such as the mean square of
    that input.
    """
    library = library_of(weight)
    weight = library.adopt(weight)
    library.place(weight)
    name = name_of(weight.dtype if dtype is None else dtype)
    format = (name, group_size, None)
    return pack_as(weight, format, gate_layout, search=search, importance=importance)


def pack_as(
    weight: Array,
    format: tuple[str, int | None, str | None],
    gate_layout: str = "gate_up",
    **options: Any,
) -> PackedWeight:
    """The format is a type, a group size and a type of scales. The options are `update`'s."""
    sizes = shape_of(weight.shape, *format).bytes()
    parts = [library_of(weight).storage(weight, size) for size in sizes]
    packed = PackedWeight(parts, weight.shape, *format, gate_layout, weight.dtype)
    try:
        packed.update(weight, **options)
    except _native.Error:
        if packed.dtype != LOSSLESS:
            raise
    else:
        return packed
    return pack_as(weight, ("bfloat16", None, None), gate_layout, **options)


def pack_blocks(blocks: Array, dtype: str, *, gate_layout: str = "gate_up") -> PackedWeight:
    """Packs GGUF blocks, of uint8 [M, bytes of a row] or [experts, M, bytes], with every bit kept.

    `dtype` is the gguf package's name in lower case, such as "q4_k".
    """
    names = {name.removeprefix("gguf_"): name for name in _native.BLOCK_FORMATS}
    name = dtype if dtype in names.values() else names.get(dtype)
    if name is None:
        raise _native.Error(f"the type is {dtype!r}; blocks must be one of {', '.join(names)}")
    library = library_of(blocks)
    blocks = library.adopt(blocks)
    library.place(blocks)
    length, size = _native.BLOCK_FORMATS[name]
    if blocks.dtype != library.module.uint8 or blocks.ndim not in (2, 3) or blocks.shape[-1] % size:
        raise _native.Error(
            f"the blocks are {blocks.dtype} {tuple(blocks.shape)}; {dtype} needs uint8 "
            f"[M, bytes] or [experts, M, bytes], whose rows are whole blocks of {size} bytes"
        )
    shape = (*blocks.shape[:-1], blocks.shape[-1] // size * length)
    parts = [library.storage(blocks, count) for count in shape_of(shape, name, None, None).bytes()]
    packed = PackedWeight(parts, shape, name, gate_layout=gate_layout)
    packed.update(blocks)
    return packed
