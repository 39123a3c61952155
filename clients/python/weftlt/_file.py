"""The tensors of a packed file as arrays. The library's reader opens and checks the file."""

import importlib
import os
from typing import Any

import numpy as np

from . import _native
from ._arrays import Array
from ._weight import PackedWeight

# NumPy's names where it has the type, and else PyTorch's.
DTYPES = {
    "F64": "float64",
    "F32": "float32",
    "F16": "float16",
    "BF16": "bfloat16",
    "C64": "complex64",
    "BOOL": "bool",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E5M2": "float8_e5m2",
    "F8_E8M0": "float8_e8m0fnu",
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


class _Arrays:
    def __init__(self, file: _native.PackedFile, device: Any) -> None:
        self._file = file
        self._torch = None if device is None else importlib.import_module("torch")
        self._device = device

    def bytes(self, name: str | None) -> Array:
        data = np.empty(0, np.uint8) if name is None else self._file.bytes(name)
        return self._torch.from_numpy(data).to(self._device) if self._torch else data

    def dtype(self, stored: str) -> Any:
        name = DTYPES.get(stored, "")
        if self._torch:
            return getattr(self._torch, name, None)
        return np.dtype(name) if name and "float8" not in name and name != "bfloat16" else None

    def tensor(self, info: _native.TensorInfo) -> Array:
        data, dtype = self.bytes(info.name), self.dtype(info.dtype)
        if dtype is None and info.dtype == "BF16":
            widened = data.view(np.uint16).astype(np.uint32) << 16
            return widened.view(np.float32).reshape(info.shape)
        if dtype is None:
            return data
        if self._torch and 0 in info.shape:
            return data.new_empty(info.shape, dtype=dtype)
        return data.view(dtype).reshape(info.shape)

    def weight(self, entry: _native.PackedEntry) -> PackedWeight:
        codes, scales, zeros = [*entry.tensors, None, None][:3]
        scale_dtype = scales and ("ue8m0" if scales.dtype == "F8_E8M0" else DTYPES[scales.dtype])
        floating = entry.source_dtype in ("F64", "F32", "F16", "BF16")
        return PackedWeight(
            [self.bytes(part.name if part else None) for part in (codes, scales, zeros)],
            entry.shape,
            entry.dtype,
            entry.group_size,
            scale_dtype or None,
            entry.gate or "gate_up",
            self.dtype(entry.source_dtype) if floating else None,
        )


def load(
    path: str | os.PathLike[str], device: Any = None, *, copy: bool = False
) -> dict[str, PackedWeight | Array]:
    """Every tensor of a packed file, by name: a PackedWeight, or an array if it was copied through.

    By default they are NumPy's, with bfloat16 widened and other types that it lacks as bytes.
    With a `device`, such as "cpu" or "cuda", they are PyTorch's. On the CPU the file is mapped, so
    it must not be overwritten in place while they are in use. With `copy` it is read into memory.
    """
    os.stat(path)  # so that a missing file is a FileNotFoundError
    return read(_native.PackedFile(path, copy), device)


def read(file: _native.PackedFile, device: Any) -> dict[str, PackedWeight | Array]:
    arrays, entries = _Arrays(file, device), file.entries()
    parts = {part.name for entry in entries.values() for part in entry.tensors}
    return {name: arrays.weight(entry) for name, entry in entries.items()} | {
        info.name: arrays.tensor(info) for info in file.tensors() if info.name not in parts
    }
