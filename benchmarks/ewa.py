"""The Laplace EWA's time to 1% relative error, beside Langevin written plainly in NumPy."""

import time

import numpy as np
from harness import against, header, main, row, timed
from problems import evenly, gaussian, sparse_problem, with_noise

import sparsewise as sw

GOAL, SECONDS_PER_TRY = 0.01, 3.0
STEP_SIZES = (1, 0.3, 0.1, 0.03, 0.01)  # over the gradient's Lipschitz constant
AS_GIVEN = {"fit_intercept": False, "standardize": False}


def distance(coef, exact):
    return float(np.linalg.norm(coef - exact) / np.linalg.norm(exact))


def plain_langevin(data, penalty, tau, start, share, proximal, exact, rng):
    """The seconds until the mean of the later half is first within the goal (or infinity), and its least error.

    Each step is β − h∇F + √(2τh)ξ, with the penalty as a subgradient or a proximal map. Checks are not timed.
    """
    X, y, coef, totals = data.X, data.y, start, [np.zeros_like(start)]
    h, total, seconds, least = share / (2 * np.linalg.norm(X, 2) ** 2), np.zeros_like(start), 0.0, np.inf
    while seconds < SECONDS_PER_TRY:
        began = time.perf_counter()
        for _ in range(100):
            moved = coef + 2 * h * (X.T @ (y - X @ coef))
            moved -= moved.clip(-h * penalty, h * penalty) if proximal else h * penalty * np.sign(coef)
            coef = moved + np.sqrt(2 * tau * h) * rng.standard_normal(len(coef))
            total += coef
        seconds += time.perf_counter() - began
        totals.append(total.copy())
        kept = len(totals) // 2
        least = min(least, distance((total - totals[-1 - kept]) / (100 * kept), exact))
        if least <= GOAL:
            return seconds, least
    return np.inf, least


def ours(data, tau=None):
    """The Lasso at the cross-validated α, a long run, and a default run's seconds and true error."""
    lasso = sw.Lasso(**AS_GIVEN).fit(data.X, data.y)
    options = {"alpha": lasso.alpha_, "tau": tau, "sigma": data.sigma, **AS_GIVEN}
    exact = sw.LaplaceEWA(tol=GOAL / 10, random_state=1, **options).fit(data.X, data.y)
    seconds, fit = timed(lambda: sw.LaplaceEWA(**options).fit(data.X, data.y))
    return lasso, exact, seconds, distance(fit.coef_, exact.coef_)


def langevin(seed):
    """Each NumPy sampler starts from zero, and is stopped as soon as it is right.

    The usual step is one over the Lipschitz constant. Far stronger peers get their best step with hindsight, and
    a proximal map in place of the subgradient.
    """
    columns = ("The Lasso's distance", "Our seconds", "Our error", "Langevin", "Its seconds", "Its least error")
    header("Seconds to 1% error in β̂, with α and σ given", "Problem", *columns, "Speed-up")
    rng = np.random.default_rng(seed)
    problems = {"A": sparse_problem("A", seed)}
    for rho in (0.9, 0.99):
        problems[f"correlation {rho}"] = with_noise(rng, gaussian(rng, 100, 200, rho), evenly(200, 10), snr=9)
    cases = [(name, data, None) for name, data in problems.items()]
    for name, data, tau in [*cases, ("A, τ = σ²/10", problems["A"], problems["A"].sigma ** 2 / 10)]:
        lasso, exact, seconds, error = ours(data, tau)
        target = (data, 2 * len(data.y) * lasso.alpha_, exact.tau_, np.zeros_like(lasso.coef_))
        plain, proximal = (
            [plain_langevin(*target, share, kind, exact.coef_, rng) for share in STEP_SIZES] for kind in (False, True)
        )
        peers = {"usual step": plain[0], "best step": min(plain), "proximal, best step": min(proximal)}
        for kind, (theirs, least) in peers.items():
            bound, theirs = ("", theirs) if np.isfinite(theirs) else ("more than ", SECONDS_PER_TRY)
            figures = (f"{bound}{theirs:.3g}", least, bound + against(theirs / seconds, 100))
            row(name, distance(lasso.coef_, exact.coef_), seconds, error, kind, *figures)


def large(seed):
    header("Problem C", "Seconds with α and σ given", "Error", "Seconds for a default fit")
    data = sparse_problem("C", seed)
    row(*ours(data)[2:], timed(lambda: sw.LaplaceEWA().fit(data.X, data.y))[0])


if __name__ == "__main__":
    main(langevin, large)
