"""The operators that tracers and torch.compile see, and their use on a weight's rows."""

import ast
import functools
import importlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import _native
from .._linear import grouped_linear, linear, quick_matmul
from .._tensor import permute, swiglu
from .._weight import PackedWeight, shape_of
from ._product import QUICK
from ._rows import PANEL, Format, Rows, panels_of

_WEIGHT = "Tensor codes, Tensor scales, Tensor zeros, str form"
_library = torch.library.Library("weftlt", "DEF")


def _operator(schema: str, fake: Any) -> Callable[[Any], Any]:
    """As torch.library.custom_op, whose calls cost several times as much."""

    def define(function: Any) -> Any:
        _library.define(schema)
        name = schema.partition("(")[0]
        _library.impl(name, function, "CompositeExplicitAutograd")
        torch.library.register_fake(f"weftlt::{name}", fake, lib=_library)
        name, _, overload = name.partition(".")
        return getattr(getattr(torch.ops.weftlt, name), overload or "default")

    return define


def _arguments(rows: Rows) -> tuple[Any, ...]:
    return *rows.parts, repr((rows.whole, *rows.format))


@functools.cache
def _read(form: str) -> Any:
    return ast.literal_eval(form)


@functools.cache
def _matmul(form: str, exact: bool) -> _native.Matmul:
    return quick_matmul(QUICK, shape_of(*_read(form)), exact)


def _values(parts: Any, form: tuple[Any, ...], dtype: torch.dtype) -> Any:
    weight = PackedWeight(parts, *form)
    weight.source_dtype = dtype
    return weight.unpack()


def _fake_linear(x: Tensor, *rest: Any) -> Tensor:
    dtype = torch.float32 if x.dtype.itemsize == 1 else x.dtype
    return x.new_empty((*x.shape[:-1], _read(rest[3])[0][-2]), dtype=dtype)


def _run_linear(
    x: Tensor,
    codes: Tensor,
    scales: Tensor,
    zeros: Tensor,
    form: str,
    exact: bool,
    bias: Tensor | None,
    counts: Tensor | None,
) -> Any:
    parts = (codes, scales, zeros)
    if counts is not None:
        return grouped_linear(x, PackedWeight(parts, *_read(form)), counts, bias, exact=exact)
    y = _matmul(form, exact).run(x, parts, bias, None)
    return linear(x, PackedWeight(parts, *_read(form)), bias, exact=exact) if y is None else y


# The second spares each call a pass through autograd, which is in Python.
_linear, _linear_without_gradient = (
    _operator(
        f"{name}(Tensor x, {_WEIGHT}, bool exact, Tensor? bias, Tensor? counts) -> Tensor",
        _fake_linear,
    )(_run_linear)
    for name in ("linear", "linear.no_grad")
)


@_operator(
    f"unpack({_WEIGHT}, ScalarType dtype) -> Tensor",
    lambda codes, scales, zeros, form, dtype: codes.new_empty(_read(form)[0], dtype=dtype),
)
def _unpack(codes: Tensor, scales: Tensor, zeros: Tensor, form: str, dtype: torch.dtype) -> Any:
    return _values((codes, scales, zeros), _read(form), dtype)


def _fake_lookup(ids: Tensor, *rest: Any) -> Tensor:
    return ids.new_empty((*ids.shape, _read(rest[3])[0][-1]), dtype=rest[4])


