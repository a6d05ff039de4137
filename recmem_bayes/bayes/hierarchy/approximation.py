"""Normal approximations to what each person's, or item's, trials say about their coordinates.

They set the sampler's pace and nothing else (see `model`), so they need only be rough. They come from
Fisher scoring, under a normal population that is learned along the way by EM. Score and information are
averaged over each member's uncertainty, since a skewed posterior's mode is no guide to its bulk.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recmem_bayes.base.arrays import Floats, Ints, stream
from recmem_bayes.bayes.hierarchy.population import Population
from recmem_bayes.bayes.hierarchy.structure import Hierarchy
from recmem_bayes.bayes.hierarchy.trial_sum import TrialSum, linked_people
from recmem_bayes.bayes.model.coordinates import UnconstrainingMap
from recmem_bayes.core.fisher import log_probabilities

# The first steps stay at the estimates, the next scatter about them, and the last are averaged.
_STEPS_TO_MODE, _STEPS_TO_BULK, _STEPS = 8, 20, 35
_DIFFERENCE = 1e-5
_DAMPING = 0.7  # people and items step at once, and would overshoot where either can explain a trial
_FURTHEST = 8.0  # on a probit scale, further than any data can tell
# The population's variance starts here, and keeps this much of it: as if two members lay that far out.
_FIRST_VARIANCE, _PRIOR_MEMBERS = 0.25, 2


class Information(NamedTuple):
    """Each member's gradient of `loglik`, and their Fisher information."""

    score: Floats
    matrix: Floats


class _Scoring:
    """The members' estimates `x`, the normal likelihoods behind them, and the population they come from."""

    def __init__(self, population: Population, start: Floats, members: int) -> None:
        self._sets, self._centred = population.sets, population.families[0].centres is None
        together = np.array([np.isin(np.arange(population.size), own) for own in self._sets], dtype=float)
        self._correlates, self._first = together.T @ together, _FIRST_VARIANCE * np.eye(population.size)
        self.x, self._mean, self._prior = np.tile(start, (members, 1)), start, np.linalg.inv(self._first)
        self._matrix, self._pull = np.zeros((members, *self._first.shape)), np.zeros(self.x.shape)

    def scatter(self, rng: np.random.Generator) -> Floats:
        """A draw of each member's distance from `x`."""
        factor = np.linalg.cholesky(np.linalg.inv(self._matrix + self._prior))
        return np.einsum("mij,mj->mi", factor, rng.standard_normal(self.x.shape))

    def step(self, information: Information, weight: float) -> None:
        """Give what was found at `x` this weight beside what was known, then move `x` and the population."""
        pull = information.score + np.einsum("mij,mj->mi", information.matrix, self.x)
        self._matrix += weight * (information.matrix - self._matrix)
        self._pull += weight * (pull - self._pull)
        covariance = np.linalg.inv(self._matrix + self._prior)
        step = np.einsum("mij,mj->mi", covariance, self._pull + self._prior @ self._mean) - self.x
        step *= _DAMPING / np.maximum(1, np.abs(step).max(axis=1, keepdims=True))
        self.x = (self.x + step).clip(-_FURTHEST, _FURTHEST)
        self._mean = self._mean if self._centred else self.x.mean(axis=0)
        squares = (self.x - self._mean).T @ (self.x - self._mean) + covariance.sum(axis=0)
        spread = (squares * self._correlates + _PRIOR_MEMBERS * self._first) / (len(self.x) + _PRIOR_MEMBERS)
        self._prior = np.linalg.inv(spread)

    def approximation(self, traits: Floats) -> "Approximation":
        """From the last set back, each is integrated out, which leaves a Schur complement."""
        sets, precision = self._sets, self._matrix + self._prior
        left, shift = precision, np.einsum("mij,mj->mi", precision, self.x)
        matrix, pull = np.zeros(left.shape), np.zeros(shift.shape)
        for own in map(list, reversed(sets)):
            matrix[:, :, own], pull[:, own] = left[:, :, own], shift[:, own] - (self._prior @ self._mean)[own]
            gain = left[:, :, own] @ np.linalg.inv(left[:, own][:, :, own])
            left, shift = left - gain @ left[:, own], shift - np.einsum("mij,mj->mi", gain, shift[:, own])
        order = np.concatenate(sets)[::-1]
        reverse = np.linalg.cholesky(precision[:, order][:, :, order]).transpose(0, 2, 1)
        factor = reverse[:, np.argsort(order)][:, :, np.argsort(order)]
        return Approximation(
            np.hstack([pull, (matrix - self._prior).reshape(len(matrix), -1), traits]), factor
        )


