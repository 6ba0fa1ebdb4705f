"""The commands that pip puts on the path.

Each hands its process to the program of its name in `cogway/bin`. This module lies
outside the package and imports next to nothing, so that a command starts quickly.
"""

import os
import signal
import sys


def _run(name: str) -> None:
    # Python ignores these, and the program would inherit that.
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    program = f"{__file__.removesuffix('_commands.py')}/bin/{name}"
    os.execv(program, [program, *sys.argv[1:]])


def cogway() -> None:
    _run("cogway")


def cogway_opt() -> None:
    _run("cogway-opt")


def cogway_parquet() -> None:
    _run("cogway-parquet")
