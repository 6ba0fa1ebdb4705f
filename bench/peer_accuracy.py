"""PyTorch's side of `scripts/accuracy`: it trains in f32, and prints a JSON object."""

import argparse
import json
import sys
import time
from pathlib import Path

import torch
import transformers
from torch.nn.functional import cross_entropy

from bench.torch_training import Batch, Trainer, load_model, predict, read_batches


@torch.inference_mode()
def evaluate(model: torch.nn.Module, batches: list[Batch]) -> dict[str, float]:
    """Of the first term of the loss."""
    model.eval()
    loss, right, count = 0.0, 0, 0
    for batch in batches:
        logits, labels = predict(model, batch)[0]
        loss += cross_entropy(logits, labels, reduction="sum").item()
        right += int((logits.argmax(-1) == labels).sum())
        count += len(labels)
    return {"accuracy": right / count, "loss": loss / count}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "--model", "--data", "--eval-data", "--output":
        parser.add_argument(name, type=Path, required=True)
    for name in "--batch-size", "--warmup-steps", "--threads", "--seed":
        parser.add_argument(name, type=int, required=True)
    parser.add_argument("--lr", type=float, required=True)
    args = parser.parse_args()

    torch.set_num_threads(args.threads)
    torch.manual_seed(args.seed)
    model = load_model(args.model).train()
    batches = read_batches(args.data, args.batch_size)
    trainer = Trainer(model, "f32", args.lr)
    schedule = transformers.get_linear_schedule_with_warmup(
        trainer.optimizer, args.warmup_steps, len(batches)
    )
    start = time.perf_counter()
    for step, batch in enumerate(batches, 1):
        loss = trainer.step(batch)
        schedule.step()
        if step % max(len(batches) // 10, 1) == 0:
            print(f"step {step}/{len(batches)}  loss {loss:.4f}", file=sys.stderr)
    seconds = time.perf_counter() - start
    figures = evaluate(model, read_batches(args.eval_data, args.batch_size))
    model.save_pretrained(args.output)
    print(json.dumps(figures | {"step_seconds": seconds}))


if __name__ == "__main__":
    main()
