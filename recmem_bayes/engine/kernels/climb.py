"""Climbing from many starts to local maxima within the unit cube.

This is a trust-region method (Nocedal and Wright, 2006, chapter 4) whose steps come from the information
matrix. Each lane makes one climb at a time, and takes the next start as soon as it has finished.
"""

import math
from typing import NamedTuple

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.engine.kernels.geometry import locate
from recmem_bayes.engine.kernels.jit import entry, inner
from recmem_bayes.engine.kernels.lanes import (
    LANES,
    LaneArray,
    Lanes,
    Mask,
    any_of,
    in_lanes,
    lane_array,
    lanes,
    least,
    most,
    read,
    sqrt,
    where,
    write,
)
from recmem_bayes.engine.kernels.linear import Box, best_step, multiply
from recmem_bayes.engine.kernels.objective import accumulate, add_barrier, add_spring, merge_tied, tie_unused
from recmem_bayes.engine.kernels.references import by_address
from recmem_bayes.engine.kernels.state import EDGE, Chart, Code, Point, copy_where, load, store, variable

_MAX_STEPS = 300
_FIRST_RADIUS, _MAX_RADIUS = 0.25, 0.5
_POOR, _GOOD = 0.1, 0.6  # shares of its predicted gain that a step may achieve
_SHRINK, _GROW = 0.35, 3.0  # the radius after such a step, in lengths of that step
_SHRINK_REACH, _GROW_REACH = 0.2, 1.5  # the same for one criterion's reach
_SHARP_TURN = 20.0  # a gradient that turns this much more than the matrix predicts has met a corner
_QUADRATIC = 0.5  # a gain below which the objective is close to quadratic
_MISPREDICTED, _WILD = 0.25, -30.0  # an error in the share that starts BFGS, and a share that ends it
_DAMPING = 0.1  # an update keeps at least this share of the curvature along the step
_TO_FLAT, _TO_NEIGHBOUR = 0.8, 0.9  # the share of the way there that one step may go
_FINE = 1e-4  # a gain so small that it is not worth having on a maximum that will not be kept
_SLIGHT, _HOPELESS = 3e-3, 0.3  # nor is this gain, if the rival is so far ahead
_SAME_SUMMIT, _NEAR_FACE = 0.2, 0.05  # a share of each coordinate's distance from a face, or of this much
_ROUGH_SLACK, _EXACT_SLACK, _MAX_SLACK = 3e-3, 1e-12, 0.01  # for a start, one from another fit, and a step
_IDLE = -1.0

# The columns of `Starts.notes` and of `Summits.outcome`.
RIVAL, FROM_RATES, SPRING_PLACE, SPRING_ANCHOR, SPRING_STIFFNESS = range(NOTES := 5)
HEIGHT, CONVERGED, LOGLIK, STEPS = range(OUTCOMES := 4)
# `Climber.status` goes on with which start a lane is on, and 1 once it is done.
_START, _FINISHED = OUTCOMES, OUTCOMES + 1


class Aim(NamedTuple):
    """What to maximise.

    Attributes:
        tolerance: The predicted gain at which to stop.
        barrier: Whether to add `objective.add_barrier`.
        springs: Whether to add `objective.add_spring`.
    """

    tolerance: float
    chart: Chart = Chart()
    barrier: bool = False
    springs: bool = False


class Starts(NamedTuple):
    """A row for each climb.

    Attributes:
        rows: Which data set it is for.
        bias: Guesses of the criteria's bias coordinates.
        notes: The height to beat; 1 if positions are given as mean rates; the spring, if there is one; and
            the point that has that height.
    """

    rows: Ints
    x: Floats
    bias: Floats
    notes: Floats


class Summits(NamedTuple):
    """Where the climbs ended. A table without columns is not filled in.

    Attributes:
        outcome: The height; 1 if it is a maximum; the log-likelihood alone; and the steps taken.
        curvature: The diagonal of `matrix`, which is the information as the climb last estimated it.
    """

    x: Floats
    bias: Floats
    outcome: Floats
    curvature: Floats
    matrix: Floats
    bias_slopes: Floats


