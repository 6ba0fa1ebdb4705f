"""Holds training through NCCL to training on one GPU."""

import ctypes
import shutil
from dataclasses import dataclass
from functools import partial

from bench.gpu.checks import TOLERANCES, train
from bench.gpu.jobs import Job
from bench.gpu.session import CheckError, Row, Session, attempt


@dataclass(frozen=True)
class Variant:
    name: str
    ranks: int
    options: tuple[str, ...] = ()
    # The trainer that it must follow.
    twin: str = "gpu"


DGC = "--dgc", "--dgc-sparsity=0.9", "--dgc-min-size=4096"
# One GPU can show only that the calls are accepted and ordered.
VARIANTS = [
    Variant("nccl-1", 1, ("--strategy=all-reduce", "--shard-optimizer")),
    Variant("nccl-2", 2),
    Variant("nccl-2-sharded", 2, ("--shard-optimizer",)),
    Variant("nccl-2-dgc", 2, DGC, twin="mpi-2-dgc"),
]


def list_trainers(target: str, reference: str) -> dict[str, list[str]]:
    """The compile options of each, starting with its target."""
    trainers = {v.name: [target, f"--ranks={v.ranks}", *v.options] for v in VARIANTS}
    return trainers | {"mpi-2-dgc": [reference, "--ranks=2", *DGC]}


def count_gpus() -> int:
    try:
        driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(0)
    except OSError:
        return 0
    driver.cuInit(0)
    driver.cuDeviceGetCount(ctypes.byref(count))
    return count.value


def check_variant(session: Session, job: Job, variant: Variant) -> str:
    """A run fails by itself if its replicas differ in any bit."""
    ours, theirs = (
        train(session, job, side, "check", "--lr=1e-3")
        for side in (variant.name, variant.twin)
    )
    pairs = zip(ours.steps, theirs.steps, strict=True)
    error = max(abs(a["loss"] / b["loss"] - 1) for a, b in pairs)
    if not error <= TOLERANCES[job.precision][0]:
        raise CheckError(f"loss {error:.1e}")
    return f"loss {error:.1e}"


def check_ranks(session: Session, job: Job) -> list[Row]:
    most = count_gpus() if shutil.which("mpirun") else 1
    return [
        attempt(job.name, v.name, partial(check_variant, session, job, v))
        if v.ranks <= max(most, 1)
        else Row(job.name, v.name, "", "not run: it needs two GPUs and mpirun")
        for v in VARIANTS
    ]
