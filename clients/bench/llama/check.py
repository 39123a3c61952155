"""Checks that llama.cpp gives the same answers with the plug-in, in little more memory."""

import concurrent.futures
import contextlib
import dataclasses
import http.client
import json
import pathlib
import re
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pydoc_data.topics import topics
from typing import Any

from .programs import Programs, lines_with

MOST_DIVERGENCE = 0.01
MOST_MEMORY = 1.2


def verdict(title: str, finding: str, passed: bool) -> bool:
    print(f"{'ok  ' if passed else 'FAIL'} {title}: {finding}", flush=True)
    return passed


def operations(programs: Programs) -> bool:
    assert programs.plugin
    device = programs.plugin.with_name("libggml-weftlt-as-device.so")
    tests = ("test", "-b", "weftLt", "-o", "MUL_MAT,MUL_MAT_ID")
    done = Programs(programs.folder, device, "GGML_BACKEND_PATH").run("test-backend-ops", *tests)
    passed, run = map(int, re.findall(r"(\d+)/(\d+) tests passed", done.stdout)[0])
    return verdict("test-backend-ops", f"{passed} of {run} pass", 0 < passed == run)


def divergence(programs: Programs, scratch: pathlib.Path, model: pathlib.Path, *more: Any) -> bool:
    text, logits = scratch / "manual.txt", scratch / "logits"
    text.write_text(" ".join(" ".join(topics[key].split()) for key in ("execmodel", "types")))
    shared = ("-m", model, "-f", text, "-c", 512, "--chunks", 4, "--kl-divergence-base", logits)
    programs.stock.run("llama-perplexity", *shared, *more)
    done = programs.run("llama-perplexity", *shared, *more, "--kl-divergence")
    mean = float(re.findall(r"Mean +KLD: +(\S+)", done.stdout + done.stderr)[0])
    title = " ".join([model.name, *map(str, more[:1])])
    return verdict(title, f"the KL divergence from stock is {mean:.5f}", mean < MOST_DIVERGENCE)


@dataclasses.dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int
    load_seconds: float = 0

    def ask(self, path: str, body: Any = None) -> Any:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.request("POST" if body else "GET", path, body and json.dumps(body))
            return json.load(connection.getresponse())

    def is_ready(self) -> bool:
        if self.process.poll() is not None:
            sys.exit(f"this failed: {self.process.args!r}")
        with contextlib.suppress(ConnectionError):
            return bool(self.ask("/health").get("status") == "ok")
        return False

    def peak_bytes(self) -> int:
        status = pathlib.Path(f"/proc/{self.process.pid}/status").read_text()
        return int(lines_with("VmHWM", status)[0].split()[1]) << 10


@contextlib.contextmanager
def serve(programs: Programs, model: pathlib.Path, *more: Any) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = ("-m", model, "--host", "127.0.0.1", "--port", port, "-c", 2048, "-np", 4, *more)
    command, start = programs.command("llama-server", *flags), time.perf_counter()
    with (
        tempfile.TemporaryFile("a+b") as log,
        subprocess.Popen(command, env=programs.environment(), stdout=log, stderr=log) as process,
    ):
        try:
            server = Server(process, port)
            while not server.is_ready():
                time.sleep(0.005)
            server.load_seconds = time.perf_counter() - start
            log.seek(0)
            if programs.plugin and b"weftLt: took" not in log.read():
                sys.exit("llama-server ran as stock")
            yield server
        finally:
            process.kill()


def answers(programs: Programs, model: pathlib.Path) -> bool:
    capitals = {"France": "Paris", "Italy": "Rome", "Japan": "Tokyo", "Spain": "Madrid"}
    with serve(programs, model) as server, concurrent.futures.ThreadPoolExecutor(4) as pool:

        def ask(country: str) -> str:
            question = {"role": "user", "content": f"What is the capital of {country}?"}
            request = {"messages": [question], "temperature": 0, "max_tokens": 12}
            reply = server.ask("/v1/chat/completions", request)
            return str(reply["choices"][0]["message"]["content"])

        replies = list(pool.map(ask, capitals))
    right = all(city in reply for city, reply in zip(capitals.values(), replies, strict=True))
    return verdict("llama-server, four requests at once", repr(replies), right)


def loading(programs: Programs, model: pathlib.Path, *more: Any) -> bool:
    def measure(which: Programs) -> tuple[float, int]:
        with serve(which, model, *more) as server:
            return server.load_seconds, server.peak_bytes()

    rounds = [(*measure(programs.stock), *measure(programs)) for _ in range(3)]
    seconds, peak, own_seconds, own_peak = map(statistics.median, zip(*rounds, strict=True))
    finding = (
        f"ready in {own_seconds / seconds:.2f} x stock's {seconds:.2f} s, "
        f"at a peak of {own_peak / peak:.2f} x its {peak / 2**20:.0f} MiB"
    )
    return verdict(" ".join([model.name, *more]), finding, own_peak < MOST_MEMORY * peak)
