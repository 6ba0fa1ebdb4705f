"""Results on disk. A file maps names to the latest result of each."""

import dataclasses
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")


@dataclass(frozen=True)
class Store(Generic[Result]):
    file: str
    # A dataclass of what JSON can hold.
    kind: Callable[..., Result]

    def read(self, folder: Path) -> dict[str, Any]:
        path = folder / self.file
        return json.loads(path.read_text()) if path.exists() else {}

    def load(self, folder: Path) -> dict[str, Result]:
        return {name: self.kind(**fields) for name, fields in self.read(folder).items()}

    def save(self, folder: Path, name: str, result: Any) -> None:
        saved = self.read(folder) | {name: dataclasses.asdict(result)}
        folder.mkdir(parents=True, exist_ok=True)
        (folder / self.file).write_text(json.dumps(saved, indent=1))


@dataclass(frozen=True)
class Pair:
    """The seconds that each side takes."""

    cogway: float
    peer: float

    @property
    def speed_up(self) -> float:
        return self.peer / self.cogway


WORKLOAD_PAIRS = Store("workloads.json", Pair)
OPERATION_PAIRS = Store("operations.json", Pair)
