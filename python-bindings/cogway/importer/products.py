"""Matrix products, and what is built on them or on windows: convolution, pooling."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from . import formulas as f
from . import graph, indexing, layout
from .graph import UnsupportedError
from .layout import Rows, Tensor, dense, expand, move, permute, reshape, transpose, wrap
from .sizes import Size, magnitude, product

Product = Callable[[Tensor, Tensor], Tensor]


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`weight` is `[out, in]`."""
    if weight.rank != 2 or (bias and bias.shape != weight.shape[:1]):
        result = matmul(x, transpose(weight))
        return f.add(result, bias) if bias else result
    x, weight = f.cast(x, "f32"), f.cast(weight, "f32")
    own = Tensor(x.node, (*layout.compact(x).dims[:-1], x.dims[-1]))
    rows, outputs = Rows(own, 1), weight.shape[0]
    outer, inner = ([magnitude(axis.stride) for axis in dim] for dim in weight.dims)
    is_out_in = outer >= inner
    operands = [rows.take(own), dense(weight if is_out_in else transpose(weight))]
    operands += [dense(bias)] if bias else []
    node = graph.make(
        "linear", operands, [rows.count, outputs], "f32", transposed=is_out_in
    )
    return expand(rows.give(node, [outputs]), [*x.shape[:-1], outputs])


def matmul(x: Tensor, y: Tensor) -> Tensor:
    if y.rank == 1:
        return f.total(f.mul(x, y), -1)
    # An outer product, such as positions times frequencies, stays in `f32`.
    if x.rank > 1 and x.shape[-1] == 1:
        return f.mul(x, y)
    if y.rank == 2:
        return linear(x, transpose(y))
    if x.rank == 1:
        return matmul(transpose(y), x)
    batch = layout.common_shape(x.shape[:-2], y.shape[:-2])
    x, y = (expand(f.cast(t, "f32"), [*batch, *t.shape[-2:]]) for t in (x, y))
    shape = [*batch, x.shape[-2], y.shape[-1]]
    return wrap(graph.make("matmul", map(dense, (x, y)), shape, "f32")).made_by(
        "matmul", x, y
    )


def add_product(
    bias: Tensor, x: Tensor, y: Tensor, beta: float = 1, alpha: float = 1
) -> Tensor:
    if beta == alpha == 1 and y.rank == 2:
        return linear(x, transpose(y), bias)
    result = matmul(x, y) if alpha == 1 else f.mul(matmul(x, y), alpha)
    return f.add(result, bias, beta) if beta else result


def cumsum(x: Tensor, dim: int) -> Tensor:
    """Integers are summed as such, since a product may be rounded to 16 bits."""
    x = layout.unsqueeze(move(x, dim, -1), -2)
    square = [x.shape[-1]] * 2
    is_before = f.compare("<=", *(indexing.positions(square, d) for d in (1, 0)))
    return move(f.total(f.where(is_before, x, 0), -1), -1, dim)


def _arrange(x: Tensor, letters: str, groups: Sequence[str]) -> Tensor:
    """Gives `x` a dimension for each group of letters."""
    sizes = dict(zip(letters, x.shape, strict=True))
    x = permute(x, [letters.index(letter) for letter in "".join(groups)])
    return reshape(x, [product(sizes[letter] for letter in group) for group in groups])


def _sum_out(x: Tensor, letters: str, needed: str) -> tuple[Tensor, str]:
    dims = [dim for dim, letter in enumerate(letters) if letter not in needed]
    kept = "".join(letter for letter in letters if letter in needed)
    return f.total(x, dims) if dims else x, kept


def _contract(
    x: Tensor, left: str, y: Tensor, right: str, needed: str, multiply: Product
) -> tuple[Tensor, str]:
    (x, left), (y, right) = (
        _sum_out(x, left, needed + right),
        _sum_out(y, right, needed + left),
    )
    sizes: dict[str, Size] = {}
    for letter, size in zip(left + right, x.shape + y.shape, strict=True):
        sizes[letter] = sizes.get(letter, 1) if size == 1 else size
    x, y = expand(x, [sizes[n] for n in left]), expand(y, [sizes[n] for n in right])
    batch = "".join(n for n in left if n in right and n in needed)
    depth = "".join(n for n in left if n not in needed)
    rows = "".join(n for n in left if n not in right)
    columns = "".join(n for n in right if n not in left)
    x = _arrange(x, left, [*batch, rows, depth])
    y = _arrange(y, right, [*batch, depth, columns])
    letters = batch + rows + columns
    return reshape(
        multiply(x, y) if depth else f.mul(x, y), [sizes[n] for n in letters]
    ), letters


