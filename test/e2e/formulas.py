"""The updates and the schedule that PyTorch lacks, written as they are defined."""

import torch

BETA1, BETA2 = 0.9, 0.999


class MomentOptimizer(torch.optim.Optimizer):
    """Keeps Adam's moments, for a subclass's `update`."""

    def __init__(self, groups, lr, epsilon):
        super().__init__(groups, {"lr": lr})
        self.epsilon = epsilon
        self.t = 0

    @torch.no_grad()
    def step(self):
        self.t += 1
        for group in self.param_groups:
            for w in group["params"]:
                state = self.state[w]
                m = state["m"] = BETA1 * state.get("m", 0) + (1 - BETA1) * w.grad
                v = state["v"] = BETA2 * state.get("v", 0) + (1 - BETA2) * w.grad**2
                w -= group["lr"] * self.update(w, m, v, group["weight_decay"])


class TensorFlowAdamW(MomentOptimizer):
    def update(self, w, m, v, decay):
        correction = (1 - BETA2**self.t) ** 0.5 / (1 - BETA1**self.t)
        return decay * w + correction * m / (v.sqrt() + self.epsilon)


class Lamb(MomentOptimizer):
    def update(self, w, m, v, decay):
        m, v = m / (1 - BETA1**self.t), v / (1 - BETA2**self.t)
        u = m / (v.sqrt() + self.epsilon) + decay * w
        if w.dim() > 1 and w.norm() > 0 and u.norm() > 0:
            return u * w.norm() / u.norm()
        return u


def model_garden(optimizer, warmup_steps, steps, end_share):
    def share(step):
        if step < warmup_steps:
            return step / warmup_steps
        return end_share + (1 - end_share) * (1 - step / steps)

    return torch.optim.lr_scheduler.LambdaLR(optimizer, share)
