"""Simulated data, and the sources of the parameter values that generate them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from recmem_bayes.base.arrays import Bools, Floats, stream
from recmem_bayes.base.cache import digest
from recmem_bayes.base.errors import RecmemError, suggest, whole_number
from recmem_bayes.base.notes import tell
from recmem_bayes.bayes.results import is_posterior
from recmem_bayes.core.catalog import ModelLike, get_model
from recmem_bayes.core.data import Data
from recmem_bayes.core.design import Design, check_design
from recmem_bayes.core.layout import Layout
from recmem_bayes.core.likelihood import Column, Likelihood, likelihood
from recmem_bayes.core.predictions import probabilities
from recmem_bayes.engine.bootstrap import draw_counts
from recmem_bayes.engine.fit import Fit, headings

if TYPE_CHECKING:
    from recmem_bayes.bayes.results import Posterior

Table: TypeAlias = pd.DataFrame | Mapping[str, ArrayLike]
Params: TypeAlias = "Table | Fit | Posterior | None"

_PRINTED_DIGITS = 1e-3  # a value copied from a printed table may be off by this much
MAX_SIZE = 10_000_000
_ORDER_STREAM, _COUNT_STREAM = 7, 8


@dataclass(frozen=True, eq=False)
class Source:
    """Where generating values come from: the rows of a `table` (row, free parameter), or else the prior."""

    likelihood: Likelihood
    design: Design
    table: Floats | None = None

    @property
    def key(self) -> str:
        """A name for all that the values depend on."""
        return digest(
            self.likelihood.key, self.design.trials, self.table is not None and self.table.tobytes()
        )

    def values(self, start: int, count: int, total: int, seed: int) -> Floats:
        """Rows `start` onwards of `total`. A table's rows are used equally often, in order if they fit."""
        if self.table is None:
            from recmem_bayes.bayes.sampling.prior import sample_prior  # loads PyMC

            draws = sample_prior(self.likelihood.model, self.design, count, seed, piece=start)
            return np.nan_to_num(_free_columns(self.likelihood, draws))
        rows = len(self.table)
        order = np.arange(rows) if total % rows == 0 else stream(seed, _ORDER_STREAM).permutation(rows)
        return self.table[order[np.arange(start, start + count) % rows]]

    def cells(self, values: Floats) -> Floats:
        """The cell probabilities at rows of values."""
        return probabilities(self.likelihood, dict(zip(self.likelihood.free, values.T, strict=True)))


def source(model: ModelLike, design: Design, params: Params) -> Source:
    """The source that `params` stands for: see `simulate`."""
    applied = likelihood(get_model(model), check_design(design).layout)
    if params is None:
        return Source(applied, design)
    if isinstance(params, Fit):
        _require_like(params.likelihood, applied)
        params = {name: values[complete(params.data)] for name, values in params.finite_values.items()}
    elif isinstance(params, pd.DataFrame):
        if not {"loglik", "df", "aic", "bic", "flags"}.isdisjoint(
            params.columns
        ):  # In a fit's table, g2 and p are no parameters.
            params = params.drop(columns=["g2", "p", "p_boot", "p_boot_se"], errors="ignore")
    elif is_posterior(params):
        params = _posterior_columns(params, applied)
    elif isinstance(params, Mapping):
        params = _spelled_out(params, applied)
    else:
        raise RecmemError(
            f"params must be a dict, a DataFrame, a fit or a posterior, not a {type(params).__name__}."
        )
    found = Source(applied, design, table := _free_columns(applied, params))
    values = dict(zip(applied.free, table.T, strict=True))
    _check(applied, values)
    _check_unused(applied, values, params)
    return found


def simulate(
    model: ModelLike | Fit,
    design: Design | None = None,
    params: Params = None,
    size: int | None = None,
    seed: int = 0,
) -> Data:
    """Simulate data sets.

    Args:
        model: A model; or a fit, which then also supplies `params` and each person's design.
        params: A dict such as `{"mu": 1, "R": 0.3, "c": [-0.5, 0, 0.5]}`; a DataFrame with a column per
            parameter (`mu`, `R`, `c1`, …); a fit; a posterior from `sample`; or None, for draws from
            the Jeffreys prior.
        size: The number of data sets; by default, one for each row of parameter values.
    """
    random = stream(seed, _COUNT_STREAM)
    if isinstance(model, Fit) and params is not None:
        raise RecmemError("Give a fit or params, not both.")
    if isinstance(model, Fit) and design is None:
        rows = np.arange(_size(size, len(model.data))) % len(model.data)
        counts = draw_counts(model.probabilities[rows], model.data.trials[rows], random)
        return Data(model.data.layout, counts, model.data.ids if len(rows) == len(model.data) else ())
    if isinstance(model, Fit):
        model, params = model.likelihood.model, model
    found = source(model, check_design(design), params)
    total = _size(size, 1 if found.table is None else len(found.table))
    cells = found.cells(found.values(0, total, total, seed))
    return Data(found.design.layout, draw_counts(cells, np.array(found.design.trials), random))


def complete(data: Data) -> Bools:
    """The people who have every kind of trial, and so an estimate of every parameter."""
    usable = np.array([row.all() for row in data.trials])
    if not usable.any():
        raise RecmemError("Nobody has every kind of trial, so nobody's fit can generate this design's data.")
    if not usable.all():
        tell(f"Left out as generators, for lacking a kind of trial: {(~usable).sum()} of {len(data)} people.")
    return usable


