"""Forced choice and ranking: one old item among new ones, or one new item among old ones."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from recmem_bayes.base.errors import RecmemError, whole_number
from recmem_bayes.core.layout import NEW, OLD, Layout, Tree, numbered
from recmem_bayes.core.tasks.task import Prediction, Task, either

if TYPE_CHECKING:
    from sympy import Expr

    from recmem_bayes.core.strengths import Strengths, Tails

RANKING = "ranking"
TARGET, LURE = "target", "lure"  # the stimulus: the one item that is to be found
MAX_SIZE = 8


def layout(size: int, ranks: int | None = None, find: str = OLD) -> Layout:
    """One tree. Its categories are the first `ranks` ranks of the item to `find`, and then all later ones."""
    size = whole_number("The number of alternatives", size, 2, MAX_SIZE)
    told = size - 1 if ranks is None else min(whole_number("The number of ranks", ranks, 1, size), size - 1)
    if find not in (OLD, NEW):
        raise RecmemError(f'find must be "old" or "new", not {find!r}.')
    rest = str(size) if told == size - 1 else f"{told + 1}+"
    return Layout((Tree(TARGET if find == OLD else LURE, (*numbered(told), rest), task=RANKING, size=size),))


def _describe(trees: Sequence[Tree]) -> str:
    chosen_once = all(len(tree.categories) == 2 for tree in trees)
    return (
        f"{'forced choice' if chosen_once else 'ranking'} among {either(tree.size for tree in trees)} items"
    )


def _predict(strengths: Strengths, tree: Tree) -> Prediction:
    """Among m items, P(rank i) = C(m − 1, i − 1) ∫ (1 − F)^(m − i) · F^(i − 1) dH.

    Finding the one new item is the mirror image, with the weakest item first.
    """
    others, last = tree.size - 1, len(tree.categories) - 1

    def chance(ranks: range) -> Expr:
        def given(old: Tails, new: Tails) -> Expr:
            ahead, behind = new if tree.stimulus == TARGET else (old.below, old.above)
            return sum(math.comb(others, rank) * ahead**rank * behind ** (others - rank) for rank in ranks)

        return strengths.mean(OLD if tree.stimulus == TARGET else NEW, given)

    cells = [*(chance(range(rank, rank + 1)) for rank in range(last)), chance(range(last, tree.size))]
    # The sum is 1 but for the quadrature's error, which every trial would otherwise add to the fit.
    return Prediction(cells=tuple(cell / sum(cells) for cell in cells))


TASKS = (Task(RANKING, _describe, _predict),)
