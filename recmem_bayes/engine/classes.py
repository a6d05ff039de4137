"""A proposal for many classes of items that are judged on the same criteria.

The volume is then close to a product with a factor for each class, which depends on that class's own
parameters and on the hub: the criteria, and the parameters that classes share. So the hub is drawn first.
A grid then maps one class's factor at that hub, and each class is drawn from that map. The whole's exact
volume gives the weight, so a poor map costs variance and never bias, and the cost grows with the classes
no faster than that of one evaluation does.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.engine.kernels.state import EDGE
from recmem_bayes.engine.montecarlo import log_mean, resample
from recmem_bayes.engine.program import Program
from recmem_bayes.engine.structure import ItemClass, Part, item_classes, part
from recmem_bayes.engine.volume import Integrand, Weighted

_LEAST_COORDINATES = 5  # that are shared; with fewer, independent histograms do better
_GRID = {1: 64, 2: 12, 3: 6}  # a grid's bins along each axis, by its axes
_ZOOMS = 2  # how often a grid is redrawn around its own mass, where that can be narrow
_SPARE_EDGES = 0.15  # the share of a grid's bins that ignore where its mass is
_SPARE_MASS = 0.01  # the share of the draws that ignore the map
_INSIDE = 1e-5  # how far from a face of the cube the map is read
_PER_HUB = 8  # points that share a hub and its map
_MEANS, _SPREADS = (-0.7, 1.7), (0.03, 3.0)  # where a class's mostly lie, in widths of the criteria
_CANDIDATES = 16  # for each class and hub
_NEVER = -1e4  # the log of no volume
_DEGREES = 6  # of freedom, for the hub's t distribution
_PILOT_HUBS = (128, 128, 128, 256, 256, 512)
_LEAST_EFFECTIVE = 0.15  # a pilot's weights are tempered until this share of its hubs counts
_BIAS_QUANTILE = 0.995
_MIDDLE_PER_WIDTH = 0.25  # the wider a set of criteria, the farther its middle can lie from the items


def suits_classes(program: Program) -> bool:
    """Whether `Classes` is the better proposal."""
    sizes = [len(each.own) for each in item_classes(program)]
    return len(sizes) > 2 and len(program.code.shared) >= _LEAST_COORDINATES and max(sizes) in _GRID


class _Alike(NamedTuple):
    """Classes with the same equations, and so with one map: the first one's part, and its own coordinates."""

    classes: list[ItemClass]
    part: Part
    own: Ints


class _Hubs(NamedTuple):
    """Draws of the hub: as the t distribution has them, and as biases and the whole's coordinates.

    Attributes:
        shares: For each rating scale, the gaps between its criteria as shares of their sum.
    """

    z: Floats
    shares: list[Floats]
    bias: Floats
    x: Floats
    log_density: Floats


