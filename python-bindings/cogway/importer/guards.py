"""The sizes of an export: their symbols, and the values that its graph holds for."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from traceback import FrameSummary
from typing import Any

import sympy
import torch

from . import ModelImportError, graph
from .graph import Place, UnsupportedError
from .sizes import (
    BATCH,
    LENGTHS,
    LengthError,
    Shape,
    Size,
    product,
    quotient,
    settle,
    value_of,
)

SHORTEST = 4
"""Below this length a size such as `S - 2` may be 1, which PyTorch guards against."""


class Symbols:
    """Pairs the export's symbols with `B` and the lengths."""

    def __init__(
        self, inputs: Sequence[torch.Tensor], examples: Sequence[torch.Tensor]
    ) -> None:
        batch: Any = inputs[0].shape[0]
        if isinstance(batch, int) or not batch.node.expr.is_Symbol:
            raise ModelImportError(
                f"the module works only on batches of {int(batch)}. Take the batch "
                "size from an input's shape, and do not loop over the examples"
            )
        self.environment = batch.node.shape_env
        self.sizes = {batch.node.expr: BATCH}
        self.example_batch = int(batch.node.hint)
        self.example_lengths: list[int] = []
        for x, example in zip(inputs, examples, strict=True):
            length: Any = x.shape[1] if x.ndim > 1 else 0
            if isinstance(length, int) or length.node.expr.is_Integer:
                continue
            symbol = length.node.expr
            if not symbol.is_Symbol or self.sizes.get(symbol) == BATCH:
                raise LengthError("one input's length follows from another size")
            if symbol not in self.sizes:
                if len(self.sizes) > len(LENGTHS):
                    raise LengthError(f"there are more than {len(LENGTHS)} lengths")
                self.sizes[symbol] = LENGTHS[len(self.example_lengths)]
                self.example_lengths.append(example.shape[1])

    def shape(self, x: torch.Tensor) -> Shape:
        return tuple(map(self.size, x.shape))

    def size(self, size: Any) -> Size:
        return size if isinstance(size, int) else self._convert(size.node.expr)

    def _convert(self, expression: Any) -> Size:
        if expression.is_Integer:
            return int(expression)
        if expression in self.sizes:
            return self.sizes[expression]
        if not expression.free_symbols <= self.sizes.keys():
            raise UnsupportedError("where a size depends on the data")
        parts = [self._convert(part) for part in expression.args if not part.is_Float]
        match type(expression).__name__, *parts:
            case "Add", *_:
                return settle(sum(parts))
            case "Mul", *_:
                return product(parts)
            case "Pow" | "PowByNatural", base, int(power) if power > 0:
                return product([base] * power)
            case "FloorDiv" | "CleanDiv", size, by:
                return quotient(size, by)
            case "Min" | "Max" as name, first, second:
                return self._choose(first, second, is_least=name == "Min")
        raise LengthError(f"{graph.current().place} has a size that is no polynomial")

    def _choose(self, first: Size, second: Size, *, is_least: bool) -> Size:
        """Keeps to the side that the example is on."""
        lengths = [*self.example_lengths, *[1] * len(LENGTHS)]
        low, high = sorted(
            (first, second),
            key=lambda s: (
                value_of(s, self.example_batch, lengths),
                isinstance(s, int),
            ),
        )
        # As in `max(S - 1, 1)`, which is how an export says that it is not empty.
        if is_least or low not in (0, 1):
            graph.current().require_not_negative(high - low)
        return low if is_least else high

    def bound_lengths(self) -> None:
        """Lowers the longest length to what the module has asserted."""
        for symbol, size in self.sizes.items():
            most = self.environment.var_to_range[symbol].upper
            if size != BATCH and isinstance(most, sympy.Integer):
                graph.current().lower_longest(int(most))

    def list_guards(self) -> list[Guard]:
        """The conditions under which the module took the branches that it did."""
        found = [(g.expr, g.sloc.framework_loc) for g in self.environment.guards]
        for asserts in self.environment.deferred_runtime_asserts.values():
            found += [(each.expr, None) for each in asserts]
        names = {symbol: sympy.Symbol(str(size)) for symbol, size in self.sizes.items()}
        guards = []
        for expression, frame in found:
            holds = self.environment.replace(expression)
            if holds.free_symbols and holds.free_symbols <= names.keys():
                is_known = isinstance(frame, FrameSummary)
                place = Place(frame.filename, frame.lineno) if is_known else Place()
                guards.append(
                    Guard(holds, self.sizes, str(holds.xreplace(names)), place)
                )
        return guards


@dataclass(frozen=True)
class Guard:
    holds: Any
    sizes: Mapping[Any, Size]
    text: str
    place: Place

    def __str__(self) -> str:
        return f"{self.place} was traced for sizes such that {self.text}"

    @property
    def is_users(self) -> bool:
        """The libraries ask whether a size is 1 only to save work."""
        libraries = [sys.modules.get(name) for name in ("torch", "transformers")]
        folders = [library.__path__[0] for library in libraries if library]
        path = Path(self.place.file)
        return bool(self.place.file) and not any(map(path.is_relative_to, folders))

    def admits(self, batch: int, lengths: Sequence[int]) -> bool:
        values = {
            s: sympy.Integer(value_of(n, batch, lengths)) for s, n in self.sizes.items()
        }
        return bool(self.holds.xreplace(values))

    def check(self, batch_size: int, longest: int) -> None:
        """It must hold for all sizes within the bounds, but for the very least."""
        read = {self.sizes[symbol] for symbol in self.holds.free_symbols}
        numbers = self.holds.atoms(sympy.Integer)
        near = {abs(int(number)) + step for number in numbers for step in (-1, 0, 1)}
        choices = []
        for size in (BATCH, *LENGTHS):
            least, most = (2, batch_size) if size == BATCH else (SHORTEST, longest)
            tried = near | {least, least + 1, least + 2, most - 1, most}
            choices.append(
                [n for n in tried if least <= n <= most] if size in read else [2]
            )
        if all(
            self.admits(batch, rest) for batch, *rest in itertools.product(*choices)
        ):
            return
        if read != {BATCH}:
            raise LengthError(f"{self}, where S is a length")
        raise ModelImportError(
            f"{self}, but the batch size B may be up to {batch_size}"
        )
