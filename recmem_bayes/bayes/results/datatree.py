"""Reading a posterior's contents, whichever of ArviZ's two containers holds them."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, Protocol, TypeVar

import numpy as np
import xarray as xr

from recmem_bayes.base.arrays import Floats
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.bayes.model.variables import unused_name, variables
from recmem_bayes.bayes.results import is_posterior, serial
from recmem_bayes.core.data import Data
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.likelihood import likelihood as apply_model

SAMPLE = ("chain", "draw")
GROUP, ITEMS = "(group)", "(items)"  # the ids of what belongs to no person
MODEL_RECORD = "recmem_model"
_Labelled = TypeVar("_Labelled", xr.Dataset, xr.DataArray)


class Posterior(Protocol):
    """Named groups of arrays: an `xarray.DataTree` under ArviZ 1, and an `InferenceData` before it."""

    @property
    def attrs(self) -> dict[Any, Any]: ...

    def __getitem__(self, name: str, /) -> Any: ...

    def __contains__(self, name: object, /) -> bool: ...

    def __iter__(self) -> Iterator[str]: ...


def group_of(posterior: Posterior, name: str) -> xr.Dataset:
    """One of the groups."""
    group = posterior[name]
    return group.to_dataset() if isinstance(group, xr.DataTree) else group


def is_hierarchical(posterior: Posterior) -> bool:
    """Whether the people of this posterior come from a population."""
    return posterior.attrs.get("prior") == "hierarchical"


def likelihood_of(posterior: Posterior) -> Likelihood:
    """The likelihood that a posterior was sampled under."""
    whole = is_posterior(posterior) and "observed_data" in posterior
    if not whole or MODEL_RECORD not in posterior["observed_data"].attrs:
        raise RecmemError("Expected the posterior that `sample` returns, or `load_posterior` opens.")
    return _rebuilt(posterior["observed_data"].attrs[MODEL_RECORD])


def data_of(posterior: Posterior) -> Data:
    """The counts and traits that a posterior was sampled from."""
    likelihood, traits = likelihood_of(posterior), {}
    counts = with_people(posterior["observed_data"][unused_name(likelihood, "counts")])
    if "constant_data" in posterior:
        table = with_people(posterior["constant_data"]["traits"])
        traits = {str(name): tuple(map(str, table.sel(trait=name).values)) for name in table["trait"].values}
    return Data(likelihood.layout, counts.values, tuple(counts["id"].values), traits)


def values_of(posterior: Posterior, group: str = "posterior", suffix: str = "") -> dict[str, Floats]:
    """Each free parameter's draws, (chain, draw, id), as `probabilities` and `curve` take them.

    With the `suffix` "_group", they are a hierarchical model's group medians, (chain, draw).
    """
    return values_in(likelihood_of(posterior), group_of(posterior, group), suffix)


def values_in(likelihood: Likelihood, group: xr.Dataset, suffix: str = "") -> dict[str, Floats]:
    """The same, from one group."""
    values = {}
    for variable in variables(likelihood):
        array = group[variable.name + suffix]
        array = (array if suffix else with_people(array)).transpose(*SAMPLE, ...)
        for at, source in enumerate(variable.sources):
            if isinstance(source, str):
                values[source] = (array.isel({variable.dim: at}) if variable.dim else array).values
    return values


def sampled(posterior: Posterior) -> list[int]:
    """The positions of the people who have responses and a posterior."""
    known = np.isfinite([draws[0, 0] for draws in values_of(posterior).values()]).any(axis=0)
    return np.flatnonzero(known & data_of(posterior).trials.any(axis=1)).tolist()


def with_people(array: _Labelled) -> _Labelled:
    """`array` with `id` as its first dimension, even after one person was selected."""
    return array.transpose("id", ...) if "id" in array.dims else array.expand_dims("id")


@lru_cache(maxsize=64)
def _rebuilt(text: str) -> Likelihood:
    try:
        return apply_model(*serial.loads(text))
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise RecmemError(f"This posterior's record of its model cannot be used: {error}") from error
