"""Comparing posteriors by cross-validation, leaving out one trial or one person at a time."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.parallel import tracked
from recmem_bayes.base.result import Result, Section
from recmem_bayes.base.words import listed
from recmem_bayes.bayes.results import is_posterior
from recmem_bayes.bayes.results.convergence import PARETO_LIMIT
from recmem_bayes.bayes.results.datatree import (
    SAMPLE,
    Posterior,
    data_of,
    is_hierarchical,
    likelihood_of,
    with_people,
)
from recmem_bayes.bayes.results.leave_out import Score, without_person, without_trials
from recmem_bayes.bayes.results.pointwise import Pointwise
from recmem_bayes.core.data import Data

TRIALS, PEOPLE = "trials", "people"
_COLUMNS = ("elpd", "se", "mcse", "p_loo", "pareto_k", "elpd_diff", "diff_se")
# Below this difference its error cannot be trusted, nor does it matter (Sivula et al., 2025).
_LEAST_DIFFERENCE = 4.0


@dataclass(frozen=True, eq=False, repr=False)
class Loo(Result):
    """Expected log predictive densities (elpd) on the scale of `loglik`. Larger is better.

    Attributes:
        leave_out: "trials" or "people".
    """

    leave_out: str
    _table: pd.DataFrame
    _summary: pd.DataFrame

    @property
    def title(self) -> str:
        """The method's name."""
        return f"Leave-one-{'trial' if self.leave_out == TRIALS else 'person'}-out cross-validation"

    @property
    def procedure(self) -> str:
        """The method, in words for a paper."""
        return (
            f"{self.title} estimated each model's expected log predictive density, by importance sampling "
            "that was checked by Pareto's k (Vehtari et al., 2017). A model was called best if it led by "
            f"more than {_LEAST_DIFFERENCE:g}, and by more than twice the standard error of its lead."
        )

    def to_frame(self) -> pd.DataFrame:
        """A row per person and model: id, model, elpd, se (over trials), mcse (from the draws), p_loo,
        pareto_k (the worst), elpd_diff (from the person's best model), diff_se, flags.
        """
        return self._table.copy()

    def summary(self) -> pd.DataFrame:
        """A row per model, best first, over the people who have a posterior under every model."""
        return self._summary.copy()

    def sections(self) -> list[Section]:
        table = self.summary().dropna(axis=1, how="all")
        return [(f"{self.title} (larger elpd is better)", table)]

    def remarks(self) -> list[str]:
        flagged = self._table[self._table["flags"] != ""]
        return [self.conclusion()] * (len(self._summary) > 1) + [
            f"{model}, {len(rows)} of {self._table['id'].nunique()} people: {flag}."
            for (model, flag), rows in flagged.groupby(["model", "flags"], sort=False)
        ]

    def conclusion(self) -> str:
        """Which of several models predicts best, in a plain sentence."""
        if len(self._summary) < 2:
            return ""
        best, rest = self._summary.iloc[0], self._summary[1:]
        error = np.sqrt(rest["diff_se"] ** 2 + rest["mcse"] ** 2 + best["mcse"] ** 2)
        close = rest["model"][~(-rest["elpd_diff"] > np.maximum(2 * error, _LEAST_DIFFERENCE))]
        opening = f"{best['model']} predicts {'new people ' * (self.leave_out == PEOPLE)}best"
        if close.empty:
            return f"{opening}, by more than twice the standard error of its lead."
        return (
            f"{opening}, but its lead over {listed(close)} is too small to choose by: it would have to be "
            f"more than {_LEAST_DIFFERENCE:g}, and more than twice its standard error."
        )


def loo(
    trees: Posterior | Sequence[Posterior] | Mapping[str, Posterior],
    leave_out: str = TRIALS,
    jobs: int | None = None,
) -> Loo:
    """Cross-validate one posterior, or compare several of the same data. A dict gives them their names.

    Args:
        leave_out: "trials" asks how well a model predicts further trials of these people, and gives errors
            over trials. "people" asks how well a hierarchy predicts a new person, with errors over people.
    """
    if leave_out not in (TRIALS, PEOPLE):
        raise RecmemError(f'leave_out must be "trials" or "people", not {leave_out!r}.')
    named = _named(trees)
    data = data_of(next(iter(named.values())))
    for name, posterior in named.items():
        _require_same(data, data_of(posterior), name)
    scores = {name: _scores(name, posterior, leave_out, jobs) for name, posterior in named.items()}
    converged = {name: with_people(each["diagnostics"]["converged"]).values for name, each in named.items()}
    rows, complete = [], list[tuple[Floats, Ints, Ints]]()
    for row, person in enumerate(data.ids):
        own = {name: found for name in named if (found := scores[name][row])}
        table = dict.fromkeys(named, (*[np.nan] * len(_COLUMNS), "no posterior"))
        if own:
            elpd, repeats, strata = _aligned(list(own.values()), data.counts[row], leave_out)
            behind = elpd - elpd[(elpd @ repeats).argmax()]
            complete += [(elpd, repeats, strata + row * len(data.layout.trees) * (leave_out == TRIALS))] * (
                len(own) == len(named)
            )
            for (name, score), values, gaps in zip(own.items(), elpd, behind, strict=True):
                flags = _flags(score, converged[name][row], leave_out)
                quality = score.mcse, score.p_loo, score.pareto_k
                table[name] = (
                    *_total(values, repeats, strata),
                    *quality,
                    *_total(gaps, repeats, strata),
                    flags,
                )
        rows += [(person, name, *values) for name, values in table.items()]
    if not complete:
        raise RecmemError("Nobody has a posterior under every one of these models.")
    frame = pd.DataFrame(rows, columns=["id", "model", *_COLUMNS, "flags"])
    return Loo(leave_out, frame, _summary(frame, *map(np.hstack, zip(*complete, strict=True))))


