"""Proposing criteria for given shared parameters, much as the Jeffreys prior places them.

At a bias level, the prior spreads a criterion evenly along the ROC in arcsine space. On a rating scale,
it makes the categories' shares of all responses Dirichlet(½, …, ½). Both leave out only the shared
parameters' part of det I, which varies little, however many criteria there are.
"""

import math

import numpy as np
from scipy import special

from recmem_bayes.base.arrays import Floats
from recmem_bayes.bayes.model.coordinates import UnconstrainingMap
from recmem_bayes.core.fisher import NEVER, LikelihoodAt, SetGroup, set_groups
from recmem_bayes.core.numeric import evaluate

# Positions are u = _REACH · logit(v), and v is found by halving (0, 1).
_REACH, _HALVINGS, _HALVINGS_OF_INTEGRALS = 4.0, 10, 6
# The part of the curve's length that is spread evenly over v, so that no position is out of reach.
_EVEN = 0.002
# Where old and new items lie far apart, a rating scale's criteria also crowd into the tails between them.
_ANGLES = 0.1


def propose_criteria(
    coordinates: UnconstrainingMap, x: Floats, trials: tuple[int, ...], rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Rows of shared coordinates `x` with criteria's appended, and the log density of those."""
    sets, size = len(coordinates.set_sizes), coordinates.set_sizes[0]
    candidates = sets + 1 if sets > 2 and size > 1 else 1
    shared = coordinates.shared(np.tile(x.T, candidates))[0]
    u, log_densities = _positions(coordinates, shared, trials, candidates * len(x), rng)
    if candidates > 1:
        u, log_densities = _choose(coordinates, shared, trials, u, log_densities, candidates, rng)
    criteria, log_jacobian = coordinates.of_positions(u)
    return np.hstack([x, criteria.T]), log_densities.sum(axis=0) + log_jacobian


def _positions(
    coordinates: UnconstrainingMap,
    shared: dict[str, Floats],
    trials: tuple[int, ...],
    count: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Positions with the axes (set, criterion, point), and each set's log density."""
    sets, size = len(coordinates.set_sizes), coordinates.set_sizes[0]
    if size == 1:
        along, log_densities = rng.random((sets, 1, count)), np.zeros((sets, count))
    else:
        gaps = rng.dirichlet(np.full(size + 1, 0.5), (sets, count)).transpose(0, 2, 1)
        constant = special.gammaln((size + 1) / 2) - (size + 1) / 2 * math.log(math.pi)
        along, log_densities = gaps[:, :-1].cumsum(axis=1), constant - np.log(gaps).sum(axis=1) / 2
    u = np.empty(along.shape)
    for group in set_groups(coordinates.likelihood):
        shares = np.array(trials)[group.trees] / sum(trials)
        for at, own in enumerate(shares, group.sets.start):
            u[at], log_slopes = _locate(coordinates, group, shared, own, along[at])
            log_densities[at] += log_slopes.sum(axis=0)
    return u, log_densities


def _choose(
    coordinates: UnconstrainingMap,
    shared: dict[str, Floats],
    trials: tuple[int, ...],
    u: Floats,
    log_densities: Floats,
    candidates: int,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Keep one of each set's candidates, since the unevenness of many scales' weights would multiply.

    Each is weighed by its own block of det I. That density over the candidates' mean weight then stands
    in for the proposal's, which leaves every importance weight unbiased.
    """
    likelihood = coordinates.likelihood
    placed = [coordinates.criteria(group, shared, u[group.sets]) for group in set_groups(likelihood)]
    criteria, log_slopes = (np.concatenate(parts) for parts in zip(*placed, strict=True))
    blocks = LikelihoodAt(likelihood, shared, criteria).log_det_of_scales(
        np.array(trials, dtype=float)[:, None]
    )
    own = (blocks / 2 + log_slopes.sum(axis=1)).reshape(len(u), candidates, -1)
    log_weights = np.nan_to_num(own - log_densities.reshape(own.shape), nan=NEVER, posinf=NEVER, neginf=NEVER)
    kept = (log_weights + rng.gumbel(size=own.shape)).argmax(axis=1, keepdims=True)
    mean = special.logsumexp(log_weights, axis=1) - math.log(candidates)
    u = np.take_along_axis(u.reshape(*u.shape[:2], candidates, -1), kept[:, None], axis=2)[:, :, 0]
    return u, np.take_along_axis(own, kept, axis=1)[:, 0] - mean


def _locate(
    coordinates: UnconstrainingMap, group: SetGroup, shared: dict[str, Floats], shares: Floats, along: Floats
) -> tuple[Floats, Floats]:
    """The positions that lie the shares `along` of the way along a set's curve, and log ∂along/∂u.

    Each halving shares out an interval's probability by the lengths of its halves. The density is the
    product of those shares, so it is exact however roughly the lengths are measured.
    """
    bias, one_level = coordinates.likelihood.bias, group.size == 1
    assert bias is not None

    def curve(v: Floats) -> Floats:
        blank = np.zeros((len(v), along.shape[1]))
        values = shared | {bias.name: coordinates.criteria(group, shared, _REACH * np.log(v / (1 - v)))[0]}
        rates = np.array([evaluate(above, values) + blank for above, _ in group.rates])
        angles = np.arcsin(np.sqrt(rates.clip(0, 1)))
        return angles if one_level else rates + _ANGLES * angles

    def length(moves: Floats) -> Floats:
        return (
            np.sqrt(np.tensordot(shares, moves**2, 1)) if one_level else np.tensordot(shares, abs(moves), 1)
        )

    first, last = (curve(np.array([[end]])) for end in (1e-7, 1 - 1e-7))
    even = _EVEN * length(last - first) + 1e-300
    v, width, slope = np.zeros((1, 1)), 1.0, np.ones(along.shape)
    for _ in range(_HALVINGS_OF_INTEGRALS if coordinates.likelihood.has_integral else _HALVINGS):
        width /= 2
        middle = curve(v + width)
        before, after = length(middle - first) + even * width, length(last - middle) + even * width
        cut = before / (before + after)
        beyond = along > cut
        share = np.where(beyond, 1 - cut, cut)
        v, along, slope = v + width * beyond, (along - cut * beyond) / share, 2 * share * slope
        first, last = np.where(beyond, middle, first), np.where(beyond, last, middle)
    v = v + width * along
    return _REACH * np.log(v / (1 - v)), np.log(slope * v * (1 - v) / _REACH)
