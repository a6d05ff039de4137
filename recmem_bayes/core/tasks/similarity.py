"""The mnemonic similarity task: is an item old, new, or similar to an old one?"""

from collections.abc import Sequence

from recmem_bayes.core.layout import NEW, OLD, Layout, Tree
from recmem_bayes.core.tasks.task import Task

SIMILARITY = "similarity"
LURE = "lure"
RESPONSES = (OLD, NEW, "similar")


def layout(bins: Sequence[str] = ("",)) -> Layout:
    """Old items, new items, and the lures of each bin of similarity, which is their condition."""
    plain = [Tree(item, RESPONSES, task=SIMILARITY) for item in (OLD, NEW)]
    return Layout((*plain, *(Tree(LURE, RESPONSES, levels=(label,), task=SIMILARITY) for label in bins)))


TASKS = (Task(SIMILARITY, lambda trees: "old, new and similar responses", examples=(layout(),)),)
