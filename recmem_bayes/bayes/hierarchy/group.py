"""What draws of the populations say: group medians, effects on them, and the items' spreads."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np
import sympy
import xarray as xr
from scipy import stats

from recmem_bayes.base.arrays import Floats, stream
from recmem_bayes.bayes.hierarchy.population import Moments, Population
from recmem_bayes.bayes.hierarchy.regression import Comparison, Corner
from recmem_bayes.bayes.hierarchy.structure import BASELINE, GAP, Hierarchy
from recmem_bayes.bayes.model.trials import MODEL_SCALE, link_of
from recmem_bayes.bayes.model.variables import unused_name, variables
from recmem_bayes.bayes.results.assemble import as_dataset
from recmem_bayes.bayes.results.datatree import SAMPLE
from recmem_bayes.core.logspace import Array
from recmem_bayes.core.numeric import evaluate

_MEMBERS = 128
_CHUNK = 2_000_000  # numbers in one array, which then stays near the processor's cache
# Each quantity's draws and its scale, by its label.
_Quantities = dict[str, tuple[Array, str]]


def describe_populations(hierarchy: Hierarchy, values: Mapping[str, Floats]) -> xr.Dataset:
    """The populations' part of a posterior or prior, given their variables as (element, chain, draw)."""
    likelihood, people, group = hierarchy.likelihood, hierarchy.people, _Group(hierarchy, values)

    def labelled(name: str, dim: str, quantities: _Quantities) -> dict[str, xr.DataArray]:
        if not quantities:
            return {}
        dim, (draws, scales) = unused_name(likelihood, dim), zip(*quantities.values(), strict=True)
        coords = {dim: list(quantities), f"{dim}_scale": (dim, list(scales))}
        return {unused_name(likelihood, name): xr.DataArray(np.stack(draws, axis=-1), coords, (*SAMPLE, dim))}

    overall = group.medians(np.zeros(people.columns))
    found = labelled("effect", "contrast", group.effects(overall))
    found |= {str(name): array for name, array in as_dataset(likelihood, overall, SAMPLE, "_group").items()}
    found |= labelled("population_mean", "coordinate", _by_coordinate(people, group.moments.means))
    found |= labelled("population_sd", "coordinate", _by_coordinate(people, group.moments.sds))
    found |= labelled("correlation", "pair", _correlations(people, group.moments))
    if items := hierarchy.items:
        moments = items.moments(values, np)
        found |= labelled("item_sd", "item_spread", _item_spreads(items, moments))
        found |= labelled("item_correlation", "item_pair", _correlations(items, moments))
    return xr.Dataset(found | labelled("coefficient", "term", group.coefficients()))


def _by_coordinate(population: Population, draws: Sequence[Floats]) -> _Quantities:
    return dict(zip(population.labels, zip(draws, population.scales, strict=True), strict=True))


def _correlations(population: Population, moments: Moments) -> _Quantities:
    labels = population.labels
    return {
        f"{labels[a]}, {labels[b]}": (moments.correlation(a, b), "correlation") for a, b in population.pairs
    }


def _item_spreads(items: Population, moments: Moments) -> _Quantities:
    """Each effect's standard deviation. Where one adds to the baseline, that of their sum too."""
    found = _by_coordinate(items, moments.sds)
    for at, label in enumerate(items.labels):
        if at and items.scales[0] == items.scales[at] == MODEL_SCALE:
            first, second = moments.sds[0], moments.sds[at]
            variance = first**2 + second**2 + 2 * first * second * moments.correlation(0, at)
            found[f"{BASELINE} + {label}"] = np.sqrt(variance), MODEL_SCALE
    return found


