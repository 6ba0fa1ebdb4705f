"""Every optimizer, kind of clipping, decay and schedule follows its definition."""

import math

import pytest
import torch
from torch.optim import lr_scheduler

import formulas
import reference
from handwritten import SCALARS, SLOPES, Bigram, train_model
from harness import COGWAY, GPU, read_weights, refuse, succeed, train

STEPS = 10
DECAY = {"weight_decay": 0.05}
# Recipes that differ only in their numbers share a program.
RECIPES = {
    "adamw-betas": {"adam_beta1": 0.8, "adam_beta2": 0.9} | DECAY,
    "adam": {"optimizer": "adam"} | DECAY,
    "adam-of-mindspore": {
        "optimizer": "adam",
        "adam_form": "tensorflow",
        "adam_epsilon": 1e-3,
        "adam_beta2": 0.997,
        "clip": "tensor-norm",
        "clip_norm": 0.3,
    },
    "lamb": {"optimizer": "lamb", "parameter_decay": ["table=0.5"]} | DECAY,
    "momentum": {"optimizer": "momentum"} | DECAY,
    "momentum-half": {"optimizer": "momentum", "momentum": 0.5},
    "nesterov": {"optimizer": "momentum", "nesterov": True} | DECAY,
    "rmsprop": {"optimizer": "rmsprop"},
    "rmsprop-momentum": {"optimizer": "rmsprop", "momentum": 0.7, "rho": 0.8} | DECAY,
    "rmsprop-centered": {"optimizer": "rmsprop", "centered": True, "epsilon": 1e-4},
    "decayed-adagrad": {"optimizer": "decayed-adagrad"},
    "decayed-adagrad-numbers": {
        "optimizer": "decayed-adagrad",
        "rho": 0.5,
        "epsilon": 0.01,
    },
    "ftrl": {"optimizer": "ftrl"},
    "ftrl-numbers": {
        "optimizer": "ftrl",
        "ftrl_l1": 0.05,
        "ftrl_l2": 0.1,
        "ftrl_power": -0.3,
    },
    "ftrl-from-a-rate-of-zero": {"optimizer": "ftrl", "warmup_steps": 3},
    "clip-value": {"optimizer": "sgd", "clip": "value", "clip_value": 0.01} | DECAY,
    "clip-value-range": {
        "optimizer": "sgd",
        "clip": "value",
        "clip_value": 0.02,
        "clip_value_min": -0.005,
    },
    "clip-some-by-their-norm": {
        "optimizer": "sgd",
        "clip_only": ["head_*"],
        "clip_norm": 0.1,
    },
    "clip-some-by-value-then-l2": {
        "optimizer": "sgd",
        "clip": "value",
        "clip_value": 0.01,
        "clip_only": ["table", "*bias"],
        "decay": "l2",
        "parameter_decay": ["head_*=0.2", "head_weight=0"],
    }
    | DECAY,
    "l1": {"optimizer": "momentum", "decay": "l1", "clip_norm": 0.1} | DECAY,
    "rate-multipliers": {"rate_multiplier": ["*=3", "head_bias=0", "table=0.5"]}
    | DECAY,
}


@pytest.fixture
def small(tmp_path, data):
    options = {"data": data, "no_shuffle": True, "precision": "f32", "batch_size": 4}
    return Bigram().save(tmp_path) | options


def check(folder, small, examples, recipe, **more):
    recipe = {"steps": STEPS, "lr": 0.05} | recipe
    run = train(folder / "run", **small | recipe | more)
    expected = reference.train(
        Bigram(), examples, batch_size=4, compute_loss=Bigram.compute_loss, **recipe
    )
    assert run.figures("loss") == pytest.approx(expected.losses, rel=1e-5)
    assert run.figures("grad_norm") == pytest.approx(expected.grad_norms, rel=1e-4)
    start = read_weights(folder)
    reference.assert_same_updates(start, run.weights, expected.weights, STEPS)


@pytest.mark.parametrize("name", RECIPES)
def test_update(tmp_path, small, examples, name):
    check(tmp_path, small, examples, RECIPES[name])


def test_update_in_micro_batches(tmp_path, small, examples):
    recipe = RECIPES["clip-some-by-value-then-l2"] | {"rate_multiplier": ["table=2"]}
    check(tmp_path, small, examples, recipe, micro_batch_size=3)


