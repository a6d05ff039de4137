"""From a table and its meaning to `Data`, for any task."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recmem_bayes.base.arrays import Bools, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.data import Data
from recmem_bayes.core.layout import MAX_CELLS, Layout
from recmem_bayes.core.trial_log import TrialLog
from recmem_bayes.io.counting.people import People, per_person
from recmem_bayes.io.counting.trials import RESPONSE_ROLES, refuse_lacking, weights_of, with_items
from recmem_bayes.io.counting.wide import is_made_up
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import advice, option
from recmem_bayes.io.table import Column, Table, combinations, grouped, is_unnamed, listed, plain, several
from recmem_bayes.io.words import GROUP, OF_A_PERSON

MAX_COUNTS = 10**8
_NO_LABEL = ("", "NA", "NaN", "nan")


@dataclass(frozen=True)
class Trials:
    """The rows that are counted, each a trial or several.

    Attributes:
        person: Each row's person.
        weights: Each row's number of trials.
        conditions: The columns of conditions that vary within people.
    """

    table: Table
    person: Ints
    weights: Ints
    conditions: Sequence[Column] = ()


class Placed(NamedTuple):
    """A layout, and each row's cell in it. A row whose tree is -1 repeats another, or counts 0."""

    layout: Layout
    tree: Ints
    category: Ints


@dataclass(frozen=True)
class Counter:
    """What counting needs to know of a task.

    Attributes:
        recast: The table with a row for each trial or count, and its meaning.
        answered: Which rows have a response.
        place: Each trial's cell. It may add to the notes.
        carries_condition: Which rows must carry the label of a person's group; by default, all.
    """

    recast: Callable[[Table, Meaning], tuple[Table, Meaning]]
    answered: Callable[[Table, Meaning], Bools]
    place: Callable[[Trials, Meaning, list[str]], Placed]
    carries_condition: Callable[[Table, Meaning], Bools] | None = None

    def count(self, table: Table, meaning: Meaning, notes: list[str]) -> Data:
        """The counts in a table. Every row is counted, or else named in the notes."""
        return _count(table, meaning, self, notes)


def _count(table: Table, meaning: Meaning, counter: Counter, notes: list[str]) -> Data:
    refuse_lacking(table, meaning)
    table, meaning = counter.recast(table, meaning)
    table = with_items(table, meaning, notes)
    people, weights = People.of(table, meaning), weights_of(table, meaning)
    rows = counter.answered(table, meaning)
    if not rows.any():
        raise RecmemError(f"{table[meaning.named(*RESPONSE_ROLES)[0]].title} holds no responses.")
    if unanswered := weights[~rows].sum():
        notes.append(f"Left out {several(unanswered, 'trial')} without a response.")
    trials = Trials(table.take(rows), people.rows[rows], weights[rows])
    trials, groups = _within_people(trials, meaning, counter, len(people.ids), notes)
    placed = counter.place(trials, meaning, notes)
    if (size := len(people.ids) * placed.layout.cells.size) > MAX_COUNTS:
        raise RecmemError(
            f"{table.source}: {len(people.ids):,} people by {placed.layout.cells.size:,} cells "
            f"is above the limit of {MAX_COUNTS:,} counts."
        )
    counted = placed.tree >= 0
    trials = Trials(trials.table.take(counted), trials.person[counted], trials.weights[counted])
    placed = Placed(placed.layout, placed.tree[counted], placed.category[counted])
    shape = (len(people.ids), *placed.layout.cells.shape)
    cell = np.ravel_multi_index((trials.person, placed.tree, placed.category), shape)
    if meaning.count:
        _refuse_repeats(trials, meaning, people, cell)
    if people.varying:
        hint = f" To keep one apart, name it with {option('condition')}." * bool(meaning.count)
        notes.append(f"Added up over the columns {listed(people.varying)}.{hint}")
    counts, log = np.bincount(cell, trials.weights, size).reshape(shape), _log(trials, placed, meaning)
    try:
        return Data(placed.layout, counts, people.ids, people.traits | groups, log=log)
    except RecmemError as error:
        raise RecmemError(f"{table.source}: {error}") from None


def labelled(column: Column) -> Column:
    """A column of labels, in which R's and pandas' marks for a missing value are empty."""
    if len(column.values) > MAX_CELLS:
        raise RecmemError(f"{column.title} has {len(column.values):,} labels, too many for a design.")
    return replace(column, values=column.values.where(~column.values.isin(_NO_LABEL), "")).labels()


