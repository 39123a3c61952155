"""PyTorch states and pickles of version 1 load, with the values that they had."""

import copy
import pathlib
import types

import torch
from torch import nn

import weftlt.torch

PINNED = pathlib.Path(__file__).parents[2] / "tests/pinned"


def whisper_like():
    model = nn.ModuleDict({name: nn.Linear(64, 16) for name in ("fc", "router", "proj_out")})
    model.config, model.save_pretrained = types.SimpleNamespace(model_type="whisper"), None
    return model


def test_a_state_with_a_packed_router_and_a_4_bit_head():
    pinned = torch.load(PINNED / "state-1.pt")
    model = copy.deepcopy(weftlt.torch.optimize(whisper_like(), "int4"))
    model.load_state_dict(pinned["state"])
    for name, layer in model.items():
        assert torch.equal(layer.weight, pinned["weights"][name])


def test_a_pickle():
    model = torch.load(PINNED / "model-1.pickle", weights_only=False)
    for name, weight in torch.load(PINNED / "state-1.pt")["weights"].items():
        assert torch.equal(model[name].weight, weight)
