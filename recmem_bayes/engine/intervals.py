"""Profile-likelihood intervals.

A spring that pulls one parameter towards a value turns the ordinary search into a profile: wherever it
comes to rest, the other parameters are at their best, and the spring's force is the profile's slope.
Newton's method on the signed root of the deviance then finds each limit, within a bracket (compare Venzon
and Moolgavkar, 1988). The inner end of the bracket is always a point that fits well enough, so an interval
reaches a bound only if such a point lies on it.
"""

import numpy as np
from scipy import special

from recmem_bayes.base.arrays import Bools, Floats, Ints
from recmem_bayes.core.numeric import evaluate
from recmem_bayes.engine.coordinates import BIAS
from recmem_bayes.engine.kernels.climb import HEIGHT
from recmem_bayes.engine.program import Program
from recmem_bayes.engine.search import Effort, Explorer, Maxima, Search
from recmem_bayes.engine.start_table import is_dense
from recmem_bayes.engine.structure import blocks

_ENDLESS = 10.0  # asinh of a value that counts as infinite
_AT_BOUND = 1e-7  # the distance from a bound, or from an end of the ROC, that counts as none
_ROUNDS = 60
_CLOSE = 0.002  # in the root of the deviance
_FIRST_STRIDE = 0.2
_NARROW = 1e-4  # a bracket that is this share of the way from the estimate has met a jump in the profile
_STIFFNESS = 10.0  # a spring is this much stiffer than the profile would be if the limit lay at its aim
_STIFFER = 4.0  # and this much more each time that it has proved too weak
_BISECT_EVERY = 5  # rounds
_TOLERANCE = 1e-5
_PEAKS = Effort(starts=8, radius=0.12, margin=8.0, tolerance=1e-4)
_ANYWHERE = Effort(starts=4, radius=0.2, margin=100.0, tolerance=_TOLERANCE)


def profile_limits(
    compiled: Program, counts: Ints, fitted: Maxima, level: float, axes: Ints | None = None
) -> Floats:
    """Limits with the axes (data set, coordinate, side), at a drop of χ²(1)/2 in the log-likelihood.

    Where the values that fit well enough form several islands, the limits span them all. Given `axes`,
    only those coordinates get limits, and the others NaN.
    """
    limits, goal = np.full((len(counts), compiled.size, 2), np.nan), special.ndtri(0.5 + level / 2)
    for block in blocks(compiled):
        own, n = block.program, block.program.criteria
        wanted = np.arange(own.size) if axes is None else np.flatnonzero(np.isin(block.axes, axes))
        if not len(wanted):
            continue
        bounds = np.array([(-np.inf, np.inf)] * n + [(each.low, each.high) for each in own.likelihood.shared])
        found = _Limits(own, block.counts(counts), block.maxima(fitted, counts), wanted, bounds, goal).find()
        found = np.where(np.isinf(found), bounds[wanted], np.sinh(found))
        found[:, wanted < n] = np.sort(
            evaluate(own.coordinates.bias, {BIAS.name: found[:, wanted < n]}), axis=2
        )
        limits[:, block.axes[wanted]] = found
    return limits


