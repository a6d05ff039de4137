"""How common each model is, if people may differ in their model.

This is the random-effects model selection of Stephan et al. (2009) and Rigoux et al. (2014), with its exact
posterior, by Gibbs sampling, in place of their variational one. Frequencies have a uniform Dirichlet prior.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg, special

from recmem_bayes.base.arrays import Floats, Ints, stream
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.result import WideFrame
from recmem_bayes.studies.group.learning import Learned

_CHAINS, _WARM_UP, _SWEEPS = 48, 60, 200
_EXCEEDANCE_THINNING = 2
_GRID_STEP = 0.08  # on the root of a gamma variable, whose standard deviation is about 1/2
# The people of one model may differ from the whole group along this many axes, in this many ways.
_FREE_AXES, _SUBGROUPS = 2, 256
_LOG_SPREAD_MEAN, _LOG_SPREAD_SD = -0.3, 0.4  # a subgroup's spread, relative to the whole group's
_FARTHEST_PERSON = 4.0  # in the group's standard deviations
_STREAM = 22


class _Draws(NamedTuple):
    """The models' frequencies, and how many people each has, with the axes (chain, sweep, model)."""

    frequencies: Floats
    members: Ints


def model_frequencies(log_evidence: pd.DataFrame, seed: int = 0) -> pd.DataFrame:
    """Estimate how common each model is, from a row of log evidences per person.

    Returns:
        A row per model, most frequent first: the posterior mean `frequency` with its 95% interval;
        `exceedance`, the probability that it is the most frequent; `omnibus_risk`, the probability that
        all are equally frequent; `protected_exceedance`, which allows for that; and `mcse`, the larger of
        the Monte Carlo errors of `frequency` and `exceedance`.
    """
    log_evidence = pd.DataFrame(log_evidence)
    table = log_evidence.to_numpy(dtype=float)
    if not table.size or not np.isfinite(table).all():
        raise RecmemError("Model frequencies need a finite log evidence for each person and model.")
    return _summary(list(log_evidence.columns), _gibbs(table.T[:, None], stream(seed, _STREAM)))


def population_frequencies(names: Sequence[str], models: Sequence[Learned], seed: int) -> pd.DataFrame:
    """`model_frequencies` from learned populations, each of which adapts to the people who follow it."""
    random = stream(seed, _STREAM)
    return _summary(names, _gibbs(np.array([_subgroup_evidence(each, random) for each in models]), random))


def _subgroup_evidence(model: Learned, random: np.random.Generator) -> Floats:
    """Each person's log evidence, (subgroup, person), in subgroups that could be the model's own people.

    The population was learned from everybody, but in a mixture the model's own people are not everybody. So
    subgroups shift and rescale it, along the axes of the memory parameters that the data measure best. The
    very best, overall accuracy, is left alone, as are the criteria: a second model would otherwise be
    called in merely because those are not normally distributed.
    """
    memory = slice(model.coordinates.program.criteria, None)
    mean, covariance = model.posteriors.mean[:, memory], model.posteriors.covariance[:, memory, memory]
    evidence = np.tile(model.held_out, (_SUBGROUPS, 1))
    if mean.shape[1] < 2:
        return evidence
    _, axes = linalg.eigh(covariance.mean(axis=0), model.population.covariance[memory, memory])
    for axis in axes.T[1 : 1 + _FREE_AXES]:
        # On this axis the population is standard normal, and a person's likelihood exp(pull·x − worth·x²/2).
        variance = covariance @ axis @ axis
        pull = (mean - model.population.mean[memory]) @ axis / variance
        worth = np.maximum(1 / variance - 1, np.abs(pull) / _FARTHEST_PERSON)
        centre = random.normal(size=(_SUBGROUPS, 1))
        spread = random.lognormal(_LOG_SPREAD_MEAN, _LOG_SPREAD_SD, (_SUBGROUPS, 1))
        evidence += _log_integral(pull, worth, centre, spread) - _log_integral(pull, worth, 0.0, 1.0)
    return evidence


def _log_integral(pull: Floats, worth: Floats, centre: Floats | float, spread: Floats | float) -> Floats:
    """The log of the mean of exp(pull·x − worth·x²/2), for normal x with this centre and spread."""
    narrowing = 1 + worth * spread**2
    exponent = (pull * spread) ** 2 + 2 * pull * centre - worth * centre**2
    return (exponent / narrowing - np.log(narrowing)) / 2


