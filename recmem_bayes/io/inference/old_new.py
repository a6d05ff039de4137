"""The meaning of a table of old and new items, long or wide."""

import numpy as np

from recmem_bayes.base.arrays import Bools, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.layout import NEW
from recmem_bayes.io.counting import old_new as counting
from recmem_bayes.io.counting.people import identified
from recmem_bayes.io.counting.trials import RESPONSE_ROLES, refuse_lacking, shows_item, weights_of, with_items
from recmem_bayes.io.counting.wide import is_made_up, old_new_cells
from recmem_bayes.io.inference import roles
from recmem_bayes.io.inference.codes import (
    MOST_KINDS,
    has_both,
    item_words,
    likely_yes,
    response_words,
    stimulus_column,
    with_item_codes,
)
from recmem_bayes.io.inference.evidence import FEWEST_TRIALS, separation
from recmem_bayes.io.inference.own_scales import doubt_shifted_scales, scale_owner
from recmem_bayes.io.inference.people import doubt_people
from recmem_bayes.io.inference.responses import settled, with_confidence_rows, with_response_columns
from recmem_bayes.io.inference.scales import with_scale
from recmem_bayes.io.inference.wide import count_columns
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import COLUMN_ROLES, advice, option
from recmem_bayes.io.table import Table, combinations, grouped, listed
from recmem_bayes.io.words import ACCURACY_LIKE, RESPONSE_LIKE, outcomes

_CODES = ("old", "new", "said_old", "said_new")
_FEWEST_LURES = 5  # of one class, for it to be more than a slip of the pen


def infer(table: Table, said: Meaning, notes: list[str]) -> Meaning:
    """The whole meaning of a table, given the part that the user has `said`."""
    meaning = roles.with_id(table, said)
    if not said.given("old_columns", "new_columns", "count_columns"):
        long = meaning.where(
            old_key=roles.by_heading(table, meaning, "old_key", lambda c: len(c.values) <= MOST_KINDS)
        )
        long = long.where(stimulus=stimulus_column(table, long))
        if long.stimulus and (long := with_response_columns(table, long)).given(*RESPONSE_ROLES):
            return _long(table, said, long, notes)
        meaning = meaning.where(count_columns=count_columns(table, roles.free_columns(table, meaning)))
        if not meaning.count_columns:
            raise _no_layout(table, long)
    return _wide(table, said, meaning, notes)


def _no_layout(table: Table, meaning: Meaning) -> RecmemError:
    pairs = roles.labels_in(table, roles.free_columns(table, meaning), 2)
    names = [
        name for name in pairs if not (roles.hinted(ACCURACY_LIKE, name) or roles.hinted(RESPONSE_LIKE, name))
    ]
    if meaning.stimulus:
        lacking = (
            f"the response. Name it with {option('response')}, {option('rating')} or {option('correct')}"
        )
    elif len(names) == 1:
        code = likely_yes(pairs[names[0]])
        raise RecmemError(
            f"{table.source}: no heading says which column tells old items from new ones. If {code} in the "
            f"column {names[0]!r} marks an old item, say {advice(stimulus=names[0], old=code)}."
        )
    else:
        lacking = f"whether an item is old or new. Name it with {option('stimulus')}"
    return RecmemError(
        f"{table.source}: of the columns {listed(table.cells)}, none says {lacking}. A row per person needs "
        f"the columns hit1, miss1, fa1, cr1, … or old1, …, new1, …, or else {option('old_columns')} and "
        f"{option('new_columns')}. The data of a tree model need {option('trees')}, "
        "and those of another task "
        f"may need {option('task')}."
    )


def _long(table: Table, said: Meaning, meaning: Meaning, notes: list[str]) -> Meaning:
    meaning = roles.with_conditions(table, meaning.where(bias=roles.by_heading(table, meaning, "bias")))
    meaning = with_confidence_rows(table, roles.with_count(table, meaning))
    refuse_lacking(table, meaning.where(correct=said.correct, old_key=said.old_key))
    table, working = counting.recast(table, meaning)
    doubt_blank_items(table, working)
    trials = with_items(table, working, [])
    working = with_item_codes(trials, working)
    _doubt_item_codes(trials, working)
    working = settled(
        trials, said.where(confidence=working.confidence) if meaning.confidence_rows else said, working, notes
    )
    if not (said.stimulus or roles.is_headed(str(meaning.stimulus), "stimulus")):
        _doubt_stimulus(trials, working)
    working = _with_design(trials, said, working, notes)
    return working.where(confidence=meaning.confidence) if is_made_up(working.confidence) else working


