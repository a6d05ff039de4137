"""The reader of each task, and which of them a table needs."""

from recmem_bayes.base.errors import RecmemError, suggest
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import option
from recmem_bayes.io.table import Table
from recmem_bayes.io.tasks import (
    joint,
    lineup,
    listed,
    old_new,
    ranking,
    remember_know,
    similarity,
    source,
    two_kinds,
)
from recmem_bayes.io.tasks.reader import SPECIAL_OPTIONS, Reader

# In the order in which they are tried. The last takes any table.
READERS = {
    reader.task: reader
    for reader in (
        listed.READER,
        old_new.TREES_READER,
        *lineup.READERS,
        similarity.READER,
        remember_know.READER,
        source.READER,
        *two_kinds.READERS,
        joint.READER,
        *ranking.READERS,
        old_new.READER,
    )
}


def reader_for(table: Table, said: Meaning) -> Reader:
    """The reader of the task that the user names, or else the first that knows the table."""
    if said.task is None:
        reader = next(reader for reader in READERS.values() if reader.recognises(table, said))
    elif (task := str(said.task).lower().replace("-", "_")) in READERS:
        reader = READERS[task]
    else:
        raise RecmemError(f"{option('task')} cannot be {said.task!r}. {suggest(task, READERS)}")
    said.refuse(f"the task is {reader.task}", *(name for name in SPECIAL_OPTIONS if name not in reader.takes))
    return reader
