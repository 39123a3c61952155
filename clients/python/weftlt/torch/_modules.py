"""What kind of module one is."""

from typing import Any

from torch import nn

HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


def is_conv1d(module: Any) -> bool:
    """GPT-2's linear layer, whose weight is [K, M]."""
    kind = type(module)
    return kind.__name__ == "Conv1D" and kind.__module__.startswith("transformers.")


def is_linear(module: Any) -> bool:
    return isinstance(module, nn.Linear) or is_conv1d(module)


def is_experts(module: Any) -> bool:
    """Whether it runs through transformers' interface for experts."""
    return {"has_gate", "has_bias", "is_transposed"}.issubset(vars(module))


def is_hooked(module: nn.Module) -> bool:
    return "forward" in vars(module) or any(getattr(module, hooks) for hooks in HOOKS)
