"""Quantised checkpoints: each is read as its config says, or is refused by name."""

import json

import checkpoints
import pytest
import torch
from safetensors.torch import save_file

import weftlt


def stating(**keys):
    return {"quantization_config": keys}


def compressed(format, **weights):
    groups = {"group_0": {"targets": ["Linear"], "weights": weights}}
    return stating(quant_method="compressed-tensors", format=format, config_groups=groups)


def module(tensors):
    return {f"a.{name}": tensor for name, tensor in tensors.items()}


def nines(zero, awq=False):
    """Codes of 9, one stored zero point and scales of 1, with K = 128."""
    return {
        "a.qweight": checkpoints.words(torch.full((128, 8), 9), 1 if awq else 0),
        "a.qzeros": checkpoints.words(torch.full((1, 8), zero), 1),
        "a.scales": torch.ones(1, 8).half(),
    }


def sums(packed):
    weight = packed["a.weight"]
    return weftlt.linear(torch.ones(weight.shape[1]), weight, exact=True).tolist()


ENCODINGS = [
    "fp8_tensor",
    "fp8_channel",
    "fp8_block",
    "int8",
    "gptq",
    "gptq_v2",
    "awq",
    "compressed",
    "compressed_zeros",
]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_quantised_checkpoint_keeps_its_values_whole_and_in_shards(packer, encoding):
    tensors, (gate, up, down) = checkpoints.feed_forward(encoding, 264, 416)
    config = {
        "gptq": stating(checkpoint_format="gptq", group_size=128),
        "gptq_v2": stating(checkpoint_format="gptq_v2", group_size=128),
        "awq": stating(quant_method="awq", group_size=128),
        "compressed": compressed("pack-quantized", **INT4),
        "compressed_zeros": compressed("pack-quantized", **INT4, symmetric=False),
    }.get(encoding)
    packed = packer(tensors, "--dtype", "int4", config=config)
    assert torch.equal(packed["mlp.gate_up_proj.weight"].unpack(), torch.cat([gate, up]))
    assert torch.equal(packed["mlp.down_proj.weight"].unpack(), down)

    ranks = packer(tensors, "--tp", "2", config=config)  # the cut falls inside a group
    halves = [rank["mlp.gate_up_proj.weight"].unpack().chunk(2) for rank in ranks]
    downs = [rank["mlp.down_proj.weight"].unpack() for rank in ranks]
    assert [len(pair[0]) for pair in halves] == [part.shape[1] for part in downs]
    assert torch.equal(
        torch.cat([pair[i] for i in (0, 1) for pair in halves]), torch.cat([gate, up])
    )
    assert torch.equal(torch.cat(downs, 1), down)


def test_blocks_are_not_taken_for_rows_when_they_are_as_many(packer):
    tensors, values = checkpoints.eight_bits("fp8_block", 256, 128 * 128)
    packed = packer({f"o_proj.{name}": tensor for name, tensor in tensors.items()})
    assert torch.equal(packed["o_proj.weight"].unpack(), values)


def test_gpt_oss_keeps_its_mxfp4_experts(packer):
    blocks, scales, values = checkpoints.mxfp4(3, 20, 96)
    bias = torch.randn(3, 20)
    packed = packer(
        {
            "mlp.experts.gate_up_proj_blocks": blocks,
            "mlp.experts.gate_up_proj_scales": scales,
            "mlp.experts.gate_up_proj_bias": bias,
        }
    )
    weight = packed["mlp.experts.gate_up_proj.weight"]
    assert torch.equal(weight.unpack(), values) and weight.gate_layout == "interleaved"
    assert torch.equal(packed["mlp.experts.gate_up_proj.bias"], bias)


