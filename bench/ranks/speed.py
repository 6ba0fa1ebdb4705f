"""Times two ranks of one thread each, beside one such rank and beside PyTorch's DDP."""

import json
import os
import random
import re
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from bench.markdown import format_seconds, format_table
from bench.measure import write_model
from bench.process import ProgramError, run, run_cogway, run_pytorch
from bench.ranks.link import ADDRESSES, INTERFACE, Link, open_link
from bench.workloads import WORKLOADS

CORES = sorted(os.sched_getaffinity(0))
WARMUP_STEPS = 1
SELECTION = re.compile(r"(count|take)_at_least|erase|reduce_(2049|1025)")


@dataclass(frozen=True)
class Setting:
    title: str
    options: tuple[str, ...] = ()
    # In Mbit/s. None is shared memory.
    rate: int | None = None


SETTINGS = {
    "shared": Setting("Dense, through shared memory"),
    "10g": Setting("Dense, 10 Gbit/s", rate=10_000),
    "1g": Setting("Dense, 1 Gbit/s", rate=1000),
    "1g-bf16": Setting("`--transport bf16`, 1 Gbit/s", ("--transport=bf16",), 1000),
    "dgc": Setting("`--dgc`, 100 Mbit/s", ("--dgc",), 100),
}
CASES = [*SETTINGS, "ddp", "selection"]


@dataclass(frozen=True)
class Timing:
    seconds: float
    # In a step: by the run's own count, and by the interface's.
    reported: int | None = None
    counted: int | None = None


