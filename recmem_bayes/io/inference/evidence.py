"""Small statistics by which a column shows what it is."""

import numpy as np

from recmem_bayes.base.arrays import Bools, Floats, Ints
from recmem_bayes.io.table import Column

FEWEST_TRIALS = 20  # With fewer, a column's pattern may well be chance.


def crossed(codes: Ints | Bools, marks: Bools, weights: Ints) -> Floats:
    """The trials with the axes (code, unmarked or marked)."""
    return (
        np.bincount(2 * codes + marks, weights, 2 * (int(codes.max(initial=0)) + 1))
        .astype(float)
        .reshape(-1, 2)
    )


def telling(scale: Column, response: Bools, weights: Ints) -> float:
    """How far a scale tells a response: the share of errors that knowing it saves (Goodman and Kruskal's λ).

    Numbers may only be cut in one place. A rating from "new" to "old" gives about 1, and confidence about 0.
    Too few trials give NaN.
    """
    table = crossed(scale.codes, response, weights)
    totals = table.sum(axis=0)
    if totals.sum() < FEWEST_TRIALS or not totals.min():
        return float("nan")
    errors = table.min(axis=1).sum()
    if np.isfinite(scale.numbers).all():
        below = table[np.argsort(scale.numbers)].cumsum(axis=0)
        errors = (below + (totals - below)[:, ::-1]).min()
    return float(1 - errors / totals.min())


def separation(ranks: Floats | Ints | Bools, old: Bools, weights: Ints) -> float:
    """How far the area under the ROC of these values is from 1/2, either way."""
    codes = ranks if ranks.dtype == bool else np.unique(ranks, return_inverse=True)[1]
    lures, olds = crossed(np.asarray(codes, dtype=np.int64), old, weights).T
    pairs = lures.sum() * olds.sum()
    return float(abs((olds * (lures.cumsum() - lures / 2)).sum() / pairs - 0.5)) if pairs else 0.0


def stretches(codes: Ints) -> int:
    """How many runs of equal rows there are."""
    return 1 + int(np.count_nonzero(np.diff(codes)))
