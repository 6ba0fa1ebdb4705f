"""`scripts/bench chart`: draws every saved speed-up, the smallest first."""

import argparse
import math
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bench.arguments import OUTPUT, describe_machine
from bench.chart import FAINT, INK, Axis, Chart, Frame
from bench.saved import OPERATION_PAIRS, WORKLOAD_PAIRS, Store
from bench.wide.results import OUTCOMES

ROW_HEIGHT = 17
# Okabe and Ito's, for colour-blind readers.
COLOURS = {
    "Standard workloads": "#0072b2",
    "Drawn shapes": "#56b4e9",
    "Other operations": "#e69f00",
}


def draw_speed_ups(groups: Mapping[str, Mapping[str, float]], subtitle: str) -> str:
    """A bar from 1x for each, on a logarithmic axis."""
    bars = sorted(
        (speed_up, name, COLOURS[group])
        for group, speed_ups in groups.items()
        for name, speed_up in speed_ups.items()
    )
    least = min(math.floor(math.log2(bars[0][0])), 0)
    most = max(math.ceil(math.log2(bars[-1][0])), 1)
    frame = Frame(1000, left=490, right=944, top=96, bottom=96 + ROW_HEIGHT * len(bars))
    chart = Chart(
        "Cogway's speed-up over its peer, from the smallest to the largest",
        subtitle,
        Axis("Speed-up", {n: f"{2.0**n:g}x" for n in range(least, most + 1)}),
        Axis("", {0: "", len(bars): ""}),
        frame,
    )
    for index, group in enumerate(group for group in groups if groups[group]):
        chart.add_box(20 + 170 * index, 32 + 170 * index, 75, 12, COLOURS[group])
        chart.add_text(38 + 170 * index, 79, group, "start", FAINT)
    for index, (speed_up, name, colour) in enumerate(bars):
        height = len(bars) - index - 0.5
        (start, y), (end, _) = (
            chart.locate(n, height) for n in (0, math.log2(speed_up))
        )
        left, right = sorted((start, end))
        chart.add_box(left, right, y, ROW_HEIGHT - 5, colour)
        chart.add_text(frame.left - 8, y + 4, name, "end", INK, 'font-size="12"')
        chart.add_text(right + 5, y + 4, f"{speed_up:.2f}x", "start", INK)
    return chart.finish()


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench chart")
    parser.add_argument("svg", type=Path)
    parser.add_argument("--output", type=Path, default=OUTPUT)
    args = parser.parse_args()
    stores: list[Store[Any]] = [WORKLOAD_PAIRS, OUTCOMES, OPERATION_PAIRS]
    groups = {
        group: {name: each.speed_up for name, each in store.load(args.output).items()}
        for group, store in zip(COLOURS, stores, strict=True)
    }
    if not any(groups.values()):
        sys.exit(f"error: {args.output} holds no results")
    args.svg.write_text(draw_speed_ups(groups, describe_machine()))


if __name__ == "__main__":
    main()
