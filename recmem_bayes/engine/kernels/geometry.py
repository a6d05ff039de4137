"""Cell probabilities and their slopes at a point.

A criterion's coordinate is its position t along the ROC, from 0 at the lenient end to 1 at the strict
one. With A and B a split's distances from those ends, as rates, and f(x) = (1 − s)·x + s·sqrt(x),

    t = 1/2 + Σ w·(f(A) − f(B)) / (2 Σ w·f(A + B)),   summed over the splits that share the criterion.

Positions do not depend on how a model spells its bias parameter, and stay well scaled where that
parameter runs to infinity. s is the chart's `sqrt_warp`. With s = 0 and w = 1, rates are near linear in t,
which suits maximisation. With s = 1 and w the root of the trials, t is close to the distance in standard
errors, which suits sampling. For the same reason, with any warp a shared coordinate u is given as v, where
u = sin²(πv/2).

A chart `by_bias` has t = logistic(bias) instead. Where an ROC has a corner at one value of the bias, the
likelihood's crease then lies along an axis, and a climb can follow it.
"""

import math

from recmem_bayes.engine.kernels.functions import log, sine
from recmem_bayes.engine.kernels.jit import inner
from recmem_bayes.engine.kernels.lanes import Lanes, Mask, any_of, lanes, least, most, sqrt, where
from recmem_bayes.engine.kernels.machine import run
from recmem_bayes.engine.kernels.state import EDGE, FAR, NONE, TINY, Chart, Code, Point, SetRow, variable

_ROUNDING = 1e-17  # of a rate: no difference between two rates counts as less
_NEAR = 0.02  # a criterion misses its position by at most this share of the way to an end or a neighbour
_ATTEMPTS = 200
_BISECT_EVERY = 8  # attempts, since Newton's method can cycle


@inner
def _fall(above: Lanes, below: Lanes, next_above: Lanes, next_below: Lanes) -> Lanes:
    """How far a rate falls from one criterion to the next, taken in the smaller tail, and never quite 0."""
    upper = above < next_below
    return most(
        where(upper, above - next_above, next_below - below), _ROUNDING * least(above, next_below) + TINY
    )


@inner
def _warped(x: Lanes, sqrt_warp: float) -> tuple[Lanes, Lanes]:
    """f(x) and its slope."""
    if sqrt_warp == 0:
        return x, lanes(1.0)
    root = sqrt(x)
    return (1 - sqrt_warp) * x + sqrt_warp * root, 1 - sqrt_warp + 0.5 * sqrt_warp / root


@inner
def _finite(slope: Lanes) -> Lanes:
    """A slope that is 0·∞ or has overflowed belongs to a rate that no longer moves."""
    return where(abs(slope) < math.inf, slope, 0.0)


@inner
def _fallback(bias: Lanes, error: Lanes, low: Lanes, high: Lanes, reach: Lanes) -> Lanes:
    """A guess that is sure to make progress: further out if the bracket is open, or else its middle, which
    is geometric where the bracket is wide."""
    geometric = where(low * high > 0, where(high > 0, 1.0, -1.0) * sqrt(low * high), 0.0)
    from_zero = where(low * high == 0, (low + high) / sqrt(high - low), geometric)
    middle = where(high - low > 4 + least(abs(low), abs(high)), from_zero, 0.5 * (low + high))
    return where((low == -FAR) | (high == FAR), bias + where(error > 0, 2.0, -2.0) * reach, middle)


@inner
def _place(
    code: Code,
    point: Point,
    sqrt_warp: float,
    row: SetRow,
    length: Lanes,
    target: Lanes,
    bias: Lanes,
    slack: Lanes,
) -> tuple[Lanes, Lanes, Lanes]:
    """Find the bias at a position, by Newton's method on the position's logit within a bracket.

    A NaN `target` accepts the `bias` as it is. `length` is 2 Σ w·f(A + B). Returns the bias, the position
    reached and its slope, and leaves the registers at that bias.
    """
    registers, lenient, strict, m = point.registers, point.lenient, point.strict, len(code.shared)
    close = _NEAR * least(target, 1 - target)
    low, high, reach, searching = lanes(-FAR), lanes(FAR), lanes(1.0), target == target
    attempt, per_length = 0, 1 / length
    while True:
        registers[m] = bias
        run(code.tape, row.start, row.slopes, registers)
        position, slope = lanes(0.0), lanes(0.0)
        for at in range(row.first_split, row.first_split + row.splits):
            split = code.splits[at]
            above, below = registers[split.above], registers[split.below]
            a, a_slope = _warped(_fall(lenient[at, 2 * m], lenient[at, 2 * m + 1], above, below), sqrt_warp)
            b, b_slope = _warped(_fall(above, below, strict[at, 2 * m], strict[at, 2 * m + 1]), sqrt_warp)
            position += point.split_weights[at] * (a - b)
            slope -= point.split_weights[at] * (a_slope + b_slope) * registers[split.along]
        position, slope = 0.5 + position * per_length, slope * per_length
        error = target - position
        searching &= abs(error) > least(slack, close)
        attempt += 1
        if not any_of(searching) or attempt == _ATTEMPTS:
            return bias, position, slope
        low, high = where(error > 0, bias, low), where(error > 0, high, bias)
        distant = searching & (abs(error) > close)
        change = error
        if any_of(distant):
            odds = target * (1 - position) / (position * (1 - target))
            change = where(distant, log(odds) * position * (1 - position), error)
        guess, reach = bias + change / slope, most(reach, abs(bias))
        wild = searching & ~((low < guess) & (guess < high) & (abs(guess - bias) < 4 * reach))
        if attempt % _BISECT_EVERY == 0:
            wild = searching
        if any_of(wild):
            guess = where(wild, _fallback(bias, error, low, high, reach), guess)
            reach = where(wild & ((low == -FAR) | (high == FAR)), reach * least(2 * reach, 100.0), reach)
            searching &= (low < guess) & (guess < high)
        bias = where(searching, guess, bias)


