"""Reading the mnemonic similarity task."""

import numpy as np

from recmem_bayes.core.layout import NEW, OLD
from recmem_bayes.core.tasks import similarity
from recmem_bayes.core.tasks.similarity import LURE, RESPONSES, SIMILARITY
from recmem_bayes.io.counting.count import Counter, Placed, Trials
from recmem_bayes.io.counting.trees import in_conditions
from recmem_bayes.io.inference import roles
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.table import Table
from recmem_bayes.io.tasks import reader

_ITEMS: reader.Words = {
    OLD: ("old", "target", "repeat", "repetition", "tr", "t"),
    NEW: ("new", "foil", "novel", "tf", "f"),
    LURE: ("lure", "similar", "tl", "l"),
}
_ANSWERS: reader.Words = dict(
    zip(RESPONSES, (("old", "o"), ("new", "n"), ("similar", "sim", "s")), strict=True)
)


def _recognises(table: Table, said: Meaning) -> bool:
    names = said.named("response") or [name for name in table.cells if roles.is_headed(name, "response")]
    is_told = any(code.startswith("similar=") for code in said.response_codes)
    return is_told or (
        not said.said_old and any(reader.has_words(table[name], _ANSWERS, RESPONSES) for name in names)
    )


def _infer(table: Table, said: Meaning, notes: list[str]) -> Meaning:
    meaning = roles.with_id(table, said.where(task=SIMILARITY))
    response = roles.by_heading(table, meaning, "response") or reader.holding(
        table, meaning, "response", _ANSWERS, RESPONSES
    )
    meaning = meaning.where(response=reader.needed(table, response, "response", "old, similar or new"))
    stimulus = reader.holding(table, meaning, "stimulus", _ITEMS, list(_ITEMS)) or roles.by_heading(
        table, meaning, "stimulus"
    )
    meaning = meaning.where(
        stimulus=reader.needed(table, stimulus, "stimulus", "whether an item is old, a lure or new"),
        lure_bin=reader.headed(table, meaning, "lure_bin", "(lure|l|similarity)?bin"),
    )
    meaning = reader.with_codes(
        table, reader.with_codes(table, meaning, "stimulus", _ITEMS), "response", _ANSWERS
    )
    return reader.with_common_roles(table, meaning)


def _place(trials: Trials, meaning: Meaning, notes: list[str]) -> Placed:
    table = trials.table
    tree, bins = reader.coded(table, meaning, "stimulus", list(_ITEMS)), [""]
    is_lure = tree == list(_ITEMS).index(LURE)
    if meaning.lure_bin and is_lure.any():
        column = table[meaning.lure_bin].take(is_lure).labels()
        column.refuse(column.blanks(), "names no bin, which each lure needs.")
        ranks = column.ranks(by_number=True)
        bins = list(column.values[np.argsort(ranks)])
        tree[is_lure] += ranks[column.codes]
    layout, tree = in_conditions(similarity.layout(bins), tree, trials.conditions)
    return Placed(layout, tree, reader.coded(table, meaning, "response", RESPONSES))


_COUNTER = Counter(reader.as_it_is, reader.has_response, _place)
READER = reader.Reader(SIMILARITY, _recognises, _infer, _COUNTER.count, (*reader.CODE_OPTIONS, "lure_bin"))
