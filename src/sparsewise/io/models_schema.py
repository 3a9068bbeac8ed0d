"""What a model file holds. A change here needs a new `VERSION`, and the older ones must still load.

Each field has a kind: one of those that `models_codec` knows, or a name in `RECORDS`. A "?" marks a field
that may be null. Classes are looked up here and never named in a file.
"""

from typing import NamedTuple

from sparsewise.estimators.diagnostics import Diagnostics
from sparsewise.patterns.background import Directions
from sparsewise.patterns.blend import Background
from sparsewise.patterns.posterior import Posterior
from sparsewise.patterns.visited import Trace, Visited
from sparsewise.problem.prepare import Scaling

FORMAT = "sparsewise-model"
VERSION = 1


class Record(NamedTuple):
    build: type
    fields: dict[str, str]


class Method(NamedTuple):
    estimator: str  # its public name in the package
    fields: dict[str, str]  # each is the estimator's attribute without the final underscore


def _fields(**names_by_kind: str) -> dict[str, str]:
    return {
        name.rstrip("?"): kind + "?" * name.endswith("?")
        for kind, names in names_by_kind.items()
        for name in names.split()
    }


RECORDS = {
    "diagnostics": Record(
        Diagnostics,
        _fields(
            text="sampler",
            flag="converged timed_out",
            integer="n_steps n_chains",
            number="mc_error statistical_error inclusion_error",
        ),
    ),
    "trace": Record(Trace, _fields(array="chain step score", sparse="patterns coefs?", integer="burn_in")),
    "visited": Record(
        Visited,
        _fields(
            array="group_of leader_scores? candidates correlations",
            trace="trace",
            sparse="leaders",
            number="log_total?",
        ),
    ),
    "scaling": Record(
        Scaling,
        _fields(integer="n_columns", number="y_norm", array="free norms fixed fixed_base fixed_slopes fixed_root"),
    ),
    "directions": Record(Directions, _fields(array="spectrum coordinates y loadings?")),
    "background": Record(Background, _fields(directions="directions", array="scales t")),
    "posterior": Record(
        Posterior,
        _fields(
            scaling="scaling",
            sparse="means deviations",
            array="squares dof exact_deviations?",
            background="background?",
        ),
    ),
}

_LINEAR = _fields(array="coef", number="intercept sigma n_samples")
_AVERAGE = _LINEAR | _fields(array="inclusion", diagnostics="diagnostics", visited="visited")
_POSTERIOR = _AVERAGE | _fields(posterior="posterior")
_PENALISED = _LINEAR | _fields(number="alpha", array="effects alphas? cv_errors? cv_std_errors?")
_SUBSET = _LINEAR | _fields(
    array="support effects", integer="size", number="criterion gap rss", flag="certified at_cap", table="cv_errors?"
)

METHODS = {
    "auto": Method("SparseRegressor", _POSTERIOR | _fields(number="sparse_share")),
    "screening": Method("ExponentialScreening", _AVERAGE),
    "bayes": Method("BayesianAveraging", _POSTERIOR),
    "subset": Method("BestSubset", _SUBSET),
    "lasso": Method("Lasso", _PENALISED | _fields(number="dual_gap")),
    "ewa": Method("LaplaceEWA", _PENALISED | _fields(number="tau relative_error", diagnostics="diagnostics")),
}
