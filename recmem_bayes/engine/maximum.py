"""Maximum likelihood for batches of count arrays."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
import sympy

from recmem_bayes.base.arrays import Bools, Floats, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.catalog import contained
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.numeric import evaluate
from recmem_bayes.engine.program import Program, program
from recmem_bayes.engine.search import TOLERANCE, Effort, Explorer, Maxima, Search, explore, unusual_g2
from recmem_bayes.engine.search import saturated_loglik as saturated_loglik
from recmem_bayes.engine.start_table import NEAR_FACE
from recmem_bayes.engine.structure import blocks, item_classes, joined, part

_MAX_NESTING = 50
_POOR_PER_TRIAL = 0.06  # the G² per trial from which points lie far enough off a curve to have a choice
_FAR_BEHIND = 0.4  # a smaller model whose log-likelihood is this much lower makes no useful start
_ON_FACES = Effort(2, 0.07, math.inf, TOLERANCE, on_faces=True, at_once=True, behind=1.5)
_EASY = 2  # with so few shared parameters, the table of starts misses only the maxima of poor fits
_FAR_LOW, _FAR_HIGH = 0.1, 0.65  # coordinates beyond these are on the way to an endless face


def maximise(programs: Sequence[Program], counts: Floats | Ints) -> list[Maxima]:
    """Each model's global maxima, for counts with the axes (data set, tree, category).

    Where one of `programs` contains another, the smaller one's fits are among its starts, so it never fits
    worse. So are those of the other models that its file names, wherever the search is in doubt.
    """
    fits = _Fits(programs, counts)
    return [fits.of(compiled, tuple(range(counts.shape[1]))) for compiled in programs]


class _Fits:
    """Maxima of some trees' counts, each found once."""

    def __init__(self, programs: Sequence[Program], counts: Floats | Ints, depth: int = 0) -> None:
        self.programs, self.counts, self.depth = programs, counts, depth
        self.wanted = {(block.program, block.trees) for each in programs for block in blocks(each)}
        self.known: dict[tuple[Program, tuple[int, ...]], Maxima] = {}

    def of(self, outer: Program, trees: tuple[int, ...]) -> Maxima:
        """The maxima of a program for these trees."""
        if (outer, trees) not in self.known:
            model, self.depth = outer.likelihood.model, self.depth + 1
            if self.depth > _MAX_NESTING:
                raise RecmemError(f"{model.name}: `contains` leads back to the model itself.")
            search = Search(outer, self.counts[:, list(trees)], TOLERANCE)
            if len(parts := blocks(outer)) > 1:
                found = [self.of(each.program, tuple(trees[tree] for tree in each.trees)) for each in parts]
                search.keep(search.rows, joined(outer, found))
            else:
                self._search_block(search, trees)
            for inner in self.programs if len(trees) == self.counts.shape[1] else ():
                if inner.likelihood.model.restricts(model) and inner != outer:
                    _start_from(search, search.rows, inner, self.of(inner, trees), {})
            self.known[outer, trees], self.depth = search.maxima, self.depth - 1
        return self.known[outer, trees]

    def _search_block(self, search: Search, trees: tuple[int, ...]) -> None:
        outer, counts = search.compiled, self.counts[:, list(trees)]
        Explorer(search, Effort.thorough(outer, helped=bool(outer.likelihood.model.contains))).run()
        if item_classes(outer):
            _start_from_classes(search, counts)
        poor = _poor(search)
        easy = outer.criteria and len(outer.code.shared) <= _EASY and not outer.has_corners
        doubtful = np.flatnonzero(poor) if easy else search.rows
        for inner, values in _contained(outer.likelihood) if len(doubtful) or len(self.programs) > 1 else ():
            if (inner, trees) in self.wanted:
                _start_from(search, search.rows, inner, self.of(inner, trees), values)
            elif len(doubtful):
                fitted = _Fits([inner], counts[doubtful], self.depth).of(inner, tuple(range(len(trees))))
                _start_from(search, doubtful, inner, fitted, values)
        _look_again(search, _poor(search) if poor.any() else poor)


def _poor(search: Search) -> Bools:
    """Where a fit is so poor that a higher maximum may hide behind it, or did not converge."""
    usual = np.maximum(unusual_g2(search.compiled), _POOR_PER_TRIAL * search.trials.sum(axis=1))
    several = len(search.compiled.code.shared) > 1
    return ~search.maxima.converged | (2 * (search.saturated - search.height) > usual) & several


