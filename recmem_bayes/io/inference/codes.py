"""Which column says what was shown, and which codes mean "old" or "new"."""

from collections.abc import Sequence

import numpy as np

from recmem_bayes.base.arrays import Bools
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.io.counting.old_new import old_items
from recmem_bayes.io.inference.roles import exact_first, free_columns, hinted, is_headed, labels_in, only
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import advice, option
from recmem_bayes.io.table import Column, Table, listed, plain
from recmem_bayes.io.words import (
    ACCURACY_LIKE,
    FALSE,
    NEW_WORDS,
    NO,
    OLD_FLAGS,
    OLD_WORDS,
    RESPONSE_LIKE,
    SAID_OLD_FLAGS,
    TRUE,
    YES,
    outcomes,
)

MOST_KINDS = 8  # of item in one column; a column with more labels names the items themselves
_MOST_STRAYS = 3  # codes for no response in one column
Sides = tuple[Bools, Bools]


def item_words(column: Column) -> Sides:
    """The values that plainly mean an old item, and a new one."""
    old, new = _words(column, OLD_FLAGS, (), ())
    return old | outcomes(column, "hit", "miss"), new | outcomes(column, "fa", "cr")


def response_words(column: Column) -> Sides:
    """The values that plainly mean the response "old", and "new"."""
    old, new = _words(column, SAID_OLD_FLAGS, YES, NO)
    return old | outcomes(column, "hit", "fa"), new | outcomes(column, "miss", "cr")


def has_both(sides: Sides) -> bool:
    """Whether a column has a word for each side."""
    return bool(sides[0].any() and sides[1].any())


def _words(column: Column, flags: Sequence[str], yes: Sequence[str], no: Sequence[str]) -> Sides:
    """Under a heading such as `is_old`, 1 and 0 are plain too."""
    if plain(column.name) in flags and (column.matches((*TRUE, *FALSE)) | column.blanks()).all():
        yes, no = TRUE, FALSE
    return column.matches((*OLD_WORDS, *yes)), column.matches((*NEW_WORDS, *no))


def likely_yes(column: Column) -> str:
    """The code to show in advice: one that says yes, as 1 does, or else the first."""
    return str(max(column.values[~column.blanks()], key=lambda code: code.casefold() in TRUE))


def stimulus_column(table: Table, meaning: Meaning) -> str | None:
    """The column that says whether an item is old. One headed `stimulus` may hold the items themselves."""
    if meaning.stimulus:
        return meaning.stimulus
    free = [*free_columns(table, meaning), *meaning.condition]
    named = [name for name in free if is_headed(name, "stimulus")]
    others = [name for name in free if name not in named and not hinted(RESPONSE_LIKE, name)]
    columns = labels_in(table, [*named, *others, *meaning.named("response", "correct")], MOST_KINDS)
    told = (*meaning.old, *meaning.new)

    def fits(name: str) -> bool:
        return bool(columns[name].matches(told).any()) if told else has_both(item_words(columns[name]))

    def is_coded(name: str) -> bool:
        return bool((~columns[name].blanks()).sum() == 2 and np.isfinite(columns[name].numbers).any())

    titled = [name for name in named if name in columns]
    with_outcomes = [name for name, column in columns.items() if outcomes(column).any()]
    untitled = [name for name in others if name in columns and fits(name) and name not in with_outcomes]
    if told:  # A code such as 1 occurs in many columns, so the column must have just one other.
        untitled = [n for n in untitled if is_coded(n) or np.isnan(columns[n].numbers).all()]
        untitled = [
            name for name in untitled if not hinted(ACCURACY_LIKE, name) and not any(map(is_coded, titled))
        ]
    for names in (
        [name for name in titled if fits(name)],
        untitled,
        with_outcomes[:1],
        [name for name in titled if is_coded(name)],
        [name for name in titled if plain(name) == "stimulus"] or titled,
        named,
    ):
        if names:
            return only(table, "stimulus", exact_first(_unless_alike(columns, names), "stimulus"))
    return None


def _unless_alike(columns: dict[str, Column], names: list[str]) -> list[str]:
    """Of columns that agree on which items are old, the one that tells most kinds of item apart."""
    if len(names) > 1 and all(name in columns and not outcomes(columns[name]).any() for name in names):
        first, *others = ([marks[columns[n].codes] for marks in item_words(columns[n])] for n in names)
        if np.any(first) and all(np.array_equal(first, other) for other in others):
            return [max(names, key=lambda name: len(columns[name].values))]
    return names


