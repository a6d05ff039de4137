"""Tasks with two kinds of trial on one scale, which are read as old and new items are.

In source and associative ratings, source A or an intact pair stands for the old item. In a choice between two
alternatives, the old item's being second or on the right does.
"""

import re
from dataclasses import replace

import numpy as np

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.data import Data
from recmem_bayes.core.layout import NEW, OLD, SOURCE_RATINGS, Layout, numbered
from recmem_bayes.core.tasks.paired import FIRST, PAIRED, SECOND
from recmem_bayes.io import doubts
from recmem_bayes.io.counting.old_new import COUNTER
from recmem_bayes.io.inference import old_new, roles
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import advice
from recmem_bayes.io.table import Table, listed, plain
from recmem_bayes.io.tasks.reader import OLD_NEW_OPTIONS, Reader, Words, has_words, headed, holding, needed

_SOURCE_RATING = r"source(conf|confidence|rating|resp|response)"
_PAIRS: Words = {OLD: ("intact", "same"), NEW: ("rearranged", "recombined", "repaired")}
_PLACES: Words = {OLD: ("second", "right", "bottom"), NEW: ("first", "left", "top")}
_PLACE = r"(target|old|correct)(side|position|pos|location|interval)"


def _with_words(table: Table, meaning: Meaning, words: Words) -> Meaning:
    """The meaning with the codes of the stimulus column, if they are these words."""
    values = table[str(meaning.stimulus)].labels().values
    if meaning.given("old", "new") or not has_words(table[str(meaning.stimulus)], words, (OLD, NEW)):
        return meaning
    return meaning.where(
        **{side: [value for value in values if plain(value) in own] for side, own in words.items()}
    )


def _recognises_sources(table: Table, said: Meaning) -> bool:
    if said.given("old", "new", "rating"):
        return False
    is_rated = any(re.fullmatch(_SOURCE_RATING, plain(name)) for name in table.cells)
    has_plain = any(
        roles.is_headed(name, role) for name in table.cells for role in ("response", "rating", "confidence")
    )
    name = next(
        (name for name in table.cells if name == said.stimulus or roles.is_headed(name, "stimulus")), None
    )
    return (is_rated and not has_plain) or bool(
        name and table.has_few(name, 9) and has_words(table[name], _PAIRS, (OLD, NEW))
    )


def _infer_sources(table: Table, said: Meaning, notes: list[str]) -> Meaning:
    said = said.where(task=SOURCE_RATINGS)
    if not said.given("confidence", "response", "old_columns", "count_columns"):
        said = said.where(rating=headed(table, said, "rating", _SOURCE_RATING))
    stimulus = headed(table, said, "stimulus", "(true)?source") or roles.by_heading(table, said, "stimulus")
    if stimulus is None and (stimulus := holding(table, said, "stimulus", _PAIRS, (OLD, NEW))) is None:
        return old_new.infer(table, said, notes)
    said = _with_words(table, said.where(stimulus=stimulus), _PAIRS)
    column = table[stimulus].labels()
    codes = sorted(column.values[~column.blanks()], key=lambda code: (plain(code) not in ("0", NEW), code))
    if not said.given("old", "new") and len(codes) in (2, 3):
        choice = {"task": SOURCE_RATINGS, "old": codes[-1], "new": codes[-2]} | (
            {"keep": f"{stimulus}!={codes[0]}"} if len(codes) == 3 else {}
        )
        raise RecmemError(
            f"{column.title} holds {listed(codes)}. For ratings of source, give the source that high ratings "
            f"stand for as old and the other as new{', and leave new items out' * (len(codes) == 3)}, "
            f"as in {advice(**choice)}."
        )
    return old_new.infer(table, said, notes)


def _recognises_pairs(table: Table, said: Meaning) -> bool:
    names = [
        name for name in table.cells if re.fullmatch(_PLACE, plain(name)) or roles.is_headed(name, "stimulus")
    ]
    if said.given("old", "new", "size") or len(names) != 1 or not table.has_few(names[0], 9):
        return False
    return has_words(table[names[0]], _PLACES, (OLD, NEW))


def _infer_pairs(table: Table, said: Meaning, notes: list[str]) -> Meaning:
    said = said.where(task=PAIRED)
    if not said.given("old_columns", "count_columns"):
        stimulus = headed(table, said, "stimulus", _PLACE) or roles.by_heading(table, said, "stimulus")
        said = said.where(stimulus=needed(table, stimulus, "stimulus", "where the old item was"))
        said = _with_words(table, said, _PLACES)
        column = table[str(said.stimulus)].labels()
        if not said.given("old", "new"):  # The task is symmetrical, so either code may be the second.
            said = said.where(old=sorted(column.values[~column.blanks()])[-1:])
    return old_new.infer(table, said, notes)


def _as_pairs(table: Table, said: Meaning, meaning: Meaning, data: Data) -> Data:
    """The checked counts of old and new items as those of the second and the first place."""
    data = doubts.checked(table, said, meaning, data)
    trees = data.layout.trees
    if data.layout.other_lures or any(tree.levels != tree.block_levels or tree.size for tree in trees):
        raise RecmemError(
            f"{table.source}: each condition needs the old item in both places, and all need one scale."
        )
    order = np.array([at for old in data.layout.of(OLD) for at in (data.layout.lures(old), old)])
    labels, places = numbered(data.layout.width), {NEW: FIRST, OLD: SECOND}
    layout = Layout(
        tuple(
            replace(trees[at], stimulus=places[trees[at].stimulus], categories=labels, task=PAIRED)
            for at in order
        )
    )
    log = data.log and replace(data.log, tree=np.argsort(order)[data.log.tree])
    return replace(data, layout=layout, counts=data.counts[:, order], log=log)


READERS = (
    Reader(
        SOURCE_RATINGS, _recognises_sources, _infer_sources, COUNTER.count, OLD_NEW_OPTIONS, doubts.checked
    ),
    Reader(PAIRED, _recognises_pairs, _infer_pairs, COUNTER.count, OLD_NEW_OPTIONS, _as_pairs),
)
