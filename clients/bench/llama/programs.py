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
    variable: str = "LD_PRELOAD"

    @property
    def stock(self) -> "Programs":
        return Programs(self.folder)

    def command(self, name: str, *arguments: object) -> list[str]:
        return [str(self.folder / name), *map(str, arguments)]

    def environment(self) -> dict[str, str]:
        variables = ("GGML_BACKEND_PATH", "LD_PRELOAD")
        others = {name: value for name, value in os.environ.items() if name not in variables}
        return others | ({self.variable: str(self.plugin)} if self.plugin else {})

    def run(self, name: str, *arguments: object) -> subprocess.CompletedProcess[str]:
        done = run(self.command(name, *arguments), self.environment())
        if self.variable == "LD_PRELOAD" and self.plugin and "weftLt: took" not in done.stderr:
            sys.exit("\n".join([*lines_with("weftLt:", done.stderr), f"{name} ran as stock"]))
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