class Climber(NamedTuple):
    """The best point so far, as in `Point`, and the state of the climb from it.

    Attributes:
        reach: How far each criterion may move in a step.
        curved: Working space, like `change`.
    """

    x: LaneArray
    gradient: LaneArray
    matrix: LaneArray
    bias: LaneArray
    bias_slopes: LaneArray
    reach: LaneArray
    curved: LaneArray
    change: LaneArray
    notes: LaneArray
    status: LaneArray


def new_climber(size: int, criteria: int) -> tuple[Climber, Box]:
    """Arrays for one thread."""
    climber = Climber(
        matrix=lane_array(size, size),
        bias_slopes=lane_array(criteria, size - criteria + 1),
        notes=lane_array(NOTES + size),
        status=lane_array(_FINISHED + 1),
        **{name: lane_array(size) for name in ("x", "gradient", "curved", "change")},
        **{name: lane_array(criteria) for name in ("bias", "reach")},
    )
    return climber, Box._make(lane_array(size) for _ in Box._fields)


@inner
def _resize(
    point: Point, climber: Climber, step: LaneArray, share: Lanes, gain: Lanes, radius: Lanes
) -> tuple[Lanes, Mask]:
    """The radius after a step that made this `share` of its predicted `gain`, and whether it met a corner.

    A criterion that overshot a corner of the ROC is reined in alone, so that the rest can go on.
    """
    poor, good, length, cornered = ~(share > _POOR), share > _GOOD, lanes(0.0), lanes(0.0) > 0
    for a in range(len(step)):
        length = most(length, abs(step[a]))
    for j in range(len(climber.reach)):
        before, after = climber.gradient[j], point.gradient[j]
        turned = (before * after < 0) | ~(abs(after) > 0)
        expected = _POOR * gain + _SHARP_TURN * climber.matrix[j, j] * step[j] * step[j]
        overshot = poor & turned & ((before - after) * step[j] > expected)
        stretched = good & (abs(step[j]) > 0.9 * climber.reach[j])
        reach = where(stretched, _GROW_REACH, 1.0) * climber.reach[j]
        climber.reach[j] = where(overshot, _SHRINK_REACH * abs(step[j]), reach)
        cornered |= overshot
    wider = least(most(radius, _GROW * length), _MAX_RADIUS)
    return where(poor & ~cornered, _SHRINK * length, where(good, wider, radius)), cornered


@inner
def _learn(point: Point, climber: Climber, step: LaneArray, learning: Mask) -> Mask:
    """Correct the matrix by how the gradient changed over the last step. Returns the lanes where it did.

    The information mispredicts on a ridge, and with a poor fit. This is the BFGS update, with Powell's
    damping to keep the matrix positive definite (Nocedal and Wright, 2006, procedure 18.2).
    """
    matrix, curved, change, seen = climber.matrix, climber.curved, climber.change, lanes(0.0)
    for a in range(len(step)):
        step[a] = point.x[a] - climber.x[a]
        if a < len(point.tied):
            step[a] = where(point.tied[a] > 0, 0.0, step[a])
        change[a] = climber.gradient[a] - point.gradient[a]
        seen += change[a] * step[a]
    expected = multiply(matrix, step, curved)
    learning &= (expected > 0) & (abs(seen) < 1e6 * expected)
    blend = where(seen >= _DAMPING * expected, 1.0, (1 - _DAMPING) * expected / (expected - seen))
    seen = blend * seen + (1 - blend) * expected
    for a in range(len(step)):
        change[a] = blend * change[a] + (1 - blend) * curved[a]
        added, removed = change[a] / seen, curved[a] / expected
        for b in range(a + 1):
            matrix[a, b] += where(learning, added * change[b] - removed * curved[b], 0.0)
    return learning


