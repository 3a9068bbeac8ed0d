"""Every estimator, function and command with its defaults, on every shape of input.

Each case runs in a process of its own, so that its peak memory is its own and a hang cannot stop the rest.
SHAPES and METHODS, as lists with commas, choose some of the cases.
"""

import io
import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from abess import LinearRegression as Abess
from harness import ONE_THREAD, against, clocked, header, main, outside, peak_megabytes, row
from matplotlib.figure import Figure
from problems import gaussian, real, sparse_matrix, with_noise
from scipy import sparse
from sklearn.linear_model import LassoCV

import sparsewise as sw
from sparsewise.report.page import render_page

LIMIT, PEER_LIMIT = 70, 25  # seconds for one case
PEERS = ("LassoCV", "abess")


def simulated(n, p, rho=0.0, size=10, snr=2):
    def make(rng):
        coef = rng.permutation(np.arange(p) < size) * rng.standard_normal(p)
        return with_noise(rng, gaussian(rng, n, p, rho), coef, sigma=None if size else 1.0, snr=snr)[:2]

    return make


SHAPES = {
    "tiny 50 × 5": simulated(50, 5, size=2),
    "wide 200 × 50,000": simulated(200, 50_000, snr=5),
    "tall 1,000,000 × 50": simulated(1_000_000, 50, 0.3),
    "square 3,000 × 3,000": simulated(3000, 3000, size=30),
    "sparse 20,000 × 100,000": lambda rng: sparse_matrix(rng, 20_000, 100_000, 0.001)[:2],
    "correlated 300 × 1,000": simulated(300, 1000, 0.99),
    "noise 300 × 3,000": simulated(300, 3000, size=0),
    "dense 2,000 × 300": simulated(2000, 300, 0.3, size=300, snr=10),
    "half-dense 900 × 1,300": simulated(900, 1300, 0.4, size=150, snr=4),
    **{name: lambda rng, name=name: real(name) for name in ("riboflavin", "cookie", "wheat", "communities_crime")},
}
METHODS = {
    "default": lambda X, y: sw.SparseRegressor().fit(X, y),
    "screening": lambda X, y: sw.ExponentialScreening().fit(X, y),
    "bayes": lambda X, y: sw.BayesianAveraging().fit(X, y),
    "subset": lambda X, y: sw.BestSubset().fit(X, y),
    "best_subsets": sw.best_subsets,
    "lasso": lambda X, y: sw.Lasso().fit(X, y),
    "lasso_path": sw.lasso_path,
    "ewa": lambda X, y: sw.LaplaceEWA().fit(X, y),
    "aggregate": sw.aggregate,
    "LassoCV": lambda X, y: LassoCV().fit(X, y),
    "abess": lambda X, y: Abess().fit(X, y),
}
WARM_UP = simulated(30, 4, size=2)(np.random.default_rng(0))


def chosen(variable, table):
    wanted = os.environ.get(variable)
    return [name for name in table if not wanted or name.split()[0] in wanted.split(",")]


def in_own_process(work, limit):
    """What `work` returns, or None past the limit. A fork shares the data and the loaded kernels."""
    receiver, sender = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=lambda: sender.send(work()))
    process.start()
    sender.close()
    try:
        result = receiver.recv() if receiver.poll(limit) else None
    except EOFError:  # the process failed, and has printed why
        result = None
    process.kill()
    return result


def fit_figures(method, X, y):
    def work():
        METHODS[method](*WARM_UP)  # a fork first has to copy each page of code and data that it writes to
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        seconds, model = clocked(lambda: METHODS[method](X, y))
        doubtful = hasattr(model, "diagnostics_") and not model.diagnostics_.converged
        # The system misses memory that is used again, and Python misses what compiled peers take.
        megabytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3
        if seconds < 5:
            megabytes = max(megabytes, peak_megabytes(lambda: METHODS[method](X, y)))
        return seconds, megabytes, doubtful

    return in_own_process(work, PEER_LIMIT if method in PEERS else LIMIT)


def fits(seed):
    methods = chosen("METHODS", METHODS)
    header(
        "Default fits: seconds (peak extra MB); * did not converge, and said so",
        "Input",
        *methods,
        "adelie",
        "cv.glmnet",
    )
    for shape in chosen("SHAPES", SHAPES):
        X, y = SHAPES[shape](np.random.default_rng(seed + 7000))
        figures = [
            None if method == "aggregate" and sparse.issparse(X) else fit_figures(method, X, y) for method in methods
        ]
        cells = [f"{f[0]:.2g}{'*' * f[2]} ({f[1]:,.0f})" if f else "–" for f in figures]
        peers = [outside(peer, "default_cv", X, y, limit=PEER_LIMIT)[0] for peer in ("adelie", "R")]
        row(shape, *cells, *("–" if np.isnan(seconds) else f"{seconds:.2g}" for seconds in peers))


