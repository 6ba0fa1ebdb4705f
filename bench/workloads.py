"""What is measured. Cogway and its peer both read these definitions."""

import json
import math
import random
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

PRECISIONS = ("f32", "bf16", "fp16")
# Those of PyTorch.
MODES = ("eager", "compile")
# For fp16. No workload overflows at this scale, so every step does its update.
LOSS_SCALE = 1024
IGNORED = -100
# A line of Cogway's JSON Lines.
Example = dict[str, Any]


def count_linear(rows: int, weights: int) -> int:
    """The flops of a linear layer's forward product and its two backward ones."""
    return 6 * rows * weights


def count_attention(queries: int, keys: int, width: int, causal: bool = False) -> int:
    """The flops of attention's two forward products and four backward ones."""
    return 12 * queries * keys * width // (2 if causal else 1)


def count_layer(length: int, width: int, causal: bool = False) -> int:
    """Self-attention, and a feed-forward block four times as wide."""
    attention = count_attention(length, length, width, causal)
    return count_linear(length, 12 * width**2) + attention


def count_layer_pair(source: int, target: int, width: int) -> int:
    """A layer of an encoder and one of a decoder, which attends to it."""
    return (
        count_layer(source, width)
        + count_layer(target, width, causal=True)
        + count_linear(source + target, 2 * width**2)
        + count_attention(target, source, width)
    )


@dataclass(frozen=True, kw_only=True)
class Workload(ABC):
    """Steps of AdamW with clipping, on random examples."""

    examples: int
    length: int
    vocabulary: int
    timed_steps: int = 5
    dropout: float = 0.1

    learning_rate = 1e-4
    weight_decay = 0.01
    clip_norm = 1.0
    ragged = False

    @property
    @abstractmethod
    def config(self) -> dict[str, object]:
        """The model's `config.json`."""

    @abstractmethod
    def count_flops(self, example: Example) -> int:
        """The usual matrix work of training on it, with no padding or recompute."""

    def count_needless_flops(self, example: Example) -> int:
        """The part of that on which the loss does not depend."""
        return 0

    @property
    def task_options(self) -> list[str]:
        return []

    def draw_example(self, draw: random.Random, length: int) -> Example:
        # Id 0 is BERT's padding.
        return {"input_ids": draw.choices(range(1, self.vocabulary), k=length)}

    def draw_lengths(self, draw: random.Random, steps: int) -> list[int]:
        """Those of every example, in the order of training."""
        return [self.length] * (steps * self.examples)

    def write_data(self, path: Path, *stretches: int) -> list[Example]:
        """Writes the examples of each stretch of so many steps, and returns them."""
        draw = random.Random(0)
        examples = [
            self.draw_example(draw, length)
            for steps in stretches
            for length in self.draw_lengths(draw, steps)
        ]
        path.write_text("".join(f"{json.dumps(example)}\n" for example in examples))
        return examples


@dataclass(frozen=True, kw_only=True)
class Gpt(Workload):
    vocabulary: int = 50257
    positions: int = 1024
    width: int = 768
    layers: int = 12
    heads: int = 12

    @property
    def config(self) -> dict[str, object]:
        return {
            "architectures": ["GPT2LMHeadModel"],
            "model_type": "gpt2",
            "vocab_size": self.vocabulary,
            "n_positions": self.positions,
            "n_embd": self.width,
            "n_layer": self.layers,
            "n_head": self.heads,
            "attn_pdrop": self.dropout,
            "embd_pdrop": self.dropout,
            "resid_pdrop": self.dropout,
            "bos_token_id": None,
            "eos_token_id": None,
            "use_cache": False,
        }

    def count_flops(self, example: Example) -> int:
        length = len(example["input_ids"])
        head = count_linear(length, self.width * self.vocabulary)
        return self.layers * count_layer(length, self.width, causal=True) + head


@dataclass(frozen=True, kw_only=True)
class Bert(Workload):
    vocabulary: int = 30522
    width: int = 768
    layers: int = 12
    head_size: int = 64

    @property
    def config(self) -> dict[str, object]:
        return {
            "model_type": "bert",
            "vocab_size": self.vocabulary,
            "max_position_embeddings": max(512, self.length),
            "type_vocab_size": 2,
            "hidden_size": self.width,
            "intermediate_size": 4 * self.width,
            "num_hidden_layers": self.layers,
            "num_attention_heads": self.width // self.head_size,
            "hidden_dropout_prob": self.dropout,
            "attention_probs_dropout_prob": self.dropout,
        }

    def count_flops(self, example: Example) -> int:
        layer = count_layer(len(example["input_ids"]), self.width)
        return self.layers * layer + count_linear(1, self.width**2)


