"""What a likelihood predicts at given parameter values, on arrays of any shape."""

from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from recmem_bayes.base.arrays import Floats
from recmem_bayes.core.layout import OLD, Layout
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.logspace import Evaluator
from recmem_bayes.core.numeric import NEAREST_END, bisect, evaluate, inside

Values = Mapping[str, ArrayLike]
_POINTS_AT_ONCE = 4096  # where there are integrals, whose nodes take a hundred times the memory


def probabilities(likelihood: Likelihood, values: Values) -> Floats:
    """Cell probabilities with the axes (…, tree, category), given an array for each free parameter."""
    arrays = _broadcast(values, likelihood.free)
    shape = np.broadcast_shapes(*(array.shape for array in arrays.values()))
    cells = np.zeros((int(np.prod(shape)), *likelihood.layout.cells.shape))
    step = _POINTS_AT_ONCE if likelihood.has_integral else max(len(cells), 1)
    flat = {name: array.ravel() for name, array in arrays.items()}
    with np.errstate(all="ignore"):
        for rows in (slice(start, start + step) for start in range(0, len(cells), step)):
            _fill(likelihood, {name: array[rows] for name, array in flat.items()}, cells[rows])
    return np.maximum(cells, 0).reshape(*shape, *cells.shape[1:])


def _fill(likelihood: Likelihood, values: Mapping[str, Floats], cells: Floats) -> None:
    written = Evaluator(values, capped=True)
    for tree, equations in enumerate(likelihood.cells):
        for category, equation in enumerate(equations):
            cells[:, tree, category] = written(equation)
    for each in likelihood.criterion_sets:
        assert likelihood.bias is not None
        criteria = np.array([values[name] for name in each.criteria])
        along = Evaluator({**values, likelihood.bias.name: criteria}, capped=True)
        for split in each.splits:
            above, below = (
                np.broadcast_to(along(tail), criteria.shape).T for tail in (split.above, split.below)
            )
            # The difference is taken in whichever tail is the smaller.
            between = np.where(above[:, :-1] < below[:, :-1], -np.diff(above), np.diff(below))
            cells[:, split.tree, split.categories] += np.hstack([below[:, :1], between, above[:, -1:]])


def rates_above(cells: Floats) -> Floats:
    """The share of responses above each boundary between categories: the points of an ROC."""
    with np.errstate(invalid="ignore"):
        above = np.cumsum(cells[..., ::-1], axis=-1)[..., ::-1]
        return above[..., 1:] / above[..., :1]


def roc_points(layout: Layout, cells: ArrayLike, condition: str) -> tuple[Floats, Floats]:
    """The false-alarm and hit rates, (…, point), of a class of old items: at each bias level and criterion.

    `cells` are counts or probabilities that end in the axes (tree, category).
    """
    rates = rates_above(np.asarray(cells, dtype=float))
    old = [tree for tree in layout.of(OLD) if layout.trees[tree].condition == condition]
    false_alarms, hits = (
        np.concatenate(
            [rates[..., tree, : len(layout.trees[tree].categories) - 1] for tree in trees], axis=-1
        )
        for trees in (list(map(layout.lures, old)), old)
    )
    return false_alarms, hits


def curve(likelihood: Likelihood, values: Values, old: int, points: int = 101) -> tuple[Floats, Floats]:
    """False-alarm and hit rates, (…, point), along the whole ROC of the old items in tree `old`.

    The points are spread evenly over the curve, however the bias parameter is scaled. A model without
    a bias parameter has no curve, so its points are those of the rating scale.
    """
    new, form = likelihood.layout.lures(old), likelihood.model.curve
    if form:
        bias, bounds = form.bias, form.bounds
    elif likelihood.bias and not (likelihood.cells[old] or likelihood.cells[new]):
        bias, bounds = likelihood.bias.name, (likelihood.bias.low, likelihood.bias.high)
    else:
        rates = rates_above(probabilities(likelihood, values))[..., ::-1]
        rates = np.pad(rates, [*[(0, 0)] * (rates.ndim - 1), (1, 1)], constant_values=(0, 1))
        return rates[..., new, :], rates[..., old, :]
    shared = _broadcast(values, (parameter.name for parameter in likelihood.shared))
    along = {name: array[..., None] for name, array in shared.items()}
    equations = [likelihood.rate(tree) for tree in (new, old)]

    def rates_at(share: Floats) -> list[Floats]:
        share = np.clip(share, NEAREST_END, 1 - NEAREST_END)
        at = along | {bias: inside(bounds, share if likelihood.lenient else 1 - share)}
        return list(np.broadcast_arrays(*(np.clip(evaluate(rate, at), 0, 1) for rate in equations)))

    def position(share: Floats) -> Floats:
        return np.arcsin(np.sqrt(rates_at(share))).sum(axis=0)

    share = bisect(position, np.linspace(0, 1, points))
    share[..., 0], share[..., -1] = 0, 1
    false_alarms, hits = rates_at(share)
    return false_alarms, hits


def _broadcast(values: Values, names: Iterable[str]) -> dict[str, Floats]:
    wanted = list(names)
    arrays = np.broadcast_arrays(*(np.asarray(values[name], dtype=float) for name in wanted))
    return dict(zip(wanted, arrays, strict=True))