@_operator(f"lookup(Tensor ids, {_WEIGHT}, ScalarType dtype) -> Tensor", _fake_lookup)
def _lookup(
    ids: Tensor, codes: Tensor, scales: Tensor, zeros: Tensor, form: str, dtype: torch.dtype
) -> Tensor:
    """Unpacks the panel of each row, a few hundred at a time."""
    (m, k), *format = _read(form)
    if ids.dtype not in (torch.int32, torch.int64):
        raise RuntimeError(f"an embedding's indices must be int32 or int64, not {ids.dtype}")
    if ids.numel() and not 0 <= int(ids.min()) <= int(ids.max()) < m:
        raise IndexError("index out of range in self")
    if ids.numel() == 1:  # each step of decoding one sequence
        panel, place = divmod(int(ids), PANEL)
        sizes = shape_of((PANEL, k), *format).bytes()
        one = [p[panel * n :][:n] for p, n in zip((codes, scales, zeros), sizes, strict=True)]
        row: Tensor = _values(one, ((PANEL, k), *format), dtype)[place].clone()
        return row.view(*ids.shape, k)
    found = [ids.new_empty((0, k), dtype=dtype)]
    for some in ids.flatten().split(256) if ids.numel() else ():
        panels, places = torch.unique(some // PANEL, return_inverse=True)
        parts = [
            part.view(panels_of(m), -1).index_select(0, panels).flatten() if len(part) else part
            for part in (codes, scales, zeros)
        ]
        values = _values(parts, ((len(panels) * PANEL, k), *format), dtype)
        found.append(values.index_select(0, places * PANEL + some % PANEL))
    return torch.cat(found).view(*ids.shape, k)


def _keep_for_backward(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    _, *ctx.weight, _, _, ctx.counts = inputs


def _backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    if ctx.counts is not None:
        raise RuntimeError("a grouped torch.ops.weftlt.linear has no gradient")
    of_bias = gradient.reshape(-1, gradient.shape[-1]).sum(0) if ctx.needs_input_grad[6] else None
    return gradient @ _unpack(*ctx.weight, gradient.dtype), *[None] * 5, of_bias, None


torch.library.register_autograd(_linear, _backward, setup_context=_keep_for_backward, lib=_library)


@torch.library.custom_op("weftlt::swiglu", mutates_args=())
def _swiglu(gate: Tensor, up: Tensor) -> Tensor:
    result: Tensor = swiglu(gate, up)
    return result


@_swiglu.register_fake
def _(gate: Tensor, up: Tensor) -> Tensor:
    shape = torch.broadcast_shapes(gate.shape, up.shape)
    return gate.new_empty(shape, dtype=torch.promote_types(gate.dtype, up.dtype))


@torch.library.custom_op("weftlt::permute", mutates_args=())
def _permute(x: Tensor, dims: list[int], alpha: float = 1.0) -> Tensor:
    result: Tensor = permute(x, dims, alpha)
    return result


@_permute.register_fake
def _(x: Tensor, dims: list[int], alpha: float = 1.0) -> Tensor:
    return x.new_empty([x.shape[axis] for axis in dims])


def has_kernel(format: Format, dtype: torch.dtype) -> bool:
    """Whether the library multiplies a weight of this format by tokens of this type."""
    return (format.dtype == "float64") == (dtype is torch.float64)


def unpack(rows: Rows, dtype: torch.dtype) -> Tensor:
    rows = rows.narrowed()
    values: Tensor = _unpack(*_arguments(rows), dtype)
    # A view would keep its offset, from which as_strided does not count.
    return values[..., rows.first :, :].clone() if rows.first else values


def lookup(rows: Rows, ids: Tensor, dtype: torch.dtype) -> Tensor:
    rows = rows.narrowed()
    values: Tensor = (
        torch.embedding(unpack(rows, dtype), ids)
        if rows.first
        else _lookup(ids, *_arguments(rows), dtype)
    )
    return values


def multiply(
    rows: Rows, exact: bool, x: Tensor, bias: Tensor | None = None, counts: Tensor | None = None
) -> Tensor:
    """x @ rows.T + bias. With `counts`, x is sorted by the experts of a stack."""
    rows = rows.narrowed()
    if rows.first and bias is not None:
        bias = torch.nn.functional.pad(bias, (rows.first, 0))
    operator = _linear
    is_for_inference = torch.compiler.is_compiling() and not torch.is_grad_enabled()
    if is_for_inference and not torch.compiler.is_exporting():
        importlib.import_module("._inductor", __package__)
        operator = _linear_without_gradient
    y: Tensor = operator(x, *_arguments(rows), exact, bias, counts)
    return y[..., rows.first :].contiguous() if rows.first else y