def einsum(
    equation: str,
    operands: Sequence[Tensor],
    path: object = None,
    multiply: Product = matmul,
) -> Tensor:
    given, arrow, result = equation.replace(" ", "").partition("->")
    terms, most = given.split(","), 0
    for place, x in enumerate(operands):
        count = x.rank - len(terms[place].replace("...", ""))
        terms[place] = terms[place].replace("...", "9876543210"[10 - count :])
        most = max(most, count)
    if any(len(set(term)) < len(term) for term in terms):
        raise UnsupportedError("with a letter twice in one operand")
    if not arrow:
        result = "..." + "".join(
            sorted(n for n in given if n.isalpha() and given.count(n) == 1)
        )
    result = result.replace("...", "9876543210"[10 - most :])
    x, letters = operands[0], terms[0]
    for place in range(1, len(terms)):
        needed = result + "".join(terms[place + 1 :])
        x, letters = _contract(
            x, letters, operands[place], terms[place], needed, multiply
        )
    return _arrange(*_sum_out(x, letters, result), list(result))


def _each(values: Sequence[Any], count: int) -> list[Any]:
    return list(values) * count if len(values) == 1 else list(values)


def _patches(
    x: Tensor,
    kernel: Sequence[Any],
    stride: Sequence[int],
    padding: Sequence[tuple[int, int]],
    dilation: Sequence[int],
    fill: float = 0,
) -> Tensor:
    """The last dimensions count the windows, and as many new ones are each."""
    count, first = len(kernel), x.rank - len(kernel)
    spaces = zip(kernel, _each(stride, count), _each(dilation, count), strict=True)
    for dim, (before, after) in enumerate(_each(padding, count), first):
        x = indexing.pad_dim(x, dim, before, after, fill)
    for dim, space in enumerate(spaces, first):
        x = indexing.windows(x, dim, *space)
    return x


def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sequence[int] = (1,),
    padding: Sequence[int] | str = (0,),
    dilation: Sequence[int] = (1,),
    groups: int = 1,
) -> Tensor:
    if x.rank < weight.rank:
        raise UnsupportedError("with no batch dimension")
    outputs, _, *kernel = weight.shape
    if isinstance(padding, str):
        spans = zip(kernel, _each(dilation, len(kernel)), strict=True)
        totals = [(size - 1) * step * (padding == "same") for size, step in spans]
        amounts = [(total // 2, total - total // 2) for total in totals]
    else:
        amounts = [(amount, amount) for amount in padding]
    x = move(_patches(x, kernel, stride, amounts, dilation), 1, 1 + len(kernel))
    places, depth = x.shape[: 1 + len(kernel)], product(weight.shape[1:])
    if groups == 1:
        result = linear(
            reshape(x, [*places, depth]), reshape(weight, [outputs, depth]), bias
        )
        return move(result, -1, 1)
    x = reshape(x, [*places, groups, depth])
    weight = reshape(weight, [groups, outputs // groups, depth])
    result = reshape(einsum("...gd,god->...go", [x, weight]), [*places, outputs])
    return move(f.add(result, bias) if bias else result, -1, 1)


def _pool_windows(
    x: Tensor,
    count: int,
    kernel: Any,
    stride: Any,
    padding: Any,
    dilation: Any,
    fill: float,
) -> Tensor:
    amounts = [(amount, amount) for amount in padding]
    x = _patches(x, _each(kernel, count), stride or kernel, amounts, dilation, fill)
    return reshape(x, [*x.shape[:-count], product(x.shape[-count:])])


def max_pool(
    count: int,
    x: Tensor,
    kernel: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> Tensor:
    if ceil_mode:
        raise UnsupportedError("with ceil_mode")
    x = _pool_windows(x, count, kernel, stride, padding, dilation, -math.inf)
    return indexing.max_along(x, -1)[0]


def avg_pool(
    count: int,
    x: Tensor,
    kernel: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor: int | None = None,
) -> Tensor:
    if ceil_mode:
        raise UnsupportedError("with ceil_mode")

    def add_up(y: Tensor) -> Tensor:
        return f.total(_pool_windows(y, count, kernel, stride, padding, [1], 0), -1)

    if divisor or count_include_pad:
        return f.div(add_up(x), divisor or product(_each(kernel, count)))
    return f.div(add_up(x), add_up(indexing.full(x.shape[-count:], 1.0)))


def adaptive_avg_pool(x: Tensor, sizes: Sequence[int]) -> Tensor:
    for dim, size in enumerate(sizes, -len(sizes)):
        if size == 1:
            x = f.mean(x, dim, keepdim=True)
            continue
        # Part i has the places p for which i * n < (p + 1) * size and
        # p * size < (i + 1) * n.
        n = x.shape[dim]
        part, place = (indexing.positions([size, n], d) for d in (0, 1))
        ahead = f.sub(f.mul(place, size), f.mul(part, n))
        is_in = f.both(f.compare(">", ahead, -size), f.compare("<", ahead, n))
        shares = f.div(is_in, f.total(is_in, 1, keepdim=True))
        x = move(linear(move(x, dim, -1), shares), -1, dim)
    return x
