"""Trainers and parameter servers give what one process gives."""

import json

import pytest
from safetensors import safe_open

import bert
import sparse_models as models
from harness import (
    COGWAY,
    GPU,
    launch,
    plan,
    read_weights,
    refuse,
    succeed,
    train,
    write_examples,
)
from ranks import assert_same_training


def compare(folder, name, update, *clusters, tolerance=1e-4):
    job = models.make_job(folder, name) | update
    expected = train(folder / "alone", **job)
    for index, cluster in enumerate(clusters):
        run = train(folder / str(index), **job | {"ranks": 2} | cluster)
        models.assert_same_run(read_weights(job["init"]), run, expected, tolerance)
    return run


@pytest.mark.parametrize("name", models.MODELS)
def test_reference_models_with_global_clipping(tmp_path, name):
    clusters = ({"servers": count} for count in (1, 2, 3))
    run = compare(tmp_path, name, {"clip_norm": 0.05}, *clusters)
    assert min(run.figures("grad_norm")) > 0.05


PIECEWISE = {"schedule": "piecewise", "lr_boundaries": "2,4", "lr_values": ".1,.03,.01"}
EXPONENTIAL = {"schedule": "exponential", "decay_steps": 2, "decay_rate": 0.5}
L2 = {"decay": "l2", "weight_decay": 1e-4}


@pytest.mark.parametrize(
    ("update", "cluster"),
    [
        ({"optimizer": "momentum", "nesterov": True} | PIECEWISE, {"no_slicing": True}),
        (
            {"optimizer": "rmsprop", "centered": True, "lr": 1e-3} | EXPONENTIAL,
            {"placement": "hash", "servers": 4},
        ),
        (
            {"optimizer": "decayed-adagrad", "clip": "value", "clip_value": 1e-3} | L2,
            {"servers": 3, "min_block_size": 2**20},
        ),
        (
            {"optimizer": "ftrl", "clip_norm": 1e-3, "clip_only": "fc_b"},
            {"ranks": 3, "micro_batch_size": 2},
        ),
        (
            {"optimizer": "lamb", "clip": "tensor-norm", "clip_norm": 0.1}
            | {"rate_multiplier": "fc_b=0.1", "parameter_decay": "fc_w=0.1"},
            {"placement": "hash", "servers": 3},
        ),
    ],
    ids=lambda options: options.get("optimizer", ""),
)
def test_each_update_runs_on_the_servers(tmp_path, update, cluster):
    compare(tmp_path, "regression", update, {"servers": 2} | cluster, tolerance=5e-4)


@pytest.mark.usefixtures("emulated_gpu")
def test_a_distributed_table_descends_by_sgd(tmp_path):
    update = {"distributed_table": "shared", "lazy": True, "weight_decay": 0.01}
    on_gpus = {"servers": 2, "target": GPU, "micro_batch_size": 3}
    run = compare(tmp_path, "pooled", update, on_gpus, {"servers": 3})
    slices = [
        safe_open(path, "pt")
        for path in sorted(run.folder.glob("checkpoints/*.slice-*"))
    ]
    assert not any("moment1/shared" in name for s in slices for name in s.keys())  # noqa: SIM118
    for index, stored in enumerate(slices):
        name = f"shared.block{index}"
        assert stored.get_tensor(name).equal(run.weights["shared"][index::3])
        place = {"index": index, "first_row": index, "row_step": 3}
        whole = {"of": "shared", "shape": [1000, 64]}
        assert json.loads(stored.metadata()[f"block:{name}"]) == whole | place
        assert stored.metadata()["endpoint"].startswith("127.0.0.1:")
    config = models.EXAMPLES / "servers" / "pooled.toml"
    notes = launch(COGWAY, "plan", config=config, distributed_table="shared").stderr
    assert notes.count("'shared' is trained by sgd, not by adam") == 1


def test_bert_with_dropout_and_ragged_batches(tmp_path):
    sizes = {"hidden_size": 66, "intermediate_size": 401} | bert.DROPOUT
    model = bert.save_model(tmp_path / "model", "bert-pretrain", **sizes)
    data = write_examples(tmp_path / "a.jsonl", bert.draw_examples("bert-pretrain"))
    job = bert.list_options("bert-pretrain") | {"precision": "f32", "lr": 1e-3}
    job |= {"model": model, "data": data, "eval_data": data, "weight_decay": 0.1}
    expected = train(tmp_path / "alone", **job)
    assert min(expected.figures("grad_norm")) > 1
    for servers in 1, 2, 3:
        run = train(tmp_path / str(servers), **job, ranks=2, servers=servers)
        assert_same_training(model, run, expected)


