"""Runs a function on tensors that have no values and no sizes, and gives the graph of what it did.

Whatever is not known here stops the trace, so a graph holds for every input.
"""

import copy
import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from ._modules import is_conv1d
from ._watch import OWN_ATTRIBUTES, Unproven


@dataclass(eq=False)
class Node:
    """The leaves are ("input", index) and ("tensor", tensor). Casts leave no node."""

    op: str
    args: tuple[Any, ...]
    dtype: torch.dtype | None = None


class _Size:
    """The last of a tensor's sizes, which can be halved, and used to slice. Nothing can test it."""

    def __init__(self, node: Node) -> None:
        self.node = node

    def __getitem__(self, axis: int) -> "_Size":
        return _Size(Node("size", (self.node, axis)))

    def __floordiv__(self, divisor: int) -> "_Size":
        return _Size(Node("floordiv", (self.node, divisor)))

    def _refuse(self, *_: Any) -> Any:
        raise Unproven("it depends on its input's shape")

    __eq__ = __bool__ = __iter__ = __hash__ = _refuse


def _not_in_place(x: Tensor, inplace: bool = False) -> tuple[Tensor]:
    if inplace:
        raise Unproven("it activates a tensor in place")
    return (x,)


# Each operation, with its arguments in one order.
_OPERATIONS: dict[str, Callable[..., tuple[Any, ...]]] = {
    **dict.fromkeys(("rsqrt", "tanh", "erf", "sigmoid", "neg"), lambda x: (x,)),
    **dict.fromkeys(("add", "mul", "div", "pow", "unsqueeze", "__getitem__"), lambda a, b: (a, b)),
    **dict.fromkeys(("silu", "relu"), _not_in_place),
    "gelu": lambda x, approximate="none": (x, approximate),
    "mean": lambda x, dim, keepdim=False: (x, dim, keepdim),
    "cat": lambda tensors, dim=0: (tensors, dim),
    "linear": lambda x, weight, bias=None: (x, weight, bias),
    "layer_norm": lambda x, shape, weight=None, bias=None, eps=1e-5: (x, shape, weight, bias, eps),
}


class _Tracer(TorchFunctionMode):
    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self._dtype = dtype

    def tensor(self, node: Node, dtype: torch.dtype) -> Tensor:
        blank = torch.empty((), dtype=dtype, device="meta")
        blank.node = node  # type: ignore[attr-defined]
        return blank

    def node(self, value: Any) -> Any:
        if isinstance(value, tuple | list):
            return tuple(map(self.node, value))
        if isinstance(value, slice):
            return self.node((slice, value.start, value.stop, value.step))
        if isinstance(value, Tensor) and not hasattr(value, "node"):
            if value.dtype is not self._dtype:
                raise Unproven("its weights differ in type")
            return Node("tensor", (value,), value.dtype)
        return vars(value)["node"] if isinstance(value, Tensor | _Size) else value

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = func.__self__.__name__ if func.__name__ == "__get__" else func.__name__
        if name in _OPERATIONS:
            given = _OPERATIONS[name](*args, **kwargs or {})
            tensors = given[0] if name == "cat" else given
            dtypes = {value.dtype for value in tensors if isinstance(value, Tensor)}
            dtype = dtypes.pop() if len(dtypes) == 1 else torch.float32
            return self.tensor(Node(name, self.node(given), dtype), dtype)
        method = getattr(self, f"_on_{name}", None)
        if method is None:
            raise Unproven(f"it uses {name}")
        return method(*args, **kwargs or {})

    def _on_dtype(self, x: Tensor) -> torch.dtype:
        return x.dtype

    def _on_shape(self, x: Tensor) -> _Size:
        return _Size(self.node(x))

    def _on_to(self, x: Tensor, dtype: torch.dtype) -> Tensor:
        if dtype is not self._dtype and dtype is not torch.float32:
            raise Unproven("it changes its type or its device")
        return self.tensor(self.node(x), dtype)

    def _on_float(self, x: Tensor) -> Tensor:
        return self._on_to(x, torch.float32)

    def _on_type_as(self, x: Tensor, other: Tensor) -> Tensor:
        return self._on_to(x, other.dtype)

    def _on_t(self, x: Tensor) -> Tensor:
        return self.tensor(Node("t", (self.node(x),), x.dtype), x.dtype)

    def _on_dropout(self, x: Tensor, p: float, training: bool, inplace: bool = False) -> Tensor:
        if training and p > 0:
            raise Unproven("it drops out")
        return x

    def _on_chunk(self, x: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
        if (chunks, dim) != (2, -1):
            raise Unproven("it cuts a tensor other than in halves")
        halves = (Node("half", (self.node(x), index), x.dtype) for index in (0, 1))
        return tuple(self.tensor(half, x.dtype) for half in halves)


def trace(function: Callable[..., Any], count: int, dtype: torch.dtype) -> Any:
    """A node, or a tuple of them, for a function of `count` tensors that keeps their type."""
    tracer = _Tracer(dtype)
    inputs = [tracer.tensor(Node("input", (index,), dtype), dtype) for index in range(count)]
    try:
        with tracer:
            result = function(*inputs)
    except Unproven:
        raise
    except Exception as error:
        raise Unproven("it cannot be traced") from error
    results = result if isinstance(result, tuple) else (result,)
    if not all(isinstance(one, Tensor) and one.dtype is dtype for one in results):
        raise Unproven("its result is no tensor of its input's type")
    return tracer.node(result)


def stand_in(module: Any, evaluating: bool = False) -> Any:
    """A copy to trace, with the same tensors. Conv1D, which reshapes, is known to be linear."""
    twin = copy.copy(module)
    for name in OWN_ATTRIBUTES:
        vars(twin).pop(name, None)
    children = module._modules.items()
    vars(twin)["_modules"] = {
        name: None if child is None else stand_in(child, evaluating) for name, child in children
    }
    vars(twin)["training"] = module.training and not evaluating
    if is_conv1d(module):
        vars(twin)["forward"] = lambda x: F.linear(x, module.weight.t(), module.bias)
    return twin


@functools.cache
def _pattern(function: Callable[..., Any], count: int) -> Any:
    return trace(function, count, torch.float32)


def match(function: Callable[..., Any], count: int, graph: Any) -> list[Any] | None:
    """The arguments with which `function` gives this graph, if there are any."""

    def unify(pattern: Any, given: Any, bound: dict[int, Any]) -> dict[int, Any] | None:
        if isinstance(pattern, tuple):
            if not isinstance(given, tuple) or len(given) != len(pattern):
                return None
            for pair in zip(pattern, given, strict=True):
                if (more := unify(*pair, bound)) is None:
                    return None
                bound = more
            return bound
        if not isinstance(pattern, Node):
            return bound if pattern == given else None
        if pattern.op == "input":
            index = pattern.args[0]
            return bound | {index: given} if bound.get(index, given) is given else None
        if not isinstance(given, Node) or given.op != pattern.op:
            return None
        found = unify(pattern.args, given.args, bound)
        if found is None and given.op in ("add", "mul"):
            return unify(pattern.args, given.args[::-1], bound)
        return found

    bound = unify(_pattern(function, count), graph, {})
    return None if bound is None else [bound[index] for index in range(count)]
