"""Remember/know judgments, with or without ratings of confidence."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from recmem_bayes.base.arrays import Ints
from recmem_bayes.base.errors import whole_number
from recmem_bayes.core.layout import MAX_CATEGORIES, NEW, OLD, Layout, Response, Tree, numbered
from recmem_bayes.core.tasks.task import Branch, Prediction, Task, answer_counts, cell_counts

if TYPE_CHECKING:
    from recmem_bayes.core.strengths import Strengths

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


def _predict(strengths: Strengths, tree: Tree) -> Prediction:
    """Criteria on strength give the rating, or old and new. "Remember" has a chance at each strength.

    A model's file may say what that chance is. Otherwise the account has one dimension: "remember" means a
    strength above a criterion. Without ratings that is one more criterion, c2. With ratings it is r, which
    varies from trial to trial with the standard deviation r_sd (Wixted and Stretch, 2004): a fixed one
    could not give both judgments at several ratings.
    """
    chance, ranges, units = strengths.remember(tree.stimulus), {}, {}
    if chance is None and len(tree.categories) == 3:
        return Prediction((Branch(*strengths.tails(tree.stimulus), (0, 1, 2)),))
    if chance is None:
        chance = strengths.equation("Phi((strength - r) / r_sd)")
        ranges = {"r": (-math.inf, math.inf), "r_sd": (0.0, math.inf)}
        units = {"r": strengths.equation("sqrt(1 + r_sd**2)")}
    places = {
        answer: [at for at, response in enumerate(tree.responses) if response.answer in (NEW, answer)]
        for answer in (REMEMBER, KNOW)
    }
    branches = zip(strengths.divided(tree.stimulus, chance), places.values(), strict=True)
    return Prediction(tuple(Branch(*tails, tuple(at)) for tails, at in branches), ranges=ranges, units=units)


TASKS = (Task(REMEMBER_KNOW, _describe, _predict, examples=(layout(3, 3),)),)
