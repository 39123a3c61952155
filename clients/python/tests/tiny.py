"""Tiny models with random weights, of any architecture that transformers has."""

import contextlib
import inspect
import itertools
import re

import architectures
import torch
import transformers

VOCABULARY = 131
_LAYERS = r"(num_hidden|n|num|encoder|decoder|num_decoder|num_encoder)_layers?|depth"
_COUNTS = {
    r"(src_|tgt_|decoder_)?vocab_size(_per_layer_input)?": VOCABULARY,
    r"(moe_)?(n|num)_(local_|routed_)?experts": 4,
    r"num_experts_per_tok(en)?|moe_top_?k|moe_k|top_k_experts": 2,
    r"n_group|topk_group|first_k_dense_replace": 1,
}
_SIZE = r"hidden_(size|dim)|d_model|n_embe?d|(emb|embed|embedding|word_embed_proj)_(dim|size)|dim"
_HEADS = r"(num|n|encoder|decoder)(_attention)?_heads?"
_KEYS = r"num_(key_value|kv)_heads"
_INNER = r".*(intermediate_size|ffn_dim|ffn_hidden_size)(_mlp)?|d_ff|dff|n_inner|d_inner"
_WIDTHS = {
    _SIZE: 64,
    _HEADS: 4,
    r"head_dim|d_kv|d_head|v_head_dim|kv_channels|(q|kv)_lora_rank": 16,
    r"qk_(rope|nope)_head_dim|rotary_dim": 8,
    _INNER: 96,
}
_DERIVED = r"stage_names|out_(indices|features)|attention_(hidden_size|head_dim)|mamba_headdim"
_ATTEMPTS = (
    _WIDTHS | {_LAYERS: 2, _KEYS: 2},
    _WIDTHS | {_KEYS: 4},
    {_SIZE: 128, _HEADS: 1, _KEYS: 1, _INNER: 96, _LAYERS: 6},
    {_LAYERS: 2},
)
# By model type: sizes that must agree with each other, and layers that a short model would lack.
_MAMBA = {"mamba_n_heads": 4, "mamba_d_head": 32, "mamba_chunk_size": 8}
_PARTICULAR = {
    "bamba": _MAMBA | {"attn_layer_indices": [1]},
    "dbrx": {
        "attn_config": {"kv_n_heads": 2, "rope_theta": 1e4, "clip_qkv": 8},
        "ffn_config": {"hidden_size": 64, "ffn_hidden_size": 64},
    },
    "gemma3n_text": {"num_kv_shared_layers": 0},
    "granitemoehybrid": _MAMBA | {"layer_types": ["linear_attention", "full_attention"]},
    "mamba2": {"num_heads": 8, "n_groups": 1, "chunk_size": 8},
    "recurrent_gemma": {"lru_width": 64, "block_types": ["recurrent", "attention"]},
    "xlstm": {"hidden_size": 256, "embedding_dim": 256, "num_blocks": 2},
}


def _shrunk(settings, sizes):
    layers = {value for key, value in settings.items() if re.fullmatch(_LAYERS, str(key))}
    small = {}
    for key, value in settings.items():
        limits = [size for pattern, size in sizes.items() if re.fullmatch(pattern, str(key))]
        if re.fullmatch(_DERIVED, str(key)):
            continue
        if isinstance(value, dict):
            value = _shrunk(value, sizes)
        elif type(value) is int and limits:
            value = min(value, limits[0])
        elif type(value) is int and re.search("token_i(d|ndex)$", str(key)):
            value = value if value < VOCABULARY else VOCABULARY - 1 - value % 29
        elif isinstance(value, list) and value and _LAYERS in sizes and len(value) in layers:
            value, last = value[: sizes[_LAYERS]], value[sizes[_LAYERS] :]
            value[-1] = next((kind for kind in last if kind not in value), value[-1])
        small[key] = value
    return small


