import itertools

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import weftlt


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16, torch.float64])
def test_swiglu_takes_strided_and_broadcast_inputs(device, dtype):
    whole = 4 * torch.randn(3, 5, 66, dtype=dtype, device=device)
    for gate, up in (
        whole.chunk(2, -1),
        (whole[..., ::2], whole[..., 1::2]),
        (whole.transpose(0, 2), whole[:, 0, 0]),
        (whole[:, :1], whole[0, :, :1]),
        (whole[0, 0, 0], whole[:0]),
    ):
        torch.testing.assert_close(
            weftlt.swiglu(gate, up), (F.silu(gate.double()) * up.double()).to(dtype)
        )


def test_swiglu_works_in_place_and_on_negative_strides():
    gate, up = np.linspace(-9, 9, 40), np.arange(40.0)[::-1]
    expected = gate / (1 + np.exp(-gate)) * up
    assert weftlt.swiglu(gate, up, out=gate) is gate
    np.testing.assert_allclose(gate, expected, rtol=1e-12)


def test_elementwise_takes_names_numbers_and_expressions():
    x = np.linspace(-2, 2, 9, dtype=np.float32)
    np.testing.assert_array_equal(
        weftlt.elementwise("clamp", x, -1, 0.5), x.clip(-1, 0.5), strict=True
    )
    expression = weftlt.Expression(lambda a, b: -a.relu() + 2 * b)
    np.testing.assert_array_equal(
        weftlt.elementwise(expression, x, x[:, None]), -x.clip(0) + 2 * x[:, None]
    )


@pytest.mark.parametrize("dims", list(itertools.permutations(range(3))))
def test_permute_takes_strided_and_broadcast_inputs(device, dims):
    whole = torch.randn(4, 19, 70, device=device)
    for x in (
        whole,
        whole[1:, ::2, 3:],
        whole[:1].expand(3, -1, -1),
        whole.bfloat16(),
        whole.long(),
    ):
        y = weftlt.permute(x, dims)
        assert y.is_contiguous() and torch.equal(y, x.permute(dims))
    out = torch.empty(whole.permute(dims).shape, dtype=torch.float16, device=device)
    weftlt.permute(whole, [axis - 3 for axis in dims], 0.5, out)
    assert torch.equal(out, (0.5 * whole.permute(dims)).half())


def test_errors_name_their_cause():
    x = np.ones((2, 3), np.float32)
    with pytest.raises(weftlt.Error, match="each of x's 2 axes once"):
        weftlt.permute(x, (1, 1))
    with pytest.raises(weftlt.Error, match="read-only"):
        weftlt.swiglu(x, x, np.broadcast_to(x, x.shape))
    with pytest.raises(weftlt.Error, match="overlaps"):
        weftlt.swiglu(x, x, x[::-1])
    with pytest.raises(ValueError, match="broadcast"):
        weftlt.swiglu(x, x.T)
