"""The project's goals on a CPU, and whether a run meets them."""

from collections.abc import Iterator
from dataclasses import dataclass

from bench.markdown import Row, format_seconds, format_table
from bench.results import Results, Training

# By workload and precision: the usual matrix work of a step over its time, as a share
# of the ceiling. Unlike a speed-up, that means the same on every CPU.
SHARES = {
    ("gpt-small", "bf16"): 0.563,
    ("gpt2", "bf16"): 0.781,
    ("gpt2-no-dropout", "bf16"): 0.81,
    ("bert-128", "bf16"): 0.8,
    ("bert-128-no-dropout", "bf16"): 0.806,
    ("bert-128", "f32"): 0.824,
    ("bert-512", "bf16"): 0.781,
    ("classify", "bf16"): 0.726,
    ("translate", "bf16"): 0.66,
}
MOST_COMPILE_SECONDS = 5
MOST_LAUNCH_SECONDS = 1
# Of the peak of PyTorch's leanest mode, in `bf16`.
MOST_MEMORY, LEAN_WORKLOADS = 0.7, ("bert-128", "bert-512", "gpt2", "classify")
MOST_RECOMPUTE_COST = 1.35
# Examples of BERT-large in one pass within 15 GiB: by length, precision and policy.
# Under `auto`, no matrix product may be repeated.
LEAST_BATCHES = {
    (128, "bf16", "auto"): 160,
    (512, "bf16", "auto"): 40,
    (128, "f32", "auto"): 78,
    (512, "f32", "auto"): 19,
    (128, "bf16", "layer"): 700,
    (512, "bf16", "layer"): 175,
}


@dataclass(frozen=True)
class Verdict:
    subject: str
    figure: str
    goal: str
    is_met: bool


def limit_seconds(subject: str, seconds: float, most: float) -> Verdict:
    return Verdict(subject, format_seconds(seconds), f"{most:g} s", seconds <= most)


def limit_ratio(subject: str, ratio: float, most: float) -> Verdict:
    return Verdict(subject, f"{ratio:.2f}x", f"{most:g}x", ratio <= most)


def measure_share(results: Results, run: Training) -> float:
    return run.step_flops / run.cogway.step_seconds / results.ceilings[run.precision]


def judge_training(results: Results) -> Iterator[Verdict]:
    for run in results.training:
        if goal := SHARES.get((run.workload, run.precision)):
            share = measure_share(results, run)
            subject = f"Share of the ceiling, `{run.workload}` in {run.precision}"
            yield Verdict(subject, f"{share:.1%}", f"{goal:.1%}", share >= goal)
    for run in results.training:
        peaks = {mode: t.peak_bytes for mode, t in run.pytorch.items() if t}
        if peaks and run.workload in LEAN_WORKLOADS and run.precision == "bf16":
            subject = f"Memory of `{run.workload}`, against {' and '.join(peaks)} mode"
            ratio = run.cogway.peak_bytes / min(peaks.values())
            yield limit_ratio(subject, ratio, MOST_MEMORY)


def judge(results: Results) -> Iterator[Verdict]:
    """Only the goals that the run measured."""
    yield from judge_training(results)
    if compiles := results.compile_seconds:
        model = max(compiles, key=compiles.__getitem__)
        subject = f"Slowest cold compile of {len(compiles)}: {model}"
        yield limit_seconds(subject, compiles[model], MOST_COMPILE_SECONDS)
    for precision, seconds in results.launch_seconds.items():
        subject = f"Launch to first step, BERT-base in {precision}"
        yield limit_seconds(subject, seconds, MOST_LAUNCH_SECONDS)
    for precision, cost in results.layer_recompute_costs.items():
        subject = f"Whole-layer recompute, `bert-512` in {precision}"
        yield limit_ratio(subject, cost, MOST_RECOMPUTE_COST)
    for batch, fits in results.card_batches.items():
        figure = "Fits" if fits else "Does not fit"
        yield Verdict(f"BERT-large, {batch}", figure, "15 GiB", fits)


def format_goals(results: Results) -> str:
    rows: list[Row] = [
        (v.subject, v.figure, v.goal, "yes" if v.is_met else "**no**")
        for v in judge(results)
    ]
    return format_table(["", "Measured", "Goal", "Met"], rows)