def _scores(name: str, posterior: Posterior, leave_out: str, jobs: int | None) -> list[Score | None]:
    pointwise, title = Pointwise(posterior), f"Cross-validating {name}"
    if leave_out == TRIALS:
        return list(
            tracked(title, without_trials, [(pointwise, row) for row in range(len(pointwise.data))], jobs)
        )
    if not is_hierarchical(posterior):
        raise RecmemError(f"Leaving out people needs a population: sample {name} with hierarchical=True.")
    if "leave_out" not in posterior:
        raise RecmemError(
            f"The posterior of {name} was saved without what leaving out people needs. Sample it again."
        )
    ratios = with_people(posterior["leave_out"]["log_ratio"]).transpose("id", *SAMPLE).values
    return list(tracked(title, without_person, [(pointwise, *piece) for piece in enumerate(ratios)], jobs))


def _aligned(scores: Sequence[Score], counts: Ints, leave_out: str) -> tuple[Floats, Ints, Ints]:
    """The models' elpd of the same things, (model, thing); how many each stands for; and each one's tree."""
    if leave_out == PEOPLE:
        return np.array([score.elpd for score in scores]), scores[0].repeats, np.zeros(1, dtype=np.int64)
    trees, repeats = np.nonzero(counts)[0], counts[counts > 0]
    if all(len(score.repeats) == len(repeats) for score in scores):
        return np.array([score.elpd for score in scores]), repeats, trees
    singly = np.array([np.repeat(score.elpd, score.repeats) for score in scores])
    return singly, np.ones(repeats.sum(), dtype=np.int64), np.repeat(trees, repeats)


def _flags(score: Score, converged: bool, leave_out: str) -> str:
    uneven = f"Pareto k is above {PARETO_LIMIT}{' for some trials' * (leave_out == TRIALS)}"
    flags = {"the chains did not converge": not converged, uneven: score.pareto_k > PARETO_LIMIT}
    return "; ".join(flag for flag, raised in flags.items() if raised)


def _summary(frame: pd.DataFrame, elpd: Floats, repeats: Ints, strata: Ints) -> pd.DataFrame:
    kept, rows = frame[frame["elpd"].notna().groupby(frame["id"]).transform("all")], []
    behind = elpd - elpd[(elpd @ repeats).argmax()]
    for (name, own), values, gaps in zip(kept.groupby("model", sort=False), elpd, behind, strict=True):
        quality = math.hypot(*own["mcse"]), own["p_loo"].sum(min_count=1), own["pareto_k"].max()
        rows.append(
            (name, *_total(values, repeats, strata), *quality, *_total(gaps, repeats, strata), len(own))
        )
    return pd.DataFrame(rows, columns=["model", *_COLUMNS, "people"]).sort_values(
        "elpd", ascending=False, ignore_index=True
    )


def _total(values: Floats, repeats: Ints, strata: Ints) -> tuple[float, float]:
    """The sum, and its standard error given the number in each stratum. A single value has none."""
    sizes, sums = np.bincount(strata, repeats)[strata], np.bincount(strata, repeats * values)[strata]
    squares = repeats * (values - sums / sizes) ** 2 * sizes / np.maximum(sizes - 1, 1)
    return float(repeats @ values), math.sqrt(squares.sum()) if repeats.sum() > 1 else math.nan


def _named(trees: Posterior | Sequence[Posterior] | Mapping[str, Posterior]) -> dict[str, Posterior]:
    if isinstance(trees, Mapping) and not is_posterior(trees):
        named = {str(name): tree for name, tree in trees.items()}
    else:
        several: list = list(trees) if isinstance(trees, list | tuple) else [trees]
        named = {likelihood_of(tree).model.name: tree for tree in several}
        if len(named) < len(several):
            raise RecmemError("Two of these posteriors are of one model. Name each, in a dict.")
    if not named:
        raise RecmemError("Give at least one posterior.")
    return named


def _require_same(first: Data, other: Data, name: str) -> None:
    if (first.layout, first.ids) != (other.layout, other.ids) or (first.counts != other.counts).any():
        raise RecmemError(
            f"The posterior of {name} is of other data than the first, so they cannot be compared."
        )
