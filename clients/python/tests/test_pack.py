"""What weftlt-pack makes of floating weights, against the reference safetensors package."""

import pytest
import torch
from checkpoints import llama, randoms

import weftlt


def test_llama_is_joined_and_its_tied_head_is_a_copy(packer, program, tmp_path):
    tensors = llama()
    packed = packer(tensors)
    gate_up = torch.cat(
        [tensors[f"model.layers.0.mlp.{name}_proj.weight"] for name in ("gate", "up")]
    )
    assert torch.equal(packed["model.layers.0.mlp.gate_up_proj.weight"].unpack(), gate_up)
    assert torch.equal(packed["lm_head.weight"].unpack(), packed["model.embed_tokens.weight"])
    assert torch.equal(
        packed["model.layers.0.self_attn.q_proj.bias"],
        tensors["model.layers.0.self_attn.q_proj.bias"],
    )
    as_numpy = weftlt.load(tmp_path / "packed.safetensors")
    assert torch.equal(
        torch.from_numpy(as_numpy["lm_head.weight"].unpack()),
        torch.from_numpy(as_numpy["model.embed_tokens.weight"]),
    )

    listing = program("weftlt-pack", "--list", tmp_path / "packed.safetensors")
    row = next(line.split() for line in listing.splitlines() if "gate_up_proj" in line)
    assert row[1:] == ["74", "24", "1", "bfloat16", "COL16_4R8", "gate_up", "5120", "44.1%"]
    assert program("weftlt-pack", "--list", tmp_path) == listing.replace(
        "are packed", "would be packed"
    )

    sums = gate_up.double().sum(1)
    printed = program(
        "mapped_file", tmp_path / "packed.safetensors", "model.layers.0.mlp.gate_up_proj.weight"
    )
    assert float(printed.split()[-1]) == pytest.approx(
        float((sums[:37] * sums[:37].sigmoid() * sums[37:]).sum()), 1e-4
    )


def test_each_family_is_recognised(packer):
    t = randoms(
        {
            "t5.DenseReluDense.wi_0.weight": (10, 8),
            "t5.DenseReluDense.wi_1.weight": (10, 8),
            "t5.relative_attention_bias.weight": (4, 2),
            "phi.mlp.gate_up_proj.weight": (20, 8),
            "h.0.mlp.c_fc.weight": (8, 32),
            "h.0.attn.c_proj.weight": (8, 8),
            "moe.block_sparse_moe.gate.weight": (11, 8),
            **{
                f"moe.block_sparse_moe.experts.{e}.{w}.weight": (6, 8)
                for e in range(11)
                for w in ("w1", "w3")
            },
            "oss.experts.gate_up_proj": (2, 8, 12),
            "oss.experts.gate_up_proj_bias": (2, 12),
            "oss.experts.down_proj": (2, 6, 8),
            "own.a.weight": (3, 8),
            "own.b.weight": (3, 8),
            "own.kernel": (8, 5),
            "own.skip.weight": (3, 8),
        },
        torch.float32,
    )
    packed = packer(
        t,
        "--join",
        "a,b,ab",
        "--include",
        "*.kernel",
        "--transposed",
        "*.kernel",
        "--exclude",
        "*skip*",
        config={"model_type": "gpt_oss"},
    )
    experts = [
        torch.cat([t[f"moe.block_sparse_moe.experts.{e}.{w}.weight"] for w in ("w1", "w3")])
        for e in range(11)
    ]
    expected = {
        "t5.DenseReluDense.wi.weight": torch.cat(
            [t["t5.DenseReluDense.wi_0.weight"], t["t5.DenseReluDense.wi_1.weight"]]
        ),
        "phi.mlp.gate_up_proj.weight": t["phi.mlp.gate_up_proj.weight"],
        "h.0.mlp.c_fc.weight": t["h.0.mlp.c_fc.weight"].T,
        "h.0.attn.c_proj.weight": t["h.0.attn.c_proj.weight"].T,
        "moe.block_sparse_moe.experts.w13.weight": torch.stack(experts),
        "oss.experts.gate_up_proj.weight": t["oss.experts.gate_up_proj"].mT,
        "oss.experts.down_proj.weight": t["oss.experts.down_proj"].mT,
        "own.ab.weight": torch.cat([t["own.a.weight"], t["own.b.weight"]]),
        "own.kernel.weight": t["own.kernel"].T,
    }
    assert {
        name for name, value in packed.items() if isinstance(value, weftlt.PackedWeight)
    } == set(expected)
    for name, values in expected.items():
        assert torch.equal(packed[name].unpack(), values), name
    assert packed["oss.experts.gate_up_proj.weight"].gate_layout == "interleaved"


