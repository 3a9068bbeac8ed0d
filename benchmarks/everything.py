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
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from abess import LinearRegression as Abess
from harness import ONE_THREAD, against, header, main, row
from matplotlib.figure import Figure
from problems import gaussian, real, sparse_matrix, with_noise
from sklearn.linear_model import LassoCV

import sparsewise as sw

LIMIT, PEER_LIMIT = 70, 15  # seconds for one case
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
    "LassoCV": lambda X, y: LassoCV().fit(X, y),
    "abess": lambda X, y: Abess().fit(X, y),
}


def chosen(variable, table):
    wanted = os.environ.get(variable)
    return [name for name in table if not wanted or name.split()[0] in wanted.split(",")]


def seconds_of(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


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
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        seconds, model = seconds_of(lambda: METHODS[method](X, y))
        doubtful = hasattr(model, "diagnostics_") and not model.diagnostics_.converged
        return seconds, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3, doubtful

    return in_own_process(work, PEER_LIMIT if method in PEERS else LIMIT)


def fits(seed):
    methods = chosen("METHODS", METHODS)
    header("Default fits: seconds (peak extra MB); * did not converge, and said so", "Input", *methods)
    for shape in chosen("SHAPES", SHAPES):
        X, y = SHAPES[shape](np.random.default_rng(seed + 7000))
        figures = [fit_figures(method, X, y) for method in methods]
        row(shape, *(f"{f[0]:.2g}{'*' * f[2]} ({f[1]:,.0f})" if f else "stopped" for f in figures))


def after_fit(seed):
    def draw(model):
        figure = Figure()
        sw.plot.coefficients(model, ax=figure.subplots())
        figure.savefig(io.BytesIO())

    tasks = {
        "predict": lambda model, X, path: model.predict(X),
        "predict_interval": lambda model, X, path: model.predict_interval(X),
        "coef_interval": lambda model, X, path: model.coef_interval(),
        "summary": lambda model, X, path: model.summary(),
        "top_models": lambda model, X, path: model.top_models(),
        "plot": lambda model, X, path: draw(model),
        "save": lambda model, X, path: sw.save(model, path),
        "load": lambda model, X, path: sw.load(path),
    }
    header("Seconds after a fit of the default predictor, on its training rows", "Input", *tasks, "File (MB)")
    for shape in chosen("SHAPES", SHAPES):
        X, y = SHAPES[shape](np.random.default_rng(seed + 7000))
        model = sw.SparseRegressor().fit(X, y)
        with tempfile.TemporaryDirectory() as folder:
            arguments = (model, X, Path(folder) / "model.sw")
            times = [seconds_of(lambda task=task, given=arguments: task(*given))[0] for task in tasks.values()]
            row(shape, *(f"{seconds:.2g}" for seconds in times), arguments[2].stat().st_size / 1e6)


def scaling(seed):
    methods = [name for name in chosen("METHODS", METHODS) if name not in PEERS]
    header("Time for ten times the larger dimension, over the time before", "From", *methods)
    for name, shapes in {
        "200 × 5,000": ((200, 5000), (200, 50_000)),
        "100,000 × 30": ((10**5, 30), (10**6, 30)),
    }.items():
        small, large = (simulated(*shape, snr=5)(np.random.default_rng(seed + 7000)) for shape in shapes)
        row(name, *(against(fit_figures(m, *large)[0] / fit_figures(m, *small)[0], at_most=12) for m in methods))


def shell(seed):
    header("The shell, on 1,000 rows of 30 columns", "Command", "Seconds")
    X, y = simulated(1000, 30)(np.random.default_rng(seed + 7000))
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv(f"{folder}/data.csv", index=False)

        def command(line, **environment):
            call = [sys.executable, "-m", "sparsewise", *line.split()]
            options = {"cwd": folder, "env": ONE_THREAD | environment, "check": True, "capture_output": True}
            return seconds_of(lambda: subprocess.run(call, **options))[0]

        fit = "fit data.csv --target y"
        for method in ("auto", "screening", "subset", "lasso", "ewa", "bayes"):
            first = command(f"{fit} --method {method}", NUMBA_CACHE_DIR=f"{folder}/{method}")
            row(f"`fit --method {method}`, the very first", against(first, at_most=20))
            row("the same, cached", against(min(command(f"{fit} --method {method}") for _ in range(3)), at_most=2.5))
        row("`--help`", against(min(command("--help") for _ in range(3)), at_most=0.3))
        others = (f"{fit} --save m.sw --report r.html", "predict m.sw data.csv", "compare data.csv --target y", "demo")
        for line in others:
            row(f"`{line}`", command(line))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(fits, after_fit, scaling, shell)
