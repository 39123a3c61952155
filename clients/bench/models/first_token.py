"""Loads a model in a process of its own, and prints the seconds to its first token and the growth
of the process's peak memory in bytes."""

import gc
import pathlib
import re
import sys
import time

import torch
import transformers

import weftlt.torch  # noqa: F401


def resident(field: str) -> int:
    status = pathlib.Path("/proc/self/status").read_text()
    return int(re.findall(field + r":\s*(\d+)", status)[0]) << 10


def generate(model: transformers.PreTrainedModel) -> None:
    model.generate(torch.arange(10, 26)[None], max_new_tokens=1, do_sample=False)


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    # A tiny model first, so that neither figure counts the code that is imported and paged in.
    config = transformers.AutoConfig.from_pretrained(sys.argv[1])
    tiny = type(config)(num_hidden_layers=1, hidden_size=96, num_attention_heads=2, vocab_size=99)
    generate(transformers.AutoModelForCausalLM.from_config(tiny))
    gc.collect()

    before, start = resident("VmRSS"), time.perf_counter()
    generate(transformers.AutoModelForCausalLM.from_pretrained(sys.argv[1], dtype=torch.float32))
    print(time.perf_counter() - start, resident("VmHWM") - before)
