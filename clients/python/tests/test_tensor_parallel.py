"""--tp: the ranks' blocks, run together by transformers' own modules, give the whole blocks."""

import copy

import pytest
import torch
import transformers
from checkpoints import llama, randoms
from safetensors.torch import load_file

import weftlt

HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2}
SIZES = {
    "hidden_size": 48,
    "head_dim": 16,
    "intermediate_size": 22,
    "moe_intermediate_size": 14,
    "shared_expert_intermediate_size": 18,
    "num_hidden_layers": 1,
    "num_experts": 4,
    "num_local_experts": 4,
    "num_experts_per_tok": 2,
    "vocab_size": 37,
    "attention_bias": True,
    "mlp_bias": True,
    "pad_token_id": 0,
}
PROVED = [
    "gemma",
    "gemma2",
    "gemma3_text",
    "gpt2",
    "gpt_oss",
    "granite",
    "llama",
    "mistral",
    "mixtral",
    "phi3",
    "qwen2",
    "qwen2_moe",
    "qwen3",
    "qwen3_moe",
    "smollm3",
]


def tiny(model_type):
    sizes = SIZES | HEADS
    if model_type == "gpt2":
        sizes = {"n_embd": 48, "n_head": 4, "n_inner": 22, "n_layer": 1, "vocab_size": 37}
    config = transformers.AutoConfig.for_model(model_type, **sizes)
    model = transformers.AutoModelForCausalLM.from_config(
        config, attn_implementation="eager", experts_implementation="eager"
    )
    for parameter in model.parameters():
        parameter.data.normal_(0, 0.2)
    return model.eval().requires_grad_(False)


def values_of(path):
    """A rank's tensors, under the names that the modules of Llama and Mixtral have."""
    values = {}
    for name, stored in weftlt.load(path, "cpu").items():
        name = name.replace("block_sparse_moe", "mlp").replace("w13", "gate_up_proj")
        name = name.replace("w2", "down_proj")
        value = stored.unpack() if isinstance(stored, weftlt.PackedWeight) else stored
        if ".experts." in name:
            name = name.removesuffix(".weight").replace(".bias", "_bias")
        values[name] = value
        if "gate_up_proj." in name:
            for half, rows in zip(("gate_proj", "up_proj"), value.chunk(2), strict=True):
                values[name.replace("gate_up_proj", half)] = rows
    return values


