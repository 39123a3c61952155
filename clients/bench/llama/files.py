"""The GGUF files that are timed, each made once."""

import dataclasses
import os
import pathlib
import sys
from collections.abc import Iterator

import gguf
import huggingface_hub
import ml_dtypes
import numpy

from .programs import Programs, run

SMOL = "SmolLM2-135M-Instruct"
TYPES = ("Q4_K_M", "Q4_0", "Q8_0", "BF16")
LAYERS = 2
HEAD_WIDTH = 128


@dataclasses.dataclass(frozen=True)
class Widths:
    """A model's own. The vocabulary is cut as the layers are, so the head keeps its share."""

    architecture: str
    layers: int
    vocabulary: int
    width: int
    inner: int
    heads: int
    kv_heads: int
    experts: int = 0
    experts_used: int = 0

    @property
    def cut_vocabulary(self) -> int:
        return round(self.vocabulary * LAYERS / self.layers / 64) * 64

    def tensors(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        ends = (self.cut_vocabulary, self.width)
        yield from {"token_embd": ends, "output": ends, "output_norm": (self.width,)}.items()
        stack, suffix = ((self.experts,), "_exps") if self.experts else ((), "")
        shapes = {
            "attn_norm": (self.width,),
            "attn_q": (self.heads * HEAD_WIDTH, self.width),
            "attn_k": (self.kv_heads * HEAD_WIDTH, self.width),
            "attn_v": (self.kv_heads * HEAD_WIDTH, self.width),
            "attn_output": (self.width, self.heads * HEAD_WIDTH),
            "ffn_norm": (self.width,),
            f"ffn_gate{suffix}": (*stack, self.inner, self.width),
            f"ffn_up{suffix}": (*stack, self.inner, self.width),
            f"ffn_down{suffix}": (*stack, self.width, self.inner),
        }
        if self.experts:
            shapes |= {"attn_q_norm": (HEAD_WIDTH,), "attn_k_norm": (HEAD_WIDTH,)}
            shapes |= {"ffn_gate_inp": (self.experts, self.width)}
        for layer in range(LAYERS):
            yield from ((f"blk.{layer}.{name}", shape) for name, shape in shapes.items())


RANDOM = {
    "Llama-3-8B": Widths("llama", 32, 128256, 4096, 14336, 32, 8),
    "Qwen3-30B-A3B": Widths("qwen3moe", 48, 151936, 2048, 768, 32, 4, 128, 8),
}
NAMES = (SMOL, *RANDOM)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def write_random(widths: Widths, path: pathlib.Path) -> None:
    writer = gguf.GGUFWriter(path, widths.architecture)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(widths.cut_vocabulary)
    writer.add_block_count(LAYERS)
    writer.add_context_length(8192)
    writer.add_embedding_length(widths.width)
    writer.add_feed_forward_length(widths.inner)
    writer.add_head_count(widths.heads)
    writer.add_head_count_kv(widths.kv_heads)
    writer.add_key_length(HEAD_WIDTH)
    writer.add_value_length(HEAD_WIDTH)
    writer.add_layer_norm_rms_eps(1e-5)
    if widths.experts:
        writer.add_expert_count(widths.experts)
        writer.add_expert_used_count(widths.experts_used)
        writer.add_expert_feed_forward_length(widths.inner)
    random = numpy.random.default_rng(0)
    for name, shape in widths.tensors():
        values = random.standard_normal(shape, numpy.float32)
        # Large embeddings keep the tokens apart, so that they go to different experts.
        values *= 4 if name == "token_embd" else shape[-1] ** -0.5
        if len(shape) == 1 or name.endswith("gate_inp"):
            writer.add_tensor(f"{name}.weight", values + (len(shape) == 1))
        else:
            halves = values.astype(ml_dtypes.bfloat16).view(numpy.uint8)
            writer.add_tensor(f"{name}.weight", halves, raw_dtype=gguf.GGMLQuantizationType.BF16)
    finish(writer)


def write_adapter(model: pathlib.Path, path: pathlib.Path) -> None:
    """A random LoRA of rank 16, for each matrix in the layers of a Llama."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, 16)
    random = numpy.random.default_rng(0)
    for tensor in gguf.GGUFReader(model).tensors:
        if tensor.name.startswith("blk.") and len(tensor.shape) == 2:
            k, m = map(int, tensor.shape)
            for part, shape in (("a", (16, k)), ("b", (m, 16))):
                values = 0.05 * random.standard_normal(shape, numpy.float32)
                writer.add_tensor(f"{tensor.name}.lora_{part}", values)
    finish(writer)


@dataclasses.dataclass(frozen=True)
class Files:
    folder: pathlib.Path
    source: pathlib.Path
    programs: Programs

    def get(self, name: str, kind: str) -> pathlib.Path:
        path = self.folder / f"{name}-{kind}.gguf"
        if path.exists():
            return path
        self.folder.mkdir(parents=True, exist_ok=True)
        part = path.with_suffix(".part")
        print(f"making {path.name}", file=sys.stderr)
        if kind != "BF16":
            self.programs.stock.run("llama-quantize", self.get(name, "BF16"), part, kind)
        elif name in RANDOM:
            write_random(RANDOM[name], part)
        else:
            for file in (
                "config.json",
                "tokenizer.json",
                "tokenizer_config.json",
                "model.safetensors",
            ):
                saved = os.path.dirname(
                    huggingface_hub.hf_hub_download(f"HuggingFaceTB/{name}", file)
                )
            converter = [sys.executable, str(self.source / "convert_hf_to_gguf.py")]
            run([*converter, saved, "--outtype", "bf16", "--outfile", str(part)])
        return part.rename(path)
