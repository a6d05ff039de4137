"""Scores of forced choices and ranks."""

import numpy as np
from scipy import special

from recmem_bayes.base.arrays import Floats
from recmem_bayes.core.data import Data
from recmem_bayes.core.tasks.paired import SECOND
from recmem_bayes.studies.measures.old_new import roc_scores
from recmem_bayes.studies.measures.table import Measures, Rows, Settings, ratio

_NODES = 80
_STRENGTHS = np.linspace(-6, 8, 7001)  # close enough for straight lines to give d′ to six decimals


def choice_d_prime(accuracy: Floats, size: int) -> Floats:
    """The d′ that gives this accuracy among `size` alternatives, with equal variances and no bias.

    Accuracy is ∫ φ(x − d′) Φ(x)^(size − 1) dx (Green and Swets, 1966), here by Gauss–Hermite quadrature.
    """
    nodes, weights = special.roots_hermitenorm(_NODES)
    curve = special.ndtr(nodes + _STRENGTHS[:, None]) ** (size - 1) @ weights / weights.sum()
    found = np.interp(special.ndtri(accuracy), special.ndtri(curve), _STRENGTHS)
    return np.where((accuracy > 0) & (accuracy < 1), found, np.nan)


def ranking(data: Data, settings: Settings) -> Measures:
    """Accuracy of the first choice, its d′, accuracy of the second, and the share of each rank."""
    rows: list[Rows] = []
    for at, tree in enumerate(data.layout.trees):
        counts = data.counts[:, at, : len(tree.categories)]
        trials = counts.sum(axis=1)
        accuracy = ratio(counts[:, 0], trials)
        scores = {"accuracy": accuracy, "d_prime": choice_d_prime(accuracy, tree.size)}
        if len(tree.categories) > 2:
            scores["second_choice"] = ratio(counts[:, 1], trials - counts[:, 0])
            scores |= {
                f"rank{rank}": ratio(own, trials) for rank, own in zip(tree.categories, counts.T, strict=True)
            }
        rows.append(({"condition": tree.condition, "size": tree.size, "find": tree.stimulus}, scores))
    remarks = ["d_prime assumes equal variances, and is missing where accuracy is 0 or 1."]
    if any("second_choice" in scores for _, scores in rows):
        remarks.append(
            "second_choice is the accuracy of the second choice after a wrong first one. "
            "Under a high threshold "
            "it is at chance however strong memory is; under signal detection it rises with strength."
        )
    return Measures.of(data, rows, ("accuracy", "d_prime", "second_choice"), remarks)


def paired(data: Data, settings: Settings) -> Measures:
    """Accuracy, d′ on the scale of single items, the bias towards the first place, and the ROC's area."""
    rows: list[Rows] = []
    trees = data.layout.trees
    for second, tree in enumerate(trees):
        if tree.stimulus != SECOND:
            continue
        first = next(
            at
            for at, own in enumerate(trees)
            if at != second and (own.levels, own.bias) == (tree.levels, tree.bias)
        )
        points = len(tree.categories)
        counts = [data.counts[:, [at], :points] for at in (second, first)]
        scores = {}
        if points % 2 == 0:  # A scale with a midpoint holds no choice.
            choices = roc_scores(*(own.reshape(len(data), 1, 2, -1).sum(axis=3) for own in counts))
            correct = counts[0][:, 0, points // 2 :].sum(axis=1) + counts[1][:, 0, : points // 2].sum(axis=1)
            scores["accuracy"] = ratio(correct, data.trials[:, [first, second]].sum(axis=1))
            scores |= {name: choices[name] / np.sqrt(2) for name in ("d_prime", "d_prime_corrected")}
            scores["criterion"] = choices["criterion"]
        rows.append(
            ({"condition": tree.condition, "bias": tree.bias}, scores | {"auc": roc_scores(*counts)["auc"]})
        )
    remark = (
        "d_prime is divided by √2, so it is that of single items; "
        "the corrected one uses (count + 0.5) / (trials + 1). "
        "A positive criterion favours the first place."
    )
    return Measures.of(data, rows, remarks=[remark])
