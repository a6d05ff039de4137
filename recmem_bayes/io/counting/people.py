"""Whose rows a table holds, and what else it says of each person."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recmem_bayes.base.arrays import Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.long_form import SCALE, TRAIT_SUFFIX
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import COLUMN_ROLES, advice, option
from recmem_bayes.io.table import SUMMARIES, Column, Table, grouped, is_unnamed


@dataclass(frozen=True)
class People:
    """The people of a table.

    Attributes:
        rows: Each row's person.
        traits: The columns that are constant within each person.
        varying: The other columns that have no role.
    """

    ids: tuple[str, ...]
    rows: Ints
    traits: dict[str, tuple[str, ...]]
    varying: list[str]

    @classmethod
    def of(cls, table: Table, meaning: Meaning) -> People:
        """Without a column of ids, the table is one data set."""
        ids, rows = identified(table, meaning.id)
        used = {*meaning.named(*(role for role in COLUMN_ROLES if role not in ("id", "old_key")))}
        used |= {SCALE} & {meaning.scale_by}
        traits, varying = {}, []
        for name in table.cells:
            if name in used or meaning.id == (name,) or is_unnamed(name):
                continue
            is_measure = table.is_measure(name) and 2 * len(ids) < len(table)
            if not is_measure and (values := per_person(table[name], rows, len(ids))):
                if name not in table.of_paths[:1]:
                    traits[name.strip().removesuffix(TRAIT_SUFFIX)] = values
            elif name != meaning.old_key:
                varying.append(name)
        return cls(ids, rows, traits, varying)


def identified(table: Table, names: Sequence[str]) -> tuple[tuple[str, ...], Ints]:
    """The ids that these columns make together, and each row's position among them."""
    columns = [table[name] for name in names]
    if not columns:
        return ("1",), np.zeros(len(table), dtype=np.int64)
    for column in columns:
        by_file = f"; if each file is a person, say {advice(id=table.of_paths[0])}" if table.of_paths else ""
        column.refuse(column.values == "", f"names no person. Each row needs its id{by_file}.")
        if (summary := column.matches(SUMMARIES)).any() and not summary.all():
            rule = f"{column.name}!={','.join(column.values[summary])}"
            column.refuse(summary, f"is a summary, not a person. Leave it out with {advice(keep=rule)}.")
    if len(columns) == 1:
        return tuple(columns[0].values), columns[0].codes
    rows, first = grouped(*(column.codes for column in columns))
    ids = tuple(map("/".join, zip(*(c.values[c.codes[first]] for c in columns), strict=True)))
    if len(set(ids)) < len(ids):
        raise RecmemError(
            f"{table.source}: joined by /, the columns of {option('id')} give two people one id."
        )
    return ids, rows


def per_person(column: Column, person: Ints, people: int) -> tuple[str, ...]:
    """Each person's value, or nothing if somebody has several."""
    codes = np.full(people, -1)
    codes[person] = column.codes
    return tuple(np.append(column.values, "")[codes]) if (codes[person] == column.codes).all() else ()
