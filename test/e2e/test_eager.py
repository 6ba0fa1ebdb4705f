"""Eager mode agrees with graph mode, finds the op at fault and dumps tensors."""

import json
import math

import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import bert
import reference
from handwritten import ROOT, SCALARS, Bigram, train_model
from harness import (
    COGWAY,
    EXAMPLES,
    GPU,
    Run,
    launch,
    read_weights,
    refuse,
    succeed,
    train,
    write_examples,
)

WATCHED = {"mode": "eager", "stop_on_non_finite": True}
SGD = {"optimizer": "sgd", "lr": 0.1, "weight_decay": 0.1}
TRANSLATOR = {
    "model_type": "mindspore-transformer",
    "hidden_size": 16,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
    "intermediate_size": 24,
    "vocab_size": 67,
    "max_position_embeddings": 37,
}


@pytest.fixture
def job(job, dropout_model):
    return job | SGD | {"model": dropout_model, "no_shuffle": True}


def read_dump(folder, step=1):
    return load_file(folder / "dumps" / f"step-{step:09}.safetensors")


def assert_modes_agree(folder, job, tolerance=1e-5):
    eager = train(folder / "eager", **job | WATCHED)
    graph = train(folder / "graph", **job | {"target": None})
    assert len(set(graph.figures("tokens"))) > 1
    for key in ("loss", "grad_norm", "eval_loss"):
        assert eager.figures(key) == pytest.approx(graph.figures(key), rel=tolerance)
    return eager, graph


def test_it_agrees_with_graph_mode_with_dropout_on(tmp_path, job):
    eager, graph = assert_modes_agree(tmp_path, job | {"eval_data": job["data"]})
    start = read_weights(job["model"])
    reference.assert_same_updates(start, eager.weights, graph.weights, job["steps"])


@pytest.mark.usefixtures("emulated_gpu")
def test_bert_on_a_gpu_agrees_with_pruned_rows_on_a_cpu(tmp_path):
    task = "bert-pretrain"
    job = bert.list_options(task) | SGD | {"precision": "f32", "steps": 2}
    job["model"] = bert.save_model(tmp_path / "model", task, **bert.DROPOUT)
    job["data"] = write_examples(tmp_path / "a.jsonl", bert.draw_examples(task))
    assert_modes_agree(tmp_path, job | {"target": GPU})


def test_a_translator_agrees_in_fp16_and_in_micro_batches(tmp_path, job, examples):
    (tmp_path / "config.json").write_text(json.dumps(TRANSLATOR))
    ids = [example["input_ids"] for example in examples]
    pairs = [{"input_ids": a, "labels": b} for a, b in zip(ids, ids[::-1], strict=True)]
    job |= {"model": tmp_path / "config.json", "precision": "fp16"}
    job |= {"data": write_examples(tmp_path / "a.jsonl", pairs), "micro_batch_size": 3}
    assert_modes_agree(tmp_path, job | {"initial_loss_scale": 1024}, tolerance=2e-3)


@pytest.mark.parametrize("target", [None, GPU])
@pytest.mark.usefixtures("emulated_gpu")
def test_a_padded_model_with_an_infinite_mask_raises_no_alarm(tmp_path, job, target):
    text = (EXAMPLES / "dense.mlir").read_text()
    assert "-1.0e30" in text
    job["model"] = tmp_path / "dense.mlir"
    job["model"].write_text(text.replace("-1.0e30", "0xFFF0000000000000 : f64"))
    job |= {"max_length": 37, "target": target, "steps": 2}
    assert_modes_agree(tmp_path, job)


def test_the_maximum_of_nothing_raises_no_alarm(tmp_path):
    body = """
        %each = train.broadcast %a {dims = []} : (f32[]) -> f32[T - 1]
        %top = train.reduce %each {kind = "max", dims = [0]} : (f32[T - 1]) -> f32[]
        %loss = train.exp %top : f32[]"""
    options = WATCHED | {"max_length": 2, "dump": "*/reduce"}
    run = train_model(tmp_path, SCALARS[:1], body, [1], **options)
    assert [x.item() for x in read_dump(run.folder).values() if x < 0] == [-math.inf]


def locate(folder, text):
    """The place of `text` in the model, as `file:line:column`."""
    path = folder / "model.mlir"
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if text in line:
            return f"{path}:{number}:{line.index(text) + 1}"
    raise AssertionError(text)


def stop_root(folder, lengths, **options):
    """The root has an infinite slope at the third token, and no value at the fourth."""
    options = WATCHED | {"max_length": 4, "batch_size": 1, "no_shuffle": True} | options
    with pytest.raises(AssertionError) as failure:
        train_model(folder, SCALARS[:1], ROOT, lengths, steps=9, **options)
    return str(failure.value)


@pytest.mark.parametrize("target", [None, GPU])
@pytest.mark.usefixtures("emulated_gpu")
def test_it_stops_at_the_op_and_dumps_what_led_there(tmp_path, target):
    message = stop_root(tmp_path, [2, 4], dump=["*/sub", "*/sqrt"], target=target)
    assert (
        f"training stopped at step 2: train.sqrt at {locate(tmp_path, 'train.sqrt')} "
        "gave NaN at [3] of f32[4], in the entry point 'step'"
    ) in message
    assert Run(tmp_path / "run").figures("step") == [1]
    dump = {n.split("/")[-1]: x for n, x in read_dump(tmp_path / "run", 2).items()}
    assert dump["sub"].tolist() == [2, 1, 0, -1]
    assert dump["sqrt"].isnan().tolist() == [False, False, False, True]


