"""Source monitoring: is an item from source A, from source B, or new?"""

from recmem_bayes.core.layout import NEW, Layout, Tree
from recmem_bayes.core.tasks.task import Task

SOURCE = "source"
LABELS = ("A", "B", NEW)  # of the items, and of the responses


def layout() -> Layout:
    """A tree for each kind of item."""
    return Layout(tuple(Tree(item, LABELS, task=SOURCE) for item in LABELS))


TASKS = (Task(SOURCE, lambda trees: "source judgments", examples=(layout(),)),)
