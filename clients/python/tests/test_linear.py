import pickle
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import weftlt

ACTIVATIONS = {
    None: lambda z: z,
    "relu": F.relu,
    "gelu": lambda z: F.gelu(z, approximate="tanh"),
    "gelu_erf": F.gelu,
    "silu": F.silu,
    "swiglu": lambda z: F.silu(z.chunk(2, -1)[0]) * z.chunk(2, -1)[1],
    "geglu": lambda z: F.gelu(z.chunk(2, -1)[0], approximate="tanh") * z.chunk(2, -1)[1],
    "reglu": lambda z: F.relu(z.chunk(2, -1)[0]) * z.chunk(2, -1)[1],
}


def assert_rounded(actual, exact):
    """Within one rounding to its own type, and the error of sums in f32."""
    slack = 1e-5 * float(exact.abs().max())
    torch.testing.assert_close(
        actual.double(), exact, rtol=torch.finfo(actual.dtype).eps, atol=slack
    )


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float64])
def test_linear_matches_pytorch(device, dtype, activation):
    x, weight, bias = (
        torch.randn(shape, dtype=dtype, device=device) for shape in ((2, 3, 45), (38, 45), 38)
    )
    packed = weftlt.pack(weight)
    y = weftlt.linear(x, packed, bias, activation)
    assert y.dtype == dtype and y.device == x.device
    assert_rounded(y, ACTIVATIONS[activation](F.linear(x.double(), weight.double(), bias.double())))
    assert torch.equal(packed.unpack(), weight)


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a,
        lambda a: a[0, 0],
        lambda a: a[:, 1:],
        lambda a: a[::-1, :, ::-1],
        lambda a: a[:0],
        lambda a: np.asfortranarray(a[0]),
        lambda a: np.broadcast_to(a[0, :1], (5, 20)),
    ],
)
def test_numpy_arrays_may_have_any_strides(view):
    random = np.random.default_rng(0)
    x = view(random.integers(-3, 4, (3, 4, 20)).astype(np.float32))
    weights = random.integers(-3, 4, (20, 14)).astype(np.float32)
    bias = np.arange(14, dtype=np.float32)[::2]
    for weight in (weights.T[:7], weights.T[::2]):
        np.testing.assert_array_equal(
            weftlt.linear(x, weftlt.pack(weight), bias), x @ weight.T + bias, strict=True
        )


@pytest.mark.parametrize(
    ("dtype", "most_error"),
    [
        ("int8", 0.01),
        ("fp8_e4m3", 0.04),
        ("fp8_e5m2", 0.07),
        ("int4", 0.11),
        ("uint4", 0.1),
        ("mxfp4", 0.14),
    ],
)
def test_a_quantised_weight_multiplies_as_the_values_that_it_holds(device, dtype, most_error):
    x, weight = torch.randn(5, 201, device=device), torch.randn(50, 201, device=device)
    packed = weftlt.pack(weight, dtype)
    held = packed.unpack()
    assert held.dtype == weight.dtype and packed.nbytes < weight.nbytes / 2
    assert 0 < (held - weight).norm() / weight.norm() < most_error
    exact = x.double() @ held.double().T
    assert_rounded(weftlt.linear(x, packed, exact=True), exact)
    error = (weftlt.linear(x, packed) - exact).norm() / exact.norm()
    rounds = device == "cpu" and "fp8" not in dtype
    assert (1e-3 < error < 0.01) if rounds else error < 1e-5


def test_other_types_of_weight_come_back_as_they_went_in():
    for weight, dtype in ((np.eye(4), "int8"), (np.eye(4, dtype=">f4"), None)):
        np.testing.assert_allclose(weftlt.pack(weight, dtype).unpack(), weight, rtol=1e-6)
    eights = torch.eye(4).to(torch.float8_e4m3fn)
    assert weftlt.pack(eights).unpack().dtype == eights.dtype
    assert weftlt.linear(np.full(4, 100, np.int8), weftlt.pack(np.ones((1, 4), np.float32))) == 400


def test_a_weight_is_updated_in_place_and_pickles():
    packed = weftlt.pack(np.zeros((3, 4), np.float16), gate_layout="up_gate")
    packed.update(np.ones((3, 4), np.float16))
    again = pickle.loads(pickle.dumps(packed))
    np.testing.assert_array_equal(again.unpack(), np.ones((3, 4), np.float16), strict=True)
    assert again.gate_layout == "up_gate"


def test_an_expression_is_an_epilogue(device):
    x, weight, scale, residual = (
        torch.randn(s, device=device) for s in ((2, 3, 9), (10, 9), (2, 1, 1), (2, 3, 5))
    )
    expression = weftlt.Expression(
        lambda g, u, s, r: (1 - g.sigmoid()) * u.clamp(-1, 1) / s + r, gated=True
    )
    packed = weftlt.pack(weight, gate_layout="interleaved")
    y = weftlt.linear(x, packed, None, expression, operands=[scale, residual])
    z = x.double() @ weight.double().T
    assert_rounded(y, (1 - z[..., ::2].sigmoid()) * z[..., 1::2].clamp(-1, 1) / scale + residual)


