"""One file as a stream of chunks: delimited text, a sheet of a workbook, or Parquet."""

import gzip
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv

from sparsewise.io.cells import decimal_mark
from sparsewise.io.layout import Record, filled, find_header, find_separator, header_cells, records
from sparsewise.io.names import find, header_names, is_unnamed, listed
from sparsewise.runtime.words import counted

CHUNK_CHARACTERS = 2**24
CHUNK_CELLS = 2**21
# Each column costs some time in each chunk, so the chunks of a wide table are up to this much larger.
_WIDE_FACTOR = 4
_HEAD_LINES = 200
# Arrow builds a look-up table of these for every column, so a longer list is dear on wide tables.
_PLAIN_GAPS = ("", "NA")
_PLAIN_NUMBER = re.compile(r" *[-+]?\d*[.,]?\d+([eE][-+]?\d+)? *")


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


class Source:
    """A file with named columns. `label` is its name in messages."""

    names: list[str]

    def __init__(self, path: Path, label: str, dialect: Dialect) -> None:
        self.path = path
        self.label = label
        self.dialect = dialect
        self.notes: list[str] = []
        self._inspect()

    def _inspect(self) -> None:
        raise NotImplementedError

    def chunks(self, columns: Sequence[str], as_text: Collection[str]) -> Iterator[Chunk]:
        """The named columns. Those in `as_text` keep their spelling even if they hold only digits."""
        raise NotImplementedError

    def _scale(self) -> int:
        return min(1 + len(self.names) // 1000, _WIDE_FACTOR)


class _Grid(Source):
    """A source in which the header has to be found, and whose rows may be empty or ragged."""

    def _take_header(self, head: Iterable[Record]) -> list[Record]:
        """Set the names and the line of the header, and return the rows below it."""
        rows = [row for row in head if filled(row)]
        if not rows:
            raise ValueError(f"There is no table in {self.label}: it is empty.")
        position = find_header(rows)
        header, body = rows[position], rows[position + 1 :]
        self.names = header_names(header_cells(header, body), self.label)
        self._header_end = header.last_line
        if position:
            self.notes.append(f"Skipped {counted(header.line - 1, 'line')} above the header of {self.label}.")
        return body

    def _data_rows(self, rows: Iterable[Record]) -> Iterator[Record]:
        width = len(self.names)
        named = max((n for n, name in enumerate(self.names, 1) if not is_unnamed(name)), default=0)
        for row in rows:
            # With a single column, an empty line is the only way to write a gap.
            if width > 1 and not filled(row):
                continue
            cells = row.cells or [""]
            if len(cells) < named or any(map(str.strip, cells[width:])):
                raise ValueError(
                    f"Line {row.line:,} of {self.label} has {counted(len(cells), 'cell')}, but the header "
                    f"has {width:,}. Look for a missing or extra separator or quotation mark."
                )
            yield row._replace(cells=cells[:width] + [""] * (width - len(cells)))

    def _as_table(self, rows: Iterable[Record], columns: Sequence[str]) -> pa.Table:
        cells = list(zip(*(row.cells for row in rows), strict=True)) or [()] * len(self.names)
        by_name = dict(zip(self.names, cells, strict=True))
        return pa.table({name: pa.array(by_name[name], pa.string()) for name in columns})


class Delimited(_Grid):
    """CSV and its relatives, plain or in gzip."""

    def _open(self) -> TextIO:
        with self.path.open("rb") as file:
            opener = gzip.open if file.read(2) == b"\x1f\x8b" else open
        encoding = self.dialect.encoding
        return opener(self.path, "rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding)

    def _inspect(self) -> None:
        lines: list[str] = []
        size = 0
        with self._open() as file:
            while len(lines) < _HEAD_LINES and (size < 2**18 or len(lines) < 12) and (line := file.readline()):
                lines.append(line)
                size += len(line)
        if lines and "\0" in lines[0]:
            raise UnicodeError
        self._separator = self.dialect.separator or find_separator(lines)
        body = self._take_header(records(lines, self._separator))
        sample = islice((cell for row in body for cell in row.cells), 20_000)
        self.dialect = replace(self.dialect, decimal=self.dialect.decimal or decimal_mark(sample, self._separator))
        self._numeric = {
            name
            for name, *cells in zip(self.names, *(row.cells for row in body[:10]), strict=False)
            if any(cells) and all(_PLAIN_NUMBER.fullmatch(cell) or cell in _PLAIN_GAPS for cell in cells)
        }

    def chunks(self, columns: Sequence[str], as_text: Collection[str]) -> Iterator[Chunk]:
        # While the decimal mark is unknown, only whole numbers are safe to read without a second look.
        number = pa.float64() if self.dialect.decimal else pa.int64()
        numeric = self._numeric.difference(as_text)
        conversions = [
            pa.csv.ConvertOptions(
                column_types={name: number if name in typed else pa.string() for name in columns},
                include_columns=columns,
                null_values=_PLAIN_GAPS,
                decimal_point=self.dialect.decimal or ".",
                check_utf8=False,
            )
            for typed in (numeric, ())
        ]
        line = self._header_end + 1
        with self._open() as file:
            for _ in range(self._header_end):
                file.readline()
            while block := self._next_block(file):
                cells = self._parse(block, line, columns, conversions)
                yield Chunk(cells, partial(self._locate, block, line), self.dialect)
                line += block.count("\n")

    def _next_block(self, file: TextIO) -> str:
        """Whole rows: a block does not end at a line break inside quotation marks."""
        size = CHUNK_CHARACTERS * self._scale()
        block = file.read(size)
        if len(block) < size:
            return block.rstrip("\n")
        lines = [block, file.readline()]
        quotes = sum(line.count('"') for line in lines if '"' in line)
        # The count stays odd after a lone inch mark, so the search for the closing mark is bounded.
        while quotes % 2 and len(lines) < 1000 and (line := file.readline()):
            lines.append(line)
            quotes += line.count('"')
        return "".join(lines)

    def _parse(
        self, block: str, line: int, columns: Sequence[str], conversions: Sequence[pa.csv.ConvertOptions]
    ) -> pa.Table:
        """Arrow reads regular blocks. The others go row by row, which also finds the line of a fault."""
        separator = self._separator
        quoted = '"' in block
        # Arrow would keep an empty row, miss a quotation mark after a space and accept an unclosed one.
        blank = rf"[{separator} \"]*(?:\n|\Z)"
        irregular = re.match(blank, block) or re.search(rf"\n(?!\Z){blank}", block)
        if not irregular and not (quoted and (f'{separator} "' in block or block.count('"') % 2)):
            content = pa.py_buffer(block.encode())
            reading = pa.csv.ReadOptions(column_names=self.names, block_size=max(2**20, 2**11 * len(self.names)))
            parsing = pa.csv.ParseOptions(delimiter=separator, newlines_in_values=quoted)
            for conversion in conversions:
                with suppress(pa.ArrowInvalid):
                    return pa.csv.read_csv(pa.BufferReader(content), reading, parsing, conversion)
        return self._as_table(self._block_rows(block, line), columns)

    def _block_rows(self, block: str, line: int) -> Iterator[Record]:
        # A last, empty line is a row of its own unless an open quotation mark has swallowed it.
        text = block.removesuffix("\n") + "\n\n"
        *rows, last = records(io.StringIO(text), self._separator, line)
        if last.cells:
            raise ValueError(f"Line {last.line:,} of {self.label} opens a quotation mark that is never closed.")
        return self._data_rows(rows)

    def _locate(self, block: str, line: int, row: int) -> str:
        return f"line {next(islice(self._block_rows(block, line), row, None)).line:,} of {self.label}"


class Sheet(_Grid):
    """One sheet of a workbook. The format caps its rows, so it is held in memory."""

    def _inspect(self) -> None:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            with self.path.open("rb") as file:
                book = CalamineWorkbook.from_filelike(file)
            names = book.sheet_names
            candidates = find([self.dialect.sheet], names, "sheet") if self.dialect.sheet else names
            sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in candidates)
            sheet = max(sheets, key=lambda one: one.height * one.width)
        except CalamineError as error:
            raise OSError(f"it is not a sound workbook ({error})") from error
        if len(candidates) > 1:
            self.notes.append(f"Read {sheet.name!r}, the largest of the sheets {listed(names)}.")
        grid = sheet.to_python(skip_empty_area=False)
        texts = (value for values in grid[:_HEAD_LINES] for value in values if isinstance(value, str))
        self.dialect = replace(self.dialect, decimal=self.dialect.decimal or decimal_mark(texts, ","))
        rows = [
            Record(number, number, [self._spell(value) for value in values]) for number, values in enumerate(grid, 1)
        ]
        self._take_header(rows[:_HEAD_LINES])
        body = list(self._data_rows(rows[self._header_end :]))
        self._lines = [row.line for row in body]
        self._cells = self._as_table(body, self.names)

    def _spell(self, value: object) -> str:
        if not isinstance(value, float):
            return str(value)
        text = repr(value).removesuffix(".0")
        if self.dialect.decimal:
            return text.replace(".", self.dialect.decimal)
        # A fourth decimal keeps a true number from being taken for thousands.
        return re.sub(r"(\.\d{3})$", r"\g<1>0", text)

    def chunks(self, columns: Sequence[str], as_text: Collection[str]) -> Iterator[Chunk]:
        yield Chunk(self._cells.select(columns), self._locate, self.dialect)

    def _locate(self, row: int) -> str:
        return f"row {self._lines[row]:,} of {self.label}"


class Parquet(Source):
    """One Parquet file."""

    def _inspect(self) -> None:
        from pyarrow.parquet import read_schema

        schema = read_schema(self.path)
        names = header_names(schema.names, self.label)
        self._stored = {name: field.name for name, field in zip(names, schema, strict=True) if _is_scalar(field.type)}
        self.names = list(self._stored)
        self.dialect = replace(self.dialect, decimal=self.dialect.decimal or ".")
        if others := [name for name in names if name not in self._stored]:
            self.notes.append(f"Left out {listed(others)}: not numbers, dates or text.")

    def chunks(self, columns: Sequence[str], as_text: Collection[str]) -> Iterator[Chunk]:
        from pyarrow.parquet import ParquetFile

        size = max(1, CHUNK_CELLS * self._scale() // len(columns))
        start = 1
        # A buffer makes Arrow read pages as it needs them, instead of whole row groups.
        with ParquetFile(self.path, buffer_size=2**16, pre_buffer=False) as file:
            for batch in file.iter_batches(size, columns=[self._stored[name] for name in columns]):
                cells = pa.table({name: self._plain(batch[self._stored[name]]) for name in columns})
                yield Chunk(cells, partial(self._locate, start), self.dialect)
                start += batch.num_rows

    @staticmethod
    def _plain(cells: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(cells.type):
            cells = cells.dictionary_decode()
        if pa.types.is_decimal(cells.type):
            return cells.cast(pa.string()).cast(pa.float64())
        if pa.types.is_duration(cells.type):
            return pa.array(cells.to_numpy(zero_copy_only=False) / np.timedelta64(1, "D"))
        return cells.cast(pa.string()) if pa.types.is_large_string(cells.type) else cells

    def _locate(self, start: int, row: int) -> str:
        return f"row {start + row:,} of {self.label}"


def _is_scalar(kind: pa.DataType) -> bool:
    return not (pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType) or "binary" in str(kind))


def open_source(path: Path, label: str, dialect: Dialect) -> Source:
    """The source for a file, by its first bytes: standard input has no extension to go by."""
    with path.open("rb") as file:
        start = file.read(5)
    if start == b"PAR1\x15":
        return Parquet(path, label, dialect)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return Sheet(path, label, dialect)
    return Delimited(path, label, dialect)
