"""What draws of a population say on the model's own scale: group medians, and effects on them."""

import itertools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import xarray as xr
from scipy import stats

from recmem_bayes.base.arrays import Floats, stream
from recmem_bayes.bayes.hierarchy.population import Moments, Population, Slope, Structure
from recmem_bayes.bayes.model.variables import unused_name, variables
from recmem_bayes.bayes.results.assemble import as_dataset
from recmem_bayes.bayes.results.datatree import SAMPLE

_MEMBERS = 128
_CHUNK = 2_000_000


def describe_population(group: Population, values: Mapping[str, Floats]) -> xr.Dataset:
    """The population's part of a posterior or prior, given its variables as (element, chain, draw)."""
    structure, model = group.structure, group.structure.likelihood
    moments, labels = structure.moments(values, np), structure.coordinates.labels
    overall = medians(structure, values, np.zeros(structure.columns))
    found = as_dataset(model, overall, SAMPLE, "_group")

    def add(name: str, dim: str, arrays: Mapping[str, Floats]) -> None:
        if arrays:
            dims, stacked = (*SAMPLE, unused_name(model, dim)), np.stack(list(arrays.values()), axis=-1)
            found[unused_name(model, name)] = xr.DataArray(
                stacked, dims=dims, coords={dims[-1]: list(arrays)}
            )

    add("population_mean", "coordinate", dict(zip(labels, moments.means, strict=True)))
    add("population_sd", "coordinate", dict(zip(labels, moments.sds, strict=True)))
    add(
        "correlation",
        "pair",
        {f"{labels[a]}, {labels[b]}": r for a, b, r in _correlations(structure, moments)},
    )
    add("effect", "contrast", dict(_of_conditions(structure, overall)) | dict(_of_traits(group, values)))
    coefficients: dict[str, Any] = {
        f"{labels[at]}: {label}": sum(
            weight * moments.slopes[Slope(at, column)] for column, weight in enumerate(high - low, first)
        )
        for trait, first in group.traits.values()
        for label, (high, low) in trait.contrasts.items()
        for at in range(len(labels))
        if (at, first) in moments.slopes
    }
    add("coefficient", "term", coefficients)
    return found


def medians(structure: Structure, values: Mapping[str, Floats], columns: Floats) -> dict[str, Floats]:
    """Each free parameter's median, (chain, draw), among people with these values of the traits' columns.

    It is taken over a fixed, symmetric, quasi-random set of people. That is exact for a parameter that
    follows from one coordinate, and otherwise right to about a fiftieth of the spread between people.
    """
    coordinates, shape = structure.coordinates, next(iter(values.values())).shape[1:]
    normals = stats.norm.ppf(stats.qmc.Sobol(coordinates.size, rng=stream(0)).random(_MEMBERS)).T
    normals = np.hstack([normals, -normals, np.zeros((coordinates.size, 1))])
    flat = {name: array.reshape(len(array), -1, 1) for name, array in values.items()}
    step, parts = max(1, _CHUNK // (normals.size * coordinates.shape[1])), []
    for first in range(0, int(np.prod(shape)), step):
        moments = structure.moments(
            {name: array[:, first : first + step] for name, array in flat.items()}, np
        )
        people = coordinates.values(np.moveaxis(np.array(moments.person(columns, normals)), 0, -1))
        parts.append([np.partition(array, _MEMBERS, axis=1)[:, _MEMBERS] for array in people.values()])
    return dict(zip(people, np.concatenate(parts, axis=1).reshape(-1, *shape), strict=True))


def _correlations(structure: Structure, moments: Moments) -> Iterator[tuple[int, int, Any]]:
    for block in structure.blocks:
        for a, b in itertools.combinations(block, 2):
            yield a, b, sum(entry * moments.factor[b][at] for at, entry in moments.factor[a].items())


def _of_conditions(structure: Structure, overall: Mapping[str, Floats]) -> Iterator[tuple[str, Floats]]:
    for variable in variables(structure.likelihood):
        if variable.dim and variable.sources[0] not in structure.likelihood.criteria:
            array = variable.gather(overall, np)
            for a, b in itertools.combinations(range(len(variable.labels)), 2):
                pair = variable.sources[a], variable.sources[b]
                if pair[0] != pair[1] and any(isinstance(source, str) for source in pair):
                    yield (
                        f"{variable.name}: {variable.labels[a]} - {variable.labels[b]}",
                        array[..., a] - array[..., b],
                    )


def _of_traits(group: Population, values: Mapping[str, Floats]) -> Iterator[tuple[str, Floats]]:
    structure, model = group.structure, group.structure.likelihood
    for trait, first in group.traits.values():
        moved = [
            at for name, columns in structure.effects if first in columns for at in structure.families[name]
        ]
        names = [model.free[at] for at in sorted(moved) if at < len(model.shared)]
        names += model.criteria if max(moved) >= len(model.shared) else ()
        known: dict[bytes, dict[str, Floats]] = {}
        for label, rows in trait.contrasts.items():
            for row in rows:
                if row.tobytes() not in known:
                    columns = np.pad(row, (first, structure.columns - first - len(row)))
                    known[row.tobytes()] = medians(structure, values, columns)
            high, low = (known[row.tobytes()] for row in rows)
            yield from ((f"{name}: {label}", high[name] - low[name]) for name in names)
