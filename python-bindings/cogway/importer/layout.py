"""PyTorch's tensors, as strided views of ops.

A reshape, a transpose or an expansion only changes the view. An op that computes
takes its operands in the order in which they already lie, so `[B, heads, S, D]`
and `[S, B, width]` are both rows of one `[B*S, width]`, as in a ragged model.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from . import graph
from .graph import Element, Node
from .sizes import (
    BATCH,
    LengthError,
    Shape,
    Size,
    divide,
    magnitude,
    product,
    quotient,
    settle,
)


class Axis(NamedTuple):
    """Never of size 1. The stride counts the node's elements, and 0 repeats them."""

    size: Size
    stride: Size


class Origin(NamedTuple):
    """The operator that gave a tensor, for those who look for a pattern."""

    op: str
    operands: tuple[Tensor, ...]
    detail: Any = None


class View(NamedTuple):
    """How a tensor was had from `parent`, and can be from any of that shape."""

    parent: Tensor
    apply: Callable[[Tensor], Tensor]
    is_reshape: bool = False


@dataclass(frozen=True, eq=False)
class Tensor:
    """Each dimension is some axes. Those that do not repeat cover the node once."""

    node: Node
    dims: tuple[tuple[Axis, ...], ...]
    origin: Origin | View | None = None

    @cached_property
    def shape(self) -> Shape:
        return tuple(product(axis.size for axis in dim) for dim in self.dims)

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def element(self) -> Element:
        return self.node.element

    @property
    def axes(self) -> list[Axis]:
        return [axis for dim in self.dims for axis in dim]

    def repeats(self, dim: int) -> bool:
        return all(axis.stride == 0 for axis in self.dims[dim])

    def made_by(self, op: str, *operands: Tensor, detail: Any = None) -> Tensor:
        return Tensor(self.node, self.dims, Origin(op, operands, detail))

    def over(self, node: Node) -> Tensor:
        """The same view of another node with as many elements."""
        return Tensor(node, self.dims)


def strides_of(shape: Sequence[Size]) -> list[Size]:
    return [product(shape[dim + 1 :]) for dim in range(len(shape))]


def wrap(node: Node, shape: Sequence[Size] | None = None) -> Tensor:
    """The elements of `node` in their order, as `shape`."""
    shape = node.shape if shape is None else [settle(size) for size in shape]
    pairs = zip(shape, strides_of(shape), strict=True)
    return Tensor(node, tuple((Axis(*p),) if p[0] != 1 else () for p in pairs))


def coalesce(axes: Iterable[Axis]) -> list[Axis]:
    runs: list[Axis] = []
    for axis in axes:
        if runs and runs[-1].stride == axis.size * axis.stride:
            axis = Axis(settle(runs.pop().size * axis.size), axis.stride)
        runs.append(axis)
    return runs


def _regroup(
    axes: Sequence[Axis], shape: Sequence[Size]
) -> tuple[tuple[Axis, ...], ...] | None:
    """Deals `axes` out to the dimensions of `shape`, if splitting some is enough."""
    pending, dims = list(reversed(axes)), []
    for size in shape:
        taken = []
        while size != 1:
            axis = pending.pop()
            if (rest := divide(size, axis.size)) is None:
                if (inner := divide(axis.size, size)) is None:
                    return None
                pending.append(Axis(inner, axis.stride))
                axis, rest = Axis(size, settle(axis.stride * inner)), 1
            taken.append(axis)
            size = rest
        dims.append(tuple(taken))
    return tuple(dims)


def dense(x: Tensor, shape: Sequence[Size] | None = None) -> Node:
    """An op that has the elements of `x` in order, with `shape` or that of `x`."""
    shape = x.shape if shape is None else [settle(size) for size in shape]
    dims = _regroup(x.axes, shape) or x.dims
    runs = [run for dim in dims for run in coalesce(dim) or [Axis(1, 0)]]
    places = [place for place, run in enumerate(runs) if run.stride != 0]
    stored = sorted(places, key=lambda place: -magnitude(runs[place].stride))
    if stored == places and all(axis.stride != 0 for axis in x.axes):
        return graph.reshape(x.node, shape)
    node = graph.reshape(x.node, [runs[place].size for place in stored])
    node = graph.transpose(node, [stored.index(place) for place in places])
    node = graph.broadcast(node, [run.size for run in runs], places)
    return graph.reshape(node, shape)


def reshape(x: Tensor, shape: Sequence[Size]) -> Tensor:
    target = tuple(map(settle, shape))
    if target == x.shape:
        return x
    node, dims = x.node, _regroup(x.axes, target)
    if dims is None:
        leading = next(size for size in target if size != 1)
        stays_first = divide(leading, BATCH) and divide(x.axes[0].size, BATCH)
        if divide(product(target), BATCH) and not stays_first:
            graph.current().scrambled_at = graph.current().place
        dims = _regroup(coalesce(x.axes), target)
    if dims is None:
        node = dense(x)
        dims = wrap(node, target).dims
    return Tensor(node, dims, View(x, lambda t: reshape(t, target), is_reshape=True))


def permute(x: Tensor, order: Sequence[int]) -> Tensor:
    order = [dim % x.rank for dim in order]
    if order == sorted(order):
        return x
    dims = tuple(x.dims[dim] for dim in order)
    return Tensor(x.node, dims, View(x, lambda t: permute(t, order)))


def unpermute(x: Tensor, order: Sequence[int]) -> Tensor:
    return permute(x, sorted(range(x.rank), key=lambda dim: order[dim] % x.rank))


