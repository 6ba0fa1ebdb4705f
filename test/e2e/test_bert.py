"""BERT's tasks follow transformers, and its weights go both ways between the two."""

import json
import shutil
import signal

import pytest
import torch
import transformers
from safetensors.torch import save_file
from torch.nn.functional import cross_entropy

import bert
import reference
from contest import SGD, Contest
from harness import (
    COGWAY,
    EXAMPLES,
    IGNORED,
    command,
    interrupt,
    launch,
    plan,
    read_weights,
    refuse,
    succeed,
    train,
    write_examples,
)

WIDE = {
    "hidden_size": 134,
    "num_attention_heads": 2,
    "max_position_embeddings": 150,
    "vocab_size": 1031,
}
# At an epsilon this large, the forms of Adam are far apart.
RECIPES = {
    "lamb": {"optimizer": "lamb", "adam_epsilon": 1e-3, "lr": 0.01},
    "model-garden": {
        "adam_form": "tensorflow",
        "adam_epsilon": 1e-3,
        "schedule": "model-garden",
        "warmup_steps": 4,
        "end_lr": 1e-4,
    },
}
WORDS = "bert.embeddings.word_embeddings.weight"
each_task = pytest.mark.parametrize("task", bert.TASKS)


def make_contest(folder, task, config=None, **options):
    model = bert.save_model(folder / "model", task, **config or {})
    examples = bert.draw_examples(task, **config or {})
    task_options = bert.list_options(task)
    return Contest(folder, model, examples, bert.compute_loss, task_options, options)


def make_job(folder, task, **changes):
    return bert.list_options(task) | {
        "model": bert.save_model(folder / "model", task, **changes),
        "data": write_examples(folder / "data.jsonl", bert.draw_examples(task)),
        "precision": "f32",
    }


@each_task
def test_f32(tmp_path, task):
    contest = make_contest(tmp_path, task)
    run = contest.check_f32()
    if task == "classify":
        # Under the other tasks, the tied head trains the padding token's row.
        assert torch.equal(run.weights[WORDS][0], contest.start[WORDS][0])


@each_task
def test_f32_in_micro_batches(tmp_path, task):
    make_contest(tmp_path, task, **SGD).check_f32(micro_batch_size=3)


def test_f32_with_wide_heads_and_a_bound_on_tokens(tmp_path):
    make_contest(tmp_path, "bert-pretrain", WIDE).check_f32(max_tokens=200)


@pytest.mark.parametrize("name", RECIPES)
def test_f32_recipe(tmp_path, name):
    options = RECIPES[name] | {"weight_decay": 0.3}
    make_contest(tmp_path, "bert-pretrain", **options).check_f32()


@each_task
def test_bf16_is_within_twice_the_error_of_autocast(tmp_path, task):
    make_contest(tmp_path, task).check_bf16()


def test_bf16_is_within_twice_the_error_in_each_tensor(tmp_path):
    make_contest(tmp_path, "bert-pretrain", **SGD).check_bf16()


def test_eval_reports_each_term_without_dropout(tmp_path):
    job = make_job(tmp_path, "bert-pretrain", **bert.DROPOUT)
    # An untrained model would get nothing right.
    run = train(tmp_path / "run", **job, steps=60, lr=3e-3)
    figures = json.loads(succeed(COGWAY, "eval", **job, init=run.folder))

    batch = bert.collate(bert.draw_examples("bert-pretrain"))
    output = reference.load_model(run.folder)(**batch)
    scored = batch["labels"] != IGNORED
    words = output.prediction_logits[scored], batch["labels"][scored]
    sentences = output.seq_relationship_logits, batch["next_sentence_label"]

    def measure_accuracy(logits, labels):
        return (logits.argmax(-1) == labels).double().mean()

    expected = {
        "eval_loss": output.loss,
        "eval_lm_example_loss": cross_entropy(*words),
        "eval_next_sentence_loss": cross_entropy(*sentences),
        "eval_masked_lm_accuracy": measure_accuracy(*words),
        "eval_next_sentence_accuracy": measure_accuracy(*sentences),
    }
    for key, value in expected.items():
        assert figures[key] == pytest.approx(value.item(), rel=1e-4), key
        assert figures[key] > 0


