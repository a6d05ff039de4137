"""The readers of old and new items, and of tree models, which the other tasks build on."""

from recmem_bayes.core.layout import TREES
from recmem_bayes.io import doubts
from recmem_bayes.io.counting import old_new as count_old_new
from recmem_bayes.io.counting import trees as count_trees
from recmem_bayes.io.inference import old_new, trees
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import advice, option
from recmem_bayes.io.table import Table, listed
from recmem_bayes.io.tasks import ranking
from recmem_bayes.io.tasks.reader import OLD_NEW_OPTIONS, Reader


def _infer(table: Table, said: Meaning, notes: list[str]) -> Meaning:
    """The meaning of the old and new items, with a word on any other task that the table may also hold."""
    meaning = old_new.infer(table, said, notes)
    if meaning.count_columns and (choices := ranking.count_columns(table, meaning)):
        notes.append(
            f"Did not count the columns {listed(choices)}. If they are forced choices, give the number of "
            f"alternatives with {option('size')}, and {advice(find='new')} if the new item was to be found."
        )
    return meaning


READER = Reader(
    "old_new",
    lambda table, said: True,
    _infer,
    count_old_new.COUNTER.count,
    OLD_NEW_OPTIONS,
    doubts.checked,
)
TREES_READER = Reader(TREES, trees.recognises, trees.infer, count_trees.COUNTER.count, ("count_columns",))
