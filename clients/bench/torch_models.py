"""Times models from the Hugging Face hub, stock and after weftlt.torch.optimize, on the same cores.

It exits with 1 if the logits are further off than rounding, or if f32 picks other greedy tokens.
"""

import argparse
import copy
import math
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import torch
import transformers

import weftlt
import weftlt.torch

PROMPT_TOKENS = 16
NEW_TOKENS = 32
PREFILL_TOKENS = 256


def seconds(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


def decode(model: Any, prompt: torch.Tensor) -> tuple[list[int], float]:
    """Greedy tokens, and the time for each after the first."""
    output = model(prompt, use_cache=True)
    tokens = []
    start = time.perf_counter()
    for _ in range(NEW_TOKENS):
        token = output.logits[:, -1:].argmax(-1)
        tokens.append(int(token))
        output = model(token, past_key_values=output.past_key_values, use_cache=True)
    return tokens, (time.perf_counter() - start) / NEW_TOKENS


def perplexity(model: Any, text: torch.Tensor) -> float:
    return math.exp(
        statistics.mean(float(model(part, labels=part).loss) for part in text.split(512, 1))
    )


def compare(
    name: str, stock: Any, ours: Any, text: torch.Tensor, truth: torch.Tensor, rounds: int
) -> bool:
    """Prints one row, and returns whether it is within rounding of `truth`, the f32 logits."""
    prompt, prefill = text[:, :PROMPT_TOKENS], text[:, :PREFILL_TOKENS]
    errors = [
        float((model(prefill).logits.float() - truth).norm() / truth.norm())
        for model in (stock, ours)
    ]
    decodes, prefills = [], []
    for _ in range(rounds):
        (their_tokens, theirs), (our_tokens, own) = decode(stock, prompt), decode(ours, prompt)
        decodes.append((theirs / own, 1 / own))
        prefills.append(seconds(lambda: stock(prefill)) / seconds(lambda: ours(prefill)))
    speedup, rate = (statistics.median(column) for column in zip(*decodes, strict=True))
    print(
        f"  {name:14} {speedup:6.2f}x {rate:9.1f} {statistics.median(prefills):7.2f}x"
        f" {errors[0]:9.1e} {errors[1]:9.1e} {'same' if their_tokens == our_tokens else 'other':>6}"
        f" {perplexity(stock, text):9.2f} {perplexity(ours, text):9.2f}",
        flush=True,
    )
    if name == "float32":
        return errors[1] < 1e-5 and their_tokens == our_tokens
    return name != "bfloat16" or errors[1] < 1.5 * errors[0]


def run_model(name: str, rounds: int) -> bool:
    # Python's own manual is English prose that every machine has.
    prose = " ".join(" ".join(topics[key].split()) for key in ("objects", "execmodel", "types"))
    text = transformers.AutoTokenizer.from_pretrained(name)(
        prose[:12000], return_tensors="pt", verbose=False
    )
    tokens = text.input_ids[:, :2048]
    print(f"{name}, {torch.get_num_threads()} threads; errors are of the logits, against stock f32")
    print(
        "  weights         decode  tokens/s  prefill"
        "  error: stock, ours greedy  perplexity: stock, ours"
    )
    right = True
    truth = None
    for precision, formats in ((torch.float32, [None]), (torch.bfloat16, [None, "int8", "int4"])):
        stock = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=precision).eval()
        truth = stock(tokens[:, :PREFILL_TOKENS]).logits if truth is None else truth
        for dtype in formats:
            ours = weftlt.torch.optimize(copy.deepcopy(stock), dtype)
            right &= compare(
                dtype or str(precision).removeprefix("torch."), stock, ours, tokens, truth, rounds
            )
    return right


def time_a_call() -> None:
    """The whole time of the smallest call, which bounds what Python adds to the C call."""
    weight = weftlt.pack(np.ones((16, 16), np.float32))
    for name, x in (("NumPy", np.ones((1, 16), np.float32)), ("PyTorch", torch.ones(1, 16))):

        def calls(x: Any = x) -> None:
            for _ in range(2000):
                weftlt.linear(x, weight)

        each = statistics.median(seconds(calls) for _ in range(25)) / 2000
        print(
            f"a 16 x 16 linear on {name} takes {each * 1e6:.1f} us, with its C call and its output"
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models",
        nargs="*",
        default=["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"],
    )
    parser.add_argument(
        "--rounds", type=int, default=5, help="take the median of this many turns each"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", FutureWarning)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    time_a_call()
    with torch.inference_mode():
        results = [run_model(name, arguments.rounds) for name in arguments.models]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
