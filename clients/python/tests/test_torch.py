"""`optimize`: what it packs, what it fuses, and what it must leave."""

import copy
import gc
import weakref

import pytest
import tiny
import torch
import torch.nn.functional as F
import transformers
from tiny import assert_near, logits
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import weftlt.torch
from weftlt.torch import PackedTensor, optimize


@pytest.mark.parametrize(
    ("family", "settings", "activation"),
    [
        (
            "llama",
            {"mlp_bias": True, "attention_bias": True, "tie_word_embeddings": True},
            "swiglu",
        ),
        ("llama", {"hidden_act": "gelu"}, "geglu_erf"),
        ("gemma", {}, "geglu"),
        ("phi3", {}, "swiglu"),
        ("gpt2", {}, "gelu"),
        ("t5", {"feed_forward_proj": "gated-gelu"}, "geglu"),
        ("t5", {}, "relu"),
    ],
)
def test_a_model_keeps_its_modules_its_logits_and_its_tokens(device, family, settings, activation):
    stock = tiny.language_model(family, **settings).to(device)
    model = copy.deepcopy(stock)
    modules = list(model.named_modules())
    assert optimize(model) is model and list(model.named_modules()) == modules
    assert [(name, w.shape, w.dtype, w.device) for name, w in model.named_parameters()] == [
        (name, w.shape, w.dtype, w.device) for name, w in stock.named_parameters()
    ]
    assert list(model.weftlt_report.changed.values()).count(f"feed-forward with {activation}") >= 2
    assert not model.weftlt_report.left
    assert_near(logits(model), logits(stock))
    assert torch.equal(tiny.generated(model), tiny.generated(stock))


def test_parameters_may_lie_at_odd_addresses_as_in_a_mapped_file():
    stock = tiny.language_model("gpt2")
    model = copy.deepcopy(stock)
    for weight in model.parameters():
        memory = bytearray(b"odd" + weight.detach().numpy().tobytes())
        weight.data = torch.frombuffer(memory, dtype=weight.dtype, offset=3).view(weight.shape)
    layer, x = model.transformer.h[0].mlp.c_fc, model.transformer.wpe.weight.data
    packed = weftlt.pack(layer.weight.T)
    assert_near(weftlt.linear(x, packed, layer.bias.data), layer(x))
    with pytest.raises(weftlt.Error, match="out is not aligned"):
        weftlt.swiglu(x, x, out=x)
    assert_near(logits(optimize(model)), logits(stock))


@pytest.mark.parametrize("name", ["BertModel", "ViTModel", "WhisperModel"])
def test_an_encoder_has_its_activation_fused(name):
    model, _ = tiny.find(name)
    assert "feed-forward with gelu_erf" in optimize(model).weftlt_report.changed.values()


def test_a_decode_step_runs_its_layers_and_norms_outside_pytorch():
    model = optimize(tiny.language_model("llama"))
    with torch.profiler.profile() as profile:
        logits(model)
    names = {event.key for event in profile.key_averages()}
    assert not names & {"aten::linear", "aten::mm", "aten::silu", "aten::rsqrt", "aten::neg"}
    assert not names & {"weftlt::unpack", "weftlt::linear"}


@pytest.mark.parametrize("dtype", ["bfloat16", "int8", "int4", "uint4", "fp8_e4m3", "mxfp4"])
@pytest.mark.parametrize("family", ["llama", "gpt2", "mixtral", "gpt_oss"])
def test_a_narrowed_model_computes_with_the_values_that_it_holds(device, family, dtype):
    stock = tiny.language_model(family).to(device)
    model = optimize(copy.deepcopy(stock), dtype, exact=True)
    before = logits(stock)
    stock.load_state_dict(model.state_dict())
    assert_near(logits(model), logits(stock))
    assert not torch.equal(logits(stock), before)
    assert_near(logits(stock), before, 0.5)


