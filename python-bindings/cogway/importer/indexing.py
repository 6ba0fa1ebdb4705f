"""Operators that pick, join, pad or place elements."""

import bisect
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import formulas as f
from . import graph, layout
from .evaluation import can_evaluate, evaluate
from .formulas import Operand
from .graph import UnsupportedError
from .layout import Rows, Tensor, dense, expand, move, narrow, reshape, unsqueeze, wrap
from .sizes import LENGTHS, Size, batch_degree, magnitude, product, quotient, settle


def full(shape: Sequence[Size], value: Operand) -> Tensor:
    return expand(f.scalar(value), shape)


def positions(shape: Sequence[Size], dim: int, *, is_local: bool = False) -> Tensor:
    """Each element's index along `dim`."""
    dim %= len(shape)
    if shape[dim] == 1:
        return full(shape, 0)
    line = wrap(graph.iota([shape[dim]], 0, is_local=is_local))
    return expand(reshape(line, [shape[dim], *[1] * (len(shape) - dim - 1)]), shape)


def arange(shape: Sequence[Size], *numbers: Operand) -> Tensor:
    start, _, step = (*numbers, 1)[:3] if len(numbers) > 1 else (0, 0, 1)
    return f.add(f.mul(positions(shape, 0), step), start)


def concat(pieces: Sequence[Tensor], dim: int = 0) -> Tensor:
    pieces = f.promote(*(x for x in pieces if 0 not in x.shape))
    first = max(pieces, key=lambda x: magnitude(product(x.node.shape)))
    if len(pieces) == 1:
        return first
    dim %= first.rank
    size = settle(sum(x.shape[dim] for x in pieces))
    if dim == first.rank - 1:
        rows = Rows(first, 1)
        nodes = [rows.take(x) for x in pieces]
        node = graph.make("concat", nodes, [rows.count, size], first.element, dim=1)
        return rows.give(node, [size])
    shape = [*first.shape[:dim], size, *first.shape[dim + 1 :]]
    return wrap(graph.make("concat", map(dense, pieces), shape, first.element, dim=dim))


def stack(pieces: Sequence[Tensor], dim: int = 0) -> Tensor:
    return concat([unsqueeze(x, dim) for x in pieces], dim)


def _resized(x: Tensor, dim: int, size: Size) -> list[Size]:
    shape = list(x.shape)
    shape[dim] = settle(size)
    return shape


def find_start(start: Size | None, size: Size) -> Size:
    """Where a Python slice begins."""
    start = start or 0
    start = settle(start + size) if magnitude(start) < 0 else start
    return start if magnitude(start) > 0 else 0


def stride(x: Tensor, dim: int, start: Size, count: Size, step: int) -> Tensor:
    """`count` elements, `step` apart."""
    if step == 1 or count == 1:
        return narrow(x, dim, start, count)
    dim %= x.rank
    # The steps are whole if they begin early enough, or the end is padded.
    early = min(step - 1, start, key=magnitude)
    x = pad_dim(
        x, dim, 0, max(0, start - early + count * step - x.shape[dim], key=magnitude)
    )
    x = narrow(x, dim, start - early, count * step)
    x = reshape(x, [*x.shape[:dim], count, step, *x.shape[dim + 1 :]])
    return layout.select(x, dim + 1, early)


def slice_to(
    shape: Sequence[Size],
    x: Tensor,
    dim: int = 0,
    start: Size | None = None,
    _end: object = None,
    step: int = 1,
) -> Tensor:
    if 0 in shape:
        return full(shape, 0)
    return stride(x, dim, find_start(start, x.shape[dim]), shape[dim], step)


def split_to(shapes: Sequence[Sequence[Size]], x: Tensor, _: Any, dim: int = 0) -> Any:
    sizes = [shape[dim] for shape in shapes]
    return [narrow(x, dim, sum(sizes[:i]), size) for i, size in enumerate(sizes)]


def replace_slice(
    x: Tensor,
    part: Tensor,
    dim: int = 0,
    start: Size | None = None,
    _end: object = None,
    step: int = 1,
) -> Tensor:
    dim, start = dim % x.rank, find_start(start, x.shape[dim])
    count, part = part.shape[dim], f.cast(part, x.element)
    if step == 1:
        after = settle(x.shape[dim] - start - count)
        pieces = [narrow(x, dim, 0, start)] if start != 0 else []
        pieces += [
            part,
            *([narrow(x, dim, start + count, after)] if after != 0 else []),
        ]
        return concat(pieces, dim)

    def spread(y: Tensor) -> Tensor:
        y = pad_dim(unsqueeze(y, dim + 1), dim + 1, 0, step - 1)
        y = reshape(y, _resized(part, dim, count * step))
        return pad_dim(y, dim, start, x.shape[dim] - start - count * step)

    return f.where(spread(full(part.shape, 1)), spread(part), x)