class Approximation(NamedTuple):
    """For each member, a normal likelihood of each set of coordinates x, given the earlier ones y:

        log likelihood = (pull − Gᵀy)·x − xᵀHx / 2

    Attributes:
        rows: For each member: the pulls, one matrix that holds every H and G, then the traits' columns.
        factor: The matrix that takes a change of coordinates to that of their standard scores.
    """

    rows: Floats
    factor: Floats


def approximate(hierarchy: Hierarchy, trials: TrialSum | None = None) -> list[Approximation]:
    """The approximation for each of the hierarchy's populations."""
    if hierarchy.trials and not trials:
        trials = TrialSum(hierarchy.trials, len(hierarchy.data))
    coordinates, slopes = hierarchy.coordinates, len(hierarchy.regression.slopes)
    scorings = [_Scoring(hierarchy.people, np.pad(coordinates.typical, (0, slopes)), len(hierarchy.data))]
    if hierarchy.items and hierarchy.trials:
        scorings.append(
            _Scoring(hierarchy.items, np.zeros(hierarchy.items.size), len(hierarchy.trials.items))
        )

    def information(x: Sequence[Floats]) -> list[Information]:
        return (
            _of_trials(coordinates, trials, *x)
            if trials
            else [_of_counts(coordinates, x[0], hierarchy.data.counts)]
        )

    rng = stream(0)
    for step in range(_STEPS):
        scatters = [(scoring.x, scoring.scatter(rng)) for scoring in scorings]
        signs = (1, -1) if step >= _STEPS_TO_MODE else (0,)
        found = [information([x + sign * scatter for x, scatter in scatters]) for sign in signs]
        for scoring, *own in zip(scorings, *found, strict=True):
            mean = Information(*(np.mean(parts, axis=0) for parts in zip(*own, strict=True)))
            scoring.step(mean, weight=1 / max(1, step - _STEPS_TO_BULK))
    people, *items = scorings
    return [
        people.approximation(hierarchy.regression.traits),
        *(each.approximation(each.x[:, :0]) for each in items),
    ]


def _stepped(x: Floats) -> Floats:
    """Each row of `x`, then with each coordinate moved a little: (row, 1 + coordinate, coordinate)."""
    return x[:, None] + np.vstack([np.zeros(x.shape[1]), _DIFFERENCE * np.eye(x.shape[1])])


def _differences(values: Floats) -> Floats:
    return np.nan_to_num((values[:, 1:] - values[:, :1]) / _DIFFERENCE, posinf=0, neginf=0)


def _of_counts(coordinates: UnconstrainingMap, x: Floats, counts: Ints) -> Information:
    logs = log_probabilities(coordinates.likelihood, coordinates.values(_stepped(x)))
    slopes = _differences(logs).reshape(*x.shape, -1)
    expected = np.nan_to_num(np.exp(logs[:, 0])) * counts.sum(axis=2, keepdims=True)
    weighted = slopes * expected.reshape(len(x), 1, -1)
    return Information(
        np.einsum("pkc,pc->pk", slopes, counts.reshape(len(x), -1)), weighted @ slopes.transpose(0, 2, 1)
    )


def _of_trials(
    coordinates: UnconstrainingMap, trials: TrialSum, x: Floats, items: Floats | None = None
) -> list[Information]:
    """The information is estimated by the outer products of single trials' scores."""
    stepped = _stepped(x)
    free = coordinates.values(stepped[..., : coordinates.size])
    own = np.stack([free[name] for name in coordinates.likelihood.free], axis=-1)
    linked = linked_people(trials.model, np.concatenate([own, stepped[..., coordinates.size :]], axis=-1))
    arrays = [linked[:, 0]] if items is None else [linked[:, 0], items]
    scores, found, first = trials.scores(np.concatenate([array.ravel() for array in arrays])), [], 0
    for members, size in (array.shape for array in arrays):
        own_scores = scores[:, first : first + members * size]
        # No trial belongs to two members, so this product has only their blocks.
        products, matrix = (own_scores.T @ own_scores).tocoo(), np.zeros((members, size, size))
        matrix[products.row // size, products.row % size, products.col % size] = products.data
        found.append(Information(own_scores.sum(axis=0).reshape(members, size), matrix))
        first += members * size
    jacobian, (score, matrix) = _differences(linked), found[0]
    found[0] = Information(
        np.einsum("pkl,pl->pk", jacobian, score), jacobian @ matrix @ jacobian.transpose(0, 2, 1)
    )
    return found
