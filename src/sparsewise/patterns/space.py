"""The candidates that patterns are made of, and their inner products in the form that kernels read."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sparsewise.problem.design import DenseDesign, Design
from sparsewise.problem.prepare import Problem
from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.compiled import inlined

# A column adds rank if more than this share of its squared length lies outside the others.
RANK_TOLERANCE = 1e-10
_MAX_GRAM_COLUMNS = 2800  # 64 MB
_CHEAP_GRAM_FLOPS = 3e8
_MAX_KNOWN = 40


class Columns(NamedTuple):
    """Inner products as data: ⟨i, j⟩ = gram[i, j] + Σ_r w_r dense[i, r] dense[j, r] + sparse_i · sparse_j.

    Parts that a design does not need are empty. The weights w are `base`, less what a dense background
    with eigenvalues `spectrum` explains. y is `dense_y` in the dense part, and `xty` and `yty` hold the rest.
    """

    starts: Ints  # group g is made of the columns members[starts[g]:starts[g + 1]]
    members: Ints
    xty: Floats
    yty: float
    gram: Floats = np.empty((0, 0))
    dense: Floats = np.empty((0, 0))
    base: Floats = np.empty(0)
    spectrum: Floats = np.empty(0)
    dense_y: Floats = np.empty(0)
    indptr: Ints = np.empty(0, np.int64)
    indices: Any = np.empty(0, np.int32)
    data: Floats = np.empty(0)
    sparse_rows: int = 0
    # With no Gram matrix, a few of its columns may still be known: ⟨i, j⟩ = known[j, slots[i]] if slots[i] ≥ 0.
    known: Floats = np.empty((0, 0))
    slots: Ints = np.empty(0, np.int64)


@inlined
def dot(a: Floats, b: Floats, length: int) -> float:
    total = 0.0
    for r in range(length):
        total += a[r] * b[r]
    return total


@inlined
def inner_products(
    columns: Columns, weights: Floats, j: int, others: Ints, count: int, out: Floats, scratch: Floats
) -> float:
    """Write ⟨j, others[i]⟩ to out[i] for i < count, and return ⟨j, y⟩."""
    if len(columns.gram):
        row = columns.gram[j]
        for i in range(count):
            out[i] = row[np.uint64(others[i])]
        return columns.xty[j]
    width, row = len(weights), columns.dense[j]
    for r in range(width):
        scratch[r] = weights[r] * row[r]
    for i in range(count):
        other = others[i]
        if len(columns.slots) and columns.slots[other] >= 0:
            out[i] = columns.known[j, columns.slots[other]]
        elif len(columns.slots) and columns.slots[j] >= 0:
            out[i] = columns.known[other, columns.slots[j]]
        else:
            out[i] = dot(scratch, columns.dense[other], width)
    if columns.sparse_rows:
        spread = scratch[width:]  # all zero between calls
        for at in range(columns.indptr[j], columns.indptr[j + 1]):
            spread[columns.indices[at]] = columns.data[at]
        for i in range(count):
            total = 0.0
            for at in range(columns.indptr[others[i]], columns.indptr[others[i] + 1]):
                total += columns.data[np.uint64(at)] * spread[np.uint32(columns.indices[np.uint64(at)])]
            out[i] += total
        for at in range(columns.indptr[j], columns.indptr[j + 1]):
            spread[columns.indices[at]] = 0.0
    return columns.xty[j] + dot(scratch, columns.dense_y, width)


@dataclass
class Space:
    """A problem's groups of columns, numbered from zero. A pattern is an array of those numbers."""

    problem: Problem
    group_of: Ints  # for each working column
    starts: Ints
    members: Ints
    neighbours: dict[int, tuple[Ints, Floats]] = field(default_factory=dict)  # filled as chains ask

    @classmethod
    def of(cls, problem: Problem, every_column: bool = False) -> "Space":
        """Least squares needs a basis of each group, so columns that repeat their own group are left out."""
        group_of = pd.factorize(problem.group_of)[0].astype(np.int64)
        members = np.argsort(group_of, kind="stable")
        widths = np.bincount(group_of)
        if not every_column and len(widths) < len(members):
            ends = np.cumsum(widths)
            keep = np.ones(len(members), dtype=bool)
            for g in np.flatnonzero(widths > 1):
                at = slice(ends[g] - widths[g], ends[g])
                keep[at] = _independent(problem.design.gram(members[at]))
            members = members[keep]
            widths = np.bincount(group_of[members])
        return cls(problem, group_of, np.concatenate([[0], np.cumsum(widths)]), members)

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def widths(self) -> Ints:
        return np.diff(self.starts)

    @property
    def grouped(self) -> bool:
        return len(self.group_of) > self.size

    @property
    def max_rank(self) -> int:
        return int(min(len(self.members), self.problem.dof, self.problem.design.shape[0]))

    @cached_property
    def columns(self) -> Columns:
        rows, p = self.problem.design.shape
        cheap = p * p * rows <= _CHEAP_GRAM_FLOPS or (p <= rows and p <= _MAX_GRAM_COLUMNS // 2)
        design = self.problem.design
        if cheap:
            return self._with_only_y(design)._replace(gram=design.gram())
        room = min(_MAX_KNOWN, rows // 16) if isinstance(design, DenseDesign) else 0
        return self.columns_without_gram(design)._replace(known=np.empty((p, room)), slots=np.full(p * (room > 0), -1))

    def remember(self, which: Ints, products: Floats) -> None:
        """Keep Xᵀ X[:, which] while there is room: chains need these products at nearly every step."""
        known, slots = self.columns.known, self.columns.slots
        first = int(slots.max(initial=-1)) + 1
        count = min(len(which), known.shape[1] - first)
        if count:
            known[:, first : first + count], slots[which[:count]] = products[:, :count], first + np.arange(count)

    def columns_without_gram(self, design: Design) -> Columns:
        """The same groups on `design`, whose inner products are computed as they are needed."""
        columns = self._with_only_y(design)
        if isinstance(design, DenseDesign):
            dense, sign = design.columns, 1.0
        else:
            dense, sign, stored = np.ascontiguousarray(design.loadings), -1.0, design.stored
            indptr, indices = stored.indptr.astype(np.int64), stored.indices.astype(np.int32, copy=False)
            columns = columns._replace(indptr=indptr, indices=indices, data=stored.data, sparse_rows=design.shape[0])
        zeros = np.zeros(dense.shape[1])
        return columns._replace(dense=dense, base=zeros + sign, spectrum=zeros, dense_y=zeros)

    def _with_only_y(self, design: Design) -> Columns:
        xty = self.problem.xty if design is self.problem.design else design.transpose_dot(self.problem.y)
        return Columns(self.starts, self.members, xty, 1.0)

    def columns_of(self, pattern: Ints) -> Ints:
        if not self.grouped:
            return self.members[pattern]
        widths = self.widths[pattern]
        first = np.repeat(self.starts[pattern] - (np.cumsum(widths) - widths), widths)
        return self.members[first + np.arange(widths.sum())]

    def by_group(self, values: Floats, combine: np.ufunc = np.add) -> Floats:
        """Combine values along the first axis, from one per working column to one per group."""
        return combine.reduceat(values[self.members], self.starts[:-1]) if self.grouped else values

    def augmented_gram(self, which: Ints) -> Floats:
        """The inner products among some columns and, last, y."""
        gram = self.columns.gram
        result = np.ones((len(which) + 1, len(which) + 1))
        result[:-1, :-1] = gram[which][:, which] if len(gram) else self.problem.design.gram(which)
        result[-1, :-1] = result[:-1, -1] = self.columns.xty[which]
        return result

    def gram_dot(self, which: Ints, coefs: Floats) -> Floats:
        """Xᵀ X[:, which] @ coefs."""
        gram, design = self.columns.gram, self.problem.design
        return gram[which].T @ coefs if len(gram) else design.transpose_dot(design.take(which).T @ coefs)


def _independent(gram: Floats) -> Any:
    """Which columns add rank to those after them. So a category's first level is its baseline."""
    width = len(gram)
    lower, keep = np.zeros((width, width)), np.zeros(width, dtype=bool)
    for j in reversed(range(width)):
        rest = gram[: j + 1, j] - lower[: j + 1, j + 1 :] @ lower[j, j + 1 :]
        keep[j] = rest[j] > RANK_TOLERANCE
        if keep[j]:
            lower[: j + 1, j] = rest / np.sqrt(rest[j])
    return keep
