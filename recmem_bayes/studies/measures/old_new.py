"""Scores of old and new items: d′, the criterion, and the shape of the ROC."""

from collections.abc import Iterator

import numpy as np

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.core.data import Data
from recmem_bayes.core.layout import OLD
from recmem_bayes.core.measures import criterion, roc_measures
from recmem_bayes.studies.measures.table import Measures, Rows, Settings, ratio

_MAIN = ("d_prime", "criterion", "d_a", "z_slope", "auc")
_CORRECTED = ("d_prime_corrected", "criterion_corrected")
_EXTREME = (
    "A rate of 0 or 1 has no z, so such points enter only auc and the corrected measures. Those use the "
    "log-linear correction for everybody: (count + 0.5) / (trials + 1)."
)


def measures(data: Data, settings: Settings) -> Measures:
    """A row per person and class of old items, and for each class of lure that it is judged against."""
    found = Measures.of(data, _rows(data))
    people = found.people
    points = people.filter(regex=r"^(hit|fa)\d+$")
    is_extreme = bool(points.isin((0, 1)).any(axis=None))
    return Measures(people, found.labels, _MAIN + _CORRECTED * is_extreme, (_EXTREME,) * is_extreme)


def _rows(data: Data) -> Iterator[Rows]:
    layout = data.layout
    pairs: dict[tuple[str, str, int], list[tuple[int, int]]] = {}
    for old in layout.of(OLD):
        tree = layout.trees[old]
        others = [new for new in layout.other_lures if layout.lures(new) == layout.lures(old)]
        for new in (layout.lures(old), *others):
            lures = layout.trees[new].condition if others else ""
            pairs.setdefault((tree.condition, lures, len(tree.categories)), []).append((old, new))
    for (condition, lures, points), trees in pairs.items():
        olds, news = (data.counts[:, list(own), :points] for own in zip(*trees, strict=True))
        yield {"condition": condition, "lures": lures, "points": points}, roc_scores(olds, news)


def roc_scores(olds: Ints, news: Ints) -> dict[str, Floats]:
    """The scores of counts with the axes (person, bias level, category)."""
    hits, false_alarms = _rates(olds, 0), _rates(news, 0)
    padded_hits, padded_false_alarms = _rates(olds, 0.5), _rates(news, 0.5)
    # The criterion is that between "new" and "old", which a scale with a midpoint lacks.
    points = olds.shape[2]
    middle = slice(points // 2 - 1, None, points - 1) if points % 2 == 0 else slice(0)
    plain = roc_measures(false_alarms, hits)
    scores = {
        "d_prime": plain.pop("d_prime"),
        "criterion": criterion(false_alarms[:, middle], hits[:, middle]),
    }
    scores |= plain | {
        "d_prime_corrected": roc_measures(padded_false_alarms, padded_hits)["d_prime"],
        "criterion_corrected": criterion(padded_false_alarms[:, middle], padded_hits[:, middle]),
    }
    for name, rates in (("hit", hits), ("fa", false_alarms)):
        scores |= {f"{name}{at + 1}": values for at, values in enumerate(rates.T)}
    return scores


def _rates(counts: Ints, padding: float) -> Floats:
    """The share of responses above each boundary, as (person, point), with `padding` added on both sides."""
    above = np.cumsum(counts[..., ::-1], axis=-1, dtype=np.float64)[..., ::-1]
    trials = above[..., :1]
    return ratio(above[..., 1:] + padding, (trials + 2 * padding) * (trials > 0)).reshape(len(counts), -1)
