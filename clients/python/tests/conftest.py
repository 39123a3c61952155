import os
import pathlib
import subprocess

import pytest
import torch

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
        return result.stdout

    return run
