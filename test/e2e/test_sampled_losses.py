"""`train.nce` and `train.hsigmoid` against their definitions."""

import math

import pytest
import torch

import sparse_models as models
from harness import COGWAY, succeed, train, write_examples

WIDTH, CLASSES, NEGATIVES = 8, 20, 5
SGD = {"lr": 1, "clip_norm": 0, "schedule": "constant", "steps": 1, "no_shuffle": True}


def compile_loss(folder, rows, inputs, loss, **options):
    """The model scales `x` by a parameter, so that its gradient shows too."""
    arguments = "".join(
        f'%{name}: !train.tensor<{kind}> {{train.input = "data/{name}"}}, '
        for name, kind in (inputs | {"x": f"f32[B, {WIDTH}]"}).items()
    )
    (folder / "model.mlir").write_text(f"""
    !x = !train.tensor<f32[B, {WIDTH}]>
    !w = !train.tensor<f32[{rows}, {WIDTH}]>
    !b = !train.tensor<f32[{rows}]>
    func.func @model({arguments}
        %keys: !train.tensor<i32[B]> {{train.input = "row_keys"}},
        %w: !w {{train.parameter = "w", train.table = "sparse",
                 train.init = {{constant = 0.0}}}},
        %b: !b {{train.parameter = "b", train.init = {{constant = 0.0}}}},
        %s: !train.tensor<f32[{WIDTH}]>
            {{train.parameter = "s", train.init = {{constant = 1.0}}}})
        -> (!train.tensor<f32[]> {{train.output = "loss"}}) {{
      %wide = train.broadcast %s {{dims = [1]}} : (f32[{WIDTH}]) -> !x
      %h = train.mul %x, %wide : !x
      %losses = {loss} -> f32[B]
      %loss = train.reduce %losses {{kind = "sum", dims = [0]}} : (f32[B]) -> f32[]
      return %loss : !train.tensor<f32[]>
    }}""")
    trainer = folder / "trainer"
    sizes = {"optimizer": "sgd", "precision": "f32", "batch_size": 4096} | options
    succeed(COGWAY, "compile", "-o", trainer, model=folder / "model.mlir", **sizes)
    return trainer


def step(folder, trainer, rows, **options):
    data = write_examples(folder.with_suffix(".jsonl"), rows)
    return train(folder, trainer, data=data, **SGD | options)


def assert_matches(folder, trainer, rows, shapes, compute, scale=0.5):
    """One step at a rate of 1 subtracts the gradient."""
    start = models.draw_weights(shapes | {"s": (WIDTH,)}, scale)
    init = models.save_weights(folder / "init", start)
    run = step(folder / "random", trainer, rows, init=init)
    w = {name: value.double().requires_grad_() for name, value in start.items()}
    loss = compute(w, models.column(rows, "x") * w["s"])
    loss.backward()
    assert run.figures("loss") == pytest.approx([loss.item()], rel=1e-5)
    expected = {name: (value - value.grad).detach() for name, value in w.items()}
    models.assert_same_weights(start, run.weights, expected, 2e-5)


FREQUENCIES = [float(c % 4 * c) for c in range(CLASSES)]
SAMPLERS = {
    "uniform": ("", [1 / CLASSES] * CLASSES),
    "log-uniform": (
        ", log_uniform",
        [math.log((c + 2) / (c + 1), CLASSES + 1) for c in range(CLASSES)],
    ),
    "list": (
        f", frequencies = {FREQUENCIES}",
        [f / sum(FREQUENCIES) for f in FREQUENCIES],
    ),
}


def count_negatives(gradient, q, labels):
    """From the gradient of a logit at zero weights, where `o` is a half."""
    k = NEGATIVES * torch.tensor(q, dtype=torch.float64)[:, None]
    counts = (gradient + labels * k / 2 / (0.5 + k)) * (0.5 + k) * 4
    assert (counts - counts.round()).abs().max() < 0.2
    return counts.round()


