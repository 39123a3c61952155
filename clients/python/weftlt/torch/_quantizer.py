"""weftLt as a quantiser of transformers: it loads packed folders, and packs others as they load."""

import copy
import functools
import os
import re
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers import core_model_loading as loading
from transformers.modeling_utils import LoadStateDictConfig
from transformers.quantizers import HfQuantizer, register_quantization_config, register_quantizer
from transformers.utils.quantization_config import QuantizationConfigMixin

from .. import _native
from .._weight import name_of
from . import _experts, _folder, _parallel
from ._optimize import Formats, finish, optimize
from ._rows import Format
from ._slot import Slot
from ._survey import Survey
from ._tensor import PackedTensor, packed_slot


@register_quantization_config(_experts.NAME)
class WeftLtConfig(QuantizationConfigMixin):  # type: ignore[misc]
    """For `from_pretrained(..., quantization_config=...)`, with the arguments of `optimize`.

    A packed folder's config has `ranks` if it is cut, and `source` if it was quantised before.
    """

    def __init__(
        self,
        dtype: Any = None,
        *,
        group_size: int | None = None,
        head_dtype: Any = None,
        exact: bool = False,
        exclude: Sequence[str] = (),
        calibration: Any = None,
        ranks: int | None = None,
        source: Any = None,
        quant_method: str = _experts.NAME,
    ) -> None:
        Formats(dtype, group_size, head_dtype)
        self.quant_method = quant_method
        self.dtype = dtype and name_of(dtype)
        self.group_size = group_size
        self.head_dtype = head_dtype and name_of(head_dtype)
        self.exact = exact
        self.exclude = [exclude] if isinstance(exclude, str) else list(exclude)
        self.ranks = ranks
        self.source = source
        self.calibration = calibration

    def to_dict(self) -> dict[str, Any]:
        """The calibration is the user's data, and is not saved."""
        return {
            name: copy.deepcopy(one) for name, one in vars(self).items() if name != "calibration"
        }


class _Pack(loading.ConversionOps):  # type: ignore[misc]
    def __init__(self, survey: Survey, config: WeftLtConfig) -> None:
        self._targets, self._exact = survey.targets, config.exact
        self._formats = Formats(config.dtype, config.group_size, config.head_dtype)

    def convert(self, tensors: dict[str, Any], **_: Any) -> dict[str, Any]:
        return {name: self._packed(name, given) for name, given in tensors.items()}

    def _packed(self, name: str, given: Any) -> Any:
        weight, target = given[0] if isinstance(given, list) else given, self._targets.get(name)
        if target is None or weight.shape != target.weight.shape:
            return weight
        rows = self._formats.pack(target, weight)
        return PackedTensor(Slot(rows, target.transposed, self._exact), weight.dtype)


class _AlreadyLoaded(loading.ConversionOps):  # type: ignore[misc]
    """Takes all of a packed file's tensors, which transformers would read as if they were plain."""

    def __init__(self, missing: set[str]) -> None:
        self._missing = missing

    def convert(self, tensors: Any, missing_keys: set[str], **_: Any) -> dict[str, Tensor]:
        missing_keys.intersection_update(self._missing)
        return {}


