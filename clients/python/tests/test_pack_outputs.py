"""weftlt-pack destroys nothing that it did not make, and leaves nothing half written."""

import json
import os
import pathlib
import pty
import resource
import signal
import subprocess

import pytest
import torch
from checkpoints import contents, llama, randoms
from safetensors.torch import save_file

import weftlt


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def model(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    save_file(llama(), folder / "model.safetensors")
    (folder / "config.json").write_text('{"num_attention_heads": 4, "limit": [0.5, Infinity]}')
    (folder / "tokenizer.json").write_text("{}")
    return folder


@pytest.fixture(scope="module")
def plain_file_system(tmp_path_factory):
    """An environment that has no files without names, and logs its syncs."""
    library = tmp_path_factory.mktemp("shim") / "shim.so"
    source = pathlib.Path(__file__).with_name("plain_file_system.c")
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    return os.environ | {"LD_PRELOAD": str(library)}


def test_a_file_of_anothers_making_is_replaced_only_by_force(program, model, tmp_path):
    packed, theirs = tmp_path / "packed", tmp_path / "theirs.rank1"
    program("weftlt-pack", model, packed, "--dtype", "int4")
    save_file(randoms({"a.weight": (2, 2)}), theirs, {"weftlt": "a note"})
    before = snapshot(tmp_path)
    for arguments in (
        [model, theirs],
        [model, tmp_path / "theirs", "--tp", "2"],
        ["--unpack", packed, model / "model.safetensors"],
    ):
        program("weftlt-pack", *arguments, fails="pass --force")
    for output in (model / "model.safetensors", model / "config.json", f"{model}/"):
        program("weftlt-pack", model, output, "--force", fails="is part of the input")
    program("weftlt-pack", model, f"{model}/", "--tp", "2", fails="is part of the input")
    program("weftlt-pack", model, model, "--tp", "2", fails="is a folder")
    assert snapshot(tmp_path) == before

    program("weftlt-pack", model, packed)
    program("weftlt-pack", model, theirs, "--force")
    assert theirs.read_bytes() == packed.read_bytes() != before[packed]


def test_a_shell_pattern_of_two_shards_changes_nothing(program, tmp_path):
    for pattern in ("model-0000{}-of-00002.safetensors", "part{}.safetensors"):
        shards = [tmp_path / pattern.format(shard) for shard in (1, 2)]
        for shard in shards:
            save_file(randoms({"a.weight": (2, 2)}), shard)
        before = snapshot(tmp_path)
        program("weftlt-pack", *shards, fails=shards[1].name)
        assert snapshot(tmp_path) == before


@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_a_replacement_keeps_the_mode_and_follows_the_link(program, model, tmp_path, mode):
    link, target = tmp_path / "link", tmp_path / "target"
    link.symlink_to("target")
    program("weftlt-pack", model, link)
    target.chmod(mode)
    program("weftlt-pack", model, link, "--dtype", "int8")
    assert link.is_symlink() and target.stat().st_mode & 0o777 == mode
    assert weftlt.load(target)["lm_head.weight"].dtype == "int8"


def test_a_folder_has_the_config_and_the_tokenizer_and_unpacks(program, model, tmp_path):
    out, back = tmp_path / "out", tmp_path / "back"
    config = json.loads((model / "config.json").read_text())
    program("weftlt-pack", model, f"{out}/", "--tp", "2")
    program("weftlt-pack", model, f"{out}/")
    assert sorted(os.listdir(out)) == sorted(os.listdir(model))
    marked = config | {"quantization_config": {"quant_method": "weftlt"}}
    assert json.loads((out / "config.json").read_text()) == marked
    program("weftlt-pack", "--unpack", out, f"{back}/")
    assert json.loads((back / "config.json").read_text()) == config
    assert contents(back / "model.safetensors") == contents(model / "model.safetensors")

    (out / "tokenizer.json").unlink()
    (out / "tokenizer.json").symlink_to(back / "tokenizer.json")
    program("weftlt-pack", model, f"{out}/", fails="tokenizer.json exists")
    (out / "tokenizer.json").unlink()
    (out / "tokenizer.json").write_text('{"edited": true}')
    before = snapshot(tmp_path)
    program("weftlt-pack", model, f"{out}/", fails="tokenizer.json exists")
    program("weftlt-pack", model, f"{back}/", fails="model.safetensors exists")
    program("weftlt-pack", model, f"{tmp_path}/new/", "--tp", "3", fails="do not divide")
    assert snapshot(tmp_path) == before


def test_every_file_is_on_the_disk_before_any_takes_its_name(model, tmp_path, plain_file_system):
    packer = pathlib.Path(os.environ["WEFTLT_BIN"], "weftlt-pack")
    for arguments, files in (
        ([model, tmp_path / "out", "--tp", "2"], 2),
        (["--unpack", tmp_path / "out.rank0", tmp_path / "back"], 1),
    ):
        log = subprocess.check_output([packer, *arguments], env=plain_file_system, text=True)
        assert log.split() == ["fsync"] * files + ["rename", "fsync"] * files
    assert sorted(os.listdir(tmp_path)) == ["back", "model", "out.rank0", "out.rank1"]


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


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_signal_leaves_nothing_behind(tmp_path, plain_file_system, stop):
    save_file({f"{layer}.weight": torch.ones(2048, 2048) for layer in range(12)}, tmp_path / "in")
    packer = pathlib.Path(os.environ["WEFTLT_BIN"], "weftlt-pack")
    screen, terminal = pty.openpty()
    # Nothing can tidy up after a kill, so that needs files without names.
    output, settings = ("out", None) if stop == signal.SIGKILL else ("out/", plain_file_system)
    command = [packer, tmp_path / "in", f"{tmp_path}/{output}", "--dtype", "int4", "--threads", "1"]
    with subprocess.Popen(
        command,
        stderr=terminal,
        env=settings,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.read(screen, 1)  # the bar has begun, and so has the output
        process.send_signal(stop)
    assert (process.returncode, os.listdir(tmp_path)) == (-stop, ["in"])
