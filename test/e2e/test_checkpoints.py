"""What a run keeps: checkpoints, its best model and its loss curve."""

import json
import os
import random
import shutil
import signal
import time
from xml.etree import ElementTree

import pytest

import reference
from harness import (
    COGWAY,
    TIMEOUT,
    Run,
    command,
    interrupt,
    refuse,
    succeed,
    train,
    write_examples,
)
from servers import started

STEPS = 120


@pytest.fixture(scope="module")
def compile_options(model):
    return {"model": model, "precision": "f32", "batch_size": 4}


@pytest.fixture(scope="module")
def trainer(tmp_path_factory, compile_options):
    path = tmp_path_factory.mktemp("binary") / "trainer"
    succeed(COGWAY, "compile", "-o", path, **compile_options)
    return path


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    """The model first learns which tokens occur, and then the noise of their order."""
    folder, draw = tmp_path_factory.mktemp("noise"), random.Random(0)
    files = {}
    for name in ("data", "eval_data"):
        rows = [{"input_ids": draw.choices(range(8), k=20)} for _ in range(12)]
        files[name] = write_examples(folder / f"{name}.jsonl", rows)
    return files | {"steps": STEPS, "lr": 1e-2, "schedule": "constant", "eval_every": 4}


@pytest.fixture(scope="module")
def baseline(tmp_path_factory, trainer, options):
    return train(tmp_path_factory.mktemp("baseline"), trainer, **options)


def read_summary(run):
    return json.loads((run.folder / "summaries" / "training_summary.txt").read_text())


def list_checkpoints(run):
    return sorted(path.name for path in run.folder.glob("checkpoints/step-*"))


def read_curves(run):
    picture = ElementTree.parse(run.folder / "loss.svg")
    return {
        line.get("id"): [
            tuple(map(float, point.split(","))) for point in line.get("points").split()
        ]
        for line in picture.iterfind("{*}polyline")
    }


def assert_keeps_the_best(run, trainer, options):
    loss, step = min(
        (m["eval_loss"], m["step"]) for m in run.metrics if "eval_loss" in m
    )
    assert options["eval_every"] < step < max(run.figures("step"))
    summary = read_summary(run)
    assert (summary["best_eval_loss"], summary["best_step"]) == (loss, step)
    again = succeed(
        trainer, "eval", init=run.folder / "best", data=options["eval_data"]
    )
    assert json.loads(again)["eval_loss"] == pytest.approx(loss, rel=1e-5)


def test_the_best_model_is_kept_beside_the_last(tmp_path, trainer, options, baseline):
    assert_keeps_the_best(baseline, trainer, options)
    reference.load_model(baseline.folder / "best")
    steps = read_summary(baseline)["best_step"]
    shorter = train(tmp_path, trainer, **options | {"steps": steps}, keep_best="none")
    assert Run(baseline.folder / "best").bits == shorter.bits != baseline.bits
    assert not (tmp_path / "best").exists()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_resumed_run_has_the_same_best_model_and_picture(
    tmp_path, trainer, options, baseline, how
):
    arguments = command(trainer, "train", output=tmp_path, **options, save_every=7)
    for lines in (9, 16, 25, 70):
        assert interrupt(arguments, tmp_path, lines, how) in (128 + how, -how)
    run = train(tmp_path, trainer, **options)
    assert_keeps_the_best(run, trainer, options)
    assert Run(tmp_path / "best").bits == Run(baseline.folder / "best").bits
    assert read_curves(run) == read_curves(baseline)


def test_a_crash_while_replacing_the_best_model_loses_nothing(
    tmp_path, trainer, options, baseline
):
    """One new model is whole but not yet in place, and another is half written."""
    train(tmp_path, trainer, **options | {"steps": 4})
    shutil.copytree(baseline.folder / "best", tmp_path / ".best-next")
    (tmp_path / ".best-draft").mkdir()
    (tmp_path / ".best-draft" / "model.safetensors").write_text("half")
    train(tmp_path, trainer, **options | {"steps": 5})
    assert Run(tmp_path / "best").bits == Run(baseline.folder / "best").bits
    assert not list(tmp_path.glob(".best*"))


def test_other_held_out_data_sets_the_best_model_aside(
    tmp_path, trainer, options, baseline
):
    folder = shutil.copytree(baseline.folder, tmp_path / "run")
    run = train(folder, trainer, **options | {"eval_data": options["data"]})
    assert read_summary(run)["best_step"] == STEPS
    aside = folder / f"best-step-{read_summary(baseline)['best_step']}"
    assert Run(aside).bits == Run(baseline.folder / "best").bits


