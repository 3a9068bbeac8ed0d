"""Slow, obvious versions of the pattern algebra, and problems to try them on."""

from itertools import combinations

import numpy as np
from scipy.special import softmax, xlogy


def regression(n, p, size=3, rho=0.0, noise=1.0, seed=0):
    """Columns with correlation rho^|i − j|, and `size` evenly spaced coefficients of one."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    for j in range(1, p):
        X[:, j] = rho * X[:, j - 1] + np.sqrt(1 - rho**2) * X[:, j]
    coef = np.zeros(p)
    coef[np.linspace(0, p - 1, size).astype(int)] = 1
    return X, X @ coef + noise * rng.normal(size=n), coef


def all_fits(X, y, groups=None, include=(), intercept=True, max_size=None):
    """(columns, size, rank, rss, full coefficients with the intercept last) of every valid pattern."""
    n, p = X.shape
    groups = np.arange(p) if groups is None else np.asarray(groups)
    full = np.column_stack([X, np.ones(n)])
    fixed = [*include, *[p] * intercept]
    members = [[j for j in range(p) if groups[j] == g and j not in include] for g in dict.fromkeys(groups)]
    members = [group for group in members if group]

    def rank_of(pattern):
        columns = fixed + [j for group in pattern for j in group]
        return (np.linalg.matrix_rank(full[:, columns], rtol=1e-9) if columns else 0) - len(fixed)

    for size in range(len(members) + 1 if max_size is None else max_size + 1):
        for pattern in combinations(members, size):
            columns, rank = sorted(j for group in pattern for j in group), rank_of(pattern)
            if rank < len(columns) and any(rank_of([h for h in pattern if h is not g]) == rank for g in pattern):
                continue
            coef = np.zeros(p + 1)
            coef[fixed + columns] = np.linalg.lstsq(full[:, fixed + columns], y, rcond=1e-9)[0]
            yield columns, size, rank, np.sum((y - full @ coef) ** 2), coef


def screening(X, y, sigma, temperature=4.0, **terms):
    """Exponential Screening's fitted coefficients, inclusions and weights by brute force."""
    columns, size, rank, rss, coefs = zip(*all_fits(X, y, **terms), strict=True)
    size, p = np.array(size), np.sum(np.array(size) == 1)
    prior = xlogy(size, size / (2 * np.e * p))
    weights = softmax(-(np.array(rss) / sigma**2 + 2 * np.array(rank)) / temperature + prior)
    return (
        weights @ np.array(coefs),
        inclusion(X.shape[1], columns, weights, terms.get("include", ())),
        weights,
    )


def inclusion(p, patterns, weights, include=()):
    result = np.zeros(p)
    for columns, weight in zip(patterns, weights, strict=True):
        result[columns] += weight
    result[list(include)] = 1
    return result
