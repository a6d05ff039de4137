"""A posterior as tables, with plain sentences on whether it can be relied on."""

import itertools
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
from recmem_bayes.bayes.results.datatree import SAMPLE, Posterior, group_of, likelihood_of, with_people
from recmem_bayes.bayes.results.derived import MEASURES
from recmem_bayes.bayes.results.prior_reliance import GROUP, cautions, prior_flags
from recmem_bayes.bayes.results.verdict import people_table, verdict
from recmem_bayes.core.likelihood import Likelihood

_ESTIMATES = ("median", "lower", "upper", "mcse", "r_hat", "ess_bulk")
_SIGN, _NO_SIGN = ("p_positive", "p_mcse"), (np.nan, np.nan)
_MODEL_SCALE = "model's own"


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorSummary(Result):
    """Medians and central intervals. Means are left out, since a parameter such as sigma may have none.

    Attributes:
        level: The intervals' probability.
        converged: Whether everybody's chains meet the standards that `verdict` names.
        cautions: Sentences on the parameters that the data leave to the prior, or that have no useful mean.
    """

    model: str
    level: float
    converged: bool
    verdict: str
    cautions: tuple[str, ...]
    _table: pd.DataFrame
    _shared: tuple[str, ...]
    _people: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """A row per person and quantity: id, parameter, median, lower, upper, mcse (the median's Monte
        Carlo error), r_hat, ess_bulk, divergences (their share), converged, p_positive (an effect's
        probability of being above zero), p_mcse (its error), scale, flags. A population's id is "(group)".
        """
        return self._table.copy()

    def diagnostics(self) -> pd.DataFrame:
        """A row per person: how their chains fared, what it took, and any problem."""
        return self._people.copy()

    def sections(self) -> list[Section]:
        title = f"{self.model}: medians and {100 * self.level:.4g}% intervals"
        table = self._table.assign(ess_bulk=self._table["ess_bulk"].round().astype("Int64"))
        population = table[table["id"] == GROUP]
        if population.empty and len(self._people) == 1:
            return [(title, _without_blank_flags(table[["parameter", *_ESTIMATES, "flags"]]))]
        if population.empty:
            return [(title, self._by_person())]
        signed, columns = population["p_positive"].notna(), ["parameter", "scale", *_ESTIMATES, "flags"]
        effects = population.loc[signed, [*columns[:5], *_SIGN, *columns[5:]]]
        tables = [("Effects", effects), ("The population", population.loc[~signed, columns])]
        found = [(f"{name}. {title}", _without_blank_flags(rows)) for name, rows in tables if len(rows)]
        return [*found, ("People", self._by_person())]

    def remarks(self) -> list[str]:
        return [self.verdict, *self.cautions]

    def _by_person(self) -> pd.DataFrame:
        people, table = self._people[["id"]].copy(), self._table
        for name in self._shared:
            rows = table[table["parameter"] == name].set_index("id").reindex(people["id"])
            people[name] = [
                "" if np.isnan(middle) else f"{middle:z.2f} [{low:z.2f}, {high:z.2f}]{' *' * bool(flags)}"
                for middle, low, high, flags in rows[["median", "lower", "upper", "flags"]].to_numpy()
            ]
        people["r_hat"] = self._people["r_hat"]
        people["ess_bulk"] = self._people["ess_bulk"].round().astype("Int64")
        people["divergences"] = self._people["divergences"]
        if not self._people["converged"].all():
            people["problem"] = self._people["problem"]
        return people


def posterior_summary(tree: Posterior, level: float = 0.95) -> PosteriorSummary:
    """Summarise the posterior that `sample` returned, with central intervals of probability `level`."""
    likelihood, level = likelihood_of(tree), number("level", level, 0.01, 0.9999)
    people, overall, arrays = people_table(tree), tree["diagnostics"].attrs, group_of(tree, "posterior")
    names = _names_in_tables(likelihood)
    own = {variable.name for variable in variables(likelihood)} | {
        unused_name(likelihood, name) for name in MEASURES
    }
    personal = [str(name) for name in arrays if name in own]
    signed = [unused_name(likelihood, name) for name in ("effect", "coefficient")]
    rows = []
    for name in (str(name) for name in arrays if name not in personal):
        for label, scale, draws in _quantities(likelihood, arrays[name], names.get(name)):
            sign = _sign(draws) if name in signed else _NO_SIGN
            chains = overall["divergences"], not overall["problem"]
            rows.append((GROUP, label, *estimates(draws, level), *chains, *sign, scale))
    for (at, person), name in itertools.product(enumerate(people.itertuples()), personal):
        for label, scale, draws in _quantities(likelihood, with_people(arrays[name])[at], names.get(name)):
            chains = person.divergences, person.converged
            rows.append((person.id, label, *estimates(draws, level), *chains, *_NO_SIGN, scale))
    columns = ["id", "parameter", *_ESTIMATES, "divergences", "converged", *_SIGN, "scale"]
    table, flags = pd.DataFrame(rows, columns=columns), prior_flags(tree)
    table["flags"] = [
        "; ".join(flags.get(key, ())) for key in zip(table["id"], table["parameter"], strict=True)
    ]
    shared = tuple(name for name, source in likelihood.reported.items() if isinstance(source, str))
    notes = cautions(flags, len(people))
    return PosteriorSummary(likelihood.model.name, level, *verdict(tree), notes, table, shared, people)


def estimates(draws: Floats, level: float) -> list[float]:
    """The median, the interval's ends, the median's Monte Carlo error, R-hat and the bulk ESS."""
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


def _sign(draws: Floats) -> tuple[float, float]:
    """The share of draws above zero, and its error. If all agree, that is one effective draw's share."""
    above = (draws > 0).astype(float)
    error = array_stats.mcse(above) if np.ptp(above) else 1 / array_stats.ess(draws)
    return float(above.mean()), float(error)


def _names_in_tables(likelihood: Likelihood) -> dict[str, tuple[str, ...]]:
    """The rows of each of the model's variables, and of its group medians."""
    names = {variable.name: variable.columns for variable in variables(likelihood)}
    return names | {
        f"{name}_group": tuple(c.replace("[", "_group[", 1) if "[" in c else f"{c}_group" for c in columns)
        for name, columns in names.items()
    }


def _quantities(
    likelihood: Likelihood, array: xr.DataArray, names: tuple[str, ...] | None
) -> Iterator[tuple[str, str, Floats]]:
    """Each quantity in a variable: its name in tables, its scale, and its draws (chain, draw)."""
    dim = next((dim for dim in array.dims if dim not in SAMPLE), None)
    labels = [f"{array.name}[{label}]" for label in array[dim].values] if dim else [str(array.name)]
    unbounded = dim in [unused_name(likelihood, name) for name in ("coordinate", "pair", "term")]
    scales = ["unbounded" if unbounded else _MODEL_SCALE] * len(labels)
    if f"{dim}_scale" in array.coords:
        scales = list(map(str, array[f"{dim}_scale"].values))
    draws = array.transpose(..., *SAMPLE).values
    return zip(names or labels, scales, draws.reshape(-1, *draws.shape[-2:]), strict=True)


def _without_blank_flags(table: pd.DataFrame) -> pd.DataFrame:
    return table if table["flags"].any() else table.drop(columns="flags")
