"""Posterior predictive checks: whether data replicated from a posterior look like the real data.

At each draw, a discrepancy from that draw's expected counts is computed for the real counts and for the
replicated ones. The p-value is the share of draws at which the replica's is the larger (Gelman, Meng and
Stern, 1996). The discrepancies are Klauer's (2010):

    T1 = Σ_cells (mean count − mean expected count)² / mean expected count
    T2 = Σ_pairs of cells (covariance − expected covariance)² / sqrt(product of the expected variances)

Means and covariances are over people. The expected covariance is that of people's expected counts, plus the
mean of their multinomial covariances. A person's own check is T1 of their counts alone.
"""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy import stats

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.result import Result, Section
from recmem_bayes.base.words import p_value
from recmem_bayes.bayes.model.variables import unused_name
from recmem_bayes.bayes.results.datatree import (
    GROUP,
    SAMPLE,
    Posterior,
    data_of,
    is_hierarchical,
    likelihood_of,
    sampled,
    values_of,
    with_people,
)
from recmem_bayes.core.predictions import probabilities

ALPHA = 0.05
_MEANS, _COVARIANCES = "T1", "T2"
# Multiplications for the covariances, which take about a second; a large design uses fewer draws.
_MOST_WORK, _FEWEST_DRAWS, _MOST_DRAWS = 10**9, 200, 2000
_TINY = 1e-12  # keeps a cell that is never expected from dividing by zero
_COLUMNS = ["id", "test", "observed", "replicated", "p_predictive", "p_mcse"]


@dataclass(frozen=True, eq=False, repr=False)
class PredictiveCheck(Result):
    """Predictive p-values. A small one says that the model seldom gives data as far off as the real ones.

    Attributes:
        passed: Whether no check of the group fails, and no more people fail than chance would give.
    """

    model: str
    passed: bool
    verdict: str
    _table: pd.DataFrame
    _residuals: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """A row per check: id ("(group)" or a person's), test ("T1" of the means or "T2" of the covariances),
        observed and replicated (the mean discrepancies), p_predictive, p_mcse (its Monte Carlo error).
        """
        return self._table.copy()

    def residuals(self) -> pd.DataFrame:
        """A row per cell, summed over people: tree, category, observed, predicted (the replicas' mean), sd
        (theirs), and z, which is observed less predicted in units of that sd.
        """
        return self._residuals.copy()

    def sections(self) -> list[Section]:
        of_group = self._table["id"] == GROUP
        tables = [
            (f"{self.model}: predictive checks of the group", self._table[of_group].drop(columns="id")),
            (f"{self.model}: predictive checks of each person", self._table[~of_group].drop(columns="test")),
        ]
        return [(title, table) for title, table in tables if len(table)]

    def remarks(self) -> list[str]:
        return [self.verdict]


def predictive_check(tree: Posterior) -> PredictiveCheck:
    """Check a posterior's predictions for each person, and for a hierarchy its means and covariances."""
    likelihood, data, rows = likelihood_of(tree), data_of(tree), sampled(tree)
    if not rows:
        raise RecmemError("Nobody has a posterior, so there are no predictions to check.")
    cells = data.layout.cells
    observed, (replicated, expected) = data.counts[rows][:, cells], _predictions(tree, rows)
    chains = tree["posterior"].sizes["chain"]
    checks = []
    if is_hierarchical(tree) and len(rows) > 1:
        means = [
            _chi_square(counts.mean(axis=-2), expected.mean(axis=1)) for counts in (observed, replicated)
        ]
        trees = np.nonzero(cells)[0]
        covariances = _covariance_discrepancies(observed, replicated, expected, trees, data.trials[rows])
        for test, (real, replica) in ((_MEANS, means), (_COVARIANCES, list(covariances))):
            checks.append((GROUP, test, *_compared(real, replica, chains)))
    own = (_chi_square(counts, expected).T for counts in (observed, replicated))
    checks += [
        (data.ids[row], _MEANS, *_compared(real, replica, chains))
        for row, real, replica in zip(rows, *own, strict=True)
    ]
    table = pd.DataFrame(checks, columns=_COLUMNS)
    return PredictiveCheck(likelihood.model.name, *_verdict(table), table, residuals(tree, rows))


