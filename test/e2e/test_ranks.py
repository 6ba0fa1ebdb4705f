"""Several real ranks give what one gives, and fail in ways that can be resumed."""

import json
import os
import signal
import time

import pytest
import torch

import bert
import reference
import translation
from handwritten import PLAIN_SGD, ROOT, SCALARS, Bigram, write_model
from harness import (
    COGWAY,
    TIMEOUT,
    Run,
    command,
    draw_examples,
    launch,
    plan,
    refuse,
    succeed,
    train,
    write_examples,
)
from ranks import MPIRUN, assert_same_training, read_checkpoint, running


@pytest.fixture(scope="module")
def wide_model(tmp_path_factory):
    """Wide enough to be sharded, in rows that three ranks cannot share evenly."""
    folder = tmp_path_factory.mktemp("wide")
    return reference.save_model(folder, n_embd=64, n_head=2, **reference.DROPOUT)


@pytest.fixture(scope="module")
def options(wide_model, data):
    """Each epoch's last batch is one example, so the other ranks have none."""
    sizes = {"batch_size": 7, "steps": 6, "precision": "f32", "schedule": "constant"}
    return {"model": wide_model, "data": data, "eval_data": data, "lr": 1e-3} | sizes


@pytest.fixture(scope="module")
def alone(tmp_path_factory, options):
    return train(tmp_path_factory.mktemp("alone"), **options)


@pytest.mark.parametrize(
    "changes",
    [
        {"ranks": 2},
        {"ranks": 3, "micro_batch_size": 2, "bucket_size": "20KiB"},
        {"ranks": 4},
        {"ranks": 3, "shard_optimizer": True},
        {"ranks": 2, "shard_optimizer": True, "mode": "eager"},
    ],
    ids=str,
)
def test_ranks_match_one_with_dropout(tmp_path, options, alone, changes):
    run = train(tmp_path, **options | changes)
    assert_same_training(options["model"], run, alone)
    assert run.figures("eval_labels") == alone.figures("eval_labels")
    assert run.figures("step") == alone.figures("step")
    assert alone.figures("bytes_sent") == []


def test_bf16_transport_halves_the_bytes_that_the_plan_gives(tmp_path, options, alone):
    sizes = {key: options[key] for key in ("model", "batch_size", "precision")}
    full, half = (plan(**sizes, ranks=4, transport=t) for t in ("f32", "bf16"))
    assert full["bytes_sent"] == pytest.approx(full["parameter_bytes"] * 1.5, rel=0.02)
    assert half["bytes_sent"] == pytest.approx(full["bytes_sent"] / 2, rel=0.02)
    run = train(tmp_path, **options, ranks=4, transport="bf16")
    assert set(run.figures("bytes_sent")) == {half["bytes_sent"]}
    assert_same_training(options["model"], run, alone, tolerance=5e-2)


def test_sharding_divides_the_planned_state():
    model = {"config": "examples/bert/base/recipe.toml", "micro_batch_size": 12}
    whole, sharded = (
        plan(**model, ranks=8, shard_optimizer=flag, memory_budget="8GiB")
        for flag in (None, True)
    )
    assert sharded["optimizer_bytes"] < whole["optimizer_bytes"] / 7.8
    saved = whole["optimizer_bytes"] - sharded["optimizer_bytes"]
    assert sharded["peak_bytes"] < whole["peak_bytes"] - 0.99 * saved
    assert sharded["step_flops"] == whole["step_flops"]


def test_norms_of_tensors_cover_all_shards(tmp_path, options):
    update = {"optimizer": "lamb", "clip": "tensor-norm", "clip_norm": 0.1}
    update |= {"decay": "l2", "weight_decay": 0.1}
    expected = train(tmp_path / "alone", **options | update)
    run = train(tmp_path / "three", **options | update, ranks=3, shard_optimizer=True)
    assert_same_training(options["model"], run, expected)


def test_both_of_berts_terms_use_global_counts(tmp_path):
    model = bert.save_model(tmp_path / "model", "bert-pretrain", **bert.DROPOUT)
    data = write_examples(tmp_path / "a.jsonl", bert.draw_examples("bert-pretrain"))
    job = bert.list_options("bert-pretrain") | {"precision": "f32", "lr": 1e-3}
    job |= {"model": model, "data": data, "eval_data": data, "no_shuffle": True}
    run, expected = (train(tmp_path / str(n), **job, ranks=n) for n in (3, 1))
    assert_same_training(model, run, expected)
    for key in "masked_lm_accuracy", "next_sentence_loss", "eval_examples":
        assert run.figures(key) == pytest.approx(expected.figures(key), rel=1e-5)


