"""check.py PTX_FOLDER PTXAS ARCHITECTURE

Makes machine code of the kernels' PTX as nvcc would, and holds it to what can be counted without a
GPU. A count is of instructions issued, and says nothing certain about speed.
"""

import importlib.metadata
import pathlib
import re
import subprocess
import sys
import tempfile

import sass

HOT = ("decode", "decode_widened", "decode_fp8", "pipelined", "hopper")
NVDISASM = next(
    file.locate()
    for file in importlib.metadata.files("nvidia-cuda-nvdisasm")
    if file.name == "nvdisasm"
)

failures = []


def hold(what, count, most):
    print(f"{what}: {count:.4g}, of at most {most}")
    if count > most:
        failures.append(what)


def assemble(ptx, ptxas, architecture):
    """Returns ptxas's report, and the listing if the kernels are hot."""
    with tempfile.NamedTemporaryFile() as cubin:
        command = [ptxas, f"-arch=sm_{architecture}", "--fmad=false", "-v", ptx, "-o", cubin.name]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        if ptx.stem not in HOT:
            return done.stderr, ""
        return done.stderr, subprocess.check_output([NVDISASM, "-c", cubin.name], text=True)


def check_report(name, report):
    frames = re.findall(r"properties for (\S+)\n\s+(\d+) bytes stack frame", report)
    assert frames
    # The interpreter of composed epilogues keeps its values in local memory by design.
    spills = [int(size) for kernel, size in frames if "ComposedProblem" not in kernel]
    hold(f"{name}: bytes of local memory", max(spills), 0)
    hold(f"{name}: serialised wgmma", len(re.findall("serializ|Performance Loss", report)), 0)
    if name == "hopper":
        others = set(re.findall(r"Used (\d+) registers", report)) - {"168"}
        hold(
            "hopper: kernels that start with other than setmaxnreg's 168 registers", len(others), 0
        )


def count_hopper(kernels):
    kernel = kernels["Pairs, 256, Problem"]
    hold("hopper: the producer, for a stage", kernel.shortest_round(("UTMALDG", 2)), 40)
    # A thread has 128 outputs of a tile, and finishes 16 in a round.
    relu = [("FADD", 16), ("FSEL", 16), ("STSM", 2), ("STG.E.128", 2)]
    one_round = kernel.shortest_round(("STSM", 2), ("STG.E.128", 2), *relu[:2])
    step = kernel.shortest_round(("HGMMA", 4))
    tile = kernel.shortest_round(("HGMMA", 4), (r"LDG?\.E\.U16", 2), *relu)
    outside_the_steps = tile - step + 7 * one_round
    hold("hopper: a bias, ReLU and the next tile, for an output", outside_the_steps / 128, 12)


def count_decode(kernels):
    loads = [("LDGDEPBAR", 1), (r"HADD2\.F32", 4), (r"LDG\.E\.U16", 4)]
    step = kernels["WidenedNibbles, 8, Problem"].shortest_round(
        *loads, ("HMMA.*BF16", 16), ("LDGSTS", 8)
    )
    hold("decode: int4 in groups of 32, by 8 bf16 tokens, for 2 KiB", step, 350)


def count_pipelined(kernels):
    step = kernels["Pairs, Problem"].shortest_round(("DEPBAR.LE", 1), ("HMMA", 64))
    hold("pipelined: the aligned loop, for an HMMA", step / 64, 2.5)


def main(folder, ptxas, architecture):
    counters = {
        "80": {"pipelined": count_pipelined},
        "90": {"hopper": count_hopper, "decode_widened": count_decode},
    }.get(architecture, {})
    for ptx in sorted(pathlib.Path(folder).glob("*.ptx")):
        name = ptx.stem
        if (name == "hopper" and architecture != "90") or (
            name not in HOT and architecture != "80"
        ):
            continue
        own = {"hopper": "90a", "decode_fp8": max(int(architecture), 89)}.get(name, architecture)
        report, listing = assemble(ptx, ptxas, own)
        if name not in HOT:
            continue
        check_report(name, report)
        hold(f"{name}: loads that could pass a wait", ptx.read_text().count("ld.global.nc"), 0)
        if name in counters:
            counters.pop(name)(sass.kernels(listing))
    assert not counters, f"there is no PTX of {list(counters)}"
    return "\n".join(["Too many:", *failures]) if failures else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
