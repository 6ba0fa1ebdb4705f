"""Training again from a model that already has a head."""

import json

import pytest

import bert
from harness import COGWAY, refuse, succeed, train

JOB = {"precision": "f32", "batch_size": 4, "steps": 2}


def write_table(path, labels):
    rows = (f"{'abc'[index % 3]},{label}\n" for index, label in enumerate(labels))
    path.write_text("text,label\n" + "".join(rows) * 4)
    return path


def read_classes(run):
    return [*json.loads((run.folder / "config.json").read_text())["id2label"].values()]


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    folder = bert.save_model(tmp_path_factory.mktemp("base"), "masked-lm")
    (folder / "vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nb\nc\n")
    return folder


@pytest.fixture
def trained(tmp_path, base):
    """Its classes are not in sorted order."""
    data = write_table(tmp_path / "two.csv", ["no", "yes"])
    run = train(tmp_path / "first", model=base, task="classify", data=data, **JOB)
    config = json.loads((run.folder / "config.json").read_text())
    config |= {"id2label": {0: "yes", 1: "no"}, "label2id": {"yes": 0, "no": 1}}
    (run.folder / "config.json").write_text(json.dumps(config))
    return run.folder


def test_a_head_from_init_keeps_the_order_of_its_classes(tmp_path, base, trained):
    job = JOB | {"data": tmp_path / "two.csv", "task": "classify"}
    run = train(tmp_path / "init", model=base, init=trained, **job)
    assert read_classes(run) == ["yes", "no"]
    assert run.bits == train(tmp_path / "direct", model=trained, **job).bits


@pytest.mark.parametrize(
    ("labels", "options", "outputs"),
    [
        (["no", "yes", "maybe"], {"num_labels": 3}, 3),
        (["red", "green", "blue"], {}, 3),
        ([0.5, 2], {"task": "regress"}, 1),
    ],
)
def test_a_head_of_another_size_starts_fresh(
    tmp_path, trained, labels, options, outputs
):
    data = write_table(tmp_path / "new.csv", labels)
    run = train(tmp_path / "run", model=trained, data=data, **JOB | options)
    assert len(run.weights["classifier.bias"]) == outputs


def test_numbered_classes_keep_their_numbers(tmp_path, base):
    data = write_table(tmp_path / "train.csv", [0, 1])
    run = train(tmp_path / "run", model=base, task="classify", data=data, **JOB)
    line = json.loads(succeed(COGWAY, "predict", model=run.folder, text="a"))
    assert [*line["scores"]] == ["0", "1"]
    stray = write_table(tmp_path / "valid.csv", [1, 2])
    refuse(COGWAY, "eval", model=run.folder, data=stray, naming=["valid.csv:3"])


def test_a_run_does_not_replace_the_best_model_that_it_starts_from(tmp_path, base):
    data = write_table(tmp_path / "train.csv", [0, 1])
    job = JOB | {"data": data, "output": tmp_path / "run"}
    train(model=base, task="classify", eval_data=data, eval_every=1, **job)
    best = tmp_path / "run" / "best"
    refuse(COGWAY, "train", model=best, naming=["holds its initial weights"], **job)
    assert (best / "model.safetensors").exists()
