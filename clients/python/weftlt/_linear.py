"""Matmul by a packed weight."""

import math
from collections.abc import Sequence

from . import _native
from ._arrays import Array, Library, export_output, library_of
from ._expression import Expression
from ._weight import GATE_LAYOUTS, PackedWeight

_NO_EPILOGUE = 1
_COUNTS, _END_OFFSETS = 1, 2
_SPLIT_K_BYTES = 32 << 20

# The library's number for each, or else its expression, and whether it is gated.
_ACTIVATIONS: dict[str | None, tuple[int, Expression | None, bool]] = {
    None: (_NO_EPILOGUE, None, False),
    **{name: (code, None, name.endswith("glu")) for name, code in _native.EPILOGUES.items()},
    "gelu_erf": (_NO_EPILOGUE, Expression(lambda z: z.gelu_erf()), False),
    "geglu_erf": (_NO_EPILOGUE, Expression(lambda g, u: g.geglu_erf(u), gated=True), True),
    "swiglu_clamped": (
        _NO_EPILOGUE,
        Expression(lambda g, u: g.swiglu_clamped(u), gated=True),
        True,
    ),
}


def resolve(activation: str | Expression | None) -> tuple[int, Expression | None, bool]:
    if isinstance(activation, Expression):
        return _NO_EPILOGUE, activation, activation.gated
    if activation not in _ACTIVATIONS:
        names = ", ".join(name for name in _ACTIVATIONS if name)
        raise _native.Error(
            f"the activation is {activation!r}; it must be an Expression or one of {names}"
        )
    return _ACTIVATIONS[activation]


def quick_matmul(
    quick: _native.Torch,
    shape: _native.Shape,
    exact: bool,
    activation: str | Expression | None = None,
    gate_layout: str = "gate_up",
) -> _native.Matmul:
    epilogue, expression, gated = resolve(activation)
    program = expression._program(True, 0) if expression else None
    layout = GATE_LAYOUTS[gate_layout]
    return _native.Matmul(quick, shape, epilogue, program, gated, layout, not exact)


def _as_rows(library: Library, operand: Array, shape: Sequence[int]) -> Array:
    """The library sees the result's leading axes as one."""
    operand = library.adopt(operand)
    if operand.ndim < 2:
        return operand
    return library.module.broadcast_to(operand, (*shape[:-1], operand.shape[-1])).reshape(
        -1, operand.shape[-1]
    )


def _gpu_workspace_bytes(x: Array) -> int:
    """Tokens whose rows are no multiple of 16 bytes are copied there, into padded rows."""
    *tokens, k = x.shape
    padded = 0 if k * x.itemsize % 16 == 0 else math.prod(tokens) * (k + 64) * x.itemsize
    return int(_SPLIT_K_BYTES + padded)


