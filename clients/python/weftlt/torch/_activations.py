"""The library's activations in PyTorch's terms, to recognise them and to differentiate them."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

_ROOT = math.sqrt(2.0 / math.pi)

# By their names alone and as a gate: each way that models spell them.
SPELLINGS: dict[tuple[str, str], list[Callable[[Tensor], Tensor]]] = {
    ("silu", "swiglu"): [F.silu, lambda z: z * torch.sigmoid(z)],
    ("relu", "reglu"): [F.relu],
    ("gelu", "geglu"): [
        lambda z: F.gelu(z, approximate="tanh"),
        lambda z: 0.5 * z * (1.0 + torch.tanh(_ROOT * (z + 0.044715 * torch.pow(z, 3.0)))),
    ],
    ("gelu_erf", "geglu_erf"): [
        F.gelu,
        lambda z: z * 0.5 * (1.0 + torch.erf(z / math.sqrt(2.0))),
    ],
}


def activate(z: Tensor, name: str | None, gate_layout: str) -> Tensor:
    for (alone, _), (function, *_) in SPELLINGS.items():
        if name == alone:
            return function(z)
    if name is None:
        return z
    gate, up = (z[..., ::2], z[..., 1::2]) if gate_layout == "interleaved" else z.chunk(2, -1)
    if gate_layout == "up_gate":
        gate, up = up, gate
    for (_, gated), (function, *_) in SPELLINGS.items():
        if name == gated:
            return function(gate) * up
    gate = gate.clamp(max=7.0)  # swiglu_clamped
    return gate * torch.sigmoid(1.702 * gate) * (up.clamp(-7.0, 7.0) + 1)
