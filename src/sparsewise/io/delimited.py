"""Reading CSV and its relatives."""

import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TextIO

import pyarrow as pa
import pyarrow.csv

from sparsewise.io.cells import decimal_mark
from sparsewise.io.grid import HEAD_LINES, Grid, Record
from sparsewise.io.sources import Chunk, Dialect

CHUNK_CHARACTERS = 2**24
# Arrow builds a look-up table of these for every column, so a longer list is dear on wide tables.
_PLAIN_GAPS = ("", "NA")
_PLAIN_NUMBER = re.compile(r" *[-+]?\d*[.,]?\d+([eE][-+]?\d+)? *")


class Delimited(Grid):
    """Delimited text, plain or in gzip."""

    path: Path

    def __init__(self, path: Path, label: str, dialect: Dialect) -> None:
        super().__init__(path, label, dialect)
        lines = self._first_lines()
        self._separator = self.dialect.separator or _find_separator(lines)
        body = self._take_header(_records(lines, self._separator))
        sample = islice((cell for row in body for cell in row.cells), 20_000)
        self._default_decimal(decimal_mark(sample, self._separator))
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

    def _open(self) -> TextIO:
        with self.path.open("rb") as file:
            opener = gzip.open if file.read(2) == b"\x1f\x8b" else open
        encoding = self.dialect.encoding
        return opener(self.path, "rt", encoding="utf-8-sig" if encoding == "utf-8" else encoding)

    def _first_lines(self) -> list[str]:
        lines: list[str] = []
        size = 0
        with self._open() as file:
            while len(lines) < HEAD_LINES and (size < 2**18 or len(lines) < 12) and (line := file.readline()):
                lines.append(line)
                size += len(line)
        if lines and "\0" in lines[0]:
            raise UnicodeError  # UTF-16, or no text at all
        return lines

    def _next_block(self, file: TextIO) -> str:
        """Whole rows: a block does not end at a line break inside quotation marks."""
        size = self._widened(CHUNK_CHARACTERS)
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
        *rows, last = _records(io.StringIO(text), self._separator, line)
        if last.cells:
            raise ValueError(f"Line {last.line:,} of {self.label} opens a quotation mark that is never closed.")
        return self._data_rows(rows)

    def _locate(self, block: str, line: int, row: int) -> str:
        return f"line {next(islice(self._block_rows(block, line), row, None)).line:,} of {self.label}"


def _records(lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first_line
    for cells in reader:
        yield Record(line, first_line + reader.line_num - 1, cells)
        line = first_line + reader.line_num


def _find_separator(lines: Sequence[str]) -> str:
    """The separator that cuts the most lines into the same number of cells."""

    def agreement(separator: str) -> int:
        try:
            widths = Counter(len(row.cells) for row in _records(lines, separator) if row.cells)
        except csv.Error:  # the wrong separator makes one huge cell of a wide row
            return 0
        split = max((count for width, count in widths.items() if width > 1), default=0)
        return split if split >= widths[1] / 2 else 0

    # Commas lose ties, since they also occur inside numbers and names.
    best = max("\t;|,", key=agreement)
    if agreement(best):
        return best
    return " " if agreement(" ") == sum(bool(line.strip()) for line in lines) > 1 else ","
