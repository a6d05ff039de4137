"""Taking the criteria out of the Fisher information, where each split is a whole tree.

Each function returns the log determinant of the criteria's block, and rows v over the shared parameters,
whose Σ v vᵀ is the Schur complement of that block.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import sympy

from recmem_bayes.core.fisher.groups import ROUNDING, reshaped, set_groups, take
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.logspace import Array
from recmem_bayes.core.tails import both_tails

if TYPE_CHECKING:
    from recmem_bayes.core.fisher.point import LikelihoodAt


class Rows(NamedTuple):
    """An array with the axes (parameter, row, …). A symbolic array does not know its `length` in rows."""

    array: Array
    length: int


class Eliminated(NamedTuple):
    """The log determinant of each set's block, (set, …), and the rows that remain."""

    log_dets: Array
    rows: list[Rows]


class _Slopes(NamedTuple):
    """The weighted derivatives of a group's rates, each with the axes (set, criterion, …).

    Attributes:
        log_scale: The unit of `by_criterion`.
        by_criterion: For each split, x: the derivative by the criterion.
        by_shared: For each shared parameter and split, y: the derivative by that parameter, or None for zero.
    """

    log_scale: Array
    by_criterion: list[Array]
    by_shared: list[list[Array | None]]


def eliminate_levels(point: LikelihoodAt, at: int, log_shares: Array) -> Eliminated:
    """Sets of one criterion. With each rate r weighted by sqrt(q / (r·(1 − r))), a set gives the factor
    d = Σ x², and for each pair of its trees the row v = (x·y′ − x′·y) / sqrt(d)."""
    xp, group = point.backend.xp, set_groups(point.likelihood)[at]
    log_weights = [
        0.5 * (take(log_shares, trees)[:, None] - above - below)
        for trees, (above, below) in zip(group.trees.T, point.log_tails[at], strict=True)
    ]
    scale, x, y = _slopes(point, at, log_weights)
    d = sum(slope**2 for slope in x)
    rows = [
        xp.stack([_crossed(point, x, column, [(s, t, 1 / xp.sqrt(d))]) for column in y])[:, :, 0]
        for s, t in itertools.combinations(range(len(x)), 2)
        if y
    ]
    return Eliminated((2 * scale + xp.log(d)).sum(axis=1), [Rows(part, len(group.trees)) for part in rows])


def eliminate_scale(point: LikelihoodAt, at: int, log_shares: Array, with_rows: bool = True) -> Eliminated:
    """Sets of several criteria. Each moves only the cells on either side of it, so their block is
    tridiagonal.

    Each criterion is first eliminated alone, as in `eliminate_levels`, which takes the best-informed tree's
    share out of the shared parameters' columns with no subtraction. The rows are what then remains of those
    columns after their regression on all the criteria.
    """
    xp, group = point.backend.xp, set_groups(point.likelihood)[at]
    log_shares = reshaped(take(log_shares, group.trees.ravel()), 1, (*group.trees.shape, 1))
    of_cells = 0.5 * (log_shares - point.log_pieces[at])
    of_criteria = point.backend.largest([of_cells[:, :, :-1], of_cells[:, :, 1:]])
    lower, upper = xp.exp(of_cells[:, :, :-1] - of_criteria), xp.exp(of_cells[:, :, 1:] - of_criteria)
    places = range(group.trees.shape[1])
    scale, x, y = _slopes(point, at, [of_criteria[:, place] for place in places])
    slopes = xp.stack(x, axis=1)
    left, right = lower * slopes, upper * slopes
    beside = -(right[:, :, :-1] * left[:, :, 1:]).sum(axis=1)
    pivots, ratios = _factor(point, (left**2).sum(axis=1), (right**2).sum(axis=1), beside, group.size)
    log_dets = 2 * scale.sum(axis=1) + sum(xp.log(pivot) for pivot in pivots)
    if not with_rows or not y:
        return Eliminated(log_dets, [])

    d = sum(slope**2 for slope in x)
    others = [[(s, t, x[s] / d) for s in places if s != t] for t in places]
    reduced = xp.stack([xp.stack([_crossed(point, x, k, pairs) for pairs in others], axis=1) for k in y])

    def on_cells(moves: Array) -> Array:
        edge = xp.zeros_like(moves[:, :, :, :1])
        gained, lost = [edge, upper * moves], [lower * moves, edge]
        return xp.concatenate(gained, axis=3) - xp.concatenate(lost, axis=3)

    rows = on_cells(reduced)
    products = (right * rows[:, :, :, 1:] - left * rows[:, :, :, :-1]).sum(axis=2)
    coefficients = xp.stack(_solve(pivots, ratios, products), axis=2)
    residuals = on_cells(reduced - slopes * coefficients[:, :, None])
    length = group.trees.size * (group.size + 1)
    return Eliminated(log_dets, [Rows(reshaped(residuals, 4, (len(y), length)), length)])


