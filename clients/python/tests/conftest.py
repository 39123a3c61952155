import gc
import json
import os
import pathlib
import subprocess

import pytest
import torch
from checkpoints import contents
from safetensors.torch import save_file

import weftlt

gc.set_threshold(100_000)  # by default, an eighth of the time goes to scanning transformers

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


@pytest.fixture(params=DEVICES)
def device(request):
    return request.param


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def program():
    """Runs one of the built programs. It must succeed, unless `fails` is part of its message."""

    def run(name, *arguments, fails=None, **options):
        path = pathlib.Path(os.environ["WEFTLT_BIN"], name)
        result = subprocess.run(
            [path, *map(str, arguments)], capture_output=True, text=True, **options
        )
        assert result.returncode == (1 if fails else 0), result.stderr
        assert (fails or "") in result.stderr
        return result.stderr if fails else result.stdout

    return run


@pytest.fixture
def packer(program, tmp_path):
    """Packs tensors, checks that they come back bit for bit, and loads the packed file."""

    def run(tensors, *options, config=None, lossless=True, fails=None):
        for path in tmp_path.glob("*.safetensors"):
            path.unlink()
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
        assert lossless is None or (contents(back) == contents(source)) == lossless
        return weftlt.load(packed, "cpu")

    return run