def _wide(table: Table, said: Meaning, meaning: Meaning, notes: list[str]) -> Meaning:
    reason = f"{table.source} has a column for each count"
    said.refuse(reason, "stimulus", *RESPONSE_ROLES, *_CODES, "count", "old_key", "item", "confidence_rows")
    if any("bias" in cell for cell in old_new_cells(meaning).values()):
        said.refuse(reason, "bias")
    else:
        meaning = meaning.where(bias=roles.by_heading(table, meaning, "bias"))
    # Without ids each row is a data set, whatever its condition, unless the user names that.
    meaning = roles.with_conditions(table, meaning) if meaning.id else meaning
    if meaning.scale_by in old_new_cells(meaning):
        said.refuse(f"{meaning.scale_by!r} is a column of counts", "scale_by")
    refuse_lacking(table, meaning)
    trials, working = counting.recast(table, meaning)
    working = _with_design(trials, said, working, notes)
    made_up = [role for role in COLUMN_ROLES if any(map(is_made_up, working.named(role)))]
    return working.where(**{role: getattr(meaning, role) for role in (*made_up, *_CODES)})


def _with_design(table: Table, said: Meaning, meaning: Meaning, notes: list[str]) -> Meaning:
    """The meaning with its scale and its classes of lure, once the people are known to be told apart."""
    if not meaning.confidence:
        meaning.refuse("there is no column of confidence beside a yes/no response", "surest", "unrated")
    rows = counting.has_response(table, meaning)
    if not rows.any():
        return meaning
    trials = table.take(rows)
    doubt_people(trials, meaning, () if said.condition else meaning.condition)
    _note_practice(trials, meaning, notes)
    if name := meaning.rating or meaning.confidence:
        rated = trials
        if meaning.unrated:
            rated = trials.take(counting.old_responses(trials, meaning) == (meaning.unrated == NEW))
        weights = weights_of(rated, meaning)
        old = counting.old_items(rated, meaning) if meaning.rating else None
        doubt_shifted_scales(rated, name, meaning)
        scaled = with_scale(rated[name], old, weights, meaning, notes)
        meaning = scaled.where(scale_by=scale_owner(rated, name, weights, meaning))
    else:
        meaning.refuse("the responses are yes or no", "categories", "scale", "cuts", "bins", "scale_by")
    if meaning.confidence and not said.given("surest", "scale"):
        notes.append(f"Took the highest confidence for the surest; if not, say {advice(surest='low')}.")
        meaning = meaning.where(surest="high")
    if not meaning.count:
        meaning.refuse(f"{table.source} has a row per trial", "cumulative")
    return _with_lure_classes(trials, meaning, notes)


def _note_practice(trials: Table, meaning: Meaning, notes: list[str]) -> None:
    for name, column in roles.labels_in(trials, roles.free_columns(trials, meaning), MOST_KINDS).items():
        for label in column.values[column.matches(("practice", "prac", "training", "warmup"))]:
            notes.append(
                f"Counted the {label} trials too. To leave them out, say {advice(keep=f'{name}!={label}')}."
            )


def doubt_blank_items(table: Table, meaning: Meaning) -> None:
    """Refuse a row without a stimulus that is like a trial in all else. Instructions and the like are not."""
    shown = shows_item(table, meaning)
    if shown.all() or not shown.any():
        return
    stimulus, column = (table[name] for name in meaning.named("stimulus", *RESPONSE_ROLES)[:2])
    usual = np.bincount(column.codes[shown], minlength=len(column.values)) > 0
    doubtful = ~shown & column.filled() & (usual | np.any(response_words(column), axis=0))[column.codes]
    for name in roles.free_columns(table, meaning) if doubtful.any() else ():
        if not table.is_measure(name):
            other = table[name]
            in_trials = np.bincount(other.codes[shown], minlength=len(other.values))
            if np.count_nonzero(in_trials) <= MOST_KINDS and in_trials.max() > 1:
                doubtful &= ((in_trials > 0) | other.blanks())[other.codes]
    blank = stimulus.values[stimulus.codes[doubtful.argmax()]]
    labels = stimulus.labels()
    has_lures = (~labels.blanks() & ~labels.matches(meaning.old)).sum() > (not meaning.old)
    stimulus.refuse_rows(
        doubtful,
        "does not say what was shown, yet the row has a response. "
        + (
            f"To leave such rows out, say {advice(keep=f'{stimulus.name}!=')}."
            if has_lures
            else f"If it marks a lure, say {advice(new=blank)}."
        ),
    )