def same_shape(first: Layout, second: Layout) -> bool:
    """Whether parameters mean the same in two layouts."""
    return [replace(tree, bias="") for tree in first.trees] == [
        replace(tree, bias="") for tree in second.trees
    ]


def _require_like(origin: Likelihood, applied: Likelihood) -> None:
    if not same_shape(origin.layout, applied.layout):
        raise RecmemError(
            f"These values are for {origin.layout}, so their criteria do not fit {applied.layout}. "
            "`recover` and `plan` can carry pilot data over to another design."
        )
    if set(origin.model.shared) != set(applied.model.shared):
        raise RecmemError(f"These values are {origin.model.name}'s, not {applied.model.name}'s.")


def _size(size: int | None, default: int) -> int:
    return default if size is None else whole_number("size", size, 1, MAX_SIZE)


def _spelled_out(params: Mapping[str, ArrayLike], applied: Likelihood) -> dict[str, ArrayLike]:
    """A dict with the list of all criteria given under their own names, and no unknown keys."""
    values, names = dict(params), {term.name for term, _ in applied.columns}
    vectors = {
        name: [str(term) for term, _ in applied.columns if term.index and term.name == name] for name in names
    }
    vectors |= {applied.bias.name: list(applied.criteria)} if applied.bias else {}
    for name, members in vectors.items():
        if members and name in values:
            criteria = np.atleast_1d(values.pop(name))
            if criteria.shape[-1] != len(members):
                raise RecmemError(
                    f"This design has {len(members)} values of {name}, not {criteria.shape[-1]}."
                )
            values |= dict(zip(members, criteria.T, strict=True))
    known = {*applied.model.shared, *(key for keys in _keys(applied).values() for key in keys)}
    for name in values:
        if name not in known:
            raise RecmemError(
                f"{applied.model.name} has no parameter {name!r}. {suggest(str(name), applied.free)}"
            )
    return values


def _posterior_columns(tree: "Posterior", applied: Likelihood) -> pd.DataFrame:
    """Each free parameter's draws, over all chains and all people who have them."""
    from recmem_bayes.bayes.results.datatree import likelihood_of, values_of  # loads PyMC

    _require_like(likelihood_of(tree), applied)
    return pd.DataFrame({name: draws.ravel() for name, draws in values_of(tree).items()}).dropna()


def _keys(applied: Likelihood) -> dict[Column, list[str]]:
    """For each column of results, the keys under which its values may be given, best first: its heading in a
    fit's table, its name, and its name without the condition."""
    heading = headings([str(term) for term, _ in applied.columns])
    stems = headings(list(dict.fromkeys(term.stem for term, _ in applied.columns)))
    return {
        column: list(
            dict.fromkeys(
                [heading[str(column.term)], str(column.term), stems[column.term.stem], column.term.stem]
            )
        )
        for column in applied.columns
    }


def _free_columns(applied: Likelihood, table: Table) -> Floats:
    """A table's free parameters as (row, parameter). One that varies by condition may be given just once."""
    columns, keys = [], _keys(applied)
    for name in applied.free:
        equal = sorted(
            (column for column in keys if column.source == name), key=lambda column: str(column.term) != name
        )
        given = next((key for column in equal for key in keys[column] if key in table), None)
        if given is None:
            raise RecmemError(
                f"No value is given for {name}. {applied.model.name} needs {', '.join(applied.free)}."
            )
        columns.append(table[given])
    try:
        arrays = np.broadcast_arrays(*(np.atleast_1d(np.asarray(column, dtype=float)) for column in columns))
        return np.stack(arrays, axis=1).reshape(len(arrays[0]), len(arrays))
    except (TypeError, ValueError) as error:
        raise RecmemError("Each parameter needs one number, or one for each data set.") from error


def _check_unused(applied: Likelihood, values: Mapping[str, Floats], given: Table) -> None:
    """Refuse values that would be ignored: surplus criteria, and those that a restriction overrules."""
    reported, keys = applied.report(values), _keys(applied)
    for (term, source), names in keys.items():
        key = next((key for key in names if key in given and (not term.levels or key in names[:2])), None)
        if (
            key
            and source != str(term)
            and not np.allclose(given[key], reported[str(term)], atol=_PRINTED_DIGITS)
        ):
            raise RecmemError(
                f"In {applied.model.name}, {term} equals {source}; another value is given for it."
            )
    known = {key for names in keys.values() for key in names}
    for name in {term.name for term, _ in applied.columns if term.index}:
        for key in map(str, given):
            if key not in known and re.fullmatch(rf"{re.escape(name)}_?\d+(\[.*\])?", key):
                raise RecmemError(f"A value is given for {key}, but {applied.layout} have no such criterion.")


def _check(applied: Likelihood, values: Mapping[str, Floats]) -> None:
    if not len(values[applied.free[0]]):
        raise RecmemError("No parameter values are given.")
    wrong = {
        f"{at.name} must be from {at.low:g} to {at.high:g}": ~(
            (values[at.name] >= at.low) & (values[at.name] <= at.high)
        )
        for at in applied.parameters
    }
    wrong |= {
        f"{smaller.name} must not exceed {larger}": values[smaller.name] > values[larger] + 1e-9
        for smaller in applied.parameters
        for larger in smaller.upper_neighbours
    }
    undefined = ~np.isfinite(probabilities(applied, values).sum(axis=(1, 2)))
    wrong["these infinite values leave the rates undefined; pass the fit itself, not its table"] = undefined
    for cause, rows in wrong.items():
        if rows.any():
            raise RecmemError(f"Parameter values, row {rows.argmax() + 1}: {cause}.")
