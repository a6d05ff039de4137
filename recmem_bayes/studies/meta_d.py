"""Meta-d′ and the M-ratio of each person, in Maniscalco and Lau's (2012) two steps.

d′ and the criterion come from the yes/no rates. Meta-d′ then maximises the likelihood of the confidence
ratings given each decision. Nothing is added to the counts.
"""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd
import sympy
from scipy import special

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.base.errors import RecmemError, number
from recmem_bayes.base.result import Result, Section
from recmem_bayes.core.catalog import get_model
from recmem_bayes.core.data import Data, check_data
from recmem_bayes.core.layout import OLD, Layout, Tree, numbered
from recmem_bayes.core.likelihood import CriterionSet, Likelihood, Split
from recmem_bayes.core.parameters import Parameter, Term
from recmem_bayes.core.tasks.metacognition import DISTANCE, confidence
from recmem_bayes.core.tasks.paired import SECOND
from recmem_bayes.engine.intervals import profile_limits
from recmem_bayes.engine.program import Program, program
from recmem_bayes.engine.search import TOLERANCE, Maxima, Search

EXTREME_RATE, AT_CHANCE, TOO_FEW, UNSURE = (
    "a rate of 0 or 1",
    "d′ near 0",
    "confidence says too little",
    "ratio too uncertain",
)
FLAGS = {
    EXTREME_RATE: "without both right and wrong answers to both kinds of item, d′ is not finite.",
    AT_CHANCE: "d′ is less than two standard errors above 0, so a ratio over it could be anything.",
    TOO_FEW: "the ratings do not determine meta-d′: there are too few errors, or confidence hardly varies.",
    UNSURE: "the M-ratio's standard error is above 1, so it is left out, though meta-d′ is not.",
}
_PAIRED_SCALE = (
    "With two alternatives, d′ and meta-d′ are those of the choice between them, as in other programs for "
    "meta-d′. Divide both by √2 for those of single items, which `describe` gives. The M-ratio is the same."
)
_FARTHEST_CRITERION = 10.0  # of c / d′. Beyond it d′ is next to 0.
_PINNING_TRIALS = 1e9  # holds c / d′ to within about 1e-5 of its first-step value
_LARGEST_META_D, _LARGEST_SE, _LARGEST_RATIO_SE = 10.0, 3.0, 1.0
_STEP = 1e-6


@dataclass(frozen=True, eq=False, repr=False)
class MetaD(Result):
    """Meta-d′ for each person and condition.

    Attributes:
        level: The coverage of intervals.
        is_paired: Whether any decisions were between two items.
    """

    _frame: pd.DataFrame
    _groups: pd.Series
    level: float
    is_paired: bool

    def to_frame(self) -> pd.DataFrame:
        return self._frame.copy()

    def summary(self) -> pd.DataFrame:
        """A row for each condition or group, and for each difference between two.

        A group's M-ratio is its mean meta-d′ over its mean d′, which stays stable where single people's
        ratios do not. Its interval is Student's, with the delta method's error over people; a difference is
        paired for the people who are in both.
        """
        usable = self._frame.assign(group=self._groups).dropna(subset="meta_d")
        rows, influence = {}, {}
        for label, part in usable.groupby("group", sort=False):
            d_prime, meta_d, people = part.d_prime.mean(), part.meta_d.mean(), len(part)
            rows[label] = {
                "people": people,
                "d_prime": d_prime,
                "meta_d": meta_d,
                "m_ratio": meta_d / d_prime,
            }
            residuals = (part.meta_d - meta_d / d_prime * part.d_prime).set_axis(part.id)
            influence[label] = residuals / d_prime / (math.sqrt(people * (people - 1)) or math.nan)
        for a, b in itertools.combinations(list(rows), 2):
            label = f"{b} − {a}"
            influence[label] = influence[b].sub(influence[a], fill_value=0)
            rows[label] = {key: rows[b][key] - rows[a][key] for key in rows[a]} | {
                "people": len(influence[label])
            }
        table = pd.DataFrame.from_dict(
            rows, orient="index", columns=["people", "d_prime", "meta_d", "m_ratio"]
        )
        errors = np.array([np.linalg.norm(each) for each in influence.values()])
        reach = errors * special.stdtrit(table.people.to_numpy(float) - 1, 0.5 + self.level / 2)
        table = table.assign(m_ratio_low=table.m_ratio - reach, m_ratio_high=table.m_ratio + reach)
        return table.rename_axis("condition").reset_index()

    def sections(self) -> list[Section]:
        several = self._frame.id.nunique() > 1
        return [
            ("", self.to_frame()),
            *([(f"The group, with {self.level:.0%} intervals", self.summary())] * several),
        ]

    def remarks(self) -> list[str]:
        present = set(self._frame["flags"])
        flags = [f'"{flag}": {meaning}' for flag, meaning in FLAGS.items() if flag in present]
        return [*[_PAIRED_SCALE] * self.is_paired, *flags]


