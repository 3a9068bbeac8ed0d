"""Reading Parquet, in memory that grows with neither the rows nor the columns."""

import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
from pyarrow.parquet import ParquetFile, read_schema

from sparsewise.io.names import header_names
from sparsewise.io.sources import Chunk, Dialect, Source
from sparsewise.runtime.words import quoted

CHUNK_CELLS = 2**21
# For each open column Arrow holds a page and a dictionary. By default writers end both at about `_PAGE_ROWS` numbers.
_PAGE_ROWS = 2**17
OPEN_CELLS = 128 * _PAGE_ROWS


class Parquet(Source):
    """One Parquet file. `partition` has the columns whose one value is in its folders' names."""

    def __init__(self, path: Path, label: str, dialect: Dialect, partition: Mapping[str, str]) -> None:
        super().__init__(path, label, dialect)
        schema = read_schema(path)
        names = header_names(schema.names, label)
        self._stored = {name: field.name for name, field in zip(names, schema, strict=True) if _is_scalar(field.type)}
        self._partition = {name: value for name, value in partition.items() if name not in names}
        self.names = [*self._stored, *self._partition]
        self._default_decimal(".")
        if others := [name for name in names if name not in self._stored]:
            self.notes.append(f"Left out {quoted(others)}: not numbers, dates or text.")

    def chunks(self, columns: Sequence[str], as_text: Collection[str]) -> Iterator[Chunk]:
        # One stored column is read even if none is wanted, to count the rows.
        stored = [self._stored[name] for name in columns if name in self._stored] or [*self._stored.values()][:1]
        height = max(1, self._widened(CHUNK_CELLS) // len(columns))
        start = 1
        # A buffer makes Arrow read pages as it needs them, instead of whole row groups.
        with ParquetFile(self.path, buffer_size=2**16, pre_buffer=False) as file:
            for batches in _side_by_side(file, stored, height):
                found = {name: batch[name] for batch in batches for name in batch.schema.names}
                cells = pa.table({name: self._column(name, found, batches[0].num_rows) for name in columns})
                yield Chunk(cells, partial(self._locate, start), self.dialect)
                start += cells.num_rows

    def _column(self, name: str, found: dict[str, pa.Array], n_rows: int) -> pa.Array:
        if name in self._partition:
            return pa.repeat(self._partition[name], n_rows)
        return _plain(found[self._stored[name]])

    def _locate(self, start: int, row: int) -> str:
        return f"row {start + row:,} of {self.label}"


def _side_by_side(file: ParquetFile, columns: list[str], height: int) -> Iterator[tuple[pa.RecordBatch, ...]]:
    """Runs of up to `height` rows, each as one batch for each band of columns.

    Only one band is open at a time. Arrow cannot seek within a row group, so the other bands of that group
    wait in temporary files.
    """
    groups = range(file.num_row_groups)
    tallest = max((file.metadata.row_group(group).num_rows for group in groups), default=0)
    width = OPEN_CELLS // min(max(tallest, 1), _PAGE_ROWS)
    first, *others = (columns[start : start + width] for start in range(0, len(columns), width))
    if not others:
        yield from zip(file.iter_batches(height, columns=first))
        return
    for group in groups:
        read = partial(file.iter_batches, height, [group])
        with ExitStack() as files:
            waiting = [_spooled(read(band), files.enter_context(tempfile.TemporaryFile())) for band in others]
            yield from zip(read(first), *waiting, strict=True)


def _spooled(batches: Iterator[pa.RecordBatch], spool: IO[bytes]) -> Iterator[pa.RecordBatch]:
    """The same batches, all written to `spool` now and read back one at a time."""
    first = next(batches, None)
    if first is None:
        return iter(())
    with pa.ipc.new_stream(spool, first.schema) as writer:
        writer.write_batch(first)
        for batch in batches:
            writer.write_batch(batch)
    spool.seek(0)
    return iter(pa.ipc.open_stream(spool))


def _plain(cells: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_decimal(cells.type):
        return cells.cast(pa.string()).cast(pa.float64())
    if pa.types.is_duration(cells.type):
        return pa.array(cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "D"))
    return cells.cast(pa.string()) if pa.types.is_large_string(cells.type) else cells


def _is_scalar(kind: pa.DataType) -> bool:
    return not (pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or "binary" in str(kind))