def test_keep_best_is_checked_before_training(tmp_path, trainer, options):
    words = command(trainer, "train", output=tmp_path)
    refuse(*words, **options, keep_best="eval_los", naming=["mean eval_loss?"])
    refuse(*words, **options, keep_best="eval_labels", naming=["eval_perplexity"])
    refuse(*words, data=options["data"], keep_best="loss", naming=["--eval-every"])
    (tmp_path / "best").mkdir()
    refuse(*words, **options, naming=["would overwrite", tmp_path / "best"])


@pytest.mark.parametrize(
    ("layout", "files"),
    [
        ({}, 1),
        ({"ranks": 2, "shard_optimizer": True}, 1),
        ({"ranks": 2, "servers": 2}, 3),
        ({"ranks": 2, "servers": 1, "async": True}, 2),
    ],
    ids=["alone", "ranks", "servers", "asynchronous"],
)
def test_what_is_kept_in_each_layout(
    tmp_path, compile_options, trainer, options, layout, files
):
    job = compile_options | options | layout | {"steps": 60, "eval_every": 2}
    run = train(tmp_path, **job, save_every=10, keep_checkpoints=3)
    steps = [int(name[5:14]) for name in list_checkpoints(run)]
    assert steps == sorted([40, 50, 60] * files)
    assert_keeps_the_best(run, trainer, job)


def test_the_picture_shows_the_losses(baseline):
    curves = read_curves(baseline)
    steps = [(m["step"], m["loss"]) for m in baseline.metrics if "loss" in m]
    held_out = [
        (m["step"], m["eval_loss"]) for m in baseline.metrics if "loss" not in m
    ]
    (x0, y0), (x1, y1) = curves["raw"][1], curves["raw"][STEPS - 1]
    (s0, l0), (s1, l1) = steps[1], steps[-1]
    assert x0 < x1
    assert (y0 < y1) == (l0 > l1)
    drawn = curves["raw"][1:STEPS] + curves["evaluation"]
    for (x, y), (step, loss) in zip(drawn, steps[1:] + held_out, strict=True):
        assert x == pytest.approx(x0 + (x1 - x0) * (step - s0) / (s1 - s0), abs=0.3)
        assert y == pytest.approx(y0 + (y1 - y0) * (loss - l0) / (l1 - l0), abs=0.5)


def test_the_picture_of_a_long_run_stays_small(tmp_path, trainer, options):
    train(tmp_path, trainer, **options | {"steps": 3000, "eval_every": 0})
    assert len(read_curves(Run(tmp_path))["smoothed"]) == 750
    assert (tmp_path / "loss.svg").stat().st_size < 60_000


def await_line(process, start):
    while not (line := process.stderr.readline()).startswith(start):
        assert line, f"the run ended without saying '{start}'"


@pytest.fixture(scope="module")
def long_evaluation(tmp_path_factory, options):
    path = tmp_path_factory.mktemp("long") / "long.jsonl"
    path.write_text(options["eval_data"].read_text() * 1000)
    return options | {"eval_data": path, "eval_every": 1, "save_every": 0}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_an_evaluation_saves(
    tmp_path, trainer, options, long_evaluation, baseline, how
):
    with started(trainer, "train", output=tmp_path, **long_evaluation) as process:
        await_line(process, "step 1/")
        process.send_signal(how)
        assert process.wait(TIMEOUT) == 128 + how
    assert list_checkpoints(Run(tmp_path)) == ["step-000000001.safetensors"]
    assert Run(tmp_path).figures("eval_loss") == []
    assert train(tmp_path, trainer, **options).bits == baseline.bits


def test_a_signal_while_reading_ends_the_run_at_once(tmp_path, trainer, options):
    path = tmp_path / "long.jsonl"
    path.write_text(options["eval_data"].read_text() * 20_000)
    job = options | {"eval_data": path, "output": tmp_path / "run"}
    with started(trainer, "train", **job) as process:
        await_line(process, "Read 12 examples")
        process.terminate()
        assert process.wait(TIMEOUT) == -signal.SIGTERM
    assert not (tmp_path / "run").exists()


def test_a_second_interrupt_stops_at_once(tmp_path, trainer, options):
    job = options | {"steps": 10**6, "eval_every": 0, "output": tmp_path}
    with started(trainer, "train", **job) as process:
        await_line(process, "step 1/")
        # Saving will wait for ever to open this pipe.
        os.mkfifo(tmp_path / f".loss.svg.{process.pid}.cogway-partial")
        process.send_signal(signal.SIGINT)
        await_line(process, "Stopping")
        time.sleep(0.4)
        assert process.poll() is None
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT) == -signal.SIGINT