def residuals(posterior: Posterior, rows: list[int]) -> pd.DataFrame:
    """The table of `PredictiveCheck.residuals`, for the people at these positions."""
    data, replicas = (
        data_of(posterior),
        posterior["posterior_predictive"][unused_name(likelihood_of(posterior), "counts")],
    )
    sums = np.nansum(with_people(replicas).transpose("id", *SAMPLE, ...).values[rows], axis=0)[
        ..., data.layout.cells
    ]
    table = pd.DataFrame(
        [(each.label, category) for each in data.layout.trees for category in each.categories],
        columns=["tree", "category"],
    )
    table["observed"] = data.counts[rows].sum(axis=0)[data.layout.cells]
    table["predicted"], table["sd"] = sums.mean(axis=(0, 1)), sums.std(axis=(0, 1))
    # A cell that no replica fills has the spread that one response in one replica would give it.
    return table.assign(
        z=(table["observed"] - table["predicted"]) / table["sd"].clip(sums[..., 0].size ** -0.5)
    )


def _predictions(posterior: Posterior, rows: list[int]) -> tuple[Floats, Floats]:
    """Replicated and expected counts at evenly spaced draws, (draw, person, cell)."""
    likelihood, data = likelihood_of(posterior), data_of(posterior)
    name, cells = unused_name(likelihood, "counts"), data.layout.cells
    sizes = posterior["posterior_predictive"].sizes
    most = np.clip(_MOST_WORK // (len(rows) * cells.sum() ** 2), _FEWEST_DRAWS, _MOST_DRAWS)
    draws = slice(None, None, math.ceil(sizes["chain"] * sizes["draw"] / most))

    def stored(group: str) -> Floats:
        return with_people(posterior[group][name]).transpose(*SAMPLE, "id", ...).values[:, draws][:, :, rows]

    if "expected_data" in posterior:
        expected = stored("expected_data")
    else:
        values = {free: array[:, draws][..., rows] for free, array in values_of(posterior).items()}
        expected = probabilities(likelihood, values) * data.trials[rows][..., None]
    replicated, expected = (
        np.nan_to_num(array[..., cells]) for array in (stored("posterior_predictive"), expected)
    )
    return replicated.reshape(-1, *replicated.shape[2:]), expected.reshape(-1, *expected.shape[2:])


def _chi_square(counts: np.ndarray, expected: Floats) -> Floats:
    return ((counts - expected) ** 2 / (expected + _TINY)).sum(axis=-1)


def _covariance_discrepancies(
    observed: Ints, replicated: Floats, expected: Floats, trees: Ints, trials: Ints
) -> Floats:
    """T2 of the real and of the replicated counts, (2, draw)."""
    real, same_tree, found = np.cov(observed.T), trees[:, None] == trees, []
    for replica, means in zip(replicated, expected, strict=True):
        shares = means / np.maximum(trials[:, trees], 1)
        multinomial = np.diag(means.mean(axis=0)) - same_tree * (means.T @ shares) / len(means)
        covariance = np.cov(means.T) + multinomial
        sds = np.sqrt(np.diag(covariance).clip(_TINY))
        found.append(
            [((each - covariance) ** 2 / np.outer(sds, sds)).sum() for each in (real, np.cov(replica.T))]
        )
    return np.transpose(found)


def _compared(real: Floats, replica: Floats, chains: int) -> tuple[float, float, float, float]:
    """The two mean discrepancies, the p-value and its error. A tie counts half."""
    larger = (np.sign(replica - real) + 1).reshape(chains, -1) / 2
    error = array_stats.mcse(larger) if np.ptp(larger) else 1 / larger.size
    return float(real.mean()), float(replica.mean()), float(larger.mean()), float(error)


def _verdict(table: pd.DataFrame) -> tuple[bool, str]:
    group = table[table["id"] == GROUP].set_index("test")["p_predictive"]
    people = table.loc[table["id"] != GROUP, "p_predictive"]
    failed = int((people < ALPHA).sum())
    too_many = bool(failed and (len(people) == 1 or stats.binom.sf(failed - 1, len(people), ALPHA) < ALPHA))
    passed = not too_many and not (group < ALPHA).any()
    opening = (
        "The predictive checks find no misfit"
        if passed
        else "The predictive checks show that the model does not fit"
    )
    if len(people) == 1:
        return passed, f"{opening}: {p_value(people.iloc[0])}."
    findings = [
        f"the {what} are {'missed' if group[test] < ALPHA else 'met'} ({test}, {p_value(group[test])})"
        for test, what in ((_MEANS, "mean counts"), (_COVARIANCES, "covariances between people"))
        if test in group
    ]
    chance = ", which is more than chance would give" * too_many
    findings.append(f"{failed} of {len(people)} people {'has' if failed == 1 else 'have'} p < .05{chance}")
    return passed, f"{opening}: {'; '.join(findings)}."
