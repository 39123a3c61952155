"""Arrays are anything that exports DLPack or a buffer, or a DLPack capsule."""

import os
import pathlib
from collections.abc import Callable, Sequence
from typing import Any

VERSION: int
OPERATIONS: dict[str, int]
EPILOGUES: dict[str, int]
GATED_PAIRS: list[tuple[str, ...]]
ATTENTION_TRIPLES: list[tuple[str, ...]]
SIDE_FILES: list[str]
MODEL_INT8: Shape
BLOCK_FORMATS: dict[str, tuple[int, int]]
PANEL_ROWS: int
TYPES_THAT_ARE_CUT: list[str]

class Error(ValueError): ...

class Device:
    def __init__(self, cuda: bool, index: int, /) -> None: ...
    def share_openmp(self, library: str, /) -> None: ...
    def set_threads(self, threads: int, /) -> None: ...

class Shape:
    def __init__(
        self,
        dtype: str,
        scale_dtype: str | None,
        group_size: int | None,
        m: int,
        k: int,
        experts: int,
    ) -> None: ...
    @property
    def dtype(self) -> str: ...
    @property
    def scale_dtype(self) -> str | None: ...
    @property
    def group_size(self) -> int: ...
    @property
    def is_quantised(self) -> bool: ...
    def bytes(self) -> list[int]:
        """Of the codes, the scales and the zero points."""

class Weight:
    def __init__(self, shape: Shape, parts: Sequence[Any], /) -> None: ...
    def load(self, device: Device, array: Any, stream: int, /) -> bool:
        """False, with nothing done, if the array must be made contiguous first."""
    def search(self, device: Device, array: Any, stream: int, importance: Any, /) -> bool: ...
    def unpack(self, device: Device, array: Any, stream: int, /) -> bool: ...

class TensorInfo:
    name: str
    dtype: str
    shape: list[int]
    def __init__(self, name: str, dtype: str, shape: Sequence[int], /) -> None: ...

class PackedEntry:
    shape: tuple[int, ...]
    dtype: str
    group_size: int
    gate: str
    bias: str
    source_dtype: str
    tensors: list[TensorInfo]

class Piece:
    """Where a packed tensor has the weight of one of the checkpoint's modules."""

    entry: str
    name: str
    bias: str
    expert: int
    first: int
    count: int
    transposed: bool
    is_stack: bool
    is_copy: bool

class PackedFile:
    rank: int
    ranks: int
    def __init__(self, path: str | os.PathLike[str], copy: bool, /) -> None: ...
    def entries(self) -> dict[str, PackedEntry]: ...
    def pieces(self) -> list[Piece]: ...
    def metadata(self) -> dict[str, str]: ...
    def tensors(self) -> list[TensorInfo]: ...
    def bytes(self, name: str, /) -> Any:
        """A NumPy array over the file's memory, which it keeps alive."""

class Architecture:
    def __init__(self, model_type: str, inner_types: Sequence[str], /) -> None: ...
    def is_adapter(self, module: str, /) -> bool: ...
    def is_head(self, module: str, /) -> bool: ...
    def is_router(self, module: str, /) -> bool: ...

class Program:
    def input(self, operand: int, /) -> int: ...
    def constant(self, value: float, /) -> int: ...
    def matmul(self, value: int, /) -> int: ...
    def operate(self, op: int, nodes: Sequence[int], /) -> int: ...

class Torch:
    """PyTorch's tensors on the CPU. A call that takes it gives None for any unusual case."""

    def __init__(self, device: Device, module: Any, /) -> None: ...
    def contents(self, tensor: Any, most_rows: int, /) -> bytes | None: ...

class Matmul:
    def __init__(
        self,
        torch: Torch,
        shape: Shape,
        epilogue: int,
        program: Program | None,
        gated: bool,
        gate_layout: int,
        may_round: bool,
        /,
    ) -> None: ...
    def run(self, x: Any, parts: tuple[Any, ...], bias: Any, addend: Any, /) -> Any: ...
    def run_split(
        self, x: Any, parts: tuple[Any, ...], bias: Any, widths: Sequence[int], /
    ) -> Any: ...

def normalise(torch: Torch, x: Any, weight: Any, epsilon: float, offset: float, /) -> Any: ...
def rotate(torch: Torch, x: Any, cos: Any, sin: Any, /) -> Any: ...
def is_unchanged(root: object, watched: tuple[Any, ...], /) -> bool: ...
def type_code(array: Any, /) -> int: ...
def retyped(array: Any, code: int, /) -> Any: ...
def run_packer(
    arguments: Sequence[bytes], fetch: Callable[[pathlib.Path], pathlib.Path], /
) -> int: ...
def save(
    path: str | os.PathLike[str],
    entries: Sequence[tuple[str, Shape, Sequence[Any], Sequence[tuple[TensorInfo, bool]]]],
    others: Sequence[tuple[TensorInfo, Any]],
    metadata: dict[str, str],
    /,
) -> None: ...
def linear(
    device: Device,
    stream: int,
    weight: Weight,
    x: Any,
    out: Any,
    bias: Any,
    epilogue: int,
    gate_layout: int,
    may_round: bool,
    batch_invariant: bool,
    extras: tuple[Any, int, Program | None, Sequence[Any], Any] | None,
    /,
) -> bool:
    """False, with nothing done, if x and the bias must be made contiguous first.

    The extras are the groups, their mode, a program, its operands and a workspace.
    """

def permute(
    device: Device, stream: int, x: Any, dims: Sequence[int], alpha: float, out: Any, /
) -> None: ...
def elementwise(
    device: Device, stream: int, op: int, inputs: Sequence[Any], out: Any, /
) -> None: ...
def evaluate(
    device: Device, stream: int, program: Program, inputs: Sequence[Any], out: Any, /
) -> None: ...
