"""Cogway reads what TensorFlow writes, and TensorBoard reads what Cogway writes."""

import json
import sys
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import bert
from harness import COGWAY, IGNORED, refuse, succeed, train, write_examples

EXAMPLES = bert.draw_examples("bert-pretrain")
LENGTH = bert.TINY["max_position_embeddings"]


def make_record(example):
    """Padded, as BERT's create_pretraining_data.py does it."""

    def pad(values, length):
        return values + [0] * (length - len(values))

    scored = {i: word for i, word in enumerate(example["labels"]) if word != IGNORED}
    return {
        "input_ids": pad(example["input_ids"], LENGTH),
        "input_mask": pad([1] * len(example["input_ids"]), LENGTH),
        "segment_ids": pad(example["token_type_ids"], LENGTH),
        "masked_lm_positions": pad(list(scored), bert.PREDICTIONS),
        "masked_lm_ids": pad(list(scored.values()), bert.PREDICTIONS),
        "masked_lm_weights": pad([1.0] * len(scored), bert.PREDICTIONS),
        "next_sentence_labels": [example["next_sentence_label"]],
    }


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    """A folder of TFRecords. In each bad file, the fault is in the second record."""
    folder = tmp_path_factory.mktemp("records")
    good = [make_record(example) for example in EXAMPLES]
    first, second = good[:2]
    incomplete = {name: v for name, v in second.items() if name != "segment_ids"}
    # The second example has one token, so this position is in its padding.
    overrun = second | {"masked_lm_positions": [1] * bert.PREDICTIONS}
    overrun["masked_lm_weights"] = [1.0] + [0.0] * (bert.PREDICTIONS - 1)
    files = {
        "all.tfrecord": good,
        "shard.tfrecord-0-of-2.gz": good[:9],
        "shard.tfrecord-1-of-2.gz": good[9:],
        "checksum.tfrecord": [first, second],
        "feature.tfrecord": [first, incomplete, first],
        "position.tfrecord": [first, overrun, first],
    }
    order = folder / "order.json"
    order.write_text(json.dumps({str(folder / name): r for name, r in files.items()}))
    succeed(sys.executable, Path(__file__).with_name("write_records.py"), order)

    damaged = bytearray((folder / "checksum.tfrecord").read_bytes())
    damaged[-10] ^= 1
    (folder / "checksum.tfrecord").write_bytes(damaged)
    return folder


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    model = bert.save_model(tmp_path_factory.mktemp("model"), "bert-pretrain")
    options = {"model": model, "precision": "f32", "steps": 10}
    return bert.list_options("bert-pretrain") | options


@pytest.fixture(scope="module")
def baseline(tmp_path_factory, job):
    data = write_examples(tmp_path_factory.mktemp("data") / "a.jsonl", EXAMPLES)
    output = tmp_path_factory.mktemp("baseline")
    return train(output, **job, data=data, eval_data=data, eval_every=5)


@pytest.mark.parametrize("name", ["all.tfrecord", "shard.*"])
def test_records_train_to_the_bits_of_json_lines(
    tmp_path, records, job, baseline, name
):
    assert train(tmp_path, **job, data=records / name).bits == baseline.bits


@pytest.mark.parametrize(
    ("name", "causes"),
    [
        ("checksum.tfrecord", ["record 2", "checksum of its data"]),
        ("feature.tfrecord", ["record 2", "segment_ids"]),
        ("position.tfrecord", ["record 2", "position 1"]),
        ("absent-*.tfrecord", ["no file matches"]),
    ],
)
def test_bad_records_are_named(tmp_path, records, job, name, causes):
    data = records / name
    refuse(COGWAY, "train", **job, data=data, output=tmp_path, naming=[data, *causes])


def test_tensorboard_reads_the_metrics(baseline):
    events = EventAccumulator(str(baseline.folder / "summaries")).Reload()
    for key in "loss", "learning_rate", "masked_lm_accuracy", "eval_loss":
        entries = [entry for entry in baseline.metrics if key in entry]
        scalars = events.Scalars(key)
        assert [s.step for s in scalars] == [entry["step"] for entry in entries]
        assert [s.value for s in scalars] == pytest.approx(baseline.figures(key))
