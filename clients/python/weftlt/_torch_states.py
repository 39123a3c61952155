"""Loads states in which a router or a head is packed as the other layers are."""

import ast
from typing import Any

import torch
from torch import nn

from ._torch_layers import PARTS, Linear
from ._weight import PackedWeight


def _stored(state: dict[str, Any], prefix: str) -> PackedWeight | None:
    if any(prefix + name not in state for name in (*PARTS, "_extra_state")):
        return None
    m, k, *form = ast.literal_eval(bytes(state[prefix + "_extra_state"].tolist()).decode())
    return PackedWeight([state[prefix + name] for name in PARTS], (m, k), *form)


def unpack_router(layer: nn.Linear, state: dict[str, Any], prefix: str, *_: Any) -> None:
    """A hook for before `load_state_dict`."""
    if (stored := _stored(state, prefix)) is not None:
        state[prefix + "weight"] = stored.unpack()
        for name in (*PARTS, "_extra_state"):
            del state[prefix + name]


class Head(Linear):
    """Takes the format of a state that it loads."""

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        stored, own = _stored(*args[:2]), self.packed
        if stored is not None and stored.shape == own.shape and repr(stored) != repr(own):
            room = [torch.empty_like(part, device=own.parts[0].device) for part in stored.parts]
            form = (stored.dtype, stored.group_size, stored.scale_dtype, stored.gate_layout)
            self.hold(PackedWeight(room, stored.shape, *form, own.source_dtype))
        super()._load_from_state_dict(*args, **kwargs)