@dataclass(frozen=True)
class Race:
    name: str
    precision: str
    steps: int
    folder: Path

    @property
    def data(self) -> Path:
        return self.folder / "data.jsonl"

    def write_data(self) -> None:
        """The peer's ranks each take all of it."""
        workload, draw = WORKLOADS[self.name], random.Random(0)
        lengths = workload.draw_lengths(draw, WARMUP_STEPS + self.steps)
        lines = (json.dumps(workload.draw_example(draw, n)) + "\n" for n in lengths)
        self.data.write_text("".join(lines))

    def compile(self, ranks: int, options: tuple[str, ...], output: Path) -> list[str]:
        """Returns the command that trains."""
        one = WORKLOADS[self.name]
        workload = replace(one, examples=one.examples * ranks)
        model = write_model(workload, self.precision, self.folder)
        trainer = output.with_suffix(".trainer")
        run_cogway(
            self.folder, "compile", *model, f"--ranks={ranks}", *options, "-o", trainer
        )
        return [
            *(str(trainer), "train", f"--data={self.data}", f"--output={output}"),
            *(f"--lr={one.learning_rate}", f"--weight-decay={one.weight_decay}"),
            *("--threads=1", "--drop-last", "--save-every=0"),
        ]

    def watch(self, command: list[str], output: Path, link: Link | None) -> Timing:
        """Ends the run once it has timed enough, before it saves anything."""
        metrics = output / "metrics.jsonl"
        counters: list[int] = []
        lines: list[str] = []
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                while len(lines) < WARMUP_STEPS + self.steps:
                    time.sleep(0.05)
                    if process.poll() is not None:
                        log = process.communicate()[1]
                        raise ProgramError(" ".join(command), process.returncode, log)
                    lines = (
                        metrics.read_text().split("\n")[:-1] if metrics.exists() else []
                    )
                    if link and len(lines) >= WARMUP_STEPS and not counters:
                        counters.append(link.count_sent())
                counted = (
                    (link.count_sent() - counters[0]) // self.steps if link else None
                )
            finally:
                # A trainer on its own would answer SIGTERM by saving.
                process.terminate() if "mpirun" in command else process.kill()
        steps = [json.loads(line) for line in lines[WARMUP_STEPS:]]
        if any(step["skipped"] for step in steps):
            sys.exit("error: Cogway skipped a step, so its timings mean nothing")
        seconds = statistics.median(step["seconds"] for step in steps)
        return Timing(seconds, steps[-1].get("bytes_sent"), counted)

    def time_alone(self, copies: int) -> float:
        """The slowest of some independent runs, each on a core of its own."""
        outputs = [self.folder / f"alone-{copies}-{n}" for n in range(copies)]
        commands = [
            [
                "taskset",
                "-c",
                str(core),
                *self.compile(1, (), output),
                "--steps=1000000",
            ]
            for core, output in zip(CORES, outputs, strict=False)
        ]
        with ThreadPoolExecutor() as pool:
            timings = pool.map(self.watch, commands, outputs, [None] * copies)
            return max(timing.seconds for timing in timings)

    def time_pair(self, case: str) -> Timing:
        setting, output = SETTINGS[case], self.folder / case
        words = [*self.compile(2, setting.options, output), "--steps=1000000"]
        first, second = (
            ["-n", "1", "taskset", "-c", str(c), *words] for c in CORES[:2]
        )
        ranks = ["--allow-run-as-root", "--bind-to", "none", *first, ":", *second]
        if not setting.rate:
            return self.watch(["mpirun", *ranks], output, None)
        with open_link(setting.rate, self.folder) as link:
            return self.watch([*link.mpirun, *ranks], output, link)

    def time_ddp(self) -> Timing:
        with open_link(100, self.folder) as link:

            def time_rank(rank: int) -> list[float]:
                under = [*link.enter(rank), "taskset", "-c", str(CORES[rank]), "env"]
                under += [f"RANK={rank}", "WORLD_SIZE=2", f"MASTER_ADDR={ADDRESSES[0]}"]
                under += ["MASTER_PORT=29500", f"GLOO_SOCKET_IFNAME={INTERFACE}"]
                options = (
                    f"--data={self.data}",
                    "--mode=ddp",
                    "--threads=1",
                    "--budget=inf",
                )
                process = run_pytorch(
                    "peer_torch", self.name, self.precision, *options, under=under
                )
                seconds: list[float] = json.loads(process.output)
                return seconds

            with ThreadPoolExecutor() as pool:
                seconds, _ = pool.map(time_rank, range(2))
            counted = link.count_sent() // len(seconds)
        return Timing(statistics.median(seconds[WARMUP_STEPS:]), None, counted)

    def measure_selection(self) -> float:
        """Its share of the time in kernels."""
        words = self.compile(2, ("--dgc",), self.folder / "selection")
        log = run(*words, "--profile", f"--steps={WARMUP_STEPS + self.steps}").log
        rows = [
            line.split() for line in log.splitlines() if re.match(r" *[\d.]+%", line)
        ]
        times = {row[min(8, len(row) - 1)]: float(row[1]) for row in rows}
        return (
            sum(t for name, t in times.items() if SELECTION.match(name))
            / times["total"]
        )


def report(race: Race, cases: list[str]) -> str:
    if len(CORES) < 2:
        sys.exit("error: two ranks need two cores")
    race.write_data()
    rows = {"One rank": Timing(race.time_alone(1))}
    alone = rows["One rank"].seconds
    rows["Two that never communicate"] = Timing(race.time_alone(2))
    for case in cases:
        print(f"Timing {case}", file=sys.stderr)
        if case in SETTINGS:
            rows[SETTINGS[case].title] = race.time_pair(case)
        elif case == "ddp":
            rows["PyTorch DDP with its `fp16` hook, 100 Mbit/s"] = race.time_ddp()
    table = format_table(
        ["Setting", "Step", "Efficiency", "`bytes_sent`", "The interface's count"],
        [
            (
                title,
                format_seconds(t.seconds),
                f"{alone / t.seconds:.0%}",
                *(f"{count:,}" if count else "" for count in (t.reported, t.counted)),
            )
            for title, t in rows.items()
        ],
    )
    if "selection" in cases:
        table += (
            f"\n\nSelection takes {race.measure_selection():.1%} of a step under DGC."
        )
    return table
