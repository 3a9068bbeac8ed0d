"""Reduce many rows to a triangular factor with the same means and centred cross-products."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import cho_solve, lapack

from sparsewise.problem.encoding import Encoding
from sparsewise.problem.sample import Sample
from sparsewise.runtime.arrays import Floats, Ints, Matrix

_CHUNK_CELLS = 2**17
# Going through the Gram matrix squares the condition number. So it serves only for columns that have at
# least this share of their squared length outside the columns before them, where that costs few digits.
_LEAST_PIVOT = 1e-4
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

        return cls(count, weight, mean, _root(centred))

    @classmethod
    def of_scratch(cls, block: Floats, weights: Floats) -> "RowFactor":
        """The factor of rows of [X, y] that all have weight. It overwrites them."""
        origin, weight = block[0].copy(), float(weights.sum())
        block -= origin
        shift = weights @ block / weight
        block -= shift
        if (weights != 1).any():
            block *= np.sqrt(weights)[:, None]
        R = block if len(block) <= block.shape[1] else _root(lambda: [block])
        return cls(float(len(block)), weight, origin + shift, R)

    def times(self, matrix: Matrix) -> "RowFactor":
        """The factor of [X, y] @ matrix."""
        return RowFactor(self.count, self.weight, self.mean @ matrix, self.R @ matrix)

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
    return np.triu(lapack.dgeqrt(min(height, 16 if height < 400 else 64), stacked, overwrite_a=True)[0][:height])


def stack_factors(
    encoding: Encoding, factors: Sequence[RowFactor], squared: bool = False, folds: Sequence[int] | None = None
) -> tuple[Sample, list[Ints]]:
    """A sample whose rows stand for those of all the factors, and which of them belong to each.

    Each factor is one fold. By default they are numbered in order.
    """
    blocks = [np.vstack([np.sqrt(f.weight) * f.mean, f.R]) for f in factors]
    starts = np.cumsum([0, *map(len, blocks)])
    rows = np.vstack(blocks)
    constant, counts = np.zeros((2, len(rows)))
    constant[starts[:-1]] = [np.sqrt(f.weight) for f in factors]
    counts[starts[:-1]] = [f.count for f in factors]
    everyone = np.arange(len(rows))
    fold = np.repeat(range(len(factors)) if folds is None else folds, np.diff(starts))
    sample = Sample(encoding, rows[:, :-1], rows[:, -1], np.ones(len(rows)), counts, everyone, constant, squared, fold)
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


def _root(chunks: Callable[[], Iterable[Floats]]) -> Floats:
    """An R with RᵀR = ZᵀZ, where `chunks` gives the rows of Z. It is triangular in some order of the columns.

    A pivoted Cholesky factorisation covers the columns that are far from dependent. The rest, such as the
    last indicator of a text column, are regressed on those, and only their residuals go through QR.
    """
    gram = np.asarray(sum(chunk.T @ chunk for chunk in chunks()))
    scale = np.sqrt(np.diag(gram))
    varying = np.flatnonzero(scale)
    R = np.zeros((len(varying), len(gram)))
    if not len(varying):
        return R
    correlation = gram[np.ix_(varying, varying)] / np.outer(scale[varying], scale[varying])
    upper, order, rank, _ = lapack.dpstrf(correlation, tol=_LEAST_PIVOT)
    safe, rest = np.split(varying[order - 1], [rank])
    R[:rank, safe] = upper = np.triu(upper[:rank, :rank]) * scale[safe]
    if not len(rest):
        return R
    to_residuals = np.zeros((len(gram), len(rest)))
    to_residuals[rest, np.arange(len(rest))] = 1
    to_residuals[safe] = -cho_solve((upper, False), gram[np.ix_(safe, rest)], check_finite=False)
    # One step of refinement, on the rows themselves, wins back the digits that squaring lost.
    left = np.asarray(sum(chunk.T @ (chunk @ to_residuals) for chunk in chunks()))
    to_residuals[safe] -= cho_solve((upper, False), left[safe], check_finite=False)
    R[:rank, rest] = -upper @ to_residuals[safe]
    tail = np.zeros((0, len(rest)))
    for chunk in chunks():
        tail = triangular([tail, chunk @ to_residuals])
    R[rank : rank + len(tail), rest] = tail
    return R[: rank + len(tail)]
