"""A hierarchy's log density for the sampler, as a function of one vector.

The vector has a stretch for each population: its variables, then each of its members' scores.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize

from recmem_bayes.base.arrays import Floats, stream
from recmem_bayes.bayes.compile.sampler import row_points, sum_with_gradient
from recmem_bayes.bayes.hierarchy.approximation import Approximation, approximate
from recmem_bayes.bayes.hierarchy.model import MemberFunctions, member_functions
from recmem_bayes.bayes.hierarchy.structure import Hierarchy
from recmem_bayes.bayes.hierarchy.trial_sum import TrialSum, linked_people

_SEARCHES, _SEARCH_STEPS, _SEARCH_REACH = 3, 30, 6.0
_DIFFERENCE = 1e-4
_WALL = 1e15  # stands in for an infinite depth, from which the search could not step back
_LEAST_CURVATURE = 0.01  # a direction is stretched tenfold at most, since its curvature is only a guess


class Members(NamedTuple):
    """Draws of one population.

    Attributes:
        variables: Each of its own, (element, chain, draw).
        coordinates: Its members', (member, chain, draw, coordinate); and so are their `scores`.
        log_density: That of each member's scores under the population, (member, chain, draw).
    """

    variables: dict[str, Floats]
    coordinates: Floats
    scores: Floats
    log_density: Floats


class _Stretch(NamedTuple):
    """A population's functions, the data for each member, and its place in the vector."""

    functions: MemberFunctions
    approximation: Approximation
    rows: Floats
    common: slice
    scores: slice

    def points(self, x: Floats) -> Floats:
        return row_points(x[self.common], x[self.scores], len(self.rows))


class HierarchyDensity:
    """The log density of `hierarchical_model`, put together from compiled parts."""

    def __init__(self, hierarchy: Hierarchy) -> None:
        data, self.size, self._stretches = hierarchy.data, 0, list[_Stretch]()
        self._trials = TrialSum(hierarchy.trials, len(data)) if hierarchy.trials else None
        for population, own in zip(hierarchy.populations, approximate(hierarchy, self._trials), strict=True):
            functions = member_functions(population, hierarchy.likelihood, self._trials is None)
            shape = own.factor.shape[:2]
            last = np.zeros(shape) if self._trials else data.counts.reshape(len(data), -1)
            rows = np.column_stack([own.rows, np.full(shape[0], 1 / shape[0]), last])
            middle = self.size + sum(functions.sizes.values())
            common, scores = slice(self.size, middle), slice(middle, middle + shape[0] * shape[1])
            self._stretches.append(_Stretch(functions, own, rows, common, scores))
            self.size = scores.stop

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        """The log density and its gradient."""
        points = [stretch.points(x) for stretch in self._stretches]
        with np.errstate(all="ignore"):
            total, rows = self._of_trials(points) if self._trials else (0.0, [self._stretches[0].rows])
            gradients = list[Floats]()
            for stretch, own, data in zip(self._stretches, points, rows, strict=True):
                outputs = stretch.functions.density(own, data)
                value, gradient = sum_with_gradient(outputs, stretch.common.stop - stretch.common.start)
                total, gradients = total + value, [*gradients, gradient]
        return total, np.concatenate(gradients)

    def _of_trials(self, points: list[Floats]) -> tuple[float, list[Floats]]:
        """Each member's data with the trials' gradient, and what their densities lack of the trials' sum."""
        assert self._trials is not None
        values = [
            each.functions.values()(own, each.rows) for each, own in zip(self._stretches, points, strict=True)
        ]
        linked = linked_people(self._trials.model, values[0])
        loglik, gradient = self._trials(np.concatenate([linked, *values[1:]], axis=None))
        slopes = [gradient[: linked.size].reshape(linked.shape), gradient[linked.size :]]
        for at, link in enumerate(self._trials.model.links.values()):
            if link.is_curved:
                slopes[0][:, at] *= link.slope(linked[:, at])
        rows = [stretch.rows.copy() for stretch in self._stretches]
        for data, own, slope in zip(rows, values, slopes, strict=False):
            data[:, -own.shape[1] :] = slope.reshape(own.shape)
            loglik -= float(own.ravel() @ slope.ravel())
        return loglik, rows

    def members(self, points: Floats) -> list[Members]:
        """Each population at these points, (chain, draw, element)."""
        found, shape = [], points.shape[:2]
        for functions, approximation, rows, common, scores in self._stretches:
            z = np.moveaxis(points[..., scores].reshape(*shape, *approximation.factor.shape[:2]), 2, 0)
            x, log_density, size = np.empty(z.shape), np.empty(z.shape[:-1]), common.stop - common.start
            for at, row in enumerate(rows):
                outputs = functions.record(
                    np.concatenate([points[..., common], z[at]], axis=-1), row
                ).reshape(*shape, -1)
                x[at], log_density[at] = outputs[..., size:-1], outputs[..., -1]
            ends = np.cumsum(list(functions.sizes.values()))[:-1]
            variables = np.split(np.moveaxis(outputs[..., :size], -1, 0), ends)
            found.append(Members(dict(zip(functions.sizes, variables, strict=True)), x, z, log_density))
        return found

    def joint_directions(self) -> Floats:
        """An orthonormal basis of the moves that involve everybody: of each of the populations' variables,
        and of one coordinate of all members, as their trials would move it and as their population would."""
        blocks = []
        for _, approximation, _, common, _ in self._stretches:
            factor = approximation.factor
            moves = np.concatenate([factor, np.linalg.inv(factor).transpose(0, 2, 1)], axis=2)
            blocks += [np.eye(common.stop - common.start), linalg.orth(moves.reshape(-1, moves.shape[2]))]
        return linalg.block_diag(*blocks)


