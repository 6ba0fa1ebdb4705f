"""Sees rotary positions in `x * cos + rotate_half(x) * sin`."""

import numpy as np

from . import formulas as f
from . import graph, indexing, layout, masks
from .formulas import Operand
from .layout import Origin, Rows, Tensor, dense, move, narrow


def _list_factors(x: Operand) -> list[tuple[Tensor, ...]]:
    origin = x.origin if isinstance(x, Tensor) else None
    if isinstance(origin, Origin) and origin.op == "mul":
        return [origin.operands, origin.operands[::-1]]
    return []


def _find_half(angles: Tensor, half: int) -> Tensor | None:
    """The first half of each row, if the second is the same."""
    if not masks.is_known(angles):
        return None
    first, second = (narrow(angles, -1, start, half) for start in (0, half))
    is_same = f.compare("==", first, second).node
    return first if all(np.all(same) for _, same in masks.sample(is_same)) else None


def _turn(x: Tensor, cosines: Tensor, turned: Tensor, sines: Tensor) -> Tensor | None:
    size = x.shape[-1] if x.rank > 2 and x.node.reads_weights else 1
    if not isinstance(size, int) or size % 2 or turned.node.op != "concat":
        return None
    half = size // 2
    halves = [f.neg(narrow(x, -1, half, half)), narrow(x, -1, 0, half)]
    heads = [
        dim
        for dim in range(x.rank - 1)
        if [axis.stride for axis in x.dims[dim]] in ([size], [])
        and isinstance(x.shape[dim], int)
        and cosines.repeats(dim)
        and sines.repeats(dim)
    ]
    if not heads or dense(indexing.concat(halves, -1)) is not dense(turned):
        return None
    angles = [_find_half(t, half) for t in (cosines, sines)]
    if not all(angles):
        return None
    x = move(x, heads[-1], -2)
    rows = Rows(x, 2)
    operands = [rows.take(x)]
    operands += [rows.take(layout.select(t, heads[-1], 0)) for t in angles if t]
    node = graph.like(operands[0], "rotary", *operands)
    return move(rows.give(node, x.shape[-2:]), -2, heads[-1])


def add(x: Operand, y: Operand, alpha: Operand = 1) -> Tensor:
    """A sum, which may be the last step of a rotation."""
    for own in _list_factors(x) if alpha == 1 else ():
        for other in _list_factors(y):
            if own[0].shape == other[0].shape and (result := _turn(*own, *other)):
                return result
    return f.add(x, y, alpha)
