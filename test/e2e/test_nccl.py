"""Ranks on emulated GPUs, through the real NCCL code, follow ranks on the CPU."""

import json

import pytest

import reference
from harness import COGWAY, GPU, refuse, succeed, train
from ranks import assert_same_training

pytestmark = pytest.mark.usefixtures("emulated_gpu")


@pytest.fixture(autouse=True)
def four_gpus(monkeypatch):
    monkeypatch.setenv("COGWAY_EMULATED_GPUS", "4")


@pytest.fixture(scope="module")
def options(tmp_path_factory, data):
    """The fourth batch is one example, so the other ranks have none."""
    sizes = {"n_embd": 48, "n_head": 2, "n_layer": 1}
    folder = tmp_path_factory.mktemp("model")
    model = reference.save_model(folder, **sizes | reference.DROPOUT)
    job = {"batch_size": 7, "steps": 5, "precision": "f32", "lr": 1e-3}
    return job | {"model": model, "data": data, "bucket_size": "30KiB"}


DGC = {"dgc": True, "dgc_sparsity": "0.5,0.9", "dgc_min_size": 4000}
DGC |= {"dgc_rampup_begin_step": 1, "dgc_rampup_steps": 2, "optimizer": "momentum"}


@pytest.mark.parametrize(
    "changes",
    [
        {"ranks": 2, "micro_batch_size": 3},
        {"ranks": 4, "shard_optimizer": True},
        # No matrix has a multiple of five rows.
        {"ranks": 5, "shard_optimizer": True},
        {"ranks": 3} | DGC,
    ],
    ids=["all-reduce", "even-shards", "uneven-shards", "dgc"],
)
def test_gpus_follow_cpus(tmp_path, options, changes, monkeypatch):
    counters = tmp_path / "counters.json"
    monkeypatch.setenv("COGWAY_EMULATED_COUNTERS", str(counters))
    monkeypatch.setenv("COGWAY_EMULATED_GPUS", str(changes["ranks"]))
    gpu = train(tmp_path / "gpu", **options | changes, target=GPU)
    cpu = train(tmp_path / "cpu", **options | changes)
    assert_same_training(options["model"], gpu, cpu)
    assert gpu.figures("bytes_sent") == cpu.figures("bytes_sent")
    counts = json.loads(counters.read_text().splitlines()[0])
    assert counts["graph_replays"] > 0
    assert counts["errors"] == counts["leaks"] == 0


@pytest.fixture(scope="module")
def trainer(tmp_path_factory, options):
    path = tmp_path_factory.mktemp("trainer") / "trainer"
    job = {"model": options["model"], "batch_size": 2, "transport": "bf16"}
    succeed(COGWAY, "compile", "-o", path, **job, target=GPU, ranks=2)
    return path


def test_bf16_travels(tmp_path, options, trainer):
    job = {"data": options["data"], "steps": 3, "lr": 1e-3}
    run = train(tmp_path / "gpu", trainer, **job)
    expected = train(tmp_path / "cpu", **job, model=options["model"], batch_size=2)
    for key in "loss", "grad_norm":
        assert run.figures(key) == pytest.approx(expected.figures(key), rel=3e-2)


@pytest.mark.parametrize(
    ("setting", "value", "naming"),
    [
        ("FAULT", 1, "ranks 0 and 1 do not hold the same"),
        ("FAULT", 2, "has waited 4 s for gradients"),
        ("FAULT", 3, "rank 1 has lost the others: remote process exited"),
        ("GPUS", 1, "Duplicate GPU"),
    ],
)
def test_faults_end_the_run(
    tmp_path, data, trainer, monkeypatch, setting, value, naming
):
    monkeypatch.setenv(f"COGWAY_EMULATED_{setting}", str(value))
    job = {"data": data, "output": tmp_path, "steps": 4}
    job |= {"peer_timeout": 4} if value == 2 else {}
    refuse(trainer, "train", **job, naming=[naming])
    assert not list(tmp_path.glob("checkpoints/step-*"))
