"""The updates and the schedules that PyTorch lacks, written as they are defined."""

from collections import defaultdict

import torch


class Formula(torch.optim.Optimizer):
    """A subclass's `update` gives a weight's next value. State starts at zero."""

    def __init__(self, groups, lr, **numbers):
        super().__init__(groups, {"lr": lr})
        self.__dict__ |= numbers
        self.t = 0

    @torch.no_grad()
    def step(self):
        self.t += 1
        for group in self.param_groups:
            for w in group["params"]:
                state = self.state.setdefault(w, defaultdict(w.new_zeros(()).clone))
                w.copy_(
                    self.update(w, w.grad, state, group["lr"], group["weight_decay"])
                )


def average(state, name, x, kept):
    state[name] = kept * state[name] + (1 - kept) * x
    return state[name]


class TensorFlowAdamW(Formula):
    def update(self, w, g, state, lr, decay):
        beta1, beta2 = self.betas
        m, v = average(state, "m", g, beta1), average(state, "v", g**2, beta2)
        correction = (1 - beta2**self.t) ** 0.5 / (1 - beta1**self.t)
        return w - lr * (decay * w + correction * m / (v.sqrt() + self.eps))


class Lamb(Formula):
    def update(self, w, g, state, lr, decay):
        beta1, beta2 = self.betas
        m = average(state, "m", g, beta1) / (1 - beta1**self.t)
        v = average(state, "v", g**2, beta2) / (1 - beta2**self.t)
        u = m / (v.sqrt() + self.eps) + decay * w
        if w.dim() > 1 and w.norm() > 0 and u.norm() > 0:
            u = u * w.norm() / u.norm()
        return w - lr * u


class DecayedAdagrad(Formula):
    def update(self, w, g, state, lr, decay):
        a = average(state, "a", g**2, self.rho)
        return w - lr * (decay * w + g / (a.sqrt() + self.eps))


class RMSProp(Formula):
    """PyTorch's has epsilon outside the root, and the rate outside the velocity."""

    def update(self, w, g, state, lr, decay):
        a = average(state, "a", g**2, self.rho)
        if self.centered:
            a = a - average(state, "mean", g, self.rho) ** 2
        state["u"] = self.momentum * state["u"] + lr * g / (a + self.eps).sqrt()
        return w - lr * decay * w - state["u"]


class Ftrl(Formula):
    def update(self, w, g, state, lr, _):
        if lr == 0:
            return w
        l1, l2 = self.l1 + 1e-10, self.l2 + 1e-10
        old, new = state["a"] ** -self.power, (state["a"] + g**2) ** -self.power
        state["a"] = state["a"] + g**2
        z = state["z"] = state["z"] + g - w * (new - old) / lr
        return torch.where(z.abs() > l1, (l1 * z.sign() - z) / (new / lr + 2 * l2), 0)


def model_garden(optimizer, warmup_steps, steps, end_share):
    def share(step):
        if step < warmup_steps:
            return step / warmup_steps
        return end_share + (1 - end_share) * (1 - step / steps)

    return torch.optim.lr_scheduler.LambdaLR(optimizer, share)


def mindspore(t, width, warmup=8000, decay_start=16000, c=1.0, floor=0.0):
    """The rate of step `t`, counted from 1."""
    age = max(warmup, t - max(decay_start, warmup) + warmup)
    rate = c * width**-0.5 * min(1, t / warmup) / age**0.5
    return max(floor, rate) if t > warmup else rate
