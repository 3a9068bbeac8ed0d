"""Reading a workbook."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from sparsewise.io.cells import decimal_mark
from sparsewise.io.grid import HEAD_LINES, Grid, Record
from sparsewise.io.names import find
from sparsewise.io.sources import Chunk, Dialect
from sparsewise.runtime.words import quoted


class Sheet(Grid):
    """One sheet of a workbook. The format caps its rows, so it is held in memory."""

    def __init__(self, path: Path, label: str, dialect: Dialect) -> None:
        super().__init__(path, label, dialect)
        grid = self._read_sheet(path)
        texts = (value for values in grid[:HEAD_LINES] for value in values if isinstance(value, str))
        self._default_decimal(decimal_mark(texts, ","))
        rows = [
            Record(number, number, [self._spell(value) for value in values]) for number, values in enumerate(grid, 1)
        ]
        self._take_header(rows[:HEAD_LINES])
        body = list(self._data_rows(rows[self._header_end :]))
        self._lines = [row.line for row in body]
        self._cells = self._as_table(body, self.names)

    def _read_sheet(self, path: Path) -> list[list[Any]]:
        from python_calamine import CalamineError, CalamineWorkbook

        try:
            with path.open("rb") as file:
                book = CalamineWorkbook.from_filelike(file)
            names = book.sheet_names
            candidates = find([self.dialect.sheet], names, "sheet") if self.dialect.sheet else names
            sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in candidates)
            sheet = max(sheets, key=lambda one: one.height * one.width)
        except CalamineError as error:
            raise OSError(
                f"it is not a sound workbook ({error}). If it is a ZIP archive of tables, unpack it"
            ) from error
        if len(candidates) > 1:
            self.notes.append(f"Read {sheet.name!r}, the largest of the sheets {quoted(names)}.")
        return sheet.to_python(skip_empty_area=False)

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
