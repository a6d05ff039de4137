"""Each person's own posterior."""

import math
from functools import lru_cache

import numpy as np

from recmem_bayes.base.arrays import Floats, Ints, stream
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.parallel import tracked
from recmem_bayes.bayes.compile.density import density
from recmem_bayes.bayes.compile.sampler import summed_over_rows
from recmem_bayes.bayes.model.people import Estimable, estimable_parts
from recmem_bayes.bayes.model.priors import Priors, in_words
from recmem_bayes.bayes.results.assemble import PRIOR_DRAWS, Person, assemble, finish, statistics
from recmem_bayes.bayes.results.convergence import Diagnosis, Effort
from recmem_bayes.bayes.results.datatree import SAMPLE, Posterior
from recmem_bayes.bayes.results.derived import predicted
from recmem_bayes.bayes.sampling.metropolis import run_metropolis
from recmem_bayes.bayes.sampling.nuts import STATISTICS, Settings, run_chains
from recmem_bayes.bayes.sampling.prior import Prior, prior_of
from recmem_bayes.bayes.sampling.walls import has_walls, suits_gradients
from recmem_bayes.core.data import Data
from recmem_bayes.core.likelihood import Likelihood

# This many draws take less time than compiling, so a small job runs longer and keeps draws further apart.
_CHEAP_DRAWS = 32_000
_Outcome = tuple[Person, dict[str, np.ndarray]]


def sample_people(
    likelihood: Likelihood, data: Data, priors: Priors, settings: Settings, seed: int
) -> Posterior:
    """Everybody's posterior. Someone who cannot be sampled has missing draws, and the reason."""
    shares = estimable_parts(likelihood, data)
    first = next(share for share in shares if isinstance(share, Estimable))
    # A prior that is improper, or cannot be compiled, is no one person's fault.
    _prior_draws(prior_of(first, priors), seed)
    if suits_gradients(prior_of(first, priors)):
        density(first.likelihood, priors).for_sampler()
    thinning = int(np.clip(_CHEAP_DRAWS // (len(data) * settings.draws * settings.chains), 1, 8))
    thinning = 1 if likelihood.has_integral else thinning
    each = settings._replace(cores=max(1, settings.cores // len(data)), thinning=thinning)
    pieces = [
        (likelihood, share, counts, priors, each, seed, row)
        for row, (share, counts) in enumerate(zip(shares, data.counts, strict=True))
    ]
    outcomes = tracked(f"Sampling {likelihood.model.name}", _person, pieces, settings.cores)
    people, stats = zip(*outcomes, strict=True)
    groups = assemble(likelihood, data, people)
    stacked = {name: np.stack([each[name] for each in stats], axis=2) for name in STATISTICS}
    groups["sample_stats"] = statistics(stacked, (*SAMPLE, "id")).assign_coords(id=list(data.ids))
    described = "; ".join(f"{name} ~ {in_words(prior)}" for name, prior in priors)
    return finish(likelihood, groups, prior="own" if priors else "jeffreys", priors=described, seed=seed)


def _person(
    likelihood: Likelihood,
    share: Estimable | str,
    counts: Ints,
    priors: Priors,
    settings: Settings,
    seed: int,
    row: int,
) -> _Outcome:
    rng = stream(seed, row)
    try:
        if isinstance(share, str):
            raise RecmemError(share)
        return _sampled(share, counts, priors, settings, seed, rng)
    except (RecmemError, RuntimeError) as error:  # nutpie's failures are RuntimeErrors
        missing = np.full((settings.chains, settings.draws), np.nan)
        values, prior = (
            dict.fromkeys(likelihood.free, array) for array in (missing, np.full((1, PRIOR_DRAWS), np.nan))
        )
        diagnosis, problem = (
            Diagnosis(math.nan, math.nan, math.nan),
            f"not sampled: {str(error).splitlines()[0]}",
        )
        person = Person(
            values, prior, predicted(likelihood, values, counts, rng), diagnosis, problem, Effort(0, 0, 0)
        )
        return person, dict.fromkeys(STATISTICS, missing) | {"diverging": np.zeros(missing.shape, dtype=bool)}


def _sampled(
    share: Estimable, counts: Ints, priors: Priors, settings: Settings, seed: int, rng: np.random.Generator
) -> _Outcome:
    own, by_gradients = density(share.likelihood, priors), suits_gradients(prior_of(share, priors))
    origin = own.coordinates.start if by_gradients else 0.0

    def watched(points: Floats) -> Floats:
        return np.array(list(own.coordinates.values(points + origin).values()))

    if by_gradients:
        chains = run_chains(
            summed_over_rows(own.for_sampler(), counts[None, share.trees]), watched, settings, rng
        )
    else:
        prior_density = prior_of(share, priors)
        target = prior_density.posterior(counts[share.trees])
        is_smooth = share.likelihood.has_integral and not has_walls(prior_density)
        chains = run_metropolis(target, own.coordinates.typical, watched, settings, rng, is_smooth)
    values = share.widen(own.coordinates.values(chains.points + origin))
    prior = share.widen(_prior_draws(prior_of(share, priors), seed))
    derived, diagnosis = predicted(share.whole, values, counts, rng), chains.diagnosis
    person = Person(values, prior, derived, diagnosis, diagnosis.problem(), chains.effort)
    return person, chains.statistics


@lru_cache(maxsize=256)
def _prior_draws(prior: Prior, seed: int) -> dict[str, Floats]:
    """One chain of draws, for everybody who has this prior."""
    return {name: row[None] for name, row in prior.draw(PRIOR_DRAWS, stream(seed))[0].items()}
