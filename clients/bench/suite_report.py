"""Makes the tables and the roofline plot of the performance page from weftlt-bench --suite."""

import argparse
import json
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

Cell = dict[str, Any]

BEGIN, END = "<!-- suite -->", "<!-- end of suite -->"
PEERS = {"onednn": "oneDNN", "openblas": "OpenBLAS", "mkl": "MKL", "ggml": "ggml"}
SWEEPS = ("f32", "bf16", "f16", "int8", "int4")
LOSS = 0.97


def table(heading: Iterable[object], rows: Iterable[Iterable[object]]) -> str:
    names = list(heading)
    lines: list[Iterable[object]] = [names, ["---"] * len(names), *rows]
    return "".join("| " + " | ".join(map(str, line)) + " |\n" for line in lines)


def group(cells: list[Cell], key: Callable[[Cell], str]) -> dict[str, list[Cell]]:
    groups: dict[str, list[Cell]] = {}
    for cell in cells:
        groups.setdefault(key(cell), []).append(cell)
    return groups


def by_tokens(corner: str, rows: dict[str, list[Cell]], text: Callable[[list[Cell]], str]) -> str:
    counts = sorted({cell["n"] for cells in rows.values() for cell in cells})

    def line(name: str, cells: list[Cell]) -> list[str]:
        columns = [[cell for cell in cells if cell["n"] == count] for count in counts]
        return [name, *(text(column) if column else "" for column in columns), text(cells)]

    return table([corner, *counts, "All"], (line(*row) for row in rows.items()))


def speedup(cells: list[Cell]) -> str:
    mean = geometric_mean(cell["speedup"] for cell in cells)
    return f"**{mean:.2f}**" if mean < LOSS else f"{mean:.2f}"


def of_roof(cells: list[Cell]) -> str:
    return f"{geometric_mean(cell['of_roof'] for cell in cells):.0%}"


def setting(cell: Cell) -> str:
    return f"{cell['section']}, {cell['threads']} core{'s' * (cell['threads'] > 1)}"


def layer(cell: Cell) -> str:
    name = cell["model"] if cell["layer"] == "-" else f"{cell['model']} {cell['layer']}"
    return f"{name}, {cell['m']} x {cell['k']}" if "m" in cell else name


def over_each_peer(cells: list[Cell]) -> str:
    pairs = [
        {**cell, "speedup": cell["speedups"][peer], "peer": name}
        for peer, name in PEERS.items()
        for cell in cells
        if peer in cell["speedups"]
    ]
    rows = group(pairs, lambda cell: f"{cell['peer']}, {setting(cell)}")
    return by_tokens("Over; N =", rows, speedup)


def losses(cells: list[Cell]) -> str:
    lost = sorted((cell for cell in cells if cell["speedup"] < LOSS), key=lambda c: c["speedup"])
    rows = (
        [f"{cell['speedup']:.2f}", PEERS[cell["peer"]], setting(cell), layer(cell), cell["n"]]
        for cell in lost[:10]
    )
    summary = f"{len(lost)} of {len(cells)} cells are under {LOSS} of the fastest peer."
    if not lost:
        return summary + "\n"
    return f"{summary} The worst:\n\n" + table(["Ratio", "Peer", "Type", "Layer", "N"], rows)


def shapes(cells: list[Cell]) -> str:
    def line(kind: str, alike: list[Cell]) -> list[object]:
        worst = min(alike, key=lambda cell: cell["speedup"])
        low = sum(cell["speedup"] < 0.8 for cell in alike)
        return [kind, len(alike), speedup(alike), low, speedup([worst]), worst["layer"]]

    heading = ["Kind", "Shapes", "Mean", "Under 0.8", "Worst", "Which is M x N x K"]
    return table(heading, (line(*row) for row in group(cells, lambda cell: cell["model"]).items()))


def sizes(cells: list[Cell]) -> str:
    rows = (
        [axis.upper(), *(f"{cell[axis]}: {cell['of_roof']:.0%}" for cell in along)]
        for axis, along in group(cells, lambda cell: cell["layer"]).items()
    )
    return table(["Of peak", "Just under", "Usual", "Just over", "Twice", "Ten times"], rows)