def test_heads_keep_more_bits_routers_stay_and_experts_are_grouped():
    model = optimize(tiny.language_model("qwen2_moe"), "int4")
    layer, report = model.model.layers[0], model.weftlt_report
    assert model.lm_head.weight.format[:2] == ("int8", 32)
    assert layer.self_attn.q_proj.weight.format.dtype == "int4"
    assert layer.mlp.experts.down_proj.format.dtype == "int4"
    assert type(layer.mlp.gate.weight) is type(layer.mlp.shared_expert_gate.weight) is nn.Parameter
    assert report.changed["model.layers.0.mlp.experts"] == "experts"
    with torch.profiler.profile() as profile:
        logits(model)
    assert "weftlt::unpack" not in {event.key for event in profile.key_averages()}

    whisper, _ = tiny.find("WhisperForConditionalGeneration")
    whisper.router = nn.Linear(64, 8)
    optimize(whisper, "int4", head_dtype="bfloat16")
    assert whisper.proj_out.weight.format.dtype == "bfloat16"
    assert type(whisper.router.weight) is nn.Parameter and "router" in whisper.weftlt_report.left


class Block(nn.Module):
    def __init__(self, activation=F.silu, limit=None):
        super().__init__()
        self.gate_proj, self.up_proj = nn.Linear(64, 96), nn.Linear(64, 96, False)
        self.down_proj = nn.Linear(96, 64)
        self.act_fn, self.limit = activation, limit
        for weight in self.parameters():
            weight.data.normal_(0, 0.02)

    def forward(self, x, residual=None):
        gate = self.gate_proj(x)
        gate = gate if self.limit is None else gate.clamp(max=self.limit)
        y = self.down_proj(self.act_fn(gate) * self.up_proj(x))
        return y if residual is None else y + residual


class OnlyForManyTokens(Block):
    def forward(self, x):
        y = self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))
        return 2 * y if x.shape[0] > 3 else y


class Counting(Block):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return self.calls * self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))


@pytest.mark.parametrize(
    "make",
    [
        lambda: Block(limit=30),
        lambda: Block(lambda z: F.silu(z).clamp(max=30)),
        lambda: Block(nn.Tanh()),
        OnlyForManyTokens,
        Counting,
    ],
)
@torch.no_grad()
def test_a_block_that_does_more_is_not_fused(make):
    stock = make()
    model = optimize(copy.deepcopy(stock))
    assert model.weftlt_report.left[""].startswith("not fused")
    for x in (torch.randn(2, 64), 500 * torch.randn(5, 64)):
        assert_near(model(x), stock(x))


@pytest.mark.parametrize(
    "change",
    [
        lambda block: setattr(block, "limit", 0.01),
        lambda block: setattr(block, "act_fn", F.relu),
        lambda block: block.up_proj.register_forward_hook(lambda _, x, y: 2 * y),
        lambda block: block.register_forward_pre_hook(lambda _, x: 2 * x[0]),
        lambda block: setattr(block.up_proj, "forward", lambda x: x.new_ones(96)),
        lambda block: setattr(block.up_proj, "bias", nn.Parameter(torch.ones(96))),
        lambda block: setattr(block.up_proj, "weight", nn.Parameter(torch.ones(96, 64))),
        lambda block: setattr(block, "down_proj", nn.Identity()),
        lambda block: block.gate_proj.bias.add_(1),
        lambda block: setattr(block.gate_proj.bias, "data", torch.ones(96)),
        lambda block: block.gate_proj.weight.mul_(2),
    ],
)
@torch.no_grad()
def test_a_later_change_to_a_fused_block_takes_effect(change):
    stock, x = Block(), torch.randn(3, 64)
    model = optimize(copy.deepcopy(stock))
    assert model.weftlt_report.changed[""] == "feed-forward with swiglu"
    assert_near(model(x), stock(x))
    change(stock), change(model)
    assert_near(model(x), stock(x))


@torch.no_grad()
def test_a_fused_block_takes_what_its_forward_takes():
    stock, x = Block(), torch.randn(3, 64)
    model = optimize(copy.deepcopy(stock))
    for args, kwargs in (((x, x), {}), ((x,), {"residual": x}), ((), {"x": x}), ((x[0],), {})):
        assert_near(model(*args, **kwargs), stock(*args, **kwargs))
    for other in (x[:0], torch.randn(64, 5).T, torch.randn(2, 3, 128)[..., ::2]):
        assert_near(model(other), stock(other))


@torch.no_grad()
def test_q_k_and_v_each_get_the_product_of_their_own_input():
    stock = tiny.language_model("llama", attention_bias=True).model.layers[0].self_attn
    for step in ("same", "another", "written", "bias"):
        model, x = optimize(copy.deepcopy(stock)), torch.randn(2, 64)
        reference = copy.deepcopy(stock)
        assert_near(model.q_proj(x), reference.q_proj(x))
        x = torch.randn(2, 64) if step == "another" else x
        x.numpy()[0, 0] += step == "written"
        for one in (model, reference):
            one.k_proj.bias += step == "bias"
        for name in ("k_proj", "v_proj", "v_proj", "q_proj"):
            assert_near(getattr(model, name)(x), getattr(reference, name)(x))


