"""Deep Gradient Compression on real ranks, with gradients that the data dictates."""

import itertools
import math

import numpy as np
import pytest
from safetensors.numpy import save_file

from dgc_model import Dgc
from harness import COGWAY, plan, refuse, train, write_examples
from ranks import assert_same_training, read_checkpoint


def write_job(folder, tensors, gradients):
    """An example is one token twice, whose row of `gradients` is that of its loss.

    `tensors` holds the initial weights, and `gradients` is by step and rank.
    """
    arguments, body, stored = "", "", {}
    for name, w in tensors.items():
        rows = gradients[name].reshape(-1, w.size)
        stored |= {name: w, f"{name}_slopes": rows}
        shape, table = ", ".join(map(str, w.shape)), f"{len(rows)}, {w.size}"
        fresh = "train.init = {constant = 0.0}"
        arguments += f""",
          %{name}: !train.tensor<f32[{shape}]> {{train.parameter = "{name}", {fresh}}},
          %{name}_slopes: !train.tensor<f32[{table}]>
              {{train.parameter = "{name}_slopes", {fresh}}}"""
        body += f"""
          %{name}0 = train.gather %{name}_slopes, %ids
              : (f32[{table}], i32[T]) -> f32[T, {w.size}]
          %{name}1 = train.stop_gradient %{name}0 : f32[T, {w.size}]
          %{name}2 = train.reduce %{name}1 {{kind = "sum", dims = [0]}}
              : (f32[T, {w.size}]) -> f32[{w.size}]
          %{name}3 = train.reshape %{name}2 : (f32[{w.size}]) -> f32[{shape}]
          %{name}4 = train.mul %{name}3, %{name} : f32[{shape}]
          %{name}5 = train.reduce %{name}4
              {{kind = "sum", dims = {list(range(w.ndim))}}}
              : (f32[{shape}]) -> f32[]"""
    first, *others = tensors
    for name in others:
        body += f"\n%{name}6 = train.add %{first}5, %{name}5 : f32[]"
    total = f"%{others[0]}6" if others else f"%{first}5"
    (folder / "model.mlir").write_text(f"""
        func.func @model(%ids: !train.tensor<i32[T]> {{train.input = "input_ids"}},
          %count: !train.tensor<f32[]> {{train.input = "label_count"}}{arguments})
          -> (!train.tensor<f32[]> {{train.output = "loss"}}) {{ {body}
          %twice = train.add %count, %count : f32[]
          %loss = train.div {total}, %twice : f32[]
          return %loss : !train.tensor<f32[]>
        }}""")
    save_file(
        {name: w.astype(np.float32) for name, w in stored.items()},
        folder / "model.safetensors",
    )
    steps, batch = gradients[first].shape[:2]
    examples = [{"input_ids": [i, i]} for i in range(steps * batch)]
    return {
        "model": folder / "model.mlir",
        "init": folder,
        "data": write_examples(folder / "data.jsonl", examples),
        "batch_size": batch,
        "max_length": 2,
        "no_shuffle": True,
        "schedule": "constant",
        "precision": "f32",
        "dgc": True,
    }


def spell(rules):
    """As the command line takes them."""
    sparsity = ",".join(map(str, rules["dgc_sparsity"]))
    return rules | {"dgc_sparsity": sparsity, "nesterov": rules.get("nesterov") or None}


WORKED = {"ranks": 2, "optimizer": "momentum", "momentum": 0.5, "lr": 1, "clip_norm": 0}
WORKED |= {"dgc_sparsity": (0.5, 0.75), "dgc_rampup_begin_step": 1}
WORKED |= {"dgc_rampup_steps": 2, "dgc_min_size": 1}
WORKED_GRADIENTS = np.array(
    [
        [[4, 0, -2, 2], [0, 4, -2, -2]],
        [[3, -2, 0, 1], [1, 1, -3, 2]],
        [[1, 2, -1, 0], [-1, 0, 1, 2]],
    ]
)


def test_the_worked_example(tmp_path):
    """Every value is exact in f32, and both ranks break a tie in the second step."""
    job = write_job(tmp_path, {"w": np.zeros(4)}, {"w": WORKED_GRADIENTS}) | spell(
        WORKED
    )
    for step, w, u, v in [
        (1, [-2, -2, 2, 0], [[2, 2, -2, 0]] * 2, [[0] * 4] * 2),
        (2, [-5, -1.5, 4, 0], *[[[0, 0, -1, 1], [0, 2, 0, 2]]] * 2),
        (
            3,
            [-5, -1.5, 5.25, -2.5],
            [[1, 2, 0, 0.5], [-1, 1, 1, 0]],
            [[1, 2, 0, 1.5], [-1, 3, 1, 0]],
        ),
    ]:
        run = train(tmp_path / "run", **job, steps=step)
        saved = read_checkpoint(run.folder, step)
        found = [saved[name].tolist() for name in ("w", "velocity/w", "residual/w")]
        assert found == [w, u, v]
    # Two entries and then one, of 8 bytes each, and the 4 of the norm.
    assert run.figures("bytes_sent") == [16, 20, 12]


