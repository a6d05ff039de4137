"""Weighted points whose density follows sqrt(det(information + ridge)), by importance sampling.

Without a ridge, the weights' mean is the integral in FIA. With one, the points are the NML sampler's
prior. Points come from a scrambled Sobol net, each piece under its own random digital shift, so that
pieces are independent and each is unbiased.
"""

import itertools
import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy import special

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.base.sobol import shifted_nets
from recmem_bayes.engine.kernels.state import EDGE
from recmem_bayes.engine.program import Evaluation, Metric, Program

_BINS = 64
_EDGES = np.linspace(0, 1, _BINS + 1)
_TILT_BINS = 16
_TILT_PRIOR = 25  # a bin's tilt is shrunk as if it also held this many points of average weight
_PILOTS = (512, 1024)
_RIDGE_PILOT = 16_384  # the least, where ridges make the weights uneven
_CAPPED = 0.0005  # the share of a pilot's weights that are cut down, so that no outlier sets a histogram
_RIDGE_SHARE = 0.25
_RIDGE_END = 1e-3  # this near a face, a ridge is too narrow for doubles and has next to no mass
_SLACK = 3e-5  # how far a criterion may miss its position
_FLOOR = 0.03  # the share of a histogram that is uniform
_ROC_END, _REACH_PER_CLASS = 0.02, 3.0  # a position, and how many times its bias each class may need
_FADING = 8  # the power


class Weighted(NamedTuple):
    """Points, the integrand's log at each, and that less the log density that they were drawn from."""

    x: Floats
    bias: Floats
    log_volume: Floats
    log_weights: Floats


@dataclass(frozen=True, eq=False)
class Integrand:
    """The volume sqrt(det(information + ridge)) in a metric, which NML's prior multiplies by two factors.

    Attributes:
        log_tilt: For each coordinate, the log of a step function.
        bias_limit: Beyond this, the integrand fades as a power of each bias coordinate.
    """

    program: Program
    metric: Metric
    log_tilt: Floats | None = None
    bias_limit: float = math.inf

    def log(self, there: Evaluation) -> Floats:
        """Its log at evaluated points."""
        total = there.log_volume + self.log_factor(np.arange(self.program.size), there.x)
        if self.bias_limit < math.inf:
            total -= _FADING * np.log(np.maximum(np.abs(there.bias) / self.bias_limit, 1)).sum(axis=1)
        return total

    def log_factor(self, axes: Ints, x: Floats) -> Floats | float:
        """The log of the tilt that these coordinates give, along the last axis of `x`."""
        return 0.0 if self.log_tilt is None else self.log_tilt[axes, _bins(x, _TILT_BINS)].sum(axis=-1)

    def tilted(self, x: Floats, weights: Floats) -> "Integrand":
        """This integrand, tilted towards the points with high `weights`.

        This is one round of iterative proportional fitting: parameter by parameter, each bin's share of the
        integrand becomes its share of the weights. A parameter has one tilt in all conditions.
        """
        alike: dict[object, list[int]] = {}
        for axis, parameter in enumerate(self.program.likelihood.shared, self.program.criteria):
            alike.setdefault(parameter.term.stem, []).append(axis)
        factors, weights = np.empty((self.program.size, _TILT_BINS)), weights / weights.mean()
        prior = _TILT_PRIOR * max(float(weights.var()), 1.0)
        for axes in (*alike.values(), *([axis] for axis in range(self.program.criteria))):
            bins = _bins(x[:, axes], _TILT_BINS)
            totals = np.bincount(bins.ravel(), np.repeat(weights, len(axes)), _TILT_BINS)
            factors[axes] = factor = (totals + prior) / (np.bincount(bins.ravel(), None, _TILT_BINS) + prior)
            weights /= factor[bins].prod(axis=1)
            weights /= weights.mean()
        return replace(self, log_tilt=np.log(factors) + (0 if self.log_tilt is None else self.log_tilt))


