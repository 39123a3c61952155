"""The `weftlt-pack` command that pip installs."""

import os
import pathlib
import re
import signal
import sys

from . import _native


def _fetch(given: pathlib.Path) -> pathlib.Path:
    """Downloads the model of this name, unless the name looks like a mistyped path."""
    name = str(given)
    if (
        not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name)
        or given.suffix in (".safetensors", ".json")
        or os.path.exists(given.parts[0])
    ):
        return given
    import huggingface_hub

    try:
        folder = huggingface_hub.snapshot_download(
            name,
            allow_patterns=["model*.safetensors", "model*.index.json", *_native.SIDE_FILES],
            ignore_patterns="*/*",
        )
    except Exception as error:
        cause = " ".join(str(error).split())
        print(
            f"weftlt-pack: {name} is not on this disk, and the hub did not give it: {cause}",
            file=sys.stderr,
        )
        os._exit(1)
    return pathlib.Path(folder)


def main() -> int:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run_packer([os.fsencode(argument) for argument in sys.argv[1:]], _fetch)
