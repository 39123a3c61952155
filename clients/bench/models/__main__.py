"""Times models from the Hugging Face hub, stock in f32 and with weftLt, in turn on the same cores.

It exits with 1 if weftLt's f32 gives other tokens, or results further off than rounding.
"""

import argparse
import copy
import pathlib
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
import warnings
from collections.abc import Callable
from typing import Any

import huggingface_hub
import torch
import transformers

import weftlt.torch

from . import divergence
from .tasks import MOE, NAMES, Task, load, tasks_of, text_of

TYPES = ("float32", "bfloat16", "int8", "int4")


def compare(title: str, runs: dict[str, Callable[[], Any]], rounds: int) -> None:
    """Prints the median of each one's speed over the first's, in rounds of one turn each."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for turn in range(rounds + 1):
        for name, run in runs.items():
            time.sleep(0.05)  # for the last one's threads to stop spinning
            times[name].append(timeit.timeit(run, number=1))
        if sum(map(sum, times.values())) > 12 * rounds and turn > 0:
            break
    stock, *others = ((name, values[1:]) for name, values in times.items())
    ratios = (
        f"{name} {statistics.median(a / b for a, b in zip(stock[1], own, strict=True)):.2f}"
        for name, own in others
    )
    print(f"  {title:9} stock {statistics.median(stock[1]) * 1e3:7.1f} ms;", ", ".join(ratios))


def time_compiled(task: Task, stock: Any, ours: Any, rounds: int) -> None:
    config = transformers.CompileConfig(fullgraph=True, mode="default")
    config._compile_all_devices = True
    compiled = task.on(ours, cache_implementation="static", compile_config=config)
    compiled()
    compare("compiled", {"stock": task.on(stock), "int4": compiled}, rounds)


def time_first_token(name: str, scratch: pathlib.Path) -> None:
    source = pathlib.Path(huggingface_hub.hf_hub_download(name, "config.json")).parent  # as loaded
    pack = "import sys, weftlt._packer as packer; sys.exit(packer.main())"
    subprocess.check_call([sys.executable, "-c", pack, source, f"{scratch}/", "--dtype", "int4"])
    size = sum(file.stat().st_size for file in scratch.iterdir())
    for title, folder in (("stock", source), (f"a packed folder of {size >> 20} MB", scratch)):
        command = [sys.executable, "-m", f"{__package__}.first_token", str(folder)]
        runs = [map(float, subprocess.check_output(command).split()) for _ in range(3)]
        seconds, growth = map(statistics.median, zip(*runs, strict=True))
        print(
            f"  first token from {title}: {seconds:.2f} s, and {growth / 2**20:.0f} MB more memory"
        )


def run_model(name: str, arguments: argparse.Namespace, scratch: pathlib.Path) -> bool:
    print(f"{name}, {torch.get_num_threads()} threads; speeds are over stock f32")
    stock = load(name)
    shared = {id(weight): weight for weight in stock.parameters()}  # a copy may not fit in memory
    ours = {
        dtype: weftlt.torch.optimize(copy.deepcopy(stock, dict(shared)), dtype) for dtype in TYPES
    }
    peers = {}
    if arguments.peers:
        from .peers import peers_of

        peers = peers_of(name, stock, scratch / "peer")
    tasks = tasks_of(name, stock)
    for task in tasks:
        runs = {title: task.on(model) for title, model in ({"stock": stock} | ours).items()}
        runs |= {title: runner(task) for title, runner in peers.items()}
        compare(task.title, runs, arguments.rounds)

    if hasattr(stock, "lm_head") and name != MOE:
        divergence.report(stock, ours, text_of(name))
    if name == NAMES[0]:
        time_compiled(tasks[0], stock, ours["int4"], arguments.rounds)
        time_first_token(name, scratch / "packed")
    expected, given = (tasks[0].on(model)().double() for model in (stock, ours["float32"]))
    right = bool((given - expected).norm() < 1e-5 * expected.norm())
    print(f"  f32 gives {'the same' if right else 'OTHER'} results")
    return right


def time_a_call() -> None:
    """The smallest layer, beside its C call."""
    x, layer = torch.ones(1, 16), weftlt.torch.optimize(torch.nn.Linear(16, 16, bias=False))
    weight, stock = weftlt.pack(torch.ones(16, 16)), torch.nn.Linear(16, 16, bias=False)
    calls = {"weftlt.linear": lambda: weftlt.linear(x, weight), "a packed layer": lambda: layer(x)}
    for name, call in (calls | {"a stock layer": lambda: stock(x)}).items():
        each = statistics.median(timeit.repeat(call, number=2000, repeat=25)) / 2000
        print(f"at 16 x 16, {name} takes {each * 1e6:.1f} us, with its new output")


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev models", description=__doc__)
    parser.add_argument("models", nargs="*", default=NAMES, help=f"names on the hub, or {MOE}")
    parser.add_argument("--rounds", type=int, default=5, help="a slow task may get fewer")
    parser.add_argument("--peers", action="store_true", help="add CTranslate2 and ONNX Runtime")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    warnings.simplefilter("ignore", FutureWarning)
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with torch.no_grad(), tempfile.TemporaryDirectory() as scratch:
        time_a_call()
        results = [run_model(name, arguments, pathlib.Path(scratch)) for name in arguments.models]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
