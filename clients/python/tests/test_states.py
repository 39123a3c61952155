"""PyTorch states and pickles of each version load, with the values that they had."""

import copy
import pathlib
import types

import pytest
import tiny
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


def small(family):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "vocab_size": 20}
    more = {"n_positions": 8} if family == "gpt2" else {"head_dim": 4, "intermediate_size": 24}
    return tiny.language_model(family, tie_word_embeddings=True, **sizes | more)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("dtype", [None, "int4"])
@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_a_state_with_fused_blocks_and_a_tied_head(family, dtype, version):
    pinned = torch.load(PINNED / f"blocks-{version}.pt")[family]
    model = weftlt.torch.optimize(small(family), dtype, exact=True)
    model.load_state_dict(pinned["state"])
    tiny.assert_near(tiny.logits(model), pinned["logits"])


@pytest.mark.parametrize("version", [1, 2])
def test_a_pickle_with_a_fused_block(version):
    block, x, y = torch.load(PINNED / f"block-{version}.pickle", weights_only=False)
    tiny.assert_near(block(x), y)
