"""Modules that are imported from PyTorch train as they do there, or are refused."""

import collections
import re

import pytest
import torch
import transformers
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional as F  # noqa: N812

import cogway
import harness
import modules
from cogway.importer import ModelImportError, import_module
from modules import LONGEST, SIZES, VOCABULARY, WIDTH, Function, compile_module, contest


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def count_ops(text):
    return collections.Counter(re.findall(r"= train\.(\w+)", text))


@pytest.fixture
def imports(monkeypatch):
    """The ops of each module that is imported."""
    found = []

    def spy(*given, **named):
        imported = import_module(*given, **named)
        found.append(count_ops(imported.text))
        return imported

    monkeypatch.setattr(cogway.importer, "import_module", spy)
    return found


@pytest.mark.parametrize(
    ("kind", "wanted"),
    [
        (
            modules.SmallGPT,
            {
                "attention": 2,
                "rms_norm": 2,
                "gelu": 2,
                "layer_boundary": 2,
                "transpose": 0,
            },
        ),
        (modules.Tagger, {"attention": 2, "layer_norm": 2, "cross_entropy": 1}),
        (modules.VisionTransformer, {"attention": 1, "transpose": 1}),
        (modules.Regressor, {"linear": 2, "relu": 1}),
    ],
)
def test_a_module_matches_pytorch_in_micro_batches(imports, kind, wanted):
    batches = [kind.draw(*sizes) for sizes in SIZES]
    contest(kind(), batches, example=kind.draw(1, 5), micro_batch_size=2)
    assert {op: imports[0][op] for op in wanted} == wanted


