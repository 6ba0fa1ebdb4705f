"""Models in plain PyTorch, which Cogway imports and the peer runs as they are."""

import torch
from torch import nn
from torch.nn import functional

from bench.wide.families import Imported


class CausalLayer(nn.Module):
    """In the style of nanoGPT."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads, self.rate = heads, dropout
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.project = nn.Sequential(nn.Linear(width, width), nn.Dropout(dropout))
        self.mlp = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width),
            nn.GELU(),
            nn.Linear(4 * width, width),
            nn.Dropout(dropout),
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        examples, length, width = x.shape
        q, k, v = (
            part.view(examples, length, self.heads, width // self.heads).transpose(1, 2)
            for part in self.qkv(self.norm(x)).split(width, dim=2)
        )
        y = functional.scaled_dot_product_attention(
            q, k, v, dropout_p=self.rate if self.training else 0, is_causal=True
        )
        x = x + self.project(y.transpose(1, 2).reshape(examples, length, width))
        result: torch.Tensor = x + self.mlp(x)
        return result


class LanguageModel(nn.Module):
    """On `CausalLayer`, or else on `nn.TransformerEncoder`. Its head is tied."""

    def __init__(self, shape: Imported) -> None:
        super().__init__()
        width, heads, rate = shape.width, shape.heads, shape.dropout
        self.words = nn.Embedding(shape.vocabulary, width)
        self.positions = nn.Embedding(shape.positions, width)
        for table in self.words, self.positions:
            nn.init.normal_(table.weight, std=0.02)
        self.body: nn.Module
        if shape.causal:
            layers = (CausalLayer(width, heads, rate) for _ in range(shape.layers))
            self.body = nn.Sequential(*layers, nn.LayerNorm(width))
        else:
            layer = nn.TransformerEncoderLayer(
                width, heads, 4 * width, rate, batch_first=True
            )
            self.body = nn.TransformerEncoder(
                layer, shape.layers, enable_nested_tensor=False
            )

    def forward(self, input_ids: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        positions = torch.arange(input_ids.shape[1])
        states = self.body(self.words(input_ids) + self.positions(positions))
        logits = functional.linear(states, self.words.weight)
        return functional.cross_entropy(logits.flatten(0, 1), labels.flatten())
