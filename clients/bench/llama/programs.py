"""llama.cpp's programs, run as they come and with the plug-in."""

import dataclasses
import os
import pathlib
import subprocess
import sys


@dataclasses.dataclass(frozen=True)
class Programs:
    folder: pathlib.Path
    plugin: pathlib.Path | None = None

    @property
    def stock(self) -> "Programs":
        return Programs(self.folder)

    def command(self, name: str, *arguments: object) -> list[str]:
        return [str(self.folder / name), *map(str, arguments)]

    def environment(self) -> dict[str, str]:
        others = {name: value for name, value in os.environ.items() if name != "GGML_BACKEND_PATH"}
        return others | ({"GGML_BACKEND_PATH": str(self.plugin)} if self.plugin else {})

    def run(self, name: str, *arguments: object) -> subprocess.CompletedProcess[str]:
        done = run(self.command(name, *arguments), self.environment())
        if self.plugin and (off := lines_with("weftLt: off", done.stderr)):
            sys.exit(off[0])
        return done


def run(
    command: list[str], environment: dict[str, str] | None = None
) -> subprocess.CompletedProcess[str]:
    """Shows the program's output only if it fails."""
    done = subprocess.run(command, env=environment, capture_output=True, errors="replace")
    if done.returncode != 0:
        sys.exit(f"{done.stdout[-3000:]}{done.stderr[-3000:]}\nthis failed: {' '.join(command)}")
    return done


def lines_with(part: str, text: str) -> list[str]:
    return [line for line in text.splitlines() if part in line]
