"""The peer: PyTorch as an expert would set it up, in a process of its own.

It times training steps or matrix products. It prints a JSON list of seconds.
"""

import argparse
import functools
import json
import signal
import statistics
import sys
import time
from pathlib import Path

import torch

from bench.workloads import FORMS, PRODUCTS, WORKLOADS, Product, Workload

ELEMENTS = {"f32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def time_steps(
    workload: Workload,
    data: Path,
    precision: str,
    mode: str,
    budget: float,
    patience: int,
) -> list[float]:
    """SIGALRM ends the process if the first step takes over `patience` seconds."""
    # Importing transformers takes seconds, which the products can do without.
    from bench.torch_training import Trainer, make_model, read_batches

    model = make_model(workload.config).train(workload.dropout > 0)
    trainer = Trainer(model, precision, workload.learning_rate)
    if mode == "compile":
        trainer.compile(dynamic=workload.ragged)
    elif mode == "checkpoint":
        trainer.checkpoint_layers()
    elif mode == "ddp":
        trainer.distribute()
    batches = read_batches(data, workload.examples)
    seconds = []
    signal.alarm(patience)
    for batch in batches:
        start = time.perf_counter()
        trainer.step(batch)
        seconds.append(time.perf_counter() - start)
        signal.alarm(0)
        print(f"step {len(seconds)}/{len(batches)}", file=sys.stderr)
        # Ragged batches differ in cost, so both sides must time them all.
        if sum(seconds[1:]) > budget and not workload.ragged:
            break
    return seconds


def time_product(product: Product, precision: str, least_seconds: float = 0.5) -> float:
    """The median of at least three runs."""
    x, weight, dy = (
        torch.rand(shape, dtype=ELEMENTS[precision])
        for shape in [
            (product.tokens, product.inputs),
            (product.inputs, product.outputs),
            (product.tokens, product.outputs),
        ]
    )
    forms = {"x*W": (x, weight), "dy*W^T": (dy, weight.T), "x^T*dy": (x.T, dy)}
    lhs, rhs = forms[product.form]
    result = torch.matmul(lhs, rhs)
    seconds: list[float] = []
    while len(seconds) < 3 or sum(seconds) < least_seconds:
        start = time.perf_counter()
        torch.matmul(lhs, rhs, out=result)
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def time_products(precision: str, budget: float) -> list[float | None]:
    """None for a product that, at the rate of a small one, would overrun."""
    # Each product runs at least four times, and most are far smaller than the head's.
    most_seconds = budget / 15
    trials = {p.form: Product(p.form, 256, 256, 256) for p in PRODUCTS}
    rates = {f: p.flops / time_product(p, precision) for f, p in trials.items()}
    return [
        time_product(p, precision) if p.flops / rates[p.form] < most_seconds else None
        for p in PRODUCTS
    ]


@functools.cache
def time_linear(precision: str) -> float:
    products = (Product(form, 256, 512, 256) for form in FORMS)
    return sum(time_product(product, precision, 0.05) for product in products)


def choose_precisions(precision: str) -> list[str]:
    """Where PyTorch has no fast path for `precision`, its `f32` competes too.

    Where the products alone are several times slower, a step could take minutes.
    """
    if precision == "f32":
        return [precision]
    torch.set_num_threads(1)
    cost = time_linear(precision) / time_linear("f32")
    return [precision] if cost < 0.8 else [precision, "f32"] if cost < 3 else ["f32"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=[*WORKLOADS, "matmul"])
    parser.add_argument("precision", choices=ELEMENTS)
    parser.add_argument("--data", type=Path)
    parser.add_argument(
        "--mode", choices=["eager", "compile", "checkpoint", "ddp"], default="eager"
    )
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--budget", type=float, required=True)
    parser.add_argument("--patience", type=int, default=0)
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    if args.workload == "matmul":
        print(json.dumps(time_products(args.precision, args.budget)))
        return
    workload = WORKLOADS[args.workload]
    steps = time_steps(
        workload, args.data, args.precision, args.mode, args.budget, args.patience
    )
    print(json.dumps(steps))


if __name__ == "__main__":
    main()
