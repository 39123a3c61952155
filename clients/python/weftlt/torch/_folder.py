"""Between a packed file and a model's tensors."""

import os
from collections import defaultdict
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from .. import _native
from .._file import DTYPES, read
from .._weight import PackedWeight, shape_of
from ._rows import Rows
from ._slot import Slot
from ._tensor import PackedTensor

# In the metadata of a file whose names are the model's own, and so need no conversion.
OWN_NAMES = "weftlt_names"
_STORED_AS = {getattr(torch, name, None): stored for stored, name in DTYPES.items()}


def checkpoint_of(
    file: _native.PackedFile, dtype: torch.dtype, device: Any, exact: bool
) -> dict[str, Tensor]:
    """The tensors that went into the file, under their names. The packed ones stay packed."""
    stored, entries = read(file, device), file.entries()
    wholes = {name: Rows.of(one) for name, one in stored.items() if isinstance(one, PackedWeight)}
    state: dict[str, Any] = {name: one for name, one in stored.items() if name not in wholes}
    pieces = file.pieces()
    biases = {piece.entry: state.pop(entries[piece.entry].bias, None) for piece in _firsts(pieces)}
    for piece in pieces:
        whole = wholes[piece.entry]
        expert = piece.expert if len(whole.whole) == 3 and not piece.is_stack else None
        rows = replace(whole, first=piece.first, count=piece.count, expert=expert)
        name = piece.entry if piece.is_copy else _as_if_dense(piece.name)
        # gpt-oss's blocks are [M, K], and its modules have [K, M].
        transposed = piece.transposed or name.endswith("_proj") and name != piece.name
        state[name] = PackedTensor(Slot(rows, transposed, exact), dtype)
        if piece.bias:
            bias = biases[piece.entry].view(*whole.whole[:-1])
            bias = bias if expert is None else bias[expert]
            state[piece.bias] = bias[..., piece.first : piece.first + piece.count]
    return state


def _firsts(pieces: list[_native.Piece]) -> list[_native.Piece]:
    return [piece for piece in pieces if piece.bias and piece.first == piece.expert == 0]


def _as_if_dense(name: str) -> str:
    """The name of a weight that a quantised checkpoint has as codes."""
    stem, _, leaf = name.rpartition(".")
    return (
        f"{stem}.weight" if leaf in ("qweight", "weight_packed") else name.removesuffix("_blocks")
    )


def _info(name: str, tensor: Tensor) -> _native.TensorInfo:
    if tensor.dtype not in _STORED_AS:
        raise _native.Error(f"{name} is {tensor.dtype}, which a packed file cannot hold")
    return _native.TensorInfo(name, _STORED_AS[tensor.dtype], tensor.shape)


def _bytes(tensor: Tensor) -> Tensor:
    return tensor.detach().cpu().contiguous().view(-1).view(torch.uint8)


def _runs(weights: list[tuple[str, Tensor, Slot]]) -> list[list[tuple[str, Tensor, Slot]]]:
    """Weights of the same bytes, in runs that have no gap and one type."""
    runs: list[list[tuple[str, Tensor, Slot]]] = []
    for weight in sorted(weights, key=lambda one: one[2].rows.first):
        _, last, above = runs[-1][-1] if runs else weight
        if weight[2].rows.follows(above.rows) and weight[1].dtype == last.dtype:
            runs[-1].append(weight)
        else:
            runs.append([weight])
    return runs


def write(model: nn.Module, state: dict[str, Tensor], path: str | os.PathLike[str]) -> None:
    """Each tensor once, so a tied one only under its first name."""
    parameters = dict(model.named_parameters(remove_duplicate=False))
    first_names = {
        id(weight): name for name, weight in reversed(parameters.items()) if name in state
    }
    together, plain, entries = defaultdict(list), {}, []
    for name, tensor in state.items():
        if name in parameters and first_names[id(parameters[name])] != name:
            continue
        slot = tensor.own_slot() if isinstance(tensor, PackedTensor) else None
        if slot is None:
            plain[name] = tensor.dense() if isinstance(tensor, PackedTensor) else tensor
        else:
            together[id(slot.rows.parts)].append((name, tensor, slot))
    for run in (run for weights in together.values() for run in _runs(weights)):
        count = sum(slot.rows.count for *_, slot in run)
        rows = replace(run[0][2].rows, count=count).narrowed()
        if rows.first:  # it begins inside a panel
            plain |= {name: tensor.dense() for name, tensor, _ in run}  # type: ignore[attr-defined]
            continue
        sources = [(_info(name, tensor), slot.transposed) for name, tensor, slot in run]
        shape = shape_of(rows.whole, *rows.format)
        entries.append((run[0][0], shape, [_bytes(part) for part in rows.parts], sources))
    others = [(_info(name, tensor), _bytes(tensor)) for name, tensor in plain.items()]
    _native.save(path, entries, others, {"format": "pt", OWN_NAMES: "own"})
