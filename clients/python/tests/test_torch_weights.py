"""A packed weight behaves as the tensor that it replaced."""

import copy
import io
import pickle

import peft
import pytest
import safetensors.torch
import tiny
import torch
from test_torch import Block
from tiny import assert_near, logits
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx

import weftlt.torch
from weftlt.torch import PackedTensor, optimize


def pair(stock, dtype=None):
    """The stock model with the values that an optimised copy holds, and that copy."""
    model = optimize(copy.deepcopy(stock), dtype, exact=True)
    stock.load_state_dict(model.state_dict())
    return stock, model


def add_through_data(weight):
    weight.data += 1e-3


def assign_to_data(weight):
    weight.data = weight.data + 1e-3


def set_a_row(weight):
    weight[3] = 0.123


@pytest.mark.parametrize("dtype", [None, "bfloat16", "int4"])
@pytest.mark.parametrize(
    "write",
    [
        add_through_data,
        assign_to_data,
        set_a_row,
        lambda weight: weight.copy_(torch.eye(96, 64)),
        lambda weight: weight.T[2:5].mul_(1.001),
        lambda weight: weight.view(-1)[7:99].zero_(),
        lambda weight: torch.add(weight, 1e-3, out=weight),
        lambda weight: torch._foreach_add_([weight], 1e-3),
        lambda weight: nn.init.constant_(weight, 0.3),
    ],
)
@torch.no_grad()
def test_a_write_takes_effect(write, dtype):
    (stock, model), x = pair(Block(), dtype), torch.randn(3, 64)
    model(x)
    for one in (stock, model):
        write(one.up_proj.weight)
    assert torch.equal(model.up_proj.weight, stock.up_proj.weight)
    assert torch.equal(model.gate_proj.weight, stock.gate_proj.weight)
    assert_near(model(x), stock(x))


def test_a_write_that_would_be_lost_raises():
    weight = optimize(Block()).up_proj.weight
    with pytest.raises(ValueError, match="read-only"):
        weight.numpy()[0] = 1
    with pytest.raises(weftlt.Error, match="packed weight"):
        weight.t_()
    with pytest.raises(weftlt.Error, match="packed weight"):
        weftlt.swiglu(weight, weight, out=weight)


@pytest.mark.parametrize("dtype", [None, "int4"])
@pytest.mark.parametrize("family", ["llama", "gpt2", "mixtral"])
def test_the_input_and_the_other_parameters_get_their_true_gradients(family, dtype):
    gradients = []
    for model in pair(tiny.language_model(family), dtype):
        x = torch.linspace(-1, 1, 640).view(2, 5, 64).requires_grad_()
        model(inputs_embeds=x).logits.square().sum().backward()
        vectors = [one.grad for one in model.parameters() if one.ndim == 1]
        gradients.append([x.grad, torch.cat(vectors)])
    for expected, given in zip(*gradients, strict=True):
        assert_near(given, expected)


def test_asking_for_the_weights_gradient_is_an_error():
    model = optimize(Block()).requires_grad_()
    with pytest.raises(RuntimeError, match="a packed weight has no gradient"):
        model(torch.randn(2, 64)).sum().backward()


@pytest.mark.parametrize("dtype", [None, "int4"])
@pytest.mark.parametrize("family", ["llama", "gpt2"])
@pytest.mark.parametrize("adapter_first", [False, True])
@pytest.mark.parametrize("safe_merge", [False, True])
def test_lora_runs_trains_and_merges(family, dtype, adapter_first, safe_merge):
    def adapted(model):
        torch.manual_seed(1)
        options = {"init_lora_weights": False, "fan_in_fan_out": family == "gpt2"}
        return peft.get_peft_model(model, peft.LoraConfig(target_modules="all-linear", **options))

    base = tiny.language_model(family)
    if adapter_first:
        stock, model = pair(adapted(base).eval(), dtype)
    else:
        stock, model = (adapted(one).eval() for one in pair(base, dtype))
    expected = logits(stock)
    assert_near(logits(model), expected)

    tokens = torch.arange(3, 9)[None]
    for one in (stock, model):
        one(tokens, labels=tokens).loss.backward()
    gradients = (
        torch.cat([w.grad.flatten() for name, w in one.named_parameters() if "lora" in name])
        for one in (model, stock)
    )
    assert_near(*gradients)

    with model.disable_adapter():
        assert (logits(model) - expected).norm() > 0.01 * expected.norm()
    merged = model.merge_and_unload(safe_merge=safe_merge)
    assert_near(logits(merged), expected)
    assert sum(isinstance(weight, PackedTensor) for weight in merged.parameters()) > 8


def test_autocast_gives_its_type():
    (stock, model), x = pair(Block()), torch.randn(3, 64)
    with torch.autocast("cpu", torch.bfloat16), torch.no_grad():
        assert_near(model(x), stock(x), 0.02)
        assert_near(*map(logits, pair(tiny.language_model("gpt2"))), 0.02)


