"""Two alternatives with confidence: which of two items is the old one, and how sure is that?"""

from recmem_bayes.base.errors import whole_number
from recmem_bayes.core.layout import MAX_CATEGORIES, Layout, Tree, numbered
from recmem_bayes.core.tasks.task import Task, either

PAIRED = "paired"
FIRST, SECOND = "first", "second"  # the stimulus: where the old item is


def layout(categories: int) -> Layout:
    """A tree for each place of the old item. Categories run from surest "first" to surest "second"."""
    labels = numbered(whole_number("The number of categories", categories, 2, MAX_CATEGORIES))
    return Layout(tuple(Tree(place, labels, task=PAIRED) for place in (FIRST, SECOND)))


TASKS = (
    Task(
        PAIRED, lambda trees: f"two alternatives on {either(len(tree.categories) for tree in trees)} points"
    ),
)
