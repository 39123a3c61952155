"""Loads states of version 1, where each layer had buffers of bytes, and blocks had other names."""

import ast
from dataclasses import replace
from typing import Any

from torch import nn

from .._weight import PackedWeight
from ._modules import is_conv1d
from ._rows import Rows
from ._slot import Slot
from ._tensor import PackedTensor

PARTS = ("codes", "scales", "zero_points")

# A block's layers that were joined as "up", and the one that was "down".
_BLOCKS = (
    (("gate_proj", "up_proj"), "down_proj"),
    (("wi_0", "wi_1"), "wo"),
    (("gate_up_proj",), "down_proj"),
    (("wi",), "wo"),
    (("c_fc",), "c_proj"),
    (("fc1",), "fc2"),
)


def _take(state: dict[str, Any], prefix: str) -> PackedWeight | None:
    if any(prefix + name not in state for name in (*PARTS, "_extra_state")):
        return None
    m, k, *format = ast.literal_eval(bytes(state.pop(prefix + "_extra_state").tolist()).decode())
    return PackedWeight([state.pop(prefix + name) for name in PARTS], (m, k), *format)


def _give(layer: Any, rows: Rows, state: dict[str, Any], prefix: str) -> None:
    old = layer.weight
    exact = isinstance(old, PackedTensor) and old.slot.exact
    stored = PackedTensor(Slot(rows, is_conv1d(layer), exact), old.dtype)
    state[prefix + "weight"] = stored
    if isinstance(old, PackedTensor) and old.shape == stored.shape:
        # Such a state has other values for a head than for its embedding, so the tie must go.
        layer.weight = nn.Parameter(PackedTensor(replace(old.slot), old.dtype), False)


def block_of(module: nn.Module) -> tuple[tuple[str, ...], str] | None:
    children = module._modules.keys()
    return next((block for block in _BLOCKS if {*block[0], block[1]} <= children), None)


def read_version_1(module: Any, state: dict[str, Any], prefix: str, *_: Any) -> None:
    """A hook for before `load_state_dict`, on a layer or a block."""
    if (stored := _take(state, prefix)) is not None:
        _give(module, Rows.of(stored), state, prefix)
        if hasattr(module, "gate_layout"):
            module.gate_layout = stored.gate_layout
    if (block := block_of(module)) is None:
        return
    for old_name, names in (("up", block[0]), ("down", block[1:])):
        if (stored := _take(state, f"{prefix}{old_name}.")) is None:
            continue
        bias, count = state.pop(f"{prefix}{old_name}.bias", None), stored.shape[0] // len(names)
        for index, name in enumerate(names):
            layer, first = getattr(module, name), index * count
            rows = replace(Rows.of(stored), first=first, count=count)
            _give(layer, rows, state, f"{prefix}{name}.")
            if bias is not None and (layer.bias is not None or bias[first : first + count].any()):
                state[f"{prefix}{name}.bias"] = bias[first : first + count]
