"""A run's resident memory stays within its budget, whatever it reads."""

import json
import os
import random
import sys

import pytest

import bert
import reference
from harness import (
    COGWAY,
    command,
    draw_examples,
    launch,
    plan,
    refuse,
    succeed,
    train,
    write_examples,
)

MIB = 1 << 20
# A child's peak includes its parent's at the fork, so the parent must be small.
PARENT = """import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss * 1024)
sys.exit(os.waitstatus_to_exitcode(status))"""
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "a", "b"]


def measure(*words, **options):
    """The most bytes that the command had resident."""
    output = succeed(sys.executable, "-S", "-c", PARENT, *command(*words, **options))
    return int(output.splitlines()[-1])


def tighten(options):
    """The same compile options, with a budget that has no byte to spare."""
    return options | {"memory_budget": plan(**options)["peak_bytes"]}


def compile_trainer(folder, options):
    succeed(COGWAY, "compile", "-o", folder / "trainer", **options)
    return folder / "trainer"


def test_weights_checkpoints_and_the_compiler_fit_in_the_plan(tmp_path):
    """The weights, and the compiler's memory, are each far over the plan's slack."""
    sizes = {"vocab_size": 40_000, "n_embd": 768, "n_head": 12, "n_layer": 1}
    model = reference.save_model(tmp_path / "model", **sizes)
    options = tighten({"model": model, "batch_size": 2, "precision": "f32"})
    budget = options["memory_budget"]
    lengths = [reference.TINY["n_positions"]] * 4
    data = write_examples(tmp_path / "a.jsonl", draw_examples(lengths, 40_000))
    run = {"data": data, "eval_data": data, "schedule": "constant"}
    run["output"] = tmp_path / "run"
    trainer = compile_trainer(tmp_path, options)

    first = measure(COGWAY, "train", steps=1, **options, **run)
    resumed = measure(trainer, "train", steps=2, **run)
    # The plan has scratch memory for threads that this run does not start.
    unused = plan(**options)["scratch_bytes"]
    for peak in first, resumed:
        assert 0.95 * budget - unused < peak <= budget

    weight_bytes = (model / "model.safetensors").stat().st_size
    assert measure(trainer, "eval", data=data) < 1.5 * weight_bytes


@pytest.mark.parametrize(
    ("task", "name", "line", "count"),
    [
        ("causal-lm", "a.txt", "0123456789" * 10, 600_000),
        ("causal-lm", "a.jsonl", json.dumps({"input_ids": [1] * 30}), 150_000),
        ("classify", "a.tsv", "a b\t1", 300_000),
        ("bert-pretrain", "a.txt", "a . b . a . b .", 300_000),
    ],
    ids=["bytes", "tokens", "table", "documents"],
)
def test_memory_does_not_grow_with_the_data(tmp_path, model, task, name, line, count):
    if task != "causal-lm":
        model = bert.save_model(tmp_path / "model", task)
        (model / "vocab.txt").write_text("\n".join(WORDS))
    options = tighten({"model": model, "batch_size": 4, "precision": "f32"})
    trainer = compile_trainer(tmp_path, options)

    def train_on(lines):
        data = tmp_path / name
        header = "text\tlabel\n" if task == "classify" else ""
        data.write_text(header + f"{line}\n" * lines)
        output = tmp_path / f"run-{lines}"
        return measure(trainer, "train", data=data, steps=50, threads=1, output=output)

    small, large = train_on(100), train_on(count)
    assert large <= options["memory_budget"]
    assert large < small + 12 * MIB


def test_memory_does_not_grow_with_a_table_in_any_form(tmp_path):
    model = bert.save_model(tmp_path / "model", "classify")
    (model / "vocab.txt").write_text("\n".join(WORDS))
    options = tighten({"model": model, "batch_size": 4, "precision": "f32"})
    trainer = compile_trainer(tmp_path, options)
    row = {"text": "a b", "label": 1, "note": "x" * 500}
    line = ",".join(map(str, row.values()))
    (tmp_path / "a.csv").write_text(",".join(row) + f"\r\n{line}" * 40_000, "utf-16")
    (tmp_path / "a.json").write_text(json.dumps([row] * 80_000))
    # Read as a quote that opens a cell, it would take in all the rest.
    stray = 'text\tlabel\tnote\n"a\t0\n'
    (tmp_path / "a.tsv").write_text(stray + f"{line}\n".replace(",", "\t") * 80_000)
    for name in "a.csv", "a.json", "a.tsv":
        run = {"data": tmp_path / name, "output": tmp_path / f"run-{name}"}
        assert measure(trainer, "train", steps=1, **run) <= options["memory_budget"]


def test_spooled_examples_come_back_as_they_were(tmp_path, model):
    draw = random.Random(0)
    lengths = [draw.randint(1, 37) for _ in range(8000)]
    examples = draw_examples(lengths, reference.TINY["vocab_size"])
    halves = examples[:5000], examples[5000:]
    paths = [write_examples(tmp_path / f"{i}.jsonl", h) for i, h in enumerate(halves)]
    printed = succeed(
        COGWAY, "tokenize", "--data", *paths, model=model, no_shuffle=True
    )
    assert [json.loads(line) for line in printed.splitlines()] == [
        {"labels": example["input_ids"]} | example for example in examples
    ]


def test_threads_beyond_the_budget_are_refused(tmp_path, job):
    options = tighten(
        {key: job.pop(key) for key in ("model", "precision", "batch_size")}
    )
    job |= {"output": tmp_path / "run", "threads": 4096}
    refuse(COGWAY, "train", naming=["--threads", "has room for"], **options, **job)

    # Spare bytes make room for more threads than were planned.
    options["memory_budget"] += 256 * MIB
    train(**options, **job | {"threads": 40})


def test_a_tokenizer_beyond_the_budget_is_refused_before_training(tmp_path):
    model = bert.save_model(tmp_path / "model", "classify")
    options = tighten({"model": model, "precision": "f32"})
    spare = 2 * options["memory_budget"]
    (tmp_path / "vocab.txt").write_text("\n".join(WORDS))
    (tmp_path / "tokenizer_config.json").write_text("{}" + " " * spare)
    (tmp_path / "a.tsv").write_text("text\tlabel\na\t0\n")
    run = {
        "data": tmp_path / "a.tsv",
        "tokenizer": tmp_path,
        "output": tmp_path / "run",
    }
    refuse(
        COGWAY, "train", naming=["--memory-budget", "already holds"], **options, **run
    )
    assert not run["output"].exists()


def test_a_budget_too_small_for_the_compiler_is_not_broken_silently(tmp_path, job):
    options = {key: job.pop(key) for key in ("model", "precision", "batch_size")}
    pinned = "taskset", "-c", min(os.sched_getaffinity(0)), COGWAY
    budget = json.loads(succeed(*pinned, "plan", json=True, **options))["peak_bytes"]
    for name, size in {"tight": budget, "ample": "2GiB"}.items():
        run = launch(
            *pinned,
            "train",
            output=tmp_path / name,
            memory_budget=size,
            **options,
            **job,
        )
        assert run.returncode == 0, run.stderr
        assert ("warning: the compiler took" in run.stderr) == (name == "tight")
        assert "warning: resident memory" not in run.stderr
