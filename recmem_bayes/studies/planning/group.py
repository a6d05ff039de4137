"""The design, people and trials with which the verdict on a group best tells models apart."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy import special

from recmem_bayes.base.progress import progress
from recmem_bayes.core.design import Design
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.engine.maximum import maximise
from recmem_bayes.engine.nesting import contains
from recmem_bayes.engine.program import program
from recmem_bayes.engine.search import saturated_loglik
from recmem_bayes.studies.experiments import simulate_experiments
from recmem_bayes.studies.group.verdict import FEWEST_PEOPLE
from recmem_bayes.studies.planning.search import CONFIRM, CURVE, SEARCH, Findings, Search
from recmem_bayes.studies.planning.shapes import Shape, Trial
from recmem_bayes.studies.recover import overall_rate

MOST_PEOPLE = 320  # that the search goes on to by itself
_MOST_TIMES_THE_PEOPLE = 4  # of those asked about, in search of a size that rules out the other models
_SCREENED_PEOPLE = 100
# A population takes as long to learn as its people do, and this many more. Each of the search's `datasets`
# pays for that many people in all, so that a large experiment is simulated less often.
_OVERHEAD_PEOPLE, _PEOPLE_PER_DATASET = 25, 9
_FEWEST_EXPERIMENTS = 30  # over all generators
_USUAL_LATER_ATTEMPTS = 4  # for the progress bar


def search_for_group(search: Search, shapes: Sequence[Shape], splits: Sequence[tuple[int, int]]) -> Findings:
    """Take the shape that separates the models most, the best of the (people, trials) in `splits`, and then
    find the fewest people who suffice with those trials."""
    with progress("Trying designs", len(splits) + _USUAL_LATER_ATTEMPTS) as advance:

        def run(people: int, trials: int, stage: int) -> Trial:
            found = attempt(search, shape, people, trials, stage)
            advance(1)
            return found

        screened = sorted(
            (_screened(search, each, *splits[0]) for each in shapes), key=lambda each: -each.separation
        )
        shape = screened[0].shape
        tried = {split: run(*split, SEARCH) for split in splits} if len(splits) > 1 else {}
        ranked = sorted(tried, key=lambda split: -tried[split].rate - tried[split].decisive)
        people, trials = (ranked or splits)[0]
        curve = [best := run(people, trials, CONFIRM)]
        while curve[0].people > FEWEST_PEOPLE and (len(curve) == 1 or curve[0].rate >= search.target):
            curve.insert(0, run(max(curve[0].people // 2, FEWEST_PEOPLE), trials, CURVE))
        while curve[-1].rate < search.target and 2 * curve[-1].people <= MOST_PEOPLE:
            curve.append(run(2 * curve[-1].people, trials, CURVE))
        fewest = None
        if curve[-1].rate >= search.target or best.rate >= search.target:
            needed = _people_needed(curve, search.target, 1 / len(search.models))
            fewest = best if needed == people else run(needed, trials, CONFIRM)
            if fewest.rate + fewest.se < search.target:
                enough = (each for each in curve if each.rate >= search.target and each.people >= needed)
                fewest = next(enough, None)
        if not is_nested(search, best.design):
            furthest = min(_MOST_TIMES_THE_PEOPLE * people, MOST_PEOPLE)
            while curve[-1].decisive < search.target and 2 * curve[-1].people <= furthest:
                curve.append(run(2 * curve[-1].people, trials, CURVE))
    return Findings((*(tried[split] for split in ranked), *screened), best, tuple(curve), fewest)


def is_nested(search: Search, design: Design) -> bool:
    """Whether one model contains another, so that the smaller one's data need not rule it out."""
    programs = [program(likelihood(model, design.layout)) for model in search.models]
    return any(contains(*pair) for pair in itertools.permutations(programs, 2))


def attempt(search: Search, shape: Shape, people: int, trials: int, stage: int) -> Trial:
    """How often the verdict is right in simulated experiments of this size."""
    design, models = shape.design(trials), len(search.models)
    affordable = search.datasets * _PEOPLE_PER_DATASET / (people + _OVERHEAD_PEOPLE) / models**2
    experiments = math.ceil(max(affordable * (2 if stage == CONFIRM else 1), _FEWEST_EXPERIMENTS / models))
    outcome = simulate_experiments(
        search.sources(design), people, experiments, search.seed_of(stage), search.jobs
    )
    return Trial(
        shape, design, *overall_rate(outcome.first, experiments), people, float(outcome.decisive.mean())
    )


def _screened(search: Search, shape: Shape, people: int, trials: int) -> Trial:
    """A shape's separation: the G² of each model on each other one's expected counts.

    The chance of a right choice rises with that G²'s root, so the pairs of models are averaged in the root.
    """
    design = shape.design(trials)
    sources, roots = search.sources(design), []
    for truth, rival in itertools.permutations(sources, 2):
        values = truth.values(0, _SCREENED_PEOPLE, _SCREENED_PEOPLE, search.seed)
        expected = truth.cells(values) * np.array(design.trials)[:, None]
        (fitted,) = maximise([program(rival.likelihood)], expected)
        roots.append(math.sqrt(max(2 * np.mean(saturated_loglik(expected) - fitted.loglik), 0)))
    return Trial(shape, design, math.nan, math.nan, people, separation=float(np.mean(roots) ** 2))


def _people_needed(curve: Sequence[Trial], target: float, chance: float) -> int:
    """Where a curve through the rates reaches the target. Evidence grows with the root of the people."""
    people, rates = np.array([(each.people, each.rate) for each in curve]).T
    slopes = np.geomspace(0.005, 5, 400)[:, None]
    predicted = np.clip(chance + (1 - chance) * special.erf(slopes * np.sqrt(people)), 0.005, 0.995)
    loglik = (rates * np.log(predicted) + (1 - rates) * np.log1p(-predicted)) / (people + _OVERHEAD_PEOPLE)
    needed = (special.erfinv((target - chance) / (1 - chance)) / slopes[loglik.sum(axis=1).argmax(), 0]) ** 2
    enough = min(each.people for each in curve if each.rate >= target)
    return int(np.clip(math.ceil(needed), max(FEWEST_PEOPLE, enough // 2), people[-1]))