def _run(
    x: Array,
    w: PackedWeight,
    bias: Array | None,
    activation: str | Expression | None,
    operands: Sequence[Array],
    out: Array | None,
    exact: bool,
    batch_invariant: bool,
    groups: tuple[Array, int] | None,
) -> Array:
    if not isinstance(w, PackedWeight):
        raise TypeError(f"w is a {type(w).__name__}; pack it first with weftlt.pack")
    library = library_of(x)
    export = library.export
    x = library.adopt(x)
    epilogue, expression, gated = resolve(activation)
    given = x.shape
    if not given or given[-1] != w.shape[-1]:
        raise _native.Error(
            f"x is {tuple(given)} and the weight is {w.shape}; their K must be equal"
        )
    if groups is None and len(w.shape) == 3:
        raise _native.Error("the weight has experts; use grouped_linear")
    shape = (*given[:-1], w.shape[-2] // 2 if gated else w.shape[-2])
    device, stream = library.place(x)
    if out is None:
        out = library.empty(x, shape, library.module.float32 if x.dtype.itemsize == 1 else None)
        if groups is not None:
            out[...] = 0  # for the tokens that no expert takes
        target = export(out)
    else:
        target = export_output(out, shape)
    if bias is not None:
        bias = library.adopt(bias)

    extras = None
    on_gpu = library.is_on_gpu(x)
    if groups is not None or expression is not None or operands or on_gpu:
        if operands and expression is None:
            raise _native.Error("operands need an Expression as the activation")
        extras = (
            export(library.adopt(groups[0])) if groups else None,
            groups[1] if groups else 0,
            expression._program(True, len(operands)) if expression else None,
            [export(_as_rows(library, operand, shape)) for operand in operands],
            export(library.storage(x, _gpu_workspace_bytes(x))) if on_gpu else None,
        )
    try:
        done = _native.linear(
            device,
            stream,
            w._native,
            export(x),
            target,
            None if bias is None else export(bias),
            epilogue,
            GATE_LAYOUTS[w.gate_layout],
            not exact,
            batch_invariant,
            extras,
        )
    except _native.Error as error:
        if "'s type is" not in str(error):
            raise
        types = f"x is {x.dtype}" + ("" if bias is None else f", the bias {bias.dtype}")
        raise _native.Error(
            f"{types} and the weight {w.dtype}, which do not go together: {error}"
        ) from None
    if not done:
        bias = None if bias is None else library.contiguous(bias)
        _run(
            library.contiguous(x),
            w,
            bias,
            activation,
            operands,
            out,
            exact,
            batch_invariant,
            groups,
        )
    return out


def linear(
    x: Array,
    w: PackedWeight,
    bias: Array | None = None,
    activation: str | Expression | None = None,
    *,
    operands: Sequence[Array] = (),
    out: Array | None = None,
    exact: bool = False,
    batch_invariant: bool = False,
) -> Array:
    """activation(x @ weight.T + bias), for an x of [..., K], in x's type or in that of `out`.

    An 8-bit x gives float32. float64 does not mix with other types.

    `activation` is "relu", "gelu" (the tanh form), "gelu_erf" or "silu"; or one of the gated
    "swiglu", "geglu", "geglu_erf", "reglu" and "swiglu_clamped", which halve the width; or an
    Expression, whose further arguments are the `operands`, broadcast to the result.

    Against an int8 or 4-bit weight the CPU rounds x to int8 by groups, unless `exact`.
    With `batch_invariant`, a token's bits do not depend on the other tokens.
    """
    quick = w._library.quick if type(w) is PackedWeight and len(w.shape) == 2 else None
    if (
        quick
        and out is None
        and not (operands or batch_invariant or type(activation) is Expression)
    ):
        key = (exact, activation, w.gate_layout)
        matmul = w._matmuls.get(key) or w._matmuls.setdefault(
            key, quick_matmul(quick, w._shape, *key)
        )
        if (y := matmul.run(x, w.parts, bias, None)) is not None:
            return y
    return _run(x, w, bias, activation, operands, out, exact, batch_invariant, None)


def grouped_linear(
    x: Array,
    w: PackedWeight,
    counts: Array | None = None,
    bias: Array | None = None,
    activation: str | Expression | None = None,
    *,
    offsets: Array | None = None,
    operands: Sequence[Array] = (),
    out: Array | None = None,
    exact: bool = False,
    batch_invariant: bool = False,
) -> Array:
    """As `linear`, for a weight of [experts, M, K] and tokens that are sorted by expert.

    `counts` is how many tokens each expert takes, or `offsets` is where they end. Either is on
    x's device. The bias may be [experts, M]. Tokens that no expert takes give zeros, or leave
    `out` as it is.
    """
    values = counts if offsets is None else offsets
    if values is None or (counts is not None and offsets is not None):
        raise _native.Error("give either counts or offsets")
    library = library_of(x)
    values = library.adopt(values)
    if "int" not in str(values.dtype):
        raise _native.Error(f"the counts or offsets are {values.dtype}; they must be integers")
    if values.dtype != library.module.int32:
        wide = library.cast(values, library.module.int64)
        values = library.cast(wide.clip(-1, 2**31 - 1), library.module.int32)
    groups = library.contiguous(values), _COUNTS if offsets is None else _END_OFFSETS
    return _run(x, w, bias, activation, operands, out, exact, batch_invariant, groups)
