"""From the same weights and ragged batches, Cogway follows transformers."""

import json

import pytest
import torch

import reference
from contest import SGD, Contest
from harness import COGWAY, draw_examples, draw_lengths, succeed, train

SHAPES = {
    "tiny": {},
    "wide-heads": {"n_embd": 134, "n_head": 2, "n_positions": 150, "vocab_size": 1031},
    "one-channel-heads": {"n_embd": 5, "n_head": 5, "n_inner": 3, "vocab_size": 7},
    "whole-tiles": {"n_embd": 128, "n_head": 2, "n_positions": 64, "vocab_size": 256},
}
VARIANTS = {
    "untied-head": {"tie_word_embeddings": False},
    "erf-gelu": {"activation_function": "gelu"},
    "relu": {"activation_function": "relu"},
    "silu": {"activation_function": "silu"},
    "unscaled-attention": {"scale_attn_weights": False, "layer_norm_epsilon": 0.01},
    "attention-scaled-by-layer": {"scale_attn_by_inverse_layer_idx": True},
}
RECIPES = {
    "no-clipping": {"clip_norm": 0},
    "cosine-with-decay": {"schedule": "cosine", "warmup_steps": 3, "weight_decay": 0.5},
    "constant": {"schedule": "constant", "warmup_steps": 2},
    "sgd": SGD,
    "sgd-clipped": {"optimizer": "sgd", "lr": 0.5, "clip_norm": 0.1},
    "sgd-under-the-limit": {"optimizer": "sgd", "lr": 0.05, "clip_norm": 1000},
    "one-example-batches": {"batch_size": 1},
}


def make_contest(folder, config=None, examples=None, **options):
    model = reference.save_model(folder / "model", **config or {})
    sizes = reference.TINY | (config or {})
    # The run passes through an epoch's short last batch, and into the next epoch.
    lengths = draw_lengths(22, sizes["n_positions"])
    if options.get("batch_size") == 1:
        # The reference's loss is NaN for a batch with nothing to score.
        lengths = [max(length, 5) for length in lengths]
    examples = examples or draw_examples(lengths, sizes["vocab_size"])
    return Contest(folder, model, examples, reference.compute_loss, {}, options)


@pytest.mark.parametrize("name", SHAPES | VARIANTS)
def test_f32_model(tmp_path, name):
    make_contest(tmp_path, (SHAPES | VARIANTS)[name]).check_f32()


@pytest.mark.parametrize("name", RECIPES)
def test_f32_recipe(tmp_path, name):
    make_contest(tmp_path, **RECIPES[name]).check_f32()


@pytest.mark.parametrize(
    "bound", [{"micro_batch_size": 3}, {"max_tokens": 50}], ids=str
)
def test_f32_in_micro_batches(tmp_path, bound):
    make_contest(tmp_path, **RECIPES["sgd-clipped"]).check_f32(**bound)


@pytest.mark.parametrize(
    ("lengths", "options"),
    [
        ([1, 3, 1, 1, 1, 1, 1, 4], {}),
        # With one key to see, the query and key gradients are zero in theory. Adam
        # would scale up their rounding noise.
        ([1, 2, 1, 1, 3, 1, 1, 1], SGD),
    ],
    ids=["adamw", "sgd"],
)
def test_f32_with_mostly_one_token_examples(tmp_path, lengths, options):
    make_contest(tmp_path, examples=draw_examples(lengths, 67), **options).check_f32()


def test_f32_with_logits_too_large_for_one_chunk(tmp_path):
    config = {"vocab_size": 50257, "n_positions": 200, "n_embd": 12, "n_layer": 1}
    examples = draw_examples([200, 197, 199, 150, 7, 1, 30, 2], 50257)
    make_contest(tmp_path, config, examples).check_f32()


@pytest.mark.parametrize("optimizer", [{}, SGD], ids=["adamw", "sgd"])
@pytest.mark.parametrize("shape", ["tiny", "wide-heads", "whole-tiles"])
def test_bf16_is_within_twice_the_error_of_autocast(tmp_path, shape, optimizer):
    make_contest(tmp_path, SHAPES[shape], **optimizer).check_bf16()


def test_eval_is_the_mean_loss_without_dropout(dropout_model, data, examples):
    output = succeed(
        COGWAY, "eval", model=dropout_model, data=data, precision="f32", batch_size=4
    )
    expected = reference.compute_loss(reference.load_model(dropout_model), examples)
    assert json.loads(output)["eval_loss"] == pytest.approx(expected.item(), rel=1e-5)


def test_greedy_generation(tmp_path):
    # With a tied head, an untrained model only repeats the last token.
    model = reference.save_model(
        tmp_path, tie_word_embeddings=False, **reference.DROPOUT
    )
    output = succeed(
        COGWAY,
        "generate",
        model=model,
        precision="f32",
        prompt_ids="5,60,7",
        max_new_tokens=30,
        temperature=0,
    )
    expected = reference.load_model(model).generate(
        torch.tensor([[5, 60, 7]]), max_new_tokens=30, do_sample=False
    )
    assert json.loads(output) == expected[0].tolist()
    assert len(expected[0].unique()) > 5


def test_fresh_weights_are_drawn_as_in_transformers(tmp_path, job):
    config = reference.save_config(tmp_path, n_embd=96, initializer_range=0.05)
    run = train(tmp_path / "run", **job | {"model": config, "lr": 0, "steps": 1})
    ours = reference.load_model(run.folder)
    torch.manual_seed(0)
    theirs = dict(type(ours)(ours.config).named_parameters())
    for name, weight in ours.named_parameters():
        deviation, mean = (x.item() for x in torch.std_mean(theirs[name]))
        assert weight.std().item() == pytest.approx(deviation, rel=0.1), name
        assert weight.mean().item() == pytest.approx(mean, abs=0.1 * deviation), name
    first, second = (block.mlp.c_fc.weight for block in ours.transformer.h)
    assert not torch.equal(first, second)
