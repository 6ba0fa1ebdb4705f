"""The command line of `scripts/bench wide`, which the script's help describes."""

import argparse
import platform
import re
import sys
from pathlib import Path

from bench.arguments import OUTPUT, describe_machine, positive, some_of
from bench.process import ProgramError
from bench.wide.cases import Case, draw_cases, parse_case
from bench.wide.measure import Referee
from bench.wide.results import OUTCOMES, describe, format_outcomes
from bench.workloads import MODES


def select(word: str, drawn: list[Case]) -> list[Case]:
    """`word` is a name, a number in the draw, or a range of those."""
    numbers = re.fullmatch(r"(\d+)(?:-(\d+))?", word)
    if not numbers:
        return [parse_case(word)]
    first, last = int(numbers[1]), int(numbers[2] or numbers[1])
    if not 1 <= first <= last <= len(drawn):
        raise ValueError(f"{word}: the cases are 1-{len(drawn)}")
    return drawn[first - 1 : last]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench wide")
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=positive, default=24)
    parser.add_argument("--modes", type=some_of(MODES), default=MODES[:1])
    parser.add_argument("--turns", type=positive, default=3)
    parser.add_argument("--output", type=Path, default=OUTPUT)
    instead = parser.add_mutually_exclusive_group()
    for option in "--list", "--report", "--saved-peer":
        instead.add_argument(option, action="store_true")
    args = parser.parse_intermixed_args()
    drawn = draw_cases(args.seed, args.count)
    try:
        args.cases = [c for word in args.cases for c in select(word, drawn)] or drawn
    except ValueError as error:
        parser.error(str(error))
    return args


def measure(args: argparse.Namespace, cases: list[Case]) -> list[Case]:
    """Returns those that failed."""
    saved, failed = OUTCOMES.load(args.output), []
    with Referee(args.output.resolve(), args.modes, args.turns) as referee:
        for case in cases:
            try:
                if args.saved_peer and case.name in saved:
                    outcome = referee.measure_again(case, saved[case.name])
                else:
                    outcome = referee.measure(case)
            except ProgramError as error:
                print(f"error: {case.name}: {error}", file=sys.stderr)
                failed.append(case)
                continue
            OUTCOMES.save(args.output, case.name, outcome)
            print(*describe(case.name, outcome), sep="  ", file=sys.stderr)
    return failed


def main() -> None:
    args = parse_arguments()
    if args.list:
        for number, case in enumerate(args.cases, 1):
            print(f"{number:3} {case.count_flops() / 1e9:5.0f} GFLOP  {case.name}")
        return
    is_x86 = platform.machine() == "x86_64"
    cases = [case for case in args.cases if is_x86 or case.instructions == "host"]
    failed = [] if args.report else measure(args, cases)
    saved = OUTCOMES.load(args.output)
    names = [case.name for case in cases if case.name in saved and case not in failed]
    if names:
        print(f"{describe_machine()}.\n")
        print(format_outcomes({name: saved[name] for name in names}))
    if missing := [case.name for case in cases if case.name not in names]:
        sys.exit(f"error: there is no result for {', '.join(missing)}")


if __name__ == "__main__":
    main()