@pytest.mark.parametrize(
    ("sampler", "options"),
    [("uniform", {}), ("log-uniform", {}), ("list", {"ranks": 2, "servers": 2})],
    ids=str,
)
def test_nce(tmp_path, sampler, options):
    attribute, q = SAMPLERS[sampler]
    trainer = compile_loss(
        tmp_path,
        CLASSES,
        {"labels": "i32[B, 2]", "weight": "f32[B]"},
        f"""train.nce %h, %w, %b, %labels, %keys, %weight
        {{negatives = {NEGATIVES}{attribute}}}
        : (!x, !w, !b, i32[B, 2], i32[B], f32[B])""",
        **options,
    )
    labels = [[4 * (i % 5) + 1, 19 - 4 * (i % 3)] for i in range(WIDTH)]
    is_label = torch.zeros(CLASSES, WIDTH, dtype=torch.float64)
    for index, pair in enumerate(labels):
        is_label[pair, index] += 1
    # With these inputs, each column of the weight's gradient is one example's.
    rows = [
        {"x": x.tolist(), "labels": pair, "weight": 1}
        for x, pair in zip(torch.eye(WIDTH), labels, strict=True)
    ]
    zero = step(tmp_path / "zero", trainer, rows)
    counts = count_negatives(-zero.weights["w"], q, is_label)
    assert counts.sum(0).tolist() == [NEGATIVES] * WIDTH
    if sampler == "uniform":
        each = 5.898527 + math.log(1.5)
        assert zero.figures("loss") == pytest.approx([each * WIDTH], rel=1e-6)

    def compute(w, h):
        o = torch.sigmoid(w["w"] @ h.T + w["b"][:, None])
        k = NEGATIVES * torch.tensor(q).clamp(min=1e-30)[:, None]
        terms = is_label * torch.log(o / (o + k)) + counts * torch.log(k / (o + k))
        return -(terms.sum(0) * models.column(rows, "weight")).sum()

    inputs = torch.randn(WIDTH, WIDTH, generator=torch.Generator().manual_seed(1))
    for index, row in enumerate(rows):
        row |= {"x": inputs[index].tolist(), "weight": index / 4}
    shapes = {"w": (CLASSES, WIDTH), "b": (CLASSES,)}
    assert_matches(tmp_path, trainer, rows, shapes, compute)

    # The draws follow q, and each step has its own.
    many = [{"x": [0] * WIDTH, "labels": labels[0], "weight": 1}] * 4096
    bias = step(tmp_path / "many", trainer, many).weights["b"]
    seen = count_negatives(-bias[:, None], q, 4096 * is_label[:, :1])[:, 0]
    wanted = 4096 * NEGATIVES * torch.tensor(q)
    assert ((seen - wanted).abs() <= 4.5 * wanted.sqrt()).all()
    losses = step(
        tmp_path / "twice", trainer, rows, steps=2, lr=0, init=tmp_path / "init"
    )
    assert len(set(losses.figures("loss"))) == 2


def find_path(label, classes):
    c = label + classes
    return [((c >> j + 1) - 1, c >> j & 1) for j in range(c.bit_length() - 1)]


def sum_path_losses(w, h, paths):
    total = 0
    for x, path in zip(h, paths, strict=True):
        for node, bit in path:
            z = w["w"][node] @ x + w["b"][node]
            z = z + (z.clamp(-40, 40) - z).detach()
            total = total + torch.log1p(z.exp()) - bit * z
    return total


def draw_inputs(count):
    return torch.randn(
        count, WIDTH, generator=torch.Generator().manual_seed(1)
    ).tolist()


@pytest.mark.parametrize(
    ("classes", "scale", "options"),
    [(3, 0.5, {}), (16, 5.0, {}), (4099, 0.5, {"ranks": 2, "servers": 2})],
    ids=str,
)
def test_hsigmoid_on_the_default_tree(tmp_path, classes, scale, options):
    """At the larger scale, many logits are clamped."""
    assert [find_path(c, 3) for c in range(3)] == [
        [(0, 1)],
        [(1, 0), (0, 0)],
        [(1, 1), (0, 0)],
    ]
    loss = "train.hsigmoid %h, %w, %b, %label : (!x, !w, !b, i32[B])"
    trainer = compile_loss(tmp_path, classes - 1, {"label": "i32[B]"}, loss, **options)
    labels = [*range(0, classes, 1 + classes // 40), classes - 1]
    inputs = draw_inputs(len(labels))
    rows = [{"x": x, "label": c} for x, c in zip(inputs, labels, strict=True)]
    paths = [find_path(label, classes) for label in labels]
    shapes = {"w": (classes - 1, WIDTH), "b": (classes - 1,)}
    assert_matches(
        tmp_path,
        trainer,
        rows,
        shapes,
        lambda w, h: sum_path_losses(w, h, paths),
        scale,
    )


def test_hsigmoid_on_a_given_tree(tmp_path):
    """A path ends at its first negative node, whatever follows."""
    loss = (
        "train.hsigmoid %h, %w, %b, %nodes, %bits : (!x, !w, !b, i32[B, 3], i32[B, 3])"
    )
    trainer = compile_loss(
        tmp_path, 6, {"nodes": "i32[B, 3]", "bits": "i32[B, 3]"}, loss
    )
    nodes = [[0, 2, 5], [0, 1, -1], [3, -7, 4], [-1, -1, -1]]
    bits = [[1, 0, 1], [0, 1, 1], [1, 1, 0], [1, 1, 1]]
    paths = [[(0, 1), (2, 0), (5, 1)], [(0, 0), (1, 1)], [(3, 1)], []]
    rows = [
        {"x": x, "nodes": n, "bits": b}
        for x, n, b in zip(draw_inputs(4), nodes, bits, strict=True)
    ]
    shapes = {"w": (6, WIDTH), "b": (6,)}
    assert_matches(
        tmp_path, trainer, rows, shapes, lambda w, h: sum_path_losses(w, h, paths)
    )
