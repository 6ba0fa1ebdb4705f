"""A module's inputs: what the example shows of them, and each later batch."""

import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from . import ModelImportError
from .evaluation import evaluate
from .graph import Array, Check
from .guards import SHORTEST, Guard
from .sizes import LENGTHS, Shape


def _as_tensor(name: str, value: Any) -> torch.Tensor:
    if isinstance(value, torch.Tensor):
        return value.detach().cpu()
    try:
        array = np.array(value)
        return torch.from_numpy(
            array.astype("f4") if array.dtype.kind == "f" else array
        )
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"'{name}' must be a tensor, or lists of numbers padded to one length"
        ) from error


def to_array(name: str, value: Any) -> Array:
    """As `float32` or `int32`, which is all that a program takes."""
    tensor = _as_tensor(name, value)
    if tensor.is_complex() or tensor.layout != torch.strided:
        raise ValueError(f"'{name}' must be a dense tensor of real numbers")
    if tensor.is_floating_point():
        return tensor.float().contiguous().numpy()
    array = tensor.contiguous().numpy()
    narrow = array.astype(np.int32)
    if (narrow != array).any():
        raise ValueError(f"'{name}' has an integer that does not fit in 32 bits")
    return narrow


def _is_setting(value: Any) -> bool:
    return value is None or isinstance(value, bool | int | float | str)


class Example:
    """The arguments of `forward`, by name."""

    def __init__(self, module: torch.nn.Module, inputs: Any) -> None:
        self.is_positional = not isinstance(inputs, Mapping)
        self.names = (
            list(inputs) if isinstance(inputs, Mapping) else _name(module, inputs)
        )
        given = self.by_name(inputs)
        self.settings = {n: value for n, value in given.items() if _is_setting(value)}
        """The arguments that are no tensors, and so are part of the program."""
        try:
            self.tensors = {
                n: _as_tensor(n, value)
                for n, value in given.items()
                if n not in self.settings
            }
            self.arrays = {n: to_array(n, value) for n, value in self.tensors.items()}
            self.size = _count_examples(self.arrays)
        except ValueError as error:
            raise ModelImportError(f"example_inputs: {error}") from error

    def by_name(self, batch: Any) -> dict[str, Any]:
        if isinstance(batch, Mapping):
            return dict(batch)
        values = batch if isinstance(batch, tuple | list) else [batch]
        if len(values) != len(self.names):
            raise ValueError(
                f"a batch must have {self.names}, but has {len(values)} values"
            )
        return dict(zip(self.names, values, strict=True))


def _name(module: torch.nn.Module, inputs: Any) -> list[str]:
    count = len(inputs) if isinstance(inputs, tuple | list) else 1
    names = [
        parameter.name
        for parameter in inspect.signature(module.forward).parameters.values()
        if parameter.kind
        in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
    ]
    return [*names, *(f"input_{place}" for place in range(len(names), count))][:count]


def _count_examples(arrays: Mapping[str, Array]) -> int:
    if not arrays:
        raise ValueError("there is no tensor")
    counts = {array.shape[:1] for array in arrays.values()}
    if len(counts) > 1 or () in counts or any(a.size == 0 for a in arrays.values()):
        shapes = ", ".join(
            f"'{n}' is {list(array.shape)}" for n, array in arrays.items()
        )
        raise ValueError(
            "each tensor must have the batch as its first dimension, and none may be "
            f"empty, but {shapes}"
        )
    return int(counts.pop()[0])


@dataclass(frozen=True)
class Preparer:
    """Refuses a batch for which the traced program would differ from the module."""

    example: Example
    shapes: Mapping[str, Shape]
    longest: int
    checks: Sequence[Check]
    guards: Sequence[Guard]

    def __call__(self, batch: Any) -> dict[str, Array]:
        given = self.example.by_name(batch)
        for name, value in given.items():
            fixed = self.example.settings.get(name)
            if name not in self.shapes and not (_is_setting(value) and value == fixed):
                was = f"was {fixed!r}" if name in self.example.names else "was not"
                raise ValueError(
                    f"the batch has '{name}', which {was} in example_inputs, so the "
                    "program would ignore it"
                )
        if missing := [name for name in self.shapes if given.get(name) is None]:
            raise ValueError(f"the batch lacks {missing}, which example_inputs had")
        arrays = {name: self._convert(name, given[name]) for name in self.shapes}
        count = _count_examples(arrays)
        lengths = self._measure(arrays)
        # The import has tried all larger sizes.
        if count == 1 or min(lengths) < SHORTEST:
            for guard in self.guards:
                if not guard.admits(count, lengths):
                    raise ValueError(f"{guard}, but this batch is smaller")
        for check in self.checks:
            if not evaluate(check.holds, count, lengths, arrays).all():
                raise ValueError(check.complaint)
        return arrays

    def _convert(self, name: str, value: Any) -> Array:
        array, wanted = to_array(name, value), self.example.arrays[name].dtype
        if array.dtype.kind == "f" and wanted.kind != "f":
            raise ValueError(f"'{name}' has floats, but had integers in example_inputs")
        return array.astype(wanted, copy=False)

    def _measure(self, arrays: Mapping[str, Array]) -> list[int]:
        found: dict[object, tuple[str, int]] = {}
        for name, shape in self.shapes.items():
            actual = arrays[name].shape
            if len(actual) != len(shape) or any(
                isinstance(size, int) and size != n
                for size, n in zip(shape, actual, strict=True)
            ):
                wanted = re.sub(r"S\d?", "length", str(list(shape))).replace(
                    "B", "batch"
                )
                raise ValueError(f"'{name}' must be {wanted}, but is {list(actual)}")
            if len(shape) < 2 or isinstance(shape[1], int):
                continue
            other, length = found.setdefault(shape[1], (name, actual[1]))
            if length != actual[1]:
                raise ValueError(
                    f"'{name}' has length {actual[1]} and '{other}' has {length}, but "
                    "they were equally long in example_inputs, so they must always be"
                )
            if length > self.longest:
                raise ValueError(
                    f"'{name}' has length {length}, but max_length is {self.longest}"
                )
        return [found.get(symbol, ("", SHORTEST))[1] for symbol in LENGTHS]
