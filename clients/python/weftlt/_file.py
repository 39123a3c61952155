"""Maps a file that weftlt-pack wrote. docs/packer.md has the format."""

import importlib
import json
import math
import os
from typing import Any

import numpy as np

from ._arrays import Array
from ._native import Error
from ._weight import PackedWeight

_VERSION = 1
_MOST_HEADER_BYTES = 100_000_000

# NumPy's names where it has the type, and else PyTorch's.
_DTYPES = {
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


class _File:
    def __init__(self, path: str | os.PathLike[str], device: Any) -> None:
        self._torch = None if device is None else importlib.import_module("torch")
        self._device = device
        whole = np.asarray(np.memmap(path, np.uint8, "c"))
        length = int.from_bytes(whole[:8].tobytes(), "little")
        if length > min(len(whole) - 8, _MOST_HEADER_BYTES):
            raise Error("it is cut short or is not safetensors")
        self.header: dict[str, Any] = json.loads(whole[8 : 8 + length].tobytes())
        self._data = whole[8 + length :]

    def bytes(self, name: str | None) -> Array:
        begin, end = (0, 0) if name is None else self.header[name]["data_offsets"]
        if not 0 <= begin <= end <= len(self._data):
            raise Error(f"it is cut short: tensor {name!r} lies past its end")
        data = self._data[begin:end]
        return self._torch.from_numpy(data).to(self._device) if self._torch else data

    def dtype(self, stored: str) -> Any:
        name = _DTYPES.get(stored, "")
        if self._torch:
            return getattr(self._torch, name, None)
        return np.dtype(name) if name and "float8" not in name and name != "bfloat16" else None

    def tensor(self, name: str) -> Array:
        data, stored, shape = (
            self.bytes(name),
            self.header[name]["dtype"],
            self.header[name]["shape"],
        )
        dtype = self.dtype(stored)
        if dtype is None and stored == "BF16":
            return (data.view(np.uint16).astype(np.uint32) << 16).view(np.float32).reshape(shape)
        if dtype is None:
            return data
        if self._torch and math.prod(shape) == 0:
            return data.new_empty(shape, dtype=dtype)
        return data.view(dtype).reshape(shape)

    def weight(self, name: str, entry: dict[str, Any]) -> tuple[PackedWeight, list[str | None]]:
        quantised = "group_size" in entry
        names = [
            name,
            name + ".scales" if quantised else None,
            name + ".zeros" if entry["type"] == "uint4" else None,
        ]
        source = entry["parts"][0]["source"]["weight"]
        stacked = (
            entry["experts"] > 1 or len(source["shape"]) > 2 or ".experts.0." in source["name"]
        )
        scale_dtype = entry.get("scale_dtype")
        weight = PackedWeight(
            [self.bytes(part) for part in names],
            (entry["experts"], entry["m"], entry["k"])[0 if stacked else 1 :],
            entry["type"],
            entry.get("group_size"),
            scale_dtype and ("ue8m0" if scale_dtype == "F8_E8M0" else _DTYPES[scale_dtype]),
            entry.get("gate", "gate_up"),
            self.dtype(source["dtype"])
            if source["dtype"] in ("F64", "F32", "F16", "BF16")
            else None,
        )
        return weight, names


def load(path: str | os.PathLike[str], device: Any = None) -> dict[str, PackedWeight | Array]:
    """Every tensor of a packed file, by name: a PackedWeight, or an array if it was copied through.

    By default they are NumPy's, with bfloat16 widened and other types that it lacks as bytes.
    With a `device`, such as "cpu" or "cuda", they are PyTorch's. On the CPU the file is mapped.
    """
    try:
        file = _File(path, device)
        metadata = file.header.pop("__metadata__", None) or {}
        if "weftlt" not in metadata:
            raise Error("it was not written by weftlt-pack")
        description = json.loads(metadata["weftlt"])
        if description["version"] != _VERSION:
            raise Error(
                f"its format version is {description['version']}, and this weftLt reads {_VERSION}"
            )
        tensors: dict[str, PackedWeight | Array] = {}
        taken: set[str | None] = set()
        for name, entry in description["tensors"].items():
            tensors[name], parts = file.weight(name, entry)
            taken.update(parts)
        return tensors | {name: file.tensor(name) for name in file.header if name not in taken}
    except Error as error:
        raise Error(f"{os.fspath(path)}: {error}") from None
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise Error(f"{os.fspath(path)}: its header is malformed: {error!r}") from error
