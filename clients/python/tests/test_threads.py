"""Which threads do the CPU's work. Each case needs a process of its own."""

import os
import pathlib
import shutil
import subprocess
import sys

import pytest
import torch

PRELUDE = """
import os, threading, time
import numpy as np, torch, weftlt

def threads():
    return set(os.listdir("/proc/self/task"))

def multiply(library):
    weight = library.ones((1024, 1024), dtype=library.float32)
    assert (weftlt.linear(weight, weftlt.pack(weight)) == 1024).all()
"""


def run(script, **environment):
    inherited = {name: value for name, value in os.environ.items() if "_NUM_THREADS" not in name}
    subprocess.run(
        [sys.executable, "-c", PRELUDE + script], env=inherited | environment, check=True
    )


def test_numpy_gets_every_core_though_pytorch_has_bound_the_main_thread():
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        pytest.skip("it needs two cores")
    script = f"""
assert len(os.sched_getaffinity(0)) == 1
before = threads()
multiply(np)
time.sleep(0.3)  # until the workers have started
workers = threads() - before
assert workers
assert all(os.sched_getaffinity(int(worker)) == {cores} for worker in workers)
"""
    run(script, OMP_PROC_BIND="true", OMP_PLACES="threads")


@pytest.fixture
def other_runtime(tmp_path):
    """A second OpenMP runtime: a copy of PyTorch's own, under another name."""
    maps = pathlib.Path("/proc/self/maps").read_text()
    path = next(line.split()[-1] for line in maps.splitlines() if "/libgomp" in line)
    copy = pathlib.Path(shutil.copy(path, tmp_path / "libother.so"))
    copy.write_bytes(copy.read_bytes().replace(b"\0libgomp", b"\0libxomp"))
    return str(copy)


def test_tensors_share_pytorchs_threads_under_a_preloaded_runtime(other_runtime):
    assert torch.backends.openmp.is_available()
    script = """
torch.set_num_threads(3)
torch.ones(1024, 1024).exp()
before = threads()
multiply(torch)
assert threads() == before
"""
    run(script, LD_PRELOAD=other_runtime, OMP_NUM_THREADS="5")


def test_a_new_thread_obeys_set_num_threads():
    script = """
torch.set_num_threads(1)
x = torch.ones(1024, 1024)
weight, out, started = weftlt.pack(x), torch.empty(1024, 1024), []

def work():
    before = threads()
    weftlt.linear(x, weight, out=out)
    started.append(len(threads() - before))

thread = threading.Thread(target=work)
thread.start()
thread.join()
assert started == [0]
"""
    run(script, OMP_NUM_THREADS="5")
