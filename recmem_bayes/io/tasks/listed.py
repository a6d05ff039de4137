"""Reading the long form that `Data.to_frame` writes for other tasks than old and new: it lists every cell."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.layout import (
    BINARY,
    NEW,
    OLD,
    ROC_TASKS,
    Layout,
    Response,
    Tree,
    as_levels,
    condition_label,
)
from recmem_bayes.core.long_form import CONDITION_HEADING, DESIGN_COLUMNS
from recmem_bayes.core.tasks import TASKS, lineup, paired, ranking, remember_know, similarity, source
from recmem_bayes.io.counting.count import Counter, Placed, Trials
from recmem_bayes.io.counting.trees import every_row
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.table import Table, grouped
from recmem_bayes.io.tasks.reader import Reader, as_it_is

LISTED = "listed"


def _levels(tree: Tree, answer: str) -> list[str]:
    return [response.confidence for response in tree.responses if response.answer == answer]


# Each task's own layout for a tree that was listed. A tree that is not in it has lost rows.
_LAYOUTS: dict[str, Callable[[Tree], Layout]] = {
    **dict.fromkeys(ROC_TASKS, lambda tree: Layout.roc(2 if tree.task == BINARY else len(tree.categories))),
    ranking.RANKING: lambda t: ranking.layout(
        t.size, len(t.categories) - 1, OLD if t.stimulus == ranking.TARGET else NEW
    ),
    paired.PAIRED: lambda tree: paired.layout(len(tree.categories)),
    **dict.fromkeys(
        (lineup.LINEUP, lineup.SEQUENTIAL),
        lambda t: lineup.layout(
            t.size, _levels(t, lineup.FILLER) or _levels(t, lineup.SUSPECT), bool(_levels(t, lineup.SUSPECT))
        ),
    ),
    remember_know.REMEMBER_KNOW: lambda t: remember_know.layout(
        len(_levels(t, NEW)), len(_levels(t, remember_know.KNOW))
    ),
    source.SOURCE: lambda tree: source.layout(),
    similarity.SIMILARITY: lambda tree: similarity.layout(),
}


def _recognises(table: Table, said: Meaning) -> bool:
    has_columns = {"id", "task", "stimulus", "response", "count"} <= set(table.cells)
    return has_columns and table["task"].values.isin(TASKS).all() and list(table.cells)[-1] == "count"


def _infer(table: Table, said: Meaning, notes: list[str]) -> Meaning:
    """Every column of the design is taken as a condition, so that none is a trait or added up over."""
    names = [name for name in table.cells if name in DESIGN_COLUMNS or CONDITION_HEADING.fullmatch(name)]
    own = {role: table.find(role) for role in ("stimulus", "response", "count")}
    return said.where(task=LISTED, id=said.id or table.find("id"), condition=names, within=names, **own)


def _place(trials: Trials, meaning: Meaning, notes: list[str]) -> Placed:
    table = trials.table
    names = [name for name in (*meaning.condition, "stimulus") if name != "confidence"]
    tree, first = grouped(*(table[name].codes for name in names))
    cell, cell_rows = grouped(
        tree, *(table[name].codes for name in ("response", "confidence") if name in table.cells)
    )

    def text(name: str, row: int) -> str:
        return str(table[name].values[table[name].codes[row]]) if name in table.cells else ""

    trees = []
    for at, row in enumerate(first):
        responses = tuple(
            Response(text("response", r), text("confidence", r)) for r in cell_rows[tree[cell_rows] == at]
        )
        levels = as_levels([text(name, row) for name in names if CONDITION_HEADING.fullmatch(name)])
        parts = (levels[start:end] for end in range(len(levels) + 1) for start in range(end + 1))
        block = next(
            (part for part in parts if condition_label(part) == text("block", row)),
            as_levels(text("block", row)),
        )
        size, position = (
            int(number) if (number := text(name, row)).isdigit() else 0 for name in ("size", "position")
        )
        own = Tree(
            text("stimulus", row),
            tuple(map(str, responses)),
            text("bias", row),
            levels,
            block,
            text("task", row),
            size,
            position,
            responses,
        )
        trees.append(_checked(own, table.places.at(row)))
    category = pd.Series(np.zeros(len(cell_rows))).groupby(tree[cell_rows]).cumcount().to_numpy()[cell]
    return Placed(Layout(tuple(trees)), tree, category)


def _checked(tree: Tree, place: str) -> Tree:
    if tree.task not in _LAYOUTS:  # A tree model's trees, and a newer task's, are taken as they are listed.
        return (
            tree if any(response.confidence for response in tree.responses) else replace(tree, responses=())
        )
    for own in _LAYOUTS[tree.task](tree).trees:
        if (own.stimulus, own.categories) == (tree.stimulus, tree.categories):
            return replace(tree, responses=own.responses)
    raise RecmemError(
        f"{place}: these are not the responses of the task {tree.task!r}. "
        "A table with the column `task` needs "
        "a row for every response, in order, even where the count is 0."
    )


READER = Reader(LISTED, _recognises, _infer, Counter(as_it_is, every_row, _place).count)