def rank_of(model, path, rank, ranks):
    """The model with one rank's tensors, and that rank's numbers of heads."""
    model, values = copy.deepcopy(model), values_of(path)
    queries = 4 // ranks
    keys = queries if model.config.model_type == "gpt2" else max(2 // ranks, 1)
    for name, module in model.named_modules():
        for leaf in [
            leaf for leaf, parameter in module._parameters.items() if parameter is not None
        ]:
            value = values[f"{name}.{leaf}"]
            transposed = type(module).__name__ == "Conv1D" or getattr(
                module, "is_transposed", False
            )
            value = value.mT.contiguous() if transposed and "bias" not in leaf else value
            value = value.chunk(ranks)[rank] if leaf == "sinks" else value
            module._parameters[leaf] = torch.nn.Parameter(value, False)
        numbers = {
            "nf": len(module.bias) if hasattr(module, "nf") else None,
            "split_size": queries * 12,
            "num_key_value_heads": keys,
            "num_key_value_groups": queries // keys,
        }
        vars(module).update({key: value for key, value in numbers.items() if hasattr(module, key)})
    model.config.num_attention_heads = queries
    return model


def first(output):
    return output[0] if isinstance(output, tuple) else output


def test_no_type_is_cut_without_its_proof():
    assert weftlt._native.TYPES_THAT_ARE_CUT == PROVED


@pytest.mark.parametrize("ranks", [2, 4])
@pytest.mark.parametrize("model_type", PROVED)
def test_the_ranks_together_give_each_block(program, tmp_path, model_type, ranks):
    model = tiny(model_type)
    model.save_pretrained(tmp_path / "model")
    program("weftlt-pack", tmp_path / "model", tmp_path / "packed.safetensors", "--tp", ranks)
    shards = [
        rank_of(model, tmp_path / f"packed.rank{rank}.safetensors", rank, ranks)
        for rank in range(ranks)
    ]

    calls = {}
    for name, module in model.named_modules():
        if name.endswith((".attn", "self_attn", ".mlp", "lm_head")):
            module.register_forward_hook(
                lambda _, args, kwargs, output, name=name: calls.update(
                    {name: (args, kwargs, first(output))}
                ),
                with_kwargs=True,
            )
    model(torch.randint(37, (2, 7)), use_cache=False)
    assert len(calls) == 3
    for name, (args, kwargs, whole) in calls.items():
        shares = [first(shard.get_submodule(name)(*args, **kwargs)) for shard in shards]
        together = torch.cat(shares, -1) if name == "lm_head" else sum(shares)
        torch.testing.assert_close(together, whole, rtol=1e-5, atol=1e-5)


def test_ranks_that_outnumber_the_key_heads_share_them(packer):
    tensors = randoms({"attn.k_proj.weight": (8, 4)})
    ranks = packer(
        tensors, "--tp", "4", config={"num_attention_heads": 8, "num_key_value_heads": 2.0}
    )
    heads = tensors["attn.k_proj.weight"].chunk(2)
    assert all(
        torch.equal(rank["attn.k_proj.weight"].unpack(), heads[i // 2])
        for i, rank in enumerate(ranks)
    )


def test_shards_add_up_with_the_bias_once_and_unpack_as_shards(packer, program, tmp_path):
    tensors = llama() | randoms({"phi.qkv_proj.weight": (48, 24)})
    ranks = packer(tensors, "--tp", "2", config=HEADS)
    attention = "model.layers.0.self_attn."
    for name, axis in (
        (attention + "q_proj.weight", 0),
        (attention + "o_proj.weight", 1),
        ("model.layers.0.mlp.down_proj.weight", 1),
    ):
        assert torch.equal(torch.cat([rank[name].unpack() for rank in ranks], axis), tensors[name])
    assert torch.equal(
        sum(rank[attention + "o_proj.bias"] for rank in ranks), tensors[attention + "o_proj.bias"]
    )
    assert torch.equal(ranks[1][attention + "q_proj.bias"], tensors[attention + "q_proj.bias"][12:])

    program(
        "weftlt-pack",
        "--unpack",
        tmp_path / "packed.rank1.safetensors",
        tmp_path / "shard.safetensors",
    )
    shard = load_file(tmp_path / "shard.safetensors")
    assert torch.equal(
        shard["model.layers.0.mlp.up_proj.weight"],
        tensors["model.layers.0.mlp.up_proj.weight"][19:],
    )
    assert torch.equal(
        shard["phi.qkv_proj.weight"],
        tensors["phi.qkv_proj.weight"][[*range(12, 24), *range(30, 36), *range(42, 48)]],
    )


@pytest.mark.parametrize(
    ("extra", "config", "cause"),
    [
        ({}, {"model_type": "gpt_bigcode"}, 'not proved for the model_type "gpt_bigcode"'),
        ({}, {"model_type": "codegen"}, 'not proved for the model_type "codegen"'),
        ({}, {"model_type": "whisper"}, 'not proved for the model_type "whisper"'),
        ({}, {"num_attention_heads": None}, "needs the num_attention_heads"),
        ({}, {"num_attention_heads": 6}, "num_attention_heads is 6"),
        ({}, {"num_key_value_heads": "2"}, 'num_key_value_heads is "2"'),
        ({}, {"head_dim": 8}, "with a head_dim of 8"),
        ({"k_proj.weight": (24, 24)}, {}, "do not fit the config's"),
        ({"up_proj.weight": (16, 8), "down_proj.weight": (8, 8)}, {}, "the rest of its block 8"),
        ({"out_proj.weight": (24, 24)}, {}, "does not know how to cut it"),
        ({"model.layers.0.self_attn.q_norm.weight": (24,)}, {}, "cuts the weights beside it"),
        ({"model.layers.0.mlp.up_proj.lora_B.weight": (37, 2)}, {}, "cuts the weights beside it"),
    ],
)
def test_what_is_not_proved_is_refused_in_a_listing_too(
    packer, program, tmp_path, extra, config, cause
):
    packer(llama() | randoms(extra), "--tp", "4", config=HEADS | config, fails=cause)
    program("weftlt-pack", "--list", tmp_path, "--tp", "4", fails=cause)


def test_a_block_with_an_excluded_weight_is_refused(packer):
    cause = 'down_proj.weight": --tp cuts the weights beside'
    packer(llama(), "--tp", "2", "--exclude", "*down*", config=HEADS, fails=cause)
    experts = randoms({f"moe.experts.{expert}.w2.weight": (4, 8) for expert in range(2)})
    packer(experts, "--tp", "2", "--exclude", "*.1.*", fails="cuts the weights beside")
