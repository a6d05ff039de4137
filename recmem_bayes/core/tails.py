"""Rewriting a probability so that it and its complement keep their precision in the tails.

An *event* is a part p of the expression whose complement q = 1 − p has a precise form of its own: a parameter
in [0, 1], Phi(z), logistic(x), or exp(x) where x is never positive. A polynomial of degree n in p is
rewritten in Bernstein's form, Σ bᵢ·pⁱ·qⁿ⁻ⁱ, so for n = 1 as p·rate(p=1) + q·rate(p=0). Only one term of that
sum is left at each end of p's range, and so nothing cancels there. In a ratio N / D the same is done to N, D
and D − N. `validity.imprecision` checks the outcome.
"""

import math
from collections.abc import Mapping
from functools import lru_cache

import numpy as np
import sympy

from recmem_bayes.core.functions import Log, Log1p, Logistic, OneMinusExp, Phi
from recmem_bayes.core.integral import Quadrature
from recmem_bayes.core.logspace import Evaluator
from recmem_bayes.core.parameters import Bounds, Parameter, Term, wide_values

_MAX_EVENTS = 8  # each may double the number of terms
_MAX_DEGREE = 6
_MAX_EXPANDED = 60  # operations in a ratio that is multiplied out
_TRIAL_POINTS = 64

Ranges = tuple[tuple[str, Bounds], ...]


@lru_cache(maxsize=1024)
def both_tails(rate: sympy.Expr, ranges: Ranges, bias: sympy.Symbol | None) -> tuple[sympy.Expr, sympy.Expr]:
    """`rate` and 1 − `rate`, each as a sum of non-negative products where its form allows."""
    if rate.has(Quadrature):
        return rate, 1 - rate
    rate = _precise_logs(as_logistic(rate), ranges, bias)
    events = _events(rate, ranges, bias)
    divisors = [power.base for power in _outer_parts(rate, sympy.Pow) if power.exp < 0]
    if not any(bias is None or base.has(bias) for base in divisors) or sympy.count_ops(rate) > _MAX_EXPANDED:
        return _bernstein(rate, events), _bernstein(1 - rate, events)
    hidden = {part: sympy.Dummy() for part in _outer_parts(rate, sympy.Function)}
    top, bottom = sympy.fraction(sympy.together(rate.xreplace(hidden)))
    shown = {dummy: part for part, dummy in hidden.items()}
    above, below, whole = (
        _bernstein(sympy.expand(part).xreplace(shown), events) for part in (top, bottom - top, bottom)
    )
    return above / whole, below / whole


def as_logistic(expression: sympy.Expr) -> sympy.Expr:
    """The expression with each A / (A + B), where A / B is an exponential, as logistic(ln(A / B)).

    The ratio itself would be infinity over infinity in one tail.
    """

    def rewritten(product: sympy.Expr) -> sympy.Expr:
        factors = sympy.Mul.make_args(product)
        for factor in factors:
            if not (factor.is_Pow and factor.exp == -1 and factor.base.is_Add and len(factor.base.args) == 2):
                continue
            a, b = sorted(factor.base.args, key=lambda term: (term not in factors, term.has(sympy.exp)))
            weight, power = sympy.powsimp(a / b).as_independent(sympy.exp, as_Add=False)
            if isinstance(power, sympy.exp) and not weight.could_extract_minus_sign():
                return sympy.powsimp(product / factor / a) * Logistic(power.args[0] + Log(weight))
        return product

    if expression.is_Atom or not expression.has(sympy.exp):
        return expression
    whole = rewritten(expression) if expression.is_Mul or expression.is_Pow else expression
    return whole.func(*map(as_logistic, whole.args)) if whole.args else whole


def _outer_parts(expression: sympy.Expr, kind: type) -> set[sympy.Expr]:
    """The parts of this kind that are not inside a function."""
    inner = (
        ()
        if isinstance(expression, sympy.Function)
        else (_outer_parts(part, kind) for part in expression.args)
    )
    return set().union(*inner, [expression] if isinstance(expression, kind) else [])


