"""The design in which NML best tells models apart from one person's data, and the trials that it needs."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from recmem_bayes.base.progress import progress
from recmem_bayes.engine.penalties import MAX_LEVELS, MAX_TRIALS, nml
from recmem_bayes.studies.planning.search import CONFIRM, CURVE, FINAL, SEARCH, Findings, Search
from recmem_bayes.studies.planning.shapes import Shape, Trial
from recmem_bayes.studies.recover import overall_rate, simulate_selection

_SEARCH_SE, _CONFIRM_SE = 0.03, 0.01
_FINALISTS = 3
_MOST_DOUBLINGS = 7
_DATASETS = {SEARCH: 1, FINAL: 3, CURVE: 2, CONFIRM: 5}  # as multiples of the search's
_USUAL_LATER_WORK = 22  # for the progress bar


def search_for_one(search: Search, shapes: Sequence[Shape], budget: int) -> Findings:
    """Try each shape with `budget` trials, and then the best one with more and fewer."""

    def attempt(shape: Shape, size: int, stage: int) -> Trial:
        design, se = shape.design(size), _CONFIRM_SE if stage == CONFIRM else _SEARCH_SE
        datasets = _DATASETS[stage] * search.datasets
        penalties = np.array(
            [[nml(each, design, se, search.seed, jobs=search.jobs).value for each in search.models]]
        )
        outcome = simulate_selection(
            search.sources(design), penalties, 0 * penalties, datasets, search.seed_of(stage), search.jobs
        )
        advance(_DATASETS[stage])
        return Trial(shape, design, *overall_rate(outcome["shares"][0], datasets))

    with progress(
        "Trying designs", len(shapes) + _DATASETS[FINAL] * _FINALISTS + _USUAL_LATER_WORK
    ) as advance:
        tried = sorted((attempt(shape, budget, SEARCH) for shape in shapes), key=lambda trial: -trial.rate)
        finals = sorted(
            (attempt(each.shape, budget, FINAL) for each in tried[:_FINALISTS]), key=lambda trial: -trial.rate
        )
        shape, target = finals[0].shape, search.target
        best = attempt(shape, budget, CONFIRM)
        curve = _curve(lambda size: attempt(shape, size, CURVE), best, budget, target)
        size = _crossing(curve, target)
        fewest = attempt(shape, size, CONFIRM) if size else None
        while fewest and fewest.rate + fewest.se < target and fewest.design.total < curve[-1].design.total:
            fewest = attempt(
                shape, min(math.ceil(1.25 * fewest.design.total) + MAX_LEVELS, MAX_TRIALS), CONFIRM
            )
    return Findings((*finals, *tried[_FINALISTS:]), best, tuple(curve), fewest)


def _curve(attempt: Callable[[int], Trial], best: Trial, budget: int, target: float) -> list[Trial]:
    """Halve and double the budget, twice at least, and on until the target lies between two sizes."""
    curve, smallest = [best], 8 * len(best.shape.base_rates)
    for step in range(1, _MOST_DOUBLINGS + 1):
        if budget >> step >= smallest and (step <= 2 or curve[0].rate >= target):
            curve.insert(0, attempt(budget >> step))
        if budget << step <= MAX_TRIALS and (step <= 2 or curve[-1].rate < target):
            curve.append(attempt(budget << step))
    return curve


def _crossing(curve: Sequence[Trial], target: float) -> int | None:
    """Where the rate reaches the target, by interpolation in log trials, rounded up to two digits."""
    rates = np.maximum.accumulate([trial.rate for trial in curve])
    if rates[-1] < target:
        return None
    size = math.exp(np.interp(target, rates, np.log([trial.design.total for trial in curve])))
    unit = 10 ** max(int(math.log10(size)) - 1, 0)
    return min(math.ceil(size / unit - 1e-9) * unit, MAX_TRIALS)
