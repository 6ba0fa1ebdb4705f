"""The Python package, beside the command and transformers."""

import ast
import json
import re

import numpy as np
import pytest
import torch
import transformers

import cogway
import families
import harness
import reference
from harness import COGWAY, EXAMPLES, IGNORED, ROOT, Run

SMALL = {"precision": "f32", "batch_size": 4, "quiet": True}


def collate(examples):
    """Ragged lists."""
    keys = {key for example in examples for key in example}
    return {k: [e.get(k, e["input_ids"]) for e in examples] for k in keys}


def cut(examples):
    return [collate(examples[i : i + 4]) for i in range(0, len(examples), 4)]


def bits(trainer):
    weights = trainer.state_dict(numpy=True)
    return {name: weight.tobytes() for name, weight in weights.items()}


def untimed(records):
    return [{k: v for k, v in r.items() if k != "seconds"} for r in records]


@pytest.fixture(scope="module")
def command_run(tmp_path_factory, dropout_model, data):
    """A pass and a half over the data, in file order."""
    return harness.train(
        tmp_path_factory.mktemp("command") / "run",
        model=dropout_model,
        data=data,
        eval_data=data,
        precision="f32",
        batch_size=4,
        steps=9,
        warmup_steps=2,
        lr=1e-2,
        seed=3,
        no_shuffle=True,
    )


@pytest.fixture
def make(dropout_model):
    def make(**options):
        usual = SMALL | {"lr": 1e-2, "seed": 3, "warmup_steps": 2}
        return cogway.compile(dropout_model, **usual | options)

    return make


def test_steps_give_the_bits_of_the_command(
    make, command_run, examples, data, tmp_path
):
    trainer = make(steps=9)
    records = [trainer.step(batch) for batch in (cut(examples) * 2)[:9]]
    for held_out in [data, [data], cut(examples)]:
        assert {"step": 9} | trainer.evaluate(held_out) == command_run.metrics[-1]
    assert untimed(records) == untimed(command_run.metrics[:-1])
    assert trainer.steps == 9
    trainer.save(tmp_path)
    assert Run(tmp_path).bits == command_run.bits
    reference.load_model(tmp_path)
    with pytest.raises(cogway.Error, match="linear schedule has come to its end"):
        trainer.step(cut(examples)[0])


@pytest.mark.parametrize("kind", ["files", "batches"])
def test_fit_is_interrupted_and_resumes(
    make, command_run, examples, data, tmp_path, kind
):
    source = {"files": data, "batches": cut(examples)}[kind]
    options = {"eval_data": source, "steps": 9, "output": tmp_path}
    options["no_shuffle"] = True if kind == "files" else None

    def stop(figures):
        if figures["step"] in (2, 7):
            raise KeyboardInterrupt

    first, second = make(), make()
    for trainer, step in [(first, 2), (first, 7)]:
        with pytest.raises(KeyboardInterrupt):
            trainer.fit(source, callback=stop, **options)
        assert trainer.steps == step
    summary = second.fit(source, **options)
    assert summary["eval_loss"] == command_run.metrics[-1]["eval_loss"]
    assert untimed(Run(tmp_path).metrics) == untimed(command_run.metrics)
    assert Run(tmp_path).bits == command_run.bits
    # A finished run gives its weights.
    first.fit(source, **options)
    assert bits(first) == bits(second)


def test_fit_starts_anew_from_the_present_weights(make, examples, data, tmp_path):
    used, fresh = make(), make()
    used.step(cut(examples)[0])
    fresh.load_state_dict(used.state_dict())
    for trainer in used, fresh:
        assert trainer.fit(data, epochs=0.5)["total_training_steps"] == 3
    assert bits(used) == bits(fresh)

    used.fit(data, steps=1, output=tmp_path)
    with pytest.raises(cogway.Error, match="initial weights"):
        make().fit(data, steps=1, output=tmp_path)


def test_fit_on_an_iterator_ends_with_it(make, examples):
    trainer, by_hand, history = make(), make(), []
    batches = cut(examples)
    summary = trainer.fit(iter(batches), eval_data=batches, callback=history.append)
    assert summary["total_training_steps"] == 6
    assert untimed(history[:-1]) == untimed(map(by_hand.step, batches))
    assert history[-1] == {"step": 6} | by_hand.evaluate(batches)
    with pytest.raises(cogway.Error, match="ran out after step 6"):
        trainer.fit(iter(batches), steps=7)
    with pytest.raises(cogway.Error, match="within its own fit"):
        trainer.fit(batches, callback=lambda _: trainer.step(batches[0]))


