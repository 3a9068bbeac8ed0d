"""Repeat a random trial in parallel, with seeds that depend on nothing but its place."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning

from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.checks import check_jobs, check_number
from sparsewise.runtime.running import Run

Record = dict[str, Any]
Trial = Callable[..., list[Record]]


@dataclass(frozen=True)
class Trials:
    """How often to repeat, and where. The backend is joblib's current one."""

    runs: int
    seed: int = 0
    n_jobs: int | None = None
    progress: bool | str = "auto"

    def __post_init__(self) -> None:
        check_number("runs", self.runs, at_least=1, whole=True)
        check_number("random_state", self.seed, at_least=0, whole=True)
        check_jobs(self.n_jobs)

    def generator(self, setting: int, run: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, setting, run])

    def repeat(self, label: str, trial: Trial, settings: Sequence[Record], *shared: Any) -> pd.DataFrame:
        """The records of ``trial(rng, *shared, **setting)`` for every run of every setting, one in each row."""
        places = [(i, run) for run in range(self.runs) for i in range(len(settings))]
        jobs = (delayed(trial)(self.generator(i, run), *shared, **settings[i]) for i, run in places)
        rows: list[Record] = []
        with Run(progress=self.progress) as bar:
            bar.show(label, 0)
            for done, records in enumerate(Parallel(self.n_jobs, return_as="generator")(jobs)):
                i, run = places[done]
                rows += [{**settings[i], "run": run, **record} for record in records]
                bar.show(label, (done + 1) / len(places))
        return pd.DataFrame(rows)


def fit(model: Any, X: Floats, y: Floats, rng: np.random.Generator) -> Any:
    """Fit as the talks do, with no intercept. There is no time limit, which would tie results to the machine."""
    model.set_params(fit_intercept=False, max_time=None, progress=False, random_state=int(rng.integers(2**32)))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # the tables count these fits
        return model.fit(X, y)


def converged(model: Any) -> bool:
    """Whether a sampler met its tolerance, or a subset was proven best."""
    return bool(model.diagnostics_.converged if hasattr(model, "diagnostics_") else getattr(model, "certified_", True))


def summarise(records: pd.DataFrame, by: list[str], value: str = "error") -> pd.DataFrame:
    """The mean of `value` over the runs, its standard error, and the share of fits that converged."""
    columns = {value: (value, "mean"), "std. error": (value, "sem"), "converged": ("converged", "mean")}
    return records.groupby(by, sort=False).agg(**columns).reset_index()


def with_published(table: pd.DataFrame, settings: Sequence[Any], published: dict[str, Any]) -> pd.DataFrame:
    """A summary by setting and method, beside the published means, of which a method has one for each setting."""
    means = [
        published[method][settings.index(setting)] if method in published else np.nan
        for setting, method in table.iloc[:, :2].itertuples(index=False)
    ]
    return table.assign(published=means)[[*table.columns[:-1], "published", "converged"]]