def meta_d(
    data: Data,
    *,
    intervals: bool = False,
    level: float = 0.95,
    by: str | None = None,
    same_criterion: bool = False,
) -> MetaD:
    """Meta-d′ and the M-ratio, meta-d′/d′, from ratings whose lower half means "new" (or "first").

    A value that the data cannot support is missing, and a flag says why.

    Args:
        intervals: Add each person's intervals: for meta-d′ by profile likelihood, and for the ratio by
            combining that with d′'s (Donner and Zou, 2012).
        by: A trait whose groups `summary` keeps apart.
        same_criterion: Cut the model of confidence at c itself, as HMeta-d does, and not at c·meta-d′/d′.
    """
    layout, level = check_data(data).layout, number("level", level, 0.01, 0.9999)
    pairs = [(old, layout.lures(old)) for old in layout.of(OLD)]
    pairs += [(at, at - 1) for at, tree in enumerate(layout.trees) if tree.stimulus == SECOND]
    scales = [len(layout.trees[old].categories) for old, _ in pairs]
    if not pairs or any(points % 2 or points < 4 for points in scales):
        raise RecmemError(
            "Meta-d′ needs a decision with its confidence: ratings of 4, 6 or another even number of "
            f"points, not {layout}."
        )
    parts = []
    for (old, new), points in zip(pairs, scales, strict=True):
        counts, tree = data.counts[:, [old, new], :points], layout.trees[old]
        people = np.flatnonzero(counts.any(axis=(1, 2)))
        labels = {
            "id": np.array(data.ids)[people],
            "condition": " ".join(filter(None, (tree.condition, tree.bias))),
        }
        parts.append(
            pd.DataFrame(
                labels | _estimates(counts[people], level if intervals else None, same_criterion),
                index=people,
            )
        )
    frame = pd.concat(parts).sort_index(kind="stable")
    traits = np.array(data.trait(by))[frame.index] if by else ""
    frame = frame.reset_index(drop=True)
    groups = (
        (traits + (" " + frame.condition)).str.strip().replace("", "all")
        if by
        else frame.condition.replace("", "all")
    )
    is_paired = any(tree.stimulus == SECOND for tree in layout.trees)
    return MetaD(
        frame if frame.condition.any() else frame.drop(columns="condition"), groups, level, is_paired
    )


def _estimates(counts: Ints, level: float | None, same_criterion: bool) -> dict[str, Floats | list[str]]:
    """The columns for counts with the axes (person, old or new, rating)."""
    half, trials = counts.shape[2] // 2, counts.sum(axis=2)
    with np.errstate(all="ignore"):
        rates = counts[..., half:].sum(axis=2) / trials
        z = special.ndtri(rates)
        d_prime, criterion = z[:, 0] - z[:, 1], -z.mean(axis=1)
        d_prime_se = np.sqrt((rates * (1 - rates) / trials * 2 * np.pi * np.exp(z**2)).sum(axis=1))
        cut = criterion if same_criterion else criterion / d_prime
        rows = np.flatnonzero(np.abs(cut) < _FARTHEST_CRITERION)
        meta, se, limits = (
            np.full(len(counts), np.nan),
            np.full(len(counts), np.nan),
            np.full((2, len(counts)), np.nan),
        )
        if len(rows):
            meta[rows], se[rows], limits[:, rows] = _second_step(
                counts[rows], d_prime[rows], cut[rows], same_criterion, level
            )
        meta[~((se < _LARGEST_SE) & (np.abs(meta) < _LARGEST_META_D))] = np.nan
        ratio = meta / d_prime
        unsure = np.hypot(se, ratio * d_prime_se) > _LARGEST_RATIO_SE * d_prime
        causes = [~np.isfinite(d_prime), ~(d_prime > 2 * d_prime_se), np.isnan(meta), unsure]
        flags = np.select(causes, list(FLAGS), "")
        values = {
            "d_prime": np.where(causes[0], np.nan, d_prime),
            "meta_d": meta,
            "m_ratio": np.where(flags == "", ratio, np.nan),
        }
        if level is None:
            return {**values, "flags": flags.tolist()}
        reach = special.ndtri(0.5 + level / 2) * d_prime_se
        ends: dict[str, Iterable[Floats]] = {
            "d_prime": (d_prime - reach, d_prime + reach),
            "meta_d": limits,
            "m_ratio": _ratio_limits(meta, limits, d_prime, reach),
        }
    columns: dict[str, Floats | list[str]] = {}
    for name, value in values.items():
        low, high = (np.where(np.isnan(value), np.nan, end) for end in ends[name])
        columns |= {name: value, f"{name}_low": low, f"{name}_high": high}
    return columns | {"flags": flags.tolist()}


