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
from recmem_bayes.base.result import Result, Section, with_decimals
from recmem_bayes.bayes.model.trials import MODEL_SCALE
from recmem_bayes.bayes.model.variables import unused_name, variables
from recmem_bayes.bayes.results.checks import PredictiveCheck, predictive_check
from recmem_bayes.bayes.results.datatree import (
    GROUP,
    ITEMS,
    SAMPLE,
    Posterior,
    group_of,
    likelihood_of,
    sampled,
    with_people,
)
from recmem_bayes.bayes.results.derived import MEASURES
from recmem_bayes.bayes.results.prior_reliance import cautions, prior_flags
from recmem_bayes.bayes.results.verdict import people_table, verdict
from recmem_bayes.core.likelihood import Likelihood

_ESTIMATES = ("median", "lower", "upper", "mcse", "r_hat", "ess_bulk")
_SIGN, _NO_SIGN = ("p_positive", "p_mcse"), (np.nan, np.nan)
_ITEMS_SHOWN = 5  # at each end


@dataclass(frozen=True, eq=False, repr=False)
class PosteriorSummary(Result):
    """Medians and central intervals. Means are left out, since a parameter such as sigma may have none.

    Attributes:
        level: The intervals' probability.
        converged: Whether everybody's chains meet the standards that `verdict` names.
        cautions: Sentences on the parameters that the data leave to the prior, or that have no useful mean.
        check: The predictive checks, if anybody has a posterior.
    """

    model: str
    level: float
    converged: bool
    verdict: str
    cautions: tuple[str, ...]
    check: PredictiveCheck | None
    _table: pd.DataFrame
    _shared: tuple[str, ...]
    _people: pd.DataFrame
    _items: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """A row per person and quantity: id, parameter, median, lower, upper, mcse (the median's Monte
        Carlo error), r_hat, ess_bulk, divergences (their share), converged, p_positive (an effect's
        probability of being above zero), p_mcse (its error), scale, flags. The id of a population's
        quantity is "(group)", and that of an item's memorability "(items)".
        """
        return self._table.copy()

    def diagnostics(self) -> pd.DataFrame:
        """A row per person: how their chains fared, what it took, and any problem."""
        return self._people.copy()

    def items(self) -> pd.DataFrame:
        """A row per item, most memorable first: item, then the median, `_lower` and `_upper` of its
        memorability and of each of its effects. It is empty for a model without items.
        """
        return self._items.copy()

    def sections(self) -> list[Section]:
        title = f"medians and {100 * self.level:.4g}% intervals"
        table = self._table.assign(ess_bulk=self._table["ess_bulk"].round().astype("Int64"))
        population, title = table[table["id"] == GROUP], f"{self.model}: {title}"
        if population.empty and len(self._people) == 1:
            return [(title, _without_blank_flags(table[["parameter", *_ESTIMATES, "flags"]]))]
        if population.empty:
            return [(title, self._by_person())]
        kind, columns = (
            population["parameter"].str.partition("[")[0].str.rstrip("_"),
            ["parameter", "scale", *_ESTIMATES, "flags"],
        )
        signed = [*columns[:5], *_SIGN, *columns[5:]]
        of_items = kind.isin(["item_sd", "item_correlation"])
        tables = {
            "Effects on the group's medians": population.loc[kind == "effect", signed],
            "The population": population.loc[population["p_positive"].isna() & ~of_items, columns],
            "The same effects, on the scale on which they add": population.loc[kind == "coefficient", signed],
            "The spread of items": population.loc[of_items, columns],
        }
        found = [(name, _without_blank_flags(rows)) for name, rows in tables.items() if len(rows)]
        found[0] = f"{title}. {found[0][0]}", found[0][1]
        if len(self._items):
            ends = self._items.drop(self._items.index[_ITEMS_SHOWN:-_ITEMS_SHOWN]).iloc[:, :4]
            found.append((f"The most and the least memorable of {len(self._items):,} items", ends))
        return [*found, ("People", self._by_person())]

    def remarks(self) -> list[str]:
        return [self.verdict, *self.cautions, *(self.check.remarks() if self.check else [])]

    def paper_table(self) -> pd.DataFrame:
        """The effects, the group's medians and the items' spreads; or else each person's parameters."""
        table = self._table[self._table["id"] == GROUP]
        if table.empty and len(self._people) > 1:
            return self._by_person()[["id", *self._shared]]
        if table.empty:
            table, names = self._table, self._table["parameter"]
        else:
            names = (
                table["parameter"]
                .str.replace(r"^effect_*\[(.*)\]$", r"\1", regex=True)
                .str.replace("_group", "", n=1)
            )
            wanted = table["parameter"].str.match(r"(effect|item_sd)_*\[") | names.isin(self._shared)
            table = table[wanted].sort_values("p_positive", key=pd.isna, kind="stable")
        intervals = [
            f"[{low:z.2f}, {high:z.2f}]" for low, high in zip(table["lower"], table["upper"], strict=True)
        ]
        columns = {
            "parameter": names[table.index],
            "median": table["median"],
            f"{100 * self.level:.4g}% CI": intervals,
            "P(> 0)": table["p_positive"],
        }
        return with_decimals(
            pd.DataFrame(columns).dropna(axis=1, how="all").reset_index(drop=True), {"median": 2}
        )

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
        unused_name(likelihood, name) for name in (*MEASURES, "slope")
    }
    personal = [str(name) for name in arrays if name in own]
    signed = [unused_name(likelihood, name) for name in ("effect", "coefficient")]
    rows = []
    of_items, memorability = (unused_name(likelihood, name) for name in ("item_effect", "memorability"))
    for name in (str(name) for name in arrays if name not in (*personal, of_items)):
        for label, scale, draws in _quantities(likelihood, arrays[name], names.get(name)):
            sign = _sign(draws) if name in signed else _NO_SIGN
            chains = overall["divergences"], not overall["problem"]
            rows.append(
                (
                    ITEMS if name == memorability else GROUP,
                    label,
                    *estimates(draws, level),
                    *chains,
                    *sign,
                    scale,
                )
            )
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
    check = predictive_check(tree) if sampled(tree) else None
    items = _items(arrays[memorability], arrays[of_items], level) if of_items in arrays else pd.DataFrame()
    return PosteriorSummary(
        likelihood.model.name, level, *verdict(tree), notes, check, table, shared, people, items
    )


def _items(memorability: xr.DataArray, effects: xr.DataArray, level: float) -> pd.DataFrame:
    item, parameter = (dim for dim in effects.dims if dim not in SAMPLE)
    arrays = {"memorability": memorability} | {
        str(name): effects.sel({parameter: name}) for name in effects[parameter].values
    }
    table = pd.DataFrame({"item": effects[item].values})
    for name, array in arrays.items():
        quantiles = array.quantile([0.5, (1 - level) / 2, (1 + level) / 2], SAMPLE).values
        table[[name, f"{name}_lower", f"{name}_upper"]] = quantiles.T
    return table.sort_values("memorability", ascending=False, ignore_index=True)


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
    scales = ["unbounded" if unbounded else MODEL_SCALE] * len(labels)
    if f"{dim}_scale" in array.coords:
        scales = list(map(str, array[f"{dim}_scale"].values))
    draws = array.transpose(..., *SAMPLE).values
    return zip(names or labels, scales, draws.reshape(-1, *draws.shape[-2:]), strict=True)


def _without_blank_flags(table: pd.DataFrame) -> pd.DataFrame:
    return table if table["flags"].any() else table.drop(columns="flags")
