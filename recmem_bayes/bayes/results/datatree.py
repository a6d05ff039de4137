"""The DataTree that holds a posterior: putting it together, saving it, and reading its contents back."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from recmem_bayes.base.arrays import Floats
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.files import PathLike, replacing
from recmem_bayes.bayes.model.variables import cell_coords, unused_name, variables
from recmem_bayes.bayes.results import serial
from recmem_bayes.bayes.results.derived import MEASURES
from recmem_bayes.bayes.sampling.nuts import Diagnosis
from recmem_bayes.core.data import Data
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.likelihood import likelihood as apply_model

SAMPLE = ("chain", "draw")
PRIOR_DRAWS = 1000
_SOURCE = "recmem_model"


class Person(NamedTuple):
    """One person's part of a tree.

    Attributes:
        values: Each free parameter's draws, (chain, draw).
        prior: The same from the prior, (1, draw).
        derived: What `derived.predicted` gives.
        problem: Why the draws cannot be relied on, or nothing.
    """

    values: Mapping[str, Floats]
    prior: Mapping[str, Floats]
    derived: Mapping[str, Floats]
    diagnosis: Diagnosis
    problem: str
    attempts: int
    thinning: int


def assemble(model: Likelihood, data: Data, people: Sequence[Person]) -> dict[str, xr.Dataset]:
    """The groups that every posterior has, but for the sampler's statistics."""
    ids, cells = {"id": list(data.ids)}, cell_coords(model)
    per_person = (*SAMPLE, "id")

    def stacked(parts: Sequence[Mapping[str, Floats]], name: str) -> Floats:
        return np.stack([part[name] for part in parts], axis=2)

    def parameters(parts: Sequence[Mapping[str, Floats]]) -> xr.Dataset:
        return as_dataset(model, {name: stacked(parts, name) for name in model.free}, per_person)

    derived = [person.derived for person in people]
    posterior = parameters([person.values for person in people])
    for name in (name for name in MEASURES if name in derived[0]):
        if np.isfinite(values := stacked(derived, name)).any():
            dim, labels = unused_name(model, "condition"), list(model.layout.conditions)
            measure = xr.DataArray(values, dims=(*per_person, dim), coords={dim: labels})
            posterior[unused_name(model, name)] = (
                measure if len(labels) > 1 else measure.squeeze(dim, drop=True)
            )
    table: dict[str, list[Any]] = {
        "converged": [not person.problem for person in people],
        **{name: [getattr(person.diagnosis, name) for person in people] for name in Diagnosis._fields},
        **{
            name: [getattr(person, name) for person in people] for name in ("attempts", "thinning", "problem")
        },
    }
    tree, counts = next(iter(cells)), unused_name(model, "counts")
    groups = {
        "posterior": posterior,
        "prior": parameters([person.prior for person in people]),
        "posterior_predictive": xr.Dataset(
            {counts: ((*per_person, *cells), stacked(derived, "counts"))}, cells
        ),
        "log_likelihood": xr.Dataset(
            {counts: ((*per_person, tree), stacked(derived, "loglik"))}, {tree: cells[tree]}
        ),
        "observed_data": xr.Dataset(
            {counts: (("id", *cells), np.array(data.counts))},
            cells,
            attrs={_SOURCE: serial.dumps((model.model, model.layout))},
        ),
        "diagnostics": xr.Dataset({name: ("id", values) for name, values in table.items()}),
    }
    if data.traits:
        traits = (("trait", "id"), np.array(list(data.traits.values())))
        groups["constant_data"] = xr.Dataset({"traits": traits}, {"trait": list(data.traits)})
    return {name: group.assign_coords(ids) for name, group in groups.items()}


def as_dataset(
    model: Likelihood, values: Mapping[str, Floats], dims: tuple[str, ...], suffix: str = ""
) -> xr.Dataset:
    """The model's variables, given an array with these dimensions for each free parameter."""
    found = variables(model)
    return xr.Dataset(
        {v.name + suffix: ((*dims, v.dim) if v.dim else dims, v.gather(values, np)) for v in found},
        {variable.dim: list(variable.labels) for variable in found if variable.dim},
    )


