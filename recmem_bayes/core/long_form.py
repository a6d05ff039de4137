"""Counts as a table with a row for each person and cell, which `read` opens as the same data."""

import hashlib
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from recmem_bayes.base.arrays import Ints
from recmem_bayes.core.layout import BINARY, NEW, RATINGS, TREES, Layout, Response, Tree

TRAIT_SUFFIX = " (trait)"  # marks a trait whose name the table needs for a column of its own
CONDITION_HEADING = re.compile(r"condition\d*")
LURE_CLASS, SCALE = "lure_class", "scale_points"
DESIGN_COLUMNS = ("task", "block", "bias", "size", "position", "confidence")  # of other tasks
_RESERVED = (
    "id",
    "count",
    "task",
    "bias",
    "stimulus",
    "response",
    "rating",
    "tree",
    "category",
    LURE_CLASS,
    SCALE,
)
_FINGERPRINT = "recmem"
_HEADINGS = {BINARY: ("stimulus", "response"), RATINGS: ("stimulus", "rating"), TREES: ("tree", "category")}


def long_form(
    layout: Layout, counts: Ints, ids: Sequence[str], traits: Mapping[str, Sequence[str]]
) -> pd.DataFrame:
    """The table. Where people used different scales, each has rows only for their own."""
    cells = pd.DataFrame(row for tree in layout.trees for row in _cell_rows(layout, tree))
    cells = cells.loc[:, (cells != "").any()]
    if "condition" in cells and cells["condition"].nunique() == 1:
        cells = cells.rename(columns={"condition": "condition1"})  # Otherwise it would read back as a group.

    def heading(trait: str) -> str:
        is_taken = (
            trait in cells
            or (trait in DESIGN_COLUMNS and "task" in cells)
            or trait.casefold() in _RESERVED
            or CONDITION_HEADING.fullmatch(trait)
        )
        return trait + TRAIT_SUFFIX * bool(is_taken or trait.endswith(TRAIT_SUFFIX))

    people = pd.DataFrame({"id": ids} | {heading(name): values for name, values in traits.items()})
    frame = people.merge(cells, how="cross").assign(count=counts[:, layout.cells].ravel())
    scales = np.array([tree.size if tree.is_roc else 0 for tree in layout.trees])
    if scales.any():
        own = counts.any(axis=2) @ (scales[:, None] == scales) | (scales == 0)
        own |= ~own.any(axis=0) | ~own.any(axis=1, keepdims=True)  # No person and no scale may go missing.
        frame = frame[own[:, np.nonzero(layout.cells)[0]].ravel()].reset_index(drop=True)
    frame.attrs[_FINGERPRINT] = _fingerprint(frame)
    return frame


def is_untouched(frame: pd.DataFrame) -> bool:
    """Whether this is a table of `long_form`, as it was made. Its counts then need no second guessing."""
    try:
        return _FINGERPRINT in frame.attrs and frame.attrs[_FINGERPRINT] == _fingerprint(frame)
    except TypeError:  # Somebody has added cells that are lists.
        return False


def _fingerprint(frame: pd.DataFrame) -> str:
    rows = pd.util.hash_pandas_object(frame, index=False).to_numpy()
    return hashlib.sha256(rows.tobytes() + repr(list(frame.columns)).encode()).hexdigest()


def _cell_rows(layout: Layout, tree: Tree) -> list[dict[str, str]]:
    """A row for each category of a tree, with its labels. Conditions have a column for each factor."""
    if layout.task in _HEADINGS:
        labels = _condition_labels(layout, tree) | {"bias": tree.bias, SCALE: str(tree.size or "")}
        stimulus, response = _HEADINGS[layout.task]
        rated = layout.task == RATINGS  # two points among longer scales are ratings too
        return [
            labels | {stimulus: tree.stimulus, response: str(at + 1) if rated else category}
            for at, category in enumerate(tree.categories)
        ]
    factors = max(len(each.levels) for each in layout.trees)
    labels = {"task": tree.task, **_numbered(tree.levels, factors), "block": tree.block, "bias": tree.bias}
    labels |= {"size": str(tree.size or ""), "position": str(tree.position or ""), "stimulus": tree.stimulus}
    responses = tree.responses or map(Response, tree.categories)
    return [labels | {"response": answer, "confidence": confidence} for answer, confidence in responses]


def _condition_labels(layout: Layout, tree: Tree) -> dict[str, str]:
    """The levels of a tree's block, then those of its class. A class of lure has a column of its own."""

    def own(each: Tree) -> list[str]:
        rest = list(each.levels)
        for level in each.block_levels:
            rest.remove(level)
        return rest

    def is_lure(each: Tree) -> bool:
        return each.is_roc and each.stimulus == NEW

    blocks = max(len(each.block_levels) for each in layout.trees)
    classes = max((len(own(each)) for each in layout.trees if not is_lure(each)), default=0)
    levels = [
        *tree.block_levels,
        *[""] * (blocks - len(tree.block_levels)),
        *(own(tree) * (not is_lure(tree))),
    ]
    return _numbered(levels, blocks + classes) | {LURE_CLASS: "/".join(own(tree)) * is_lure(tree)}


def _numbered(levels: Sequence[str], columns: int) -> dict[str, str]:
    """Levels under the headings condition, condition2, …, with blanks for any further columns."""
    padded = [*levels, *[""] * (columns - len(levels))]
    return {f"condition{at + 1 if at else ''}": level for at, level in enumerate(padded)}
