"""A quicker way to call a module, which leaves its class, its attributes and its forward alone.

A shortcut takes the place that `Module.compile` would. At each call it checks that nothing it
relies on has changed, and else plans again. What it cannot prove, the module runs as ever.
"""

import functools
import inspect
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from .._native import is_unchanged
from ._fuse import Fuser, Step
from ._product import is_observed, needs_gradient
from ._substitute import Activated, activated_layer, with_fused_rotary, with_layer_activated
from ._trace import stand_in, trace
from ._watch import OWN_ATTRIBUTES, Unproven, Watch

_TYPES = (torch.float32, torch.bfloat16, torch.float16)


class Plan(NamedTuple):
    watched: tuple[Any, ...]
    kinds: list[str]  # of what it fuses
    obstacle: str = ""
    # Either the whole module is a step, or it has a forward with a part replaced.
    step: Step | None = None
    inputs: int = 0
    tensors: tuple[Tensor, ...] = ()
    forward: Callable[..., Any] | None = None


@functools.cache
def _count_inputs(forward: Any) -> int:
    parameters = list(inspect.signature(forward).parameters.values())[1:]
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)


def _plan_whole(module: nn.Module, dtype: torch.dtype, evaluating: bool) -> Plan:
    watch, fuser = Watch(module), Fuser(dtype)
    try:
        watch.add(module)
        inputs = _count_inputs(type(module).forward)
        if dtype not in _TYPES or inputs not in (1, 2):
            raise Unproven("no kernel takes its inputs")
        step = fuser.fuse(trace(stand_in(module, evaluating).forward, inputs, dtype))
    except Unproven as obstacle:
        return Plan(tuple(watch.values), [], str(obstacle))
    return Plan(tuple(watch.values), fuser.kinds, "", step, inputs, tuple(fuser.tensors))


def _plan_part(module: nn.Module, dtype: torch.dtype) -> Plan | None:
    kind: Any = type(module)
    forward, names = with_fused_rotary(kind.forward), activated_layer(kind)
    if forward is None and (
        names is None or names[0] not in module._modules or isinstance(module, Activated)
    ):
        return None
    watch = Watch(module)
    try:
        watch.add_alone(module)
    except Unproven as obstacle:
        return Plan(tuple(watch.values), [], str(obstacle))
    if names is None or forward is not None:
        return Plan(tuple(watch.values), ["rotary embedding"], forward=forward)
    both = Activated(*(getattr(module, name) for name in names))
    kinds = Shortcut(both).plan(dtype).kinds
    twin = with_layer_activated(module, names, both)
    return Plan(
        tuple(watch.values), kinds, forward=lambda _, *args, **kwargs: twin.forward(*args, **kwargs)
    )


def plan_of(module: nn.Module, dtype: torch.dtype, evaluating: bool = False) -> Plan:
    """With `evaluating`, as if the module were in eval mode."""
    with torch.inference_mode(False), torch.no_grad(), torch._C.DisableTorchFunctionSubclass():
        try:
            whole = _plan_whole(module, dtype, evaluating)
            return whole if whole.step else _plan_part(module, dtype) or whole
        except Exception as error:  # any module's code is read here, and no shortcut is needed
            return Plan((), [], f"its code could not be followed: {error!r}")


class Shortcut:
    def __init__(self, module: nn.Module) -> None:
        self._module: Any = weakref.ref(module)
        self._plans: dict[torch.dtype, Plan] = {}
        vars(module).update(dict.fromkeys(OWN_ATTRIBUTES, self))

    def remove(self) -> None:
        for name in OWN_ATTRIBUTES:
            del vars(self._module())[name]

    def __reduce__(self) -> tuple[Any, ...]:
        module = self._module()
        return (type(None), ()) if module is None else (Shortcut, (module,))

    def plan(self, dtype: torch.dtype) -> Plan:
        plan = plan_of(self._module(), dtype)
        self._plans = {
            other: kept
            for other, kept in self._plans.items()
            if is_unchanged(self._module(), kept.watched)
        } | {dtype: plan}
        return plan

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        module = self._module()
        if is_observed():
            return module._call_impl(*args, **kwargs)
        dtype = args[0].dtype if args and type(args[0]) is Tensor else torch.float32
        plan = self._plans.get(dtype)
        if plan is None or not is_unchanged(module, plan.watched):
            plan = self.plan(dtype)
        _, _, _, step, inputs, tensors, forward = plan
        if forward is not None:
            return forward(module, *args, **kwargs)
        if (
            step is not None
            and len(args) == inputs
            and not kwargs
            and type(args[0]) is Tensor
            and (inputs == 1 or (type(args[1]) is Tensor and args[1].dtype is dtype))
            and not (torch.is_grad_enabled() and needs_gradient(args + tensors))
            and (y := step(args)) is not None
        ):
            return y
        return module._call_impl(*args, **kwargs)
