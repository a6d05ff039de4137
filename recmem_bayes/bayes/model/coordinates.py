"""Unbounded coordinates in which a model's prior and posteriors are close to normal.

They are read off the equations, so they need no hints:

- A parameter with a finite range is Phi(x) of the way through it.
- One with a single bound is softplus(x) from it if it only shifts the links (the arguments of Phi,
  logistic and exp), as a mean does. Otherwise it is exp(x) from it, as suits a scale.
- Where the links are lines z = a + b·c in the criterion, t is the distance along them from the point
  nearest z = 0: c = −Σab/Σb² + t/sqrt(Σb²). If their slopes are free, t has heavy tails, so t = sinh(u).
  A shift is then counted in the unit that moves the line by 1, which stays finite as a slope grows.
- Ordered criteria are the middle one's u, and softplus gaps outward from it.
"""

import functools
import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy

from recmem_bayes.base.arrays import Floats
from recmem_bayes.core import links
from recmem_bayes.core.fisher import LikelihoodAt, SetGroup, set_groups
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.logspace import ARRAYS, Array, Backend
from recmem_bayes.core.parameters import Parameter
from recmem_bayes.core.strengths import Tails

_USUAL_SPAN = 3.0  # of a rating scale's categories along the z-ROC
_LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


class Placed(NamedTuple):
    """A point, and the log Jacobian of the way to it: a term per shared parameter, and the criteria's."""

    point: LikelihoodAt
    of_shared: dict[str, Array]
    of_criteria: Array

    @property
    def log_jacobian(self) -> Array:
        """log |∂parameters / ∂coordinates|."""
        return sum(self.of_shared.values()) + self.of_criteria


