"""Tiny models of each family and task, their examples, and transformers' losses."""

import random

import torch
import transformers

import bert
import reference
import translation
from contest import Contest
from harness import IGNORED, draw_examples, draw_lengths

VOCABULARY, LENGTH, CLASSES, PADDING = 67, 37, 3, 1
# No size is a multiple of any vector width or tile.
ENCODER = bert.TINY | dict.fromkeys(bert.DROPOUT, 0.0)
DECODER = {
    "hidden_size": 30,
    "intermediate_size": 43,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "head_dim": 10,
    "max_position_embeddings": LENGTH,
    "eos_token_id": None,
    "classifier_dropout": 0.0,
}
CONFIGS = {
    "bert": ENCODER,
    "roberta": ENCODER | {"max_position_embeddings": LENGTH + PADDING + 1},
    "distilbert": {
        "max_position_embeddings": LENGTH,
        "dim": 30,
        "hidden_dim": 43,
        "n_layers": 2,
        "n_heads": 3,
    }
    | dict.fromkeys(["dropout", "attention_dropout", "seq_classif_dropout"], 0.0),
    "llama": DECODER,
    "qwen2": DECODER,
    # Some keys lie beyond the last bucket.
    "t5": {
        "n_positions": LENGTH,
        "d_model": 30,
        "d_kv": 7,
        "d_ff": 43,
        "num_layers": 3,
        "num_decoder_layers": 2,
        "num_heads": 3,
        "relative_attention_num_buckets": 12,
        "relative_attention_max_distance": 24,
        "dropout_rate": 0.0,
        "decoder_start_token_id": PADDING,
        "eos_token_id": 2,
    },
}
CONFIGS["xlm-roberta"] = CONFIGS["roberta"]
TASKS = {
    "causal-lm": (transformers.AutoModelForCausalLM, {}),
    "masked-lm": (transformers.AutoModelForMaskedLM, {}),
    "classify": (
        transformers.AutoModelForSequenceClassification,
        {"num_labels": CLASSES},
    ),
    "regress": (transformers.AutoModelForSequenceClassification, {"num_labels": 1}),
    "classify-tokens": (
        transformers.AutoModelForTokenClassification,
        {"num_labels": CLASSES},
    ),
    "translate": (transformers.AutoModelForSeq2SeqLM, {}),
}


def make_config(family, task, **changes):
    shared = {"vocab_size": VOCABULARY, "pad_token_id": PADDING}
    keys = CONFIGS[family] | shared | TASKS[task][1] | changes
    return transformers.AutoConfig.for_model(family, **keys)


def save_model(folder, family, task, **changes):
    def build(config):
        model = TASKS[task][0].from_config(config)
        # The class is always tied, unless it loads a head of its own.
        if family == "t5" and not config.scale_decoder_outputs:
            head = torch.randn_like(model.shared.weight) / config.d_model**0.5
            model.lm_head.weight = torch.nn.Parameter(head)
        return model

    return reference.save_noisy(folder, build, make_config(family, task, **changes))


def draw(task):
    """The padding token is in the middle of some examples, and ends others."""
    if task == "translate":
        return translation.draw_examples()
    examples = draw_examples(draw_lengths(22, LENGTH), VOCABULARY)
    if task == "causal-lm":
        return examples
    pick = random.Random(0)
    for index, example in enumerate(examples):
        ids = example["input_ids"]
        for position in {len(ids) // 2, len(ids) - 1} if index % 2 else ():
            ids[position] = PADDING
        example.pop("labels", None)
        if task == "classify":
            example["label"] = pick.randrange(CLASSES)
        elif task == "regress":
            example["label"] = pick.uniform(-2, 3)
        else:
            count = VOCABULARY if task == "masked-lm" else CLASSES
            example["labels"] = [
                pick.choice([pick.randrange(count), IGNORED]) for _ in ids
            ]
    return examples


def run_model(model, examples):
    ids = [example["input_ids"] for example in examples]
    if "label" in examples[0]:
        labels = torch.tensor([example["label"] for example in examples])
    else:
        rows = [example.get("labels", example["input_ids"]) for example in examples]
        labels = reference.pad(rows, IGNORED)
    return model(
        input_ids=reference.pad(ids, model.config.pad_token_id or 0),
        attention_mask=reference.pad([[1] * len(row) for row in ids], 0),
        labels=labels,
    )


def compute_loss(model, examples):
    return run_model(model, examples).loss


def make_contest(folder, family, task, changes, **options):
    """Cogway gets no `--task`, so it must find that in the config."""
    model = save_model(folder / "model", family, task, **changes)
    return Contest(folder, model, draw(task), compute_loss, {}, options)
