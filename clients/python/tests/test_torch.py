import copy
import gc
import pathlib
import subprocess
import sys
import weakref

import pytest
import torch
import transformers
from torch import nn

import weftlt.torch

SMALL = {
    "vocab_size": 101,
    "hidden_size": 48,
    "intermediate_size": 70,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
T5 = {
    "vocab_size": 101,
    "d_model": 48,
    "d_ff": 70,
    "num_layers": 1,
    "num_heads": 2,
    "d_kv": 8,
    "decoder_start_token_id": 0,
}


@pytest.mark.parametrize(
    ("family", "settings", "activation"),
    [
        ("llama", {**SMALL, "mlp_bias": True, "tie_word_embeddings": True}, "swiglu"),
        ("llama", {**SMALL, "hidden_act": "gelu"}, "geglu_erf"),
        ("gemma", {**SMALL, "head_dim": 12}, "geglu"),
        ("phi3", SMALL, "swiglu"),
        (
            "gpt2",
            {
                "vocab_size": 101,
                "n_embd": 48,
                "n_layer": 2,
                "n_head": 4,
                "bos_token_id": 1,
                "eos_token_id": 2,
            },
            "gelu",
        ),
        ("t5", {**T5, "feed_forward_proj": "gated-gelu"}, "geglu"),
        ("t5", T5, "relu"),
    ],
)
def test_optimize_keeps_the_logits_and_the_greedy_tokens(device, family, settings, activation):
    kind = (
        transformers.AutoModelForSeq2SeqLM if family == "t5" else transformers.AutoModelForCausalLM
    )
    stock = (
        kind.from_config(transformers.AutoConfig.for_model(family, **settings)).to(device).eval()
    )
    model = weftlt.torch.optimize(copy.deepcopy(stock))
    assert list(model.weftlt_report.changed.values()).count(f"feed-forward with {activation}") == 2
    assert not model.weftlt_report.left
    assert not any(
        type(module).__name__ == "Conv1D" or isinstance(module, nn.Linear)
        for module in model.modules()
    )

    tokens = torch.randint(3, 101, (2, 7), device=device)
    torch.testing.assert_close(
        model(tokens, labels=tokens).logits, stock(tokens, labels=tokens).logits
    )
    assert torch.equal(
        *(one.generate(tokens, max_new_tokens=5, do_sample=False) for one in (model, stock))
    )


def test_a_quantised_model_spares_its_head_reports_its_experts_and_is_not_saved(tmp_path):
    config = transformers.AutoConfig.for_model("mixtral", **SMALL, num_local_experts=2)
    model = weftlt.torch.optimize(transformers.AutoModelForCausalLM.from_config(config), "int4")
    assert model.lm_head.packed.dtype == "int8"
    assert model.model.layers[0].self_attn.q_proj.packed.dtype == "int4"
    stacks = {
        name.rpartition(".")[0] for name, weight in model.named_parameters() if weight.ndim == 3
    }
    assert set(model.weftlt_report.left) == stacks
    with pytest.raises(RuntimeError, match="keep the original"):
        model.save_pretrained(tmp_path)


def test_a_state_of_another_format_is_refused():
    half, brain = (
        weftlt.torch.Linear(torch.ones(4, 4), dtype=name) for name in ("float16", "bfloat16")
    )
    with pytest.raises(ValueError, match="float16"):
        brain.load_state_dict(half.state_dict())
    assert torch.equal(brain.weight, torch.ones(4, 4))


class Block(nn.Module):
    def __init__(self, activation, limit=None):
        super().__init__()
        self.gate_proj, self.up_proj, self.down_proj = (
            nn.Linear(8, 12),
            nn.Linear(8, 12, False),
            nn.Linear(12, 8),
        )
        self.act_fn, self.limit = activation, limit

    def forward(self, x):
        return self.down_proj(
            self.act_fn(self.gate_proj(x)) * self.up_proj(x).clamp(-1e30, self.limit)
        )


def test_optimize_frees_the_originals_and_says_what_it_left():
    shared = nn.Linear(8, 8)
    model = nn.Sequential(
        Block(nn.SiLU()),
        Block(nn.Tanh()),
        Block(nn.SiLU(), 7),
        nn.Linear(8, 8),
        nn.Linear(8, 8),
        shared,
        shared,
    )
    model[3].register_forward_hook(lambda module, inputs, output: 2 * output)
    x = 9 * torch.randn(5, 8)
    expected = model(x).detach()
    original = weakref.ref(model[0].down_proj.weight)

    weftlt.torch.optimize(model, exclude=["4"])
    gc.collect()
    assert original() is None and model[5] is model[6]
    torch.testing.assert_close(model(x), expected)
    assert model.weftlt_report.left == {
        "1": "not fused: its activation is not one of weftLt's",
        "2": "not fused: it does more than a feed-forward block",
        "3": "it has hooks",
        "4": "it is excluded",
    }


def test_layers_can_be_copied_saved_and_cast():
    block, other = Block(nn.SiLU()), Block(nn.SiLU())
    mlp, blank = (
        weftlt.torch.GatedMLP(b.gate_proj, b.up_proj, b.down_proj, dtype="int8")
        for b in (block, other)
    )
    x = torch.randn(3, 8)
    y = mlp(x)
    torch.testing.assert_close(y, block(x), atol=0.02, rtol=0)
    assert not torch.equal(blank(x), y)
    blank.load_state_dict(mlp.state_dict())
    assert torch.equal(blank(x), y) and torch.equal(copy.deepcopy(mlp)(x), y)
    torch.testing.assert_close(mlp.bfloat16()(x.bfloat16()).float(), y, atol=0.02, rtol=0)


@pytest.mark.parametrize("dtype", [None, "uint4"])
def test_torch_compile_makes_one_graph(device, dtype):
    model = weftlt.torch.optimize(Block(nn.SiLU()).to(device), dtype)

    def function(x):
        return torch.ops.weftlt.permute(torch.ops.weftlt.swiglu(model(x), x), [1, 0], 2.0)

    compiled = torch.compile(
        function, fullgraph=True, dynamic=True, backend="inductor" if dtype else "aot_eager"
    )
    for tokens in (3, 5):
        x = torch.randn(tokens, 8, device=device)
        assert torch.equal(compiled(x), function(x))


def test_the_tensor_parallel_sample_matches_one_process():
    sample = pathlib.Path(__file__).parents[3] / "samples" / "tensor_parallel.py"
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr",
        "127.0.0.1",
        "--nproc-per-node",
        "2",
    ]
    result = subprocess.run([*launcher, sample], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    assert "2 ranks differ from one process by" in result.stdout


def test_the_router_is_left_and_the_models_own_head_keeps_more_bits():
    config = transformers.WhisperConfig(
        d_model=48, encoder_layers=1, decoder_layers=1, encoder_ffn_dim=32, decoder_ffn_dim=32
    )
    model = transformers.WhisperForConditionalGeneration(config)
    model.router = router = torch.nn.Linear(64, 8)
    weftlt.torch.optimize(model, "int4", head_dtype="int8")
    assert model.router is router and "router" in model.weftlt_report.left
    assert "int8" in repr(model.proj_out) and "int4" in repr(model.model.decoder.layers[0].fc1)
