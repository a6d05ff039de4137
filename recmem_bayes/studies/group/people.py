"""Each person's posterior and marginal likelihood under a population, for all people at once."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.base.parallel import stop_if_abandoned
from recmem_bayes.base.sobol import shifted_nets
from recmem_bayes.studies.group.coordinates import NormalCoordinates
from recmem_bayes.studies.group.population import Moments, Population

_DIFFERENCE = 1e-3  # of a coordinate, for slopes; well above the error with which criteria are placed
_LONGEST_STEP = 1.0
_STEP_LENGTHS = np.array([1.0, 0.4, 0.1])
# A logistic variable of this scale is a little wider than a standard normal one, and has heavier tails.
_LOGISTIC_SCALE = 0.6
_DRAWS_AT_ONCE = 16_384  # few enough to stay in the processor's cache


class Integrals(NamedTuple):
    """For each person: the log marginal likelihood, the posterior, and the effective number of draws."""

    log_marginal: Floats
    moments: Moments
    effective_draws: Floats


@dataclass(frozen=True, eq=False)
class People:
    """People's counts, (person, tree, category), under one model."""

    coordinates: NormalCoordinates
    counts: Ints

    def log_joint(self, z: Floats, population: Population, rows: slice = slice(None)) -> Floats:
        """Log-likelihood plus log population density, at z with the axes (person, point, coordinate)."""
        logs = np.log(self.coordinates.cells(z)).reshape(*z.shape[:2], -1)
        loglik = logs @ self.counts[rows].reshape(len(z), -1, 1).astype(float)
        return loglik[..., 0] + population.log_density(z)

    def towards_modes(self, z: Floats, population: Population) -> Moments:
        """One step of Fisher scoring from each person's z, and the covariance of Laplace's approximation."""
        stop_if_abandoned()
        count, size = z.shape
        cells = self.coordinates.cells(z[:, None] + _DIFFERENCE * np.eye(size + 1, size, k=-1))
        logs = np.log(cells).reshape(count, size + 1, -1)
        slopes = (logs[:, 1:] - logs[:, :1]) / _DIFFERENCE
        expected = (cells[:, 0] * self.counts.sum(axis=2, keepdims=True)).reshape(count, 1, -1)
        counts = self.counts.reshape(count, -1, 1).astype(float)
        covariance = np.linalg.inv((slopes * expected) @ slopes.swapaxes(1, 2) + population.precision)
        gradient = slopes @ counts + ((population.mean - z) @ population.precision)[..., None]
        step = (covariance @ gradient).swapaxes(1, 2)
        step /= np.maximum(np.abs(step).max(axis=2, keepdims=True) / _LONGEST_STEP, 1)
        tried = z[:, None] + _STEP_LENGTHS[:, None] * step
        return Moments(tried[np.arange(count), self.log_joint(tried, population).argmax(axis=1)], covariance)

    def integrate(
        self, population: Population, guess: Moments, draws: int, random: np.random.Generator
    ) -> Integrals:
        """By importance sampling around each person's `guess`, on a Sobol net with a shift of their own."""
        count, size = guess.mean.shape
        roots = np.linalg.cholesky(guess.covariance)
        found = Integrals(np.empty(count), Moments(*map(np.empty_like, guess)), np.empty(count))
        at_once = max(_DRAWS_AT_ONCE // draws, 1)
        for rows in (slice(first, first + at_once) for first in range(0, count, at_once)):
            stop_if_abandoned()
            # A stream of their own, filled coordinate by coordinate, gives all models the same criteria.
            uniform = shifted_nets(size, draws, len(roots[rows]), random.spawn(1)[0])
            standard, log_density = _logistic_draws(np.moveaxis(uniform, 0, 2))
            offsets = standard @ roots[rows].swapaxes(1, 2)
            log_density -= np.log(roots[rows].diagonal(axis1=1, axis2=2)).sum(axis=1, keepdims=True)
            log_weights = self.log_joint(guess.mean[rows, None] + offsets, population, rows) - log_density
            largest = log_weights.max(axis=1, keepdims=True)
            weights = np.exp(log_weights - largest)
            found.log_marginal[rows] = np.log(weights.mean(axis=1)) + largest[:, 0]
            weights /= weights.sum(axis=1, keepdims=True)
            centre = weights[:, None] @ offsets
            found.moments.mean[rows] = guess.mean[rows] + centre[:, 0]
            second = (offsets * weights[..., None]).swapaxes(1, 2) @ offsets
            found.moments.covariance[rows] = second - centre.swapaxes(1, 2) @ centre
            found.effective_draws[rows] = 1 / (weights**2).sum(axis=1)
        return found


def _logistic_draws(uniform: Floats) -> tuple[Floats, Floats]:
    """Independent logistic variables, (person, draw, coordinate), and each draw's log density."""
    below, above = np.log(uniform), np.log(1 - uniform)
    log_density = (below + above).sum(axis=2) - uniform.shape[2] * np.log(_LOGISTIC_SCALE)
    return _LOGISTIC_SCALE * (below - above), log_density
