"""Scores of remember/know judgments, of source judgments, and of the mnemonic similarity task."""

import numpy as np

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.core.data import Data
from recmem_bayes.core.layout import NEW, OLD, Levels, condition_label
from recmem_bayes.core.tasks.similarity import LURE
from recmem_bayes.studies.measures.old_new import roc_scores
from recmem_bayes.studies.measures.table import Measures, Rows, Settings, ratio


def _shares(counts: Ints) -> Floats:
    """The shares of counts (person, response), as (response, person)."""
    return ratio(counts, counts.sum(axis=1, keepdims=True)).T


def _d_prime(old: Ints, new: Ints, said_new: int) -> Floats:
    """The d′ of counts (person, response), all of whose responses but one mean "old"."""
    pairs = (np.column_stack([own[:, said_new], own.sum(axis=1) - own[:, said_new]]) for own in (old, new))
    return roc_scores(*(pair[:, None] for pair in pairs))["d_prime"]


def _of_block(data: Data, stimulus: str, block: Levels) -> Ints:
    """The counts of a block's first tree with this stimulus; zeros if it has none."""
    trees = [
        at for at, t in enumerate(data.layout.trees) if (t.stimulus, t.block_levels) == (stimulus, block)
    ]
    return data.counts[:, trees[:1]].sum(axis=1)


def remember_know(data: Data, settings: Settings) -> Measures:
    """The shares of "remember" and "know", and the estimates that take the two processes as independent."""
    data = data.without_confidence()
    rows: list[Rows] = []
    for at, tree in enumerate(data.layout.trees):
        if tree.stimulus == OLD:
            old, new = data.counts[:, at], _of_block(data, NEW, tree.block_levels)
            (_, know, remember), (_, false_know, false_remember) = _shares(old), _shares(new)
            familiar, false_familiar = ratio(know, 1 - remember), ratio(false_know, 1 - false_remember)
            scores = {
                "remember": remember,
                "know": know,
                "false_remember": false_remember,
                "false_know": false_know,
            }
            scores |= {"familiar": familiar, "false_familiar": false_familiar}
            scores |= {"recollection": remember - false_remember, "familiarity": familiar - false_familiar}
            rows.append(({"condition": tree.condition}, scores | {"d_prime": _d_prime(old, new, 0)}))
    remark = (
        "familiar is know / (1 − remember), which takes the two processes to be independent. "
        "recollection and "
        "familiarity are remember and familiar for old items, less the same for lures (false_…)."
    )
    return Measures.of(data, rows, remarks=[remark])


def source(data: Data, settings: Settings) -> Measures:
    """Item recognition, and the share of correct sources among recognised items."""
    rows: list[Rows] = []
    for at, tree in enumerate(data.layout.trees):
        if tree.stimulus == "A":
            a, b, new = data.counts[:, at : at + 3, :3].transpose(1, 0, 2)
            scores = {
                "hit": 1 - _shares(a + b)[2],
                "fa": 1 - _shares(new)[2],
                "d_prime": _d_prime(a + b, new, 2),
            }
            of_a, of_b = _shares(a[:, :2])[0], _shares(b[:, :2])[1]
            scores |= {"source_accuracy": (of_a + of_b) / 2, "source_a": of_a, "source_b": of_b}
            rows.append(({"condition": tree.condition}, scores | {"guess_a": _shares(new[:, :2])[0]}))
    remark = (
        "source_a and source_b are the shares of correct sources among the items of each source that were "
        'called old, and source_accuracy is their mean. guess_a is the share of "A" among false alarms.'
    )
    return Measures.of(data, rows, remarks=[remark])


def similarity(data: Data, settings: Settings) -> Measures:
    """The lure discrimination index, over all lures and for each bin, and corrected recognition."""
    rows: list[Rows] = []
    trees = data.layout.trees
    for block in dict.fromkeys(tree.block_levels for tree in trees):
        (hit, _, _), (false_alarm, _, false_similar) = (
            _shares(_of_block(data, item, block)) for item in (OLD, NEW)
        )
        lures = [at for at, tree in enumerate(trees) if (tree.stimulus, tree.block_levels) == (LURE, block)]
        scores = {
            "ldi": _shares(data.counts[:, lures].sum(axis=1))[2] - false_similar,
            "rec": hit - false_alarm,
        }
        for at in lures if len(lures) > 1 else ():
            scores[f"ldi_{trees[at].levels[-1]}"] = _shares(data.counts[:, at])[2] - false_similar
        rows.append(({"condition": condition_label(block)}, scores))
    remark = (
        'ldi is P("similar" | lure) − P("similar" | new), and rec is P("old" | old) − P("old" | new). Trials '
        "without a response are not in these shares."
    )
    return Measures.of(data, rows, remarks=[remark])
