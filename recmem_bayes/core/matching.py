"""Which of a model's equations go with each tree of a layout. Cells are matched by label, never by place
alone."""

import re
from dataclasses import replace
from typing import NamedTuple

import sympy

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.functions import Logistic, Phi
from recmem_bayes.core.layout import BINARY, NEW, OLD, RATINGS, TREES, Layout, Tree, numbered
from recmem_bayes.core.model import SIZE, Cells, Curve, Model, Scales, Trees
from recmem_bayes.core.strengths import Bias, Strengths
from recmem_bayes.core.tails import both_tails
from recmem_bayes.core.tasks import TASKS
from recmem_bayes.core.tasks.task import Prediction

# The words by which tree files name the items of an ROC, the outcomes of its trials, and its responses.
_ITEMS = dict.fromkeys(("old", "target", "signal", "studied"), OLD)
_ITEMS |= dict.fromkeys(("new", "lure", "noise", "foil", "distractor", "distracter", "unstudied"), NEW)
_OUTCOMES = {"hit": (OLD, OLD), "h": (OLD, OLD), "miss": (OLD, NEW), "misses": (OLD, NEW), "m": (OLD, NEW)}
_OUTCOMES |= {"fa": (NEW, OLD), "falsealarm": (NEW, OLD), "cr": (NEW, NEW), "correctrejection": (NEW, NEW)}
_RESPONSES = {"old": OLD, "yes": OLD, "new": NEW, "no": NEW}


class Matched(NamedTuple):
    """Each tree's prediction, in the model's own parameters.

    Attributes:
        layout: The layout as the model sees it: a tree file's old and new items have become an ROC.
        bias: The model's bias parameter, if it has one.
    """

    layout: Layout
    predictions: list[Prediction]
    bias: Bias | None = None


class AsRoc(NamedTuple):
    """A layout as old and new items. `orders` has each tree's own categories from surest "new" to surest
    "old"."""

    layout: Layout
    orders: list[tuple[int, ...]]


def match(model: Model, layout: Layout) -> Matched:
    """The model's equations for each tree, or an error that says why it has none."""
    if isinstance(model.form, Trees):
        seen, cells = layout, _from_trees(model, model.form, layout)
    else:
        roc = (
            as_roc(layout)
            if TREES in layout.tasks
            else AsRoc(layout, [tuple(range(layout.width))] * len(layout.trees))
        )
        if roc is None:
            raise RecmemError(
                "it is a model of old and new items, but the data are for a tree model. If they are old and "
                "new "
                "items, call the tree model's categories Hit, Miss, FA and CR."
            )
        if isinstance(model.form, Curve):
            return _from_curve(model, model.form, roc)
        seen, cells = roc.layout, _from_scales(model, model.form, roc)
    if SIZE.name not in model.shared and any(cell.has(SIZE, sympy.zoo) for own in cells for cell in own):
        raise RecmemError("its equations use `size`, and only lineups have one. Or list it in `shared`.")
    if seen.other_lures and not model.per_lure_class:
        raise RecmemError("it does not say how classes of lure differ. Name a parameter in `per_lure_class`.")
    return Matched(seen, [Prediction(cells=_precise(own, model)) for own in cells])


def as_roc(layout: Layout) -> AsRoc | None:
    """The layout as an ROC, if its labels say which trees are old and new items, and which responses
    "old"."""
    if layout.is_roc:
        return AsRoc(layout, [tuple(range(len(tree.categories))) for tree in layout.trees])
    found = [each for tree in layout.trees if tree.task == TREES and (each := _roc_tree(tree))]
    trees = tuple(tree for tree, _ in found)
    kinds = [{tree.criteria_key for tree in trees if tree.stimulus == item} for item in (OLD, NEW)]
    if (
        len(set(trees)) < len(layout.trees)
        or kinds[0] != kinds[1]
        or len({tree.categories for tree in trees}) > 1
    ):
        return None
    return AsRoc(Layout(trees), [order for _, order in found])


def _words(label: str) -> tuple[list[str], str]:
    """A label's words, in the singular and without "item", and its digits."""
    text = re.sub(r"(false|correct)[\W_]", r"\1", label.lower())
    words = [
        word if word.endswith(("ss", "es")) else word.removesuffix("s")
        for word in re.findall(r"[^\W\d_]+", text)
    ]
    return [word for word in words if word != "item"], "".join(re.findall(r"\d+", label))


def _roc_tree(tree: Tree) -> tuple[Tree, tuple[int, ...]] | None:
    names, level = _words(tree.stimulus)
    item = _ITEMS.get(names[0]) if len(names) == 1 else None
    if item and len(tree.categories) > 2 and tree.categories == numbered(len(tree.categories)):
        return replace(tree, stimulus=item, bias=level, task=RATINGS), tuple(range(len(tree.categories)))
    if names and not item:
        return None
    outcomes, levels = [], set()
    for words, digits in map(_words, tree.categories):
        last = words[-1] if words and words[:-1] in ([], names) else ""
        outcomes.append(_OUTCOMES.get(last, (item, _RESPONSES.get(last))))
        levels.add(digits)
    item = item or outcomes[0][0]
    if item is None or len(outcomes) != 2 or set(outcomes) != {(item, NEW), (item, OLD)}:
        return None
    order = (0, 1) if outcomes[0][1] == NEW else (1, 0)
    return replace(
        tree, stimulus=item, categories=(NEW, OLD), bias=level if names else min(levels), task=BINARY
    ), order


