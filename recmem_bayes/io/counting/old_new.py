"""Counting yes/no responses and ratings of old and new items."""

import numpy as np
import pandas as pd

from recmem_bayes.base.arrays import Bools, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.layout import NEW, OLD
from recmem_bayes.io.counting.conditions import arrange
from recmem_bayes.io.counting.count import Counter, Placed, Trials
from recmem_bayes.io.counting.trials import answered, with_confidence
from recmem_bayes.io.counting.wide import ROW, lengthened, old_new_cells
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import advice, option
from recmem_bayes.io.rows import obeying
from recmem_bayes.io.table import Column, Table, as_numbers, grouped, listed
from recmem_bayes.io.words import CORRECT, WRONG, outcomes


def recast(table: Table, meaning: Meaning) -> tuple[Table, Meaning]:
    """The table with a row for each trial or count, and its meaning."""
    if not (cells := old_new_cells(meaning)):
        return with_confidence(table, meaning)
    table, meaning = lengthened(table, meaning, cells)
    codes = {"said_old": OLD, "said_new": NEW} if meaning.response else {}
    return table, meaning.where(old=OLD, new=NEW, **codes)


def old_items(table: Table, meaning: Meaning) -> Bools:
    """Which rows are old items. Without codes, the column holds the correct key."""
    column = table[str(meaning.stimulus)]
    if meaning.old_key and not meaning.old:
        return _is_old_key(column, table[meaning.old_key])
    return _is_first(column, meaning, "old", "new")


def old_responses(table: Table, meaning: Meaning) -> Bools:
    """Which rows have the response "old"."""
    if meaning.correct:
        return correct_rows(table[meaning.correct]) == old_items(table, meaning)
    column = table[str(meaning.response)]
    if meaning.old_key:
        return _is_old_key(column, table[meaning.old_key])
    return _is_first(column, meaning, "said_old", "said_new")


def _is_first(column: Column, meaning: Meaning, first: str, second: str) -> Bools:
    """Which rows have a code of the first option. All others must have one of the second."""
    one, other = (column.matches(getattr(meaning, name)) for name in (first, second))
    column.refuse(one & other, f"is given both as {option(first)} and as {option(second)}.")
    column.refuse(~(one | other), f"is not among the codes of {option(first)} or {option(second)}.")
    return one[column.codes]


def correct_values(column: Column) -> Bools:
    """Which values of a column of accuracy mean a correct response."""
    return column.matches(CORRECT) | outcomes(column, "hit", "cr")


def correct_rows(column: Column) -> Bools:
    """Which rows of a column of accuracy are correct. All others must be errors."""
    correct = correct_values(column)
    unknown = ~(correct | column.matches(WRONG) | outcomes(column))
    rule = [f"{column.name}={value}" for value in column.values[unknown][:5]]
    has_both = correct.any() and not (correct | unknown).all()
    remedy = f"If it marks no response, say {advice(missing=rule)}" if has_both else "Write 1 and 0 instead"
    cause = "does not say whether a response was correct, as 1 and 0 do"
    column.refuse(unknown, f"{cause}. The column holds {listed(column.values)}. {remedy}.")
    return correct[column.codes]


def _is_old_key(column: Column, keys: Column) -> Bools:
    """Which rows hold their own "old" key. Beside each such key, just one other may occur."""
    keys = keys.labels()
    keys.refuse(keys.blanks(), 'does not say which response means "old".')
    matching = np.array([column.matches([key]) for key in keys.values])
    keys.refuse(~matching.any(axis=1), f"is never given in the column {column.name!r}.")
    old = matching[keys.codes, column.codes]
    for at, key in enumerate(keys.values):
        others = column.take((keys.codes == at) & ~old).labels()
        rare = np.arange(len(others.values)) != np.bincount(others.codes, minlength=1).argmax()
        others.refuse(
            rare,
            f"is a third response, beside {key!r} and {listed(others.values[~rare])}. If it marks no "
            f"response, say {advice(missing=list(others.values[rare]))}.",
        )
    return old


def scale_steps(column: Column, meaning: Meaning) -> tuple[Ints, int]:
    """Each row's step on the scale, from 0 up, and how many steps there are."""
    if meaning.cuts:
        column.refuse(~np.isfinite(column.numbers), "is not a number.")
        cuts = as_numbers(meaning.cuts)
        return np.searchsorted(cuts, column.numbers, side="right")[column.codes], len(cuts) + 1
    places = np.array([column.matches([code]) for code in meaning.scale])
    column.refuse(places.sum(axis=0) > 1, f"comes twice in {option('scale')}.")
    outside = ~places.any(axis=0)
    column.refuse(
        outside,
        f"is not on the scale {listed(meaning.scale)}. If it marks no response, say "
        f"{advice(missing=[*meaning.missing, *column.values[outside][:5]])}.",
    )
    return places.argmax(axis=0)[column.codes], len(meaning.scale)


