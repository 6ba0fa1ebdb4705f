"""From gradients to new weights on PyTorch, with Cogway's options and defaults."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

import torch
from torch.nn.utils import clip_grad_norm_, get_total_norm

import formulas


def look_up(rules, name, default):
    """Each rule is `PATTERN=NUMBER`, and the last that matches wins."""
    for pattern, number in (rule.split("=") for rule in reversed(rules)):
        if fnmatchcase(name, pattern):
            return float(number)
    return default


@dataclass
class Update:
    weights: dict
    lr: float
    optimizer: str = "adamw"
    adam_form: str = "pytorch"
    adam_epsilon: float = 1e-8
    adam_beta1: float = 0.9
    adam_beta2: float = 0.999
    momentum: float | None = None
    nesterov: bool = False
    centered: bool = False
    rho: float = 0.95
    epsilon: float = 1e-6
    ftrl_l1: float = 0.0
    ftrl_l2: float = 0.0
    ftrl_power: float = -0.5
    weight_decay: float = 0.0
    decay: str | None = None
    parameter_decay: tuple = ()
    rate_multiplier: tuple = ()
    clip: str = "global-norm"
    clip_only: tuple = ("*",)
    clip_norm: float = 1.0
    clip_value: float | None = None
    clip_value_min: float | None = None

    def __post_init__(self):
        # What PyTorch's own `weight_decay` means is left to PyTorch.
        is_torch = self.optimizer in ("sgd", "momentum") or (
            self.optimizer == "adam" and self.adam_form == "pytorch"
        )
        if not self.decay and not is_torch and self.optimizer not in ("adamw", "lamb"):
            self.decay = "l2"
        # The first group holds the plain rate, for a schedule to report.
        groups = [{"params": []}] + [
            {
                "params": [w],
                "lr": self.lr * look_up(self.rate_multiplier, name, 1),
                "weight_decay": 0 if self.is_regularized else self.find_decay(name),
            }
            for name, w in self.weights.items()
        ]
        self.inner = self.make_optimizer(groups)

    @property
    def is_regularized(self):
        return self.decay in ("l1", "l2")

    def find_decay(self, name):
        usual = self.weight_decay if self.weights[name].dim() > 1 else 0.0
        return look_up(self.parameter_decay, name, usual)

    def make_optimizer(self, groups):
        adam = {"betas": (self.adam_beta1, self.adam_beta2), "eps": self.adam_epsilon}
        squares = {"rho": self.rho, "eps": self.epsilon}
        kind, numbers = {
            "adamw": (torch.optim.AdamW, adam),
            "adam": (torch.optim.Adam, adam),
            "lamb": (formulas.Lamb, adam),
            "sgd": (torch.optim.SGD, {}),
            "momentum": (
                torch.optim.SGD,
                {"momentum": self.momentum or 0.9, "nesterov": self.nesterov},
            ),
            "rmsprop": (
                formulas.RMSProp,
                squares | {"momentum": self.momentum or 0, "centered": self.centered},
            ),
            "decayed-adagrad": (formulas.DecayedAdagrad, squares),
            "ftrl": (
                formulas.Ftrl,
                {"l1": self.ftrl_l1, "l2": self.ftrl_l2, "power": self.ftrl_power},
            ),
        }[self.optimizer]
        if self.adam_form == "tensorflow":
            kind = formulas.TensorFlowAdamW
        return kind(groups, self.lr, **numbers)

    def clip_gradients(self):
        chosen = [
            w
            for name, w in self.weights.items()
            if any(fnmatchcase(name, pattern) for pattern in self.clip_only)
        ]
        if self.clip == "value":
            low = self.clip_value_min or -self.clip_value
            for w in chosen:
                w.grad.clamp_(low, self.clip_value)
        elif self.clip_norm:
            for part in chosen if self.clip == "tensor-norm" else [chosen]:
                clip_grad_norm_(part, self.clip_norm)

    @torch.no_grad()
    def step(self):
        """Returns the gradient's norm."""
        grads = [w.grad for w in self.weights.values() if w.grad is not None]
        norm = get_total_norm(grads).item()
        self.clip_gradients()
        if self.is_regularized:
            for name, w in self.weights.items():
                w.grad += self.find_decay(name) * (
                    w.sign() if self.decay == "l1" else w
                )
        self.inner.step()
        self.inner.zero_grad()
        return norm
