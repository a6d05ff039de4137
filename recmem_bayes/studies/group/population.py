"""A normal population of people, and its prior.

The covariance is the matrix exponential of a symmetric matrix (Leonard and Hsu, 1992). So a population is
a vector of unbounded numbers: its means, and then the upper triangle of that matrix.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from recmem_bayes.base.arrays import Floats

# The prior is weak on the scale of probits, where people typically differ by 0.1 to 1.
MEAN_SD = 1.5
TYPICAL_SPREAD = 0.35
LOG_VARIANCE_SD = 1.5
# One parameter in two conditions has a similar mean, and people who are high in one are high in the other.
SAME_KIND_CORRELATION = 0.75
SAME_KIND_SD = 0.75
# Other correlations are shrunk towards 0. Entries of the log covariance are close to Fisher's z.
CORRELATION_SD = 0.3


class Moments(NamedTuple):
    """Each person's posterior mean, (person, coordinate), and covariance."""

    mean: Floats
    covariance: Floats


@dataclass(frozen=True, eq=False)
class Population:
    """A multivariate normal distribution over `size` coordinates."""

    size: int
    vector: Floats

    @classmethod
    def of(cls, mean: Floats, log_covariance: Floats) -> "Population":
        """The population with this mean, and this matrix logarithm of its covariance."""
        return cls(len(mean), np.concatenate([mean, log_covariance[np.triu_indices(len(mean))]]))

    @property
    def mean(self) -> Floats:
        """The mean of each coordinate."""
        return self.vector[: self.size]

    @cached_property
    def covariance(self) -> Floats:
        """The covariance matrix."""
        return self._power(1)

    @cached_property
    def precision(self) -> Floats:
        """The inverse of the covariance."""
        return self._power(-1)

    def moved(self, step: Floats) -> "Population":
        """The population whose vector is this one's plus `step`."""
        return Population(self.size, self.vector + step)

    def log_density(self, z: Floats) -> Floats:
        """The log density at coordinates with the axes (…, coordinate)."""
        log_variances, axes = self._spectrum
        standard = (z - self.mean) @ (axes * np.exp(-log_variances / 2))
        squares = np.einsum("...i,...i", standard, standard)
        return -0.5 * (squares + log_variances.sum() + self.size * np.log(2 * np.pi))

    def worth(self, people: Moments) -> Floats:
        """The precision with which each person's data measure the population's mean: P − P·C·P, where P is
        the population's precision and C the person's posterior covariance."""
        return self.precision - self.precision @ people.covariance @ self.precision

    def scores(self, people: Moments) -> Floats:
        """The gradient of each person's log marginal likelihood in the vector, (person, entry).

        By Fisher's identity it is r = P·(posterior mean − mean) in the mean, and (r·rᵀ − worth)/2 in the
        covariance.
        """
        pull = (people.mean - self.mean) @ self.precision
        in_covariance = (pull[:, :, None] * pull[:, None, :] - self.worth(people)) / 2
        slopes = self._covariance_slopes
        return np.hstack([pull, in_covariance.reshape(len(pull), -1) @ slopes.reshape(len(slopes), -1).T])

    def information(self, worth: Floats) -> Floats:
        """The Fisher information about the vector in one normal observation of this `worth`."""
        values, axes = np.linalg.eigh(worth)
        root = axes * np.sqrt(np.maximum(values, 0))
        whitened = (root.T @ self._covariance_slopes @ root).reshape(-1, self.size**2)
        return linalg.block_diag(root @ root.T, whitened @ whitened.T / 2)

    @cached_property
    def _spectrum(self) -> tuple[Floats, Floats]:
        """The logs of the covariance's eigenvalues, and its eigenvectors."""
        upper = np.zeros((self.size, self.size))
        upper[np.triu_indices(self.size)] = self.vector[self.size :]
        return np.linalg.eigh(upper, UPLO="U")

    def _power(self, exponent: float) -> Floats:
        log_variances, axes = self._spectrum
        return axes * np.exp(exponent * log_variances) @ axes.T

    @cached_property
    def _covariance_slopes(self) -> Floats:
        """The covariance's derivative in each entry of its logarithm, by the Daleckii–Krein formula."""
        logs, axes = self._spectrum
        half_gaps = np.maximum(np.abs(logs[:, None] - logs) / 2, 1e-8)
        divided_differences = np.exp((logs[:, None] + logs) / 2) * np.sinh(half_gaps) / half_gaps
        rows, columns = np.triu_indices(self.size)
        outer = (
            axes[rows, :, None] * axes[columns, None, :] * np.where(rows == columns, 0.5, 1)[:, None, None]
        )
        return axes @ ((outer + outer.swapaxes(1, 2)) * divided_differences) @ axes.T


class Prior(NamedTuple):
    """A normal distribution over a population's vector."""

    centre: Population
    precision: Floats

    @classmethod
    def of(cls, kinds: Sequence[str]) -> "Prior":
        """The prior for coordinates of these kinds."""
        size = len(kinds)
        own, same = np.eye(size, dtype=bool), np.equal.outer(np.array(kinds), np.array(kinds))
        correlation = np.where(own, 1.0, same * SAME_KIND_CORRELATION)
        variances, axes = np.linalg.eigh(TYPICAL_SPREAD**2 * correlation)
        centre = Population.of(np.zeros(size), axes * np.log(variances) @ axes.T)
        sds = np.select([own, same], [LOG_VARIANCE_SD, SAME_KIND_SD], CORRELATION_SD)
        precision = np.diag(Population.of(np.zeros(size), sds**-2.0).vector)
        precision[:size, :size] = np.linalg.inv(MEAN_SD**2 * correlation)
        return cls(centre, precision)

    def gradient(self, population: Population) -> Floats:
        """The gradient of the log density."""
        return self.precision @ (self.centre.vector - population.vector)

    def log_density(self, population: Population) -> float:
        """The log density, up to a constant."""
        return float(self.gradient(population) @ (population.vector - self.centre.vector) / 2)
