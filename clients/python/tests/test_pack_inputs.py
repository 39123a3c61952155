"""weftlt-pack reads a whole checkpoint, or says what is wrong with it."""

import json
import resource

import pytest
import torch
from checkpoints import llama, randoms
from safetensors.torch import save_file

import weftlt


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
    program(
        "weftlt-pack", "--%canonical_option%x", fails='"--%canonical_option%x" is not an option'
    )


@pytest.mark.parametrize("present", [[1], [2], [1, 3], [2, 3]])
def test_a_model_with_a_shard_missing_is_refused(program, tmp_path, present):
    name = "model-0000{}-of-00003.safetensors".format
    for shard in present:
        save_file(randoms({f"{shard}.weight": (2, 2)}), tmp_path / name(shard))
    missing = name(min({1, 2, 3} - set(present)))
    program("weftlt-pack", tmp_path, tmp_path / "out", fails=missing)
    program("weftlt-pack", tmp_path / name(present[0]), tmp_path / "out", fails="would be missing")
    assert not (tmp_path / "out").exists()


def test_an_index_gives_exactly_its_tensors(program, tmp_path):
    save_file(randoms({"a.weight": (2, 2), "stale.weight": (2, 2)}), tmp_path / "model.safetensors")
    more = randoms({"a.weight": (3, 3), "b.weight": (2, 2), "b.bias": (2,)})
    save_file(more, tmp_path / "more.safetensors")
    places = {"a.weight": "model.safetensors", "b.weight": "more.safetensors"}
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": places}))
    program("weftlt-pack", tmp_path, tmp_path / "out", fails='leaves out "b.bias"')
    places["b.bias"] = "more.safetensors"
    index.write_text(json.dumps({"weight_map": places}))
    program("weftlt-pack", tmp_path, tmp_path / "out")
    packed = weftlt.load(tmp_path / "out")
    assert set(packed) == set(places) and packed["a.weight"].shape == (2, 2)
    program(
        "weftlt-pack", "--list", tmp_path / "model.safetensors", fails="more.safetensors would be"
    )


def test_a_config_that_cannot_be_read_is_not_ignored(program, tmp_path):
    save_file(llama(), tmp_path / "model.safetensors")
    (tmp_path / "config.json").symlink_to("gone")
    program("weftlt-pack", "--list", tmp_path, fails="config.json: it is a link that leads nowhere")


def test_other_formats_are_named(program, tmp_path):
    torch.save(llama(), tmp_path / "zip.bin")
    torch.save(llama(), tmp_path / "old.bin", _use_new_zipfile_serialization=False)
    for name, cause in {
        "zip.bin": "PyTorch's .bin",
        "old.bin": "a pickle",
    }.items():
        program("weftlt-pack", "--list", tmp_path / name, fails=cause)


def test_a_message_is_one_short_line_of_text(program, tmp_path):
    name = "größe\x1b[2J\x9b\n" + "x" * 5_000_000 + ".qweight"
    save_file({name: torch.zeros(1, 1).int()}, tmp_path / "in")
    message = program("weftlt-pack", "--list", tmp_path / "in", fails="which is missing")
    assert "größe" in message and message[:-1].isprintable() and len(message) < 2000
    program("weftlt-pack", "--list", tmp_path / "in", "--dtype", "int3", fails='"int3"')


def test_the_name_of_a_model_says_which_program_downloads_it(program, tmp_path):
    program("weftlt-pack", "maker/Model-2.5", "packed/", cwd=tmp_path, fails="that pip installs")
    assert not list(tmp_path.iterdir())
