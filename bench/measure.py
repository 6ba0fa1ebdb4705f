"""Takes each measurement, with one process running at a time."""

import json
import signal
import statistics
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench.process import BIN, Finished, ProgramError, run, run_cogway, run_pytorch
from bench.results import ProductRates, Timing, Training
from bench.turns import parse_step_seconds
from bench.workloads import BERT_128, LOSS_SCALE, PRODUCTS, WORKLOADS, Example, Workload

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


def list_update_options(workload: Workload, precision: str, threads: int) -> list[str]:
    """The run options that make Cogway's step the peer's."""
    return [
        f"--lr={workload.learning_rate}",
        f"--weight-decay={workload.weight_decay}",
        f"--clip-norm={workload.clip_norm}",
        f"--threads={threads}",
        "--schedule=constant",
        *list_scale_options(precision),
    ]


def raise_ceilings(
    ceilings: dict[str, float], threads: int, avx2: bool = False
) -> None:
    """Probes the FLOP/s of each precision, and keeps the best so far.

    One probe in a slow moment of the host would inflate every share of the ceiling.
    """
    probe = run(BIN / "cogway-bench-ceiling", threads, *(["avx2"] if avx2 else []))
    rates = json.loads(probe.output)
    # A CPU stores fp16, and multiplies in f32.
    for precision, unit in [("f32", "f32"), ("bf16", "bf16"), ("fp16", "f32")]:
        ceilings[precision] = max(ceilings.get(precision, 0), rates[unit])


def make_plan(folder: Path, options: list[str]) -> dict[str, Any]:
    plan: dict[str, Any] = json.loads(
        run_cogway(folder, "plan", *options, "--json").output
    )
    return plan


def read_step_seconds(output: Path) -> list[float]:
    return parse_step_seconds((output / "metrics.jsonl").read_bytes().splitlines())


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

    def measure_compile(self, workload: Workload, precision: str) -> float:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            model = write_model(workload, precision, folder)
            return run_cogway(folder, "compile", *model, "-o", folder / "out").seconds

    def measure_launch(self, precision: str) -> float:
        """Until a binary of BERT-base has its weights, and starts the first step."""
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            data, weights = folder / "data.jsonl", folder / "weights"
            config, *options = write_model(BERT_128, precision, folder)
            # The size of the batch has no part in the launch.
            replace(BERT_128, examples=1).write_data(data, 1)
            running = f"--data={data}", f"--threads={self.threads}", "--steps=1"
            run_cogway(
                folder, "train", config, *options, *running, f"--output={weights}"
            )
            trainer = folder / "trainer"
            run_cogway(folder, "compile", f"--model={weights}", *options, "-o", trainer)
            process = run(trainer, "train", *running, f"--output={folder / 'run'}")
            [step] = read_step_seconds(folder / "run")
        return process.first_step_seconds - step

    def measure_training(self, name: str, precision: str) -> Training:
        workload = WORKLOADS[name]
        peers: dict[str, Timing | None] = {}
        with tempfile.NamedTemporaryFile(suffix=".jsonl") as file:
            data = Path(file.name)
            examples = self.write_data(workload, data)
            cogway = self.train_cogway(workload, data, precision)
            for mode in self.modes:
                # Both modes use one library for matrix products, and those are what
                # can make a step this slow.
                hopeless = None in peers.values()
                peers[mode] = (
                    None if hopeless else self.train_peer(name, data, precision, mode)
                )
        size = workload.examples
        flops = statistics.median(
            sum(map(workload.count_flops, examples[start : start + size]))
            for start in range(self.warmup_steps * size, len(examples), size)
        )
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

    def write_data(self, workload: Workload, path: Path) -> list[Example]:
        timed_steps = self.timed_steps or workload.timed_steps
        return workload.write_data(path, self.warmup_steps, timed_steps)

    def summarise(self, steps: list[float], process: Finished) -> Timing:
        # A peer that ran out of budget may have little but its warm-up to show.
        timed = steps[self.warmup_steps :] or steps[-1:]
        median = statistics.median(timed)
        startup = max(process.first_step_seconds - median, 0)
        busy_cores = process.cpu_seconds / process.seconds
        return Timing(median, len(timed), startup, process.peak_bytes, busy_cores)

    def train_cogway(
        self, workload: Workload, data: Path, precision: str, *options: str
    ) -> Timing:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            model = [*write_model(workload, precision, folder), *options]
            run_cogway(folder, "compile", *model, "-o", folder / "trainer")
            process = run(
                folder / "trainer",
                "train",
                f"--data={data}",
                f"--output={folder / 'run'}",
                "--no-shuffle",
                *list_update_options(workload, precision, self.threads),
            )
            return self.summarise(read_step_seconds(folder / "run"), process)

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