def test_the_rate_without_a_length(make, examples):
    batch = cut(examples)[0]
    trainer = make()
    rates = [trainer.step(batch)["learning_rate"] for _ in range(4)]
    assert rates == [0, 5e-3, 1e-2, 1e-2]
    before = bits(trainer)
    assert trainer.step(batch, lr=0)["learning_rate"] == 0
    assert bits(trainer) == before
    with pytest.raises(cogway.Error, match="needs `steps`"):
        make(schedule="cosine").step(batch)


def test_checkpoints_resume_a_loop(make, examples, tmp_path):
    batches = cut(examples)
    first, second = make(), make()
    for batch in batches[:3]:
        first.step(batch)
    first.save_checkpoint(tmp_path)
    with pytest.raises(cogway.Error, match="has a checkpoint of step 3"):
        second.save_checkpoint(tmp_path)
    second.load_checkpoint(tmp_path)
    assert untimed([first.step(batches[3])]) == untimed([second.step(batches[3])])
    assert bits(first) == bits(second)


def test_every_form_of_a_batch_is_the_same(make, examples):
    ragged = cut(examples)[0]
    ragged["attention_mask"] = [[1] * len(row) for row in ragged["input_ids"]]
    right = {k: reference.pad(v, 0) for k, v in ragged.items()}
    left = {
        k: reference.pad([r[::-1] for r in v], 0).flip(1) for k, v in ragged.items()
    }
    forms = [
        transformers.BatchEncoding(right),
        left,
        {k: v.int().T.contiguous().T for k, v in right.items()},
        {k: np.repeat(v.numpy(), 2, 1)[:, ::2] for k, v in left.items()},
        {k: v.numpy().astype(">i2") for k, v in right.items()},
        right | {"attention_mask": right["attention_mask"].bool(), "extra": None},
        {k: [np.array(row) for row in v] for k, v in ragged.items()},
        {"input_ids": ragged["input_ids"], "label": ragged["labels"]},
    ]
    trainer = make()
    expected = trainer.evaluate(ragged)
    assert [trainer.evaluate(form) for form in forms] == [expected] * len(forms)


def test_bad_batches_change_nothing(make, examples):
    trainer, untroubled = make(), make()
    nested = []
    nested.append(nested)
    for batch, message in [
        ({}, "empty"),
        ({"input_ids": [[1], [1, 67]]}, r"row 1 of the batch: token id 67"),
        ({"input_ids": [[1] * 38]}, "38 tokens, .*`max_length`"),
        ({"input_ids": [[1, 2]] * 5}, "5 examples, .*`batch_size`"),
        ({"input_ids": [1, 2]}, "must be a list of integers"),
        ({"input_ids": np.ones((1, 2))}, "not a 64-bit integer"),
        ({"input_ids": [[2**70]]}, "over 64 bits"),
        ({"input_ids": nested}, "nested"),
        ({"input_ids": [[1, 2]], "labels": [[1, 2], [1, 2]]}, "has 2 examples"),
        ({"input_ids": [[1, 2]], "labels": [[1, -1]]}, "label -1"),
        ({"input_ids": [[1, 2]], "lables": [[1, 2]]}, "Did you mean labels"),
        ({"input_ids": [[1, 2]], "position_ids": [[0, 0]]}, "position_ids"),
        ({"input_ids": [[1] * 3], "attention_mask": [[1, 0, 1]]}, "in the middle"),
        ({"input_ids": [[1]], "attention_mask": [[0]]}, "no tokens"),
        ({"input_ids": [[object()]]}, "has a object"),
        ({"ids": [[1]]}, "input_ids"),
    ]:
        with pytest.raises(cogway.Error, match=message):
            trainer.step(batch)
    with pytest.raises(TypeError, match="mapping"):
        trainer.step([[1, 2]])
    for batch in cut(examples)[:2]:
        assert untimed([trainer.step(batch)]) == untimed([untroubled.step(batch)])
    assert bits(trainer) == bits(untroubled)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch_szie": 4}, "unknown option 'batch_szie'. Did you mean `batch_size`"),
        ({"learning_rate": 1}, "Did you mean `lr`"),
        ({"batch_size": 0}, "`batch_size`: expected an integer from 1"),
        ({"batch_size": [1, 2]}, "`batch_size`"),
        ({"precision": "bf61"}, "Did you mean bf16"),
        ({"steps": 1, "epochs": 2}, "excludes"),
        ({"momentum": 0.5}, "`momentum` is for `optimizer` momentum"),
        ({"ranks": 2}, "`ranks` takes several processes"),
        ({"servers": 1, "async_": True}, "`servers` takes several processes"),
        ({"init": "a\0b"}, "null character"),
    ],
)
def test_bad_options(make, options, message):
    with pytest.raises(cogway.Error, match=message):
        make(**options)


