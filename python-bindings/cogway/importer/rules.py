"""What each ATen operator means.

A rule takes the operator's arguments, but for `UNUSED`. Its key is the operator's
name, or with an overload that overload alone. An operator in place takes the rule
of its plain form, and one with no rule is tried through PyTorch's decomposition.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from . import attention, indexing, layers, layout, losses, products, rotary
from . import formulas as f
from .graph import UnsupportedError
from .layout import Tensor

Rule = Callable[..., Any]

UNUSED = frozenset(
    {
        "copy",
        "cudnn_enable",
        "cudnn_enabled",
        "device",
        "dtype",
        "generator",
        "implicit",
    }
    | {"layout", "memory_format", "non_blocking", "pin_memory", "requires_grad"}
)
"""Arguments that change no value. The result is cast to its `dtype` afterwards."""


def _same(x: Tensor, *_: Any) -> Tensor:
    return x


def _refuse(why: str) -> Rule:
    def rule(*_: Any, **__: Any) -> None:
        raise UnsupportedError(why)

    return rule


def _filled(value: float) -> Rule:
    return lambda shape, *_, **__: indexing.full(shape, value)


def _any(x: Tensor, dims: f.Dims = None, keepdim: bool = False) -> Tensor:
    return f.compare(">", f.total(f.cast(x, "i1"), dims, keepdim), 0)


def _variance(
    x: Tensor,
    dims: Any = None,
    unbiased: Any = True,
    keepdim: bool = False,
    **named: Any,
) -> Tensor:
    dims, unbiased = (None, dims) if isinstance(dims, bool) else (dims, unbiased)
    return f.variance(x, dims, named.get("correction", unbiased), keepdim)


def _elu(
    x: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1
) -> Tensor:
    below = f.mul(f.expm1(f.mul(f.clamp(x, None, 0), input_scale)), alpha)
    return f.mul(f.where(f.compare(">", x, 0), x, below), scale)


def _hardtanh(x: Tensor, low: float = -1, high: float = 1) -> Tensor:
    inner = f.where(f.compare(">=", x, high), high, x)
    return f.where(f.compare("<=", x, low), low, inner)


def _hardsigmoid(x: Tensor) -> Tensor:
    return f.div(f.add(_hardtanh(x, -3, 3), 3), 6)


def _bitwise(rule: Rule) -> Rule:
    def checked(*operands: f.Operand) -> Tensor:
        if any(f.scalar(x).element != "i1" for x in operands):
            raise UnsupportedError("on integers")
        return f.scalar(rule(*operands))

    return checked


def _xor(x: f.Operand, y: f.Operand) -> Tensor:
    return f.compare("!=", f.scalar(x, "i1"), f.scalar(y, "i1"))


def _replace_index(x: Tensor, part: Tensor, dim: int, index: Any) -> Tensor:
    return indexing.replace_slice(x, layout.unsqueeze(part, dim % x.rank), dim, index)


_VIEWS: dict[str, Rule] = {
    **dict.fromkeys(
        ["alias", "clone", "contiguous", "lift_fresh", "lift_fresh_copy"], _same
    ),
    **dict.fromkeys(["_to_copy", "to", "type_as", "positive", "requires_grad"], _same),
    "detach": f.detach,
    "permute": layout.permute,
    "numpy_T": lambda x: layout.permute(x, range(x.rank)[::-1]),
    **dict.fromkeys(["t", "mT", "transpose", "swapaxes", "swapdims"], layout.transpose),
    "select": layout.select,
    "narrow": lambda x, dim, start, length: layout.narrow(
        x, dim, indexing.find_start(start, x.shape[dim]), length
    ),
    "unbind": lambda x, dim=0: [layout.select(x, dim, i) for i in range(x.shape[dim])],
    "unfold": indexing.windows,
    "view.dtype": _refuse("to another dtype"),
}

_MOVES: dict[str, Rule] = {
    **dict.fromkeys(["cat", "concat", "concatenate"], indexing.concat),
    "stack": indexing.stack,
    "pad": indexing.pad,
    "constant_pad_nd": lambda x, amounts, value=0: indexing.pad(
        x, amounts, value=value
    ),
    "repeat": indexing.repeat,
    "repeat_interleave.self_int": indexing.repeat_interleave,
    "flip": indexing.flip,
    "roll": indexing.roll,
    "tril": partial(indexing.triangle, "<="),
    "triu": partial(indexing.triangle, ">="),
    "embedding": indexing.embedding,
    **dict.fromkeys(["index", "_unsafe_index"], indexing.index),
    "index_select": indexing.index_select,
    "gather": indexing.gather,
    "scatter.src": partial(indexing.scatter, adds=False),
    "scatter.value": partial(indexing.scatter, adds=False),
    "scatter_add": partial(indexing.scatter, adds=True),
    "index_add": indexing.index_add,
    "index_put": indexing.index_put,
    "slice_scatter": indexing.replace_slice,
    "select_scatter": _replace_index,
    "copy": lambda x, source: layout.expand(source, x.shape),
    "fill": lambda x, value: indexing.full(x.shape, value),
}

_ARITHMETIC: dict[str, Rule] = {
    "add": rotary.add,
    **dict.fromkeys(["sub", "subtract"], f.sub),
    "rsub": lambda x, y, alpha=1: f.sub(y, x, alpha),
    **dict.fromkeys(["mul", "multiply"], f.mul),
    **dict.fromkeys(["div", "divide", "true_divide"], f.div),
    "floor_divide": partial(f.div, rounding_mode="floor"),
    "remainder": indexing.remainder,
    "fmod": partial(indexing.remainder, rounding="trunc"),
    "neg": f.neg,
    "abs": f.absolute,
    **dict.fromkeys(["sign", "sgn"], f.sign),
    "reciprocal": partial(f.div, 1),
    "pow": f.power,
    "square": lambda x: f.mul(x, x),
    "rsqrt": lambda x: f.div(1, f.sqrt(x)),
    **{op: f.unary(op) for op in ("exp", "log", "sqrt", "sin", "cos", "erf")},
    "exp2": lambda x: f.exp(f.mul(x, math.log(2))),
    "expm1": f.expm1,
    "log1p": f.log1p,
    "log2": lambda x: f.div(f.log(x), math.log(2)),
    "log10": lambda x: f.div(f.log(x), math.log(10)),
    "erfc": lambda x: f.sub(1, f.unary("erf")(x)),
    "tan": lambda x: f.div(f.sin(x), f.cos(x)),
    "sinh": lambda x: f.mul(f.sub(f.expm1(x), f.expm1(f.neg(x))), 0.5),
    "cosh": lambda x: f.mul(f.add(f.exp(x), f.exp(f.neg(x))), 0.5),
    "floor": f.floor,
    "ceil": lambda x: f.neg(f.floor(f.neg(x))),
    "trunc": f.trunc,
    "round.default": f.round_even,
    **dict.fromkeys(["clamp", "clip", "clamp_min"], f.clamp),
    "clamp_max": lambda x, high: f.clamp(x, None, high),
    **dict.fromkeys(["maximum", "max.other"], partial(f.extreme, "max")),
    **dict.fromkeys(["minimum", "min.other"], partial(f.extreme, "min")),
    "lerp": lambda x, y, share: f.add(x, f.sub(y, x), share),
}

_LOGIC: dict[str, Rule] = {
    "eq": partial(f.compare, "=="),
    "ne": partial(f.compare, "!="),
    "lt": partial(f.compare, "<"),
    "le": partial(f.compare, "<="),
    "gt": partial(f.compare, ">"),
    "ge": partial(f.compare, ">="),
    "isnan": lambda x: f.compare("!=", x, x),
    "isinf": lambda x: f.compare("==", f.absolute(x), math.inf),
    "isfinite": lambda x: f.compare("<", f.absolute(x), math.inf),
    "logical_not": f.negate,
    "logical_and": f.both,
    "logical_or": f.either,
    "logical_xor": _xor,
    "bitwise_not": _bitwise(f.negate),
    **dict.fromkeys(["bitwise_and", "__and__", "__iand__"], _bitwise(f.both)),
    **dict.fromkeys(["bitwise_or", "__or__", "__ior__"], _bitwise(f.either)),
    **dict.fromkeys(["bitwise_xor", "__xor__", "__ixor__"], _bitwise(_xor)),
    "where": f.where,
    "masked_fill": lambda x, mask, value: f.where(mask, value, x),
}

_REDUCTIONS: dict[str, Rule] = {
    "sum": f.total,
    "mean": f.mean,
    **dict.fromkeys(["amax", "max.default"], f.amax),
    **dict.fromkeys(["amin", "min.default"], f.amin),
    "max.dim": indexing.max_along,
    "min.dim": lambda x, *more: [
        f.neg(indexing.max_along(f.neg(x), *more)[0]),
        indexing.argmax(f.neg(x), *more),
    ],
    "argmax": indexing.argmax,
    "argmin": lambda x, *more: indexing.argmax(f.neg(x), *more),
    "topk": indexing.topk,
    "any": _any,
    "all": lambda x, *more: f.negate(_any(f.negate(x), *more)),
    "var": _variance,
    "std": lambda *given, **named: f.root(_variance(*given, **named)),
    **dict.fromkeys(["linalg_vector_norm", "norm"], f.norm),
    "logsumexp": f.logsumexp,
    "cumsum": products.cumsum,
}

_ACTIVATIONS: dict[str, Rule] = {
    **{op: f.unary(op) for op in ("relu", "silu", "tanh", "sigmoid")},
    "gelu": lambda x, approximate="none": f.pointwise(
        "gelu", x, tanh=approximate == "tanh"
    ),
    "leaky_relu": lambda x, slope=0.01: f.where(
        f.compare(">", x, 0), x, f.mul(x, slope)
    ),
    "prelu": layers.prelu,
    "elu": _elu,
    "softplus": f.softplus,
    "log_sigmoid": lambda x: f.neg(f.softplus(f.neg(x))),
    "mish": lambda x: f.mul(x, f.tanh(f.softplus(x))),
    "hardtanh": _hardtanh,
    "relu6": partial(_hardtanh, low=0, high=6),
    "hardsigmoid": _hardsigmoid,
    "hardswish": lambda x: f.mul(x, _hardsigmoid(x)),
    **dict.fromkeys(["softmax", "_softmax", "_safe_softmax"], layers.softmax),
    **dict.fromkeys(["log_softmax", "_log_softmax"], layers.log_softmax),
}

_LAYERS: dict[str, Rule] = {
    "linear": products.linear,
    **dict.fromkeys(["matmul", "mm", "bmm", "mv", "dot"], attention.matmul),
    **dict.fromkeys(["addmm", "baddbmm"], products.add_product),
    "einsum": partial(products.einsum, multiply=attention.matmul),
    "scaled_dot_product_attention": attention.scaled_dot_product,
    **dict.fromkeys(["conv1d", "conv2d", "conv3d"], products.convolve),
    **{f"max_pool{n}d": partial(products.max_pool, n) for n in (1, 2, 3)},
    **{f"avg_pool{n}d": partial(products.avg_pool, n) for n in (1, 2, 3)},
    **{f"adaptive_avg_pool{n}d": products.adaptive_avg_pool for n in (1, 2, 3)},
    "layer_norm": layers.layer_norm,
    "rms_norm": layers.rms_norm,
    "group_norm": layers.group_norm,
    "batch_norm": partial(layers.channel_norm, False),
    "instance_norm": partial(layers.channel_norm, True),
    "dropout": layers.dropout,
    "feature_dropout": layers.channel_dropout,
    "bernoulli": layers.bernoulli,
    "bernoulli.float": lambda x, p=0.5: layers.bernoulli(x, p),
}

_LOSSES: dict[str, Rule] = {
    "cross_entropy_loss": losses.cross_entropy,
    **dict.fromkeys(["nll_loss", "nll_loss_nd"], losses.nll_loss),
    "mse_loss": losses.of_difference(lambda error: f.mul(error, error)),
    "l1_loss": losses.of_difference(f.absolute),
    "smooth_l1_loss": losses.of_difference(losses.smooth_l1),
    "huber_loss": losses.of_difference(losses.huber),
    "binary_cross_entropy": losses.binary_cross_entropy,
    "binary_cross_entropy_with_logits": losses.binary_cross_entropy_with_logits,
    "kl_div": losses.kl_div,
}

RULES = _VIEWS | _MOVES | _ARITHMETIC | _LOGIC | _REDUCTIONS | _ACTIVATIONS
RULES |= _LAYERS | _LOSSES

RESHAPES = ["view", "view_as", "_unsafe_view", "reshape", "reshape_as", "ravel"]
RESHAPES += ["flatten", "unflatten", "squeeze", "unsqueeze"]

SHAPED_RULES: dict[str, Rule] = {
    **dict.fromkeys(RESHAPES, lambda shape, x, *_: layout.reshape(x, shape)),
    **dict.fromkeys(
        ["expand", "expand_as", "broadcast_to"],
        lambda shape, x, _: layout.expand(x, shape),
    ),
    "broadcast_tensors": lambda shapes, all: list(map(layout.expand, all, shapes)),
    "slice": indexing.slice_to,
    **dict.fromkeys(["split", "split_with_sizes", "chunk"], indexing.split_to),
    **dict.fromkeys(["zeros", "zeros_like", "new_zeros", "zero"], _filled(0)),
    **dict.fromkeys(["empty", "empty_like", "new_empty"], _filled(0)),
    **dict.fromkeys(["ones", "ones_like", "new_ones"], _filled(1)),
    **dict.fromkeys(
        ["full", "full_like", "new_full", "scalar_tensor"],
        lambda shape, *given: indexing.full(shape, given[-1]),
    ),
    "arange": indexing.arange,
    "eye": lambda shape, *_: f.compare(
        "==", *(indexing.positions(shape, d) for d in (0, 1))
    ),
    "one_hot": lambda shape, at, _=-1: indexing.is_at(
        shape, -1, layout.unsqueeze(at, -1)
    ),
    **dict.fromkeys(["rand", "rand_like"], lambda shape, _: layers.uniform(shape)),
    **dict.fromkeys(["randn", "randn_like"], lambda shape, _: layers.normal(shape)),
    "uniform": lambda shape, _, *ends: layers.uniform(shape, *ends),
}
"""These take the shape of the result first."""

INVERSES: dict[str, Rule] = {
    **dict.fromkeys(
        [*RESHAPES, "alias", "contiguous", "to", "type_as", "dropout", "lift_fresh"],
        lambda x, part, *_: layout.reshape(part, x.shape),
    ),
    **dict.fromkeys(
        ["t", "mT", "transpose"], lambda _, part, *dims: layout.transpose(part, *dims)
    ),
    "permute": lambda _, part, order: layout.unpermute(part, order),
    "slice": indexing.replace_slice,
    "narrow": indexing.replace_slice,
    "select": _replace_index,
}
"""For a view: the whole after a write to it, from the old whole and the new part."""

SCALAR_RULES: dict[str, Rule] = {
    "add": f.add,
    "sub": f.sub,
    "mul": f.mul,
    "truediv": f.div,
    "floordiv": RULES["floor_divide"],
    "mod": indexing.remainder,
    "neg": f.neg,
    "pow": f.power,
    "sym_float": lambda x: f.scalar(x, "f32"),
    "sym_max": partial(f.extreme, "max"),
    "sym_min": partial(f.extreme, "min"),
    **dict.fromkeys(["sqrt", "_sym_sqrt"], f.sqrt),
}
"""For Python's arithmetic on sizes, where the result is no polynomial."""
