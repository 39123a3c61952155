"""Each encoding, written and read back by its makers' own code."""

import json
import sys

import pytest
import torch
import transformers
from safetensors.torch import save_file

import weftlt.torch

pytestmark = [
    pytest.mark.makers,
    pytest.mark.skipif(sys.version_info < (3, 11), reason="their packages need Python 3.11"),
]


def tiny_llama():
    config = transformers.LlamaConfig(
        hidden_size=256,
        intermediate_size=384,
        num_hidden_layers=1,
        num_attention_heads=4,
        vocab_size=64,
    )
    return transformers.LlamaForCausalLM(config).eval().requires_grad_(False)


def projections(model):
    return {name: module for name, module in model.named_modules() if name.endswith("_proj")}


def assert_packs_to(program, folder, expected, step):
    """The makers round each product to their type, by far less than one code's `step` of it."""
    program("weftlt-pack", folder, folder / "packed", "--no-join")
    packed = weftlt.load(folder / "packed", "cpu")
    assert expected
    for name, values in expected.items():
        weight = packed[f"{name}.weight"]
        assert "float" not in weight.dtype
        torch.testing.assert_close(weight.unpack().float(), values.float(), rtol=step, atol=0)
    if "a" in expected:  # one layer, which is no model
        return
    program("weftlt-pack", folder, f"{folder}/served/")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder / "served", dtype="float32")
    for name, layer in projections(model).items():
        torch.testing.assert_close(layer.weight.dense(), expected[name].float(), rtol=step, atol=0)
    assert model(torch.arange(8)[None]).logits.isfinite().all()


INT4 = {"num_bits": 4, "strategy": "group", "group_size": 64}
FP8 = {"num_bits": 8, "type": "float"}
NVFP4 = {"num_bits": 4, "type": "float", "strategy": "tensor_group", "group_size": 16}
NVFP4["scale_dtype"] = torch.float8_e4m3fn


@pytest.mark.parametrize(
    "schemes",
    [
        [INT4],
        [INT4 | {"symmetric": False}],
        [{"num_bits": 4, "strategy": "channel"}],
        [{"num_bits": 8, "strategy": "channel"}],
        [FP8 | {"strategy": "tensor"}],
        [FP8 | {"strategy": "channel"}],
        [FP8 | {"strategy": "block", "block_structure": [128, 128]}],
        [FP8 | {"strategy": "block", "block_structure": [256, 64]}],
        [INT4 | {"type": "float", "group_size": 32, "scale_dtype": torch.uint8}],
        [FP8 | {"strategy": "group", "group_size": 32, "scale_dtype": torch.uint8}],
        [NVFP4],
        [NVFP4, FP8 | {"strategy": "channel"}],
        [INT4, FP8 | {"strategy": "channel"}],
    ],
    ids=str,
)
def test_compressed_tensors(program, tmp_path, schemes):
    from compressed_tensors import quantization
    from compressed_tensors.compressors import ModelCompressor

    model = tiny_llama()
    targets = ["Linear"] if len(schemes) == 1 else ["re:.*mlp.*proj", "re:.*attn.*proj"]
    groups = {
        target: quantization.QuantizationScheme(
            targets=[target],
            weights=weights,
            input_activations={**FP8, "strategy": "token", "dynamic": True}
            if weights["num_bits"] == 8
            else None,
        )
        for target, weights in zip(targets, schemes, strict=True)
    }
    config = quantization.QuantizationConfig(config_groups=groups, ignore=["lm_head"])
    quantization.apply_quantization_config(model, config)
    for layer in projections(model).values():
        layer.weight_scale.data = torch.exp2(
            -torch.randint(7, 10, layer.weight_scale.shape).float()
        )
        if hasattr(layer, "weight_global_scale"):
            layer.weight_global_scale.data = torch.exp2(torch.randint(2, 6, (1,)).float())
            layer.weight_scale.data *= layer.weight_global_scale
        if not layer.quantization_scheme.weights.symmetric:
            layer.weight_zero_point.data.random_(-8, 8)
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(tmp_path)
    compressor.update_config(tmp_path)
    compressor.decompress_model(model)
    expected = {name: layer.weight for name, layer in projections(model).items()}
    assert_packs_to(program, tmp_path, expected, 0)


@pytest.mark.parametrize(
    ("format", "symmetric"),
    [
        ("auto_round", True),
        ("auto_round:gptqmodel", False),
        ("auto_gptq", True),
        ("auto_awq", False),
    ],
)
def test_auto_round(program, tmp_path, format, symmetric):
    from auto_round import AutoRound

    tokenizer = transformers.ByT5Tokenizer()
    quantiser = AutoRound(
        tiny_llama().half(),
        tokenizer,
        iters=0,
        group_size=64,
        sym=symmetric,
        disable_opt_rtn=True,
        device_map="cpu",
    )
    # It leaves in each layer the values that its codes stand for.
    expected = {
        name: layer.weight.clone() for name, layer in projections(quantiser.quantize()[0]).items()
    }
    quantiser.save_quantized(str(tmp_path), format=format)
    assert_packs_to(program, next(tmp_path.rglob("config.json")).parent, expected, 2**-7)


@pytest.mark.parametrize("format", ["gptq", "gptq_v2", "gemm"])
def test_gptqmodel(program, tmp_path, format):
    from gptqmodel import QuantizeConfig
    from gptqmodel.nn_modules.qlinear.torch import TorchLinear
    from gptqmodel.nn_modules.qlinear.torch_awq import AwqTorchLinear
    from gptqmodel.utils.model import convert_gptq_v2_to_v1_format_module

    m, k, sizes = 64, 256, {"bits": 4, "group_size": 64, "sym": False, "desc_act": False}
    config = QuantizeConfig(**sizes, method="awq" if format == "gemm" else "gptq", format=format)
    scales, zeros = torch.exp2(-torch.randint(4, (m, 4)).float()), torch.randint(16, (m, 4))
    groups = torch.arange(k, dtype=torch.int32) // 64
    linear = torch.nn.Linear(k, m, bias=False).requires_grad_(False)
    linear.weight.data = (torch.randint(16, (m, k)) - zeros[:, groups]) * scales[:, groups]

    kind = AwqTorchLinear if format == "gemm" else TorchLinear
    layer = kind(**sizes, in_features=k, out_features=m, register_buffers=True)
    (layer.pack if format == "gemm" else layer.pack_original)(linear, scales, zeros, groups)
    if format == "gptq":
        convert_gptq_v2_to_v1_format_module(layer, config)
    save_file(
        {f"a.{name}": t.contiguous() for name, t in layer.state_dict().items()},
        tmp_path / "model.safetensors",
    )
    config.save_pretrained(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps({"quantization_config": config.to_dict()}))
    assert_packs_to(program, tmp_path, {"a": linear.weight}, 0)
