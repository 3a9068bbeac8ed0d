"""Rates of estimation and of aggregation. Each is an error per row."""

import math

from sparsewise.runtime.checks import check_choice, check_number
from sparsewise.theory.inputs import check_counts, read_rank

PROBLEMS = ("MS", "C", "L", "L_D", "C_D")


def minimax_rate(n: int, p: int, sigma: float, size: int | None = None, radius: float | None = None) -> float:
    """The minimax rate ζ(s, δ) over |θ|₀ ≤ s and |θ|₁ ≤ δ: an order of magnitude, with no constant.

    Parameters
    ----------
    n, p : int
        Rows and columns.
    sigma : float
        The noise's standard deviation.
    size : int, optional
        s, or the rank of X where that is smaller. The default, min(n, p), is no constraint.
    radius : float, optional
        δ. The default is no constraint.

    Returns
    -------
    float
        min{(σ²s/n) log(1 + ep/s), (σδ/√n) √log(1 + epσ/(δ√n)), δ²}.

    Examples
    --------
    >>> round(minimax_rate(100, 200, 1.0, size=10), 3)
    0.401
    """
    check_counts(n=n, p=p)
    check_number("sigma", sigma, above=0)
    check_number("size", size, at_least=0, below=p + 1, whole=True, optional=True)
    check_number("radius", radius, at_least=0, optional=True)
    sparse = _l0_rate(n, p, sigma, min(n, p if size is None else size))
    return sparse if radius is None else min(sparse, l1_rate(n, p, sigma, radius), radius**2)


def aggregation_rate(
    problem: str, n: int, p: int, sigma: float, size: int | None = None, rank: int | None = None
) -> float:
    """The optimal rate of a problem of aggregation: an order of magnitude, with no constant.

    Parameters
    ----------
    problem : {"MS", "C", "L", "L_D", "C_D"}
        Compete with the best single candidate, the best combination in the unit ℓ1 ball, the best linear
        combination, the best with D non-zeros, or the best with D non-zeros in the ball.
    n, p : int
        Rows and candidates.
    sigma : float
        The noise's standard deviation.
    size : int, optional
        D, which "L_D" and "C_D" need.
    rank : int, optional
        The rank R of the candidates; min(n, p) by default.

    Returns
    -------
    float
        The rate in Rigollet's talk. For "L" that has a factor log(1 + ep/R) over least squares' σ²R/n.

    Examples
    --------
    >>> round(aggregation_rate("MS", 100, 50, 1.0), 4)
    0.0391
    """
    check_choice("problem", problem, PROBLEMS)
    check_number("sigma", sigma, above=0)
    dimension = read_rank(rank, n, p)
    check_number("size", size, at_least=1, below=p + 1, whole=True, optional=not problem.endswith("_D"))
    if problem == "MS":
        return sigma**2 * math.log(p) / n
    linear = _l0_rate(n, p, sigma, min(size, dimension) if size and problem.endswith("_D") else dimension)
    return min(linear, l1_rate(n, p, sigma, 1.0)) if problem.startswith("C") else linear


def asymptotic_l0_rate(n: int, sigma: float, size: int) -> float:
    """Donoho and Johnstone's minimax risk over |θ|₀ ≤ s when XᵀX/n = I: an approximation for s ≪ n.

    Parameters
    ----------
    n : int
        Rows, and columns.
    sigma : float
        The noise's standard deviation.
    size : int
        s, below n.

    Returns
    -------
    float
        2σ²(s/n) log(n/s).

    Examples
    --------
    >>> round(asymptotic_l0_rate(1000, 1.0, 10), 4)
    0.0921
    """
    check_counts(n=n)
    check_number("sigma", sigma, above=0)
    check_number("size", size, at_least=0, below=n, whole=True)
    return 2 * sigma**2 * size / n * math.log(n / max(size, 1))


def asymptotic_l1_rate(n: int, sigma: float, radius: float) -> float:
    """Donoho and Johnstone's minimax risk over |θ|₁ ≤ δ when XᵀX/n = I: an approximation for δ ≪ σ√n.

    Parameters
    ----------
    n : int
        Rows, and columns.
    sigma : float
        The noise's standard deviation.
    radius : float
        δ, below σ√n.

    Returns
    -------
    float
        min{(δσ/√n) √(2 log(σ√n/δ)), δ²}.

    Examples
    --------
    >>> round(asymptotic_l1_rate(100, 1.0, 1.0), 4)
    0.2146
    """
    check_counts(n=n)
    check_number("sigma", sigma, above=0)
    check_number("radius", radius, at_least=0, below=sigma * math.sqrt(n))
    if radius == 0:
        return 0.0
    return min(radius * sigma * math.sqrt(2 * math.log(sigma * math.sqrt(n) / radius) / n), radius**2)


def l1_rate(n: int, p: int, sigma: float, radius: float) -> float:
    """(σδ/√n) √log(1 + epσ/(δ√n))."""
    noise = sigma / math.sqrt(n)
    return noise * radius * math.sqrt(math.log1p(math.e * p * noise / radius)) if radius else 0.0


def _l0_rate(n: int, p: int, sigma: float, size: int) -> float:
    """(σ²s/n) log(1 + ep/s)."""
    return sigma**2 * size / n * math.log1p(math.e * p / max(size, 1))
