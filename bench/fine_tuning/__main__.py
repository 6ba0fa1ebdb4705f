"""The command line of `scripts/bench-fine-tuning`, whose help describes it."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from bench.arguments import some_of
from bench.fine_tuning.jobs import JOBS, PREFIX, Job
from bench.markdown import format_seconds, format_table
from bench.process import Finished, ProgramError, run_cogway, run_pytorch

HEADER = ["Job", "Cogway", "Trainer", "Ratio", "Cogway's result", "Trainer's"]


def train_cogway(job: Job, data: Path, folder: Path) -> Finished:
    return run_cogway(
        folder,
        "train",
        *(f"--model={job.model}", f"--task={job.task}", f"--output={folder / 'run'}"),
        *("--data", *job.list_files(data, "train")),
        *("--eval-data", *job.list_files(data, "valid")),
        *(f"--batch-size={job.batch_size}", f"--max-length={job.length}"),
        *(f"--steps={job.steps}", f"--lr={job.lr}"),
        *([f"--lora-rank={job.lora_rank}"] if job.lora_rank else []),
        *([f"--source-prefix={PREFIX}"] if job.task == "translate" else []),
    )


def describe_result(process: Finished) -> str:
    figures = json.loads(process.output.splitlines()[-1])
    if "eval_accuracy" in figures:
        return f"Accuracy {figures['eval_accuracy']:.1%}"
    return f"Loss {figures['eval_loss']:.3f}"


def compare(name: str, data: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        ours = train_cogway(JOBS[name], data, Path(folder))
    with tempfile.TemporaryDirectory() as folder:
        theirs = run_pytorch("fine_tuning.peer", name, data, folder)
    row = [
        f"`{name}`",
        *(format_seconds(side.seconds) for side in (ours, theirs)),
        f"{ours.seconds / theirs.seconds:.2f}",
        *(describe_result(side) for side in (ours, theirs)),
    ]
    print(*row, file=sys.stderr)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-fine-tuning")
    parser.add_argument("data", type=Path)
    parser.add_argument("--jobs", type=some_of(tuple(JOBS)), default=tuple(JOBS))
    args = parser.parse_args()
    data = args.data.resolve()
    print(format_table(HEADER, [compare(name, data) for name in args.jobs]))


if __name__ == "__main__":
    try:
        main()
    except (OSError, ProgramError) as error:
        sys.exit(f"error: {error}")
