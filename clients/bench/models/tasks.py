"""The models, and what each is timed on."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from pydoc_data.topics import topics
from typing import Any

import torch
import transformers

PROMPT_TOKENS = 16
NEW_TOKENS = 32
PREFILL_TOKENS = 256
SENTENCE_TOKENS = 64
MOE = "moe"
NAMES = (
    "HuggingFaceTB/SmolLM2-135M-Instruct",
    "openai-community/gpt2",
    "google/flan-t5-small",
    "sentence-transformers/all-MiniLM-L6-v2",
    "openai/whisper-tiny",
    MOE,
)


def load(name: str) -> Any:
    if name == MOE:
        # Two of Qwen3-30B-A3B's 48 layers, and as much of its vocabulary, with random weights.
        config = transformers.Qwen3MoeConfig(num_hidden_layers=2, vocab_size=6336, head_dim=128)
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.float32).eval()
    kind = getattr(transformers, transformers.AutoConfig.from_pretrained(name).architectures[0])
    return kind.from_pretrained(name, dtype=torch.float32)


@functools.cache
def text_of(name: str) -> torch.Tensor:
    """Python's own manual, which is English prose that every machine has."""
    if name == MOE:
        return torch.randint(6336, (2048,), generator=torch.Generator().manual_seed(0))
    prose = " ".join(" ".join(topics[key].split()) for key in ("objects", "execmodel", "types"))
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    return torch.tensor(tokenizer(prose[:14000], verbose=False).input_ids[:2048])


@dataclass
class Task:
    """It generates `new_tokens` from each input, or with none makes one pass."""

    title: str
    inputs: torch.Tensor
    new_tokens: int

    def on(self, model: Any, **options: Any) -> Callable[[], Any]:
        if not self.new_tokens:
            return lambda: model(self.inputs)[0]
        lengths = dict.fromkeys(("min_new_tokens", "max_new_tokens"), self.new_tokens)
        if model.config.model_type == "whisper":
            options |= {"language": "en", "force_unique_generate_call": True}
        else:
            options["attention_mask"] = torch.ones_like(self.inputs)
        return lambda: model.generate(self.inputs, do_sample=False, **lengths, **options)


def tasks_of(name: str, model: Any) -> list[Task]:
    def rows(batch: int, tokens: int) -> torch.Tensor:
        return text_of(name)[: batch * tokens].view(batch, tokens)

    if model.config.model_type == "whisper":
        return [Task(f"batch {n}", torch.randn(n, 80, 3000), NEW_TOKENS) for n in (1, 32)]
    if not model.can_generate():
        return [Task(f"batch {n}", rows(n, SENTENCE_TOKENS), 0) for n in (1, 32)]
    tasks = [Task(f"batch {n}", rows(n, PROMPT_TOKENS), NEW_TOKENS) for n in (1, 32)]
    return [*tasks, Task("prefill", rows(1, PREFILL_TOKENS), 1)]
