"""Adaptive importance sampling from a mixture of Student distributions: integrals, and independent draws."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats
from scipy import optimize, special

from recmem_bayes.base.arrays import Floats
from recmem_bayes.bayes.results.convergence import PARETO_LIMIT

# Takes proposed rows. Returns them, with any columns that it draws itself, and their log density.
Target = Callable[[Floats, np.random.Generator], tuple[Floats, Floats]]

BATCH = 4096
_EASY_PARETO_K = 0.6
_FREEDOM, _GUARD_FREEDOM, _GUARD_SHARE, _GUARD_WIDTH = 8.0, 3.0, 0.08, 1.6
# Mixtures are fitted to this power of the target, which sends them further along its ridges.
_FLATTENING = 0.8
_MOST_ROUNDS, _EM_STEPS, _REFITS = 60, 4, 3


class Integral(NamedTuple):
    """The log of an integral and its standard error, with the Pareto k of the weights' tail.

    It is `sound` if the error is as small as was asked, and the tail is light enough to trust it.
    """

    value: float
    se: float
    pareto_k: float
    points: int
    sound: bool


@dataclass(frozen=True)
class StudentMixture:
    """Student components by their `shares`, `means`, Cholesky `factors` and degrees of `freedom`.

    The last is a wide guard with heavy tails, which keeps the weights bounded.
    """

    shares: Floats
    means: Floats
    factors: Floats
    freedom: Floats

    @classmethod
    def of(cls, shares: Floats, means: Floats, covariances: Floats) -> StudentMixture:
        """These components, and a guard that covers them all."""
        centre = shares @ means
        overall = np.tensordot(shares, covariances, 1) + (shares * (means - centre).T) @ (means - centre)
        return cls(
            np.append(shares * (1 - _GUARD_SHARE), _GUARD_SHARE),
            np.vstack([means, centre]),
            np.linalg.cholesky(np.concatenate([covariances, [_GUARD_WIDTH**2 * overall]])),
            np.append(np.full(len(shares), _FREEDOM + len(centre) / 2), _GUARD_FREEDOM),
        )

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Rows of draws, in order of component."""
        rows = []
        for n, mean, factor, freedom in zip(
            rng.multinomial(count, self.shares), self.means, self.factors, self.freedom, strict=True
        ):
            stretch = np.sqrt(freedom / rng.chisquare(freedom, (n, 1)))
            rows.append(mean + stretch * rng.standard_normal((n, len(mean))) @ factor.T)
        return np.concatenate(rows)

    def log_parts(self, x: Floats) -> Floats:
        """The log of each component's share times its density: (component, point)."""
        size, freedom = x.shape[1], self.freedom[:, None]
        standard = np.linalg.inv(self.factors) @ (x.T - self.means[:, :, None])
        constant = special.gammaln((freedom + size) / 2) - special.gammaln(freedom / 2)
        constant += np.log(self.shares)[:, None] - size / 2 * np.log(freedom * math.pi)
        constant -= np.linalg.slogdet(self.factors)[1][:, None]
        return constant - (freedom + size) / 2 * np.log1p(
            np.einsum("kdn,kdn->kn", standard, standard) / freedom
        )

    def weigh(self, target: Target, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """`count` points and their log weights. A point where the target is undefined has no weight."""
        points, weights = [], []
        for first in range(0, count, BATCH):
            x = self.draw(min(BATCH, count - first), rng)
            parts = self.log_parts(x)
            top = parts.max(axis=0)
            with np.errstate(all="ignore"):
                completed, log_density = target(x, rng)
                log_weights = log_density - top - np.log(np.exp(parts - top).sum(axis=0))
            points.append(completed)
            weights.append(np.where(np.isfinite(log_weights), log_weights, -np.inf))
        return np.concatenate(points), np.concatenate(weights)


def adapt(target: Target, start: Floats, rng: np.random.Generator) -> StudentMixture:
    """A mixture that is close to the target.

    One component is moved and shrunk onto it, by weights that are tempered until enough of them count.
    Then several take its shape.
    """
    size = len(start)
    mixture = StudentMixture.of(np.ones(1), start[None], 2 * np.eye(size)[None])
    count = int(np.clip(300 * size, 2048, 16_384))
    for _ in range(_MOST_ROUNDS if size else 0):
        previous, mixture = mixture, refit(mixture, target, count, 1, rng)
        move = np.linalg.solve(mixture.factors[0], previous.means[0] - mixture.means[0])
        shrinkage = np.linalg.slogdet(previous.factors[0])[1] - np.linalg.slogdet(mixture.factors[0])[1]
        if move @ move < 0.3 and shrinkage < 0.3:
            break
    for components in (3, 5) if size else ():
        mixture = refit(mixture, target, 2 * count, components, rng)
    return mixture


def refit(
    mixture: StudentMixture, target: Target, count: int, components: int, rng: np.random.Generator
) -> StudentMixture:
    """A better mixture, fitted by weighted EM to `count` draws from this one."""
    points, log_weights = mixture.weigh(target, count, rng)
    size = mixture.means.shape[1]
    if not size or np.isfinite(log_weights).sum() <= 10 * size:
        return mixture
    log_proposal = special.logsumexp(mixture.log_parts(points[:, :size]), axis=0)
    weights = _tempered(
        _FLATTENING * log_weights - (1 - _FLATTENING) * log_proposal, min(count / 8, 40 * size * components)
    )
    counted = weights > 1e-3 * weights.mean()
    x, weights = points[counted, :size], weights[counted] / weights[counted].sum()
    spread = np.atleast_2d(np.cov(x.T, aweights=weights, ddof=0))
    spread += 1e-9 * np.diag(np.diag(spread)) + 1e-30 * np.eye(size)
    seeds = x[rng.choice(len(x), components, p=weights)]
    fitted = StudentMixture.of(
        np.full(components, 1 / components), seeds, np.array([spread / 2] * components)
    )
    effective = 1 / (weights @ weights)
    for _ in range(_EM_STEPS if components > 1 else 1):
        claims = special.softmax(fitted.log_parts(x)[:-1], axis=0) * weights + 1e-12 * weights
        shares = claims.sum(axis=1)
        means = claims @ x / shares[:, None]
        offsets = x - means[:, None]
        scatter = (offsets.transpose(0, 2, 1) * claims[:, None]) @ offsets
        # A component with few points of its own takes its shape from all of them.
        borrowed = (size + 2) / effective
        covariances = (scatter + borrowed * spread) / (shares + borrowed)[:, None, None]
        fitted = StudentMixture.of(0.95 * shares / shares.sum() + 0.05 / components, means, covariances)
    return fitted


def integrate(mixture: StudentMixture, target: Target, se: float, rng: np.random.Generator) -> Integral:
    """The log of the target's integral, to a standard error `se`.

    Where the weights prove uneven, the mixture is refitted with more components and the sum begun anew.
    """
    for effort in range(_REFITS + 1):
        most = int(max(8 * BATCH, 6 / se**2) * 4**effort)
        log_weights = mixture.weigh(target, 2 * BATCH * 2**effort, rng)[1]
        while se < (found := _estimate(log_weights, se)).se < math.inf:
            wanted = int(1.15 * found.points * (found.se / se) ** 2)
            if found.points >= most or (wanted > most and effort < _REFITS):
                break
            extra = min(wanted, most, 8 * found.points) - found.points
            more = [mixture.weigh(target, BATCH, rng)[1] for _ in range(0, extra, BATCH)]
            log_weights = np.concatenate([log_weights, *more])
        if (found.sound and found.pareto_k < _EASY_PARETO_K) or effort == _REFITS:
            break
        for _ in range(2):
            mixture = refit(mixture, target, 4 * BATCH * 2**effort, 8 + 2 * effort, rng)
    return found


def pareto_k(log_weights: Floats) -> float:
    """The shape of the weights' upper tail. Below 0.5 they have a variance; above 0.7 little hope."""
    weights = np.exp(log_weights - log_weights.max())
    with np.errstate(all="ignore"):
        return float(array_stats.pareto_khat(weights[None], r_eff=1.0, tail="right", log_weights=False))


def _estimate(log_weights: Floats, wanted: float) -> Integral:
    top, count = log_weights.max(), len(log_weights)
    if not np.isfinite(top):
        return Integral(math.nan, math.inf, math.nan, count, False)
    weights = np.exp(log_weights - top)
    se, shape = float(weights.std() / weights.mean() / math.sqrt(count)), pareto_k(log_weights)
    return Integral(
        float(top + np.log(weights.mean())), se, shape, count, se <= wanted and shape < PARETO_LIMIT
    )


def _tempered(log_weights: Floats, effective: float) -> Floats:
    """The weights, to the highest power up to 1 that leaves this effective number of them."""
    finite = np.isfinite(log_weights)
    relative = np.where(finite, log_weights - log_weights.max(), 0)

    def surplus(log_power: float) -> float:
        weights = finite * np.exp(math.exp(log_power) * relative)
        return weights.sum() ** 2 / (weights @ weights) - effective

    if surplus(0) >= 0 or surplus(-60) <= 0:
        return finite * np.exp(relative * (surplus(0) >= 0))
    return finite * np.exp(math.exp(optimize.brentq(surplus, -60, 0, xtol=0.02)) * relative)