class _Limits:
    """A row for each limit. Distances are in asinh of the parameter, signed so that they grow outwards.

    Attributes:
        inside: The farthest distance that is known to fit well enough. `x` and `bias` are the point there.
        outside: The nearest one beyond it that did not.
    """

    def __init__(
        self,
        compiled: Program,
        counts: Floats | Ints,
        fitted: Maxima,
        axes: Ints,
        bounds: Floats,
        goal: float,
    ) -> None:
        self.compiled, self.counts, self.goal = compiled, counts, goal
        # A corner gives a peak for each way of sharing the points between the ROC's limbs.
        self.has_few_peaks = is_dense(compiled) and not compiled.has_corners
        self.person, which, side = np.indices((len(counts), len(axes), 2)).reshape(3, -1)
        self.axis = axes[which]
        self.sign, self.peak = 2.0 * side - 1, fitted.loglik[self.person]
        self.bound = self.sign * np.clip(np.arcsinh(bounds[self.axis, side]), -_ENDLESS, _ENDLESS)
        self.x, self.bias = fitted.x[self.person], fitted.bias[self.person]
        self.inside, self.outside = np.full((2, len(side)), [[-np.inf], [np.inf]])
        self.stiffness = np.full(len(side), _STIFFNESS)
        self.centre = self._extend(np.arange(len(side)), self.x, self.bias)

    def find(self) -> Floats:
        """asinh of each limit, or infinity where it is the parameter's bound."""
        self._visit_other_peaks()
        aim, force = self.inside + _FIRST_STRIDE, np.zeros(len(self.inside))
        answer, checking = np.full(len(aim), np.nan), np.zeros(len(aim), dtype=bool)
        for turn in range(_ROUNDS):
            answer[self.inside >= self.bound - _AT_BOUND] = np.inf
            if not len(rows := np.flatnonzero(np.isnan(answer))):
                break
            here, root, slope = self._try(rows, aim[rows], force[rows], checking[rows])
            low, high = self.inside[rows], self.outside[rows]
            close = (np.abs(root - self.goal) < _CLOSE) & (here >= low)
            with np.errstate(divide="ignore", invalid="ignore"):
                newton = here + (self.goal - root) / slope
            farthest = np.minimum(high, low + 2 * (low - self.centre[rows]) + _FIRST_STRIDE)
            trusted = (newton > low) & (newton < farthest) & (turn % _BISECT_EVERY != _BISECT_EVERY - 1)
            halfway = np.where(np.isinf(high), farthest, (low + high) / 2)
            # On a plateau at the goal's height, a point that is close to the goal says little.
            close &= np.abs(newton - here) < 0.05 * (here - self.centre[rows])
            aim[rows] = np.where(trusted | close, newton, halfway)
            force[rows] = np.where(trusted | close, self.goal * slope, 0.0)
            settled = close | (high - low < _NARROW * np.minimum(low - self.centre[rows], 1) + 1e-8)
            answer[rows] = np.where(settled & checking[rows], aim[rows], np.nan)
            checking[rows] = settled
        limits = np.where(np.isnan(answer), self.inside, answer)
        return (self.sign * limits).reshape(len(self.counts), -1, 2)

    def _visit_other_peaks(self) -> None:
        """Start from the farthest local maximum that fits well enough. Every island has one."""
        search, each = (
            Search(self.compiled, self.counts, _PEAKS.tolerance),
            len(self.axis) // len(self.counts),
        )
        effort = _PEAKS if self.has_few_peaks else _PEAKS._replace(starts=32, margin=np.inf)
        people, x, bias = Explorer(search, effort).take(np.repeat(search.rows, effort.starts))
        peaks, _ = search.climb(people, x, bias)
        good = np.flatnonzero(2 * (self.peak[each * people] - peaks.outcome[:, HEIGHT]) < self.goal**2)
        rows = (each * people[good, None] + np.arange(each)).ravel()
        self._extend(rows, np.repeat(peaks.x[good], each, axis=0), np.repeat(peaks.bias[good], each, axis=0))

    def _distance(self, rows: Ints, x: Floats, bias: Floats) -> Floats:
        """That of each row's parameter. A criterion at an end of its ROC is as far as it can go."""
        n, sign, own = self.compiled.criteria, self.sign[rows], (np.arange(len(rows)), self.axis[rows])
        shared = self.compiled.coordinates.values(x[:, n:])
        table = np.column_stack([bias, *(shared[name] for name in self.compiled.names[n:])])
        at_end = (self.axis[rows] < n) & (np.abs(x[own] - (sign > 0)) < _AT_BOUND / 10)
        return np.where(at_end, _ENDLESS, np.clip(sign * np.arcsinh(table[own]), -_ENDLESS, _ENDLESS))

    def _extend(self, rows: Ints, x: Floats, bias: Floats) -> Floats:
        """Take note of points that fit well enough, and return their distances."""
        here = self._distance(rows, x, bias)
        np.fmax.at(self.inside, rows, here)
        farthest = here == self.inside[rows]
        self.x[rows[farthest]], self.bias[rows[farthest]] = x[farthest], bias[farthest]
        return here

    def _try(self, rows: Ints, aim: Floats, force: Floats, widely: Bools) -> tuple[Floats, Floats, Floats]:
        """Pull towards `aim` against this expected `force`, and narrow the brackets by the result.

        Returns where each row came to rest, the root of the deviance there, and that root's slope.
        """
        aim = np.minimum(aim, self.bound[rows])
        width = np.minimum(np.minimum(aim - self.centre[rows], 4 * (self.outside - self.inside)[rows]), 2.0)
        stiffness = self.stiffness[rows] * self.goal**2 / np.maximum(width, 1e-5) ** 2
        anchor = aim + force / stiffness + 0.05 * width * (aim == self.bound[rows])
        springs = np.column_stack([self.axis[rows], self.sign[rows] * anchor, stiffness])
        counts = self.counts[self.person[rows]]
        search = Search(self.compiled, counts, _TOLERANCE, springs)
        search.climb(search.rows, self.compiled.by_bias(self.x[rows]), self.bias[rows])
        if widely.any():
            Explorer(
                search,
                _ANYWHERE
                if self.has_few_peaks
                else _ANYWHERE._replace(starts=32 if self.compiled.has_corners else 8, margin=np.inf),
                np.flatnonzero(widely),
            ).run()
        loglik = self.compiled.at(search.x, search.bias, search.trials, counts).loglik
        root = np.sqrt(2 * np.maximum(self.peak[rows] - loglik, 0))
        here, within = self._distance(rows, search.x, search.bias), root < self.goal
        # A profile that turns steep holds the point back from its aim.
        held_back = (
            within & (aim - here > 0.3 * np.abs(aim - self.inside[rows])) & (root < self.goal - _CLOSE)
        )
        self.stiffness[rows[held_back]] *= _STIFFER
        self._extend(rows[within], search.x[within], search.bias[within])
        # What had seemed to be outside may have been a minor peak, which this point has now beaten.
        beaten = within & (
            (here >= self.outside[rows])
            | widely & (root < self.goal - 10 * _CLOSE) & (here >= aim - 0.01 * width)
        )
        beyond = ~within & (here > self.inside[rows])
        self.outside[rows] = np.where(
            beaten, np.inf, np.fmin(self.outside[rows], np.where(beyond, here, np.inf))
        )
        return here, root, stiffness * (anchor - here) / np.maximum(root, 1e-3)
