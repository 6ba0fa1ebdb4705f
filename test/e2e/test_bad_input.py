"""Bad input ends with a status from 1 to 125 and a message that names the cause."""

import json
import platform
import shutil

import pytest

import reference
from harness import COGWAY, EXAMPLES, refuse, succeed


@pytest.fixture
def refuse_training(tmp_path, job):
    def check(*naming, **changes):
        output = tmp_path / "run"
        refuse(COGWAY, "train", output=output, naming=naming, **job | changes)
        assert not (output / "model.safetensors").exists()

    return check


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n"model_type": "gpt2",\n"n_embd": }', "config.json:3"),
        ("", "config.json"),
        ("[]", "object"),
        ("{}", "model_type"),
        ('{"model_type": "mamba"}', "mamba"),
    ],
)
def test_malformed_config(tmp_path, refuse_training, text, cause):
    config = tmp_path / "config.json"
    config.write_text(text)
    refuse_training(config, cause, model=config)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("n_embd", "wide"),
        ("n_embd", 30.5),
        ("n_head", 0),
        ("n_head", 7),
        ("n_layer", -1),
        ("vocab_size", 2**63),
        ("resid_pdrop", 1.5),
        ("layer_norm_epsilon", -1),
        ("activation_function", "maxout"),
        ("add_cross_attention", True),
    ],
)
def test_bad_config_value(tmp_path, refuse_training, key, value):
    config = reference.save_config(tmp_path)
    config.write_text(json.dumps(json.loads(config.read_text()) | {key: value}))
    refuse_training(config, key, model=config)


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ("train.silu", "train.swiglu", "train.swiglu"),
        ("train.silu %opening", "train.silu %closing", "undeclared SSA value"),
        ("heads = 4", "heads = 5", "5 heads do not divide"),
        ("rate = 0.1", "rat = 0.1", '"rat"'),
        ("@model", "@network", "@model"),
        ('"input_ids"', '"tokens"', "tokens"),
        ('"loss"', '"cost"', "loss"),
        ('"1.gain"', '"0.gain"', "0.gain"),
        (' {train.input = "labels"}', "", "train.input"),
        ("i32[T]>", "f32[T]>", "i32"),
    ],
)
def test_malformed_mlir(tmp_path, refuse_training, right, wrong, cause):
    path = tmp_path / "model.mlir"
    path.write_text((EXAMPLES / "ragged.mlir").read_text().replace(right, wrong))
    refuse_training(path, cause, model=path, max_length=64)


def test_an_mlir_error_names_its_line(tmp_path, refuse_training):
    path = tmp_path / "model.mlir"
    path.write_text("\n\nfunc.func @model(%x: f32[8]) {")
    refuse_training(f"{path}:3:", model=path)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ({"input_ids": [1, 67]}, "token id 67"),
        ({"input_ids": [-1, 2]}, "token id -1"),
        ({"input_ids": [1, 2], "labels": [1, 67]}, "label 67"),
        ({"input_ids": [1, 2], "labels": [1]}, '"labels" has length 1'),
        ({"input_ids": [1] * 38}, "38 tokens"),
        ({"tokens": [1, 2]}, "input_ids"),
    ],
    ids=str,
)
def test_bad_example(tmp_path, refuse_training, line, cause):
    data = tmp_path / "data.jsonl"
    data.write_text('{"input_ids": [1, 2]}\n' + json.dumps(line))
    refuse_training(f"{data}:2", cause, data=data)


def test_a_byte_outside_the_vocabulary(tmp_path, refuse_training):
    data = tmp_path / "data.txt"
    data.write_text("AB\nAz")
    refuse_training(f"{data}:2", "byte 122", data=data)


@pytest.mark.parametrize("kept", [0, 5, 100, -1])
def test_truncated_weights(tmp_path, refuse_training, model, kept):
    weights = shutil.copytree(model, tmp_path / "model") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:kept])
    refuse_training(weights, "truncated", model=weights.parent)


def test_weights_of_another_model(tmp_path, refuse_training):
    other = reference.save_model(tmp_path / "other", n_embd=33)
    refuse_training(other, "has shape", init=other)


def test_pickled_weights(tmp_path, refuse_training):
    folder = reference.save_config(tmp_path / "model").parent
    (folder / "pytorch_model.bin").write_bytes(b"PK")
    refuse_training("pytorch_model.bin", "save_pretrained", model=folder)


@pytest.mark.parametrize(
    ("option", "value", "cause"),
    [
        ("model", "nowhere/config.json", "nowhere/config.json"),
        ("data", "nothing.txt", "nothing.txt"),
        ("precision", "f8", "f8"),
        ("optimizer", "newton", "newton"),
        ("target", "abacus", "abacus"),
        ("batch_size", 0, "--batch-size"),
        ("max_length", 38, "37"),
        ("lr", "nan", "--lr"),
    ],
)
def test_bad_option(refuse_training, option, value, cause):
    refuse_training(cause, **{option: value})


def test_bad_recipe(tmp_path, refuse_training):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text("seed = 1\nlearning-rate = 0.1\n")
    refuse_training(f"{recipe}:2", "learning-rate", config=recipe)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="AArch64 has one level")
@pytest.mark.parametrize(
    ("target", "cpu", "lacks"),
    [("znver4", "Haswell", "avx512bf16"), ("haswell", "Nehalem", "x86-64-v3")],
)
def test_a_binary_for_another_cpu(tmp_path, model, data, target, cpu, lacks):
    # The host itself may be able to run every target.
    trainer = tmp_path / "trainer"
    succeed(COGWAY, "compile", "-o", trainer, model=model, target=target, batch_size=4)
    emulated = ["qemu-x86_64", "-cpu", cpu, trainer, "train"]
    refuse(*emulated, data=data, output=tmp_path / "run", naming=[target, lacks])


def test_a_damaged_binary(tmp_path, model, data):
    trainer = tmp_path / "trainer"
    succeed(COGWAY, "compile", "-o", trainer, model=model, batch_size=4)
    contents = bytearray(trainer.read_bytes())
    contents[-1000] ^= 1
    trainer.write_bytes(contents)
    refuse(trainer, "train", data=data, output=tmp_path / "run", naming=["damaged"])
