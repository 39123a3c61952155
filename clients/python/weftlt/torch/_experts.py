"""Stacked experts on the grouped matmul, as an implementation in transformers' interface."""

from typing import Any

import torch
from torch import Tensor
from transformers.integrations import moe

from ._operators import has_kernel, multiply
from ._product import needs_gradient
from ._tensor import PackedTensor, slot_of

NAME = "weftlt"


@torch.compiler.allow_in_graph  # type: ignore[untyped-decorator]
def _grouped(x: Tensor, stack: Tensor, bias: Tensor | None, counts: Tensor, turned: bool) -> Tensor:
    slot = slot_of(stack, turned, 3)
    if slot is None or not has_kernel(slot.rows.format, x.dtype):
        y = moe._grouped_linear(x, stack, counts.cumsum(0, dtype=torch.int32), None, turned)
        return y if bias is None else y + bias.repeat_interleave(counts, 0)  # type: ignore[no-any-return]
    return multiply(slot.rows, slot.exact, x, bias, counts)


def _forward(module: Any, hidden: Tensor, chosen: Tensor, weights: Tensor) -> Any:
    names = ("gate_up_proj" if module.has_gate else "up_proj", "down_proj")
    stacks = [getattr(module, name) for name in names]
    biases = [getattr(module, f"{name}_bias") if module.has_bias else None for name in names]
    if (
        not all(isinstance(stack, PackedTensor) for stack in stacks)
        or getattr(module, "_is_expert_parallel", False)
        or getattr(module, "has_post_expert_norm", False)
    ):
        return moe.grouped_mm_experts_forward(module, hidden, chosen, weights)
    if needs_gradient((hidden, *stacks, *biases)):
        return type(module).forward.__wrapped__(module, hidden, chosen, weights)

    experts, order = chosen.flatten().sort(stable=True)
    ones = torch.ones_like(experts, dtype=torch.int32)
    counts = ones.new_zeros(module.num_experts).index_add_(0, experts, ones)
    x = hidden.index_select(0, order // chosen.shape[-1])
    x = _grouped(x, stacks[0], biases[0], counts, module.is_transposed)
    x = module._apply_gate(x) if module.has_gate else module.act_fn(x)
    x = _grouped(x, stacks[1], biases[1], counts, module.is_transposed)
    x = torch.empty_like(x).index_copy_(0, order, x).view(*chosen.shape, -1)
    return (x * weights.unsqueeze(-1)).sum(-2).to(hidden.dtype)


moe.ALL_EXPERTS_FUNCTIONS.register(NAME, _forward)
