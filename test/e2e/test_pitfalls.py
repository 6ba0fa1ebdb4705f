"""Mistakes that well-known trainers have shipped."""

import math
import shutil

import pytest
import torch
from safetensors.torch import save_file

import reference
from handwritten import PLAIN_SGD, ROOT, SCALARS, SLOPES, Bigram, train_model
from harness import (
    COGWAY,
    IGNORED,
    draw_examples,
    read_weights,
    refuse,
    train,
    write_examples,
)

each_precision = pytest.mark.parametrize("precision", ["f32", "bf16", "fp16"])
each_mixed_precision = pytest.mark.parametrize("precision", ["bf16", "fp16"])


def test_unequal_micro_batches_give_the_gradient_of_the_whole(tmp_path):
    # With dropout on, this also shows that masks do not depend on the division.
    model = reference.save_model(tmp_path / "m", n_positions=101, **reference.DROPOUT)
    data = write_examples(tmp_path / "data.jsonl", draw_examples([11, 101], 67))
    job = PLAIN_SGD | {"model": model, "data": data, "precision": "f32", "lr": 0.1}
    whole, parts = (
        train(tmp_path / str(size), batch_size=2, micro_batch_size=size, steps=2, **job)
        for size in (2, 1)
    )
    for key in ("loss", "grad_norm"):
        assert parts.figures(key) == pytest.approx(whole.figures(key), rel=1e-5)
    reference.assert_same_updates(read_weights(model), parts.weights, whole.weights, 2)


@each_precision
@pytest.mark.parametrize(
    "example",
    [{"input_ids": [1, 2, 3], "labels": [IGNORED] * 3}, {"input_ids": [1]}],
    ids=["unscored", "one-token"],
)
def test_with_nothing_to_score_only_decay_acts(tmp_path, job, example, precision):
    job |= {"steps": 1, "lr": 0.5, "weight_decay": 0.1, "precision": precision}
    job["data"] = write_examples(tmp_path / "data.jsonl", [example] * 4)
    run = train(tmp_path / "run", **job)
    (step,) = run.metrics
    assert (step["loss"], step["grad_norm"], step["skipped"]) == (0, 0, False)
    after = run.weights
    for name, weight in read_weights(job["model"]).items():
        if weight.dim() == 1:
            assert torch.equal(after[name], weight), name
        else:
            torch.testing.assert_close(after[name], weight * 0.95, rtol=1e-6, atol=0)


def test_decay_goes_by_role_and_not_by_spelling(tmp_path):
    parameters = [
        ("bias", "2, 2", ""),
        ("weight", "2", ""),
        ("spared", "2, 2", ", train.decay = false"),
        ("decayed", "2", ", train.decay = true"),
    ]
    body = """
        %0 = train.linear %weight, %bias, %decayed
            : (f32[2], f32[2, 2], f32[2]) -> f32[2]
        %1 = train.linear %0, %spared : (f32[2], f32[2, 2]) -> f32[2]
        %2 = train.reduce %1 {kind = "sum", dims = [0]} : (f32[2]) -> f32[]
        %loss = train.sub %2, %2 : f32[]"""
    run = train_model(tmp_path, parameters, body, lr=1, weight_decay=0.25)
    values = {name: weight.unique().item() for name, weight in run.weights.items()}
    assert values == {"bias": 0.75, "weight": 1, "spared": 1, "decayed": 0.75}


def test_label_smoothing_shifts_labels_exactly_once(tmp_path, job):
    job |= Bigram().save(tmp_path)
    none, tiny, some = (
        train(tmp_path / str(share), label_smoothing=share, **job).figures("loss")
        for share in (0, 1e-9, 0.1)
    )
    assert tiny == pytest.approx(none, rel=1e-6)
    assert some != pytest.approx(none, rel=1e-4)


@pytest.mark.parametrize(
    "options",
    [{}, {"precision": "fp16", "initial_loss_scale": 1024}],
    ids=["f32", "fp16"],
)
def test_clipping_follows_accumulation_and_unscaling(tmp_path, options):
    options = options | {"micro_batch_size": 1, "lr": 1, "clip_norm": 1}
    run = train_model(tmp_path, SCALARS, SLOPES, [2] * 4, **options)
    assert run.figures("grad_norm") == pytest.approx([5])
    assert [1 - run.weights[n].item() for n in "ab"] == pytest.approx([0.6, 0.8], 1e-5)


@each_mixed_precision
@pytest.mark.parametrize(
    "options",
    [
        {"steps": 100, "lr": 1e-4 / 4},
        {"lengths": [2] * 1024, "micro_batch_size": 1, "lr": 1e-2 / 4},
    ],
    ids=["small-steps", "many-micro-batches"],
)
def test_no_update_is_rounded_away(tmp_path, options, precision):
    run = train_model(tmp_path, SCALARS, SLOPES, precision=precision, **options)
    assert 1 - run.weights["b"].item() == pytest.approx(0.01, rel=1e-3)


