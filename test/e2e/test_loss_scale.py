"""fp16's dynamic loss scale skips, halves, regrows and floors as it is defined."""

import math

import pytest
import torch
from safetensors import safe_open
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import reference
from contest import SGD, Contest
from handwritten import ROOT, SCALARS, SLOPES, Bigram, train_model
from harness import (
    COGWAY,
    GPU,
    IGNORED,
    Run,
    draw_examples,
    launch,
    plan,
    read_weights,
    refuse,
    train,
    write_examples,
)

# For `ROOT`, an example of three tokens has an infinite gradient at any scale.
CLEAN, BAD = 2, 3


def follow(overflows, scale, window):
    """The scale of each step."""
    scales, clean = [], 0
    for overflow in overflows:
        scales.append(scale)
        clean = 0 if overflow else clean + 1
        if overflow:
            scale = max(scale / 2, 1)
        elif clean == window:
            scale, clean = scale * 2, 0
    return scales


def train_root(folder, lengths, **options):
    defaults = {"precision": "fp16", "optimizer": "adamw", "batch_size": 1}
    defaults |= {"max_length": BAD, "no_shuffle": True, "steps": len(lengths)}
    return train_model(folder, SCALARS[:1], ROOT, lengths, **defaults | options)


@pytest.fixture
def small(tmp_path, data):
    options = {"data": data, "precision": "fp16", "batch_size": 4}
    return Bigram().save(tmp_path) | options | {"schedule": "constant"}


def read_checkpoint(run):
    with safe_open(max((run.folder / "checkpoints").glob("step-*")), "pt") as file:
        return file.metadata(), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118


def test_the_scale_halves_floors_and_regrows_across_resumes(tmp_path):
    overflows = [mark == "x" for mark in "..x......xxxxx..x...."]
    lengths = [BAD if overflow else CLEAN for overflow in overflows]
    options = {"initial_loss_scale": 3, "loss_scale_window": 3, "warmup_steps": 30}
    whole = train_root(tmp_path / "whole", lengths, **options)
    assert whole.figures("skipped") == overflows
    assert whole.figures("loss_scale") == follow(overflows, 3, 3)
    assert {6, 1.5, 1, 2} < set(whole.figures("loss_scale"))
    updates = [overflows[:step].count(False) for step in range(len(overflows))]
    rates = [1e-3 * position / 30 for position in updates]
    assert whole.figures("learning_rate") == pytest.approx(rates)

    # These stop mid-count, just before and after a doubling, and at the floor.
    for steps in (2, 3, 5, 6, 11, 13, 18, len(lengths)):
        parts = train_root(tmp_path / "parts", lengths, steps=steps, **options)
    assert parts.figures("loss_scale") == whole.figures("loss_scale")
    assert parts.bits == whole.bits
    events = EventAccumulator(str(parts.folder / "summaries")).Reload()
    assert [e.value for e in events.Scalars("loss_scale")] == follow(overflows, 3, 3)


def test_by_default_it_starts_at_32768_and_doubles_after_2000_steps(tmp_path):
    run = train_root(tmp_path, [CLEAN], steps=2001, lr=0)
    assert run.figures("loss_scale") == [32768] * 2000 + [65536]


@pytest.mark.parametrize("micro_batch_size", [4, 3])
def test_a_first_scale_of_2_to_the_40_changes_nothing_until_it_fits(
    tmp_path, small, micro_batch_size
):
    job = small | {"initial_loss_scale": 2**40, "micro_batch_size": micro_batch_size}
    job |= {"output": tmp_path / "run", "weight_decay": 0.1}
    early = launch(COGWAY, "train", steps=12, **job)
    assert early.returncode == 0
    assert early.stderr.count("warning") == 1
    assert "every step was skipped" in early.stderr
    run = Run(tmp_path / "run")
    metadata, state = read_checkpoint(run)
    assert (metadata["updates"], float(metadata["loss_scale"])) == ("0", 2**28)
    start = read_weights(tmp_path)
    assert len(state) == 3 * len(start) + 2
    for name, tensor in state.items():
        assert torch.equal(tensor, start.get(name, torch.zeros_like(tensor))), name

    late = launch(COGWAY, "train", steps=30, **job)
    assert (late.returncode, "warning" in late.stderr) == (0, False)
    skipped = run.figures("skipped")
    assert run.figures("loss_scale") == follow(skipped, 2**40, 2000)
    assert all(skipped[:15])
    assert not any(skipped[-3:])
    assert all(math.isfinite(norm) for norm in run.figures("grad_norm")[-3:])


def test_only_skips_at_the_floor_stop_a_run(tmp_path):
    with pytest.raises(AssertionError, match="step 9: the gradient was not finite 5"):
        train_root(tmp_path, [CLEAN] + [BAD] * 20, initial_loss_scale=8, save_every=1)
    run = Run(tmp_path / "run")
    assert run.figures("loss_scale") == [8, 8, 4, 2, 1, 1, 1, 1, 1]
    assert read_checkpoint(run)[0]["step"] == "4"


def test_weights_that_ruin_the_loss_displace_no_checkpoint(tmp_path):
    # The first step makes `a` negative, so every later root is NaN.
    with pytest.raises(AssertionError, match="The checkpoint of step 1 is kept"):
        train_root(tmp_path, [CLEAN], steps=50, lr=2, save_every=1)


