"""Reduce many rows to a triangular factor with the same means and centred cross-products."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from sparsewise.problem.encoding import Encoding
from sparsewise.problem.sample import Sample
from sparsewise.runtime.arrays import Floats, Ints, Matrix

_CHUNK_CELLS = 2**17
# Going through the Gram matrix squares the condition number, so it is kept to where that costs few digits.
_LEAST_RECIPROCAL_CONDITION = 1e-6
_MAX_SPARSE_COLUMNS = 200


@dataclass(frozen=True)
class RowFactor:
    """All that least squares needs of some rows of [X, y]: RᵀR is their centred cross-product matrix."""

    count: float
    weight: float
    mean: Floats
    R: Floats

    @classmethod
    def of(cls, X: Matrix, y: Floats, weights: Floats, count: float) -> "RowFactor":
        """The factor of the rows that have weight, computed in chunks so that X is never copied."""
        rows = np.flatnonzero(weights)
        X = X.tocsr() if sparse.issparse(X) else X
        # Measuring from one row makes a constant column exactly zero, and a large mean harmless.
        origin = next(_chunks(X, y, rows[:1], 0.0))[0][0]
        weight = float(weights.sum())
        shift = sum(weights[at] @ chunk for chunk, at in _chunks(X, y, rows, origin)) / weight
        mean = origin + shift

        def centred() -> Iterator[Floats]:
            for chunk, at in _chunks(X, y, rows, mean):
                yield chunk if (weights[at] == 1).all() else chunk * np.sqrt(weights[at])[:, None]

        R = _well_conditioned_factor(np.asarray(sum(chunk.T @ chunk for chunk in centred())))
        if R is None:
            R = np.zeros((0, len(mean)))
            for chunk in centred():
                R = triangular([R, chunk])
        return cls(count, weight, mean, R)

    def merge(self, other: "RowFactor") -> "RowFactor":
        """The factor of both sets of rows together."""
        weight, gap = self.weight + other.weight, other.mean - self.mean
        between = np.sqrt(self.weight * other.weight / weight) * gap
        R = triangular([self.R, other.R, between[None]])
        return RowFactor(self.count + other.count, weight, self.mean + gap * (other.weight / weight), R)


def triangular(blocks: Sequence[Floats]) -> Floats:
    """The R of a QR factorisation of the stacked blocks."""
    stacked = np.empty((sum(map(len, blocks)), blocks[0].shape[1]), order="F")
    np.concatenate(blocks, out=stacked)
    height = min(stacked.shape)
    return np.triu(lapack.dgeqrt(min(height, 16), stacked, overwrite_a=True)[0][:height])


def stack_factors(encoding: Encoding, factors: Sequence[RowFactor], squared: bool = False) -> tuple[Sample, list[Ints]]:
    """A sample whose rows stand for those of all the factors, and which of them belong to each."""
    blocks = [np.vstack([np.sqrt(f.weight) * f.mean, f.R]) for f in factors]
    starts = np.cumsum([0, *map(len, blocks)])
    rows = np.vstack(blocks)
    constant, counts = np.zeros((2, len(rows)))
    constant[starts[:-1]] = [np.sqrt(f.weight) for f in factors]
    counts[starts[:-1]] = [f.count for f in factors]
    everyone = np.arange(len(rows))
    sample = Sample(encoding, rows[:, :-1], rows[:, -1], np.ones(len(rows)), counts, everyone, constant, squared)
    return sample, np.split(everyone, starts[1:-1])


def is_tall(sample: Sample, parts: int = 1) -> bool:
    """Whether reducing the sample to this many factors is cheaper than working on its rows."""
    p = sample.X.shape[1]
    if sample.constant is not None or (sparse.issparse(sample.X) and p > _MAX_SPARSE_COLUMNS):
        return False
    return len(sample.rows) > max(3 * parts * (p + 2), 500)


def factor_of(sample: Sample) -> RowFactor:
    return RowFactor.of(sample.X, sample.y, sample.weights, sample.n)


def _chunks(X: Matrix, y: Floats, rows: Ints, origin: Floats | float) -> Iterator[tuple[Floats, Ints]]:
    """Some rows of [X, y] less `origin`, a few at a time, with their positions."""
    width = X.shape[1] + 1
    height = max(_CHUNK_CELLS // width, 4 * width)
    offset = np.broadcast_to(origin, width)
    for start in range(0, len(rows), height):
        at = rows[start : start + height]
        block = X[at[0] : at[-1] + 1] if at[-1] - at[0] < len(at) else X[at]
        chunk = np.empty((len(at), width))
        np.subtract(block.toarray() if sparse.issparse(block) else block, offset[:-1], out=chunk[:, :-1])
        chunk[:, -1] = y[at] - offset[-1]
        yield chunk, at


def _well_conditioned_factor(gram: Floats) -> Floats | None:
    scale = np.sqrt(np.diag(gram))
    varying = np.flatnonzero(scale)
    R = np.zeros((len(varying), len(gram)))
    if len(varying):
        correlation = gram[np.ix_(varying, varying)] / np.outer(scale[varying], scale[varying])
        upper, failed = lapack.dpotrf(correlation)
        if failed or lapack.dpocon(upper, np.linalg.norm(correlation, 1))[0] < _LEAST_RECIPROCAL_CONDITION:
            return None
        R[:, varying] = upper * scale[varying]
    return R
