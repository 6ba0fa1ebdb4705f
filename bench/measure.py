"""Takes each measurement, with one process running at a time."""

import json
import random
import signal
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.process import BIN, Finished, ProgramError, run, run_cogway, run_pytorch
from bench.results import ProductRates, Timing, Training
from bench.workloads import GPT2, LOSS_SCALE, PRODUCTS, WORKLOADS, Workload

# What torch.compile gets for compiling, on top of the time for a step.
COMPILE_SECONDS = 300


def write_model(workload: Workload, precision: str, folder: Path) -> list[str]:
    """Returns the compile options, of which the model is the first."""
    config = folder / "config.json"
    config.write_text(json.dumps(workload.config))
    return [
        f"--model={config}",
        f"--precision={precision}",
        f"--batch-size={workload.examples}",
        f"--max-length={workload.length}",
        *workload.task_options,
    ]


def list_scale_options(precision: str) -> list[str]:
    return [f"--initial-loss-scale={LOSS_SCALE}"] if precision == "fp16" else []


def make_plan(folder: Path, options: list[str]) -> dict[str, Any]:
    plan: dict[str, Any] = json.loads(
        run_cogway(folder, "plan", *options, "--json").output
    )
    return plan


@dataclass(frozen=True)
class Bench:
    threads: int
    budget: float
    patience: int
    modes: list[str]
    # These fault memory in, fill caches and create the peer's optimizer state.
    warmup_steps: int
    # None leaves it to the workload.
    timed_steps: int | None

    def measure_ceilings(self) -> dict[str, float]:
        probe = run(BIN / "cogway-bench-ceiling", self.threads)
        ceilings: dict[str, float] = json.loads(probe.output)
        # A CPU stores fp16, and multiplies in f32.
        return ceilings | {"fp16": ceilings["f32"]}

    def measure_compile(self, precision: str) -> float:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            model = write_model(GPT2, precision, folder)
            return run_cogway(folder, "compile", *model, "-o", folder / "out").seconds

    def measure_training(self, name: str, precision: str) -> Training:
        workload = WORKLOADS[name]
        peers: dict[str, Timing | None] = {}
        with tempfile.NamedTemporaryFile(suffix=".jsonl") as file:
            data = Path(file.name)
            self.write_data(workload, data)
            flops, cogway = self.train_cogway(workload, data, precision)
            for mode in self.modes:
                # Both modes use one library for matrix products, and those are what
                # can make a step this slow.
                hopeless = None in peers.values()
                peers[mode] = (
                    None if hopeless else self.train_peer(name, data, precision, mode)
                )
        # A plan counts the work at the bounds, which ragged batches do not reach.
        work = None if workload.ragged else flops
        return Training(name, precision, work, cogway, peers)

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

    def write_data(self, workload: Workload, path: Path) -> None:
        draw = random.Random(0)
        with path.open("w") as file:
            for steps in self.warmup_steps, self.timed_steps or workload.timed_steps:
                for length in workload.draw_lengths(draw, steps):
                    print(json.dumps(workload.draw_example(draw, length)), file=file)

    def summarise(self, steps: list[float], process: Finished) -> Timing:
        # A peer that ran out of budget may have little but its warm-up to show.
        timed = steps[self.warmup_steps :] or steps[-1:]
        median = statistics.median(timed)
        startup = max(process.first_step_seconds - median, 0)
        busy_cores = process.cpu_seconds / process.seconds
        return Timing(median, len(timed), startup, process.peak_bytes, busy_cores)

    def train_cogway(
        self, workload: Workload, data: Path, precision: str, *options: str
    ) -> tuple[int, Timing]:
        """Returns a step's matrix work too."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            model = [*write_model(workload, precision, folder), *options]
            plan = make_plan(folder, model)
            run_cogway(folder, "compile", *model, "-o", folder / "trainer")
            process = run(
                folder / "trainer",
                "train",
                f"--data={data}",
                f"--output={folder / 'run'}",
                "--no-shuffle",
                f"--lr={workload.learning_rate}",
                f"--weight-decay={workload.weight_decay}",
                f"--clip-norm={workload.clip_norm}",
                f"--threads={self.threads}",
                "--schedule=constant",
                *list_scale_options(precision),
            )
            lines = (folder / "run" / "metrics.jsonl").read_text().splitlines()
        steps = [json.loads(line) for line in lines]
        if any(step["skipped"] for step in steps):
            sys.exit("error: Cogway skipped a step, so its timings mean nothing")
        seconds = [step["seconds"] for step in steps]
        return plan["step_flops"], self.summarise(seconds, process)

    def train_peer(
        self, name: str, data: Path, precision: str, mode: str
    ) -> Timing | None:
        patience = self.patience + (COMPILE_SECONDS if mode == "compile" else 0)
        try:
            process = self.run_peer(
                name,
                precision,
                f"--data={data}",
                f"--mode={mode}",
                f"--patience={patience}",
            )
        except ProgramError as error:
            if error.status == -signal.SIGALRM:
                return None
            raise
        return self.summarise(json.loads(process.output), process)

    def run_peer(self, *arguments: str) -> Finished:
        limits = f"--threads={self.threads}", f"--budget={self.budget}"
        return run_pytorch("peer_torch", *arguments, *limits)