def _inputs_for(model):
    """Each kind that it may take."""
    config, names = model.config, inspect.signature(model.forward).parameters.keys()
    tokens = torch.randint(3, 99, (1, 8), generator=torch.Generator().manual_seed(0))
    size = getattr(getattr(config, "vision_config", config), "image_size", None) or 64
    size = [size] * 2 if isinstance(size, int) else size
    pixels = torch.randn(1, 3, *size) if max(size) <= 512 else None
    frames = 2 * getattr(config, "max_source_positions", 32)
    kinds = [
        {"input_ids": tokens},
        {"input_ids": tokens, "pixel_values": pixels},
        {"pixel_values": pixels},
        {"input_values": torch.randn(1, 2000)},
        {"input_values": torch.randn(1, 1, 2000)},
        {"input_features": torch.randn(1, getattr(config, "num_mel_bins", 80), frames)},
    ]
    decoder = {"decoder_input_ids": tokens} if "decoder_input_ids" in names else {}
    return [inputs | decoder for inputs in kinds if inputs.keys() <= names]


def _small_models(name):
    for fill, sizes in itertools.product((False, True), _ATTEMPTS):
        try:
            kind = getattr(transformers, name)
            config = architectures.config_of(kind)
            architectures.adjust(config, False, fill)
            settings = _shrunk(config.to_dict(), _COUNTS | sizes)
            config = kind.config_class.from_dict(settings | _PARTICULAR.get(config.model_type, {}))
            with torch.device("meta"):
                blank = kind(config)
            size = sum(t.numel() for t in (*blank.parameters(), *blank.buffers()))
            model = kind(config).eval() if size < 30e6 and _inputs_for(blank) else None
        except Exception:
            continue
        if model is not None:
            yield model


@torch.no_grad()
def find(name):
    """A model that runs, and its inputs. None if no smaller config of it does."""
    for model in _small_models(name):
        for inputs in _inputs_for(model):
            with contextlib.suppress(Exception):
                model(**inputs)
                return model, inputs
    return None


def language_model(model_type, **settings):
    """With norms and biases that are not their defaults, and sizes that need padding."""
    sizes = {
        "vocab_size": VOCABULARY,
        "hidden_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "pad_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    if model_type == "t5":
        sizes |= {"d_ff": 70, "d_kv": 16, "num_decoder_layers": 2, "decoder_start_token_id": 0}
    elif model_type not in ("gpt2", "mamba", "zamba2"):
        sizes |= {"intermediate_size": 70, "num_key_value_heads": 2, "head_dim": 16}
    if model_type in ("mixtral", "gpt_oss", "qwen2_moe", "qwen3_moe"):
        sizes |= dict.fromkeys(("num_experts", "num_local_experts"), 4)
        sizes |= {"num_experts_per_tok": 2, "moe_intermediate_size": 40}
        sizes |= {"intermediate_size": 72}  # PyTorch's grouped matmul needs a multiple of 4
        sizes |= {"shared_expert_intermediate_size": 48}
    config = transformers.AutoConfig.for_model(model_type, **sizes | settings)
    seq2seq = config.is_encoder_decoder
    kind = transformers.AutoModelForSeq2SeqLM if seq2seq else transformers.AutoModelForCausalLM
    model = kind.from_config(config).eval()
    for parameter in model.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    return model


@torch.no_grad()
def logits(model):
    tokens = torch.arange(3, 17, device=model.device).view(2, 7)
    return model(tokens, labels=tokens).logits


def generated(model, **options):
    tokens = torch.arange(3, 17, device=model.device).view(2, 7)
    return model.generate(tokens, max_new_tokens=5, do_sample=False, **options)


def assert_near(given, expected, error=1e-5):
    """In norm, since the order of a sum differs."""
    assert (given.dtype, given.shape) == (expected.dtype, expected.shape)
    assert (given - expected).double().norm() <= error * expected.double().norm()
