"""Files and names that released versions have fixed. Nothing in clients/tests/pinned may change."""

import os
import pathlib
import subprocess

import torch
from safetensors.torch import load_file

import weftlt

ROOT = pathlib.Path(__file__).parents[3]
PINNED = ROOT / "clients/tests/pinned"


def test_a_packed_file_of_version_1_opens_whole(program, tmp_path):
    source = load_file(PINNED / "model.safetensors")
    program("weftlt-pack", "--unpack", PINNED / "packed-1.safetensors", tmp_path / "back")
    back = load_file(tmp_path / "back")
    assert back.keys() == source.keys()
    for name, tensor in source.items():
        assert torch.equal(back[name].view(torch.uint8), tensor.view(torch.uint8)), name

    # Every weight of the model holds these values, each in its own encoding.
    values = (torch.arange(24)[:, None] + 3 * torch.arange(64)) % 7 - 3.0
    x = torch.arange(64.0) % 5
    packed = weftlt.load(PINNED / "packed-1.safetensors", "cpu")
    weights = {name: w for name, w in packed.items() if isinstance(w, weftlt.PackedWeight)}
    assert len(weights) == 5
    for name, weight in weights.items():
        y = weftlt.linear(x, weight, exact=True)
        assert torch.equal(y, (values @ x).repeat(len(y) // 24)), name


def test_a_tuning_file_of_version_1_is_read(program):
    settings = {"WEFTLT_TUNING_FILE": str(PINNED / "version-1.tuning"), "WEFTLT_LOG_LEVEL": "1"}
    log = program("weftlt-bench", "--backend", "cpu", env=os.environ | settings)
    assert "line 2 is passed over: it is for Pinned-1-1/scalar" in log


def test_every_released_function_is_exported():
    library = pathlib.Path(os.environ["WEFTLT_BIN"], "../lib/libweftlt.so")
    listing = subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True)
    assert set((PINNED / "functions.txt").read_text().split()) <= set(listing.split())


def test_released_enums_sizes_and_offsets_are_as_they_were():
    include = f"-I{ROOT}/library/include"
    subprocess.run(["cc", "-std=c11", "-fsyntax-only", include, PINNED / "values.c"], check=True)
