"""The files that a path, a glob or a folder stands for."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from sparsewise.io.names import tidy

_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


class File(NamedTuple):
    """`name` is "-" for standard input. `partition` has the values given by folders such as ``year=2024``."""

    name: str
    partition: dict[str, str]


def files_at(location: str) -> list[File]:
    if os.path.isdir(location):
        if files := list(_parquet_files(Path(location), {})):
            return files
        raise ValueError(f"{location} is a folder with no Parquet files in it. Name a file.")
    if location == "-" or os.path.exists(location):
        return [File(location, {})]
    if names := sorted(glob.glob(os.path.expanduser(location), recursive=True)):
        return [File(name, {}) for name in names]
    raise ValueError(f"There is no file {location}.")


def _parquet_files(folder: Path, partition: dict[str, str]) -> Iterator[File]:
    """Those in the folder or, if it has none, in its partitions as pandas, Spark and DuckDB write them."""
    if paths := sorted(folder.glob("*.parquet")):
        yield from (File(str(path), partition) for path in paths)
        return
    for inner in sorted(filter(Path.is_dir, folder.glob("?*=*"))):
        column, value = map(unquote, inner.name.split("=", 1))
        yield from _parquet_files(inner, partition | {tidy(column): "" if value == _NO_VALUE else value})
