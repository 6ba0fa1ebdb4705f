"""MindSpore's translation Transformer, written from its description in plain PyTorch.

It works on padded batches with additive masks, in f64, and shares nothing with Cogway
but the names of the weights.
"""

import math

import torch
from torch.nn.functional import layer_norm, linear, one_hot

from harness import IGNORED
from reference import pad

START, MASKED = 1, -10000.0


def encode_positions(length, width):
    half = width // 2
    frequencies = 10000.0 ** (-torch.arange(half, dtype=torch.float64) / (half - 1))
    angles = torch.arange(length)[:, None] * frequencies
    return torch.cat([angles.sin(), angles.cos()], 1)


class Transformer:
    def __init__(self, weights, layers, heads):
        self.weights = {
            name: w.double().requires_grad_() for name, w in weights.items()
        }
        self.table = self.weights["model.shared.weight"]
        self.layers, self.heads = layers, heads

    def get(self, module):
        return self.weights[f"{module}.weight"], self.weights[f"{module}.bias"]

    def normalize(self, module, x):
        return layer_norm(x, x.shape[-1:], *self.get(module), eps=1e-7)

    def attend(self, module, x, memory, visible):
        def project(name, rows):
            return linear(rows, self.weights[f"{module}.{name}_proj.weight"])

        q, k, v = (
            project(name, rows).unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for name, rows in [("q", x), ("k", memory), ("v", memory)]
        )
        scores = q @ k.mT / math.sqrt(q.shape[-1]) + MASKED * ~visible[:, None]
        return project("out", (scores.softmax(-1) @ v).transpose(1, 2).flatten(2))

    def run(self, stack, ids, visible, memory=None, memory_visible=None):
        width = self.table.shape[1]
        x = math.sqrt(width) * self.table[ids] + encode_positions(ids.shape[1], width)
        for index in range(self.layers):
            layer = f"{stack}.layers.{index}"
            h = self.normalize(f"{layer}.self_attn_layer_norm", x)
            x = x + self.attend(f"{layer}.self_attn", h, h, visible)
            if memory is not None:
                h = self.normalize(f"{layer}.encoder_attn_layer_norm", x)
                x = x + self.attend(f"{layer}.encoder_attn", h, memory, memory_visible)
            h = self.normalize(f"{layer}.final_layer_norm", x)
            h = linear(h, *self.get(f"{layer}.fc1")).relu()
            x = x + linear(h, *self.get(f"{layer}.fc2"))
        return self.normalize(f"{stack}.layer_norm", x)

    def compute_loss(self, examples):
        sources = pad([e["input_ids"] for e in examples], -1)
        labels = pad([e["labels"] for e in examples], IGNORED)
        inputs = torch.cat([torch.full_like(labels[:, :1], START), labels[:, :-1]], 1)
        real = (sources >= 0)[:, None]
        causal = torch.ones(1, labels.shape[1], labels.shape[1]).tril().bool()
        memory = self.run("model.encoder", sources.clamp(min=0), real)
        x = self.run("model.decoder", inputs.clamp(min=0), causal, memory, real)

        classes = len(self.table)
        is_label = one_hot(labels.clamp(min=0), classes).double()
        targets = 0.9 * is_label + 0.1 / (classes - 1) * (1 - is_label)
        losses = -(targets * (x @ self.table.T).log_softmax(-1)).sum(-1)
        scored = labels != IGNORED
        return (losses * scored).sum() / (scored.sum() + 1e-5)

    def train(self, batches, *, factor, warmup, decay_start, limit):
        """Adam in form A, with each tensor clipped on its own. Returns the losses."""
        moments = dict.fromkeys(self.weights, (0, 0))
        losses = []
        for t, batch in enumerate(batches, 1):
            loss = self.compute_loss(batch)
            losses.append(loss.item())
            gradients = torch.autograd.grad(loss, list(self.weights.values()))
            rate = factor * self.table.shape[1] ** -0.5 * min(1, t / warmup)
            rate /= math.sqrt(max(warmup, t - decay_start + warmup))
            rate *= math.sqrt(1 - 0.997**t) / (1 - 0.9**t)
            for (name, w), whole in zip(self.weights.items(), gradients, strict=True):
                g = whole * limit / whole.norm().clamp(min=limit)
                m, v = moments[name]
                m, v = moments[name] = 0.9 * m + 0.1 * g, 0.997 * v + 0.003 * g * g
                w.data -= rate * m / (v.sqrt() + 1e-8)
        return losses
