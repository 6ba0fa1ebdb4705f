"""The cases, and the generator that draws them."""

import itertools
import math
import random
import re
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from bench.wide.families import T5, Imported, Llama, Lora
from bench.workloads import Gpt, Pretraining, Workload

RANGES = {
    "width": (64, 2048),
    "head_size": (32, 128),
    "examples": (1, 256),
    "length": (8, 4096),
    "vocabulary": (256, 150_000),
}
HEAD_SIZES = (32, 40, 48, 64, 80, 96, 128)
IMPORTED = ("nanogpt", "encoder")
ROTARY = ("llama", "lora")
# Each round of twelve cases deals every card of each deck once.
ENDS: list[dict[str, int]] = [
    *({name: end} for name, ends in RANGES.items() for end in ends),
    *[{"odd": 1}] * 2,
]
DECKS: dict[str, list[Any]] = {
    "family": [*("gpt2", "bert", "t5", *ROTARY) * 2, *IMPORTED],
    "dropout": [0.0, 0.1] * 6,
    "precision": ["bf16", "bf16", "f32", "fp16"] * 3,
    "threads": ["all", "all", "one"] * 4,
    "instructions": ["host", "host", "host", "avx2"] * 3,
    "route": ["command", "binary", "python"] * 4,
}
# A step exceeds none of these, and reaches a third of one, as a smaller step would
# mostly time Python. Flops count double on one thread, and again in `f32` arithmetic.
MOST = {"flops": 240e9, "logits": 64e6, "scores": 48e6, "states": 5e6}
MOST_WEIGHTS = 128e6
NAME = (
    "{family}-w{width}-h{heads}x{head_size}-n{layers}-{examples}x{length}-v{vocabulary}"
    "-d{dropout:g}-{precision}-{threads}-{instructions}-{route}"
)


@dataclass(frozen=True)
class Case:
    family: str
    width: int
    heads: int
    head_size: int
    # In T5, half are the encoder's.
    layers: int
    examples: int
    length: int
    vocabulary: int
    dropout: float
    precision: str
    threads: str
    instructions: str
    route: str

    @property
    def name(self) -> str:
        return NAME.format_map(asdict(self))

    @property
    def workload(self) -> Workload:
        shared = "examples", "length", "vocabulary", "dropout", "width", "layers"
        shape: dict[str, Any] = {key: getattr(self, key) for key in shared}
        if self.family == "bert":
            predictions = round(0.15 * self.length)
            return Pretraining(
                **shape, head_size=self.head_size, predictions=predictions
            )
        shape["heads"] = self.heads
        if self.family == "t5":
            return T5(**shape | {"layers": self.layers // 2})
        if self.family in ROTARY:
            kind = Lora if self.family == "lora" else Llama
            return kind(**shape, head_size=self.head_size)
        shape["positions"] = self.length
        if self.family in IMPORTED:
            return Imported(**shape, causal=self.family == "nanogpt")
        return Gpt(**shape)

    def count_flops(self) -> int:
        """The matrix work that a step cannot do without."""
        workload = self.workload
        scored = workload.target_length if isinstance(workload, T5) else self.length
        example = {"input_ids": range(self.length), "labels": range(scored)}
        needless = workload.count_needless_flops(example)
        return self.examples * (workload.count_flops(example) - needless)

    def has_fair_size(self) -> bool:
        """Whether it keeps to `MOST` and `MOST_WEIGHTS`, by rough counts."""
        is_narrow = self.precision == "bf16" and self.instructions == "host"
        slowness = (1 if is_narrow else 2) * (2 if self.threads == "one" else 1)
        tokens = self.examples * self.length
        tables = 2 if self.family in ROTARY else 1
        scored = {"bert": 0.15, "t5": 0.25}.get(self.family, 1)
        sizes = {
            "flops": slowness * self.count_flops(),
            "logits": scored * tokens * self.vocabulary,
            "scores": tokens * self.length * self.heads * self.layers,
            "states": tokens * self.width * self.layers,
        }
        load = max(size / MOST[key] for key, size in sizes.items())
        rows = 12 * self.width * self.layers + tables * self.vocabulary
        return 1 / 3 <= load <= 1 and rows * self.width <= MOST_WEIGHTS


def parse_case(name: str) -> Case:
    """Raises `ValueError` unless it is the name of a case."""
    match = re.fullmatch(re.sub(r"{(\w+)(:g)?}", r"(?P<\1>[\\w.]+)", NAME), name)
    if not match:
        raise ValueError(f"'{name}' is not of the form {NAME.replace(':g', '')}")
    fields: dict[str, Any] = {
        key: kind(match[key]) for key, kind in Case.__annotations__.items()
    }
    for key, deck in DECKS.items():
        if key != "dropout" and fields[key] not in deck:
            choices = ", ".join(dict.fromkeys(deck))
            raise ValueError(f"{name}: choose the {key} from {choices}")
    case = Case(**fields)
    if case.family in IMPORTED and case.route != "python":
        raise ValueError(f"{name}: only Python imports a module")
    if case.family not in ROTARY and case.heads * case.head_size != case.width:
        raise ValueError(f"{name}: the heads must make up the width")
    return case


def draw_size(draw: random.Random, name: str, end: Mapping[str, int]) -> int:
    """Log-uniform, unless it is held at an end."""
    low, high = RANGES[name]
    return end.get(name) or round(low * (high / low) ** draw.random())


def draw_heads(draw: random.Random, end: Mapping[str, int]) -> tuple[int, int]:
    """Their number and their size, whose product is a width."""
    low, high = RANGES["width"]
    while True:
        sizes = range(33, 128, 2) if "odd" in end else HEAD_SIZES
        size = end.get("head_size") or draw.choice(sizes)
        heads = math.ceil(draw_size(draw, "width", end) / size)
        width = heads * size
        is_held = width == end.get("width", width) and width % 2 == ("odd" in end)
        if is_held and low <= width <= high:
            return heads, size


def draw_case(
    draw: random.Random, cards: Mapping[str, Any], end: Mapping[str, int]
) -> Case:
    family = cards["family"]
    # Llama is trained without dropout.
    choices = {**cards, "dropout": 0.0} if family in ROTARY else {**cards}
    if family in IMPORTED:
        choices["route"] = "python"
    while True:
        heads, size = draw_heads(draw, end)
        lengths = [draw_size(draw, "length", end) for _ in range(8)]
        # Each width and length gets many tries, or the limits would leave few large.
        for length, _ in itertools.product(lengths, range(50)):
            case = Case(
                **choices,
                width=heads * size,
                heads=heads,
                head_size=size + size % 2 if family in ROTARY else size,
                layers=draw.choice((2, 4, 6) if family == "t5" else range(2, 7)),
                examples=draw_size(draw, "examples", end),
                length=length,
                vocabulary=draw_size(draw, "vocabulary", end),
            )
            if case.has_fair_size():
                return case


def draw_rounds(draw: random.Random) -> Iterator[Case]:
    while True:
        decks = {key: draw.sample(deck, len(deck)) for key, deck in DECKS.items()}
        for index, end in enumerate(ENDS):
            yield draw_case(draw, {k: deck[index] for k, deck in decks.items()}, end)


def draw_cases(seed: int, count: int) -> list[Case]:
    """A larger count only adds cases. The machine has no part in the draw."""
    return list(itertools.islice(draw_rounds(random.Random(seed)), count))
