"""Ops of the `train` dialect, built so that equal ops are one object."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .sizes import BATCH, LENGTHS, LengthError, Shape, Size, settle, value_of

Element: TypeAlias = Literal["f32", "i32", "i1"]
Array: TypeAlias = NDArray[Any]

MOVES = frozenset({"reshape", "transpose", "broadcast", "slice", "concat"})


class UnsupportedError(Exception):
    """An operator has a rule, but not for these arguments."""


class Place(NamedTuple):
    """A line of the user's Python."""

    file: str = ""
    line: int = 0
    code: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.file else "an unknown line"


@dataclass(eq=False, repr=False)
class Node:
    """An op, or with `op` "input" or "parameter" an argument.

    Attributes that start with an underscore are notes, and are not printed.
    """

    op: str
    operands: tuple[Node, ...]
    shape: Shape
    element: Element
    attributes: dict[str, Any]
    number: int
    """Higher than that of every operand."""
    place: Place
    reads_data: bool = False
    reads_weights: bool = False
    """Also set for anything else that is unknown until the step runs."""
    values: Array | None = None
    """The elements of a buffer or a literal."""

    @property
    def is_fixed(self) -> bool:
        """Whether the sizes alone decide it."""
        return not (self.reads_data or self.reads_weights)

    @property
    def constant(self) -> float | None:
        return self.attributes["value"] if self.op == "constant" else None


class Check(NamedTuple):
    """Booleans that depend on a batch alone, and must all hold."""

    holds: Node
    complaint: str


@dataclass
class Graph:
    """All that one import has built and learnt so far."""

    longest: int
    """The bound on every length. It falls as limits are found."""
    example: dict[str, Array]
    example_lengths: Sequence[int]
    place: Place = field(default_factory=Place)
    nodes: dict[object, Node] = field(default_factory=dict)
    checks: dict[Node, Check] = field(default_factory=dict)
    masks: dict[Node, bool | None] = field(default_factory=dict)
    """Whether each fixed mask is causal, shows all, or with None neither."""
    scrambled_at: Place | None = None
    """Where a reshape has mixed the examples."""
    drawn_at: Place | None = None
    """Where something random other than dropout is drawn."""
    streams: Iterator[int] = field(default_factory=itertools.count)

    @contextmanager
    def building(self) -> Iterator[None]:
        token = _CURRENT.set(self)
        try:
            yield
        finally:
            _CURRENT.reset(token)

    def lower_longest(self, most: int) -> None:
        if most < max(self.example_lengths, default=0):
            raise LengthError(f"{self.place} works on at most {most} positions")
        self.longest = min(self.longest, most)

    def require_not_negative(self, size: Size) -> None:
        """Bounds the lengths so that `size` is at least 0 for all of them."""
        if isinstance(size := settle(size), int):
            return
        for length in LENGTHS:
            if isinstance(most := settle(size + length), int):
                self.lower_longest(most)
        corners = itertools.product((1, self.longest), repeat=len(LENGTHS) + 1)
        if any(value_of(size, batch, rest) < 0 for batch, *rest in corners):
            raise LengthError(f"{self.place} needs {size} to be at least 0")

    def require(self, holds: Node, complaint: str) -> None:
        self.checks.setdefault(holds, Check(holds, f"{self.place}: {complaint}"))


_CURRENT: ContextVar[Graph] = ContextVar("graph")


def current() -> Graph:
    return _CURRENT.get()


def make(
    op: str,
    operands: Iterable[Node],
    shape: Iterable[Size],
    element: Element,
    /,
    **attributes: Any,
) -> Node:
    """Attributes that are None or False are left out."""
    graph = current()
    operands, shape = tuple(operands), tuple(map(settle, shape))
    attributes = {
        name: value
        for name, value in attributes.items()
        if value is not None and value is not False
    }
    key = (op, operands, shape, element, *attributes.items())
    if key not in graph.nodes:
        graph.nodes[key] = Node(
            op,
            operands,
            shape,
            element,
            attributes,
            len(graph.nodes),
            graph.place,
            any(operand.reads_data for operand in operands),
            any(operand.reads_weights for operand in operands),
        )
    return graph.nodes[key]


