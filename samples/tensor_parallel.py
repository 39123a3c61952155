"""A gated feed-forward block, split between ranks: torchrun --nproc-per-node 2 tensor_parallel.py

Each rank shards, then packs. The gate and up projections are cut by rows, and the down projection
by columns, so one all-reduce finishes the block. It uses NCCL if each rank has a GPU, else gloo.
"""

import os
import sys

import torch
import torch.distributed as dist

import weftlt

HIDDEN, WIDTH, TOKENS = 96, 251, 5  # the ranks need not divide the width


def feed_forward(
    x: torch.Tensor,
    gate: torch.Tensor,
    up: torch.Tensor,
    down: torch.Tensor,
    bias: torch.Tensor | None,
) -> torch.Tensor:
    hidden = weftlt.linear(x, weftlt.pack(torch.cat([gate, up])), activation="swiglu")
    result: torch.Tensor = weftlt.linear(hidden, weftlt.pack(down), bias)
    return result


def main() -> int:
    on_gpus = torch.cuda.device_count() >= int(os.environ["LOCAL_WORLD_SIZE"])
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"])) if on_gpus else torch.device("cpu")
    if on_gpus:
        torch.cuda.set_device(device)
    dist.init_process_group("nccl" if on_gpus else "gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()

    torch.manual_seed(0)  # every rank has the same model and tokens
    gate, up = (torch.randn(2, WIDTH, HIDDEN) / HIDDEN**0.5).to(device)
    down = (torch.randn(HIDDEN, WIDTH) / WIDTH**0.5).to(device)
    bias, x = torch.randn(HIDDEN).to(device), torch.randn(TOKENS, HIDDEN).to(device)

    share = slice(WIDTH * rank // ranks, WIDTH * (rank + 1) // ranks)
    y = feed_forward(x, gate[share], up[share], down[:, share], bias if rank == 0 else None)
    dist.all_reduce(y)

    error = float((y - feed_forward(x, gate, up, down, bias)).abs().max())
    if rank == 0:
        print(f"{ranks} ranks differ from one process by {error:.1e}")
    dist.destroy_process_group()
    return 0 if error < 1e-5 else 1


if __name__ == "__main__":
    sys.exit(main())
