"""The oracle: transformers on PyTorch, with padded batches."""

from dataclasses import dataclass

import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

import formulas
from harness import IGNORED
from update import Update

# On models this small, more threads only wait for one another.
torch.set_num_threads(1)

# No size is a multiple of any vector width or tile.
TINY = {"vocab_size": 67, "n_positions": 37, "n_embd": 30, "n_layer": 2, "n_head": 3}
DROPOUT = {"attn_pdrop": 0.2, "embd_pdrop": 0.2, "resid_pdrop": 0.2}


def make_config(**changes):
    return transformers.GPT2Config(
        architectures=["GPT2LMHeadModel"],
        bos_token_id=None,
        eos_token_id=None,
        **TINY | dict.fromkeys(DROPOUT, 0.0) | changes,
    )


def save_config(folder, **changes):
    make_config(**changes).save_pretrained(folder)
    return folder / "config.json"


def save_noisy(folder, kind, config):
    """Adds noise to fresh weights, whose zeros and ones would hide mistakes."""
    torch.manual_seed(0)
    model = kind(config)
    with torch.no_grad():
        for weight in model.parameters():
            weight += torch.randn_like(weight) * 0.5 / config.hidden_size**0.5
    model.save_pretrained(folder)
    return folder


def save_model(folder, **changes):
    return save_noisy(folder, transformers.GPT2LMHeadModel, make_config(**changes))


def load_model(folder, kind=None):
    """Fails if transformers misses a weight, or has no use for one."""
    if not kind:
        [name] = transformers.AutoConfig.from_pretrained(folder).architectures
        kind = getattr(transformers, name)
    model, report = kind.from_pretrained(folder, output_loading_info=True)
    assert not any(report.values()), report
    return model


def load_weights(folder):
    """What transformers makes of the folder, so that names and layouts count too."""
    return dict(load_model(folder).named_parameters())


def pad(rows, value):
    return pad_sequence([torch.tensor(row) for row in rows], True, value)


def compute_loss(model, examples):
    ids = [example["input_ids"] for example in examples]
    labels = [example.get("labels", example["input_ids"]) for example in examples]
    return model(
        input_ids=pad(ids, 0),
        attention_mask=pad([[1] * len(row) for row in ids], 0),
        labels=pad(labels, IGNORED),
    ).loss


@dataclass
class Trajectory:
    losses: list
    grad_norms: list
    learning_rates: list
    weights: dict


def train(
    model,
    examples,
    *,
    batch_size,
    steps,
    lr,
    precision="f32",
    schedule="linear",
    warmup_steps=0,
    end_lr=0.0,
    initial_loss_scale=32768,
    compute_loss=compute_loss,
    **options,
):
    """Takes the options of `cogway train --no-shuffle`, with the same defaults.

    `model` is a module or a folder. In fp16, the loss scale must not overflow.
    """
    model = (model if isinstance(model, torch.nn.Module) else load_model(model)).train()
    update = Update(dict(model.named_parameters()), lr, **options)
    if schedule == "model-garden":
        schedule = formulas.model_garden(update.inner, warmup_steps, steps, end_lr / lr)
    else:
        name = "constant_with_warmup" if schedule == "constant" else schedule
        schedule = transformers.get_scheduler(name, update.inner, warmup_steps, steps)
    batches = [
        examples[i : i + batch_size] for i in range(0, len(examples), batch_size)
    ]
    low = torch.float16 if precision == "fp16" else torch.bfloat16
    scale = initial_loss_scale if precision == "fp16" else 1
    result = Trajectory([], [], [], update.weights)
    for step in range(steps):
        with torch.autocast("cpu", low, enabled=precision != "f32"):
            loss = compute_loss(model, batches[step % len(batches)])
        (loss * scale).backward()
        for weight in model.parameters():
            if weight.grad is not None:
                weight.grad /= scale
        result.losses.append(loss.item())
        result.learning_rates.append(schedule.get_last_lr()[0])
        result.grad_norms.append(update.step())
        schedule.step()
    return result


def flatten(weights, pooled):
    """Leaves out the key bias, whose gradient is zero in theory.

    Adam scales the rounding noise there up to whole steps.
    """
    flat = {
        name: (w.view(3, -1)[::2] if name.endswith("c_attn.bias") else w).flatten()
        for name, w in sorted(weights.items())
        if not name.endswith(("key.bias", "k_proj.bias", "k_lin.bias"))
    }
    if pooled:
        flat = {"all": torch.cat(list(flat.values()))}
    return {name: w.detach().double() for name, w in flat.items()}


def measure_update_errors(start, weights, expected, steps, pooled=False):
    """By tensor: how far the update is from the expected one, relative to its size.

    It allows for the rounding of the weights at each step.
    """
    assert weights.keys() == expected.keys()
    start, weights, expected = (flatten(w, pooled) for w in (start, weights, expected))
    errors = {}
    for name, theirs in expected.items():
        rounding = theirs.norm() * steps**0.5 * 2.0**-24
        excess = ((weights[name] - theirs).norm() - rounding).clamp(min=0)
        errors[name] = float(excess and excess / (theirs - start[name]).norm())
    return errors


def assert_same_updates(start, weights, expected, steps):
    errors = measure_update_errors(start, weights, expected, steps)
    assert {name: e for name, e in errors.items() if not e <= 1e-3} == {}
