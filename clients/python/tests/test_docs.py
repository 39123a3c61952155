"""Every block of C, C++ or Python in the README and the docs is built and run."""

import os
import pathlib
import re
import subprocess

import pytest
import tiny
import torch
import transformers
from safetensors.torch import save_file

import weftlt

ROOT = pathlib.Path(__file__).parents[3]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# What the fragments take as given. A block with a main() stands alone.
GIVEN = {
    "c": """#include <weftlt/weftlt.h>
        int main(void) {
          weftLtExpr_t expr; weftLtNode_t z, terms[2], sum; weftLtMatmulDesc_t desc;
          weftLtMatmulDescCreate(&desc, WEFTLT_COMPUTE_32F, WEFTLT_R_32F);
          %s
          return *weftLtGetLastErrorMessage() != 0;
        }""",
    "cpp": """#include <vector>
        #include <weftlt/weftlt.hpp>
        int main() {
          const int m = 8, n = 2, k = 4;
          std::vector<float> weight(m * k, 1), x(n * k, 1), y(n * m);
          %s
          return y[0] > 0 ? 0 : 1;
        }""",
}


def blocks(*languages):
    return [
        pytest.param(language, code, id=f"{page.stem}-{language}")
        for page in PAGES
        for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.S | re.M)
        if language in languages
    ]


@pytest.mark.parametrize(("language", "code"), blocks("c", "cpp"))
def test_native_code_runs(language, code, tmp_path):
    source = tmp_path / f"block.{language}"
    source.write_text(code if "main(" in code else GIVEN[language] % code)
    libraries = pathlib.Path(os.environ["WEFTLT_BIN"], "../lib")
    compiler = ["cc", "-std=c99"] if language == "c" else ["c++", "-std=c++20"]
    flags = [f"-I{ROOT}/library/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lweftlt"]
    subprocess.run([*compiler, "-Werror", source, *flags, "-o", tmp_path / "block"], check=True)
    subprocess.run([tmp_path / "block"], check=True)


@pytest.mark.parametrize(("language", "code"), blocks("python"))
def test_python_code_runs(language, code, program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = (f"model.layers.0.mlp.{half}_proj.weight" for half in ("gate", "up"))
    save_file({name: torch.randn(32, 64) for name in names}, "model.safetensors")
    tiny.language_model("llama").save_pretrained("model")
    program("weftlt-pack", "model", "packed/")
    program("weftlt-pack", "model.safetensors", "packed.safetensors")
    given = {
        "weftlt": __import__("weftlt.torch"),
        "AutoModelForCausalLM": transformers.AutoModelForCausalLM,
        "model": torch.nn.Sequential(torch.nn.Linear(64, 8)),
        "weight": torch.randn(64, 64),
        "experts": weftlt.pack(torch.randn(2, 64, 64)),
        "counts": torch.tensor([1, 3], dtype=torch.int32),
        **{name: torch.randn(64) for name in ("bias", "scale")},
        **{name: torch.randn(2, 2, 64) for name in ("x", "residual", "gate", "up")},
    }
    exec(code, given)


def test_every_link_leads_to_a_file():
    for page in PAGES:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
