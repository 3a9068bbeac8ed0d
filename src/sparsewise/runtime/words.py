"""Counts and lists, as messages and summaries word them."""

from collections.abc import Iterable, Sequence


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


def shortened(items: Sequence[str], most: int = 10) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def quoted(names: Iterable[str], most: int = 10) -> str:
    """Names for a message, each as it could be typed."""
    return shortened([repr(name) for name in names], most)