def finish(model: Likelihood, groups: Mapping[str, xr.Dataset], prior: str, seed: int) -> xr.DataTree:
    """The tree of these groups, with its draws numbered. `prior` names the kind of prior."""
    numbered = {
        name: group.assign_coords({dim: np.arange(group.sizes[dim]) for dim in SAMPLE if dim in group.dims})
        for name, group in groups.items()
    }
    tree = xr.DataTree.from_dict(numbered)
    tree.attrs = {"model": model.model.name, "prior": prior, "seed": int(seed)}
    return tree


def statistics(values: Mapping[str, Any], dims: tuple[str, ...]) -> xr.Dataset:
    """The sampler's statistics, under ArviZ's names."""
    return xr.Dataset({"lp" if name == "logp" else name: (dims, array) for name, array in values.items()})


def likelihood_of(tree: xr.DataTree) -> Likelihood:
    """The likelihood that a tree was sampled under. Its `model` and `layout` are the originals' equals."""
    if (
        not isinstance(tree, xr.DataTree)
        or "observed_data" not in tree
        or _SOURCE not in tree["observed_data"].attrs
    ):
        raise RecmemError("Expected the DataTree that `sample` returns, or `load_posterior` opens.")
    return _rebuilt(tree["observed_data"].attrs[_SOURCE])


def data_of(tree: xr.DataTree) -> Data:
    """The data that a tree was sampled from."""
    model, traits = likelihood_of(tree), {}
    counts = with_people(tree["observed_data"][unused_name(model, "counts")])
    if "constant_data" in tree:
        table = with_people(tree["constant_data"]["traits"])
        traits = {str(name): tuple(map(str, table.sel(trait=name).values)) for name in table["trait"].values}
    return Data(model.layout, counts.values, tuple(counts["id"].values), traits)


def values_of(tree: xr.DataTree, group: str = "posterior", suffix: str = "") -> dict[str, Floats]:
    """Each free parameter's draws, (chain, draw, id), as `probabilities` and `curve` take them.

    With the `suffix` "_group", they are a hierarchical model's group medians, (chain, draw).
    """
    values = {}
    for variable in variables(likelihood_of(tree)):
        array = tree[group][variable.name + suffix]
        array = (array if suffix else with_people(array)).transpose(*SAMPLE, ...)
        for at, source in enumerate(variable.sources):
            if isinstance(source, str):
                values[source] = (array.isel({variable.dim: at}) if variable.dim else array).values
    return values


def with_people(array: Any) -> Any:
    """`array` with `id` as its first dimension, even after one person was selected."""
    return array.transpose("id", ...) if "id" in array.dims else array.expand_dims("id")


def save_posterior(tree: xr.DataTree, path: PathLike) -> None:
    """Write a posterior to a netCDF file, which appears whole or not at all."""
    likelihood_of(tree)
    with replacing(path) as scratch:
        # By way of memory, because HDF5 crashes the process if the disk fills.
        scratch.write_bytes(tree.to_netcdf(None, engine="h5netcdf"))


def load_posterior(path: PathLike) -> xr.DataTree:
    """The posterior in a file that `save_posterior` wrote."""
    try:
        with xr.open_datatree(path, engine="h5netcdf") as opened:
            tree = opened.load()
        likelihood_of(tree)
    except (OSError, ValueError) as error:
        cause = (
            "there is no such file" if isinstance(error, FileNotFoundError) else "it holds no saved posterior"
        )
        raise RecmemError(f"Cannot read {path}: {cause}.") from error
    return tree


@lru_cache(maxsize=64)
def _rebuilt(text: str) -> Likelihood:
    try:
        return apply_model(*serial.loads(text))
    except (AttributeError, LookupError, TypeError, ValueError, RecursionError) as error:
        raise RecmemError(f"This posterior's record of its model is damaged: {error}") from error