def test_options_of_a_call(make, dropout_model, data, tmp_path):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(
        f'model = "{dropout_model}"\nlr = 0.5\nsteps = 7\ndata = "{data}"'
    )
    trainer = cogway.compile(config=recipe, lr=np.float32(0.25), **SMALL)
    history = []
    trainer.fit(epochs=0.5, callback=history.append)
    assert [len(history), history[0]["learning_rate"]] == [3, 0.25]
    for options, message in [
        ({"batch_size": 2}, "compile option"),
        ({"threads": 1}, "settled"),
        ({"save_every": 1}, "needs `output`"),
        ({"expect": "train_loss=:0", "steps": 1}, "outside the range"),
    ]:
        with pytest.raises(cogway.Error, match=message):
            trainer.fit(**options)


@pytest.mark.parametrize(
    ("family", "task"),
    [("bert", "masked-lm"), ("t5", "translate"), ("distilbert", "classify")],
)
def test_weights_go_to_and_from_transformers(tmp_path, family, task):
    folder = families.save_model(tmp_path, family, task)
    module = reference.load_model(folder)
    examples = families.draw(task)[:4]
    trainer = cogway.compile(folder / "config.json", **SMALL)
    assert trainer.load_state_dict(module.state_dict()) == ([], [])
    trainer.step(collate(examples), lr=1e-2)
    module.load_state_dict(trainer.state_dict())
    expected = families.compute_loss(module, examples).item()
    loss = trainer.evaluate(collate(examples))["eval_loss"]
    assert loss == pytest.approx(expected, rel=1e-4)
    if task == "classify":
        labels = torch.tensor([[example["label"]] for example in examples])
        inputs = {"input_ids": collate(examples)["input_ids"]}
        assert trainer.evaluate(inputs | {"labels": labels})["eval_loss"] == loss
        scores = [list(line["scores"].values()) for line in trainer.predict(inputs)]
        logits = families.run_model(module, examples).logits
        torch.testing.assert_close(torch.tensor(scores), logits.softmax(1))
        with pytest.raises(cogway.Error, match="row 0 of the batch: label 3"):
            trainer.step({"input_ids": [[1]], "label": [3]})


def test_bad_weights_change_nothing(make):
    trainer = make()
    before = bits(trainer)
    ones = {k: torch.ones_like(v) for k, v in trainer.state_dict().items()}
    bias = "transformer.ln_f.bias"
    for weights, message in [
        (ones | {bias: torch.ones(2)}, r"has shape \[2\]"),
        (ones | {"other": torch.ones(2)}, "no parameter for other"),
        (ones | {"lm_head.weight": ones["lm_head.weight"] * 2}, "are tied"),
        ({bias: ones[bias]}, "lack"),
    ]:
        with pytest.raises(cogway.Error, match=message):
            trainer.load_state_dict(weights)
    assert bits(trainer) == before
    part = {bias: ones[bias].bfloat16(), "other": ones[bias]}
    assert trainer.load_state_dict(part, strict=False).unexpected_keys == ["other"]
    assert bits(trainer) == before | {bias: ones[bias].numpy().tobytes()}


