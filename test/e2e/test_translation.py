"""BART and Marian follow transformers."""

import json
from functools import partial

import pytest
import torch

import reference
import translation
from contest import SGD, Contest
from harness import COGWAY, GPU, plan, refuse, succeed, train, write_examples

MODELS = {
    "bart": ("bart", {}),
    "bart-scaled-relu": (
        "bart",
        {"scale_embedding": True, "activation_function": "relu"},
    ),
    "marian": ("marian", {"activation_function": "swish"}),
    "marian-two-vocabularies": (
        "marian",
        {"share_encoder_decoder_embeddings": False, "decoder_vocab_size": 53},
    ),
}


def make_contest(folder, name, smoothing=None, **options):
    family, changes = MODELS[name]
    model = translation.save_model(folder / "model", family, **changes)
    examples = translation.draw_examples(
        changes.get("decoder_vocab_size", translation.VOCABULARY)
    )
    loss = partial(translation.compute_loss, smoothing=smoothing)
    return Contest(
        folder, model, examples, loss, {"label_smoothing": smoothing}, options
    )


@pytest.fixture(scope="module")
def dropout_job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bart")
    return SGD | {
        "model": translation.save_model(
            folder / "model", "bart", **translation.DROPOUT
        ),
        "data": write_examples(folder / "a.jsonl", translation.draw_examples()),
        "precision": "f32",
        "batch_size": 4,
        "steps": 3,
    }


@pytest.mark.parametrize("name", MODELS)
def test_f32(tmp_path, name):
    contest = make_contest(tmp_path, name)
    run = contest.check_f32()
    before, after = (
        reference.load_model(f).final_logits_bias for f in (contest.model, run.folder)
    )
    assert torch.equal(before, after)
    assert before.any()


def test_f32_with_smoothing_in_micro_batches(tmp_path):
    make_contest(tmp_path, "marian", smoothing=0.1, **SGD).check_f32(max_tokens=50)


@pytest.mark.parametrize("name", ["bart", "marian"])
def test_bf16_is_within_twice_the_error_of_autocast(tmp_path, name):
    make_contest(tmp_path, name).check_bf16()


def test_tokens_count_both_sides(tmp_path, dropout_job):
    first = translation.draw_examples()[:2]
    data = write_examples(tmp_path / "two.jsonl", first)
    run = train(tmp_path / "two", **dropout_job | {"data": data, "steps": 1})
    assert run.figures("tokens") == [
        sum(len(e["input_ids"] + e["labels"]) for e in first)
    ]


def test_evaluation_has_no_dropout_and_a_smoothed_loss_no_perplexity(dropout_job):
    job = {
        key: dropout_job[key] for key in ("model", "data", "precision", "batch_size")
    }
    model = reference.load_model(job["model"])
    for smoothing in None, 0.2:
        figures = json.loads(succeed(COGWAY, "eval", label_smoothing=smoothing, **job))
        loss = translation.compute_loss(model, translation.draw_examples(), smoothing)
        assert figures["eval_loss"] == pytest.approx(loss.item(), rel=1e-5)
        assert ("eval_perplexity" in figures) == (smoothing is None)


def test_recompute_and_threads_change_no_bit(tmp_path, dropout_job):
    plain = train(tmp_path / "plain", recompute="none", threads=1, **dropout_job)
    for policy in "layer", "auto":
        assert (
            train(tmp_path / policy, recompute=policy, **dropout_job).bits == plain.bits
        )


def test_micro_batches_keep_the_dropout_masks(tmp_path, dropout_job):
    whole = train(tmp_path / "whole", **dropout_job)
    parts = train(tmp_path / "parts", micro_batch_size=1, **dropout_job)
    assert parts.figures("loss") == pytest.approx(whole.figures("loss"), rel=1e-5)


def test_an_imported_file_trains_to_the_same_bits(tmp_path, dropout_job):
    succeed(COGWAY, "import", "-o", tmp_path / "model.mlir", model=dropout_job["model"])
    imported = train(tmp_path / "a", **dropout_job | {"model": tmp_path / "model.mlir"})
    assert imported.bits == train(tmp_path / "b", **dropout_job).bits


@pytest.mark.usefixtures("emulated_gpu")
@pytest.mark.parametrize(("precision", "error"), [("f32", 1e-5), ("fp16", 2e-3)])
def test_a_gpu_follows_the_cpu(tmp_path, dropout_job, precision, error):
    cpu = train(tmp_path / "cpu", **dropout_job)
    options = {"precision": precision, "target": GPU}
    options["initial_loss_scale"] = 256 if precision == "fp16" else None
    gpu = train(tmp_path / "gpu", **dropout_job | options)
    assert gpu.figures("loss") == pytest.approx(cpu.figures("loss"), rel=error)
    assert gpu.figures("grad_norm") == pytest.approx(
        cpu.figures("grad_norm"), rel=10 * error
    )


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("encoder_layerdrop", 0.1),
        ("tie_word_embeddings", False),
        ("decoder_attention_heads", 7),
        ("decoder_start_token_id", 67),
        ("decoder_start_token_id", None),
    ],
)
def test_a_config_that_cannot_be_followed_is_refused(tmp_path, key, value):
    config = tmp_path / "config.json"
    config.write_text(json.dumps(translation.TINY | {"model_type": "bart", key: value}))
    refuse(COGWAY, "plan", model=config, naming=[config, key])


def test_a_budget_cuts_batches_of_tokens_by_their_tokens(tmp_path, dropout_job):
    """Short examples must still fill a micro-batch, and a resume must keep it."""
    job = dropout_job | {
        "batch_size": None,
        "batch_tokens": 20000,
        "schedule": "constant",
    }
    sizes = {
        key: job[key] for key in ("model", "precision", "optimizer", "batch_tokens")
    }
    budget = plan(**sizes)["peak_bytes"] // 2
    tight = plan(memory_budget=budget, **sizes)
    assert translation.LENGTH < tight["micro_batch_size"] == tight["max_tokens"] < 20000
    whole = train(tmp_path / "whole", memory_budget=budget, **job)
    train(tmp_path / "parts", memory_budget=budget, **job | {"steps": 1})
    assert train(tmp_path / "parts", memory_budget=budget, **job).bits == whole.bits
