"""GGUF's blocks and files, against the gguf package."""

import json
import pickle
import struct

import gguf
import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import weftlt
import weftlt.torch

NAMES = [name.removeprefix("gguf_") for name in weftlt._native.BLOCK_FORMATS]


def kind_of(name):
    return gguf.GGMLQuantizationType[name.upper()]


def blocks_of(name, *shape):
    """Random bytes, drawn again until each block's values are finite and moderate."""
    length, size = gguf.GGML_QUANT_SIZES[kind_of(name)]
    count = np.prod(shape) // length
    drawn = np.random.default_rng(sum(shape)).integers(
        256, size=(40 * count + 40, size), dtype="u1"
    )
    with np.errstate(all="ignore"):
        largest = np.abs(gguf.dequantize(drawn, kind_of(name))).max(-1)
    return drawn[(largest > 1e-3) & (largest < 1e4)][:count].reshape(*shape[:-1], -1)


def assert_multiplies(w, values, **options):
    x = np.random.default_rng(0).standard_normal((3, values.shape[-1]), "f")
    bound = np.linalg.norm(values, axis=-1) * np.linalg.norm(x, axis=-1, keepdims=True)
    for exact, error in ((True, 1e-6), (False, 5e-3)):
        y = weftlt.linear(x, w, exact=exact, **options)
        assert (np.abs(y - x.astype("d") @ values.T) <= error * bound).all()


@pytest.mark.parametrize("name", NAMES)
def test_every_value_and_every_bit_is_kept(name):
    blocks = blocks_of(name, 37, 512)
    values = gguf.dequantize(blocks, kind_of(name))
    w = pickle.loads(pickle.dumps(weftlt.pack_blocks(blocks, name)))
    assert (w.shape, w.nbytes) == ((37, 512), blocks.nbytes * 48 // 37)
    assert w.unpack().dtype == np.float32
    np.testing.assert_array_equal(w.unpack(), values)
    np.testing.assert_array_equal(w.blocks(), blocks)
    assert_multiplies(w, values)


@pytest.mark.parametrize("name", ["mxfp4", "nvfp4"])
def test_every_scale_of_one_byte_means_what_it_does_to_gguf(name):
    blocks = blocks_of(name, 256, 64)
    blocks[:, 0] = np.arange(256)
    with np.errstate(over="ignore"):
        values = gguf.dequantize(blocks, kind_of(name))
    w = weftlt.pack_blocks(blocks, name)
    np.testing.assert_array_equal(w.unpack(), values)
    finite = np.isfinite(values).all(-1)
    y = weftlt.linear(np.eye(64, dtype="f"), w, exact=True)
    np.testing.assert_array_equal(y.T[finite], values[finite])


def test_experts_strided_rows_and_pytorchs_tensors(device):
    wide = blocks_of("q6_k", 3, 20, 512)
    blocks = torch.from_numpy(wide).to(device)[..., :210]
    values = torch.from_numpy(gguf.dequantize(wide, kind_of("q6_k"))[..., :256]).to(device)
    x, counts = torch.randn(3, 256, device=device), torch.tensor([2, 0, 1], device=device)
    y = weftlt.grouped_linear(x, weftlt.pack_blocks(blocks, "q6_k"), counts, exact=True)
    expected = torch.cat([x[:2] @ values[0].T, x[2:] @ values[2].T])
    assert (y - expected).norm() < 1e-5 * expected.norm()

    layer = weftlt.torch.Linear(weftlt.pack_blocks(blocks[1], "q6_k"), exact=True)
    assert torch.equal(layer.weight.dense(), values[1])
    layer.weight.add_(1)
    assert torch.equal(layer.weight.dense(), values[1] + 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: weftlt.pack_blocks(np.zeros((2, 143), "u1"), "q4_k"), "blocks of 144 bytes"),
        (lambda: weftlt.pack_blocks(np.zeros((2, 144), "f"), "q4_k"), "needs uint8"),
        (lambda: weftlt.pack_blocks(np.zeros(144, "u1"), "q4_k"), r"\[M, bytes\]"),
        (lambda: weftlt.pack_blocks(np.zeros((2, 66), "u1"), "iq2_xxs"), "'iq2_xxs'.*q4_0"),
        (lambda: weftlt.pack(np.zeros((2, 256), "f"), "q4_k"), "makes none"),
        (lambda: weftlt.pack(np.zeros((2, 32), "f"), "int4").blocks(), "has no blocks"),
    ],
)
def test_what_is_no_block_is_refused(call, message):
    with pytest.raises(weftlt.Error, match=message):
        call()


