"""Learning a model's population from the people, and scoring how well it predicts each of them.

The population is the posterior mode under `Prior`, with each person's parameters integrated out. Steps are
those of Fisher scoring, damped towards EM's as in Levenberg and Marquardt's method, because some models
have a long, curved ridge: less recollection and more familiarity predict nearly the same.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from recmem_bayes.base.arrays import Floats, Ints, stream
from recmem_bayes.engine.program import Program
from recmem_bayes.studies.group.coordinates import NormalCoordinates
from recmem_bayes.studies.group.people import Integrals, People
from recmem_bayes.studies.group.population import MEAN_SD, Moments, Population, Prior

MAX_PARAMETERS = 80  # a population has half their square, and a step costs the cube of that
# Draws per person. They double with every `_COORDINATES_PER_DOUBLING` further coordinates, twice at most.
SEARCH_DRAWS, PILOT_DRAWS, FINAL_DRAWS = 64, 128, 512
_COORDINATES_PER_DOUBLING = 10
# Laplace's approximation is biased along a ridge, so the rough start is damped enough to leave ridges alone.
_ROUGH_STEPS, _ROUGH_DAMPING = 4, 0.1
_FIRST_DAMPING, _LEAST_DAMPING, _MOST_DAMPING = 0.03, 0.005, 0.5
_FINAL_DAMPING = 0.02  # just above the Monte Carlo noise in a person's gradient, which would pass for misfit
_MOST_STEPS = 20
_ENOUGH_GAIN = 0.15  # in log posterior; the verdict turns on differences of 3 and more
_LONGEST_STEP = 1.0  # of a mean or a log variance; the quadratic approximation holds no farther
_STREAM = 20


@dataclass(frozen=True, eq=False)
class Learned:
    """A model's population, and what it says of each person.

    Attributes:
        log_marginal: The log probability of each person's responses under the population.
        held_out: The same under the population that the other people alone would give.
        posteriors: Each person's parameters, shrunk towards the population.
        reliabilities: How well a person's data measure each direction in the parameters, from 0 to 1.
    """

    coordinates: NormalCoordinates
    population: Population
    log_marginal: Floats
    held_out: Floats
    posteriors: Moments
    reliabilities: Floats

    def draw_people(self, replicates: int, random: np.random.Generator) -> Floats:
        """Coordinates, (replicate, person, coordinate), from a normal approximation to each posterior.

        Together they are as spread out as the people are. Their own fits are more so, and their means less.
        """
        mean, covariance = self.posteriors
        standard = random.standard_normal((*mean.shape, replicates))
        return mean + np.moveaxis(np.linalg.cholesky(covariance) @ standard, 2, 0)


class _Trial(NamedTuple):
    """A population that was tried. `height` is its log posterior density."""

    population: Population
    laplace: Moments
    integrals: Integrals
    height: float


def learn(program: Program, counts: Ints, seed: int) -> Learned:
    """Learn the population of these counts, (person, tree, category)."""
    people = People(NormalCoordinates(program), counts)
    prior = Prior.of(people.coordinates.kinds)
    effort = 2 ** min((program.size - 1) // _COORDINATES_PER_DOUBLING, 2)
    start, modes = _rough_start(people, prior)
    best = _search(people, prior, start, modes, SEARCH_DRAWS * effort, seed)
    population = best.population

    pilot = people.integrate(population, best.laplace, PILOT_DRAWS * effort, stream(seed, _STREAM, 1))
    guess = _blended(pilot, best.laplace)
    final = people.integrate(population, guess, FINAL_DRAWS * effort, stream(seed, _STREAM, 2))
    held_out = final.log_marginal + _held_out_change(population, prior, final.moments, best.laplace)
    posteriors, reliabilities = _blended(final, guess), _reliabilities(people, start, modes)
    return Learned(people.coordinates, population, final.log_marginal, held_out, posteriors, reliabilities)


def _search(people: People, prior: Prior, start: Population, modes: Floats, draws: int, seed: int) -> _Trial:
    """The most probable population. Every trial uses the same draws, so their heights can be compared."""

    def trial(population: Population, modes: Floats) -> _Trial:
        laplace = people.towards_modes(people.towards_modes(modes, population).mean, population)
        integrals = people.integrate(population, laplace, draws, stream(seed, _STREAM, 0))
        height = integrals.log_marginal.sum() + prior.log_density(population)
        return _Trial(population, laplace, integrals, height)

    best, damping = trial(start, modes), _FIRST_DAMPING
    for _ in range(_MOST_STEPS):
        step, gain = _step(best.population, prior, best.integrals.moments, best.laplace, damping)
        tried = trial(best.population.moved(step), best.laplace.mean)
        gained = tried.height - best.height
        if gained > 0:
            best = tried
        damping = max(damping / 3, _LEAST_DAMPING) if gained > gain / 4 else damping * 4
        if max(gain, gained) < _ENOUGH_GAIN or damping > _MOST_DAMPING:
            break
    return best


def _rough_start(people: People, prior: Prior) -> tuple[Population, Floats]:
    """A population from Laplace's approximation alone, and the people's modes under it."""
    size = people.coordinates.size
    modes, wide = np.zeros((len(people.counts), size)), Population.of(np.zeros(size), np.zeros((size, size)))
    for _ in range(_ROUGH_STEPS):
        modes = people.towards_modes(modes, wide).mean
    population = Population(size, np.concatenate([modes.mean(axis=0), prior.centre.vector[size:]]))
    for _ in range(_ROUGH_STEPS):
        laplace = people.towards_modes(modes, population)
        modes = laplace.mean
        population = population.moved(_step(population, prior, laplace, laplace, _ROUGH_DAMPING)[0])
    return population, modes


def _step(
    population: Population, prior: Prior, posteriors: Moments, laplace: Moments, damping: float
) -> tuple[Floats, float]:
    """A step towards the mode, and the gain that it promises."""
    gradient = population.scores(posteriors).sum(axis=0) + prior.gradient(population)
    curvature = len(laplace.mean) * _information(population, laplace, damping) + prior.precision
    step = np.linalg.solve(curvature, gradient)
    share = min(_LONGEST_STEP / np.abs(step).max(), 1)
    return share * step, float(share * (1 - share / 2) * gradient @ step)


def _held_out_change(population: Population, prior: Prior, posteriors: Moments, laplace: Moments) -> Floats:
    """How each person's log marginal likelihood would change under the population of the others alone.

    That population is one Newton step from this one, along the others' gradient, which also makes up for a
    search that stopped short. The log marginal likelihood is taken to be quadratic over the step.
    """
    scores = population.scores(posteriors)
    information = _information(population, laplace, _FINAL_DAMPING)
    others = scores.sum(axis=0) + prior.gradient(population) - scores
    steps = np.linalg.solve((len(scores) - 1) * information + prior.precision, others.T).T
    return (steps * (scores - steps @ information / 2)).sum(axis=1)


def _information(population: Population, laplace: Moments, damping: float) -> Floats:
    """An average person's information about the population.

    It comes from Laplace's approximation, which is free of Monte Carlo noise. A `damping` of 1 would count
    the person's parameters as known, as EM does.
    """
    worth = population.worth(laplace).mean(axis=0)
    return population.information((1 - damping) * worth + damping * population.precision)


def _reliabilities(people: People, population: Population, modes: Floats) -> Floats:
    """The share of the prior's variance in each direction that one person's data would resolve.

    Criteria count as fully measured, since all models have much the same. This is taken at the rough start:
    the search may end where a parameter has no effect, as R has none near 0.
    """
    criteria = people.coordinates.program.criteria
    fisher = np.linalg.inv(people.towards_modes(modes, population).covariance) - population.precision
    unit = np.eye(population.size) / MEAN_SD**2
    unresolved = np.linalg.inv(fisher + unit)[:, criteria:, criteria:].mean(axis=0) / MEAN_SD**2
    return np.concatenate([np.ones(criteria), np.clip(1 - np.linalg.eigvalsh(unresolved), 0, 1)])


def _blended(found: Integrals, guess: Moments) -> Moments:
    """The moments that draws gave, pulled towards the guess where few of them counted."""
    trust = (found.effective_draws / (found.effective_draws + 2 * guess.mean.shape[1]))[:, None]
    return Moments(
        guess.mean + trust * (found.moments.mean - guess.mean),
        guess.covariance + trust[..., None] * (found.moments.covariance - guess.covariance),
    )
