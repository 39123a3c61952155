"""What only arrays on a GPU need."""

import numpy as np
import pytest
import torch

import weftlt
from weftlt._linear import _gpu_workspace_bytes

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


def whole_numbers(*shape):
    return torch.randint(-2, 3, shape).half()


def test_the_workspace_has_room_for_tokens_that_must_be_aligned():
    aligned, odd = (torch.empty(8, 1024, k, dtype=torch.half, device="meta") for k in (3424, 3420))
    assert _gpu_workspace_bytes(odd) - _gpu_workspace_bytes(aligned) >= 8 * 1024 * 3456 * 2


@needs_gpu
def test_a_captured_call_replays():
    weight, x = whole_numbers(96, 200).cuda(), whole_numbers(5, 200).cuda()
    packed, graph = weftlt.pack(weight), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = weftlt.linear(x, packed)
    x.copy_(whole_numbers(5, 200))
    graph.replay()
    assert torch.equal(y.float(), x.float() @ weight.float().T)


@needs_gpu
def test_cupy_works_on_its_arrays_gpu_and_its_current_stream():
    cupy = pytest.importorskip("cupy")
    weight, x = whole_numbers(96, 3420).numpy(), whole_numbers(700, 3420).numpy()
    with cupy.cuda.Device(cupy.cuda.runtime.getDeviceCount() - 1) as device:
        stream = cupy.cuda.Stream(non_blocking=True)
        with stream:
            tokens, matrix = cupy.asarray(x), cupy.asarray(weight)
            with cupy.cuda.Device(0):
                y = weftlt.linear(tokens, weftlt.pack(matrix))
            result = y.get()
    assert y.device.id == device.id
    assert np.array_equal(result, (x.astype("f") @ weight.astype("f").T).astype("e"))
