"""Forced choice and ranking: one old item among new ones, or one new item among old ones."""

from collections.abc import Sequence

from recmem_bayes.base.errors import RecmemError, whole_number
from recmem_bayes.core.layout import NEW, OLD, Layout, Tree, numbered
from recmem_bayes.core.tasks.task import Task, either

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


TASKS = (Task(RANKING, _describe),)
