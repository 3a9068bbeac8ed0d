"""A standard normal beyond a point t: how much of it there is, and a draw from it."""

import math

import numpy as np
from numpy.random import Generator
from scipy.special import erfcx

from sparsewise.runtime.arrays import Floats
from sparsewise.runtime.compiled import inlined, routine

_FIRST_NODE, _LAST_NODE, _NODES_PER_UNIT = -4, 24, 16


def _taylor_coefficients() -> Floats:
    """Of the Mills ratio M at each node, by M′ = tM − 1. Eight terms give 11 digits or more between nodes."""
    t = np.arange(_FIRST_NODE * _NODES_PER_UNIT, _LAST_NODE * _NODES_PER_UNIT + 1) / _NODES_PER_UNIT
    terms = [math.sqrt(math.pi / 2) * erfcx(t / math.sqrt(2))]
    terms.append(t * terms[0] - 1)
    for power in range(2, 8):
        terms.append((t * terms[-1] + terms[-2]) / power)
    return np.column_stack(terms)


_TAYLOR = _taylor_coefficients()


@inlined
def mills_ratio(t: float) -> float:
    """Φ(−t)/φ(t), which stays near 1/t in tails where Φ underflows."""
    if t < _FIRST_NODE:  # below −30 the other half-line has no mass, to rounding
        return math.sqrt(math.pi / 2) * math.erfc(t / math.sqrt(2)) * math.exp(min(t * t / 2, 450.0))
    if t < _LAST_NODE:
        node = int((t - _FIRST_NODE) * _NODES_PER_UNIT + 0.5)
        c, x = _TAYLOR[node], t - (_FIRST_NODE + node / _NODES_PER_UNIT)
        low, high = c[0] + x * (c[1] + x * (c[2] + x * c[3])), c[4] + x * (c[5] + x * (c[6] + x * c[7]))
        return low + x**4 * high
    u = 1 / (t * t)  # the asymptotic series, whose next term is below 1e-15
    return (1 - u * (1 - 3 * u * (1 - 5 * u * (1 - 7 * u * (1 - 9 * u * (1 - 11 * u * (1 - 13 * u))))))) / t


@routine
def draw_excess(t: float, rng: Generator) -> float:
    """Draw Z − t given Z > t."""
    while t < 0:
        excess = rng.standard_normal() - t
        if excess > 0:
            return excess
    lead = 2 / (t + math.sqrt(t * t + 4))  # the best exponential envelope has rate t + lead = 1 / lead
    while True:
        excess = rng.standard_exponential() * lead
        if 2 * rng.standard_exponential() >= (excess - lead) ** 2:
            return excess