def pad_dim(
    x: Tensor, dim: int, before: Size, after: Size, value: Operand = 0
) -> Tensor:
    """A negative amount cuts."""
    lost = [-amount if magnitude(amount) < 0 else 0 for amount in (before, after)]
    x = narrow(x, dim, lost[0], x.shape[dim] - sum(lost))
    ends = []
    for amount in (before + lost[0], after + lost[1]):
        graph.current().require_not_negative(amount)
        ends.append(full(_resized(x, dim, amount), f.scalar(value, x.element)))
    return concat([ends[0], x, ends[1]], dim)


def pad(
    x: Tensor, amounts: Sequence[Size], mode: str = "constant", value: Any = None
) -> Tensor:
    for pair, (before, after) in enumerate(
        zip(amounts[::2], amounts[1::2], strict=True)
    ):
        dim, size = -1 - pair, x.shape[-1 - pair]
        if mode == "constant":
            x = pad_dim(x, dim, before, after, value or 0)
            continue
        at = f.sub(positions([size + before + after], 0), before)
        if mode == "reflect":
            at = f.sub(size - 1, f.absolute(f.sub(size - 1, f.absolute(at))))
        elif mode == "circular":
            at = remainder(at, size)
        x = index_select(x, dim, f.clamp(at, 0, size - 1))
    return x


def windows(x: Tensor, dim: int, size: int, step: int, dilation: int = 1) -> Tensor:
    """As `Tensor.unfold`: `dim` counts the windows, and a new last one is each."""
    dim %= x.rank
    room = settle(x.shape[dim] - (size - 1) * dilation - 1 + step)
    count = room // step if isinstance(room, int) else quotient(room, step)
    if size == step and dilation == 1:
        x = narrow(x, dim, 0, count * size)
        return move(
            reshape(x, [*x.shape[:dim], count, size, *x.shape[dim + 1 :]]), dim + 1, -1
        )
    taps = [stride(x, dim, tap * dilation, count, step) for tap in range(size)]
    return stack(taps, x.rank)


def remainder(x: Operand, y: Operand, rounding: str = "floor") -> Tensor:
    return f.sub(x, f.mul(f.div(x, y, rounding), y))


def repeat(x: Tensor, counts: Sequence[Size]) -> Tensor:
    shape = [*[1] * (len(counts) - x.rank), *x.shape]
    pairs = list(zip(counts, shape, strict=True))
    x = reshape(x, [size for own in shape for size in (1, own)])
    return reshape(
        expand(x, [size for pair in pairs for size in pair]), list(map(product, pairs))
    )


def repeat_interleave(
    x: Tensor, count: Size, dim: int | None = None, **_: Any
) -> Tensor:
    x, dim = (reshape(x, [product(x.shape)]), 0) if dim is None else (x, dim % x.rank)
    wide = unsqueeze(x, dim + 1)
    wide = expand(wide, _resized(wide, dim + 1, count))
    return reshape(wide, _resized(x, dim, x.shape[dim] * count))


def flip(x: Tensor, dims: Sequence[int]) -> Tensor:
    for dim in dims:
        x = index_select(x, dim, f.sub(x.shape[dim] - 1, positions([x.shape[dim]], 0)))
    return x


def roll(x: Tensor, shifts: Sequence[Size], dims: Sequence[int] = ()) -> Tensor:
    if not dims:
        return reshape(roll(reshape(x, [product(x.shape)]), shifts, [0]), x.shape)
    for shift, dim in zip(shifts, dims, strict=True):
        at = f.sub(positions([x.shape[dim]], 0), shift)
        x = index_select(x, dim, remainder(at, x.shape[dim]))
    return x


def triangle(relation: str, x: Tensor, diagonal: Size = 0) -> Tensor:
    rows, columns = (positions(x.shape[-2:], dim) for dim in (0, 1))
    return f.where(f.compare(relation, f.sub(columns, rows), diagonal), x, 0)