def test_the_originals_are_freed_and_the_report_says_what_was_left():
    class Scaled(nn.Linear):
        pass

    shared = nn.Linear(64, 64)
    model = nn.Sequential(
        Block(), nn.Linear(64, 64), nn.Linear(64, 64), Scaled(64, 64), shared, shared
    )
    model[1].register_forward_hook(lambda module, inputs, output: 2 * output)
    x = torch.randn(5, 64)
    expected = model(x).detach()
    original = weakref.ref(model[0].down_proj.weight)

    optimize(model, exclude=["2"])
    gc.collect()
    assert original() is None and model[4] is model[5]
    assert_near(model(x), expected)
    assert model.weftlt_report.left == {
        "1": "it has hooks",
        "2": "it is excluded",
        "3": "a Scaled may do more than a linear layer",
    }


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dtype": "int4"}, "scale|finite|NaN"),
        ({"dtype": "int3"}, "int3"),
        ({"dtype": "int4", "group_size": 33}, "33"),
        ({"head_dtype": "float64"}, "float64"),
    ],
)
def test_a_failure_changes_nothing(options, cause):
    model = tiny.language_model("llama")
    model.model.layers[1].mlp.down_proj.weight.data[0, 0] = 1e30
    state = copy.deepcopy(model.state_dict())
    with pytest.raises(weftlt.Error, match=cause):
        optimize(model, **options)
    assert not hasattr(model, "weftlt_report")
    for name, weight in model.named_parameters():
        assert type(weight) is nn.Parameter and weight.requires_grad
        assert torch.equal(weight, state[name])


def test_a_second_call_does_its_work():
    stock = tiny.language_model("llama")
    once = optimize(copy.deepcopy(stock), "int4")
    assert torch.equal(logits(optimize(optimize(stock), "int4")), logits(once))


def test_the_default_device_does_not_matter():
    model, x = Block(), torch.randn(2, 64)
    expected = model(x)
    with torch.device("meta"):
        optimize(model)
        assert optimize(Block()).weftlt_report.left["up_proj"] == "its weight is on meta"
    assert isinstance(model.up_proj.weight, PackedTensor)
    assert_near(model(x), expected)


def test_a_model_is_tied_resized_and_cast_as_a_stock_one():
    stock = tiny.language_model("llama", tie_word_embeddings=True)
    model = optimize(copy.deepcopy(stock))
    assert model.lm_head.weight is model.model.embed_tokens.weight
    for change in (
        lambda one: one.tie_weights(),
        lambda one: one.double(),
        lambda one: one.float(),
        lambda one: one.resize_token_embeddings(100),
        lambda one: one.resize_token_embeddings(140, mean_resizing=False),
    ):
        for one in (stock, model):
            torch.manual_seed(1)
            change(one)
        assert_near(logits(model), logits(stock))


def test_mamba_reads_its_heads_type_for_nothing_and_is_cast():
    class NoOperators(TorchDispatchMode):
        def __torch_dispatch__(self, function, *_, **__):
            raise AssertionError(function)

    stock = tiny.language_model("mamba")
    model = optimize(copy.deepcopy(stock))
    with NoOperators():
        assert (model.lm_head.weight.dtype, model.device) == (torch.float32, torch.device("cpu"))
    assert_near(logits(model.to(torch.bfloat16)), logits(stock.to(torch.bfloat16)), 0.03)


@torch.no_grad()
def test_pytorchs_own_transformer_layer_reads_packed_weights():
    stock, x = nn.TransformerEncoderLayer(64, 4, 96, batch_first=True).eval(), torch.randn(2, 5, 64)
    assert_near(optimize(copy.deepcopy(stock))(x), stock(x))


def test_generation_compiles_into_one_graph():
    stock = tiny.language_model("mixtral")
    config = transformers.CompileConfig(fullgraph=True, backend="aot_eager", mode=None)
    config._compile_all_devices = True
    options = {"cache_implementation": "static", "compile_config": config}
    model = optimize(copy.deepcopy(stock))
    assert torch.equal(tiny.generated(model, **options), tiny.generated(stock))