@inner
def _propose(code: Code, point: Point, climber: Climber, box: Box, radius: Lanes, barrier: bool) -> Lanes:
    """Put the best step within the trust region in `box.step`, and return its predicted gain."""
    x, step, n = climber.x, box.step, len(point.bias)
    for a in range(len(x)):
        below, above = where(x[a] > 2 * EDGE, x[a], 0.0), where(x[a] < 1 - 2 * EDGE, 1 - x[a], 0.0)
        # A full step to where the likelihood goes flat could not be taken back.
        if barrier or (a >= n and code.shared[a - n].flat_low):
            below *= _TO_FLAT
        if barrier or (a >= n and code.shared[a - n].flat_high):
            above *= _TO_FLAT
        limit = where(point.tied[a] > 0, 0.0, least(radius, climber.reach[a])) if a < n else radius
        box.low[a], box.high[a] = -least(below, limit), least(above, limit)
    best_step(climber.matrix, climber.gradient, box, point.ridge, point.factors)
    share, own_step = lanes(1.0), lanes(0.0)
    for j in range(n):
        own_step = where(point.tied[j] > 0, own_step, step[j])
        if code.followed[j]:
            closing, room = own_step - step[j + 1], _TO_NEIGHBOUR * abs(x[j + 1] - x[j])
            share = where((point.tied[j + 1] == 0) & (share * closing > room), room / closing, share)
    gain = lanes(0.0)
    for a in range(len(x)):
        step[a] *= share
        gain += climber.gradient[a] * step[a]
    return gain - 0.5 * multiply(climber.matrix, step, climber.curved)


@inner
def _is_beaten(climber: Climber, step: LaneArray, gain: Lanes) -> Mask:
    """Whether a climb is levelling off below its rival, or is about to reach the rival's own summit."""
    behind, distance = climber.notes[RIVAL] - climber.status[HEIGHT], lanes(0.0)
    for a in range(len(step)):
        summit = climber.notes[NOTES + a]
        room = least(least(summit, 1 - summit), _NEAR_FACE) + 100 * EDGE
        distance = most(distance, abs(climber.x[a] + step[a] - summit) / room)
    levelling = (gain < _FINE) & (behind > 0.5 * gain) | (gain < _SLIGHT) & (behind > _HOPELESS)
    return levelling | (distance < _SAME_SUMMIT) & (behind > 0.5 * gain) & (gain < _QUADRATIC)


@inner
def _move(point: Point, climber: Climber, step: LaneArray, gain: Lanes) -> None:
    """Put `point` a step from the best one, with a guess of each bias and a slack that costs little gain."""
    n = len(point.bias)
    m = len(step) - n
    for a in range(n + m):
        point.x[a] = least(most(climber.x[a] + step[a], EDGE), 1 - EDGE)
    for j in range(n):
        shift = climber.bias_slopes[j, m] * step[j]
        for k in range(m):
            shift += climber.bias_slopes[j, k] * step[n + k]
        point.bias[j] = climber.bias[j] + where(abs(shift) < 1 + 4 * abs(climber.bias[j]), shift, 0.0)
        by_curvature, by_slope = (
            0.05 * sqrt(gain / climber.matrix[j, j]),
            0.02 * gain / abs(climber.gradient[j]),
        )
        point.slack[j] = least(least(_MAX_SLACK, by_curvature), by_slope)


@inner
def _change_over(
    point: Point,
    climber: Climber,
    counts: Floats,
    trials: Floats,
    starts: Starts,
    summits: Summits,
    taken: int,
) -> int:
    """Report each finished lane's summit, and give it the next start. Returns how many have been taken."""
    status, size = climber.status, len(point.x)
    for lane in range(LANES):
        if not read(status, _FINISHED, lane):
            continue
        start = int(read(status, _START, lane))
        if start >= 0:
            store(climber.x, lane, summits.x, start)
            store(climber.bias, lane, summits.bias, start)
            store(status, lane, summits.outcome, start)
            store(climber.matrix, lane, summits.matrix, start)
            store(climber.bias_slopes, lane, summits.bias_slopes, start)
            for a in range(size):
                summits.curvature[start, a] = read(climber.matrix, a * size + a, lane)
        write(status, _START, lane, taken if taken < len(starts.rows) else _IDLE)
        if taken < len(starts.rows):
            load(point.x, lane, starts.x, taken)
            load(point.bias, lane, starts.bias, taken)
            load(climber.notes, lane, starts.notes, taken)
            load(point.counts, lane, counts, starts.rows[taken])
            load(point.trials, lane, trials, starts.rows[taken])
            taken += 1
    return taken


