"""Signs that the ids do not tell people apart."""

import re
from collections.abc import Collection

import numpy as np

from recmem_bayes.base.arrays import Bools, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.io.counting.people import identified
from recmem_bayes.io.counting.trials import RESPONSE_ROLES
from recmem_bayes.io.counting.wide import is_made_up
from recmem_bayes.io.inference.evidence import stretches
from recmem_bayes.io.inference.roles import free_columns, hinted, is_long_form
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import advice
from recmem_bayes.io.table import Column, Table, combinations, grouped, listed, plain
from recmem_bayes.io.words import GROUP, ID_LIKE, OCCASION, OF_A_PERSON, OF_A_TRIAL, TRIAL_NUMBER

_FEWEST_ROWS = 4  # of one person, on average
_MANY_LABELS = 5  # A column with fewer, which are mixed through the file, is more likely a condition.
_MOST_GROUPS = 30
_OF_MATERIALS = re.compile("stim|item|material|task|strength|bias|rate|freq")
_OCCASION_IN_PATH = re.compile(r"(?i)sess|ses[-_]|day|run|block|list|part[-_ ]?\d|visit|time|pre|post")


def doubt_people(trials: Table, meaning: Meaning, guessed: Collection[str] = ()) -> None:
    """Refuse a table in which several people may be taken for one.

    Args:
        guessed: The columns that are conditions only by their headings, not by the user's word.
    """
    if not is_made_up(meaning.count):  # Rows of a wide table are never added up.
        for name in meaning.id if not is_long_form(trials) else ():
            _doubt_missing_ids(trials[name])
        if set(meaning.id) <= set(trials.of_paths):
            _doubt_unnamed(trials, meaning)
        if meaning.id:
            _doubt_restarts(trials, meaning, () if meaning.count else guessed)
    if meaning.id:
        _doubt_groups(trials, meaning)


def _doubt_missing_ids(column: Column) -> None:
    """Refuse a mark for a missing value among ids that are numbers. Among initials, NA is somebody."""
    marks = (column.blanks() & (column.values != "")) | column.values.str.fullmatch(r"#\S+[!?]")
    if marks.any() and not marks.all() and np.isfinite(column.numbers[~marks]).all():
        rule = f"{column.name}!={','.join(column.values[marks])}"
        column.refuse(marks, f"names no person. Fill it in, or leave such rows out with {advice(keep=rule)}.")


def _doubt_unnamed(trials: Table, meaning: Meaning) -> None:
    """Refuse a column that may name people, where no column is known to."""
    person = identified(trials, meaning.id)[1]
    numbers = _trial_numbers(trials, ())
    responses = [trials[name].codes for name in meaning.named("stimulus", *RESPONSE_ROLES)]
    for name in sorted(free_columns(trials, meaning), key=lambda name: not hinted(ID_LIKE, name)):
        is_other = hinted(OCCASION, name) or hinted(OF_A_TRIAL, name)
        if (
            name in meaning.within
            or trials.is_measure(name)
            or (is_other and not re.match("subj|partic|person", plain(name)))
        ):
            continue
        column = trials[name]
        part, first = grouped(person, column.codes)
        if len(first) == person.max() + 1 or not _are_whole_tests(trials, meaning, part):
            continue
        if combinations(*responses) == combinations(
            *responses, column.codes
        ):  # It only recodes the response.
            continue
        explains = numbers is not None and combinations(part, numbers) == len(trials) > combinations(
            person, numbers
        )
        is_sorted = stretches(part) <= 2 * len(first)
        if is_sorted or explains or hinted(ID_LIKE, name) or len(column.values) >= _MANY_LABELS:
            raise RecmemError(
                f"{trials.source}: no column is headed as the id, but {name!r} may name people; it holds "
                f"{listed(column.values)}. If so, say {advice(id=name)}. To add up over it, say "
                f"{advice(within=(*meaning.within, name))}."
            )


def _are_whole_tests(trials: Table, meaning: Meaning, part: Ints) -> bool:
    """Whether these parts of the table could each be a person's test, with more than one kind of item."""
    if len(trials) < (2 if meaning.count else _FEWEST_ROWS) * (part.max() + 1):
        return False
    if meaning.stimulus is None or len(trials[meaning.stimulus].values) == 1:
        return True
    kinds = np.bincount(part[grouped(part, trials[meaning.stimulus].labels().codes)[1]])
    return bool((kinds > 1).mean() >= 0.8)


def _trial_numbers(trials: Table, skipped: tuple[str, ...]) -> Ints | None:
    names = [name for name in trials.cells if TRIAL_NUMBER.fullmatch(plain(name)) and name not in skipped]
    return trials[names[0]].codes if names and not trials.is_measure(names[0]) else None


