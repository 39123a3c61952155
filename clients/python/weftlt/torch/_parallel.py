"""Runs the ranks of a folder that `weftlt-pack --tp` wrote, one in each process."""

import functools
import os
from typing import Any

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn

from .. import _native
from ._modules import is_conv1d
from ._tensor import PackedTensor


def rank_among(ranks: int) -> int:
    """This process's rank. It joins torchrun's group if the program has not."""
    size = dist.get_world_size() if dist.is_initialized() else int(os.environ.get("WORLD_SIZE", 1))
    if size != ranks:
        raise _native.Error(
            f"the folder is cut for {ranks} ranks, and {size} run; "
            f"start the program with torchrun --nproc-per-node {ranks}"
        )
    if ranks > 1 and not dist.is_initialized():
        dist.init_process_group()
    return dist.get_rank() if ranks > 1 else 0


def _without_gradient(y: Tensor) -> Tensor:
    def refuse(_: Tensor) -> None:
        raise RuntimeError("a model that is cut between ranks has no gradient")

    if y.requires_grad:
        y.register_hook(refuse)
    return y


def _add_up(module: nn.Module, inputs: Any, y: Tensor) -> Tensor:
    dist.all_reduce(y.detach())
    return _without_gradient(y)


def _gather(widths: list[int], module: nn.Module, inputs: Any, y: Tensor) -> Tensor:
    own = F.pad(y.detach(), (0, max(widths) - y.shape[-1]))
    shares = [torch.empty_like(own) for _ in widths]
    dist.all_gather(shares, own)
    shares = [share[..., :width] for share, width in zip(shares, widths, strict=True)]
    shares[dist.get_rank()] = _without_gradient(y)
    return torch.cat(shares, -1)


class _SharedEmbedding:
    """Each rank has some rows. It looks up those, and gives zeros for the others."""

    def __init__(self, module: nn.Embedding, widths: list[int]) -> None:
        self._module = module
        self._first, self._size = sum(widths[: dist.get_rank()]), sum(widths)
        module.padding_idx = None

    def __call__(self, ids: Tensor) -> Tensor:
        if ids.numel() and not 0 <= int(ids.min()) <= int(ids.max()) < self._size:
            raise IndexError("index out of range in self")
        own = ids - self._first
        is_own = (own >= 0) & (own < len(self._module.weight))
        y = type(self._module).forward(self._module, own * is_own)
        return _add_up(self._module, None, y.masked_fill(~is_own.unsqueeze(-1), 0))


def _widths(own: int) -> list[int]:
    widths: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(widths, own)
    return widths


def connect(model: Any, whole_shapes: dict[str, torch.Size], rank: int, ranks: int) -> None:
    """Adds the exchanges between ranks, and tells the modules how many heads they have."""
    config = model.config
    queries = config.num_attention_heads // ranks
    keys = max(getattr(config, "num_key_value_heads", config.num_attention_heads) // ranks, 1)
    config.head_dim = getattr(config, "head_dim", None) or config.hidden_size // (queries * ranks)
    config.num_attention_heads, config.num_key_value_heads = queries, keys
    numbers = {
        "num_heads": queries,
        "num_key_value_heads": keys,
        "num_key_value_groups": queries // keys,
        "split_size": queries * config.head_dim,
    }
    for name, module in model.named_modules():
        vars(module).update({key: value for key, value in numbers.items() if key in vars(module)})
        if "sinks" in module._parameters:
            module.sinks = nn.Parameter(module.sinks.chunk(ranks)[rank].clone(), False)
        for leaf, weight in module._parameters.items():
            whole = whole_shapes.get(f"{name}.{leaf}")
            if not isinstance(weight, PackedTensor) or weight.shape == whole:
                continue
            across = -2 if weight.slot.transposed else -1
            if is_conv1d(module):
                module.nx, module.nf = weight.shape
            elif isinstance(module, nn.Linear):
                module.out_features, module.in_features = weight.shape
            if whole is not None and weight.shape[across] != whole[across]:
                module.register_forward_hook(_add_up)
            elif isinstance(module, nn.Embedding):
                module.forward = _SharedEmbedding(module, _widths(len(weight)))  # type: ignore[assignment]
            elif name == "lm_head":
                module.register_forward_hook(functools.partial(_gather, _widths(len(weight))))