@pytest.mark.parametrize(
    ("tensors", "flags", "config", "expected"),
    [
        (nines(7), [], None, 128),
        (nines(8), ["--gptq-v2"], None, 128),
        (nines(8), ["--gptq-v1"], None, 0),
        (nines(0, True), [], None, 1152),
        (nines(7), [], stating(quant_method="gptq", bits=4, group_size=128.0), 128),
        (nines(8), [], stating(quant_method="gptq", format="gptq_v2"), 128),
        (nines(8), [], {"text_config": stating(quant_method="gptq", format="gptq_v2")}, 128),
        (nines(8), [], stating(quant_method="auto-round", packing_format="auto_round"), 128),
        (nines(7), [], stating(quant_method="auto-round"), 128),
        (nines(8, True), [], stating(quant_method="awq", checkpoint_format="gemm"), 128),
        (nines(8, True), [], stating(w_bit=4, q_group_size=128, version="GEMM"), 128),
    ],
)
def test_zero_points_are_not_off_by_one(packer, tensors, flags, config, expected):
    assert sums(packer(tensors, *flags, config=config)) == [expected] * 8


def test_a_zero_point_of_0_gives_back_what_it_borrowed(packer):
    true = torch.tensor([[0, 5, 0, 0, 15, 1, 8, 0]])
    tensors = nines(0) | {"a.qzeros": checkpoints.words(true, 1) - 0x11111111}
    assert sums(packer(tensors, "--gptq-v1")) == (128 * (9 - true[0])).tolist()


def test_the_config_gives_the_blocks(packer):
    codes, scales = torch.randn(384, 128).to(torch.float8_e4m3fn), torch.rand(2, 2)
    for rows in (256, 192):
        config = compressed(
            "float-quantized", type="float", strategy="block", block_structure=[rows, 64]
        )
        packed = packer({"a.weight": codes, "a.weight_scale": scales}, config=config)
        expected = codes.float() * checkpoints.spread(scales, rows, 64, 384, 128)
        assert torch.equal(packed["a.weight"].unpack(), expected)


def test_a_transposed_stack_has_its_blocks_transposed(packer):
    tensors, expected = {}, {}
    for name, m, k in (("experts.gate_up_proj", 512, 384), ("experts.down_proj", 384, 256)):
        own, values = zip(*(checkpoints.eight_bits("fp8_block", m, k) for _ in "ab"), strict=True)
        for key, suffix in (("weight", ""), ("weight_scale_inv", "_scale_inv")):
            tensors[name + suffix] = torch.stack([one[key].T for one in own])
        expected[f"{name}.weight"] = torch.stack(values)
    packed = packer(tensors, config=stating(quant_method="fp8", weight_block_size=[128, 128]))
    assert all(torch.equal(packed[name].unpack(), values) for name, values in expected.items())


def test_a_quantised_embedding_is_copied_through(packer):
    tensors = {name.replace("a.", "embed_tokens."): tensor for name, tensor in WORDS.items()}
    assert set(packer(tensors)) == set(tensors)


def test_some_modules_may_have_another_group_size(packer):
    tensors, values = checkpoints.four_bits("gptq", 8, 256, 64)
    config = stating(
        quant_method="gptq", group_size=128, dynamic={"+:a": {"group_size": 64}, "-:b": {}}
    )
    assert torch.equal(packer(module(tensors), config=config)["a.weight"].unpack(), values)


def test_a_quantisers_own_file_counts_and_must_agree(program, tmp_path):
    save_file(nines(8), tmp_path / "model.safetensors")
    (tmp_path / "quantize_config.json").write_text('{"bits": 4, "checkpoint_format": "gptq_v2"}')
    program("weftlt-pack", tmp_path, tmp_path / "out")
    assert sums(weftlt.load(tmp_path / "out", "cpu")) == [128] * 8
    (tmp_path / "config.json").write_text(json.dumps(stating(quant_method="gptq", format="gptq")))
    program("weftlt-pack", tmp_path, tmp_path / "out", fails='but is also given as "gptq_v2"')