@dataclass(frozen=True, eq=False)
class UnconstrainingMap:
    """One coordinate for each of `likelihood.free`, in that order, along the first axis of arrays.

    Attributes:
        plain: Leave out the units and the sinh, which only tame the Jeffreys prior's tails. A shared
            parameter that no order restriction binds then depends on its own coordinate alone.
    """

    likelihood: Likelihood
    plain: bool = False

    @property
    def size(self) -> int:
        """The number of coordinates."""
        return len(self.likelihood.free)

    @property
    def set_sizes(self) -> list[int]:
        """The number of criteria in each set."""
        return [len(each.criteria) for each in self.likelihood.criterion_sets]

    @cached_property
    def labels(self) -> list[str]:
        """A name for each coordinate: its parameter's, or "c1..c2" for the gap between two criteria."""
        labels = [parameter.name for parameter in self.likelihood.shared]
        for each in self.likelihood.criterion_sets:
            gaps, middle = (
                ["..".join(pair) for pair in itertools.pairwise(each.criteria)],
                len(each.criteria) // 2,
            )
            labels += [*gaps[:middle], each.criteria[middle], *gaps[middle:]]
        return labels

    @cached_property
    def typical(self) -> Floats:
        """An ordinary person: middling probabilities, shifts near 1.3, scales of 1, spread criteria."""
        values = [float(self.link(parameter) == "softplus") for parameter in self.likelihood.shared]
        for size in self.set_sizes:
            gap = math.log(math.expm1(_USUAL_SPAN / (size + 1)))
            values += [0.0 if at == size // 2 else gap for at in range(size)]
        return np.array(values)

    @cached_property
    def start(self) -> Floats:
        """A point near `typical` with no two coordinates alike, since det I may vanish where they are."""
        return self.typical + 0.5 * np.sin(1 + 2.4 * np.arange(self.size))

    def link(self, parameter: Parameter) -> str:
        """How a shared parameter follows from its coordinate: "Phi", "softplus", "exp" or "linear"."""
        ends = math.isfinite(parameter.low) + (
            math.isfinite(parameter.high) or bool(parameter.upper_neighbours)
        )
        if ends == 1:
            return "softplus" if parameter.name in self.likelihood.shifts else "exp"
        return "Phi" if ends else "linear"

    def remoteness(self, x: Floats) -> Floats:
        """How far out each row of `x` lies, where 1 is as far as double precision can follow.

        When two links' slopes differ by a factor of e²², criteria keep six digits on the steeper one.
        """
        reach = [80 if self.link(parameter) == "exp" else 1e4 for parameter in self.likelihood.shared]
        furthest = np.abs(x[:, : len(reach)] / reach).max(axis=1, initial=0)
        for lines in self._lines.values():
            if any(slope.free_symbols for _, slope in lines):
                slopes = ARRAYS.evaluate([slope**2 for _, slope in lines], self.shared(x.T)[0])
                logs = np.broadcast_arrays(*map(ARRAYS.log, slopes))
                furthest = np.maximum(furthest, np.ptp(logs, axis=0) / 2 / 22)
        return furthest

    def place(self, x: Array, backend: Backend = ARRAYS) -> Placed:
        """The parameters at coordinates `x`, whose axes are (coordinate, …)."""
        shared, jacobians = self.shared(x, backend)
        if not self.likelihood.criterion_sets:
            return Placed(LikelihoodAt(self.likelihood, shared, None, backend), jacobians, 0.0)
        xp, total, parts, first = backend.xp, 0.0, [], len(shared)
        batch = [x.shape[axis] for axis in range(1, x.ndim)]
        for group in set_groups(self.likelihood):
            sets = len(group.trees)
            own = x[first : first + sets * group.size].reshape((sets, group.size, *batch))
            u, of_gaps = _positions(own, group.size, backend)
            criteria, of_curve = self.criteria(group, shared, u, backend)
            # Shorter sets are padded to the longest.
            padding = [criteria[:, -1:]] * (max(self.set_sizes) - group.size)
            parts.append(xp.concatenate([criteria, *padding], axis=1) if padding else criteria)
            total, first = total + of_gaps + of_curve.sum(axis=(0, 1)), first + sets * group.size
        return Placed(LikelihoodAt(self.likelihood, shared, xp.concatenate(parts), backend), jacobians, total)

    def values(self, x: Floats) -> dict[str, Floats]:
        """Each free parameter at coordinates `x`, whose axes here are (…, coordinate)."""
        with np.errstate(all="ignore"):
            return self.place(np.moveaxis(x, -1, 0)).point.named

    def shared(self, x: Array, backend: Backend = ARRAYS) -> tuple[dict[str, Array], dict[str, Array]]:
        """The shared parameters, and the log derivative of each by its own coordinate."""
        values: dict[str, Array] = {}
        jacobians: dict[str, Array] = {}
        for at, parameter in enumerate(self.likelihood.shared):
            tops = [values[name] for name in parameter.upper_neighbours]
            tops += [parameter.high] if math.isfinite(parameter.high) else []
            high = functools.reduce(backend.xp.minimum, tops) if tops else None
            values[parameter.name], jacobians[parameter.name] = _ranged(
                self.link(parameter), x[at], parameter.low, high, backend
            )
        for name, unit in zip(self._units, backend.evaluate(self._units.values(), values), strict=True):
            values[name] = values[name] * backend.plain(unit)
            jacobians[name] = jacobians[name] + backend.log(unit)
        return values, jacobians

    def criteria(
        self, group: SetGroup, shared: Mapping[str, Array], u: Array, backend: Backend = ARRAYS
    ) -> Array:
        """A group's criteria, and log |∂criterion/∂u|, at positions `u` that rise from lenient to strict."""
        xp, bias = backend.xp, self.likelihood.bias
        assert bias is not None
        u = -u if self.likelihood.lenient else u
        if math.isfinite(bias.low) or math.isfinite(bias.high):
            link = "Phi" if math.isfinite(bias.low) and math.isfinite(bias.high) else "exp"
            return _ranged(link, u, bias.low, bias.high if math.isfinite(bias.high) else None, backend)
        lines = self._lines[group.rates]
        heavy = not self.plain and (not lines or any(slope.free_symbols for _, slope in lines))
        t, jacobian = (xp.sinh(u), xp.log(xp.cosh(u))) if heavy else (u, xp.zeros_like(u))
        if not lines:
            return t, jacobian
        length = sympy.Add(*(slope**2 for _, slope in lines))
        nearest = -sympy.Add(*(intercept * slope for intercept, slope in lines)) / length
        centre, step = backend.evaluate([nearest, 1 / sympy.sqrt(length)], shared)
        return backend.plain(centre) + t * backend.plain(step), jacobian + backend.log(step)

    def of_positions(self, u: Floats) -> tuple[Floats, Floats]:
        """The coordinates of ordered positions (set, criterion, point), and log |∂u/∂coordinates|."""
        gaps, middle = np.diff(u, axis=1), u.shape[1] // 2
        slopes = np.log(-np.expm1(-gaps))
        x = np.insert(gaps + slopes, middle, u[:, middle], axis=1)
        return x.reshape(-1, u.shape[-1]), slopes.sum(axis=(0, 1))

    @cached_property
    def _lines(self) -> dict[tuple[Tails, ...], list[links.Line]]:
        """For each group's equations, the links that are lines in the bias."""
        return {group.rates: self.likelihood.lines(group.trees[0]) for group in set_groups(self.likelihood)}

    @property
    def _units(self) -> Mapping[str, sympy.Expr]:
        return {} if self.plain else self.likelihood.units


def _positions(x: Array, size: int, backend: Backend) -> tuple[Array, Array]:
    """Ordered positions from the middle one and the gaps, (set, criterion, …), and the log Jacobian."""
    if size == 1:
        return x, 0.0
    xp, middle, (row, column) = backend.xp, size // 2, np.indices((size, size))
    above, below = (middle < column) & (column <= row), (row <= column) & (column < middle)
    sums = (1.0 * (column == middle) + above - below).reshape((size, size) + (1,) * (x.ndim - 2))
    is_gap, gaps = sums[middle] == 0, backend.softplus(x)
    positions = (sums * xp.where(is_gap, gaps, x)[:, None]).sum(axis=2)
    return positions, xp.where(is_gap, x - gaps, 0).sum(axis=(0, 1))


def _ranged(link: str, x: Array, low: float, high: Array, backend: Backend) -> tuple[Array, Array]:
    """A value that rises with `x` from `low` to `high` (None if endless), and the log of its derivative."""
    xp = backend.xp
    if link == "linear":
        return x, xp.zeros_like(x)
    if link == "Phi":
        # Held just inside its range, where rounding would otherwise put it on an end.
        share = 1e-300 + (1 - 2.0**-52) * backend.phi(x)
        width = backend.array(high - low)
        return low + width * share, xp.log(width) - 0.5 * x**2 - _LOG_SQRT_2PI
    away = x if high is None else -x
    distance = backend.softplus(away) if link == "softplus" else xp.exp(away)
    return (
        low + distance if high is None else high - distance,
        away - distance if link == "softplus" else away,
    )
