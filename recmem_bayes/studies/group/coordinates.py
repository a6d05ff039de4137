"""Unbounded coordinates for a person's parameters, in which a population is taken to be normal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from recmem_bayes.base.arrays import Floats
from recmem_bayes.engine.program import Evaluation, Program

_EDGE = 1e-9  # equations may be undefined on the faces of the unit cube
_SMALLEST_CELL = 1e-300
_ROOT_2 = 2**0.5  # puts a yes/no criterion on the scale that `_positions` would give it
# With this slope, memory strength is about as skewed in its coordinate as a detection rate is in its probit.
_SOFTPLUS_SLOPE = 0.5
_SOFTPLUS_SHIFT = 1.4  # puts a coordinate of 0 at a d′ of about 1.2


@dataclass(frozen=True)
class NormalCoordinates:
    """A map from the real numbers onto the engine's unit cube.

    A rating scale's criteria are the log ratios of the gaps between their positions along the ROC. They
    stand for the person's use of the scale, and so mean nearly the same in every model.

    No such coordinate is fair to a yes/no criterion, whose position moves with accuracy in its own way in
    each model. It is measured from the middle of the ROC on the model's own scale, as the classic c is.
    """

    program: Program

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return self.program.size

    @cached_property
    def kinds(self) -> list[str]:
        """For each coordinate, what it measures. Those of one kind differ only in condition or bias level."""
        criteria = [
            f"{rank} of {count}" for count in self.program.code.sets["criteria"] for rank in range(count)
        ]
        return [
            *criteria,
            *(parameter.term.name for parameter in self.program.likelihood.shared),
        ]

    def evaluate(self, z: Floats) -> Evaluation:
        """What holds at rows of coordinates."""
        x, lone = self._cube(z), ~self.program.in_scale
        middle, unit = self._typical_bias
        guess = middle + unit * special.logit(x[:, : len(lone)])
        placed = self.program.evaluate(x, bias=guess, cells=not lone.any())
        return (
            self.program.at(placed.x, placed.bias + lone * unit * _ROOT_2 * z[:, : len(lone)])
            if lone.any()
            else placed
        )

    def cells(self, z: Floats) -> Floats:
        """Cell probabilities, (…, tree, category), at coordinates with the axes (…, coordinate)."""
        found = self.evaluate(z.reshape(-1, self.size)).probabilities
        return np.fmax(found, _SMALLEST_CELL).reshape(*z.shape[:-1], *found.shape[1:])

    def _cube(self, z: Floats) -> Floats:
        """Points of the unit cube, with each yes/no criterion in the middle."""
        x, first = np.full_like(z, 0.5), 0
        for count in self.program.code.sets["criteria"]:
            columns = slice(first, first := first + count)
            if count > 1:
                x[:, columns] = _positions(z[:, columns])
        for column, (low, high) in enumerate(self.program.endless, first):
            x[:, column] = _share(z[:, column], low, high)
        return np.clip(x, _EDGE, 1 - _EDGE)

    @cached_property
    def _typical_bias(self) -> tuple[Floats, Floats]:
        """For a typical person, each criterion's bias in the middle of the ROC, and per logit of position."""
        x = self._cube(np.zeros((3, self.size)))
        x[:, : self.program.criteria] = special.expit([[-1], [0], [1]])
        lenient, middle, strict = self.program.evaluate(x).bias
        return middle, (strict - lenient) / 2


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
