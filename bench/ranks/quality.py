"""Trains with and without DGC on four ranks, and draws the loss against the bytes."""

import itertools
import json
import math
import sys
from dataclasses import dataclass
from pathlib import Path

from bench.chart import Axis, Chart
from bench.markdown import format_table
from bench.process import run_cogway

RECIPES = Path("examples/dgc")
OPTIMIZERS = {"momentum": "#d55e00", "adamw": "#0072b2"}


@dataclass(frozen=True)
class Curve:
    # At each evaluation: the bytes that rank 0 has sent so far, and the held-out loss.
    points: list[tuple[int, float]]
    last_step_bytes: int


def train(data: Path, folder: Path, optimizer: str, compresses: bool) -> Curve:
    """A run that `folder` already holds is not repeated."""
    output = folder / f"{optimizer}-{'dgc' if compresses else 'dense'}"
    print(f"Training {output.name}", file=sys.stderr)
    run_cogway(
        *(
            folder,
            "train",
            f"--config={RECIPES / optimizer}.toml",
            f"--output={output}",
        ),
        *(f"--data={data / 'train.txt'}", f"--eval-data={data / 'valid.txt'}"),
        f"--dgc={str(compresses).lower()}",
    )
    lines = [json.loads(x) for x in (output / "metrics.jsonl").read_text().splitlines()]
    sent = [line["bytes_sent"] for line in lines if "bytes_sent" in line]
    totals = list(itertools.accumulate(sent))
    points = [
        (totals[x["step"] - 1], x["eval_loss"]) for x in lines if "eval_loss" in x
    ]
    return Curve(points, sent[-1])


def draw(curves: dict[tuple[str, bool], Curve]) -> str:
    sizes, losses = zip(*(p for c in curves.values() for p in c.points), strict=True)
    powers = range(int(math.log10(min(sizes))), int(math.log10(max(sizes))) + 2)
    tenths = range(int(min(losses) * 10), int(max(losses) * 10) + 2)
    chart = Chart(
        "Held-out loss against bytes sent",
        "A small GPT on Tiny Shakespeare, on four ranks. Each point is an evaluation",
        Axis("Sent so far by each rank", {n: f"{10**n / 1e9:g} GB" for n in powers}),
        Axis("", {n / 10: f"{n / 10:.1f}" for n in tenths}),
    )
    for (optimizer, compresses), curve in curves.items():
        colour = OPTIMIZERS[optimizer]
        marks = chart.add_line(
            [(math.log10(b), loss) for b, loss in curve.points], colour, 2.5
        )
        x, y = marks[-1]
        name = f"{optimizer}, {'DGC' if compresses else 'dense'}"
        chart.add_text(x + 8, y + 4, name, "start", colour)
    return chart.finish()


def report(data: Path, folder: Path) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    curves = {
        key: train(data, folder, *key)
        for key in itertools.product(OPTIMIZERS, [False, True])
    }
    (folder / "dgc.svg").write_text(draw(curves))
    rows = []
    for optimizer in OPTIMIZERS:
        dense, sparse = curves[optimizer, False], curves[optimizer, True]
        (all_dense, expected), (all_sparse, loss) = dense.points[-1], sparse.points[-1]
        rows.append(
            (
                f"`{optimizer}`",
                *(f"{expected:.4f}", f"{loss:.4f}", f"{loss / expected - 1:+.1%}"),
                f"{dense.last_step_bytes / sparse.last_step_bytes:.1f}x",
                f"{all_dense / all_sparse:.1f}x",
            )
        )
    header = "Optimizer", "Dense", "DGC", "Gap", "Fewer bytes after the ramp", "In all"
    return format_table(header, rows)
