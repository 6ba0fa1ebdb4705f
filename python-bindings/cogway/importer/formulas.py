"""Arithmetic on tensors: pointwise ops and reductions."""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from . import graph, layout, patterns
from .graph import Element, Node, UnsupportedError
from .layout import Axis, Origin, Tensor, View, dense, expand, reshape, wrap
from .sizes import BATCH, Size, batch_degree, divide, magnitude, product, settle

Operand: TypeAlias = Tensor | float | Size
Dims: TypeAlias = int | Sequence[int] | None


def scalar(value: Operand, element: Element | None = None) -> Tensor:
    """`value` as a tensor, which has `element` if that is given."""
    if isinstance(value, Tensor):
        return cast(value, element or value.element)
    if isinstance(value := settle(value), int | float):
        return wrap(graph.constant(value, [], element or _element_of(value)))
    if batch_degree(value) == 0:
        return cast(wrap(graph.make("size", (), [], "i32", of=value)), element or "i32")
    # As a number, the batch size is that of all micro-batches together.
    times, rest = divmod(value, BATCH)
    examples = cast(wrap(graph.runtime_input("example_count")), element or "i32")
    return add(mul(examples, times), rest)


def _element_of(value: Operand) -> Element:
    if isinstance(value, Tensor):
        return value.element
    return (
        "i1"
        if isinstance(value, bool)
        else "f32"
        if isinstance(value, float)
        else "i32"
    )


def promote(*values: Operand, least: Element = "i32") -> list[Tensor]:
    ranks: list[Element] = ["i1", "i32", "f32"]
    element = max(least, *map(_element_of, values), key=ranks.index)
    return [scalar(value, element) for value in values]


def _refine(operands: Sequence[Tensor], dim: int) -> list[Size]:
    """Sizes that split one dimension wherever some operand's axes do."""
    spans = {
        product(axis.size for axis in x.dims[dim][start:])
        for x in operands
        for start in range(len(x.dims[dim]))
    }
    chain = [*sorted(spans, key=magnitude, reverse=True), 1]
    sizes = list(map(divide, chain, chain[1:]))
    return [chain[0]] if None in sizes else sizes


def _align(operands: Sequence[Tensor]) -> tuple[list[Size], list[Tensor]]:
    """Reshapes `operands` alike, so that each dimension is one axis."""
    sizes = [s for dim in range(operands[0].rank) for s in _refine(operands, dim)]
    split = [reshape(x, sizes) for x in operands]
    return sizes, [x if len(x.axes) == x.rank else wrap(dense(x)) for x in split]


def _merge_frame(
    operands: Sequence[Tensor], order: Sequence[int], joins: Callable[[int, int], bool]
) -> list[list[int]]:
    """Groups the axes in `order` into the dimensions of a kernel.

    They are those of the first operand's op, so that the two can fuse, and are
    finer only where another operand needs it.
    """
    kept = layout.strides_of(operands[0].node.shape)
    groups: list[list[int]] = []
    for dim in order:
        outer = groups[-1][-1] if groups else dim
        pairs = [(x.dims[outer][0], x.dims[dim][0]) for x in operands]
        if (
            groups
            and joins(outer, dim)
            and pairs[0][0].stride not in kept
            and all(len(layout.coalesce(pair)) == 1 for pair in pairs)
        ):
            groups[-1].append(dim)
        else:
            groups.append([dim])
    return groups


def _in_order(x: Tensor, order: Sequence[int], frame: Sequence[Size]) -> Node:
    return dense(Tensor(x.node, tuple(x.dims[dim] for dim in order)), frame)


def _from_order(node: Node, order: Sequence[int], sizes: dict[int, Size]) -> Tensor:
    """`node` has the axes in `order`, and repeats along the rest of `sizes`."""
    strides = layout.strides_of([sizes[dim] for dim in order])
    found = dict(zip(order, strides, strict=True))
    return Tensor(node, tuple((Axis(n, found.get(d, 0)),) for d, n in sizes.items()))


