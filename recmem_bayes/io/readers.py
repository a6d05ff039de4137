"""The reader of each task, and which of them a table needs."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from recmem_bayes.base.errors import RecmemError, suggest
from recmem_bayes.core.data import Data
from recmem_bayes.core.layout import TREES
from recmem_bayes.io import doubts
from recmem_bayes.io.counting import old_new as count_old_new
from recmem_bayes.io.counting import trees as count_trees
from recmem_bayes.io.counting.count import Counter
from recmem_bayes.io.inference import old_new, trees
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import option
from recmem_bayes.io.table import Table

OLD_NEW = "old_new"


class Reader(NamedTuple):
    """How one task's tables are read.

    Attributes:
        recognises: Whether a table is plainly of this task.
        infer: A table's whole meaning, given the user's part of it. It may add to the notes.
        checked: The counts, unless they speak against the meaning.
    """

    recognises: Callable[[Table, Meaning], bool]
    infer: Callable[[Table, Meaning, list[str]], Meaning]
    counter: Counter
    checked: Callable[[Table, Meaning, Meaning, Data], Data] = lambda table, said, meaning, data: data

    def trusting(self, table: Table, said: Meaning) -> Meaning:
        """What needs no saying of a table that `Data.to_frame` wrote: its counts are as they should be."""
        within = tuple(name for name in table.cells if name in ("condition", "bias"))
        if self is not READERS[OLD_NEW]:
            return replace(said, within=within)
        return replace(said, within=within, direction="normal", cumulative="no", lures="blocks")


# In the order in which they are tried.
READERS = {
    TREES: Reader(trees.recognises, trees.infer, count_trees.COUNTER),
    OLD_NEW: Reader(lambda table, said: True, old_new.infer, count_old_new.COUNTER, doubts.checked),
}


def reader_for(table: Table, said: Meaning) -> Reader:
    """The reader of the task that the user names, or else the first that knows the table."""
    if said.task is None:
        return next(reader for reader in READERS.values() if reader.recognises(table, said))
    if (task := said.task.lower().replace("-", "_")) not in READERS:
        raise RecmemError(f"{option('task')} cannot be {said.task!r}. {suggest(task, READERS)}")
    return READERS[task]
