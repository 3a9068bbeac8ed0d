"""Hashes of rows: to find identical ones, and to give each a fold that depends on no other row."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise.problem.encoding import Encoding, level_name
from sparsewise.runtime.arrays import Floats, Ints, Matrix

_TILE_CELLS = 2**15
_HALF = np.uint64(32)
_ODD = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio


def seed_of(rng: np.random.Generator) -> int:
    """The seed that a generator started from, whatever has been drawn since."""
    sequence: Any = rng.bit_generator.seed_seq
    return int(sequence.entropy)


def row_keys(encoding: Encoding, X: Matrix, y: Floats) -> Any:
    """A 64-bit key for each row of [X, y].

    A zero adds nothing and an indicator's salt comes from its level's name. So the key is the same for
    dense and sparse rows, and whichever other levels a chunk happens to hold.
    """
    return pd.util.hash_array(_bits(y)) + _salted_sums(X, _salts(encoding))


def first_copies(encoding: Encoding, X: Matrix, y: Floats) -> Ints:
    """For each row, the first row with the same key.

    The keys take in more and more columns, and a row leaves as soon as it is alone, which for most is at once.
    """
    suspects, keys = np.arange(len(y)), pd.util.hash_array(_bits(y))
    salts, start, width = _salts(encoding), 0, 2
    while True:
        codes = pd.factorize(keys)[0]
        shared = np.bincount(codes)[codes] > 1
        suspects, keys, codes = suspects[shared], keys[shared], codes[shared]
        if start >= X.shape[1] or not len(suspects):
            break
        width = X.shape[1] if sparse.issparse(X) else min(4 * width, max(2**22 // len(suspects), 1))
        keys += _salted_sums(X[:, start : start + width][suspects], salts[start : start + width])
        start += width
    first_copy = np.arange(len(y))
    _, first, inverse = np.unique(codes, return_index=True, return_inverse=True)
    first_copy[suspects] = suspects[first[inverse]]
    return first_copy


def label_keys(labels: Any) -> Any:
    """A 64-bit key for each label. It is the same for 1 and 1.0, since chunks may differ in type."""
    codes, distinct = pd.factorize(np.asarray(labels), use_na_sentinel=False)
    return pd.util.hash_array(np.array([level_name(label) for label in distinct], dtype=object))[codes]


def hashed_folds(keys: Any, folds: int, seed: int) -> Ints:
    """The fold of each key. Where k divides `folds`, these modulo k are the folds for k."""
    salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    return (pd.util.hash_array(keys ^ salt) % np.uint64(folds)).astype(np.int64)


def _salts(encoding: Encoding) -> Any:
    salts = encoding.feature_of_column.astype(np.uint64) + np.uint64(1)
    for j, columns in encoding.columns_of_levels.items():
        salts[columns] += pd.util.hash_array(np.array(encoding.levels[j], dtype=object))
    return pd.util.hash_array(salts) | np.uint64(1)


def _salted_sums(X: Matrix, salts: Any) -> Any:
    """Σ_j salt_j · bits(x_j) for each row, modulo 2⁶⁴."""
    if sparse.issparse(X):
        cells = sparse.csr_array(X, dtype=float, copy=True)
        cells.sum_duplicates()
        running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(_bits(cells.data) * salts[cells.indices])])
        return np.diff(running[cells.indptr])
    # Tiles follow the layout of X, and stay in the cache.
    height = min(len(X), _TILE_CELLS // 4) if X.strides[0] < X.strides[1] else max(_TILE_CELLS // len(salts), 1)
    width, sums = _TILE_CELLS // height, np.zeros(len(X), np.uint64)
    for top in range(0, len(X), height):
        for left in range(0, len(salts), width):
            rows, columns = slice(top, top + height), slice(left, left + width)
            sums[rows] += np.einsum("ij,j->i", _bits(X[rows, columns]), salts[columns])
    return sums


def _bits(values: Matrix) -> Any:
    """The bits of each value, stirred so that zero stays zero.

    Round numbers differ only in their high bits, which a product pushes out. A difference that ended in v zero
    bits would make two rows collide with a chance of 2^(v − 63).
    """
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # adding zero turns −0.0 into 0.0
    bits ^= bits >> _HALF
    bits *= _ODD
    bits ^= bits >> _HALF
    return bits
