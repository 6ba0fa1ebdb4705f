"""Runs the models of examples/servers at other sizes."""

import json
import re
import shutil
import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from bench.process import run_cogway

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "servers"


@dataclass(frozen=True)
class Job:
    # The median of the second half of the steps.
    step_seconds: float
    bytes_sent: int
    # Of rank 0, which also loads, saves and exports.
    peak_mebibytes: float
    wall_seconds: float


def resize(folder: Path, name: str, sizes: Mapping[str, str]) -> list[str]:
    """The options for a copy of that example, with some of its text replaced."""
    text = (EXAMPLES / f"{name}.mlir").read_text()
    for old, new in sizes.items():
        text = text.replace(old, new)
    (folder / "model.mlir").write_text(text)
    return [f"--config={EXAMPLES / name}.toml", f"--model={folder / 'model.mlir'}"]


def write_rows(folder: Path, rows: Iterable[Mapping[str, object]]) -> str:
    path = folder / "rows.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return f"--data={path}"


def train(folder: Path, *options: str) -> Job:
    output = folder / "run"
    finished = run_cogway(
        folder, "train", *options, f"--output={output}", "--steps-per-loop=100"
    )
    lines = (output / "metrics.jsonl").read_text().splitlines()
    steps = [json.loads(line) for line in lines[len(lines) // 2 :]]
    shutil.rmtree(output)
    ((amount, unit),) = re.findall(r"peaked at ([\d.]+) (\w+)", finished.log)
    return Job(
        statistics.median(step["seconds"] for step in steps),
        steps[-1].get("bytes_sent", 0),
        float(amount) * (1024 if unit == "GiB" else 1),
        finished.seconds,
    )