def write_gguf(path, tensors, **options):
    writer = gguf.GGUFWriter(path, "llama", **options)
    writer.add_token_list(["a", "b"])
    writer.add_block_count(1)
    for name, (kind, array) in tensors.items():
        writer.add_tensor(name, array, raw_dtype=kind and kind_of(kind))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def a_model():
    shapes = {
        "token_embd": ("q6_k", 5, 256),
        "blk.0.attn_q": ("q8_0", 18, 64),
        "blk.0.ffn_gate": ("q4_k", 7, 256),
        "blk.0.ffn_up": ("q4_k", 7, 256),
        "blk.0.ffn_down_exps": ("nvfp4", 2, 17, 128),
    }
    tensors = {f"{name}.weight": (one[0], blocks_of(*one)) for name, one in shapes.items()}
    floats = {
        "blk.0.attn_q.bias": np.arange(18, dtype="f"),
        "blk.0.attn_k.weight": np.ones((3, 64), "e"),
        "blk.0.ffn_gate_inp.weight": np.ones((2, 64), "f"),
        "blk.0.ffn_down_exps.scale": np.array([0.5, 4], "f"),
    }
    return tensors | {name: (None, array) for name, array in floats.items()}


def test_a_gguf_file_is_packed_and_comes_back(program, tmp_path):
    tensors = a_model()
    (tmp_path / "config.json").write_text("of another model, and never read")
    program("weftlt-pack", write_gguf(tmp_path / "m.gguf", tensors), tmp_path / "packed")
    packed = weftlt.load(tmp_path / "packed")

    def values(name):
        kind, blocks = tensors[f"{name}.weight"]
        return gguf.dequantize(blocks, kind_of(kind))

    gate_up = np.concatenate([values("blk.0.ffn_gate"), values("blk.0.ffn_up")])
    assert_multiplies(packed["blk.0.ffn_gate_up.weight"], gate_up)
    assert_multiplies(packed["token_embd.weight"], values("token_embd"))
    experts = values("blk.0.ffn_down_exps") * np.array([0.5, 4], "f")[:, None, None]
    np.testing.assert_array_equal(packed["blk.0.ffn_down_exps.weight"].unpack(), experts)
    assert packed["blk.0.attn_k.weight"].dtype == "float16"
    assert isinstance(packed["blk.0.ffn_gate_inp.weight"], np.ndarray)
    assert "q4_k" in program("weftlt-pack", "--list", tmp_path / "m.gguf")

    (tmp_path / "config.json").unlink()
    program("weftlt-pack", "--unpack", tmp_path / "packed", tmp_path / "back")
    np.testing.assert_equal(load_file(tmp_path / "back"), {n: t[1] for n, t in tensors.items()})
    raw = (tmp_path / "back").read_bytes()
    metadata = json.loads(raw[8 : 8 + struct.unpack("<Q", raw[:8])[0]])["__metadata__"]
    assert json.loads(metadata["gguf"])["llama.block_count"] == 1


def test_a_bad_gguf_file_is_refused_by_its_cause(program, tmp_path):
    def refused(path, cause, *options, out="out"):
        program("weftlt-pack", path, f"{tmp_path}/{out}", *options, fails=cause)
        assert not (tmp_path / out).exists()

    good = write_gguf(tmp_path / "good.gguf", a_model())
    refused(good, "has no config.json", out="folder/")
    refused(good, "cannot be copied through", "--exclude", "token_embd*")
    refused(good, "makes none", "--dtype", "q4_k")
    bad = tmp_path / "bad.gguf"
    for length, cause in ((100, "inside its header"), (-200, "cut short before its end")):
        bad.write_bytes(good.read_bytes()[:length])
        refused(bad, cause)
    refused(write_gguf(bad, {"a.weight": ("iq2_xxs", np.zeros((1, 66), "u1"))}), "iq2_xxs")
    one = {"a": (None, np.zeros(2, "f"))}
    refused(write_gguf(bad, one, endianess=gguf.GGUFEndian.BIG), "big-endian")
    write_gguf(tmp_path / "part.gguf", a_model(), split_max_tensors=5)
    refused(next(tmp_path.glob("part-00001*")), "llama-gguf-split --merge")
