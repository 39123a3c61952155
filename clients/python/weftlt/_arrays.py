"""What differs between array libraries: making an array, exporting it, and where it lives."""

import functools
import importlib
import os
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from . import _native

Array = Any
"""A NumPy array, a PyTorch tensor, or anything with DLPack."""

_DLPACK_CUDA = 2
_DLPACK_UNSIGNED = 1
# DLPack's codes of the types that NumPy has only through ml_dtypes, and cannot exchange itself.
_EXTRA_TYPES = {
    4: np.dtype(ml_dtypes.bfloat16),
    10: np.dtype(ml_dtypes.float8_e4m3fn),
    12: np.dtype(ml_dtypes.float8_e5m2),
}
_CODES = {dtype: code for code, dtype in _EXTRA_TYPES.items()}


@functools.cache
def _device(cuda: bool, index: int) -> _native.Device:
    return _native.Device(cuda, index)


def set_num_threads(threads: int) -> None:
    """Sets the CPU threads for NumPy's arrays; 0 is all cores. PyTorch's tensors use its own."""
    _device(False, 0).set_threads(threads)


def _export(array: Array) -> Any:
    code = _CODES.get(array.dtype)
    return array if code is None else _native.retyped(array.view(f"u{array.itemsize}"), code)


def is_aligned(array: Array) -> bool:
    """A mapped safetensors file may have its tensors at any address, as GPT-2's does."""
    if isinstance(array, np.ndarray):
        return array.flags.aligned
    return not hasattr(array, "data_ptr") or array.data_ptr() % array.itemsize == 0


class _Producer:
    """nanobind looks for DLPack on an array's class, and a proxy may have it on the instance."""

    def __init__(self, array: Array) -> None:
        self._array = array

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._array.__dlpack_device__()


class Library:
    """NumPy, which also takes in the CPU arrays of libraries that we do not know."""

    quick: Any = None  # PyTorch's tensors have calls that are whole in C++

    def __init__(self) -> None:
        self.module: Any = np
        self.export: Callable[[Array], Any] = _export

    def adopt(self, array: Array) -> Array:
        """The same memory as an array of this library, or a copy if the library cannot read it."""
        if isinstance(array, self.module.ndarray):
            if not array.dtype.isnative:
                return array.astype(array.dtype.newbyteorder())
            return array if is_aligned(array) else array.copy()
        if not hasattr(array, "__dlpack__"):
            return self.module.asarray(array)
        array = _Producer(array)
        dtype = _EXTRA_TYPES.get(_native.type_code(array))
        if dtype is None:
            return self.module.from_dlpack(array)
        return self.module.from_dlpack(_native.retyped(array, _DLPACK_UNSIGNED)).view(dtype)

    def place(self, array: Array) -> tuple[_native.Device, int]:
        """The device, and the stream that work on it should go to."""
        return _device(False, 0), 0

    def empty(self, like: Array, shape: Sequence[int], dtype: Any = None) -> Array:
        return self.module.empty(shape, like.dtype if dtype is None else dtype)

    def result_type(self, arrays: Sequence[Array]) -> Any:
        return self.module.result_type(*arrays)

    def cast(self, array: Array, dtype: Any) -> Array:
        return array.astype(dtype)

    def contiguous(self, array: Array) -> Array:
        return self.module.ascontiguousarray(array)

    def note_write(self, array: Array) -> None:
        pass

    def is_on_gpu(self, array: Array) -> bool:
        return False

    def storage(self, like: Array, size: int) -> Array:
        """Bytes that begin a cache line. NumPy asks for huge pages where they help."""
        padded = np.empty(size + 64, np.uint8)
        start = -padded.ctypes.data % 64
        return padded[start : start + size]


class _CuPy(Library):
    """CuPy works on the current GPU, so each step makes that the array's own."""

    def __init__(self) -> None:
        self.module = importlib.import_module("cupy")
        self.export = self._export

    @staticmethod
    def _export(array: Array) -> Any:
        code = _CODES.get(array.dtype)
        plain = array if code is None else array.view(f"u{array.itemsize}")
        with array.device:
            capsule = plain.__dlpack__(stream=-1)  # no waiting: we join the current stream
        return capsule if code is None else _native.retyped(capsule, code)

    def place(self, array: Array) -> tuple[_native.Device, int]:
        with array.device:
            return _device(True, array.device.id), self.module.cuda.get_current_stream().ptr

    def empty(self, like: Array, shape: Sequence[int], dtype: Any = None) -> Array:
        with like.device:
            return super().empty(like, shape, dtype)

    def cast(self, array: Array, dtype: Any) -> Array:
        with array.device:
            return super().cast(array, dtype)

    def contiguous(self, array: Array) -> Array:
        with array.device:
            return super().contiguous(array)

    def is_on_gpu(self, array: Array) -> bool:
        return True

    def storage(self, like: Array, size: int) -> Array:
        return self.empty(like, (size,), np.uint8)


