"""Turns a PyTorch module that returns a loss into a model in the `train` dialect.

| Files | Job |
|---|---|
| `tracing`, `guards` | Run `torch.export`, and find which sizes may vary |
| `translation`, `rules` | Walk its graph, with a rule for each operator |
| `layout` | Keep reshapes and transposes as views, so that they cost no copy |
| `formulas`, `indexing`, `products`, `layers`, `attention`, `losses` | The rules |
| `patterns`, `masks`, `rotary` | See composites in what is spelt out |
| `graph`, `sizes`, `evaluation`, `printing` | The ops that result |
| `shares` | Make the loss add up over micro-batches |
| `weights`, `batches`, `assembly` | Tensors in and out, and the whole |
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch
    from numpy.typing import NDArray

__all__ = ["Imported", "ModelImportError", "import_module"]


class ModelImportError(ValueError):
    """The module does something that Cogway cannot do just as PyTorch would."""


@dataclass(frozen=True)
class Imported:
    """A module, as the compiler and the trainer take it."""

    text: str = field(repr=False)
    """The model in the `train` dialect."""
    weights: dict[str, NDArray[Any]] = field(repr=False)
    """Each parameter of `text`. All but `constant/N` are named as in the module."""
    aliases: dict[str, str]
    """For each further name of a tied weight, its name in `weights`."""
    frozen: frozenset[str]
    """The names in `weights` that no step changes."""
    options: dict[str, int]
    """The compile options that bound a batch."""
    prepare: Callable[[Any], dict[str, NDArray[Any]]] = field(repr=False)
    """Checks a batch like the example, and gives an array for each field."""


def import_module(
    module: torch.nn.Module,
    example_inputs: Any,
    *,
    batch_size: int | None = None,
    max_length: int | None = None,
) -> Imported:
    """Imports `module`, whose `forward` takes `example_inputs` and returns a loss.

    The inputs are a mapping of keyword arguments, a tuple of positional ones, or
    one tensor. The module is left as it is. Raises `ModelImportError`.
    """
    # Only here, so that the package works without PyTorch.
    from .assembly import assemble

    return assemble(module, example_inputs, batch_size, max_length)
