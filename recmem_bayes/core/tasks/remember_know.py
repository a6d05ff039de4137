"""Remember/know judgments, with or without ratings of confidence."""

from collections.abc import Mapping, Sequence

from numpy.typing import ArrayLike

from recmem_bayes.base.arrays import Ints
from recmem_bayes.base.errors import whole_number
from recmem_bayes.core.layout import MAX_CATEGORIES, NEW, OLD, Layout, Response, Tree, numbered
from recmem_bayes.core.tasks.task import Task, answer_counts, cell_counts

REMEMBER_KNOW = "remember_know"
KNOW, REMEMBER = "know", "remember"


def layout(new_ratings: int = 1, old_ratings: int = 1) -> Layout:
    """Old and new items. Categories are "new", "know" and "remember", each by its ratings on one scale."""
    below = whole_number('The number of ratings that mean "new"', new_ratings, 1, MAX_CATEGORIES)
    above = whole_number('The number of ratings that mean "old"', old_ratings, 1, MAX_CATEGORIES)
    scale = numbered(below + above) if below + above > 2 else ("", "")
    responses = (
        *(Response(NEW, rating) for rating in scale[:below]),
        *(Response(answer, rating) for answer in (KNOW, REMEMBER) for rating in scale[below:]),
    )
    categories = tuple(map(str, responses))
    return Layout(
        tuple(Tree(item, categories, task=REMEMBER_KNOW, responses=responses) for item in (OLD, NEW))
    )


def counted(old: Mapping[str, ArrayLike], new: Mapping[str, ArrayLike]) -> tuple[Layout, Ints]:
    """The layout of `Data.remember_know`, and its counts as (person, cell)."""
    counts = [answer_counts(name, given, (NEW, KNOW, REMEMBER)) for name, given in ((OLD, old), (NEW, new))]
    found = layout(counts[0][NEW].shape[1], counts[0][KNOW].shape[1])
    return found, cell_counts(found.trees, counts)


def _describe(trees: Sequence[Tree]) -> str:
    return "remember/know judgments" + " with ratings" * any(len(tree.categories) > 3 for tree in trees)


TASKS = (Task(REMEMBER_KNOW, _describe),)