def test_an_overflow_skips_the_step_on_every_server(tmp_path):
    update = {"precision": "fp16", "initial_loss_scale": 2**22, "schedule": "linear"}
    job = models.make_job(tmp_path, "pooled") | update
    expected = train(tmp_path / "alone", **job)
    run = train(tmp_path / "run", **job | {"ranks": 2, "servers": 2})
    for key in "skipped", "loss_scale", "learning_rate":
        assert run.figures(key) == expected.figures(key)
    start = read_weights(job["init"])
    models.assert_same_weights(start, run.weights, expected.weights, 2e-2)
    assert run.figures("skipped")[0]
    assert not run.figures("skipped")[-1]


def test_fresh_weights_do_not_depend_on_the_servers(tmp_path):
    job = models.make_job(tmp_path, "pooled") | {"init": None, "lr": 0, "seed": 5}
    job |= {"distributed_table": "shared"}
    alone = train(tmp_path / "alone", **job)
    assert train(tmp_path / "three", **job | {"servers": 3}).bits == alone.bits


def test_a_checkpoint_loads_under_any_number_of_servers(tmp_path):
    job = models.make_job(tmp_path, "pooled") | {"distributed_table": "shared"}
    job |= EXPONENTIAL | {"eval_data": None}
    expected = train(tmp_path / "alone", **job)
    folder = tmp_path / "run"
    for steps, (ranks, servers) in enumerate([(1, 0), (2, 2), (1, 3), (1, 0)], 1):
        train(folder, **job | {"steps": steps, "ranks": ranks, "servers": servers})
    job |= {"ranks": 2, "servers": 2}
    run = train(folder, **job, save_every=1)
    models.assert_same_run(read_weights(job["init"]), run, expected)
    assert sorted(path.name for path in folder.glob("checkpoints/step-*")) == [
        f"step-00000000{step}{part}.safetensors"
        for step in (5, 6)
        for part in ("", ".slice-0", ".slice-1")
    ]

    # A damaged slice loses only its own checkpoint, and the steps repeat to the bit.
    bits = run.bits
    damaged = folder / "checkpoints" / "step-000000006.slice-1.safetensors"
    damaged.write_bytes(damaged.read_bytes()[:-1] + b"\x55")
    (folder / "model.safetensors").unlink()
    notes = launch(COGWAY, "train", **job, output=folder).stderr
    assert "slice-1.safetensors: its checksum is wrong" in notes
    assert "Resuming after step 5" in notes
    assert run.bits == bits

    del job["steps"], job["no_shuffle"], job["schedule"]
    del job["decay_steps"], job["decay_rate"]
    job["init"] = folder
    scores = [succeed(COGWAY, "eval", **job | {"servers": n}) for n in (0, 2)]
    assert json.loads(scores[0]) == pytest.approx(json.loads(scores[1]))


def test_a_trainer_has_no_room_for_a_table(tmp_path):
    model = tmp_path / "large.mlir"
    text = (models.EXAMPLES / "servers" / "pooled.mlir").read_text()
    model.write_text(text.replace("1000, 64", f"{2**24}, 64"))
    sizes = {"config": models.EXAMPLES / "servers" / "pooled.toml", "lazy": True}
    figures = plan(**sizes, model=model, distributed_table="shared")
    assert figures["peak_bytes"] < 2**27
    # Half of each table, and Adam's two moments for one of them.
    assert figures["server_bytes"] == pytest.approx([2**33] * 2, rel=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "parameter-server", "servers": 0}, "needs --servers"),
        ({"strategy": "all-reduce"}, "--servers is for --strategy parameter-server"),
        ({"servers": 0, "async": True}, "--async needs --servers"),
        ({"dgc": True}, "does not go with --servers"),
        ({"min_block_size": 8191}, "from 8192"),
        ({"placement": "random"}, "round-robin, hash"),
        ({"distributed_table": ["shared", "profiles"]}, "only one table"),
        ({"batch_tokens": 100}, "no tokens"),
    ],
    ids=str,
)
def test_options_that_do_not_fit(options, message):
    config = models.EXAMPLES / "servers" / "pooled.toml"
    refuse(COGWAY, "plan", config=config, **options, naming=[message])
