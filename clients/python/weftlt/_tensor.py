"""Elementwise operations and permutation."""

import numbers
from collections.abc import Sequence

import numpy as np

from . import _native
from ._arrays import Array, export_output, library_of
from ._expression import Expression, operation_named


def elementwise(op: str | Expression, *inputs: Array, out: Array | None = None) -> Array:
    """Applies a named operation, such as "gelu" or "mul", or an Expression, in one pass.

    The inputs broadcast, may have any strides, and may be numbers. `out` may be one of them.
    """
    arrays = [value for value in inputs if not isinstance(value, numbers.Real)]
    if not arrays:
        raise _native.Error("at least one input must be an array")
    library = library_of(arrays[0])
    arrays = [library.adopt(array) for array in arrays]
    dtype = library.result_type(arrays)

    def adopted(value: Array) -> Array:
        if not isinstance(value, numbers.Real):
            return library.adopt(value)
        scalar = library.empty(
            arrays[0], (), library.module.promote_types(dtype, library.module.float32)
        )
        scalar[...] = value
        return scalar

    shape = np.broadcast_shapes(*(tuple(array.shape) for array in arrays))
    if out is None:
        out = library.empty(arrays[0], shape, dtype)
    else:
        shape = np.broadcast_shapes(shape, tuple(out.shape))
    device, stream = library.place(arrays[0])
    operands = [library.export(adopted(value)) for value in inputs]
    target = export_output(out, shape)
    if isinstance(op, Expression):
        _native.evaluate(device, stream, op._program(False, len(inputs)), operands, target)
    else:
        _native.elementwise(device, stream, operation_named(op), operands, target)
    return out


def swiglu(gate: Array, up: Array, out: Array | None = None) -> Array:
    """silu(gate) * up, which broadcast."""
    return elementwise("swiglu", gate, up, out=out)


def permute(x: Array, dims: Sequence[int], alpha: float = 1.0, out: Array | None = None) -> Array:
    """A contiguous alpha * x.permute(dims). With alpha = 1, x may have any dtype."""
    library = library_of(x)
    x = library.adopt(x)
    axes = [axis + x.ndim if axis < 0 else axis for axis in dims]
    if sorted(axes) != list(range(x.ndim)):
        raise _native.Error(f"dims is {tuple(dims)}; it must name each of x's {x.ndim} axes once")
    shape = [x.shape[axis] for axis in axes]
    if out is None:
        out = library.empty(x, shape)
    device, stream = library.place(x)
    _native.permute(device, stream, library.export(x), axes, alpha, export_output(out, shape))
    return out
