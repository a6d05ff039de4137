"""A normal population, of people or of items: its variables, their priors, and what they imply."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple

import numpy as np
import pymc as pm
from pymc.distributions.shape_utils import change_dist_size
from pytensor.tensor import TensorVariable

from recmem_bayes.bayes.model.priors import Priors
from recmem_bayes.core.logspace import Array

PARTIALS = "partial_correlations"
_LARGEST_SET = 4  # the work for a set grows with the cube of its size
ETA = 2.0  # of the LKJ prior: a slight preference for weak correlations


class Coefficient(NamedTuple):
    """A regression coefficient: its column among the traits', and its weight on each coordinate it shifts."""

    column: int
    loadings: tuple[tuple[int, float], ...]


class Family(NamedTuple):
    """Coordinates that share their priors, such as one parameter's in all conditions.

    Attributes:
        members: Their positions.
        centres: The centre of each one's prior mean, or None where the means are zero.
        width: The scale of the default priors of their means and standard deviations.
        scale: What they are measured on, in words.
        exact_scales: The same for each member, where their bounds or their order make it more intricate.
    """

    name: str
    members: tuple[int, ...]
    centres: tuple[float, ...] | None
    width: float
    scale: str
    coefficients: tuple[Coefficient, ...] = ()
    exact_scales: tuple[str, ...] = ()


class Moments(NamedTuple):
    """A population's parameters, with an entry for each coordinate or coefficient.

    `factor[k]` is row k of the correlations' Cholesky factor, as a dict of the entries that are not zero.
    """

    means: list[Array]
    sds: list[Array]
    coefficients: list[tuple[Coefficient, Array]]
    factor: list[dict[int, Array]]

    def centre(self, columns: Array) -> list[Array]:
        """The mean coordinates of members with these values of the traits' columns, (column, …)."""
        centre = list(self.means)
        for (column, loadings), value in self.coefficients:
            for coordinate, weight in loadings:
                centre[coordinate] = centre[coordinate] + weight * value * columns[column]
        return centre

    def member(self, columns: Array, normals: Array) -> list[Array]:
        """The coordinates of a member with these traits and these independent standard normal deviates."""
        return [
            centre + sd * sum(entry * normals[at] for at, entry in row.items())
            for centre, sd, row in zip(self.centre(columns), self.sds, self.factor, strict=True)
        ]

    def correlation(self, first: int, second: int) -> Array:
        """That of two coordinates of one block, the earlier one first."""
        return sum(entry * self.factor[second][at] for at, entry in self.factor[first].items())


@dataclass(frozen=True)
class Population:
    """A population's form, which is all that its compiled code depends on.

    Attributes:
        labels: A name for each coordinate.
        blocks: The sets of coordinates that correlate.
        columns: The number of the traits' columns.
        fixed: The coordinates in which members do not differ.
        prefix: What its variables' names begin with.
        priors: The distributions that replace the defaults.
    """

    labels: tuple[str, ...]
    families: tuple[Family, ...]
    blocks: tuple[tuple[int, ...], ...]
    columns: int = 0
    fixed: tuple[int, ...] = ()
    prefix: str = ""
    priors: Priors = ()
    eta: float = ETA

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return len(self.labels)

    @property
    def scales(self) -> list[str]:
        """What each coordinate is measured on."""
        scales: dict[int, str] = {}
        for family in self.families:
            own = family.exact_scales or [family.scale] * len(family.members)
            scales |= dict(zip(family.members, own, strict=True))
        return [scales[at] for at in range(self.size)]

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The pairs of coordinates that correlate."""
        return [pair for block in self.blocks for pair in itertools.combinations(block, 2)]

    @property
    def sets(self) -> list[tuple[int, ...]]:
        """The coordinates in the order in which `model` takes them: those that correlate, a few at a time."""
        alone = [(at,) for at in range(self.size) if not any(at in block for block in self.blocks)]
        return [
            block[first : first + _LARGEST_SET]
            for block in (*self.blocks, *alone)
            for first in range(0, len(block), _LARGEST_SET)
        ]

    def distributions(self) -> dict[str, TensorVariable]:
        """The prior of each of the population's variables, all of which are vectors."""
        found = {}
        for family in self.families:
            name = self.prefix + family.name
            if family.centres is not None:
                found[f"{name}_mean"] = pm.Normal.dist(np.array(family.centres), family.width)
            if varying := set(family.members) - set(self.fixed):
                found[f"{name}_sd"] = pm.HalfNormal.dist(family.width, size=len(varying))
            if family.coefficients:
                found[f"{name}_effect"] = pm.Normal.dist(0, family.width / 2, size=len(family.coefficients))
        found |= {
            name: change_dist_size(own, found[name].type.shape) for name, own in self.priors if name in found
        }
        # LKJ(eta), as independent partial correlations along a C-vine (Lewandowski, Kurowicka and Joe, 2009).
        shapes = [
            self.eta + (len(block) - 2 - earlier) / 2
            for block in self.blocks
            for later in range(len(block))
            for earlier in range(later)
        ]
        if shapes:
            found[self.prefix + PARTIALS] = pm.Beta.dist(np.array(shapes), np.array(shapes))
        return found

    def moments(self, values: Mapping[str, Array], xp: ModuleType) -> Moments:
        """The population at these values of its variables, whose axes are (element, …)."""
        means, sds, coefficients = [0.0] * self.size, [0.0] * self.size, []
        for family in self.families:
            name, varying = self.prefix + family.name, itertools.count()
            for at, member in enumerate(family.members):
                means[member] = 0.0 if family.centres is None else values[f"{name}_mean"][at]
                sds[member] = (
                    0 * means[member] if member in self.fixed else values[f"{name}_sd"][next(varying)]
                )
            coefficients += [
                (each, values[f"{name}_effect"][at]) for at, each in enumerate(family.coefficients)
            ]
        return Moments(means, sds, coefficients, self._factor(values.get(self.prefix + PARTIALS), xp))

    def _factor(self, partials: Array, xp: ModuleType) -> list[dict[int, Array]]:
        """Each partial correlation r = 2·share − 1 takes its part of what is left of a row's unit length."""
        factor: list[dict[int, Array]] = [{at: 1.0} for at in range(self.size)]
        position = itertools.count()
        for block in self.blocks:
            for rank, member in enumerate(block):
                factor[member], rest = {}, 1.0
                for earlier in block[:rank]:
                    share = partials[next(position)]
                    factor[member][earlier] = (2 * share - 1) * rest
                    rest = 2 * xp.sqrt(share * (1 - share)) * rest
                factor[member][member] = rest
        return factor