def test_it_stops_at_an_ops_gradient(tmp_path):
    message = stop_root(tmp_path, [3])
    place = locate(tmp_path, "train.sqrt")
    assert f"the gradient of train.sqrt at {place} gave inf at [2] of f32[3]" in message


def test_in_fp16_a_gradient_stops_it_only_at_the_lowest_scale(tmp_path):
    options = {"precision": "fp16", "initial_loss_scale": 4}
    message = stop_root(tmp_path / "gradient", [3], **options)
    assert (
        "Step 1 overflows at a loss scale of 4: the gradient of train.sqrt" in message
    )
    assert "training stopped at step 3: the gradient of train.sqrt" in message
    assert "at step 1: train.sqrt" in stop_root(tmp_path / "value", [4], **options)


def test_a_built_in_model_is_located_by_module(tmp_path, job):
    name = "transformer.h.1.mlp.c_fc.weight"
    weights = read_weights(job["model"])
    weights[name][3, 4] = math.nan
    save_file(weights, tmp_path / "model.safetensors")
    naming = ["train.linear at h.1.mlp.c_fc gave NaN at [0, 4]", name]
    job |= WATCHED | {"init": tmp_path, "output": tmp_path / "run"}
    refuse(COGWAY, "train", **job, naming=[*naming, "'h.1.mlp.c_fc/linear'"])


def test_an_evaluation_stops_too(tmp_path, data):
    model = Bigram()
    model.head_bias.data[5] = math.inf
    naming = ["train.linear at", "gave inf at [0, 5]", "entry point 'eval'"]
    refuse(COGWAY, "eval", data=data, **model.save(tmp_path) | WATCHED, naming=naming)


def test_dumps_hold_pytorchs_values_at_their_real_shapes(
    tmp_path, job, model, examples
):
    patterns = ["h.0.mlp.c_fc/linear", "gradient/h.0.mlp.c_fc/linear", "gradient/tr*"]
    job |= {"model": model, "mode": "eager", "dump": patterns, "clip_norm": 0.01}
    dump = read_dump(train(tmp_path / "run", **job | {"steps": 1}).folder)

    theirs, outputs = reference.load_model(model), []
    theirs.transformer.h[0].mlp.c_fc.register_forward_hook(
        lambda _module, _inputs, y: outputs.append(y) or y.retain_grad()
    )
    reference.compute_loss(theirs, examples[:4]).backward()
    real = reference.pad([[True] * len(e["input_ids"]) for e in examples[:4]], False)
    expected = {f"gradient/{name}": w.grad for name, w in theirs.named_parameters()}
    expected |= {patterns[0]: outputs[0][real], patterns[1]: outputs[0].grad[real]}
    assert dump.keys() == expected.keys()
    for name, tensor in expected.items():
        assert dump[name].shape == tensor.shape, name
        assert (dump[name] - tensor).norm() <= 1e-4 * tensor.norm(), name


def test_dumps_of_micro_batches_in_fp16(tmp_path, data, examples):
    job = Bigram().save(tmp_path) | SGD | {"data": data, "no_shuffle": True}
    job |= {"precision": "fp16", "batch_size": 3, "micro_batch_size": 2, "lr": 0}
    run = train(tmp_path / "run", mode="eager", dump="*", dump_every=2, steps=3, **job)
    [path] = (run.folder / "dumps").iterdir()
    with safe_open(path, "pt") as file:
        assert file.metadata() == {"format": "pt", "step": "2", "loss_scale": "32768"}
    dump = read_dump(run.folder, 2)
    name = f"model.mlir:{locate(tmp_path, 'train.linear').split(':', 1)[1]}/linear"
    lengths = [len(example["input_ids"]) for example in examples[3:6]]
    assert [(x.dtype, len(x)) for x in (dump[name], dump[name + "@2"])] == [
        (torch.float16, sum(lengths[:2])),
        (torch.float16, lengths[2]),
    ]
    model = Bigram()
    model.compute_loss(examples[3:6]).backward()
    error = dump["gradient/table"] - model.table.grad
    assert error.norm() < 5e-3 * model.table.grad.norm()
    assert torch.equal(dump["updated/table"], model.table)


def test_generation_is_the_same(model):
    job = {"model": model, "precision": "f32", "prompt_ids": "5,60,7", "temperature": 0}
    eager, graph = (
        succeed(COGWAY, "generate", max_new_tokens=5, mode=mode, **job)
        for mode in ("eager", "graph")
    )
    assert eager == graph


def test_a_run_can_resume_in_the_other_mode(tmp_path, data):
    job = Bigram().save(tmp_path) | {"data": data, "precision": "f32"}
    job |= {"schedule": "constant", "output": tmp_path / "run"}
    assert launch(COGWAY, "train", steps=1, **job).returncode == 0
    assert "Resuming" in launch(COGWAY, "train", steps=2, **job | WATCHED).stderr
    assert Run(tmp_path / "run").figures("step") == [1, 2]


@pytest.mark.parametrize(
    ("options", "naming"),
    [
        ({"stop_on_non_finite": True}, ["--stop-on-non-finite", "--mode eager"]),
        ({"dump": "*"}, ["--dump", "--mode eager"]),
        ({"mode": "eager", "dump": "h.9.*"}, ["'h.9.*' matches no tensor", "wte/"]),
        ({"mode": "eager", "recompute": "layer"}, ["--recompute", "--mode graph"]),
        ({"mode": "lazy"}, ["--mode", "eager"]),
    ],
)
def test_misuse_is_refused(tmp_path, job, options, naming):
    refuse(COGWAY, "train", output=tmp_path / "run", **job | options, naming=naming)
