"""A tensor over packed bytes. Matmuls and lookups use the bytes, and all else sees the values."""

import copy
import weakref
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from .. import _native
from ._operators import has_kernel, lookup, multiply
from ._rows import Format, Rows
from ._slot import Slot

aten = torch.ops.aten
FLOATS = (torch.float32, torch.bfloat16, torch.float16, torch.float64)
_UNDECLARED_VIEWS = (aten.unsafe_split.Tensor, aten.unsafe_split_with_sizes.default)
_Layout = tuple[tuple[int, ...], tuple[int, ...], int]  # a shape, strides and an offset

# Dense copies whose address has been given out, for as long as a tensor holds them.
_copies: weakref.WeakValueDictionary[Rows, Tensor] = weakref.WeakValueDictionary()


class PackedTensor(Tensor):
    """A weight that `optimize` has packed. It behaves as the tensor that it replaced.

    `format` says how it is held. A write takes effect, and widens it to its `dtype` if need be.
    """

    slot: Slot
    revision = 0  # counts changes of its shape, strides or type, for those who have planned on them

    @staticmethod
    def __new__(cls: Any, slot: Slot, dtype: torch.dtype, layout: _Layout | None = None) -> Any:
        shape, strides, offset = layout or (slot.shape, None, None)
        self = Tensor._make_wrapper_subclass(
            cls, shape, strides, offset, dtype=dtype, device=slot.rows.parts[0].device
        )
        self.slot = slot
        return self

    def __init__(self, slot: Slot, dtype: torch.dtype, layout: _Layout | None = None) -> None:
        pass

    @property
    def format(self) -> Format:
        return self.slot.rows.format

    def _layout(self) -> _Layout:
        return tuple(self.shape), self.stride(), int(self.storage_offset())

    def own_slot(self) -> Slot | None:
        """A new slot with just its values, over the same bytes. None unless it is whole rows."""
        return self.slot.part(*self._layout())

    def dense(self) -> Tensor:
        """Its values, as a new plain tensor."""
        slot = self.own_slot()
        if slot is not None:
            return slot.read(self.dtype)
        return self.slot.read(self.dtype).as_strided(*self._layout())

    # What PyTorch does without an operator.

    @property
    def data(self) -> Tensor:
        return self.detach()

    @data.setter
    def data(self, value: Tensor) -> None:
        value = value.detach()
        if not isinstance(value, PackedTensor):
            if value.ndim not in (2, 3) or value.dtype not in FLOATS or not value.numel():
                raise _native.Error(
                    f"a packed weight cannot become {value.dtype} {tuple(value.shape)}; "
                    "give the module a new Parameter"
                )
            slot = self.own_slot()
            if slot is None or (value.shape, value.device) != (self.shape, self.device):
                slot = packed_slot(value, Format.named(value.dtype), self.slot)
            else:
                slot.write(value)
            value = PackedTensor(slot, value.dtype)
        if (value._layout(), value.dtype, value.device) != (
            self._layout(),
            self.dtype,
            self.device,
        ):
            Tensor.data.__set__(self, value)  # type: ignore[attr-defined]
            self.revision += 1
        self.slot = value.slot

    def numpy(self, *, force: bool = False) -> Any:
        values = self.dense().numpy(force=force)
        values.flags.writeable = False  # since a write would be lost
        return values

    def tolist(self) -> Any:
        return self.dense().tolist()

    def __dlpack__(self, **options: Any) -> Any:
        return self.dense().__dlpack__(**options)

    def data_ptr(self) -> int:
        """Of a dense copy, which is how safetensors reads a tensor."""
        rows, held = self.slot.rows, _copies.get(self.slot.rows)
        if held is None or (held.dtype, held.shape) != (self.dtype, self.slot.shape):
            held = _copies[rows] = self.slot.read(self.dtype)
        self._copy = held
        return held.as_strided(*self._layout()).data_ptr()

    def untyped_storage(self) -> Any:
        is_real = type(self.codes) is Tensor and not isinstance(self, nn.Parameter)
        return torch.UntypedStorage(0) if is_real else super().untyped_storage()

    def __repr__(self, *, tensor_contents: Any = None) -> str:  # type: ignore[override]
        return f"PackedTensor({tuple(self.shape)}, {self.dtype}, {self.format})"

    def __reduce_ex__(self, protocol: Any) -> Any:
        state = (self.slot.rows.parts, self.__tensor_flatten__()[1], *self._layout()[:2])
        return rebuild, (*state, isinstance(self, nn.Parameter))

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        return rebuild(*copy.deepcopy(self.__reduce_ex__(2)[1], memo))

    # For torch.compile and torch.export.

    codes = property(lambda self: self.slot.rows.parts[0])
    scales = property(lambda self: self.slot.rows.parts[1])
    zeros = property(lambda self: self.slot.rows.parts[2])

    def __tensor_flatten__(self) -> tuple[list[str], Any]:
        slot, rows = self.slot, self.slot.rows
        with torch._C.DisableTorchFunctionSubclass():
            return ["codes", "scales", "zeros"], (
                (rows.whole, tuple(rows.format), rows.first, rows.count, rows.expert),
                (slot.transposed, slot.exact, self.dtype, self.storage_offset()),
            )

    def _stable_hash_for_caching(self) -> str:
        fields = (self.__tensor_flatten__(), self._layout(), self.device, self.requires_grad)
        return repr((_native.VERSION, *fields))

    @staticmethod
    def __tensor_unflatten__(
        inner: dict[str, Tensor], fields: Any, shape: Any, strides: Any
    ) -> Any:
        parts = (inner["codes"], inner["scales"], inner["zeros"])
        return rebuild(parts, fields, shape, strides, False)

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with torch._C.DisableTorchFunctionSubclass():
            if not torch.compiler.is_compiling():
                for tensor in args if torch.is_grad_enabled() else ():
                    if type(tensor) is cls and tensor.requires_grad and not tensor._backward_hooks:
                        tensor.register_hook(_refuse_gradient)
                above = None if kwargs else _ABOVE_AUTOGRAD.get(func)
                if above is not None and (y := above(*args)) is not None:
                    return y
            return func(*args, **kwargs or {})

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        kwargs = kwargs or {}
        result = _HANDLERS[func](*args, **kwargs) if func in _HANDLERS else None
        if result is not None:
            return result
        # In inference mode, operators that are made of others arrive whole.
        if (result := func.decompose(*args, **kwargs)) is not NotImplemented:
            return result
        if torch.Tag.inplace_view in func.tags or func is aten.view.dtype:
            raise _native.Error(f"a packed weight does not take {func}; use it on `weight.dense()`")
        if func._schema.is_mutable:
            return _write(func, args, kwargs)
        is_view = func.is_view or func in _UNDECLARED_VIEWS
        if is_view and not any(isinstance(a, torch.SymInt) for a in tree_leaves(args)):
            return _view(func, args[0], args[1:], kwargs)
        args, kwargs = tree_map_only(cls, cls.dense, (args, kwargs))
        return func(*args, **kwargs)