@pytest.mark.parametrize("transposed", [False, True], ids=["plain", "transposed"])
def test_dropout_keeps_its_rate_and_neighbours_are_independent(tmp_path, transposed):
    # Token i reads row i of the table, so one step of SGD prints the mask on it.
    source = "%back" if transposed else "%rows"
    body = f"""
        %rows = train.gather %table, %ids : (f32[200, 200], i32[T]) -> f32[T, 200]
        %turned = train.transpose %rows {{dims = [1, 0]}} : (f32[T, 200]) -> f32[200, T]
        %same = train.relu %turned : f32[200, T]
        %back = train.transpose %same {{dims = [1, 0]}} : (f32[200, T]) -> f32[T, 200]
        %kept = train.dropout {source}, %keys {{rate = 0.25}}
            : (f32[T, 200], i32[T]) -> f32[T, 200]
        %loss = train.reduce %kept {{kind = "sum", dims = [0, 1]}}
            : (f32[T, 200]) -> f32[]"""
    run = train_model(tmp_path, [("table", "200, 200", "")], body, [200], lr=0.75)
    change = 1 - run.weights["table"]
    mask = change.round()
    torch.testing.assert_close(change, mask, rtol=0, atol=1e-4)
    # The forward pass drew the same mask as the backward pass.
    assert run.figures("loss") == pytest.approx([mask.sum().item() / 0.75], rel=1e-4)

    four_sigmas = 4 / math.sqrt(mask.numel())
    standard = (mask - 0.75) / math.sqrt(0.75 * 0.25)
    assert abs(standard.mean()) < four_sigmas
    for dim in (0, 1):
        assert abs((standard * standard.roll(1, dim)).mean()) < four_sigmas


def test_each_step_and_example_has_its_own_mask(tmp_path, job, dropout_model, examples):
    job |= {"model": dropout_model, "lr": 0}
    losses = []
    for copies in (1, 2):
        job["data"] = write_examples(tmp_path / "data.jsonl", examples[:1] * copies)
        losses += train(tmp_path / str(copies), **job).figures("loss")
    assert len({round(loss, 5) for loss in losses}) == len(losses) == 6


@each_mixed_precision
def test_norm_statistics_stay_f32(tmp_path, job, precision):
    job["model"] = shutil.copytree(job["model"], tmp_path / "model")
    weights = read_weights(job["model"])
    weights["transformer.wpe.weight"] += 8000
    save_file(weights, job["model"] / "model.safetensors")
    exact, mixed = (
        train(tmp_path / name, **job | {"precision": name}).figures("loss")
        for name in ("f32", precision)
    )
    assert mixed == pytest.approx(exact, rel=5e-3)


@pytest.mark.parametrize("level", [0.0, 8000.0])
def test_the_norm_of_f16_values_is_finite(tmp_path, level):
    # In f16, this epsilon is 0 and the square of 8,000 is infinite.
    body = f"""
        %level = train.constant {{value = {level}}} : f32[4]
        %index = train.iota {{dim = 0}} : i32[4]
        %ramp = train.cast %index : (i32[4]) -> f32[4]
        %x = train.mul %level, %ramp : f32[4]
        %half = train.cast %x : (f32[4]) -> f16[4]
        %wide = train.cast %half : (f16[4]) -> f32[4]
        %y = train.layer_norm %wide, %gain, %shift {{epsilon = 1.0e-12}} : f32[4]
        %squares = train.mul %y, %y : f32[4]
        %loss = train.reduce %squares {{kind = "sum", dims = [0]}}
            : (f32[4]) -> f32[]"""
    parameters = [("gain", "4", ""), ("shift", "4", "")]
    (step,) = train_model(tmp_path, parameters, body, precision="fp16").metrics
    assert step["loss"] == pytest.approx(8 if level else 4)
    assert not step["skipped"]


@each_precision
def test_a_skipped_step_changes_nothing(tmp_path, precision):
    def run(lengths):
        folder = tmp_path / str(len(lengths))
        options = {"optimizer": "adamw", "lr": 0.1, "warmup_steps": 5, "batch_size": 1}
        options |= {"precision": precision, "no_shuffle": True, "steps": len(lengths)}
        return train_model(folder, SCALARS[:1], ROOT, lengths, **options)

    clean, skipping = run([2, 1, 2, 1]), run([2, 1, 3, 2, 1])
    assert skipping.figures("skipped") == [False, False, True, False, False]
    assert skipping.bits == clean.bits
    assert clean.weights["a"] < 1


@pytest.mark.parametrize("precision", ["f32", "fp16"])
def test_a_nan_weight_stops_the_run_and_is_named(tmp_path, job, precision):
    job["model"] = shutil.copytree(job["model"], tmp_path / "model")
    name = "transformer.h.1.mlp.c_fc.weight"
    weights = read_weights(job["model"])
    weights[name][3, 4] = math.nan
    save_file(weights, job["model"] / "model.safetensors")
    job |= {"steps": 100, "precision": precision, "output": tmp_path / "run"}
    refuse(COGWAY, "train", **job, naming=[name, "not finite"])
    assert not (tmp_path / "run" / "model.safetensors").exists()


def test_resuming_from_every_step_keeps_the_order_and_the_bits(
    tmp_path, job, dropout_model, examples
):
    job |= {"model": dropout_model, "batch_size": 2, "schedule": "constant"}
    job["data"] = write_examples(tmp_path / "data.jsonl", examples[:10])
    whole = train(tmp_path / "whole", **job | {"steps": None, "epochs": 3})
    for steps in range(1, 16):
        resumed = train(tmp_path / "resumed", **job | {"steps": steps})
    assert resumed.figures("tokens") == whole.figures("tokens")
    assert resumed.bits == whole.bits
