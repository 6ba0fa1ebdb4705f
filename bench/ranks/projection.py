"""Projects BERT's scaling to many GPUs, from plans alone. Nothing is timed."""

from pathlib import Path

from bench.markdown import format_table
from bench.measure import make_plan

RECIPE = "examples/bert/gpus-1x1.toml"
GPUS_IN_A_MACHINE = 8
# For each number of examples on a rank: the matrix work in a second of a whole step,
# as an H100 has run it.
FLOPS = {12: 123e12, 256: 357e12}
# What one rank can send in a second: within a machine, and on each network. A ring
# leaves a machine once, so it has the whole of that machine's link.
WITHIN = 300e9
NETWORKS = {"8 x 400 Gbit/s": 300e9, "100 Gbit/s": 11e9, "10 Gbit/s": 1.1e9}
# The backward pass, beside which all can travel but the word table's gradient.
BACKWARD, LAST = 2 / 3, 0.21
# DGC reads or writes each parameter's four bytes this often, beyond a dense step.
DGC_PASSES, MEMORY_RATE = 9, 2.5e12
EXCHANGES = {"`f32`": [], "`bf16`": ["--transport=bf16"], "DGC": ["--dgc"]}


def project(plan: dict[str, int], examples: int, rate: float, is_dgc: bool) -> float:
    """The efficiency: one GPU's time for a step, over that of all."""
    compute, sending = plan["step_flops"] / FLOPS[examples], plan["bytes_sent"] / rate
    if is_dgc:
        exposed = sending + DGC_PASSES * plan["parameter_bytes"] / MEMORY_RATE
    else:
        exposed = max(sending * LAST, sending - compute * BACKWARD)
    return compute / (compute + exposed)


def report(folder: Path) -> str:
    places = [(GPUS_IN_A_MACHINE, "one machine", WITHIN)]
    places += [(ranks, *network) for network in NETWORKS.items() for ranks in (16, 64)]
    plans = {
        (ranks, examples, name): make_plan(
            folder,
            [
                f"--config={RECIPE}",
                f"--ranks={ranks}",
                f"--batch-size={ranks * examples}",
                *options,
            ],
        )
        for ranks in {place[0] for place in places}
        for examples in FLOPS
        for name, options in EXCHANGES.items()
    }
    columns = [(examples, name) for examples in FLOPS for name in EXCHANGES]
    return format_table(
        ["GPUs", "Network", *(f"{name}, {examples}" for examples, name in columns)],
        [
            [str(ranks), network]
            + [
                f"{project(plans[ranks, n, name], n, rate, name == 'DGC'):.0%}"
                for n, name in columns
            ]
            for ranks, network, rate in places
        ],
    )
