"""The jobs, which both sides read."""

from dataclasses import dataclass
from pathlib import Path

PREFIX = "translate English to German: "


@dataclass(frozen=True)
class Job:
    model: str
    task: str
    # Under the data folder, with {} for train or valid.
    files: tuple[str, ...]
    batch_size: int
    length: int
    steps: int
    lr: float
    lora_rank: int | None = None

    def list_files(self, data: Path, split: str) -> list[Path]:
        return [data / name.format(split) for name in self.files]


TEXT = ("shakespeare/{}.txt",)
JOBS = {
    "sentiment": Job(
        "distilbert/distilbert-base-uncased",
        *("classify", ("sst2/{}.tsv",), 32, 128, 100, 5e-5),
    ),
    "gpt2": Job("openai-community/gpt2", "causal-lm", TEXT, 2, 512, 30, 5e-5),
    "lora": Job(
        "HuggingFaceTB/SmolLM2-135M-Instruct", "causal-lm", TEXT, 4, 256, 30, 5e-4, 8
    ),
    "translate": Job(
        "google-t5/t5-small",
        *("translate", ("multi30k/{}.en", "multi30k/{}.de"), 32, 128, 60, 3e-4),
    ),
}