class _Group:
    """The people's population at each draw."""

    def __init__(self, hierarchy: Hierarchy, values: Mapping[str, Floats]) -> None:
        self._hierarchy, self._values, self._known = hierarchy, values, dict[bytes, dict[str, Floats]]()
        self._members = {family.name: family.members for family in hierarchy.people.families}
        self.moments = hierarchy.people.moments(values, np)

    def medians(self, traits: Floats) -> dict[str, Floats]:
        """Each free parameter's median, (chain, draw), among people with these values of the traits' columns.

        It is taken over a fixed, symmetric, quasi-random set of people. That is exact for a parameter that
        follows from one coordinate, and otherwise right to about a fiftieth of the spread between people.
        """
        if traits.tobytes() in self._known:
            return self._known[traits.tobytes()]
        people, coordinates = self._hierarchy.people, self._hierarchy.coordinates
        normals = stats.norm.ppf(stats.qmc.Sobol(people.size, rng=stream(0)).random(_MEMBERS)).T
        normals = np.hstack([normals, -normals, np.zeros((people.size, 1))])
        flat = {name: array.reshape(len(array), -1, 1) for name, array in self._values.items()}
        shape, step, parts = self.moments.sds[0].shape, max(1, _CHUNK // (normals.size * people.size)), []
        for first in range(0, int(np.prod(shape)), step):
            moments = people.moments(
                {name: array[:, first : first + step] for name, array in flat.items()}, np
            )
            free = coordinates.values(np.stack(moments.member(traits, normals)[: coordinates.size], axis=-1))
            parts.append([np.partition(array, _MEMBERS, axis=1)[:, _MEMBERS] for array in free.values()])
        found = dict(zip(free, np.concatenate(parts, axis=1).reshape(-1, *shape), strict=True))
        return self._known.setdefault(traits.tobytes(), found)

    def effects(self, overall: Mapping[str, Floats]) -> _Quantities:
        """The differences between medians: those of the formulas' terms, then those between conditions."""
        found = {
            f"{name}: {comparison.label}": sum(
                corner.weight * self._median(parameters[corner.member], corner)
                for corner in comparison.corners
            )
            for comparison in self._hierarchy.regression.comparisons()
            for name, parameters in self._reported(comparison)
        }
        found |= dict(self._of_conditions(overall))
        return {label: (draws, MODEL_SCALE) for label, draws in found.items()}

    def coefficients(self) -> _Quantities:
        """The same comparisons of the terms, on the scale on which the terms add."""
        people, size, found = self._hierarchy.people, self._hierarchy.coordinates.size, {}
        for comparison in self._hierarchy.regression.comparisons():
            members, total = self._members[comparison.family], 0.0
            for weight, member, traits, covariates in comparison.corners:
                centre = self.moments.centre(traits)
                at = size + np.abs(covariates).argmax() if covariates.any() else members[member]
                total += weight * (centre[members[member]] + self._shift(centre, covariates))
            found[f"{self._name(comparison, people.labels)}: {comparison.label}"] = total, people.scales[at]
        return found

    def _name(self, comparison: Comparison, names: Sequence[str]) -> str:
        members = self._members[comparison.family]
        whole = comparison.member is None and len(members) > 1
        return comparison.family if whole else names[members[comparison.member or 0]]

    def _reported(self, comparison: Comparison) -> Iterator[tuple[str, list[str]]]:
        """The rows of a comparison: each one's name, and the free parameter that stands for each member."""
        likelihood, members = self._hierarchy.likelihood, self._members[comparison.family]
        own = [likelihood.free[at] for at in members]
        if comparison.family.endswith(GAP) and comparison.member is None:
            if len({corner.member for corner in comparison.corners}) == len(members):
                yield from ((name, [name] * len(members)) for name in own)
        elif comparison.member is not None and not comparison.family.endswith(GAP):
            name = own[comparison.member]
            moved = next(
                (each.criteria for each in likelihood.criterion_sets if name in each.criteria), [name]
            )
            yield from ((name, [name] * len(members)) for name in moved)
        else:
            yield self._name(comparison, likelihood.free), own

    def _median(self, name: str, corner: Corner) -> Floats:
        median = self.medians(corner.traits)[name]
        if not corner.covariates.any():
            return median
        link = link_of(self._hierarchy.likelihood, name)
        linked = link.linked(median) + self._shift(self.moments.centre(corner.traits), corner.covariates)
        return evaluate(link.inverse(sympy.Symbol(name)), {name: linked})

    def _shift(self, centre: Sequence[Floats], covariates: Floats) -> Floats | float:
        """What the mean slopes add on a trial with these covariates."""
        slopes = centre[self._hierarchy.coordinates.size :]
        return sum(slope * value for slope, value in zip(slopes, covariates, strict=True))

    def _of_conditions(self, overall: Mapping[str, Floats]) -> Iterator[tuple[str, Floats]]:
        likelihood = self._hierarchy.likelihood
        for variable in variables(likelihood):
            if variable.dim and variable.sources[0] not in likelihood.criteria:
                array, labels = variable.gather(overall, np), variable.labels
                for a, b in combinations(range(len(labels)), 2):
                    if np.ptp(difference := array[..., a] - array[..., b]):
                        yield f"{variable.name}: {labels[a]} - {labels[b]}", difference
