"""Folds constants, and sees norms and activations in what a module spells out."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from . import graph
from .evaluation import DTYPES, FORMULAS
from .graph import Array, Node, like, strip

_GRID = np.linspace(-6, 6, 49)
_CURVES = ("tanh", "erf", "sigmoid")
# Formulas of these that agree on the grid agree everywhere, as they have no kink.
_SMOOTH = ("add", "sub", "mul", "div", "neg", *_CURVES)
_CUBIC = math.sqrt(2 / math.pi) * (_GRID + 0.044715 * _GRID**3)
_ACTIVATIONS: list[tuple[str, dict[str, Any], Array]] = [
    ("gelu", {}, _GRID / 2 * (1 + FORMULAS["erf"](_GRID / math.sqrt(2)))),
    ("gelu", {"tanh": True}, _GRID / 2 * (1 + np.tanh(_CUBIC))),
    ("silu", {}, _GRID / (1 + np.exp(-_GRID))),
]


def simplify(node: Node) -> Node:
    """`node` is pointwise, and its operands have been simplified."""
    for rewrite in (_fold, _find_activation, _find_norm, _absorb_affine):
        if better := rewrite(node):
            return better
    return node


def _either_order(node: Node, op: str) -> Iterator[tuple[Node, Node]]:
    if node.op == op:
        first, second = node.operands
        yield from ((first, second), (second, first))


def _fold(node: Node) -> Node | None:
    values = [operand.constant for operand in node.operands]
    if None not in values and node.op in FORMULAS and node.element != "i1":
        with np.errstate(all="ignore"):
            value = DTYPES[node.element](FORMULAS[node.op](*map(np.float64, values)))
        return graph.constant(value.item(), node.shape, node.element)
    neutral = {"add": 0, "sub": 0, "mul": 1, "div": 1}.get(node.op)
    if neutral is not None and values[1] == neutral:
        return node.operands[0]
    if node.op in ("add", "mul") and values[0] == neutral:
        return node.operands[1]
    return None


def _sample(node: Node, x: Node, depth: int = 12) -> Any:
    """`node` on the grid, as a function of `x` alone. NaN if it is none."""
    if node is x:
        return _GRID
    if node.constant is not None:
        return node.constant
    if node.op not in _SMOOTH or node.number < x.number or depth == 0:
        return math.nan
    return FORMULAS[node.op](*(_sample(each, x, depth - 1) for each in node.operands))


def _near(node: Node, depth: int) -> Iterator[Node]:
    for operand in node.operands if depth and node.op in _SMOOTH else ():
        yield operand
        yield from _near(operand, depth - 1)


def _find_activation(node: Node) -> Node | None:
    if node.op not in ("mul", "div") or not any(
        n.op in _CURVES for n in _near(node, 4)
    ):
        return None
    for x in _near(node, 3):
        with np.errstate(all="ignore"):
            values = _sample(node, x)
        for op, attributes, wanted in _ACTIVATIONS:
            if np.allclose(values, wanted, rtol=0, atol=1e-6):
                return like(node, op, x, **attributes)
    return None


def _under_rows(node: Node) -> Node | None:
    """What `node` repeats along each row."""
    if node.op == "broadcast" and node.attributes["dims"] == tuple(
        range(len(node.shape) - 1)
    ):
        return strip(node.operands[0], "reshape")
    return None


def _averaged(node: Node | None, width: object) -> Node | None:
    """What `node` has the mean of each row of."""
    if not node or node.op != "div" or node.operands[1].constant != width:
        return None
    total = strip(node.operands[0], "reshape")
    if total.op != "reduce" or total.attributes["kind"] != "sum":
        return None
    (x,) = total.operands
    is_along_rows = total.attributes["dims"] == (len(x.shape) - 1,)
    return strip(x, "reshape") if is_along_rows and x.shape[-1] == width else None


def _divisions(node: Node) -> Iterator[tuple[Node, Node | None]]:
    """Each way to read `node` as rows, and what each is divided by."""
    if node.op == "div":
        yield node.operands[0], _under_rows(node.operands[1])
    for x, factor in _either_order(node, "mul"):
        scale = _under_rows(factor)
        if scale and scale.op == "div" and scale.operands[0].constant == 1:
            yield x, scale.operands[1]


def _find_norm(node: Node) -> Node | None:
    for x, deviation in _divisions(node):
        if not deviation or deviation.op != "sqrt":
            continue
        width = node.shape[-1]
        for spread, epsilon in _either_order(deviation.operands[0], "add"):
            squares = _averaged(spread, width)
            if (
                not squares
                or squares.op != "mul"
                or {strip(n, "reshape") for n in squares.operands}
                != {strip(x, "reshape")}
                or not 0 <= (epsilon.constant or -1) < math.inf
            ):
                continue
            ones, zeros = (graph.constant(value, [width], "f32") for value in (1, 0))
            if x.op == "sub":
                raw, centre = x.operands
                if _averaged(_under_rows(centre), width) is strip(raw, "reshape"):
                    return like(
                        x, "layer_norm", raw, ones, zeros, epsilon=epsilon.constant
                    )
            return like(x, "rms_norm", x, ones, epsilon=epsilon.constant)
    return None


def _absorb_affine(node: Node) -> Node | None:
    """Gives a norm the weight or the bias that follows it, if it has none."""
    for op, slot, absent in (("mul", 1, [1, 0]), ("add", 2, [0])):
        for norm, columns in _either_order(node, op):
            own = [operand.constant for operand in norm.operands[slot:]]
            if (
                norm.op in ("layer_norm", "rms_norm")
                and own
                and own == absent[: len(own)]
                and columns.op == "broadcast"
                and columns.attributes["dims"] == (len(node.shape) - 1,)
            ):
                operands = list(norm.operands)
                operands[slot] = columns.operands[0]
                return like(norm, norm.op, *operands, **norm.attributes)
    return None
