"""What an experiment found, and its files."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure


@dataclass(frozen=True)
class Result:
    """Tables by caption, figures by name, and the records behind them, with one row for each fit."""

    tables: dict[str, pd.DataFrame]
    figures: dict[str, Figure]
    records: pd.DataFrame

    def markdown(self) -> str:
        """The tables under their captions, aligned so that they also read well as plain text."""
        return "\n\n".join(f"{caption}\n\n{_markdown(table)}" for caption, table in self.tables.items())

    def write(self, folder: Path, name: str) -> list[Path]:
        """Write NAME.md, NAME.csv and each NAME-FIGURE.png."""
        paths = [folder / f"{name}.md", folder / f"{name}.csv"]
        paths[0].write_text(self.markdown() + "\n", encoding="utf-8")
        self.records.to_csv(paths[1], index=False)
        for part, figure in self.figures.items():
            paths.append(folder / f"{name}-{part}.png")
            figure.savefig(paths[-1], dpi=130)
        return paths


def _markdown(table: pd.DataFrame) -> str:
    columns = [[str(name), "---", *(_cell(name, value) for value in table[name])] for name in table]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join(f"| {' | '.join(row)} |" for row in zip(*padded, strict=True))


def _cell(column: str, value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return ""
    if column == "converged":
        return f"{math.floor(1000 * value) / 10:g}%"  # rounded down, so that 100% means all
    return f"{round(value, 2):g}" if abs(value) >= 10 else f"{value:.3g}"
