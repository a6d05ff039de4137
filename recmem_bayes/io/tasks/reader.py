"""What a task's reader must provide, and the steps that several share."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from recmem_bayes.base.arrays import Bools, Ints
from recmem_bayes.base.errors import RecmemError, suggest, whole_number
from recmem_bayes.core.data import Data
from recmem_bayes.io.counting.trials import RESPONSE_ROLES, answered, refuse_lacking, with_items
from recmem_bayes.io.inference import roles
from recmem_bayes.io.inference.old_new import doubt_blank_items
from recmem_bayes.io.inference.people import doubt_people
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import advice, option
from recmem_bayes.io.table import Column, Table, listed, plain

# Each label of a column, with the plain words that stand for it.
Words = Mapping[str, Sequence[str]]
SCALE_OPTIONS = ("confidence", "categories", "scale", "cuts", "bins", "surest")
OLD_NEW_OPTIONS = (
    *("old", "new", "said_old", "said_new", "old_key", "correct", "rating", "bias", "lures", "scale_by"),
    *("unrated", "confidence_rows", "direction", "reverse", "cumulative", "old_columns", "new_columns"),
    *("count_columns", *SCALE_OPTIONS),
)
CODE_OPTIONS = ("stimulus_codes", "response_codes")
SPECIAL_OPTIONS = (
    *OLD_NEW_OPTIONS,
    *CODE_OPTIONS,
    "size",
    "size_column",
    "position",
    "find",
    "judgment",
    "lure_bin",
)
_NO_RESPONSE = ("missing", "timeout", "noresponse", "nr", "tooslow")
MOST_LABELS = 8


def _as_counted(table: Table, said: Meaning, meaning: Meaning, data: Data) -> Data:
    return data


@dataclass(frozen=True)
class Reader:
    """How one task's tables are read.

    Attributes:
        recognises: Whether a table is plainly of this task.
        infer: A table's whole meaning, given the user's part of it. It may add to the notes, as may `count`.
        takes: Which of the `SPECIAL_OPTIONS` apply.
        checked: The counts, unless they speak against the meaning; given the user's part, and the whole.
    """

    task: str
    recognises: Callable[[Table, Meaning], bool]
    infer: Callable[[Table, Meaning, list[str]], Meaning]
    count: Callable[[Table, Meaning, list[str]], Data]
    takes: tuple[str, ...] = ()
    checked: Callable[[Table, Meaning, Meaning, Data], Data] = _as_counted


def headed(table: Table, meaning: Meaning, role: str, pattern: str) -> str | None:
    """The column that the user names for a role, or the one whose plain heading has this form."""
    names = [name for name in roles.free_columns(table, meaning) if re.fullmatch(pattern, plain(name))]
    return roles.only(table, role, meaning.named(role) or names)


def holding(table: Table, meaning: Meaning, role: str, words: Words, needed: Sequence[str]) -> str | None:
    """The column that the user names for a role, or the one that holds a word for each `needed` label."""
    if named := meaning.named(role):
        return named[0]
    columns = roles.labels_in(table, roles.free_columns(table, meaning), MOST_LABELS)
    names = [name for name, column in columns.items() if has_words(column, words, needed)]
    usual = "response" if role == "judgment" else role
    return roles.only(table, role, [name for name in names if roles.is_headed(name, usual)] or names)


def has_words(column: Column, words: Words, needed: Sequence[str]) -> bool:
    """Whether a column holds a word for each of these labels."""
    held = set(map(plain, column.values[: 10 * MOST_LABELS]))
    return all(held & set(words[label]) for label in needed)


def needed(table: Table, name: str | None, role: str, what: str) -> str:
    """The column of a role that the task cannot do without."""
    if name is None:
        raise RecmemError(
            f"{table.source}: of the columns {listed(table.cells)}, none says {what}. "
            f"Name it with {option(role)}."
        )
    return name


def with_codes(table: Table, meaning: Meaning, role: str, words: Words, name: str | None = None) -> Meaning:
    """The meaning with a label for every code in the column of a role, or in the column `name`."""
    codes_option = f"{role}_codes"
    column = table[name or meaning.named(role)[0]].labels()
    told = getattr(meaning, codes_option)
    known = _labels_of(column, told, list(words), codes_option) >= 0
    codes, missing, unknown = list(told), list(meaning.missing), np.zeros(len(known), dtype=bool)
    is_missing = column.matches(text.rpartition("=")[2] for text in missing) & (role != "stimulus")
    for at in np.flatnonzero(~known & ~is_missing):
        value = column.values[at]
        if label := next((label for label, own in words.items() if plain(value) in own), None):
            codes.append(f"{label}={value}")
        elif plain(value) in _NO_RESPONSE and role != "stimulus":
            missing.append(f"{column.name}={value}")
        else:
            unknown[at] = not column.blanks()[at]
    if unknown.any():
        spare = [label for label in words if not any(code.startswith(f"{label}=") for code in codes)]
        guess = [
            f"{label}={code}" for label, code in zip(spare, sorted(column.values[unknown]), strict=False)
        ]
        remedy = f"Say what each code stands for with {option(codes_option)}, as in {next(iter(words))}=1"
        if len(guess) == unknown.sum():
            remedy = f"Say what each code stands for, as in {advice(**{codes_option: [*told, *guess]})}"
        elif role != "stimulus":
            strays = [f"{column.name}={value}" for value in column.values[unknown]]
            remedy += f". If it marks no response, say {advice(missing=[*missing, *strays])}"
        column.refuse(
            unknown,
            f"is not plainly one of {listed(words)}; the column holds {listed(column.values)}. {remedy}.",
        )
    return meaning.where(**{codes_option: codes}, missing=missing)


def coded(table: Table, meaning: Meaning, role: str, labels: Sequence[str]) -> Ints:
    """Each row's position among the labels of a role."""
    column, codes_option = table[meaning.named(role)[0]], f"{role}_codes"
    found = _labels_of(column, getattr(meaning, codes_option), labels, codes_option)
    column.refuse(found < 0, f"is not among the codes of {option(codes_option)}.")
    return found[column.codes]


