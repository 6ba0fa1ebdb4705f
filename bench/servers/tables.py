"""Trains a distributed table of growing size, on two trainers and two servers."""

import random
from pathlib import Path

from bench.markdown import format_table
from bench.servers.jobs import resize, train, write_rows

WIDTH = 64
# The table's rows, and the ids in each example's title.
CASES = [(2**18, 32), (2**21, 32), (2**24, 32), (2**24, 8), (2**24, 128)]
BATCH, STEPS = 256, 200


def report(folder: Path) -> str:
    draw = random.Random(0)
    rows = []
    for size, length in CASES:
        shared = f"!train.tensor<f32[{size}, {WIDTH}]>"
        sizes = {"%shared: !table": f"%shared: {shared}"}
        for name in "%title", "%brand":
            sizes[f"%shared, {name} : (!table"] = f"%shared, {name} : ({shared}"
        examples = (
            {
                "title": [draw.randrange(size) for _ in range(length)],
                "brand": [],
                "profile": [index % 2],
                "label": index % 2,
            }
            for index in range(BATCH * STEPS)
        )
        job = train(
            folder,
            *resize(folder, "pooled", sizes),
            write_rows(folder, examples),
            *("--distributed-table=shared", "--lazy", "--epochs=2"),
            *(f"--batch-size={BATCH}", f"--max-length={length}"),
        )
        rows.append(
            [
                f"{size * WIDTH * 4 >> 20:,} MiB",
                f"{BATCH * length:,}",
                f"{job.step_seconds * 1e3:.1f} ms",
                f"{job.peak_mebibytes:.0f} MiB",
                f"{job.wall_seconds:.0f} s",
            ]
        )
    return format_table(["Table", "Ids", "Step", "Rank 0's memory", "Whole run"], rows)
