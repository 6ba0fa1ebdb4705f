"""Runs a program, and measures it from outside."""

import ctypes.util
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

BIN = Path(__file__).resolve().parents[1] / "build" / "bin"


class ProgramError(Exception):
    def __init__(self, program: str, status: int, log: str) -> None:
        super().__init__(f"{program} ended with status {status}:\n{log}")
        self.status = status


@dataclass(frozen=True)
class Finished:
    output: str
    log: str
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    # From the launch until it reported its first step, or else until it ended.
    first_step_seconds: float


def run(
    *command: object, env: Mapping[str, str] | None = None, echo: bool = False
) -> Finished:
    """`env` adds to this process's environment, and `echo` shows the progress.

    Raises `ProgramError` on failure.
    """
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
            if echo:
                sys.stderr.write(line)
        # Only wait4 gives the memory of this child alone.
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            raise ProgramError(" ".join(arguments), process.returncode, "".join(log))
        output.seek(0)
        peak_bytes = usage.ru_maxrss * 1024
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Finished(
            output.read(),
            "".join(log),
            seconds,
            cpu_seconds,
            peak_bytes,
            first_step or seconds,
        )


def run_cogway(folder: Path, *arguments: object, echo: bool = False) -> Finished:
    """Runs the compiler with a cache in `folder`."""
    env = {"COGWAY_CACHE": str(folder / "cache")}
    return run(BIN / "cogway", *arguments, env=env, echo=echo)


def make_peer_environment(cache: Path) -> dict[str, str]:
    # With glibc's allocator, PyTorch faults its large tensors in on every step.
    tcmalloc = ctypes.util.find_library("tcmalloc_minimal")
    if not tcmalloc:
        sys.exit("error: PyTorch needs libtcmalloc_minimal for a fair comparison")
    return {"LD_PRELOAD": tcmalloc, "TORCHINDUCTOR_CACHE_DIR": str(cache)}


def run_pytorch(
    module: str, *arguments: object, echo: bool = False, under: Sequence[str] = ()
) -> Finished:
    """Runs a module of this package, with tcmalloc and an empty cache.

    `under` is a program that runs Python.
    """
    with tempfile.TemporaryDirectory() as cache:
        env = make_peer_environment(Path(cache))
        command = *under, sys.executable, "-m", f"bench.{module}"
        return run(*command, *arguments, env=env, echo=echo)
