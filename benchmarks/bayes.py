"""Bayesian averaging beside R's BMS, and its enumeration beside the figures known for BAS."""

import json

import numpy as np
from harness import against, header, main, outside, row, timed
from problems import DATA, real

import sparsewise as sw


def growth(seed):
    header("fls with g = 1681 and a uniform prior", "Method", "Seconds", "Largest error in an inclusion", "Speed-up")
    X, y = real("fls")
    exact = list(json.loads((DATA / "reference.json").read_text())["fls_g_prior"]["values"]["inclusion"].values())
    theirs, found = outside("R", "bms", X, y)
    row("BMS, 1,100,000 steps", theirs, np.nan if found is None else np.abs(found - exact).max(), "")
    models = [sw.BayesianAveraging("g", 1681, "uniform", random_state=seed + run) for run in range(20)]
    ours = np.mean([timed(lambda model=model: model.fit(X, y))[0] for model in models])
    worst = max(np.abs(model.inclusion_ - exact).max() for model in models)
    row("Ours, mean time and worst of 20 seeds", ours, against(worst, at_most=0.015), against(theirs / ours, 50))


def enumeration(seed):
    """BAS is not packaged for this machine, so its seconds are those measured on another."""
    header("All 524,288 patterns of hitters", "Prior", "BAS (s, another machine)", "Ours (s)", "Ratio")
    X, y = real("hitters")
    for prior, theirs in (("g", 0.24), ("zellner-siow", 3.6)):
        ours, model = timed(lambda prior=prior: sw.BayesianAveraging(prior, random_state=seed).fit(X, y))
        assert model.diagnostics_.sampler == "exact"
        row(prior, theirs, ours, against(theirs / ours, 5))


if __name__ == "__main__":
    main(growth, enumeration)
