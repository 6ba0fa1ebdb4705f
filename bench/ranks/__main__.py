"""The command line of `scripts/scaling`, whose help describes it."""

import argparse
import sys
import tempfile
from pathlib import Path

from bench.arguments import positive, some_of
from bench.process import ProgramError
from bench.ranks import projection, quality, speed
from bench.workloads import PRECISIONS, WORKLOADS


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/scaling")
    commands = parser.add_subparsers(dest="command", required=True)
    timed = commands.add_parser("speed")
    timed.add_argument("--workload", choices=WORKLOADS, default="bert-128")
    timed.add_argument("--precision", choices=PRECISIONS[:2], default="f32")
    timed.add_argument("--cases", type=some_of(speed.CASES), default=speed.CASES)
    timed.add_argument("--steps", type=positive, default=3)
    trained = commands.add_parser("quality")
    trained.add_argument("data", type=Path)
    trained.add_argument("folder", type=Path)
    commands.add_parser("projection")
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        if args.command == "speed":
            race = speed.Race(args.workload, args.precision, args.steps, Path(name))
            print(speed.report(race, args.cases))
        elif args.command == "quality":
            print(quality.report(args.data, args.folder))
        else:
            print(projection.report(Path(name)))


if __name__ == "__main__":
    try:
        main()
    except (OSError, ProgramError) as error:
        sys.exit(f"error: {error}")
