"""Folds from a seeded hash of each row, so that a row's fold depends on no other row."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from sparsewise.problem.encoding import Encoding, _level_name
from sparsewise.runtime.arrays import Floats, Ints, Matrix

_TILE_CELLS = 2**15
_HALF = np.uint64(32)


def seed_of(rng: np.random.Generator) -> int:
    """The seed that a generator started from, whatever has been drawn since."""
    sequence: Any = rng.bit_generator.seed_seq
    return int(sequence.entropy)


def row_keys(encoding: Encoding, X: Matrix, y: Floats) -> Any:
    """A 64-bit key for each row of [X, y]: Σ_j salt_j · bits(x_j).

    A zero adds nothing and an indicator's salt comes from its level's name. So the key is the same for
    dense and sparse rows, and whichever other levels a chunk happens to hold.
    """
    feature = encoding.feature_of_column
    salts = feature.astype(np.uint64) + np.uint64(1)
    for j, levels in encoding.levels.items():
        salts[feature == j] += pd.util.hash_array(np.array(levels, dtype=object))
    salts = pd.util.hash_array(salts) | np.uint64(1)
    keys = pd.util.hash_array(_bits(y))
    if sparse.issparse(X):
        cells = sparse.csr_array(X, dtype=float, copy=True)
        cells.sum_duplicates()
        running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(_bits(cells.data) * salts[cells.indices])])
        return keys + np.diff(running[cells.indptr])
    # Tiles follow the layout of X, and stay in the cache.
    height = min(len(y), _TILE_CELLS // 4) if X.strides[0] < X.strides[1] else max(_TILE_CELLS // len(salts), 1)
    width = _TILE_CELLS // height
    for top in range(0, len(y), height):
        for left in range(0, len(salts), width):
            rows, columns = slice(top, top + height), slice(left, left + width)
            keys[rows] += np.einsum("ij,j->i", _bits(X[rows, columns]), salts[columns])
    return keys


def label_keys(labels: Any) -> Any:
    """A 64-bit key for each label. It is the same for 1 and 1.0, since chunks may differ in type."""
    codes, distinct = pd.factorize(np.asarray(labels), use_na_sentinel=False)
    return pd.util.hash_array(np.array([_level_name(label) for label in distinct], dtype=object))[codes]


def hashed_folds(keys: Any, folds: int, seed: int) -> Ints:
    """The fold of each key. Where k divides `folds`, these modulo k are the folds for k."""
    salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    return (pd.util.hash_array(keys ^ salt) % np.uint64(folds)).astype(np.int64)


def _bits(values: Matrix) -> Any:
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)  # adding zero turns −0.0 into 0.0
    bits ^= bits >> _HALF  # round numbers differ only in their high bits, which a product would push out
    return bits
