"""Least squares on the simplex and on the ℓ1 ball, Q-aggregation, and best subsets on the ball.

Each is a convex combination of some points, found by one finite active-set method. X is dense, with a
candidate in each column.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import qr, solve_triangular

from sparsewise.runtime.arrays import Floats, Ints
from sparsewise.runtime.checks import check_number
from sparsewise.runtime.running import Run

_ROUNDING = 1e-13
_SHORTLIST = 1024  # points that are tried for descent before all of them are


@dataclass(frozen=True)
class ConstrainedFit:
    """Weights that meet the constraints."""

    weights: Floats
    certified: bool  # whether they are proven optimal, which fails only when time runs out


def simplex_least_squares(X: Floats, y: Floats, run: Run | None = None) -> ConstrainedFit:
    """Minimise |y − Xθ|² over θ ≥ 0 with Σθ = 1."""
    errors, origin = _reduced(X - y[:, None], np.zeros(len(y)))
    return nearest_combination(errors, origin, run=run)


def q_aggregation(X: Floats, y: Floats, run: Run | None = None) -> ConstrainedFit:
    """Minimise |y − Xθ|² + Σ θ_j |y − X_j|² over θ ≥ 0 with Σθ = 1."""
    errors, origin = _reduced(X - y[:, None], np.zeros(len(y)))
    return nearest_combination(errors, origin, costs=(errors**2).sum(axis=1), run=run)


def l1_least_squares(X: Floats, y: Floats, radius: float = 1.0, run: Run | None = None) -> ConstrainedFit:
    """Minimise |y − Xθ|² over |θ|₁ ≤ radius."""
    check_number("radius", radius, above=0)
    fit = _on_ball(*_reduced(radius * X, y), run=run)
    return ConstrainedFit(radius * fit.weights, fit.certified)


class _Node(NamedTuple):
    """The subsets that hold the `forced` columns and only `allowed` ones."""

    forced: Ints
    allowed: Ints
    bound: float  # none of them has a smaller RSS
    start: Floats


def sparse_l1_least_squares(
    X: Floats, y: Floats, size: int, radius: float = 1.0, run: Run | None = None
) -> ConstrainedFit:
    """Minimise |y − Xθ|² over |θ|₁ ≤ radius with at most `size` non-zeros, by branch and bound.

    A node's bound is its fit on the ball with no limit on size. The search can take exponential time, and
    returns its best so far when `run` expires.
    """
    check_number("size", size, at_least=1, whole=True)
    check_number("radius", radius, above=0)
    columns, y = _reduced(radius * X, y)
    p, lengths = len(columns), np.linalg.norm(columns, axis=1)

    def solve(allowed: Ints, start: Floats, run: Run | None) -> tuple[Floats, float, bool]:
        fit, weights = _on_ball(columns[allowed], y, start[allowed], run), np.zeros(p)
        weights[allowed] = fit.weights
        return weights, float(((y - weights @ columns) ** 2).sum()), fit.certified

    best, least, closed = np.zeros(p), np.inf, 0.0
    stack, rounding = [(_Node(np.arange(0), np.arange(p), -np.inf, best), 1.0)], _ROUNDING**2 * (y @ y)
    while stack:
        node, share = stack.pop()
        closed += share
        cutoff = least * (1 - _ROUNDING) - rounding
        if node.bound >= cutoff:
            continue
        weights, bound, finished = solve(node.allowed, node.start, run)
        rss = bound
        if (bound < cutoff or not finished) and np.count_nonzero(weights) > size:
            # Either a subset is the forced columns and the heaviest others, or it lacks a first of those.
            others = np.setdiff1d(np.flatnonzero(weights), node.forced)
            heaviest = others[np.argsort(-np.abs(weights[others]) * lengths[others], kind="stable")]
            chosen = np.concatenate([node.forced, heaviest])[:size]
            for i in range(len(node.forced), size):
                child = _Node(chosen[:i], node.allowed[node.allowed != chosen[i]], bound, weights)
                stack.append((child, share / (size - len(node.forced))))
            closed -= share
            weights, rss, _ = solve(chosen, weights, None)
        if rss < cutoff:
            best, least = weights, rss
        if not finished:
            return ConstrainedFit(radius * best, False)
        if run is not None:
            run.show("Searching subsets", closed)
    return ConstrainedFit(radius * best, True)


def ball_vertices(columns: Floats) -> Floats:
    """The origin and ± each row: points whose hull is the image of the unit ℓ1 ball."""
    return np.concatenate([np.zeros((1, columns.shape[1])), columns, -columns])


def nearest_combination(
    points: Floats,
    target: Floats,
    costs: Floats | None = None,
    groups: Ints | None = None,
    start: Floats | None = None,
    run: Run | None = None,
) -> ConstrainedFit:
    """Minimise |w @ points − target|² + w @ costs over w ≥ 0 that sum to one within each group.

    Each round admits the point of steepest descent and moves to the minimum on the face it joins. The
    objective falls, so no face comes twice and the method ends. Groups are numbered from 0. Of very many
    points, a round looks only at those that were steepest lately, unless none of them descends.
    """
    costs = np.zeros(len(points)) if costs is None else costs
    groups = np.zeros(len(points), dtype=np.int64) if groups is None else groups
    members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]

    def heaviest(values: Floats) -> Ints:
        return np.array([group[values[group].argmax()] for group in members])

    def edges_to(some: Ints, anchors: Ints) -> tuple[Floats, Floats]:
        """The change in position and in cost as weight moves to each of some points from its group's anchor."""
        origins = anchors[groups[some]]
        return points[some] - points[origins], costs[some] - costs[origins]

    def steepest(some: Ints, anchors: Ints, residual: Floats) -> tuple[Ints, bool]:
        """Some points, steepest first, and whether weight that moves to the first would lower the objective."""
        edges, extra = edges_to(some, anchors)
        lengths, slopes = np.sqrt(np.einsum("ij,ij->i", edges, edges)), 2 * (edges @ residual) + extra
        descends = (weights[some] == 0) & (slopes < -_ROUNDING * lengths * np.linalg.norm(residual))
        order = np.lexsort((slopes / np.maximum(lengths, 1e-150), ~descends))
        return some[order], bool(descends.any())

    weights = np.zeros(len(points)) if start is None else start.copy()
    if start is None:
        weights[heaviest(-((points - target) ** 2).sum(axis=1) - costs)] = 1
    face, seen, everything = weights > 0, set(), np.arange(len(points))
    shortlist = everything
    while run is None or not run.expired:
        # A group's heaviest point takes up the slack, and the others are measured from it.
        anchors = heaviest(weights)
        free = np.setdiff1d(np.flatnonzero(face), anchors, assume_unique=True)
        edges, extra = edges_to(free, anchors)
        residual = points[anchors].sum(axis=0) - target + weights[free] @ edges
        if len(free):
            step, direction = _newton_step(edges, extra, residual), np.zeros(len(points))
            direction[free], direction[anchors] = step, -np.bincount(groups[free], step, len(anchors))
            blocked = np.flatnonzero(weights + direction < 0)
            if len(blocked):
                reach = weights[blocked] / -direction[blocked]
                weights = np.maximum(weights + reach.min() * direction, 0)
                weights[blocked[reach.argmin()]] = 0
                weights /= np.bincount(groups, weights)[groups]
                face = weights > 0
                continue
            weights += direction
            residual += step @ edges
        face = weights > 0
        key = np.flatnonzero(face).tobytes()
        ranked, descends = steepest(shortlist, anchors, residual)
        if not descends and len(shortlist) < len(points):
            ranked, descends = steepest(everything, anchors, residual)
        if not descends or key in seen:  # only rounding can bring a face back
            return ConstrainedFit(weights, True)
        seen.add(key)
        face[ranked[0]], shortlist = True, np.sort(ranked[:_SHORTLIST])
    return ConstrainedFit(weights, False)