@pytest.mark.usefixtures("emulated_gpu")
@pytest.mark.parametrize(
    "name",
    [
        "adam-of-mindspore",
        "nesterov",
        "rmsprop-centered",
        "decayed-adagrad",
        "ftrl-numbers",
        "clip-some-by-value-then-l2",
        "l1",
    ],
)
def test_update_on_a_gpu(tmp_path, small, examples, name):
    check(tmp_path, small, examples, RECIPES[name], target=GPU)


@pytest.mark.parametrize("name", ["rmsprop-centered", "ftrl"])
def test_a_resume_restores_all_state(tmp_path, small, name):
    job = small | RECIPES[name] | {"schedule": "exponential"}
    job |= {"decay_steps": 2, "decay_rate": 0.5}
    train(tmp_path / "parts", steps=2, **job)
    parts, whole = (train(tmp_path / n, steps=5, **job) for n in ("parts", "whole"))
    assert parts.bits == whole.bits


def test_attributes_set_a_rate_and_a_decay(tmp_path):
    parameters = [
        ("a", "", ", train.rate_multiplier = 0.5"),
        ("b", "", ", train.decay = 2.0"),
    ]
    weights = train_model(tmp_path, parameters, SLOPES, lr=0.125).weights
    assert [weights[n].item() for n in "ab"] == [1 - 3 / 16, 1 - 2 / 8 - 4 / 8]


def test_a_gradient_that_value_clipping_would_hide_is_still_skipped(tmp_path):
    body = SLOPES.replace("4.0", "0x7FF0000000000000 : f64")
    options = {"clip": "value", "clip_value": 1, "clip_norm": None, "lr": 1}
    run = train_model(tmp_path, SCALARS, body, **options)
    assert run.figures("skipped") == [True]
    assert [w.item() for w in run.weights.values()] == [1, 1]


def list_rates(kind, steps, **options):
    optimizer = torch.optim.SGD([torch.zeros(1)], 0.5)
    schedule, rates = kind(optimizer, **options), []
    for _ in range(steps):
        rates += schedule.get_last_lr()
        optimizer.step()
        schedule.step()
    return rates


