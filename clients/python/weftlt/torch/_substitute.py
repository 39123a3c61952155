"""For a forward that cannot be traced whole: runs its own code, with a proven part replaced."""

import ast
import copy
import functools
import inspect
import textwrap
from collections.abc import Callable
from types import CellType, FunctionType
from typing import Any

import torch
from torch import Tensor, nn

from .. import _native
from ._product import QUICK, is_observed, needs_gradient
from ._trace import match, trace
from ._watch import OWN_ATTRIBUTES, Unproven, Watch

_ROTARY = "apply_rotary_pos_emb"
_HALF_TURN = "rotate_half"  # its helper


def _rotated(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> tuple[Tensor, ...]:
    def turned(x: Tensor) -> Tensor:
        return torch.cat((-x[..., x.shape[-1] // 2 :], x[..., : x.shape[-1] // 2]), dim=-1)

    return tuple(x * cos.unsqueeze(1) + turned(x) * sin.unsqueeze(1) for x in (q, k))


class _Globals(dict[str, Any]):
    """A module's globals as they are now, but for a rotary embedding that is still `proven`."""

    def __init__(self, live: dict[str, Any], proven: Any) -> None:
        rotate, half_turn = functools.partial(_native.rotate, QUICK), live.get(_HALF_TURN)

        def rotary(*args: Any, **kwargs: Any) -> Any:
            usual = len(args) == 4 and not kwargs and live[_ROTARY] is proven
            usual = usual and live.get(_HALF_TURN) is half_turn
            if usual and not is_observed() and not needs_gradient(args):
                q, k = rotate(args[0], *args[2:]), rotate(*args[1:])
                if q is not None and k is not None:
                    return q, k
            return live[_ROTARY](*args, **kwargs)

        super().__init__({name: live[name] for name in ("__name__", "__builtins__")})
        self[_ROTARY] = rotary
        self._live = live

    def __missing__(self, name: str) -> Any:
        return self._live[name]


def _with_globals(function: Any, scope: dict[str, Any]) -> Any:
    """A copy, inside copies of its decorators."""
    closure, inner = function.__closure__, getattr(function, "__wrapped__", None)
    if inner is not None:
        cells = [cell for cell in closure or () if cell.cell_contents is inner]
        if not cells:
            raise Unproven("its forward has a decorator that cannot be copied")
        new = CellType(_with_globals(inner, scope))
        closure = tuple(new if cell is cells[0] else cell for cell in closure)
        scope = function.__globals__
    twin = FunctionType(function.__code__, scope, None, function.__defaults__, closure)
    twin.__kwdefaults__ = function.__kwdefaults__
    return twin


@functools.cache
def with_fused_rotary(forward: Any) -> Callable[..., Any] | None:
    """A forward like this one, if it calls the usual rotary embedding."""
    bare = inspect.unwrap(forward)
    if not isinstance(bare, FunctionType) or _ROTARY not in bare.__code__.co_names:
        return None
    rotary: Any = bare.__globals__.get(_ROTARY)
    function = rotary
    if type(rotary).__name__ == "Func":  # the `kernels` package wraps it, to swap in the hub's
        function = inspect.getclosurevars(type(rotary).forward).nonlocals.get("func")
    try:
        Watch(None).add_function(function)
        for dtype in (torch.float32, torch.bfloat16):
            found = match(_rotated, 4, trace(function, 4, dtype)) or ()
            if [(node.op, *node.args) for node in found] != [("input", i) for i in range(4)]:
                return None
        fused: Callable[..., Any] = _with_globals(forward, _Globals(bare.__globals__, rotary))
    except Unproven:
        return None
    return fused


def _attribute_of_self(node: ast.AST) -> str | None:
    match node:
        case ast.Attribute(ast.Name("self"), name, ast.Load()):
            return name
    return None


@functools.cache
def activated_layer(kind: Any) -> tuple[str, str] | None:
    """The names in the `self.activation(self.layer(x))` of its forward, if neither has another use
    there, and `self` is only read."""
    forward = inspect.unwrap(kind.forward)
    if not isinstance(forward, FunctionType) or forward.__closure__:
        return None
    if not any("act" in name for name in forward.__code__.co_names):
        return None
    try:
        nodes = list(ast.walk(ast.parse(textwrap.dedent(inspect.getsource(forward)))))
    except (OSError, SyntaxError):
        return None
    uses = [name for name in map(_attribute_of_self, nodes) if name is not None]
    if len(uses) != sum(isinstance(node, ast.Name) and node.id == "self" for node in nodes):
        return None
    if any(callable(value := getattr(kind, name, None)) or hasattr(value, "fget") for name in uses):
        return None
    for node in nodes:
        match node:
            case ast.Call(outer, [ast.Call(inner, [_], [])], []):
                layer, activation = _attribute_of_self(inner), _attribute_of_self(outer)
                if layer and activation and uses.count(layer) == uses.count(activation) == 1:
                    return layer, activation
    return None


class Activated(nn.Module):
    def __init__(self, layer: nn.Module, activation: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.layer = layer
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.layer(x))


def with_layer_activated(module: nn.Module, names: tuple[str, str], both: Activated) -> nn.Module:
    """A copy, whose layer also activates, and whose activation does nothing."""
    twin = copy.copy(module)
    for name in OWN_ATTRIBUTES:
        vars(twin).pop(name, None)
    vars(twin).update(zip(names, (both, lambda x: x), strict=True))
    return twin
