"""Proves from its code that a forward depends only on its inputs and on attributes, and changes
nothing. Notes those attributes, so that a later change to any is seen."""

import builtins
import dis
import functools
import math
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from ._modules import HOOKS, is_conv1d, is_hooked
from ._tensor import PackedTensor

# Where a module has its shortcut. PyTorch leaves the first out of a copy; the second puts it back.
OWN_ATTRIBUTES = ("_compiled_call_impl", "_weftlt_shortcut")
_CONSTANTS = (type(None), bool, int, float, str, torch.dtype)
_BUILTINS = {"isinstance", "len", "tuple", "float", "int", "abs", "min", "max"}
_STORES = ("ATTR", "GLOBAL", "SUBSCR", "SLICE", "DEREF")


class Unproven(Exception):
    """A module may do something that a shortcut would not."""


@functools.cache
def names_in(code: CodeType) -> tuple[frozenset[str], frozenset[str]] | None:
    """Its attributes and its globals. None if it writes to anything but its own variables."""
    attributes, outer = set(code.co_names), set()
    for instruction in dis.get_instructions(code):
        verb, _, place = instruction.opname.partition("_")
        if verb == "IMPORT" or (verb in ("STORE", "DELETE") and place in _STORES):
            return None
        if instruction.opname == "LOAD_GLOBAL":
            outer.add(instruction.argval)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            if (names := names_in(inner)) is None:
                return None
            attributes |= names[0]
            outer |= names[1]
    return frozenset(attributes), frozenset(outer)


def _is_pytorchs(value: Any) -> bool:
    is_module = isinstance(value, ModuleType)
    home = value.__name__ if is_module else getattr(value, "__module__", None) or ""
    return value is math or home == "math" or home.partition(".")[0] == "torch"


class Watch:
    """`values` is for `_native.is_unchanged`. It does not keep the root alive."""

    def __init__(self, root: nn.Module | None) -> None:
        self.values: list[Any] = []
        self._root = root
        self._seen: set[tuple[Any, Any]] = set()
        for hooks in HOOKS:
            self._note(getattr(nn.modules.module, "_global" + hooks))

    def _note(self, owner: Any) -> None:
        entries = owner if isinstance(owner, dict) else vars(owner)
        if OWN_ATTRIBUTES[0] in entries:
            entries = entries | dict.fromkeys(OWN_ATTRIBUTES, ...)
        self.values += [None if owner is self._root else owner, (type(owner), *entries.values())]

    def add_alone(self, module: nn.Module) -> None:
        """The module with its class and its weights, but not its code or its children."""
        kinds = type(module).__mro__
        tables = [getattr(module, name) for name in (*HOOKS, "_modules", "_parameters", "_buffers")]
        for owner in (module, *tables, *kinds[: kinds.index(nn.Module)]):
            self._note(owner)
        for weight in module._parameters.values():
            if isinstance(weight, PackedTensor):
                self._note(weight)
                self._note(weight.slot)
        if is_hooked(module) or any(getattr(nn.modules.module, "_global" + h) for h in HOOKS):
            raise Unproven("it has hooks")

    def add(self, module: nn.Module) -> None:
        self.add_alone(module)
        if type(module).__call__ is not nn.Module.__call__ and module is not self._root:
            raise Unproven("it has a __call__ of its own")
        if not is_conv1d(module):
            self.add_function(type(module).forward, module)
        for child in module.children():
            self.add(child)

    def add_function(self, function: Any, owner: Any = None) -> None:
        found = names_in(function.__code__) if isinstance(function, FunctionType) else None
        if found is None:
            raise Unproven("its forward changes more than its own variables")
        if (function, id(owner)) in self._seen:
            return
        self._seen.add((function, id(owner)))
        names, outer = found
        if any(name.startswith(("is_", "get_")) and hasattr(torch, name) for name in names):
            raise Unproven("its forward asks for PyTorch's state")
        for name in outer:
            value = function.__globals__.get(name, getattr(builtins, name, None))
            if name in _BUILTINS and name not in function.__globals__:
                continue
            if not isinstance(value, ModuleType | FunctionType | BuiltinFunctionType | type):
                raise Unproven(f"its forward reads the global {name}")
            if self._root is not None and not _is_pytorchs(value):
                raise Unproven(f"its forward calls {name}, which could be replaced unseen")
            self._reach(value, names)
        for cell in function.__closure__ or ():
            self._reach(cell.cell_contents, names)
        if owner is not None:
            self._reach_attributes(owner, names)

    def _reach_attributes(self, owner: Any, names: frozenset[str]) -> None:
        if (id(owner), names) in self._seen:
            return
        self._seen.add((id(owner), names))
        for name in names:
            inherited = getattr(type(owner), name, None)
            if name in vars(owner):
                self._reach(vars(owner)[name], names)
            elif hasattr(Tensor, name) and inherited is getattr(nn.Module, name, None):
                continue  # such as `to`, which the tracer sees on whatever it is called
            elif isinstance(inherited, FunctionType):
                self.add_function(inherited, owner)
            elif not isinstance(inherited, _CONSTANTS):
                raise Unproven(f"its forward reads {name}")
        for child in owner.children() if isinstance(owner, nn.Module) else ():
            self._reach_attributes(child, names)

    def _reach(self, value: Any, names: frozenset[str]) -> None:
        if isinstance(value, (*_CONSTANTS, Tensor)):
            return
        if isinstance(value, tuple):
            for item in value:
                self._reach(item, names)
        elif isinstance(value, functools.partial):
            self._reach((value.func, value.args, tuple(value.keywords.values())), names)
        elif isinstance(value, MethodType):
            self.add_function(value.__func__, value.__self__)
        elif isinstance(value, ModuleType | FunctionType | BuiltinFunctionType | type):
            if not _is_pytorchs(value):
                self.add_function(value)
        elif hasattr(value, "__dict__") and not callable(value):
            self._note(value)
            self._reach_attributes(value, names)
        else:
            raise Unproven(f"its forward reads a {type(value).__name__}")
