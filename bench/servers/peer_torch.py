"""Prints the seconds of a skip-gram step on PyTorch's sparse embeddings."""

import sys

import numpy as np
import torch
from numpy.typing import NDArray

from bench.servers.words import NEGATIVES, WIDTH, WORDS, time_steps


def main(batch: int) -> None:
    tables = [torch.nn.Embedding(WORDS, n, sparse=True) for n in (WIDTH, WIDTH, 1)]
    inputs, outputs, biases = tables
    optimizer = torch.optim.SGD([table.weight for table in tables], lr=1)
    truth = (torch.arange(1 + NEGATIVES) == 0).float().repeat(batch, 1)

    def step(rows: NDArray[np.int64]) -> float:
        ids = torch.from_numpy(rows)
        word, others = ids[:, :1], ids[:, 1:]
        logits = (inputs(word) * outputs(others)).sum(2) + biases(others)[..., 0]
        loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, truth)
        optimizer.zero_grad()
        (loss * (1 + NEGATIVES)).backward()
        optimizer.step()
        return loss.item()

    print(time_steps(step, batch))


if __name__ == "__main__":
    main(int(sys.argv[1]))