def test_the_worked_example_with_nesterov(tmp_path):
    job = write_job(tmp_path, {"w": np.zeros(4)}, {"w": WORKED_GRADIENTS})
    job |= spell(WORKED | {"nesterov": True})
    weights = [train(tmp_path / "run", **job, steps=n).weights["w"] for n in (1, 2, 3)]
    assert [w.tolist() for w in weights] == [
        [-3, -3, 3, 0],
        [-5.5, -1.75, 5.5, -1.5],
        [-5.5, -3.25, 5.5, -3],
    ]


def test_momentum_is_applied_once_across_the_start_of_the_ramp(tmp_path):
    """Under a constant gradient, what is sent and kept adds up to a dense run."""
    g = np.array([8.0, 1, -1, 1])
    job = write_job(tmp_path, {"w": np.zeros(4)}, {"w": np.tile(g, (4, 2, 1))})
    rules = WORKED | {"dgc_sparsity": (0.75,), "dgc_rampup_begin_step": 3}
    saved = read_checkpoint(train(tmp_path / "run", **job, **spell(rules)).folder, 4)
    dense = -g * (1 + 1.5 + 1.75 + 1.875)
    assert (saved["w"] - saved["residual/w"][0]).tolist() == dense.tolist()


RAMP = {"dgc_sparsity": (0.75, 0.9375, 0.999), "dgc_rampup_steps": 4}
LATE = RAMP | {"dgc_rampup_begin_step": 2}
MOMENTUM = {"optimizer": "momentum", "lr": 0.1, "weight_decay": 0.1}
ADAMW = {"optimizer": "adamw", "lr": 0.01, "weight_decay": 0.1, "decay": "decoupled"}


def draw_tensors(seed, steps, batch):
    """One tensor of three parts, and one just too small to compress."""
    draw = np.random.default_rng(seed)
    shapes = {"big": (257, 259), "small": (127, 129)}
    tensors = {n: draw.normal(size=s).astype(np.float32) for n, s in shapes.items()}
    scales = draw.uniform(0.1, 3, size=(steps, batch, 1))
    return tensors, {
        n: (draw.normal(size=(steps, batch, w.size)) * scales).astype(np.float32)
        for n, w in tensors.items()
    }


def follow(tensors, gradients, rules):
    models = {name: Dgc(w, **rules) for name, w in tensors.items()}
    for name, model in models.items():
        for step in gradients[name].astype(np.float64):
            model.step(step.reshape(model.ranks, -1, model.w.size).mean(1))
    return models


def assert_close(ours, theirs, start=0):
    """Rounding may swap two entries at the edge of a selection, but no more."""
    errors = np.abs(np.ravel(ours) - np.ravel(theirs))
    scale = np.abs(np.ravel(theirs) - np.ravel(start)).max()
    assert np.count_nonzero(errors > 1e-4 * scale) <= 2


@pytest.mark.parametrize(
    ("rules", "how"),
    [
        (MOMENTUM | RAMP | {"ranks": 2, "clip_norm": 0}, {}),
        (MOMENTUM | LATE | {"ranks": 3, "clip_norm": 100, "nesterov": True}, {}),
        (
            MOMENTUM | LATE | {"ranks": 4, "clip_norm": 100, "decay": "l1"},
            {"micro_batch_size": 1, "precision": "fp16", "initial_loss_scale": 64},
        ),
        (ADAMW | LATE | {"ranks": 3, "clip_norm": 100}, {}),
    ],
    ids=["plain", "nesterov", "accumulated-and-scaled", "adamw"],
)
def test_random_gradients_follow_numpy(tmp_path, rules, how):
    tensors, gradients = draw_tensors(rules["ranks"], 7, 2 * rules["ranks"])
    job = write_job(tmp_path, tensors, gradients) | spell(rules) | how
    run = train(tmp_path / "run", **job)
    saved = read_checkpoint(run.folder, 7)
    models = follow(tensors, gradients, rules)
    for name, model in models.items():
        assert_close(saved[name], model.w, tensors[name])
    assert_close(saved["residual/big"], models["big"].v)
    assert "residual/small" not in saved

    others, small = rules["ranks"] - 1, tensors["small"].nbytes
    sent = 8 * math.floor(257 * 259 * 0.001) * others + 2 * small * others / (
        others + 1
    )
    assert run.figures("bytes_sent")[-1] == pytest.approx(sent, abs=16)
    unknown = "init", "data", "no_shuffle", "schedule", "lr", "weight_decay"
    unknown += "clip_norm", "initial_loss_scale"
    planned = plan(**{key: value for key, value in job.items() if key not in unknown})
    assert planned["bytes_sent"] == run.figures("bytes_sent")[-1]


