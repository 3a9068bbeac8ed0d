"""Every way to aggregate five regressors, beside scikit-learn's stacking and the best single one."""

import warnings

import numpy as np
import pandas as pd
from harness import clocked, geometric_mean, header, main, row
from problems import real
from sklearn.ensemble import ExtraTreesRegressor, StackingRegressor
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

import sparsewise as sw
from sparsewise.estimators.aggregation import METHODS

SMALL = ("prostate_train", "uscrime_log", "fls", "ozone35", "hitters", "diabetes", "eyedata", "gasoline", "cookie")
LARGE = ("diabetes64", "riboflavin", "liver_toxicity", "wheat", "communities_crime")
STACKING = "StackingRegressor"
CANDIDATES = [
    ("lasso", sw.Lasso(cv=5, n_alphas=30)),
    ("ridge", make_pipeline(StandardScaler(), RidgeCV(np.geomspace(1e-3, 1e5, 17)))),
    ("trees", ExtraTreesRegressor(50, max_features=0.33, random_state=0)),
    ("svr", make_pipeline(StandardScaler(), SVR())),
    ("neighbours", make_pipeline(StandardScaler(), KNeighborsRegressor())),
]


def one_fold(X, y, train, test, seed):
    """Each method's and each candidate's test errors, and each method's seconds. All see the same inner folds."""
    folds = KFold(5, shuffle=True, random_state=seed)
    stacking, stack = clocked(StackingRegressor(CANDIDATES, cv=folds).fit, X[train], y[train])
    shared, model = clocked(sw.Aggregator(CANDIDATES, "select", cv=folds).fit, X[train], y[train])
    new, seconds = model.predict_candidates(X[test]), {STACKING: stacking}
    predictions = new.assign(**{STACKING: stack.predict(X[test])})
    for method in METHODS:
        weighting, fit = clocked(sw.aggregate, model.held_out_predictions_, y[train], method, 2)
        predictions[method], seconds[method] = fit.predict(new), shared + weighting
    return predictions.sub(y[test], axis=0) ** 2, seconds


def compare(names, seed):
    columns, ratios, times = [*METHODS, STACKING], [], []
    header("Five-fold error over that of the best candidate in hindsight", "Data", "Its error / var(y)", *columns)
    for name in names:
        X, y = real(name)
        y = (y - y.mean()) / y.std()  # SVR's defaults assume this scale
        folds = [one_fold(X, y, *split, seed) for split in KFold(5, shuffle=True, random_state=seed).split(X)]
        errors = pd.concat([squares for squares, _ in folds]).mean()
        best = errors[list(dict(CANDIDATES))].min()
        ratios.append(errors[columns] / best)
        times.append(pd.DataFrame([seconds for _, seconds in folds]).median()[columns])
        row(name, best, *ratios[-1])
    row("geometric mean", "", *map(geometric_mean, np.transpose(ratios)))
    row("worst", "", *np.max(ratios, axis=0))
    header("Seconds for one fit", "Data", *columns)
    for name, seconds in zip(names, times, strict=True):
        row(name, *seconds)


def small(seed):
    compare(SMALL, seed)


def large(seed):
    compare(LARGE, seed)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(small, large)
