"""Moves weights between a trainer and a `state_dict`."""

import importlib.util
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cogway import _native
from cogway._batches import to_array

if TYPE_CHECKING:
    from cogway.importer import Imported


class Mismatch(NamedTuple):
    """What `load_state_dict` could not pair up, as PyTorch reports it."""

    missing_keys: list[str]
    unexpected_keys: list[str]


class Weights:
    """The trainer's parameters, under the names that the PyTorch module has."""

    def __init__(self, trainer: _native.Trainer) -> None:
        self._trainer = trainer
        # For an imported module: its other names for the parameters, its entries
        # that are no parameters here, and the parameters that are no entries there.
        self._aliases: dict[str, str] | None = None
        self._unused: dict[str, Any] = {}
        self._constants: dict[str, Any] = {}
        # Entries that never train, which the trainer may hold in 16 bits.
        self._frozen: dict[str, Any] = {}

    def take(self, entries: Mapping[str, Any], imported: "Imported") -> None:
        """Starts from the weights of a module, whose `state_dict` has `entries`."""
        self._trainer.write_weights(_to_floats(imported.weights), True)
        self._aliases = dict(imported.aliases)
        known = imported.weights.keys() | imported.aliases.keys()
        self._unused = {
            name: np.array(to_array(value))
            for name, value in entries.items()
            if name not in known
        }
        self._constants = {
            name: value
            for name, value in imported.weights.items()
            if name not in entries
        }
        self._frozen = {
            name: np.array(imported.weights[name], np.float32)
            for name in imported.frozen & entries.keys()
        }

    def read(self, merge: bool, numpy: bool | None) -> dict[str, Any]:
        parameters = self._trainer.list_parameters(merge)
        arrays = {
            name: np.empty(shape, np.float32)
            for name, _, shape in parameters
            if name not in self._constants
        }
        self._trainer.read_weights(arrays, merge)
        # Adapters that are merged have changed the weights that they sit on.
        merged = {name for name, _, _ in self._trainer.list_parameters(False)} - {
            name for name, _, _ in parameters
        }
        for name in self._frozen.keys() & arrays.keys():
            if not any(part.startswith(name.removesuffix("weight")) for part in merged):
                arrays[name] = self._frozen[name].copy()
        entries: dict[str, Any] = arrays | {
            k: v.copy() for k, v in self._unused.items()
        }
        if numpy is None:
            numpy = importlib.util.find_spec("torch") is None
        if not numpy:
            import torch

            entries = {name: torch.from_numpy(v) for name, v in entries.items()}
        aliases = self._aliases
        if aliases is None:
            aliases = {other: name for name, tied, _ in parameters for other in tied}
        return entries | {other: entries[name] for other, name in aliases.items()}

    def write(self, entries: Mapping[str, Any], strict: bool) -> Mismatch:
        used = {k: v for k, v in entries.items() if k not in self._unused}
        arrays = _to_floats(self._constants | used)
        mismatch = Mismatch(*self._trainer.write_weights(arrays, strict))
        for name, array in arrays.items():
            if (first := (self._aliases or {}).get(name, name)) in self._frozen:
                self._frozen[first] = array.copy()
        for name in self._unused.keys() & entries.keys():
            self._unused[name] = np.array(to_array(entries[name]))
        return mismatch


def _to_floats(entries: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: np.require(to_array(value), np.float32, ("C", "A"))
        for name, value in entries.items()
    }