def _doubt_restarts(trials: Table, meaning: Meaning, guessed: Collection[str]) -> None:
    """Refuse ids that may start again in each group, folder or file."""
    ids, person = identified(trials, meaning.id)
    design = [trials[name].codes for name in meaning.named("bias", "condition")]
    cell, order = grouped(person, *design)[0], np.argsort(person, kind="stable")
    settled = (*meaning.within, *meaning.ignore)
    numbers = None if meaning.count else _trial_numbers(trials, settled)
    restarts = numbers is not None and combinations(cell, numbers) < len(trials)
    is_scattered = len(ids) < stretches(person) <= len(trials) / _FEWEST_ROWS
    names = [*free_columns(trials, meaning.where(ignore=())), *meaning.condition, *reversed(trials.of_paths)]
    names = [name for name in names if name in trials.of_paths or trials.has_few(name, _MOST_GROUPS)]
    calm = [name for name in names if name in settled or _is_occasion(trials, name)]
    for name in dict.fromkeys([*calm, *names]):
        column = trials[name]
        part, first = grouped(person, column.codes)
        if len(first) == len(ids) or not (name in trials.of_paths or _are_whole_tests(trials, meaning, part)):
            continue
        is_blocked = stretches(part[order]) == len(first)
        is_new = name in guessed or combinations(cell, column.codes) > cell.max() + 1
        separates = (
            restarts and numbers is not None and combinations(cell, column.codes, numbers) == len(trials)
        )
        if name in calm:
            is_doubtful = False
        elif name in trials.of_paths:
            # Trial numbers that go on from one file to the next show one person's test in parts.
            is_doubtful = is_new and (numbers is None or restarts)
        elif GROUP.fullmatch(plain(name)):
            is_doubtful = is_blocked or name not in meaning.condition
        else:
            is_personal = OF_A_PERSON.fullmatch(plain(name)) and not column.blanks().any()
            comes_apart = is_scattered and stretches(part) == len(first) == stretches(person)
            comes_apart &= not hinted(_OF_MATERIALS, name)
            is_unknown = separates and not hinted(OF_A_TRIAL, name)
            is_doubtful = is_blocked and bool(is_personal or (is_new and (comes_apart or is_unknown)))
        if is_doubtful:
            raise _two_people(column, meaning, ids, person, np.bincount(person[first]) > 1)
        if is_blocked:
            cell, restarts = grouped(cell, column.codes)[0], restarts and not separates
    if not meaning.count and not set(meaning.id) & set(meaning.within):
        _doubt_second_start(trials, meaning, cell, numbers if restarts else None, is_scattered)


def _doubt_second_start(
    trials: Table, meaning: Meaning, cell: Ints, numbers: Ints | None, is_scattered: bool
) -> None:
    """Refuse an id whose test starts again, where no column says why and that is not everybody's habit.

    Args:
        cell: Each row's person, condition and occasion.
        numbers: Each row's trial number, if some of those come twice.
    """
    ids, person = identified(trials, meaning.id)
    stretch = np.cumsum(np.diff(person, prepend=-1) != 0)
    most = len(ids) // 3
    if numbers is not None:
        group, first = grouped(cell, numbers)
        again = first[group] != np.arange(len(group))
        # Whole tests that lie apart are doubtful, however many people have them.
        most = len(ids) if is_scattered and combinations(stretch, cell, numbers) == len(trials) else most
    elif is_scattered and _trial_numbers(trials, ()) is None:
        group, first = grouped(cell)
        sizes = np.bincount(person)
        again = (stretch != stretch[first[group]]) & (sizes > 1.5 * np.median(sizes))[person]
    else:
        return
    repeated = np.bincount(person[again]) >= _FEWEST_ROWS
    if 0 < repeated.sum() <= most:
        row = int((again & np.isin(person, np.flatnonzero(repeated))).argmax())
        raise RecmemError(
            f"{trials.places.at(row)}: the trials of person {ids[person[row]]!r} start again. If they are a "
            "copy, remove them; if this is somebody else, give them their own id. If it is more of the same "
            f"person's test, say {advice(within=(*meaning.within, meaning.id[-1]))}."
        )


def _is_occasion(trials: Table, name: str) -> bool:
    """Whether a column tells sessions, blocks or runs apart."""
    if name in trials.of_paths and all(_OCCASION_IN_PATH.search(value) for value in trials[name].values):
        return True
    return hinted(OCCASION, name.removeprefix("path_"))


def _doubt_groups(trials: Table, meaning: Meaning) -> None:
    """Refuse a condition that is a group for most people, while a few ids occur in several."""
    ids, person = identified(trials, meaning.id)
    for name in meaning.named("bias", "condition"):
        if name in meaning.within or name == meaning.stimulus or is_made_up(name):
            continue
        column = trials[name].labels()
        first = grouped(person, column.codes)[1]
        # Lures may have a label of their own, which is then blank or everybody's, and names no group.
        is_group = (np.bincount(column.codes[first]) < len(ids)) & (column.values != "")
        if _are_whole_tests(trials, meaning, column.codes):
            is_group[:] = True
        labels = np.bincount(person[first], is_group[column.codes[first]])
        if 0 < (labels > 1).sum() <= (labels == 1).sum():
            raise _two_people(column, meaning, ids, person, labels > 1)


def _two_people(
    column: Column, meaning: Meaning, ids: tuple[str, ...], person: Ints, who: Bools
) -> RecmemError:
    """The error for these ids, each of which occurs with several labels."""
    labels = column.take(person == who.argmax()).values
    others = f", as do {who.sum() - 1:,} of the {len(ids) - 1:,} other ids" if len(ids) > 1 else ""
    return RecmemError(
        f"{column.title}: the id {ids[who.argmax()]!r} occurs with {listed(labels)}{others}. If these are "
        f"different people, say {advice(id=(column.name, *meaning.id))}. If they are the same, say "
        f"{advice(within=(*meaning.within, column.name))}."
    )