@pytest.mark.parametrize("dtype", [None, "int8"])
@pytest.mark.parametrize(
    "trace",
    [
        lambda model, x: make_fx(model)(x),
        lambda model, x: torch.export.export(model, (x,)).module(),
        lambda model, x: torch.fx.symbolic_trace(nn.Sequential(model.up_proj, model.down_proj)),
        lambda model, x: torch.vmap(model),
    ],
)
@torch.no_grad()
def test_a_traced_model_gives_the_eager_result(trace, dtype):
    (stock, model), x, other = pair(Block(), dtype), torch.randn(3, 64), torch.randn(3, 64)
    assert_near(trace(model, x)(other), trace(stock, x)(other))


@pytest.mark.parametrize("dtype", [None, "uint4"])
@torch.no_grad()
def test_torch_compile_makes_one_graph_that_sees_a_write(device, dtype):
    model = optimize(Block().to(device), dtype, exact=True)

    def function(x):
        return torch.ops.weftlt.permute(torch.ops.weftlt.swiglu(model(x), x), [1, 0], 2.0)

    backend = "inductor" if dtype else "aot_eager"
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend=backend)
    for tokens in (3, 5):
        x = torch.randn(tokens, 64, device=device)
        assert_near(compiled(x), function(x))
    model.down_proj.weight.mul_(1.1)
    assert_near(compiled(x), function(x))


def test_inference_mode():
    stock, model = pair(tiny.language_model("gpt2"))
    with torch.inference_mode():
        assert_near(logits(model), logits(stock))
        assert_near(logits(optimize(copy.deepcopy(stock))), logits(stock))
        x = torch.randn(2, 64)
        assert_near(x @ model.lm_head.weight.T, x @ stock.lm_head.weight.T)


def through_torch_save(thing, **options):
    file = io.BytesIO()
    torch.save(thing, file)
    return torch.load(io.BytesIO(file.getvalue()), **options)


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.deepcopy,
        lambda model: pickle.loads(pickle.dumps(model)),
        lambda model: through_torch_save(model, weights_only=False),
    ],
)
def test_a_copy_is_packed_and_has_weights_of_its_own(duplicate):
    model = optimize(tiny.language_model("llama"), "int4")
    expected, twin = logits(model), duplicate(model)
    model.model.layers[0].mlp.up_proj.weight.zero_()
    assert torch.equal(logits(twin), expected) and not torch.equal(logits(model), expected)
    assert twin.model.layers[0].mlp.up_proj.weight.format.dtype == "int4"


@pytest.mark.parametrize("assign", [False, True])
def test_a_state_brings_its_own_format(assign):
    source = optimize(tiny.language_model("llama"), "int4")
    model = optimize(tiny.language_model("llama"), "int8")
    model.load_state_dict(through_torch_save(source.state_dict()), assign=assign)
    assert model.model.layers[0].mlp.up_proj.weight.format.dtype == "int4"
    assert torch.equal(logits(model), logits(source))


@pytest.mark.parametrize("assign", [False, True])
def test_safetensors_has_the_values(assign):
    stock, source = pair(tiny.language_model("llama"), "int4")
    state = safetensors.torch.load(safetensors.torch.save(source.state_dict()))
    assert all(torch.equal(state[name], value) for name, value in stock.state_dict().items())
    model = optimize(tiny.language_model("llama"))
    model.load_state_dict(state, assign=assign)
    assert_near(logits(model), logits(stock))


@pytest.mark.parametrize("family", ["llama", "gpt2", "mixtral"])
def test_save_pretrained_writes_an_ordinary_checkpoint(family, tmp_path):
    stock, model = pair(tiny.language_model(family), "int8")
    model.save_pretrained(tmp_path)
    assert torch.equal(logits(type(stock).from_pretrained(tmp_path)), logits(stock))


def test_the_packages_own_layers_are_copied_saved_cast_and_differentiated():
    block, other = Block(), Block()
    mlp, blank = (
        weftlt.torch.GatedMLP(b.gate_proj, b.up_proj, b.down_proj, dtype=dtype)
        for b, dtype in ((block, "int8"), (other, "float16"))
    )
    x = torch.randn(3, 64)
    y = mlp(x)
    assert_near(y, block(x), 0.02)
    blank.load_state_dict(mlp.state_dict())
    assert torch.equal(blank(x), y) and torch.equal(copy.deepcopy(mlp)(x), y)
    x.requires_grad_()
    assert_near(*(torch.autograd.grad(one(x).sum(), x)[0] for one in (mlp, block)), 0.02)
    assert_near(mlp.bfloat16()(x.detach().bfloat16()).float(), y, 0.02)


