"""`sparsewise predict`."""

import sys
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import islice
from types import SimpleNamespace

import pandas as pd
import pyarrow as pa

from sparsewise.cli.paths import check_outputs
from sparsewise.cli.study import name_list, open_data
from sparsewise.cli.terminal import harmless, tell
from sparsewise.io import Substitutions, Table
from sparsewise.io.atomic import atomic_write
from sparsewise.io.cells import is_number
from sparsewise.io.models import load_with_recipe
from sparsewise.io.models_inputs import frames_without_recipe
from sparsewise.io.names import find
from sparsewise.runtime.checks import check_number
from sparsewise.runtime.words import counted, quoted


def run(given: SimpleNamespace) -> None:
    check_number("level", given.level, above=0, below=1, optional=True)
    model, recipe = load_with_recipe(given.model)
    bounded = hasattr(model, "predict_interval")
    if not bounded and (given.level or given.mean):
        raise ValueError("--level and --mean need a model with bounds, from --method auto or bayes.")
    table, output = open_data(given), None if given.output == "-" else given.output
    check_outputs({"--output": output}, [given.model, *table.paths])
    kept = list(dict.fromkeys(find(name_list(given.keep, table.names), table.names, "column to keep")))
    results = ["prediction", "lower", "upper"] if bounded else ["prediction"]
    if clashes := [name for name in kept if name in results]:
        raise ValueError(f"--keep cannot copy {quoted(clashes)}: the output has a column of that name.")
    substitutions, labels, count = Substitutions(), _cells(table, kept), 0
    if recipe:
        frames = (batch.X for batch in recipe.batches(table, training=False, substitutions=substitutions))
    else:
        frames = (X for X in frames_without_recipe(model.encoding_, table))
    with atomic_write(output) if output else nullcontext(sys.stdout.buffer) as file:
        for X in frames:
            rows = pd.DataFrame(list(islice(labels, len(X))), columns=[_inert(name) for name in kept])
            rows["prediction"] = model.predict(X)
            if bounded:
                kind = "mean" if given.mean else "observation"
                rows[["lower", "upper"]] = model.predict_interval(X, given.level or 0.95, kind)
            file.write(rows.to_csv(index=False, header=not count, lineterminator="\n").encode())
            count += len(X)
        if not count:
            raise ValueError(f"There are no rows below the header of {table.label}.")
    tell(*table.notes, *substitutions.notes())
    if output:
        tell(f"Wrote {counted(count, 'row')} to {output}.")


def _cells(table: Table, names: list[str]) -> Iterator[tuple[str, ...]]:
    """The named cells of each row, as they were written."""
    for chunk in table.chunks(names, names) if names else ():
        columns = [column.cast(pa.string()).to_pylist() for column in chunk.cells.select(names).columns]
        yield from zip(*([_inert(cell or "") for cell in column] for column in columns), strict=True)


def _inert(text: str) -> str:
    """The text in a form that neither a spreadsheet nor a terminal will run."""
    text = text if text.isprintable() else harmless(text)
    return "'" + text if text.lstrip().startswith(("=", "+", "-", "@")) and not is_number(text.strip()) else text
