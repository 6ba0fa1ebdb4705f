"""`scripts/bench growth`: whether time and memory grow in proportion to the work."""

import argparse
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from bench.arguments import CORES, name_cpu
from bench.markdown import Row, format_mebibytes, format_seconds, format_table
from bench.measure import list_update_options, make_plan, write_model
from bench.process import BIN, ProgramError, run, run_cogway
from bench.turns import race, start_training
from bench.workloads import BERT_128, GPT2, GPT_SMALL, PRECISIONS, Workload

FACTORS = (1, 2, 5, 10)
MOST_DEVIATION = 0.1
TURNS = 3


@dataclass(frozen=True)
class Series:
    label: str
    usual: Workload
    # The field of the workload that is multiplied.
    size: str

    def list_workloads(self) -> list[Workload]:
        usual = getattr(self.usual, self.size)
        return [replace(self.usual, **{self.size: n * usual}) for n in FACTORS]


STEPS = [
    Series("`gpt-small`, from 16 x 128 tokens", GPT_SMALL, "examples"),
    Series(
        "`bert-128` with 2 layers, from 12 x 128 tokens",
        replace(BERT_128, layers=2),
        "examples",
    ),
    Series("`gpt-small`, from 4 layers", GPT_SMALL, "layers"),
    Series(
        "BERT of width 256 on 4 x 128 tokens, from 12 layers",
        replace(BERT_128, width=256, examples=4),
        "layers",
    ),
]
# So narrow that a stored matrix of scores would dwarf all else.
ATTENTION = Series(
    "a GPT of width 256 on 2 rows, from length 512",
    replace(GPT2, width=256, heads=8, layers=2, vocabulary=256, positions=5120),
    "length",
)


def measure_deviation(sizes: Sequence[float], values: Sequence[float]) -> float:
    """The largest relative distance from the line that is nearest in relative terms."""
    points = [(x, y, y**-2) for x, y in zip(sizes, values, strict=True)]
    total = sum(weight for _, _, weight in points)
    mean_x = sum(x * weight for x, _, weight in points) / total
    mean_y = sum(y * weight for _, y, weight in points) / total
    spread = sum(weight * (x - mean_x) ** 2 for x, _, weight in points)
    slope = sum(weight * (x - mean_x) * y for x, y, weight in points) / spread
    return max(abs((mean_y + slope * (x - mean_x)) / y - 1) for x, y, _ in points)


def describe(label: str, values: Sequence[float], cells: Iterator[str]) -> Row:
    deviation = measure_deviation(FACTORS, values)
    verdict = "yes" if deviation <= MOST_DEVIATION else "**no**"
    row = label, *cells, f"{values[-1] / values[0]:.1f}x", f"{deviation:.1%}", verdict
    print(*row, sep="  ", file=sys.stderr)
    return row


def prepare(
    workload: Workload, precision: str, folder: Path
) -> tuple[list[str], list[str]]:
    """Returns the compile options of one pass, and the run options."""
    workload.write_data(folder / "data.jsonl", 2)
    model = write_model(workload, precision, folder)
    update = list_update_options(workload, precision, CORES)
    return (
        [*model, f"--micro-batch-size={workload.examples}"],
        [*update, f"--data={folder / 'data.jsonl'}"],
    )


def measure_steps(series: Series, precision: str) -> Row:
    with ExitStack() as stack:
        rivals = []
        for workload in series.list_workloads():
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            model, running = prepare(workload, precision, folder)
            side = start_training([BIN / "cogway", "train", *model, *running])
            rivals.append(stack.enter_context(side))
        seconds = list(race(dict(enumerate(rivals)), TURNS, warmups=1).values())
    return describe(f"Step of {series.label}", seconds, map(format_seconds, seconds))


def measure_memory(series: Series, precision: str) -> Iterator[Row]:
    sizes: dict[str, list[int]] = {"Planned activations": [], "Resident memory": []}
    planned, resident = sizes.values()
    for workload in series.list_workloads():
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            model, running = prepare(workload, precision, folder)
            planned.append(make_plan(folder, model)["activation_bytes"])
            # The compiler's own memory would hide the smaller runs'.
            run_cogway(folder, "compile", *model, "-o", folder / "trainer")
            output = f"--output={folder / 'run'}"
            process = run(folder / "trainer", "train", *running, output, "--steps=1")
            resident.append(process.peak_bytes)
    for what, values in sizes.items():
        yield describe(
            f"{what} of {series.label}", values, map(format_mebibytes, values)
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench growth")
    parser.add_argument("--precision", choices=PRECISIONS, default="bf16")
    precision = parser.parse_args().precision
    rows = [measure_steps(series, precision) for series in STEPS]
    rows += measure_memory(ATTENTION, precision)
    header = ["", *(f"{n}x" for n in FACTORS), "Growth", "Deviation", "Linear"]
    print(f"{name_cpu()}, {CORES} threads, {precision}.\n")
    print(format_table(header, rows))


if __name__ == "__main__":
    try:
        main()
    except ProgramError as error:
        sys.exit(f"error: {error}")
