"""The plain value of an expression on arrays, and places within a range."""

import math
from collections.abc import Callable, Mapping

import numpy as np
import sympy

from recmem_bayes.base.arrays import Floats
from recmem_bayes.core.logspace import ARRAYS, Array, Backend, Evaluator

NEAREST_END = 1e-15  # how close a share comes to 0 or 1, where an endless range has no value
_HALVINGS = 53  # the bits of a double


def evaluate(expression: sympy.Expr, values: Mapping[str, Array], backend: Backend = ARRAYS) -> Array:
    """The value of `expression`, given its symbols' `values`."""
    with np.errstate(all="ignore"):
        return Evaluator(values, backend)(expression)


def number(value: float) -> sympy.Expr:
    """A constant for an expression. Whole numbers stay whole, so that SymPy can drop a factor of 1."""
    return sympy.Integer(int(value)) if float(value).is_integer() else sympy.Float(value)


def inside(bounds: tuple[float, float], share: Array) -> Array:
    """The point a `share` (between 0 and 1) of the way through a range that may be endless."""
    low, high = bounds
    if math.isfinite(low) and math.isfinite(high):
        return low + (high - low) * share
    if math.isfinite(low):
        return low + share / (1 - share)
    if math.isfinite(high):
        return high - (1 - share) / share
    return (share - 0.5) / (share * (1 - share))


def bisect(rising: Callable[[Floats], Floats], shares: Floats) -> Floats:
    """The places in (0, 1) at which a rising function has gone these `shares` of its whole way."""
    first, last = (rising(np.array([end])) for end in (NEAREST_END, 1 - NEAREST_END))
    target = first + (last - first) * shares
    place = np.full(target.shape, 0.5)
    for halving in range(2, _HALVINGS):
        place += np.where(rising(place) < target, 1, -1) * 2.0**-halving
    return place
