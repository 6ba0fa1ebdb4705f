"""The models that only the wide benchmark trains."""

import random
from dataclasses import dataclass

from bench.workloads import (
    Example,
    Gpt,
    Workload,
    count_attention,
    count_layer,
    count_layer_pair,
    count_linear,
)


@dataclass(frozen=True, kw_only=True)
class Llama(Workload):
    """With grouped queries where the heads divide, and an untied head."""

    width: int
    layers: int
    heads: int
    head_size: int

    @property
    def key_heads(self) -> int:
        return next(self.heads // n for n in (4, 3, 2, 1) if self.heads % n == 0)

    @property
    def inner(self) -> int:
        """8/3 of the width, and no rounder than it."""
        unit = 32 if self.width % 32 == 0 else 1
        return 8 * self.width // (3 * unit) * unit

    @property
    def config(self) -> dict[str, object]:
        return {
            "architectures": ["LlamaForCausalLM"],
            "model_type": "llama",
            "vocab_size": self.vocabulary,
            "max_position_embeddings": self.length,
            "hidden_size": self.width,
            "intermediate_size": self.inner,
            "num_hidden_layers": self.layers,
            "num_attention_heads": self.heads,
            "num_key_value_heads": self.key_heads,
            "head_dim": self.head_size,
            "attention_dropout": self.dropout,
            "use_cache": False,
        }

    def list_linears(self) -> list[int]:
        """Each of a layer's seven is the width by this: first query, key and value."""
        queries, keys = self.heads * self.head_size, self.key_heads * self.head_size
        return [queries, keys, keys, queries, *[self.inner] * 3]

    def count_weights(self) -> int:
        return self.width * (self.layers * sum(self.list_linears()) + self.vocabulary)

    def count_flops(self, example: Example) -> int:
        n = len(example["input_ids"])
        attention = count_attention(n, n, self.heads * self.head_size, causal=True)
        return count_linear(n, self.count_weights()) + self.layers * attention


@dataclass(frozen=True, kw_only=True)
class Lora(Llama):
    """Adapters on every linear layer but the head."""

    rank: int = 8

    @property
    def task_options(self) -> list[str]:
        return [f"--lora-rank={self.rank}"]

    def count_flops(self, example: Example) -> int:
        rows = len(example["input_ids"])
        adapters = sum(self.rank * (self.width + n) for n in self.list_linears())
        # A frozen weight has no gradient, and nor has the first layer's input.
        spared = self.count_weights() + self.width * sum(self.list_linears()[:3])
        added = count_linear(rows, self.layers * adapters)
        return super().count_flops(example) + added - 2 * rows * spared


@dataclass(frozen=True, kw_only=True)
class T5(Workload):
    """A target is a quarter as long as its source, and at least 8 tokens."""

    width: int
    # Of each stack.
    layers: int
    heads: int

    @property
    def target_length(self) -> int:
        return max(self.length // 4, 8)

    @property
    def config(self) -> dict[str, object]:
        return {
            "architectures": ["T5ForConditionalGeneration"],
            "model_type": "t5",
            "vocab_size": self.vocabulary,
            "n_positions": self.length,
            "d_model": self.width,
            "d_ff": 4 * self.width,
            "num_heads": self.heads,
            "d_kv": self.width // self.heads,
            "num_layers": self.layers,
            "dropout_rate": self.dropout,
            "decoder_start_token_id": 0,
            "use_cache": False,
        }

    def draw_example(self, draw: random.Random, length: int) -> Example:
        target = super().draw_example(draw, self.target_length)
        return super().draw_example(draw, length) | {"labels": target["input_ids"]}

    def count_flops(self, example: Example) -> int:
        source, target = len(example["input_ids"]), len(example["labels"])
        head = count_linear(target, self.width * self.vocabulary)
        return self.layers * count_layer_pair(source, target, self.width) + head


@dataclass(frozen=True, kw_only=True)
class Imported(Gpt):
    """A module of `bench.wide.modules`, which has a label for each token."""

    causal: bool

    def draw_example(self, draw: random.Random, length: int) -> Example:
        labels = super().draw_example(draw, length)["input_ids"]
        return super().draw_example(draw, length) | {"labels": labels}

    def count_flops(self, example: Example) -> int:
        length = len(example["input_ids"])
        head = count_linear(length, self.width * self.vocabulary)
        return self.layers * count_layer(length, self.width, self.causal) + head
