"""Drawing from normal approximations to posteriors, cut to the parameter space."""

from typing import NamedTuple

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.engine.kernels.climb import Summits
from recmem_bayes.engine.kernels.functions import LOG_PEAK, log, probit, tail
from recmem_bayes.engine.kernels.jit import entry, inner
from recmem_bayes.engine.kernels.lanes import (
    LANES,
    LaneArray,
    Lanes,
    any_of,
    in_lanes,
    lane_array,
    lanes,
    least,
    most,
    section,
    sqrt,
    where,
)
from recmem_bayes.engine.kernels.linear import factor
from recmem_bayes.engine.kernels.references import by_address
from recmem_bayes.engine.kernels.state import NONE, Code, load, store

_OUTSIDE = 2.0  # how many standard deviations a mean may lie outside its range
_UNCUT = 6.0  # beyond this many, the end of a range cuts off nothing that counts


class Approximation(NamedTuple):
    """Working space: a posterior's mode as in `Summits`, each component's factors, and one draw."""

    centre: LaneArray
    matrix: LaneArray
    centre_bias: LaneArray
    bias_slopes: LaneArray
    ridge: LaneArray
    factors: LaneArray
    x: LaneArray
    bias: LaneArray
    log_densities: LaneArray


class Sample(NamedTuple):
    """A row for each slot and data set, the data sets running fastest.

    Attributes:
        x: On entry uniform numbers, or the point itself in a slot that has no component. Then the points.
        bias: Guesses of their bias coordinates.
        log_densities: Each component's.
    """

    x: Floats
    bias: Floats
    log_densities: Floats


def new_approximation(code: Code, components: int) -> Approximation:
    """Arrays for one thread."""
    size, m = len(code.followed), len(code.shared)
    return Approximation(
        matrix=lane_array(size, size),
        bias_slopes=lane_array(size - m, m + 1),
        factors=lane_array(components * size, size),
        log_densities=lane_array(components),
        **{name: lane_array(size) for name in ("centre", "ridge", "x")},
        **{name: lane_array(size - m) for name in ("centre_bias", "bias")},
    )


@inner
def _conditional(
    code: Code, factors: LaneArray, centre: LaneArray, x: LaneArray, a: int, draw: bool
) -> Lanes:
    """The log density of x[a] given the later coordinates, under a normal with the precision L·D·Lᵀ.

    It is cut to the range that is left to x[a]. To `draw` is to first turn a uniform x[a] into such a value.
    The gap to a following criterion has a gamma-like posterior, so there its root is taken as normal.
    """
    mean, sd, top, value = centre[a], 1 / sqrt(factors[a, a]), lanes(1.0), x[a]
    for b in range(a + 1, len(x)):
        mean -= factors[b, a] * (x[b] - centre[b])
    if code.followed[a]:
        gap = most(x[a + 1] - mean, 0.6 * sd)
        mean = sqrt(sqrt(most(gap * gap - 0.5 * sd * sd, 0.0)))
        sd = sqrt(most(gap - mean * mean, 0.25 * sd * sd / gap))
        top, value = sqrt(x[a + 1]), sqrt(most(x[a + 1] - x[a], 1e-16))
    mean = least(most(mean, -_OUTSIDE * sd), top + _OUTSIDE * sd)
    low, high = -mean / sd, (top - mean) / sd
    below, above = lanes(0.0), lanes(0.0)
    if any_of(low > -_UNCUT):
        below = where(low > -_UNCUT, tail(low), 0.0)
    if any_of(high < _UNCUT):
        above = where(high < _UNCUT, tail(high), 0.0)
    below, above = where(low > 0, 1 - below, below), where(high < 0, 1 - above, above)
    mass = most(1 - below - above, 1e-300)
    if draw:
        value = least(most(mean + sd * probit(below + mass * x[a]), 1e-6 * top), top * (1 - 1e-9))
        x[a] = x[a + 1] - value * value if code.followed[a] else value
    z = (value - mean) / sd
    return LOG_PEAK - 0.5 * z * z - log(sd * mass * 2 * value if code.followed[a] else sd * mass)


@inner
def _draw(code: Code, normal: Approximation, own: int) -> None:
    """Draw from component `own`, unless it is `NONE`. Fill in each one's density, and guess the biases."""
    x, centre, size, n = normal.x, normal.centre, len(normal.x), len(normal.bias)
    first, of_criteria, of_shared = 0 if own == NONE else own, lanes(0.0), lanes(0.0)
    for a in range(size - 1, -1, -1):
        term = _conditional(
            code, section(normal.factors, first * size * size, size * size), centre, x, a, own != NONE
        )
        if a < n:
            of_criteria += term
        else:
            of_shared += term
    # Given the shared coordinates, the components are all the same.
    for component in range(len(normal.log_densities)):
        total = of_criteria + of_shared if component == first else of_criteria
        factors = section(normal.factors, component * size * size, size * size)
        for a in range(size if component == first else n, size):
            total += _conditional(code, factors, centre, x, a, component == NONE)
        normal.log_densities[component] = total
    for j in range(n):
        shift = normal.bias_slopes[j, size - n] * (x[j] - centre[j])
        for k in range(size - n):
            shift += normal.bias_slopes[j, k] * (x[n + k] - centre[n + k])
        normal.bias[j] = normal.centre_bias[j] + where(
            abs(shift) < 2 + abs(normal.centre_bias[j]), shift, 0.0
        )


@entry
def draw_near(
    code: Code, space: Approximation, modes: Summits, precisions: Floats, slots: Ints, sample: Sample
) -> None:
    """Fill in `sample`. Each component adds one of `precisions` to the shared coordinates' information, and
    `slots` has the component that each slot is drawn from."""
    code, normal, count = by_address(code), by_address(in_lanes(space)), len(modes.x)
    size = len(normal.x)
    for first in range(0, count, LANES):
        used = LANES if first + LANES < count else count - first
        for lane in range(used):
            load(normal.centre, lane, modes.x, first + lane)
            load(normal.matrix, lane, modes.matrix, first + lane)
            load(normal.centre_bias, lane, modes.bias, first + lane)
            load(normal.bias_slopes, lane, modes.bias_slopes, first + lane)
        for component in range(len(precisions)):
            for a in range(size):
                normal.ridge[a] = precisions[component] if a >= len(normal.bias) else 0.0
            factor(normal.matrix, normal.ridge, section(normal.factors, component * size * size, size * size))
        for slot in range(len(slots)):
            for lane in range(used):
                load(normal.x, lane, sample.x, slot * count + first + lane)
            _draw(code, normal, slots[slot])
            for lane in range(used):
                store(normal.x, lane, sample.x, slot * count + first + lane)
                store(normal.bias, lane, sample.bias, slot * count + first + lane)
                store(normal.log_densities, lane, sample.log_densities, slot * count + first + lane)