def _doubt_item_codes(trials: Table, meaning: Meaning) -> None:
    """Refuse codes by which somebody's old items are those that another column plainly calls new."""
    names = [name for name in roles.free_columns(trials, meaning) if roles.is_headed(name, "stimulus")]
    for name, column in roles.labels_in(trials, names, MOST_KINDS).items():
        if has_both(words := item_words(column)) and not has_both(item_words(trials[str(meaning.stimulus)])):
            ids, person = identified(trials, meaning.id)
            opposite = np.where(
                counting.old_items(trials, meaning), words[1][column.codes], words[0][column.codes]
            )
            if (turned := np.bincount(person, opposite) == np.bincount(person)).any():
                old, new = (list(column.values[side]) for side in words)
                raise RecmemError(
                    f"{trials.source}: by the column {name!r}, "
                    f"the codes of {meaning.stimulus!r} mean the opposite for "
                    f"{listed(np.array(ids)[turned])}. To go by that column, say "
                    f"{advice(stimulus=name, old=old, new=new)}; "
                    f"if it is about something else, say {advice(ignore=(*meaning.ignore, name))}."
                )


def _doubt_stimulus(trials: Table, meaning: Meaning) -> None:
    """Refuse a stimulus column under an unknown heading, if responses follow it too well or not at all."""
    name = str(meaning.stimulus)
    trials = trials.take(counting.has_response(trials, meaning))
    weights = weights_of(trials, meaning)
    if weights.sum() < FEWEST_TRIALS or outcomes(trials[name]).any() or meaning.correct:
        return
    response = trials[meaning.named("rating", "response")[0]]
    strength = separation(
        response.ranks(by_number=True)[response.codes], counting.old_items(trials, meaning), weights
    )
    if strength > 0.499 or (strength < 0.05 and not has_both(item_words(trials[name]))):
        raise RecmemError(
            f"{trials.source}: the column {name!r} may not be the one that says whether an item is old. "
            f"If it is, say {advice(stimulus=name)}; or else name the one that does."
        )


def _with_lure_classes(trials: Table, meaning: Meaning, notes: list[str]) -> Meaning:
    """The meaning with the stimulus column as a condition, if people saw several kinds of lure."""
    old = counting.old_items(trials, meaning)
    if meaning.lures in ("shared", "repeated") or old.all() or not old.any() or is_made_up(meaning.stimulus):
        return meaning
    design = [
        identified(trials, meaning.id)[1],
        *(trials[name].codes for name in meaning.named("bias", "condition")),
    ]
    stimulus = trials[str(meaning.stimulus)].labels()

    def divides(codes: Ints, rows: Bools, *known: Ints) -> bool:
        """Whether these codes often tell rows apart that the design and the `known` codes do not."""
        cell = grouped(*(each[rows] for each in (*design, *known)))[0]
        return combinations(cell, codes[rows]) > 1.25 * (cell.max() + 1)

    if len(stimulus.values) > 2 and not outcomes(stimulus).any():
        # Some spellings are plainly of one word.
        words = [{"n": NEW}.get(word, word).rstrip("s") for word in stimulus.values.str.casefold()]
        if divides(np.unique(words, return_inverse=True)[1][stimulus.codes], ~old):
            return meaning.where(condition=(*meaning.condition, meaning.stimulus))
        if divides(stimulus.codes, old):
            notes.append(
                f"Added up the old items coded {listed(stimulus.take(old).values)}. To keep them apart, say "
                f"{advice(condition=(*meaning.condition, stimulus.name))}."
            )
    responses = [trials[name].codes for name in meaning.named(*RESPONSE_ROLES)]
    for name, column in roles.labels_in(trials, roles.free_columns(trials, meaning), MOST_KINDS).items():
        lures, olds = (np.bincount(column.codes[rows], minlength=len(column.values)) for rows in (~old, old))
        kinds = lures >= _FEWEST_LURES
        is_of_lures = kinds.sum() > 1 and (kinds & (olds == 0)).any() and (kinds & (olds > 0)).sum() <= 1
        if is_of_lures and name not in meaning.within and divides(column.codes, ~old, *responses):
            raise RecmemError(
                f"{column.title} tells kinds of lure apart: {listed(column.values[lures > 0])}. To keep "
                f"them apart, say {advice(condition=(*meaning.condition, name), lures='classes')}; to add "
                f"them up, say {advice(ignore=(*meaning.ignore, name))}."
            )
    return meaning
