"""Timing, the peers that run outside this process, and the tables that the benchmarks print."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

import sparsewise as sw

OUTSIDE = Path(__file__).parent / "outside"
ONE_THREAD = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def clocked(work, *arguments):
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def timed(work):
    """The least of up to five timings within two seconds, as the outside peers take theirs, and the result."""
    times = []
    while len(times) < 5 and sum(times) < 2:
        seconds, result = clocked(work)
        times.append(seconds)
    return min(times), result


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def outside(peer, task, X, y, alphas=(), limit=None):
    """Seconds and answer from "adelie" or "R", or (NaN, None) if that peer is not installed or passes the limit."""
    program = shutil.which(
        os.environ.get("ADELIE_PYTHON", "") if peer == "adelie" else os.environ.get("RSCRIPT", "Rscript")
    )
    if program is None:
        return np.nan, None
    with tempfile.TemporaryDirectory() as name:
        folder, (n, p) = Path(name), X.shape
        arrays = {"y": y, "alphas": np.asarray(alphas, float)}
        if sparse.issparse(X):
            arrays |= {"X": X.data, "i": X.indices.astype("i4"), "p": X.indptr.astype("i4")}
        else:
            arrays["X"] = X.ravel(order="F")
        for file, array in arrays.items():
            array.tofile(folder / file)
        (folder / "job.json").write_text(json.dumps({"task": task, "n": n, "p": p, "sparse": sparse.issparse(X)}))
        script = (
            [OUTSIDE / "adelie_peer.py", name]
            if peer == "adelie"
            else [OUTSIDE / "peers.R", name, task, str(n), str(p)]
        )
        try:
            subprocess.run([program, *script], check=True, env=ONE_THREAD, stdout=subprocess.DEVNULL, timeout=limit)
        except subprocess.TimeoutExpired:
            return np.nan, None
        output = np.fromfile(folder / "out")
    return output[0], output[1:]


def header(title, *columns):
    print(f"\n{title}\n\n| {' | '.join(columns)} |\n|{' --- |' * len(columns)}", flush=True)


def row(*cells):
    print(f"| {' | '.join(map(show, cells))} |", flush=True)


def show(cell):
    if not isinstance(cell, float):
        return str(cell)
    return "not run" if np.isnan(cell) else f"{cell:,.0f}" if abs(cell) >= 1000 else f"{cell:.3g}"


def against(value, at_least=None, at_most=None):
    """A figure beside its target."""
    met = value >= at_least if at_most is None else value <= at_most
    target = f"≥ {at_least}" if at_most is None else f"≤ {at_most}"
    return f"{show(float(value))} ({target}{'' if met or np.isnan(value) else ', MISSED'})"


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def warm_up():
    """Load or compile every kernel, so that no timing includes that."""
    X = np.random.default_rng(0).normal(size=(100, 3000))
    for Model in (sw.SparseRegressor, sw.BayesianAveraging, sw.BestSubset, sw.LaplaceEWA):
        for p in (10, 3000):
            Model().fit(X[:, :p], X[:, 0] + X[:, -1] / 2)


def main(*sections):
    """Run the sections named on the command line, or all, on one thread. SEED moves every seed."""
    warm_up()
    with threadpool_limits(1):
        for section in sections:
            if len(sys.argv) == 1 or section.__name__ in sys.argv[1:]:
                section(int(os.environ.get("SEED", "0")))
