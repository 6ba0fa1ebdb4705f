"""Trains one model on both sides, and holds Cogway to the tolerances."""

import math
import statistics

import pytest

import reference
from harness import train, write_examples

STEPS = 10
# Adam hides a gradient's scale, and SGD shows it.
SGD = {"optimizer": "sgd", "lr": 0.05, "clip_norm": 0, "weight_decay": 0.1}


class Contest:
    """`options` are for both sides, and `task` holds those for Cogway alone."""

    def __init__(self, folder, model, examples, compute_loss, task, options):
        self.folder = folder
        self.model = model
        self.examples = examples
        self.compute_loss = compute_loss
        self.task = task
        self.options = {"batch_size": 4, "steps": STEPS, "lr": 1e-3} | options
        self.start = reference.load_weights(model)

    def train_cogway(self, precision, **more):
        data = write_examples(self.folder / "data.jsonl", self.examples)
        options = {"model": self.model} | self.task | self.options | more
        output = self.folder / precision
        return train(output, data=data, precision=precision, no_shuffle=True, **options)

    def train_reference(self, precision):
        return reference.train(
            self.model,
            self.examples,
            precision=precision,
            compute_loss=self.compute_loss,
            **self.options,
        )

    def check_f32(self, **more):
        run, expected = self.train_cogway("f32", **more), self.train_reference("f32")
        assert run.figures("loss") == pytest.approx(expected.losses, rel=1e-4)
        assert run.figures("grad_norm") == pytest.approx(expected.grad_norms, rel=1e-3)
        assert run.figures("learning_rate") == pytest.approx(expected.learning_rates)
        weights = reference.load_weights(run.folder)
        reference.assert_same_updates(self.start, weights, expected.weights, STEPS)
        return run

    def check_bf16(self):
        self.check_mixed("bf16", least_error=1e-3)

    def check_fp16(self):
        self.check_mixed("fp16", least_error=1e-4)

    def check_mixed(self, precision, least_error):
        exact, autocast = self.train_reference("f32"), self.train_reference(precision)
        run = self.train_cogway(precision)
        assert not any(run.figures("skipped"))

        loss_error = math.dist(run.figures("loss"), exact.losses)
        assert loss_error <= 2 * math.dist(autocast.losses, exact.losses)
        # Adam's first step is the gradient's sign. In a small tensor, whether either
        # side flips one near zero is chance, so there the tensors count as one.
        pooled = self.options.get("optimizer") != "sgd"
        ours, theirs = (
            reference.measure_update_errors(self.start, w, exact.weights, STEPS, pooled)
            for w in (reference.load_weights(run.folder), autocast.weights)
        )
        # In a tensor of 30 elements, autocast may be exact by luck.
        usual = statistics.median(theirs.values())
        limits = {name: 2 * max(error, usual) for name, error in theirs.items()}
        assert {n: (e, limits[n]) for n, e in ours.items() if not e <= limits[n]} == {}
        assert max(ours.values()) > least_error, f"the run was not in {precision}"