def test_the_encoder_loads_alone(tmp_path):
    job = make_job(tmp_path, "bert-pretrain")
    run = train(tmp_path / "run", **job, save_every_epoch=True)
    encoder = reference.load_model(run.folder / "encoder", transformers.BertModel)
    expected = reference.load_model(run.folder).bert.state_dict()
    torch.testing.assert_close(encoder.state_dict(), expected, rtol=0, atol=0)

    job = make_job(tmp_path / "classifier", "classify")
    tuned = train(tmp_path / "tuned", **job, init_encoder=run.folder / "encoder", lr=0)
    actual = reference.load_model(tuned.folder).bert.state_dict()
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


def test_weights_under_old_names(tmp_path):
    def rename(name):
        name = name.removeprefix("bert.").replace("LayerNorm.weight", "LayerNorm.gamma")
        return name.replace("LayerNorm.bias", "LayerNorm.beta")

    job = make_job(tmp_path, "bert-pretrain")
    old = shutil.copytree(job["model"], tmp_path / "old")
    weights = {rename(name): w for name, w in read_weights(job["model"]).items()}
    save_file(weights, old / "model.safetensors")
    run = train(tmp_path / "a", **job | {"model": old})
    assert run.bits == train(tmp_path / "b", **job).bits


def test_a_tensorflow_config(tmp_path):
    config = json.loads((EXAMPLES / "bert/base/bert_config.json").read_text())
    path = tmp_path / "bert_config.json"
    path.write_text(json.dumps(config | bert.TINY | dict.fromkeys(bert.DROPOUT, 0.0)))
    # TensorFlow's GELU is the tanh form, and it trains the padding token's row.
    meaning = {"hidden_act": "gelu_pytorch_tanh", "pad_token_id": None}
    contest = make_contest(tmp_path, "bert-pretrain", meaning)
    contest.check_f32(model=path, init=contest.model)


@pytest.mark.parametrize("size", ["base", "large"])
def test_the_example_recipes_plan(size):
    folder = EXAMPLES / "bert" / size
    config = transformers.BertConfig.from_json_file(folder / "bert_config.json")
    with torch.device("meta"):
        parameters = transformers.BertForPreTraining(config).num_parameters()
    assert plan(config=folder / "recipe.toml")["parameter_bytes"] == 4 * parameters


def test_dropout_is_the_same_across_threads_and_a_resume(tmp_path):
    job = make_job(tmp_path, "bert-pretrain", **bert.DROPOUT)
    job |= {"steps": 300, "no_shuffle": True}
    whole = train(tmp_path / "whole", **job, threads=1)
    # With the order fixed, the seed decides nothing but dropout.
    assert train(tmp_path / "other", **job, seed=1).bits != whole.bits

    folder = tmp_path / "resumed"
    arguments = command(COGWAY, "train", output=folder, **job, threads=3)
    assert interrupt(arguments, folder, 10, signal.SIGTERM) == 128 + signal.SIGTERM
    resumed = train(folder, **job, threads=2)
    assert resumed.figures("loss") == whole.figures("loss")
    assert resumed.bits == whole.bits


def test_expected_ranges_decide_the_exit_status(tmp_path):
    job = make_job(tmp_path, "bert-pretrain") | {"output": tmp_path / "run"}
    refuse(COGWAY, "train", **job, expect="top_five=0:1", naming=["top_five"])
    for bounds, status, verdict in [("0.9:", 2, "fail"), (":0.9", 0, "pass")]:
        result = launch(COGWAY, "train", **job, expect=f"masked_lm_accuracy={bounds}")
        assert result.returncode == status, result.stderr
        assert f"{verdict}: masked_lm_accuracy" in result.stderr
        reference.load_model(job["output"])