FP8 = {"a.weight": torch.full((16, 32), 64.0).to(torch.float8_e4m3fn)}
SCALE = torch.tensor(2.0**-10)
SCALED = FP8 | {"a.weight_scale": SCALE}
GPTQ = module(checkpoints.four_bits("gptq", 8, 256)[0])
WORDS = module(checkpoints.four_bits("compressed", 8, 256)[0])
V1 = {"quant_method": "gptq"}
INT4 = {"num_bits": 4, "strategy": "group", "group_size": 128}


def without(tensors, name):
    return {key: tensor for key, tensor in tensors.items() if key != name}


def test_fp8_with_its_scale_or_with_none_at_all(packer):
    assert sums(packer(SCALED | {"a.input_scale": torch.tensor(3.0)})) == [2] * 16
    assert sums(packer(FP8 | {"q_norm.scale": torch.ones(4)})) == [2048] * 16


REFUSED = {
    '"a.scale_weight"': (FP8 | {"a.scale_weight": SCALE}, None),
    '"a.weight_quantizer.scale"': (FP8 | {"a.weight_quantizer.scale": SCALE}, None),
    '"a.qscale_weight"': (FP8 | {"a.qscale_weight": SCALE}, None),
    '"scales.a" scales it': (FP8 | {"scales.a": SCALE}, None),
    '"a.pre_quant_scale"': (SCALED | {"a.pre_quant_scale": torch.ones(32)}, None),
    'also has "a.weight_scale"': ({"a.weight": torch.ones(4, 4), "a.weight_scale": SCALE}, None),
    "multiplies or divides": (FP8 | {"a.weight_scale_inv": torch.ones(16)}, None),
    "it has no weight_scale": (FP8, stating(quant_method="fp8")),
    "need 2 x 1 scales": (SCALED, stating(quant_method="fp8", weight_block_size=[8, 32])),
    '"weight_scale_semantics"': (
        SCALED,
        stating(quant_method="fp8", weight_scale_semantics="inverse"),
    ),
    'quant_method is "aqlm"': (SCALED, stating(quant_method="aqlm")),
    "stores no weight in such tensors": (SCALED, stating(**V1)),
    '"a_scaling_factor" scales it': (FP8 | {"a_scaling_factor": SCALE}, None),
    '"b.weight_scale" scales it': (
        FP8 | {"b.weight": FP8["a.weight"].clone(), "b.weight_scale": SCALE},
        None,
    ),
    "which weftLt cannot place": (FP8 | {"a.weight_scale": torch.ones(2)}, None),
    "zero points are those of gptq_v2": (nines(8), stating(**V1, sym=True)),
    '"act_order" is true': (GPTQ, {"llm_config": stating(**V1, act_order=True)}),
    "F8_E4M3FNUZ": ({"a.weight": torch.zeros(8, 8).to(torch.float8_e4m3fnuz)}, None),
    "bitsandbytes": ({"a.weight": torch.zeros(8, 1).byte(), "a.weight.absmax": SCALE}, None),
    "--gptq-v1 or --gptq-v2": (nines(8), None),
    "groups out of order": (GPTQ | {"a.g_idx": GPTQ["a.g_idx"].flip(0)}, stating(**V1)),
    "there is no g_idx": (without(GPTQ, "a.g_idx"), stating(**V1, desc_act=True)),
    "it has 8-bit codes": (GPTQ | {"a.qzeros": torch.zeros(2, 2).int()}, stating(**V1)),
    "it gives 8 bits": (GPTQ, stating(**V1, bits=8)),
    'needs "a.scales"': (without(GPTQ, "a.scales"), stating(**V1)),
    "need 8 x 4 scales": (GPTQ, stating(**V1, group_size=64)),
    'group_size is "128"': (GPTQ, stating(**V1, group_size="128")),
    '"rotation" is "hadamard"': (GPTQ, stating(**V1, rotation="hadamard")),
    'format is "marlin"': (GPTQ, stating(**V1, format="marlin")),
    'version is "gemv"': (nines(8, True), stating(quant_method="awq", version="GEMV")),
    "group size is 16": (module(checkpoints.four_bits("awq", 8, 64, 16)[0]), None),
    "how many share each": (module(checkpoints.four_bits("awq", 8, 192, 96)[0]), None),
    "there are no zero points": (WORDS, compressed("pack-quantized", **INT4, symmetric=False)),
    '"transform_config"': (
        WORDS,
        stating(
            **compressed("pack-quantized", **INT4)["quantization_config"], transform_config={"u": 1}
        ),
    ),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_what_is_not_understood_is_refused_by_name(packer, cause):
    tensors, config = REFUSED[cause]
    packer(tensors, config=config, fails=cause)


def nvfp4(name, m, k, maker):
    """A module's tensors, and its values."""
    codes = torch.randint(256, (m, k // 2), dtype=torch.uint8)
    scales = torch.randint(127, (m, k // 16), dtype=torch.uint8).view(torch.float8_e4m3fn)
    whole = torch.exp2(torch.randint(-4, 4, ()).float())
    e2m1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])
    nibbles = torch.stack([codes & 15, codes >> 4], -1).flatten(1).long()
    values = torch.cat([e2m1, -e2m1])[nibbles] * scales.float().repeat_interleave(16, 1) * whole
    if maker == "modelopt":
        own = {"weight": codes, "weight_scale_2": whole, "input_scale": torch.ones(())}
    else:
        own = {"weight_packed": codes, "weight_global_scale": 1 / whole[None]}
    return {f"{name}.{leaf}": one for leaf, one in (own | {"weight_scale": scales}).items()}, values


@pytest.mark.parametrize("maker", ["modelopt", "compressed-tensors"])
def test_nvfp4_keeps_the_gates_scale_and_the_ups(packer, maker):
    sizes = {"gate_proj": (80, 48), "up_proj": (80, 48), "down_proj": (48, 80)}
    modules = {name: nvfp4(f"mlp.{name}", *size, maker) for name, size in sizes.items()}
    tensors = {name: one for stored, _ in modules.values() for name, one in stored.items()}
    gate, up, down = (values for _, values in modules.values())
    packed = packer(tensors)
    assert packed["mlp.down_proj.weight"].dtype == "nvfp4"
    assert torch.equal(packed["mlp.gate_up_proj.weight"].unpack(), torch.cat([gate, up]))
    y = weftlt.linear(torch.eye(80), packed["mlp.down_proj.weight"], exact=True)
    assert torch.equal(y.T, down)

    tensors["mlp.up_proj.weight_scale"].view(torch.uint8)[3, 1] = 0x7F
    packer(tensors, fails="negative or NaN")


def test_nvfp4_is_cut_between_its_groups(packer):
    sizes = {"gate_proj": (96, 64), "up_proj": (96, 64), "down_proj": (64, 96)}
    modules = {name: nvfp4(f"mlp.{name}", *size, "modelopt") for name, size in sizes.items()}
    tensors = {name: one for stored, _ in modules.values() for name, one in stored.items()}
    shares = [rank["mlp.down_proj.weight"].unpack() for rank in packer(tensors, "--tp", 2)]
    assert torch.equal(torch.cat(shares, 1), modules["down_proj"][1])


def test_mxfp8_needs_its_config(packer):
    codes = torch.randn(20, 64).to(torch.float8_e4m3fn)
    exponents = torch.randint(120, 130, (20, 2), dtype=torch.uint8)
    tensors = {"a.weight": codes, "a.weight_scale": exponents}
    packer(tensors, fails="unless the config says MXFP8")
    config = {"quantization_config": {"quant_method": "modelopt", "quant_algo": "MXFP8"}}
    values = codes.float() * torch.exp2(exponents - 127.0).repeat_interleave(32, 1)
    assert torch.equal(packer(tensors, config=config)["a.weight"].unpack(), values)
