"""The default predictor's error beside LassoCV, RidgeCV and abess, and the coverage of its intervals."""

import time
import warnings

import numpy as np
from abess import LinearRegression as Abess
from harness import against, geometric_mean, header, main, peak_megabytes, row
from joblib import Parallel, delayed
from problems import evenly, gaussian, real
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sparsewise as sw

REAL = [
    "riboflavin",
    "eyedata",
    "liver_toxicity",
    "gasoline",
    "cookie",
    "wheat",
    "diabetes64",
    "hitters",
    "communities_crime",
    "ozone35",
    "fls",
]


def correlated(rho):
    return lambda rng, n, p: gaussian(rng, n, p, rho)


def rademacher(rng, n, p):
    return rng.choice([-1.0, 1.0], (n, p))


def all_pairs(rng, n, p):
    return (rng.standard_normal((n, p)) + rng.standard_normal((n, 1))) / np.sqrt(2)


def binary(rng, n, p):
    return 1.0 * (gaussian(rng, n, p, 0.6) > np.linspace(0, 1.5, p))


def near_copies(rng, n, p):
    return rng.standard_normal((n, p // 10)).repeat(10, axis=1) + 0.1 * rng.standard_normal((n, p))


def first(size):
    return lambda rng, p: 1.0 * (np.arange(p) < size)


def spaced(size):
    return lambda rng, p: evenly(p, size)


def random_sizes(size):
    return lambda rng, p: rng.permutation(np.arange(p) < size) * rng.standard_normal(p)


# n, p, columns, coefficients, signal-to-noise ratio, and the noise's degrees of freedom if it is Student's
SCENARIOS = {
    "Rademacher, ten ones": (100, 200, rademacher, first(10), 9),
    "ρ = 0.8, twelve ones": (300, 2000, correlated(0.8), spaced(12), 3),
    "five neighbours, faint": (100, 1000, correlated(0.35), first(5), 0.7),
    "ten ones, faint": (200, 1000, correlated(0.35), spaced(10), 1.2),
    "tall, very faint": (500, 100, correlated(0.35), spaced(5), 0.25),
    "1/j": (200, 1000, correlated(0.5), lambda rng, p: rng.permutation(1 / np.arange(1, p + 1)), 4),
    "dense": (200, 300, correlated(0.5), random_sizes(300), 4),
    "all pairs 0.5": (150, 1000, all_pairs, lambda rng, p: (np.arange(p) < 8) * (-1.0) ** np.arange(p), 5),
}
UNSEEN = {
    "heavy-tailed noise": (150, 400, correlated(0.3), random_sizes(8), 3, 3),
    "binary columns": (250, 800, binary, random_sizes(15), 2),
    "blocks of near-copies": (120, 600, near_copies, random_sizes(6), 3),
    "very few rows": (20, 100, correlated(0.5), spaced(2), 4),
    "sparse over dense": (300, 600, correlated(0.2), lambda rng, p: evenly(p, 4) + 0.08 * rng.standard_normal(p), 3),
    "a tenth of the columns": (200, 500, correlated(0.0), random_sizes(50), 5),
}


def simulate(scenario, seed):
    """Training rows, test rows, and the test rows' true mean, scaled so that σ = 1."""
    (n, p, columns, coefs, snr, *tails), rng = scenario, np.random.default_rng(seed)
    X = columns(rng, n + 2000, p)
    signal = X @ coefs(rng, p)
    signal *= np.sqrt(snr / signal.var())
    noise = rng.standard_t(tails[0], len(X)) * np.sqrt(1 - 2 / tails[0]) if tails else rng.standard_normal(len(X))
    return X[:n], (signal + noise)[:n], X[n:], (signal + noise)[n:], signal[n:]


def folds(name, seed):
    X, y = real(name)
    y = y / y.std()
    return [(X[a], y[a], X[b], y[b], y[b]) for a, b in KFold(5, shuffle=True, random_state=seed).split(X)]


def peer_errors(X, y, X_new, y_new, truth):
    warnings.simplefilter("ignore")
    peers = (LassoCV(), RidgeCV(np.geomspace(1e-4, 1e6, 60)), Abess())
    return [np.mean((make_pipeline(StandardScaler(), peer).fit(X, y).predict(X_new) - truth) ** 2) for peer in peers]


def our_figures(X, y, X_new, y_new, truth):
    warnings.simplefilter("ignore")
    model = sw.SparseRegressor().fit(X, y)
    lower, upper = model.predict_interval(X_new).T
    covered = np.mean((lower <= y_new) & (y_new <= upper))
    return np.mean((model.predict(X_new) - truth) ** 2), covered, model.diagnostics_.converged


def both(*case):
    return [*peer_errors(*case), *our_figures(*case)]


def compare(title, cases, goals):
    header(title, "Problem", "LassoCV", "RidgeCV", "abess", "Ours", "Over the best peer", "Coverage", "Converged")
    results = []
    for name, runs in cases:
        *peers, ours, covered, converged = np.mean(Parallel(-1)(delayed(both)(*run) for run in runs), axis=0)
        results.append((ours / peers[0], ours / min(peers)))
        row(name, *peers, ours, against(ours / min(peers), at_most=goals[2]), f"{covered:.1%}", f"{converged:.0%}")
    over_lasso, over_best = map(geometric_mean, zip(*results, strict=True))
    summary = against(over_lasso, at_most=goals[0]) if goals[0] else f"{over_lasso:.3g}"
    row("Geometric mean of ours over it", summary, "", "", "", against(over_best, at_most=goals[1]), "", "")


def simulations(table, seed):
    return ((name, [simulate(scenario, seed + run) for run in range(24)]) for name, scenario in table.items())


def scenarios(seed):
    compare("Excess test error over σ², 24 seeds", simulations(SCENARIOS, seed), (0.45, 1.0, 1.3))


def unseen(seed):
    compare(
        "The same, on scenarios that played no part in choosing the priors", simulations(UNSEEN, seed), (0, 1.0, 1.3)
    )


def real_data(seed):
    cases = ((name, [fold for split in range(5) for fold in folds(name, seed + split)]) for name in REAL)
    compare("Five-fold error over var(y), five splits", cases, (0.87, 0.98, 1.1))


def mice(seed):
    header("mice, 1,814 × 10,346", "Seconds", "Peak extra memory (MB)", "Converged")
    (X, y), model = real("mice"), sw.SparseRegressor(random_state=seed)
    start = time.perf_counter()
    megabytes = peak_megabytes(lambda: model.fit(X, y))
    row(
        against(time.perf_counter() - start, at_most=60), against(megabytes, at_most=1500), model.diagnostics_.converged
    )


if __name__ == "__main__":
    main(scenarios, unseen, real_data, mice)
