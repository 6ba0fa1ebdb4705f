"""Each family and head follows transformers."""

import json

import pytest
import torch
import transformers

import families
import reference
from contest import SGD
from harness import COGWAY, GPU, succeed, train, write_examples

LLAMA3 = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
LINEAR = {"rope_type": "linear", "rope_theta": 100.0, "factor": 2.5}
FLAN = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
CASES = [
    ("bert", "regress", {}),
    ("bert", "classify-tokens", {}),
    ("roberta", "masked-lm", {}),
    ("roberta", "classify", {}),
    ("xlm-roberta", "classify-tokens", {}),
    ("distilbert", "masked-lm", {}),
    ("distilbert", "classify", {}),
    ("llama", "causal-lm", {"attention_bias": True, "mlp_bias": True}),
    ("llama", "classify", {"rope_parameters": LLAMA3}),
    ("llama", "classify-tokens", {"rope_parameters": LINEAR}),
    ("qwen2", "causal-lm", {"tie_word_embeddings": True}),
    ("t5", "translate", {}),
    ("t5", "translate", FLAN),
]


@pytest.mark.parametrize(("family", "task", "changes"), CASES)
def test_f32(tmp_path, family, task, changes):
    families.make_contest(tmp_path, family, task, changes, **SGD).check_f32()


@pytest.mark.parametrize(
    ("family", "task"), [("llama", "causal-lm"), ("t5", "translate")]
)
def test_bf16(tmp_path, family, task):
    families.make_contest(tmp_path, family, task, {}, **SGD).check_bf16()


@pytest.mark.usefixtures("emulated_gpu")
@pytest.mark.parametrize(
    ("family", "task"),
    [("llama", "classify"), ("roberta", "regress"), ("t5", "translate")],
)
def test_gpu(tmp_path, family, task):
    contest = families.make_contest(tmp_path, family, task, {}, **SGD, steps=2)
    contest.check_f32(target=GPU, recompute="layer")


@pytest.mark.parametrize(
    ("family", "task", "changes"),
    [("llama", "causal-lm", {}), ("t5", "translate", FLAN)],
)
def test_generation(tmp_path, family, task, changes):
    folder = families.save_model(tmp_path, family, task, **changes)
    ids, options = [9, 30, 11, 60, 12], {"max_new_tokens": 30}
    expected = (
        reference.load_model(folder)
        .generate(
            torch.tensor([ids]),
            num_beams=3,
            bad_words_ids=[[families.PADDING]] if task == "translate" else None,
            **options,
        )[0]
        .tolist()
    )
    found = succeed(
        COGWAY,
        "generate",
        model=folder,
        prompt_ids=",".join(map(str, ids)),
        precision="f32",
        beams=3,
        **options,
    )
    assert json.loads(found) == expected[task == "translate" :]
    assert len(set(expected)) > 8
