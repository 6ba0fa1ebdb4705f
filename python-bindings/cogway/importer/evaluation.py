"""Computes ops that read no weight, such as masks and indices, with NumPy."""

import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from .graph import Array, Node, ancestors
from .sizes import value_of

DTYPES = {"f32": np.float32, "i32": np.int32, "i1": np.bool_}

FORMULAS: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "and": np.logical_and,
    "cast": lambda x: x,
    "cos": np.cos,
    "div": np.divide,
    "erf": np.vectorize(math.erf, otypes=[float]),
    "exp": np.exp,
    "log": np.log,
    "matmul": np.matmul,
    "max": np.maximum,
    "min": np.minimum,
    "mul": np.multiply,
    "neg": np.negative,
    "relu": lambda x: np.maximum(x, 0),
    "select": np.where,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "sin": np.sin,
    "sqrt": np.sqrt,
    "sub": np.subtract,
    "tanh": np.tanh,
}

RELATIONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

_OTHERS = {"input", "literal", "parameter", "constant", "size", "iota", "reshape"}
_OTHERS |= {"transpose", "broadcast", "slice", "concat", "gather", "reduce", "compare"}


def can_evaluate(node: Node) -> bool:
    return not node.reads_weights and all(
        each.op in FORMULAS or each.op in _OTHERS for each in ancestors(node)
    )


def evaluate(
    root: Node,
    batch: int,
    lengths: Sequence[int],
    fields: Mapping[str, Array] | None = None,
) -> Array:
    """`root` must be such that `can_evaluate` holds."""
    known: dict[Node, Array] = {}

    def compute(node: Node, x: list[Array], shape: list[int]) -> Any:
        attributes = node.attributes
        dim, dims = attributes.get("dim", 0), attributes.get("dims", ())
        match node.op:
            case "input" if fields and "_field" in attributes:
                return fields[attributes["_field"]]
            case "input":
                return batch
            case "literal" | "parameter":
                return node.values
            case "constant":
                return node.constant
            case "size":
                return value_of(attributes["of"], batch, lengths)
            case "iota":
                return np.arange(shape[dim]).reshape(-1, *[1] * (len(shape) - dim - 1))
            case "reshape":
                return x[0].reshape(shape)
            case "transpose":
                return x[0].transpose(dims)
            case "broadcast":
                return x[0].reshape(
                    [n if d in dims else 1 for d, n in enumerate(shape)]
                )
            case "slice":
                start = value_of(attributes["start"], batch, lengths)
                return x[0][(slice(None),) * dim + (slice(start, start + shape[dim]),)]
            case "concat":
                return np.concatenate(x, dim)
            case "gather":
                return x[0].take(x[1], 0, mode="clip")
            case "reduce" if attributes["kind"] == "sum":
                return x[0].sum(dims)
            case "reduce":
                return x[0].max(dims, initial=-np.inf)
            case "compare":
                return RELATIONS[attributes["relation"]](*x)
        return FORMULAS[node.op](*x)

    with np.errstate(all="ignore"):
        for node in ancestors(root):
            shape = [value_of(size, batch, lengths) for size in node.shape]
            result = compute(node, [known[x] for x in node.operands], shape)
            result = np.asarray(result).astype(DTYPES[node.element], copy=False)
            known[node] = np.broadcast_to(result, shape)
    return known[root]
