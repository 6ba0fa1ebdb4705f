"""What the command lines share."""

import argparse
import importlib.metadata
import os
import platform
import re
from collections.abc import Callable, Sequence
from pathlib import Path

CORES = len(os.sched_getaffinity(0))
# Where results are saved.
OUTPUT = Path(__file__).resolve().parents[1] / "build" / "bench-results"


def name_cpu() -> str:
    match = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return match[1] if match else platform.machine()


def describe_machine(threads: int = CORES) -> str:
    version = importlib.metadata.version("torch")
    return f"{name_cpu()}, {threads} threads, PyTorch {version}"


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
