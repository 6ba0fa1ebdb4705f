"""MindSpore's Transformer and its recipe follow an independent model of them."""

import json
import math

import pytest
import torch
from safetensors.torch import save_file

import reference
import translation
from harness import EXAMPLES, plan, read_weights, train, write_examples
from mindspore_model import Transformer

RECIPE = EXAMPLES / "mindspore-transformer" / "recipe.toml"
LAYERS, HEADS, WIDTH, INNER = 2, 3, 30, 41
CONFIG = {
    "model_type": "mindspore-transformer",
    "vocab_size": translation.VOCABULARY,
    "max_position_embeddings": translation.LENGTH,
    "hidden_size": WIDTH,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": HEADS,
    "intermediate_size": INNER,
}
NO_DROPOUT = {"hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0}
# Ten steps pass through the warm-up, the plateau and the decay, and clip some tensors.
SHORT = {"steps": 10, "lr": 0.02, "warmup_steps": 3, "decay_start": 6, "clip_norm": 0.2}


def make_job(folder, config):
    (folder / "config.json").write_text(json.dumps(config))
    data = write_examples(folder / "a.jsonl", translation.draw_examples()[:20])
    job = {"config": RECIPE, "model": folder / "config.json", "data": data}
    return job | {"batch_size": 4, "no_shuffle": True, "precision": "f32"}


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    """A job, and the folder of its untrained weights."""
    folder = tmp_path_factory.mktemp("mindspore")
    job = make_job(folder, CONFIG | NO_DROPOUT)
    return job, train(folder / "fresh", **job, lr=0, steps=1).folder


def test_the_full_size():
    assert plan(config=RECIPE)["parameter_bytes"] == 4 * 213_725_184


def test_fresh_weights(fresh):
    for name, w in read_weights(fresh[1]).items():
        if name == "model.shared.weight":
            assert w.std().item() == pytest.approx(WIDTH**-0.5, rel=0.1)
        elif w.dim() == 2:
            limit = math.sqrt(6 / sum(w.shape))
            assert w.abs().max() <= limit, name
            assert w.std().item() == pytest.approx(limit / 3**0.5, rel=0.1), name
        else:
            assert (w == name.endswith("norm.weight")).all(), name


@pytest.mark.parametrize("precision", ["f32", "fp16"])
def test_ten_steps(tmp_path, fresh, precision):
    job, folder = fresh
    torch.manual_seed(0)
    start = {n: w + 0.1 * torch.randn_like(w) for n, w in read_weights(folder).items()}
    save_file(start, tmp_path / "model.safetensors")
    run = train(
        tmp_path / "run", init=tmp_path, **job | SHORT | {"precision": precision}
    )

    model, examples = Transformer(start, LAYERS, HEADS), translation.draw_examples()
    batches = [examples[i : i + 4] for i in range(0, 20, 4)] * 2
    losses = model.train(batches, factor=0.02, warmup=3, decay_start=6, limit=0.2)
    if precision == "f32":
        assert run.figures("loss") == pytest.approx(losses, rel=1e-5)
        reference.assert_same_updates(start, run.weights, model.weights, 10)
    else:
        assert run.figures("loss") == pytest.approx(losses, rel=1e-3)
        assert run.figures("loss_scale") == [1024] * 10
        errors = reference.measure_update_errors(
            start, run.weights, model.weights, 10, pooled=True
        )
        assert 1e-4 < errors["all"] < 3e-2


def test_eager_mode_agrees_with_dropout_and_a_new_length_at_each_step(tmp_path):
    job = make_job(tmp_path, CONFIG) | SHORT | {"precision": "fp16", "steps": 5}
    graph, eager = (train(tmp_path / m, mode=m, **job) for m in ("graph", "eager"))
    assert len(set(graph.figures("tokens"))) == 5
    assert eager.figures("loss") == pytest.approx(graph.figures("loss"), rel=1e-3)
