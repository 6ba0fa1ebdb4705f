"""Results as Markdown."""

from collections.abc import Iterator, Sequence

from bench.goals import format_goals, measure_share
from bench.markdown import Row, format_mebibytes, format_seconds, format_table
from bench.memory_report import format_memory_tables
from bench.results import Results, Timing, Training


def compare(results: Results, runs: Sequence[Training]) -> Row:
    """The fastest step of each side among `runs`, and their ratio."""
    ours = min(run.cogway.step_seconds for run in runs)
    steps = [t.step_seconds for run in runs for t in run.pytorch.values() if t]
    if not steps and not any("eager" in run.pytorch for run in runs):
        # Compiling may have taken all the time, so there is not even a bound.
        return format_seconds(ours), "unfinished", ""
    theirs, sign = (min(steps), "") if steps else (results.patience, "> ")
    ratio = f"{sign}{theirs / ours:.2f}x"
    return format_seconds(ours), sign + format_seconds(theirs), ratio


def compare_memory(runs: Sequence[Training]) -> str:
    """The ratio of the leanest of each side among `runs`."""
    ours = min(run.cogway.peak_bytes for run in runs)
    theirs = [t.peak_bytes for run in runs for t in run.pytorch.values() if t]
    return f"{ours / min(theirs):.2f}x" if theirs else ""


def list_comparisons(results: Results) -> Iterator[Row]:
    for name in dict.fromkeys(run.workload for run in results.training):
        runs = [run for run in results.training if run.workload == name]
        for run in runs:
            yield (
                name,
                run.precision,
                *compare(results, [run]),
                f"{measure_share(results, run):.0%}",
                compare_memory([run]),
            )
        if len(runs) > 1:
            memory = compare_memory(runs)
            yield name, "each side's best", *compare(results, runs), "", memory


def describe(timing: Timing | None) -> Row:
    if not timing:
        return "unfinished", "0", "", ""
    return (
        format_seconds(timing.step_seconds),
        str(timing.timed_steps),
        format_seconds(timing.startup_seconds),
        format_mebibytes(timing.peak_bytes),
    )


def list_runs(results: Results) -> Iterator[Row]:
    for run in results.training:
        yield run.workload, run.precision, "Cogway", *describe(run.cogway)
        for mode, timing in run.pytorch.items():
            yield run.workload, run.precision, f"PyTorch {mode}", *describe(timing)


def format_latest(results: Results) -> str:
    """One line on the training run that was measured last."""
    run = results.training[-1]
    ours, theirs, ratio = compare(results, [run])
    memory = compare_memory([run]) or "unknown"
    return f"  Cogway {ours}, PyTorch {theirs}: speed-up {ratio}, memory {memory}"


def list_products(results: Results) -> Iterator[Row]:
    def describe_rate(rate: float | None, precision: str) -> str:
        if not rate:
            return "too slow to time"
        return f"{rate / 1e9:.0f} ({rate / results.ceilings[precision]:.0%})"

    for p in results.products:
        rates = (describe_rate(rate, p.precision) for rate in (p.cogway, p.pytorch))
        yield p.product, p.precision, *rates


def describe_setup(results: Results) -> str:
    return (
        f"{results.cpu}, {results.threads} threads, PyTorch {results.pytorch_version}"
    )


def format_results(results: Results) -> str:
    ceilings = ", ".join(f"{r / 1e9:.0f} in {p}" for p, r in results.ceilings.items())
    parts = [
        f"{describe_setup(results)}. Ceiling in GFLOP/s: {ceilings}.",
        format_table(
            [
                "Workload",
                "Precision",
                "Cogway",
                "PyTorch",
                "Speed-up",
                "Of ceiling",
                "Memory",
            ],
            list_comparisons(results),
        ),
        format_table(
            ["Workload", "Precision", "Program", "Step", "Timed", "Start-up", "Memory"],
            list_runs(results),
        ),
        format_table(
            ["Product", "Precision", "Cogway, GFLOP/s", "torch.matmul, GFLOP/s"],
            list_products(results),
        ),
        format_table(
            ["Model", "Cold compile"],
            [(p, format_seconds(s)) for p, s in results.compile_seconds.items()],
        ),
        *format_memory_tables(results),
        format_goals(results),
    ]
    return "\n\n".join(filter(None, parts))
