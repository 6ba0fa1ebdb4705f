"""Takes each measurement, with one process running at a time."""

import ctypes.util
import json
import math
import random
import signal
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.process import Finished, ProgramError, run
from bench.results import ProductRates, Timing, Training
from bench.workloads import GPT2, PRODUCTS, WARMUP_STEPS, WORKLOADS, Workload

BIN = Path(__file__).resolve().parents[1] / "build" / "bin"
# What torch.compile gets for compiling, on top of the time for a step.
COMPILE_SECONDS = 300


def summarise(steps: list[float], process: Finished) -> Timing:
    # A peer that ran out of budget may have little but its warm-up to show.
    timed = steps[WARMUP_STEPS:] or steps[-1:]
    median = statistics.median(timed)
    startup = max(process.first_step_seconds - median, 0)
    return Timing(median, len(timed), startup, process.peak_bytes)


def write_model(workload: Workload, precision: str, folder: Path) -> list[str]:
    """Returns the compile options."""
    config = folder / "config.json"
    config.write_text(json.dumps(workload.config))
    return [
        f"--model={config}",
        f"--precision={precision}",
        f"--batch-size={workload.examples}",
        f"--max-length={workload.length}",
    ]


def write_data(workload: Workload, folder: Path) -> Path:
    draw = random.Random(0)
    path = folder / "data.jsonl"
    with path.open("w") as file:
        for _ in range(workload.examples * workload.steps):
            ids = draw.choices(range(workload.vocabulary), k=workload.length)
            print(json.dumps({"input_ids": ids}), file=file)
    return path


def run_cogway(folder: Path, *arguments: object) -> Finished:
    """Runs the compiler with a cache in `folder`."""
    return run(BIN / "cogway", *arguments, env={"COGWAY_CACHE": str(folder / "cache")})


@dataclass(frozen=True)
class Bench:
    threads: int
    budget: float
    modes: list[str]

    @property
    def patience(self) -> int:
        return math.ceil(2 * self.budget)

    def measure_ceilings(self) -> dict[str, float]:
        probe = run(BIN / "cogway-bench-ceiling", self.threads)
        ceilings: dict[str, float] = json.loads(probe.output)
        return ceilings

    def measure_compile(self, precision: str) -> float:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            model = write_model(GPT2, precision, folder)
            return run_cogway(folder, "compile", *model, "-o", folder / "out").seconds

    def measure_training(self, name: str, precision: str) -> Training:
        flops, cogway = self.train_cogway(WORKLOADS[name], precision)
        peers: dict[str, Timing | None] = {}
        for mode in self.modes:
            # Both modes use one library for matrix products, and those are what
            # can make a step this slow.
            hopeless = None in peers.values()
            peers[mode] = None if hopeless else self.train_peer(name, precision, mode)
        return Training(name, precision, flops, cogway, peers)

    def measure_products(self, precision: str) -> list[ProductRates]:
        peers = json.loads(self.run_peer("matmul", precision).output)
        rates = []
        for p, peer_seconds in zip(PRODUCTS, peers, strict=True):
            ours = run(
                BIN / "cogway-bench-matmul",
                *(p.form, p.tokens, p.inputs, p.outputs, precision, self.threads),
            )
            rates.append(
                ProductRates(
                    f"`{p.form}`, {p.tokens} tokens, W {p.inputs} x {p.outputs}",
                    precision,
                    p.flops / float(ours.output),
                    p.flops / peer_seconds if peer_seconds else None,
                )
            )
        return rates

    def train_cogway(self, workload: Workload, precision: str) -> tuple[int, Timing]:
        """Returns a step's matrix work too."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            model = write_model(workload, precision, folder)
            plan = json.loads(run_cogway(folder, "plan", *model, "--json").output)
            run_cogway(folder, "compile", *model, "-o", folder / "trainer")
            process = run(
                folder / "trainer",
                "train",
                f"--data={write_data(workload, folder)}",
                f"--output={folder / 'run'}",
                f"--steps={workload.steps}",
                f"--lr={workload.learning_rate}",
                f"--weight-decay={workload.weight_decay}",
                f"--clip-norm={workload.clip_norm}",
                f"--threads={self.threads}",
                "--schedule=constant",
            )
            lines = (folder / "run" / "metrics.jsonl").read_text().splitlines()
        steps = [json.loads(line) for line in lines]
        if any(step["skipped"] for step in steps):
            sys.exit("error: Cogway skipped a step, so its timings mean nothing")
        return plan["step_flops"], summarise([s["seconds"] for s in steps], process)

    def train_peer(self, name: str, precision: str, mode: str) -> Timing | None:
        patience = self.patience + (COMPILE_SECONDS if mode == "compile" else 0)
        try:
            process = self.run_peer(
                name, precision, f"--mode={mode}", f"--patience={patience}"
            )
        except ProgramError as error:
            if error.status == -signal.SIGALRM:
                return None
            raise
        return summarise(json.loads(process.output), process)

    def run_peer(self, *arguments: str) -> Finished:
        # With glibc's allocator, PyTorch faults its large tensors in on every step.
        tcmalloc = ctypes.util.find_library("tcmalloc_minimal")
        if not tcmalloc:
            sys.exit("error: PyTorch needs libtcmalloc_minimal for a fair comparison")
        with tempfile.TemporaryDirectory() as cache:
            return run(
                *(sys.executable, "-m", "bench.peer_torch", *arguments),
                f"--threads={self.threads}",
                f"--budget={self.budget}",
                env={"LD_PRELOAD": tcmalloc, "TORCHINDUCTOR_CACHE_DIR": cache},
            )
