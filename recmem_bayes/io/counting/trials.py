"""Which rows are trials, and which of those have a response."""

from dataclasses import replace

import numpy as np

from recmem_bayes.base.arrays import Bools, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.io.counting.wide import made_up
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import COLUMN_ROLES, advice, option
from recmem_bayes.io.rows import obeying
from recmem_bayes.io.table import Table, as_numbers, combinations, grouped, listed, plain, several
from recmem_bayes.io.words import TRIAL_NUMBER

RESPONSE_ROLES = ("response", "correct", "judgment", "rating", "confidence")


def weights_of(table: Table, meaning: Meaning) -> Ints:
    """Each row's number of trials."""
    return table[meaning.count].counts() if meaning.count else np.ones(len(table), dtype=np.int64)


def refuse_lacking(table: Table, meaning: Meaning) -> None:
    """Refuse a file, among several, that lacks a column with a role."""
    if (files := table.places.files) is None:
        return
    for name in meaning.named(*COLUMN_ROLES):
        if (lacking := np.isin(files, table.lacking.get(name, ()))).any():
            own = table[table.of_paths[0]].take(lacking)
            raise RecmemError(
                f"{table.places.names[files[lacking][0]]} has no column {name!r}, which other files have. "
                f"Correct it, or leave it out with {advice(keep=f'{own.name}!=' + ','.join(own.values))}."
            )


def shows_item(table: Table, meaning: Meaning) -> Bools:
    """Which rows show an item. Others, such as instructions and closing screens, are no trials."""
    if meaning.stimulus is None:
        return np.ones(len(table), dtype=bool)
    return table[meaning.stimulus].filled((*meaning.old, *meaning.new, *_codes(meaning.stimulus_codes)))


def _codes(pairs: tuple[str, ...]) -> list[str]:
    return [pair.partition("=")[2] for pair in pairs]


def with_items(table: Table, meaning: Meaning, notes: list[str]) -> Table:
    """The rows that show an item."""
    shown = shows_item(table, meaning)
    if not shown.any():
        raise RecmemError(f"{table[str(meaning.stimulus)].title} is empty.")
    if not shown.all():
        notes.append(
            f"Left out {several((~shown).sum(), 'row')} with nothing in the column {meaning.stimulus!r}."
        )
    return table.take(shown)


def answered(table: Table, meaning: Meaning, *roles: str) -> Bools:
    """Which rows have a response in the column of each of these roles."""
    rows = np.ones(len(table), dtype=bool)
    for name in meaning.named(*roles):
        rows &= table[name].filled(
            (*meaning.said_old, *meaning.said_new, *meaning.scale, *_codes(meaning.response_codes))
        )
    unasked = set(meaning.named(*RESPONSE_ROLES)) - set(meaning.named(*roles))
    # A code such as 0 is not looked for in a column of accuracy, where it marks an error.
    usual = meaning.named("response", "judgment", "rating", "confidence") or meaning.named("correct")
    for text in meaning.missing:
        name, _, code = text.rpartition("=")
        names = [name if name in table.cells else table.find(name)] if name else usual
        marks = {n: (table[n].matches([code]) if code else table[n].blanks())[table[n].codes] for n in names}
        marked = [found for found in marks.values() if found.any()]
        # A small number may be a missed response in one column and a real one in the other.
        if len(marked) > 1 and (marked[0] != marked[1]).any() and 0 <= as_numbers([code])[0] < 9:
            raise RecmemError(
                f"{table.source}: both of the columns {listed(names)} have the code {code}. Say in which it "
                f"marks no response, as in {advice(missing=f'{names[-1]}={code}')}."
            )
        for heading in marks.keys() - unasked:
            rows &= ~marks[heading]
    return rows


def with_confidence(table: Table, meaning: Meaning) -> tuple[Table, Meaning]:
    """The table with one row for each trial, where the decision and its confidence had one each."""
    if meaning.confidence_rows is None:
        return table, meaning
    source = meaning.confidence or meaning.response
    if source is None or meaning.stimulus is None:
        raise RecmemError(f"{option('confidence_rows')} needs the column of the {option('response')}.")
    adds = obeying(table, meaning.confidence_rows)
    decision = _decisions(table, meaning, shows_item(table, meaning) & ~adds, adds)
    table[source].refuse_rows(adds & (decision < 0), "is confidence, but no decision comes before it.")
    rows, again = np.flatnonzero(adds), adds.copy()
    again[rows[np.unique(decision[rows], return_index=True)[1]]] = False
    table[source].refuse_rows(again, "is confidence, but the decision before it has one already.")
    stimulus = table[meaning.stimulus].labels()
    stimulus.refuse_rows(
        adds & stimulus.filled() & (stimulus.codes != stimulus.codes[decision]),
        "differs from the decision that this row's confidence would belong to.",
    )
    confidence = np.full(len(table), "", dtype=object)
    confidence[decision[rows]] = table[source].values[table[source].codes[rows]]
    name = made_up("confidence") if source == meaning.response else source
    joined = replace(table, codings={**table.codings, name: table[source].coding})
    return joined.with_columns({name: confidence}).take(~adds), meaning.where(confidence=name)


def _decisions(table: Table, meaning: Meaning, decides: Bools, adds: Bools) -> Ints:
    """For each row, the position of its decision, or -1: by the trial's number, or else the one before."""
    owners = [table[name].codes for name in (*meaning.id, *table.of_paths[:1])]
    person = grouped(np.zeros(len(table), dtype=np.int64), *owners)[0]
    for name in table.cells:
        if TRIAL_NUMBER.fullmatch(plain(name)):
            trial = grouped(person, table[name].codes)[0]
            decision = np.full(len(table), -1)
            decision[trial[decides]] = np.flatnonzero(decides)
            if combinations(trial[decides]) == decides.sum() and (decision[trial[adds]] >= 0).all():
                return decision[trial]
    order = np.argsort(person, kind="stable")
    latest = np.maximum.accumulate(np.where(decides[order], np.arange(len(table)), -1))
    decision = np.empty(len(table), dtype=np.int64)
    decision[order] = np.where((latest >= 0) & (person[order[latest]] == person[order]), order[latest], -1)
    return decision
