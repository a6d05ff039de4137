"""Weighted points whose density follows sqrt(det(information + ridge)), by importance sampling.

Without a ridge, the weights' mean is the integral in FIA. With one, the points are the NML sampler's
prior. Points come from a scrambled Sobol net, each piece under its own random digital shift, so that
pieces are independent and each is unbiased.
"""

import itertools
import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from recmem_bayes.base.arrays import Floats, Ints, stream
from recmem_bayes.engine.kernels.state import EDGE
from recmem_bayes.engine.program import Evaluation, Metric, Program

_BITS = 30
_BINS = 64
_EDGES = np.linspace(0, 1, _BINS + 1)
_TILT_BINS = 16
_TILT_PRIOR = 40  # a bin's tilt is shrunk as if it also held this many points of average weight
_PILOTS = (512, 1024)
_RATING_WARP = 0.3  # between ordered criteria, the integrand is simplest in the rates themselves
_RIDGE_SHARE = 0.25
_RIDGE_END = 1e-3  # this near a face, a ridge is too narrow for doubles and has next to no mass
_SLACK = 3e-5  # how far a criterion may miss its position
_PILOT_STREAM = 1


class Weighted(NamedTuple):
    """Points, the integrand's log at each, and that less the log density that they were drawn from."""

    x: Floats
    bias: Floats
    log_volume: Floats
    log_weights: Floats


def warped(program: Program, x: Floats) -> Floats:
    """Points with their shared coordinates as a `Metric` has them."""
    return np.hstack([x[:, : program.criteria], np.arcsin(np.sqrt(x[:, program.criteria :])) * 2 / np.pi])


def unwarped(program: Program, x: Floats) -> Floats:
    """The reverse."""
    shared = np.clip(np.sin(x[:, program.criteria :] * np.pi / 2) ** 2, EDGE, 1 - EDGE)
    return np.hstack([x[:, : program.criteria], shared])


@dataclass(frozen=True, eq=False)
class Proposal:
    """A density over the unit cube, and the integrand that it was fitted to.

    The coordinates are warped, which absorbs the integrand's poles at the faces. Shared coordinates and
    lone criteria have histograms of their own, whose bins have these `masses`. The gaps between a rating
    scale's criteria are Dirichlet(½).

    Attributes:
        log_tilt: For each coordinate, the log of a step function that the integrand is multiplied by.
    """

    program: Program
    metric: Metric
    masses: Floats
    log_tilt: Floats | None = None

    def log_integrand(self, there: Evaluation) -> Floats:
        """The log of the volume at evaluated points, times the tilt."""
        if self.log_tilt is None:
            return there.log_volume
        return there.log_volume + self.log_tilt[np.arange(self.program.size), _bins(there.x, _TILT_BINS)].sum(
            axis=1
        )

    def tilted(self, x: Floats, weights: Floats) -> "Proposal":
        """A proposal for an integrand that has been tilted towards the points with high `weights`.

        This is one round of iterative proportional fitting: coordinate by coordinate, each bin's share of
        the integrand becomes its share of the weights.
        """
        factors, weights = np.empty((self.program.size, _TILT_BINS)), weights.copy()
        for axis, bins in reversed(list(enumerate(_bins(x, _TILT_BINS).T))):
            weights /= weights.mean()
            totals, counts = (np.bincount(bins, each, _TILT_BINS) + _TILT_PRIOR for each in (weights, None))
            factors[axis] = totals / counts
            weights /= factors[axis, bins]
        log_tilt = np.log(factors) + (0 if self.log_tilt is None else self.log_tilt)
        masses = self.masses * np.repeat(factors[_binned(self.program)], _BINS // _TILT_BINS, axis=1)
        return replace(self, log_tilt=log_tilt, masses=masses / masses.sum(axis=1, keepdims=True))

    def draw(self, size: int, random: np.random.Generator, nets: int = 1) -> Weighted:
        """Independent `nets` of `size` points, a power of 2."""
        program, count = self.program, size * nets
        scales = [
            (first, n) for first, n in program.code.sets[["first_criterion", "criteria"]].tolist() if n > 1
        ]
        net = _net(program.size + len(scales), size)
        shifts = random.integers(2**_BITS, size=(len(net), nets, 1), dtype=np.uint32)
        uniform = ((net[:, None] ^ shifts).reshape(-1, count) + 0.5) / 2**_BITS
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
        there = program.evaluate(
            x, self.metric.trials, bias=guess, metric=self.metric, cells=False, slack=_SLACK
        )
        log_volume = self.log_integrand(there)
        return Weighted(there.x, there.bias, log_volume, log_volume - log_density)

    def adapted(self, count: int, random: np.random.Generator) -> "Proposal":
        """A proposal with more even weights: as in VEGAS, each bin's mass follows its root mean square."""
        points = self.draw(count, random)
        if not np.isfinite(points.log_weights.max()):
            return self
        squares = np.exp(2 * (points.log_weights - points.log_weights.max()))
        bins = _bins(points.x[:, _binned(self.program)])
        found = np.array([np.bincount(column, squares, _BINS) for column in bins.T]).reshape(-1, _BINS)
        # Smoothing and a uniform floor keep pilot noise from starving a bin.
        blur = np.exp(-0.5 * (np.subtract.outer(_EDGES[1:], _EDGES[1:]) * count**0.25 * 5) ** 2)
        masses = np.sqrt((found * self.masses) @ (blur / blur.sum(axis=0)))
        return replace(self, masses=0.97 * masses / masses.sum(axis=1, keepdims=True) + 0.03 / _BINS)


def fitted_proposal(program: Program, trials: Floats, information_ridge: float, seed: int) -> Proposal:
    """A proposal adapted on a few thousand pilot draws."""
    metric = Metric(_RATING_WARP if program.in_scale.any() else 1.0, trials, information_ridge)
    proposal = Proposal(program, metric, np.full((len(_binned(program)), _BINS), 1 / _BINS))
    pilots = _PILOTS + (2048,) * (program.size // 8) + (16_384,) * bool(_partners(program))
    for number, count in enumerate(pilots):
        proposal = proposal.adapted(count, program.stream(seed, _PILOT_STREAM, number))
    return proposal


def _binned(program: Program) -> list[int]:
    """The coordinates that have histograms."""
    return [*range(program.criteria, program.size), *np.flatnonzero(~program.in_scale).tolist()]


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
    for chain, name in itertools.product(applied.criterion_sets, applied.model.shared):
        terms = {applied.term(name, tree) for tree in chain.trees}
        group = [axis for free, axis in axes.items() if free in terms]
        found |= {axis: group[:at] for at, axis in enumerate(group) if at}
    return found


def _bins(x: Floats, count: int = _BINS) -> Ints:
    return np.clip((x * count).astype(int), 0, count - 1)


@lru_cache(maxsize=32)
def _net(dimensions: int, count: int) -> NDArray[np.uint32]:
    """A Sobol net with the axes (dimension, point)."""
    from scipy.stats import qmc  # slow to import, and not needed when every penalty is stored

    points = qmc.Sobol(dimensions, bits=_BITS, rng=stream(0)).random(count)
    return (points.T * 2**_BITS).astype(np.uint32, order="C")
