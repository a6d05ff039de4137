"""The interpreter that evaluates a model's equations. A model is data to it, and never becomes code."""

import math

import numpy as np

from recmem_bayes.engine.kernels.functions import PEAK, exp_less, log, probit, scaled_tail, tail
from recmem_bayes.engine.kernels.jit import inner
from recmem_bayes.engine.kernels.lanes import (
    LaneArray,
    Lanes,
    any_of,
    lanes,
    least,
    most,
    rounded,
    sqrt,
    where,
)
from recmem_bayes.engine.kernels.state import Table

# PHI and LOGISTIC write three registers: the function, its complement, and its slope.
MUL, ADD, SUB, DIV, PHI, LOGISTIC, SQRT, POW, EXP, LOG, ONE_MINUS_EXP, ABS, SIGN, PROBIT = range(14)
MIN, MAX, LOG1P, LOG_PHI = range(14, 18)
VALUE, COMPLEMENT, SLOPE = range(LINK_RESULTS := 3)
_SATURATED = 1e3  # from here on, both links are exactly 0 or 1
_LARGEST_EXPONENT = 300.0  # so that the product of two such powers is finite


@inner
def _rare(operation: int, a: Lanes, b: Lanes) -> Lanes:
    """The operations that few equations have in their inner loop."""
    if operation == SQRT:
        return sqrt(a)
    if operation == ABS:
        return abs(a)
    if operation == SIGN:
        return where(a >= 0, 1.0, -1.0)
    if operation == MIN:
        return least(a, b)
    if operation == MAX:
        return most(a, b)
    if operation == PROBIT:
        return probit(a)
    if operation == EXP:
        return exp_less(least(a, _LARGEST_EXPONENT), 0.0)
    if operation == ONE_MINUS_EXP:
        return -exp_less(a, 1.0)
    if operation == POW:
        sign = where(rounded(b) != b, math.nan, where(rounded(0.5 * b) == 0.5 * b, 1.0, -1.0))
        return where(b == 0, 1.0, where(a < 0, sign, 1.0) * exp_less(b * log(abs(a)), 0.0))
    if operation == LOG:
        return log(a)
    # What is left is ln(1 + x), which Kahan's quotient keeps precise for a small x, or the log of a tail.
    x = -tail(a) if operation == LOG_PHI else a
    whole, lower = 1 + x, where(a < 0, 1.0, 0.0) * (1.0 if operation == LOG_PHI else 0.0) > 0
    logarithm = log(where(lower, scaled_tail(abs(a)), whole))
    upper = where(whole == 1, x, logarithm * where(abs(x) < 1, x / (whole - 1), 1.0))
    return where(lower, logarithm - 0.5 * a * a, where(whole == 0, -math.inf, upper))


@inner
def _link(operation: int, a: Lanes) -> tuple[Lanes, Lanes]:
    """The smaller tail of Phi or of the logistic function, and its slope."""
    if not any_of(~(abs(a) > _SATURATED)):
        return lanes(0.0), lanes(0.0)
    if operation == PHI:
        bell = exp_less(-0.5 * a * a, 0.0)
        return bell * scaled_tail(abs(a)), bell * PEAK
    odds = exp_less(-abs(a), 0.0)
    smaller = odds / (1 + odds)
    return smaller, smaller * (1 - smaller)


@inner
def run(tape: Table, start: int, stop: int, registers: LaneArray) -> None:
    """Carry out the instructions from `start` to `stop`."""
    for row in range(np.uint64(start), np.uint64(stop)):
        instruction = tape[row]
        operation, result = instruction.operation, instruction.result
        a, b = registers[instruction.first], registers[instruction.second]
        if operation == MUL:
            registers[result] = a * b
        elif operation == ADD:
            registers[result] = a + b
        elif operation == SUB:
            registers[result] = a - b
        elif operation == DIV:
            registers[result] = a / b
        elif operation == PHI or operation == LOGISTIC:  # noqa: SIM109 `in` is slow to compile
            smaller, registers[result + SLOPE] = _link(operation, a)
            registers[result + VALUE] = where(a < 0, smaller, 1 - smaller)
            registers[result + COMPLEMENT] = where(a < 0, 1 - smaller, smaller)
        else:
            registers[result] = _rare(operation, a, b)
