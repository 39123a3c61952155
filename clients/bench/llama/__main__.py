"""Times llama.cpp as it comes and with weftLt's plug-in, in turn on the same cores."""

import argparse
import os
import pathlib
import sys
import tempfile

from . import check, speed
from .programs import Programs


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev llama", description=__doc__)
    parser.add_argument("files", nargs="*", type=pathlib.Path, help="by default, SmolLM2 in Q4_K_M")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--suite", action="store_true", help="time three models in four types")
    mode.add_argument("--check", action="store_true", help="check answers, memory and loading")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--rounds", type=int, default=3)
    for name in ("source", "programs", "models", "plugin"):
        parser.add_argument(f"--{name}", type=pathlib.Path, required=True, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if min(arguments.threads, arguments.rounds) < 1:
        parser.error("--threads and --rounds must be 1 or more")
    if arguments.files and arguments.suite:
        parser.error("--suite has its own files")
    for file in arguments.files:
        if not file.is_file():
            parser.error(f"{file} is not a file")
    return arguments


def check_own_files(
    programs: Programs, arguments: argparse.Namespace, scratch: pathlib.Path
) -> bool:
    from .files import SMOL, TYPES, Files, write_adapter

    files = Files(arguments.models, arguments.source, programs)
    models = [files.get(SMOL, kind) for kind in TYPES]
    model = files.get(SMOL, "Q8_0")
    write_adapter(model, scratch / "adapter.gguf")
    programs.stock.run("llama-gguf-split", "--split-max-tensors", 100, model, scratch / "split")
    results = [
        check.operations(programs),
        *(check.divergence(programs, scratch, each) for each in models),
        check.divergence(programs, scratch, model, "--lora", scratch / "adapter.gguf"),
        check.divergence(programs, scratch, min(scratch.glob("split-*"))),
        check.answers(programs, model),
        *(check.loading(programs, each) for each in models),
    ]
    return all(results)


def own_files(programs: Programs, arguments: argparse.Namespace) -> list[pathlib.Path]:
    from .files import NAMES, SMOL, TYPES, Files  # which needs more than Python's own modules

    files = Files(arguments.models, arguments.source, programs)
    if not arguments.suite:
        return [files.get(SMOL, "Q4_K_M")]
    return [files.get(name, kind) for name in NAMES for kind in TYPES]


def main() -> int:
    arguments = parse()
    programs = Programs(arguments.programs, arguments.plugin)
    if not arguments.check:
        models = arguments.files or own_files(programs, arguments)
        speed.report(programs, models, arguments.threads, arguments.rounds)
        print(f"\nTo use it, set LD_PRELOAD={arguments.plugin}")
        return 0
    with tempfile.TemporaryDirectory() as folder:
        scratch = pathlib.Path(folder)
        if not arguments.files:
            return 0 if check_own_files(programs, arguments, scratch) else 1
        results = [check.divergence(programs, scratch, file) for file in arguments.files]
        results += [check.loading(programs, file) for file in arguments.files]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
