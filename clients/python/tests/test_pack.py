"""weftlt-pack, against the reference safetensors package."""

import json
import os
import pathlib
import pty
import resource
import signal
import subprocess

import checkpoints
import pytest
import safetensors
import torch
from safetensors.torch import load_file, save_file

import weftlt


def randoms(shapes, dtype=torch.bfloat16):
    return {name: torch.randn(shape).to(dtype) for name, shape in shapes.items()}


def llama():
    return randoms(
        {
            "model.embed_tokens.weight": (33, 24),
            "model.norm.weight": (24,),
            "model.layers.0.self_attn.q_proj.weight": (24, 24),
            "model.layers.0.self_attn.q_proj.bias": (24,),
            "model.layers.0.self_attn.o_proj.weight": (24, 24),
            "model.layers.0.self_attn.o_proj.bias": (24,),
            "model.layers.0.mlp.gate_proj.weight": (37, 24),
            "model.layers.0.mlp.up_proj.weight": (37, 24),
            "model.layers.0.mlp.down_proj.weight": (24, 37),
        }
    ) | {
        "step": torch.tensor(7),
        "mask": torch.tensor([True, False, True]),
        "empty.weight": torch.zeros(0, 4),
    }


def contents(path):
    with safetensors.safe_open(path, "pt") as file:
        metadata = file.metadata()
    return metadata, {
        name: (t.dtype, t.shape, t.reshape(-1).view(torch.uint8).numpy().tobytes())
        for name, t in load_file(path).items()
    }


@pytest.fixture
def packer(program, tmp_path):
    """Packs tensors, checks that they come back bit for bit, and loads the packed file."""

    def run(tensors, *options, config=None, lossless=True, fails=None):
        source, packed, back = (
            tmp_path / f"{name}.safetensors" for name in ("model", "packed", "back")
        )
        save_file(tensors, source, {"format": "pt", "note": 'a "quoted"\nline'})
        (tmp_path / "config.json").write_text(json.dumps(config or {}))
        program("weftlt-pack", tmp_path, packed, *options, fails=fails)
        if fails:
            assert sorted(os.listdir(tmp_path)) == ["config.json", "model.safetensors"]
            return None
        if "--tp" in options:
            return [
                weftlt.load(path, "cpu")
                for path in sorted(tmp_path.glob("packed.rank*.safetensors"))
            ]
        assert contents(packed)[0]["format"] == "pt"
        program("weftlt-pack", "--unpack", packed, back)
        assert (contents(back) == contents(source)) == lossless
        return weftlt.load(packed, "cpu")

    return run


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
    direct = weftlt.pack(torch.cat([tensors["gate_proj.weight"], tensors["up_proj.weight"]]), dtype)
    assert all(map(torch.equal, packed["gate_up_proj.weight"].parts, direct.parts))
    assert packed["head.weight"].dtype == "float32"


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
    config = (
        {"quantization_config": {"checkpoint_format": encoding}} if encoding == "gptq_v2" else None
    )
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


