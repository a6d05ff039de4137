"""A posterior as a table, with a plain verdict on whether its draws can be relied on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from arviz_stats.base import array_stats

from recmem_bayes.base.arrays import Floats
from recmem_bayes.base.errors import number
from recmem_bayes.base.result import Result, Section
from recmem_bayes.bayes.model.variables import unused_name, variables
from recmem_bayes.bayes.results.datatree import SAMPLE, likelihood_of, with_people
from recmem_bayes.bayes.results.derived import MEASURES
from recmem_bayes.bayes.sampling.nuts import LEAST_ESS, MOST_DIVERGENCES, MOST_R_HAT

GROUP = "(group)"
_ESTIMATES = ("median", "lower", "upper", "mcse", "r_hat", "ess_bulk")
_NAMED_PEOPLE = 5


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorSummary(Result):
    """Medians and central intervals. Means are left out, since a parameter such as sigma may have none.

    Attributes:
        level: The intervals' probability.
        converged: Whether everybody's chains meet the standards that `verdict` names.
    """

    model: str
    level: float
    converged: bool
    verdict: str
    _table: pd.DataFrame
    _shared: tuple[str, ...]
    _people: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """A row per person and quantity: id, parameter, median, lower, upper, mcse (the median's Monte
        Carlo error), r_hat, ess_bulk, divergences (their share), converged. A population's id is "(group)".
        """
        return self._table.copy()

    def diagnostics(self) -> pd.DataFrame:
        """A row per person: id, converged, r_hat, ess_bulk, divergences, attempts, thinning, problem."""
        return self._people.copy()

    def sections(self) -> list[Section]:
        title = f"{self.model}: medians and {100 * self.level:.4g}% intervals"
        table = self._table.assign(ess_bulk=self._table["ess_bulk"].round().astype("Int64"))
        if len(self._people) == 1:
            return [(title, table[["parameter", *_ESTIMATES]])]
        people = self._people[["id"]].copy()
        for name in self._shared:
            rows = table[table["parameter"] == name].set_index("id").reindex(people["id"])
            people[name] = [
                "" if np.isnan(middle) else f"{middle:z.2f} [{low:z.2f}, {high:z.2f}]"
                for middle, low, high in rows[["median", "lower", "upper"]].to_numpy()
            ]
        people["r_hat"], people["ess_bulk"] = (
            self._people["r_hat"],
            self._people["ess_bulk"].round().astype("Int64"),
        )
        people["divergences"] = self._people["divergences"]
        if not self._people["converged"].all():
            people["problem"] = self._people["problem"]
        population = table.loc[table["id"] == GROUP, ["parameter", *_ESTIMATES]]
        return [(title, population), ("People", people)] if len(population) else [(title, people)]

    def remarks(self) -> list[str]:
        return [self.verdict]


def posterior_summary(tree: xr.DataTree, level: float = 0.95) -> PosteriorSummary:
    """Summarise the tree that `sample` returned, with central intervals of probability `level`."""
    model, level = likelihood_of(tree), number("level", level, 0.01, 0.9999)
    people, overall = _people(tree), tree["diagnostics"].attrs
    columns = {variable.name: variable.columns for variable in variables(model)}
    shared = tuple(name for name, source in model.reported.items() if isinstance(source, str))
    for name, own in list(columns.items()):
        columns[f"{name}_group"] = tuple(
            c.replace("[", "_group[", 1) if "[" in c else f"{c}_group" for c in own
        )
    arrays = tree["posterior"].to_dataset()
    own_names = {variable.name for variable in variables(model)} | {
        unused_name(model, name) for name in MEASURES
    }
    personal = [str(name) for name in arrays if name in own_names]
    rows = [
        (GROUP, label, *_estimates(draws, level), overall["divergences"], not overall["problem"])
        for name, array in arrays.items()
        if name not in personal
        for label, draws in _columns(array, columns.get(str(name)))
    ]
    for at, person in enumerate(people.itertuples()):
        rows += [
            (person.id, label, *_estimates(draws, level), person.divergences, person.converged)
            for name in personal
            for label, draws in _columns(with_people(arrays[name])[at], columns.get(name))
        ]
    table = pd.DataFrame(rows, columns=["id", "parameter", *_ESTIMATES, "divergences", "converged"])
    return PosteriorSummary(model.model.name, level, *verdict(tree), table, shared, people)


def verdict(tree: xr.DataTree) -> tuple[bool, str]:
    """Whether the chains converged, and a sentence that says so or says for whom they did not."""
    people, overall = _people(tree), tree["diagnostics"].attrs.get("problem")
    failed = people[~people["converged"]]
    if failed.empty and not overall:
        whom = "" if len(people) == 1 else f" for all {len(people)} people"
        standards = (
            f"R-hat ≤ {MOST_R_HAT}, bulk ESS ≥ {LEAST_ESS} and under {MOST_DIVERGENCES:.1%} divergences"
        )
        return (
            True,
            f"The chains converged{whom}{'' if overall is None else ' and the population'}: {standards}.",
        )
    cases = [f"the population ({overall})"] if overall else []
    cases += [f"person {row.id} ({row.problem})" for row in failed.head(_NAMED_PEOPLE).itertuples()]
    cases += [f"{len(failed) - _NAMED_PEOPLE} more people"] if len(failed) > _NAMED_PEOPLE else []
    rest = len(people) - len(failed)
    others = f" The chains converged for the other {rest}." if rest and overall is None else ""
    return False, f"Do not rely on the posterior of {', '.join(cases)}.{others}"


def _people(tree: xr.DataTree) -> pd.DataFrame:
    table = with_people(tree["diagnostics"].to_dataset()).to_dataframe().reset_index()
    return table.astype({"id": str, "converged": bool, "problem": str})


def _columns(array: xr.DataArray, names: tuple[str, ...] | None) -> Iterator[tuple[str, Floats]]:
    """Each quantity in a variable, by its name in tables, with its draws (chain, draw)."""
    dims = [dim for dim in array.dims if dim not in SAMPLE]
    labels = [f"{array.name}[{label}]" for label in array[dims[0]].values] if dims else [str(array.name)]
    draws = array.transpose(..., *SAMPLE).values
    return zip(names or labels, draws.reshape(-1, *draws.shape[-2:]), strict=True)


def _estimates(draws: Floats, level: float) -> list[float]:
    if not np.isfinite(draws).all():
        return [np.nan] * len(_ESTIMATES)
    quantiles = np.quantile(draws, [0.5, (1 - level) / 2, (1 + level) / 2]).tolist()
    if np.ptp(draws) < 1e-9 * abs(quantiles[0]) or not draws.any():
        return [*quantiles, 0.0, np.nan, np.nan]
    r_hat = array_stats.rhat(draws) if len(draws) > 1 else np.nan
    return [
        *quantiles,
        *map(float, (array_stats.mcse(draws, method="median"), r_hat, array_stats.ess(draws))),
    ]
