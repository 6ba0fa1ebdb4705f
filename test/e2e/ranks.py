"""Starts ranks as a cluster's user does, and finds their processes."""

import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from safetensors.numpy import load_file

import reference
from harness import TIMEOUT

MPIRUN = (
    *("mpirun", "--allow-run-as-root", "--oversubscribe", "--quiet"),
    *("--mca", "pml", "ob1", "--mca", "btl", "self,vader", "--mca", "osc", "^ucx"),
)


def assert_same_training(
    model, run, expected, tolerance=1e-3, keys=("loss", "grad_norm", "eval_loss")
):
    """Replicas need no check here: a run fails at its last save if they differ."""
    for key in keys:
        wanted = pytest.approx(expected.figures(key), rel=tolerance / 10)
        assert run.figures(key) == wanted, key
    assert run.figures("tokens") == expected.figures("tokens")
    errors = reference.measure_update_errors(
        reference.load_weights(model),
        reference.load_weights(run.folder),
        reference.load_weights(expected.folder),
        len(run.figures("loss")),
    )
    assert {name: e for name, e in errors.items() if not e <= tolerance} == {}


def read_checkpoint(folder, step):
    return load_file(folder / "checkpoints" / f"step-{step:09}.safetensors")


def list_children(pid):
    return [
        int(child)
        for task in Path(f"/proc/{pid}/task").iterdir()
        for child in (task / "children").read_text().split()
    ]


@contextmanager
def running(arguments, folder):
    """Yields a run that has saved a checkpoint, and the ids of its ranks."""
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            deadline = time.monotonic() + TIMEOUT
            while not list(folder.glob("checkpoints/step-*")):
                assert process.poll() is None, process.stderr.read()
                assert time.monotonic() < deadline
                time.sleep(0.01)
            (launcher,) = list_children(process.pid)
            yield process, list_children(launcher)
        finally:
            process.kill()
