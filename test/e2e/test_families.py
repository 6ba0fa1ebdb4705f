"""Each family and head follows transformers."""

import json
import re

import pytest
import torch
import transformers

import families
import reference
from contest import SGD
from harness import COGWAY, GPU, succeed, write_examples

LLAMA3 = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}
LINEAR = {"rope_type": "linear", "rope_theta": 100.0, "factor": 2.5}
BIASES = {"attention_bias": True, "mlp_bias": True}
FLAN = {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}
CASES = [
    ("bert", "regress", {}),
    ("bert", "classify-tokens", {}),
    ("roberta", "masked-lm", {}),
    ("roberta", "classify", {}),
    ("xlm-roberta", "classify-tokens", {}),
    ("distilbert", "masked-lm", {}),
    ("distilbert", "classify", {}),
    ("distilbert", "regress", {}),
    ("distilbert", "classify-tokens", {}),
    ("llama", "causal-lm", {}),
    ("llama", "classify", {"rope_parameters": LLAMA3}),
    ("llama", "classify-tokens", {"rope_parameters": LINEAR} | BIASES),
    ("qwen2", "causal-lm", {"tie_word_embeddings": True}),
    ("t5", "translate", {}),
    ("t5", "translate", FLAN),
]
GENERATORS = [("llama", "causal-lm", {}), ("t5", "translate", FLAN)]
HEADS = list(dict.fromkeys(case[:2] for case in CASES))


def check_predictions(folder, task, examples):
    rows = [{"input_ids": example["input_ids"]} for example in examples]
    data = write_examples(folder.with_name("unlabelled.jsonl"), rows)
    lines = succeed(COGWAY, "predict", model=folder, data=data, precision="f32")
    with torch.no_grad():
        outputs = families.run_model(reference.load_model(folder), examples).logits
    for line, logits in zip(lines.splitlines(), outputs, strict=True):
        found, shares = json.loads(line), logits.softmax(-1)
        if task == "regress":
            found, expected = found["value"], logits.item()
        elif task == "classify":
            found, expected = list(found["scores"].values()), shares.tolist()
        else:
            found = found["scores"]
            expected = shares.amax(-1)[: len(found)].tolist()
        assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("family", "task", "changes"), CASES)
def test_f32(tmp_path, family, task, changes):
    contest = families.make_contest(tmp_path, family, task, changes, **SGD)
    run = contest.check_f32()
    if task in {"classify", "regress", "classify-tokens"}:
        check_predictions(run.folder, task, contest.examples)


@pytest.mark.parametrize(("family", "task", "changes"), GENERATORS)
def test_bf16(tmp_path, family, task, changes):
    families.make_contest(tmp_path, family, task, changes, **SGD).check_bf16()


@pytest.mark.usefixtures("emulated_gpu")
@pytest.mark.parametrize(
    ("family", "task", "changes"), [*GENERATORS, ("roberta", "regress", {})]
)
def test_gpu(tmp_path, family, task, changes):
    contest = families.make_contest(tmp_path, family, task, changes, **SGD, steps=2)
    contest.check_f32(target=GPU, recompute="layer")


@pytest.mark.parametrize(("family", "task", "changes"), GENERATORS)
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


def import_model(folder, config, task):
    """The model's text, and each parameter's shape, distribution and number."""
    (folder / "config.json").write_text(json.dumps(config))
    text = succeed(COGWAY, "import", model=folder, task=task)
    pattern = r'f32\[([\d, ]+)\]> .*?init = {(\w+) = (\S+) .*?parameter = "(.*?)"'
    return text, {
        name: (json.loads(f"[{shape}]"), kind, float(number))
        for shape, kind, number, name in re.findall(pattern, text)
    }


@pytest.mark.parametrize("family", families.CONFIGS)
def test_default_sizes(tmp_path, family):
    task = "translate" if family == "t5" else "classify"
    _, found = import_model(tmp_path, {"model_type": family}, task)
    with torch.device("meta"):
        model = families.TASKS[task][0].from_config(
            transformers.AutoConfig.for_model(family)
        )
    assert {name: shape for name, (shape, *_) in found.items()} == {
        name: list(weight.shape) for name, weight in model.named_parameters()
    }


@pytest.mark.parametrize(("family", "task"), HEADS)
def test_fresh_weights_and_dropout(tmp_path, monkeypatch, family, task):
    keys = [
        key for key in families.make_config(family, task).to_dict() if "dropout" in key
    ]
    rates = {key: (index + 1) / 16 for index, key in enumerate(keys)}
    config = families.make_config(
        family, task, **rates, initializer_range=0.3, initializer_factor=2.0
    )
    text, found = import_model(tmp_path, config.to_dict(), task)

    torch.manual_seed(0)
    model = families.TASKS[task][0].from_config(config, attn_implementation="eager")
    for name, weight in model.named_parameters():
        _, kind, number = found[name]
        if kind == "constant":
            assert (weight == number).all(), name
        else:
            tolerance = 0.02 + 3 / weight.numel() ** 0.5
            assert weight.std().item() == pytest.approx(number, rel=tolerance), name

    drawn = []

    def note_rate(x, p, *_, **__):
        drawn.append(p)
        return x

    monkeypatch.setattr(torch.nn.functional, "dropout", note_rate)
    families.run_model(model.train(), families.draw(task)[:1])
    assert [float(rate) for rate in re.findall(r"\brate = ([^,}]+)", text)] == drawn
