"""Reading a row per person with both their ratings and their forced choices."""

from recmem_bayes.core.data import Data
from recmem_bayes.core.layout import JOINT
from recmem_bayes.io import doubts
from recmem_bayes.io.counting.wide import cell_of
from recmem_bayes.io.inference import old_new
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.table import Table
from recmem_bayes.io.tasks import ranking
from recmem_bayes.io.tasks.old_new import READER as OLD_NEW
from recmem_bayes.io.tasks.reader import OLD_NEW_OPTIONS, Reader

_OF_CHOICES = ("size", "size_column", "find")


def _recognises(table: Table, said: Meaning) -> bool:
    has_items = said.old_columns or sum(bool(cell_of(name)) for name in table.cells) >= 4
    return bool(said.given(*_OF_CHOICES) and has_items)


def _parts(table: Table, meaning: Meaning) -> tuple[tuple[Table, Meaning], tuple[Table, Meaning]]:
    """The table and meaning of the old and new items, and those of the choices."""
    names = [name for name in meaning.count_columns if ranking.rank_of(name)] or ranking.count_columns(
        table, meaning
    )
    others = [name for name in meaning.count_columns if name not in names]
    items = meaning.where(count_columns=others, task=None, **dict.fromkeys(_OF_CHOICES))
    shared = {name: getattr(meaning, name) for name in ("id", "condition", "within", "ignore", *_OF_CHOICES)}
    choices = Meaning().where(**shared, count_columns=names)
    of_items = [name for name in table.cells if cell_of(name)] + items.named("old_columns", "new_columns")
    return (table.without([*names, *meaning.named("size_column")]), items), (table.without(of_items), choices)


def _infer(table: Table, said: Meaning, notes: list[str]) -> Meaning:
    items, choices = _parts(table, said)
    meaning = old_new.infer(*items, notes)
    own = ranking.READERS[1].infer(
        choices[0], choices[1].where(id=meaning.id, condition=meaning.condition), notes
    )
    columns = (*meaning.count_columns, *own.count_columns)
    return meaning.where(
        task=JOINT, count_columns=columns, **{name: getattr(own, name) for name in _OF_CHOICES}
    )


def _count(table: Table, meaning: Meaning, notes: list[str]) -> Data:
    items, (choices, own) = _parts(table, meaning)
    rated = OLD_NEW.count(*items, notes)
    chosen = ranking.COUNTER.count(
        choices, ranking.READERS[1].infer(choices, own.where(lures="blocks"), []), notes
    )
    return Data.joint(doubts.checked(items[0], items[1], items[1], rated), chosen)


READER = Reader(JOINT, _recognises, _infer, _count, (*OLD_NEW_OPTIONS, *_OF_CHOICES))