def test_unscored_labels_cause_no_back_off(tmp_path, small):
    example = {"input_ids": [1, 2, 3], "labels": [IGNORED] * 3}
    small["data"] = write_examples(tmp_path / "a.jsonl", [example] * 4)
    run = train(tmp_path / "run", steps=3, **small)
    assert run.figures("loss") == run.figures("grad_norm") == [0, 0, 0]
    assert run.figures("loss_scale") == [32768] * 3


def test_a_scaled_gradient_whose_square_overflows_is_finite(tmp_path):
    options = {"precision": "fp16", "initial_loss_scale": 2.0**80}
    run = train_model(tmp_path, SCALARS, SLOPES, **options)
    assert run.figures("grad_norm") == [5]


def test_the_scale_saves_gradients_that_f16_would_lose(tmp_path):
    body = """
        %product = train.matmul %a, %b : f32[2, 2]
        %sum = train.reduce %product {kind = "sum", dims = [0, 1]}
            : (f32[2, 2]) -> f32[]
        %tiny = train.constant {value = 1.0e-8} : f32[]
        %loss = train.mul %sum, %tiny : f32[]"""
    parameters = [("a", "2, 2", ""), ("b", "2, 2", "")]
    lost, saved = (
        train_model(
            tmp_path / str(scale),
            parameters,
            body,
            precision="fp16",
            initial_loss_scale=scale,
        ).figures("grad_norm")
        for scale in (1, None)
    )
    assert lost == [0]
    assert saved == pytest.approx([2e-8 * math.sqrt(8)], rel=1e-3)


@pytest.mark.parametrize(
    "clipping",
    [
        {"clip": "tensor-norm", "clip_norm": 0.1, "clip_only": ["head_*"]},
        {"clip": "value", "clip_value": 0.01},
    ],
    ids=["tensor-norm", "value"],
)
def test_every_kind_of_clipping_sees_unscaled_gradients(
    tmp_path, small, examples, clipping
):
    recipe = clipping | {"optimizer": "sgd", "lr": 0.5, "steps": 4, "batch_size": 4}
    recipe |= {"schedule": "constant"}
    run = train(tmp_path / "run", no_shuffle=True, **small | recipe)
    exact = reference.train(
        Bigram(), examples, compute_loss=Bigram.compute_loss, **recipe
    )
    start = read_weights(tmp_path)
    errors = reference.measure_update_errors(start, run.weights, exact.weights, 4)
    assert max(errors.values()) < 5e-3


# An epsilon this large keeps Adam from scaling up rounding noise.
@pytest.mark.parametrize(
    "optimizer", [{"adam_epsilon": 1e-4}, SGD], ids=["adamw", "sgd"]
)
def test_fp16_is_within_twice_the_error_of_autocast(
    tmp_path, model, examples, optimizer
):
    Contest(
        tmp_path, model, examples, reference.compute_loss, {}, optimizer
    ).check_fp16()


def test_the_scale_reaches_logits_that_are_computed_in_chunks(tmp_path):
    sizes = {"vocab_size": 50257, "n_positions": 200, "n_embd": 12, "n_layer": 1}
    job = {"model": reference.save_config(tmp_path, **sizes), "batch_size": 4}
    job["data"] = write_examples(tmp_path / "a.jsonl", draw_examples([190] * 4, 50257))
    exact, mixed = (
        train(tmp_path / name, precision=name, steps=1, **job).figures("grad_norm")
        for name in ("f32", "fp16")
    )
    assert mixed == pytest.approx(exact, rel=2e-3)


@pytest.mark.parametrize("target", [None, GPU])
def test_unscaling_takes_no_memory(model, target):
    bf16, fp16 = (
        plan(model=model, precision=p, target=target) for p in ("bf16", "fp16")
    )
    assert fp16["arena_bytes"] <= bf16["arena_bytes"] + 1024


@pytest.mark.usefixtures("emulated_gpu")
def test_a_gpu_backs_off_and_trains_as_the_cpu_does(tmp_path, small):
    job = small | {"initial_loss_scale": 2**24, "steps": 10, "lr": 0.05}
    cpu, gpu = (train(tmp_path / str(t), target=t, **job) for t in (None, GPU))
    assert gpu.figures("loss_scale") == cpu.figures("loss_scale")
    assert set(gpu.figures("skipped")) == {False, True}
    assert gpu.figures("loss") == pytest.approx(cpu.figures("loss"), rel=2e-3)


def test_only_a_recipe_may_give_a_scale_that_is_not_used(tmp_path, small):
    job = small | {"precision": "f32", "steps": 1}
    naming = ["--initial-loss-scale", "fp16"]
    refuse(
        COGWAY,
        "train",
        output=tmp_path / "a",
        initial_loss_scale=8,
        **job,
        naming=naming,
    )
    recipe = tmp_path / "recipe.toml"
    recipe.write_text('precision = "fp16"\ninitial-loss-scale = 8')
    assert train(tmp_path / "b", config=recipe, **job).figures("loss_scale") == []
    job["precision"] = None
    assert train(tmp_path / "c", config=recipe, **job).figures("loss_scale") == [8]
