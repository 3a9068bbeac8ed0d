"""A fitted model's summary, as text that also renders in a notebook."""

import textwrap
from collections.abc import Sequence
from html import escape
from typing import Any, Self

import pandas as pd

_HARMLESS = "\u00a0\u2009\u202f\u3000\u200c\u200d"  # spaces and joiners that ordinary names hold


class Summary(str):
    """The text of a summary, with its parts as attributes: `heading`, `facts`, `table` and `notes`."""

    heading: str
    facts: dict[str, str]
    table: pd.DataFrame
    notes: list[str]

    def __new__(cls, heading: str, facts: dict[str, str], table: pd.DataFrame, notes: Sequence[str] = ()) -> Self:
        width = max(map(len, facts), default=0)
        blocks = [heading, "\n".join(f"{name:<{width}}  {printable(value)}" for name, value in facts.items())]
        if len(table):
            blocks.append(table.rename(index=printable).to_string(float_format=number, index_names=False))
        blocks += [textwrap.fill(printable(note), 100) for note in notes]
        summary = super().__new__(cls, "\n\n".join(blocks))
        summary.heading, summary.facts, summary.table, summary.notes = heading, facts, table, list(notes)
        return summary

    def __reduce__(self) -> tuple[Any, ...]:
        return Summary, (self.heading, self.facts, self.table, self.notes)

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        facts = "".join(f"<tr><th>{escape(k)}</th><td>{escape(v)}</td></tr>" for k, v in self.facts.items())
        table = self.table.to_html(float_format=number, index_names=False, border=0) if len(self.table) else ""
        notes = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        # The classes keep a notebook from reading a name such as $x_1$ as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><h4>{escape(self.heading)}</h4>'
            f"<table>{facts}</table>{table}{notes}</div>"
        )


def number(value: float) -> str:
    """Four significant digits."""
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e9 else f"{value:.4g}"


def printable(text: str) -> str:
    """The text with control characters spelt out, so that it cannot drive a terminal."""
    return "".join(c if c.isprintable() or c in _HARMLESS else c.encode("unicode_escape").decode() for c in text)
