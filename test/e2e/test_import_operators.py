"""Each operator's value and gradient, against PyTorch's.

A case is a function of `x`, which is `[B, S, 6]`, and `ids`, which is `[B, S]` and
below 6. It has a weight of its own, so that a wrong gradient names it.
"""

import math

import pytest
import torch
from torch import nn
from torch.nn import functional as F  # noqa: N812

from modules import contest

MATRIX = torch.linspace(-1, 1, 36).view(6, 6).sin()
KERNEL = torch.linspace(-9, 9, 72).view(4, 2, 3, 3).cos()
SHARES = torch.linspace(0.5, 2, 6)


def write_in_place(x, ids):
    y = x * 0
    view = y[..., 1:4]
    y[..., ::2] = x[..., :3]
    view += x[..., 3:]
    y[:, 0].mul_(2)
    y[ids == 0] = 1.0
    return y + view.sum(-1, keepdim=True)


def hold_constant(x, _):
    with torch.no_grad():
        y = x * 2
    return x * y + x.detach().cos()


def write_without_gradient(x, _):
    y = x * 2
    with torch.no_grad():
        y[..., 1:3].clamp_(-1, 1)
    return y * x


def image(x):
    return torch.cat([x.mean(1), x[:, 0], x[:, -1].tanh()] * 2, 1).view(-1, 2, 3, 6)


