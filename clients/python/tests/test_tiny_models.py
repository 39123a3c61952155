"""`optimize` on every architecture that runs as a tiny model. WEFTLT_SWEEP=all takes them all."""

import contextlib
import copy
import os

import architectures
import pytest
import tiny
import torch
from torch.utils._pytree import tree_leaves

import weftlt.torch

QUICK = [
    "BartForConditionalGeneration",
    "BertForMaskedLM",
    "GptOssForCausalLM",
    "ViTModel",
    "WhisperForConditionalGeneration",
]
STEP = 1 if os.environ.get("WEFTLT_SWEEP") == "all" else 12


def results(model, inputs):
    torch.manual_seed(0)  # some draw numbers even in eval mode
    tensors = [one for one in tree_leaves(model(**inputs)) if isinstance(one, torch.Tensor)]
    return next(filter(torch.is_floating_point, tensors), tensors[0]).nan_to_num(0, 0, 0)


def generate(model, inputs):
    inputs = {name: value.clone() for name, value in inputs.items() if name != "decoder_input_ids"}
    return model.generate(**inputs, max_new_tokens=3, do_sample=False)


@torch.no_grad()
def check(model, inputs):
    expected, tokens = results(model, inputs), None
    with contextlib.suppress(Exception):
        tokens = generate(model, inputs)
    names = list(model.state_dict())

    weftlt.torch.optimize(model)
    assert list(model.state_dict()) == names
    tiny.assert_near(results(model, inputs), expected, 1e-4)
    if isinstance(tokens, torch.Tensor):
        assert torch.equal(generate(model, inputs), tokens)


@pytest.mark.parametrize("name", QUICK)
def test_the_results_are_the_same(name):
    model, inputs = tiny.find(name)
    check(model, inputs)
    assert "linear" in model.weftlt_report.changed.values()


def test_a_forward_that_recurs_or_reads_an_empty_cell():
    def halved(x, times):
        return halved(x / 2, times - 1) if times else x

    class Recurring(torch.nn.Sequential):
        def forward(self, x):
            return halved(self[0](x), 2)

    class Early(torch.nn.Sequential):
        def forward(self, x):
            return later(x) if self.training else self[0](x)

    for kind in (Recurring, Early):
        check(kind(torch.nn.Linear(8, 8)).eval(), {"x": torch.randn(2, 8)})
    later = None


def activate(x):
    return torch.relu(x)


@torch.no_grad()
def test_a_helper_that_is_replaced_later_takes_effect(monkeypatch):
    class Block(torch.nn.Sequential):
        def forward(self, x):
            return activate(self.layer(x))

    block, x = Block(), torch.randn(2, 8)
    block.layer = torch.nn.Linear(8, 8)
    llama = tiny.language_model("llama")
    ours = [weftlt.torch.optimize(copy.deepcopy(model)) for model in (block, llama)]
    monkeypatch.setitem(globals(), "activate", torch.tanh)
    monkeypatch.setattr("transformers.models.llama.modeling_llama.rotate_half", torch.neg)
    tiny.assert_near(ours[0](x), block(x))
    tiny.assert_near(tiny.logits(ours[1]), tiny.logits(llama))


def test_a_block_that_several_layers_share():
    kinds = ["linear_attention", "hybrid"] * 2
    model = tiny.language_model("zamba2", num_hidden_layers=4, layers_block_type=kinds)
    check(model, {"input_ids": torch.arange(3, 11)[None]})


@pytest.mark.slow
@pytest.mark.parametrize("name", architectures.class_names()[::STEP])
def test_every_architecture(name):
    check(*tiny.find(name) or pytest.skip("it does not run as a tiny model"))
