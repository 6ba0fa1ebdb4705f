"""Recompute changes memory and time only, and a budget is met or refused."""

import json
import os
import re

import pytest

import bert
import reference
from harness import (
    COGWAY,
    EXAMPLES,
    GPU,
    draw_examples,
    draw_lengths,
    launch,
    plan,
    refuse,
    train,
    write_examples,
)

# These plan alike on every host.
PLANNED = ["x86-64-v4", GPU]
MIB = 1 << 20
LARGE = {
    "model": EXAMPLES / "bert" / "large" / "bert_config.json",
    "max_predictions": 20,
    "precision": "bf16",
    "target": PLANNED[0],
    "max_length": 128,
}


def find_smallest(**options):
    """The budget that a refusal names, in bytes."""
    result = launch(COGWAY, "plan", **options | {"memory_budget": 1})
    assert result.returncode == 1
    found = re.search(r"smallest that can is --memory-budget (\d+)MiB", result.stderr)
    assert found, result.stderr
    return int(found[1]) * MIB


def stack_dense_layers(path, layers, boundary):
    """Repeats the layer of `dense.mlir`, with a gated feed-forward part after it."""
    text = (EXAMPLES / "dense.mlir").read_text()
    start, end = text.index("  %q = "), text.index("\n  // Each position")
    finish = "train.layer_boundary" if boundary else "train.tanh"
    layer = text[start:end].replace("%y =", "%sum =") + (
        f"""
        %w = train.reshape %wq : (!projection) -> f32[32, 32]
        %up = train.linear %sum, %w : (!hidden, f32[32, 32]) -> !hidden
        %gate = train.gelu %up : !hidden
        %down = train.linear %gate, %w {{transposed}}
            : (!hidden, f32[32, 32]) -> !hidden
        %both = train.add %down, %up : !hidden
        %y = {finish} %both : !hidden
        """
    )
    names = "|".join(re.findall(r"%(\w+) =", layer))
    body, x = "", "%x"
    for index in range(layers):
        renamed = re.sub(rf"%({names})\b", rf"%\g<1>{index}", layer)
        body += re.sub(r"%x\b", x, renamed)
        x = f"%y{index}"
    tail = text[end:].replace("%y ", x + " ")
    path.write_text((text[:start] + body + tail).replace("rate = 0.1", "rate = 0.5"))
    return path


def make_job(folder, kind):
    """A model of three layers with dropout at 0.5, and its data.

    On a GPU, BERT's products take their biases, and its widest ones are padded.
    """
    examples = draw_examples(draw_lengths(8, 37), 67)
    if kind == "gpt2":
        rates = dict.fromkeys(reference.DROPOUT, 0.5)
        job = {"model": reference.save_model(folder / "m", n_layer=3, **rates)}
    elif kind == "bert":
        task, rates = "bert-pretrain", dict.fromkeys(bert.DROPOUT, 0.5)
        sizes = {"hidden_size": 24, "intermediate_size": 259, "num_hidden_layers": 3}
        model = bert.save_model(folder / "m", task, **sizes | rates)
        job, examples = (
            bert.list_options(task) | {"model": model},
            bert.draw_examples(task),
        )
    else:
        model = stack_dense_layers(folder / "m.mlir", 3, boundary=kind == "dense")
        job = {"model": model, "max_length": 37}
    return job | {"batch_size": 4}, write_examples(folder / "data.jsonl", examples)


@pytest.mark.usefixtures("emulated_gpu")
@pytest.mark.parametrize("target", ["host", GPU])
@pytest.mark.parametrize(
    ("kind", "precision", "micro_batch_size", "policies"),
    [
        ("gpt2", "f32", 4, ["layer"]),
        ("gpt2", "bf16", 3, ["layer:1,gelu"]),
        ("bert", "f32", 3, ["gelu"]),
        ("bert", "bf16", 4, ["layer"]),
        ("dense", "f32", 4, ["attention-dropout", "auto"]),
        ("dense", "bf16", 4, ["attention-dropout,layer"]),
        ("unmarked", "bf16", 4, []),
    ],
    ids=str,
)
def test_every_policy_and_budget_gives_the_bits_of_none(
    tmp_path, target, kind, precision, micro_batch_size, policies
):
    job, data = make_job(tmp_path, kind)
    job |= {
        "target": target,
        "precision": precision,
        "micro_batch_size": micro_batch_size,
    }
    plain = plan(recompute="none", **job)
    assert plain["recompute_flops"] == 0

    # Tighten the budget for as long as it is met, since a refusal rounds to MiB.
    budget, step = plan(**job)["peak_bytes"], plain["activation_bytes"] // 8
    while (
        result := launch(COGWAY, "plan", json=True, memory_budget=budget - step, **job)
    ).returncode == 0:
        budget = json.loads(result.stdout)["peak_bytes"]
    choices = [{"recompute": policy} for policy in policies]
    choices.append({"memory_budget": budget})

    def run(name, **choice):
        return train(tmp_path / name, data=data, steps=2, lr=1e-2, **job | choice)

    expected = run("none", recompute="none")
    for index, choice in enumerate(choices):
        figures = plan(**job | choice)
        if choice != {"recompute": "auto"}:
            assert figures["activation_bytes"] < plain["activation_bytes"], choice
        assert figures["step_flops"] - figures["recompute_flops"] == pytest.approx(
            plain["step_flops"], abs=1
        )
        actual = run(str(index), **choice)
        assert actual.figures("grad_norm") == expected.figures("grad_norm"), choice
        assert actual.bits == expected.bits, choice


