"""The meaning of a table of a tree model's categories."""

from dataclasses import replace

import numpy as np

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.layout import TREES, Layout, numbered
from recmem_bayes.io.counting.trees import model_layout, recast
from recmem_bayes.io.inference.people import doubt_people
from recmem_bayes.io.inference.roles import by_heading, free_columns, with_conditions, with_count, with_id
from recmem_bayes.io.inference.wide import count_columns
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import option
from recmem_bayes.io.table import Table, as_numbers, is_unnamed, listed, plain

_OF_ROC_DATA = (
    *("rating", "confidence", "correct", "bias", "old", "new", "said_old", "said_new", "old_key", "missing"),
    *("categories", "scale", "scale_by", "cuts", "bins", "surest", "unrated", "confidence_rows", "lures"),
    *("direction", "reverse", "cumulative", "old_columns", "new_columns"),
)


def tree_headings(meaning: Meaning) -> list[str]:
    """The headings by which to know the header of a tree model's data."""
    layout = model_layout(meaning)
    names = [name for _, _, spellings in _cells(layout) for name in spellings] if layout else []
    return ["tree", "category", *(name for name in names if not name.isdigit())]


def recognises(table: Table, said: Meaning) -> bool:
    """Whether the table is for a tree model. Beside one, old and new items are still read as such."""
    if said.given(*_OF_ROC_DATA):
        return False
    if {"tree", "category"} <= set(map(plain, table.cells)):
        return True
    if (layout := model_layout(said)) is None:
        return False
    names = {plain(name) for _, _, spellings in _cells(layout) for name in spellings}
    if names & set(map(plain, table.cells)):
        return True
    is_long = any(by_heading(table, said, role) for role in ("response", "rating"))
    return not (is_long or count_columns(table, list(table.cells)))


def infer(table: Table, said: Meaning, notes: list[str]) -> Meaning:
    """The meaning of a long table, or of one with a row per person, which needs the model."""
    said.refuse("the data are for a tree model", *_OF_ROC_DATA)
    meaning = with_id(table, said.where(task=TREES))
    layout = model_layout(meaning)
    if said.stimulus or {"tree", "category"} <= set(map(plain, table.cells)):
        meaning = meaning.where(
            stimulus=said.stimulus or table.find("tree"), response=said.response or table.find("category")
        )
        meaning = with_count(table, with_conditions(table, meaning))
    elif layout is None:
        raise RecmemError(
            f"{table.source} holds the data of a tree model. Name its file with {option('trees')}."
        )
    else:
        said.refuse("the data have a column for each category", "count", "response", "item")
        meaning = with_conditions(table, meaning) if meaning.id else meaning
        free = free_columns(table, meaning)
        names = (
            said.count_columns or _by_name(table, layout, free) or _by_position(table, layout, free, notes)
        )
        meaning = meaning.where(count_columns=names)
    doubt_people(*recast(table, meaning))
    return meaning


def _cells(layout: Layout) -> list[tuple[str, str, tuple[str, ...]]]:
    """Each cell's tree and category, and the headings that name it: alone if no other tree has it."""
    labels = [category for tree in layout.trees for category in tree.categories]
    return [
        (tree.stimulus, label, (f"{tree.stimulus}_{label}", *([label] * (labels.count(label) == 1))))
        for tree in layout.trees
        for label in tree.categories
    ]


def with_first_row(table: Table) -> Table:
    """The table of a file whose first row holds counts, not headings, with that row as data."""
    headings = [name.strip() for name in table.cells]
    numbers = as_numbers(name for name in headings if not is_unnamed(name))
    counts = np.sort(numbers[int(np.isnan(numbers[:1]).any()) :])
    is_numbering = any(np.array_equal(counts, np.arange(len(counts)) + start) for start in (0, 1))
    if not table.header_line or np.isnan(counts).any() or is_numbering:
        return table
    rows = [
        ["" if is_unnamed(name) else name for name in headings],
        *zip(*(cells.raw() for cells in table.cells.values()), strict=True),
    ]
    names = [f"V{number}" if cell else "" for number, cell in enumerate(rows[0], 1)]
    if np.isnan(as_numbers(headings[:1])[0]) and rows[0][0]:
        names[0] = "id"
    places = replace(table.places, lines=np.append(table.header_line, table.places.lines))
    return replace(Table.of(places, names, np.array(rows, dtype=object).T), notes=table.notes)


def _by_name(table: Table, layout: Layout, free: list[str]) -> list[str]:
    """Each cell's column, or nothing if no heading is a category's name."""
    found = {}
    for tree, category, spellings in _cells(layout):
        names = [name for name in free if name.strip() in spellings]
        if category.isdigit():
            spellings = tuple(spelling for spelling in spellings if spelling == category)
        names = names or [name for name in free if plain(name) in map(plain, spellings)]
        if len(names) > 1:
            raise RecmemError(
                f"{table.source}: the columns {listed(names)} all count the category {category}."
            )
        found[spellings[-1] if spellings else f"{tree}_{category}"] = names
    names = [name for names in found.values() for name in names]
    lacking = [label for label, names in found.items() if not names]
    # A DataFrame without headings numbers its columns from 0.
    if not names or (lacking and free == list(map(str, range(len(free))))):
        return []
    if lacking or len(set(names)) < len(names):
        raise RecmemError(
            f"{table.source}: the categories {listed(lacking or found)} have no columns of their own; "
            f"the columns are {listed(free)}."
        )
    return names


def _by_position(table: Table, layout: Layout, free: list[str], notes: list[str]) -> list[str]:
    cells = _cells(layout)
    names = [
        name
        for name in free
        if not is_unnamed(name) and (np.isfinite(table[name].numbers) | table[name].blanks()).any()
    ]
    if len(names) != len(cells):
        raise RecmemError(
            f"{table.source} has {len(names)} columns of numbers ({listed(names)}), but the model has "
            f"{len(cells)} categories ({listed(spellings[-1] for _, _, spellings in cells)}). "
            "Head each column with its category, "
            f"or set the others aside with {option('id')} and {option('ignore')}."
        )
    if set(names) == set(numbered(len(names))):
        names = list(numbered(len(names)))
    labels = [category for _, category, _ in cells]
    if all(map(str.isdigit, labels)) and len(set(labels)) == len(labels):
        if labels != sorted(labels, key=int):
            raise RecmemError(
                f"{table.source}: the columns may run by the categories' numbers, as in multiTree, "
                f"or tree by tree ({listed(labels)}), as in MPTinR. "
                "Head each column with its category's number."
            )
        notes.append("Took the columns in the order of the model's categories.")
    else:
        order = ", ".join(spellings[-1] for _, _, spellings in cells)
        notes.append(f"No heading names a category, so took the columns in this order: {order}.")
    return names
