"""PyTorch modules as people write them, and ten steps of each on both sides."""

import copy
import math

import pytest
import torch
from torch import nn
from torch.nn import functional as F  # noqa: N812

import cogway

VOCABULARY, WIDTH, LONGEST = 37, 16, 12
# Batch sizes and lengths, from the least to the most.
SIZES = [
    (3, 7),
    (1, 12),
    (4, 2),
    (2, 9),
    (4, 12),
    (1, 1),
    (3, 4),
    (2, 3),
    (4, 5),
    (1, 6),
]
SGD = {"precision": "f32", "optimizer": "sgd", "clip_norm": 0, "schedule": "constant"}


def compile_module(module, example, lr=0.1, **options):
    options = SGD | {"batch_size": 4, "lr": lr, "quiet": True} | options
    return cogway.compile(module, example_inputs=example, **options)


def find_loss(module, batch):
    output = module(**batch) if isinstance(batch, dict) else module(*batch)
    return output[-1] if isinstance(output, tuple) else getattr(output, "loss", output)


def contest(module, batches, example=None, lr=0.1, **options):
    """One compile must give PyTorch's losses, and its update of each tensor."""
    before, peer = copy.deepcopy(module.state_dict()), copy.deepcopy(module)
    trainer = compile_module(module, example or batches[0], lr, **options)
    optimizer = torch.optim.SGD(peer.parameters(), lr)
    for batch in batches:
        optimizer.zero_grad()
        loss = find_loss(peer, batch)
        loss.backward()
        optimizer.step()
        assert trainer.step(batch)["loss"] == pytest.approx(loss.item(), rel=1e-4)

    module.load_state_dict(trainer.state_dict())
    wrong = {}
    for name, wanted in peer.state_dict().items():
        found, update = (
            module.state_dict()[name],
            (wanted.double() - before[name].double()),
        )
        if torch.equal(found, wanted):
            continue
        # The weights are rounded, and a key's bias has a gradient of rounding alone.
        slack = 1e-6 * (wanted.double().norm() + 0.1)
        error = (found.double() - wanted.double()).norm()
        if not error <= 1e-3 * update.norm() + slack:
            wrong[name] = float(error / update.norm())
    assert not wrong
    return trainer


def draw_ids(size, length):
    return torch.randint(1, VOCABULARY, (size, length))


def draw_padding(size, length):
    """True for the real tokens, of which each example has at least one."""
    return torch.arange(length) < torch.randint(1, length + 1, (size, 1))


class Function(nn.Module):
    """A module from `loss(self, *inputs)` and its members."""

    def __init__(self, loss, **members):
        super().__init__()
        self.loss = loss
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, *inputs):
        return self.loss(self, *inputs)


class Block(nn.Module):
    """Attention, the norm and the activation are all spelt out."""

    def __init__(self, rate):
        super().__init__()
        self.gain = nn.Parameter(torch.rand(WIDTH) + 0.5)
        self.norm = nn.LayerNorm(WIDTH, bias=False)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, 24), nn.Linear(24, WIDTH)
        self.drop = nn.Dropout(rate)
        self.register_buffer("bias", torch.ones(1, 1, LONGEST, LONGEST).tril())

    def forward(self, x):
        size, length, width = x.size()
        q, k, v = (
            t.view(size, length, 2, width // 2).transpose(1, 2)
            for t in self.qkv(self.norm(x)).split(width, dim=2)
        )
        scores = (q @ k.transpose(-2, -1)) * (1.0 / math.sqrt(k.size(-1)))
        scores = scores.masked_fill(self.bias[:, :, :length, :length] == 0, -math.inf)
        y = self.drop(F.softmax(scores, dim=-1)) @ v
        x = x + self.drop(self.out(y.transpose(1, 2).contiguous().view(x.shape)))
        h = self.up(
            self.gain * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-5))
        )
        h = 0.5 * h * (1 + torch.tanh(math.sqrt(2 / math.pi) * (h + 0.044715 * h**3)))
        return x + self.down(h)


class SmallGPT(nn.Module):
    def __init__(self, rate=0.0):
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, WIDTH)
        self.positions = nn.Embedding(LONGEST, WIDTH)
        self.blocks = nn.ModuleList(Block(rate) for _ in range(2))
        self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)
        self.tokens.weight = self.head.weight

    def forward(self, ids, targets=None):
        assert ids.size(1) <= LONGEST
        x = self.tokens(ids) + self.positions(torch.arange(ids.size(1)))
        for block in self.blocks:
            x = block(x)
        logits = self.head(x)
        flat = logits.view(-1, logits.size(-1))
        return logits, F.cross_entropy(flat, targets.view(-1), ignore_index=-1)

    @staticmethod
    def draw(size, length):
        targets = draw_ids(size, length).masked_fill(~draw_padding(size, length), -1)
        return draw_ids(size, length), targets


class Tagger(nn.Module):
    """Padding is wherever an id is 0, and the layers take the length first."""

    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, WIDTH, padding_idx=0)
        self.register_buffer("waves", torch.randn(LONGEST, 1, WIDTH))
        layer = nn.TransformerEncoderLayer(WIDTH, 2, 24, dropout=0.0)
        self.encoder = nn.TransformerEncoder(layer, 1, enable_nested_tensor=False)
        self.pool = nn.MultiheadAttention(WIDTH, 4)
        self.head = nn.Linear(WIDTH, 5)
        self.encoder.layers[0].linear1.requires_grad_(False)

    def forward(self, ids, tags):
        x = self.tokens(ids.T) + self.waves[: ids.size(1)]
        future = nn.Transformer.generate_square_subsequent_mask(ids.size(1))
        x = self.encoder(x, mask=future < 0, src_key_padding_mask=ids == 0)
        x, _ = self.pool(x, x, x, attn_mask=future)
        return F.cross_entropy(self.head(x).permute(1, 2, 0), tags, label_smoothing=0.1)

    @staticmethod
    def draw(size, length):
        ids = draw_ids(size, length)
        ids[:, 1:] *= torch.rand(size, length - 1) < 0.7
        return {"ids": ids, "tags": torch.randint(5, (size, length))}


class VisionTransformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.patches = nn.Conv2d(3, WIDTH, 4, stride=4)
        self.token = nn.Parameter(torch.randn(1, 1, WIDTH))
        self.positions = nn.Parameter(torch.randn(1, 7, WIDTH))
        self.layer = nn.TransformerEncoderLayer(
            WIDTH, 2, 24, 0.0, "gelu", batch_first=True, norm_first=True
        )
        self.head = nn.Linear(WIDTH, 5)

    def forward(self, images, labels):
        x = self.patches(images).flatten(2).transpose(1, 2)
        x = torch.cat([self.token.expand(len(x), -1, -1), x], 1) + self.positions
        return F.cross_entropy(self.head(self.layer(x)[:, 0]), labels)

    @staticmethod
    def draw(size, _):
        return torch.randn(size, 3, 8, 12), torch.randint(5, (size,))


class Regressor(nn.Module):
    """Its penalty reads no example, so micro-batches must share it."""

    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(
            nn.Linear(6, 9), nn.ReLU(inplace=True), nn.Linear(9, 1)
        )

    def forward(self, x, y):
        penalty = self.net[0].weight.square().sum()
        return F.mse_loss(self.net(x).squeeze(-1), y) + 0.01 * penalty

    @staticmethod
    def draw(size, _):
        return torch.randn(size, 6), torch.randn(size)