def _look_again(search: Search, poor: Bools) -> None:
    """Search harder where higher maxima tend to hide: behind a poor fit, and near infinity.

    There an ROC turns sharp corners, and each way of sharing the points among its limbs is a maximum.
    """
    compiled, endless, n = search.compiled, search.compiled.endless, search.compiled.criteria
    far = np.zeros_like(poor)
    if len(endless) > 1 and endless.any():
        shared, counts = search.x[:, n:], search.counts[:, compiled.likelihood.layout.cells.ravel()]
        far |= ((shared < _FAR_LOW) & endless[:, 0] | (shared > _FAR_HIGH) & endless[:, 1]).any(axis=1)
        sparse = (counts == 0).any(axis=1) & ~poor & ~search.perfect
        if sparse.any() and n and not compiled.in_scale.any():
            Explorer(search, _ON_FACES, np.flatnonzero(sparse)).run()
        far &= sparse
    if not len(rows := np.flatnonzero(poor | far)):
        return
    # From the best point a little way inside, and with each parameter in turn at infinity.
    moved = np.repeat(search.x[rows, None], 1 + endless.sum(), axis=1)
    moved[..., :n] = compiled.at(search.x[rows], search.bias[rows]).rates[:, None]
    moved[:, 1:, n:] = np.clip(moved[:, 1:, n:], NEAR_FACE, 0.97)
    for index, (axis, face) in enumerate(np.argwhere(endless), 1):
        moved[:, index, n + axis] = abs(face - NEAR_FACE)
    repeated = np.repeat(rows, moved.shape[1])
    search.climb(repeated, moved.reshape(-1, compiled.size), np.zeros((len(repeated), n)), from_rates=True)
    starts = min(len(endless), 4)
    for chosen, effort in (
        (poor, Effort(8 * starts, 0.07, math.inf, TOLERANCE, at_once=True)),
        (far, Effort(2 * starts, 0.07, 2.0, TOLERANCE, at_once=True)),
        (poor & endless.any(), Effort(3 * starts, 0.07, math.inf, TOLERANCE, on_faces=True, at_once=True)),
    ):
        if chosen.any():
            Explorer(search, effort, np.flatnonzero(chosen)).run()


def _start_from_classes(search: Search, counts: Floats | Ints) -> None:
    """Climb from each class's fit with the lures alone: all together, and then each in the best fit.

    No table covers many classes' parameters at once, but one covers each class's.
    """
    whole, classes = search.compiled, item_classes(search.compiled)
    common = set(range(counts.shape[1])).difference(*(each.trees for each in classes))
    alone = search.x.copy()
    for each in classes:
        pair = part(whole, tuple(sorted(common.union(each.trees))))
        found = np.empty_like(alone)
        found[:, pair.axes] = explore(pair.program, pair.counts(counts), Effort.quick(pair.program)).x
        alone[:, each.own] = np.clip(found[:, each.own], 0.01, 0.99)
    search.climb(search.rows, alone, search.bias)
    # A class may be left on a minor peak, such as the plateau at infinity, by a move of the criteria.
    moved = np.tile(search.x, (len(classes), 2, 1, 1))
    for (from_own_fit, from_middle), each in zip(moved, classes, strict=True):
        from_own_fit[:, each.own], from_middle[:, each.own] = alone[:, each.own], 0.4
    rows = np.tile(search.rows, 2 * len(classes))
    search.climb(rows, moved.reshape(-1, whole.size), search.bias[rows])


def _start_from(
    search: Search, rows: Ints, inner: Program, fitted: Maxima, values: Mapping[str, sympy.Expr]
) -> None:
    """Climb from a smaller model's fits to `rows`. Our parameters are `values`, or their namesakes'."""
    useful = (fitted.loglik > search.height[rows] - _FAR_BEHIND) & ~search.perfect[rows]
    if not useful.any():
        return
    outer, rows, x, bias = search.compiled, rows[useful], fitted.x[useful], fitted.bias[useful]
    known = inner.values(x, bias)
    ours, theirs = outer.likelihood, inner.likelihood
    carried = {}
    for tree in range(len(ours.layout.trees)):
        for name in ours.model.shared:
            if isinstance(free := ours.term(name, tree), str) and free not in carried:
                expression, local = values.get(name, sympy.Symbol(name)), theirs.local(known, tree)
                usable = all(symbol.name in local for symbol in expression.free_symbols)
                carried[free] = evaluate(expression, local) if usable else np.nan
    start = np.empty((len(x), outer.size))
    if ours.shared:
        wanted = {p.name: carried.get(p.name, known.get(p.name, np.nan)) for p in ours.shared}
        start[:, outer.criteria :] = outer.coordinates.of(wanted)
    there = inner.at(x, bias)
    same = outer.criteria == inner.criteria
    start[:, : outer.criteria] = there.rates if same else outer.mean_rates(there.probabilities)
    search.climb(
        rows, start, np.clip(bias, -3, 3) if same else np.zeros((len(x), outer.criteria)), from_rates=True
    )


@lru_cache(maxsize=256)
def _contained(outer: Likelihood) -> list[tuple[Program, Mapping[str, sympy.Expr]]]:
    return [(program(inner), values) for inner, values in contained(outer)]
