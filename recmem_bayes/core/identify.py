"""Whether a design can tell a likelihood's parameter values apart, and which responses it rules out."""

from functools import lru_cache

import numpy as np

from recmem_bayes.base.arrays import Bools, Floats, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.parameters import usual_values
from recmem_bayes.core.predictions import probabilities

_POINTS = 12
_STEP = 1e-5  # of the central differences, whose error is then about 1e-10
_LEAST_SLOPE = 1e-3  # a column of the Jacobian is not scaled up by more than 1 / this
_LEAST_SINGULAR_VALUE = 1e-6  # well above the error of the differences and of any quadrature


@lru_cache(maxsize=1024)
def why_unidentified(likelihood: Likelihood, has_trials: tuple[bool, ...]) -> str:
    """The reason that the trees with trials cannot identify the free parameters, or "" if they can.

    Identified means that the cells' Jacobian, and so the Fisher information, has full rank at some usual
    point.
    """
    layout, name, size = likelihood.layout, likelihood.model.name, len(likelihood.free)
    rates = int((layout.cells.sum(axis=1) - 1) @ has_trials)
    opening = f"This design ({layout}) cannot identify {name}"
    if size > rates:
        return f"{opening}: it has {size} parameters, and the data have {rates} free response rates."
    if size == 0:
        return f"The restrictions leave {name} no free parameter."
    points = usual_values(likelihood.parameters, _POINTS)
    loose = np.ones(size, dtype=bool)
    for point in np.array([points[each] for each in likelihood.free]).T:
        slopes = _jacobian(likelihood, point)[:, list(has_trials)].reshape(size, -1)
        scaled = slopes / np.maximum(np.linalg.norm(slopes, axis=1, keepdims=True), _LEAST_SLOPE)
        directions, singular, _ = np.linalg.svd(scaled, full_matrices=False)
        if singular[-1] > _LEAST_SINGULAR_VALUE:
            return ""
        here = (directions[:, singular <= _LEAST_SINGULAR_VALUE] ** 2).sum(axis=1) > _LEAST_SINGULAR_VALUE
        loose = here if here.sum() < loose.sum() else loose
    return f"{opening}: the data do not determine {', '.join(np.array(likelihood.free)[loose])}."


def require_possible(likelihood: Likelihood, counts: Ints, ids: tuple[str, ...] = ()) -> None:
    """Refuse responses to which the model gives no probability at all. `counts` end in the axes (tree,
    category)."""
    if len(clashes := np.argwhere(impossible_cells(likelihood) & (counts > 0))):
        *person, at, category = clashes[0]
        tree, who = likelihood.layout.trees[at], f", but person {ids[person[0]]} gave it" if ids else ""
        raise RecmemError(
            f"{likelihood.model.name} rules out the response {tree.categories[category]!r} to {tree.label} "
            f"trials{who}."
        )


@lru_cache(maxsize=256)
def impossible_cells(likelihood: Likelihood) -> Bools:
    """The cells whose probability is zero whatever the parameters are."""
    cells = probabilities(likelihood, usual_values(likelihood.parameters, _POINTS))
    return ~(cells.reshape(-1, *likelihood.layout.cells.shape).max(axis=0) > 0)


def _jacobian(likelihood: Likelihood, point: Floats) -> Floats:
    """The slopes of the roots of the cell probabilities, with the axes (parameter, tree, category)."""
    moved = point + _STEP * np.multiply.outer([1, -1], np.eye(len(point)))
    up, down = np.sqrt(
        probabilities(likelihood, dict(zip(likelihood.free, np.moveaxis(moved, -1, 0), strict=True)))
    )
    return np.nan_to_num(up - down) / (2 * _STEP)
