"""Adapters and frozen weights, beside PEFT."""

import json
import shutil
import signal

import peft
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import load_file

import families
import reference
from contest import SGD, STEPS
from harness import (
    COGWAY,
    GPU,
    Run,
    command,
    interrupt,
    plan,
    refuse,
    succeed,
    train,
    write_examples,
)

# PEFT warns that it has no hub to ask about the base model, and of GPT-2's layout.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TASK_TYPES = {
    "causal-lm": "CAUSAL_LM",
    "classify": "SEQ_CLS",
    "translate": "SEQ_2_SEQ_LM",
}
LORA = {"lora_rank": 3, "lora_alpha": 5}


def save_base(folder, family, task):
    if family == "gpt2":
        return reference.save_model(folder / "base")
    return families.save_model(folder / "base", family, task)


def make_job(folder, task="causal-lm"):
    data = write_examples(folder / "data.jsonl", families.draw(task))
    shared = {"batch_size": 4, "steps": STEPS, "no_shuffle": True, "precision": "f32"}
    return {"data": data} | shared


def save_adapters(folder, base, task, **more):
    """Neither matrix is zero, so that both have a gradient from the start."""
    config = peft.LoraConfig(
        **{"r": 3, "lora_alpha": 5, "target_modules": "all-linear"} | more,
        task_type=TASK_TYPES[task],
        init_lora_weights=False,
    )
    model = peft.get_peft_model(reference.load_model(base), config)
    model.save_pretrained(folder)
    return model


def read_adapters(folder):
    return load_file(folder / "adapter_model.safetensors")


def merge(base, folder):
    model = peft.PeftModel.from_pretrained(reference.load_model(base), folder)
    return model.merge_and_unload()


def evaluate(model, task):
    with torch.no_grad():
        return families.compute_loss(model.eval(), families.draw(task)).item()


def evaluate_cogway(job, *program, **options):
    result = succeed(*(program or [COGWAY]), "eval", data=job["data"], **options)
    return json.loads(result)["eval_loss"]


@pytest.mark.parametrize(
    ("family", "task"),
    [
        ("llama", "causal-lm"),
        ("gpt2", "causal-lm"),
        ("roberta", "classify"),
        ("t5", "translate"),
    ],
)
def test_ten_steps_match_peft(tmp_path, family, task):
    base, job = save_base(tmp_path, family, task), make_job(tmp_path, task)
    model = save_adapters(tmp_path / "start", base, task)
    run = train(tmp_path / "run", model=tmp_path / "start", **LORA | SGD | job)
    expected = reference.train(
        model,
        families.draw(task),
        batch_size=4,
        steps=STEPS,
        compute_loss=families.compute_loss,
        **SGD,
    )
    model.save_pretrained(tmp_path / "end")
    assert run.figures("loss") == pytest.approx(expected.losses, rel=1e-4)
    reference.assert_same_updates(
        *(read_adapters(tmp_path / name) for name in ("start", "run", "end")), STEPS
    )

    loss = pytest.approx(evaluate(model, task), rel=1e-4)
    assert evaluate(merge(base, run.folder), task) == loss
    assert evaluate_cogway(job, model=run.folder, precision="f32") == loss


@pytest.mark.parametrize(
    ("family", "task"), [("gpt2", "causal-lm"), ("bert", "classify")]
)
def test_a_finished_run_can_be_merged(tmp_path, family, task):
    base = save_base(tmp_path, family, task)
    job = make_job(tmp_path, task) | LORA
    job |= {"model": base, "precision": "bf16", "lora_dropout": 0.1, "lr": 0.01}
    run = train(tmp_path / "run", **job)
    assert not (run.folder / "config.json").exists()
    expected = dict(merge(base, run.folder).named_parameters())

    train(run.folder, lora_merge=True, **job)
    assert not (run.folder / "adapter_config.json").exists()
    assert read_adapters(run.folder / "adapters")
    start, merged = reference.load_weights(base), reference.load_weights(run.folder)
    reference.assert_same_updates(start, merged, expected, STEPS)
    # Storage in 16 bits has not rounded the others.
    moved = {name for name in start if not torch.equal(start[name], merged[name])}
    assert len(moved) == {"gpt2": 8, "bert": 16}[family]


