"""Matrix multiplication for inference, on weights that are padded and swizzled once.

    w = weftlt.pack(weight, "int4")
    y = weftlt.linear(x, w, bias, "silu")

Arrays are NumPy's, PyTorch's or anything with DLPack, and are not copied.
"""

import importlib
from types import ModuleType

from . import _native
from ._arrays import set_num_threads
from ._expression import Expression, Value
from ._file import load
from ._linear import grouped_linear, linear
from ._native import Error
from ._tensor import elementwise, permute, swiglu
from ._weight import PackedWeight, pack, pack_blocks

__version__ = f"{_native.VERSION // 10000}.{_native.VERSION // 100 % 100}.{_native.VERSION % 100}"
__all__ = [
    "Error",
    "Expression",
    "PackedWeight",
    "Value",
    "elementwise",
    "grouped_linear",
    "linear",
    "load",
    "pack",
    "pack_blocks",
    "permute",
    "set_num_threads",
    "swiglu",
]


def __getattr__(name: str) -> ModuleType:
    # PyTorch is imported only for those who use it.
    if name == "torch":
        return importlib.import_module(".torch", __name__)
    raise AttributeError(f"module 'weftlt' has no attribute {name!r}")
