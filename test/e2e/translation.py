"""Tiny encoder-decoder models, their examples, and transformers' loss on them."""

import random

import torch
import transformers

import reference
from harness import IGNORED, draw_lengths

VOCABULARY, LENGTH = 67, 37
# No size is a multiple of any vector width or tile.
TINY = {
    "vocab_size": VOCABULARY,
    "max_position_embeddings": LENGTH,
    "d_model": 30,
    "encoder_layers": 2,
    "decoder_layers": 3,
    "encoder_attention_heads": 3,
    "decoder_attention_heads": 2,
    "encoder_ffn_dim": 41,
    "decoder_ffn_dim": 43,
    "dropout": 0.0,
    "forced_eos_token_id": None,
}
DROPOUT = {"dropout": 0.2, "attention_dropout": 0.2, "activation_dropout": 0.2}
FAMILIES = {
    "bart": (transformers.BartForConditionalGeneration, {}),
    "marian": (
        transformers.MarianMTModel,
        {"pad_token_id": 5, "decoder_start_token_id": 5, "scale_embedding": True},
    ),
}


def save_model(folder, family, **changes):
    kind, own = FAMILIES[family]

    def build(config):
        model = kind(config)
        model.final_logits_bias.normal_(std=0.3)
        return model

    return reference.save_noisy(
        folder, build, kind.config_class(**TINY | own | changes)
    )


def draw_examples(targets=VOCABULARY):
    """The two sides' lengths are unrelated. Every third target has unscored labels."""
    draw = random.Random(0)
    lengths = draw_lengths(22, LENGTH)
    examples = []
    for index, (source, target) in enumerate(
        zip(lengths, lengths[1:] + lengths[:1], strict=True)
    ):
        labels = draw.choices(range(targets), k=target)
        if index % 3 == 2:
            labels = [draw.choice([label, label, IGNORED]) for label in labels]
        examples.append(
            {"input_ids": draw.choices(range(VOCABULARY), k=source), "labels": labels}
        )
    return examples


def compute_loss(model, examples, smoothing=0.0):
    if model.config.model_type == "marian":
        # The class freezes its sinusoids, but loading it undoes that.
        for stack in model.model.encoder, model.model.decoder:
            stack.embed_positions.requires_grad_(False)
    sources = [example["input_ids"] for example in examples]
    labels = reference.pad([example["labels"] for example in examples], IGNORED)
    result = model(
        input_ids=reference.pad(sources, 0),
        attention_mask=reference.pad([[1] * len(row) for row in sources], 0),
        labels=labels,
    )
    if not smoothing:
        return result.loss
    return torch.nn.functional.cross_entropy(
        result.logits.flatten(0, 1), labels.flatten(), label_smoothing=smoothing
    )