def pointwise(
    op: str, *operands: Tensor, element: Element | None = None, **attributes: Any
) -> Tensor:
    """Computes nothing twice along an axis where all operands repeat."""
    shape = layout.common_shape(*(x.shape for x in operands))
    operands = tuple(expand(x, shape) for x in operands)
    sizes, split = _align(operands)
    varying = [d for d in range(len(sizes)) if not all(x.repeats(d) for x in split)]
    by_weight = sorted(
        split, key=lambda x: (-magnitude(product(x.node.shape)), len(x.node.shape))
    )
    order = layout.stored_order([by_weight[0].dims[dim][0] for dim in varying])
    order = [varying[place] for place in order]
    groups = _merge_frame(by_weight, order, lambda *_: True)
    frame = [product(sizes[dim] for dim in group) for group in groups]
    nodes = [_in_order(x, order, frame) for x in split]
    node = graph.make(op, nodes, frame, element or nodes[-1].element, **attributes)
    name = attributes.get("relation", op)
    result = _from_order(patterns.simplify(node), order, dict(enumerate(sizes)))
    return reshape(result, shape).made_by(name, *operands, detail="pointwise")


def unfold(x: Tensor) -> Origin | None:
    """The pointwise op that gives `x`, with any views moved to its operands."""
    if not isinstance(x.origin, View):
        return x.origin if x.origin and x.origin.detail == "pointwise" else None
    origin = unfold(x.origin.parent)
    return origin and origin._replace(
        operands=tuple(map(x.origin.apply, origin.operands))
    )


def cast(x: Tensor, element: Element) -> Tensor:
    if x.element == element:
        return x
    if element == "i1":
        return compare("!=", x, 0)
    return pointwise("cast", x, element=element)


def unary(op: str, **attributes: Any) -> Callable[[Operand], Tensor]:
    return lambda x: pointwise(op, scalar(x, "f32"), **attributes)


exp, log, sqrt, tanh = unary("exp"), unary("log"), unary("sqrt"), unary("tanh")
sigmoid, sin, cos = unary("sigmoid"), unary("sin"), unary("cos")


def add(x: Operand, y: Operand, alpha: Operand = 1) -> Tensor:
    return pointwise("add", *promote(x, y if alpha == 1 else mul(y, alpha)))


def sub(x: Operand, y: Operand, alpha: Operand = 1) -> Tensor:
    return pointwise("sub", *promote(x, y if alpha == 1 else mul(y, alpha)))


def mul(x: Operand, y: Operand) -> Tensor:
    both = promote(x, y, least="i1")
    return pointwise("and" if both[0].element == "i1" else "mul", *both)


def div(x: Operand, y: Operand, rounding_mode: str | None = None) -> Tensor:
    ratio = pointwise("div", *promote(x, y, least="f32"))
    x, y = promote(x, y)
    if rounding_mode is None:
        return ratio
    if x.element == "f32":
        return floor(ratio) if rounding_mode == "floor" else trunc(ratio)
    # A second, small division makes up for the rounding of large integers.
    whole = cast(ratio, "i32")
    whole = add(whole, cast(floor(div(sub(x, mul(whole, y)), y)), "i32"))
    is_inexact = compare("!=", mul(whole, y), x)
    rounds_up = mul(is_inexact, compare("<", whole, 0))
    return whole if rounding_mode == "floor" else add(whole, rounds_up)


def neg(x: Operand) -> Tensor:
    (x,) = promote(x)
    return pointwise("neg", x) if x.element == "f32" else sub(0, x)


def compare(relation: str, x: Operand, y: Operand) -> Tensor:
    return pointwise("compare", *promote(x, y), element="i1", relation=relation)


def where(condition: Tensor, x: Operand, y: Operand) -> Tensor:
    return pointwise("select", cast(condition, "i1"), *promote(x, y))


def negate(x: Tensor) -> Tensor:
    x = cast(x, "i1")
    return compare("==", x, 0).made_by("not", x, detail="pointwise")


def both(x: Operand, y: Operand) -> Tensor:
    return mul(scalar(x, "i1"), scalar(y, "i1"))


