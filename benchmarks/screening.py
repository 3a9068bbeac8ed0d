"""Exponential Screening and the default predictor beside the cross-validated Lassos and abess."""

import warnings

import numpy as np
from abess import LinearRegression as Abess
from harness import against, header, main, outside, peak_megabytes, row, timed
from problems import SPARSE_PROBLEMS, sparse_problem
from scipy.special import xlogy
from sklearn.linear_model import LassoCV

import sparsewise as sw


def measure(model, data):
    seconds, fitted = timed(lambda: model.fit(data.X, data.y))
    return seconds, data.error(fitted.coef_, fitted.intercept_)


def measure_outside(peer, data):
    seconds, full = outside(peer, "default_cv", data.X, data.y)
    return seconds, np.nan if full is None else data.error(full[:-1], full[-1])


def speed(seed):
    header("Default fits: mean seconds and error", "Problem", "Method", "Seconds", "Error", "Speed-up", "Error ratio")
    for name, runs in zip(SPARSE_PROBLEMS, (8, 6, 3, 2), strict=True):
        problems = [sparse_problem(name, seed + run) for run in range(runs)]
        lassos = {
            "LassoCV": np.mean([measure(LassoCV(), data) for data in problems], axis=0),
            "adelie": np.mean([measure_outside("adelie", data) for data in problems], axis=0),
            "cv.glmnet": np.mean([measure_outside("R", data) for data in problems], axis=0),
        }
        fastest, least_error = np.nanmin(list(lassos.values()), axis=0)
        for method, figures in {**lassos, "abess": np.mean([measure(Abess(), d) for d in problems], axis=0)}.items():
            row(name, method, *figures, "", "")
        for model, goals in ((sw.ExponentialScreening(), (2, 4)), (sw.SparseRegressor(), (1, 2))):
            seconds, error = np.mean([measure(model, data) for data in problems], axis=0)
            ratio = against(error / least_error, at_most=0.333) if goals[0] == 2 else error / least_error
            row(name, type(model).__name__, seconds, error, against(fastest / seconds, goals[name in "CD"]), ratio)


def accuracy(seed):
    columns = ("Over the oracle's, σ known", "σ unknown", "Default fit over LassoCV", "Converged")
    header("Mean error over 500 runs", "Problem", *columns)
    for name in "AB":
        n, _, size = SPARSE_PROBLEMS[name]
        errors, converged = [], []
        for data in (sparse_problem(name, seed + run) for run in range(500)):
            models = [sw.ExponentialScreening(sigma, fit_intercept=False) for sigma in (data.sigma, None)]
            fits = [model.fit(data.X, data.y) for model in (*models, sw.ExponentialScreening(), LassoCV())]
            errors.append([data.error(fit.coef_, fit.intercept_) / (data.sigma**2 * size / n) for fit in fits])
            converged += [fit.diagnostics_.converged for fit in fits[:3]]
        known, unknown, default, lasso = np.mean(errors, axis=0)
        figures = zip((known, unknown, default / lasso), (1.25, 1.45, 0.333), strict=True)
        row(name, *(against(value, at_most=target) for value, target in figures), np.mean(converged))


def plain_chain(X, y, sigma, steps, rng):
    """The published chain, written plainly."""
    p = X.shape[1]

    def fit(pattern):
        k, coef = pattern.sum(), np.zeros(p)
        coef[pattern] = np.linalg.lstsq(X[:, pattern], y)[0]
        rss = np.sum((y - X[:, pattern] @ coef[pattern]) ** 2)
        return coef, -rss / (4 * sigma**2) - k / 2 + xlogy(k, k / (2 * np.e * p))

    pattern, total = np.zeros(p, dtype=bool), np.zeros(p)
    coef, score = fit(pattern)
    for step in range(-3000, steps):
        trial = pattern.copy()
        trial[rng.integers(p)] ^= True
        trial_coef, trial_score = fit(trial)
        if np.log(rng.random()) < trial_score - score:
            pattern, coef, score = trial, trial_coef, trial_score
        total += coef * (step >= 0)
    return total / steps


def chain(seed):
    """The plain chain's squared error falls as 1/steps, which gives its time to our error."""
    header(
        "Beside the published chain in NumPy",
        *("Problem", "Our seconds", "Our MC error", "Its seconds", "Its MC error", "Speed-up at our error"),
    )
    for name in "AB":
        data, rng = sparse_problem(name, seed), np.random.default_rng(seed)
        model = sw.ExponentialScreening(data.sigma, fit_intercept=False, n_steps=10**7)
        exact = data._replace(coef=model.fit(data.X, data.y).coef_)
        model.set_params(n_steps=None)
        ours = np.mean([measure(model.set_params(random_state=s), exact) for s in range(1, 9)], axis=0)
        runs = [timed(lambda d=data, r=rng: plain_chain(d.X, d.y, d.sigma, 70_000, r)) for _ in range(3)]
        seconds, error = np.mean([(seconds, exact.error(coef)) for seconds, coef in runs], axis=0)
        row(name, ours[0], ours[1] ** 0.5, seconds, error**0.5, against(seconds * error / ours[1] / ours[0], 100))


def resources(seed):
    header("Memory and threads", "Problem", "X (MB)", "Peak extra (MB)", "Gain from a second thread")
    for name in "CD":
        data, model = sparse_problem(name, seed), sw.ExponentialScreening()
        gain = measure(model, data)[0] / measure(sw.ExponentialScreening(n_jobs=2), data)[0]
        row(name, data.X.nbytes / 1e6, peak_megabytes(lambda d=data, m=model: m.fit(d.X, d.y)), gain)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(speed, accuracy, chain, resources)
