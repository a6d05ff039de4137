"""Old and new items, judged one at a time; and the trees of a tree model, which name no task."""

from collections.abc import Sequence

from recmem_bayes.core.layout import BINARY, RATINGS, SOURCE_RATINGS, TREES, Tree
from recmem_bayes.core.tasks.task import Task, either


def _points(trees: Sequence[Tree]) -> str:
    return either(f"{len(tree.categories)}-point" for tree in trees)


def _counted(trees: Sequence[Tree]) -> str:
    categories = sum(len(tree.categories) for tree in trees)
    return f"{len(trees)} tree{'s' * (len(trees) > 1)} with {categories} categories"


TASKS = (
    Task(BINARY, lambda trees: "yes/no responses"),
    Task(RATINGS, lambda trees: f"{_points(trees)} ratings"),
    Task(SOURCE_RATINGS, lambda trees: f"{_points(trees)} source ratings"),
    Task(TREES, _counted),
)