def _labels_of(column: Column, codes: Sequence[str], labels: Sequence[str], codes_option: str) -> Ints:
    """Each value's position among the labels, by texts such as "know=K"; or -1."""
    found, folded = np.full(len(column.values), -1), [label.casefold() for label in labels]
    for text in codes:
        label, sign, code = (part.strip() for part in text.partition("="))
        if not sign or label.casefold() not in folded:
            raise RecmemError(
                f"{option(codes_option)} takes pairs such as {labels[0]}=1, not {text!r}. "
                f"{suggest(label, labels)}"
            )
        at, values = folded.index(label.casefold()), column.matches([code])
        column.refuse(values & (found >= 0) & (found != at), f"has two meanings in {option(codes_option)}.")
        found[values] = at
    return found


def with_common_roles(table: Table, meaning: Meaning, pooled: bool = False) -> Meaning:
    """The meaning with its conditions and counts, once its people are known to be told apart."""
    meaning = roles.with_count(table, roles.with_conditions(table, meaning))
    refuse_lacking(table, meaning)
    if meaning.stimulus:
        doubt_blank_items(table, meaning)
    if not pooled or meaning.id:
        doubt_people(with_items(table, meaning, []), meaning)
    return meaning


def sizes_of(table: Table, meaning: Meaning, smallest: int, largest: int) -> Ints:
    """How many alternatives or faces each row had."""
    if meaning.size_column is None:
        return np.full(len(table), whole_number(option("size"), meaning.size, smallest, largest))
    column = table[meaning.size_column]
    column.refuse(
        ~np.isin(column.numbers, range(smallest, largest + 1)),
        f"is not a whole number from {smallest} to {largest}.",
    )
    return column.numbers.astype(np.int64)[column.codes]


def as_it_is(table: Table, meaning: Meaning) -> tuple[Table, Meaning]:
    """A table that has a row for each trial or count already."""
    return table, meaning


def has_response(table: Table, meaning: Meaning) -> Bools:
    """Which rows have every part of the response."""
    return answered(table, meaning, *RESPONSE_ROLES)
