"""The command line of `scripts/bench`, whose help describes it."""

import argparse
import dataclasses
import importlib.metadata
import json
import platform
import re
import sys
from pathlib import Path

from bench.arguments import CORES, positive, some_of
from bench.measure import Bench
from bench.process import ProgramError
from bench.report import format_latest, format_results
from bench.results import Results
from bench.workloads import PRECISIONS, WORKLOADS

MODES = ("eager", "compile")
DEFAULT_WORKLOADS = ("gpt-small", "gpt2", "bert-128", "classify", "matmul", "compile")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench")
    parser.add_argument(
        "workloads", nargs="*", type=some_of([*WORKLOADS, "matmul", "compile"])
    )
    parser.add_argument("--precisions", type=some_of(PRECISIONS), default=PRECISIONS)
    parser.add_argument("--modes", type=some_of(MODES), default=MODES)
    parser.add_argument("--threads", type=positive, default=CORES)
    parser.add_argument("--budget", type=positive, default=30)
    parser.add_argument("--patience", type=positive, default=60)
    parser.add_argument("--warmup-steps", type=positive, default=2)
    parser.add_argument("--steps", type=positive)
    parser.add_argument("--json", action="store_true")
    return parser.parse_intermixed_args()


def name_cpu() -> str:
    match = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return match[1] if match else platform.machine()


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
    for name in [n for names in args.workloads for n in names] or DEFAULT_WORKLOADS:
        for precision in args.precisions:
            print(f"Measuring {name} in {precision}", file=sys.stderr)
            if name == "matmul":
                results.products += bench.measure_products(precision)
            elif name == "compile":
                results.compile_seconds[precision] = bench.measure_compile(precision)
            else:
                results.training.append(bench.measure_training(name, precision))
                print(format_latest(results), file=sys.stderr)
    if args.json:
        print(json.dumps(dataclasses.asdict(results)))
    else:
        print(format_results(results))


if __name__ == "__main__":
    try:
        main()
    except ProgramError as error:
        sys.exit(f"error: {error}")