def test_a_budget_of_tokens_is_for_all_ranks(tmp_path):
    model = translation.save_model(tmp_path / "model", "bart", **translation.DROPOUT)
    data = write_examples(tmp_path / "a.jsonl", translation.draw_examples())
    job = {"model": model, "data": data, "task": "translate", "batch_tokens": 150}
    job |= {"precision": "f32", "lr": 1e-3}
    run, expected = (train(tmp_path / str(n), **job, ranks=n) for n in (3, 1))
    assert_same_training(model, run, expected)


def test_recompute_changes_no_bit_on_three_ranks(tmp_path, options):
    job = options | {"ranks": 3, "bucket_size": "50KiB"}
    kept, rebuilt = (train(tmp_path / r, **job, recompute=r) for r in ("none", "layer"))
    assert kept.bits == rebuilt.bits


def test_per_replica_sums_what_each_rank_has_averaged_and_clipped(tmp_path):
    bigram = Bigram()
    examples = draw_examples([11, 30], Bigram.VOCABULARY)
    job = bigram.save(tmp_path) | {
        "data": write_examples(tmp_path / "a.jsonl", examples)
    }
    job |= PLAIN_SGD | {"batch_size": 2, "lr": 1, "clip_norm": 0.1, "precision": "f32"}
    run = train(tmp_path / "run", **job, ranks=2, per_replica=True)

    expected = {name: w.detach().clone() for name, w in bigram.named_parameters()}
    losses = [bigram.compute_loss([example]) for example in examples]
    for loss in losses:
        bigram.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(bigram.parameters(), 0.1)
        for name, w in bigram.named_parameters():
            expected[name] -= w.grad
    torch.testing.assert_close(run.weights, expected)
    assert run.figures("loss") == pytest.approx([sum(losses).item() / 2])
    job |= {"output": run.folder, "per_replica": True, "steps": 2}
    refuse(COGWAY, "train", **job, naming=["--ranks was 2, and is now 1"])


def test_ten_examples_on_three_ranks_count_once_each(tmp_path):
    model = bert.save_model(tmp_path / "model", "classify")
    data = write_examples(tmp_path / "a.jsonl", bert.draw_examples("classify")[:10])
    job = {"model": model, "data": data, "batch_size": 4, "precision": "f32"}
    three, one = (json.loads(succeed(COGWAY, "eval", **job, ranks=n)) for n in (3, 1))
    assert three["eval_examples"] == 10
    assert three == pytest.approx(one)


@pytest.mark.parametrize("flag", [None, "per_replica", "dgc"])
def test_an_infinite_gradient_on_one_rank_is_skipped_by_all(tmp_path, flag):
    """Only the example of three tokens has one, and it is rank 1's in step 2."""
    examples = [{"input_ids": list(range(n))} for n in (2, 2, 2, 3, 2, 2)]
    job = {"ranks": 2, "batch_size": 2, "max_length": 3, "precision": "bf16"}
    job |= {"optimizer": "momentum", "lr": 0.01, "no_shuffle": True}
    job |= {flag: True} if flag else {}
    job |= {"dgc_min_size": 1} if flag == "dgc" else {}
    job |= {"model": write_model(tmp_path / "model.mlir", SCALARS[:1], ROOT)}
    run, clean = (
        train(
            tmp_path / name,
            data=write_examples(tmp_path / f"{name}.jsonl", some),
            schedule="constant",
            **job,
        )
        for name, some in [("run", examples), ("clean", examples[:2] * 2)]
    )
    assert run.figures("skipped") == [False, True, False]
    assert run.bits == clean.bits


def test_a_checkpoint_resumes_under_other_ranks(tmp_path, options, alone):
    for steps, changes in [
        (2, {"ranks": 3, "shard_optimizer": True}),
        (3, {"ranks": 2}),
        (4, {"ranks": 1}),
        (6, {"ranks": 3, "shard_optimizer": True}),
    ]:
        run = train(tmp_path, **options | changes | {"steps": steps})
    losses = pytest.approx(alone.figures("loss"), rel=1e-5)
    assert run.figures("loss") == losses
    ours, theirs = (read_checkpoint(r.folder, 6) for r in (run, alone))
    for name in "moment1/transformer.wte.weight", "moment2/transformer.wte.weight":
        torch.testing.assert_close(ours[name], theirs[name], rtol=1e-2, atol=1e-7)


@pytest.fixture(scope="module")
def trainer(tmp_path_factory, wide_model):
    path = tmp_path_factory.mktemp("trainer") / "trainer"
    succeed(COGWAY, "compile", "-o", path, model=wide_model, ranks=2, precision="f32")
    return path


def test_only_the_chief_of_mpiruns_ranks_reports(tmp_path, trainer, data):
    result = launch(*MPIRUN, "-n", 2, trainer, "train", data=data, output=tmp_path)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["total_training_steps"] == 3
    assert result.stderr.count("Training for 3 steps on 2 ranks") == 1