def _gibbs(log_evidence: Floats, random: np.random.Generator) -> _Draws:
    """Sample frequencies, people's models and models' subgroups, given evidence (model, subgroup, person)."""
    models, subgroups, people = log_evidence.shape
    log_evidence = log_evidence - log_evidence.max(axis=(0, 1))
    evidence = np.maximum(np.exp(log_evidence), 1e-300)
    frequencies = random.dirichlet(np.ones(models), _CHAINS).T
    chosen = np.tile(log_evidence.sum(axis=2).argmax(axis=1)[:, None], _CHAINS)
    draws = []
    for _ in range(_WARM_UP + _SWEEPS):
        current = evidence[np.arange(models)[:, None], chosen]  # (model, chain, person)
        running = (_exchanged(frequencies, current, random)[..., None] * current).cumsum(axis=0)
        followed = (running < random.random((_CHAINS, people)) * running[-1]).sum(axis=0)
        follows = followed == np.arange(models)[:, None, None]
        members = follows.sum(axis=2)
        gammas = random.gamma(1.0 + members)
        frequencies = gammas / gammas.sum(axis=0)
        if subgroups > 1:
            heights = follows.astype(float) @ log_evidence.swapaxes(1, 2)
            ladder = special.softmax(heights, axis=2).cumsum(axis=2)[..., :-1]
            chosen = (ladder < random.random((models, _CHAINS, 1))).sum(axis=2)
        draws.append((frequencies, members))
    return _Draws(*(np.moveaxis(np.array(kept), 2, 0) for kept in zip(*draws[_WARM_UP:], strict=True)))


def _exchanged(frequencies: Floats, evidence: Floats, random: np.random.Generator) -> Floats:
    """Frequencies, (model, chain), after Metropolis steps that each move mass between two models.

    People's models are summed out here. Gibbs steps alone would crawl where two models predict alike.
    """
    frequencies, models = frequencies.copy(), len(frequencies)
    mixed = np.einsum("mc,mcp->cp", frequencies, evidence)
    order = random.permutation(models)
    for gainer, loser in zip(order, np.roll(order, 1), strict=True) if models > 1 else ():
        both = frequencies[gainer] + frequencies[loser]
        moved = both * random.uniform(-1, 1, _CHAINS) * 10 ** random.uniform(-1, 0, _CHAINS)
        inside = (frequencies[gainer] + moved > 0) & (frequencies[loser] - moved > 0)
        moved = np.where(inside, moved, 0)
        proposed = np.maximum(mixed + moved[:, None] * (evidence[gainer] - evidence[loser]), 1e-300)
        moved[np.log(proposed / mixed).sum(axis=1) < np.log(random.random(_CHAINS))] = 0
        mixed = np.where(moved[:, None] == 0, mixed, proposed)
        frequencies[gainer] += moved
        frequencies[loser] -= moved
    return frequencies


def _summary(names: Sequence[str], draws: _Draws) -> pd.DataFrame:
    """Given the numbers of members the posterior is Dirichlet, so its averages are exact for each draw."""
    alpha, models = 1 + draws.members, len(names)
    means = (alpha / alpha.sum(axis=2, keepdims=True)).mean(axis=1)
    exceedances = np.array([_exceedance(chain[::_EXCEEDANCE_THINNING]).mean(axis=0) for chain in alpha])
    # By Savage and Dickey, the odds of equal frequencies are the posterior density there over the prior one.
    log_density = special.gammaln(alpha.sum(axis=2)) - special.gammaln(alpha).sum(axis=2)
    log_density -= draws.members.sum(axis=2) * np.log(models) + special.gammaln(models)
    risk = special.expit(special.logsumexp(log_density) - np.log(log_density.size))
    low, high = np.quantile(draws.frequencies, [0.025, 0.975], axis=(0, 1))
    columns = {"model": names, "frequency": means.mean(axis=0), "low": low, "high": high}
    columns["exceedance"] = exceedances.mean(axis=0)
    columns["protected_exceedance"] = exceedances.mean(axis=0) * (1 - risk) + risk / models
    errors = np.std([means, exceedances], axis=1, ddof=1).max(axis=0) / np.sqrt(_CHAINS)
    frame = WideFrame(columns | {"omnibus_risk": risk, "mcse": errors})
    return frame.sort_values("frequency", ascending=False, kind="stable", ignore_index=True)


def _exceedance(alpha: Ints) -> Floats:
    """For rows of Dirichlet parameters, the chance that each share is the largest.

    The shares are gamma variables over their sum, so it is an integral over the largest one's value.
    """
    roots = np.sqrt(alpha.max(axis=1))
    edges = np.arange(max(roots.min() - 3, 0), roots.max() + 4, _GRID_STEP) ** 2
    shapes, positions = np.unique(alpha, return_inverse=True)
    below = special.gammainc(shapes[:, None], edges)[positions.reshape(alpha.shape)]
    middle = np.maximum(below[..., 1:] + below[..., :-1], 1e-300) / 2
    chances = (np.diff(below) / middle * middle.prod(axis=1, keepdims=True)).sum(axis=2)
    return chances / chances.sum(axis=1, keepdims=True)
