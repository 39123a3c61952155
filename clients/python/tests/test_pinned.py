"""Files and names that released versions have fixed. Nothing in clients/tests/pinned may change."""

import ast
import inspect
import json
import operator
import os
import pathlib
import subprocess

import gguf
import numpy as np
import pytest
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


def test_a_packed_file_of_version_1_with_each_block_format_opens_whole():
    packed = weftlt.load(PINNED / "packed-blocks-1.safetensors")
    tensors = gguf.GGUFReader(PINNED / "blocks.gguf").tensors
    assert len(tensors) == 14
    for tensor in tensors:
        np.testing.assert_array_equal(packed[tensor.name].blocks(), tensor.data)
        values = gguf.dequantize(tensor.data, tensor.tensor_type)
        np.testing.assert_array_equal(packed[tensor.name].unpack(), values)


def test_a_packed_file_of_version_1_in_bf16_lossless_opens_whole():
    weight = weftlt.load(PINNED / "packed-lossless-1.safetensors", "cpu")["layer.weight"]
    values = ((torch.arange(18)[:, None] + 3 * torch.arange(70)) % 7 - 3.0).bfloat16()
    values[5, :24] = (-4.0) ** torch.arange(24)  # more sizes than a block's table has
    assert weight.dtype == "bf16_lossless"
    assert torch.equal(weight.unpack(), values)


def test_a_tuning_file_of_version_1_is_read(program):
    settings = {"WEFTLT_TUNING_FILE": str(PINNED / "version-1.tuning"), "WEFTLT_LOG_LEVEL": "1"}
    log = program("weftlt-bench", "--backend", "cpu", env=os.environ | settings)
    assert "line 2 is passed over: it is for Pinned-1-1/scalar" in log


def test_an_entry_of_version_1_for_this_cpu_is_obeyed(program, tmp_path):
    first_core = pathlib.Path("/proc/cpuinfo").read_text().partition("\n\n")[0]
    fields = ("vendor_id", "cpu family", "model", "CPU implementer", "CPU part")
    pairs = (line.partition(":") for line in first_core.splitlines())
    cpu = "-".join(value.strip() for name, _, value in pairs if name.strip() in fields)
    file = tmp_path / "tuning"
    file.write_text((PINNED / "version-1.tuning").read_text().replace("Pinned-1-1", cpu))

    def kernel(**settings):
        flags = "--backend cpu -r bf16_r -m 48 -n 3 -k 64 --transA T --swizzleA -v --json"
        environment = os.environ | settings | {"WEFTLT_MAX_ISA": "scalar"}
        output = program("weftlt-bench", *flags.split(), env=environment)
        return json.loads(output)["results"][0]["kernel"]

    assert kernel() != "scalar_prefill"
    assert kernel(WEFTLT_TUNING_FILE=str(file)) == "scalar_prefill"


def test_every_released_function_is_exported():
    library = pathlib.Path(os.environ["WEFTLT_BIN"], "../lib/libweftlt.so")
    listing = subprocess.check_output(["nm", "-Dj", "--defined-only", library], text=True)
    assert set((PINNED / "functions.txt").read_text().split()) <= set(listing.split())


def test_released_enums_sizes_and_offsets_are_as_they_were():
    include = f"-I{ROOT}/library/include"
    subprocess.run(["cc", "-std=c11", "-fsyntax-only", include, PINNED / "values.c"], check=True)


def test_a_program_on_the_released_cpp_layer_compiles():
    include = f"-I{ROOT}/library/include"
    subprocess.run(
        ["c++", "-std=c++20", "-fsyntax-only", include, PINNED / "layer.cpp"], check=True
    )


@pytest.mark.parametrize("line", (PINNED / "python.txt").read_text().splitlines())
def test_a_released_python_name_takes_its_arguments_with_their_defaults(line):
    name, has_arguments, arguments = line.partition("(")
    thing = operator.attrgetter(name)(weftlt)
    if not has_arguments:
        return
    released = ast.parse(f"def f({arguments}: ...").body[0].args
    in_order = [argument.arg for argument in released.args]
    names = in_order + [argument.arg for argument in released.kwonlyargs]
    defaults = [ast.literal_eval(value) for value in released.defaults + released.kw_defaults]
    required = len(names) - len(defaults)

    signature = inspect.signature(thing)
    signature.bind(*names[:required])
    signature.bind(**dict.fromkeys(names))
    assert signature.bind(*in_order).arguments == {name: name for name in in_order}
    assert [signature.parameters[name].default for name in names[required:]] == defaults


@pytest.mark.parametrize("name", ["weftlt-bench", "weftlt-pack"])
def test_every_released_flag_is_taken(program, name):
    for line in (PINNED / f"{name}.flags").read_text().splitlines():
        assert program(name, *line.split(), *([] if line == "-h" else ["--help"])), line
