"""Reading a DataFrame as if it were a file."""

from collections.abc import Collection, Iterator, Sequence

import pandas as pd
import pyarrow as pa

from sparsewise.io.names import header_names
from sparsewise.io.sources import Chunk, Dialect, Source


class FrameSource(Source):
    """A DataFrame as a table of one chunk."""

    def __init__(self, frame: pd.DataFrame, label: str = "the DataFrame") -> None:
        super().__init__(None, label, Dialect(decimal="."))
        self.names = header_names([str(name) for name in frame.columns], self.label)
        self.frame = frame.set_axis(self.names, axis=1)

    def chunks(self, columns: Sequence[str], as_text: Collection[str]) -> Iterator[Chunk]:
        cells = {}
        for name in columns:
            values = self.frame[name]
            cells[name] = (
                pa.array(values) if values.dtype.kind in "biufM" else pa.array(values.astype("string"), pa.string())
            )
        yield Chunk(pa.table(cells), lambda row: f"row position {row}", self.dialect)
