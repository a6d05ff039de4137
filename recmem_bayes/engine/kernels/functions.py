"""exp, log, sin and the normal distribution, on `Lanes`. The C library's take one number at a time.

Each is a polynomial on a short range, good to about 14 digits, in the far tails too.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev
from scipy import special

from recmem_bayes.base.arrays import Floats
from recmem_bayes.engine.kernels.jit import inner
from recmem_bayes.engine.kernels.lanes import Lanes, exponent, least, most, power_of_two, rounded, sqrt, where

LOG_PEAK = -0.5 * math.log(2 * math.pi)  # of the standard normal density
PEAK = math.exp(LOG_PEAK)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first times a whole number is exact
_LOG2_E, _ROOT_2 = 1 / math.log(2), math.sqrt(2)
_LEAST_EXPONENT, _MOST_EXPONENT = -685.0, 709.0  # below the first, products with exp(x) would soon underflow
_PIVOT = 5.0  # the z that maps to the middle of the Mills ratio's polynomial


def _interpolated(function: Callable[[Floats], Floats], degree: int) -> tuple[float, ...]:
    """The coefficients, highest first, of the polynomial through Chebyshev's points on [−1, 1]."""
    series = chebyshev.Chebyshev.interpolate(function, degree).coef
    return tuple(chebyshev.cheb2poly(series)[::-1].tolist())


def _scaled_tail(t: Floats) -> Floats:
    z = _PIVOT * (1 + t) / (1 - t)
    return (z + _PIVOT) * special.erfcx(z / _ROOT_2) / 2


_EXP = np.array([1 / math.factorial(power) for power in range(13, 1, -1)])  # (exp(r) − 1 − r) / r²
_ATANH = np.array([2 / power for power in range(21, 1, -2)])  # (2·atanh(s) − 2s) / s³, in s²
_SINE = np.array(
    [(-1) ** (power // 2) / math.factorial(power) for power in range(19, 0, -2)]
)  # sin(x)/x, in x²
_MILLS = np.array(_interpolated(_scaled_tail, 21))


@inner
def _polynomial(coefficients: Floats, x: Lanes) -> Lanes:
    """Horner's rule on the odd and the even powers, which the processor can work on side by side."""
    square = x * x
    odd, even = coefficients[0] * square + coefficients[2], coefficients[1] * square + coefficients[3]
    for index in range(4, len(coefficients), 2):
        odd, even = odd * square + coefficients[index], even * square + coefficients[index + 1]
    return odd * x + even


@inner
def exp_less(x: Lanes, amount: float) -> Lanes:
    """exp(x) − amount, as 2^k·(exp(r) − 1) + (2^k − amount) with x = k·ln 2 + r, so that expm1 is precise."""
    within = least(most(x, _LEAST_EXPONENT), _MOST_EXPONENT)
    k = rounded(within * _LOG2_E)
    rest = within - k * _LN2_HIGH - k * _LN2_LOW
    scale = where(x < _LEAST_EXPONENT, 0.0, power_of_two(k))
    return scale * (rest + rest * rest * _polynomial(_EXP, rest)) + (scale - amount)


@inner
def log(x: Lanes) -> Lanes:
    """k·ln 2 + 2·atanh(s), where x = 2^k·f with f near 1, and s = (f − 1) / (f + 1)."""
    k = least(exponent(x * _ROOT_2), 1022.0)
    fraction = x * power_of_two(-k)
    s = (fraction - 1) / (fraction + 1)
    value = k * _LN2_HIGH + (2 * s + (s * s * s * _polynomial(_ATANH, s * s) + k * _LN2_LOW))
    return where(x > 0, where(x < math.inf, value, x), where(x == 0, -math.inf, math.nan))


@inner
def sine(x: Lanes) -> Lanes:
    """sin(x) for x from 0 to π/2, by its Taylor series."""
    return x * _polynomial(_SINE, x * x)


@inner
def scaled_tail(z: Lanes) -> Lanes:
    """Phi(−z)·exp(z²/2) for z ≥ 0. Times z + 5, it is smooth in t = (z − 5) / (z + 5) up to z = ∞."""
    inverse = 1 / (z + _PIVOT)
    return inverse * _polynomial(_MILLS, 1 - 2 * _PIVOT * inverse)


@inner
def tail(z: Lanes) -> Lanes:
    """Phi(−|z|), the smaller tail of the standard normal distribution."""
    return exp_less(-0.5 * z * z, 0.0) * scaled_tail(abs(z))


@inner
def probit(p: Lanes) -> Lanes:
    """The inverse of Phi: formula 26.2.23 of Abramowitz and Stegun, and two of Halley's steps."""
    smaller = most(least(p, 1 - p), 1e-290)
    t = sqrt(-2 * log(smaller))
    z = t - (2.515517 + t * (0.802853 + t * 0.010328)) / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)))
    for _ in range(2):
        z = abs(z)
        excess = (scaled_tail(z) - smaller * exp_less(0.5 * z * z, 0.0)) / PEAK
        z += excess / (1 - 0.5 * z * excess)
    return where(p < 0.5, -z, z)
