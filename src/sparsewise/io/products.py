"""Which squares and interactions to add to the columns."""

from collections.abc import Collection, Sequence
from itertools import combinations
from typing import NamedTuple

from sparsewise.io import limits
from sparsewise.io.rows import Column
from sparsewise.io.tally import Tally
from sparsewise.runtime.words import quoted


class WantedProducts(NamedTuple):
    """The columns to square, and those to multiply in pairs. True means all numeric columns."""

    squares: bool | Sequence[str]
    interactions: bool | Sequence[str]

    def check_count(self, columns: Collection[Column]) -> None:
        n_squared, n_paired = (len(_factors(columns, option)) for option in self)
        limits.check_limit(
            n_squared + n_paired * (n_paired - 1) // 2,
            limits.MAX_PRODUCTS,
            "squares and interactions",
            "Name the columns to multiply, or choose fewer columns.",
        )

    def pairs(self, columns: Collection[Column], tally: Tally) -> tuple[tuple[str, str], ...]:
        """The two factors of each product."""
        squared, paired = (_factors(columns, option) for option in self)
        if others := set(squared + paired).difference(_factors(columns, True)):
            raise ValueError(f"Only numeric predictors can be multiplied, and not {quoted(sorted(others))}.")
        if self.interactions and len(paired) < 2:
            raise ValueError("Interactions need at least two numeric columns.")
        # The square of a column of 0 and 1 is the column itself.
        not_binary = tally.numbers["not_binary"].to_dict()
        return (*((name, name) for name in squared if not_binary[name]), *combinations(paired, 2))


def _factors(columns: Collection[Column], option: bool | Sequence[str]) -> list[str]:
    numeric = [column.name for column in columns if column.kind != "text"]
    return numeric if option is True else list(dict.fromkeys(option or ()))
