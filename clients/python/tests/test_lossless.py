"""bf16_lossless, through pack, the packer and PyTorch."""

import pytest
import tiny
import torch
from checkpoints import llama
from tiny import assert_near, logits

import weftlt.torch
from weftlt.torch import PackedTensor

LOSSLESS = "bf16_lossless"


def bits(tensor):
    return tensor.view(torch.int16)


def any_bits(*shape):
    return torch.randint(-(2**15), 2**15, shape, dtype=torch.int16).view(torch.bfloat16)


def test_a_trained_weight_shrinks_and_a_wild_one_stays_in_bfloat16():
    weight = (0.02 * torch.randn(3, 48, 256)).bfloat16()
    weight[1, 5, :4] = torch.tensor([float("nan"), float("inf"), -0.0, 1e30])
    packed = weftlt.pack(weight, LOSSLESS)
    assert (packed.dtype, packed.nbytes) == (LOSSLESS, weight.nbytes * 99 // 128)
    assert torch.equal(bits(packed.unpack()), bits(weight))

    wild = weight.clone()
    wild[2, 47] = any_bits(256)
    with pytest.raises(weftlt.Error, match="keep it in bf16"):
        packed.update(wild)
    assert torch.equal(bits(packed.unpack()), bits(weight))
    kept = weftlt.pack(wild, LOSSLESS)
    assert kept.dtype == "bfloat16"
    assert torch.equal(bits(kept.unpack()), bits(wild))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.float64])
def test_another_type_is_rounded_to_bfloat16(dtype):
    weight, x = torch.randn(20, 70).to(dtype), torch.randn(3, 70)
    packed = weftlt.pack(weight, LOSSLESS)
    assert torch.equal(packed.unpack(), weight.bfloat16().to(dtype))
    assert_near(weftlt.linear(x, packed), x @ weight.bfloat16().float().T)


def test_the_packer_keeps_only_the_wild_weight_in_bfloat16(packer, program, tmp_path):
    wild = "model.layers.0.mlp.down_proj.weight"
    packed = packer(llama() | {wild: any_bits(24, 37)}, "--dtype", LOSSLESS)
    types = {name: w.dtype for name, w in packed.items() if isinstance(w, weftlt.PackedWeight)}
    assert types.pop(wild) == "bfloat16"
    assert list(types.values()) == [LOSSLESS] * 4
    planned = program("weftlt-pack", "--list", tmp_path, "--dtype", LOSSLESS)
    made = program("weftlt-pack", "--list", tmp_path / "packed.safetensors")
    assert planned == made.replace("are packed", "would be packed")


@pytest.mark.parametrize("family", ["llama", "gpt2", "mixtral"])
def test_a_model_keeps_its_weights_and_its_answers(program, tmp_path, family):
    stock = tiny.language_model(family).bfloat16()
    if family == "llama":  # one of three siblings, and one of a gated pair, has no room
        layer = stock.model.layers[0]
        for module in (layer.self_attn.k_proj, layer.mlp.up_proj):
            module.weight.data[3] *= 2.0 ** -torch.arange(64)
    stock.save_pretrained(tmp_path / "model")
    weights, expected = {n: w.clone() for n, w in stock.state_dict().items()}, logits(stock)
    program("weftlt-pack", tmp_path / "model", f"{tmp_path}/packed/", "--dtype", LOSSLESS)
    weftlt.torch.optimize(stock, LOSSLESS)
    loaded = type(stock).from_pretrained(tmp_path / "packed")
    loaded.save_pretrained(tmp_path / "saved")
    for model in (stock, loaded, type(stock).from_pretrained(tmp_path / "saved")):
        types = {w.format.dtype for w in model.parameters() if isinstance(w, PackedTensor)}
        assert types == ({LOSSLESS, "bfloat16"} if family == "llama" else {LOSSLESS})
        for name, weight in model.state_dict().items():
            assert torch.equal(weight, weights[name]), name
        assert_near(logits(model), expected, 2**-5)


def test_a_write_or_a_cast_keeps_every_value():
    layer = weftlt.torch.optimize(torch.nn.Linear(64, 32).bfloat16(), LOSSLESS)
    doubled = 2 * layer.weight.dense()
    with torch.no_grad():
        layer.weight.mul_(2)
        assert layer.weight.format.dtype == LOSSLESS
        assert torch.equal(layer.weight.double(), doubled.double())
        wild = any_bits(32, 64)
        layer.weight.copy_(wild)
    assert torch.equal(bits(layer.weight.dense()), bits(wild))
