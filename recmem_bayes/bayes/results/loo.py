"""Leave-one-trial-out cross-validation, by Pareto-smoothed importance sampling.

Trials in one cell are alike, so each cell is left out once and counted as often as it was observed.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy import special

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.result import Result, Section
from recmem_bayes.bayes.results import is_posterior
from recmem_bayes.bayes.results.convergence import PARETO_LIMIT
from recmem_bayes.bayes.results.datatree import Posterior, data_of, likelihood_of, values_of, with_people
from recmem_bayes.core.data import Data
from recmem_bayes.core.fisher import log_probabilities

_COLUMNS = ("elpd", "se", "mcse", "p_loo", "pareto_k")


@dataclass(frozen=True, eq=False, repr=False)
class Loo(Result):
    """Expected log predictive densities (elpd) on the scale of `loglik`. Larger is better."""

    _table: pd.DataFrame
    _summary: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """A row per person and model: id, model, elpd, se (over trials), mcse (from the draws), p_loo,
        pareto_k (the worst), elpd_diff (from the person's best model), diff_se, flags.
        """
        return self._table.copy()

    def summary(self) -> pd.DataFrame:
        """A row per model, best first, over the people who have a posterior under every model."""
        return self._summary.copy()

    def sections(self) -> list[Section]:
        return [("Leave-one-trial-out cross-validation (larger elpd is better)", self.summary())]

    def remarks(self) -> list[str]:
        remarks, best = [], self._summary.iloc[0]
        if len(self._summary) > 1:
            rest = self._summary[1:]
            error = np.sqrt(rest["diff_se"] ** 2 + rest["mcse"] ** 2 + best["mcse"] ** 2)
            close = rest["model"][-rest["elpd_diff"] <= 2 * error]
            lead = f"but within two errors of {', '.join(close)}" if len(close) else "by more than two errors"
            remarks.append(f"{best['model']} predicts best, {lead}.")
        flagged = self._table[self._table["flags"] != ""]
        return remarks + [
            f"{model}, {len(rows)} of {self._table['id'].nunique()} people: {flag}."
            for (model, flag), rows in flagged.groupby(["model", "flags"], sort=False)
        ]


def loo(trees: Posterior | Sequence[Posterior] | Mapping[str, Posterior]) -> Loo:
    """Cross-validate one posterior, or compare several of the same data. A dict gives them their names."""
    named = _named(trees)
    data = data_of(next(iter(named.values())))
    scores, rows = {}, {}
    for name, tree in named.items():
        _require_same(data, data_of(tree), name)
        scores[name], rows[name] = _score(tree, data.counts)
    pointwise, totals = np.array(list(scores.values())), np.array([t["elpd"] for t in rows.values()])
    complete = np.isfinite(totals).all(axis=0)
    if not complete.any():
        raise RecmemError("Nobody has a posterior under every one of these models.")
    behind = pointwise - pointwise[np.nan_to_num(totals, nan=-np.inf).argmax(axis=0), np.arange(len(data))]
    best, summary = totals[:, complete].sum(axis=1).argmax(), []
    for at, (name, table) in enumerate(rows.items()):
        table.insert(0, "id", data.ids)
        table.insert(1, "model", name)
        gaps = np.array(
            [_total(cells, counts) for cells, counts in zip(behind[at], data.counts, strict=True)]
        )
        table.insert(len(table.columns) - 1, "elpd_diff", gaps[:, 0])
        table.insert(len(table.columns) - 1, "diff_se", gaps[:, 1])
        kept, counts = table[complete], data.counts[complete]
        summary.append(
            (
                *(name, *_total(pointwise[at, complete], counts), math.hypot(*kept["mcse"])),
                *(kept["p_loo"].sum(), kept["pareto_k"].max()),
                *(*_total((pointwise[at] - pointwise[best])[complete], counts), len(kept)),
            )
        )
    overall = pd.DataFrame(summary, columns=["model", *_COLUMNS, "elpd_diff", "diff_se", "people"])
    table = pd.concat(rows.values()).sort_index(kind="stable").reset_index(drop=True)
    return Loo(table, overall.sort_values("elpd", ascending=False, ignore_index=True))


def _score(tree: Posterior, everybody: Ints) -> tuple[Floats, pd.DataFrame]:
    """The elpd of a trial in each cell, (person, tree, category), and a row for each person."""
    model, values = likelihood_of(tree), values_of(tree)
    converged = with_people(tree["diagnostics"]["converged"]).values
    pointwise, rows = np.zeros(everybody.shape), []
    for row, counts in enumerate(everybody):
        seen = counts > 0
        logs = log_probabilities(model, {name: array[..., row] for name, array in values.items()})
        shape, logs = logs.shape[:2], logs[..., seen].reshape(-1, seen.sum()).T if seen.any() else logs
        if not seen.any() or np.isnan(logs).any():
            pointwise[row] = np.nan
            rows.append((*[np.nan] * len(_COLUMNS), "no posterior"))
            continue
        log_weights, shapes = _smoothed(logs)
        elpd = pointwise[row][seen] = special.logsumexp(log_weights + logs, axis=1)
        fitted = special.logsumexp(logs, axis=1) - math.log(logs.shape[1])
        # To first order, the total's Monte Carlo error is that of the mean of this series over the draws.
        series = (
            logs.shape[1] * counts[seen] @ (np.exp(log_weights + logs - elpd[:, None]) - np.exp(log_weights))
        )
        mcse = float(array_stats.mcse(series.reshape(shape)))
        flags = {"the chains did not converge": not converged[row]}
        flags[f"Pareto k is above {PARETO_LIMIT} for some trials"] = shapes.max() > PARETO_LIMIT
        raised = "; ".join(flag for flag, found in flags.items() if found)
        rows.append(
            (*_total(pointwise[row], counts), mcse, counts[seen] @ (fitted - elpd), shapes.max(), raised)
        )
    return pointwise, pd.DataFrame(rows, columns=[*_COLUMNS, "flags"])


def _smoothed(logs: Floats) -> tuple[Floats, Floats]:
    """Normalised log weights and Pareto k for each row of log probabilities. A constant row needs none."""
    log_weights, shapes = -logs, np.full(len(logs), -np.inf)
    for row in np.flatnonzero(np.ptp(logs, axis=1) > 1e-9):
        try:
            with np.errstate(all="ignore"):
                log_weights[row], shapes[row] = array_stats.psislw(logs[row])
        except ValueError:  # The draws are too few for a tail, so the raw weights stand, and are flagged.
            shapes[row] = np.inf
    return special.log_softmax(log_weights, axis=1), shapes


def _total(cells: Floats, counts: Ints) -> tuple[float, float]:
    """The sum over trials, and its standard error given the number of trials in each tree."""
    trials = counts.sum(axis=-1, keepdims=True)
    sums = (counts * cells).sum(axis=-1, keepdims=True)
    squares = counts * (cells - sums / np.maximum(trials, 1)) ** 2 * trials / np.maximum(trials - 1, 1)
    return float(sums.sum()), math.sqrt(squares.sum())


def _named(trees: Any) -> dict[str, Posterior]:
    if isinstance(trees, Mapping) and not is_posterior(trees):
        named = {str(name): tree for name, tree in trees.items()}
    else:
        several = list(trees) if isinstance(trees, list | tuple) else [trees]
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