@pytest.mark.parametrize(
    ("how", "whom", "status", "message"),
    [
        (signal.SIGKILL, 1, 1, "a rank was ended by signal 9"),
        (signal.SIGSTOP, 1, 1, "rank 0 has waited 3 s"),
        (signal.SIGUSR1, 1, 138, "Interrupted after step"),
        (signal.SIGTERM, None, 143, "Interrupted after step"),
    ],
    ids=["dead", "silent", "one-told-to-stop", "all-told-to-stop"],
)
def test_a_run_that_is_cut_short_ends_and_resumes(
    tmp_path, trainer, data, how, whom, status, message
):
    job = {"data": data, "schedule": "constant", "save_every": 5}
    folder = tmp_path / "run"
    words = command(trainer, "train", **job, output=folder, steps=10**6, peer_timeout=3)
    with running(words, folder) as (process, ranks):
        start = time.monotonic()
        os.kill(process.pid if whom is None else ranks[whom], how)
        log = process.communicate(timeout=TIMEOUT)[1]
    assert message in log
    assert process.returncode == status
    assert time.monotonic() - start < 60

    steps = (folder / "metrics.jsonl").read_text().count("\n") + 3
    run = train(folder, trainer, **job, steps=steps)
    assert run.figures("step") == list(range(1, steps + 1))
    assert run.bits == train(tmp_path / "straight", trainer, **job, steps=steps).bits


def test_ranks_with_other_options_refuse_to_begin(tmp_path, trainer, data):
    words = command("-n", 1, trainer, "train", data=data, output=tmp_path / "run")
    refuse(
        *(*MPIRUN, *words, ":", *words, "--lr", 0.5, "--eval-every", 2),
        naming=["rank 1: all ranks must", "--lr is 0.5 here", "--eval-every is 2"],
    )
    assert not (tmp_path / "run").exists()


def test_ranks_with_other_programs_refuse_to_begin(tmp_path, trainer, data):
    other = tmp_path / "other"
    job = Bigram().save(tmp_path)
    succeed(COGWAY, "compile", "-o", other, model=job["model"], ranks=2)
    words = command("train", data=data, output=tmp_path / "run")
    refuse(
        *(*MPIRUN, "-n", 1, trainer, *words, ":", "-n", 1, other, *words),
        naming=["the hash of the program"],
    )


def test_a_wrong_number_of_ranks_is_refused(tmp_path, trainer, data):
    naming = ["3 ranks were started", "--ranks 3"]
    refuse(
        *MPIRUN, "-n", 3, trainer, "train", data=data, output=tmp_path, naming=naming
    )


def test_an_error_that_all_ranks_share_is_reported_once(tmp_path, trainer):
    result = launch(trainer, "train", data=tmp_path / "absent.jsonl", output=tmp_path)
    assert result.returncode == 1
    assert result.stderr.count("absent.jsonl") == 1


def test_slurms_variables_alone_mean_no_peers(tmp_path, trainer, data, monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "8")
    monkeypatch.setenv("SLURM_PROCID", "0")
    assert train(tmp_path / "a", trainer, data=data).figures("bytes_sent")
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "2")
    refuse(trainer, "train", data=data, output=tmp_path / "b", naming=["--mpi=pmix"])


def test_mpiruns_default_binding_is_undone(tmp_path, model, data):
    words = command(COGWAY, "train", model=model, data=data, output=tmp_path)
    words = [*MPIRUN, "-n", "1", *words, "--steps", "1000000", "--save-every", "5"]
    # The shell stands where `running` expects the process that started mpirun.
    with running(["sh", "-c", '"$@"; true', "sh", *words], tmp_path) as (_, ranks):
        cores = os.sched_getaffinity(ranks[0])
        os.kill(ranks[0], signal.SIGKILL)
    assert cores == os.sched_getaffinity(0)
    assert Run(tmp_path).figures("bytes_sent") == []


@pytest.mark.parametrize(
    ("changes", "naming"),
    [
        ({"dgc": True}, "--ranks 2"),
        ({"dgc_sparsity": 0.9}, "--dgc-sparsity needs --dgc"),
        ({"ranks": 2, "dgc": True, "dgc_sparsity": 1}, "below 1"),
        ({"ranks": 2, "dgc": True, "clip": "global-norm"}, "--clip cannot be"),
        ({"ranks": 2, "dgc": True, "optimizer": "lamb"}, "optimizer is lamb"),
        ({"ranks": 2, "dgc": True, "shard_optimizer": True}, "--shard-optimizer"),
        ({"ranks": 2, "strategy": "single"}, "--ranks is 2"),
        ({"ranks": 2, "transport": "f8"}, "f32, bf16"),
    ],
)
def test_options_that_do_not_fit_are_refused(model, changes, naming):
    refuse(COGWAY, "plan", model=model, **changes, naming=[naming])