def test_adapters(model, examples, tmp_path):
    trainer = cogway.compile(
        model, lora_rank=2, lr=0.1, **SMALL | {"precision": "bf16"}
    )
    # Frozen weights come back as they were, though they are held in 16 bits.
    assert Run(model).bits.items() <= bits(trainer).items()
    batch = cut(examples)[0]
    trainer.step(batch)
    merged = trainer.state_dict()
    module = reference.load_model(model)
    module.load_state_dict(merged)
    expected = reference.compute_loss(module, examples[:4]).item()
    assert trainer.evaluate(batch)["eval_loss"] == pytest.approx(expected, rel=1e-2)
    with pytest.raises(cogway.Error, match="would replace the model"):
        trainer.save(model)

    before = bits(trainer)
    trainer.load_state_dict(trainer.state_dict(merge=False))
    trainer.save(tmp_path / "adapters")
    assert bits(cogway.compile(tmp_path / "adapters", **SMALL)) == before
    assert not (tmp_path / "adapters" / "model.safetensors").exists()
    trainer.load_state_dict(merged)
    trainer.save(tmp_path / "whole")
    assert (
        Run(tmp_path / "whole").bits.items() <= before.items() == bits(trainer).items()
    )


def test_generation_is_that_of_transformers(make, dropout_model):
    module = reference.load_model(dropout_model)
    expected = module.generate(torch.tensor([[5, 6]]), max_new_tokens=9, pad_token_id=0)
    assert (
        make().generate([5, 6], max_new_tokens=9, temperature=0) == expected[0].tolist()
    )


def test_export_and_plan(make, dropout_model, examples, data, tmp_path):
    trainer = make()
    planned = harness.plan(model=dropout_model, precision="f32", batch_size=4)
    assert trainer.plan() == planned
    assert cogway.plan(dropout_model, batch_size=4, ranks=2)["ranks"] == 2
    for batch in cut(examples)[:2]:
        trainer.export(tmp_path / "trainer")
        assert (tmp_path / "trainer.weights").exists() == (trainer.steps > 0)
        printed = harness.succeed(tmp_path / "trainer", "eval", data=data)
        assert json.loads(printed) == trainer.evaluate(data)
        trainer.step(batch, lr=1e-2)


def test_divergence_is_an_error(make, examples):
    trainer = make()
    name = "transformer.ln_f.bias"
    trainer.load_state_dict({name: torch.full([30], torch.nan)}, strict=False)
    batch = cut(examples)[0]
    assert [trainer.step(batch)["loss"] for _ in range(4)] == [None] * 4
    with pytest.raises(cogway.Error, match=f"'{name}' is not finite"):
        trainer.step(batch)


def test_ir():
    path = EXAMPLES / "ragged.mlir"
    module = cogway.ir.load(path)
    expected = harness.succeed(harness.COGWAY_OPT, path, "--cogway-import", "--cse")
    for pipeline in ["cogway-import,cse", "builtin.module(cogway-import,cse)"]:
        assert str(module.run(pipeline)).strip() == expected.strip()
    with pytest.raises(cogway.Error, match="no-such-pass"):
        module.run("no-such-pass")
    with pytest.raises(cogway.Error, match=r"draft:2:\d+: .*train.nothing"):
        cogway.ir.parse("func.func @f() {\n train.nothing }", name="draft")
    with pytest.raises(cogway.Error, match="@model"):
        cogway.compile(cogway.ir.parse("module {}"))
    assert cogway.plan(module) == cogway.plan(path) == cogway.plan(cogway.to_ir(path))
    batch = {"input_ids": [[1, 2, 3]], "labels": [[1, IGNORED, 3]]}
    assert cogway.compile(module, **SMALL).step(batch)["tokens"] == 3


def test_the_version_and_the_stub():
    assert harness.succeed(COGWAY, "--version").split()[1] == cogway.__version__
    stub = ast.parse((ROOT / "python-bindings/cogway/_native.pyi").read_text())

    def compare(declared, bound):
        kinds = ast.ClassDef, ast.FunctionDef
        nodes = {node.name: node for node in declared.body if isinstance(node, kinds)}
        public = {name for name in vars(bound) if name[0] != "_"} - {"VERSION"}
        assert nodes.keys() - {"__init__"} == public
        for name, node in nodes.items():
            if isinstance(node, ast.ClassDef):
                compare(node, getattr(bound, name))
                continue
            member = getattr(bound, name)
            [(signature, *_)] = getattr(member, "fget", member).__nb_signature__
            arguments = [a.arg for a in node.args.args if a.arg != "self"]
            assert re.findall(r"[( ](\w+): ", signature) == arguments

    compare(stub, cogway._native)
