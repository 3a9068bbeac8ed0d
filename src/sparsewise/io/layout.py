"""Where the table lies in a text file or a sheet: its separator, its header and the rows that hold cells."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sparsewise.io.cells import is_number


class Record(NamedTuple):
    """One row as it was written, with the first and last lines that it takes up."""

    line: int
    last_line: int
    cells: list[str]


def records(lines: Iterable[str], separator: str, first_line: int = 1) -> Iterator[Record]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first_line
    for cells in reader:
        yield Record(line, first_line + reader.line_num - 1, cells)
        line = first_line + reader.line_num


def filled(record: Record) -> int:
    return sum(map(bool, map(str.strip, record.cells)))


def find_separator(lines: Sequence[str]) -> str:
    """The separator that cuts the most lines into the same number of cells."""

    def agreement(separator: str) -> int:
        try:
            widths = Counter(len(row.cells) for row in records(lines, separator) if row.cells)
        except csv.Error:  # the wrong separator makes one huge cell of a wide row
            return 0
        split = max((count for width, count in widths.items() if width > 1), default=0)
        return split if split >= widths[1] / 2 else 0

    # Commas lose ties, since they also occur inside numbers and names.
    best = max("\t;|,", key=agreement)
    if agreement(best):
        return best
    return " " if agreement(" ") == sum(bool(line.strip()) for line in lines) > 1 else ","


def find_header(rows: Sequence[Record]) -> int:
    """The position of the header among non-empty rows. Titles and remarks above it fill fewer cells."""
    counts = [0 if _is_remark(row) else filled(row) for row in rows]
    lower_half = sorted(counts[len(rows) // 2 :])
    typical = lower_half[len(lower_half) // 2]
    full = next(position for position, count in enumerate(counts) if count >= typical)
    if full == 0 or not any(map(is_number, rows[full].cells)):
        return full
    # The first full row holds numbers, so it is data if a header with some empty cells stands above it.
    above = max(range(full), key=counts.__getitem__)
    unnamed_first = not rows[above].cells[0].strip()
    return above if 2 * counts[above] + unnamed_first > typical else full


def header_cells(header: Record, body: Sequence[Record]) -> list[str]:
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
