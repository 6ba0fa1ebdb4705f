"""Holds the GPU's results to the CPU's, and runs compute-sanitizer."""

import json
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file

from bench.gpu.jobs import Job
from bench.gpu.session import CheckError, Session
from bench.measure import list_scale_options

SANITIZER_TOOLS = ("memcheck", "racecheck", "synccheck")
LIBRARY_KERNELS = "nvjet|cutlass|xmma|cublas|gemm|gemv"
# Relative errors of the loss, the gradient's norm and each tensor's update.
TOLERANCES = {
    "f32": (1e-4, 1e-3, 2e-3),
    "bf16": (5e-3, 3e-2, 1e-1),
    "fp16": (1e-3, 1e-2, 3e-2),
}


@dataclass(frozen=True)
class Trained:
    steps: list[dict[str, Any]]
    weights: dict[str, np.ndarray]
    log: str


def train(
    session: Session,
    job: Job,
    side: str,
    data: str,
    *options: object,
    under: tuple[str, ...] = (),
) -> Trained:
    """From fresh weights, in file order. `under` is a program that runs the trainer."""
    folder = job.locate(session.files)
    with tempfile.TemporaryDirectory(dir=session.files) as name:
        output = Path(name) / "run"
        paths = f"--data={folder / data}.jsonl", f"--output={output}"
        fixed = (
            "--no-shuffle",
            "--schedule=constant",
            "--threads=4",
            *list_scale_options(job.precision),
        )
        result = session.execute(
            *under, folder / side, "train", *paths, *fixed, *options
        )
        lines = (output / "metrics.jsonl").read_text().splitlines()
        steps = [json.loads(line) for line in lines]
        if any(step["skipped"] for step in steps):
            raise CheckError("a step was skipped, so its gradient was not finite")
        return Trained(
            steps,
            load_file(output / "model.safetensors"),
            result.stdout + result.stderr,
        )


def run_case(session: Session, case: Path, under: tuple[str, ...] = ()) -> str:
    return session.execute(*under, session.files / "cogway-op-runner", case).stdout


def check_case(session: Session, case: Path) -> str:
    """The runner compares, and prints the worst error."""
    return run_case(session, case).strip().splitlines()[-1]


def find_worst_update(
    start: Trained, ours: Trained, theirs: Trained
) -> tuple[float, str]:
    """A tensor whose gradient is zero in theory is judged by the largest update."""
    sizes = {n: np.linalg.norm(w - start.weights[n]) for n, w in theirs.weights.items()}
    floor = 1e-2 * max(sizes.values())
    errors = {
        name: np.linalg.norm(ours.weights[name] - weight) / (sizes[name] + floor)
        for name, weight in theirs.weights.items()
    }
    return max((float(np.nan_to_num(e, nan=np.inf)), n) for n, e in errors.items())


def check_model(session: Session, job: Job) -> str:
    gpu, cpu = (train(session, job, s, "check", "--lr=1e-3") for s in ("gpu", "cpu"))
    errors = {
        key: max(
            abs(a[key] / b[key] - 1) for a, b in zip(gpu.steps, cpu.steps, strict=True)
        )
        for key in ("loss", "grad_norm")
    }
    # At Adam's usual epsilon, an update is the sign of a gradient that may be noise.
    if not job.goal:
        start = train(session, job, "cpu", "check", "--lr=0", "--steps=1")
        worst, name = find_worst_update(start, gpu, cpu)
        errors[f"update of {name}"] = worst
    detail = ", ".join(f"{key} {error:.1e}" for key, error in errors.items())
    if not all(
        e <= most
        for e, most in zip(errors.values(), TOLERANCES[job.precision], strict=False)
    ):
        raise CheckError(detail)
    again = train(session, job, "gpu", "check", "--lr=1e-3")
    for name, weight in gpu.weights.items():
        if weight.tobytes() != again.weights[name].tobytes():
            raise CheckError(f"{name} has other bits in a second run")
    return f"{detail}; same bits twice"


def sanitize(tool: str) -> tuple[str, ...]:
    """The words that run a program under one of compute-sanitizer's tools."""
    path = shutil.which("compute-sanitizer")
    if not path:
        raise CheckError("compute-sanitizer is not on the path")
    # racecheck crashes on Hopper if cuBLASLt's kernels are left out, and reports races
    # in them if they are not. So `check_races` reads its reports.
    if tool == "racecheck":
        return path, "--tool=racecheck", "--print-limit=0"
    # The library's own kernels are not Cogway's to mend, and are slow to instrument.
    library = "--kernel-name-exclude", f"regex={LIBRARY_KERNELS}"
    return path, f"--tool={tool}", "--error-exitcode=3", "--print-limit=5", *library


def check_races(log: str) -> None:
    for kernel in re.findall(r"Race reported between \w+ access at (.*)", log):
        if not re.search(LIBRARY_KERNELS, kernel):
            raise CheckError(f"a race in {kernel}")


def sanitize_case(session: Session, case: Path, tool: str) -> str:
    check_races(run_case(session, case, sanitize(tool)))
    return ""


def sanitize_model(session: Session, job: Job, tool: str) -> str:
    # A race is inside one launch, and the library's kernels make each step slow.
    steps = f"--steps={1 if tool == 'racecheck' else 3}"
    trained = train(session, job, "gpu", "check", steps, under=sanitize(tool))
    check_races(trained.log)
    return f"{len(trained.steps)} steps"
