"""A normal population of people's coordinates: its parameters, their priors, and what they imply."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pymc.distributions.shape_utils import change_dist_size

from recmem_bayes.base.arrays import Floats
from recmem_bayes.base.errors import RecmemError, number, suggest
from recmem_bayes.bayes.hierarchy.traits import Trait, coded
from recmem_bayes.bayes.model.coordinates import UnconstrainingMap
from recmem_bayes.bayes.model.people import require_identified, require_possible
from recmem_bayes.bayes.model.priors import check_priors, support
from recmem_bayes.core.catalog import ModelLike, get_model
from recmem_bayes.core.data import Data
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.likelihood import likelihood as apply_model

Effects = Mapping[str, str | Sequence[str]]
PARTIALS = "partial_correlations"
_ETA = 2.0


class Slope(NamedTuple):
    """A regression coefficient: the coordinate that it shifts, and its column among the traits'."""

    coordinate: int
    column: int


class Moments(NamedTuple):
    """A population's parameters, with an entry for each coordinate or slope.

    `factor[k]` is row k of the correlations' Cholesky factor, as a dict of the entries that are not zero.
    """

    means: list[Any]
    sds: list[Any]
    slopes: dict[Slope, Any]
    factor: list[dict[int, Any]]

    def centre(self, columns: Any) -> list[Any]:
        """The mean coordinates of people with these values of the traits' columns, (column, …)."""
        centre = list(self.means)
        for (coordinate, column), slope in self.slopes.items():
            centre[coordinate] = centre[coordinate] + slope * columns[column]
        return centre

    def person(self, columns: Any, normals: Any) -> list[Any]:
        """The coordinates of a person with these traits and these independent standard normal deviates."""
        return [
            centre + sd * sum(entry * normals[at] for at, entry in row.items())
            for centre, sd, row in zip(self.centre(columns), self.sds, self.factor, strict=True)
        ]


@dataclass(frozen=True)
class Structure:
    """The population's form, which is all that its compiled code depends on.

    Attributes:
        effects: For each family of coordinates that traits shift, the positions of their columns.
        columns: The number of the traits' columns.
        priors: The distributions that replace the defaults.
    """

    likelihood: Likelihood
    correlated: bool
    effects: tuple[tuple[str, tuple[int, ...]], ...] = ()
    columns: int = 0
    priors: tuple[tuple[str, Any], ...] = ()
    eta: float = _ETA

    @cached_property
    def coordinates(self) -> UnconstrainingMap:
        """The unbounded scale on which people are normal."""
        return UnconstrainingMap(self.likelihood, plain=True)

    @cached_property
    def families(self) -> dict[str, list[int]]:
        """The coordinates that share priors: each parameter's in all conditions, the bias's, and the gaps."""
        model, found = self.likelihood, dict[str, list[int]]()
        for at, (name, label) in enumerate(zip(model.free, self.coordinates.labels, strict=True)):
            if model.bias and at >= len(model.shared):
                name = model.bias.name + ("" if label == name else "_gap")
            found.setdefault(name.partition("[")[0], []).append(at)
        return found

    @cached_property
    def blocks(self) -> list[list[int]]:
        """The sets of coordinates that correlate. One parameter always does across conditions and levels."""
        if self.correlated:
            return [list(range(self.coordinates.size))]
        gaps = self.likelihood.bias and f"{self.likelihood.bias.name}_gap"
        return [members for name, members in self.families.items() if name != gaps]

    @cached_property
    def slopes(self) -> dict[str, list[Slope]]:
        """Each family's regression coefficients."""
        return {
            name: list(itertools.starmap(Slope, itertools.product(self.families[name], columns)))
            for name, columns in self.effects
        }

    def distributions(self) -> dict[str, Any]:
        """The prior of each of the population's variables, all of which are vectors.

        The default widths are 1, which on a probit scale makes a probability's group median uniform.
        On a log scale they are ½.
        """
        found, shared = {}, self.likelihood.shared
        for name, members in self.families.items():
            logarithmic = members[0] < len(shared) and self.coordinates.link(shared[members[0]]) == "exp"
            width = 0.5 if logarithmic else 1.0
            found[f"{name}_mean"] = pm.Normal.dist(self.coordinates.typical[members], width)
            found[f"{name}_sd"] = pm.HalfNormal.dist(width, size=len(members))
            if name in self.slopes:
                found[f"{name}_effect"] = pm.Normal.dist(0, width / 2, size=len(self.slopes[name]))
        for name, prior in self.priors:
            found[name] = change_dist_size(prior, found[name].type.shape)
        # LKJ(eta), as independent partial correlations along a C-vine (Lewandowski, Kurowicka and Joe, 2009).
        shapes = [
            self.eta + (len(b) - 2 - j) / 2 for b in self.blocks for i in range(len(b)) for j in range(i)
        ]
        return found | ({PARTIALS: pm.Beta.dist(np.array(shapes), np.array(shapes))} if shapes else {})

    def moments(self, values: Mapping[str, Any], xp: Any) -> Moments:
        """The population at these values of its variables, whose axes are (element, …)."""
        size = self.coordinates.size
        means, sds, factor = [None] * size, [None] * size, [{at: 1.0} for at in range(size)]
        for name, members in self.families.items():
            for at, member in enumerate(members):
                means[member], sds[member] = values[f"{name}_mean"][at], values[f"{name}_sd"][at]
        position = itertools.count()
        for block in self.blocks:
            for i, member in enumerate(block):
                factor[member], rest = {}, 1.0
                for earlier in block[:i]:
                    share = values[PARTIALS][next(position)]
                    factor[member][earlier], rest = (
                        (2 * share - 1) * rest,
                        2 * xp.sqrt(share * (1 - share)) * rest,
                    )
                factor[member][member] = rest
        slopes = {
            slope: values[f"{name}_effect"][at]
            for name, own in self.slopes.items()
            for at, slope in enumerate(own)
        }
        return Moments(means, sds, slopes, factor)