class Whitened:
    """A density about its highest point along its joint directions, with unit curvature along them.

    Raising all items and lowering all people changes no trial, so such moves are far wider than the others,
    and no scaling of single elements mends that. The map is linear, and so leaves the posterior as it is.
    """

    def __init__(self, density: HierarchyDensity) -> None:
        self._density, self._basis = density, density.joint_directions()
        count, noise = self._basis.shape[1], stream(0).standard_normal(density.size)
        self._scatter = noise - noise @ self._basis @ self._basis.T
        peak, scales = np.zeros(count), np.eye(count)
        for _ in range(_SEARCHES):
            peak = self._lowest(peak, scales)
            scales = self._scales(peak)
        self._origin, self._change = self._basis @ peak, (scales - np.eye(count)) @ self._basis.T

    def __call__(self, u: Floats) -> tuple[float, Floats]:
        """The log density at the point that `u` stands for, and its gradient by `u`."""
        value, gradient = self._density(self.points(u))
        return value, self._stretched(gradient)

    def points(self, u: Floats) -> Floats:
        """The density's own points, for vectors along the last axis."""
        return self._origin + self._stretched(u)

    def _stretched(self, u: Floats) -> Floats:
        return u + u @ self._basis @ self._change

    def _lowest(self, start: Floats, scales: Floats) -> Floats:
        """The lowest point that a search finds, in steps of these scales."""

        def depth(steps: Floats) -> tuple[float, Floats]:
            value, gradient = self._depth(start + scales @ steps)
            return value, scales @ gradient

        bounds, options = [(-_SEARCH_REACH, _SEARCH_REACH)] * len(start), {"maxiter": _SEARCH_STEPS}
        found = optimize.minimize(
            depth, 0 * start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )
        return start + scales @ found.x

    def _scales(self, at: Floats) -> Floats:
        """The inverse square root of the curvature."""
        slope, steps = self._depth(at)[1], _DIFFERENCE * np.eye(len(at))
        curvature = np.array([self._depth(at + step)[1] - slope for step in steps]) / _DIFFERENCE
        curvatures, axes = np.linalg.eigh((curvature + curvature.T) / 2)
        return (axes * np.maximum(np.abs(curvatures), _LEAST_CURVATURE) ** -0.5) @ axes.T

    def _depth(self, along: Floats) -> tuple[float, Floats]:
        """Minus the log density, averaged over two opposite scatters of the members, as in a draw."""
        values, gradients = zip(
            *(self._density(self._basis @ along + sign * self._scatter) for sign in (1, -1)), strict=True
        )
        value, gradient = float(np.mean(values)), np.mean(gradients, axis=0)
        if not np.isfinite(value + gradient.sum()):
            return _WALL, np.zeros(len(along))
        return -value, -gradient @ self._basis
