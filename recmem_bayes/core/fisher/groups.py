"""How a likelihood's criterion sets and cells are laid out in arrays."""

import itertools
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy

from recmem_bayes.base.arrays import Ints
from recmem_bayes.core.likelihood import CriterionSet, Likelihood
from recmem_bayes.core.logspace import Array
from recmem_bayes.core.strengths import Tails

# The log of zero, for a cell that cannot occur or a tree with no trials. Zero times this is zero.
NEVER = -1e30
ROUNDING = 2.0**-52


class SetGroup(NamedTuple):
    """Neighbouring criterion sets with the same equations, such as the bias levels of one block.

    Attributes:
        size: The number of criteria in each set.
        trees: Each split's tree, with the axes (set, split).
        rates: Each split's tails.
    """

    sets: slice
    size: int
    trees: Ints
    rates: tuple[Tails, ...]

    @property
    def has_whole_trees(self) -> bool:
        """Whether each split is all of its tree."""
        return len(set(self.trees[0])) == len(self.rates)


class CellSources(NamedTuple):
    """Where each cell's probability comes from, for cells in the order (tree, category).

    A *piece* is one interval of one split. Pieces are numbered in the order (set, split, interval). The
    written cells follow them, and then a piece that is always zero for each place that has no other.

    Attributes:
        pieces: (term, cell): the pieces that add up to each cell.
        lower: The place among all criteria of the one below each cell, or −1; and `upper` of the one above.
    """

    pieces: Ints
    lower: Ints
    upper: Ints


@lru_cache(maxsize=256)
def set_groups(likelihood: Likelihood) -> tuple[SetGroup, ...]:
    """The likelihood's criterion sets, in groups that one array can hold."""

    def shape(each: CriterionSet) -> tuple[int, tuple[Tails, ...]]:
        return len(each.criteria), tuple(Tails(split.above, split.below) for split in each.splits)

    found, first = [], 0
    for (size, rates), sets in itertools.groupby(likelihood.criterion_sets, key=shape):
        trees = np.array([[split.tree for split in each.splits] for each in sets])
        found.append(SetGroup(slice(first, first + len(trees)), size, trees, rates))
        first += len(trees)
    return tuple(found)


@lru_cache(maxsize=256)
def cell_sources(likelihood: Likelihood) -> CellSources:
    """The pieces and the criteria of every cell."""
    width, numbers = likelihood.layout.width, itertools.count()
    pieces: list[list[int]] = [[] for _ in range(likelihood.layout.cells.size)]
    lower, upper = np.full((2, len(pieces)), -1)
    first = 0
    for each in likelihood.criterion_sets:
        for split in each.splits:
            cells = split.tree * width + np.array(split.categories)
            lower[cells[1:]] = upper[cells[:-1]] = first + np.arange(len(each.criteria))
            for cell in cells:
                pieces[cell].append(next(numbers))
        first += len(each.criteria)
    for tree, equations in enumerate(likelihood.cells):
        for category in range(len(equations)):
            pieces[tree * width + category].append(next(numbers))
    terms = [
        [own[at] if at < len(own) else next(numbers) for own in pieces] for at in range(max(map(len, pieces)))
    ]
    return CellSources(np.array(terms), lower, upper)


def written(likelihood: Likelihood) -> list[sympy.Expr]:
    """The cells that are written out, in order."""
    return [cell for cells in likelihood.cells for cell in cells]


def reshaped(array: Array, axes: int, shape: tuple[int, ...]) -> Array:
    """`array`, with its first `axes` axes reshaped."""
    return array.reshape((*shape, *(array.shape[axis] for axis in range(axes, array.ndim))))


def take(array: Array, positions: Ints) -> Array:
    """`array[positions]`, as a slice where it is one."""
    step = int(positions[1] - positions[0]) if len(positions) > 1 else 1
    if step > 0 and (np.diff(positions) == step).all():
        return array[int(positions[0]) : int(positions[-1]) + 1 : step]
    return array[positions]