def _newton_step(edges: Floats, costs: Floats, residual: Floats) -> Floats:
    """The t that minimises |residual + t @ edges|² + t @ costs.

    A ridge at the level of rounding makes the step along a flat direction huge instead of undefined, so that
    it runs to the boundary and a dependent point leaves.
    """
    k, d = edges.shape
    lengths = np.maximum(np.linalg.norm(edges, axis=1), 1e-100)
    system = np.zeros((d + k, k + 1))
    system[:d, :k], system[:d, k], system[d:, :k] = edges.T / lengths, residual, _ROUNDING * np.eye(k)
    upper = qr(system, mode="r", check_finite=False)[0][:k]
    pull = upper[:, k] + solve_triangular(upper[:, :k], costs / (2 * lengths), trans="T", check_finite=False)
    return -solve_triangular(upper[:, :k], pull, check_finite=False) / lengths


def _on_ball(columns: Floats, y: Floats, start: Floats | None = None, run: Run | None = None) -> ConstrainedFit:
    if start is not None:
        start = np.maximum(np.concatenate([[1 - np.abs(start).sum()], start, -start]), 0)
    fit = nearest_combination(ball_vertices(columns), y, start=start, run=run)
    positive, negative = fit.weights[1:].reshape(2, -1)
    return ConstrainedFit(positive - negative, fit.certified)


def _reduced(X: Floats, y: Floats) -> tuple[Floats, Floats]:
    """X's columns as rows, and y, with the same solutions, entries near one and at most p + 1 dimensions."""
    both = np.column_stack([X, y]).astype(float, copy=False)
    if both.shape[1] < 2 or not np.isfinite(both).all():
        raise ValueError("There must be at least one candidate, and the candidates and y must be finite.")
    both /= np.abs(both).max(initial=0) or 1.0
    if len(both) > both.shape[1]:
        both = qr(both, mode="raw", check_finite=False)[1]
    return np.ascontiguousarray(both[:, :-1].T), both[:, -1]
