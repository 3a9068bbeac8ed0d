"""What text files and sheets share: rows of text, among which the header has to be found."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from sparsewise.io.cells import is_number
from sparsewise.io.names import header_names, is_unnamed
from sparsewise.io.sources import Source
from sparsewise.runtime.words import counted

HEAD_LINES = 200


class Record(NamedTuple):
    """One row as it was written, with the first and last lines that it takes up."""

    line: int
    last_line: int
    cells: list[str]


class Grid(Source):
    """A source in which the header has to be found, and whose rows may be empty or ragged."""

    def _take_header(self, head: Iterable[Record]) -> list[Record]:
        """Set the names and the line of the header, and return the rows below it."""
        rows = [row for row in head if _filled(row)]
        if not rows:
            raise ValueError(f"There is no table in {self.label}: it is empty.")
        position = _find_header(rows)
        header, body = rows[position], rows[position + 1 :]
        self.names = header_names(_header_cells(header, body), self.label)
        self._header_end = header.last_line
        if position:
            self.notes.append(f"Skipped {counted(header.line - 1, 'line')} above the header of {self.label}.")
        return body

    def _data_rows(self, rows: Iterable[Record]) -> Iterator[Record]:
        width = len(self.names)
        named = max((n for n, name in enumerate(self.names, 1) if not is_unnamed(name)), default=0)
        for row in rows:
            # With a single column, an empty line is the only way to write a gap.
            if width > 1 and not _filled(row):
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


def _filled(record: Record) -> int:
    return sum(map(bool, map(str.strip, record.cells)))


def _find_header(rows: Sequence[Record]) -> int:
    """The position of the header among non-empty rows. Titles and remarks above it fill fewer cells."""
    counts = [0 if _is_remark(row) else _filled(row) for row in rows]
    lower_half = sorted(counts[len(rows) // 2 :])
    typical = lower_half[len(lower_half) // 2]
    full = next(position for position, count in enumerate(counts) if count >= typical)
    if full == 0 or not any(map(is_number, rows[full].cells)):
        return full
    # The first full row holds numbers, so it is data if a header with some empty cells stands above it.
    above = max(range(full), key=counts.__getitem__)
    unnamed_first = not rows[above].cells[0].strip()
    return above if 2 * counts[above] + unnamed_first > typical else full


def _header_cells(header: Record, body: Sequence[Record]) -> list[str]:
    """The header, with an empty cell put in front where R's write.table left out the one above row names."""
    if body and all(len(row.cells) == len(header.cells) + 1 for row in body):
        firsts = [row.cells[0] for row in body]
        numbered = firsts == [str(number + 1) for number in range(len(body))]
        named = len(set(firsts)) == len(body) > 2 and not any(map(is_number, firsts))
        if (numbered or named) and any(row.cells[-1].strip() for row in body):
            return ["", *header.cells]
    return header.cells


def _is_remark(row: Record) -> bool:
    return row.line == 1 and row.cells[0].lower().startswith("sep=")
