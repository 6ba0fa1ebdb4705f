"""Writes the model folders from which both sides of `scripts/accuracy` start."""

from pathlib import Path

import torch
import transformers
from tokenizers.implementations.bert_wordpiece import BertWordPieceTokenizer

from bench.workloads import Pretraining


def write_fresh_model(folder: Path, workload: Pretraining, text: Path) -> None:
    """With a vocabulary learnt from `text`."""
    torch.manual_seed(0)
    config = transformers.BertConfig.from_dict(workload.config)
    transformers.BertForPreTraining(config).save_pretrained(folder)
    tokenizer = BertWordPieceTokenizer()
    tokenizer.train(str(text), vocab_size=workload.vocabulary, show_progress=False)
    tokenizer.save_model(str(folder))


def write_classifier(folder: Path, model: str, table: Path) -> None:
    """Gives `model` a fresh head for the classes in `table`."""
    header, *rows = (row.split("\t") for row in table.read_text().splitlines() if row)
    classes = sorted({row[header.index("label")] for row in rows})
    torch.manual_seed(0)
    transformers.BertForSequenceClassification.from_pretrained(
        model,
        id2label=dict(enumerate(classes)),
        label2id={name: number for number, name in enumerate(classes)},
    ).save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(model).save_pretrained(folder)
