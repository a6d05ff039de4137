"""Finding the parameters that a person's data leave to the prior.

Where the data bound a parameter, draws in its outer 5% fit worse than the rest: for a normal likelihood,
by (E[z² | z > 1.645] − 1) / 2 = 1.7 in log-likelihood. Where they fit as well, and lie in the prior's own
tail, only the prior ended the interval.
"""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from arviz_stats.base import array_stats

from recmem_bayes.base.arrays import Floats
from recmem_bayes.bayes.model.variables import unused_name
from recmem_bayes.bayes.results.datatree import (
    GROUP,
    SAMPLE,
    Posterior,
    is_hierarchical,
    likelihood_of,
    values_of,
    with_people,
)
from recmem_bayes.bayes.results.verdict import NAMED_PEOPLE
from recmem_bayes.core.parameters import Parameter

_TAIL = 0.05
# A third of a normal likelihood's drop: the data then hold under a third of the posterior's precision.
_LEAST_DROP = 0.55
_PRIOR_TAIL = 0.1  # with more of the prior beyond them, something in the data did hold the draws back
_FEWEST_DRAWS = 400  # with fewer, a tail's mean log-likelihood is too noisy to judge by
# From this Pareto shape of its tail, a distribution has no variance, so a mean of draws does not settle.
_HEAVY_TAIL = 0.5
PRIOR_DECIDES, NO_MEAN = "left to the prior", "no useful mean"
# A population's quantity is the prior's if its interval keeps this much of the prior's width.
_UNCHANGED_WIDTH = 0.8
Flags = dict[tuple[str, str], list[str]]


def prior_flags(posterior: Posterior) -> Flags:
    """The flags of each id and parameter that has any. In a hierarchy, only the population has a prior."""
    if is_hierarchical(posterior):
        return {(GROUP, name): [PRIOR_DECIDES] for name in _unchanged(posterior)}
    likelihood, values = likelihood_of(posterior), values_of(posterior)
    prior = values_of(posterior, "prior")
    by_tree = with_people(posterior["log_likelihood"][unused_name(likelihood, "counts")])
    loglik = by_tree.transpose("id", *SAMPLE, ...).values.sum(axis=-1)
    shared = {parameter.name: parameter for parameter in likelihood.shared}
    flags = {
        (str(person), column): list(
            _of_parameter(shared[source], values[source][..., row], loglik[row], prior[source][..., row])
        )
        for row, person in enumerate(by_tree["id"].values)
        for column, source in likelihood.reported.items()
        if source in shared
    }
    return {key: found for key, found in flags.items() if found}


def cautions(flags: Flags, people: int) -> tuple[str, ...]:
    """A sentence for each kind of flag that was raised."""
    openings = {
        PRIOR_DECIDES: "The data leave some estimates to the prior, and another would give other intervals",
        NO_MEAN: "Some posteriors have so long a tail that their mean and standard deviation, which ArviZ's "
        "summary prints, say nothing. Report the median and the interval of",
    }
    sentences = []
    for flag, opening in openings.items():
        whose: dict[str, list[str]] = {}
        for person, name in (key for key, found in flags.items() if flag in found):
            whose.setdefault(name, []).extend([person] if people > 1 and person != GROUP else [])
        cases = [f"{name}{_whom(ids)}" for name, ids in whose.items()]
        mark = " They are marked *." * any(whose.values())
        sentences += [f"{opening}: {'; '.join(cases)}.{mark}"] if cases else []
    return tuple(sentences)


def _whom(ids: list[str]) -> str:
    if len(ids) > NAMED_PEOPLE:
        return f" for {len(ids)} people"
    return f" for {'person' if len(ids) == 1 else 'people'} {', '.join(ids)}" if ids else ""


def _unchanged(posterior: Posterior) -> Iterator[str]:
    """The population's means, spreads and coefficients whose intervals the data hardly narrowed."""
    likelihood = likelihood_of(posterior)
    for kind in ("population_mean", "population_sd", "coefficient", "item_sd"):
        if (name := unused_name(likelihood, kind)) in posterior["posterior"]:
            after, before = (
                posterior[group][name].quantile([0.025, 0.975], SAMPLE).diff("quantile").squeeze("quantile")
                for group in ("posterior", "prior")
            )
            labels = after[after.dims[0]].values
            yield from (f"{name}[{label}]" for label in labels[after > _UNCHANGED_WIDTH * before])


def _of_parameter(parameter: Parameter, draws: Floats, loglik: Floats, prior: Floats) -> Iterator[str]:
    """The flags of one parameter, given its draws, the log-likelihood at each, and its prior's draws."""
    if draws.size < _FEWEST_DRAWS or not np.isfinite(draws).all() or not np.ptp(draws):
        return
    ranked, tail = loglik.ravel()[np.argsort(draws, axis=None)], int(_TAIL * draws.size)
    low, high = np.quantile(draws, [_TAIL, 1 - _TAIL])
    open_below, open_above = (
        ranked.mean() - end.mean() < _LEAST_DROP and beyond.mean() < _PRIOR_TAIL
        for end, beyond in ((ranked[:tail], prior < low), (ranked[-tail:], prior > high))
    )
    # Data that put a parameter at an end of its range have bounded it, if they rule out the other end.
    endless_above = math.isinf(parameter.high) and not parameter.upper_neighbours
    if (open_below and (open_above or math.isinf(parameter.low))) or (open_above and endless_above):
        yield PRIOR_DECIDES
    if endless_above or math.isinf(parameter.low):
        with np.errstate(all="ignore"), suppress(ValueError):  # a chain that stuck has no tail to fit
            if array_stats.pareto_khat(draws, r_eff=1.0, tail="both", log_weights=False) >= _HEAVY_TAIL:
                yield NO_MEAN
