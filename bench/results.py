"""What a benchmark run finds. `--json` prints these as they are."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Timing:
    # The median.
    step_seconds: float
    timed_steps: int
    # From the launch to the end of the first step, less one ordinary step.
    startup_seconds: float
    peak_bytes: int
    # The process's CPU time over its wall time. Other work on the machine lowers it.
    busy_cores: float


@dataclass(frozen=True)
class Training:
    workload: str
    precision: str
    # The usual matrix work of the median step.
    step_flops: float
    cogway: Timing
    # By mode. None where the first step outlasted the peer's patience.
    pytorch: dict[str, Timing | None]


@dataclass(frozen=True)
class ProductRates:
    """In FLOP/s."""

    product: str
    precision: str
    cogway: float
    pytorch: float | None


@dataclass(frozen=True)
class LargestBatches:
    """Of BERT-large in one pass, at each length."""

    precision: str
    policy: str
    cogway: list[int]
    published: list[int] | None


@dataclass(frozen=True)
class Residency:
    model: str
    precision: str
    planned_bytes: int
    # By the way that it was run.
    peak_bytes: dict[str, int]


@dataclass(frozen=True)
class Tradeoff:
    program: str
    # What it recomputes.
    setting: str
    precision: str
    timing: Timing


@dataclass
class Results:
    cpu: str
    threads: int
    pytorch_version: str
    # The seconds that an eager step gets before it is given up.
    patience: int
    # FLOP/s, by precision.
    ceilings: dict[str, float]
    training: list[Training] = field(default_factory=list)
    products: list[ProductRates] = field(default_factory=list)
    # With an empty cache, by model and precision.
    compile_seconds: dict[str, float] = field(default_factory=dict)
    # These two are by precision.
    launch_seconds: dict[str, float] = field(default_factory=dict)
    layer_recompute_costs: dict[str, float] = field(default_factory=dict)
    # Whether each batch of BERT-large that is a goal fits the card.
    card_batches: dict[str, bool] = field(default_factory=dict)
    largest_batches: list[LargestBatches] = field(default_factory=list)
    residencies: list[Residency] = field(default_factory=list)
    tradeoffs: list[Tradeoff] = field(default_factory=list)