def _within_people(
    trials: Trials, meaning: Meaning, counter: Counter, people: int, notes: list[str]
) -> tuple[Trials, dict[str, tuple[str, ...]]]:
    """The trials with the conditions that vary within people, and the others as traits."""
    conditions, groups = [], {}
    for name in meaning.condition:
        column = labelled(trials.table[name])
        labels = per_person(column, trials.person, people)
        if not labels and counter.carries_condition:
            rows = counter.carries_condition(trials.table, meaning)
            own = column.take(rows)
            if len(own.values) > 1 and len(column.take(~rows).values) == 1:
                labels = per_person(own, trials.person[rows], people)
        if labels and name not in meaning.within:
            groups[column.name] = labels
            notes.append(f"The column {column.name!r} is constant within each person, so it names groups.")
        else:
            conditions.append(column)
    return replace(trials, conditions=conditions), groups


def _refuse_repeats(trials: Trials, meaning: Meaning, people: People, cell: Ints) -> None:
    """Refuse two counts of one cell. In a long table, they add up if any other column tells them apart."""
    table = trials.table
    apart = meaning.named("stimulus", "item", *RESPONSE_ROLES)
    if not is_made_up(meaning.count):
        apart += [*people.varying, *meaning.condition]
    else:
        apart += [name for name in people.varying if name in meaning.within]
        apart += meaning.condition if meaning.lures == "shared" else ()
    group, first = grouped(cell, *(table[name].labels().codes for name in apart))
    if len(first) == len(group):
        return
    at = int((first[group] != np.arange(len(group))).argmax())
    remedy = f"Remove one, or name what tells them apart with {option('id')} or {option('condition')}."
    for name in people.varying:
        if combinations(group, table[name].codes) == len(group):
            is_group = GROUP.fullmatch(plain(name)) or OF_A_PERSON.fullmatch(plain(name))
            as_condition = f"If that is a condition, say {advice(condition=(*meaning.condition, name))}. "
            remedy = (
                f"They differ in {name!r}. {'' if is_group else as_condition}"
                f"If they are different people, say {advice(id=(name, *meaning.id))}."
            )
            break
    earlier = table.places.at(first[group[at]]).removeprefix(f"{table.source}, ")
    raise RecmemError(
        f"{table.places.at(at)}: these counts of person {people.ids[trials.person[at]]!r} repeat the cells "
        f"of {earlier}. {remedy}"
    )


def _log(trials: Trials, placed: Placed, meaning: Meaning) -> TrialLog | None:
    """The single trials, if rows are trials or name their items."""
    if meaning.count and not meaning.item:
        return None
    if trials.weights.sum() > MAX_COUNTS:
        raise RecmemError(f"{option('item')} keeps every trial, and the limit is {MAX_COUNTS:,} trials.")
    if meaning.item:
        trials.table[meaning.item].refuse(trials.table[meaning.item].values == "", "names no item.")
    rows = np.repeat(np.arange(len(trials.table)), trials.weights)
    outcome = meaning.named("count", *RESPONSE_ROLES)
    table = trials.table.take(rows) if meaning.count else trials.table
    columns = _Texts(table.without([*outcome, *filter(is_unnamed, table.cells)]), meaning.item)
    return TrialLog(trials.person[rows], placed.tree[rows], placed.category[rows], columns, meaning.item)


class _Texts(Mapping[str, NDArray[np.generic]]):
    """A table's columns as text, each made when it is asked for. Blanks are "", and decimals have a point."""

    def __init__(self, table: Table, item: str | None) -> None:
        self._table, self._item = table, item

    def __getitem__(self, name: str) -> NDArray[np.generic]:
        column = self._table[name]
        texts = column.values
        if name != self._item:  # An item may be the word "none".
            texts = texts.where(np.isnan(column.numbers), texts.str.replace(",", ".").str.replace("−", "-"))
            is_numeric = (np.isfinite(column.numbers) | column.blanks()).all()
            texts = texts.where(~(column.blanks() if is_numeric else texts.isin(_NO_LABEL)), "")
        return texts.to_numpy(dtype=object)[column.codes]

    def __iter__(self) -> Iterator[str]:
        return iter(self._table.cells)

    def __len__(self) -> int:
        return len(self._table.cells)