def _stays_within(expression: sympy.Expr, low: float, high: float, ranges: Ranges) -> bool:
    """Whether an expression lies between these limits wherever its parameters are tried."""
    if not {symbol.name for symbol in expression.free_symbols} <= set(dict(ranges)):
        return False
    values = wide_values([Parameter(Term(name), *bounds) for name, bounds in ranges], _TRIAL_POINTS)
    with np.errstate(all="ignore"):
        found = Evaluator(values, capped=True)(expression)
    return bool(np.all((found >= low) & (found <= high + 1e-12)))


def _precise_logs(expression: sympy.Expr, ranges: Ranges, bias: sympy.Symbol | None) -> sympy.Expr:
    """Roots and high powers of a probability p become exp(n·ln p). If p is a sum, ln p becomes −ln(1 +
    q/p)."""
    if expression.is_Atom or not expression.has(sympy.Pow, Log):
        return expression
    whole = expression.func(*(_precise_logs(part, ranges, bias) for part in expression.args))
    is_root = whole.is_Pow and whole.exp > 0 and not (whole.exp.is_Integer and whole.exp <= _MAX_DEGREE)
    if not (is_root or isinstance(whole, Log)) or bias is None or not whole.has(bias):
        return whole
    p = whole.args[0]
    if not _stays_within(p, 0, 1, ranges):
        return whole
    if p in (bias, 1 - bias) or isinstance(p, sympy.Function):
        log = Log(p)
    else:
        above, below = both_tails(p, ranges, bias)
        log = -Log1p(below / above)
    return sympy.exp(whole.exp * log) if is_root else log


def _events(rate: sympy.Expr, ranges: Ranges, bias: sympy.Symbol | None) -> dict[sympy.Expr, sympy.Expr]:
    """The events in a rate, each with its complement. Those with the bias come last."""
    shares = [sympy.Symbol(name) for name, (low, high) in ranges if low >= 0 and high <= 1]
    events = {symbol: 1 - symbol for symbol in shares if rate.has(symbol)}
    events |= {link: link.func(-link.args[0]) for link in rate.atoms(Phi, Logistic)}
    events |= {
        power: OneMinusExp(power.args[0])
        for power in rate.atoms(sympy.exp)
        if isinstance(-power.args[0], sympy.exp) or _stays_within(power.args[0], -math.inf, 0, ranges)
    }
    ordered = sorted(events, key=lambda event: (event.has(bias), sympy.default_sort_key(event)))
    return {event: events[event] for event in ordered[-_MAX_EVENTS:]}


def _bernstein(expression: sympy.Expr, events: Mapping[sympy.Expr, sympy.Expr]) -> sympy.Expr:
    stand_in, remaining = sympy.Dummy(), dict(events)
    for p, q in events.items():
        del remaining[p]
        if not expression.has(p):
            continue
        masked = expression.xreplace({p: stand_in})
        if isinstance(p, Phi | Logistic):
            masked = masked.xreplace({q: 1 - stand_in})
        if not masked.diff(stand_in).has(stand_in):
            weights = [masked.xreplace({stand_in: end}) for end in (sympy.S.Zero, sympy.S.One)]
        elif not (weights := _bernstein_weights(masked, stand_in)):
            continue
        degree = len(weights) - 1
        return sympy.Add(
            *(p**i * q ** (degree - i) * _bernstein(w, remaining) for i, w in enumerate(weights))
        )
    return expression


def _bernstein_weights(expression: sympy.Expr, p: sympy.Symbol) -> list[sympy.Expr]:
    """The weights of pⁱ·qⁿ⁻ⁱ, from the coefficients aⱼ of pʲ: Σ C(n − j, i − j)·aⱼ. Empty if there are
    none."""
    if not expression.is_polynomial(p) or sympy.count_ops(expression) > _MAX_EXPANDED:
        return []
    derivatives = [expression]
    while derivatives[-1].has(p):
        if len(derivatives) > _MAX_DEGREE:
            return []
        derivatives.append(derivatives[-1].diff(p))
    powers = [each.xreplace({p: sympy.S.Zero}) / math.factorial(j) for j, each in enumerate(derivatives)]
    n = len(powers) - 1
    return [sympy.Add(*(math.comb(n - j, i - j) * powers[j] for j in range(i + 1))) for i in range(n + 1)]