def make_transformer(family, attention):
    common = {"vocab_size": VOCABULARY, "attn_implementation": attention}
    common |= {"bos_token_id": None, "eos_token_id": None, "initializer_range": 0.2}
    common |= {"hidden_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 4}
    common |= {"max_position_embeddings": LONGEST}
    if family == "gpt2":
        rates = {"attn_pdrop": 0.0, "embd_pdrop": 0.0, "resid_pdrop": 0.0}
        return transformers.GPT2LMHeadModel(transformers.GPT2Config(**common, **rates))
    common["intermediate_size"] = 24
    if family == "bert":
        rates = {"attention_probs_dropout_prob": 0.0, "hidden_dropout_prob": 0.0}
        return transformers.BertForMaskedLM(transformers.BertConfig(**common, **rates))
    config = transformers.LlamaConfig(**common, num_key_value_heads=2)
    return transformers.LlamaForCausalLM(config)


def draw_padded(size, length):
    ids, mask = modules.draw_ids(size, length), modules.draw_padding(size, length)
    mask[0] = True
    labels = ids.masked_fill(~mask, -100)
    return {"input_ids": ids * mask, "attention_mask": mask.long(), "labels": labels}


@pytest.mark.parametrize(
    ("family", "attention", "wanted"),
    [
        ("gpt2", "eager", {"layer_norm": 3, "gelu": 1}),
        ("bert", "sdpa", {"layer_norm": 4, "gelu": 2}),
        ("llama", "sdpa", {"rms_norm": 3, "silu": 1, "rotary": 2}),
    ],
)
def test_a_transformers_model_matches_pytorch(
    tmp_path, imports, family, attention, wanted
):
    module = make_transformer(family, attention)
    # A causal model has no label to score in one token.
    batches = [draw_padded(size, max(length, 2)) for size, length in SIZES]
    trainer = contest(module, batches, max_length=LONGEST, micro_batch_size=3)
    wanted = wanted | {"attention": 1, "cross_entropy": 1, "softmax": 0, "transpose": 0}
    assert {op: imports[0][op] for op in wanted} == wanted

    trainer.save(tmp_path / "saved")
    loaded = type(module).from_pretrained(tmp_path / "saved")
    torch.testing.assert_close(loaded.state_dict(), module.state_dict(), rtol=0, atol=0)
    if attention == "eager":
        left_padded = {name: x.flip(1) for name, x in draw_padded(4, 9).items()}
        with pytest.raises(ValueError, match="hides every key from some query"):
            trainer.step(left_padded)


def test_masks_that_the_kernel_lacks_are_exact(imports):
    def loss(self, x, flags):
        length = x.shape[1]
        distance = torch.arange(length)[:, None] - torch.arange(length)
        hidden = (1.0 - flags[:, None, None, :]) * torch.finfo(torch.float32).min
        q, k, v = self.qkv(x).unflatten(-1, (3, 2, 2)).permute(2, 0, 3, 1, 4)
        # Only past the example's length does the window differ from a causal mask.
        window = (distance >= 0) & (distance < 8)
        results = [
            F.scaled_dot_product_attention(q, k, v, window),
            F.scaled_dot_product_attention(q, k, v, -0.5 * distance.abs()),
            F.scaled_dot_product_attention(
                q, k, v, (distance >= 0) | (flags > 0)[:, None, None]
            ),
            F.scaled_dot_product_attention(
                q, k[:, :1], v[:, :1], None, 0, True, enable_gqa=True
            ),
            torch.einsum(
                "bhqk,bhkd->bhqd",
                (torch.einsum("bhqd,bhkd->bhqk", q, k) + hidden).softmax(-1),
                v,
            ),
        ]
        return sum((n + 1) * y.square().mean() for n, y in enumerate(results))

    batches = [(torch.randn(*s, 3), modules.draw_padding(*s).long()) for s in SIZES[:6]]
    contest(Function(loss, qkv=nn.Linear(3, 12)), batches, max_length=LONGEST)
    assert (imports[0]["attention"], imports[0]["softmax"]) == (2, 3)


def test_dropout_is_kept_and_is_the_same_in_micro_batches():
    def loss(self, x):
        y = F.dropout(x * self.weight, 0.25, self.training)
        return y.square().mean()

    module = Function(loss, weight=nn.Parameter(torch.ones(64)))
    batch = (torch.ones(4, 50, 64),)
    whole, parts = (
        compile_module(module, batch, 0, micro_batch_size=n) for n in (4, 1)
    )
    losses = [whole.step(batch)["loss"] for _ in range(2)]
    assert losses == pytest.approx([4 / 3] * 2, rel=0.02)
    assert losses[0] != losses[1]
    assert parts.step(batch)["loss"] == pytest.approx(losses[0], rel=1e-6)
    assert whole.evaluate([batch])["eval_loss"] == pytest.approx(1)

    module = modules.SmallGPT(rate=0.1)
    text = import_module(module, module.draw(2, 5)).text
    assert len(re.findall(r"train\.(attention|dropout) .*rate = 0.1", text)) == 4
    with pytest.warns(UserWarning, match="eval mode"):
        assert "rate =" not in import_module(module.eval(), module.draw(2, 5)).text


def test_a_loss_that_mixes_examples_takes_each_batch_whole():
    def loss(self, x):
        y = self.layer(x)
        return F.cross_entropy(y @ y.T.flip(1), torch.arange(x.shape[0]))

    module = Function(loss, layer=nn.Linear(3, 4))
    batches = [(torch.randn(size, 3),) for size in (3, 4, 2)]
    contest(module, batches)
    with pytest.raises(
        cogway.Error, match=r"whole, because .*test_import.py:\d+ mixes"
    ):
        compile_module(module, batches[0], micro_batch_size=2)


@pytest.mark.parametrize(
    "mix",
    [
        lambda y: y.square().mean().sqrt(),
        lambda y: (y - y.mean(0)).square().sum(),
        lambda y: y.amax(),
        lambda y: y[0].sum(),
        lambda y: y.softmax(0)[:, 0].square().sum(),
        lambda y: y.reshape(4, -1).sum(0).square().sum(),
        lambda y: (y * (y > 0)).sum() / (y > 0).sum(),
    ],
)
def test_each_way_of_mixing_examples_is_seen(mix):
    module = Function(lambda self, x: mix(self.layer(x)), layer=nn.Linear(3, 4))
    assert "train.whole_batch" in import_module(module, torch.randn(2, 3)).text


@pytest.fixture(scope="module")
def bigram():
    def loss(self, ids, labels):
        logits = self.head(
            self.norm(self.tokens(ids)) + self.last((ids > 0).sum(1))[:, None]
        )
        return F.cross_entropy(
            logits[:, :-1].transpose(1, 2), labels[:, 1:], ignore_index=-1
        )

    torch.manual_seed(0)
    layers = {"tokens": nn.Embedding(9, 4), "last": nn.Embedding(5, 4)}
    return Function(loss, **layers, norm=nn.LayerNorm(4), head=nn.Linear(4, 7))


def test_a_batch_that_pytorch_would_refuse_is_refused(bigram):
    ids = torch.tensor([[1, 2, 3], [4, 0, 0]])
    trainer = contest(
        bigram, [(ids, ids), (ids, ids - 1)], max_length=6, micro_batch_size=1
    )
    for batch, message in [
        ((ids + 5, ids), '"input_0" has 9, which is out of range'),
        ((ids, ids + 3), '"input_1" has 7, which is out of range'),
        ((ids, ids - 100 * (ids == 0)), '"input_1" has -100, which is out of range'),
        (
            (torch.ones(1, 5).long(),) * 2,
            r"test_import.py:\d+: an index is out of range",
        ),
        ((ids + 2**32, ids), "does not fit in 32 bits"),
        ((ids / 2, ids), "has floats, but had integers"),
        ((ids, ids[:, :2]), "must always be"),
        ((ids.repeat(1, 3),) * 2, "has length 9, but max_length is 6"),
        ((ids[0], ids[0]), r"must be \[batch, length\], but is \[3\]"),
        (([[1, 2], [3]],) * 2, "padded to one length"),
        ({"input_0": ids}, r"lacks \['input_1'\]"),
        (
            {"input_0": ids, "input_1": ids, "mask": ids},
            "'mask', which was not in example",
        ),
    ]:
        with pytest.raises((ValueError, cogway.Error), match=message):
            trainer.step(batch)


def test_the_text_trains_from_files_on_several_ranks(tmp_path, bigram):
    ids = torch.tensor([[1, 2, 3], [4, 5, 0], [6, 0, 0]])
    labels = ids.masked_fill(ids == 0, -1)
    imported = import_module(bigram, (ids, labels))
    (tmp_path / "model.mlir").write_text(imported.text)
    save_file(bigram.state_dict(), tmp_path / "model.safetensors")
    rows = [
        {"input_0": x, "input_1": y}
        for x, y in zip(ids.tolist(), labels.tolist(), strict=True)
    ]
    job = {"model": tmp_path / "model.mlir", "init": tmp_path, "precision": "f32"}
    job |= {"batch_size": 3, "ranks": 2, "steps": 1, "max_length": 3}
    data = harness.write_examples(tmp_path / "even.jsonl", rows)
    run = harness.train(tmp_path / "run", data=data, **job)
    assert run.figures("loss") == pytest.approx([bigram(ids, labels).item()], rel=1e-5)

    rows[1] = {"input_0": [1], "input_1": [1]}
    data = harness.write_examples(tmp_path / "ragged.jsonl", rows)
    job |= {"data": data, "output": tmp_path / "ragged", "ranks": 1}
    harness.refuse(harness.COGWAY, "train", **job, naming=["input_0", "Pad them"])


def test_a_module_that_depends_on_its_length_keeps_the_examples():
    def loss(self, x):
        return self.layer(x).mean() * (2 if x.shape[1] % 2 else 3)

    module = Function(loss, layer=nn.Linear(3, 4))
    with pytest.warns(UserWarning, match="as long as the example, because"):
        imported = import_module(module, torch.randn(2, 6, 3))
    with pytest.raises(ValueError, match=r"must be \[batch, 6, 3\]"):
        imported.prepare(torch.randn(2, 7, 3))


def test_the_longest_length_is_the_modules_own():
    def loss(self, x):
        return (x * self.table(torch.arange(x.shape[1]) + 2)[:, 0]).sum()

    module = Function(loss, table=nn.Embedding(20, 1))
    assert import_module(module, torch.randn(2, 6)).options["max_length"] == 18
    with pytest.raises(ModelImportError, match="takes at most 18"):
        import_module(module, torch.randn(2, 6), max_length=19)


def test_the_text_does_not_depend_on_the_weights():
    batch = modules.Regressor.draw(2, 1)
    first, second = modules.Regressor(), modules.Regressor()
    nn.init.ones_(second.net[0].weight)
    assert import_module(first, batch).text == import_module(second, batch).text


def test_decay_spares_norms_and_biases_of_any_shape():
    def loss(self, x):
        return self.layer(self.norm(x)).sum() * 0

    module = Function(loss, norm=nn.LayerNorm([2, 3]), layer=nn.Linear(3, 4))
    batch = (torch.randn(2, 2, 3),)
    trainer = compile_module(module, batch, weight_decay=0.5)
    trainer.step(batch)
    before = module.state_dict()
    moved = [
        n for n, w in trainer.state_dict().items() if not torch.equal(w, before[n])
    ]
    assert moved == ["layer.weight"]


def test_unsupported_operators_are_all_listed_with_their_lines():
    def loss(self, x):
        y = torch.sort(self.layer(x)).values
        y = torch.fft.rfft(y).abs()
        torch.linalg.svdvals(y)
        y = F.max_pool1d(y, 2, ceil_mode=True)
        return y[y > 0].sum()

    with pytest.raises(ModelImportError) as raised:
        import_module(Function(loss, layer=nn.Linear(3, 8)), torch.randn(2, 3))
    found = re.findall(r"test_import.py:(\d+): aten\.(\w+)", str(raised.value))
    found = {(int(line) - loss.__code__.co_firstlineno, op) for line, op in found}
    assert found >= {(1, "sort"), (2, "fft_rfft"), (4, "max_pool1d"), (5, "index")}
    assert "svd" not in str(raised.value)
    assert "y = torch.sort(self.layer(x)).values" in str(raised.value)


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(_, x):
        return x.clone()

    @staticmethod
    def backward(_, gradient):
        return -gradient


def count_calls(self, y):
    self.norm.running_mean += 1
    return y.sum()


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda self, y: self.norm(y).sum(), "changes its running statistics"),
        (count_calls, "on 'norm.running_mean', as a step can change only"),
        (lambda _, y: Reverse.apply(y).sum(), "a backward of its own, ReverseBackward"),
        (lambda _, y: y, "must return a scalar loss"),
        (lambda _, y: (y.sum(), y.mean()), "returns 2 scalars"),
        (lambda _, y: y.sum().detach(), "depends on no parameter"),
        (lambda _, y: y.view(8).sum(), "only on batches of 2"),
        (
            lambda _, y: y.sum() * (2 if y.shape[0] > 4 else 1),
            r"test_import.py:\d+ was traced for sizes such that B <= 4",
        ),
        (
            lambda _, y: y.sum() if y.sum() > 0 else y.mean(),
            r"test_import.py:\d+: torch.export",
        ),
    ],
)
def test_what_would_differ_from_pytorch_is_refused(loss, message):
    layers = {"layer": nn.Linear(3, 4), "norm": nn.BatchNorm1d(4)}
    module = Function(lambda self, x: loss(self, self.layer(x)), **layers)
    with pytest.raises(ModelImportError, match=message):
        import_module(module, torch.randn(2, 3))