@dataclass(frozen=True, eq=False)
class Population:
    """A structure, and the traits of the people in some data. Each trait comes with its first column."""

    structure: Structure
    traits: Mapping[str, tuple[Trait, int]]
    columns: Floats


def population(
    data: Data, model: ModelLike, priors: Mapping[str, Any] | None, correlated: bool, effects: Effects | None
) -> Population:
    """The population that these arguments of `sample` describe."""
    whole = apply_model(get_model(model), data.layout)
    if len(data) < 3:
        raise RecmemError(f"A hierarchical model needs three people or more, not {len(data)}.")
    require_identified(whole, data.pooled().design)
    require_possible(whole, data.counts.sum(axis=0))
    if not isinstance(effects, Mapping | None):
        raise RecmemError('effects: expected a dict from parameters to traits, such as {"mu": "group"}.')
    families = Structure(whole, False).families
    traits: dict[str, tuple[Trait, int]] = {}
    columns, shifted = np.zeros((len(data), 0)), []
    for name, wanted in (effects or {}).items():
        if name not in families:
            raise RecmemError(f"effects: there is no free parameter {name!r}. {suggest(str(name), families)}")
        own: list[int] = []
        for trait in dict.fromkeys(map(str, wanted if isinstance(wanted, list | tuple) else [wanted])):
            if trait not in traits:
                traits[trait] = coded(data, trait), columns.shape[1]
                columns = np.hstack([columns, traits[trait][0].columns])
            own += range(traits[trait][1], traits[trait][1] + traits[trait][0].columns.shape[1])
        if np.linalg.matrix_rank(np.column_stack([np.ones(len(data)), columns[:, own]])) <= len(own):
            raise RecmemError(
                f"effects: the traits of {name} are confounded, so their effects cannot be told apart."
            )
        shifted += [(name, tuple(own))] if own else []
    given, eta = _checked(priors, Structure(whole, bool(correlated), tuple(shifted)))
    structure = Structure(whole, bool(correlated), tuple(shifted), columns.shape[1], given, eta)
    return Population(structure, traits, columns)


def _checked(priors: Any, structure: Structure) -> tuple[tuple[tuple[str, Any], ...], float]:
    defaults, eta = structure.distributions(), _ETA
    if isinstance(priors, Mapping) and "correlation" in priors and PARTIALS in defaults:
        eta = number("priors['correlation']", priors["correlation"], 0.1, 1000)
        priors = {name: prior for name, prior in priors.items() if name != "correlation"}
    given = check_priors(priors, (name for name in defaults if name != PARTIALS))
    for name, prior in given.items():
        if name.endswith("_sd") and support(prior)[0] < 0:
            raise RecmemError(f"priors[{name!r}]: a standard deviation's prior cannot go below zero.")
    return tuple(given.items()), eta
