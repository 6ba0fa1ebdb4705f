"""Models with fields of their own and sparse tables, without servers."""

import json

import pytest
import torch

import formulas
import sparse_models as models
from harness import COGWAY, GPU, plan, refuse, succeed, train


def follow(name, make_optimizer, after_step=None):
    """PyTorch's weights and losses. `after_step` gets the old weights."""
    start = models.draw_weights(models.SHAPES[name])
    weights = {n: w.clone().requires_grad_() for n, w in start.items()}
    optimizer = make_optimizer(weights)
    losses = []
    for rows in models.list_batches(name):
        optimizer.zero_grad()
        loss = models.MODELS[name][1](weights, rows)
        loss.backward()
        (after_step or type(optimizer).step)(optimizer)
        losses.append(loss.item())
    return start, {n: w.detach() for n, w in weights.items()}, losses


def assert_follows(run, reference):
    start, weights, losses = reference
    assert run.figures("loss") == pytest.approx(losses, rel=1e-5)
    models.assert_same_weights(start, run.weights, weights, 3e-4)


@pytest.mark.parametrize(
    ("name", "optimizer", "rate"),
    [
        ("regression", torch.optim.SGD, 0.1),
        ("pooled", torch.optim.Adam, 0.003),
        ("skip-gram", torch.optim.SGD, 1.0),
    ],
)
def test_reference_models_match_pytorch(tmp_path, name, optimizer, rate):
    run = train(tmp_path / "run", **models.make_job(tmp_path, name))
    assert_follows(run, follow(name, lambda w: optimizer(w.values(), rate)))


@torch.no_grad()
def step_only_rows_that_were_read(optimizer):
    """A row that was read has a gradient."""
    tables = [w for w in optimizer.param_groups[0]["params"] if w.shape == models.TABLE]
    before = [
        (w.clone(), {k: v.clone() for k, v in optimizer.state.get(w, {}).items()})
        for w in tables
    ]
    optimizer.step()
    for w, (old, state) in zip(tables, before, strict=True):
        unread = (w.grad == 0).all(1)
        w[unread] = old[unread]
        for key, value in optimizer.state[w].items():
            if value.shape == w.shape:
                value[unread] = state[key][unread] if key in state else 0


def make_adam(weights):
    return torch.optim.Adam(weights.values(), 0.003)


def make_ftrl(weights):
    groups = [{"params": list(weights.values()), "weight_decay": 0}]
    return formulas.Ftrl(groups, 0.003, l1=0, l2=0, power=-0.5)


@pytest.mark.parametrize(
    ("changes", "optimizer"),
    [({"lazy": True}, make_adam), ({"optimizer": "ftrl"}, make_ftrl)],
    ids=["lazy", "ftrl"],
)
def test_only_the_rows_that_were_read_move(tmp_path, changes, optimizer):
    run = train(tmp_path / "run", **models.make_job(tmp_path, "pooled") | changes)
    assert_follows(run, follow("pooled", optimizer, step_only_rows_that_were_read))


@pytest.mark.usefixtures("emulated_gpu")
@pytest.mark.parametrize(
    "changes",
    [
        {"micro_batch_size": 3, "mode": "eager"},
        {"ranks": 3, "micro_batch_size": 2, "shard_optimizer": True},
        {"target": GPU},
    ],
    ids=str,
)
def test_rows_are_pooled_over_the_whole_batch(tmp_path, changes):
    job = models.make_job(tmp_path, "pooled") | {"lazy": True} | changes
    reference = follow("pooled", make_adam, step_only_rows_that_were_read)
    assert_follows(train(tmp_path / "run", **job), reference)


def test_a_sparse_table_needs_no_memory_but_its_own(tmp_path):
    model = tmp_path / "large.mlir"
    text = (models.EXAMPLES / "servers" / "skip-gram.mlir").read_text()
    model.write_text(text.replace("10000", "20000000"))
    figures = plan(model=model, optimizer="adam", lazy=True, batch_size=512)
    assert figures["optimizer_bytes"] >= 2 * figures["parameter_bytes"] > 2**31
    assert figures["activation_bytes"] < 2**20


def test_a_tied_table_cannot_be_sparse(model):
    naming = ["reads all of the table 'transformer.wte.weight'"]
    refuse(COGWAY, "plan", model=model, sparse_table="*wte*", naming=naming)


@pytest.fixture(scope="module")
def pooled(tmp_path_factory):
    trainer = tmp_path_factory.mktemp("pooled") / "trainer"
    model = models.EXAMPLES / "servers" / "pooled.mlir"
    succeed(COGWAY, "compile", "-o", trainer, model=model, max_length=3)
    return trainer


ROW = {"title": [1, 2], "brand": [], "profile": [999], "label": 1}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"title": [1000]}, '"title" has 1000, which is out of range'),
        ({"brand": [-1]}, '"brand" has -1, which is out of range'),
        ({"label": 2}, "the model takes 0 to 1"),
        ({"label": 0.5}, "not a 32-bit integer"),
        ({"label": None}, '"label" is missing'),
        ({"label": [1]}, '"label" must be a number'),
        ({"title": 3}, '"title" must be a list'),
        ({"title": [1, "2"]}, '"title"[1] must be a number'),
        ({"title": [1, 2, 3, 4]}, "has 4 items, but the bound (--max-length) is 3"),
    ],
)
def test_a_bad_field_names_its_line(tmp_path, pooled, changes, message):
    data = tmp_path / "a.jsonl"
    data.write_text(f"{json.dumps(ROW)}\n\n{json.dumps(ROW | changes)}\n")
    refuse(pooled, "eval", data=data, naming=["a.jsonl:3", message])


def test_fields_are_read_as_people_save_them(tmp_path, pooled):
    clean, saved, table = (tmp_path / name for name in ("a.jsonl", "b.TXT", "c.csv"))
    clean.write_text(json.dumps(ROW) + "\n")
    row = {"comment": "?"} | ROW | {"title": [1.0, 2], "label": True}
    saved.write_bytes(f"\ufeff\r\n{json.dumps(row)}\r\n\r\n".encode())
    assert succeed(pooled, "eval", data=saved) == succeed(pooled, "eval", data=clean)
    table.write_text("title,brand,profile,label\n")
    refuse(pooled, "eval", data=table, naming=["c.csv", "JSON Lines"])


def test_an_id_that_the_model_computes_is_checked(tmp_path):
    job = models.make_job(tmp_path, "skip-gram")
    text = (models.EXAMPLES / "servers" / "skip-gram.mlir").read_text()
    doubled = (
        "%twice = train.add %word, %word : i32[B]\n%in = train.gather %inputs, %twice"
    )
    model = tmp_path / "doubled.mlir"
    model.write_text(text.replace("%in = train.gather %inputs, %word", doubled))
    naming = ["of the table 'inputs', which has 10000 rows"]
    refuse(COGWAY, "train", **job, model=model, output=tmp_path / "run", naming=naming)