def after_fit(seed):
    def draw(plot, *arguments):
        figure = Figure()
        plot(*arguments, ax=figure.subplots())
        figure.savefig(io.BytesIO())

    def every_plot(model, X, y):
        """The slowest of them."""
        plots = [
            (plot, model) for plot in (sw.plot.inclusion, sw.plot.coefficients, sw.plot.profile, sw.plot.top_models)
        ]
        plots += [(sw.plot.trace, model), (sw.plot.residuals, model, X, y), (sw.plot.predictions, model, X, y)]
        return max(clocked(draw, *plot)[0] for plot in plots)

    def figures(model, X, y, path):
        tasks = {
            "predict": lambda: model.predict(X),
            "predict_interval": lambda: model.predict_interval(X),
            "coef_interval": model.coef_interval,
            "summary": model.summary,
            "top_models": model.top_models,
            "credible_sets": model.credible_sets,
            "render_page": lambda: render_page(model),
            "save": lambda: sw.save(model, path),
            "load": lambda: sw.load(path),
        }
        seconds = {name: clocked(task)[0] for name, task in tasks.items()}
        return seconds | {"Slowest plot": every_plot(model, X, y), "File (MB)": path.stat().st_size / 1e6}

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.sw"
        names = figures(sw.SparseRegressor().fit(*WARM_UP), *WARM_UP, path)
        header("Seconds after a fit of the default predictor, on its training rows", "Input", *names)
        for shape in chosen("SHAPES", SHAPES):
            X, y = SHAPES[shape](np.random.default_rng(seed + 7000))
            row(
                shape,
                *(float(f"{value:.2g}") for value in figures(sw.SparseRegressor().fit(X, y), X, y, path).values()),
            )


def theory(seed):
    """The functions that read X. The others are closed forms."""
    header("The theory functions on 100 rows and five true columns", "Function", "Columns", "Seconds")
    X = gaussian(np.random.default_rng(seed + 7000), 100, 5000, 0.3)
    X, coef, support = X / np.linalg.norm(X, axis=0), 10.0 * (np.arange(5000) < 5), range(5)
    f = X @ coef
    calls = {
        "subset_risk": (5000, lambda X: (X, f, support, 1.0)),
        "unbiased_risk": (5000, lambda X: (X, f, support, 1.0)),
        "screening_bound": (5000, lambda X: (X, coef, 1.0)),
        "expected_null_size": (5000, lambda X: ("msc", 5000)),
        "compatibility_factor": (200, lambda X: (X, support)),
        "lasso_bound": (60, lambda X: (X, coef[:60], 1.0)),
        "ewa_bound": (60, lambda X: (X, coef[:60], 1.0)),
        "oracle_subset": (50, lambda X: (X, f, 1.0)),
        "msc_oracle_bound": (50, lambda X: (X, f, 1.0)),
        "restricted_singular_values": (50, lambda X: (X, 4)),
        "minimax_lower_bound": (50, lambda X: (X, 2, 1.0)),
    }
    for name, (p, arguments) in calls.items():
        row(f"`{name}`", f"{p:,}", clocked(getattr(sw.theory, name), *arguments(X[:, :p]))[0])


def scaling(seed):
    """A sampler's length depends on its data, so each figure is a median over five problems."""
    methods = [name for name in chosen("METHODS", METHODS) if name not in PEERS]
    header("Time for ten times the larger dimension, over the time before", "From", *methods)
    for name, shapes in {
        "200 × 5,000": ((200, 5000), (200, 50_000)),
        "100,000 × 30": ((10**5, 30), (10**6, 30)),
    }.items():
        medians = []
        for shape in shapes:
            problems = (simulated(*shape, snr=5)(np.random.default_rng(seed + 7000 + run)) for run in range(5))
            medians.append(np.median([[fit_figures(m, *data)[0] for m in methods] for data in problems], axis=0))
        row(name, *(against(ratio, at_most=12) for ratio in medians[1] / medians[0]))


def shell(seed):
    header("The shell, on 1,000 rows of 30 columns", "Command", "Seconds")
    X, y = simulated(1000, 30)(np.random.default_rng(seed + 7000))
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(f"{folder}/data.csv", index=False)

        def command(line, **environment):
            call = [sys.executable, "-m", "sparsewise", *line.split()]
            options = {"cwd": folder, "env": ONE_THREAD | environment, "check": True, "capture_output": True}
            return clocked(lambda: subprocess.run(call, **options))[0]

        fit = "fit data.csv --target y"
        for method in ("auto", "screening", "subset", "lasso", "ewa", "bayes"):
            first = command(f"{fit} --method {method}", NUMBA_CACHE_DIR=f"{folder}/{method}")
            row(f"`fit --method {method}`, the very first", against(first, at_most=20))
            row("the same, cached", against(min(command(f"{fit} --method {method}") for _ in range(3)), at_most=2.5))
        row("`--help`", against(min(command("--help") for _ in range(3)), at_most=0.3))
        others = (f"{fit} --save m.sw --report r.html", "predict m.sw data.csv", "compare data.csv --target y", "demo")
        for line in (*others, "reproduce rademacher --runs 5 --jobs 1"):
            row(f"`{line}`", min(command(line) for _ in range(2)))
        row("`demo`, the very first", command("demo", NUMBA_CACHE_DIR=f"{folder}/demo"))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(fits, after_fit, theory, scaling, shell)
