"""A Python process that does many jobs, since importing PyTorch takes seconds."""

import functools
import gc
import multiprocessing
import os
import pkgutil
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from multiprocessing.connection import Connection
from typing import Any

from bench.process import ProgramError
from bench.turns import Rival, repeat

Job = Callable[[], object]
QUIET = {"TRANSFORMERS_VERBOSITY": "error", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}


class Worker:
    """The process starts at the first call, and again after a crash."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.env = os.environ | QUIET | dict(env)
        self.process: subprocess.Popen[bytes] | None = None

    def call(self, function: str, *arguments: object) -> Any:
        """`function` is a `module:name`. Raises `ProgramError` if it fails."""
        if not self.process:
            self.pipe, far_end = multiprocessing.Pipe()
            with far_end:
                command = sys.executable, "-m", __name__, str(far_end.fileno())
                self.process = subprocess.Popen(
                    command, env=self.env, pass_fds=[far_end.fileno()]
                )
        try:
            self.pipe.send((function, arguments))
            result, failure = self.pipe.recv()
        except (EOFError, ConnectionError):
            status, self.process = self.process.wait(), None
            raise ProgramError(function, status, "its process died") from None
        if failure:
            raise ProgramError(function, 1, failure)
        return result

    @contextmanager
    def start(self, factory: str, *arguments: object) -> Iterator[Rival]:
        """`factory` makes a `Job` of the arguments, which the rival repeats."""
        key = self.call("__main__:add_job", factory, arguments)
        try:
            yield functools.partial(self.call, "__main__:time_job", key)
        finally:
            if self.process:
                self.call("__main__:drop_job", key)

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()


# The rest runs in the worker.
JOBS: dict[int, Job] = {}


def add_job(factory: str, arguments: tuple[object, ...]) -> int:
    job = pkgutil.resolve_name(factory)(*arguments)
    JOBS[id(job)] = job
    return id(job)


def time_job(key: int, least_seconds: float) -> list[float]:
    def work() -> float:
        start = time.perf_counter()
        JOBS[key]()
        return time.perf_counter() - start

    return repeat(work, least_seconds)


def drop_job(key: int) -> None:
    del JOBS[key]
    gc.collect()


def serve(pipe: Connection) -> None:
    while True:
        function, arguments = pipe.recv()
        try:
            pipe.send((pkgutil.resolve_name(function)(*arguments), None))
        except Exception:
            pipe.send((None, traceback.format_exc()))


if __name__ == "__main__":
    serve(Connection(int(sys.argv[1])))
