"""The models of examples/servers in PyTorch, their data, and how runs compare."""

import random

import pytest
import torch
from safetensors.torch import save_file
from torch.nn import functional

from harness import EXAMPLES, write_examples


def draw_regression(draw):
    x = [round(draw.gauss(0, 1), 3) for _ in range(1000)]
    return {"x": x, "y": x[::-1]}


def draw_pooled(draw):
    """Some sequences are empty, and ids repeat. The profile decides the label."""
    label = draw.randrange(2)
    ids = [*range(20), *range(490, 510), 999]
    return {
        "title": draw.choices(ids, k=draw.randint(0, 9)),
        "brand": draw.choices(ids, k=draw.randint(0, 2)),
        "profile": draw.choices(ids[label::2], k=draw.randint(1, 5)),
        "label": label,
    }


def draw_skip_gram(draw):
    words = [*range(8), *range(4996, 5004), 9999]
    word = draw.choice(words)
    return {"word": word, "context": 9999 - word, "negatives": draw.choices(words, k=5)}


def column(rows, name):
    return torch.tensor([row[name] for row in rows])


def regression_loss(w, rows):
    guess = column(rows, "x") @ w["fc_w"] + w["fc_b"]
    return functional.mse_loss(guess, column(rows, "y"))


def pooled_loss(w, rows):
    def pool(table, name):
        ids = torch.tensor([i for row in rows for i in row[name]], dtype=torch.long)
        lengths = torch.tensor([len(row[name]) for row in rows])
        return functional.embedding_bag(ids, w[table], lengths.cumsum(0) - lengths)

    parts = (
        pool("shared", "title"),
        pool("shared", "brand"),
        pool("profiles", "profile"),
    )
    logits = torch.cat(parts, 1) @ w["fc_w"] + w["fc_b"]
    return functional.cross_entropy(logits, column(rows, "label"))


def skip_gram_loss(w, rows):
    others = torch.cat([column(rows, "context")[:, None], column(rows, "negatives")], 1)
    vectors = w["inputs"][column(rows, "word")]
    logits = (w["outputs"][others] * vectors[:, None]).sum(2) + w["biases"][others, 0]
    truth = (torch.arange(6) == 0).float().expand_as(logits)
    return functional.binary_cross_entropy_with_logits(logits, truth) * 6


TABLE, WORDS = (1000, 64), (10000, 8)
MODELS = {
    "regression": (draw_regression, regression_loss),
    "pooled": (draw_pooled, pooled_loss),
    "skip-gram": (draw_skip_gram, skip_gram_loss),
}
SHAPES = {
    "regression": {"fc_w": (1000, 1000), "fc_b": (1000,)},
    "pooled": {"shared": TABLE, "profiles": TABLE, "fc_w": (192, 2), "fc_b": (2,)},
    "skip-gram": {"inputs": WORDS, "outputs": WORDS, "biases": (10000, 1)},
}
BATCH = 7


def draw_rows(name, count=22):
    """In batches of seven, the last is one example, so a second rank has none."""
    draw = random.Random(0)
    return [MODELS[name][0](draw) for _ in range(count)]


def save_weights(folder, weights):
    folder.mkdir(exist_ok=True)
    save_file(weights, folder / "model.safetensors")
    return folder


def draw_weights(shapes, scale=0.05):
    generator = torch.Generator().manual_seed(0)
    return {n: scale * torch.randn(s, generator=generator) for n, s in shapes.items()}


def make_job(folder, name):
    """The options of a short run from its recipe, with given weights."""
    data = write_examples(folder / "rows.jsonl", draw_rows(name))
    job = {"config": EXAMPLES / "servers" / f"{name}.toml", "ranks": 1, "servers": 0}
    job |= {"init": save_weights(folder / "init", draw_weights(SHAPES[name]))}
    job |= {"data": data, "eval_data": data, "no_shuffle": True, "precision": "f32"}
    return job | {"batch_size": BATCH, "steps": 6}


def list_batches(name, steps=6):
    rows = draw_rows(name)
    batches = [rows[first : first + BATCH] for first in range(0, len(rows), BATCH)]
    return (batches * steps)[:steps]


def assert_same_weights(start, weights, expected, tolerance=1e-4):
    """By each tensor's change, since most rows of a table have none."""
    assert weights.keys() == expected.keys()
    for name, wanted in expected.items():
        change = (wanted - start[name]).norm()
        assert (weights[name] - wanted).norm() <= tolerance * change, name


def assert_same_run(start, run, expected, tolerance=1e-4):
    for key in "loss", "grad_norm", "eval_loss", "learning_rate":
        wanted = pytest.approx(expected.figures(key), rel=tolerance)
        assert run.figures(key) == wanted, key
    assert_same_weights(start, run.weights, expected.weights, tolerance)