@pytest.mark.parametrize(
    "changes",
    [{"dgc": None}, {"dgc": None, "shard_optimizer": True}, {"dgc_sparsity": 0}],
    ids=["all-reduce", "sharded", "dgc"],
)
def test_a_large_tensor_travels_and_is_saved_in_pieces(tmp_path, changes):
    """Each rank's share is over 2 MiB, and the last one's is short."""
    draw = np.random.default_rng(0)
    w, g = np.zeros((1501, 1100)), draw.integers(-9, 9, (2, 3, 1501 * 1100)) * 3
    job = write_job(tmp_path, {"w": w}, {"w": g}) | changes | {"ranks": 3, "lr": 1}
    job |= {"optimizer": "momentum", "momentum": 0.5, "clip_norm": 0}
    train(tmp_path / "run", **job, steps=1)
    found = train(tmp_path / "run", **job).weights["w"].numpy().ravel()
    # What DGC has sent loses its momentum.
    expected = -g[0].mean(0) * (1 if job["dgc"] else 1.5) - g[1].mean(0)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(("before", "after"), [(4, 2), (2, 4), (2, 1)])
def test_residuals_survive_another_number_of_ranks(tmp_path, before, after):
    """With no momentum, the weights and the mean residual add up to all gradients."""
    tensors, gradients = draw_tensors(0, 6, 4)
    job = write_job(tmp_path, tensors, gradients) | {"dgc_sparsity": 0.99}
    job |= {"optimizer": "momentum", "momentum": 0, "lr": 1, "clip_norm": 0}
    train(tmp_path / "run", **job, ranks=before, steps=3)
    saved = read_checkpoint(train(tmp_path / "run", **job, ranks=after).folder, 6)
    assert len(saved["residual/big"]) == after
    dense = tensors["big"].ravel() - gradients["big"].mean(1).sum(0)
    kept = saved["residual/big"].mean(0)
    assert np.abs(kept).mean() > 0.5
    np.testing.assert_allclose((saved["big"] - kept).ravel(), dense, atol=1e-4)

    job |= {"dgc": None, "dgc_sparsity": None, "clip": "tensor-norm"}
    refuse(COGWAY, "train", **job, output=tmp_path / "run", naming=["--dgc was true"])


def test_a_skipped_step_changes_no_buffer_and_holds_the_ramp(tmp_path):
    tensors, gradients = draw_tensors(0, 5, 2)
    rules = spell(MOMENTUM | RAMP | {"ranks": 2})
    spoilt = {n: np.insert(g, 2, g[0], axis=0) for n, g in gradients.items()}
    # An example has two tokens, and their sum overflows.
    spoilt["big"][2, 1, 5] = 3e38
    runs = []
    for name, some in [("clean", gradients), ("spoilt", spoilt)]:
        (tmp_path / name).mkdir()
        job = write_job(tmp_path / name, tensors, some)
        runs.append(train(tmp_path / name / "run", **job, **rules))
    assert runs[1].figures("skipped") == [False] * 2 + [True] + [False] * 3
    clean, skipped = (
        read_checkpoint(runs[0].folder, 5),
        read_checkpoint(runs[1].folder, 6),
    )
    for name in "big", "small", "velocity/big", "velocity/small", "residual/big":
        assert clean[name].tobytes() == skipped[name].tobytes(), name


@pytest.mark.parametrize("precision", ["f32", "bf16"])
def test_recompute_and_mixed_precision_compose_with_dgc(
    tmp_path, dropout_model, data, precision
):
    job = {
        "model": dropout_model,
        "data": data,
        "batch_size": 4,
        "steps": 4,
        "ranks": 2,
    }
    job |= {"optimizer": "momentum", "momentum": 0, "lr": 0.05, "precision": precision}
    job |= {"clip": "tensor-norm", "clip_norm": 0}
    # Sending everything, with no momentum to mask, is a dense run.
    everything = {"dgc": True, "dgc_sparsity": 0, "dgc_min_size": 1000}
    runs = {
        (is_on, policy): train(
            tmp_path / f"{is_on}-{policy}",
            **job | (everything if is_on else {}),
            recompute=policy,
        )
        for is_on, policy in itertools.product([False, True], ["none", "layer"])
    }
    for is_on in False, True:
        assert runs[is_on, "none"].bits == runs[is_on, "layer"].bits
    assert_same_training(
        dropout_model,
        runs[True, "layer"],
        runs[False, "none"],
        tolerance=1e-3 if precision == "f32" else 5e-2,
        keys=["loss"],
    )
