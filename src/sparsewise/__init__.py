"""Linear regression with many candidate predictors.

Names load on first use, so that the command line answers `--help` without importing NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sparsewise import datasets as datasets
    from sparsewise import theory as theory
    from sparsewise.estimators.aggregation import aggregate as aggregate
    from sparsewise.estimators.aggregator import Aggregator as Aggregator
    from sparsewise.estimators.bayes import BayesianAveraging as BayesianAveraging
    from sparsewise.estimators.ewa import LaplaceEWA as LaplaceEWA
    from sparsewise.estimators.lasso import Lasso as Lasso
    from sparsewise.estimators.lasso import lasso_path as lasso_path
    from sparsewise.estimators.screening import ExponentialScreening as ExponentialScreening
    from sparsewise.estimators.sparse_regressor import SparseRegressor as SparseRegressor
    from sparsewise.estimators.subset import BestSubset as BestSubset
    from sparsewise.estimators.subset_table import best_subsets as best_subsets
    from sparsewise.io.models import load as load
    from sparsewise.io.models import save as save
    from sparsewise.problem.crossproducts import CrossProducts as CrossProducts
    from sparsewise.report import plot as plot

__version__ = "0.1.0"

_MODULES = {"datasets": "datasets", "plot": "report.plot", "theory": "theory"}
_HOMES = {
    "Aggregator": "estimators.aggregator",
    "BayesianAveraging": "estimators.bayes",
    "BestSubset": "estimators.subset",
    "CrossProducts": "problem.crossproducts",
    "ExponentialScreening": "estimators.screening",
    "LaplaceEWA": "estimators.ewa",
    "Lasso": "estimators.lasso",
    "SparseRegressor": "estimators.sparse_regressor",
    "aggregate": "estimators.aggregation",
    "best_subsets": "estimators.subset_table",
    "lasso_path": "estimators.lasso",
    "load": "io.models",
    "save": "io.models",
}
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"sparsewise.{_MODULES[name]}")
    if name in _HOMES:
        return getattr(import_module(f"sparsewise.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'sparsewise' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
