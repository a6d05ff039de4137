"""Tables with a column for each count, recast with a row for each."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from recmem_bayes.base.arrays import Bools
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.layout import NEW, OLD, numbered
from recmem_bayes.io.cells import Cells
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import option
from recmem_bayes.io.table import Table, is_unnamed
from recmem_bayes.io.words import BINARY_COUNT, RATING_COUNT, count_heading

# What the heading of a column of counts stands for, by role.
Cell = dict[str, str]
OUTCOME_CELLS = {"hit": (OLD, OLD), "miss": (OLD, NEW), "fa": (NEW, OLD), "cr": (NEW, NEW)}
ROW = "<row>"


def made_up(role: str) -> str:
    """The heading of a column that a recast table has, and its file has not."""
    return f"<{role}>"


def is_made_up(heading: str | None) -> bool:
    """Whether `made_up` gave this heading."""
    return heading is not None and heading.startswith("<") and heading.endswith(">")


def cell_of(heading: str) -> Cell:
    """What a heading such as hit1, fa_strict, old6 or OLD_3new counts; nothing if it is not of that kind."""
    if found := count_heading(RATING_COUNT, heading):
        code, said = str(int(found["code"])), (found["said"] or "").lower()
        response = {"response": said, "confidence": code} if said else {"rating": code}
        return {
            "stimulus": OLD if found["old"] else NEW,
            **response,
            "condition": (found["lure"] or "").lower(),
        }
    if found := count_heading(BINARY_COUNT, heading):
        stimulus, said = next(cell for outcome, cell in OUTCOME_CELLS.items() if found[outcome])
        return {"stimulus": stimulus, "response": said, "bias": found["level"] or found["word"] or ""}
    return {}


def old_new_cells(meaning: Meaning) -> dict[str, Cell]:
    """The columns of counts of old and new items, if there are any."""
    if meaning.old_columns or meaning.new_columns:
        names, points = (*meaning.old_columns, *meaning.new_columns), len(meaning.old_columns)
        if not len(set(names)) == len(names) == 2 * points:
            raise RecmemError(
                f"{option('old_columns')} and {option('new_columns')} each need a column of their own "
                "for every point of the scale."
            )
        return {
            name: {"stimulus": OLD if at < points else NEW, "rating": str(at % points + 1)}
            for at, name in enumerate(names)
        }
    cells = {name: cell_of(name) for name in meaning.count_columns}
    for name, cell in cells.items():
        if not cell or cell.keys() != cells[meaning.count_columns[0]].keys():
            raise RecmemError(
                f"The heading {name!r} does not name a count in the way of hit1 or old6, as the others do. "
                f"List such columns with {option('old_columns')} and {option('new_columns')}."
            )
    # Headings name bias levels only if they have labels, and classes of lure only if there are several.
    labels = {role: {cell.get(role, "") for cell in cells.values()} - {""} for role in ("bias", "condition")}
    unused = ["bias"] * (not labels["bias"]) + ["condition"] * (len(labels["condition"]) < 2)
    return {name: {r: v for r, v in cell.items() if r not in unused} for name, cell in cells.items()}


def lengthened(table: Table, meaning: Meaning, cells: Mapping[str, Cell]) -> tuple[Table, Meaning]:
    """The table with a row for each count, and the meaning of its made-up columns.

    Without ids, each row is a data set, unless rows are bias levels or conditions.
    """
    present = _present(table, cells)
    counts = np.zeros(present.shape, dtype=np.int64)
    for at, name in enumerate(cells):
        counts[present[:, at], at] = table[name].take(present[:, at]).counts()
    # A row without any count stays, as a person without responses.
    rows, columns = np.nonzero(present | ~present.any(axis=1, keepdims=True))
    others = table.without(cells)
    if not (meaning.id or meaning.bias or meaning.condition):
        others, meaning = others.with_columns({ROW: _row_names(table)}), meaning.where(id=(ROW,))
    roles: dict[str, Cells] = {"count": counts[rows, columns]}
    roles |= {
        str(role): pd.Categorical(values)[columns] for role, values in pd.DataFrame(cells.values()).items()
    }
    longer = others.take(rows).with_columns({made_up(role): values for role, values in roles.items()})
    conditions = (*meaning.condition, *[made_up("condition")] * ("condition" in roles))
    return longer, meaning.where(**{role: made_up(role) for role in roles}).where(condition=conditions)


def _present(table: Table, cells: Mapping[str, Cell]) -> Bools:
    """Which counts a row must have, as (row, column).

    It may lack all of one kind of item, as where conditions share their lures; a whole bias level; or the
    top of the scale, as where people had different scales. Any other blank is a missing count.
    """
    filled = np.column_stack([table[name].filled() for name in cells])
    present = np.ones_like(filled)
    for role in ("stimulus", "bias"):
        labels = np.array([cell.get(role, "") for cell in cells.values()])
        for label in set(labels):
            present[:, labels == label] &= filled[:, labels == label].any(axis=1, keepdims=True)
    steps = np.array([int(cell.get("rating", cell.get("confidence", 0))) for cell in cells.values()])
    return present & (steps <= np.where(filled, steps, steps.min()).max(axis=1, keepdims=True))


def _row_names(table: Table) -> Cells:
    """Distinct words in a first column without a heading, or else 1, 2, …"""
    name = next(iter(table.cells))
    column = table[name]
    is_named = is_unnamed(name) and len(column.values) == len(table) and np.isnan(column.numbers).all()
    names: Sequence[str] = list(column.values) if is_named else numbered(len(table))
    return np.array(names, dtype=object)
