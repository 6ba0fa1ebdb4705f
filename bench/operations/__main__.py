"""The command line of `scripts/bench operations`, which the script's help describes."""

import argparse
import sys
from pathlib import Path

from bench.arguments import OUTPUT, describe_machine
from bench.markdown import Row, format_seconds, format_table
from bench.operations.measure import OPERATIONS, Operations
from bench.process import ProgramError
from bench.saved import OPERATION_PAIRS


def select(prefix: str) -> list[str]:
    if names := [name for name in OPERATIONS if name.startswith(prefix)]:
        return names
    raise argparse.ArgumentTypeError(f"choose from {', '.join(OPERATIONS)}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench operations")
    parser.add_argument("names", nargs="*", type=select)
    parser.add_argument("--output", type=Path, default=OUTPUT)
    args = parser.parse_intermixed_args()
    rows: list[Row] = []
    slower = []
    with Operations() as operations:
        for name in [name for names in args.names for name in names] or OPERATIONS:
            pair = OPERATIONS[name](operations)
            OPERATION_PAIRS.save(args.output, name, pair)
            times = format_seconds(pair.cogway), format_seconds(pair.peer)
            rows.append((f"`{name}`", *times, f"{pair.speed_up:.2f}x"))
            print(*rows[-1], sep="  ", file=sys.stderr)
            if pair.speed_up < 1:
                slower.append(f"`{name}`")
    print(f"{describe_machine()}.\n")
    print(format_table(["Operation", "Cogway", "Peer", "Speed-up"], rows))
    print(f"\nSlower than the peer: {', '.join(slower) or 'none'}.")


if __name__ == "__main__":
    try:
        main()
    except ProgramError as error:
        sys.exit(f"error: {error}")