def _ratio_limits(top: Floats, limits: Floats, bottom: Floats, reach: Floats) -> Floats:
    """Fieller's limits for a ratio of independent estimates, each side with the top's own reach on that side:
    the roots r of (top − r·bottom)² = (top − limit)² + (r·reach)²."""
    a, b, c = bottom**2 - reach**2, top * bottom, top**2 - (top - limits) ** 2
    sides = np.array([[-1.0], [1.0]])
    return np.where(a > 0, (b + sides * np.sqrt(b**2 - a * c)) / a, sides * np.inf)


def _second_step(
    counts: Ints, d_prime: Floats, cut: Floats, same_criterion: bool, level: float | None
) -> tuple[Floats, Floats, Floats]:
    """Meta-d′, its standard error, and its limits (side, person), which are missing without a `level`."""
    half = counts.shape[2] // 2
    compiled, share = _given_the_decision(half, same_criterion), 0.5 + cut / (2 * _FARTHEST_CRITERION)
    pin = np.zeros((len(counts), 1, half))
    pin[:, 0, :2] = _PINNING_TRIALS * np.column_stack([share, 1 - share])
    table = np.concatenate([counts[..., half - 1 :: -1], counts[..., half:], pin], axis=1)
    found, axis = _maximum(compiled, table, d_prime, share), compiled.criteria

    def value(x: Floats) -> Floats:
        return compiled.coordinates.values(x[:, axis:])["meta_d"]

    there = compiled.evaluate(
        compiled.by_bias(found.x), table.sum(axis=2), bias=found.bias, counts=table, ties=True, matrices=True
    )
    lower = np.nan_to_num(there.information[:, : axis + 1, : axis + 1])
    information = lower + np.tril(lower, -1).swapaxes(1, 2) + _STEP * np.eye(axis + 1)
    slope = (value(found.x + _STEP) - value(found.x - _STEP)) / (2 * _STEP)
    se = np.abs(slope) * np.sqrt(np.linalg.pinv(information, rcond=0, hermitian=True)[:, axis, axis])
    limits = (
        np.full((2, len(table)), np.nan)
        if level is None
        else profile_limits(compiled, table, found, level, np.array([axis]))[:, axis].T
    )
    return value(found.x), se, limits


def _maximum(compiled: Program, table: Floats, d_prime: Floats, share: Floats) -> Maxima:
    """Climb from meta-d′ = d′ and from 0, with each criterion where its ratings put it."""
    sides = (table[:, :4] + 0.1).reshape(len(table), 2, 2, -1).sum(axis=2)
    rates = 1 - sides.cumsum(axis=2)[..., :-1] / sides.sum(axis=2, keepdims=True)
    search, rows = Search(compiled, table, TOLERANCE), np.arange(len(table))
    for start in (d_prime, 0 * d_prime):
        x = np.hstack(
            [rates.reshape(len(table), -1), compiled.coordinates.of({"meta_d": start, "share": share})]
        )
        search.climb(rows, x, np.zeros((len(table), compiled.criteria)), from_rates=True)
    return search.maxima


@lru_cache(maxsize=16)
def _given_the_decision(levels: int, same_criterion: bool) -> Program:
    """The likelihood of confidence: a tree for each decision and kind of item, and a criterion set for each
    decision.

    The cut, c / d′ or c, is known from the first step but differs between people. So that all can be fitted
    in one batch, it is a parameter, which a last tree with very many trials pins to each person's value.
    """
    meta, share = sympy.symbols("meta_d share")
    cut = (1 if same_criterion else meta) * _FARTHEST_CRITERION * (2 * share - 1)
    sets = []
    for at, (decision, sign) in enumerate((("new", -1), ("old", 1))):
        leads = (sign * (mean - cut) for mean in (meta / 2, -meta / 2))
        splits = (
            Split(*confidence(lead), 2 * at + item, tuple(range(levels))) for item, lead in enumerate(leads)
        )
        sets.append(CriterionSet(tuple(Term(decision, (), rank) for rank in range(1, levels)), tuple(splits)))
    trees = (*(Tree(label, numbered(levels)) for label in numbered(4)), Tree("pin", numbered(2)))
    return program(
        Likelihood(
            get_model("meta_d"),
            Layout(trees),
            shared=(Parameter(Term(meta.name), -math.inf, math.inf), Parameter(Term(share.name), 0.0, 1.0)),
            terms={},
            tree_terms=({},) * len(trees),
            cells=(*[()] * 4, (share, 1 - share)),
            criterion_sets=tuple(sets),
            bias=Parameter(Term(DISTANCE.name), 0.0, math.inf),
        )
    )
