"""The one reader of packed files, from Python and from C++."""

import gc
import json
import os
import shutil

import checkpoints
import pytest
import torch
from safetensors.torch import save_file

import weftlt

NAME = "mlp.gate_up_proj.weight"


@pytest.fixture
def packed(program, tmp_path):
    tensors = checkpoints.feed_forward("awq", 256, 128)[0]
    tensors |= checkpoints.randoms({f"mlp.{half}_proj.bias": (128,) for half in ("gate", "up")})
    save_file(tensors, tmp_path / "in")
    program("weftlt-pack", tmp_path / "in", tmp_path / "packed")
    return tmp_path / "packed"


def rewrite(path, change):
    """Calls `change` with the header and the description, and writes them back."""
    data = path.read_bytes()
    length = int.from_bytes(data[:8], "little")
    header = json.loads(data[8 : 8 + length])
    description = json.loads(header["__metadata__"]["weftlt"])
    change(header, description)
    header["__metadata__"]["weftlt"] = json.dumps(description)
    text = json.dumps(header).encode().ljust(8184)
    path.write_bytes(len(text).to_bytes(8, "little") + text + data[8 + length :])


def entry(**fields):
    return lambda header, description: description["tensors"][NAME].update(fields)


def part(**fields):
    return lambda header, description: description["tensors"][NAME]["parts"][1].update(fields)


def top(**fields):
    return lambda header, description: description.update(fields)


def reencode(header, description):
    description["tensors"][NAME]["parts"][0]["source"]["encoding"] = "gptq"


def overlap(header, description):
    header[NAME + ".zeros"]["data_offsets"] = [0, header[NAME + ".zeros"]["shape"][0]]


WRONG = {
    "format version is 2": top(version=2),
    "its rank is not from 0 to 1": top(rank=2, ranks=2),
    'field "rotation" is unknown': top(rotation=1),
    'field "sparse" is unknown': entry(sparse=True),
    'its order is "ROW"': entry(order="ROW"),
    'its gate, "up_gate"': entry(gate="up_gate"),
    "its gate cannot be this number": entry(gate=1),
    "its type": entry(type="int3"),
    "scale_dtype": entry(scale_dtype="BF16"),
    "group_size": entry(group_size=64),
    "its m cannot be": entry(m=-256),
    "make up its m": entry(m=254),
    "make up its k": entry(k=255),
    'no tensor "gone"': entry(bias="gone"),
    "joined of two": entry(gate="interleaved"),
    'no tensor "mlp.gate_proj.qweight"': entry(copy=True),
    "does not fit its size and encoding": reencode,
    "overlap or leave a gap": part(row=0),
    "is not within its source": part(rows=[0, 129]),
    "overlaps the one before": overlap,
}


@pytest.mark.parametrize("cause", WRONG)
def test_every_reader_refuses_a_wrong_field_by_name(program, packed, cause):
    rewrite(packed, WRONG[cause])
    with pytest.raises(weftlt.Error, match=cause):
        weftlt.load(packed)
    program("mapped_file", packed, fails=cause)
    program("weftlt-pack", "--unpack", packed, packed.with_name("back"), fails=cause)


def test_arrays_outlive_the_rest_and_a_write_stays_in_memory(packed):
    before = packed.read_bytes()
    bias = weftlt.load(packed, "cpu")["mlp.gate_up_proj.bias"]
    gc.collect()
    assert bias.fill_(2).sum() == 512 and packed.read_bytes() == before


def test_a_copy_survives_its_file(packed):
    weight = weftlt.load(packed, "cpu", copy=True)[NAME]
    before = weight.unpack()
    shutil.copyfile(packed.with_name("in"), packed)
    assert torch.equal(weight.unpack(), before)


def test_a_file_larger_than_memory_maps(packed):
    size = 8 * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")

    def add_hole(header, description):
        end = max(tensor["data_offsets"][1] for tensor in header.values() if "dtype" in tensor)
        header["hole"] = {"dtype": "U8", "shape": [size], "data_offsets": [end, end + size]}

    rewrite(packed, add_hole)
    os.truncate(packed, packed.stat().st_size + size)
    hole = weftlt.load(packed)["hole"]
    assert len(hole) == size and hole[-1] == 0
    packed.unlink()
