"""Linear algebra on matrices too small to repay a call of LAPACK. Symmetric ones are lower triangles."""

import math
from typing import NamedTuple

from recmem_bayes.engine.kernels.functions import log
from recmem_bayes.engine.kernels.jit import inner
from recmem_bayes.engine.kernels.lanes import LaneArray, Lanes, any_of, lanes, most, where

_ROUNDING = 1e-15  # the share of a diagonal entry that rounding alone may leave in its pivot
_LEAST_PIVOT = 1e-200
_RIDGE, _RELATIVE_RIDGE = 1e-9, 1e-13  # keep a step finite where the likelihood is flat
_FEW, _BULK_ATTEMPTS = 10, 3
_LEAST_GAIN = 1e-12  # for which a variable is freed from its bound


class Box(NamedTuple):
    """The bounds on a step, the best step within them, and working space."""

    low: LaneArray
    high: LaneArray
    step: LaneArray
    move: LaneArray
    pull: LaneArray


@inner
def factor(matrix: LaneArray, ridge: LaneArray, factors: LaneArray) -> None:
    """Write `matrix` + diag(`ridge`) as L·D·Lᵀ: `factors` gets D on its diagonal, L below, and L·D above.

    An infinite ridge takes a variable out of the system. Zeros are skipped, so the criteria's diagonal or
    tridiagonal block costs little. No pivot falls below its rounding error, so D is positive.
    """
    size = len(ridge)
    for a in range(size):
        for b in range(a + 1):
            factors[a, b] = matrix[a, b]
    for k in range(size):
        factors[k, k] = most(factors[k, k] + ridge[k], most(_ROUNDING * matrix[k, k], _LEAST_PIVOT))
        inverse = 1 / factors[k, k]
        for a in range(k + 1, size):
            factors[k, a] = factors[a, k]
            if any_of(factors[k, a] != 0):
                ratio = factors[a, k] = factors[k, a] * inverse
                for b in range(k + 1, a + 1):
                    factors[a, b] -= ratio * factors[k, b]


@inner
def log_volume(matrix: LaneArray, ridge: LaneArray, factors: LaneArray) -> Lanes:
    """Half the log determinant of `matrix` + diag(`ridge`), without the variables whose ridge is infinite.

    What rounding alone may have made of a pivot is no volume, however large its units make it.
    """
    factor(matrix, ridge, factors)
    total = lanes(0.0)
    for k in range(len(ridge)):
        resolved = factors[k, k] > ridge[k] + _ROUNDING * matrix[k, k]
        total += log(
            where(ridge[k] == math.inf, 1.0, most(where(resolved, factors[k, k], ridge[k]), _LEAST_PIVOT))
        )
    return 0.5 * total


@inner
def multiply(matrix: LaneArray, vector: LaneArray, result: LaneArray) -> Lanes:
    """Write matrix · vector, and return vector · matrix · vector."""
    total = lanes(0.0)
    for a in range(len(vector)):
        own, before = vector[a], lanes(0.0)
        for b in range(a):
            before += matrix[a, b] * vector[b]
            result[b] += matrix[a, b] * own
        result[a] = before + matrix[a, a] * own
        total += (before + result[a]) * own
    return total


@inner
def best_step(matrix: LaneArray, gradient: LaneArray, box: Box, ridge: LaneArray, factors: LaneArray) -> None:
    """Maximise gradient·s − s·matrix·s/2 for s in a box.

    This is the active-set method (Nocedal and Wright, 2006, §16.5): go towards the best step for the free
    variables until one meets a bound, and hold that one. If none does, free the one that would gain most.
    With many variables, the first attempts hold all that would cross a bound, which saves most of the rest.
    """
    low, high, step, move, pull = box
    size, going = len(step), lanes(0.0) == 0
    for a in range(size):
        step[a], pull[a] = 0.0, gradient[a]
        blocked = where(gradient[a] > 0, high[a], -low[a]) <= 0
        ridge[a] = where(blocked, math.inf, _RIDGE + _RELATIVE_RIDGE * matrix[a, a])
    for attempt in range(2 * size + 2):
        factor(matrix, ridge, factors)
        for a in range(size):
            value = pull[a]
            for b in range(a):
                value -= factors[a, b] * move[b]
            move[a] = value
        share, blocker = lanes(1.0), lanes(-1.0)
        for a in range(size - 1, -1, -1):
            value = move[a] / factors[a, a]
            for b in range(a + 1, size):
                value -= factors[b, a] * move[b]
            move[a] = value
            allowed = abs((where(value > 0, high[a], low[a]) - step[a]) / value)
            share, blocker = where(allowed < share, allowed, share), where(allowed < share, a, blocker)
        holding, in_bulk = blocker >= 0, size > _FEW and attempt < _BULK_ATTEMPTS
        for a in range(size):
            bound, blocks = where(move[a] > 0, high[a], low[a]), going & (blocker == a)
            if in_bulk:
                blocks |= going & (abs(move[a]) > abs(bound - step[a]))
            step[a] = where(blocks, bound, where(going, step[a] + share * move[a], step[a]))
            ridge[a] = where(blocks, math.inf, ridge[a])
            holding |= ridge[a] == math.inf
        going &= holding
        if not any_of(going):
            return
        multiply(matrix, step, pull)
        freed, best_gain = lanes(-1.0), lanes(_LEAST_GAIN)
        for a in range(size):
            pull[a] = gradient[a] - pull[a] - _RIDGE * step[a]
            gain = pull[a] * (where(pull[a] > 0, high[a], low[a]) - step[a])
            better = (ridge[a] == math.inf) & (gain > best_gain) & (blocker < 0)
            freed, best_gain = where(better, a, freed), where(better, gain, best_gain)
        going &= (blocker >= 0) | (freed >= 0)
        if not any_of(going):
            return
        for a in range(size):
            ridge[a] = where(freed == a, _RIDGE + _RELATIVE_RIDGE * matrix[a, a], ridge[a])