@inner
def _measure_ends(
    code: Code, point: Point, sqrt_warp: float, row: SetRow, known: bool
) -> tuple[Lanes, Lanes]:
    """Note a set's rates at both ends of its ROC, unless they are `known` from the set before it.

    Returns 2 Σ w·f(A + B), and the sum of the rates above the lenient end.
    """
    registers, lenient, strict, m = point.registers, point.lenient, point.strict, len(code.shared)
    for end in range(2):
        rates = strict if end else lenient
        if not known:
            registers[m] = FAR if end else -FAR
            run(code.tape, row.start, row.stop, registers)
        for at in range(row.first_split, row.first_split + row.splits):
            split = code.splits[at]
            for index in range(2 * m + 2):
                register = code.lists[split.slopes + index]
                rates[at, index] = rates[at - row.splits, index] if known else _finite(registers[register])
    length, top = lanes(0.0), lanes(0.0)
    for at in range(row.first_split, row.first_split + row.splits):
        span = _fall(lenient[at, 2 * m], lenient[at, 2 * m + 1], strict[at, 2 * m], strict[at, 2 * m + 1])
        length += 2 * point.split_weights[at] * _warped(span, sqrt_warp)[0]
        top += lenient[at, 2 * m]
    return length, top


@inner
def _follow_shared(code: Code, point: Point, sqrt_warp: float, row: SetRow, j: int, scale: Lanes) -> None:
    """Note how criterion j's bias must move with each shared coordinate to keep its position.

    That is −(∂t/∂u) / (∂t/∂bias), from the equation for t. `scale` is 1 / (length · ∂t/∂bias).
    """
    registers, lenient, strict, m = point.registers, point.lenient, point.strict, len(code.shared)
    for k in range(m):
        point.bias_slopes[j, k] = 0.0
    for at in range(row.first_split, row.first_split + row.splits):
        split = code.splits[at]
        above, below = registers[split.above], registers[split.below]
        a = _fall(lenient[at, 2 * m], lenient[at, 2 * m + 1], above, below)
        b = _fall(above, below, strict[at, 2 * m], strict[at, 2 * m + 1])
        of_span, weight = (2 * point.x[j] - 1) * _warped(a + b, sqrt_warp)[1], point.split_weights[at]
        per_a, per_b = (
            weight * (_warped(a, sqrt_warp)[1] - of_span),
            weight * (_warped(b, sqrt_warp)[1] + of_span),
        )
        a_upper, b_upper = lenient[at, 2 * m] < below, above < strict[at, 2 * m + 1]
        for k in range(m):
            up = _finite(registers[code.lists[split.slopes + 2 * k]])
            down = _finite(registers[code.lists[split.slopes + 2 * k + 1]])
            a_slope = where(a_upper, lenient[at, 2 * k] - up, down - lenient[at, 2 * k + 1])
            b_slope = where(b_upper, up - strict[at, 2 * k], strict[at, 2 * k + 1] - down)
            point.bias_slopes[j, k] -= per_a * a_slope - per_b * b_slope
    for k in range(m):
        point.bias_slopes[j, k] = _finite(point.bias_slopes[j, k] * scale)


