"""Column names: tidying them, and finding the one that a user means."""

import difflib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from sparsewise.io.limits import MAX_COLUMNS, check_limit
from sparsewise.runtime.words import quoted

# What pandas and R call a column whose header cell was empty.
_PLACEHOLDER = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|\.\.\.\d+")
_UNNAMED = "(unnamed column "


def tidy(text: str) -> str:
    """One spelling for texts that look alike on a screen."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\u200b", "").replace("\ufeff", "").split())


def header_names(cells: Sequence[str], file: str) -> list[str]:
    """A distinct name for each cell of a header."""
    check_limit(len(cells), MAX_COLUMNS, f"columns in {file}", "Save a file with fewer columns.")
    names = [
        f"{_UNNAMED}{position})" if _PLACEHOLDER.fullmatch(name) else name
        for position, name in enumerate(map(tidy, cells), 1)
    ]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"The header of {file} repeats {quoted(repeated)}. "
            "The table needs a header row that gives each column its own name."
        )
    return names


def is_unnamed(name: str) -> bool:
    return name.startswith(_UNNAMED)


def find(wanted: Iterable[str], names: Sequence[str], what: str) -> list[str]:
    """The entry of `names` that each wanted name means: itself, or its only match in another style."""
    exact = set(names)
    wanted = [tidy(name) for name in wanted]
    if exact.issuperset(wanted):
        return wanted
    alike = defaultdict(list)
    for name in names:
        alike[_key(name)].append(name)
    # A name that is asked for exactly cannot also stand in for another one.
    taken = exact.intersection(wanted)
    found = []
    for name in wanted:
        matches = [name] if name in exact else [match for match in alike[_key(name)] if match not in taken]
        if len(matches) > 1:
            raise ValueError(f"The {what} {name!r} could be any of {quoted(matches)}. Give its exact name.")
        if not matches:
            close = difflib.get_close_matches(_key(name), list(alike))
            nearest = [match for key in close for match in alike[key] if match not in taken]
            hint = f"The nearest names are {quoted(nearest)}" if nearest else f"There are {quoted(names)}"
            raise ValueError(f"The {what} {name!r} was not found. {hint}.")
        found.append(matches[0])
    return found


def _key(name: str) -> str:
    return name.casefold().replace("_", " ")
