"""The command line of `scripts/bench`, whose help describes it."""

import argparse
import dataclasses
import importlib.metadata
import json
import sys
from collections.abc import Iterator
from pathlib import Path

from bench import goals, memory
from bench.arguments import CORES, OUTPUT, name_cpu, positive, some_of
from bench.measure import Bench, raise_ceilings
from bench.memory_report import draw_tradeoffs, format_tradeoff
from bench.process import ProgramError
from bench.report import describe_setup, format_latest, format_results
from bench.results import Results
from bench.saved import WORKLOAD_PAIRS, Pair
from bench.workloads import BERT_LARGE, MODES, PRECISIONS, WORKLOADS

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
OTHER_WORKLOADS = (
    *("matmul", "compile", "launch", "layer-recompute", "card-batches"),
    *("goals", "memory", *MEMORY_WORKLOADS, *memory.FULL_STEPS),
)
# What `goals` stands for, each in its precision.
GOAL_RUNS = (
    *goals.SHARES,
    *((name, "bf16") for name in ("classify-grouped", "translate-grouped")),
    *((name, "bf16") for name in ("compile", "launch", "layer-recompute")),
    ("card-batches", ""),
)
# These set their own precisions.
RUN_ONCE = ("largest-batches", "card-batches", *memory.FULL_STEPS)
COMPILED = {name: WORKLOADS[name] for name, _ in goals.SHARES if "dropout" not in name}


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
    parser.add_argument("--output", type=Path, default=OUTPUT)
    if "goals" in sys.argv:
        # The fewest steps that have a median. Eager is PyTorch's faster mode on these.
        parser.set_defaults(modes=MODES[:1], warmup_steps=1, steps=3)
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


def list_runs(args: argparse.Namespace) -> Iterator[tuple[str, str]]:
    for name in args.workloads:
        if name == "goals":
            yield from GOAL_RUNS
        else:
            precisions = [""] if name in RUN_ONCE else args.precisions
            yield from ((name, precision) for precision in precisions)


def measure(bench: Bench, name: str, precision: str, results: Results) -> None:
    print(f"Measuring {name}{precision and f' in {precision}'}", file=sys.stderr)
    if name == "largest-batches":
        results.largest_batches += memory.plan_largest_batches()
    elif name == "card-batches":
        results.card_batches.update(memory.check_card_batches())
    elif name in memory.FULL_STEPS:
        results.residencies.append(memory.measure_full_step(bench, name))
    elif name == "matmul":
        results.products += bench.measure_products(precision)
    elif name == "compile":
        for model, workload in (COMPILED | {"bert-large": BERT_LARGE}).items():
            seconds = bench.measure_compile(workload, precision)
            results.compile_seconds[f"`{model}` in {precision}"] = seconds
    elif name == "launch":
        results.launch_seconds[precision] = bench.measure_launch(precision)
    elif name == "layer-recompute":
        cost = memory.measure_layer_recompute(bench, precision)
        results.layer_recompute_costs[precision] = cost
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


def save_speed_ups(results: Results, folder: Path) -> None:
    for run in results.training:
        if peers := [timing.step_seconds for timing in run.pytorch.values() if timing]:
            pair = Pair(run.cogway.step_seconds, min(peers))
            WORKLOAD_PAIRS.save(folder, f"{run.workload}, {run.precision}", pair)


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
        name_cpu(),
        bench.threads,
        version,
        bench.patience,
        {},
    )
    for name, precision in list_runs(args):
        raise_ceilings(results.ceilings, bench.threads)
        measure(bench, name, precision, results)
    raise_ceilings(results.ceilings, bench.threads)
    save_speed_ups(results, args.output)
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
