"""Risks, rates and bounds for y = f + ε with ε ~ N(0, σ²I).

X has n rows and p columns and is used as given, with no intercept and no scaling. `rates` and `screening`
measure the error per row, |f̂ − f|²/n. The other modules measure its total, |f̂ − f|².
"""

from sparsewise.theory.conditioning import Compatibility, compatibility_factor, restricted_singular_values
from sparsewise.theory.lasso import Bound, ewa_bound, lasso_bound
from sparsewise.theory.rates import aggregation_rate, asymptotic_l0_rate, asymptotic_l1_rate, minimax_rate
from sparsewise.theory.risk import (
    Oracle,
    minimax_lower_bound,
    msc_oracle_bound,
    oracle_subset,
    subset_risk,
    unbiased_risk,
)
from sparsewise.theory.screening import screening_bound, screening_remainder
from sparsewise.theory.selection import asymptotic_null_size, expected_null_size, pattern_log_prior

__all__ = [
    "Bound",
    "Compatibility",
    "Oracle",
    "aggregation_rate",
    "asymptotic_l0_rate",
    "asymptotic_l1_rate",
    "asymptotic_null_size",
    "compatibility_factor",
    "ewa_bound",
    "expected_null_size",
    "lasso_bound",
    "minimax_lower_bound",
    "minimax_rate",
    "msc_oracle_bound",
    "oracle_subset",
    "pattern_log_prior",
    "restricted_singular_values",
    "screening_bound",
    "screening_remainder",
    "subset_risk",
    "unbiased_risk",
]
