"""Finds what a mask on attention's scores means.

The kernel can hide the future, and hide keys from all queries of an example. A
mask is taken apart into terms that must all hold. Those that only the sizes decide
are computed and compared, so it does not matter how they were spelt.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from . import formulas as f
from . import graph, layout
from .evaluation import can_evaluate, evaluate
from .graph import Array, Node
from .layout import Tensor
from .sizes import LENGTHS, value_of

# A score that is this far below the others has no weight in `f32`.
_HIDING = -1e4


@dataclass(frozen=True)
class Mask:
    """A query sees a key where all `terms` hold."""

    terms: tuple[Tensor, ...] = ()
    is_finite: bool = False
    """Whether hidden keys would share the weight of a query that sees none."""

    def __and__(self, other: Mask) -> Mask:
        return Mask(self.terms + other.terms, self.is_finite or other.is_finite)


def is_known(x: Tensor) -> bool:
    """Whether `sample` can compute it."""
    return x.node.is_fixed and can_evaluate(x.node)


def sample(node: Node) -> Iterator[tuple[list[int], Array]]:
    """A fixed op at the shortest, the example's and the longest lengths."""
    state = graph.current()
    choices = [sorted({min(3, n), n, state.longest}) for n in state.example_lengths]
    for chosen in itertools.product(*choices):
        lengths = [*chosen, *[1] * (len(LENGTHS) - len(chosen))]
        yield lengths, evaluate(node, 2, lengths)


def from_booleans(shown: Tensor, *, is_negated: bool = False) -> Mask:
    """A key is seen where `shown` is not 0, or if negated, where it is."""
    origin = None if is_known(shown) else f.unfold(shown)
    match origin and (origin.op, *origin.operands):
        case "not", Tensor() as x:
            return from_booleans(x, is_negated=not is_negated)
        case "cast", Tensor() as x if x.element != "f32":
            return from_booleans(x, is_negated=is_negated)
        case "==" | "!=" as op, Tensor() as x, Tensor() as y if y.node.constant == 0:
            return from_booleans(x, is_negated=is_negated != (op == "=="))
        case "and" | "mul", Tensor() as x, Tensor() as y if not is_negated:
            return from_booleans(x) & from_booleans(y)
    return Mask((f.negate(shown) if is_negated else f.cast(shown, "i1"),))


def _as_booleans(x: Tensor) -> Tensor | None:
    """Where `x` is 1, if it is 0 elsewhere. Data may be required to be so."""
    if x.element == "i1":
        return x
    origin = f.unfold(x)
    match origin and (origin.op, *origin.operands):
        case "cast", Tensor() as inner if inner.element != "f32":
            return _as_booleans(inner)
        case "sub", Tensor() as one, Tensor() as inner if one.node.constant == 1:
            flags = _as_booleans(inner)
            return flags and f.negate(flags)
        case "mul", Tensor() as first, Tensor() as second:
            left, right = _as_booleans(first), _as_booleans(second)
            return left and right and f.both(left, right)
    if x.node.reads_data and graph.only_moves(x.node):
        return _as_flags(x)
    return None


def _as_flags(x: Tensor) -> Tensor | None:
    state, values = graph.current(), layout.wrap(x.node)
    holds = f.either(f.compare("==", values, 0), f.compare("==", values, 1)).node
    if not holds_for_example(holds):
        return None
    state.require(holds, "a mask must hold only 0 and 1, as it does in the example")
    return x.over(f.cast(values, "i1").node)


def holds_for_example(node: Node) -> bool:
    state = graph.current()
    batch = len(next(iter(state.example.values())))
    return bool(evaluate(node, batch, state.example_lengths, state.example).all())


def from_choice(
    condition: Tensor, first: Tensor, second: Tensor
) -> tuple[Mask, Tensor] | None:
    """For a `where` that hides one way: its mask, and what is left."""
    for fill, rest, is_negated in ((first, second, True), (second, first, False)):
        if (value := fill.node.constant) is not None and value <= _HIDING:
            mask = from_booleans(condition, is_negated=is_negated)
            return mask & Mask(is_finite=math.isfinite(value)), rest
    return None


def from_bias(bias: Tensor) -> Mask | None:
    """None unless each element is 0, or hides its key."""
    if bias.node.constant == 0:
        return Mask()
    if is_known(bias):
        found = np.concatenate([np.unique(values) for _, values in sample(bias.node)])
        if not ((found == 0) | (found <= _HIDING)).all():
            return None
        return Mask(
            (f.compare("==", bias, 0),), bool(np.isfinite(found[found < 0]).any())
        )
    origin = f.unfold(bias)
    match origin and (origin.op, *origin.operands):
        case "add", Tensor() as first, Tensor() as second:
            left, right = from_bias(first), from_bias(second)
            return left and right and left & right
        case "select", Tensor() as condition, Tensor() as first, Tensor() as second:
            if not (choice := from_choice(condition, first, second)):
                return None
            # A mask may be filled in wherever it is not 0 already.
            is_own = choice[1] is second and _is_same(condition, f.cast(second, "i1"))
            rest = Mask() if is_own else from_bias(choice[1])
            return rest and choice[0] & rest
        case "mul", Tensor() as first, Tensor() as second:
            for hidden, fill in ((first, second), (second, first)):
                value = fill.node.constant or 0
                if -math.inf < value <= _HIDING and (flags := _as_booleans(hidden)):
                    return from_booleans(flags, is_negated=True) & Mask(is_finite=True)
    return None


def _is_same(first: Tensor, second: Tensor) -> bool:
    return layout.dense(first) is layout.dense(second)


def _find_causality(terms: Sequence[Tensor]) -> bool | None:
    """Whether fixed terms hide just the future, or nothing. None if neither."""
    shown = functools.reduce(f.both, terms)
    node = layout.dense(
        Tensor(shown.node, layout.compact(shown).dims[:2] + shown.dims[2:])
    )
    known = graph.current().masks
    if node not in known:
        is_full = is_causal = True
        for lengths, values in sample(node):
            queries, keys = (value_of(size, 2, lengths) for size in shown.shape[2:])
            is_full &= bool(values.all())
            is_causal &= bool((values == np.tri(queries, keys, dtype=bool)).all())
        known[node] = False if is_full else is_causal or None
    return known[node]


def classify(terms: Sequence[Tensor]) -> tuple[bool, Tensor | None] | None:
    """Whether a mask is causal, and its keys' own mask as `[examples, keys]`.

    The terms are `[examples, heads, queries, keys]`. None if they mean more.
    """
    of_keys = [
        Tensor(term.node, (term.dims[0], term.dims[3]))
        for term in terms
        if not is_known(term) and term.repeats(1) and term.repeats(2)
    ]
    fixed = [term for term in terms if is_known(term)]
    if len(fixed) + len(of_keys) < len(terms):
        return None
    is_causal = _find_causality(fixed) if fixed else False
    if is_causal is None:
        return None
    return is_causal, functools.reduce(f.both, of_keys) if of_keys else None
