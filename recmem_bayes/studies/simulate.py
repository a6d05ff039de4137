"""Simulated data, and the sources of the parameter values that generate them."""

import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from recmem_bayes.base.arrays import Bools, Floats, stream
from recmem_bayes.base.cache import digest
from recmem_bayes.base.errors import RecmemError, suggest, whole_number
from recmem_bayes.base.notes import tell
from recmem_bayes.core.catalog import ModelLike, get_model
from recmem_bayes.core.data import Data
from recmem_bayes.core.design import Design, Layout, check_design
from recmem_bayes.core.likelihood import Likelihood, likelihood
from recmem_bayes.core.predictions import probabilities
from recmem_bayes.engine.bootstrap import draw_counts
from recmem_bayes.engine.fit import Fit, headings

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


def source(model: ModelLike, design: Design, params: Any) -> Source:
    """The source that `params` stands for: see `simulate`."""
    applied = likelihood(get_model(model), check_design(design).layout)
    if params is None:
        return Source(applied, design)
    if isinstance(params, Fit):
        _require_like(params.likelihood, applied)
        params = {name: values[complete(params.data)] for name, values in params.finite_values.items()}
    elif not isinstance(params, pd.DataFrame) and hasattr(params, "groups"):  # a DataTree
        params = _posterior_columns(params, applied)
    elif isinstance(params, Mapping):
        params = _spelled_out(params, applied)
    elif not isinstance(params, pd.DataFrame):
        raise RecmemError(
            f"params must be a dict, a DataFrame, a fit or a posterior, not a {type(params).__name__}."
        )
    found = Source(applied, design, _free_columns(applied, params))
    _check(found)
    _check_unused(found, params)
    return found


def simulate(
    model: ModelLike | Fit,
    design: Design | None = None,
    params: Any = None,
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
    return len({(each.kind, each.width, len(each.levels), each.conditions) for each in (first, second)}) == 1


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


def _spelled_out(params: Mapping[str, Any], applied: Likelihood) -> dict[str, Any]:
    """A dict with the list of all criteria given under their own names, and no unknown keys."""
    values, curve = dict(params), applied.model.curve
    if curve and curve.bias in values and applied.criteria:
        criteria = np.atleast_1d(values.pop(curve.bias))
        if criteria.shape[-1] != len(applied.criteria):
            raise RecmemError(
                f"This design has {len(applied.criteria)} values of {curve.bias}, not {criteria.shape[-1]}."
            )
        values |= dict(zip(applied.criteria, criteria.T, strict=True))
    known = [*applied.reported, *applied.free, *headings(applied.free).values(), *applied.model.shared]
    for name in values:
        if name not in known:
            raise RecmemError(
                f"{applied.model.name} has no parameter {name!r}. {suggest(str(name), applied.free)}"
            )
    return values


def _posterior_columns(tree: Any, applied: Likelihood) -> pd.DataFrame:
    """Each free parameter's draws, over all chains and all people who have them."""
    from recmem_bayes.bayes.results.datatree import likelihood_of, values_of  # loads PyMC

    _require_like(likelihood_of(tree), applied)
    return pd.DataFrame({name: draws.ravel() for name, draws in values_of(tree).items()}).dropna()


def _free_columns(applied: Likelihood, table: Any) -> Floats:
    """A table's free parameters as (row, parameter). One that varies by condition may be given just once."""
    columns = []
    for name, heading in headings(applied.free).items():
        equal = [column for column, value in applied.reported.items() if value == name]
        given = next(
            (key for key in (heading, name, *equal, re.sub(r"\[.*", "", name)) if key in table), None
        )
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


def _check_unused(found: Source, given: Any) -> None:
    """Refuse values that would be ignored: surplus criteria, and those that a restriction overrules."""
    applied = found.likelihood
    assert found.table is not None
    free = dict(zip(applied.free, found.table.T, strict=True))
    for term, value in applied.terms.items():
        if (
            str(term) in given
            and str(term) not in (*free, "g2")
            and not np.allclose(given[str(term)], free.get(str(value), value), atol=1e-3)
        ):
            raise RecmemError(
                f"In {applied.model.name}, {term} equals {value}; another value is given for it."
            )
    if applied.bias:
        known = {"g2", *applied.criteria, *headings(applied.criteria).values()}
        for name in map(str, given):
            if re.fullmatch(rf"{re.escape(applied.bias.name)}_?\d+(\[.*\])?", name) and not any(
                k.partition("[")[0] == name or k == name for k in known
            ):
                raise RecmemError(
                    f"A value is given for {name}, but {applied.layout} have no such criterion."
                )


def _check(found: Source) -> None:
    applied, table = found.likelihood, found.table
    if table is None or not len(table):
        raise RecmemError("No parameter values are given.")
    values = dict(zip(applied.free, table.T, strict=True))
    bounds = {parameter.name: parameter for parameter in applied.shared} | dict.fromkeys(
        applied.criteria, applied.bias
    )
    wrong = {
        f"{name} must be from {at.low:g} to {at.high:g}": ~(
            (values[name] >= at.low) & (values[name] <= at.high)
        )
        for name, at in bounds.items()
        if at
    }
    order = [
        (parameter.name, larger) for parameter in applied.shared for larger in parameter.upper_neighbours
    ]
    for chain in applied.criterion_sets:
        names = chain.criteria[::-1] if applied.lenient else chain.criteria
        order += itertools.pairwise(names)
    wrong |= {
        f"{small} must not exceed {large}": values[small] > values[large] + 1e-9 for small, large in order
    }
    undefined = ~np.isfinite(found.cells(table)).all(axis=(1, 2))
    wrong["these infinite values leave the rates undefined; pass the fit itself, not its table"] = undefined
    for cause, rows in wrong.items():
        if rows.any():
            raise RecmemError(f"Parameter values, row {rows.argmax() + 1}: {cause}.")
