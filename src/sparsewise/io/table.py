"""A table that can be read many times, chunk by chunk, from one file, several files or standard input."""

import codecs
import csv
import errno
import os
import shutil
import sys
import tempfile
import weakref
import zlib
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pyarrow as pa

from sparsewise.io.dates import DATE_ORDERS
from sparsewise.io.delimited import Delimited
from sparsewise.io.locations import File, files_at
from sparsewise.io.parquet import Parquet
from sparsewise.io.sheets import Sheet
from sparsewise.io.sources import Chunk, Dialect, Source
from sparsewise.runtime.checks import check_choice
from sparsewise.runtime.words import quoted

Location = str | os.PathLike[str]


class Table:
    """The rows of `sources`, one file after another. Make one with `open_table`."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = list(sources)
        first = self.sources[0]
        self.names = first.names
        self.label = first.label if len(sources) == 1 else f"the {len(sources):,} files"
        self.paths = [source.path for source in sources if source.path]
        self.notes = [note for source in sources for note in source.notes]
        for source in self.sources[1:]:
            if different := set(source.names).symmetric_difference(self.names):
                raise ValueError(
                    f"{first.label} and {source.label} must have the same columns, "
                    f"but only one of them has {quoted(sorted(different))}."
                )

    def split(self) -> list["Table"]:
        """One table for each file, to be read in other processes."""
        return [Table([source]) for source in self.sources]

    def chunks(self, columns: Sequence[str], as_text: Collection[str] = ()) -> Iterator[Chunk]:
        """The cells of the named columns, a bounded number of rows at a time."""
        for source in self.sources:
            with _reading(source.label, source.dialect):
                yield from (chunk for chunk in _read_ahead(source.chunks(columns, as_text)) if chunk.cells.num_rows)


def open_table(
    location: Location | Sequence[Location],
    *,
    encoding: str = "utf-8",
    separator: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Open delimited text (plain or in gzip), Parquet or a workbook, and read its header.

    Parameters
    ----------
    location : path or list of paths
        A file, a glob, a folder of Parquet files (perhaps partitioned), or "-" for standard input.
    encoding : str
        The encoding of a text file.
    separator, decimal : str, optional
        The character between cells, and "." or ",". By default the first rows decide.
    date_order : {"dmy", "mdy"}, optional
        How to read 01/02/2024 when no other date in its column tells.
    sheet : str, optional
        The sheet of a workbook. By default the largest.
    """
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    if date_order is not None:
        check_choice("date_order", date_order, DATE_ORDERS)
    if separator is not None:
        separator = separator.replace("\\t", "\t")
        check_choice("separator", separator, (",", ";", "\t", "|", " ", ":", "~"))
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(f"The encoding {encoding!r} is unknown. Try utf-8, cp1252 or utf-16.") from None
    dialect = Dialect(codecs.lookup(encoding).name, separator, decimal, date_order, sheet)
    locations = [location] if isinstance(location, str | os.PathLike) else location
    if not locations:
        raise ValueError("No file was given.")
    return Table([_open(file, dialect) for one in locations for file in files_at(os.fspath(one))])


def _read_ahead(chunks: Iterator[Chunk]) -> Iterator[Chunk]:
    """The same chunks, each read on another thread while the one before is in use."""

    def advance() -> Chunk | None:
        return next(chunks, None)

    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(advance)
        while (chunk := coming.result()) is not None:
            coming = reader.submit(advance)
            yield chunk
    pa.default_memory_pool().release_unused()  # Arrow would keep hundreds of megabytes through the fit


def _open(file: File, dialect: Dialect) -> Source:
    name, partition = file
    label = "standard input" if name == "-" else name
    with _reading(label, dialect):
        if name != "-" and os.path.isfile(name):
            return _reader_for(Path(name).absolute(), label, dialect, partition)
        # A pipe can be read only once and a fit takes two passes, so it is copied to disk.
        folder = tempfile.TemporaryDirectory(prefix="sparsewise-")
        path = Path(folder.name, "table")
        with (
            nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as pipe,
            path.open("wb") as copy,
        ):
            shutil.copyfileobj(pipe, copy)
        try:
            source = _reader_for(path, label, dialect, partition)
        except BaseException:
            folder.cleanup()
            raise
        weakref.finalize(source, folder.cleanup)
        return source


def _reader_for(path: Path, label: str, dialect: Dialect, partition: dict[str, str]) -> Source:
    """The source for a file, by its first bytes: standard input has no extension to go by."""
    with path.open("rb") as file:
        start = file.read(5)
    if start == b"PAR1\x15":
        return Parquet(path, label, dialect, partition)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return Sheet(path, label, dialect)
    return Delimited(path, label, dialect)


@contextmanager
def _reading(label: str, dialect: Dialect) -> Iterator[None]:
    """Turn the failures of the underlying readers into one ValueError."""
    try:
        yield
    except UnicodeError:
        raise ValueError(
            f"Cannot read {label} as {dialect.encoding} text. Set the encoding option: "
            "files from Windows are often cp1252 or utf-16. If it is not text, save it as CSV, Parquet or xlsx."
        ) from None
    except csv.Error as error:
        raise ValueError(f"Cannot read {label}: {error}. Look for an unclosed quotation mark.") from None
    except (OSError, EOFError, zlib.error, pa.ArrowException) as error:
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise ValueError(
                f"Reading {label} needs more room in the temporary folder {tempfile.gettempdir()}. "
                "Set TMPDIR to a folder with more."
            ) from None
        raise ValueError(f"Cannot read {label}: {getattr(error, 'strerror', None) or error}.") from None
