"""Measures what a memory budget holds, whether it is kept, and what it costs."""

import bisect
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.goals import LEAST_BATCHES
from bench.measure import Bench, list_update_options, make_plan, write_model
from bench.process import BIN, ProgramError, run, run_cogway
from bench.results import LargestBatches, Residency, Tradeoff
from bench.turns import race, start_training
from bench.workloads import BERT_128, BERT_LARGE, GPT2, WORKLOADS, Workload

# What is left of a 16 GB card beside its driver.
CARD_BUDGET = 15 << 30
LENGTHS = (128, 512)
# By precision and `--recompute`, what ONNX Runtime published in October 2020 for
# each of LENGTHS, on a 16 GB V100. It has nothing like `auto`.
PUBLISHED = {
    ("f32", "none"): [39, 6],
    ("f32", "auto"): None,
    ("bf16", "none"): [76, 11],
    ("bf16", "gelu"): [91, 12],
    ("bf16", "attention-dropout"): [83, 14],
    ("bf16", "layer"): [344, 50],
    ("bf16", "auto"): None,
}
RESIDENT_MODELS = {"BERT-base": BERT_128, "GPT-2 124M": GPT2, "BERT-large": BERT_LARGE}
# Steps of BERT-large that fill the card's budget: examples, length and policy.
FULL_STEPS = {
    f"large-{examples}x{length}": (examples, length, policy)
    for examples, length, policy in [
        (160, 128, "auto"),
        (40, 512, "auto"),
        (700, 128, "layer"),
        (175, 512, "layer"),
    ]
}
TRADEOFF_WORKLOAD = "bert-512"
TRADEOFF_POLICIES = ("none", "auto", "layer:4", "layer:8", "layer")
TRADEOFF_MODES = {"eager": "none", "checkpoint": "checkpointing"}


def list_card_options(
    workload: Workload, precision: str, policy: str, folder: Path
) -> list[str]:
    """The compile options of one pass within the card's budget."""
    return [
        *write_model(workload, precision, folder),
        f"--micro-batch-size={workload.examples}",
        f"--recompute={policy}",
        f"--memory-budget={CARD_BUDGET}",
    ]


def plan_for_card(
    examples: int, length: int, precision: str, policy: str
) -> dict[str, Any]:
    workload = replace(BERT_LARGE, examples=examples, length=length)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        return make_plan(folder, list_card_options(workload, precision, policy, folder))


def find_largest_unrepeated(length: int, precision: str, plain: int) -> int:
    """The most examples for which `auto` repeats no matrix work.

    `plain` of them fit with no recompute, and cheap ops store under half of that.
    """

    def repeats(examples: int) -> bool:
        return bool(
            plan_for_card(examples, length, precision, "auto")["recompute_flops"]
        )

    return plain + bisect.bisect(range(plain + 1, 2 * plain), False, key=repeats)


def plan_largest_batches() -> Iterator[LargestBatches]:
    plain = {}
    for (precision, policy), published in PUBLISHED.items():
        largest = [
            plan_for_card(1, n, precision, policy)["largest_batch"] for n in LENGTHS
        ]
        if policy == "none":
            plain[precision] = dict(zip(LENGTHS, largest, strict=True))
        elif policy == "auto":
            cheap = [
                find_largest_unrepeated(n, precision, plain[precision][n])
                for n in LENGTHS
            ]
            yield LargestBatches(precision, "`auto`, no product repeated", cheap, None)
        yield LargestBatches(precision, f"`{policy}`", largest, published)


def check_card_batches() -> Iterator[tuple[str, bool]]:
    for (length, precision, policy), examples in LEAST_BATCHES.items():
        try:
            plan = plan_for_card(examples, length, precision, policy)
            fits = policy != "auto" or not plan["recompute_flops"]
        except ProgramError as error:
            if "budget cannot be met" not in str(error):
                raise
            fits = False
        how = "no product repeated" if policy == "auto" else "whole-layer recompute"
        yield f"{examples} x {length} in {precision}, {how}", fits


