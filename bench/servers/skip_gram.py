"""Skip-gram's examples a second, beside PyTorch and Paddle."""

import os
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

from bench.markdown import format_table
from bench.process import run_pytorch
from bench.servers.jobs import resize, train, write_rows
from bench.servers.words import EXAMPLES, draw_words

BATCHES = [64, 512, 4096]
TRAINERS = SERVERS = 2
PADDLE_SECONDS = 300


def find_free_address() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def time_paddle(python: Path, folder: Path, batch: int) -> float:
    """The seconds of one step of its first trainer."""
    servers = [find_free_address() for _ in range(SERVERS)]
    trainers = [find_free_address() for _ in range(TRAINERS)]
    shared = os.environ | {
        "PYTHONPATH": str(Path.cwd()),
        "OMP_NUM_THREADS": "1",
        "PADDLE_PSERVERS_IP_PORT_LIST": ",".join(servers),
        "PADDLE_TRAINER_ENDPOINTS": ",".join(trainers),
        "PADDLE_TRAINERS_NUM": str(TRAINERS),
        "POD_IP": "127.0.0.1",
    }
    roles = [
        {
            "TRAINING_ROLE": role,
            "PADDLE_TRAINER_ID": str(rank),
            "PADDLE_PORT": address.split(":")[1],
        }
        for role, addresses in (("PSERVER", servers), ("TRAINER", trainers))
        for rank, address in enumerate(addresses)
    ]
    result = folder / "seconds"
    result.unlink(missing_ok=True)
    command = [str(python), "-m", "bench.servers.peer_paddle", str(batch), str(result)]
    with ExitStack() as stack, (folder / "paddle.log").open("w") as log:
        processes = []
        for role in roles:
            process = subprocess.Popen(
                command, env=shared | role, cwd=folder, stdout=log, stderr=log
            )
            processes.append(stack.enter_context(process))
            stack.callback(process.kill)
        processes[SERVERS].wait(PADDLE_SECONDS)
    return float(result.read_text())


def report(folder: Path, paddle: Path | None) -> str:
    data = write_rows(
        folder,
        (
            {"word": ids[0], "context": ids[1], "negatives": ids[2:]}
            for ids in draw_words().tolist()
        ),
    )
    seconds: dict[str, list[float]] = {}
    for batch in BATCHES:
        options = *resize(folder, "skip-gram", {}), data, f"--batch-size={batch}"
        options += (f"--steps={EXAMPLES // batch}",)
        found = {
            "Cogway, synchronous": train(folder, *options).step_seconds,
            "Cogway, asynchronous": train(folder, *options, "--async").step_seconds,
        }
        if paddle:
            found["Paddle, asynchronous"] = time_paddle(paddle, folder, batch)
        alone = train(folder, *options, "--ranks=1", "--servers=0")
        found["Cogway, one process"] = alone.step_seconds
        peer = run_pytorch("servers.peer_torch", batch)
        found["PyTorch, one process"] = float(peer.output)
        for name, value in found.items():
            seconds.setdefault(name, []).append(value)
    rows = [
        [name, *(f"{b / s:,.0f}" for b, s in zip(BATCHES, values, strict=True))]
        for name, values in seconds.items()
    ]
    return format_table(["", *(f"Batch {batch:,}" for batch in BATCHES)], rows)