@entry
def climb(
    code: Code,
    space: tuple[Point, Climber, Box],
    counts: Floats,
    trials: Floats,
    aim: Aim,
    starts: Starts,
    summits: Summits,
) -> None:
    """Climb from each of `starts`, and fill in `summits`."""
    code, point = by_address(code), by_address(in_lanes(space[0]))
    climber, box = by_address(in_lanes(space[1])), in_lanes(space[2])
    status, notes, taken = climber.status, climber.notes, variable(0)
    status[_START], status[_FINISHED] = _IDLE, 1.0
    gain, radius, learning = lanes(0.0), lanes(0.0), lanes(0.0) > 0
    while True:
        fresh = status[_FINISHED] > 0
        taken = _change_over(point, climber, counts, trials, starts, summits, taken)
        idle = status[_START] == _IDLE
        if not any_of(~idle):
            return
        from_rates = fresh & (notes[FROM_RATES] > 0)
        for j in range(len(point.bias)):
            point.slack[j] = where(fresh, where(from_rates, _EXACT_SLACK, _ROUGH_SLACK), point.slack[j])
            point.x[j], point.tied[j] = where(idle, math.nan, point.x[j]), 0.0
        if not aim.barrier:
            tie_unused(code, point)

        locate(code, point, aim.chart, from_rates)
        height = loglik = accumulate(code, point, not aim.barrier)
        if aim.barrier:
            height += add_barrier(code, point)
        if aim.springs:
            height += add_spring(
                code,
                point,
                notes[SPRING_PLACE],
                notes[SPRING_ANCHOR],
                notes[SPRING_STIFFNESS],
                climber.change,
            )
        merge_tied(point)

        share = (height - status[HEIGHT]) / gain
        radius, cornered = _resize(point, climber, box.step, share, gain, radius)
        radius = where(fresh, _FIRST_RADIUS, radius)
        for j in range(len(point.bias)):
            climber.reach[j] = where(fresh, 1.0, climber.reach[j])
        learning |= abs(share - 1) > _MISPREDICTED
        learning &= ~fresh & ~cornered & (gain < _QUADRATIC) & (share > _WILD)
        learned = _learn(point, climber, box.step, learning) if any_of(learning) else learning

        better = fresh | (height > status[HEIGHT])
        status[HEIGHT], status[LOGLIK] = (
            where(better, height, status[HEIGHT]),
            where(better, loglik, status[LOGLIK]),
        )
        copy_where(better, point.x, climber.x)
        copy_where(better, point.gradient, climber.gradient)
        copy_where(better, point.bias, climber.bias)
        copy_where(better, point.bias_slopes, climber.bias_slopes)
        copy_where(better & ~learned, point.hessian, climber.matrix)

        for j in range(len(point.x)):
            climber.gradient[j] = where(idle, 0.0, climber.gradient[j])
        gain = _propose(code, point, climber, box, radius, aim.barrier)
        beaten = _is_beaten(climber, box.step, gain)
        level = beaten | ~(gain > aim.tolerance + 1e-15 * abs(status[HEIGHT]))
        status[STEPS] = where(fresh, 1.0, status[STEPS] + 1)
        status[CONVERGED] = where(level & (gain == gain), 1.0, 0.0)
        status[_FINISHED] = where(~idle & (level | (status[STEPS] >= _MAX_STEPS)), 1.0, 0.0)
        _move(point, climber, box.step, gain)
