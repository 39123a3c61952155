"""Packs a model's weights, and gives its modules their shortcuts."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from .. import _native
from .._arrays import is_aligned
from ._calibrate import measure_inputs
from ._modules import is_experts, is_linear
from ._operators import has_kernel
from ._rows import Format, HugePages, Rows, can_join, join
from ._shortcut import Plan, Shortcut, plan_of
from ._slot import Slot
from ._states import block_of, read_version_1
from ._survey import Survey, Target
from ._tensor import PackedTensor, slot_of

Model = TypeVar("Model", bound=nn.Module)


@dataclass
class Report:
    """By the names of modules: what each became, or why it was left."""

    changed: dict[str, str] = field(default_factory=dict)
    left: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        packed = sum(what in ("linear", "experts") for what in self.changed.values())
        lines = [f"weftLt packed {packed} layers and fused {len(self.changed) - packed} blocks"]
        return "\n".join(lines + [f"  left {name}: {reason}" for name, reason in self.left.items()])


class Formats:
    """What `optimize`'s arguments make of each weight."""

    def __init__(self, dtype: Any, group_size: int | None, head_dtype: Any) -> None:
        int8 = _native.MODEL_INT8
        grouped = Format(int8.dtype, int8.group_size, int8.scale_dtype)

        def named(dtype: Any, group_size: int | None) -> Format:
            format = Format.named(dtype, group_size)
            return grouped if format.dtype == grouped.dtype and group_size is None else format

        self._usual = self._head = None
        if dtype is not None or group_size:
            self._usual = self._head = named(dtype or torch.float32, group_size)
        if head_dtype is not None:
            self._head = named(head_dtype, None)
        elif self._usual is not None and self._usual.is_quantised:
            self._head = grouped
        self.importance: dict[Target, Tensor] = {}

    def of(self, target: Target, weight: Tensor) -> Format:
        own = weight.format if isinstance(weight, PackedTensor) else Format.named(weight.dtype)
        format = (self._head if target.is_head else self._usual) or own
        if format != own and not has_kernel(format, weight.dtype):
            raise _native.Error(
                f"no kernel multiplies {weight.dtype} tokens by {format.dtype} weights; "
                "cast the model first"
            )
        return format

    def pack(self, target: Target, weight: Tensor) -> Rows:
        format, slot = self.of(target, weight), slot_of(weight, target.transposed, weight.ndim)
        if slot is not None and slot.rows.format == format:
            return slot.rows
        values = weight.dense() if isinstance(weight, PackedTensor) else weight.detach()
        values = values.mT if target.transposed else values
        return Rows.pack(values, format, search=True, importance=self.importance.get(target))


def _pack_all(survey: Survey, formats: Formats, exact: bool) -> None:
    """All or none. An original goes at once only if its packed copy could bring it back."""
    allocate = HugePages()
    waiting: list[tuple[Target, Tensor]] = []
    replaced: list[tuple[Target, Any, bool]] = []
    try:
        for group in survey.groups():
            packed = [formats.pack(target, target.weight) for target in group]
            together = [packed] if can_join(packed) else [[rows] for rows in packed]
            placed = [rows for some in together for rows in join(some, allocate)]
            for target, rows in zip(group, placed, strict=True):
                old = target.weight
                new = PackedTensor(Slot(rows, target.transposed, exact), old.dtype)
                waiting.append((target, nn.Parameter(new, False)))
                if type(old) is nn.Parameter and rows.format.holds_all_of(old.dtype):
                    replaced.append((target, weakref.ref(old), old.requires_grad))
                    target.replace(waiting.pop()[1])
    except BaseException:
        for target, reference, requires_grad in replaced:
            old = reference()
            target.replace(
                nn.Parameter(target.weight.dense(), requires_grad) if old is None else old
            )
        raise
    for target, weight in waiting:
        target.replace(weight)


