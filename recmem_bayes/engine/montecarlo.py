"""Running independent pieces of a Monte Carlo estimate until its error is small enough and sound."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.base.parallel import spread
from recmem_bayes.base.progress import progress

REPLICATES = 24  # the fewest from which an error is taken
MAX_PARETO_K = 0.7  # Vehtari et al. (2024): above this, importance sampling converges too slowly to trust
_LONGEST_TAIL = 3000  # how many of the largest weights are kept
# A tail is fitted to the excess over a threshold, whatever its size, so even weights that hardly vary can
# get a high k. It is harmless if this many weights like the largest would move the estimate by one error.
_HARMLESS_OUTLIERS = 10
_LARGEST_HARMLESS_SE = 0.1
_LEAST_GROWTH, _MOST_GROWTH = 1.1, 4.0  # of the number of pieces, from one look at the error to the next


class Target(NamedTuple):
    """When to stop.

    Attributes:
        se: The standard error that is wanted.
        most_draws: The draws after which to settle for less.
        all_or_nothing: Stop as soon as it is clear that `most_draws` will not be enough.
    """

    se: float
    most_draws: float
    all_or_nothing: bool = False


class Piece(NamedTuple):
    """Independent replicates.

    Attributes:
        log_means: For each, the log of its mean weight, and of the mean that it is to be divided by.
        largest: The largest log weights.
    """

    log_means: Floats
    largest: Floats
    draws: int

    @classmethod
    def of(cls, log_weights: Floats) -> "Piece":
        """The mean of weights with the axes (draw) or (replicate, draw)."""
        means = log_mean(np.atleast_2d(log_weights))
        return cls(np.column_stack([means, np.zeros_like(means)]), _largest(log_weights), log_weights.size)

    @classmethod
    def of_ratio(cls, log_weights: Floats, log_factors: Floats) -> "Piece":
        """The weighted mean of factors, both (replicate, draw). The weights' tail is judged elsewhere."""
        return cls(
            np.column_stack([log_mean(log_weights + log_factors), log_mean(log_weights)]),
            np.zeros(1),
            log_weights.size,
        )


class Estimate(NamedTuple):
    """The log of a mean or of a ratio of means.

    Attributes:
        pareto_k: The shape of the weights' tail: see `pareto_k`.
        heavy_tailed: Whether a few weights dominate, so that `se` cannot be trusted.
    """

    value: float
    se: float
    draws: int
    pareto_k: float = math.nan
    heavy_tailed: bool = False

    def plus(self, other: "Estimate") -> "Estimate":
        """The sum of two independent estimates."""
        return Estimate(
            self.value + other.value,
            math.hypot(self.se, other.se),
            self.draws + other.draws,
            float(np.fmax(self.pareto_k, other.pareto_k)),
            self.heavy_tailed or other.heavy_tailed,
        )


def converge(
    piece: Callable[[int], Piece], least: int, target: Target, jobs: int | None, label: str
) -> Estimate:
    """Average `piece(0)`, `piece(1)`, …, `least` of them or more.

    How many run depends only on their values, so the result depends neither on the number of workers nor on
    the clock. The run goes on while the error is above the target, or the weights' tail is too heavy to
    trust that error, and the target's draws are not used up.
    """
    means: list[Floats] = []
    largest, draws, wanted, expected = np.empty(0), 0, least, None
    with progress(label) as advance:
        while True:
            for result in spread(piece, ((number,) for number in range(len(means), wanted)), jobs):
                means.append(result.log_means)
                largest, draws = _largest(np.append(largest, result.largest)), draws + result.draws
                advance(1, expected)
            estimate = _summarise(np.concatenate(means), largest, draws)
            needed = max((estimate.se / target.se) ** 2, 2.0 * estimate.heavy_tailed)
            affordable = target.most_draws / draws
            hopeless = target.all_or_nothing and needed > affordable
            if not needed > 1 or affordable < _LEAST_GROWTH or hopeless:
                return estimate
            expected = len(means) * max(min(1.05 * needed, affordable), _LEAST_GROWTH)
            growth = np.clip(min(1.05 * needed, affordable), _LEAST_GROWTH, _MOST_GROWTH)
            wanted = math.ceil(len(means) * growth)


def pareto_k(log_weights: Floats, draws: int) -> float:
    """The shape of a generalised Pareto distribution, fitted to the largest of `draws` weights.

    This is the diagnostic of Vehtari, Simpson, Gelman, Yao and Gabry (2024), as in loo and ArviZ: Zhang and
    Stephens's (2009) posterior mean over a grid, on the top min(S/5, 3·sqrt(S)) of S weights, with a weak
    prior towards 0.5. Weights are divided by the largest, so none overflows.
    """
    length = math.ceil(min(draws / 5, 3 * math.sqrt(draws)))
    tail = np.sort(log_weights, axis=None)[-length - 1 :]
    if not np.isfinite(tail[-1]):
        return math.nan
    excess = np.exp(tail[1:] - tail[-1]) - np.exp(tail[0] - tail[-1])
    excess = excess[excess > 0]
    if (count := len(excess)) < 5:  # the largest weights are all the same: there is no tail
        return 0.0
    points, quartile = 30 + math.isqrt(count), excess[int(count / 4 + 0.5) - 1]
    grid = 1 / excess[-1] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-grid[:, None] * excess).mean(axis=1)
    mean = special.softmax(count * (np.log(-grid / shapes) - shapes - 1)) @ grid
    prior_count = 10
    return float((np.log1p(-mean * excess).sum() + 0.5 * prior_count) / (count + prior_count))


def log_mean(log_weights: Floats) -> Floats:
    """The log of the weights' mean along the last axis."""
    top = np.maximum(log_weights.max(axis=-1), -1e300)
    with np.errstate(all="ignore"):
        return top + np.log(np.exp(log_weights - top[..., None]).mean(axis=-1))


def resample(log_weights: Floats, count: int, random: np.random.Generator) -> tuple[Ints, Floats]:
    """From each row of weights, draw `count` systematically in proportion to them.

    Returns their places in the flattened array, and for each the log of its row's mean weight.
    """
    means, (rows, columns) = log_mean(log_weights), log_weights.shape
    ladders = (random.random((rows, 1)) + np.arange(count)) / count + np.arange(rows)[:, None]
    ends = np.exp(log_weights - means[:, None]).cumsum() / columns
    return np.searchsorted(ends[:-1], ladders.ravel()), np.repeat(means, count)


def _summarise(log_means: Floats, largest: Floats, draws: int) -> Estimate:
    """The estimate from the replicates, with the error from their scatter.

    Under a heavy tail that error is widened to cover some more of the largest weights, if they are small.
    """
    numerator, divisor = log_mean(log_means.T)
    with np.errstate(all="ignore"):
        deviations = np.exp(log_means[:, 0] - numerator) - np.exp(log_means[:, 1] - divisor)
        largest_share = np.exp(largest.max() - numerator) / draws
    se, k = float(np.std(deviations, ddof=1)) / math.sqrt(len(deviations)), pareto_k(largest, draws)
    outliers = float(_HARMLESS_OUTLIERS * largest_share) if k > MAX_PARETO_K else 0.0
    if outliers > _LARGEST_HARMLESS_SE:
        return Estimate(float(numerator - divisor), se, draws, k, heavy_tailed=True)
    return Estimate(float(numerator - divisor), max(se, outliers), draws, k)


def _largest(log_weights: Floats) -> Floats:
    flat = log_weights.ravel()
    return np.partition(flat, -_LONGEST_TAIL)[-_LONGEST_TAIL:] if len(flat) > _LONGEST_TAIL else flat
