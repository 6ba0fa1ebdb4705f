"""Deep Gradient Compression in NumPy, for one tensor on all ranks at once.

It follows the paper's equations, and shares nothing with the compiler's.
"""

import math
from dataclasses import dataclass

import numpy as np


def clip_norm(g, limit):
    return g * limit / max(np.linalg.norm(g), limit) if limit else g


@dataclass
class Dgc:
    """The fields are named as the command's options are."""

    w: np.ndarray
    ranks: int
    lr: float
    dgc_sparsity: tuple
    dgc_rampup_begin_step: int = 0
    dgc_rampup_steps: int = 1
    dgc_min_size: int = 16384
    optimizer: str = "momentum"
    momentum: float = 0.9
    nesterov: bool = False
    clip_norm: float = 0.0
    decay: str = "l2"
    weight_decay: float = 0.0

    def __post_init__(self):
        self.w = self.w.astype(np.float64).ravel()
        self.u, self.v, self.squares = np.zeros((3, self.ranks, self.w.size))
        self.t = 0

    def prepare(self, g, limit):
        slope = {"l1": np.sign(self.w), "l2": self.w, "decoupled": 0}[self.decay]
        return clip_norm(g, limit) + self.weight_decay * slope

    def count_sent(self):
        stages = len(self.dgc_sparsity)
        stage = (self.t - self.dgc_rampup_begin_step) * stages // self.dgc_rampup_steps
        sparsity = self.dgc_sparsity[min(stage, stages - 1)]
        return max(1, math.floor(self.w.size * (1 - sparsity) + 1e-6))

    def push_adam(self, g):
        self.u = 0.9 * self.u + 0.1 * g
        self.squares = 0.999 * self.squares + 0.001 * g * g
        first, second = (1 - beta ** (self.t + 1) for beta in (0.9, 0.999))
        return self.u / first / (np.sqrt(self.squares / second) + 1e-8)

    def find_dense_direction(self, gradients):
        g = self.prepare(gradients.mean(0), self.clip_norm)
        if self.optimizer != "momentum":
            return self.push_adam(g)[0]
        self.u = self.momentum * self.u + g
        return g + self.momentum * self.u[0] if self.nesterov else self.u[0]

    def find_sparse_direction(self, gradients):
        limit = self.clip_norm * math.sqrt(self.ranks)
        g = np.array([self.prepare(own, limit) for own in gradients])
        if self.optimizer != "momentum":
            self.v += self.push_adam(g)
        elif self.nesterov:
            if self.t == self.dgc_rampup_begin_step:
                self.u *= self.momentum
            self.u = self.momentum * (self.u + g)
            self.v += self.u + g
        else:
            self.u = self.momentum * self.u + g
            self.v += self.u

        total = np.zeros_like(self.w)
        for u, v in zip(self.u, self.v, strict=True):
            sent = np.argsort(-np.abs(v), kind="stable")[: self.count_sent()]
            total[sent] += v[sent]
            u[sent] = v[sent] = 0
        return total / self.ranks

    def step(self, gradients):
        """Takes the gradient of each rank's own mean loss."""
        is_sparse = (
            self.t >= self.dgc_rampup_begin_step and self.w.size >= self.dgc_min_size
        )
        find = self.find_sparse_direction if is_sparse else self.find_dense_direction
        direction = find(gradients.reshape(self.ranks, -1))
        if self.decay == "decoupled":
            self.w *= 1 - self.lr * self.weight_decay
        self.w -= self.lr * direction
        self.t += 1