def test_the_fake_operator_has_the_real_ones_type():
    layer = weftlt.torch.Linear(torch.randn(8, 32), dtype="int8")
    x = torch.ones(2, 32, dtype=torch.int8)
    traced = torch.compile(lambda x: layer(x).dtype, backend="eager", fullgraph=True)
    assert traced(x) == layer(x).dtype == torch.float32


class Attention(torch.nn.Module):
    def __init__(self, bias):
        super().__init__()
        for name, rows in (("q_proj", 64), ("k_proj", 32), ("v_proj", 21)):
            self.add_module(name, torch.nn.Linear(64, rows, bias=bias))

    def forward(self, x, memory):
        return self.v_proj(memory), self.q_proj(x), self.k_proj(memory)


@pytest.mark.parametrize(("dtype", "bias"), [("uint4", False), (None, True)])
@torch.no_grad()
def test_compiled_layers_are_joined_where_they_share_an_input(dtype, bias):
    model, other = (optimize(Attention(bias), dtype, exact=True) for _ in range(2))
    x, memory = torch.randn(2, 2, 3, 64)
    for function, matmuls in ((lambda: model(x, x), 1), (lambda: model(x, memory), 2)):
        compiled = torch.compile(function, fullgraph=True)
        compiled()
        with torch.profiler.profile() as profile:
            results = compiled()
        assert sum(event.name == "weftlt::linear" for event in profile.events()) == matmuls
        for given, expected in zip(results, function(), strict=True):
            assert_near(given, expected)
            assert given.is_contiguous()
    model.k_proj.weight = other.k_proj.weight  # the same rows of other bytes
    assert_near(compiled()[2], function()[2])


@torch.no_grad()
def test_a_view_of_itself_or_a_new_class_takes_effect():
    class Doubled(nn.Linear):
        def forward(self, x):
            return 2 * super().forward(x)

    x, (stock, model) = torch.randn(2, 64), pair(nn.Linear(64, 64, bias=False))
    own = weftlt.torch.Linear(stock)
    for change in (lambda data: data.t(), lambda data: data[31:]):
        for layer in (stock, model, own):
            layer(x)
            layer.weight.data = change(layer.weight.data)
        assert_near(model(x), stock(x))
        assert_near(own(x), stock(x))
    stock, model = pair(nn.Linear(64, 64))
    stock.__class__ = model.__class__ = Doubled
    assert_near(model(x), stock(x))


@torch.no_grad()
def test_rows_that_begin_inside_a_panel_are_read_and_written():
    stock, model = pair(nn.Linear(8, 40))
    rows = model.weight[5:].clone()
    assert torch.equal(rows[0], stock.weight[5])
    rows[1] = 0
    assert torch.equal(rows.dense(), stock.weight[5:].index_fill(0, torch.tensor(1), 0))
    model.weight.unsafe_chunk(2)[0].zero_()
    assert not model.weight[:20].any()


@torch.no_grad()
def test_an_activation_in_place_is_not_dropped():
    class InPlace(nn.Sequential):
        def forward(self, x):
            hidden = self.a(x)
            self.activation(hidden)
            return self.b(hidden)

    block, x = InPlace(), torch.randn(2, 8)
    block.a, block.activation, block.b = nn.Linear(8, 8), nn.ReLU(inplace=True), nn.Linear(8, 8)
    stock, model = pair(block)
    assert_near(model(x), stock(x))


def test_forward_derivatives_and_function_transforms():
    (stock, model), (x, tangent) = pair(nn.Linear(64, 64)), torch.randn(2, 3, 64)
    for derivative in (
        lambda layer: torch.func.jvp(layer, (x,), (tangent,))[1],
        lambda layer: torch.func.grad(lambda x: layer(x).square().sum())(x),
    ):
        assert_near(derivative(model), derivative(stock))


def test_a_cast_while_a_result_is_alive():
    model = optimize(tiny.language_model("gpt2"))
    result = model(torch.arange(3, 9)[None])
    assert {weight.dtype for weight in model.bfloat16().parameters()} == {torch.bfloat16}
    assert result.logits.requires_grad


def test_a_prompt_encoder_still_trains():
    config = peft.PromptEncoderConfig(task_type="CAUSAL_LM", num_virtual_tokens=2)
    model = optimize(peft.get_peft_model(tiny.language_model("llama"), config))
    assert all(weight.requires_grad for weight in model.prompt_encoder.parameters())


@torch.no_grad()
def test_a_quantised_weight_stays_packed_when_compiled_under_autocast():
    layer = optimize(nn.Linear(64, 64), "int4", exact=True)
    compiled, x = torch.compile(lambda x: layer(x), backend="aot_eager"), torch.randn(2, 64)
    with torch.autocast("cpu"):
        assert_near(compiled(x), layer(x), 0.02)
        with torch.profiler.profile() as profile:
            compiled(x)
    assert {event.name for event in profile.events() if "weftlt" in event.name} == {
        "weftlt::linear"
    }
