"""Attention, whether it is one operator or spelt out."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from . import formulas as f
from . import graph, indexing, layers, layout, masks, products
from .evaluation import can_evaluate
from .graph import Node
from .layout import Origin, Tensor, View, dense, expand, permute, reshape, transpose
from .masks import Mask
from .sizes import Size, product


class _Scores(NamedTuple):
    query: Tensor
    key: Tensor
    scale: float
    mask: Mask


def _split_heads(x: Tensor) -> tuple[Size, int]:
    """The examples and the heads among the leading dimensions of `x`."""
    sizes = [axis.size for dim in x.dims[:-2] for axis in dim]
    if x.rank > 3:
        sizes = [product(x.shape[:-3]), x.shape[-3]]
    heads = 1
    while len(sizes) > 1 and isinstance(sizes[-1], int):
        heads *= sizes.pop()
    return product(sizes), heads


def _drop_repeated_heads(key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
    """Finds the groups of heads that share a key and a value."""
    runs = [layout.coalesce(x.dims[1]) for x in (key, value)]
    if not all(run and run[-1] == runs[0][-1] and run[-1].stride == 0 for run in runs):
        return key, value
    key, value = (
        Tensor(x.node, (x.dims[0], tuple(run[:-1]), *x.dims[2:]))
        for x, run in zip((key, value), runs, strict=True)
    )
    return key, value


def _sees_some_key(shown: Tensor, is_causal: bool) -> bool:
    """Arranges that no batch has a query without keys, unless the example has."""
    seen = layout.select(shown, 1, 0) if is_causal else f.cast(f.total(shown, 1), "i1")
    if not can_evaluate(seen.node) or not masks.holds_for_example(seen.node):
        return False
    graph.current().require(
        seen.node,
        "the mask hides every key from some query, as padding on the left does. To "
        "compute that as PyTorch does, give example_inputs that have such a mask",
    )
    return True


def _segments(examples: Size, length: Size) -> Node:
    sizes = (examples, product([examples, length]), length)
    return graph.make("even_segments", (), [examples + 1], "i32", _sizes=sizes)


def _fuse(
    scores: _Scores, value: Tensor, rate: float, lead: Sequence[Size]
) -> Tensor | None:
    """None if the kernel cannot do it. `lead` is the result's leading shape."""
    size = value.shape[-1]
    if (
        not lead
        or not isinstance(size, int)
        or size != scores.query.shape[-1]
        or rate == 1
    ):
        return None
    examples, heads = _split_heads(scores.query)

    def by_head(x: Tensor) -> Tensor:
        return reshape(x, [examples, heads, *x.shape[-2:]])

    found = masks.classify([by_head(term) for term in scores.mask.terms])
    if not found:
        return None
    is_causal, shown = found
    if shown and scores.mask.is_finite and not _sees_some_key(shown, is_causal):
        return None

    query = by_head(scores.query)
    key, value = _drop_repeated_heads(by_head(scores.key), by_head(value))
    queries, keys = query.shape[2], key.shape[2]
    operands = [
        dense(permute(x, [0, 2, 1, 3]), [examples * x.shape[2], x.shape[1] * size])
        for x in (query, key, value)
    ]
    operands += [_segments(examples, queries), _segments(examples, keys)]
    operands += [dense(shown, [examples * keys])] if shown else []
    operands += [layers.row_keys([examples, queries])] if rate else []
    node = graph.like(
        operands[0],
        "attention",
        *operands,
        heads=heads,
        causal=is_causal,
        scale=float(scores.scale),
        rate=float(rate) or None,
        stream=next(graph.current().streams) if rate else None,
    )
    result = permute(layout.wrap(node, [examples, queries, heads, size]), [0, 2, 1, 3])
    return reshape(result, [*lead, queries, size])


def scaled_dot_product(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | Tensor | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    if enable_gqa:
        key, value = (
            indexing.repeat_interleave(x, query.shape[-3] // x.shape[-3], -3)
            for x in (key, value)
        )
    if scale is None and isinstance(query.shape[-1], int):
        scale = query.shape[-1] ** -0.5
    if not isinstance(scale, int | float):
        query, scale = f.mul(query, scale or f.power(query.shape[-1], -0.5)), 1
    lead = layout.common_shape(*(x.shape[:-2] for x in (query, key, value)))
    query, key, value = (expand(x, [*lead, *x.shape[-2:]]) for x in (query, key, value))
    shape = [*lead, query.shape[-2], key.shape[-2]]
    given = [expand(attn_mask, shape)] if attn_mask else []
    if is_causal:
        given.append(f.compare(">=", *(indexing.positions(shape, d) for d in (-2, -1))))
    biases = [f.where(x, 0.0, -math.inf) if x.element == "i1" else x for x in given]

    mask: Mask | None = Mask()
    for x in given:
        more = masks.from_booleans(x) if x.element == "i1" else masks.from_bias(x)
        mask = mask and more and mask & more
    if mask and (
        fused := _fuse(_Scores(query, key, scale, mask), value, dropout_p, lead)
    ):
        return fused
    scores = f.mul(products.matmul(query, transpose(key)), scale)
    for bias in biases:
        scores = f.add(scores, bias)
    return products.matmul(layers.dropout(layers.softmax(scores, -1), dropout_p), value)


def _find_origin(x: Tensor) -> Origin | None:
    """Looks through reshapes that leave each matrix as it is."""
    while isinstance(view := x.origin, View):
        if not view.is_reshape or view.parent.shape[-2:] != x.shape[-2:]:
            return None
        x = view.parent
    return view


def _find_scores(x: Tensor) -> _Scores | None:
    origin = _find_origin(x)
    if not origin:
        return None
    operands = origin.operands
    if origin.op == "matmul":
        return _Scores(operands[0], transpose(operands[1]), 1, Mask())
    if origin.op == "select" and (choice := masks.from_choice(*operands)):
        inner = _find_scores(choice[1])
        return inner and inner._replace(mask=inner.mask & choice[0])
    if origin.op not in ("add", "mul", "div"):
        return None
    for first, second in [operands, operands[::-1]][: 1 if origin.op == "div" else 2]:
        if not (inner := _find_scores(first)):
            continue
        if origin.op == "add":
            mask = masks.from_bias(second)
            return inner._replace(mask=inner.mask & mask) if mask else None
        factor = second.node.constant or 0
        if 0 < factor < math.inf and not inner.mask.is_finite:
            factor = factor if origin.op == "mul" else 1 / factor
            return inner._replace(scale=inner.scale * factor)
    return None


def matmul(x: Tensor, y: Tensor) -> Tensor:
    """A matrix product, which may be the last step of attention."""
    origin, rate = _find_origin(x), 0
    if origin and origin.op == "dropout":
        rate = origin.detail
        origin = _find_origin(origin.operands[0])
    lead = x.shape[:-2]
    if (
        origin
        and origin.op == "softmax"
        and y.rank > 2
        and layout.common_shape(lead, y.shape[:-2]) == lead
        and (scores := _find_scores(origin.operands[0]))
        and (fused := _fuse(scores, expand(y, [*lead, *y.shape[-2:]]), rate, lead))
    ):
        return fused
    return products.matmul(x, y)
