"""Runs a program, and measures it from outside."""

import os
import subprocess
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass


class ProgramError(Exception):
    def __init__(self, program: str, status: int, log: str) -> None:
        super().__init__(f"{program} ended with status {status}:\n{log}")
        self.status = status


@dataclass(frozen=True)
class Finished:
    output: str
    seconds: float
    peak_bytes: int
    # From the launch until it reported its first step, or else until it ended.
    first_step_seconds: float


def run(*command: object, env: Mapping[str, str] | None = None) -> Finished:
    """`env` adds to this process's environment. Raises `ProgramError` on failure."""
    arguments = [str(word) for word in command]
    log = []
    first_step = None
    start = time.perf_counter()
    with (
        tempfile.TemporaryFile("w+") as output,
        subprocess.Popen(
            arguments,
            stdout=output,
            stderr=subprocess.PIPE,
            env={**os.environ, **(env or {})},
            text=True,
        ) as process,
    ):
        for line in process.stderr or ():
            if first_step is None and line.startswith("step 1/"):
                first_step = time.perf_counter() - start
            log.append(line)
        # Only wait4 gives the memory of this child alone.
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise ProgramError(" ".join(arguments), process.returncode, "".join(log))
        output.seek(0)
        peak_bytes = usage.ru_maxrss * 1024
        return Finished(output.read(), seconds, peak_bytes, first_step or seconds)