# Precision, policy, whether matrix work repeats, and at lengths 128 and 512 the
# largest batch within 15 GiB: on a CPU, then on a GPU.
LARGEST = [
    ("f32", "none", False, (59, 15), (59, 14)),
    ("f32", "auto", False, (94, 23), (94, 23)),
    ("bf16", "none", False, (105, 26), (100, 25)),
    ("bf16", "attention-dropout", False, (105, 26), (100, 25)),
    ("bf16", "gelu", False, (134, 34), (127, 32)),
    ("bf16", "auto", False, (171, 43), (171, 43)),
    ("bf16", "layer", True, (724, 181), (737, 184)),
    ("f32", "auto", True, (593, 148), (608, 152)),
    ("bf16", "auto", True, (736, 184), (746, 186)),
]


@pytest.fixture
def few_cores():
    """Beyond eight, each core takes scratch memory out of the budget."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:8])
    yield
    os.sched_setaffinity(0, cores)


@pytest.fixture
def large_model(monkeypatch):
    """Verifying after each pass would double the time. The final IR is verified."""
    monkeypatch.delenv("COGWAY_VERIFY", raising=False)


@pytest.mark.usefixtures("few_cores", "large_model")
@pytest.mark.parametrize(
    ("precision", "policy", "repeats", "cpu", "gpu"), LARGEST, ids=str
)
def test_the_largest_batches_of_bert_large_do_not_shrink(
    precision, policy, repeats, cpu, gpu
):
    for target, sizes in zip(PLANNED, (cpu, gpu), strict=True):
        for length, size in zip((128, 512), sizes, strict=True):
            figures = plan(
                **LARGE
                | {"precision": precision, "target": target, "max_length": length},
                recompute=policy,
                batch_size=size,
                micro_batch_size=size,
                memory_budget="15GiB",
            )
            assert figures["peak_bytes"] <= 15 << 30
            assert (figures["recompute_flops"] > 0) == repeats


@pytest.mark.usefixtures("large_model")
def test_a_tighter_budget_repeats_more_and_no_more_than_it_must():
    job = LARGE | {"batch_size": 200, "micro_batch_size": 200, "memory_budget": "32GiB"}
    plans = {gib: plan(**job | {"memory_budget": gib << 30}) for gib in (32, 18, 13, 9)}
    flops = [figures["recompute_flops"] for figures in plans.values()]
    assert flops[0] == flops[1] == 0 < flops[2] < flops[3]
    assert flops[3] < plan(recompute="layer", **job)["recompute_flops"]
    for gib in (18, 13, 9):
        assert 0.96 * (gib << 30) < plans[gib]["peak_bytes"] <= gib << 30


@pytest.mark.parametrize("policy", ["auto", "none", "layer"])
@pytest.mark.usefixtures("large_model")
def test_a_micro_batch_is_as_many_as_fit(policy):
    job = LARGE | {"batch_size": 4096, "recompute": policy, "memory_budget": "12GiB"}
    size = plan(**job)["micro_batch_size"]
    assert 1 < size < 4096
    # Smaller micro-batches cost less time than any recompute.
    fixed = job | {"recompute": "none" if policy == "auto" else policy}
    plan(micro_batch_size=size, **fixed)
    refuse(COGWAY, "plan", micro_batch_size=size + 1, naming=["smallest"], **fixed)


@pytest.mark.usefixtures("large_model")
def test_a_little_recompute_beats_a_second_micro_batch():
    job = LARGE | {"batch_size": 32, "target": GPU}
    figures = plan(memory_budget=plan(**job)["peak_bytes"] - 64 * MIB, **job)
    assert (figures["micro_batch_size"], figures["recompute_flops"]) == (32, 0)


@pytest.mark.parametrize(
    "choice",
    [{}, {"micro_batch_size": 16}, {"recompute": "gelu"}, {"target": GPU}],
    ids=str,
)
@pytest.mark.usefixtures("large_model")
def test_a_refusal_names_the_smallest_budget(choice):
    base = EXAMPLES / "bert" / "base" / "bert_config.json"
    job = LARGE | {"model": base, "batch_size": 32} | choice
    smallest = find_smallest(**job)
    assert plan(memory_budget=smallest, **job)["peak_bytes"] <= smallest
    naming = [f"{smallest // MIB}MiB"]
    refuse(COGWAY, "plan", memory_budget=smallest - MIB, naming=naming, **job)


def test_a_resume_keeps_the_size_of_its_micro_batches(tmp_path, dropout_model, data):
    job = {
        "model": dropout_model,
        "precision": "f32",
        "batch_size": 8,
        "recompute": "none",
    }
    tight = plan(micro_batch_size=3, **job)["peak_bytes"]
    assert plan(memory_budget=tight, **job)["micro_batch_size"] == 3
    job |= {"data": data, "schedule": "constant", "lr": 1e-2}
    expected = train(tmp_path / "three", micro_batch_size=3, steps=4, **job)
    assert train(tmp_path / "whole", steps=4, **job).bits != expected.bits

    train(tmp_path / "run", memory_budget=tight, steps=2, **job)
    assert train(tmp_path / "run", steps=4, **job).bits == expected.bits
    # The user's word still counts.
    train(tmp_path / "run", micro_batch_size=8, steps=5, **job)


def test_the_cache_tells_policies_and_budgets_apart(
    tmp_path, dropout_model, monkeypatch
):
    monkeypatch.setenv("COGWAY_CACHE", str(tmp_path / "cache"))
    job = {"model": dropout_model, "batch_size": 8}
    tight = plan(micro_batch_size=3, **job)["peak_bytes"]

    def is_cached(**choice):
        result = launch(COGWAY, "compile", output=tmp_path / "trainer", **job | choice)
        assert result.returncode == 0, result.stderr
        assert ("Micro-batches hold" in result.stderr) == ("memory_budget" in choice)
        return "Loaded the cached program" in result.stderr

    choices = [{}, {"recompute": "layer"}, {"memory_budget": tight}]
    assert not any(is_cached(**choice) for choice in choices)
    assert all(is_cached(**choice) for choice in choices)


def test_a_recipe_lists_policies_and_gives_a_budget(tmp_path, model):
    recipe = tmp_path / "recipe.toml"
    recipe.write_text('recompute = ["gelu", "layer:1"]\nmemory-budget = "1.5GB"\n')
    assert plan(model=model, config=recipe) == plan(
        model=model, recompute="gelu,layer:1", memory_budget=1_500_000_000
    )


@pytest.mark.parametrize(
    ("option", "value", "naming"),
    [
        ("recompute", "everything", "unknown policy 'everything'"),
        ("recompute", "layer:-1", "needs a number of layers"),
        ("recompute", "layer:2,layer", "names layer twice"),
        ("recompute", "auto,gelu", "cannot be part of a list"),
        ("memory_budget", "15GiBs", "is not a size"),
        ("memory_budget", "0", "is not a size"),
        ("memory_budget", "99999999999TiB", "is not a size"),
    ],
)
def test_bad_values(model, option, value, naming):
    refuse(COGWAY, "plan", model=model, naming=[naming], **{option: value})


@pytest.mark.parametrize("target", PLANNED)
@pytest.mark.parametrize("policy", ["auto", "layer"])
@pytest.mark.parametrize("name", ["base", "large", "gpt2"])
@pytest.mark.usefixtures("large_model")
def test_the_arena_is_within_three_percent_of_its_bound(tmp_path, name, policy, target):
    if name == "gpt2":
        (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
        job = {"model": tmp_path / "config.json", "task": "causal-lm"}
        job |= {"precision": "bf16", "max_length": 512, "batch_size": 2}
    else:
        model = EXAMPLES / "bert" / name / "bert_config.json"
        job = LARGE | {"model": model, "batch_size": 12}
    figures = plan(**job | {"target": target}, recompute=policy, memory_budget="15GiB")
    assert figures["arena_bytes"] <= 1.03 * figures["lower_bound_bytes"]
