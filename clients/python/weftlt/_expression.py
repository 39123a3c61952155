"""Scalar expressions, traced from Python functions."""

from collections.abc import Callable
from typing import Any

from . import _native


def operation_named(name: str) -> int:
    if name not in _native.OPERATIONS:
        raise _native.Error(
            f"the operation is {name!r}; it must be one of {', '.join(_native.OPERATIONS)}"
        )
    return _native.OPERATIONS[name]


def _operator(name: str, reflected: bool = False) -> Callable[["Value", "Value | float"], "Value"]:
    return lambda self, other: self._apply(name, (other, self) if reflected else (self, other))


class Value:
    """What a traced function gets. It has + - * /, and each elementwise operation as a method."""

    __array_ufunc__ = None  # so that NumPy's scalars leave the operators to us

    def __init__(self, program: _native.Program, node: int) -> None:
        self._program = program
        self._node = node

    def _apply(self, name: str, arguments: tuple["Value | float", ...]) -> "Value":
        nodes = [
            argument._node
            if isinstance(argument, Value)
            else self._program.constant(float(argument))
            for argument in arguments
        ]
        return Value(self._program, self._program.operate(operation_named(name), nodes))

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", True)

    def __neg__(self) -> "Value":
        return self._apply("mul", (self, -1.0))

    def __bool__(self) -> bool:
        raise TypeError("a traced value has no truth; use min, max or clamp")

    def __getattr__(self, name: str) -> Callable[..., "Value"]:
        if name not in _native.OPERATIONS:
            raise AttributeError(f"{name!r} is not one of {', '.join(_native.OPERATIONS)}")
        return lambda *others: self._apply(name, (self, *others))


class Expression:
    """A function of scalars, which `elementwise` or `linear` runs in one pass.

        Expression(lambda z, scale, residual: z.relu() * scale + residual)

    As an epilogue it first gets the matmul's result, or if `gated`, the gate and the up projection.
    """

    def __init__(self, function: Callable[..., Any], *, gated: bool = False) -> None:
        self.function = function
        self.gated = gated
        self._programs: dict[tuple[bool, int], _native.Program] = {}

    def _program(self, as_epilogue: bool, operands: int) -> _native.Program:
        program = self._programs.get((as_epilogue, operands))
        if program is None:
            program = _native.Program()
            from_matmul = ((1, 2) if self.gated else (0,)) if as_epilogue else ()
            nodes = [*map(program.matmul, from_matmul), *map(program.input, range(operands))]
            result = self.function(*(Value(program, node) for node in nodes))
            if not isinstance(result, Value):
                raise TypeError(
                    f"the function gave a {type(result).__name__}, not a value of its arguments"
                )
            result.identity()  # a program's value is its last node
            self._programs[as_epilogue, operands] = program
        return program
