"""Two alternatives with confidence: which of two items is the old one, and how sure is that?"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from recmem_bayes.base.errors import whole_number
from recmem_bayes.core.layout import MAX_CATEGORIES, Layout, Tree, numbered
from recmem_bayes.core.tasks.task import Branch, Prediction, Task, either

if TYPE_CHECKING:
    from recmem_bayes.core.strengths import Strengths

PAIRED = "paired"
FIRST, SECOND = "first", "second"  # the stimulus: where the old item is


def layout(categories: int) -> Layout:
    """A tree for each place of the old item. Categories run from surest "first" to surest "second"."""
    labels = numbered(whole_number("The number of categories", categories, 2, MAX_CATEGORIES))
    return Layout(tuple(Tree(place, labels, task=PAIRED) for place in (FIRST, SECOND)))


def _describe(trees: Sequence[Tree]) -> str:
    return f"two alternatives on {either(len(tree.categories) for tree in trees)} points"


def _predict(strengths: Strengths, tree: Tree) -> Prediction:
    """The criteria cut the second item's strength less the first's."""
    from recmem_bayes.core.tasks.difference import advantage, difference_bias  # It loads SymPy.

    bias = difference_bias(strengths)
    if tree.stimulus == SECOND:
        above, below = advantage(strengths, bias.symbol)
    else:
        below, above = advantage(strengths, -bias.symbol)
    return Prediction((Branch(above, below, tuple(range(len(tree.categories)))),), bias=bias)


TASKS = (Task(PAIRED, _describe, _predict),)
