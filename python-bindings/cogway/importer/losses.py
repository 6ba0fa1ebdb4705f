"""Loss functions."""

from collections.abc import Callable
from typing import Any

from . import formulas as f
from . import graph, indexing, layers
from .graph import Node
from .layout import Origin, Rows, Tensor, move, reshape, unsqueeze
from .sizes import divide, product

# PyTorch's numbers for a `reduction`.
_NONE, _MEAN = 0, 1
_IGNORED = -100


def _reduce(losses: Tensor, reduction: int) -> Tensor:
    if reduction == _NONE:
        return losses
    return f.mean(losses) if reduction == _MEAN else f.total(losses)


def _cut_before_projecting(logits: Node) -> Node:
    """Moves a slice of whole rows, as in `logits[:, :-1]`, before their linear layer.

    Nothing then stands between that and the loss, so the two can run in chunks.
    """
    part = graph.strip(logits, "reshape")
    layer = graph.strip(part.operands[0], "reshape") if part.op == "slice" else part
    if part.op != "slice" or layer.op != "linear" or layer.shape[1] != logits.shape[1]:
        return logits
    (whole,), dim = part.operands, part.attributes["dim"]
    x, *weights = layer.operands
    unit = divide(product(whole.shape[dim + 1 :]), layer.shape[1])
    if unit is None:
        return logits
    x = graph.reshape(x, [*whole.shape[: dim + 1], unit * x.shape[1]])
    x = graph.cut(x, dim, part.attributes["start"], part.shape[dim])
    x = graph.reshape(x, [logits.shape[0], layer.operands[0].shape[1]])
    return graph.like(logits, "linear", x, *weights, **layer.attributes)


def _score_labels(
    logits: Tensor, labels: Tensor, ignored: int, smoothing: float
) -> Tensor:
    """The composite, for classes in the last dimension."""
    if ignored != _IGNORED:
        labels = f.where(f.compare("==", labels, ignored), _IGNORED, labels)
    rows = Rows(logits, 1)
    operands = _cut_before_projecting(rows.take(logits)), rows.take(labels)
    smoothed = float(smoothing) or None
    node = graph.make(
        "cross_entropy", operands, [rows.count], "f32", smoothing=smoothed
    )
    return rows.give(node, [])


def _reduce_labelled(
    score: Callable[[Tensor], Tensor],
    x: Tensor,
    labels: Tensor,
    weight: Tensor | None,
    reduction: int,
    ignored: int,
) -> Tensor:
    """`score` takes each label's share in the mean, and gives its loss."""
    indexing.check_range(labels, x.shape[-1], ignored)
    shares = f.compare("!=", labels, ignored)
    if weight:
        shares = f.where(
            shares, indexing.embedding(weight, f.where(shares, labels, 0)), 0
        )
    losses = score(shares)
    if reduction != _MEAN:
        return _reduce(losses, reduction)
    # With no label to score, the loss is 0, where PyTorch's is NaN.
    count = f.total(f.cast(shares, "f32"))
    return f.div(
        f.total(losses), f.where(count, count, 1) if weight else f.clamp(count, 1)
    )


def _classes_last(x: Tensor) -> Tensor:
    return move(x, min(1, x.rank - 1), -1)


def cross_entropy(
    logits: Tensor,
    labels: Tensor,
    weight: Tensor | None = None,
    reduction: int = _MEAN,
    ignored: int = _IGNORED,
    smoothing: float = 0,
) -> Tensor:
    logits = _classes_last(logits)
    classes = logits.shape[-1]

    def add_up(shares: f.Operand) -> Tensor:
        terms = f.mul(layers.log_softmax(logits, -1), shares)
        return f.neg(f.total(f.mul(terms, weight) if weight else terms, -1))

    if labels.element == "f32":
        shares = f.add(
            f.mul(_classes_last(labels), 1 - smoothing), f.div(smoothing, classes)
        )
        return _reduce(add_up(shares), reduction)

    def score(shares: Tensor) -> Tensor:
        if not weight:
            return _score_labels(logits, labels, ignored, smoothing)
        own = f.mul(
            _score_labels(logits, labels, ignored, 0), f.mul(shares, 1 - smoothing)
        )
        if not smoothing:
            return own
        others = add_up(f.div(smoothing, classes))
        return f.add(own, f.where(f.compare("!=", labels, ignored), others, 0))

    return _reduce_labelled(score, logits, labels, weight, reduction, ignored)


