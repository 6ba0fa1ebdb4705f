"""What the command lines share."""

import argparse
import os
from collections.abc import Callable, Sequence

CORES = len(os.sched_getaffinity(0))


def some_of(choices: Sequence[str]) -> Callable[[str], list[str]]:
    """Parses a comma-separated list, into the order of `choices`."""

    def parse(text: str) -> list[str]:
        words = text.split(",")
        if not set(words) <= set(choices):
            raise argparse.ArgumentTypeError(f"choose from {', '.join(choices)}")
        return [choice for choice in choices if choice in words]

    return parse


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)
