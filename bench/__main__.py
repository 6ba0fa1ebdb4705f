"""The command line of `scripts/bench`, whose help describes it."""

import argparse
import dataclasses
import importlib.metadata
import json
import platform
import re
import sys
from pathlib import Path

from bench import memory
from bench.arguments import CORES, positive, some_of
from bench.measure import Bench
from bench.memory_report import draw_tradeoffs, format_tradeoff
from bench.process import ProgramError
from bench.report import describe_setup, format_latest, format_results
from bench.results import Results
from bench.workloads import PRECISIONS, WORKLOADS

MODES = ("eager", "compile")
DEFAULT_WORKLOADS = (
    "gpt-small",
    "gpt2",
    "bert-128",
    "classify",
    "translate",
    "matmul",
    "compile",
)
MEMORY_WORKLOADS = ("largest-batches", "resident", "recompute")
OTHER_WORKLOADS = ("matmul", "compile", "memory", *MEMORY_WORKLOADS, *memory.FULL_STEPS)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument(
        "workloads", nargs="*", type=some_of([*WORKLOADS, *OTHER_WORKLOADS])
    )
    parser.add_argument(
        "--precisions", type=some_of(PRECISIONS), default=PRECISIONS[:2]
    )
    parser.add_argument("--modes", type=some_of(MODES), default=MODES)
    parser.add_argument("--threads", type=positive, default=CORES)
    parser.add_argument("--budget", type=positive, default=30)
    parser.add_argument("--patience", type=positive, default=60)
    parser.add_argument("--warmup-steps", type=positive, default=2)
    parser.add_argument("--steps", type=positive)
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--svg", type=Path)
    args = parser.parse_intermixed_args()
    names = [name for names in args.workloads for name in names] or DEFAULT_WORKLOADS
    args.workloads = [
        part
        for name in names
        for part in (MEMORY_WORKLOADS if name == "memory" else [name])
    ]
    if args.svg and "recompute" not in args.workloads:
        parser.error("--svg draws the workload recompute")
    return args


def name_cpu() -> str:
    match = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return match[1] if match else platform.machine()


def measure(bench: Bench, name: str, precision: str, results: Results) -> None:
    print(f"Measuring {name} in {precision}", file=sys.stderr)
    if name == "matmul":
        results.products += bench.measure_products(precision)
    elif name == "compile":
        results.compile_seconds[precision] = bench.measure_compile(precision)
    elif name == "resident":
        results.residencies += [
            memory.measure_residency(bench, model, precision)
            for model in memory.RESIDENT_MODELS
        ]
    elif name == "recompute":
        for point in memory.measure_tradeoffs(bench, precision):
            results.tradeoffs.append(point)
            print(format_tradeoff(point), file=sys.stderr)
    else:
        results.training.append(bench.measure_training(name, precision))
        print(format_latest(results), file=sys.stderr)


def main() -> None:
    args = parse_arguments()
    bench = Bench(
        args.threads,
        args.budget,
        args.patience,
        args.modes,
        args.warmup_steps,
        args.steps,
    )
    version = importlib.metadata.version("torch")
    results = Results(
        name_cpu(), bench.threads, version, bench.patience, bench.measure_ceilings()
    )
    for name in args.workloads:
        # These two set their own precisions.
        if name == "largest-batches":
            results.largest_batches += memory.plan_largest_batches()
        elif name in memory.FULL_STEPS:
            results.residencies.append(memory.measure_full_step(bench, name))
        else:
            for precision in args.precisions:
                measure(bench, name, precision, results)
    if args.json:
        print(json.dumps(dataclasses.asdict(results)))
    else:
        print(format_results(results))
    if args.svg:
        precision = args.precisions[0]
        points = [point for point in results.tradeoffs if point.precision == precision]
        subtitle = f"{precision}, {describe_setup(results)}"
        args.svg.write_text(draw_tradeoffs(points, subtitle))


if __name__ == "__main__":
    try:
        main()
    except ProgramError as error:
        sys.exit(f"error: {error}")
