"""What the cases measure, how that is saved, and its report."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass

from bench.markdown import Row, format_seconds, format_table
from bench.saved import Store

# A case must reach one of the first two, and the geometric mean the third.
LEAST_SPEED_UP, LEAST_SHARE, LEAST_MEAN = 1.3, 0.8, 2.0
HEADER = ["Case", "Cogway", "PyTorch", "Its best", "Speed-up", "Of ceiling"]


@dataclass(frozen=True)
class Outcome:
    flops: int
    # In FLOP/s, for the case's precision, instructions and threads.
    ceiling: float
    # The seconds of a step, and for PyTorch by precision and mode.
    cogway: float
    pytorch: dict[str, float]

    @property
    def speed_up(self) -> float:
        return min(self.pytorch.values()) / self.cogway

    @property
    def share(self) -> float:
        return self.flops / self.cogway / self.ceiling

    @property
    def margin(self) -> float:
        """Below 1 if it reaches neither goal: how near it comes to the nearer."""
        return max(self.speed_up / LEAST_SPEED_UP, self.share / LEAST_SHARE)


OUTCOMES = Store("wide.json", Outcome)


def describe(name: str, outcome: Outcome) -> Row:
    seconds, setting = min((s, setting) for setting, s in outcome.pytorch.items())
    return (
        f"`{name}`",
        format_seconds(outcome.cogway),
        format_seconds(seconds),
        setting,
        f"{outcome.speed_up:.2f}x",
        f"{outcome.share:.0%}",
    )


def format_outcomes(outcomes: Mapping[str, Outcome]) -> str:
    mean = statistics.geometric_mean(o.speed_up for o in outcomes.values())
    worst_first = sorted(outcomes.items(), key=lambda item: item[1].margin)
    misses = [describe(*item) for item in worst_first if item[1].margin < 1]
    parts = [
        format_table(HEADER, (describe(*item) for item in outcomes.items())),
        f"The geometric mean of {len(outcomes)} speed-ups is {mean:.2f}x, and the goal "
        f"is {LEAST_MEAN:g}x. Cases that reach neither {LEAST_SPEED_UP:g}x nor "
        f"{LEAST_SHARE:.0%} of the ceiling: {len(misses)}.",
        format_table(HEADER, misses),
    ]
    return "\n\n".join(filter(None, parts))