@dataclass(frozen=True, eq=False)
class Classes:
    """A `volume.Proposal`.

    The hub has a multivariate t distribution over asinh of each criterion set's middle, the log of its width,
    and the logits of the shared coordinates. A Dirichlet distribution shares out that width.

    Attributes:
        root: The Cholesky factor of the t distribution's scale.
        evenness: The parameter of the Dirichlet distribution for half of the draws; the others have ½.
        edges: For each group of like classes, where its grid starts out, (axis, edge).
    """

    integrand: Integrand
    mean: Floats
    root: Floats
    evenness: float
    edges: list[Floats]

    @classmethod
    def fitted(cls, integrand: Integrand, random: np.random.Generator) -> Self:
        """The proposal after some rounds of adaptation."""
        program = integrand.program
        widths = [len(group.own) for group in _alike(program)]
        size = len(_hub_axes(program)) + int(np.minimum(program.code.sets["criteria"], 2).sum())
        edges = [np.tile(np.linspace(0, 1, _GRID[width] + 1), (width, 1)) for width in widths]
        fisher = replace(integrand, metric=integrand.metric._replace(information_ridge=0.0))
        proposal = cls(fisher, np.full(size, 0.5), np.eye(size), 1.0, edges)
        for hubs in _PILOT_HUBS:
            proposal = proposal.adapted(hubs * _PER_HUB, random)
        if not integrand.metric.information_ridge:
            return proposal
        # A ridge gives volume to criteria that lie beyond the reach of all but one class. No hub goes there.
        points = proposal.draw(_PILOT_HUBS[-1] * _PER_HUB, random)
        farthest, weights = np.abs(points.bias).max(axis=1), _tempered(points.log_weights)
        limit = np.quantile(farthest, _BIAS_QUANTILE, weights=weights, method="inverted_cdf")
        for hubs in _PILOT_HUBS[-3:]:
            proposal = proposal.adapted(hubs * _PER_HUB, random, replace(integrand, bias_limit=float(limit)))
        return proposal

    def draw(self, size: int, random: np.random.Generator, nets: int = 1) -> Weighted:
        """Independent `nets` of `size` points, a power of 2."""
        return self._points(self._hubs(size * nets // _PER_HUB, random), random)

    def adapted(self, count: int, random: np.random.Generator, integrand: Integrand | None = None) -> Self:
        """One with a weighted pilot's moments, as in Cappé et al.'s (2008) population Monte Carlo."""
        own = replace(self, integrand=integrand or self.integrand)
        hubs = own._hubs(count // _PER_HUB, random)
        points = own._points(hubs, random)
        weights = _tempered(log_mean(points.log_weights.reshape(-1, _PER_HUB)))
        # What the earlier pilots showed counts as some hubs, the more the more dimensions there are.
        trust = 1 / (1 + len(self.mean) * (weights**2).sum())
        mean = weights @ hubs.z
        scale = trust * np.cov(hubs.z.T, aweights=weights) + (1 - trust) * self.root @ self.root.T
        edges = []
        for group, before in zip(own._groups, self.edges, strict=True):
            places = np.vstack([points.x[:, each.own] for each in group.classes]).T
            shares = np.tile(np.repeat(weights, _PER_HUB), len(group.classes))
            even = np.linspace(0, 1, before.shape[1])
            found = np.quantile(places, even, axis=1, weights=shares, method="inverted_cdf").T
            found[:, 0], found[:, -1] = 0, 1
            edges.append((1 - _SPARE_EDGES) * found + _SPARE_EDGES * even)
        evenness = [_evenness(shares, weights) for shares in hubs.shares if shares.shape[1] > 1] or [1.0]
        root = np.linalg.cholesky(np.atleast_2d(scale))
        return replace(own, mean=mean, root=root, evenness=float(np.mean(evenness)), edges=edges)

    @cached_property
    def _groups(self) -> list[_Alike]:
        return _alike(self.integrand.program)

    def _hubs(self, count: int, random: np.random.Generator) -> _Hubs:
        """Their log density is with respect to the biases and the hub's shared coordinates."""
        program, size = self.integrand.program, len(self.mean)
        unit = random.standard_normal((count, size)) / np.sqrt(random.chisquare(_DEGREES, (count, 1)))
        z = np.clip(self.mean + math.sqrt(_DEGREES) * unit @ self.root.T, -30, 30)
        log_density = (
            -(_DEGREES + size) / 2 * np.log1p((unit**2).sum(axis=1)) - np.log(self.root.diagonal()).sum()
        )
        log_density += (
            math.lgamma((_DEGREES + size) / 2)
            - math.lgamma(_DEGREES / 2)
            - size / 2 * math.log(_DEGREES * math.pi)
        )
        columns, biases, all_shares = iter(z.T), [], []
        for criteria in program.code.sets["criteria"]:
            middle = np.sinh(next(columns))
            log_density -= np.log1p(middle**2) / 2
            if criteria == 1:
                biases.append(middle[:, None])
                continue
            width, (shares, log_shares) = np.exp(next(columns)), self._shares(count, criteria - 1, random)
            stretch, places = 1 + _MIDDLE_PER_WIDTH * width, np.c_[np.zeros(count), shares.cumsum(axis=1)]
            biases.append((stretch * middle)[:, None] + width[:, None] * (places - 0.5))
            log_density += log_shares - (criteria - 1) * np.log(width) - np.log(stretch)
            all_shares.append(shares)
        x = np.full((count, program.size), np.nan)
        for axis in _hub_axes(program):
            x[:, axis] = special.expit(next(columns))
            log_density -= np.log(x[:, axis] * (1 - x[:, axis]))
        return _Hubs(z, all_shares, np.hstack(biases), x, log_density)

    def _shares(self, count: int, gaps: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        shares = random.gamma(random.choice([0.5, self.evenness], (count, 1)), size=(count, gaps)) + 1e-12
        shares /= shares.sum(axis=1, keepdims=True)
        logs = np.log(shares).sum(axis=1)
        each = [(a - 1) * logs + math.lgamma(gaps * a) - gaps * math.lgamma(a) for a in (0.5, self.evenness)]
        return shares, np.logaddexp(*each) - math.log(2)

    def _points(self, hubs: _Hubs, random: np.random.Generator) -> Weighted:
        program, metric = self.integrand.program, self.integrand.metric
        x, bias, log_density = (
            np.repeat(each, _PER_HUB, axis=0) for each in (hubs.x, hubs.bias, hubs.log_density)
        )
        for group, usual in zip(self._groups, self.edges, strict=True):
            edges = _first_edges(group, usual, hubs.bias)
            masses = self._map(group, hubs, edges)
            for _ in range(_ZOOMS if _can_be_narrow(group) else 0):
                edges = _zoomed(edges, masses)
                masses = self._map(group, hubs, edges)
            places, densities = self._draw_classes(group, hubs, edges, masses, random)
            for each, place, density in zip(group.classes, places, densities, strict=True):
                x[:, each.own], log_density = place, log_density + density
        there = program.evaluate(x, metric.trials, bias=bias, metric=metric, cells=False)
        log_volume = self.integrand.log(there)
        log_weights = log_volume + there.log_jacobian - log_density
        return Weighted(there.x, bias, log_volume, np.where(np.isfinite(log_weights), log_weights, -np.inf))

    def _draw_classes(
        self, group: _Alike, hubs: _Hubs, edges: Floats, masses: Floats, random: np.random.Generator
    ) -> tuple[Floats, Floats]:
        """Each class's coordinates at each point, and what stands for their log density.

        A class gets candidates of its own from each hub's map, and is drawn from those by their weights. Its
        factor over their mean weight then serves as its density (Rubin's sampling-importance-resampling).
        """
        count, classes = len(hubs.x), len(group.classes)
        candidates, log_density = _draw_on_grid(edges, masses, classes, random)
        log_factor = self._log_factor(group, hubs, candidates)
        chosen, log_mean_weight = resample(
            (log_factor - log_density).reshape(-1, _CANDIDATES), _PER_HUB, random
        )
        chosen = (
            random.permuted(chosen.reshape(count, classes, _PER_HUB), axis=2)
            .swapaxes(0, 1)
            .reshape(classes, -1)
        )
        log_mean_weight = (
            log_mean_weight.reshape(count, classes, _PER_HUB).swapaxes(0, 1).reshape(classes, -1)
        )
        return candidates.reshape(-1, len(group.own))[chosen], log_factor.ravel()[chosen] - log_mean_weight

    def _log_factor(self, group: _Alike, hubs: _Hubs, places: Floats) -> Floats:
        """The log of a class's factor at `places` with the axes (hub, place, coordinate)."""
        x = np.repeat(hubs.x[:, None, group.part.axes], places.shape[1], axis=1)
        x[..., group.own] = places
        bias = np.repeat(hubs.bias[:, group.part.criteria], places.shape[1], axis=0)
        whole = self.integrand.metric
        metric = whole._replace(
            trials=np.mean([whole.trials[list(each.trees)] for each in group.classes], axis=0)
        )
        given = ~np.isin(np.arange(len(group.part.axes)), group.own)
        logs = group.part.program.conditional_volume(x.reshape(len(bias), -1), bias, metric, given)
        return np.fmax(
            logs.reshape(places.shape[:2]) + self.integrand.log_factor(group.classes[0].own, places), _NEVER
        )

    def _map(self, group: _Alike, hubs: _Hubs, edges: Floats) -> Floats:
        """The share of a class's volume in each cell of each hub's grid, judged by its corners."""
        count, axes, bins = edges.shape[0], edges.shape[1], edges.shape[2] - 1
        corners = np.indices((bins + 1,) * axes).reshape(axes, -1).T
        logs = self._log_factor(
            group, hubs, np.clip(edges, _INSIDE, 1 - _INSIDE)[:, np.arange(axes), corners]
        )
        masses = special.softmax(logs, axis=1).reshape(count, *(bins + 1,) * axes)
        for axis in range(axes):  # the trapezoid rule
            along = np.moveaxis(masses, 1 + axis, -1)
            widths = np.diff(edges[:, axis]).reshape(count, *(1,) * (axes - 1), bins)
            masses = np.moveaxis((along[..., 1:] + along[..., :-1]) * widths, -1, 1 + axis)
        masses = masses / masses.sum(axis=tuple(range(1, 1 + axes)), keepdims=True)
        return (1 - _SPARE_MASS) * masses + _SPARE_MASS / bins**axes


def _alike(program: Program) -> list[_Alike]:
    groups: dict[object, _Alike] = {}
    for each in item_classes(program):
        own = part(program, each.trees)
        places = np.flatnonzero(np.isin(own.axes, each.own))
        key = own.program, tuple(np.delete(own.axes, places)), tuple(places)
        groups.setdefault(key, _Alike([], own, places)).classes.append(each)
    return list(groups.values())


def _hub_axes(program: Program) -> list[int]:
    own = {axis for each in item_classes(program) for axis in each.own.tolist()}
    return [axis for axis in range(program.criteria, program.size) if axis not in own]


def _can_be_narrow(group: _Alike) -> bool:
    """Whether a class has an unbounded spread, so that its volume may lie in a sliver of its range."""
    return bool(group.part.program.spreads.any())


def _first_edges(group: _Alike, usual: Floats, bias: Floats) -> Floats:
    """Each hub's first grid, (hub, axis, edge).

    Criteria may crowd together without limit, and a class's mean and spread then shrink onto them. So for
    those, every other edge is laid out in units of the criteria's width.
    """
    own, edges = group.part.program, np.tile(usual, (len(bias), 1, 1))
    lowest, width = bias.min(axis=1, keepdims=True), np.ptp(bias, axis=1, keepdims=True)
    steps = np.linspace(0, 1, edges[..., 1:-1:2].shape[2])
    means, spreads = (
        lowest + width * np.interp(steps, (0, 1), _MEANS),
        width * np.geomspace(*_SPREADS, len(steps)),
    )
    for index, axis in enumerate(group.own):
        name, is_spread = own.names[axis], own.spreads[axis].all()
        if (name in own.likelihood.shifts or is_spread) and not own.infinite_faces[axis - own.criteria].all():
            values = dict.fromkeys(own.names, width / 2) | {
                name: means if name in own.likelihood.shifts else spreads
            }
            places = own.coordinates.of(values)[..., axis - own.criteria]
            edges[:, index, 1:-1:2] = np.arcsin(np.sqrt(places)) * 2 / np.pi
    # Edges that fell on a face are kept apart, so that no cell is empty.
    return (1 - 1e-6) * np.sort(edges, axis=2) + 1e-6 * np.linspace(0, 1, edges.shape[2])


def _zoomed(edges: Floats, masses: Floats) -> Floats:
    """Edges, (hub, axis, edge), that give each bin an equal part of the mass along its axis."""
    count, axes, bins = edges.shape[0], edges.shape[1], edges.shape[2] - 1
    margins = np.stack(
        [np.moveaxis(masses, 1 + axis, 1).reshape(count, bins, -1).sum(axis=2) for axis in range(axes)],
        axis=1,
    )
    shares = (1 - _SPARE_EDGES) * margins + _SPARE_EDGES / bins
    # Each row is lifted clear of the one before, so that one interpolation serves them all.
    lift = 2 * np.arange(count * axes).reshape(count, axes, 1)
    below = np.concatenate([np.zeros((count, axes, 1)), shares.cumsum(axis=2)], axis=2) + lift
    zoomed = np.interp(np.linspace(0, 1, bins + 1) + lift, below.ravel(), edges.ravel())
    zoomed[..., 0], zoomed[..., -1] = 0, 1
    return zoomed


def _draw_on_grid(
    edges: Floats, masses: Floats, classes: int, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """Stratified candidates for each class, (hub, candidate, coordinate), and their log densities."""
    hub = np.arange(len(masses))[:, None, None]
    strata = (random.random((len(masses), classes, _CANDIDATES)) + np.arange(_CANDIDATES)) / _CANDIDATES
    chosen = np.searchsorted(masses.cumsum()[:-1], hub + np.clip(strata, 1e-9, 1 - 1e-9)).reshape(
        len(masses), -1
    )
    cells = np.stack(np.unravel_index(chosen, masses.shape)[1:], axis=2)
    low, high = (edges[hub, np.arange(edges.shape[1]), cells + side] for side in (0, 1))
    x = np.clip(low + (high - low) * random.random(low.shape), EDGE, 1 - EDGE)
    return x, np.log(masses.ravel()[chosen] / (high - low).prod(axis=2))


def _tempered(log_weights: Floats) -> Floats:
    """Weights that sum to 1, raised to the highest power that leaves enough of them in play."""
    for power in 0.8 ** np.arange(40):
        weights = special.softmax(power * np.fmax(log_weights, _NEVER))
        if 1 / (weights**2).sum() >= _LEAST_EFFECTIVE * len(weights):
            break
    return weights


def _evenness(shares: Floats, weights: Floats) -> float:
    """The parameter of the symmetric Dirichlet distribution that has the shares' weighted variance."""
    gaps = shares.shape[1]
    variance = weights @ ((shares - 1 / gaps) ** 2).mean(axis=1)
    return float(np.clip(((gaps - 1) / gaps**2 / variance - 1) / gaps, 0.5, 5.0))