def prepare_run(bench: Bench, workload: Workload, folder: Path) -> list[str]:
    """Writes full batches, and returns the run options of one step on them."""
    bench.write_data(workload, folder / "data.jsonl")
    return [
        f"--data={folder / 'data.jsonl'}",
        f"--output={folder / 'run'}",
        f"--threads={bench.threads}",
        "--schedule=constant",
    ]


def measure_residency(bench: Bench, model: str, precision: str) -> Residency:
    """Each run loads weights, takes a step and saves, with no byte to spare."""
    workload = RESIDENT_MODELS[model]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        output, trainer = folder / "run", folder / "trainer"
        config, *options = write_model(workload, precision, folder)
        running = prepare_run(bench, workload, folder)
        run_cogway(folder, "train", config, *options, *running, "--steps=1")
        shutil.rmtree(output / "checkpoints")
        options.append(f"--model={output.rename(folder / 'weights')}")

        planned = make_plan(folder, options)["peak_bytes"]
        options.append(f"--memory-budget={planned}")
        runs = {}
        runs["`cogway train`"] = run_cogway(
            folder, "train", *options, *running, "--steps=1"
        )
        shutil.rmtree(output)
        run_cogway(folder, "compile", *options, "-o", trainer)
        runs["Trainer"] = run(trainer, "train", *running, "--steps=1")
        runs["Resumed"] = run(trainer, "train", *running, "--steps=2")
    peaks = {how: process.peak_bytes for how, process in runs.items()}
    shape = f"{model}, {workload.examples} x {workload.length}"
    return Residency(shape, precision, planned, peaks)


def measure_full_step(bench: Bench, step: str) -> Residency:
    examples, length, policy = FULL_STEPS[step]
    workload = replace(BERT_LARGE, examples=examples, length=length)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        options = list_card_options(workload, "bf16", policy, folder)
        plan = make_plan(folder, options)
        running = prepare_run(bench, workload, folder)
        process = run_cogway(
            folder, "train", *options, *running, "--steps=1", echo=True
        )
    if json.loads(process.output)["skipped_steps"]:
        raise SystemExit("error: Cogway skipped the step")
    return Residency(
        f"BERT-large, {examples} x {length}, `{policy}`, "
        f"{plan['recomputed_layers']} layers repeated",
        "bf16",
        plan["peak_bytes"],
        {"`cogway train`": process.peak_bytes},
    )


def measure_layer_recompute(bench: Bench, precision: str) -> float:
    """Its step time over that of no recompute, taken in turns."""
    workload = WORKLOADS[TRADEOFF_WORKLOAD]
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        bench.write_data(workload, folder / "data.jsonl")
        command = (
            *(BIN / "cogway", "train", f"--data={folder / 'data.jsonl'}"),
            *write_model(workload, precision, folder),
            *list_update_options(workload, precision, bench.threads),
        )
        rivals = {
            policy: stack.enter_context(
                start_training([*command, f"--recompute={policy}"])
            )
            for policy in ("none", "layer")
        }
        seconds = race(rivals, bench.timed_steps or workload.timed_steps, warmups=1)
    return seconds["layer"] / seconds["none"]


def measure_tradeoffs(bench: Bench, precision: str) -> Iterator[Tradeoff]:
    workload = WORKLOADS[TRADEOFF_WORKLOAD]
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as file:
        data = Path(file.name)
        bench.write_data(workload, data)
        for policy in TRADEOFF_POLICIES:
            option = f"--recompute={policy}"
            ours = bench.train_cogway(workload, data, precision, option)
            yield Tradeoff("Cogway", policy, precision, ours)
        for mode, setting in TRADEOFF_MODES.items():
            theirs = bench.train_peer(TRADEOFF_WORKLOAD, data, precision, mode)
            if not theirs:
                return
            yield Tradeoff("PyTorch", setting, precision, theirs)
