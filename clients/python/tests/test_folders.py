"""Packed folders, through from_pretrained and save_pretrained."""

import json
import pathlib
import subprocess
import sys

import pytest
import tiny
import torch
import transformers
from tiny import assert_near, logits
from transformers import AutoModelForCausalLM

import weftlt.torch
from weftlt.torch import PackedTensor, WeftLtConfig

FAMILIES = ["llama", "qwen2", "phi3", "gpt2", "t5", "mixtral", "qwen2_moe", "gpt_oss"]


@pytest.fixture
def packed(program, tmp_path):
    def pack(model, *options):
        model.save_pretrained(tmp_path / "model")
        program("weftlt-pack", tmp_path / "model", f"{tmp_path}/packed/", *options)
        return tmp_path / "packed"

    return pack


def formats(model):
    weights = model.named_parameters()
    return {name: w.format for name, w in weights if isinstance(w, PackedTensor)}


def edit_config(folder, **changes):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | changes))


@pytest.mark.parametrize("dtype", ["float32", "int4"])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_way_to_pack_gives_the_same_model(packed, tmp_path, family, dtype):
    stock = tiny.language_model(family)
    kind, folder, expected = type(stock), packed(stock, "--dtype", dtype), logits(stock)
    loaded, found = kind.from_pretrained(folder, output_loading_info=True)
    assert not any(found.values())
    on_the_way = kind.from_pretrained(tmp_path / "model", quantization_config=WeftLtConfig(dtype))
    on_the_way.save_pretrained(tmp_path / "saved")
    loaded.save_pretrained(folder)  # over the file that it has mapped

    optimised = weftlt.torch.optimize(stock, dtype)
    if dtype == "float32":
        assert_near(logits(optimised), expected)
    for model in (loaded, on_the_way, *map(kind.from_pretrained, (folder, tmp_path / "saved"))):
        assert formats(model) == formats(optimised)
        assert model.weftlt_report.changed == optimised.weftlt_report.changed
        assert_near(logits(model), logits(optimised))
        assert torch.equal(tiny.generated(model), tiny.generated(optimised))


def test_a_tied_embedding_is_stored_once_and_the_weights_are_mapped(packed):
    folder = packed(tiny.language_model("llama", tie_word_embeddings=True), "--dtype", "int4")
    assert "model.embed_tokens.weight" not in weftlt.load(folder / "model.safetensors")
    model = AutoModelForCausalLM.from_pretrained(folder)
    assert model.model.embed_tokens.weight is model.lm_head.weight
    assert model.lm_head.weight.format.dtype == "int8"
    logits(model)
    lines = pathlib.Path("/proc/self/maps").read_text().splitlines()
    spans = [line.split()[0].split("-") for line in lines if str(folder) in line]
    for name in formats(model):
        address = model.get_parameter(name).codes.data_ptr()
        assert any(int(begin, 16) <= address < int(end, 16) for begin, end in spans), name


@pytest.mark.parametrize(
    ("name", "auto"),
    [
        ("BertForMaskedLM", "AutoModelForMaskedLM"),
        ("BertForMaskedLM", "AutoModel"),
        ("GPT2LMHeadModel", "AutoModel"),
        ("ViTModel", "AutoModel"),
        ("WhisperForConditionalGeneration", "AutoModelForSpeechSeq2Seq"),
    ],
)
@torch.no_grad()
def test_any_auto_class_loads_a_folder(packed, tmp_path, name, auto):
    source, inputs = tiny.find(name)
    folders = (packed(source), tmp_path / "model")
    model, stock = (getattr(transformers, auto).from_pretrained(one) for one in folders)
    assert formats(model)
    assert_near(model(**inputs)[0], stock(**inputs)[0])


def test_a_folder_loads_in_another_type_and_unpacks_after_a_save(packed, program, tmp_path):
    stock = tiny.language_model("llama")
    model = AutoModelForCausalLM.from_pretrained(packed(stock), dtype=torch.bfloat16)
    assert_near(logits(model).float(), logits(stock), 0.03)
    AutoModelForCausalLM.from_pretrained(tmp_path / "packed").save_pretrained(tmp_path / "saved")
    program("weftlt-pack", "--unpack", tmp_path / "saved", f"{tmp_path}/back/")
    assert torch.equal(
        logits(AutoModelForCausalLM.from_pretrained(tmp_path / "back")), logits(stock)
    )


