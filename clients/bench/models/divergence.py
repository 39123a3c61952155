"""How far a quantised model's predictions are from f32's, beside those of GGUF's Q4_0 and Q8_0."""

import copy
from typing import Any

import gguf
import torch
from torch import Tensor, nn

import weftlt.torch

_BLOCK = 32


def _log_probabilities(model: Any, text: Tensor) -> list[Tensor]:
    def logits(part: Tensor) -> Any:
        if model.config.is_encoder_decoder:
            return model(part, labels=part).logits
        return model(part).logits

    return [logits(part).log_softmax(-1) for part in text[None].split(512, 1)]


def _round_tokens(_: nn.Module, args: tuple[Tensor, ...]) -> Tensor:
    blocks = args[0].unflatten(-1, (-1, _BLOCK))
    step = (blocks.abs().amax(-1, keepdim=True) / 127).clamp(min=1e-30)
    return torch.flatten((blocks / step).round() * step, -2)


def as_gguf(stock: Any, name: str) -> Any:
    """With the values of the gguf package's blocks, and tokens rounded as llama.cpp rounds them.
    The head is Q8_0, and its tokens are exact."""
    model = copy.deepcopy(stock)
    for module in model.modules():
        is_conv1d, is_head = type(module).__name__ == "Conv1D", module is model.lm_head
        if not is_conv1d and not isinstance(module, nn.Linear):
            continue
        weight = module.weight.data.T if is_conv1d else module.weight.data
        kind = gguf.GGMLQuantizationType["Q8_0" if is_head else name]
        blocks = gguf.quantize(weight.contiguous().numpy(), kind)
        weight.copy_(torch.from_numpy(gguf.dequantize(blocks, kind)))
        if not is_head:
            module.register_forward_pre_hook(_round_tokens)
    return model


def report(stock: Any, ours: dict[str, Any], text: Tensor) -> None:
    """Prints the mean KL divergence for each token of the text."""
    expected = _log_probabilities(stock, text)

    def divergence(model: Any) -> float:
        pairs = zip(expected, _log_probabilities(model, text), strict=True)
        return sum(float((a.exp() * (a - b)).sum()) for a, b in pairs) / len(text)

    def calibrated(dtype: str) -> Any:
        return weftlt.torch.optimize(copy.deepcopy(stock), dtype, calibration="random")

    scores = {name: divergence(ours[name]) for name in ("int8", "int4")}
    scores |= {f"{name}, calibrated": divergence(calibrated(name)) for name in ("int4", "uint4")}
    scores |= {name: divergence(as_gguf(stock, name)) for name in ("Q8_0", "Q4_0")}
    print("  KL divergence:", "; ".join(f"{name} {score:.4f}" for name, score in scores.items()))