POINTWISE = {
    "power": lambda x, _: x**3 + x.abs() ** 1.7 + 2**x + (x * x + 1) ** -0.5,
    "logs": lambda x, _: x.square().log1p() + x.expm1() + x.exp2() + (x * x + 1).log2(),
    "waves": lambda x, _: x.sin() + x.cosh() + x.sinh() + x.erf() + x.tanh().tan(),
    "rounding": lambda x, _: (
        x * (x.floor() + 2 * x.ceil() + 3 * x.round() + 5 * x.trunc())
    ),
    "clamps": lambda x, _: (
        x.clamp(-0.5, 0.7) + torch.maximum(x, x) + torch.minimum(x, -x)
    ),
    "integers": lambda x, i: (
        x * ((i - 3) // 2 + (i - 3) % 4 + (i - 3).fmod(2))[..., None]
    ),
    "logic": lambda x, _: x * ((x > 0) & ~(x > 1) | (x < -1) ^ (x != x)),
    "rectifiers": lambda x, _: F.leaky_relu(x) + F.elu(x) + F.relu6(x * 5) + F.selu(x),
    "gates": lambda x, _: (
        F.mish(x) + F.hardswish(x * 3) + F.logsigmoid(x) + F.softplus(x, 2)
    ),
    "spelt_gelu": lambda x, _: x * 0.5 * (1 + torch.erf(x / math.sqrt(2))),
    "quick_gelu": lambda x, _: x * torch.sigmoid(1.702 * x),
    "decomposed": lambda x, _: F.glu(x) + F.softsign(x)[..., :3] + F.celu(x)[..., 3:],
    "sizes": lambda x, _: x * x.shape[1] ** -0.5 + x * x.shape[0] / x.numel(),
    "in_place": write_in_place,
    "no_grad": hold_constant,
    "write_without_gradient": write_without_gradient,
    "power_of_zero": lambda x, _: x.relu() ** 1.5,
    "integer_power": lambda x, i: x * (2 ** (i + 12) % 7 + (-1) ** i)[..., None],
}

REDUCTIONS = {
    "moments": lambda x, _: (
        x.var(-1) + x.std(-1, correction=0) + x.mean((1, 2))[:, None]
    ),
    "extremes": lambda x, _: x.amax(1) + x.min(1).values + x.argmax(1) * x[:, 0],
    "norms": lambda x, _: F.normalize(x, dim=1) + x.norm(1, -1, True),
    "softmax": lambda x, _: x.softmax(1) + x.log_softmax(-1) + x.logsumexp(-1, True),
    "cumsum": lambda x, i: x.cumsum(1) * i.cumsum(1)[..., None],
    "any": lambda x, _: x * (x > 1).any(-1, True) + x * (x > -1).all(1, True),
    "topk": lambda x, _: x.topk(2).values * x.topk(2, largest=False).indices,
    "spelt_layer_norm": lambda x, _: (
        SHARES * ((x - x.mean(-1, True)) / (x.var(-1, False, True) + 1e-5).sqrt())
        + SHARES
    ),
    "rms_norm": lambda x, _: F.rms_norm(x.unflatten(-1, (2, 3)), [3], eps=1e-3),
    "einsum": lambda x, _: torch.einsum("...si,ij,...tj->...st", x, MATRIX, x.tanh()),
    "vectors": lambda x, _: x @ SHARES + SHARES @ x.mT,
    "cosine": lambda x, _: F.cosine_similarity(x, x.cos(), -1),
}

MOVES = {
    "slices": lambda x, _: x[:, 1:, 1::2] * x[:, :-1, :3],
    "joins": lambda x, _: torch.stack([torch.cat([x, x[:, :1] * 2], 1)] * 2, 2),
    "pads": lambda x, _: F.pad(F.pad(x, (2, -1, 1, 0), value=2.0), (2, 1), "reflect"),
    "orders": lambda x, _: x.flip(1) + x.roll((1, 2), (1, 2)) * 2 + x.tril(1),
    "repeats": lambda x, _: x.repeat(1, 1, 2) + x.repeat_interleave(2, -1) * 3,
    "regroups": lambda x, _: (
        x.unflatten(-1, (2, 3)).mT.reshape(x.shape).unflatten(-1, (2, 3))
    ),
    "gather": lambda x, i: (
        x.gather(-1, torch.stack([i, 5 - i], -1)) + x.gather(-1, i[..., None])
    ),
    "last": lambda x, i: x[torch.arange(x.shape[0]), (i > 2).sum(1) - 1],
    "columns": lambda x, _: x[..., [4, -1, 0]],
    "scatter": lambda x, i: x.scatter(-1, i[..., None], 2.0).scatter_add(
        -1, 5 - i[..., None], x[..., :1]
    ),
    "one_hot": lambda x, i: x * F.one_hot(i, 6),
    "conv1d": lambda x, _: F.conv1d(
        x.mT, KERNEL.view(4, 6, 3), SHARES[:4], padding="same"
    ),
    "conv2d": lambda x, _: F.conv2d(image(x), KERNEL, None, (1, 2), 1),
    "grouped": lambda x, _: F.conv2d(
        image(x), KERNEL[:, :1, :2], None, 1, (0, 1), (1, 2), 2
    ),
    "pools": lambda x, _: (
        F.max_pool2d(image(x), 3, 2, 1) + F.avg_pool2d(image(x), 3, 2, 1, False, False)
    ),
    "adaptive": lambda x, _: F.adaptive_avg_pool2d(image(x), (1, 4)),
    "channel_norms": lambda x, _: (
        F.group_norm(image(x), 2, SHARES[:2])
        + F.batch_norm(image(x), SHARES[:2], SHARES[2:4])
    ),
}

LOSSES = {
    "weighted": lambda x, i: F.cross_entropy(
        x.mT, i, SHARES, ignore_index=2, label_smoothing=0.2
    ),
    "soft": lambda x, _: F.cross_entropy(
        x[:, 0], x[:, -1].softmax(-1), label_smoothing=0.1
    ),
    "nll": lambda x, i: (
        F.nll_loss(x.mT, i, reduction="none")
        + F.nll_loss(x.log_softmax(-1).view(-1, 6), i.view(-1), reduction="sum")
    ),
    "robust": lambda x, _: (
        F.l1_loss(x, x.cos()) + F.smooth_l1_loss(x, x.cos(), beta=0.5)
    ),
    "binary": lambda x, _: (
        F.binary_cross_entropy(x.sigmoid(), (x > 0.5).float())
        + F.binary_cross_entropy_with_logits(x, (x < 0.5).float(), pos_weight=SHARES)
    ),
    "kl": lambda x, _: F.kl_div(
        x.log_softmax(-1), x.cos().softmax(-1), reduction="batchmean"
    ),
    "batch_norm": lambda x, _: F.batch_norm(x.mT, None, None, training=True),
}


class Cases(nn.Module):
    def __init__(self, cases):
        super().__init__()
        self.cases = cases
        self.scales = nn.ParameterDict({f"of_{n}": torch.rand(6) + 0.5 for n in cases})

    def forward(self, x, ids):
        loss = 0
        for name, case in self.cases.items():
            y = case(x * self.scales[f"of_{name}"], ids)
            # Each place counts differently, so that a wrong order shows.
            for dim in range(1, y.ndim):
                y = y + 0.3 * dim * torch.arange(y.shape[dim]).view(
                    -1, *[1] * (y.ndim - dim - 1)
                )
            loss = loss + (y.sin() + 2).mean()
        return loss


@pytest.mark.parametrize(
    ("cases", "micro_batch_size"),
    [(POINTWISE, 2), (REDUCTIONS, 2), (MOVES, 2), (LOSSES, None)],
    ids=["pointwise", "reductions", "moves", "losses"],
)
def test_operators_match_pytorch(cases, micro_batch_size):
    torch.manual_seed(0)
    batches = [(torch.randn(*s, 6), torch.randint(6, s)) for s in [(3, 5), (1, 7)]]
    contest(
        Cases(cases), batches, lr=0.01, max_length=8, micro_batch_size=micro_batch_size
    )
