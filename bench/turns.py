"""Times rivals in turns, so that a change in the host's speed meets them all."""

import json
import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, TypeVar

from bench.process import ProgramError

# It repeats some work at least once, and for at least the given seconds. It returns
# the seconds of each repeat, and uses no CPU until it is called again.
Rival = Callable[[float], list[float]]
Key = TypeVar("Key")

TURN_SECONDS = 0.25
POLL_SECONDS = 0.02


def repeat(work: Callable[[], float], least_seconds: float) -> list[float]:
    """With `work` bound, this is a `Rival`. `work` returns its own seconds."""
    seconds = [work()]
    while sum(seconds) < least_seconds:
        seconds.append(work())
    return seconds


def race(rivals: Mapping[Key, Rival], turns: int, warmups: int) -> dict[Key, float]:
    """The seconds of each: the median over its turns, of the median in a turn."""
    for rival in rivals.values():
        for _ in range(warmups):
            rival(0)
    medians: dict[Key, list[float]] = {key: [] for key in rivals}
    for _ in range(turns):
        for key, rival in rivals.items():
            medians[key].append(statistics.median(rival(TURN_SECONDS)))
    return {key: statistics.median(seconds) for key, seconds in medians.items()}


def parse_step_seconds(metrics: Sequence[bytes]) -> list[float]:
    steps = [json.loads(line) for line in metrics]
    if any(step["skipped"] for step in steps):
        raise ProgramError("train", 1, "it skipped a step, so its timings mean nothing")
    return [step["seconds"] for step in steps]


class PausedRun:
    """A `Rival` that is a run of `train`, which is suspended between its turns."""

    def __init__(
        self, process: subprocess.Popen[bytes], metrics: Path, log: TextIO
    ) -> None:
        self.process, self.metrics, self.log = process, metrics, log
        self.bytes_read = 0
        self.suspend()

    def suspend(self) -> None:
        os.kill(self.process.pid, signal.SIGSTOP)
        os.waitid(os.P_PID, self.process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        self.suspended = time.perf_counter()

    def read_steps(self) -> list[float]:
        """The seconds of those that have ended since the last call."""
        if (status := self.process.poll()) is not None:
            self.log.seek(0)
            raise ProgramError("train", status, self.log.read())
        if not self.metrics.exists():
            return []
        with self.metrics.open("rb") as file:
            file.seek(self.bytes_read)
            lines = [line for line in file if line.endswith(b"\n")]
        self.bytes_read += sum(map(len, lines))
        return parse_step_seconds(lines)

    def __call__(self, least_seconds: float) -> list[float]:
        self.read_steps()
        pause = time.perf_counter() - self.suspended
        self.process.send_signal(signal.SIGCONT)
        seconds: list[float] = []
        while not seconds or sum(seconds) < least_seconds:
            time.sleep(POLL_SECONDS)
            steps = self.read_steps()
            # The first step includes the pause, unless that fell between two steps.
            if steps and not seconds and steps[0] > pause:
                steps[0] -= pause
            seconds += steps
        self.suspend()
        return seconds


@contextmanager
def start_training(command: Sequence[object]) -> Iterator[Rival]:
    """`command` is a `train` with no length or output. It is killed before it saves."""
    with (
        tempfile.TemporaryDirectory() as name,
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            [
                # It would otherwise train for ever if this process were killed.
                *("setpriv", "--pdeathsig=KILL", *map(str, command)),
                *(f"--output={name}/run", "--steps=100000000", "--save-every=0"),
            ],
            stderr=log,
            env=os.environ | {"COGWAY_CACHE": f"{name}/cache"},
        ) as process,
    ):
        try:
            yield PausedRun(process, Path(name, "run", "metrics.jsonl"), log)
        finally:
            process.kill()