def check_range(index: Tensor, size: Size, ignored: int | None = None) -> None:
    """A kernel clamps an index, where PyTorch raises an error.

    The runtime checks those that come straight from the data. Any other that the
    sizes decide bounds the length, and the rest are computed for each batch.
    """
    if not can_evaluate(index.node) or (
        isinstance(size, int) and graph.only_moves(index.node)
    ):
        return
    index, state = wrap(index.node), graph.current()
    holds = f.both(f.compare(">=", index, 0), f.compare("<", index, size))
    if ignored is not None:
        holds = f.either(holds, f.compare("==", index, ignored))
    if index.node.reads_data:
        state.require(holds.node, f"an index is out of range for a size of {size}")
        return

    def fails(length: int) -> bool:
        return not evaluate(holds.node, 2, [length] * len(LENGTHS)).all()

    if isinstance(size, int) and fails(state.longest):
        first = min(state.example_lengths, default=state.longest)
        most = bisect.bisect(range(state.longest), False, first, key=fails) - 1
        if not state.example_lengths:
            raise UnsupportedError(f"with an index that is out of range for {size}")
        state.lower_longest(most)


def _take(table: Tensor, index: Tensor, **attributes: Any) -> Tensor:
    """`table[index]`, for indices that have been checked."""
    rest, own = table.shape[1:], layout.compact(index)
    rows = Rows(own, 0)
    width = [product(rest)] if rest else []
    operands = dense(table, [table.shape[0], *width]), rows.take(own)
    node = graph.make(
        "gather", operands, [rows.count, *width], table.element, **attributes
    )
    return expand(rows.give(node, rest), [*index.shape, *rest])


def _checked(index: Tensor, size: Size) -> Tensor:
    """`index`, so that its limit shows even if it is only computed with."""
    check_range(index, size)
    if not isinstance(size, int) or not index.node.reads_data:
        return index
    return _take(positions([size], 0), index)


def embedding(
    table: Tensor,
    ids: Tensor,
    padding_idx: int = -1,
    scale_grad_by_freq: bool = False,
    _sparse: bool = False,
) -> Tensor:
    if scale_grad_by_freq:
        raise UnsupportedError("with scale_grad_by_freq")
    check_range(ids, table.shape[0])
    return _take(table, ids, frozen_row=padding_idx if padding_idx >= 0 else None)


def index_select(x: Tensor, dim: int, at: Tensor) -> Tensor:
    return index(x, [*[None] * (dim % x.rank), reshape(at, [product(at.shape)])])


def _counted_dim(at: Tensor, size: Size) -> int | None:
    """The dimension along which `at` counts from 0 up to `size`, if that is all."""
    varying = [dim for dim in range(at.rank) if not at.repeats(dim)]
    is_count = at.node.op == "iota" and at.node.shape == (size,) and len(varying) == 1
    if is_count and layout.coalesce(at.dims[varying[0]]) == [(size, 1)]:
        return varying[0]
    return None


def _pick(x: Tensor, indices: Sequence[Tensor]) -> Tensor:
    """Indexes the first dimensions of `x`."""
    shape = layout.common_shape(*(at.shape for at in indices))
    indices = [expand(at, shape) for at in indices]
    sizes, rest = x.shape[: len(indices)], x.shape[len(indices) :]
    counted = list(map(_counted_dim, indices, sizes))
    if None not in counted and len(set(counted)) == len(counted):
        dims = [
            x.dims[counted.index(d)] if d in counted else () for d in range(len(shape))
        ]
        return expand(Tensor(x.node, (*dims, *x.dims[len(sizes) :])), [*shape, *rest])

    flat, is_local = f.scalar(0), True
    steps = layout.strides_of(sizes)
    for at, dim, size, step in zip(indices, counted, sizes, steps, strict=True):
        is_local &= dim is not None or batch_degree(size) == 0
        if dim is not None:
            at = positions(shape, dim, is_local=True)
        else:
            at = _checked(_from_start(at, size), size)
        # This micro-batch's size, where `scalar` would give the whole batch's.
        factor = (
            step
            if isinstance(step, int)
            else wrap(graph.make("size", (), [], "i32", of=step))
        )
        flat = f.add(flat, f.mul(at, factor))
    return _take(reshape(x, [product(sizes), *rest]), flat, _is_local=is_local)


def _from_start(at: Tensor, size: Size) -> Tensor:
    """Lets computed indices count from the end. Those of the data may not."""
    if at.node.reads_data and graph.only_moves(at.node):
        return at
    return f.add(at, f.mul(f.compare("<", at, 0), size))


