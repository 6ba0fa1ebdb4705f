"""The results on memory, as Markdown tables and as a chart."""

import math
from collections.abc import Iterator, Sequence

from bench.chart import Axis, Chart
from bench.markdown import Row, format_mebibytes, format_seconds, format_table
from bench.memory import LENGTHS, TRADEOFF_WORKLOAD
from bench.results import Results, Tradeoff

GIB = 1 << 30
# Okabe and Ito's, for colour-blind readers.
COLOURS = {"Cogway": "#0072b2", "PyTorch": "#d55e00"}


def list_largest_batches(results: Results) -> Iterator[Row]:
    for row in results.largest_batches:
        theirs: Sequence[object] = row.published or [""] * len(LENGTHS)
        pairs = zip(row.cogway, theirs, strict=True)
        yield row.precision, row.policy, *(str(n) for p in pairs for n in p)


def list_residencies(results: Results) -> Iterator[Row]:
    for run in results.residencies:
        planned = format_mebibytes(run.planned_bytes)
        for how, peak in run.peak_bytes.items():
            share = f"{peak / run.planned_bytes:.1%}"
            yield run.model, run.precision, how, planned, format_mebibytes(peak), share


def list_tradeoffs(results: Results) -> Iterator[Row]:
    plain: dict[tuple[str, str], float] = {}
    for point in results.tradeoffs:
        seconds = point.timing.step_seconds
        # Each program's first setting recomputes nothing.
        ratio = seconds / plain.setdefault((point.program, point.precision), seconds)
        yield (
            point.program,
            point.setting,
            point.precision,
            format_seconds(seconds),
            f"{ratio:.2f}x",
            format_mebibytes(point.timing.peak_bytes),
            f"{point.timing.busy_cores:.2f}",
        )


def format_tradeoff(point: Tradeoff) -> str:
    step = format_seconds(point.timing.step_seconds)
    memory = format_mebibytes(point.timing.peak_bytes)
    return f"  {point.program}, {point.setting}: {step}, {memory}"


def format_memory_tables(results: Results) -> list[str]:
    sides = [f"{side}, {n}" for n in LENGTHS for side in ("Cogway", "ONNX Runtime")]
    return [
        format_table(["Precision", "Recompute", *sides], list_largest_batches(results)),
        format_table(
            ["Model", "Precision", "Run", "`peak_bytes`", "Resident", "Share"],
            list_residencies(results),
        ),
        format_table(
            [
                "Program",
                "Recompute",
                "Precision",
                "Step",
                "Cost",
                "Memory",
                "Busy cores",
            ],
            list_tradeoffs(results),
        ),
    ]


def choose_ticks(most: float) -> list[float]:
    """Round numbers from 0 to beyond `most`."""
    unit = 10 ** math.floor(math.log10(most / 8))
    step = next(unit * n for n in (1, 2, 5, 10) if most / (unit * n) <= 8)
    return [step * i for i in range(math.ceil(1.05 * most / step) + 1)]


def draw_tradeoffs(points: Sequence[Tradeoff], subtitle: str) -> str:
    """Time against memory, as SVG. The points are of one precision."""
    sizes = choose_ticks(max(p.timing.peak_bytes for p in points) / GIB)
    times = choose_ticks(max(p.timing.step_seconds for p in points))
    chart = Chart(
        f"A step of {TRADEOFF_WORKLOAD}: time against memory",
        subtitle,
        Axis("Peak resident memory", {size: f"{size:g} GiB" for size in sizes}),
        Axis("", {seconds: f"{seconds:g} s" for seconds in times}),
    )
    for program, colour in COLOURS.items():
        own = sorted(
            (p.timing.peak_bytes / GIB, p.timing.step_seconds, p.setting)
            for p in points
            if p.program == program
        )
        if not own:
            continue
        marks = chart.add_line([point[:2] for point in own], colour, 4)
        for index, ((x, y), point) in enumerate(zip(marks, own, strict=True)):
            # The line falls to the right, so labels alternate on its free sides.
            if index % 2 == 1:
                chart.add_text(x - 6, y + 16, point[2], "end", colour)
            else:
                chart.add_text(x + 6, y - 8, point[2], "start", colour)
        x, y = marks[0]
        chart.add_text(x, y - 28, program, "middle", colour, 'font-weight="bold"')
    return chart.finish()
