"""The Fisher determinant.

I = JᵀJ, where J has a row sqrt(q / p) · ∂p for each cell, p is the cell's probability and q its tree's share
of all trials. I itself is never formed, because that would square the condition number. Where they can be,
the criteria's columns are eliminated first, which leaves rows v over the shared parameters, and those are
orthogonalised:

    det I = det(criteria's block) · det(Σ v vᵀ)
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import sympy

from recmem_bayes.core.fisher.elimination import Rows, eliminate_levels, eliminate_scale
from recmem_bayes.core.fisher.groups import NEVER, SetGroup, cell_sources, reshaped, set_groups, written
from recmem_bayes.core.integral import LEAST_PROBABILITY
from recmem_bayes.core.logspace import Array

if TYPE_CHECKING:
    from recmem_bayes.core.fisher.point import LikelihoodAt

_TINY = 1e-300


def log_det(point: LikelihoodAt, trials: Array) -> Array:
    """log det I of one trial, given the `trials` with the axes (tree, …)."""
    likelihood, log_shares = point.likelihood, _log_shares(point, trials)
    groups = set_groups(likelihood)
    if not all(group.has_whole_trees for group in groups):
        return _log_gram(point, [_all_rows(point, log_shares)], len(likelihood.free))
    parts = [
        (eliminate_levels if group.size == 1 else eliminate_scale)(point, at, log_shares)
        for at, group in enumerate(groups)
    ]
    total = sum(part.log_dets.sum(axis=0) for part in parts)
    if not likelihood.shared:
        return total
    rows = [each for part in parts for each in part.rows]
    rows += [_written_rows(point, log_shares)] if any(likelihood.cells) else []
    return total + _log_gram(point, rows, len(likelihood.shared))


def log_det_of_scales(point: LikelihoodAt, trials: Array) -> Array:
    """The log determinant of each set's own block of I, as if each split were a tree, with the axes (set,
    …)."""
    log_shares, groups = _log_shares(point, trials), range(len(set_groups(point.likelihood)))
    return point.backend.xp.concatenate(
        [eliminate_scale(point, at, log_shares, with_rows=False).log_dets for at in groups]
    )


def _log_shares(point: LikelihoodAt, trials: Array) -> Array:
    xp, shares = point.backend.xp, trials / trials.sum(axis=0)
    return xp.where(shares > 0, xp.log(xp.maximum(shares, _TINY)), NEVER)


def _written_rows(point: LikelihoodAt, log_shares: Array) -> Rows:
    """The rows of J for the cells that are written out, which have only shared parameters."""
    likelihood, backend = point.likelihood, point.backend
    trees = [tree for tree, cells in enumerate(likelihood.cells) for _ in cells]
    weights = [0.5 * (log_shares[tree] - log) for tree, log in zip(trees, point.log_written, strict=True)]
    wanted = [
        _derivative(cell, parameter.name) for parameter in likelihood.shared for cell in written(likelihood)
    ]
    entries = [
        point.blank if slope.is_zero else backend.plain(slope, weight)
        for slope, weight in zip(
            backend.evaluate(wanted, point.shared), weights * len(likelihood.shared), strict=True
        )
    ]
    return Rows(reshaped(backend.xp.stack(entries), 1, (len(likelihood.shared), len(trees))), len(trees))


def _all_rows(point: LikelihoodAt, log_shares: Array) -> Rows:
    """All of J, for trees that several splits add up to."""
    likelihood, backend, xp = point.likelihood, point.backend, point.backend.xp
    assert likelihood.bias is not None
    groups, sources, cells = set_groups(likelihood), cell_sources(likelihood), written(likelihood)
    names = [parameter.name for parameter in likelihood.shared]
    above = [_plain_slopes(point, group, 0, [likelihood.bias.name, *names], group.size) for group in groups]
    below = [_plain_slopes(point, group, 1, names, 1) for group in groups]

    def padded(slopes: Array, before: bool) -> Array:
        edge = xp.zeros_like(slopes[:, :, :1])
        return xp.concatenate([edge, slopes] if before else [slopes, edge], axis=2)

    columns: list[Array] = []
    for k, name in enumerate(names):
        pieces = [
            xp.concatenate([low[k], up[k + 1] - padded(up[k + 1], before=False)[:, :, 1:]], axis=2)
            for up, low in zip(above, below, strict=True)
        ]
        own = backend.evaluate([_derivative(cell, name) for cell in cells], point.shared)
        columns.append(sum(point.by_cell(pieces, [point.blank + backend.plain(slope) for slope in own], 0.0)))
    from_lower, from_upper = (
        sum(point.by_cell([padded(up[0], before) for up in above], [point.blank] * len(cells), 0.0))
        for before in (True, False)
    )
    for at in range(len(likelihood.criteria)):
        is_above, is_below = (point.constant(1.0 * (side == at)) for side in (sources.lower, sources.upper))
        columns.append(is_above * from_lower - is_below * from_upper)
    log_weights = 0.5 * (log_shares[:, None] - xp.maximum(point.log_cells, math.log(LEAST_PROBABILITY)))
    count = likelihood.layout.cells.size
    return Rows(xp.stack(columns) * xp.exp(reshaped(log_weights, 2, (count,))), count)


def _plain_slopes(
    point: LikelihoodAt, group: SetGroup, side: int, names: Sequence[str], criteria: int
) -> list[Array]:
    """For each name, the derivative of the tails on one side of the first so many criteria: (set, split,
    criterion, …)."""
    backend, bias = point.backend, point.likelihood.bias
    assert bias is not None
    values = point.values(group._replace(size=criteria))
    slopes = iter(
        backend.evaluate([_derivative(tails[side], name) for name in names for tails in group.rates], values)
    )
    blank = backend.xp.zeros_like(values[bias.name])
    return [
        backend.xp.stack([blank + backend.plain(next(slopes)) for _ in group.rates], axis=1) for _ in names
    ]


@lru_cache(maxsize=8192)
def _derivative(expression: sympy.Expr, name: str) -> sympy.Expr:
    return expression.diff(sympy.Symbol(name))


def _log_gram(point: LikelihoodAt, parts: Sequence[Rows], parameters: int) -> Array:
    """log det(Σ v vᵀ) over the rows v.

    Householder reflections move each column onto its largest row, which is then set aside. So a row hundreds
    of orders of magnitude below the others keeps its own precision.
    """
    xp, total = point.backend.xp, 0.0
    columns = xp.concatenate([part.array for part in parts], axis=1)
    tie_break = point.constant(1 + 1e-9 * np.arange(sum(part.length for part in parts)))
    for remaining in reversed(range(parameters)):
        size = point.backend.stop_gradient(abs(columns[0]) * tie_break)
        top = xp.maximum(size.max(axis=0), _TINY)
        x = columns[0] / top
        square = (x**2).sum(axis=0)
        total = total + 2 * xp.log(top) + xp.log(square)
        if remaining:
            lead, rest = size >= top, columns[1:]
            mirror = xp.where(lead, x + xp.sign(x) * xp.sqrt(square), x)
            along = (mirror * rest).sum(axis=1) / xp.maximum((mirror * x).sum(axis=0), 0.5)
            columns = xp.where(lead, 0, rest - x * along[:, None])
    return total