@pytest.mark.parametrize("dtype", ["int8", "int4", "uint4", "fp8_e4m3", "mxfp4", "float16"])
def test_quantising_gives_the_librarys_bytes_through_several_slabs(packer, dtype):
    tensors = randoms(
        {"gate_proj.weight": (100, 2101), "up_proj.weight": (100, 2101), "head.weight": (3, 5)},
        torch.float32,
    )
    packed = packer(tensors, "--dtype", dtype, "--keep", "head*", lossless=False)
    joined = torch.cat([tensors["gate_proj.weight"], tensors["up_proj.weight"]])
    direct = weftlt.pack(joined, dtype, search=True)
    if dtype == "int8":  # which the packer groups, under scales in f16
        parts = [torch.zeros_like(part) for part in packed["gate_up_proj.weight"].parts]
        direct = weftlt.PackedWeight(parts, joined.shape, dtype, 32, "float16")
        direct.update(joined, search=True)
    assert all(map(torch.equal, packed["gate_up_proj.weight"].parts, direct.parts))
    assert packed["head.weight"].dtype == "float32"


def test_the_head_is_the_decoders_and_it_and_the_routers_keep_more_bits(packer):
    names = [
        "decoder.embed_tokens",
        "encoder.embed_tokens",
        "moe.router.layer",
        "ffn.gate",
        "ffn.w2",
    ]
    tensors = randoms({f"{name}.weight": (16, 64) for name in names})
    packed = packer(tensors, "--dtype", "int4", lossless=False)
    types = {name: w.dtype for name, w in packed.items() if isinstance(w, weftlt.PackedWeight)}
    assert types == {"lm_head.weight": "int8", "ffn.w2.weight": "int4"}
    assert (
        packed["lm_head.weight"].unpack() - tensors["decoder.embed_tokens.weight"]
    ).abs().max() < 0.05


def test_a_tied_head_has_the_models_name_and_bias(packer, program, tmp_path):
    tensors = randoms(
        {"bert.embeddings.word_embeddings.weight": (9, 8), "cls.predictions.bias": (9,)}
    )
    config = {"model_type": "bert", "architectures": ["BertForMaskedLM"]}
    assert set(packer(tensors, config=config)) == {*tensors, "cls.predictions.decoder.weight"}
    total = sum(float(tensor.double().sum()) for tensor in tensors.values())
    printed = program("mapped_file", tmp_path / "packed.safetensors")
    assert float(printed.split()[-1]) == pytest.approx(total, 1e-4)
    assert set(packer(tensors, config=config | {"architectures": ["BertModel"]})) == set(tensors)


def test_experts_with_one_left_out_are_not_stacked(packer):
    tensors = randoms({f"experts.{expert}.w2.weight": (4, 8) for expert in range(3)})
    assert set(packer(tensors, "--exclude", "experts.2.*")) == set(tensors)


def test_gpt_oss_is_interleaved_expert_by_expert_too(packer):
    tensors = randoms({f"experts.{expert}.gate_up_proj.weight": (4, 8) for expert in range(2)})
    packed = packer(tensors, config={"model_type": "gpt_oss"})
    assert packed["experts.gate_up_proj.weight"].gate_layout == "interleaved"


def test_a_stack_that_contradicts_the_hidden_size_is_refused(packer):
    packer(randoms({"experts.up_proj": (2, 8, 6)}), config={"hidden_size": 8}, fails="--transposed")


def test_experts_whose_gate_is_unknown_are_refused(packer):
    tensors = randoms({"experts.gate_up_proj": (2, 8, 12), "experts.down_proj": (2, 6, 8)})
    assert packer(tensors)["experts.gate_up_proj.weight"].shape == (2, 12, 8)
    tensors |= randoms({"experts.gate_up_proj_bias": (2, 12)})
    packer(tensors, config={"model_type": "new"}, fails='the model_type "new" is unknown')


@pytest.mark.parametrize(
    ("value", "dtype", "cause"),
    [
        (2.0**20, "float16", "magnitude 1.04858e+06"),
        (2.0**20, "int4", "magnitude 1.04858e+06"),
        (-(2.0**20), "uint4", "magnitude 1.04858e+06"),
        (torch.nan, "int8", "a NaN or an infinity"),
        (-torch.inf, "mxfp4", "a NaN or an infinity"),
        (2.0**20, "int8", None),
        (2.0**20, "mxfp4", None),
        (2.0**18, "int4", None),
        (torch.inf, "float16", None),
    ],
)
@pytest.mark.parametrize("source", [torch.bfloat16, torch.float32])
def test_a_wild_value_is_kept_or_refused(packer, source, value, dtype, cause):
    weight = torch.ones(40, 65, dtype=source)
    weight[39, 64] = value
    packed = packer({"a.weight": weight}, "--dtype", dtype, lossless=None, fails=cause)
    if cause is None:
        assert float(packed["a.weight"].unpack()[39, 64]) == pytest.approx(value, rel=1 / 7)