def _own_steps(table: Table, meaning: Meaning, name: str) -> tuple[Ints, Ints]:
    """Each row's step, and the number of steps on its scale.

    A group's scale ends at its highest step, and starts at the lowest among groups with that end.
    """
    step, steps = scale_steps(table[name], meaning)
    if meaning.scale_by is None:
        return step, np.full(len(step), steps)
    owners = meaning.id if meaning.scale_by in (*meaning.id, ROW) else [meaning.scale_by]
    top = pd.Series(step).groupby(grouped(*(table[each].codes for each in owners))[0]).transform("max")
    bottom = pd.Series(step).groupby(top).transform("min").to_numpy()
    return step - bottom, np.maximum(top.to_numpy() - bottom + 1, 2 if meaning.rating else 1)


def categories(table: Table, meaning: Meaning, said_old: Bools | None) -> tuple[Ints, Ints]:
    """Each row's category, from 0 for surest "new", and the number of categories on its scale.

    Args:
        said_old: Each row's decision, or None where the responses are ratings.
    """
    if said_old is None:
        category, points = _own_steps(table, meaning, str(meaning.rating))
    else:
        sureness, steps = np.zeros(len(table), dtype=np.int64), np.ones(len(table), dtype=np.int64)
        if meaning.confidence:
            rated = said_old == (meaning.unrated == NEW) if meaning.unrated else np.ones_like(said_old)
            sureness[rated], steps[rated] = _own_steps(table.take(rated), meaning, meaning.confidence)
            steps[~rated] = steps.max()
            if meaning.surest == "low":
                sureness = np.where(rated, steps - 1 - sureness, 0)
        below, above = (np.ones_like(steps) if meaning.unrated == side else steps for side in (NEW, OLD))
        category, points = np.where(said_old, below + sureness, below - 1 - sureness), below + above
    turned = np.any([np.zeros(len(table), dtype=bool), *(obeying(table, r) for r in meaning.reverse)], axis=0)
    return np.where(turned ^ (meaning.direction == "reversed"), points - 1 - category, category), points


def has_response(table: Table, meaning: Meaning) -> Bools:
    """Which rows have a whole response."""
    rows = answered(table, meaning, "response", "correct", "rating")
    rated = answered(table, meaning, "confidence")
    if meaning.unrated and rows.any():
        rated[rows] |= old_responses(table.take(rows), meaning) == (meaning.unrated == OLD)
    return rows & rated


def _place(trials: Trials, meaning: Meaning, notes: list[str]) -> Placed:
    table = trials.table
    old = old_items(table, meaning)
    if old.all() or not old.any():
        lacking = "lures" if old.any() else "old items"
        raise RecmemError(f"{table[str(meaning.stimulus)].title}: there are no {lacking}.")
    category, points = categories(table, meaning, None if meaning.rating else old_responses(table, meaning))
    if points.max() < 2:
        raise RecmemError(f"{table[str(meaning.rating)].title}: every trial has the same rating.")
    layout, tree = arrange(trials, meaning, old, points, category / (points - 1), notes)
    if meaning.lures == "repeated":
        tree = np.where(_repeats(trials, meaning, *grouped(trials.person, tree, category)), -1, tree)
        notes.append("Counted the lures once, as each condition repeats them.")
    return Placed(layout, tree, category)


def _repeats(trials: Trials, meaning: Meaning, cell: Ints, first: Ints) -> Bools:
    """Which rows of lures count a cell that an earlier row has counted. They must agree with it."""
    if meaning.count is None:
        raise RecmemError(f"{option('lures')} can be 'repeated' only in a table of counts.")
    again = (first[cell] != np.arange(len(cell))) & ~old_items(trials.table, meaning)
    if (differs := again & (trials.weights != trials.weights[first[cell]])).any():
        raise RecmemError(
            f"{trials.table.places.at(int(differs.argmax()))}: the counts of lures are not those of the "
            f"first condition. To add them up, say {advice(lures='shared')}."
        )
    return again


COUNTER = Counter(recast, has_response, _place, old_items)
