"""Which rows of a table are data, and which of those the user wants."""

import re
from collections.abc import Sequence

import numpy as np

from recmem_bayes.base.arrays import Bools
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.io.table import SUMMARIES, Table, as_numbers, is_unnamed, listed, several

_RULE = re.compile(r"(.+?)\s*(!=|<=|>=|==|=|<|>)\s*(.*)", re.DOTALL)
_ORDERS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


def data_rows(table: Table, keep: Sequence[str], notes: list[str]) -> Table:
    """The table without empty rows and columns, repeats of its header, remarks, and rows not kept."""
    empty = [name for name in table.cells if is_unnamed(name) and _rows_of(table, {name: ""}).all()]
    table = table.without(empty)
    names = [name for name in table.cells if name not in table.of_paths]
    if names:
        table = table.take(~_rows_of(table, dict.fromkeys(names, "")))
        # Headings that are numbers may be the counts of a first row, and so may come again.
        repeats = _rows_of(table, {name: "" if is_unnamed(name) else name.strip() for name in names})
        repeats &= np.isnan(as_numbers(names)).all()
        for what, rows in (("repeated header", repeats), ("remarks or totals", _remarks(table, names))):
            if rows.any():
                notes.append(f"Left out the {what} in {table.places.listing(rows)}.")
            repeats = repeats | rows
        table = table.take(~repeats)
    if not (names and len(table)):
        raise RecmemError(f"{table.source} has no rows of data.")
    for rule in keep:
        kept = obeying(table, rule)
        notes.append(f"Kept {kept.sum():,} of {several(len(table), 'row')}: those where {rule}.")
        table = table.take(kept)
    return table


def _remarks(table: Table, names: Sequence[str]) -> Bools:
    """Rows with nothing but a sentence or a rule in their first cell, and a last row of totals."""
    name, *others = names
    alone = _rows_of(table, dict.fromkeys(reversed(others), "")) & bool(others)
    first = table.take(alone)[name]
    alone[alone] = np.asarray(first.values.str.contains(r"^#|^\W{3,}$|\S\s+\S+\s+\S|:\s"), dtype=bool)[
        first.codes
    ]
    if len(table) > 2 and table.take(np.array([-1]))[name].matches(SUMMARIES).any():
        totals = table[name].matches(SUMMARIES)[table[name].codes]
        return alone | totals if totals.sum() == 1 else alone
    return alone


def _rows_of(table: Table, texts: dict[str, str]) -> Bools:
    """The rows that hold these texts. Each column is only looked at where the earlier ones agree."""
    found = np.ones(len(table), dtype=bool)
    for name in sorted(texts, key=table.is_measure):
        if not found.any():
            break
        column = table[name]
        same = (column.values == texts[name])[column.codes]
        found[found] = same
        table = table.take(same)
    return found


def rule_parts(rule: str) -> tuple[str, str, str]:
    """A rule's column, sign and values."""
    if not (parts := _RULE.fullmatch(rule)):
        raise RecmemError(f"{rule!r} is not a rule such as phase=test or rt>0.2.")
    return parts[1], parts[2], parts[3]


def obeying(table: Table, rule: str) -> Bools:
    """The rows for which a rule holds. With no value, as in `rt!=`, it is about blank cells."""
    name, sign, values = rule_parts(rule)
    column = table[table.find(name)]
    if sign in _ORDERS:
        if np.isnan(limit := as_numbers([values])[0]):
            raise RecmemError(f"In the rule {rule!r}, {values!r} is not a number.")
        column.refuse(np.isnan(column.numbers) & ~column.blanks(), f"is not a number, as {rule} needs.")
        kept = _ORDERS[sign](column.numbers, limit)
    else:
        kept = np.zeros(len(column.values), dtype=bool)
        for value in [values] if values in column.values else map(str.strip, values.split(",")):
            # As typed where possible, so that id=007 does not also keep 7.
            as_typed = value in column.values and np.isfinite(as_numbers([value])[0])
            found = (
                column.values == value if as_typed else column.matches([value]) if value else column.blanks()
            )
            if value and not found.any():
                raise RecmemError(
                    f"{column.title}: no row has {value!r}, which the rule {rule!r} names. "
                    f"It holds {listed(column.values)}."
                )
            kept |= found
        kept ^= sign == "!="
    if not kept.any():
        raise RecmemError(f"{column.title}: the rule {rule!r} holds for no row.")
    return kept[column.codes]
