"""The table of models, against the modules of every architecture that transformers can build."""

import collections
import copy
import json
import math
import re

import architectures
import pytest
import torch
import transformers
from architectures import EXPERTS, is_linear
from torch import nn
from transformers.core_model_loading import revert_weight_conversion

from weftlt.torch._survey import roles_of

QUICK = [
    "BartForConditionalGeneration",
    "BertForMaskedLM",
    "BloomForCausalLM",
    "CTRLLMHeadModel",
    "GPT2LMHeadModel",
    "GptOssForCausalLM",
    "GraniteMoeForCausalLM",
    "HunYuanMoEV1ForCausalLM",
    "LlamaModel",
    "MusicgenForCausalLM",
    "NemotronHForCausalLM",
    "OpenAIPrivacyFilterModel",
    "WhisperForConditionalGeneration",
]
GATE, UP = 2.0, 3.0


def write_hollow(folder, model, stored):
    """A checkpoint whose data is a hole in the file."""
    header, size = {}, 0
    for name, entry in stored.items():
        end = size + 2 * entry.tensor.numel()
        dtype = "F16" if entry.tensor.is_floating_point() else "I16"
        header[name] = {"dtype": dtype, "shape": entry.tensor.shape, "data_offsets": [size, end]}
        size = end
    text = json.dumps(header).encode()
    with open(folder / "model.safetensors", "wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(file.tell() + size)
    model.config.to_json_file(folder / "config.json")


def listed(program, folder, *options):
    """By name: M, K, experts, type and gate."""
    lines = program("weftlt-pack", "--list", folder, "--dtype", "int4", *options).splitlines()
    rows = [line.split() for line in lines[1:-1]]
    return {row[0]: (*map(int, row[1:4]), row[4].split("/")[0], row[6]) for row in rows}


def routers_of(model):
    """The modules that choose experts, or weigh a shared one."""
    found = set()
    for name, module in model.named_modules():
        small = getattr(module, "out_features", 0) in (1, EXPERTS) and "expert" in name[-12:]
        if re.search("Router|Gating$|MoE?Gate", type(module).__name__) or small:
            found |= set(module.modules())
        elif is_linear(module) and (module.weight.shape[0] == EXPERTS or name.endswith("router")):
            found.add(module)
    return found


def heads_of(model):
    head = model.get_output_embeddings()
    heads = set(head.modules()) if isinstance(head, nn.Module) else set()
    pattern = r"(lm_head|lm_heads\.\d+|cls\.predictions\.decoder)$"
    named = {module for name, module in model.named_modules() if re.search(pattern, name)}
    return set(filter(is_matmul, heads | named))


def is_matmul(module):
    return is_linear(module) or type(module).__name__ == "QuantLinear"


def is_turned(entry):
    """Whether the checkpoint has the transpose of the parameter."""
    own = getattr(entry.module, entry.parameter.rpartition(".")[2]).shape[-2:]
    return own != entry.tensor.shape[-2:] == own[::-1]


def stack_of(model, name, entry):
    """M, K and the gate of a stored stack, by saving a small one whose rows are marked."""
    module, leaf = entry.module, entry.parameter.rpartition(".")[2]
    transposed = getattr(module, "is_transposed", type(module).__name__ == "Llama4TextExperts")
    gated = leaf == "gate_up_proj" or entry.parameter.endswith("mlp.input_linear.weight")
    rows = [GATE, GATE, GATE, UP, UP, UP]
    if not getattr(module, "is_concatenated", True):
        rows = [GATE, UP] * 3
    marked = torch.tensor(rows)[None, :, None].expand(EXPERTS, 6, 4)
    marked = (marked.mT if transposed else marked).contiguous()
    state = {entry.parameter: marked}
    if entry.parameter.endswith(("experts.gate_proj", "experts.up_proj")):
        stem = entry.parameter.rpartition(".")[0]
        state = {f"{stem}.gate_proj": marked * 0 + GATE, f"{stem}.up_proj": marked * 0 + UP}
    saved = revert_weight_conversion(model, state)[name]
    order = (saved if saved.shape[-1] == 4 else saved.mT)[0, :, 0].tolist()
    shape = entry.tensor.shape[1:][:: -1 if transposed != is_turned(entry) else 1]
    if len(set(order)) == 1 or not (gated or len(order) == 12):
        return (*shape, "-")
    assert order[0] == GATE
    return (*shape, "gate_up" if order[1] == GATE else "interleaved")


def expected_rows(model, stored):
    routers, heads, rows = routers_of(model), heads_of(model), {}
    for name, entry in stored.items():
        module, shape = entry.module, entry.tensor.shape
        in_experts = "Experts" in type(module).__name__
        if module in routers or 0 in shape:
            continue
        if in_experts and len(shape) == 3:
            m, k, gate = stack_of(model, name, entry)
            rows[name.removesuffix(".weight") + ".weight"] = (m, k, shape[0], "int4", gate)
        elif (
            len(shape) == 2
            and name.split(".")[-1] == "weight"
            and (in_experts or is_matmul(module))
        ):
            turned = type(module).__name__ == "Conv1D" or (not in_experts and is_turned(entry))
            rows[name] = (
                *shape[:: -1 if turned else 1],
                1,
                "int8" if module in heads else "int4",
                "-",
            )

    stacks = collections.defaultdict(list)
    for name in rows:
        stacks[re.sub(r"experts\.\d+\.(?!weight)", "experts.", name)].append(name)
    for stack, names in stacks.items():
        if len(names) > 1 and len({rows[name] for name in names}) == 1:
            m, k, _, *rest = [rows.pop(name) for name in names][0]
            rows[stack] = (m, k, len(names), *rest)
    return rows


def tied_head(model, stored):
    """Its outermost head, if the checkpoint leaves it out."""
    heads = heads_of(model)
    rows = [
        (user, (*entry.tensor.shape, 1, "int8", "-"))
        for entry in stored.values()
        for user in entry.tied_to
        if entry.tensor.ndim == 2
        and model.get_submodule(user.rpartition(".")[0]) in heads
        and "lm_heads" not in user
    ]
    return dict(sorted(rows, key=lambda row: len(row[0]))[:1])


class Reached(Exception):
    pass


class NoAdapters(nn.Module):
    def __getitem__(self, index):
        return lambda x: 0


def inner_value(block, outputs):
    """What a block passes to its last layer, if its first layers give these constants."""

    def reach(x):
        raise Reached(float(x.flatten()[0]))

    block = copy.copy(block)
    block._modules = dict(block._modules)
    block._buffers = {leaf: torch.zeros(()) for leaf in block._buffers}
    block._parameters = {leaf: torch.ones(()) for leaf in block._parameters}
    for leaf, child in block._modules.items():
        if isinstance(child, nn.ModuleList):  # Zamba2's adapters
            block._modules[leaf], block.layer_dic = NoAdapters(), {None: 0}
        elif leaf in outputs or (child is not None and list(child.parameters())):
            stub = block._modules[leaf] = copy.copy(child)
            stub.forward = reach if is_linear(child) else lambda x, *_: x
            if leaf in outputs:
                stub.forward = lambda *_, leaf=leaf: torch.tensor([[outputs[leaf]]])
    with pytest.raises(Reached) as reached:
        block.eval()(torch.ones(1, 1, 2))
    return reached.value.args[0]


def check_gates(model, stored, joined):
    """A block is linear in its up projection, and not in its gate."""
    seen = set()
    for name, row in joined.items():
        if row[4] == "-" or row[2] > 1:
            continue
        stem, leaf, _ = ("." + name).rsplit(".", 2)
        halves = {"gate_up_proj": ("gate_proj", "up_proj"), "w13": ("w1", "w3")}
        halves = (
            [name]
            if name in stored
            else [f"{stem}.{half}.weight"[1:] for half in halves.get(leaf, ("wi_0", "wi_1"))]
        )
        if not all(is_linear(stored[h].module) for h in halves):
            continue
        paths = [stored[half].parameter.split(".")[:-1] for half in halves]
        block, leaves = model.get_submodule(".".join(paths[0][:-1])), [path[-1] for path in paths]
        if type(block) in seen:
            continue
        seen.add(type(block))

        def value(gate, up, block=block, leaves=leaves):
            if len(set(leaves)) == 1:
                return inner_value(block, {leaves[0]: [gate, up]})
            return inner_value(block, {leaves[0]: [gate] * 2, leaves[1]: [up] * 2})

        steps = [value(-0.5, up) for up in (-1.0, 0.0, 1.0)]
        assert math.isclose(steps[0] + steps[2], 2 * steps[1], abs_tol=1e-6), name


def check(name, program, folder):
    model = architectures.build(name)
    if model is None:
        return False
    stored = architectures.stored_tensors(model)
    write_hollow(folder, model, stored)
    # check_gates() holds the gate of each single matrix against what its block computes.
    rows = listed(program, folder, "--no-join")
    rows |= {name: (*row[:4], "-") for name, row in rows.items() if row[2] == 1}
    assert rows == expected_rows(model, stored) | tied_head(model, stored)
    check_gates(model, stored, listed(program, folder))

    roles = roles_of(model)
    layers = {name: module for name, module in model.named_modules() if is_linear(module)}
    for role, real in (("head", heads_of(model)), ("router", routers_of(model))):
        assert {name for name, layer in layers.items() if roles.get(layer) == role} == {
            name for name, layer in layers.items() if layer in real
        }
    return True


@pytest.mark.parametrize("name", QUICK)
def test_the_table_agrees_with_the_real_modules(name, program, tmp_path):
    if not hasattr(transformers, name):
        pytest.skip("this release of transformers lacks it")
    assert check(name, program, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("name", architectures.class_names())
def test_every_architecture(name, program, tmp_path):
    if not check(name, program, tmp_path):
        pytest.skip("transformers cannot build it from its default config")
