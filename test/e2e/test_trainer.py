"""A training binary stands alone, and gives the same bits however it is run."""

import json
import re
import shutil
import signal

import pytest

import reference
from harness import COGWAY, Run, command, interrupt, launch, refuse, succeed, train

STEPS = 300
# Large enough that every kernel has work for several threads.
CONFIG = reference.DROPOUT | {"n_embd": 72}


@pytest.fixture(scope="module", params=[("f32", None), ("bf16", 5)], ids=str)
def compile_options(request, tmp_path_factory):
    precision, micro_batch_size = request.param
    return {
        "model": reference.save_config(tmp_path_factory.mktemp("config"), **CONFIG),
        "precision": precision,
        "batch_size": 8,
        "micro_batch_size": micro_batch_size,
    }


@pytest.fixture(scope="module")
def trainer(tmp_path_factory, compile_options):
    path = tmp_path_factory.mktemp("trainer") / "trainer"
    succeed(COGWAY, "compile", "-o", path, **compile_options)
    return path


@pytest.fixture(scope="module")
def options(data):
    return {"data": data, "steps": STEPS, "seed": 7, "weight_decay": 0.1, "threads": 2}


@pytest.fixture(scope="module")
def baseline(tmp_path_factory, trainer, options):
    return train(tmp_path_factory.mktemp("baseline"), trainer, **options)


def assert_same_run(run, baseline):
    assert run.figures("step") == list(range(1, STEPS + 1))
    assert run.figures("loss") == baseline.figures("loss")
    assert run.bits == baseline.bits


def test_is_one_file_that_links_only_the_c_library(trainer):
    assert list(trainer.parent.iterdir()) == [trainer]
    libraries = set(re.findall(r"^\s*(lib[^.]+)\.so", succeed("ldd", trainer), re.M))
    assert "libc" in libraries
    assert libraries <= {"libc", "libm"}


def test_trains_in_an_empty_environment(tmp_path, trainer, options, baseline):
    shutil.copy(trainer, tmp_path / "moved")
    run = train(tmp_path / "run", "env", "-i", "-C", tmp_path, "./moved", **options)
    assert_same_run(run, baseline)


def test_learns(baseline):
    losses = baseline.figures("loss")
    assert max(losses[-10:]) < losses[0] / 2


def test_cogway_train_gives_the_same_bits(tmp_path, compile_options, options, baseline):
    assert_same_run(train(tmp_path, **compile_options, **options), baseline)


def test_a_cold_compile_gives_the_same_file(
    tmp_path, monkeypatch, compile_options, trainer
):
    monkeypatch.setenv("COGWAY_CACHE", str(tmp_path / "empty"))
    succeed(COGWAY, "compile", "-o", tmp_path / "again", **compile_options)
    assert (tmp_path / "again").read_bytes() == trainer.read_bytes()


@pytest.mark.parametrize("threads", [1, 3, 7])
def test_threads_change_no_bit(tmp_path, trainer, options, baseline, threads):
    assert_same_run(
        train(tmp_path, trainer, **options | {"threads": threads}), baseline
    )


def test_the_seed_changes_the_weights(tmp_path, trainer, options, baseline):
    assert train(tmp_path, trainer, **options | {"seed": 8}).bits != baseline.bits


@pytest.mark.parametrize(
    ("how", "save_every", "status"),
    [
        (signal.SIGTERM, 0, 128 + signal.SIGTERM),
        # Some steps are logged but not saved, and have to be taken again.
        (signal.SIGKILL, 7, -signal.SIGKILL),
        # Most of the time goes on saving, so that is where the signal tends to land.
        (signal.SIGKILL, 1, -signal.SIGKILL),
    ],
    ids=["terminated", "killed", "killed-while-saving"],
)
def test_resumes_exactly(tmp_path, trainer, options, baseline, how, save_every, status):
    arguments = command(trainer, "train", output=tmp_path, **options)
    for after_steps in (10, 40):
        saving = command(*arguments, save_every=save_every)
        assert interrupt(saving, tmp_path, after_steps, how) == status
    result = launch(*arguments)
    assert result.returncode == 0, result.stderr
    assert "Resuming after step" in result.stderr
    assert_same_run(Run(tmp_path), baseline)


def test_a_finished_run_succeeds_untouched(trainer, options, baseline):
    before = baseline.metrics
    output = succeed(trainer, "train", output=baseline.folder, **options)
    assert json.loads(output)["total_training_steps"] == STEPS
    assert baseline.metrics == before


def test_needs_the_weights_that_it_was_compiled_from(tmp_path, model, data):
    folder, trainer = shutil.copytree(model, tmp_path / "model"), tmp_path / "trainer"
    succeed(COGWAY, "compile", "-o", trainer, model=folder, batch_size=4)
    options = {"data": data, "steps": 2}
    expected = train(tmp_path / "a", trainer, **options)

    moved = folder.rename(tmp_path / "moved")
    output = tmp_path / "b"
    refuse(trainer, "train", output=output, **options, naming=[folder, "--init"])
    assert train(output, trainer, init=moved, **options).bits == expected.bits
