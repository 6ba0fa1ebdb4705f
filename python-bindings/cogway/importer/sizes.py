"""Sizes, which are integers or polynomials in the batch size and some lengths."""

import functools
import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import sympy
from sympy.polys.rings import PolyElement

Size: TypeAlias = int | PolyElement
Shape: TypeAlias = tuple[Size, ...]

RING, BATCH, *LENGTHS = sympy.ring("B, S, S2, S3, S4", sympy.ZZ)


class LengthError(Exception):
    """The module cannot be expressed for all lengths, though it may be for one."""


def settle(size: Size) -> Size:
    """An `int` where it can be one, so that equal sizes hash alike."""
    return int(size.LC) if isinstance(size, PolyElement) and size.is_ground else size


def product(sizes: Iterable[Size]) -> Size:
    return settle(math.prod(sizes))


@functools.lru_cache(4096)
def divide(size: Size, by: Size) -> Size | None:
    """None unless the division is exact."""
    quotient, rest = divmod(RING(size), RING(by))
    return None if rest else settle(quotient)


def quotient(size: Size, by: Size) -> Size:
    result = divide(size, by)
    if result is None:
        raise LengthError(f"{size} is not always a multiple of {by}")
    return result


def value_of(size: Size, batch: int, lengths: Sequence[int]) -> int:
    if isinstance(size, int):
        return size
    values = (batch, *lengths)
    return sum(
        int(factor) * math.prod(map(pow, values, powers))
        for powers, factor in size.items()
    )


def magnitude(size: Size) -> int:
    """Orders sizes, with every symbol taken to be large."""
    return value_of(size, 1 << 24, [1 << 24] * len(LENGTHS))


def batch_degree(size: Size) -> int:
    return 0 if isinstance(size, int) else max(size.degree(BATCH), 0)


def spell(size: Size, longest: int) -> str:
    """As the dialect writes it, with a bound on each length."""
    if isinstance(size, int):
        return str(size)
    names = [str(BATCH), *(f"{length}:{longest}" for length in LENGTHS)]
    text = ""
    for powers, factor in sorted(size.terms(), key=lambda term: term[1] < 0):
        parts = [
            n for n, power in zip(names, powers, strict=True) for _ in range(power)
        ]
        if abs(factor) != 1 or not parts:
            parts.append(str(abs(factor)))
        text += (" - " if factor < 0 else " + ") + "*".join(parts)
    return text[3:] if text.startswith(" + ") else "0" + text