def transpose(x: Tensor, first: int = -2, second: int = -1) -> Tensor:
    if x.rank < 2:
        return x
    order = list(range(x.rank))
    order[first], order[second] = order[second], order[first]
    return permute(x, order)


def move(x: Tensor, source: int, destination: int) -> Tensor:
    order = list(range(x.rank))
    order.insert(destination % x.rank, order.pop(source))
    return permute(x, order)


def unsqueeze(x: Tensor, dim: int) -> Tensor:
    dim %= x.rank + 1
    return reshape(x, [*x.shape[:dim], 1, *x.shape[dim:]])


def expand(x: Tensor, shape: Sequence[Size]) -> Tensor:
    target = tuple(map(settle, shape))
    if target == x.shape:
        return x
    own = ((),) * (len(target) - x.rank) + x.dims
    dims = tuple(
        dim or ((Axis(size, 0),) if size != 1 else ())
        for dim, size in zip(own, target, strict=True)
    )
    result = Tensor(x.node, dims, View(x, lambda t: expand(t, target)))
    if result.shape != target:
        raise LengthError(f"the shapes {x.shape} and {target} must agree")
    return result


def common_shape(*shapes: Sequence[Size]) -> Shape:
    """What all of `shapes` broadcast to."""
    return tuple(
        next((s[dim] for s in shapes if len(s) >= -dim and s[dim] != 1), 1)
        for dim in range(-max(map(len, shapes)), 0)
    )


def compact(x: Tensor) -> Tensor:
    """With size 1 for each dimension that only repeats."""
    dims = tuple(() if x.repeats(dim) else x.dims[dim] for dim in range(x.rank))
    return Tensor(x.node, dims)


def _narrow_axis(x: Tensor, axis: Axis, start: Size, length: Size) -> Node:
    """Slices the node, and reshapes it first only as far as that takes."""
    span, shape = axis.size * axis.stride, list(x.node.shape)
    for dim, stride in enumerate(strides_of(shape)):
        inner, outer = divide(axis.stride, stride), divide(shape[dim] * stride, span)
        if inner is not None and outer is not None:
            break
    else:
        dim, inner, outer = 0, axis.stride, quotient(product(shape), span)
        shape = [product(shape)]
    if outer != 1:
        shape[dim : dim + 1] = [outer, axis.size * inner]
        dim += 1
    return graph.cut(graph.reshape(x.node, shape), dim, start * inner, length * inner)


def narrow(x: Tensor, dim: int, start: Size, length: Size) -> Tensor:
    dim, length = dim % x.rank, settle(length)
    if length == x.shape[dim]:
        return x
    for needed in (start, length, x.shape[dim] - start - length):
        graph.current().require_not_negative(needed)
    view = View(x, lambda t: narrow(t, dim, start, length))

    axis, *inner = coalesce(x.dims[dim])
    unit = product(each.size for each in inner)
    first, count = divide(settle(start), unit), divide(length, unit)
    if first is None or count is None:
        copy = narrow(wrap(dense(x)), dim, start, length)
        return Tensor(copy.node, copy.dims, view)

    def shrink(other: Axis) -> Axis:
        if axis.stride == 0 or magnitude(other.stride) <= magnitude(axis.stride):
            return other
        return Axis(other.size, settle(quotient(other.stride, axis.size) * count))

    dims = [tuple(map(shrink, each)) for each in (*x.dims[:dim], inner)]
    dims[dim] = ((Axis(count, axis.stride),) if count != 1 else ()) + dims[dim]
    dims += [tuple(map(shrink, each)) for each in x.dims[dim + 1 :]]
    node = x.node if axis.stride == 0 else _narrow_axis(x, axis, first, count)
    return Tensor(node, tuple(dims), view)


def select(x: Tensor, dim: int, index: Size) -> Tensor:
    dim %= x.rank
    index = index + x.shape[dim] if magnitude(index) < 0 else index
    return reshape(narrow(x, dim, index, 1), x.shape[:dim] + x.shape[dim + 1 :])


def stored_order(axes: Sequence[Axis]) -> list[int]:
    """The places of `axes`, outermost in memory first. As given, if any repeats."""
    places = range(len(axes))
    if any(axis.stride == 0 for axis in axes):
        return list(places)
    return sorted(places, key=lambda place: -magnitude(axes[place].stride))


class Rows:
    """All but the last `trailing` dimensions of a tensor as one, in stored order."""

    def __init__(self, x: Tensor, trailing: int) -> None:
        self.shape = x.shape[: x.rank - trailing]
        axes = [axis for dim in x.dims[: len(self.shape)] for axis in dim]
        self.order = stored_order(axes)
        self.sizes = [axis.size for axis in axes]
        self.stored = [self.sizes[place] for place in self.order]
        self.count = product(self.sizes)

    def take(self, x: Tensor) -> Node:
        """`[rows, width]`, or `[rows]` if `x` has no further dimensions."""
        rest = x.shape[len(self.shape) :]
        x = reshape(x, [*self.sizes, *rest])
        x = permute(x, [*self.order, *range(len(self.order), x.rank)])
        return dense(x, [self.count, product(rest)] if rest else [self.count])

    def give(self, node: Node, rest: Sequence[Size]) -> Tensor:
        """The inverse, where `rest` is the shape of a row."""
        x = wrap(node, [*self.stored, *rest])
        x = unpermute(x, [*self.order, *range(len(self.order), x.rank)])
        return reshape(x, [*self.shape, *rest])