class Proposal(Protocol):
    """A density to draw from, and the integrand that it was fitted to."""

    @property
    def integrand(self) -> Integrand: ...

    def draw(self, size: int, random: np.random.Generator, nets: int = 1) -> Weighted:
        """Independent `nets` of `size` points, a power of 2."""

    def adapted(self, count: int, random: np.random.Generator, integrand: Integrand | None = None) -> Self:
        """One with more even weights, from a pilot of `count` points. It may be for another `integrand`."""


def warped(program: Program, x: Floats) -> Floats:
    """Points with their shared coordinates as a `Metric` has them."""
    return np.hstack([x[:, : program.criteria], np.arcsin(np.sqrt(x[:, program.criteria :])) * 2 / np.pi])


def unwarped(program: Program, x: Floats) -> Floats:
    """The reverse."""
    shared = np.clip(np.sin(x[:, program.criteria :] * np.pi / 2) ** 2, EDGE, 1 - EDGE)
    return np.hstack([x[:, : program.criteria], shared])


@dataclass(frozen=True, eq=False)
class Histograms:
    """A `Proposal` under which the coordinates are nearly independent.

    They are warped, which absorbs the integrand's poles at the faces. Shared coordinates and lone criteria
    have histograms of their own, whose bins have these `masses`. The gaps between a rating scale's criteria
    are Dirichlet(½).
    """

    integrand: Integrand
    masses: Floats

    @classmethod
    def fitted(cls, integrand: Integrand, random: np.random.Generator) -> Self:
        """Histograms adapted on a few thousand pilot draws."""
        program = integrand.program
        if integrand.metric.information_ridge and _partners(program) and not program.spreads.any():
            integrand = replace(integrand, bias_limit=_useful_bias(program))
        proposal = cls(integrand, np.full((len(_binned(program)), _BINS), 1 / _BINS))
        for count in _PILOTS + (4096,) * min(program.size // 8, 3):
            proposal = proposal.adapted(count, random)
        return proposal

    def draw(self, size: int, random: np.random.Generator, nets: int = 1) -> Weighted:
        """Independent `nets` of `size` points, a power of 2."""
        program, metric, count = self.integrand.program, self.integrand.metric, size * nets
        scales = [
            (first, n) for first, n in program.code.sets[["first_criterion", "criteria"]].tolist() if n > 1
        ]
        uniform = shifted_nets(program.size + len(scales), size, nets, random).reshape(-1, count)
        x, log_density, partners = np.empty((program.size, count)), np.zeros(count), _partners(program)
        for axis, masses, numbers in zip(_binned(program), self.masses, uniform, strict=False):
            x[axis], density = _coordinate(numbers, masses, x[partners.get(axis, [])])
            log_density += np.log(density)
        used = len(self.masses)
        for first, criteria in scales:
            gaps = special.ndtri(0.5 + uniform[used : used + criteria + 1] / 2) ** 2 + 1e-11
            gaps /= gaps.sum(axis=0)
            x[first : first + criteria], used = gaps[:-1].cumsum(axis=0), used + len(gaps)
            log_density += (
                math.lgamma(len(gaps) / 2) - (len(gaps) * math.log(math.pi) + np.log(gaps).sum(axis=0)) / 2
            )
        x = np.clip(x, EDGE, 1 - EDGE).T
        positions = x[:, : program.criteria]
        guess = 1.3 * np.log(positions / (1 - positions))
        there = program.evaluate(x, metric.trials, bias=guess, metric=metric, cells=False, slack=_SLACK)
        log_volume = self.integrand.log(there)
        return Weighted(there.x, there.bias, log_volume, log_volume - log_density)

    def adapted(self, count: int, random: np.random.Generator, integrand: Integrand | None = None) -> Self:
        """Histograms with more even weights: as in VEGAS, each bin's mass follows its root mean square."""
        own = replace(self, integrand=integrand or self.integrand)
        count = max(count, _RIDGE_PILOT) if _partners(own.integrand.program) else count
        points = own.draw(count, random)
        if not np.isfinite(points.log_weights.max()) or np.isfinite(points.log_weights).mean() < 2 * _CAPPED:
            return own
        cap = np.quantile(points.log_weights, 1 - _CAPPED, method="higher")
        squares = np.exp(2 * np.minimum(points.log_weights - cap, 0))
        bins = _bins(points.x[:, _binned(own.integrand.program)])
        found = np.array([np.bincount(column, squares, _BINS) for column in bins.T]).reshape(-1, _BINS)
        # Smoothing and a uniform floor keep pilot noise from starving a bin.
        blur = np.exp(-0.5 * (np.subtract.outer(_EDGES[1:], _EDGES[1:]) * count**0.25 * 5) ** 2)
        masses = np.sqrt((found * self.masses) @ (blur / blur.sum(axis=0)))
        return replace(own, masses=(1 - _FLOOR) * masses / masses.sum(axis=1, keepdims=True) + _FLOOR / _BINS)


def _binned(program: Program) -> list[int]:
    """The coordinates that have histograms."""
    return [*range(program.criteria, program.size), *np.flatnonzero(~program.in_scale).tolist()]


def _useful_bias(program: Program) -> float:
    """A bias beyond which NML's prior need not follow a ridge: see `_partners`.

    Classes that overlap out there give the same data as they do once they are clear of the lures.
    """
    ends = np.tile(program.middle, (2, 1))
    ends[:, : program.criteria] = [[_ROC_END], [1 - _ROC_END]]
    classes = 1 + max(map(len, _partners(program).values()))
    return _REACH_PER_CLASS * classes * float(np.abs(program.evaluate(ends).bias).max())


def _coordinate(uniform: Floats, masses: Floats, partners: Floats) -> tuple[Floats, Floats]:
    """A coordinate and its density: from its histogram, or at times close to one of its `partners`' rows.

    Offsets are ±U⁴/2 on a circle, so they cover every scale. An infinite density gives a point no weight.
    """
    count = len(partners)
    own = 1 - _RIDGE_SHARE if count else 1.0
    x = np.interp(uniform, own * np.append(0, masses.cumsum()), _EDGES)
    if not count:
        return x, _BINS * masses[_bins(x)]
    rows = np.flatnonzero(uniform > own)
    chosen, rest = np.divmod((uniform[rows] - own) / _RIDGE_SHARE * count, 1)
    x[rows] = (partners[chosen.astype(int), rows] + np.copysign((2 * rest - 1) ** 4 / 2, rest - 0.5)) % 1
    offsets = np.maximum(np.abs((x - partners + 0.5) % 1 - 0.5), 1e-16)
    density = own * _BINS * masses[_bins(x)] + _RIDGE_SHARE * ((2 * offsets) ** -0.75 / 4).mean(axis=0)
    blurred = (np.minimum(x, 1 - x) < _RIDGE_END) & (offsets.min(axis=0) < _RIDGE_END)
    return x, np.where(blurred, np.inf, density)


@lru_cache(maxsize=256)
def _partners(program: Program) -> dict[int, list[int]]:
    """For a shared coordinate, the earlier ones of the same unbounded parameter that share its criteria.

    Where two classes of items overlap far from the lures, the integrand has a ridge along mu[a] = mu[b].
    It narrows without limit, so independent coordinates would give weights of infinite variance.
    """
    applied, found = program.likelihood, dict[int, list[int]]()
    axes = {
        each.name: program.criteria + axis
        for axis, each in enumerate(applied.shared)
        if program.endless[axis].any()
    }
    for criterion_set, name in itertools.product(applied.criterion_sets, applied.model.shared):
        terms = {applied.term(name, tree) for tree in criterion_set.trees}
        group = [axis for free, axis in axes.items() if free in terms]
        found |= {axis: group[:at] for at, axis in enumerate(group) if at}
    return found


def _bins(x: Floats, count: int = _BINS) -> Ints:
    return np.clip((x * count).astype(int), 0, count - 1)