@pytest.mark.parametrize("dtype", [None, "int4"])
def test_grouped_linear_gives_each_expert_its_tokens(device, dtype):
    x, weights, bias = (
        torch.randn(shape, device=device) for shape in ((9, 40), (4, 12, 40), (4, 12))
    )
    packed = weftlt.pack(weights, dtype)
    counts = torch.tensor([3, 0, 4, 1], device=device)
    experts = torch.repeat_interleave(counts)
    z = (
        torch.einsum("nk,nmk->nm", x[:8].double(), packed.unpack()[experts].double())
        + bias[experts]
    )
    for groups in ({"counts": counts}, {"offsets": counts.cumsum(0).int()}):
        y = weftlt.grouped_linear(x, packed, bias=bias, activation="swiglu", exact=True, **groups)
        assert_rounded(y, F.pad(ACTIVATIONS["swiglu"](z), (0, 0, 0, 1)))


class Foreign:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2])
def test_a_foreign_array_may_have_a_type_that_numpy_lacks(dtype):
    weight, x = torch.randint(-4, 5, (3, 8)).to(dtype), torch.randint(-4, 5, (2, 8)).bfloat16()
    expected = x.float() @ weight.float().T
    packed, out = weftlt.pack(Foreign(weight), "bfloat16"), torch.empty(2, 3, dtype=torch.bfloat16)
    y = weftlt.linear(Foreign(x), packed)
    assert y.dtype.name == "bfloat16"
    np.testing.assert_allclose(y.astype(np.float32), expected, rtol=2**-8)
    weftlt.linear(Foreign(x), packed, out=Foreign(out))
    np.testing.assert_array_equal(out.float(), y.astype(np.float32))


def test_a_write_is_refused_or_else_seen():
    packed = weftlt.pack(np.ones((3, 4), np.float32))
    packed.parts[0].flags.writeable = False
    with pytest.raises(weftlt.Error, match="read-only"):
        packed.update(np.zeros((3, 4), np.float32))

    out = torch.ones(1, 3)
    loss = (torch.ones(3, requires_grad=True) * out).sum()
    weftlt.linear(torch.ones(1, 4), packed, out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_any_dlpack_array_goes_in_and_out_is_written_in_place():
    whole = np.zeros((2, 8), np.float32)
    ones = Foreign(np.ones((2, 5), np.float32))
    weftlt.linear(ones, weftlt.pack(ones), out=Foreign(whole[:, 3:5]))
    np.testing.assert_array_equal(whole, [[0, 0, 0, 5, 5, 0, 0, 0]] * 2)


def test_errors_name_their_cause():
    x = np.ones((2, 4), np.float32)
    packed, experts = (
        weftlt.pack(np.ones((3, 4), np.float32)),
        weftlt.pack(np.ones((2, 3, 4), np.float32)),
    )
    for cause, call in {
        "their K must be equal": lambda: weftlt.linear(x.T, packed),
        "which is odd": lambda: weftlt.linear(x, packed, activation="swiglu"),
        "'tanh'": lambda: weftlt.linear(x, packed, activation="tanh"),
        "the bias is 1 x 4": lambda: weftlt.linear(x, packed, x[0]),
        "D overlaps B": lambda: weftlt.linear(x, packed, out=x[:, :3]),
        "out has the shape": lambda: weftlt.linear(x, packed, out=x),
        "64-bit dtype": lambda: weftlt.linear(x.astype(np.int64), packed),
        "x is float64 and the weight float32": lambda: weftlt.linear(x.astype(np.float64), packed),
        "int3": lambda: weftlt.pack(x, "int3"),
        "group size of 48": lambda: weftlt.pack(x, "int4", group_size=48),
        "floating type": lambda: weftlt.pack(x.astype(np.int8)),
        "use grouped_linear": lambda: weftlt.linear(x, experts),
        "for each expert": lambda: weftlt.grouped_linear(x, experts, [1]),
        "within N = 2": lambda: weftlt.grouped_linear(x, experts, [1, 2**32]),
    }.items():
        with pytest.raises(weftlt.Error, match=cause):
            call()
    with pytest.raises(TypeError, match="weftlt.pack"):
        weftlt.linear(x, x)


def test_other_threads_run_during_a_call():
    x, packed = np.ones((1024, 2048), np.float32), weftlt.pack(np.ones((2048, 2048), np.float32))
    progress = []

    def work():
        progress.append("in")
        weftlt.linear(x, packed, out=out)
        progress.append("out")

    out = np.zeros((1024, 2048), np.float32)
    thread = threading.Thread(target=work)
    thread.start()
    seen_half_done = False
    while "out" not in progress and not seen_half_done:
        seen_half_done = 0 < np.count_nonzero(out[::64, ::256]) < 128
        time.sleep(0)
    thread.join()
    assert seen_half_done


def test_tensors_run_on_pytorchs_threads_and_numpy_needs_no_pytorch():
    script = """
import os, sys, numpy as np, weftlt
weftlt.linear(np.ones((1, 4), np.float32), weftlt.pack(np.ones((4, 4), np.float32)))
assert "torch" not in sys.modules
import torch
torch.set_num_threads(3)
x = torch.ones(1024, 1024).exp()
before = set(os.listdir("/proc/self/task"))
weftlt.torch.Linear(x)(x)
assert set(os.listdir("/proc/self/task")) == before
"""
    subprocess.run([sys.executable, "-c", script], check=True)