def test_frozen_weights_take_two_bytes_and_no_state(tmp_path):
    options = {"model": "examples/bert/base/bert_config.json", "precision": "bf16"}
    options |= {"task": "classify", "max_length": 32}
    whole, adapted = plan(**options), plan(lora_rank=8, **options)
    assert adapted["parameter_bytes"] < 0.53 * whole["parameter_bytes"]
    assert adapted["optimizer_bytes"] < 0.02 * whole["optimizer_bytes"]
    assert adapted["step_flops"] < 0.7 * whole["step_flops"]


@pytest.mark.parametrize("servers", [0, 2])
def test_a_run_with_frozen_weights_resumes(tmp_path, servers):
    base = save_base(tmp_path, "gpt2", "causal-lm")
    job = make_job(tmp_path) | {"model": base, "servers": servers, "steps": 400}
    job |= {"freeze": ["*wte*", "*.h.0.*"], "precision": "bf16", "weight_decay": 0.1}
    whole, folder = train(tmp_path / "whole", **job), tmp_path / "run"
    arguments = command(COGWAY, "train", output=folder, **job)
    assert interrupt(arguments, folder, 2, signal.SIGTERM) == 128 + signal.SIGTERM
    assert train(folder, **job).bits == whole.bits

    same = {n for n, bits in Run(base).bits.items() if bits == whole.bits[n]}
    assert same == {n for n in whole.bits if "wte" in n or ".h.0." in n}
    for path in (folder / "checkpoints").glob("*.safetensors"):
        with safe_open(path, "pt") as checkpoint:
            assert not any("wte" in name for name in checkpoint.keys())  # noqa: SIM118


def test_a_binary_loads_its_adapters_on_a_gpu(tmp_path, emulated_gpu):
    base, trainer = save_base(tmp_path, "gpt2", "causal-lm"), tmp_path / "trainer"
    options = {"model": base, "target": GPU, "precision": "bf16", "batch_size": 4}
    succeed(COGWAY, "compile", "-o", trainer, lora_targets="c_attn", **LORA | options)
    job = make_job(tmp_path)
    run = train(tmp_path / "run", trainer, data=job["data"], steps=2, lr=0.1)
    assert len(read_adapters(run.folder)) == 4
    loss = evaluate(merge(base, run.folder), "causal-lm")
    assert abs(loss - evaluate(reference.load_model(base), "causal-lm")) > 0.02
    assert evaluate_cogway(job, trainer, output=run.folder) == pytest.approx(
        loss, abs=0.005
    )


def test_mistakes_are_refused(tmp_path):
    base, job = save_base(tmp_path, "llama", "causal-lm"), make_job(tmp_path)
    run = train(tmp_path / "run", model=base, **LORA | job)

    def check(*naming, **options):
        options = {"model": base, "output": tmp_path / "refused"} | job | options
        refuse(COGWAY, "train", naming=naming, **options)

    check("--lora-alpha", "needs --lora-rank", lora_alpha=4)
    check("'query' matches no linear layer", "q_proj", lora_targets="query", **LORA)
    check("no parameter that is trained", freeze="*")
    check(
        "'score.weight' is frozen",
        task="classify",
        num_labels=3,
        freeze="score*",
        data=write_examples(tmp_path / "classes.jsonl", families.draw("classify")),
    )
    check("need --lora-rank 3 --lora-alpha 5", model=run.folder, lora_rank=4)
    check("no place for", "down_proj", model=run.folder, lora_targets="q_proj", **LORA)
    save_adapters(tmp_path / "dora", base, "causal-lm", use_dora=True)
    check("'use_dora' is not supported", model=tmp_path / "dora")

    tied = reference.save_model(tmp_path / "tied")
    whole = {"target_modules": ["c_attn"], "modules_to_save": ["lm_head"]}
    model = save_adapters(tmp_path / "untied", tied, "causal-lm", **whole)
    model.lm_head.modules_to_save.default.weight.data += 1
    model.save_pretrained(tmp_path / "untied")
    check("untie 'transformer.wte.weight'", model=tmp_path / "untied")

    other = train(tmp_path / "other", model=base, **job)
    shutil.copy(other.folder / "model.safetensors", base)
    check("trained on other weights", model=run.folder)
