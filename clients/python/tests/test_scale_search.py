"""The search for scales, and what `optimize` makes of it."""

import copy

import gguf
import numpy as np
import pytest
import tiny
import torch

import weftlt.torch

WEIGHT = np.random.default_rng(0).standard_normal((64, 256), "f")


def error(values, importance=1):
    return ((values - WEIGHT) ** 2 * importance).sum()


@pytest.mark.parametrize(("dtype", "peer"), [("int4", "Q4_0"), ("uint4", "Q4_0"), ("int8", "Q8_0")])
def test_it_loses_less_than_ggufs_rule(dtype, peer):
    kind = gguf.GGMLQuantizationType[peer]
    theirs = gguf.dequantize(gguf.quantize(WEIGHT, kind), kind)
    layer = torch.nn.Linear(256, 64)
    layer.weight.data = torch.from_numpy(WEIGHT)
    ours = weftlt.torch.optimize(layer, dtype).weight
    assert ours.format[1:] == (32, "float16")
    assert error(ours.numpy()) < 0.95 * error(theirs)


@pytest.mark.parametrize("dtype", ["int4", "uint4", "int8"])
@pytest.mark.parametrize("group_size", [32, 0])
def test_errors_move_to_where_they_matter_least(dtype, group_size):
    importance = np.where(np.arange(256) % 16 == 0, 100, 1).astype("f")
    plain, searched, weighted = (
        weftlt.pack(WEIGHT, dtype, group_size=group_size, **options).unpack()
        for options in ({}, {"search": True}, {"importance": importance})
    )
    assert error(searched) < error(plain)
    assert error(weighted, importance) < 0.9 * error(searched, importance)


@pytest.mark.parametrize("dtype", ["int4", "uint4", "int8"])
def test_unusual_groups_are_as_without_it(dtype):
    rows = [[0] * 32, [np.nan] + [1] * 31, [np.inf] + [1] * 31, [1e-40] * 32, [1] * 32]
    weight = np.array(rows, "f")
    plain = weftlt.pack(weight, dtype).unpack()
    np.testing.assert_array_equal(weftlt.pack(weight, dtype, search=True).unpack()[:4], plain[:4])
    np.testing.assert_array_equal(
        weftlt.pack(weight, dtype, importance=np.zeros(32)).unpack(), plain
    )
    for importance, message in ((np.ones(31), "one value for each"), (-np.ones(32), "negative")):
        with pytest.raises(weftlt.Error, match=message):
            weftlt.pack(weight, dtype, importance=importance)


@torch.no_grad()
def test_a_calibration_lowers_the_error_of_the_outputs():
    stock = torch.nn.Sequential(torch.nn.Linear(256, 64), torch.nn.Dropout())
    x = torch.randn(2, 100, 256) * torch.randn(256).exp()
    errors = []
    for calibration in (None, x[0]):
        model = weftlt.torch.optimize(copy.deepcopy(stock), "int4", calibration=calibration)
        assert model[1].training and not model[0]._forward_pre_hooks
        errors.append((model[0](x[1]) - stock[0](x[1])).norm())
    assert errors[1] < 0.85 * errors[0]
    for calibration, message in (("random", "takes tokens"), ("Some text.", "tokenizer")):
        with pytest.raises(weftlt.Error, match=message):
            weftlt.torch.optimize(stock, "int4", calibration=calibration)
    assert type(stock[0].weight) is torch.nn.Parameter


@pytest.mark.parametrize("model_type", ["llama", "t5"])
def test_a_calibrated_model_is_saved_as_a_packed_folder(tmp_path, model_type):
    stock = tiny.language_model(model_type)
    stock.save_pretrained(tmp_path / "stock")
    config = weftlt.torch.WeftLtConfig("int4", calibration="random")
    model = type(stock).from_pretrained(tmp_path / "stock", quantization_config=config)
    assert model.lm_head.weight.slot.exact
    model.save_pretrained(tmp_path / "packed")
    assert "calibration" not in (tmp_path / "packed/config.json").read_text()
    again = type(stock).from_pretrained(tmp_path / "packed")
    tiny.assert_near(tiny.logits(again), tiny.logits(model))
    expected = weftlt.torch.optimize(stock, "int4", calibration="random")
    tiny.assert_near(tiny.logits(model), tiny.logits(expected))
