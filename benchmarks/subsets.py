"""Best subsets beside R's leaps, and beside abess where no proof is in reach."""

import numpy as np
from abess import LinearRegression as Abess
from harness import against, header, main, outside, row, timed
from problems import evenly, gaussian, real, sparse_problem, with_noise

import sparsewise as sw


def simulated(p, seed):
    rng = np.random.default_rng(seed)
    return with_noise(rng, gaussian(rng, 200, p, 0.5), evenly(p, 10), snr=1)[:2]


def leaps(seed):
    header("All sizes", "Problem", "leaps (s)", "Ours (s)", "Speed-up")
    problems = [(f"p = 40, seed {s}", simulated(40, s), 400) for s in range(seed, seed + 3)]
    for name, (X, y), target in [*problems, ("ibk_temperature", real("ibk_temperature"), 230)]:
        theirs, rss = outside("R", "leaps", X, y)
        ours, table = timed(lambda X=X, y=y: sw.best_subsets(X, y))
        assert table["certified"].all()
        assert rss is None or np.allclose(table["rss"], rss, rtol=1e-7)
        row(name, theirs, ours, against(theirs / ours, target))


def proofs(seed):
    """The targets are half of what lmSubsets took on another machine: it is not packaged for this one."""
    header("Seconds to a proof, over three seeds", "Problem", "Median", "Slowest", "Gain from a second thread")
    tasks = {
        "all sizes": lambda data, jobs: sw.best_subsets(*data, n_jobs=jobs)["certified"].all(),
        "BIC": lambda data, jobs: sw.BestSubset("bic", n_jobs=jobs).fit(*data).certified_,
        "MSC": lambda data, jobs: sw.BestSubset(n_jobs=jobs).fit(*data).certified_,
    }
    cases = [(50, "all sizes", 0.55), (60, "all sizes", 3.15), (60, "BIC", 0.3), (80, "MSC", 60)]
    for p, task, target in [*cases, ("diabetes64", "BIC", 30)]:
        problems = [real(p)] if isinstance(p, str) else [simulated(p, s) for s in range(seed, seed + 3)]
        runs = np.array([[timed(lambda d=d, j=j, t=task: tasks[t](d, j)) for d in problems] for j in (1, 2)])
        one, two = np.where(runs[..., 1], runs[..., 0], np.inf)
        name = p if isinstance(p, str) else f"p = {p}"
        row(f"{name}, {task}", against(np.median(one), at_most=target), one.max(), one.sum() / two.sum())


def wide(seed):
    header(
        "Our criterion over that of abess's subset",
        *("Problem", "Seconds", "MSC", "RSS at abess's size", "RSS at size 10"),
    )
    problems = {name: sparse_problem(name, seed)[:2] for name in "CD"}
    problems |= {
        name: real(name) for name in ("riboflavin", "eyedata", "liver_toxicity", "gasoline", "cookie", "wheat")
    }
    for name, (X, y) in problems.items():
        theirs, ten = (np.flatnonzero(Abess(support_size=size).fit(X, y).coef_) for size in (None, 10))
        seconds, _ = timed(lambda X=X, y=y: sw.BestSubset().fit(X, y))
        ratios = [
            sw.BestSubset(size=size).fit(X, y).criterion_
            / sw.BestSubset(size=size, candidates=[subset]).fit(X, y).criterion_
            for size, subset in ((None, theirs), (len(theirs), theirs), (10, ten))
        ]
        row(name, seconds, *(against(round(ratio, 9), at_most=1) for ratio in ratios))


if __name__ == "__main__":
    main(leaps, proofs, wide)
