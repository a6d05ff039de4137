"""From columns of bias levels and conditions to the trees of old and new items."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recmem_bayes.base.arrays import Bools, Floats, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.layout import NEW, OLD, SOURCE_RATINGS, Layout, Levels, as_levels, condition_label
from recmem_bayes.core.long_form import LURE_CLASS
from recmem_bayes.io.counting.count import Trials, labelled
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import advice
from recmem_bayes.io.table import Column, grouped, listed

# The lures that strengths are measured from, where there are several classes.
_NOVEL = ("", "foil", "foils", "new", "novel", "unrelated")
# For old items and for lures: each block's classes, in order.
_Classes = dict[str, dict[Levels, list[Levels]]]


class _Factor(NamedTuple):
    """What each label of a column says of an old item or a lure: its block, and its class in that block."""

    column: Column
    blocks: Sequence[str]
    old_classes: Sequence[str]
    lure_classes: Sequence[str]


class _Kind(NamedTuple):
    """A kind of trial."""

    stimulus: str
    block: Levels
    levels: Levels
    bias: str
    points: int


def arrange(
    trials: Trials, meaning: Meaning, old: Bools, points: Ints, oldness: Floats, notes: list[str]
) -> tuple[Layout, Ints]:
    """The layout, and each row's tree in it.

    Args:
        points: The length of each row's scale.
        oldness: Each row's response, from 0 for surest "new" to 1.
    """
    factors = [_factor(column, old, meaning, len(trials.conditions), notes) for column in trials.conditions]
    bias, levels = _bias_levels(trials, meaning)
    group, first = grouped(old, points, *(c.codes for c in (*trials.conditions, *([bias] if bias else []))))
    kinds = [_kind(factors, bias, row, bool(old[row]), int(points[row])) for row in first]
    classes: _Classes = {OLD: {}, NEW: {}}
    for at in in_order(trials.conditions, first):
        own = classes[kinds[at].stimulus].setdefault(kinds[at].block, [])
        own += [kinds[at].levels] * (kinds[at].levels not in own)
    _refuse_unmatched(factors, classes, trials)
    if LURE_CLASS not in meaning.condition:
        sums, sizes = (np.bincount(group, trials.weights * each).astype(float) for each in (oldness, 1))
        classes[NEW] = {
            block: _novel_first(block, own, kinds, sums, sizes) for block, own in classes[NEW].items()
        }
    task = SOURCE_RATINGS if meaning.task == SOURCE_RATINGS else None
    try:
        layout = Layout.roc(
            sorted({kind.points for kind in kinds}), levels, classes[OLD], classes[NEW], task=task
        )
    except RecmemError as error:
        raise RecmemError(f"{trials.table.source}: {error}") from None
    places = {
        _Kind(tree.stimulus, tree.block_levels, tree.levels, tree.bias, len(tree.categories)): at
        for at, tree in enumerate(layout.trees)
    }
    if layout.other_lures:
        first_class = layout.trees[layout.lures(layout.other_lures[0])].condition or "those without a label"
        notes.append(
            f"Kept the classes of lure apart; strengths are measured from {first_class}. "
            f"To add them up, say {advice(lures='shared')}."
        )
    return layout, np.array([places[kind] for kind in kinds])[group]


def in_order(columns: Sequence[Column], rows: Ints) -> Ints:
    """The order of these rows by the levels of factors. Without any, they stay as first seen."""
    ranks = [column.ranks(by_number=False)[column.codes[rows]] for column in columns if column.coding.order]
    return np.lexsort([np.arange(len(rows)), *reversed(ranks)])


def _bias_levels(trials: Trials, meaning: Meaning) -> tuple[Column | None, list[str]]:
    if meaning.bias is None:
        return None, [""]
    bias = labelled(trials.table[meaning.bias])
    bias.refuse(bias.values.str.fullmatch(r"(?i)|n/a|#\S+[!?]|#n/a"), "names no bias level.")
    return bias, list(bias.values[np.argsort(bias.ranks(by_number=True))])


def _kind(factors: Sequence[_Factor], bias: Column | None, row: int, is_old: bool, points: int) -> _Kind:
    block = as_levels([factor.blocks[factor.column.codes[row]] for factor in factors])
    own = as_levels([(f.old_classes if is_old else f.lure_classes)[f.column.codes[row]] for f in factors])
    level = "" if bias is None else bias.values[bias.codes[row]]
    return _Kind(OLD if is_old else NEW, block, block + own, level, points)


def _factor(column: Column, old: Bools, meaning: Meaning, columns: int, notes: list[str]) -> _Factor:
    """How a column's labels are meant, by which of them old items have, and which lures."""
    labels, none = list(column.values), [""] * len(column.values)
    olds, lures = (set(column.take(rows).values) for rows in (old, ~old))
    if meaning.lures in ("shared", "repeated"):
        return _Factor(
            column, none, labels if column.name != meaning.stimulus or len(olds) > 1 else none, none
        )
    if meaning.lures == "classes" and (olds != lures or columns == 1) and len(lures) > 1:
        return _Factor(column, none, labels, labels)
    if olds == lures:
        return _Factor(column, labels, none, none)
    # A label such as "face/deep" is a class in the block "face".
    blocks = {x: max((b for b in lures if f"{x}/".startswith(f"{b}/")), key=len, default="") for x in labels}
    if {blocks[label] for label in olds} == lures and "" not in lures:
        return _Factor(column, list(blocks.values()), [x[len(b) + 1 :] for x, b in blocks.items()], none)
    if len(lures) == 1 and column.name != LURE_CLASS:
        if lures <= olds and lures != {""}:
            notes.append(f"All lures have the label {listed(lures)}, so all conditions share them.")
        return _Factor(column, none, labels, none)
    if not (olds & lures) - {""}:
        return _Factor(column, none, labels, labels)
    raise RecmemError(
        f"{column.title}: old items have the labels {listed(sorted(olds))}, but lures have "
        f"{listed(sorted(lures))}. If all conditions share the lures, say {advice(lures='shared')}; if each "
        f"label is a kind of lure, say {advice(lures='classes')}."
    )


def _refuse_unmatched(factors: Sequence[_Factor], classes: _Classes, trials: Trials) -> None:
    """Refuse blocks that lack old items or lures, and old items that lack the label that others have."""
    for block in sorted(classes[OLD].keys() ^ classes[NEW].keys()):
        has, lacks = ("old items", "lures") if block in classes[OLD] else ("lures", "old items")
        raise RecmemError(
            f"{trials.table.source}: {condition_label(block)!r} has {has}, but no {lacks}. "
            f"If all conditions share the lures, say {advice(lures='shared')}."
        )
    for block, own in classes[OLD].items():
        if (block in own and len(own) > 1) or (not block and len(classes[OLD]) > 1):
            for column in (factor.column for factor in factors if "" in factor.column.values):
                raise RecmemError(
                    f"{column.title}: some old items have no condition, which the others have. "
                    f"Fill it in, or leave such rows out with {advice(keep=f'{column.name}!=')}."
                )


def _novel_first(
    block: Levels, own: list[Levels], kinds: Sequence[_Kind], sums: Floats, sizes: Floats
) -> list[Levels]:
    """A block's classes of lure, led by the one that is called novel, or else is least often called old."""

    def key(levels: Levels) -> tuple[bool, float]:
        rows = [kind.stimulus == NEW and kind.levels == levels for kind in kinds]
        is_novel = condition_label(levels[len(block) :]).casefold() in _NOVEL
        return not is_novel, sums[rows].sum() / max(sizes[rows].sum(), 1)

    return sorted(own, key=key) if len(own) > 1 else own
