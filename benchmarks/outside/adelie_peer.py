"""Time adelie on a problem in a folder. It needs NumPy < 2, so it runs in an environment of its own."""

import json
import logging
import sys
import time
from pathlib import Path

import adelie
import numpy as np
from scipy import sparse

adelie.logger.logger.setLevel(logging.ERROR)
folder = Path(sys.argv[1])
job = json.loads((folder / "job.json").read_text())
n, p = job["n"], job["p"]
y, alphas = np.fromfile(folder / "y"), np.fromfile(folder / "alphas")
if job["sparse"]:
    parts = [np.fromfile(folder / name, kind) for name, kind in (("X", float), ("i", "i4"), ("p", "i4"))]
    X = adelie.matrix.sparse(sparse.csc_matrix(tuple(parts), shape=(n, p)))
else:
    X = np.fromfile(folder / "X").reshape((n, p), order="F")
glm = adelie.glm.gaussian(y)


def path():
    return adelie.grpnet(X, glm, lmda_path=alphas, early_exit=False, progress_bar=False)


def default_cv():
    return adelie.cv_grpnet(X, glm, seed=0, progress_bar=False).fit(X, glm, progress_bar=False)


def ten_fold_cv():
    found = adelie.cv_grpnet(X, glm, n_folds=10, min_ratio=alphas[-1] / alphas[0], seed=0, progress_bar=False)
    return found.fit(X, glm, progress_bar=False)


task, times = {"path": path, "default_cv": default_cv, "ten_fold_cv": ten_fold_cv}[job["task"]], []
while len(times) < 5 and sum(times) < 2:
    start = time.perf_counter()
    state = task()
    times.append(time.perf_counter() - start)
coefs = np.column_stack([state.betas.toarray(), state.intercepts])
np.concatenate([[min(times)], (coefs if job["task"] == "path" else coefs[-1]).ravel()]).tofile(folder / "out")