def cut_short(folder):
    file = folder / "model.safetensors"
    file.write_bytes(file.read_bytes()[:-100])


@pytest.mark.parametrize(
    ("damage", "options", "cause"),
    [
        (cut_short, {}, "not a range within the file"),
        (lambda folder: edit_config(folder, intermediate_size=80), {}, "the config needs"),
        (lambda folder: edit_config(folder, vocab_size=99), {}, "the config needs"),
        (
            lambda folder: (folder / "../model/model.safetensors").replace(
                folder / "model.safetensors"
            ),
            {},
            "not written by weftlt-pack",
        ),
        (lambda folder: None, {"device_map": "meta"}, "onto the CPU, or onto one GPU"),
    ],
)
def test_a_bad_folder_is_refused_by_its_cause(packed, damage, options, cause):
    folder = packed(tiny.language_model("llama"))
    damage(folder)
    with pytest.raises(Exception, match=cause):
        AutoModelForCausalLM.from_pretrained(folder, **options)


def torchrun(*arguments):
    launcher = "-m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"
    command = [sys.executable, *launcher.split(), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_two_ranks_give_the_logits_of_one_process(program, tmp_path):
    types = weftlt._native.TYPES_THAT_ARE_CUT
    stocks = {name: tiny.language_model(name, intermediate_size=96) for name in types}
    for name, stock in stocks.items():
        stock.save_pretrained(tmp_path / "model" / name)
        program("weftlt-pack", tmp_path / "model" / name, f"{tmp_path}/{name}/", "--tp", 2)
    with pytest.raises(weftlt.Error, match="torchrun --nproc-per-node 2"):
        AutoModelForCausalLM.from_pretrained(tmp_path / "llama")

    torchrun(__file__, *(tmp_path / name for name in types))
    for name, stock in stocks.items():
        for rank in range(2):
            given, tokens = torch.load(tmp_path / name / f"{rank}.pt")
            assert_near(given, logits(stock))
            assert torch.equal(tokens, tiny.generated(stock)), name


def test_the_tensor_parallel_sample_matches_one_process():
    sample = pathlib.Path(__file__).parents[3] / "samples" / "tensor_parallel.py"
    assert "2 ranks differ from one process by" in torchrun(sample)


if __name__ == "__main__":  # one of torchrun's ranks
    for path in sys.argv[1:]:
        share = AutoModelForCausalLM.from_pretrained(path)
        results = logits(share), tiny.generated(share)
        torch.save(results, f"{path}/{torch.distributed.get_rank()}.pt")
    torch.distributed.destroy_process_group()


def test_a_folder_takes_writes_and_saves_its_parts_and_its_exactness(program, tmp_path):
    stock, kind = tiny.language_model("llama"), transformers.AutoModelForCausalLM
    stock.save_pretrained(tmp_path / "stock")
    program("weftlt-pack", tmp_path / "stock", f"{tmp_path}/packed/")
    model = kind.from_pretrained(tmp_path / "packed")
    for one in (stock, model):  # it begins at row 70 of its packed weight
        one.model.layers[0].mlp.up_proj.weight.data[3] += 1
    tiny.assert_near(tiny.logits(model), tiny.logits(stock))

    weftlt.torch.optimize(model, "int4", exact=True).save_pretrained(tmp_path / "exact")
    tiny.assert_near(tiny.logits(kind.from_pretrained(tmp_path / "exact")), tiny.logits(model))
    model.model.save_pretrained(tmp_path / "inner")
    inner = transformers.AutoModel.from_pretrained(tmp_path / "inner")
    assert torch.equal(inner.layers[1].mlp.up_proj.weight, model.model.layers[1].mlp.up_proj.weight)
    with pytest.warns(UserWarning, match="no use for 9 of the file's tensors"):
        kind.from_pretrained(tmp_path / "packed", num_hidden_layers=1)