def rebuild(parts: Any, fields: Any, shape: Any, strides: Any, is_parameter: bool) -> Tensor:
    """States and pickles hold this function's name and its arguments."""
    (whole, format, *place), (transposed, exact, dtype, offset) = fields
    slot = Slot(Rows(parts, whole, Format(*format), *place), transposed, exact)
    tensor = PackedTensor(slot, dtype, (shape, strides, offset))
    return nn.Parameter(tensor, False) if is_parameter else tensor


torch.serialization.add_safe_globals([rebuild])


def packed_slot(values: Tensor, format: Format, like: Slot) -> Slot:
    rows = Rows.pack(values.mT if like.transposed else values, format)
    return Slot(rows, like.transposed, like.exact)


def slot_of(tensor: Any, transposed: bool, ndim: int = 2) -> Slot | None:
    """If it is a packed weight that lies this way round."""
    slot = tensor.own_slot() if isinstance(tensor, PackedTensor) and tensor.ndim == ndim else None
    return slot if slot is not None and slot.transposed == transposed else None


@torch.utils.hooks.unserializable_hook  # type: ignore[untyped-decorator]
def _refuse_gradient(gradient: Tensor) -> None:
    raise RuntimeError(
        "a packed weight has no gradient; freeze it, or name its module in optimize's `exclude`"
    )


