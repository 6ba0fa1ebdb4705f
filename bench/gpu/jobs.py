"""The models that are checked and timed, and their files in the folder."""

import json
import random
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bench.workloads import BERT_128, CLASSIFY, GPT2, PRECISIONS, TRANSLATE, Workload

# Every side passes through its timed batches this often, and the last pass counts. By
# then each shape has been compiled and captured.
EPOCHS = 3


@dataclass(frozen=True)
class Job:
    name: str
    workload: Workload
    precision: str
    # The comparison with the CPU takes steps of this many examples, of any length up to
    # `check_length`. One program serves all sizes, so it is the one that is timed.
    check_steps: int
    check_examples: int
    check_length: int
    # The speed-up over `torch.compile` to reach. None for a job that is only checked.
    goal: float | None = None

    def locate(self, files: Path) -> Path:
        return files / "jobs" / self.name

    def write_data(self, folder: Path) -> None:
        draw, workload = random.Random(0), self.workload
        shortest = getattr(workload, "predictions", 1)
        count = self.check_steps * self.check_examples
        lengths = {
            "check": [draw.randint(shortest, self.check_length) for _ in range(count)],
            "time": workload.draw_lengths(
                draw, workload.timed_steps if self.goal else 0
            ),
        }
        for name, some in lengths.items():
            lines = [json.dumps(workload.draw_example(draw, n)) + "\n" for n in some]
            (folder / f"{name}.jsonl").write_text("".join(lines))


def list_jobs(small: bool) -> list[Job]:
    """With `small`, nothing takes an emulated GPU more than seconds."""
    length, steps = (24, 3) if small else (128, 10)
    width, layers = (64, 1) if small else (256, 2)
    sizes: dict[str, Any] = {"width": width, "layers": layers, "vocabulary": 1001}
    sizes |= {"examples": 4, "length": length, "timed_steps": 1}
    tiny: dict[str, Workload] = {
        "gpt2": replace(GPT2, heads=width // 64, **sizes),
        "bert": replace(BERT_128, predictions=5, **sizes),
        "classify": replace(CLASSIFY, **sizes),
        "translate": replace(TRANSLATE, **sizes),
    }
    jobs = [
        Job(f"tiny-{name}-{precision}", workload, precision, steps, 4, length)
        for name, workload in tiny.items()
        for precision in PRECISIONS
        if precision != "fp16" or name == "translate"
    ]
    if small:
        return [jobs[0], jobs[3], replace(jobs[5], goal=2.0)]
    timed: list[tuple[str, Workload, float]] = [
        ("gpt2-64x1024", replace(GPT2, examples=64, length=1024, dropout=0.0), 1.2),
        ("bert-12x128", replace(BERT_128, timed_steps=20), 1.5),
        ("bert-256x128", replace(BERT_128, examples=256), 1.5),
        ("classify-32", replace(CLASSIFY, timed_steps=20), 2.0),
        ("classify-256", replace(CLASSIFY, examples=256), 2.0),
        ("translate-32", replace(TRANSLATE, timed_steps=20), 2.0),
        ("translate-256", replace(TRANSLATE, examples=256), 2.0),
    ]
    return jobs + [
        Job(name, workload, "bf16", 1, 3, min(workload.length, 300), goal)
        for name, workload, goal in timed
    ]