def test_ranks_that_outnumber_the_key_heads_share_them(packer):
    tensors = randoms({"attn.k_proj.weight": (8, 4)})
    ranks = packer(
        tensors, "--tp", "4", config={"num_attention_heads": 8, "num_key_value_heads": 2}
    )
    heads = tensors["attn.k_proj.weight"].chunk(2)
    assert all(
        torch.equal(rank["attn.k_proj.weight"].unpack(), heads[i // 2])
        for i, rank in enumerate(ranks)
    )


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
    ("encoding", "stored", "expected"), [("gptq", 7, 128), ("gptq_v2", 8, 128), ("awq", 0, 1152)]
)
def test_zero_points_are_not_off_by_one(packer, encoding, stored, expected):
    tensors = {
        "a.qweight": checkpoints.words(torch.full((128, 8), 9), 1 if encoding == "awq" else 0),
        "a.qzeros": checkpoints.words(torch.full((1, 8), stored), 1),
        "a.scales": torch.ones(1, 8).half(),
    }
    packed = packer(tensors, *(["--gptq-v2"] if encoding == "gptq_v2" else []))
    assert weftlt.linear(torch.ones(128), packed["a.weight"], exact=True).tolist() == [expected] * 8


def test_shards_add_up_with_the_bias_once_and_unpack_as_shards(packer, program, tmp_path):
    tensors = llama() | randoms({"phi.qkv_proj.weight": (48, 24)})
    ranks = packer(tensors, "--tp", "2")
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


def test_a_sharded_folder_reads_as_one_file_whatever_edited_its_index(program, tmp_path):
    tensors = llama()
    files = {name: f"part-{index % 2}.safetensors" for index, name in enumerate(tensors)}
    for file in set(files.values()):
        save_file({name: tensors[name] for name in files if files[name] == file}, tmp_path / file)
    index = "\ufeff// edited\n" + json.dumps({"weight_map": files}, indent=3) + "\n\n"
    (tmp_path / "model.safetensors.index.json").write_bytes(index.replace("\n", "\r\n").encode())
    (tmp_path / "config.json").write_text('{"time_step_limit": [-Infinity, Infinity, NaN]}')
    save_file(tensors, tmp_path / "whole")
    for source, output in ((tmp_path, "a"), (tmp_path / "whole", "b")):
        program("weftlt-pack", source, tmp_path / output)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    program("weftlt-pack", tmp_path, tmp_path / "part-1.safetensors", fails="is part of the input")
    (tmp_path / "part-1.safetensors").unlink()
    program(
        "weftlt-pack", tmp_path, tmp_path / "c", fails="part-1.safetensors: there is no such file"
    )


def test_what_cannot_be_represented_is_refused_by_name(packer):
    gptq = {
        f"a.{name}": tensor for name, tensor in checkpoints.four_bits("gptq", 8, 256)[0].items()
    }
    packer(
        gptq | {"a.g_idx": gptq["a.g_idx"].flip(0)}, fails='"a.g_idx" has its groups out of order'
    )
    packer(gptq | {"a.qzeros": torch.zeros(2, 2).int()}, fails='"a.qweight": it has 8-bit codes')
    packer({name: gptq[name] for name in gptq if name != "a.scales"}, fails='needs "a.scales"')
    packer(
        {f"a.{n}": t for n, t in checkpoints.four_bits("awq", 8, 64, 16)[0].items()},
        fails="group size is 16",
    )
    packer(
        {"a.weight": torch.zeros(8, 1).byte(), "a.weight.absmax": torch.ones(1)},
        fails="bitsandbytes",
    )
    packer({"a.weight": torch.zeros(8, 8).to(torch.float8_e4m3fnuz)}, fails="F8_E4M3FNUZ")
    keyed = llama() | randoms({"attn.k_proj.weight": (12, 24)})
    packer(keyed, "--tp", "2", config={"num_key_value_heads": 3}, fails="num_key_value_heads is 3")
    packer(
        llama(),
        "--tp",
        "2",
        "--exclude",
        "*down*",
        fails='down_proj.weight": --tp cuts the weights beside',
    )
    packer(llama(), "--dtype", "int3", fails='"int3"')


def test_a_bad_file_or_a_full_disk_leaves_the_output_as_it_was(program, tmp_path):
    source, output = tmp_path / "in.safetensors", tmp_path / "out.safetensors"
    save_file(llama(), source)
    good = source.read_bytes()
    program("weftlt-pack", source, output)
    packed = output.read_bytes()
    header = json.dumps(
        {"w.weight": {"dtype": "F32", "shape": [1000, 1000], "data_offsets": [0, 4]}}
    ).encode()
    for cause, content in {
        "are not a range within": good[:-9],
        "too few": b"",
        "is not safetensors": b"PK\x03\x04 a zip file, as torch.save writes",
        'tensor "w.weight"': len(header).to_bytes(8, "little") + header + b"1234",
        "packed already": packed,
    }.items():
        source.write_bytes(content)
        program("weftlt-pack", source, output, fails=cause)
    source.write_bytes(packed.replace(b'version\\":1', b'version\\":2'))
    program("weftlt-pack", "--unpack", source, output, fails="format version is 2")
    with pytest.raises(weftlt.Error, match="format version is 2"):
        weftlt.load(source)
    source.write_bytes(packed.replace(b'rows\\":[0,37]', b'rows\\":[0,99]'))
    program("weftlt-pack", "--unpack", source, output, fails="is not within its source")

    source.write_bytes(good)
    program("weftlt-pack", "--unpack", source, output, fails="not written by weftlt-pack")
    program("weftlt-pack", source, source, fails="is part of the input")
    program(
        "weftlt-pack",
        source,
        output,
        fails="File too large",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)),
    )
    assert (source.read_bytes(), output.read_bytes(), len(os.listdir(tmp_path))) == (
        good,
        packed,
        2,
    )


def test_it_streams_and_shows_a_bar_on_a_terminal(tmp_path):
    save_file({f"{layer}.weight": torch.zeros(2048, 2048) for layer in range(12)}, tmp_path / "in")
    packer = pathlib.Path(os.environ["WEFTLT_BIN"], "weftlt-pack")
    screen, terminal = pty.openpty()
    command = [
        "time",
        "-f",
        "%M",
        "-o",
        tmp_path / "kilobytes",
        packer,
        tmp_path / "in",
        tmp_path / "out",
    ]
    subprocess.run(command, stderr=terminal, check=True)
    assert b"#" in os.read(screen, 1 << 16)
    assert int((tmp_path / "kilobytes").read_text()) < 2 * 16 * 1024 + 8 * 1024


def test_a_kill_leaves_nothing_behind(tmp_path):
    save_file({f"{layer}.weight": torch.ones(2048, 2048) for layer in range(12)}, tmp_path / "in")
    packer = pathlib.Path(os.environ["WEFTLT_BIN"], "weftlt-pack")
    screen, terminal = pty.openpty()
    command = [packer, tmp_path / "in", tmp_path / "out", "--dtype", "int4", "--threads", "1"]
    with subprocess.Popen(command, stderr=terminal) as process:
        os.read(screen, 1)  # the bar has begun, and so has the output
        process.kill()
    assert (process.returncode, os.listdir(tmp_path)) == (-signal.SIGKILL, ["in"])


def test_a_huge_shape_is_refused_in_little_memory(program, tmp_path):
    header = b'{"w":{"dtype":"U8","data_offsets":[0,0],"shape":[' + b"0," * 40_000_000 + b"0]}}"
    (tmp_path / "in").write_bytes(len(header).to_bytes(8, "little") + header)
    program(
        "weftlt-pack",
        "--list",
        tmp_path / "in",
        fails="more than 64 items",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (64 << 20, 64 << 20)),
    )


def test_an_argument_like_a_message_template_is_refused(program):
    program("weftlt-pack", "--%canonical_option%x", fails="cannot contain %canonical_option%")