def either(x: Operand, y: Operand) -> Tensor:
    return negate(both(negate(scalar(x)), negate(scalar(y))))


def detach(x: Tensor) -> Tensor:
    if x.element != "f32" or not x.node.reads_weights:
        return x
    return x.over(graph.like(x.node, "stop_gradient", x.node))


def clamp(x: Tensor, low: Operand | None = None, high: Operand | None = None) -> Tensor:
    for op, limit in (("max", low), ("min", high)):
        if limit is not None:
            x = pointwise(op, *promote(x, limit))
    return x


def extreme(op: str, x: Operand, y: Operand) -> Tensor:
    """ "max" or "min". As in PyTorch, equal operands share the gradient."""
    chosen = pointwise(op, *promote(x, y))
    if chosen.element != "f32" or not chosen.node.reads_weights:
        return chosen
    return where(compare("==", x, y), add(mul(x, 0.5), mul(y, 0.5)), chosen)


def sign(x: Tensor) -> Tensor:
    return cast(sub(compare(">", x, 0), compare("<", x, 0)), x.element)


def absolute(x: Tensor) -> Tensor:
    return mul(x, sign(x))


def trunc(x: Tensor) -> Tensor:
    if x.element != "f32":
        return x
    # Every larger float is whole.
    return where(compare("<", absolute(x), 2.0**23), cast(x, "i32"), detach(x))


def floor(x: Tensor) -> Tensor:
    return sub(trunc(x), compare(">", trunc(x), x))


def round_even(x: Tensor) -> Tensor:
    nearest = floor(add(x, 0.5))
    is_tie = compare("==", sub(nearest, x), 0.5)
    return where(is_tie, mul(floor(mul(nearest, 0.5)), 2), nearest)


def _integer_power(x: Tensor, y: Tensor) -> Tensor:
    """By squaring, for exponents below 65,536."""
    squares = [x]
    for _ in range(15):
        squares.append(mul(squares[-1], squares[-1]))
    result, left = scalar(1, "i32"), absolute(y)
    for bit in reversed(range(len(squares))):
        is_set = compare(">=", left, 1 << bit)
        result = where(is_set, mul(result, squares[bit]), result)
        left = where(is_set, sub(left, 1 << bit), left)
    return where(both(compare("<", y, 0), compare("!=", absolute(x), 1)), 0, result)


def power(x: Operand, y: Operand) -> Tensor:
    # A root times powers would have no gradient at 0.
    if isinstance(y, int | float) and (abs(y) == 0.5 or abs(y) in range(33)):
        (x,) = promote(x, least="i32" if isinstance(y, int) and y >= 0 else "f32")
        if y < 0:
            return div(1, power(x, -y))
        if y <= 1:
            return sqrt(x) if y == 0.5 else x if y else expand(scalar(1), x.shape)
        return mul(power(x, y - 1), x)
    if "f32" not in (_element_of(x), _element_of(y)):
        return _integer_power(*promote(x, y))
    x, y = promote(x, y, least="f32")
    is_zero = compare("==", x, 0)
    size = exp(mul(y, log(where(is_zero, 1, absolute(x)))))
    at_zero = where(compare(">", y, 0), 0.0, where(compare("==", y, 0), 1.0, math.inf))
    is_odd = compare("!=", mul(floor(mul(y, 0.5)), 2), y)
    turn = where(compare("==", floor(y), y), where(is_odd, -1.0, 1.0), math.nan)
    return where(is_zero, at_zero, mul(size, where(compare("<", x, 0), turn, 1)))


def log1p(x: Tensor) -> Tensor:
    total = add(x, 1.0)
    lost = div(sub(x, sub(total, 1)), total)
    return add(log(total), detach(where(compare("<", absolute(x), 0.5), lost, 0)))


def expm1(x: Tensor) -> Tensor:
    is_small = compare("<", absolute(x), 0.5)
    half = tanh(mul(where(is_small, x, 0), 0.5))
    return where(is_small, div(mul(half, 2), sub(1, half)), sub(exp(x), 1))


