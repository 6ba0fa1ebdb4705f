"""Tiny BERTs, their examples, and their losses under transformers."""

import random

import torch
import transformers
from torch.nn.functional import cross_entropy

from harness import IGNORED, draw_lengths
from reference import pad, save_noisy

TASKS = {
    "bert-pretrain": transformers.BertForPreTraining,
    "masked-lm": transformers.BertForMaskedLM,
    "classify": transformers.BertForSequenceClassification,
}
# No size is a multiple of any vector width or tile.
TINY = {
    "vocab_size": 67,
    "max_position_embeddings": 37,
    "hidden_size": 30,
    "intermediate_size": 43,
    "num_hidden_layers": 2,
    "num_attention_heads": 3,
    "type_vocab_size": 3,
}
DROPOUT = {"hidden_dropout_prob": 0.2, "attention_probs_dropout_prob": 0.2}
PREDICTIONS = 5
CLASSES = 3


def save_model(folder, task, **changes):
    classes = {"num_labels": CLASSES} if task == "classify" else {}
    config = TINY | dict.fromkeys(DROPOUT, 0.0) | classes | changes
    return save_noisy(folder, TASKS[task], transformers.BertConfig(**config))


def list_options(task):
    predictions = {} if task == "classify" else {"max_predictions": PREDICTIONS}
    return {"task": task, "batch_size": 4} | predictions


def draw_examples(task, **changes):
    """Ragged, and with the padding token among the real ones.

    In batches of four, the third predicts nothing, and the last is short.
    """
    sizes = TINY | changes
    words, types = range(sizes["vocab_size"]), range(sizes["type_vocab_size"])
    draw = random.Random(0)
    examples = []
    for index, length in enumerate(draw_lengths(22, sizes["max_position_embeddings"])):
        example = {
            "input_ids": draw.choices(words, k=length),
            "token_type_ids": sorted(draw.choices(types, k=length)),
        }
        if length > 3:
            example["input_ids"][2] = 0
        count = 0 if index // 4 == 2 else min(length, (index + 5) % (PREDICTIONS + 1))
        scored = draw.sample(range(length), count)
        labels = [draw.choice(words) if i in scored else IGNORED for i in range(length)]
        targets = {
            "bert-pretrain": {
                "labels": labels,
                "next_sentence_label": draw.randrange(2),
            },
            "masked-lm": {"labels": labels},
            "classify": {"label": draw.randrange(CLASSES)},
        }
        examples.append(example | targets[task])
    return examples


def collate(examples):
    """The arguments of the task's model."""
    columns = {key: [example[key] for example in examples] for key in examples[0]}
    batch = {key: pad(columns[key], 0) for key in ("input_ids", "token_type_ids")}
    batch["attention_mask"] = pad([[1] * len(row) for row in columns["input_ids"]], 0)
    if "label" in columns:
        return batch | {"labels": torch.tensor(columns["label"])}
    if "next_sentence_label" in columns:
        batch["next_sentence_label"] = torch.tensor(columns["next_sentence_label"])
    return batch | {"labels": pad(columns["labels"], IGNORED)}


def compute_loss(model, examples):
    batch = collate(examples)
    output = model(**batch)
    if (batch["labels"] != IGNORED).any():
        return output.loss
    # Here transformers gives NaN, and Cogway a term of 0 with gradients of 0.
    if "next_sentence_label" not in batch:
        return 0 * output.logits.sum()
    loss = cross_entropy(output.seq_relationship_logits, batch["next_sentence_label"])
    return loss + 0 * output.prediction_logits.sum()