def _linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, transposed: bool = False
) -> Tensor | None:
    slot = slot_of(weight, transposed)
    if slot is None or weight.requires_grad or x.is_nested:
        return None
    if torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0:
        return None  # they know the rules of PyTorch's own operators only
    if not torch.is_autocast_enabled(x.device.type) or weight.dtype is torch.float64:
        return _multiply(slot, x, bias)
    narrow = torch.get_autocast_dtype(x.device.type)
    bias = None if bias is None else bias.to(weight.dtype)
    y = _multiply(slot, x.to(narrow).to(weight.dtype), bias)
    return None if y is None else y.to(narrow)


def _conv1d(*operands: Any) -> Tensor | None:
    """GPT-2's layer, which is addmm(bias, x, weight)."""
    if len(operands) != 3 or operands[1].ndim != 2 or operands[0].ndim != 1:
        return None
    return _linear(*operands[1:], operands[0], True)


# There the operator's own gradient serves, no graph holds the weight, and autocast copies nothing.
_ABOVE_AUTOGRAD: dict[Any, Callable[..., Tensor | None]] = {F.linear: _linear, torch.addmm: _conv1d}


def _multiply(slot: Slot | None, x: Tensor, bias: Tensor | None = None) -> Tensor | None:
    if slot is None or isinstance(x, PackedTensor) or not has_kernel(slot.rows.format, x.dtype):
        return None
    if bias is None or bias.shape == (slot.rows.count,):
        return multiply(slot.rows, slot.exact, x, bias)
    return multiply(slot.rows, slot.exact, x) + bias


def _grouped(x: Tensor, stack: Tensor, counts: Tensor) -> Tensor | None:
    slot = slot_of(stack, True, 3)
    if slot is None or isinstance(x, PackedTensor) or not has_kernel(slot.rows.format, x.dtype):
        return None
    y = multiply(slot.rows, slot.exact, x.flatten(0, -2), None, counts)
    return y.view(*x.shape[:-1], y.shape[-1])


def _alias(tensor: PackedTensor) -> Tensor:
    """The commonest view, of which loading makes four for each weight."""
    with _disable_current_modes(), torch.inference_mode(tensor.is_inference()):
        return PackedTensor(tensor.slot, tensor.dtype, tensor._layout())


def _view(func: Any, tensor: PackedTensor, args: Any, kwargs: Any) -> Any:
    with _disable_current_modes(), torch.inference_mode(tensor.is_inference()):
        shadow = torch.empty(tensor.slot.shape, device="meta").as_strided(*tensor._layout())
        return tree_map_only(
            Tensor,
            lambda view: PackedTensor(
                tensor.slot, tensor.dtype, (view.shape, view.stride(), view.storage_offset())
            ),
            func(shadow, *args, **kwargs),
        )


def _write(func: Any, args: Any, kwargs: Any) -> Any:
    """Runs an operator that changes its arguments on their values, and packs those again."""
    given = dict(zip((a.name for a in func._schema.arguments), args, strict=False)) | kwargs
    written = [a.name for a in func._schema.arguments if a.alias_info and a.alias_info.is_write]
    bases: dict[Slot, Tensor] = {}
    originals: dict[int, Tensor] = {}

    def opened(tensor: PackedTensor) -> Tensor:
        if tensor.slot not in bases:
            bases[tensor.slot] = tensor.slot.read(tensor.dtype)
        view = bases[tensor.slot].as_strided(*tensor._layout())
        originals[id(view)] = tensor
        return view

    values = [
        tree_map_only(PackedTensor, opened if name in written else PackedTensor.dense, value)
        for name, value in given.items()
    ]
    result = func(*values[: len(args)], **dict(zip(kwargs, values[len(args) :], strict=True)))
    for slot, base in bases.items():
        slot.write(base)
    return tree_map_only(Tensor, lambda tensor: originals.get(id(tensor), tensor), result)


def _to_copy(
    tensor: PackedTensor, dtype: torch.dtype | None = None, device: Any = None, **_: Any
) -> Tensor | None:
    slot, dtype, device = tensor.own_slot(), dtype or tensor.dtype, device or tensor.device
    if slot is None or dtype not in FLOATS or device.type not in ("cpu", "cuda"):
        return None
    format = slot.rows.format
    if type(tensor.codes) is not Tensor:  # it is being traced, so nothing can be packed
        keeps_codes = format.is_quantised and dtype != tensor.dtype and device == tensor.device
        return PackedTensor(slot, dtype) if keeps_codes else None
    if dtype != tensor.dtype and not format.is_quantised and format != Format.named(dtype):
        values = tensor.dense().to(device, dtype)
        return PackedTensor(packed_slot(values, Format.named(dtype), slot), dtype)
    if dtype == tensor.dtype or device != tensor.device:
        slot.rows = slot.rows.copied_to(device)
    return PackedTensor(slot, dtype)


