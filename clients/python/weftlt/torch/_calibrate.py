"""Measures how large each input of each linear layer is, to weigh its weights' errors by."""

from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor, nn

from .. import _native
from ._modules import is_linear
from ._survey import Survey, Target

_RANDOM_TOKENS = 256
# Of the median, so that an input which the sample never raised still counts for something.
_FLOOR = 0.05


def _random_tokens(model: Any) -> dict[str, Tensor]:
    if getattr(model, "main_input_name", None) != "input_ids":
        raise _native.Error(
            'calibration="random" needs a model of transformers that takes tokens; '
            "pass some of this model's inputs instead"
        )
    table = model.get_input_embeddings().weight
    length = min(_RANDOM_TOKENS, getattr(model.config, "max_position_embeddings", 512) // 2)
    ids = torch.randint(len(table), (1, length), generator=torch.Generator().manual_seed(0))
    names = ["input_ids", "decoder_input_ids"][: 2 if model.config.is_encoder_decoder else 1]
    return dict.fromkeys(names, ids.to(table.device))


def _batches(model: nn.Module, calibration: Any) -> Iterable[Any]:
    if isinstance(calibration, str):
        if calibration != "random":
            raise _native.Error(
                'calibration is a text; it must be "random", or the model\'s inputs, '
                'such as tokenizer(text, return_tensors="pt")'
            )
        return [_random_tokens(model)]
    return [calibration] if isinstance(calibration, Tensor | Mapping) else calibration


def measure_inputs(model: nn.Module, survey: Survey, calibration: Any) -> dict[Target, Tensor]:
    """For each layer that the pass reaches. The model is left as it was."""
    squares: dict[Target, Tensor] = {}
    targets = {
        module: target
        for target in survey.targets.values()
        for module, _ in target.owners
        if is_linear(module)
    }

    def note(module: nn.Module, args: tuple[Any, ...]) -> None:
        if args:
            x, target = args[0].float().reshape(-1, args[0].shape[-1]), targets[module]
            squares[target] = squares.get(target, 0) + x.square().sum(0)

    hooks = [module.register_forward_pre_hook(note) for module in targets]
    modes = {module: module.training for module in model.modules()}
    try:
        model.eval()
        for batch in _batches(model, calibration):
            model(**batch) if isinstance(batch, Mapping) else model(batch)
    finally:
        for hook in hooks:
            hook.remove()
        for module, training in modes.items():
            module.training = training
    if not squares:
        raise _native.Error("the calibration reached no linear layer")
    if not all(sums.isfinite().all() for sums in squares.values()):
        raise _native.Error("the calibration gave a layer a NaN or an infinity")
    return {target: sums + _FLOOR * sums.median() for target, sums in squares.items()}
