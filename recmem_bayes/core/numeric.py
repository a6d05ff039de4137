"""The plain value of an expression on arrays."""

import math
from collections.abc import Mapping

import numpy as np
import sympy

from recmem_bayes.core.logspace import ARRAYS, Array, Backend, Evaluator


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