def _from_curve(model: Model, curve: Curve, roc: AsRoc) -> Matched:
    strengths, other_lures = Strengths(model, curve), set(roc.layout.other_lures)
    known: dict[Tree, Prediction] = {}
    predictions = []
    for at, (tree, order) in enumerate(zip(roc.layout.trees, roc.orders, strict=True)):
        if (predict := TASKS[tree.task].predict) is None:
            raise RecmemError(f"it is a model of old and new items, and says nothing of {roc.layout}.")
        stimulus = strengths.OTHER_LURES if at in other_lures else tree.stimulus
        kind = replace(tree, stimulus=stimulus, bias="", levels=(), block_levels=())
        if kind not in known:
            known[kind] = predict(strengths, kind)
        branches = (
            b._replace(categories=tuple(order[each] for each in b.categories)) for b in known[kind].branches
        )
        predictions.append(replace(known[kind], branches=tuple(branches)))
    return Matched(roc.layout, predictions, strengths.bias)


def _from_scales(model: Model, scales: Scales, roc: AsRoc) -> list[Cells]:
    layout = roc.layout
    if not layout.is_roc or any(len(tree.categories) not in scales.cells for tree in layout.trees):
        raise RecmemError(f"it covers ratings of {' or '.join(map(str, scales.cells))} points, not {layout}.")
    _require_bias(model, layout)
    return [scales.cells[len(tree.categories)][tree.stimulus] for tree in layout.trees]


def _require_bias(model: Model, layout: Layout) -> None:
    if len(layout.levels) > 1 and not model.per_bias_level:
        raise RecmemError(
            "it has no bias parameter to vary between bias levels. Give it trees for each level, or name a "
            "parameter in `per_bias_level`."
        )


def _from_trees(model: Model, own: Trees, layout: Layout) -> list[Cells]:
    """By the same labels; else by place, if one side's trees are only numbered; else as old and new items."""
    equations = {
        (tree.stimulus, category): equation
        for tree, row in zip(own.layout.trees, own.cells, strict=True)
        for category, equation in zip(tree.categories, row, strict=True)
    }
    theirs = list(dict.fromkeys((tree.stimulus, tree.categories) for tree in layout.trees))
    if {stimulus for stimulus, _ in theirs} == {stimulus for stimulus, _ in equations}:
        covered = [TASKS[tree.task].covers(tree) for tree in layout.trees]
        wanted = {
            (t.stimulus, label)
            for t, cells in zip(layout.trees, covered, strict=True)
            for cell in cells
            for label in cell
        }
        if wanted == set(equations):
            _require_bias(model, layout)
            sizes = [
                {} if SIZE.name in model.shared else {SIZE: sympy.Integer(tree.size)} for tree in layout.trees
            ]
            return [
                tuple(
                    sympy.Add(*(equations[tree.stimulus, label] for label in cell)).xreplace(size)
                    for cell in cells
                )
                for tree, cells, size in zip(layout.trees, covered, sizes, strict=True)
            ]
    names = [tree.stimulus for tree in own.layout.trees], [stimulus for stimulus, _ in theirs]
    same_categories = [tree.categories for tree in own.layout.trees] == [
        categories for _, categories in theirs
    ]
    if same_categories and layout.task == TREES and any(each == list(numbered(len(each))) for each in names):
        return [own.cells[theirs.index((tree.stimulus, tree.categories))] for tree in layout.trees]
    if cells := _as_old_and_new(model, own, layout):
        return cells
    ours, data = (
        "; ".join(f"{tree.label}: {', '.join(tree.categories)}" for tree in each.trees[:3])
        for each in (own.layout, layout)
    )
    hint = " For old and new items, call its categories Hit, Miss, FA and CR." * (layout.task == BINARY)
    raise RecmemError(
        f"its trees and categories ({ours}) are not the data's ({data}). Read the file with this model, and "
        "give "
        f"models that you compare the same labels.{hint}"
    )


def _as_old_and_new(model: Model, own: Trees, layout: Layout) -> list[Cells]:
    """A model's bias levels are the data's if they have the same labels, or else if they are numbered 1, 2,
    …."""
    ours, theirs = as_roc(own.layout), as_roc(layout)
    if (
        not ours
        or not theirs
        or {tree.categories for tree in theirs.layout.trees} != {ours.layout.trees[0].categories}
    ):
        return []
    own_levels, levels = ours.layout.levels, theirs.layout.levels
    if len(own_levels) == 1:
        _require_bias(model, theirs.layout)
        named = dict.fromkeys(levels, own_levels[0])
    else:
        labels = levels if set(levels) == set(own_levels) else numbered(len(levels))
        if set(labels) != set(own_levels):
            raise RecmemError(
                f"it has trees for the bias levels {', '.join(own_levels)}, and the data are {theirs.layout}."
            )
        named = dict(zip(levels, labels, strict=True))
    rising = {
        (tree.stimulus, tree.bias): [cells[at] for at in order]
        for tree, order, cells in zip(ours.layout.trees, ours.orders, own.cells, strict=True)
    }
    return [
        tuple(rising[tree.stimulus, named[tree.bias]][order.index(at)] for at in range(len(order)))
        for tree, order in zip(theirs.layout.trees, theirs.orders, strict=True)
    ]


def _precise(cells: Cells, model: Model) -> Cells:
    """Cells such as 1 − Phi(z), in forms that do not cancel in the tails."""
    ranges = tuple(model.shared.items())
    return tuple(
        both_tails(cell, ranges, None)[0] if cell.has(Phi, Logistic, sympy.exp) else cell for cell in cells
    )