def _copy(target: Tensor, source: Tensor, non_blocking: bool = False) -> Tensor | None:
    """A packed weight brings its own format."""
    if not isinstance(target, PackedTensor) or not isinstance(source, PackedTensor):
        return None
    if not target.is_contiguous() or not target.shape == source.shape == target.slot.shape:
        return None
    copied = _to_copy(source, target.dtype, target.device)
    if not isinstance(copied, PackedTensor):
        return None
    target.slot.rows, target.slot.transposed = copied.slot.rows, copied.slot.transposed
    return target


def _slots_of(tensors: list[Tensor]) -> list[Slot]:
    """Empty unless all are rows of the same bytes."""
    slots = [t.own_slot() if isinstance(t, PackedTensor) else None for t in tensors]
    found = [slot for slot in slots if slot is not None]
    kinds = {(id(slot.rows.parts), slot.transposed) for slot in found}
    alike = len(kinds) == len({tensor.dtype for tensor in tensors}) == 1
    return found if alike and len(found) == len(slots) else []


def _cat(tensors: list[Tensor], dim: int = 0) -> Tensor | None:
    slots = _slots_of(tensors)
    if not slots or dim % tensors[0].ndim != tensors[0].ndim - (1 if slots[0].transposed else 2):
        return None
    if not all(b.rows.follows(a.rows) for a, b in zip(slots, slots[1:], strict=False)):
        return None
    rows = replace(slots[0].rows, count=sum(slot.rows.count for slot in slots))
    return PackedTensor(replace(slots[0], rows=rows), tensors[0].dtype)


def _stack(tensors: list[Tensor], dim: int = 0) -> Tensor | None:
    slots = _slots_of(tensors)
    if not slots or dim != 0:
        return None
    rows = slots[0].rows
    places = [(slot.rows.expert, slot.rows.first, slot.rows.count) for slot in slots]
    if places != [(expert, rows.first, rows.count) for expert in range(rows.whole[0])]:
        return None
    return PackedTensor(replace(slots[0], rows=replace(rows, expert=None)), tensors[0].dtype)


def _embedding(weight: Tensor, ids: Tensor, *_: Any) -> Tensor | None:
    slot = slot_of(weight, False)
    return None if slot is None else lookup(slot.rows, ids, weight.dtype)


def _addmm(bias: Tensor, x: Tensor, weight: Tensor, beta: Any = 1, alpha: Any = 1) -> Tensor | None:
    return _multiply(slot_of(weight, True), x, bias) if alpha == beta == 1 else None


def _bmm(x: Tensor, stack: Tensor) -> Tensor | None:
    counts = torch.full((len(x),), x.shape[1], dtype=torch.int32, device=x.device)
    return _grouped(x, stack, counts)


def _grouped_mm(x: Tensor, stack: Tensor, ends: Tensor | None = None, *more: Any) -> Tensor | None:
    if ends is None or more or x.ndim != 2:
        return None
    return _grouped(x, stack, ends.diff(prepend=ends.new_zeros(1)))


# Each gives None for a case that it does not know, which then runs on the values.
_HANDLERS: dict[Any, Callable[..., Tensor | None]] = {
    aten.mm.default: lambda x, weight: _multiply(slot_of(weight, True), x),
    aten.addmm.default: _addmm,
    aten.bmm.default: _bmm,
    aten.embedding.default: _embedding,
    aten._to_copy.default: _to_copy,
    aten.clone.default: lambda tensor, **_: _to_copy(tensor),
    aten.copy_.default: _copy,
    aten.detach.default: _alias,
    aten.detach_.default: lambda tensor: tensor,
    # A loader puts a checkpoint's experts together with these.
    aten.cat.default: _cat,
    aten.stack.default: _stack,
}
if hasattr(aten, "_grouped_mm"):
    _HANDLERS[aten._grouped_mm.default] = _grouped_mm
