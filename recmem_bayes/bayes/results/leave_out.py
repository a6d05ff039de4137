"""The log predictive density of what was left out, from draws that were made with it in."""

import math
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy import special

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.bayes.results.pointwise import Pointwise

# Smoothing changes nothing where no weight is this many times the mean. Of such trials, a person's few most
# uneven ones are smoothed all the same, to find their Pareto k.
_EVEN_WEIGHTS, _ALWAYS_SMOOTHED = 10.0, 24


class Score(NamedTuple):
    """One person's cross-validation.

    Attributes:
        elpd: That of each thing left out, which stands for `repeats` alike.
        mcse: The Monte Carlo error of their sum.
        p_loo: How far that sum lies below the fit to the same data: the effective number of parameters.
    """

    elpd: Floats
    repeats: Ints
    mcse: float
    p_loo: float
    pareto_k: float


def without_trials(pointwise: Pointwise, row: int) -> Score | None:
    """By Pareto-smoothed importance sampling (Vehtari, Gelman and Gabry, 2017), if the person has draws."""
    observations, repeats = pointwise.observations(row)
    if not len(repeats) or np.isnan(observations).any():
        return None
    logs = observations.reshape(-1, len(repeats)).T
    weights, shape = _smoothed(logs)
    chances = np.exp(logs - (top := logs.max(axis=1, keepdims=True)))
    predictive = (weights * chances).sum(axis=1, keepdims=True)
    # To first order, the total's Monte Carlo error is that of the mean of this series over the draws.
    series = logs.shape[1] * repeats @ (weights * (chances / predictive - 1))
    elpd, fitted = (np.log(predictive) + top)[:, 0], np.log(chances.mean(axis=1)) + top[:, 0]
    mcse = float(array_stats.mcse(series.reshape(observations.shape[:2])))
    return Score(elpd, repeats, mcse, float(repeats @ (fitted - elpd)), shape)


def without_person(pointwise: Pointwise, row: int, log_ratio: Floats) -> Score | None:
    """The density of all of a person's trials, as a new member of the population that the others describe.

    For any density q of the person's scores z, 1 / p(y | others) is the posterior mean of
    w = q(z) / (p(z | population) · p(y | z)) (Gelfand and Dey, 1994). `log_ratio` has the first two factors.
    With q close to the posterior, w varies only as much as the person sways the population.

    With items, the person also sways hundreds of item effects a little, and w is too uneven to average. That
    part of log w is a sum of many small terms, so its cumulants stand in for the average.
    """
    observations, repeats = pointwise.observations(row)
    if not len(repeats):
        return None
    loglik, of_items = (observations @ repeats).ravel(), -pointwise.at_own_mean(row)
    items = of_items.sum(axis=0)
    log_weights = log_ratio.ravel() - loglik - items
    weights = special.softmax(log_weights)
    deviations = items - weights @ items
    second_order = deviations + deviations**2 / 2
    higher = (
        special.logsumexp(of_items, axis=1)
        - math.log(len(items))
        - of_items.mean(axis=1)
        - of_items.var(axis=1) / 2
    )
    log_mean = special.logsumexp(log_weights) - math.log(len(weights))
    elpd = -(log_mean + weights @ (items + second_order) + higher.sum())
    series = len(weights) * weights * (1 + second_order - weights @ second_order)
    mcse = float(array_stats.mcse(series.reshape(log_ratio.shape)))
    shape = _smoothed(-log_weights[None, np.isfinite(log_weights)])[1]
    return Score(np.array([elpd]), np.ones(1, dtype=np.int64), mcse, math.nan, shape)


def _smoothed(logs: Floats) -> tuple[Floats, float]:
    """Normalised weights in proportion to 1 / probability for each row of `logs`, and the worst Pareto k."""
    weights, worst = special.softmax(-logs, axis=1), -math.inf
    largest = weights.max(axis=1) * logs.shape[1]
    uneven = largest >= min(_EVEN_WEIGHTS, np.sort(largest)[-_ALWAYS_SMOOTHED:][0])
    for row in np.flatnonzero(uneven & (np.ptp(logs, axis=1) > 1e-9)):
        try:
            with np.errstate(all="ignore"):
                log_weights, shape = array_stats.psislw(logs[row])
            weights[row] = special.softmax(log_weights)
        except ValueError:  # The draws are too few for a tail, so the raw weights stand, and are flagged.
            shape = math.inf
        worst = max(worst, float(shape))
    return weights, worst
