"""The exact NML penalty: a sum over every pattern of counts."""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from scipy import special

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.base.parallel import tracked
from recmem_bayes.engine.program import Program
from recmem_bayes.engine.search import Effort, explore

_PIECE = 2048


def count_patterns(program: Program, trials: tuple[int, ...]) -> int:
    """How many patterns `exact_penalty` would fit."""
    widths = program.likelihood.layout.cells.sum(axis=1).tolist()
    total = 1
    for units in _interchangeable(program, trials):
        ways = math.prod(math.comb(trials[tree] + widths[tree] - 1, trials[tree]) for tree in units[0])
        total *= math.comb(ways + len(units) - 1, len(units))
    return total


def exact_penalty(program: Program, trials: tuple[int, ...], jobs: int | None) -> float:
    """ln Σ_y f(y | best fit to y). Patterns that differ only by swapping like bias levels are fitted once."""
    layout = program.likelihood.layout
    groups = [(units, *_patterns(program, trials, units)) for units in _interchangeable(program, trials)]
    shape = [len(repeats) for *_, repeats in groups]

    def log_sum(start: int) -> float:
        numbers = np.arange(start, min(start + _PIECE, math.prod(shape)))
        counts = np.zeros((len(numbers), *layout.cells.shape), dtype=np.int64)
        log_repeats = np.zeros(len(numbers))
        for (units, ways, choices, repeats), rows in zip(
            groups, np.unravel_index(numbers, shape), strict=True
        ):
            counts[:, np.array(units)] = ways[choices[rows]]
            log_repeats += repeats[rows]
        orders = special.gammaln(np.add(trials, 1)).sum() - special.gammaln(counts + 1).sum(axis=(1, 2))
        return special.logsumexp(
            explore(program, counts, Effort.thorough(program, helped=False)).loglik + orders + log_repeats
        )

    starts = [(start,) for start in range(0, math.prod(shape), _PIECE)]
    label = f"Exact NML of {program.likelihood.model.name}"
    return float(special.logsumexp(list(tracked(label, log_sum, starts, jobs))))


def _interchangeable(program: Program, trials: tuple[int, ...]) -> list[list[tuple[int, ...]]]:
    """Groups of units with the same equations and trials. A unit is a criterion set's trees, or a tree."""
    likelihood = program.likelihood
    units = [each.trees for each in likelihood.criterion_sets]
    units += [(tree,) for tree, cells in enumerate(likelihood.cells) if cells]
    groups: dict[object, list[tuple[int, ...]]] = {}
    for unit in units:
        splits = [
            split._replace(tree=unit.index(split.tree)) for split in likelihood.splits if split.tree in unit
        ]
        key = (*splits, *((likelihood.cells[tree], trials[tree]) for tree in unit))
        groups.setdefault(key, []).append(unit)
    return list(groups.values())


def _patterns(
    program: Program, trials: tuple[int, ...], units: list[tuple[int, ...]]
) -> tuple[Ints, Ints, Floats]:
    """One unit's patterns; each unordered choice of one per unit; and the log of its number of orders."""
    layout = program.likelihood.layout
    per_tree = [list(_shares(trials[tree], layout.cells[tree].sum(), layout.width)) for tree in units[0]]
    ways = np.array(list(itertools.product(*per_tree)))
    chosen = itertools.combinations_with_replacement(range(len(ways)), len(units))
    choices = np.fromiter(itertools.chain.from_iterable(chosen), np.int64).reshape(-1, len(units))
    repeats, run = np.full(len(choices), math.lgamma(len(units) + 1)), np.ones(len(choices))
    for column in range(1, len(units)):
        run = np.where(choices[:, column] == choices[:, column - 1], run + 1, 1)
        repeats -= np.log(run)
    return ways, choices, repeats


def _shares(trials: int, categories: int, width: int) -> Iterator[list[int]]:
    for cuts in itertools.combinations_with_replacement(range(trials + 1), categories - 1):
        yield [high - low for low, high in itertools.pairwise((0, *cuts, trials))] + [0] * (
            width - categories
        )
