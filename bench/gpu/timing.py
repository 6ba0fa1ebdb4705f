"""Times a job beside its peers, and profiles it."""

import os
import re
import select
import statistics
import subprocess
import sys
from typing import IO

from bench.gpu.checks import train
from bench.gpu.jobs import EPOCHS, Job
from bench.gpu.session import CheckError, Row, Session, attempt, summarise_failure
from bench.markdown import format_seconds

# Beyond this a step dwarfs its launches, and CUDA graphs would only cost memory.
MOST_TOKENS_FOR_GRAPHS = 32768
PROFILED_KERNELS = 12
PROFILE_LINE = re.compile(
    r"^ *([\d.]+%) +([\d.]+) +\d+ +([\d.]+) .*? ([a-z_]+[\dx_]*)(?: |$)", re.MULTILINE
)


class Peer:
    """Starts to compile at once, while the checks run."""

    def __init__(self, session: Session, job: Job, mode: str, small: bool) -> None:
        self.session, self.mode = session, mode
        self.log = session.files / f"{job.name}-{mode}.log"
        arguments = str(session.files), job.name, mode, "small" if small else "full"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-B", "-m", "bench.gpu.peer", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=os.environ | {"TORCHINDUCTOR_COMPILE_THREADS": "3"},
                text=True,
            )
        self.is_ready = False

    def wait_until_ready(self, seconds: float) -> None:
        """One that is late is stopped, since it would disturb the timings."""
        output: IO[str] | None = self.process.stdout
        if output and select.select([output], [], [], max(seconds, 0))[0]:
            self.is_ready = output.readline() == "ready\n"
        else:
            self.stop()

    def measure(self) -> float:
        try:
            output, _ = self.process.communicate("\n", self.session.seconds_left)
        except subprocess.TimeoutExpired:
            raise CheckError("out of time") from None
        if self.process.returncode or not self.is_ready:
            log = self.log.read_text(errors="replace")
            raise CheckError(summarise_failure(self.process.returncode, log))
        return float(output.split()[-1])

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


def start_peers(session: Session, job: Job, small: bool) -> list[Peer]:
    tokens = job.workload.examples * job.workload.length
    graphs = not small and tokens <= MOST_TOKENS_FOR_GRAPHS
    modes = ["default", "reduce-overhead"] if graphs else ["default"]
    return [Peer(session, job, mode, small) for mode in modes]


class Race:
    """One job's timings, as they come in."""

    def __init__(self, session: Session, job: Job) -> None:
        self.session, self.job = session, job
        self.peer_seconds: list[float] = []
        self.kernels: list[Row] = []

    def time_peer(self, peer: Peer) -> Row:
        def work() -> str:
            self.peer_seconds.append(peer.measure())
            return f"{format_seconds(self.peer_seconds[-1])} a step"

        return attempt(self.job.name, f"torch.compile, {peer.mode}", work)

    def time_cogway(self) -> str:
        workload = self.job.workload
        options = (
            f"--lr={workload.learning_rate}",
            f"--weight-decay={workload.weight_decay}",
        )
        trained = train(
            self.session, self.job, "gpu", "time", f"--epochs={EPOCHS}", *options
        )
        steps = trained.steps[-workload.timed_steps :]
        seconds = statistics.mean(step["seconds"] for step in steps)
        rate = statistics.mean(step["tokens"] for step in steps) / seconds
        detail = f"{format_seconds(seconds)} a step, {rate:,.0f} tokens/s"
        if self.peer_seconds:
            ratio = min(self.peer_seconds) / seconds
            detail += f", {ratio:.2f}x the peer (goal {self.job.goal}x)"
        return detail

    def profile(self) -> str:
        trained = train(self.session, self.job, "gpu", "time", "--steps=4", "--profile")
        *kernels, total = PROFILE_LINE.findall(trained.log)
        self.kernels = [
            Row("", name, "", f"{share}, {each_step} ms a step, {each_call} us a call")
            for share, each_step, each_call, name in kernels[:PROFILED_KERNELS]
        ]
        return f"{total[1]} ms a step in {len(kernels)} kernels"
