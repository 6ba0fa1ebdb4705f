"""Pushes and pulls one large matrix, beside what gRPC alone moves."""

import statistics
from pathlib import Path

from bench.markdown import format_seconds, format_table
from bench.process import BIN, run
from bench.servers.jobs import resize, train, write_rows

CASES = [(1000, 1, 1), (8192, 1, 1), (8192, 2, 2)]
HEADER = ["Matrix", "Trainers + servers", "Step", "In one process", "Rate", "Of gRPC's"]


def measure_grpc() -> float:
    return float(run(BIN / "cogway-bench-loopback").output)


def report(folder: Path) -> str:
    ceilings, found = [], []
    for width, ranks, servers in CASES:
        ceilings.append(measure_grpc())
        row = {"x": [0.01] * width, "y": [1] * width}
        options = (
            *resize(folder, "regression", {"1000": str(width)}),
            write_rows(folder, [row] * ranks),
            f"--batch-size={ranks}",
            f"--steps={max(16, 2**29 // width**2)}",
        )
        job = train(folder, *options, f"--ranks={ranks}", f"--servers={servers}")
        alone = train(folder, *options, "--ranks=1", "--servers=0")
        found.append((job, alone.step_seconds))

    ceiling = statistics.median(ceilings)
    rows = [["gRPC alone", "", "", "", f"{ceiling / 1e9:.2f} GB/s", ""]]
    for (width, ranks, servers), (job, arithmetic) in zip(CASES, found, strict=True):
        # A trainer pulls as much as it pushes.
        rate = 2 * job.bytes_sent * ranks / (job.step_seconds - arithmetic)
        rows.append(
            [
                f"{width:,} x {width:,}",
                f"{ranks} + {servers}",
                format_seconds(job.step_seconds),
                format_seconds(arithmetic),
                f"{rate / 1e9:.2f} GB/s",
                f"{rate / ceiling:.0%}",
            ]
        )
    return format_table(HEADER, rows)