@dataclass(frozen=True, kw_only=True)
class Pretraining(Bert):
    predictions: int

    @property
    def config(self) -> dict[str, object]:
        return super().config | {"architectures": ["BertForPreTraining"]}

    @property
    def task_options(self) -> list[str]:
        return ["--task=bert-pretrain", f"--max-predictions={self.predictions}"]

    def count_flops(self, example: Example) -> int:
        head = self.width * (self.width + self.vocabulary)
        return super().count_flops(example) + count_linear(self.predictions, head)

    def count_needless_flops(self, example: Example) -> int:
        # After its attention, the last layer matters only on the rows that are scored.
        unscored = len(example["input_ids"]) - self.predictions - 1
        return count_linear(unscored, 9 * self.width**2)

    def draw_example(self, draw: random.Random, length: int) -> Example:
        labels = [IGNORED] * length
        for position in draw.sample(range(length), self.predictions):
            labels[position] = draw.randrange(self.vocabulary)
        return super().draw_example(draw, length) | {
            "token_type_ids": [2 * i // length for i in range(length)],
            "labels": labels,
            "next_sentence_label": draw.randrange(2),
        }


@dataclass(frozen=True, kw_only=True)
class Ragged(Workload):
    """Examples whose lengths are log-normal."""

    median_length: int
    # Whether a batch holds examples of about one length, which spares the peer padding.
    grouped: bool = False

    ragged = True

    def draw_length(self, draw: random.Random, median: int, spread: float = 0.5) -> int:
        length = int(draw.lognormvariate(math.log(median), spread))
        return min(max(length, 4), self.length)

    def draw_lengths(self, draw: random.Random, steps: int) -> list[int]:
        # A few steps stand for a sorted data set: each is the middle of a stretch.
        stretch = 51 if self.grouped else 1
        lengths = [
            self.draw_length(draw, self.median_length)
            for _ in range(steps * stretch * self.examples)
        ]
        if self.grouped:
            lengths.sort(reverse=True)
        starts = [(i * stretch + stretch // 2) * self.examples for i in range(steps)]
        return [n for start in starts for n in lengths[start : start + self.examples]]


@dataclass(frozen=True, kw_only=True)
class Classification(Bert, Ragged):
    """Two classes."""

    @property
    def config(self) -> dict[str, object]:
        return super().config | {"architectures": ["BertForSequenceClassification"]}

    @property
    def task_options(self) -> list[str]:
        return ["--task=classify", "--num-labels=2"]

    def draw_example(self, draw: random.Random, length: int) -> Example:
        return super().draw_example(draw, length) | {"label": draw.randrange(2)}


@dataclass(frozen=True, kw_only=True)
class Translation(Ragged):
    """BART. A target's length is its own, or near its source's if they are grouped."""

    vocabulary: int = 32000
    width: int = 512
    layers: int = 6

    @property
    def config(self) -> dict[str, object]:
        stack = {
            "layers": self.layers,
            "attention_heads": self.width // 64,
            "ffn_dim": 4 * self.width,
        }
        return {
            "architectures": ["BartForConditionalGeneration"],
            "model_type": "bart",
            "vocab_size": self.vocabulary,
            "d_model": self.width,
            "activation_function": "relu",
            "dropout": self.dropout,
            "attention_dropout": self.dropout,
            "use_cache": False,
        } | {f"{s}_{k}": v for s in ("encoder", "decoder") for k, v in stack.items()}

    def count_flops(self, example: Example) -> int:
        source, target = len(example["input_ids"]), len(example["labels"])
        head = count_linear(target, self.width * self.vocabulary)
        return self.layers * count_layer_pair(source, target, self.width) + head

    def draw_example(self, draw: random.Random, length: int) -> Example:
        around = (length, 0.1) if self.grouped else (self.median_length, 0.5)
        target = super().draw_example(draw, self.draw_length(draw, *around))
        return super().draw_example(draw, length) | {"labels": target["input_ids"]}


GPT2 = Gpt(examples=2, length=512)
GPT_SMALL = Gpt(
    examples=16,
    length=128,
    timed_steps=50,
    vocabulary=256,
    positions=128,
    width=128,
    layers=4,
    heads=4,
)
BERT_128 = Pretraining(examples=12, length=128, predictions=20)
BERT_LARGE = replace(BERT_128, width=1024, layers=24)
CLASSIFY = Classification(examples=32, length=128, median_length=24)
TRANSLATE = Translation(examples=32, length=128, median_length=24)
WORKLOADS: dict[str, Workload] = {
    "gpt-small": GPT_SMALL,
    "gpt-small-no-dropout": replace(GPT_SMALL, dropout=0.0),
    "gpt2": GPT2,
    "gpt2-no-dropout": replace(GPT2, dropout=0.0),
    "bert-128": BERT_128,
    "bert-128-no-dropout": replace(BERT_128, dropout=0.0),
    "bert-512": Pretraining(examples=4, length=512, predictions=80),
    "classify": CLASSIFY,
    "classify-grouped": replace(CLASSIFY, grouped=True),
    "translate": TRANSLATE,
    "translate-grouped": replace(TRANSLATE, grouped=True),
}


@dataclass(frozen=True)
class Product:
    """One of the three products of a linear layer whose weight is [inputs, outputs]."""

    form: str
    tokens: int
    inputs: int
    outputs: int

    @property
    def flops(self) -> int:
        return 2 * self.tokens * self.inputs * self.outputs


FORMS = ("x*W", "dy*W^T", "x^T*dy")
PRODUCTS = [
    Product(form, GPT2.examples * GPT2.length, inputs, outputs)
    for inputs, outputs in [
        (GPT2.width, 3 * GPT2.width),
        (GPT2.width, 4 * GPT2.width),
        (4 * GPT2.width, GPT2.width),
        # The tied embedding, whose second form computes the logits.
        (GPT2.vocabulary, GPT2.width),
    ]
    for form in FORMS
]
