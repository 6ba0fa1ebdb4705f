"""The first half: compiles everything, and packs it with the second half."""

import argparse
import json
import os
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path

from bench.gpu.jobs import list_jobs
from bench.gpu.ranks import list_trainers
from bench.measure import write_model
from bench.process import BIN, ProgramError, run, run_cogway

MOST_BYTES = 40 << 20
# Any CPU beside a GPU of the last ten years runs it.
REFERENCE = "x86-64-v3"
LAUNCHER = """#!/bin/sh
cd "$(dirname "$0")" && exec "${PYTHON:-python3}" -B -m bench.gpu.run "$@"
"""


def write_files(files: Path, target: str, small: bool, cases: str) -> None:
    (files / "cases").mkdir()
    run(BIN / "cogway-op-tests", "save", target, REFERENCE, files / "cases", cases)
    shutil.copy(BIN / "cogway-op-runner", files)
    jobs = list_jobs(small)
    for job in jobs:
        print(f"Compiling {job.name}", file=sys.stderr)
        folder = job.locate(files)
        folder.mkdir(parents=True)
        job.write_data(folder)
        model = write_model(job.workload, job.precision, folder)
        # An epsilon this large keeps Adam from scaling up rounding noise.
        model += [] if job.goal else ["--adam-epsilon=1e-3"]
        # The CPU need only hold the examples of the comparison.
        bound = f"--micro-batch-size={job.check_examples}"
        trainers = {"gpu": [target], "cpu": [REFERENCE, bound]}
        trainers |= list_trainers(target, REFERENCE) if job == jobs[0] else {}
        for name, options in trainers.items():
            output = "-o", folder / name
            run_cogway(files, "compile", *model, "--target", *options, *output)
    shutil.rmtree(files / "cache")


def prepare(folder: Path, target: str, small: bool, cases: str) -> None:
    settings = folder / "settings.json"
    if folder.exists() and any(folder.iterdir()) and not settings.exists():
        sys.exit(f"error: {folder} holds other files. Name a new or empty folder")
    folder.mkdir(parents=True, exist_ok=True)
    settings.write_text(json.dumps({"target": target, "small": small}))
    with tempfile.TemporaryDirectory() as name:
        write_files(Path(name), target, small, cases)
        # The trainers all start alike, and a window of 16 MiB spans two of them.
        with tarfile.open(
            folder / "files.tar.xz", "w:xz", preset=0 if small else 7
        ) as archive:
            archive.add(name, ".")
    shutil.copytree(
        Path(__file__).parents[1],
        folder / "bench",
        ignore=shutil.ignore_patterns("__pycache__", "*.cpp", "*.txt"),
        dirs_exist_ok=True,
    )
    (folder / "run").write_text(LAUNCHER)
    (folder / "run").chmod(0o755)
    size = sum(path.stat().st_size for path in folder.rglob("*"))
    if size > MOST_BYTES:
        sys.exit(f"error: {folder} has {size >> 20} MiB, over {MOST_BYTES >> 20}")
    print(f"Wrote {size / 2**20:.1f} MiB. Next: {folder}/run", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/gpu-check")
    parser.add_argument(
        "folder", nargs="?", type=Path, default=BIN.parent / "gpu-check"
    )
    parser.add_argument("--target", default="cuda:sm_90")
    parser.add_argument("--emulate", action="store_true")
    parser.add_argument("--cases", default="")
    args = parser.parse_args()
    prepare(args.folder, args.target, args.emulate, args.cases)
    if args.emulate:
        stand_ins = BIN.parent / "test" / "cuda" / "lib"
        env = {"LD_LIBRARY_PATH": str(stand_ins), "PYTHON": sys.executable}
        env |= {"COGWAY_EMULATED_GPUS": "2"}
        os.execve(args.folder / "run", [args.folder / "run"], os.environ | env)


if __name__ == "__main__":
    try:
        main()
    except ProgramError as error:
        sys.exit(f"error: {error}")
