"""What every reader offers: the names of its columns, and their cells in chunks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

_MOST_WIDENING = 4


@dataclass(frozen=True)
class Dialect:
    """How a file is written. None leaves a choice to the file's own evidence."""

    encoding: str = "utf-8"
    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of one file, and a way to say where each of them was written."""

    cells: pa.Table
    locate: Callable[[int], str]
    dialect: Dialect

    def take(self, keep: np.ndarray) -> "Chunk":
        if keep.all():
            return self
        rows = np.flatnonzero(keep)
        return Chunk(self.cells.take(rows), lambda row: self.locate(int(rows[row])), self.dialect)


class Source(ABC):
    """Named columns, from the file at `path` or from memory. `label` is their name in messages."""

    names: list[str]

    def __init__(self, path: Path | None, label: str, dialect: Dialect) -> None:
        self.path = path
        self.label = label
        self.dialect = dialect
        self.notes: list[str] = []

    @abstractmethod
    def chunks(self, columns: Sequence[str], as_text: Collection[str]) -> Iterator[Chunk]:
        """The named columns. Those in `as_text` keep their spelling even if they hold only digits."""

    def _default_decimal(self, mark: str | None) -> None:
        self.dialect = replace(self.dialect, decimal=self.dialect.decimal or mark)

    def _widened(self, chunk_size: int) -> int:
        """Each column costs some time in each chunk, so a wide table gets larger chunks."""
        return chunk_size * min(1 + len(self.names) // 1000, _MOST_WIDENING)
