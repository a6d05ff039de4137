"""Looking for the highest maximum of many data sets at once, by rounds of climbs."""

import math
import threading
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from recmem_bayes.base.arrays import Bools, Floats, Ints
from recmem_bayes.base.parallel import stop_if_abandoned
from recmem_bayes.engine.kernels import climb as kernel
from recmem_bayes.engine.kernels.climb import Aim, Climber, Starts, Summits
from recmem_bayes.engine.kernels.linear import Box
from recmem_bayes.engine.kernels.starts import take_starts
from recmem_bayes.engine.kernels.state import NONE, Chart
from recmem_bayes.engine.program import Metric, Program, as_rows
from recmem_bayes.engine.start_table import is_dense, score, start_table

TOLERANCE = 1e-7  # of the log-likelihood, for a fit that is reported
SAME_HEIGHT = 10  # heights within this many tolerances are one maximum
_COARSE = 500.0  # the number of trials at which the candidates' spacing costs about as much as noise does
_FURTHER_STARTS = 12  # for a poor fit
_WIDEST_ROUND = 8  # times the starts of all rounds before it
_FLAT = 0.1  # information so small that a coordinate's whole range hardly changes the fit
_MODE_TOLERANCE = 0.05


class Effort(NamedTuple):
    """How hard to search the table of starts.

    Attributes:
        starts: The most that a data set gets.
        radius: Their least distance from each other, and from the maxima found.
        margin: How far below the best candidate's score theirs may be, if the model fits perfectly.
        tolerance: The predicted gain at which a climb stops.
        on_faces: See `start_table`.
        poor: A G² above which a data set gets some further starts.
        at_once: Take all starts in one round. That takes more climbs, but is quicker for a few data sets.
        behind: How far below the best maximum so far a candidate's score may be. With lone criteria, a score
            is a log-likelihood.
    """

    starts: int
    radius: float
    margin: float
    tolerance: float
    on_faces: bool = False
    poor: float = math.inf
    at_once: bool = False
    behind: float = math.inf

    @classmethod
    def thorough(cls, compiled: Program, helped: bool) -> "Effort":
        """For fits that count one by one. They are `helped` if other fits can supply further starts."""
        shared = len(compiled.code.shared)
        if not is_dense(compiled):
            return cls(min(shared + 4, 16), 0.2, math.inf, TOLERANCE)
        if compiled.has_corners:  # each way of sharing the points among the limbs is a maximum
            return cls(20 * max(shared, 1), 0.04, math.inf, TOLERANCE)
        if shared > 1 and not helped:
            return cls(5 * shared, 0.12, 5.0, TOLERANCE)
        return cls(6, 0.14, 4.0, TOLERANCE) if shared == 2 else cls(max(2 * shared, 1), 0.25, 4.0, TOLERANCE)

    @classmethod
    def quick(cls, compiled: Program) -> "Effort":
        """For the fits inside an average, where a rare small miss does no harm."""
        if is_dense(compiled):
            return cls(2, 0.1 if compiled.has_corners else 0.25, 0.0, 2e-3)
        return cls(2 + len(compiled.code.shared) // 8, 0.25, math.inf, 1e-3)

    @classmethod
    def on_own_data(cls, compiled: Program) -> "Effort":
        """The same for data that the model generated, where a poor fit is most likely a missed maximum."""
        return cls.quick(compiled)._replace(poor=unusual_g2(compiled))


class Maxima(NamedTuple):
    """For each data set: the best point, its criteria's bias coordinates, and its log-likelihood."""

    x: Floats
    bias: Floats
    loglik: Floats
    converged: Bools


class Search:
    """The best points found so far for counts with the axes (data set, tree, category).

    Args:
        springs: For each data set, the place, anchor and stiffness of `kernels.objective.add_spring`.
    """

    def __init__(
        self, compiled: Program, counts: ArrayLike, tolerance: float, springs: Floats | None = None
    ) -> None:
        shaped = np.ascontiguousarray(counts, dtype=float)
        self.compiled, self.tolerance, self.springs = compiled, tolerance, springs
        self.counts, self.trials = as_rows(shaped, len(compiled.code.cells)), shaped.sum(axis=2)
        self.saturated = saturated_loglik(shaped)
        self.rows = np.arange(len(shaped))
        self.x, self.bias = (
            np.full((len(shaped), compiled.size), 0.5),
            np.zeros((len(shaped), compiled.criteria)),
        )
        self.height = np.full(len(shaped), -np.inf)
        self._confirmed = self.height.copy()  # the highest climb that converged

    @property
    def perfect(self) -> Bools:
        """Where no model could fit better."""
        return self.height > self.saturated - SAME_HEIGHT * self.tolerance

    @property
    def maxima(self) -> Maxima:
        """What has been found."""
        converged = self.perfect | (self._confirmed > self.height - SAME_HEIGHT * self.tolerance)
        return Maxima(self.x, self.bias, self.height, converged)

    def keep(self, rows: Ints, found: Maxima) -> Bools:
        """Take the points that are higher than their data sets' best. Returns which are new maxima."""
        before = self.height[rows]
        np.fmax.at(self.height, rows, found.loglik)
        np.fmax.at(self._confirmed, rows[found.converged], found.loglik[found.converged])
        best = (found.loglik == self.height[rows]) & (found.loglik > before)
        self.x[rows[best]], self.bias[rows[best]] = found.x[best], found.bias[best]
        return best & (found.loglik > before + SAME_HEIGHT * self.tolerance)

    def climb(
        self, rows: Ints, x: Floats, bias: Floats, *, from_rates: bool = False
    ) -> tuple[Summits, Bools]:
        """Climb from a start for each of `rows`. Returns the summits, and which of them are new maxima.

        Args:
            from_rates: Whether criteria are given as the mean rates above them.
        """
        aim = Aim(self.tolerance, springs=self.springs is not None)
        summits = self._run(aim, rows, x, bias, from_rates)
        news = self.keep(rows, _as_maxima(summits))
        if self.compiled.has_corners:
            self._follow_creases(rows, summits.x, summits.bias)
        return summits, news

    def _follow_creases(self, rows: Ints, x: Floats, bias: Floats) -> None:
        """Climb on from points that may have stalled with a criterion on a corner of the ROC."""
        n, aim = (
            self.compiled.criteria,
            Aim(self.tolerance, Chart(by_bias=True), springs=self.springs is not None),
        )
        found = _as_maxima(self._run(aim, rows, np.hstack([special.expit(bias), x[:, n:]]), bias))
        self.keep(rows, found._replace(x=self.compiled.at(found.x, found.bias).x))

    def modes(self, rows: Ints, x: Floats, bias: Floats, metric: Metric) -> Summits:
        """Climb to a rough mode of each posterior, in a sampler's coordinates. Nothing is kept."""
        aim = Aim(_MODE_TOLERANCE, Chart(metric.sqrt_warp), barrier=True)
        return self._run(aim, rows, x, bias, metric=metric)

    def _run(
        self,
        aim: Aim,
        rows: Ints,
        x: Floats,
        bias: Floats,
        from_rates: bool = False,
        metric: Metric | None = None,
    ) -> Summits:
        stop_if_abandoned()
        compiled, count = self.compiled, len(rows)
        notes = np.zeros((count, kernel.NOTES + compiled.size))
        notes[:, kernel.NOTES :] = self.x[rows]
        notes[:, kernel.RIVAL] = -np.inf if aim.barrier or aim.chart.by_bias else self.height[rows]
        notes[:, kernel.FROM_RATES] = from_rates
        if self.springs is not None:
            notes[:, kernel.SPRING_PLACE : kernel.NOTES] = self.springs[rows]
        size, n = compiled.size, compiled.criteria
        widths = size, n, kernel.OUTCOMES, size, size**2 * aim.barrier, n * (size - n + 1) * aim.barrier
        summits = Summits._make(np.empty((count, width)) for width in widths)
        space = compiled.point(metric), *_climber(compiled, threading.get_ident())
        starts = Starts(rows, np.ascontiguousarray(x), np.ascontiguousarray(bias), notes)
        kernel.climb(compiled.code, space, self.counts, self.trials, aim, starts, summits)
        return summits


class Explorer:
    """Hands a search its starts from the table, best first, and never two near the same maximum."""

    def __init__(self, search: Search, effort: Effort, rows: Ints | None = None) -> None:
        self.search, self.effort = search, effort
        self.rows = search.rows if rows is None else rows
        self.table = start_table(search.compiled, effort.on_faces)
        trials = search.trials[self.rows]
        self.scoring = score(search.compiled, self.table, search.counts[self.rows], trials)
        best = self.scoring.scores.max(axis=(1, 2))
        self._floor = best - effort.margin * (1 + trials.sum(axis=1) / _COARSE)
        self._visited = np.empty(0, dtype=np.int64), np.empty((0, search.compiled.size))

    def take(self, which: Ints) -> tuple[Ints, Floats, Floats]:
        """A start for each of `which`, numbers among `self.rows`, less those that have no candidate left."""
        search, taken = self.search, which.copy()
        x, bias = (
            np.empty((len(which), search.compiled.size)),
            np.empty((len(which), search.compiled.criteria)),
        )
        height = search.height[self.rows]
        floor = np.fmax(self._floor - (search.saturated[self.rows] - height), height - self.effort.behind)
        take_starts(
            search.compiled.code,
            self.table,
            self.scoring,
            self.effort.radius,
            self._visited,
            floor,
            taken,
            x,
            bias,
        )
        found = taken != NONE
        return taken[found], x[found], bias[found]

    def run(self, first: tuple[Ints, Floats, Floats] | None = None) -> None:
        """Climb from the best candidates, or from the `first` starts and then from the candidates.

        The first round gives the others a height to beat. They grow fast, so that a long search takes few.
        """
        search, effort = self.search, self.effort
        made = effort.starts if effort.at_once else 1
        which, x, bias = first or self.take(np.repeat(np.arange(len(self.rows)), made))
        from_table = len(which)
        while len(which):
            summits, news = search.climb(self.rows[which], x, bias)
            self._visited, news[from_table:] = (which, summits.x), False
            imperfect = ~search.perfect[self.rows]
            flat, moved = _off_plateaus(search.compiled, summits, np.flatnonzero(news & imperfect[which]))
            going, limit = np.unique(which[:from_table]), effort.starts
            if made >= effort.starts:
                poor = 2 * (search.saturated - search.height)[self.rows[going]] > effort.poor
                going, limit = going[poor], effort.starts + _FURTHER_STARTS
            width = max(min(_WIDEST_ROUND * made, limit - made), 0)
            fresh = self.take(np.repeat(going[imperfect[going]], width))
            made, from_table = made + width, len(fresh[0])
            which = np.concatenate([fresh[0], which[flat]])
            x, bias = np.vstack([fresh[1], moved]), np.vstack([fresh[2], summits.bias[flat]])


def explore(compiled: Program, counts: ArrayLike, effort: Effort) -> Maxima:
    """The best maxima that climbs from the table of starts reach."""
    search = Search(compiled, counts, effort.tolerance)
    Explorer(search, effort).run()
    return search.maxima


def saturated_loglik(counts: Floats | Ints) -> Floats:
    """Σ count · ln(count / trials): the most that any model can reach."""
    shares = counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1)
    return special.xlogy(counts, shares).sum(axis=(-2, -1))