def make_regression():
    layers = {"fixed": nn.Linear(3, 4).requires_grad_(False), "head": nn.Linear(4, 1)}
    return Function(lambda self, x: self.head(self.fixed(x)).square().mean(), **layers)


def test_frozen_weights_come_back_unrounded():
    module, x = make_regression(), torch.randn(2, 3)
    trainer = cogway.compile(module, example_inputs=x, precision="bf16", quiet=True)
    trainer.step(x)
    assert torch.equal(trainer.state_dict()["fixed.weight"], module.fixed.weight)
    other = make_regression()
    trainer.load_state_dict(other.state_dict())
    assert torch.equal(trainer.state_dict()["fixed.weight"], other.fixed.weight)


def test_a_recipe_bounds_the_batch_and_cannot_replace_the_weights(tmp_path):
    module, x = make_regression(), torch.randn(2, 3)
    recipe = tmp_path / "recipe.toml"
    recipe.write_text("batch-size = 40\n")
    plan = cogway.plan(module, example_inputs=x, config=recipe, quiet=True)
    assert plan["micro_batch_size"] == 40
    with pytest.raises(cogway.Error, match="load_state_dict"):
        cogway.compile(module, example_inputs=x, init=tmp_path)


def test_a_literal_takes_sums_and_a_fair_coin_falls_both_ways():
    def loss(self, x):
        total = torch.tensor(1.0)
        total += x.new_empty(x.shape).bernoulli_(0.5).mean()
        return total + 0 * self.layer(x).mean()

    x = torch.randn(8, 500)
    module = Function(loss, layer=nn.Linear(500, 1))
    with pytest.warns(UserWarning, match="draws random numbers"):
        trainer = cogway.compile(module, example_inputs=x, quiet=True)
    assert trainer.step(x)["loss"] == pytest.approx(1.5, abs=0.04)


def test_wide_arrays_read_like_lists_and_are_checked():
    module = Function(
        lambda self, x: self.layer(x).square().mean(), layer=nn.Linear(40, 2)
    )
    x = torch.randn(3, 5, 40)
    trainer = compile_module(module, x)
    assert trainer.evaluate(x)["eval_loss"] == pytest.approx(module(x).item(), rel=1e-5)
    x[2, 4, 39] = float("inf")
    with pytest.raises(cogway.Error, match="not finite"):
        trainer.step(x)
