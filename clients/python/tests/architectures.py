"""What transformers' own modules say each tensor of a checkpoint is.

Models are built on the meta device, so that every architecture builds from its default config.
"""

import contextlib
import re
from dataclasses import dataclass, field

import torch
import transformers
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from transformers.core_model_loading import revert_weight_conversion
from transformers.models.auto import modeling_auto
from transformers.pytorch_utils import Conv1D

EXPERTS = 11  # which no other size of a layer is
TASKS = (
    "CAUSAL_LM",
    "SEQ_TO_SEQ_CAUSAL_LM",
    "SPEECH_SEQ_2_SEQ",
    "MASKED_LM",
    "IMAGE_TEXT_TO_TEXT",
    "MULTIMODAL_LM",
    "TEXT_TO_WAVEFORM",
    "CAUSAL_IMAGE_MODELING",
)


def class_names():
    """Each architecture with each of its language heads, or bare if it has none."""
    found = {}
    others = sorted(name for name in vars(modeling_auto) if name.endswith("_MAPPING_NAMES"))
    for mapping in [f"MODEL_FOR_{task}_MAPPING_NAMES" for task in TASKS]:
        for kind, name in getattr(modeling_auto, mapping).items():
            found.setdefault(kind, []).append(name)
    for mapping in ["MODEL_MAPPING_NAMES", *(name for name in others if name.startswith("MODEL"))]:
        for kind, name in getattr(modeling_auto, mapping).items():
            found.setdefault(kind, [name if isinstance(name, str) else name[0]])
    return sorted({name for names in found.values() for name in names})


# What some default configs leave out, or have switched off.
GIVEN = {
    "head_dim": 64,
    "num_key_value_heads": 1,
    "shared_expert_intermediate_size": 64,
    "n_shared_experts": 1,
    "num_experts_per_tok": 2,
    "top_k_experts": 2,
    "moe_intermediate_size": 64,
    "vocab_size": 99,
    "prediction_length": 8,
    "vocabulary_map": {"<image>": 1, "<|extra_200|>": 2},
    "rope_theta": 1e4,
    "dropout_rate": 0.0,
    "enable_moe_block": True,
    "is_decoder": True,
    "index_n_heads": 2,
    "index_kv_heads": 1,
    "index_head_dim": 64,
}
_EXPERT_COUNT = r"(moe_)?(n|num)_(local_|routed_)?experts"
_LAYER_COUNT = r"(num_hidden|n|num|encoder|decoder)_layers?"


def adjust(config, shrink, fill):
    """Fewer experts and layers, which only repeat the same names."""
    for key, value in list(vars(config).items()):
        if isinstance(value, transformers.PreTrainedConfig):
            adjust(value, shrink, fill)
        elif re.fullmatch(_EXPERT_COUNT, key) and (type(value) is int or (fill and value is None)):
            setattr(config, key, EXPERTS if value != 0 else 0)
        elif shrink and type(value) is int and re.fullmatch(_LAYER_COUNT, key):
            setattr(config, key, min(value, 6))
    for key, value in GIVEN.items() if fill else ():
        if not getattr(config, key, None):
            setattr(config, key, value)
    if fill and getattr(config, "layer_types", ()) is None:
        config.layer_types = ["full_attention"] * config.num_hidden_layers


def config_of(kind):
    if kind.__name__.startswith("Musicgen") and "Conditional" in kind.__name__:
        decoder = getattr(transformers, kind.config_class.__name__.replace("Con", "DecoderCon"))
        return kind.config_class(
            text_encoder=transformers.T5Config(),
            audio_encoder=transformers.EncodecConfig(),
            decoder=decoder(),
        )
    return kind.config_class()


def build(name):
    """None if transformers cannot build it from its default config."""
    attempts = [(True, False), (False, False), (True, True), (False, True)]
    for shrink, fill in [(True, True)] * name.startswith("Gemma4") + attempts:  # for its experts
        with contextlib.suppress(Exception), torch.device("meta"):
            kind = getattr(transformers, name)
            config = config_of(kind)
            adjust(config, shrink, fill)
            config.architectures = [name]
            return kind(config)
    return None


class Provenance(TorchDispatchMode):
    """Follows each parameter through the renaming, cutting and joining that saving does."""

    def __init__(self, tensors):
        super().__init__()
        self.origins = {id(t): (t, {name}) for name, t in tensors.items()}

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        result = function(*args, **kwargs or {})
        names = set().union(*(self.of(t) for t in tree_leaves(args)))
        self.origins |= {id(t): (t, names) for t in tree_leaves(result)}
        return result

    def of(self, tensor):
        return self.origins.get(id(tensor), (None, set()))[1]


@dataclass
class Stored:
    """A tensor of the checkpoint, and the parameter that it is loaded into."""

    tensor: torch.Tensor
    parameter: str
    module: nn.Module
    tied_to: list = field(default_factory=list)


def stored_tensors(model):
    """As save_pretrained would write them."""
    tied = model.get_expanded_tied_weights_keys(all_submodels=True)
    state = {name: t.detach() for name, t in model.state_dict().items() if name not in tied}
    with Provenance(state) as provenance:
        saved = revert_weight_conversion(model, dict(state))
    stored = {}
    for name, tensor in saved.items():
        parameter = min(provenance.of(tensor))
        module = model.get_submodule(parameter.rpartition(".")[0])
        users = [target for target, source in tied.items() if source == parameter]
        stored[name] = Stored(tensor, parameter, module, users)
    return stored


def is_linear(module):
    return isinstance(module, nn.Linear | Conv1D)
