"""Brings batches, and the arrays in them, into the forms that the extension reads."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from cogway._options import Path

#: Maps each column's name to its examples: a list, a NumPy array or a torch tensor.
#: An imported module also takes its arguments as a tuple, or one tensor alone.
Batch: TypeAlias = Any
Files: TypeAlias = Path | Sequence[Path]
Data: TypeAlias = Files | Batch | Iterable[Batch]

_NATIVE_TYPES = (np.int64, np.int32, np.float32, np.float64)


def to_array(value: Any) -> Any:
    """A torch tensor as a NumPy array. Anything else is returned as it is."""
    # Without torch loaded, there can be no tensor.
    torch = sys.modules.get("torch")
    if torch is None or not isinstance(value, torch.Tensor):
        return value
    if value.dtype == torch.bfloat16:
        value = value.float()
    return value.numpy(force=True)


def to_columns(batch: Batch) -> dict[str, Any]:
    if not isinstance(batch, Mapping):
        raise TypeError(
            "a batch must be a mapping such as {'input_ids': ...}, "
            f"but is a {type(batch).__name__}"
        )
    return {str(k): _to_column(v) for k, v in batch.items() if v is not None}


def _to_column(value: Any) -> Any:
    """An array that is not of a native type is read more slowly, as lists."""
    value = to_array(value)
    if isinstance(value, np.ndarray) and value.dtype in _NATIVE_TYPES:
        return np.require(value, requirements=("C", "A"))
    return value.tolist() if isinstance(value, np.ndarray) else value


def are_files(data: Data) -> bool:
    if isinstance(data, list | tuple) and data:
        return all(isinstance(item, str | os.PathLike) for item in data)
    return isinstance(data, str | os.PathLike)


class Batches:
    """What the extension goes through: each pass starts `batches` anew."""

    def __init__(
        self, batches: Iterable[Batch], prepare: Callable[[Batch], dict[str, Any]]
    ) -> None:
        if not isinstance(batches, Iterable):
            raise TypeError(
                f"expected files or batches, but got a {type(batches).__name__}"
            )
        self._batches = batches
        self._prepare = prepare
        self.length: int | None
        try:
            self.length = len(batches)  # type: ignore[arg-type]
        except TypeError:
            # A DataLoader has `__len__` even where its data set has no length.
            self.length = None

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self._prepare, self._batches)
