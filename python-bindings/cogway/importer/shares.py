"""Turns the loss of a batch into one micro-batch's share of it.

The runtime adds up what micro-batches and ranks return. That is right if examples
meet only in sums, and the loss is linear in those. So a mean divides by a count of
the whole batch, and a term that reads no example is shared out.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from . import graph
from .evaluation import evaluate
from .graph import Node, Place, ancestors, like, strip
from .sizes import BATCH, LENGTHS, batch_degree, product, value_of

_LINEAR = graph.MOVES | {"add", "sub", "neg", "layer_boundary", "stop_gradient"}


@dataclass(frozen=True)
class Share:
    loss: Node
    counted: dict[Node, dict[str, int]]
    """The `train.counted` of the input that has one."""
    mixed_at: Place | None = None
    """Where the examples meet in another way. The loss is then as it was."""


def _find_count(node: Node) -> tuple[Node, dict[str, int]] | None:
    """If `node` counts a field's labels from some position on: which, and how."""
    if node.op != "reduce" or node.shape or node.attributes["kind"] != "sum":
        return None
    test = strip(node.operands[0], "cast", "reshape", "transpose")
    if test.op != "compare" or test.attributes["relation"] != "!=":
        return None
    labels, skipped = test.operands[0], test.operands[1].constant
    fields = [each for each in ancestors(labels) if each.op == "input"]
    if skipped is None or labels.element != "i32" or len(fields) != 1:
        return None
    if not graph.only_moves(labels) or "_field" not in fields[0].attributes:
        return None

    # Numbered labels show which of them the moves let through.
    starts = set()
    for length in {graph.current().longest, *graph.current().example_lengths}:
        lengths = [length] * len(LENGTHS)
        shape = [value_of(size, 2, lengths) for size in fields[0].shape]
        numbers = np.arange(np.prod(shape)).reshape(2, -1) + max(int(skipped), 0) + 1
        data = {fields[0].attributes["_field"]: numbers.reshape(shape)}
        seen = evaluate(labels, 2, lengths, data)
        seen = np.sort(seen[seen != skipped])
        start = numbers.shape[1] - len(seen) // 2
        if not np.array_equal(seen, numbers[:, start:].ravel()):
            return None
        starts.add(start)
    how = {"from": starts.pop(), "except": int(skipped)}
    return None if starts else (fields[0], how)


def _mixes_examples(node: Node) -> bool:
    """Whether `node` lets one example's values depend on another's, but for a sum."""
    attributes, shapes = node.attributes, [each.shape for each in node.operands]
    along: list[Any] = []
    match node.op:
        case "iota" | "slice" | "concat" if not attributes.get("_is_local"):
            along = [
                (shapes[0] if node.op == "slice" else node.shape)[attributes["dim"]]
            ]
        case "gather" | "scatter_add" if not attributes.get("_is_local"):
            along = [shapes[0][0], *(shapes[1] if node.op == "scatter_add" else ())]
        case (
            "softmax"
            | "layer_norm"
            | "rms_norm"
            | "cross_entropy"
            | "linear"
            | "matmul"
        ):
            along = [shapes[0][-1]]
        case "reduce" if attributes["kind"] == "max":
            along = [shapes[0][dim] for dim in attributes["dims"]]
        case "even_segments":
            along = [attributes["_sizes"][2]]
    return batch_degree(product(along)) > 0 or batch_degree(product(node.shape)) > 1


def _is_linear(node: Node, is_sum: list[bool]) -> bool:
    if batch_degree(product(node.shape)) > 0:
        return False
    match node.op:
        case "mul":
            return not all(is_sum)
        case "div":
            return not is_sum[1]
        case "reduce":
            return bool(node.attributes["kind"] == "sum")
        case "cast":
            return node.element == "f32"
    return node.op in _LINEAR and (all(is_sum) or node.element == "f32")


def _share_out(node: Node) -> Node:
    own = graph.make("size", (), [], "i32", of=BATCH)
    own = graph.make("cast", [own], [], "f32")
    part = like(own, "div", own, graph.runtime_input("example_count"))
    return like(node, "mul", node, graph.broadcast(part, node.shape, []))


def take_share(loss: Node) -> Share:
    state = graph.current()
    if state.scrambled_at:
        return Share(loss, {}, state.scrambled_at)
    counted: dict[Node, dict[str, int]] = {}
    new: dict[Node, Node] = {}
    sums: set[Node] = set()
    whole = graph.runtime_input("label_count")
    for node in ancestors(loss):
        state.place = node.place
        count = _find_count(node)
        if count and counted in ({}, dict([count])):
            counted = dict([count])
            is_float = node.element == "f32"
            new[node] = whole if is_float else like(node, "cast", whole)
            continue
        operands = [new[operand] for operand in node.operands]
        if node.op == "max" and operands[0] is whole and operands[1].constant == 1:
            # The runtime has seen to that.
            new[node] = whole
            continue
        is_sum = [operand in sums for operand in node.operands]
        if _mixes_examples(node) or (any(is_sum) and not _is_linear(node, is_sum)):
            return Share(loss, {}, node.place)
        if any(is_sum) and node.op in _LINEAR:
            pairs = zip(operands, is_sum, strict=True)
            operands = [x if summed else _share_out(x) for x, summed in pairs]
        if any(is_sum) or (
            node.op == "reduce"
            and batch_degree(product(node.shape))
            < batch_degree(product(operands[0].shape))
        ):
            sums.add(node)
        new[node] = like(node, node.op, *operands, **node.attributes)
    return Share(new[loss] if loss in sums else _share_out(new[loss]), counted)
