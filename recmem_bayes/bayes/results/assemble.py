"""Putting people's draws together as the groups of a posterior."""

import platform
from collections.abc import Mapping, Sequence
from importlib import metadata
from typing import NamedTuple

import numpy as np
import xarray as xr

import recmem_bayes
from recmem_bayes.base.arrays import Floats
from recmem_bayes.bayes.model.variables import cell_coords, unused_name, variables
from recmem_bayes.bayes.results import serial
from recmem_bayes.bayes.results.convergence import Diagnosis, Effort
from recmem_bayes.bayes.results.datatree import MODEL_RECORD, SAMPLE, Posterior
from recmem_bayes.bayes.results.derived import MEASURES
from recmem_bayes.bayes.results.storage import FORMAT, FORMAT_RECORD, for_arviz
from recmem_bayes.core.data import Data
from recmem_bayes.core.likelihood import Likelihood

PRIOR_DRAWS = 1000
_PER_PERSON = (*SAMPLE, "id")
_LIBRARIES = ("NumPy", "PyMC", "nutpie", "ArviZ")


class Person(NamedTuple):
    """One person's part of a posterior.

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
    effort: Effort


def assemble(likelihood: Likelihood, data: Data, people: Sequence[Person]) -> dict[str, xr.Dataset]:
    """The groups that every posterior has, but for the sampler's statistics."""
    cells, counts = cell_coords(likelihood), unused_name(likelihood, "counts")
    tree, derived = next(iter(cells)), _stacked([person.derived for person in people])
    posterior = as_dataset(likelihood, _stacked([person.values for person in people]), _PER_PERSON)
    for name in (name for name in MEASURES if name in derived and np.isfinite(derived[name]).any()):
        dim, labels = unused_name(likelihood, "condition"), list(likelihood.layout.conditions)
        measure = xr.DataArray(derived[name], dims=(*_PER_PERSON, dim), coords={dim: labels})
        measure = measure if len(labels) > 1 else measure.squeeze(dim, drop=True)
        posterior[unused_name(likelihood, name)] = measure
    # Counts are whole numbers, so someone without a posterior has no replicated trials.
    whole = np.int32 if data.trials.max() < 2**31 else np.int64
    replicas = np.nan_to_num(derived["counts"]).astype(whole)
    record = {MODEL_RECORD: serial.dumps((likelihood.model, likelihood.layout))}
    groups = {
        "posterior": posterior,
        "prior": as_dataset(likelihood, _stacked([person.prior for person in people]), _PER_PERSON),
        "posterior_predictive": xr.Dataset({counts: ((*_PER_PERSON, *cells), replicas)}, cells),
        "observed_data": xr.Dataset({counts: (("id", *cells), np.array(data.counts))}, cells, attrs=record),
        "diagnostics": _diagnostics(people),
    }
    if "loglik" in derived:
        by_tree = {counts: ((*_PER_PERSON, tree), derived["loglik"])}
        groups["log_likelihood"] = xr.Dataset(by_tree, {tree: cells[tree]})
    if data.traits:
        traits = (("trait", "id"), np.array(list(data.traits.values())))
        groups["constant_data"] = xr.Dataset({"traits": traits}, {"trait": list(data.traits)})
    return {name: group.assign_coords(id=list(data.ids)) for name, group in groups.items()}


def as_dataset(
    likelihood: Likelihood, values: Mapping[str, Floats], dims: tuple[str, ...], suffix: str = ""
) -> xr.Dataset:
    """The model's variables, given an array with these dimensions for each free parameter."""
    found = variables(likelihood)
    return xr.Dataset(
        {v.name + suffix: ((*dims, v.dim) if v.dim else dims, v.gather(values, np)) for v in found},
        {variable.dim: list(variable.labels) for variable in found if variable.dim},
    )


def statistics(values: Mapping[str, np.ndarray], dims: tuple[str, ...]) -> xr.Dataset:
    """The sampler's statistics, under ArviZ's names."""
    return xr.Dataset({"lp" if name == "logp" else name: (dims, array) for name, array in values.items()})


def finish(likelihood: Likelihood, groups: Mapping[str, xr.Dataset], **record: str | int) -> Posterior:
    """The posterior of these groups, with its draws numbered and with a `record` of how it was made."""
    numbered = {
        name: group.assign_coords(
            {
                dim: np.arange(group.sizes[dim])
                for dim in SAMPLE
                if dim in group.dims and dim not in group.coords
            }
        )
        for name, group in groups.items()
    }
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in _LIBRARIES)
    software = f"recmem-bayes {recmem_bayes.__version__} (Python {platform.python_version()}, {versions})"
    attrs = {"model": likelihood.model.name, **record, "software": software, FORMAT_RECORD: FORMAT}
    return for_arviz(numbered, attrs)


def _stacked(people: Sequence[Mapping[str, Floats]]) -> dict[str, Floats]:
    """Each array with an axis of people after those of chain and draw."""
    return {name: np.stack([person[name] for person in people], axis=2) for name in people[0]}


def _diagnostics(people: Sequence[Person]) -> xr.Dataset:
    rows = [
        {"converged": not p.problem, **p.diagnosis._asdict(), **p.effort._asdict(), "problem": p.problem}
        for p in people
    ]
    return xr.Dataset({name: ("id", [row[name] for row in rows]) for name in rows[0]})
