"""Checkpoints in each encoding, made from its description, with the values that they hold."""

import safetensors
import torch
import torch.nn.functional as F
from safetensors.torch import load_file

E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])


def randoms(shapes, dtype=torch.bfloat16):
    return {name: torch.randn(shape).to(dtype) for name, shape in shapes.items()}


def llama():
    return randoms(
        {
            "model.embed_tokens.weight": (33, 24),
            "model.norm.weight": (24,),
            "model.layers.0.self_attn.q_proj.weight": (24, 24),
            "model.layers.0.self_attn.q_proj.bias": (24,),
            "model.layers.0.self_attn.o_proj.weight": (24, 24),
            "model.layers.0.self_attn.o_proj.bias": (24,),
            "model.layers.0.mlp.gate_proj.weight": (37, 24),
            "model.layers.0.mlp.up_proj.weight": (37, 24),
            "model.layers.0.mlp.down_proj.weight": (24, 37),
        }
    ) | {
        "step": torch.tensor(7),
        "mask": torch.tensor([True, False, True]),
        "empty.weight": torch.zeros(0, 4),
    }


def contents(path):
    with safetensors.safe_open(path, "pt") as file:
        metadata = file.metadata()
    return metadata, {
        name: (t.dtype, t.shape, t.reshape(-1).view(torch.uint8).numpy().tobytes())
        for name, t in load_file(path).items()
    }


def words(codes, axis, order=range(8)):
    """Eight codes along `axis` to an int32, the first in its low bits."""
    codes = codes.movedim(axis, -1)
    eights = F.pad(codes, (0, -codes.shape[-1] % 8)).unflatten(-1, (-1, 8))[..., list(order)]
    return (eights << 4 * torch.arange(8)).sum(-1).int().movedim(-1, axis).contiguous()


def spread(scales, rows, columns, m, k):
    return scales.float().repeat_interleave(rows, 0).repeat_interleave(columns, 1)[:m, :k]


def four_bits(encoding, m, k, group=128):
    groups = -(-k // group)
    codes, zeros = torch.randint(16, (m, k)), torch.randint(16, (m, groups))
    scales = (torch.rand(m, groups) + 0.5).half()
    by_group = {"scales": scales.T.contiguous()}
    if encoding == "awq":
        order = [0, 2, 4, 6, 1, 3, 5, 7]
        tensors = {
            "qweight": words(codes.T, 1, order),
            "qzeros": words(zeros.T, 1, order),
            **by_group,
        }
    elif encoding.startswith("gptq"):
        tensors = {
            "qweight": words(codes.T, 0),
            # The first version takes a one from each code of the word, and so may borrow.
            "qzeros": words(zeros.T, 1) - (0x11111111 if encoding == "gptq" else 0),
            "g_idx": (torch.arange(k) // group).int(),
            **by_group,
        }
    else:
        tensors = {
            "weight_packed": words(codes, 1),
            "weight_scale": scales,
            "weight_shape": torch.tensor([m, k]),
        }
        if encoding == "compressed_zeros":
            tensors["weight_zero_point"] = words(zeros, 0)
        else:
            zeros = torch.full_like(zeros, 8)
    return tensors, (codes - spread(zeros, 1, group, m, k)) * spread(scales, 1, group, m, k)


def eight_bits(encoding, m, k):
    codes = (
        (40 * torch.randn(m, k))
        .clamp(-128, 127)
        .to(torch.int8 if encoding == "int8" else torch.float8_e4m3fn)
    )
    rows, columns = {"fp8_tensor": (m, k), "fp8_block": (128, 128)}.get(encoding, (1, k))
    scales = torch.rand(-(-m // rows), -(-k // columns)) + 0.5
    name = "weight_scale_inv" if encoding == "fp8_block" else "weight_scale"
    stored = scales.squeeze() if encoding == "fp8_tensor" else scales
    return {"weight": codes, name: stored}, codes.float() * spread(scales, rows, columns, m, k)


def mxfp4(experts, m, k):
    codes, scales = (
        torch.randint(16, (experts, m, k // 32, 32)),
        torch.randint(120, 130, (experts, m, k // 32)),
    )
    values = E2M1[codes] * torch.exp2(scales - 127.0)[..., None]
    return (codes[..., ::2] + 16 * codes[..., 1::2]).byte(), scales.byte(), values.flatten(-2)


def feed_forward(encoding, hidden, width):
    """The tensors of a Llama block, and the gate's, up's and down's values."""
    make = eight_bits if "8" in encoding else four_bits
    tensors, values = {}, []
    for module, m, k in (
        ("gate_proj", width, hidden),
        ("up_proj", width, hidden),
        ("down_proj", hidden, width),
    ):
        own, held = make(encoding, m, k)
        tensors |= {f"mlp.{module}.{name}": tensor for name, tensor in own.items()}
        values.append(held)
    return tensors, values