def unusual_g2(compiled: Program) -> float:
    """The G² above which data from the model itself seldom lie."""
    layout = compiled.likelihood.layout
    df = max(int(layout.cells.sum()) - len(layout.trees) - compiled.size, 0)
    return df + 3 * math.sqrt(2 * df + 1)


def _as_maxima(summits: Summits) -> Maxima:
    return Maxima(
        summits.x, summits.bias, summits.outcome[:, kernel.HEIGHT], summits.outcome[:, kernel.CONVERGED] > 0
    )


def _off_plateaus(compiled: Program, summits: Summits, chosen: Ints) -> tuple[Ints, Floats]:
    """Those `chosen` summits at which some shared coordinate has no effect, and points where it has one.

    No slope shows the way off such a plateau, although there may be higher ground next to it.
    """
    n, low, high = (
        compiled.criteria,
        compiled.code.shared["flat_low"] > 0,
        compiled.code.shared["flat_high"] > 0,
    )
    shared, curvature = summits.x[chosen, n:], summits.curvature[chosen, n:]
    stuck = ((curvature < _FLAT) | low & (shared < 0.1) | high & (shared > 0.9)).any(axis=1)
    moved, shared, curvature = summits.x[chosen[stuck]], shared[stuck], curvature[stuck]
    if len(moved):
        across = np.where(curvature < _FLAT, np.where(shared < 0.35, 0.7, 0.05), shared)
        back = np.where(curvature < 30 * _FLAT, 0.7, 0.9 * shared)
        moved[:, n:] = np.clip(np.where(high & (shared > 0.7), back, across), 0.03, 0.97)
    return chosen[stuck], moved


@lru_cache(maxsize=256)
def _climber(compiled: Program, thread: int) -> tuple[Climber, Box]:
    return kernel.new_climber(compiled.size, compiled.criteria)