@register_quantizer(_experts.NAME)
class WeftLtQuantizer(HfQuantizer):  # type: ignore[misc]
    is_trainable = is_compileable = True  # what trains is an adapter

    _files: list[str] | None = None
    _survey: Survey | None = None
    _device: Any = "cpu"
    _rank = 0

    def is_serializable(self, *_: Any, **__: Any) -> bool:
        return True

    def update_device_map(self, device_map: Any) -> Any:
        places = set(device_map.values()) if isinstance(device_map, dict) else {device_map or "cpu"}
        if device_map == "auto":
            places = {"cuda" if torch.cuda.is_available() else "cpu"}
        place = places.pop()
        if places or not (isinstance(place, int) or str(place).startswith(("cpu", "cuda"))):
            raise _native.Error(
                f"the device_map is {device_map}; weftLt loads onto the CPU, or onto one GPU"
            )
        self._device = torch.device(place)
        return None if self._device.type == "cpu" else {"": self._device}

    def update_attn_implementation(self, config: Any) -> Any:
        """The last hook before the file is chosen."""
        if ranks := self.quantization_config.ranks:
            self._rank = _parallel.rank_among(ranks)
            config.transformers_weights = f"model.rank{self._rank}.safetensors"
        return config

    def _process_model_before_weight_loading(
        self, model: Any, checkpoint_files: list[str] | None = None, **_: Any
    ) -> None:
        self._model = model
        self._shapes = {name: tensor.shape for name, tensor in model.state_dict().items()}
        if self.pre_quantized:
            if len(checkpoint_files or ()) != 1:
                raise _native.Error("a packed folder must have one model.safetensors")
            self._files = checkpoint_files
            return
        self._survey = Survey(model, self.quantization_config.exclude, loading=True)
        if self.quantization_config.calibration is not None:  # which needs the whole model first
            self._survey.targets.clear()
        for pair in model.all_tied_weights_keys.items():  # these are packed once they are tied
            for name in pair:
                self._survey.targets.pop(name, None)

    def param_needs_quantization(self, model: Any, param_name: str, **_: Any) -> bool:
        """transformers also skips its check of the shape for these, as a rank's tensors need."""
        if self._survey is not None:
            return param_name in self._survey.targets
        return bool(self.quantization_config.ranks)

    def get_quantize_ops(self) -> _Pack:
        assert self._survey is not None
        return _Pack(self._survey, self.quantization_config)

    def get_new_dtype(self, converter: Any, param: Any, dtype: Any) -> Any:
        return dtype if isinstance(param, Tensor) and param.is_floating_point() else None

    def update_weight_conversions(self, conversions: list[Any], *_: Any) -> list[Any]:
        if self._files is None:
            return conversions
        (path,), self._files = self._files, None
        missing = self._load(self._model, _native.PackedFile(path, False), conversions)
        return [
            loading.WeightConverter("^.+$", next(iter(self._shapes)), [_AlreadyLoaded(missing)])
        ]

    def _load(self, model: Any, file: _native.PackedFile, conversions: list[Any]) -> set[str]:
        """Has transformers load the checkpoint that the file stands for. Gives what is missing."""
        settings, dtype = self.quantization_config, model.config.dtype
        if (file.rank, file.ranks) != (self._rank, settings.ranks or 1):
            raise _native.Error(
                f"the file is rank {file.rank} of {file.ranks}, "
                f"and the config asks for rank {self._rank} of {settings.ranks or 1}"
            )
        options = LoadStateDictConfig(
            dtype=dtype,
            dtype_plan=model._get_dtype_plan(dtype),
            device_map={"": self._device},
            hf_quantizer=self,
            weight_mapping=[] if _folder.OWN_NAMES in file.metadata() else conversions,
        )
        state = _folder.checkpoint_of(file, dtype, self._device, settings.exact)
        found, _ = loading.convert_and_load_state_dict_in_model(model, state, options)
        for name, given, needed in found.mismatched_keys:
            raise _native.Error(f"{name} is {tuple(given)}, and the config needs {tuple(needed)}")
        for name, error in found.conversion_errors.items():
            raise _native.Error(f"{name} cannot be put together from the file: {error}")
        # A quantised module may have scales of its input, which are of no use here.
        modules = {name.rpartition(".")[0] for name in self._shapes}
        unused = sorted(
            key for key in found.unexpected_keys if key.rpartition(".")[0] not in modules
        )
        ignored = getattr(model, "_keys_to_ignore_on_load_unexpected", None) or ()
        unused = [key for key in unused if not any(re.search(one, key) for one in ignored)]
        if unused:
            warnings.warn(
                f"the model has no use for {len(unused)} of the file's tensors, "
                f"such as {unused[0]}",
                stacklevel=2,
            )
        return found.missing_keys  # type: ignore[no-any-return]

    def _process_model_after_weight_loading(self, model: Any, **_: Any) -> Any:
        settings = self.quantization_config
        for name, weight in model.named_parameters():
            if not settings.ranks and weight.shape != self._shapes.get(name, weight.shape):
                raise _native.Error(
                    f"{name} is {tuple(weight.shape)}, and the config needs "
                    f"{tuple(self._shapes[name])}"
                )
            if isinstance(weight, PackedTensor):
                _settle(weight)
        if (settings.ranks or 1) > 1:
            _parallel.connect(model, self._shapes, self._rank, settings.ranks)
        self._model, self._survey, self._shapes = None, None, {}
        if self.pre_quantized:
            finish(model, Survey(model, settings.exclude))
        else:
            names = ("group_size", "head_dtype", "exact", "exclude", "calibration")
            optimize(model, settings.dtype, **{name: getattr(settings, name) for name in names})
            settings.calibration = None
        model.is_quantized = False  # which would forbid `float` and `half`
        for part in model.modules():  # an inner model has the same config
            if getattr(part, "config", None) is model.config and hasattr(part, "save_pretrained"):
                part.save_pretrained = functools.partial(_save, part)
        return model


def _settle(weight: PackedTensor) -> None:
    """Makes a loaded weight one of its own, where it was a view of a checkpoint's tensor."""
    slot = weight.own_slot() or packed_slot(weight.dense(), Format.named(weight.dtype), weight.slot)
    weight.requires_grad_(False).data = PackedTensor(slot, weight.dtype)


def _save(model: Any, save_directory: str | os.PathLike[str], **options: Any) -> None:
    """Writes a packed folder. It is one file, whatever `max_shard_size` says."""
    if getattr(model, "_hf_peft_config_loaded", False):  # only the adapter is saved
        type(model).save_pretrained(model, save_directory, **options)
        return
    if model.config.quantization_config.ranks:
        raise _native.Error("this model is one rank's share; keep the folder that it came from")
    for name in ("push_to_hub", "variant", "distributed_checkpoint"):
        if options.get(name):
            raise _native.Error(f"a packed folder cannot be saved with {name}")
    if not options.get("is_main_process", True):
        return
    os.makedirs(save_directory, exist_ok=True)
    state: dict[str, Tensor] = options.get("state_dict") or nn.Module.state_dict(model)
    _folder.write(model, state, os.path.join(save_directory, "model.safetensors"))
    packed = (one for one in state.values() if isinstance(one, PackedTensor))
    model.config.quantization_config.exact = all(weight.slot.exact for weight in packed)
    model.config.dtype, model.config.architectures = model.dtype, [type(model).__name__]
    model.config.save_pretrained(save_directory)
    if model.can_generate():
        model.generation_config.save_pretrained(save_directory)
