"""Counts as a table with a row for each person and cell, which `read` opens as the same data."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from recmem_bayes.base.arrays import Ints
from recmem_bayes.core.layout import BINARY, RATINGS, TREES, Layout, Response, Tree

TRAIT_SUFFIX = " (trait)"  # marks a trait whose name the table needs for a column of its own
_HEADINGS = {BINARY: ("stimulus", "response"), RATINGS: ("stimulus", "rating"), TREES: ("tree", "category")}


def long_form(
    layout: Layout, counts: Ints, ids: Sequence[str], traits: Mapping[str, Sequence[str]]
) -> pd.DataFrame:
    """The table. Where people used different scales, each has rows only for their own."""
    cells = pd.DataFrame(row for tree in layout.trees for row in _cell_rows(layout, tree))
    cells = cells.loc[:, (cells != "").any()]
    taken = {"id", "count", *cells.columns}
    people = pd.DataFrame(
        {"id": ids} | {name + TRAIT_SUFFIX * (name in taken): traits[name] for name in traits}
    )
    frame = people.merge(cells, how="cross").assign(count=counts[:, layout.cells].ravel())
    scales = np.array([tree.size if tree.is_roc else 0 for tree in layout.trees])
    if not scales.any():
        return frame
    own = counts.any(axis=2) @ (scales[:, None] == scales) | (scales == 0)
    return frame[own[:, np.nonzero(layout.cells)[0]].ravel()].reset_index(drop=True)


def _cell_rows(layout: Layout, tree: Tree) -> list[dict[str, str]]:
    """A row for each category of a tree, with its labels. Conditions have a column for each factor."""
    factors = max(len(each.levels) for each in layout.trees)
    headings = ["condition", *(f"condition{number + 1}" for number in range(1, factors))]
    labels = (
        dict.fromkeys(headings, "") | dict(zip(headings, tree.levels, strict=False)) | {"bias": tree.bias}
    )
    if layout.task in _HEADINGS:
        stimulus, response = _HEADINGS[layout.task]
        rated = layout.task == RATINGS  # two points among longer scales are ratings too
        return [
            labels | {stimulus: tree.stimulus, response: str(at + 1) if rated else category}
            for at, category in enumerate(tree.categories)
        ]
    labels = {"task": tree.task, **labels, "block": tree.block}
    labels |= {"size": str(tree.size or ""), "position": str(tree.position or ""), "stimulus": tree.stimulus}
    responses = tree.responses or map(Response, tree.categories)
    return [labels | {"response": answer, "confidence": confidence} for answer, confidence in responses]
