"""The Lasso's path and cross-validation beside adelie and glmnet, on the same standardised columns."""

import numpy as np
from harness import against, header, main, outside, peak_megabytes, row, timed
from problems import evenly, gaussian, real, sparse_matrix, sparse_problem, with_noise
from scipy import sparse

import sparsewise as sw


def problems(seed):
    rng = np.random.default_rng(seed)
    found = {name: sparse_problem(name, seed)[:2] for name in "BCD"}
    found["tall 100,000 × 200"] = with_noise(rng, gaussian(rng, 100_000, 200, 0.5), evenly(200, 20), snr=1)[:2]
    found["sparse 5,000 × 30,000"] = sparse_matrix(rng, 5000, 30_000, 0.005)[:2]
    found["riboflavin"] = real("riboflavin")
    for name, (X, y) in found.items():
        yield name, X if sparse.issparse(X) else (X - X.mean(axis=0)) / X.std(axis=0), y


def worst_gap(X, y, alphas, coefs):
    """The largest duality gap along a path, over the variance of y."""
    y, residuals = y - y.mean(), y[:, None] - X @ coefs
    residuals -= residuals.mean(axis=0)
    duals = residuals / np.maximum(np.abs(X.T @ residuals).max(axis=0) / len(y) / alphas, 1)
    gaps = (residuals**2 / 2 - duals * y[:, None] + duals**2 / 2).mean(axis=0) + alphas * np.abs(coefs).sum(axis=0)
    return float(gaps.max() / y.var())


def path(seed):
    header(
        "100 penalties down to 0.01 of the largest: seconds (worst gap)",
        *("Problem", "adelie", "glmnet", "Ours", "Speed-up", "Extra memory over X"),
    )
    for name, X, y in problems(seed):

        def follow(X=X, y=y):
            return sw.lasso_path(X, y, alpha_ratio=0.01, standardize=False)

        ours, found = timed(follow)
        cells, times = [], []
        for seconds, full in (outside(peer, "path", X, y, found.alphas) for peer in ("adelie", "R")):
            coefs = None if full is None else full.reshape(-1, X.shape[1] + 1)[:, :-1].T
            gap = np.nan if coefs is None else worst_gap(X, y, found.alphas[: coefs.shape[1]], coefs)
            cells, times = [*cells, f"{seconds:.3g} ({gap:.0e})"], [*times, seconds]
        size = (X.data.nbytes + X.indices.nbytes if sparse.issparse(X) else X.nbytes) / 1e6
        gap, memory = worst_gap(X, y, found.alphas, found.coefs), f"{peak_megabytes(follow):.0f} MB / {size:.0f} MB"
        row(name, *cells, f"{ours:.3g} ({gap:.0e})", against(np.nanmin(times) / ours, 2), memory)


def cross_validation(seed):
    header("Ten-fold cross-validation: seconds", "Problem", "adelie", "glmnet", "Ours", "Speed-up", "Second thread")
    for name, X, y in problems(seed):
        (ours, model), (two, _) = (
            timed(lambda X=X, y=y, jobs=jobs: sw.Lasso(alpha_ratio=0.01, standardize=False, n_jobs=jobs).fit(X, y))
            for jobs in (1, 2)
        )
        times = [outside(peer, "ten_fold_cv", X, y, model.alphas_)[0] for peer in ("adelie", "R")]
        row(name, *times, ours, against(np.nanmin(times) / ours, 2), ours / two)


if __name__ == "__main__":
    main(path, cross_validation)
