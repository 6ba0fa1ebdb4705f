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


@dataclass(frozen=True)
class Training:
    workload: str
    precision: str
    step_flops: int | None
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
    # GPT-2 124M with an empty cache, by precision.
    compile_seconds: dict[str, float] = field(default_factory=dict)
