"""What follows from one person's draws: predicted counts, log-likelihoods, and the measures papers report."""

from collections.abc import Mapping

import numpy as np

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.bayes.model.coordinates import UnconstrainingMap
from recmem_bayes.core.design import OLD
from recmem_bayes.core.fisher import log_probabilities, set_groups
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.measures import area, roc_measures
from recmem_bayes.core.numeric import evaluate
from recmem_bayes.core.predictions import curve, roc_points

MEASURES = ("d_prime", "d_a", "z_slope", "auc")
_POSITIONS = np.linspace(-8, 8, 49)[:, None]


def predicted(
    likelihood: Likelihood, values: Mapping[str, Floats], counts: Ints, rng: np.random.Generator
) -> dict[str, Floats]:
    """For each draw: `counts` like the person's, each tree's `loglik`, and the measures by condition.

    Whatever depends on a missing parameter is missing.
    """
    log_cells = log_probabilities(likelihood, values)
    cells, trials = np.exp(log_cells), counts.sum(axis=1)
    known = np.isfinite(cells).all(axis=-1, keepdims=True)
    chances = np.where(known, cells, 1)
    replicas = rng.multinomial(trials, chances / chances.sum(axis=-1, keepdims=True))
    # Counts are floats, so that they can be missing; single precision holds all but huge ones exactly.
    kind = np.float32 if trials.max() < 2**24 else np.float64
    found = {
        "counts": np.where(known | (trials == 0)[:, None], replicas, np.nan).astype(kind),
        "loglik": np.where(counts > 0, counts * log_cells, 0).sum(axis=-1),
    }
    return found | measures(likelihood, values, cells) if likelihood.layout.is_roc else found


def measures(likelihood: Likelihood, values: Mapping[str, Floats], cells: Floats) -> dict[str, Floats]:
    """Each measure, with a last axis of conditions.

    `auc` is the area under the model's whole curve. The others are those of its predicted points.
    """
    layout, found = likelihood.layout, []
    for condition in layout.conditions:
        old = next(tree for tree in layout.of(OLD) if layout.trees[tree].condition == condition)
        area_under_curve = _area_under_curve(likelihood, values, old)
        found.append(roc_measures(*roc_points(layout, cells, condition)) | {"auc": area_under_curve})
    return {name: np.stack([each[name] for each in found], axis=-1) for name in MEASURES}


def _area_under_curve(likelihood: Likelihood, values: Mapping[str, Floats], old: int) -> Floats:
    """By the trapezoid rule, with Richardson's correction where the curve is smooth."""
    if likelihood.bias is None or likelihood.cells[old]:
        return area(*curve(likelihood, values, old))
    shape = np.shape(values[likelihood.free[0]])
    shared = {parameter.name: np.ravel(values[parameter.name]) for parameter in likelihood.shared}
    group = next(group for group in set_groups(likelihood) if old in group.trees)
    with np.errstate(all="ignore"):
        at = shared | {
            likelihood.bias.name: UnconstrainingMap(likelihood).criteria(group, shared, _POSITIONS)[0]
        }
    blank = np.zeros((len(_POSITIONS), int(np.prod(shape))))
    rates = [evaluate(likelihood.rate(tree), at) + blank for tree in (likelihood.layout.lures(old), old)]

    def trapezoids(step: int) -> Floats:
        x, y = (np.pad(rate[::-step], [(1, 1), (0, 0)], constant_values=(0, 1)) for rate in rates)
        return np.trapezoid(y, x, axis=0)

    return np.minimum((4 * trapezoids(1) - trapezoids(2)) / 3, 1).reshape(shape)
