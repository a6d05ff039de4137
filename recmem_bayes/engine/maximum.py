"""Maximum likelihood for batches of count arrays."""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
import sympy

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.catalog import contained
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.numeric import evaluate
from recmem_bayes.engine.program import Program, program
from recmem_bayes.engine.search import TOLERANCE, Effort, Explorer, Maxima, Search, unusual_g2
from recmem_bayes.engine.search import explore as climb  # noqa: F401
from recmem_bayes.engine.search import saturated_loglik as saturated_loglik
from recmem_bayes.engine.start_table import NEAR_FACE

_MAX_NESTING = 50
_POOR_PER_TRIAL = 0.06  # the G² per trial from which points lie far enough off a curve to have a choice
_FAR_BEHIND = 0.4  # a smaller model whose log-likelihood is this much lower makes no useful start


def maximise(programs: Sequence[Program], counts: Floats | Ints) -> list[Maxima]:
    """Each model's global maxima.

    The fits of the models that one contains are among its starts, so it never fits worse than they do.
    These are the ones that its file names, and those of `programs` that only add restrictions to it.
    """
    known: dict[Program, Maxima] = {}

    def best(outer: Program, depth: int = 0) -> Maxima:
        if outer not in known:
            model = outer.likelihood.model
            if depth > _MAX_NESTING:
                raise RecmemError(f"{model.name}: `contains` leads back to the model itself.")
            search = Search(outer, counts, TOLERANCE)
            Explorer(search, Effort.thorough(outer)).run()
            inner = [(other, {}) for other in programs if other.likelihood.model.restricts(model)]
            for smaller, values in (*inner, *_contained(outer.likelihood)):
                _start_from(search, smaller, best(smaller, depth + 1), values)
            _look_again(search)
            known[outer] = search.maxima
        return known[outer]

    return [best(compiled) for compiled in programs]


def _look_again(search: Search) -> None:
    """Search harder where higher maxima tend to hide: behind a poor fit, and near infinity.

    There an ROC turns sharp corners, and each way of sharing the points among its limbs is a maximum.
    """
    compiled, endless = search.compiled, search.compiled.endless
    n, several = compiled.criteria, len(endless) > 1
    usual = np.maximum(unusual_g2(compiled), _POOR_PER_TRIAL * search.trials.sum(axis=1))
    poor = ~search.maxima.converged | (2 * (search.saturated - search.height) > usual) & several
    far = ((search.x[:, n:] < 0.1) & endless[:, 0] | (search.x[:, n:] > 0.65) & endless[:, 1]).any(axis=1)
    far &= (search.counts[:, compiled.likelihood.layout.cells.ravel()] == 0).any(axis=1) & ~poor & several
    if not len(rows := np.flatnonzero((poor | far) & ~search.perfect)):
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
        (poor, Effort(8 * starts, 0.07, math.inf, TOLERANCE)),
        (far, Effort(2 * starts, 0.07, 2.0, TOLERANCE)),
        (poor & endless.any(), Effort(3 * starts, 0.07, math.inf, TOLERANCE, on_faces=True)),
    ):
        if chosen.any():
            Explorer(search, effort, np.flatnonzero(chosen)).run()


def _start_from(search: Search, inner: Program, fitted: Maxima, values: Mapping[str, sympy.Expr]) -> None:
    """Climb from a smaller model's fits. The larger one's parameters are `values`, or their namesakes'."""
    if not len(rows := np.flatnonzero((fitted.loglik > search.height - _FAR_BEHIND) & ~search.perfect)):
        return
    outer, x, bias = search.compiled, fitted.x[rows], fitted.bias[rows]
    known = inner.values(x, bias)
    ours, theirs = outer.likelihood, inner.likelihood
    carried = {}
    for tree in range(len(ours.layout.trees)):
        local = theirs.local(known, tree)
        for name in ours.model.shared:
            expression = values.get(name, sympy.Symbol(name))
            if isinstance(free := ours.term(name, tree), str) and free not in carried:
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
