"""Counting the categories of a tree model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from recmem_bayes.base.arrays import Bools, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.layout import Layout, Tree
from recmem_bayes.io.counting.conditions import in_order
from recmem_bayes.io.counting.count import Counter, Placed, Trials
from recmem_bayes.io.counting.wide import lengthened
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import option
from recmem_bayes.io.table import Column, Table, grouped, listed


def model_layout(meaning: Meaning) -> Layout | None:
    """The trees of the model that the meaning names."""
    if meaning.trees is None:
        return None
    from recmem_bayes.core.catalog import tree_layout  # Other data need no SymPy.

    return tree_layout(meaning.trees)


def recast(table: Table, meaning: Meaning) -> tuple[Table, Meaning]:
    """The table with a row for each count. Its columns of counts are in the order of the model's cells."""
    if not meaning.count_columns:
        return table, meaning
    if (layout := model_layout(meaning)) is None:
        raise RecmemError(
            f"{table.source} holds the data of a tree model. Name its file with {option('trees')}."
        )
    cells = [{"stimulus": t.stimulus, "response": label} for t in layout.trees for label in t.categories]
    if len(cells) != len(meaning.count_columns):
        raise RecmemError(f"{option('count_columns')} needs a column for each of {len(cells)} categories.")
    return lengthened(table, meaning, dict(zip(meaning.count_columns, cells, strict=True)))


def in_conditions(layout: Layout, tree: Ints, conditions: Sequence[Column]) -> tuple[Layout, Ints]:
    """The same trees in each condition that occurs, and each row's tree among those."""
    if not conditions:
        return layout, tree
    conditions[0].refuse(conditions[0].values == "", "names no condition.")
    group, first = grouped(*(column.codes for column in conditions))
    order = in_order(conditions, first)
    whole = Layout.joined(
        layout.in_condition(tuple(column.values[column.codes[row]] for column in conditions))
        for row in first[order]
    )
    return whole, np.argsort(order)[group] * len(layout.trees) + tree


def positions(column: Column, labels: Sequence[str], kind: str) -> Ints:
    """Each row's place among the labels: as typed if possible, else in any letter case."""
    fit = np.array([column.matches([label]) * 1 + (column.values == label) for label in labels])
    column.refuse(~fit.any(axis=0), f"is not {kind}; expected one of {listed(labels)}.")
    return fit.argmax(axis=0)[column.codes]


def _place(trials: Trials, meaning: Meaning, notes: list[str]) -> Placed:
    trees, categories = (trials.table[name] for name in meaning.named("stimulus", "response"))
    categories.refuse(categories.values == "", "is not a label.")
    if (layout := model_layout(meaning)) is None:
        return _as_listed(trees, categories, trials.conditions)
    tree = positions(trees, [own.stimulus for own in layout.trees], "a tree of the model")
    category = np.zeros(len(tree), dtype=np.int64)
    for at, own in enumerate(layout.trees):
        rows = tree == at
        category[rows] = positions(categories.take(rows), own.categories, f"in the tree {own.stimulus}")
    return Placed(*in_conditions(layout, tree, trials.conditions), category)


def _as_listed(trees: Column, categories: Column, conditions: Sequence[Column]) -> Placed:
    """The layout of a long table's own trees and categories, as first seen."""
    tree, first = grouped(trees.codes, *(column.codes for column in conditions))
    cell, cell_rows = grouped(trees.codes, categories.codes)
    labels = pd.Series(categories.values[categories.codes[cell_rows]]).groupby(trees.codes[cell_rows])
    plain = [Tree(trees.values[code], tuple(own)) for code, own in labels]
    listed_trees = []
    for row in first:
        levels = tuple(column.values[column.codes[row]] for column in conditions)
        listed_trees.append(replace(plain[trees.codes[row]], levels=levels, block_levels=levels))
    return Placed(Layout(tuple(listed_trees)), tree, labels.cumcount().to_numpy()[cell])


def every_row(table: Table, meaning: Meaning) -> Bools:
    """All rows, since any label may be a category."""
    return np.ones(len(table), dtype=bool)


COUNTER = Counter(recast, every_row, _place)
