"""llama.cpp's own benchmarks, stock and with the plug-in in turn."""

import json
import pathlib
import statistics
import sys
from collections.abc import Iterable

from .programs import Programs, lines_with

TASKS = ("pp512", "tg128", "8 sequences")


def tokens_per_second(programs: Programs, model: pathlib.Path, threads: int) -> list[float]:
    shared = ("-m", model, "-t", threads)
    single = programs.run("llama-bench", *shared, "-p", 512, "-n", 128, "-r", 1, "-o", "json")
    batch = ("-c", 2048, "-npp", 8, "-ntg", 32, "-npl", 8, "--output-format", "jsonl")
    for _ in range(3):  # llama.cpp may exit before its logger's thread has written
        several = programs.run("llama-batched-bench", *shared, "-tb", threads, *batch)
        if lines := lines_with("speed_tg", several.stdout):
            speeds = [test["avg_ts"] for test in json.loads(single.stdout)]
            return [*speeds, json.loads(lines[0])["speed_tg"]]
    sys.exit("llama-batched-bench printed no result")


def compare(programs: Programs, model: pathlib.Path, threads: int, rounds: int) -> list[float]:
    """Prints a row, and returns the median of the rounds' ratios for each task."""
    stock, ours = [], []
    for _ in range(rounds):
        stock.append(tokens_per_second(programs.stock, model, threads))
        ours.append(tokens_per_second(programs, model, threads))
    ratios, cells = [], []
    for task in range(len(TASKS)):
        pairs = [(theirs[task], own[task]) for theirs, own in zip(stock, ours, strict=True)]
        ratios.append(statistics.median(own / theirs for theirs, own in pairs))
        cells.append(f"{ratios[-1]:.2f} ({statistics.median(pair[0] for pair in pairs):.0f})")
    print_row(model.stem, cells)
    return ratios


def print_row(title: str, cells: Iterable[str]) -> None:
    print(f"| {title:30} |", " | ".join(f"{cell:12}" for cell in cells), "|", flush=True)


def report(programs: Programs, models: list[pathlib.Path], threads: int, rounds: int) -> None:
    print(f"\nSpeed over stock with -t {threads}, and in brackets stock's tokens per second:\n")
    print_row("Model", TASKS)
    print_row("---", ["---"] * len(TASKS))
    rows = [compare(programs, model, threads, rounds) for model in models]
    if len(rows) > 1:
        means = map(statistics.geometric_mean, zip(*rows, strict=True))
        print_row("Geometric mean", (f"{mean:.2f}" for mean in means))
