"""Cogway's side of a case that goes through Python. It runs in a worker."""

import itertools
import json
from pathlib import Path
from typing import Any

import numpy as np

import cogway
from bench.wide.cases import Case
from bench.wide.families import Imported
from bench.worker import Job


def read_arrays(data: Path, size: int) -> list[dict[str, Any]]:
    rows = [json.loads(line) for line in data.read_text().splitlines()]
    return [
        {key: np.array([row[key] for row in rows[i : i + size]]) for key in rows[0]}
        for i in range(0, len(rows), size)
    ]


def make_step(case: Case, data: Path, options: list[str]) -> Job:
    """`options` are spelt as on the command line."""
    pairs = (option.removeprefix("--").split("=", 1) for option in options)
    keywords: dict[str, Any] = {key.replace("-", "_"): value for key, value in pairs}
    batches = read_arrays(data, case.examples)
    if isinstance(case.workload, Imported):
        # The other cases should not wait for these imports.
        import torch

        from bench.wide.modules import LanguageModel

        torch.manual_seed(0)
        keywords |= {
            "model": LanguageModel(case.workload),
            "example_inputs": {k: torch.from_numpy(v) for k, v in batches[0].items()},
            "batch_size": case.examples,
            "max_length": case.length,
        }
    trainer = cogway.compile(quiet=True, **keywords)
    stream = itertools.cycle(batches)

    def step() -> None:
        if trainer.step(next(stream))["skipped"]:
            raise RuntimeError("Cogway skipped a step, so its timings mean nothing")

    return step
