"""Which parts of a likelihood can be worked on apart: independent blocks, and classes that share criteria."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.engine.program import Program, program
from recmem_bayes.engine.search import Maxima


class Part(NamedTuple):
    """Some trees of a likelihood, as a program of their own.

    Attributes:
        axes: The place of each of its coordinates among the whole's.
    """

    program: Program
    trees: tuple[int, ...]
    axes: Ints

    @property
    def criteria(self) -> Ints:
        """The places of its criteria among the whole's."""
        return self.axes[: self.program.criteria]

    def counts(self, whole: Floats | Ints) -> Floats | Ints:
        """Its share of counts with the axes (data set, tree, category)."""
        return whole[:, list(self.trees)]

    def maxima(self, whole: Maxima, counts: Floats | Ints) -> Maxima:
        """Its share of the whole's maxima."""
        x, bias, own = whole.x[:, self.axes], whole.bias[:, self.criteria], self.counts(counts)
        return Maxima(x, bias, self.program.at(x, bias, own.sum(axis=2), own).loglik, whole.converged)


class ItemClass(NamedTuple):
    """The trees of one class of items, and the places of the coordinates that no other tree has."""

    trees: tuple[int, ...]
    own: Ints


def part(whole: Program, trees: tuple[int, ...]) -> Part:
    """The part that some trees make."""
    own = program(whole.likelihood.part(trees))
    return Part(own, trees, np.array([whole.names.index(name) for name in own.names], dtype=np.int64))


def blocks(whole: Program) -> list[Part]:
    """The parts that share no parameter. Their fits are independent, and their penalties add."""
    return _blocks(whole.likelihood)


def joined(whole: Program, found: list[Maxima]) -> Maxima:
    """The maxima of a likelihood, from those of its `blocks`."""
    count = len(found[0].x)
    x, bias = np.empty((count, whole.size)), np.empty((count, whole.criteria))
    for block, maxima in zip(blocks(whole), found, strict=True):
        x[:, block.axes], bias[:, block.criteria] = maxima.x, maxima.bias
    converged = np.all([each.converged for each in found], axis=0)
    return Maxima(x, bias, np.sum([each.loglik for each in found], axis=0), converged)


def item_classes(whole: Program) -> list[ItemClass]:
    """The classes of items that are judged on all the same criteria, and have parameters of their own.

    Given the criteria and the parameters that several have, the classes are independent. A base rate that
    shifts the criteria makes such a class too.
    """
    return _item_classes(whole.likelihood)


@lru_cache(maxsize=256)
def _blocks(applied: Likelihood) -> list[Part]:
    return [part(program(applied), trees) for trees, _ in applied.independent_parts()]


@lru_cache(maxsize=256)
def _item_classes(applied: Likelihood) -> list[ItemClass]:
    trees = applied.layout.trees
    by_condition = _classes_by(applied, [(tree.stimulus, tree.levels) for tree in trees])
    return max(by_condition, _classes_by(applied, [(tree.bias, tree.levels) for tree in trees]), key=len)


def _classes_by(applied: Likelihood, labels: Sequence[object]) -> list[ItemClass]:
    conditions: dict[object, list[int]] = {}
    for index, label in enumerate(labels):
        conditions.setdefault(label, []).append(index)
    names = [
        set[str]().union(*(applied.names_in_trees[tree] for tree in trees)) for trees in conditions.values()
    ]
    orders = [{each.name, *each.upper_neighbours} for each in applied.shared]
    found = []
    for trees, used in zip(conditions.values(), names, strict=True):
        own = used.difference(*(other for other in names if other is not used))
        judged = all(set(each.trees) & set(trees) for each in applied.criterion_sets)
        if own and judged and all(order <= used for order in orders if order & used):
            axes = [axis for axis, name in enumerate(program(applied).names) if name in own]
            found.append(ItemClass(tuple(trees), np.array(axes)))
    is_plain = len(conditions) <= 2  # old items and lures alone are no classes
    return found if len(found) > 1 and applied.criterion_sets and not is_plain else []