def with_item_codes(table: Table, meaning: Meaning) -> Meaning:
    """The meaning with every code of the stimulus column."""
    column = table[str(meaning.stimulus)].labels()
    words = item_words(column)
    holds_keys = meaning.old_key and column.matches(table[meaning.old_key].values).all()
    if holds_keys and not (words[0].any() or meaning.given("old", "new")) and np.isnan(column.numbers).all():
        return meaning
    old, new = _sides(column, meaning, ("old", "new"), words)
    if (unknown := ~(old | new)).any():
        cause = f"could mean an old or a new item; the column holds {listed(column.values)}."
        column.refuse(unknown, f"{cause} {_how_to_code(column, old, new)}")
    return meaning.where(old=_joined(meaning.old, column, old), new=_joined(meaning.new, column, new))


def _how_to_code(column: Column, old: Bools, new: Bools) -> str:
    """Advice for a stimulus column, of whose values only these are known to be old and new."""
    rest = list(column.values[~(old | new)])
    if len(column.values) > MOST_KINDS:
        return f"Name the column that says so with {option('stimulus')}."
    if sorted(rest) == ["1", "2"] and len(column.values) == 2:  # as the Confidence Database has both
        return (
            f"Give the code of old items, as in {advice(old='1')}. If people chose between two items, and "
            f"this is the place of the old one, say {advice(task='paired')}."
        )
    if not old.any() and len(column.values) == 2:
        return (
            f"Give the code of old items, as in {advice(old=rest[0] if new.any() else likely_yes(column))}."
        )
    if not (old.any() or new.any()):
        return (
            f"Give the codes with {option('old')} and {option('new')}, or choose rows with {option('keep')}."
        )
    as_lures = f"If such items are lures, say {advice(new=[*column.values[new], *rest])}."
    as_old = f"If such items are old, say {advice(old=[*column.values[old], *rest])}."
    if not (old.any() and new.any()):
        return f"{as_lures if old.any() else as_old} Leave other rows out with {option('keep')}."
    return f"{as_lures} {as_old} To leave them out, say {advice(keep=f'{column.name}!=' + ','.join(rest))}."


def response_codes(table: Table, meaning: Meaning) -> Sides:
    """Which of the response column's `labels` mean "old", and "new". The items' codes mean the same here."""
    column, stimulus = (table[name].labels() for name in meaning.named("response", "stimulus"))
    words, shared = response_words(column), column.matches(stimulus.values)
    if not (words[0] | words[1]).all() and not has_both(words) and shared.sum() >= min(2, len(shared)):
        old = column.matches(stimulus.values[np.unique(stimulus.codes[old_items(table, meaning)])])
        words = old, shared & ~old
    return _sides(column, meaning, ("said_old", "said_new"), words)


def with_response_codes(table: Table, meaning: Meaning) -> Meaning:
    """The meaning with every code of the response column."""
    column = table[str(meaning.response)].labels()
    old, new = response_codes(table, meaning)
    if (unknown := ~(old | new)).any():
        # Two codes are responses: those that are known, and else the commonest.
        common = [code for code in np.argsort(-np.bincount(column.codes), kind="stable") if unknown[code]]
        strays = unknown.copy()
        strays[common[: 2 - int(old.any()) - int(new.any())]] = False
        if strays.sum() > _MOST_STRAYS:
            remedy = f"If these are ratings, say {option('rating')}; if not, give {option('said_old')}."
        elif strays.any():
            codes = [
                f"{column.name}={code}" if meaning.confidence else code for code in column.values[strays]
            ]
            remedy, unknown = (
                f"If it marks no response, say {advice(missing=[*meaning.missing, *codes])}.",
                strays,
            )
        else:
            likely = column.values[np.bincount(column.codes, old_items(table, meaning) - 0.5).argmax()]
            remedy = f'Give the code of "old", as in {advice(said_old=likely)}.'
        column.refuse(
            unknown,
            f'could mean "old", "new" or no response; the column holds {listed(column.values)}. {remedy}',
        )
    return meaning.where(
        said_old=_joined(meaning.said_old, column, old), said_new=_joined(meaning.said_new, column, new)
    )


def _sides(column: Column, meaning: Meaning, names: tuple[str, str], words: Sides) -> Sides:
    """The values on each side: those that the options name, else plain words, else the only one left."""
    told = [getattr(meaning, name) for name in names]
    for name, codes in zip(names, told, strict=True):
        if codes and not column.matches(codes).any() and len(column.values) > 1:
            raise RecmemError(
                f"{column.title}: no trial has the code {codes[0]!r} that {option(name)} names. "
                f"The column holds {listed(column.values)}."
            )
    old, new = map(column.matches, told)
    old, new = old | (words[0] & ~new & (not told[0])), new | (words[1] & ~old & (not told[1]))
    if told[0] and not told[1] and (~old).sum() == 1:
        new = ~old
    if told[1] and not told[0] and (~new).sum() == 1:
        old = ~new
    return old, new


def _joined(told: tuple[str, ...], column: Column, found: Bools) -> tuple[str, ...]:
    return (*told, *column.values[found & ~column.matches(told)])
