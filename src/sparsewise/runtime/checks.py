"""Parameter checks whose errors name the parameter, what it may be and what it was."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def check_number(
    name: str,
    value: object,
    *,
    above: float | None = None,
    at_least: float | None = None,
    below: float | None = None,
    whole: bool = False,
    optional: bool = False,
) -> None:
    """Raise ValueError unless `value` is a finite number within the bounds, or None where `optional`."""
    if value is None and optional:
        return
    if isinstance(value, Integral if whole else Real) and not isinstance(value, bool):
        number = float(value)
        if (
            math.isfinite(number)
            and (above is None or number > above)
            and (at_least is None or number >= at_least)
            and (below is None or number < below)
        ):
            return
    bounds = {"above": above, "of at least": at_least, "below": below}
    limits = " and".join(f" {word} {bound:g}" for word, bound in bounds.items() if bound is not None)
    kind = "a whole number" if whole else "a finite number"
    raise ValueError(f"{name} must be {kind}{limits}{', or None' if optional else ''}; got {value!r}.")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise ValueError unless `value` is one of the named `choices`."""
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_flag(name: str, value: object) -> None:
    """Raise ValueError unless `value` is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")


def check_jobs(n_jobs: object) -> None:
    check_number("n_jobs", n_jobs, whole=True, optional=True)
    if n_jobs == 0:
        raise ValueError("n_jobs must not be 0: use None or 1 for one core, and -1 for all.")


def check_run(max_time: object, n_jobs: object, progress: object) -> None:
    """Raise ValueError unless these can make a `Run`."""
    check_number("max_time", None if max_time == np.inf else max_time, at_least=0, optional=True)
    check_jobs(n_jobs)
    if not (isinstance(progress, bool) or progress == "auto"):
        raise ValueError(f"progress must be True, False or 'auto'; got {progress!r}.")


def check_folds(name: str, cv: Any) -> None:
    """Raise ValueError unless `cv` is a splitter, some splits or a number of folds."""
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        check_number(name, cv, at_least=2, whole=True)
