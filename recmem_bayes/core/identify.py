"""Whether a design can tell a likelihood's parameter values apart, and which responses it rules out."""

from collections.abc import Iterator, Mapping
from functools import lru_cache

import numpy as np
import sympy

from recmem_bayes.base.arrays import Bools, Floats, Ints, stream
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.likelihood import CriterionSet, Likelihood
from recmem_bayes.core.logspace import Evaluator
from recmem_bayes.core.numeric import bisect, inside
from recmem_bayes.core.parameters import usual_values
from recmem_bayes.core.predictions import probabilities

_POINTS = 12
_STEP = 1e-5  # of the central differences, whose error is then about 1e-10
_SHARE_STEP = 1e-3
_USUAL_SHARE = 0.3  # of the responses, which a criterion passes in moving by one standard deviation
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
    loose = np.ones(size, dtype=bool)
    for point, steps in _trial_points(likelihood):
        slopes = _jacobian(likelihood, point, steps)[:, list(has_trials)].reshape(size, -1)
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
    possible = np.zeros_like(likelihood.layout.cells)
    for point, _ in _trial_points(likelihood):
        possible |= probabilities(likelihood, dict(zip(likelihood.free, point, strict=True))) > 0
        if (possible == likelihood.layout.cells).all():
            break
    return ~possible


def _trial_points(likelihood: Likelihood) -> Iterator[tuple[Floats, Floats]]:
    """Values of the free parameters, each with the size of a usual change in them.

    Criteria are first put where they are on the usual scale of strength. For a model on any other scale, they
    are then put where they divide the responses evenly.
    """
    values = usual_values(likelihood.parameters, _POINTS)
    sizes = {name: np.ones(_POINTS) for name in values}
    yield from zip(*(_rows(likelihood, table) for table in (values, sizes)), strict=True)
    if likelihood.criterion_sets:
        for each in likelihood.criterion_sets:
            count = len(each.criteria)
            shares = (
                np.arange(count)[:, None] + stream(0, *each.trees).uniform(0.3, 0.7, (count, _POINTS))
            ) / count
            criteria, further = (
                _dividing(likelihood, each, values, shares + step) for step in (0, _SHARE_STEP)
            )
            values |= dict(zip(each.criteria, criteria, strict=True))
            sizes |= dict(
                zip(each.criteria, abs(further - criteria) / _SHARE_STEP * _USUAL_SHARE, strict=True)
            )
        yield from zip(*(_rows(likelihood, table) for table in (values, sizes)), strict=True)


def _rows(likelihood: Likelihood, table: Mapping[str, Floats]) -> Floats:
    return np.array([table[name] for name in likelihood.free]).reshape(-1, _POINTS).T


def _dividing(
    likelihood: Likelihood, each: CriterionSet, values: Mapping[str, Floats], shares: Floats
) -> Floats:
    """The criteria that lie these `shares` of the way from a set's most lenient rates to its strictest."""
    assert likelihood.bias is not None
    bias, total = likelihood.bias, sympy.Add(*(split.below for split in each.splits))

    def criterion(place: Floats) -> Floats:
        return inside((bias.low, bias.high), 1 - place if likelihood.lenient else place)

    def below(place: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return Evaluator({**values, bias.name: criterion(place)}, capped=True)(total) + np.zeros(
                shares.shape
            )

    return criterion(bisect(below, shares))


def _jacobian(likelihood: Likelihood, point: Floats, sizes: Floats) -> Floats:
    """The slopes of the roots of the cell probabilities, with the axes (parameter, tree, category)."""
    moved = point + _STEP * np.multiply.outer([1, -1], np.diag(sizes))
    up, down = np.sqrt(
        probabilities(likelihood, dict(zip(likelihood.free, np.moveaxis(moved, -1, 0), strict=True)))
    )
    return np.nan_to_num(up - down) / (2 * _STEP)
