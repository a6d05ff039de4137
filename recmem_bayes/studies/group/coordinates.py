"""Unbounded coordinates for a person's parameters, in which a population is taken to be normal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from recmem_bayes.base.arrays import Floats
from recmem_bayes.engine.program import Program

_EDGE = 1e-9  # equations may be undefined on the faces of the unit cube
_SMALLEST_CELL = 1e-300
# With this slope, memory strength is about as skewed in its coordinate as a detection rate is in its probit.
_SOFTPLUS_SLOPE = 0.5
_SOFTPLUS_SHIFT = 1.4  # puts a coordinate of 0 at a d′ of about 1.2


@dataclass(frozen=True)
class NormalCoordinates:
    """A map from the real numbers onto the engine's unit cube.

    Criteria are the log ratios of the gaps between their positions along the ROC. So they stand for the
    person's use of the scale, and mean nearly the same in every model.
    """

    program: Program

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return self.program.size

    @cached_property
    def kinds(self) -> list[str]:
        """For each coordinate, what it measures. Those of one kind differ only in condition or bias level."""
        likelihood = self.program.likelihood
        criteria = [f"#{rank}" for chain in likelihood.chains for rank in range(len(chain.criteria))]
        return [*criteria, *(parameter.name.partition("[")[0] for parameter in likelihood.shared)]

    def cube(self, z: Floats) -> Floats:
        """The points of the unit cube at rows of coordinates."""
        x, first = np.empty_like(z), 0
        for chain in self.program.likelihood.chains:
            columns = slice(first, first := first + len(chain.criteria))
            x[:, columns] = _positions(z[:, columns])
        for column, (low, high) in enumerate(self.program.coordinates.endless, first):
            x[:, column] = _share(z[:, column], low, high)
        return np.clip(x, _EDGE, 1 - _EDGE)

    def cells(self, z: Floats) -> Floats:
        """Cell probabilities, (…, tree, category), at coordinates with the axes (…, coordinate)."""
        x = self.cube(z.reshape(-1, self.size))
        found = self.program.evaluate(
            x, bias=1.3 * special.logit(x[:, : self.program.criteria])
        ).probabilities
        return np.fmax(found, _SMALLEST_CELL).reshape(*z.shape[:-1], *found.shape[1:])


def _positions(z: Floats) -> Floats:
    """Ordered positions in (0, 1), from orthonormal (Helmert) contrasts of the logs of their gaps."""
    count = z.shape[1]
    rank, gap = np.ogrid[1 : count + 1, : count + 1]
    contrasts = ((gap < rank) - rank * (gap == rank)) / np.sqrt(rank * (rank + 1))
    running = np.exp(np.clip(z @ contrasts, -30, 30)) @ np.triu(np.ones((count + 1, count + 1)))
    return running[:, :-1] / running[:, -1:]


def _share(z: Floats, endless_below: bool, endless_above: bool) -> Floats:
    """A parameter's place in its range: by probit, by softplus if one end is endless, or else by logit."""
    if endless_below == endless_above:
        return special.expit(z) if endless_below else special.ndtr(z)
    if endless_below:
        return 1 - _share(-z, False, True)
    odds = _SOFTPLUS_SLOPE * np.logaddexp(0, z + _SOFTPLUS_SHIFT)
    return odds / (1 + odds)