def _find_logits(x: Tensor) -> Tensor | None:
    """What `x` is the log-softmax of, over its classes."""
    origin = x.origin
    if isinstance(origin, Origin):
        is_found = origin.op == "log_softmax" and origin.detail == min(1, x.rank - 1)
        return origin.operands[0] if is_found else None
    if origin and origin.is_reshape and x.rank == 2:
        inner = origin.parent.origin
        if isinstance(inner, Origin) and inner.op == "log_softmax":
            (logits,) = inner.operands
            if inner.detail == logits.rank - 1 and logits.shape[-1] == x.shape[1]:
                return reshape(logits, x.shape)
    return None


def nll_loss(
    x: Tensor,
    labels: Tensor,
    weight: Tensor | None = None,
    reduction: int = _MEAN,
    ignored: int = _IGNORED,
) -> Tensor:
    if logits := _find_logits(x):
        return cross_entropy(logits, labels, weight, reduction, ignored)
    x = _classes_last(x)

    def score(shares: Tensor) -> Tensor:
        is_scored = f.compare("!=", labels, ignored)
        picked = indexing.gather(x, -1, unsqueeze(f.where(is_scored, labels, 0), -1))
        return f.where(
            is_scored, f.neg(f.mul(reshape(picked, labels.shape), shares)), 0
        )

    return _reduce_labelled(score, x, labels, weight, reduction, ignored)


def of_difference(formula: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def loss(x: Tensor, target: Tensor, reduction: int = _MEAN, *more: Any) -> Tensor:
        return _reduce(formula(f.sub(x, target), *more), reduction)

    return loss


def huber(error: Tensor, delta: float = 1) -> Tensor:
    size = f.absolute(error)
    outer = f.mul(f.sub(size, delta / 2), delta)
    return f.where(f.compare("<", size, delta), f.mul(f.mul(error, error), 0.5), outer)


def smooth_l1(error: Tensor, beta: float = 1) -> Tensor:
    return f.div(huber(error, beta), beta) if beta else f.absolute(error)


def binary_cross_entropy(
    x: Tensor, target: Tensor, weight: Tensor | None = None, reduction: int = _MEAN
) -> Tensor:
    def log(p: Tensor) -> Tensor:
        is_zero = f.compare("==", p, 0)
        return f.where(is_zero, -100, f.log(f.where(is_zero, 1, p)))

    losses = f.sub(f.mul(f.sub(target, 1), log(f.sub(1, x))), f.mul(target, log(x)))
    return _reduce(f.mul(losses, weight) if weight else losses, reduction)


def binary_cross_entropy_with_logits(
    x: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    positive_weight: Tensor | None = None,
    reduction: int = _MEAN,
) -> Tensor:
    hits = f.mul(target, positive_weight) if positive_weight else target
    losses = f.add(
        f.mul(hits, f.softplus(f.neg(x))), f.mul(f.sub(1, target), f.softplus(x))
    )
    return _reduce(f.mul(losses, weight) if weight else losses, reduction)


def kl_div(
    x: Tensor, target: Tensor, reduction: int = _MEAN, log_target: bool = False
) -> Tensor:
    if log_target:
        return _reduce(f.mul(f.exp(target), f.sub(target, x)), reduction)
    logs = f.log(f.where(f.compare("==", target, 0), 1, target))
    return _reduce(f.mul(target, f.sub(logs, x)), reduction)
