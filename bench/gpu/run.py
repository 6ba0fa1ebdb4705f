"""The second half: checks and times everything in the folder, past any failure."""

import json
import os
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path

from bench.arguments import CORES
from bench.gpu import checks
from bench.gpu.jobs import Job, list_jobs
from bench.gpu.ranks import check_ranks
from bench.gpu.session import FAILED, Row, Session, attempt
from bench.gpu.timing import Peer, Race, start_peers
from bench.markdown import format_table

# Of the eight minutes: when the parallel checks and the peers' compiles must end, and
# when all must.
CHECK_SECONDS, ALL_SECONDS = 300, 465
# The cases whose threads share memory most, which are worth the sanitizer's time.
SANITIZED_CASES = ("teams", "attention")

Task = tuple[str, str, Callable[[], str]]


def merge(subject: str, rows: list[Row]) -> list[Row]:
    """One row for all that passed, and one for each distinct way of failing."""
    failures = {row.detail: row for row in rows if row.verdict == FAILED}
    passed = sum(row.verdict != FAILED for row in rows)
    verdict = FAILED if failures or not rows else "passed"
    check = rows[0].check if rows else "none found"
    return [
        Row(subject, check, verdict, f"{passed} of {len(rows)}"),
        *failures.values(),
    ]


def run_checks(session: Session, jobs: list[Job]) -> list[Row]:
    """Those that take little of the GPU's memory, many at a time."""
    cases = sorted((session.files / "cases").iterdir())

    models: list[Task] = [
        (job.name, "against the CPU", partial(checks.check_model, session, job))
        for job in jobs
    ]
    groups: list[tuple[str, list[Task]]] = [
        (
            "op cases",
            [
                (c.name, "against the CPU", partial(checks.check_case, session, c))
                for c in cases
            ],
        )
    ]
    for tool in checks.SANITIZER_TOOLS:
        tasks: list[Task] = [
            (job.name, tool, partial(checks.sanitize_model, session, job, tool))
            for job in jobs
        ]
        tasks += [
            (case.name, tool, partial(checks.sanitize_case, session, case, tool))
            for case in cases
            if case.name.startswith(SANITIZED_CASES)
        ]
        groups.append(("models and op cases", tasks))

    with ThreadPoolExecutor(min(max(CORES // 2, 2), 8)) as pool:

        def start(some: list[Task]) -> Iterable[Row]:
            return pool.map(lambda task: attempt(*task), some)

        rows, grouped = start(models), [(name, start(some)) for name, some in groups]
        return [
            *rows,
            *(row for name, some in grouped for row in merge(name, list(some))),
        ]


def run_timings(session: Session, peers: dict[Job, list[Peer]]) -> list[Row]:
    """One at a time. What matters most comes first, in case time runs out."""
    races = [Race(session, job) for job in peers]
    # Each peer gives its memory back as it ends, and the largest jobs need that most.
    by_size = sorted(
        races, key=lambda r: r.job.workload.examples * r.job.workload.length
    )
    rows = {race: [race.time_peer(p) for p in peers[race.job]] for race in by_size}
    for race in races:
        rows[race].append(attempt(race.job.name, "Cogway", race.time_cogway))
    for race in races:
        check = partial(checks.check_model, session, race.job)
        rows[race].insert(0, attempt(race.job.name, "against the CPU", check))
    for race in races:
        rows[race] += [attempt(race.job.name, "profile", race.profile), *race.kernels]
    return [row for race in races for row in rows[race]]


def find_libraries() -> str:
    """The search path, then the toolkit's folder, then those of PyTorch's wheels."""
    folders = [
        Path(entry) / "nvidia" / n / "lib"
        for entry in sys.path
        for n in ("cu13", "nccl")
    ]
    wheels = [str(folder) for folder in folders if folder.is_dir()]
    toolkit = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "lib64"
    return ":".join(
        filter(None, [os.environ.get("LD_LIBRARY_PATH"), str(toolkit), *wheels])
    )


def main() -> None:
    start = time.monotonic()
    settings = json.loads(Path("settings.json").read_text())
    jobs = list_jobs(settings["small"])
    with tempfile.TemporaryDirectory() as name:
        with tarfile.open("files.tar.xz") as archive:
            archive.extractall(name, filter="data")
        session = Session(Path(name), start + ALL_SECONDS)
        early = replace(session, deadline=start + CHECK_SECONDS)
        peers = {j: start_peers(session, j, settings["small"]) for j in jobs if j.goal}
        # After the peers have started, which bring libraries of their own.
        os.environ["LD_LIBRARY_PATH"] = find_libraries()
        try:
            rows = check_ranks(early, jobs[0])
            rows += run_checks(early, [job for job in jobs if not job.goal])
            for some in peers.values():
                for peer in some:
                    peer.wait_until_ready(early.seconds_left)
            rows += run_timings(session, peers)
        finally:
            for some in peers.values():
                for peer in some:
                    peer.stop()

    cells = ([cell.replace("|", "\\|") for cell in astuple(row)] for row in rows)
    print(format_table(["Subject", "Check", "Result", "Detail"], cells))
    failures = sum(row.verdict == FAILED for row in rows)
    note = " Small sizes: the times mean nothing." if settings["small"] else ""
    seconds = time.monotonic() - start
    print(f"\n{settings['target']}: {failures} failed in {seconds:.0f} s.{note}")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main()