@inner
def _add_to_cells(code: Code, point: Point, row: SetRow, j: int) -> None:
    """Add what lies between criterion j and the one before to its cells, and after the last one, the rest."""
    registers, last, slopes, m = point.registers, point.last, point.cell_slopes, len(code.shared)
    rank, total = j - row.first_criterion, lanes(0.0)
    is_first, is_last = rank == 0, rank == row.criteria - 1
    for at in range(row.first_split, row.first_split + row.splits):
        split = code.splits[at]
        cell, next_cell = code.lists[split.cells + rank], code.lists[split.cells + rank + 1]
        above, below, along = registers[split.above], registers[split.below], _finite(registers[split.along])
        if is_first:
            last[at, 2 * m], last[at, 2 * m + 1] = math.inf, 0.0
        upper = last[at, 2 * m] < below
        point.probabilities[cell] += _fall(last[at, 2 * m], last[at, 2 * m + 1], above, below)
        last[at, 2 * m], last[at, 2 * m + 1] = above, below
        total += above
        # The empty cell between tied criteria stays empty as they move.
        moved = along * point.bias_slopes[j, m]
        slopes[cell, m + 1] -= (1 - point.tied[j]) * moved
        slopes[next_cell, m] += moved if is_last else (1 - point.tied[j + 1]) * moved
        for k in range(m):
            carried = along * point.bias_slopes[j, k]
            up = _finite(registers[code.lists[split.slopes + 2 * k]]) + carried
            down = _finite(registers[code.lists[split.slopes + 2 * k + 1]]) - carried
            slopes[cell, k] += (
                down if is_first else where(upper, last[at, 2 * k] - up, down - last[at, 2 * k + 1])
            )
            last[at, 2 * k], last[at, 2 * k + 1] = up, down
            if is_last:
                slopes[next_cell, k] += up
        if is_last:
            point.probabilities[next_cell] += above
    point.rates[j] = total / row.splits


@inner
def _place_set(code: Code, point: Point, chart: Chart, row: SetRow, known: bool, from_rates: Mask) -> None:
    """Place a set's criteria in turn, and add what they divide to the cells."""
    x, tied, m = point.x, point.tied, len(code.shared)
    length, top = _measure_ends(code, point, chart.sqrt_warp, row, known)
    next_position = lanes(math.inf)
    for j in range(row.first_criterion + row.criteria - 1, row.first_criterion - 1, -1):
        point.rates[j] = next_position  # of the next one that is not tied to it, until its rate is known
        next_position = where(tied[j] > 0, next_position, x[j])
    for j in range(row.first_criterion, row.first_criterion + row.criteria):
        target = where(from_rates, 2 * (top - row.splits * x[j]) / length, x[j])
        target, bias, slack = least(most(target, EDGE), 1 - EDGE), point.bias[j], point.slack[j]
        if chart.by_bias:
            bias, target = where(target == target, log(target / (1 - target)), bias), lanes(math.nan)
        if j > row.first_criterion:
            bias, target = where(tied[j] > 0, point.bias[j - 1], bias), where(tied[j] > 0, math.nan, target)
            slack = least(slack, most(_NEAR * abs(target - x[j - 1]), 1e-15))
        slack = least(slack, most(_NEAR * abs(point.rates[j] - target), 1e-15))
        point.bias[j], position, slope = _place(
            code, point, chart.sqrt_warp, row, length, target, bias, slack
        )
        run(code.tape, row.slopes, row.stop, point.registers)
        if chart.by_bias:
            position = x[j] if j == row.first_criterion else where(tied[j] > 0, x[j - 1], x[j])
            position = least(most(EDGE, position), 1 - EDGE)
            slope = position * (1 - position)
        x[j], point.bias_slopes[j, m] = position, where(slope > TINY, 1 / slope, 0.0)
        scale = lanes(0.0) if chart.by_bias else point.bias_slopes[j, m] / length
        _follow_shared(code, point, chart.sqrt_warp, row, j, scale)
        _add_to_cells(code, point, row, j)


@inner
def locate(code: Code, point: Point, chart: Chart, from_rates: Mask) -> None:
    """Fill in the probabilities, the biases and their slopes at `point.x`, from the biases that it has.

    Positions become the ones reached. A NaN position keeps its bias. In the lanes `from_rates`, positions
    are given as the mean rate above each criterion, which does not depend on the model.
    """
    registers, probabilities, slopes = point.registers, point.probabilities, point.cell_slopes
    n, m = len(point.bias), len(code.shared)
    for k in range(m):
        registers[k] = point.x[n + k]
        if chart.sqrt_warp:
            root = sine(0.5 * math.pi * point.x[n + k])
            registers[k] = least(most(root * root, EDGE), 1 - EDGE)
    run(code.tape, variable(0), code.opening, registers)
    for cell in range(len(probabilities)):
        written = code.cells[cell].written
        probabilities[cell] = lanes(0.0) if written == NONE else most(registers[code.lists[written]], 0.0)
        slopes[cell, m], slopes[cell, m + 1] = 0.0, 0.0
        for k in range(m):
            slopes[cell, k] = 0.0
            if written != NONE:  # a probability that is lost to rounding has no slope to speak of
                slopes[cell, k] = where(
                    probabilities[cell] > TINY, _finite(registers[code.lists[written + 1 + k]]), 0.0
                )
    for at in range(len(code.sets)):
        known = at > 0 and code.sets[at].start == code.sets[at - 1].start
        _place_set(code, point, chart, code.sets[at], known, from_rates)
    for cell in range(len(probabilities)):
        probabilities[cell] = most(probabilities[cell], 0.0 if code.cells[cell].tree == NONE else TINY)
    for k in range(m if chart.sqrt_warp else 0):
        stretch = math.pi * sqrt(registers[k] * (1 - registers[k]))
        for cell in range(len(probabilities)):
            slopes[cell, k] *= stretch
        for j in range(n):
            point.bias_slopes[j, k] *= stretch