def like(node: Node, op: str, *operands: Node, **attributes: Any) -> Node:
    """An op with the type of `node`."""
    return make(op, operands, node.shape, node.element, **attributes)


def field_input(name: str, shape: Iterable[Size], element: Element) -> Node:
    node = make("input", (), shape, element, name=f"data/{name}", _field=name)
    node.reads_data = True
    return node


def runtime_input(name: Literal["row_keys", "example_count", "label_count"]) -> Node:
    if name == "row_keys":
        node = make("input", (), [BATCH], "i32", name=name)
        node.reads_weights = True
    else:
        node = make("input", (), [], "f32", name=name)
        node.reads_data = True
    return node


def constant(value: float, shape: Iterable[Size], element: Element) -> Node:
    if element == "i1":
        one, other = (constant(v, shape, "i32") for v in (1, bool(value)))
        return make("compare", (one, other), one.shape, "i1", relation="==")
    if element == "f32":
        with np.errstate(over="ignore"):
            value = float(
                value if np.isfinite(np.float32(value)) else np.float32(value)
            )
    else:
        # The extremes of 64 bits stand for "lowest" and "highest".
        most = 2**31 - 1
        if most < abs(value) < 2**63 - 1 and value != -most - 1:
            raise UnsupportedError(f"{value} does not fit in 32 bits")
        value = max(min(int(value), most), -most - 1)
    return make("constant", (), shape, element, value=value)


def literal(values: Array) -> Node:
    """`values` are `float32` or `int32`."""
    element: Element = "f32" if values.dtype == np.float32 else "i32"
    node = make("literal", (), values.shape, element, _bytes=values.tobytes())
    node.values = values
    return node


def iota(shape: Iterable[Size], dim: int, *, is_local: bool = False) -> Node:
    """`is_local` says that it only finds rows within the micro-batch."""
    return make("iota", (), shape, "i32", dim=dim, _is_local=is_local)


def reshape(node: Node, shape: Iterable[Size]) -> Node:
    shape = tuple(map(settle, shape))
    node = strip(node, "reshape")
    if node.shape == shape:
        return node
    if node.op in ("constant", "size"):
        return make(node.op, (), shape, node.element, **node.attributes)
    return make("reshape", [node], shape, node.element)


def transpose(node: Node, dims: Sequence[int]) -> Node:
    if list(dims) == sorted(dims):
        return node
    shape = [node.shape[dim] for dim in dims]
    return make("transpose", [node], shape, node.element, dims=tuple(dims))


def broadcast(node: Node, shape: Sequence[Size], dims: Sequence[int]) -> Node:
    if len(dims) == len(shape):
        return node
    if node.op in ("constant", "size"):
        return make(node.op, (), shape, node.element, **node.attributes)
    return make("broadcast", [node], shape, node.element, dims=tuple(dims))


def cut(node: Node, dim: int, start: Size, length: Size) -> Node:
    shape = [*node.shape[:dim], length, *node.shape[dim + 1 :]]
    return make("slice", [node], shape, node.element, dim=dim, start=settle(start))


def strip(node: Node, *ops: str) -> Node:
    """What is under any number of these ops."""
    while node.op in ops:
        node = node.operands[0]
    return node


def ancestors(*roots: Node) -> list[Node]:
    """With the roots, and each after its operands."""
    found, pending = set(roots), list(roots)
    while pending:
        fresh = set(pending.pop().operands) - found
        found |= fresh
        pending += fresh
    return sorted(found, key=lambda node: node.number)


def only_moves(node: Node) -> bool:
    """Whether each element is a constant, or one of an input."""
    return all(n.op in MOVES or n.op in ("input", "constant") for n in ancestors(node))
