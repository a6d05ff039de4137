"""Old and new items, judged one at a time; and the trees of a tree model, which name no task."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from recmem_bayes.core.layout import BINARY, RATINGS, SOURCE_RATINGS, TREES, Layout, Tree
from recmem_bayes.core.tasks.task import Branch, Prediction, Task, either

if TYPE_CHECKING:
    from recmem_bayes.core.strengths import Strengths

META_D = "meta_d"  # a rule for ratings


def _points(trees: Sequence[Tree]) -> str:
    return either(f"{len(tree.categories)}-point" for tree in trees)


def _counted(trees: Sequence[Tree]) -> str:
    categories = sum(len(tree.categories) for tree in trees)
    return f"{len(trees)} tree{'s' * (len(trees) > 1)} with {categories} categories"


def _predict(strengths: Strengths, tree: Tree) -> Prediction:
    """The criteria cut the item's own distribution."""
    if strengths.rule == META_D and tree.task != BINARY:
        from recmem_bayes.core.tasks.metacognition import predict  # It loads SymPy.

        return predict(strengths, tree)
    return Prediction((Branch(*strengths.tails(tree.stimulus), tuple(range(len(tree.categories)))),))


TASKS = (
    Task(BINARY, lambda trees: "yes/no responses", _predict),
    Task(RATINGS, lambda trees: f"{_points(trees)} ratings", _predict, (META_D,), (Layout.roc(6),)),
    Task(SOURCE_RATINGS, lambda trees: f"{_points(trees)} source ratings", _predict),
    Task(TREES, _counted),
)
