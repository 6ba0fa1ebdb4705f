"""Pushes and pulls one large matrix, beside what gRPC alone moves."""

import statistics
from pathlib import Path

from bench.markdown import format_seconds, format_table
from bench.process import BIN, run
from bench.servers.jobs import resize, train, write_rows

CASES = [(1000, 1, 1), (8192, 1, 1), (8192, 2, 2)]


def report(folder: Path) -> str:
    ceilings = [float(run(BIN / "cogway-bench-loopback").output) for _ in range(3)]
    ceiling = statistics.median(ceilings)
    rows = [["gRPC alone", "", "", f"{ceiling / 1e9:.2f} GB/s", ""]]
    for width, ranks, servers in CASES:
        row = {"x": [0.01] * width, "y": [1] * width}
        job = train(
            folder,
            *resize(folder, "regression", {"1000": str(width)}),
            write_rows(folder, [row] * ranks),
            *(f"--ranks={ranks}", f"--batch-size={ranks}", f"--servers={servers}"),
            f"--steps={max(16, 2**29 // width**2)}",
        )
        # A trainer pulls as much as it pushes.
        rate = 2 * job.bytes_sent * ranks / job.step_seconds
        rows.append(
            [
                f"{width:,} x {width:,}",
                f"{ranks} + {servers}",
                format_seconds(job.step_seconds),
                f"{rate / 1e9:.2f} GB/s",
                f"{rate / ceiling:.0%}",
            ]
        )
    return format_table(["Matrix", "Trainers + servers", "Step", "Rate", "Share"], rows)