def softplus(x: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    scaled = mul(x, beta)
    smooth = div(log1p(exp(clamp(scaled, None, threshold))), beta)
    return where(compare(">", scaled, threshold), x, smooth)


def list_dims(x: Tensor, dims: Dims) -> list[int]:
    """No dimensions mean all of them."""
    listed = [dims] if isinstance(dims, int) else dims or range(x.rank)
    return sorted(dim % x.rank for dim in listed) if x.rank else []


def reduce(kind: str, x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    """`kind` is "sum" or "max"."""
    dims = list_dims(x, dims)
    shape = [
        1 if d in dims else n for d, n in enumerate(x.shape) if keepdim or d not in dims
    ]
    (x,) = promote(x, least="i32" if kind == "sum" else "f32")
    if any(axis.stride == 0 for dim in dims for axis in x.dims[dim]):
        x = wrap(dense(x))
    is_reduced = [dim in dims for dim in range(x.rank) for _ in x.dims[dim]]
    if not any(is_reduced):
        return reshape(x, shape)
    x = reshape(x, [axis.size for axis in x.axes])
    order = [dim for dim in range(x.rank) if not x.repeats(dim)]
    order.sort(key=lambda dim: -magnitude(x.dims[dim][0].stride))
    groups = _merge_frame([x], order, lambda a, b: is_reduced[a] == is_reduced[b])
    frame = [product(x.shape[dim] for dim in group) for group in groups]
    gone = tuple(place for place, group in enumerate(groups) if is_reduced[group[0]])
    left = [size for place, size in enumerate(frame) if place not in gone]
    node = _in_order(x, order, frame)
    node = graph.make("reduce", [node], left, x.element, kind=kind, dims=gone)
    sizes = {dim: size for dim, size in enumerate(x.shape) if not is_reduced[dim]}
    return reshape(_from_order(node, [d for d in order if d in sizes], sizes), shape)


def total(x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    return reduce("sum", x, dims, keepdim)


def amax(x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    return reduce("max", x, dims, keepdim)


def amin(x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    return neg(amax(neg(x), dims, keepdim))


def _count(x: Tensor, dims: Dims) -> Size:
    return product(x.shape[dim] for dim in list_dims(x, dims))


def mean(x: Tensor, dims: Dims = None, keepdim: bool = False) -> Tensor:
    result, count = total(x, dims, keepdim), _count(x, dims)
    # A computed divisor would share a kernel with the loss, and the backward pass
    # would have to wait for that.
    if each := divide(count, BATCH):
        return div(div(result, each), BATCH)
    return div(result, count)


def variance(
    x: Tensor, dims: Dims = None, correction: float | None = 1, keepdim: bool = False
) -> Tensor:
    centred = sub(x, mean(x, dims, keepdim=True))
    squares = total(mul(centred, centred), dims, keepdim)
    correction = 1 if correction is None else float(correction)
    return div(squares, sub(scalar(_count(x, dims), "f32"), correction))


def root(x: Tensor) -> Tensor:
    """The square root, with the gradient of 0 at 0 that PyTorch gives a norm."""
    is_zero = compare("==", x, 0)
    return where(is_zero, 0, sqrt(where(is_zero, 1, x)))


def norm(x: Tensor, p: Any = 2, dims: Dims = None, keepdim: bool = False) -> Tensor:
    if p in (2, None):
        return root(total(mul(x, x), dims, keepdim))
    if p == math.inf:
        return amax(absolute(x), dims, keepdim)
    if p <= 0:
        raise UnsupportedError(f"of order {p}")
    return power(total(power(absolute(x), p), dims, keepdim), 1 / p)


def logsumexp(x: Tensor, dims: Dims, keepdim: bool = False) -> Tensor:
    top = clamp(detach(amax(x, dims, keepdim=True)), -3e38, 3e38)
    rest = log(total(exp(sub(x, top)), dims, keepdim))
    return add(rest, reshape(top, rest.shape))
