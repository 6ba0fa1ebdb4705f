"""The peer: PyTorch as an expert would set it up, in a process of its own.

It trains transformers' model with SDPA attention and fused AdamW, or it times
matrix products. Either way it prints a JSON list of seconds.
"""

import argparse
import json
import signal
import statistics
import sys
import time

import torch

from bench.workloads import PRODUCTS, WORKLOADS, Product, Workload

ELEMENTS = {"f32": torch.float32, "bf16": torch.bfloat16}


def time_steps(
    workload: Workload, precision: str, mode: str, budget: float, patience: int
) -> list[float]:
    """SIGALRM ends the process if the first step takes over `patience` seconds."""
    import transformers

    config = transformers.GPT2Config.from_dict(
        workload.config, attn_implementation="sdpa"
    )
    model = transformers.GPT2LMHeadModel(config).train(workload.dropout > 0)
    parameters = list(model.parameters())
    groups: list[dict[str, object]] = [
        {"params": [p for p in parameters if p.dim() > 1]},
        {"params": [p for p in parameters if p.dim() == 1], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(
        groups,
        lr=workload.learning_rate,
        weight_decay=workload.weight_decay,
        fused=True,
    )

    # Returning only the loss lets the logits be freed, or never be stored.
    def compute_loss(tokens: torch.Tensor) -> torch.Tensor:
        loss: torch.Tensor = model(input_ids=tokens, labels=tokens).loss
        return loss

    forward = torch.compile(compute_loss) if mode == "compile" else compute_loss
    shape = (workload.examples, workload.length)
    batches = [torch.randint(workload.vocabulary, shape) for _ in range(workload.steps)]
    seconds = []
    signal.alarm(patience)
    for tokens in batches:
        start = time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16"):
            loss = forward(tokens)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, workload.clip_norm)
        optimizer.step()
        optimizer.zero_grad()
        seconds.append(time.perf_counter() - start)
        signal.alarm(0)
        print(f"step {len(seconds)}/{workload.steps}", file=sys.stderr)
        if sum(seconds[1:]) > budget:
            break
    return seconds


def time_product(product: Product, precision: str) -> float:
    """The median of at least three runs, and of at least half a second of them."""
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
    while len(seconds) < 3 or sum(seconds) < 0.5:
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=[*WORKLOADS, "matmul"])
    parser.add_argument("precision", choices=ELEMENTS)
    parser.add_argument("--mode", choices=["eager", "compile"], default="eager")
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
    steps = time_steps(workload, args.precision, args.mode, args.budget, args.patience)
    print(json.dumps(steps))


if __name__ == "__main__":
    main()
