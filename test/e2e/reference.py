"""The oracle: transformers on PyTorch, with padded batches."""

from dataclasses import dataclass

import torch
import transformers
from torch.nn.utils.rnn import pad_sequence

import formulas
from harness import IGNORED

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
    folder,
    examples,
    *,
    batch_size,
    steps,
    lr,
    precision="f32",
    optimizer="adamw",
    schedule="linear",
    warmup_steps=0,
    weight_decay=0.0,
    clip_norm=1.0,
    adam_form="pytorch",
    adam_epsilon=1e-8,
    end_lr=0.0,
    compute_loss=compute_loss,
):
    """Takes the options of `cogway train --no-shuffle`, with the same defaults."""
    model = load_model(folder).train()
    weights = list(model.parameters())
    groups = [
        {"params": [w for w in weights if w.dim() > 1], "weight_decay": weight_decay},
        {"params": [w for w in weights if w.dim() == 1], "weight_decay": 0.0},
    ]
    if optimizer == "sgd":
        optimizer = torch.optim.SGD(groups, lr)
    elif optimizer == "lamb":
        optimizer = formulas.Lamb(groups, lr, adam_epsilon)
    elif adam_form == "tensorflow":
        optimizer = formulas.TensorFlowAdamW(groups, lr, adam_epsilon)
    else:
        optimizer = torch.optim.AdamW(groups, lr, eps=adam_epsilon)
    if schedule == "model-garden":
        schedule = formulas.model_garden(optimizer, warmup_steps, steps, end_lr / lr)
    else:
        name = "constant_with_warmup" if schedule == "constant" else schedule
        schedule = transformers.get_scheduler(name, optimizer, warmup_steps, steps)
    batches = [
        examples[i : i + batch_size] for i in range(0, len(examples), batch_size)
    ]
    result = Trajectory([], [], [], dict(model.named_parameters()))
    for step in range(steps):
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16"):
            loss = compute_loss(model, batches[step % len(batches)])
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(weights, clip_norm or float("inf"))
        result.losses.append(loss.item())
        result.grad_norms.append(norm.item())
        result.learning_rates.append(schedule.get_last_lr()[0])
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
    return result


def flatten(weights, pooled):
    """Leaves out the key bias, whose gradient is zero in theory.

    Adam scales the rounding noise there up to whole steps.
    """
    flat = {
        name: (w.view(3, -1)[::2] if name.endswith("c_attn.bias") else w).flatten()
        for name, w in sorted(weights.items())
        if not name.endswith(("key.bias", "k_proj.bias"))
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