EXPONENTIAL = {
    "schedule": "exponential",
    "lr": 0.5,
    "decay_steps": 3,
    "decay_rate": 0.1,
}
SCHEDULES = {
    "exponential": (
        EXPONENTIAL,
        list_rates(lr_scheduler.ExponentialLR, 8, gamma=0.1 ** (1 / 3)),
    ),
    "staircase": (
        EXPONENTIAL | {"staircase": True},
        list_rates(lr_scheduler.StepLR, 8, step_size=3, gamma=0.1),
    ),
    "piecewise": (
        {
            "schedule": "piecewise",
            "lr_boundaries": "2,5",
            "lr_values": "0.5,0.05,0.005",
        },
        list_rates(lr_scheduler.MultiStepLR, 8, milestones=[2, 5], gamma=0.1),
    ),
    "piecewise-with-warm-up": (
        {
            "schedule": "piecewise",
            "lr_boundaries": 3,
            "lr_values": "1,2",
            "warmup_steps": 2,
        },
        [0, 0.5, 1, 2, 2],
    ),
    "mindspore": (
        {
            "schedule": "mindspore",
            "lr": 2,
            "warmup_steps": 3,
            "decay_start": 5,
            "min_lr": 0.25,
        },
        [formulas.mindspore(t, Bigram.WIDTH, 3, 5, 2, 0.25) for t in range(1, 13)],
    ),
    "mindspore-with-a-long-warm-up": (
        {"schedule": "mindspore", "warmup_steps": 4, "decay_start": 2},
        [formulas.mindspore(t, Bigram.WIDTH, 4, 2) for t in range(1, 9)],
    ),
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_schedule(tmp_path, small, name):
    options, expected = SCHEDULES[name]
    run = train(tmp_path / "run", steps=len(expected), **small | options)
    assert run.figures("learning_rate") == pytest.approx(expected, rel=1e-9)


def test_the_mindspore_schedule_has_its_published_values(tmp_path):
    body = """
        %rows = train.gather %table, %ids : (f32[2, 1024], i32[T]) -> f32[T, 1024]
        %loss = train.reduce %rows {kind = "sum", dims = [0, 1]}
            : (f32[T, 1024]) -> f32[]"""
    options = {"schedule": "mindspore", "steps": 40_000, "steps_per_epoch": 40_000}
    options |= {"steps_per_loop": 10_000, "threads": 1}
    run = train_model(tmp_path, [("table", "2, 1024", "")], body, **options)
    rates = run.figures("learning_rate")
    expected = {1: 4.3673e-8, 8000: 3.4939e-4, 16_000: 3.4939e-4, 40_000: 1.7469e-4}
    assert all(math.isclose(rates[t - 1], expected[t], rel_tol=5e-5) for t in expected)


@pytest.mark.parametrize(
    ("options", "naming"),
    [
        ({"momentum": 0.5}, ["--momentum", "momentum or rmsprop", "adamw"]),
        ({"optimizer": "momentum", "adam_beta2": 0.9}, ["--adam-beta2", "momentum"]),
        ({"optimizer": "momentum", "momentum": 1}, ["--momentum", "'1'"]),
        ({"optimizer": "sgd", "adam_epsilon": 0.1}, ["--adam-epsilon", "sgd"]),
        ({"nesterov": True}, ["--nesterov", "momentum"]),
        ({"centered": True}, ["--centered", "rmsprop"]),
        ({"optimizer": "ftrl", "decay": "decoupled"}, ["--decay", "ftrl"]),
        ({"decay": "l3"}, ["--decay", "l1"]),
        ({"clip_value": 1}, ["--clip-value", "global-norm"]),
        ({"optimizer": "sgd", "clip": "value"}, ["needs --clip-value"]),
        ({"optimizer": "sgd", "clip": "value", "clip_norm": 1}, ["--clip-norm"]),
        ({"optimizer": "sgd", "clip": "value", "clip_value": -1}, ["must be above"]),
        ({"clip_only": "tabel"}, ["--clip-only", "'tabel'", "table"]),
        ({"rate_multiplier": ["table=1", "x*=2"]}, ["--rate-multiplier", "'x*'"]),
        ({"rate_multiplier": "table"}, ["PATTERN=NUMBER"]),
        ({"parameter_decay": "table=-1"}, ["--parameter-decay", "table=-1"]),
        ({"staircase": True}, ["--staircase", "--schedule exponential"]),
        ({"schedule": "exponential", "decay_steps": 5}, ["needs --decay-rate"]),
        ({"schedule": "mindspore", "warmup_steps": 0}, ["--warmup-steps"]),
        (SCHEDULES["piecewise"][0] | {"lr": 1}, ["--lr-values"]),
        (SCHEDULES["piecewise"][0] | {"lr_values": 1}, ["one more"]),
        (SCHEDULES["piecewise"][0] | {"lr_boundaries": "5,5"}, ["ascend"]),
    ],
)
def test_an_option_that_does_not_fit_is_refused(tmp_path, small, options, naming):
    refuse(COGWAY, "train", output=tmp_path / "run", **small | options, naming=naming)
    assert not (tmp_path / "run").exists()


def test_a_resume_refuses_another_update(tmp_path, small):
    job = small | {"optimizer": "momentum", "steps": 1, "output": tmp_path / "run"}
    succeed(COGWAY, "train", **job)
    for options, message in [
        ({"momentum": 0.5}, "--momentum was 0.9, and is now 0.5"),
        ({"nesterov": True}, "--nesterov was false, and is now true"),
        ({"decay": "l1"}, "--decay was l2, and is now l1"),
        ({"batch_tokens": 148}, "--batch-tokens was none, and is now 148"),
    ]:
        refuse(COGWAY, "train", **job | options, naming=[message])


def test_a_trainer_takes_its_recipe_and_refuses_another(tmp_path, small):
    recipe, trainer = tmp_path / "recipe.toml", tmp_path / "trainer"
    text = """
        optimizer = "momentum"
        nesterov = true
        momentum = 0.5
        rate-multiplier = ["table=0", "head_*=2"]
        clip = "value"
        clip-value = 0.1"""
    recipe.write_text(text)
    succeed(COGWAY, "compile", config=recipe, model=small["model"], output=trainer)
    job = {"config": recipe, "data": small["data"], "init": tmp_path, "steps": 1}
    before, after = (
        read_weights(tmp_path),
        train(tmp_path / "a", trainer, **job).weights,
    )
    assert [n for n in before if torch.equal(before[n], after[n])] == ["table"]
    recipe.write_text(text.replace("true", "false"))
    refuse(trainer, "train", output=tmp_path / "b", **job, naming=["nesterov is false"])


def test_a_recipe_stays_usable_under_other_choices(tmp_path, small):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text(
        "adam-epsilon = 0.1\nadam-beta2 = 0.5\nend-lr = 0.5\nclip-value = 1"
    )
    job = small | {"optimizer": "sgd", "steps": 2}
    assert (
        train(tmp_path / "a", config=recipe, **job).bits
        == train(tmp_path / "b", **job).bits
    )