def sections(suite: dict[str, Any]) -> Iterable[tuple[str, str]]:
    named = group(suite["results"], lambda cell: cell["section"])
    swept = [cell for name in SWEEPS for cell in named.get(name, [])]
    raced = [cell for cell in swept if "speedup" in cell]
    if raced:
        yield "Over each peer, in the geometric mean over the layers", over_each_peer(raced)
        yield "Losses", losses(raced)
    if swept:
        yield "Of the lower roof", by_tokens("N =", group(swept, setting), of_roof)
    for name in ("f32", "bf16"):
        cells = [cell for cell in raced if cell["section"] == name]
        widest = [cell for cell in cells if cell["threads"] == suite["roofs"][0]["threads"]]
        if widest:
            rows = group(widest, layer)
            yield (
                f"Each cell over its fastest peer: {setting(widest[0])}",
                by_tokens("M x K; N =", rows, speedup),
            )
    for name, title in (
        ("lossless", "bf16_lossless, over weftLt's own bf16"),
        ("block", "A SwiGLU feed-forward block, over oneDNN with post-ops"),
        ("unpacked", "Plain weights, over oneDNN on plain weights"),
    ):
        if cells := [cell for cell in named.get(name, []) if "speedup" in cell]:
            yield title, by_tokens("N =", group(cells, lambda cell: cell["type"]), speedup)
    awkward = named.get("shapes", []) + named.get("random", [])
    if cells := [cell for cell in awkward if "speedup" in cell]:
        yield "Other shapes in f32, over the faster of oneDNN and MKL", shapes(cells)
    if "sizes" in named:
        yield "One size changed from 4096 x 128 x 4096, in bf16", sizes(named["sizes"])
    for cell in named.get("tiny", [])[:1]:
        yield (
            "A tiny call",
            (
                f"16 x 1 x 16 takes {cell['us']:.2f} microseconds, with its descriptors made "
                "and freed and the heuristic asked, as PyTorch does. From a kept plan it "
                f"takes {cell['planned_us']:.2f}.\n"
            ),
        )


def markdown(suite: dict[str, Any]) -> str:
    roof = suite["roofs"][0]
    opening = (
        f"{suite['cpu']}, {roof['threads']} cores, reading {roof['gb_per_s']:.0f} GB/s; medians of "
        f"{suite['rounds']} rounds. Bold is a loss, under {LOSS}.\n"
    )
    return "\n".join([opening, *(f"### {title}\n\n{body}" for title, body in sections(suite))])


def plot(suite: dict[str, Any], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    roof = suite["roofs"][0]
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    for axes, name in zip(figure.subplots(1, 2, sharey=True), ("f32", "bf16"), strict=True):
        cells = [
            cell
            for cell in suite["results"]
            if cell["section"] == name and cell["threads"] == roof["threads"] and "speedup" in cell
        ]
        if not cells:
            continue
        intensity = [cell["gflops"] / cell["gb_per_s"] for cell in cells]
        peak = max(roof["gflops"][cell["kernel"]] for cell in cells)
        corners = [min(intensity), peak / roof["gb_per_s"], max(intensity)]
        axes.loglog(corners, [min(peak, x * roof["gb_per_s"]) for x in corners], "k", label="roof")
        theirs = [cell["gflops"] / cell["speedup"] for cell in cells]
        axes.scatter(intensity, theirs, 14, "#D55E00", marker="x", label="fastest peer")
        axes.scatter(intensity, [cell["gflops"] for cell in cells], 12, "#0072B2", label="weftLt")
        axes.set(title=f"{name}, {roof['threads']} cores", xlabel="flops per byte")
        axes.legend(loc="lower right")
    figure.axes[0].set_ylabel("GFLOP/s")
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "weftlt"}):
        figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the JSON of weftlt-bench --suite")
    parser.add_argument("--page", type=Path, help="rewrite this page, and roofline.svg beside it")
    arguments = parser.parse_args()
    try:
        suite = json.loads(arguments.results.read_bytes())
        text = markdown(suite)
        page = arguments.page.read_text() if arguments.page else ""
    except (OSError, ValueError, LookupError, TypeError) as error:
        parser.error(f"the results or the page cannot be read: {error!r}")
    if not arguments.page:
        print(text, end="")
        return
    page, count = re.subn(f"{BEGIN}.*{END}", lambda _: f"{BEGIN}\n{text}{END}", page, flags=re.S)
    if count != 1:
        parser.error(f"{arguments.page} has no part between {BEGIN} and {END}")
    plot(suite, arguments.page.with_name("roofline.svg"))
    arguments.page.write_text(page)


if __name__ == "__main__":
    main()
