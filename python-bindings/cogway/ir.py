"""Parses, transforms and prints Cogway's IR, as `cogway-opt` does."""

import os
import pathlib

from cogway import _native
from cogway._options import Path

__all__ = ["Module", "load", "parse"]


class Module:
    """Verified IR. It never changes, and `str` gives its text.

    One with a `@model` in the `train` dialect can go to `cogway.compile`.
    """

    def __init__(self, text: str, name: str, pipeline: str = "") -> None:
        #: What diagnostics call it.
        self.name = name
        self._plain, self._located = _native.run_pipeline(name, text, pipeline)

    def run(self, pipeline: str) -> "Module":
        """The result of some passes, such as `"cogway-import,cse"`.

        Raises `cogway.Error`, with the diagnostics, if one fails.
        """
        return Module(self._located, self.name, pipeline)

    def to_text(self, *, locations: bool = False) -> str:
        """With `locations`, each op says where in the source it came from."""
        return self._located if locations else self._plain

    def __str__(self) -> str:
        return self._plain

    def __repr__(self) -> str:
        return f"<cogway.ir.Module {self.name!r}>"


def parse(text: str, name: str = "<string>") -> Module:
    """Raises `cogway.Error`, with the line and column, unless `text` verifies."""
    return Module(text, name)


def load(path: Path) -> Module:
    """Parses a `.mlir` file."""
    return Module(pathlib.Path(path).read_text(encoding="utf-8"), os.fspath(path))