class _Torch(Library):
    def __init__(self) -> None:
        self.module = importlib.import_module("torch")
        # Several times as fast as Tensor.__dlpack__, and it does not mind requires_grad.
        self.export = importlib.import_module("torch.utils.dlpack").to_dlpack
        cpu = _native.Device(False, 0)
        cpu.share_openmp(os.path.join(self.module.__path__[0], "lib", "libtorch_cpu.so"))
        self._cpu = (cpu, 0)
        self.quick = _native.Torch(cpu, self.module)

    def adopt(self, array: Array) -> Array:
        if isinstance(array, self.module.Tensor):
            if hasattr(array, "dense"):  # a packed weight
                return array.dense()
            if not is_aligned(array):
                return array.clone()
            return (
                array.resolve_neg().resolve_conj() if array.is_neg() or array.is_conj() else array
            )
        return (
            self.module.from_dlpack(array)
            if hasattr(array, "__dlpack__")
            else self.module.as_tensor(array)
        )

    def place(self, array: Array) -> tuple[_native.Device, int]:
        if array.is_cpu:
            return self._cpu
        if not array.is_cuda:
            raise _native.Error(f"the tensor is on {array.device}; weftLt runs on the CPU and CUDA")
        index = array.get_device()
        return _device(True, index), self.module.cuda.current_stream(index).cuda_stream

    def empty(self, like: Array, shape: Sequence[int], dtype: Any = None) -> Array:
        return like.new_empty(shape) if dtype is None else like.new_empty(shape, dtype=dtype)

    def result_type(self, arrays: Sequence[Array]) -> Any:
        return functools.reduce(self.module.promote_types, (array.dtype for array in arrays))

    def cast(self, array: Array, dtype: Any) -> Array:
        return array.to(dtype)

    def contiguous(self, array: Array) -> Array:
        return array.contiguous()

    def note_write(self, array: Array) -> None:
        self.module.autograd.graph.increment_version(array)

    def is_on_gpu(self, array: Array) -> bool:
        return bool(array.is_cuda)

    def storage(self, like: Array, size: int) -> Array:
        if like.is_cpu:
            return self.module.from_numpy(super().storage(like, size))
        return like.new_empty(size, dtype=self.module.uint8)


@functools.cache
def _library_named(name: str) -> Library:
    return {"torch": _Torch, "cupy": _CuPy}.get(name, Library)()


_BY_TYPE: dict[type, Library] = {}


def library_of(array: Array) -> Library:
    library = _BY_TYPE.get(type(array))
    if library is not None:
        return library
    packages = {base.__module__.partition(".")[0] for base in type(array).__mro__}
    known = packages & {"torch", "cupy", "numpy"}
    if known:
        return _BY_TYPE.setdefault(type(array), _library_named(known.pop()))
    if not hasattr(array, "__dlpack_device__"):
        raise TypeError(f"a {type(array).__name__} is not an array that supports DLPack")
    return _library_named("torch" if array.__dlpack_device__()[0] == _DLPACK_CUDA else "numpy")


def export_output(out: Array, shape: Sequence[int]) -> Any:
    """The caller's own `out`, checked."""
    if isinstance(out, np.ndarray) and not out.dtype.isnative:
        raise _native.Error("out is not in this machine's byte order")
    if hasattr(out, "dense"):
        raise _native.Error("out is a packed weight")
    if not is_aligned(out):
        raise _native.Error("out is not aligned to the size of its elements")
    out = library_of(out).adopt(out)
    if tuple(out.shape) != tuple(shape):
        raise _native.Error(f"out has the shape {tuple(out.shape)}; it must be {tuple(shape)}")
    if isinstance(out, np.ndarray) and not out.flags.writeable:
        raise _native.Error("out is read-only")
    library_of(out).note_write(out)
    return library_of(out).export(out)
