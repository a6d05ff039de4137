"""Scores of lineups: the ROC, its partial area, and how accuracy goes with confidence."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from recmem_bayes.base.arrays import Floats
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.data import Data
from recmem_bayes.core.layout import Layout
from recmem_bayes.core.tasks.lineup import ABSENT, FILLER, PRESENT, SUSPECT
from recmem_bayes.studies.measures.table import Measures, Rows, Settings, ratio

_Z95 = special.ndtri(0.975)


@dataclass(frozen=True)
class Picks:
    """One condition's lineups, summed over the suspect's positions. Arrays may have leading axes.

    Attributes:
        confidence: The labels of its levels, from the least sure. They are the last axis of what follows.
        guilty: Picks of the culprit.
        wrong: Picks that count against an innocent suspect: of the designated one, or else of anybody.
        among: 1 if an innocent suspect was designated, or else the faces among which `wrong` is shared.
        present: Lineups with the culprit; `absent`, those without.
        fillers: Picks of a filler where the culprit is present.
        choosers: All picks where the culprit is absent.
    """

    confidence: tuple[str, ...]
    guilty: Floats
    wrong: Floats
    among: int
    present: Floats
    absent: Floats
    fillers: Floats
    choosers: Floats

    def roc(self) -> tuple[Floats, Floats]:
        """The rates of false and of correct identifications with at least each confidence, surest first."""
        wrong, guilty = (np.cumsum(picks[..., ::-1], axis=-1) for picks in (self.wrong, self.guilty))
        return ratio(wrong / self.among, self.absent[..., None]), ratio(guilty, self.present[..., None])

    def accuracy(self, base_rate: float | None) -> Floats:
        """The chance that an identified suspect is guilty, and its 95% interval: (3, confidence).

        Its log odds are those of the base rate plus the log of a ratio of two rates, whose variance is
        1/x − 1/n for each (Katz and others, 1978). Only the interval adds 1/2 to the counts.
        """
        with np.errstate(all="ignore"):
            prior = self.present / self.absent if base_rate is None else base_rate / (1 - base_rate)
            factor = np.log(prior * self.among * self.absent / self.present)
            estimate = factor + np.log(self.guilty) - np.log(self.wrong)
        guilty, wrong = self.guilty + 0.5, self.wrong + 0.5
        error = np.sqrt(1 / guilty - 1 / (self.present + 0.5) + 1 / wrong - 1 / (self.absent + 0.5))
        centre = factor + np.log(guilty / wrong)
        ends = np.minimum(centre - _Z95 * error, estimate), np.maximum(centre + _Z95 * error, estimate)
        return special.expit([estimate, *ends])

    def resampled(self, samples: int, random: np.random.Generator) -> "Picks":
        """Bootstrap samples of the witnesses with and without the culprit, along a first axis."""
        drawn = []
        for picks, total in ((self.guilty, self.present), (self.wrong, self.absent)):
            chances = np.append(picks, total - picks.sum()) / max(float(total), 1)
            drawn.append(random.multinomial(int(total), chances, samples)[:, :-1].astype(float))
        return replace(self, guilty=drawn[0], wrong=drawn[1])


def picks(layout: Layout, cells: Floats) -> dict[str, Picks]:
    """Each condition and size of lineup, given counts or expected counts that end in (tree, category)."""
    groups: dict[str, list[int]] = {}
    has_sizes = len({tree.size for tree in layout.trees}) > 1
    for at, tree in enumerate(layout.trees):
        size = ("showup" if tree.size == 1 else f"{tree.size} faces") * has_sizes
        groups.setdefault(", ".join(filter(None, (tree.condition, size))), []).append(at)
    return {name: _picks(layout, cells, trees) for name, trees in groups.items()}


def _picks(layout: Layout, cells: Floats, trees: list[int]) -> Picks:
    first = layout.trees[trees[0]]
    levels = tuple(dict.fromkeys(response.confidence for response in first.responses[1:]))

    def summed(stimulus: str, answer: str) -> Floats:
        total = np.zeros((*cells.shape[:-2], len(levels)))
        for at in (at for at in trees if layout.trees[at].stimulus == stimulus):
            if own := [place for place, r in enumerate(layout.trees[at].responses) if r.answer == answer]:
                total += cells[..., at, own]
        return total

    present, absent = (
        [at for at in trees if layout.trees[at].stimulus == kind] for kind in (PRESENT, ABSENT)
    )
    designated = any(response.answer == SUSPECT for at in absent for response in layout.trees[at].responses)
    return Picks(
        confidence=levels,
        guilty=summed(PRESENT, SUSPECT),
        wrong=summed(ABSENT, SUSPECT if designated else FILLER),
        among=1 if designated else first.size,
        present=cells[..., present, :].sum(axis=(-2, -1)),
        absent=cells[..., absent, :].sum(axis=(-2, -1)),
        fillers=summed(PRESENT, FILLER),
        choosers=summed(ABSENT, SUSPECT) + summed(ABSENT, FILLER),
    )


def partial_area(false: Floats, correct: Floats, limit: float) -> Floats:
    """The area under straight lines from (0, 0) through the points, up to the false rate `limit`.

    A bootstrap sample's curve may end before the limit, and is then carried on level.
    """
    x, y = (np.concatenate([np.zeros_like(own[..., :1]), own], axis=-1) for own in (false, correct))
    widths = np.diff(np.minimum(x, limit))
    rises = np.diff(y) * np.nan_to_num(ratio(widths, np.diff(x)))
    return (widths * (y[..., :-1] + rises / 2)).sum(axis=-1) + np.maximum(limit - x[..., -1], 0) * y[..., -1]


def measures(data: Data, settings: Settings) -> Measures:
    """The rate of each outcome; and of the pooled witnesses the ROC, its partial area and their accuracy."""
    rows: list[Rows] = []
    for name, own in picks(data.layout, data.counts.astype(float)).items():
        false, correct = (rates[:, -1] for rates in own.roc())
        filler = ratio(own.fillers.sum(axis=1), own.present)
        scores = {"correct_id": correct, "filler_id": filler, "miss": 1 - correct - filler, "false_id": false}
        scores["correct_rejection"] = 1 - ratio(own.choosers.sum(axis=1), own.absent)
        with np.errstate(invalid="ignore"):
            d_prime = special.ndtri(correct) - special.ndtri(false)
        rows.append(
            ({"condition": name}, scores | {"d_prime": np.where(np.isfinite(d_prime), d_prime, np.nan)})
        )
    pooled = picks(data.layout, data.counts.sum(axis=0).astype(float))
    tables = {
        "roc": ("ROC: identifications with at least each confidence", _roc_table(pooled)),
        "confidence_accuracy": (
            "How often an identified suspect is guilty",
            _accuracy_table(pooled, settings),
        ),
    }
    areas, tests = _area_tables(pooled, settings)
    tables["partial_area"] = (f"Area under the ROC, up to a false_id of {areas['limit'][0]:.4f}", areas)
    if len(tests):
        tables["partial_area_tests"] = ("Differences in that area", tests)
    rate = "the experiment's own share of" if settings.base_rate is None else f"{settings.base_rate:.0%}"
    remarks = [
        f"accuracy assumes {rate} lineups with the culprit; low and high are the ends of its 95% interval.",
        f"Standard errors of areas come from {settings.samples:,} bootstrap samples (seed {settings.seed}), "
        "and "
        f"are good to {1 / np.sqrt(2 * settings.samples):.1%}.",
    ]
    if any(own.among > 1 for own in pooled.values()):
        remarks.insert(
            0,
            "No innocent suspect was designated, so false_id is the rate of picks divided by the lineup's "
            "size.",
        )
    return replace(
        Measures.of(data, rows, remarks=remarks), tables=tables, small=("limit", "area", "se", "difference")
    )


def _stacked(frames: dict[str, pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(frames, names=["condition"]).reset_index("condition").reset_index(drop=True)
    return table if any(frames) else table.drop(columns="condition")


def _roc_table(pooled: dict[str, Picks]) -> pd.DataFrame:
    return _stacked(
        {
            name: pd.DataFrame(
                {
                    "confidence": own.confidence[::-1],
                    **dict(zip(("false_id", "correct_id"), own.roc(), strict=True)),
                }
            )
            for name, own in pooled.items()
        }
    )


def _accuracy_table(pooled: dict[str, Picks], settings: Settings) -> pd.DataFrame:
    frames = {}
    for name, own in pooled.items():
        accuracy, low, high = own.accuracy(settings.base_rate)
        counts = {
            "confidence": own.confidence,
            "guilty": own.guilty.astype(int),
            "innocent": own.wrong / own.among,
        }
        frames[name] = pd.DataFrame(counts | {"accuracy": accuracy, "low": low, "high": high})
    return _stacked(frames)


def _area_tables(pooled: dict[str, Picks], settings: Settings) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each condition's partial area, and the test of each pair: their difference over its bootstrap error."""
    reach = min((end for own in pooled.values() if (end := float(own.roc()[0][-1])) >= 0), default=0.0)
    limit = reach if settings.limit is None else settings.limit
    if limit > reach:
        raise RecmemError(f"An ROC ends at a false_id of {reach:.4f}, so the limit cannot be {limit:g}.")
    random = np.random.default_rng(settings.seed)
    areas = {name: float(partial_area(*own.roc(), limit)) for name, own in pooled.items()}
    errors = {
        name: float(partial_area(*own.resampled(settings.samples, random).roc(), limit).std(ddof=1))
        for name, own in pooled.items()
    }
    # Areas are small, so their share of the most that is possible is easier to read.
    frames = {
        name: pd.DataFrame(
            {"limit": [limit], "area": area, "se": errors[name], "share": area / limit if limit else np.nan}
        )
        for name, area in areas.items()
    }
    tests = []
    for first, second in itertools.combinations(pooled, 2):
        difference, error = areas[first] - areas[second], np.hypot(errors[first], errors[second])
        z = difference / error if error else np.nan
        # The bootstrap's error in z is |z| / sqrt(2 samples), and p falls by twice the density as z grows.
        p_mcse = abs(z) * np.exp(-(z**2) / 2) / np.sqrt(np.pi * settings.samples)
        tests.append((first, second, difference, error, z, 2 * special.ndtr(-abs(z)), p_mcse))
    return _stacked(frames), pd.DataFrame(
        tests, columns=["first", "second", "difference", "se", "z", "p", "p_mcse"]
    )
