"""Norms, softmax, dropout and other random draws."""

import math
from collections.abc import Sequence

import numpy as np

from . import formulas as f
from . import graph, indexing
from .formulas import Operand
from .graph import Node, UnsupportedError, like
from .layout import Rows, Tensor, dense, expand, move, reshape, wrap
from .sizes import BATCH, Size, divide, product


def _normalize(
    op: str,
    x: Tensor,
    shape: Sequence[Size],
    affine: Sequence[Tensor | None],
    epsilon: float,
) -> Tensor:
    rows, width = Rows(x, len(shape)), [product(shape)]
    vectors = [
        dense(given, width) if given else graph.constant(absent, width, "f32")
        for given, absent in zip(affine, (1, 0), strict=False)
    ]
    node = rows.take(x)
    return rows.give(like(node, op, node, *vectors, epsilon=float(epsilon)), shape)


def layer_norm(
    x: Tensor,
    shape: Sequence[Size],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    return _normalize("layer_norm", x, shape, [weight, bias], eps)


def rms_norm(
    x: Tensor,
    shape: Sequence[Size],
    weight: Tensor | None = None,
    eps: float | None = None,
) -> Tensor:
    eps = float(np.finfo(np.float32).eps) if eps is None else eps
    return _normalize("rms_norm", x, shape, [weight], eps)


def _per_channel(x: Tensor, vector: Tensor) -> Tensor:
    return reshape(vector, [product(vector.shape), *[1] * (x.rank - 2)])


def _scale_channels(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    x = f.mul(x, _per_channel(x, weight)) if weight else x
    return f.add(x, _per_channel(x, bias)) if bias else x


def group_norm(
    x: Tensor,
    groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    grouped = reshape(x, [x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]])
    x = reshape(layer_norm(grouped, grouped.shape[2:], eps=eps), x.shape)
    return _scale_channels(x, weight, bias)


def channel_norm(
    is_per_example: bool,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    uses_input: bool,
    _momentum: float,
    eps: float,
) -> Tensor:
    """Instance norm, or batch norm."""
    if running_mean and running_variance:
        if uses_input:
            raise UnsupportedError(
                "in training mode, since it changes its running statistics. Call "
                ".eval() on the layer, or make it with track_running_stats=False"
            )
        mean, variance = (_per_channel(x, t) for t in (running_mean, running_variance))
    else:
        dims = [*([] if is_per_example else [0]), *range(2, x.rank)]
        mean, variance = f.mean(x, dims, True), f.variance(x, dims, 0, True)
    x = f.div(f.sub(x, mean), f.sqrt(f.add(variance, eps)))
    return _scale_channels(x, weight, bias)


def prelu(x: Tensor, slopes: Tensor) -> Tensor:
    return f.where(f.compare(">", x, 0), x, f.mul(x, _per_channel(x, slopes)))


def softmax(x: Tensor, dim: int, _half_to_float: bool = False) -> Tensor:
    x = move(f.cast(x, "f32"), dim, -1)
    rows = Rows(x, 1)
    node = rows.take(x)
    result = rows.give(like(node, "softmax", node), x.shape[-1:])
    return move(result.made_by("softmax", x), -1, dim)


def log_softmax(x: Tensor, dim: int, _half_to_float: bool = False) -> Tensor:
    shifted = f.sub(x, f.detach(f.amax(x, dim, keepdim=True)))
    result = f.sub(shifted, f.log(f.total(f.exp(shifted), dim, keepdim=True)))
    return result.made_by("log_softmax", x, detail=dim % x.rank)


def row_keys(sizes: Sequence[Size]) -> Node:
    """A random key for each row, from its example's key and its place in that."""
    keys, count = wrap(graph.runtime_input("row_keys")), product(sizes)
    dim = next((d for d, size in enumerate(sizes) if divide(size, BATCH)), None)
    if dim is None:
        # What all examples share draws from the first of them.
        keys, shape = indexing.index_select(keys, 0, f.scalar(0)), [1, 1, count]
    else:
        after = [divide(sizes[dim], BATCH), *sizes[dim + 1 :]]
        shape = [product(sizes[:dim]), BATCH, product(after)]
    keys = reshape(keys, [keys.shape[0], 1])
    for dim in (0, 2):
        if shape[dim] != 1:
            keys = f.pointwise("hash", keys, indexing.positions(shape, dim))
    return dense(expand(keys, shape), [count])


def dropout(x: Tensor, rate: float, train: bool | None = True) -> Tensor:
    if rate == 0 or train is False:
        return x
    if rate == 1:
        return f.mul(x, 0)
    rows = Rows(x, int(x.rank > 1 and divide(x.shape[-1], BATCH) is None))
    node, stream = rows.take(x), next(graph.current().streams)
    node = like(
        node, "dropout", node, row_keys(rows.stored), rate=float(rate), stream=stream
    )
    return rows.give(node, x.shape[len(rows.shape) :]).made_by(
        "dropout", x, detail=rate
    )


def channel_dropout(x: Tensor, rate: float, train: bool) -> Tensor:
    ones = indexing.full([*x.shape[:2], *[1] * (x.rank - 2)], 1.0)
    return f.mul(x, dropout(ones, rate, train))


def uniform(shape: Sequence[Size], low: Operand = 0, high: Operand = 1) -> Tensor:
    state = graph.current()
    state.drawn_at = state.place
    stream = graph.make("stream", (), [], "i32", stream=next(state.streams))
    bits = f.pointwise("hash", wrap(row_keys(shape), shape), wrap(stream))
    share = f.clamp(f.add(f.mul(bits, 2.0**-32), 0.5), 2.0**-25, 1 - 2.0**-24)
    return f.add(f.mul(share, f.sub(high, low)), low)


def normal(shape: Sequence[Size], mean: Operand = 0, deviation: Operand = 1) -> Tensor:
    radius = f.sqrt(f.mul(f.log(uniform(shape)), -2))
    draw = f.mul(radius, f.cos(uniform(shape, 0, 2 * math.pi)))
    return f.add(f.mul(draw, deviation), mean)


def bernoulli(x: Tensor, chance: Operand | None = None) -> Tensor:
    return f.compare("<", uniform(x.shape), x if chance is None else chance)
