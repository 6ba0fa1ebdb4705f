"""The C API: its example, and its errors."""

import ctypes
import json
import math
import re

import pytest

import cogway
import harness
import reference
from harness import COGWAY, ROOT, Run

LIBRARY = ROOT / "build" / "lib" / "libcogway.so"


class Column(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("type", ctypes.c_int),
        ("data", ctypes.c_void_p),
        ("rank", ctypes.c_size_t),
        ("shape", ctypes.c_void_p),
        ("lengths", ctypes.c_void_p),
        ("examples", ctypes.c_size_t),
    )


class Batch(ctypes.Structure):
    _fields_ = (("columns", ctypes.POINTER(Column)), ("count", ctypes.c_size_t))


class Figures(ctypes.Structure):
    _fields_ = (("loss", ctypes.c_double), ("json", ctypes.c_char_p))


@pytest.fixture(scope="module")
def binary(tmp_path_factory, model):
    path = tmp_path_factory.mktemp("embedded") / "trainer"
    cogway.compile(model, precision="f32", batch_size=4).export(path)
    return path


@pytest.fixture(scope="module")
def api():
    api = ctypes.CDLL(str(LIBRARY))
    api.cogwayOpen.restype = ctypes.c_void_p
    api.cogwayGetError.restype = ctypes.c_char_p
    for name in ["Step", "ReadWeight", "WriteWeight", "Save"]:
        getattr(api, "cogway" + name).restype = ctypes.c_bool
    return api


def test_the_example_trains_as_the_binary_does(binary, tmp_path):
    ids = [index * index % 67 for index in range(21 * 4 * 32)]
    (tmp_path / "text").write_bytes(bytes(ids))
    example = COGWAY.with_name("cogway-embedding-example")
    printed = harness.succeed(example, binary, tmp_path / "text", tmp_path / "model")

    rows = [{"input_ids": ids[i : i + 32]} for i in range(0, len(ids), 32)]
    run = harness.train(
        tmp_path / "run",
        binary,
        data=harness.write_examples(tmp_path / "a.jsonl", rows[:80]),
        eval_data=harness.write_examples(tmp_path / "b.jsonl", rows[80:]),
        lr=2e-3,
        weight_decay=0.01,
        schedule="constant",
        no_shuffle=True,
    )
    *steps, held_out, weight = printed.splitlines()
    assert [json.loads(line)["loss"] for line in steps] == run.figures("loss")
    assert held_out.endswith(f"{run.figures('eval_loss')[0]:.4f}")
    name, *_, value = weight.split()
    assert float(value) == pytest.approx(run.weights[name][0].item(), rel=1e-7)
    assert Run(tmp_path / "model").bits == run.bits
    reference.load_model(tmp_path / "model")


def test_ragged_batches_weights_and_errors(api, binary, model):
    def refused(result, message):
        return not result and message in api.cogwayGetError().decode()

    path = bytes(binary)
    assert refused(api.cogwayOpen(None, None), "NULL")
    assert refused(api.cogwayOpen(bytes(LIBRARY), None), "no program")
    options = (ctypes.c_char_p * 2)(b"learning_rate=1", None)
    assert refused(api.cogwayOpen(path, options), "Did you mean `lr`")
    trainer = ctypes.c_void_p(api.cogwayOpen(path, None))

    def step(*lengths):
        arrays = [(ctypes.c_int64 * len(v))(*v) for v in [range(5), [5], lengths]]
        ids, shape, sizes = map(ctypes.addressof, arrays)
        column = Column(b"input_ids", 1, ids, 1, shape, sizes, len(lengths))
        batch = Batch(ctypes.pointer(column), 1)
        return api.cogwayStep(trainer, batch, ctypes.byref(figures))

    figures = Figures()
    assert refused(step(2, 4), "add up to its 5 items")
    assert refused(step(6, -1), "add up to its 5 items")
    assert step(2, 3)
    same = cogway.compile(model, precision="f32", batch_size=4)
    assert figures.loss == same.step({"input_ids": [[0, 1], [2, 3, 4]]})["loss"]

    name, values = b"transformer.ln_f.bias", (ctypes.c_float * 30)(math.nan)
    size = ctypes.c_size_t
    assert refused(api.cogwayReadWeight(trainer, name, values, size(29)), "30 elements")
    assert refused(api.cogwayWriteWeight(trainer, name, values, size(29)), "needs 30")
    assert refused(
        api.cogwayWriteWeight(trainer, b"x", values, size(30)), "no parameter"
    )
    assert api.cogwayWriteWeight(trainer, name, values, size(30))
    assert step(5)
    assert math.isnan(figures.loss)
    assert refused(api.cogwaySave(None, b"model"), "NULL")
    api.cogwayClose(trainer)


def test_it_needs_only_the_c_library():
    needed = re.findall(r"(\w+)\.so\S* =>", harness.succeed("ldd", LIBRARY))
    assert set(needed) <= {"libc", "libm"}
