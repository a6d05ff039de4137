"""What follows from the draws of a model of single trials: predicted counts, and each item's memorability."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from recmem_bayes.base.arrays import Floats
from recmem_bayes.bayes.model.trials import TrialModel, TrialValues
from recmem_bayes.core.layout import OLD

_CHUNK = 200_000  # numbers in one array, which then stays near the processor's cache


def predicted_counts(
    model: TrialModel, row: int, values: TrialValues, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A person's expected and replicated counts on their own trials, both (draw, tree, category)."""
    draws, own = values.slopes.shape[-1], model.of_person(row)
    expected, replicated = np.zeros((2, draws, *model.likelihood.layout.cells.shape))
    for tree in np.unique(model.tree[own]):
        of_tree = own[model.tree[own] == tree]
        for trials in np.array_split(of_tree, min(len(of_tree), 1 + len(of_tree) * draws // _CHUNK)):
            cells = np.array(model.probabilities(model.cells[tree], trials, values))
            expected[:, tree, : len(cells)] += cells.sum(axis=1).T
            beyond = (rng.random(cells.shape[1:]) > cells[:-1].cumsum(axis=0)).sum(axis=1)
            replicated[:, tree, : len(cells)] -= np.diff(beyond, axis=0, prepend=len(trials), append=0).T
    return expected, replicated


def memorability(model: TrialModel, medians: Mapping[str, Floats], effects: Floats) -> Floats:
    """The chance that the median person rates an item higher when it is old than when new, (item, draw).

    A tie counts half, so this is the area under the item's own ROC points. It is averaged over conditions
    and bias levels, with covariates at their means.

    Args:
        medians: Each free parameter's group median, (draw,).
        effects: The items', (item, effect, draw).
    """
    layout, count = model.likelihood.layout, len(model.items)
    each_item = replace(model, person=np.zeros(count, dtype=np.int64), item=np.arange(count), slopes=())
    values = each_item.values({name: draws[None] for name, draws in medians.items()}, None, effects)
    areas = np.zeros((count, effects.shape[-1]))
    for items in np.array_split(np.arange(count), min(count, 1 + areas.size // _CHUNK)):
        for tree in layout.of(OLD):
            old, new = (
                np.array(each_item.probabilities(each_item.cells[at], items, values))
                for at in (tree, layout.lures(tree))
            )
            areas[items] += (old * (new.cumsum(axis=0) - new / 2)).sum(axis=0)
    return areas / len(layout.of(OLD))
