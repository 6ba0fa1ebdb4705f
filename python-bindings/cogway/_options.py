"""Spells keywords as the command line would. The command's own code parses them."""

import os
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

Path: TypeAlias = str | os.PathLike[str]
_Scalar: TypeAlias = Path | bool | int | float

#: The value of an option. A mapping gives `KEY=VALUE` items. None is no value.
Option: TypeAlias = _Scalar | Sequence[_Scalar] | Mapping[str, _Scalar] | None


def encode(options: Mapping[str, Option]) -> dict[str, list[bytes]]:
    """An underscore may end a name, as `async_` needs."""
    spelt = {name.removesuffix("_"): _spell(name, v) for name, v in options.items()}
    return {name: values for name, values in spelt.items() if values}


def _spell(name: str, value: Option) -> list[bytes]:
    if value is None:
        return []
    if isinstance(value, Mapping):
        return [_word(name, k) + b"=" + _word(name, v) for k, v in value.items()]
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return [_word(name, item) for item in value]
    return [_word(name, value)]


def _word(name: str, value: object) -> bytes:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool):
        return b"true" if value else b"false"
    if isinstance(value, os.PathLike):
        return os.fsencode(value)
    if isinstance(value, str | int | float):
        return str(value).encode(errors="surrogateescape")
    raise TypeError(
        f"`{name}` must be text, a path, a number, a bool or a list of those, "
        f"but has a {type(value).__name__}"
    )