def _describe(module: nn.Module, plan: Plan, described: set[nn.Module]) -> str | None:
    """What a module fuses, beyond what its children do."""
    kinds = [kind for kind in plan.kinds if kind != "linear"]
    activations = [kind for kind in kinds if kind not in ("norm", "residual", "rotary embedding")]
    if activations and not any(child in described for child in module.children()):
        return f"feed-forward with {activations[0]}"
    return " and ".join(dict.fromkeys(kinds[-1:] if activations else kinds)) or None


def _add_shortcuts(model: nn.Module, survey: Survey, report: Report) -> None:
    described: set[nn.Module] = set()
    for name, module in reversed(list(model.named_modules())):
        weight = next(module.parameters(), None)
        if weight is None or name in report.left or survey.is_excluded(name):
            continue
        if not isinstance(module._compiled_call_impl, Shortcut | None):
            continue  # its owner has compiled it
        shortcut = Shortcut(module)
        plan = (
            plan_of(module, weight.dtype, True) if module.training else shortcut.plan(weight.dtype)
        )
        if (what := _describe(module, plan, described)) is not None:
            report.changed[name] = what
            described.add(module)
        elif block_of(module) and plan.obstacle:
            report.left[name] = f"not fused: {plan.obstacle}"
        # A block with adapters can be fused once they are merged.
        if not plan.kinds and not any(hasattr(child, "base_layer") for child in module.children()):
            shortcut.remove()


def finish(model: Any, survey: Survey) -> None:
    """For a model whose weights are packed."""
    for target in survey.targets.values():
        if target.is_head and isinstance(target.weight, PackedTensor):
            target.weight.slot.exact = True  # since its errors reach the logits directly
    report = Report()
    for name, module in model.named_modules():
        if any(isinstance(weight, PackedTensor) for weight in module.parameters(False)):
            if is_linear(module) or is_experts(module):
                report.changed[name] = "experts" if is_experts(module) else "linear"
            if is_experts(module):
                module.config._experts_implementation_internal = "weftlt"
        hooks = [hook.hook for hook in module._load_state_dict_pre_hooks.values()]
        if (is_linear(module) or block_of(module)) and read_version_1 not in hooks:
            module._register_load_state_dict_pre_hook(read_version_1, with_module=True)
    report.left = {name: why for name, why in survey.left.items() if name not in report.changed}
    model.weftlt_report = report
    _add_shortcuts(model, survey, report)


def optimize(
    model: Model,
    dtype: Any = None,
    *,
    group_size: int | None = None,
    head_dtype: Any = None,
    exact: bool = False,
    exclude: Sequence[str] = (),
    calibration: Any = None,
    verbose: bool = False,
) -> Model:
    """Packs the model's linear layers and experts in place, fuses what it can, and returns it.

    The model keeps its modules and the names of its parameters. If this fails, it is as it was.
    `dtype`, `group_size` and `exact` are as for `weftlt.pack` and `weftlt.linear`. `exclude` has
    shell patterns of modules to leave. `model.weftlt_report` then says what was done.

    `head_dtype` is for the model's head, whose errors matter most. Under a quantised `dtype` the
    default is int8. Here int8 has groups of 32 unless a size is given. The head's tokens are exact.

    With a `calibration`, the model is run once, and each weight is rounded with the most care where
    its inputs are largest. It is the model's input, as a tensor or a mapping; several of those; or
    "random", for random tokens.
    """
    formats = Formats(dtype, group_size, head_dtype)
    with torch.inference_mode(False), torch.no_grad():
        survey = Survey(model, exclude)
        if calibration is not None:
            formats.importance = measure_inputs(model, survey, calibration)
        _pack_all(survey, formats, exact)
        for parameter in model.parameters():
            if parameter.ndim == 1 and parameter.is_cpu and not is_aligned(parameter):
                parameter.data = parameter.clone()  # or each call would copy it
        finish(model, survey)
    if verbose:
        print(model.weftlt_report)
    return model