def index(x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    dims = [dim for dim, at in enumerate(indices) if at]
    given = [at for at in indices if at]
    if any(at.element == "i1" for at in given):
        raise UnsupportedError("with a boolean mask. Use torch.where")
    x = layout.permute(x, [*dims, *(dim for dim in range(x.rank) if dim not in dims)])
    result = _pick(x, given)
    if dims[-1] - dims[0] >= len(dims):
        return result
    # Indices that stand side by side leave their dimensions where they stood.
    new = result.rank - (x.rank - len(dims))
    order = [
        *range(new, new + dims[0]),
        *range(new),
        *range(new + dims[0], result.rank),
    ]
    return layout.permute(result, order)


def is_at(shape: Sequence[Size], dim: int, at: Tensor) -> Tensor:
    """Whether each element's index along `dim` is `at`."""
    return f.compare("==", positions(shape, dim), _checked(at, shape[dim]))


def gather(x: Tensor, dim: int, at: Tensor, sparse_grad: bool = False) -> Tensor:
    dim %= x.rank
    for other in set(range(x.rank)) - {dim}:
        x = narrow(x, other, 0, at.shape[other])
    if at.shape[dim] == 1:
        return f.total(f.where(is_at(x.shape, dim, at), x, 0), dim, keepdim=True)
    return _pick(x, [at if d == dim else positions(at.shape, d) for d in range(x.rank)])


def scatter(x: Tensor, dim: int, at: Tensor, source: Operand, *, adds: bool) -> Tensor:
    """Compares each index with every place along `dim`."""
    x, at = move(x, dim, -1), move(at, dim, -1)
    if at.shape[:-1] != x.shape[:-1]:
        raise UnsupportedError("with an index that covers only part of the tensor")
    if isinstance(source, Tensor) and source.rank:
        source = move(source, dim, -1)
        for each, size in enumerate(at.shape):
            source = narrow(source, each, 0, size)
        source = unsqueeze(source, -1)
    hits = is_at([*at.shape, x.shape[-1]], -1, unsqueeze(at, -1))
    placed = f.total(f.where(hits, source, 0), -2)
    if adds:
        return move(f.add(x, placed), -1, dim)
    # Of several writes to one place, the last counts.
    turns = f.where(hits, positions(hits.shape, -2), -1)
    is_last = f.both(hits, f.compare("==", turns, f.amax(turns, -2, keepdim=True)))
    placed = f.total(f.where(is_last, source, 0), -2)
    return move(f.where(f.total(hits, -2), placed, x), -1, dim)


def index_add(
    x: Tensor, dim: int, at: Tensor, source: Tensor, alpha: float = 1
) -> Tensor:
    check_range(at, x.shape[dim])
    table, rows = (f.cast(move(t, dim, 0), "f32") for t in (x, f.mul(source, alpha)))
    operands = dense(table), dense(at), dense(rows)
    return move(wrap(graph.like(operands[0], "scatter_add", *operands)), 0, dim)


def index_put(
    x: Tensor, indices: Sequence[Tensor | None], value: Tensor, accumulate: bool = False
) -> Tensor:
    *skipped, mask = indices
    if not mask or mask.element != "i1" or any(skipped) or product(value.shape) != 1:
        raise UnsupportedError("except to set one value where a mask holds")
    mask = reshape(mask, [*mask.shape, *[1] * (x.rank - len(skipped) - mask.rank)])
    value = f.cast(reshape(value, []), x.element)
    return f.where(mask, f.add(x, value) if accumulate else value, x)


def argmax(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The first of the highest."""
    if dim is None:
        first = argmax(reshape(x, [product(x.shape)]), 0)
        return reshape(first, [1] * x.rank * keepdim)
    is_top = f.compare("==", f.cast(x, "f32"), f.amax(x, dim, keepdim=True))
    places = f.where(is_top, positions(x.shape, dim), float(np.finfo("f4").max))
    return f.cast(f.amin(places, dim, keepdim), "i32")


def max_along(x: Tensor, dim: int, keepdim: bool = False) -> list[Tensor]:
    """Unlike `amax`, only the first of the highest gets a gradient."""
    is_first = f.compare("==", positions(x.shape, dim), argmax(x, dim, keepdim=True))
    return [f.total(f.where(is_first, x, 0), dim, keepdim), argmax(x, dim, keepdim)]


def topk(
    x: Tensor, k: Size, dim: int = -1, largest: bool = True, _: bool = True
) -> Any:
    if not isinstance(k, int) or k > 16:
        raise UnsupportedError("of more than 16")
    left, found = f.clamp(f.detach(x if largest else f.neg(x)), -3e38), []
    for _turn in range(k):
        found.append(argmax(left, dim, keepdim=True))
        is_taken = f.compare("==", positions(x.shape, dim), found[-1])
        left = f.where(is_taken, -math.inf, left)
    return [concat([gather(x, dim, at) for at in found], dim), concat(found, dim)]
