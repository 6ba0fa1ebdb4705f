"""The command line of `scripts/bench-servers`, whose help describes it."""

import argparse
import sys
import tempfile
from pathlib import Path

from bench.process import ProgramError
from bench.servers import dense, skip_gram, tables


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-servers")
    parser.add_argument("command", choices=["dense", "tables", "skip-gram"])
    parser.add_argument("--paddle", type=Path)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if args.command == "skip-gram":
            print(skip_gram.report(Path(name), args.paddle and args.paddle.absolute()))
        else:
            print((dense if args.command == "dense" else tables).report(Path(name)))


if __name__ == "__main__":
    try:
        main()
    except (OSError, ProgramError) as error:
        sys.exit(f"error: {error}")