def _factor(
    point: LikelihoodAt, below: Array, above: Array, beside: Array, size: int
) -> tuple[list[Array], list[Array]]:
    """D and the subdiagonal of L in L·D·Lᵀ, for a tridiagonal matrix whose diagonal has a part from the cells
    `below` each criterion, and one from those `above`.

    Elimination takes only from the first part, and leaves at least its rounding error. So where two criteria
    all but meet, the digits that are lost there do not spoil the later pivots.
    """
    pivots, ratios = [below[:, 0] + above[:, 0]], []
    for i in range(size - 1):
        ratios.append(beside[:, i] / pivots[i])
        remainder = below[:, i + 1] - ratios[i] * beside[:, i]
        pivots.append(point.backend.xp.maximum(remainder, ROUNDING * below[:, i + 1]) + above[:, i + 1])
    return pivots, ratios


def _solve(pivots: Sequence[Array], ratios: Sequence[Array], sides: Array) -> list[Array]:
    """The solutions for right-hand `sides` with the axes (parameter, set, criterion, …), by criterion."""
    forward = [sides[:, :, 0]]
    for i, ratio in enumerate(ratios):
        forward.append(sides[:, :, i + 1] - ratio * forward[i])
    backward = [forward[-1] / pivots[-1]]
    for i in reversed(range(len(ratios))):
        backward.append(forward[i] / pivots[i] - ratios[i] * backward[-1])
    return backward[::-1]


def _slopes(point: LikelihoodAt, at: int, log_weights: Sequence[Array]) -> _Slopes:
    backend, width = point.backend, 1 + len(point.likelihood.shared)
    flat = backend.evaluate(
        _rate_derivatives(point.likelihood, at), point.values(set_groups(point.likelihood)[at])
    )
    splits = [(flat[width * i : width * (i + 1)], weight) for i, weight in enumerate(log_weights)]
    scale = backend.largest(row[0].exponent + weight for row, weight in splits if not row[0].is_zero)
    x = [
        backend.xp.zeros_like(w) if row[0].is_zero else backend.plain(row[0], w - scale) for row, w in splits
    ]
    y = [[None if row[k].is_zero else backend.plain(row[k], w) for row, w in splits] for k in range(1, width)]
    return _Slopes(scale, x, y)


def _crossed(
    point: LikelihoodAt,
    x: Sequence[Array],
    y: Sequence[Array | None],
    pairs: Sequence[tuple[int, int, Array]],
) -> Array:
    """Σ weight · (x[s]·y[t] − x[t]·y[s]) over the (s, t, weight), without the terms that are zero."""
    terms = [weight * x[s] * y[t] for s, t, weight in pairs if y[t] is not None]
    terms += [-weight * x[t] * y[s] for s, t, weight in pairs if y[s] is not None]
    return sum(terms[1:], terms[0]) if terms else point.backend.xp.zeros_like(x[0])


@lru_cache(maxsize=256)
def _rate_derivatives(likelihood: Likelihood, at: int) -> tuple[sympy.Expr, ...]:
    """Split by split, the derivatives of a group's rates by the criterion and by each shared parameter."""
    assert likelihood.bias is not None
    symbols = [sympy.Symbol(parameter.name) for parameter in (likelihood.bias, *likelihood.shared)]
    return tuple(
        both_tails(above.diff(symbol), (), symbols[0])[0]
        for above, _ in set_groups(likelihood)[at].rates
        for symbol in symbols
    )
