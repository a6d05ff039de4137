"""Coordinates in which every parameter space is the unit cube, with infinity on its faces."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import sympy
from numpy.typing import ArrayLike

from recmem_bayes.base.arrays import Floats
from recmem_bayes.core.functions import Abs, Log, Log1p, Logistic, Min, OneMinusExp, Phi, Probit, Sign
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.links import LINKS
from recmem_bayes.core.numeric import evaluate
from recmem_bayes.core.parameters import Parameter, families
from recmem_bayes.core.strengths import Bias
from recmem_bayes.engine.kernels.state import EDGE

BIAS = sympy.Symbol("#bias")
_U, _X = sympy.symbols("#u #x")
_DISTANT = 6.0
_LOG_SCALE = 2  # of the logarithmic map, which then has about the same middle, and ends near 46
_TYPICAL = 1.5  # the value halfway along a half-infinite range


@dataclass(frozen=True)
class UnitCubeMap:
    """Maps between parameters and coordinates. Coordinates' names begin with "#", so none can clash.

    Attributes:
        inputs: The shared parameters' coordinates.
        definitions: Each shared parameter, and each step on the way to it, in terms of the coordinates.
        inverses: Each coordinate in terms of the parameters.
        endless: For each coordinate, whether its faces lie at infinity or on the way there.
        divides: For each coordinate, whether the equations divide by its parameter, as by a spread.
        bias: The bias parameter in terms of `BIAS`, which runs over the real line from lenient to strict.
        bias_inverse: `BIAS` in terms of the bias parameter.
        bias_substitution: Puts `bias` into equations, and its distance from its upper end without
            cancellation.
    """

    inputs: tuple[sympy.Symbol, ...]
    definitions: Mapping[sympy.Symbol, sympy.Expr]
    inverses: tuple[sympy.Expr, ...]
    endless: tuple[tuple[bool, bool], ...]
    divides: tuple[bool, ...]
    bias: sympy.Expr
    bias_inverse: sympy.Expr
    bias_substitution: Mapping[sympy.Expr, sympy.Expr]

    def values(self, shared: Floats) -> dict[str, Floats]:
        """The shared parameters at coordinates with the axes (…, m)."""
        known = {symbol.name: shared[..., index] for index, symbol in enumerate(self.inputs)}
        for symbol, definition in self.definitions.items():
            known[symbol.name] = evaluate(definition, known)
        return {name: value for name, value in known.items() if not name.startswith("#")}

    def of(self, values: Mapping[str, ArrayLike]) -> Floats:
        """The coordinates, (…, m), of shared parameters' values, which may be infinite."""
        finite = {name: np.clip(value, -1e100, 1e100) for name, value in values.items()}
        columns = np.broadcast_arrays(*(evaluate(inverse, finite) for inverse in self.inverses))
        return np.clip(np.nan_to_num(np.stack(columns, axis=-1), nan=0.5), EDGE, 1 - EDGE)


def unit_cube_map(likelihood: Likelihood) -> UnitCubeMap:
    """Each range maps onto [0, 1]; an ordered parameter takes a share of what those above it leave."""
    equations = likelihood.equations
    inputs = tuple(sympy.Symbol(f"#{index}") for index in range(len(likelihood.shared)))
    definitions: dict[sympy.Symbol, sympy.Expr] = {}
    divisors = {
        power.base
        for each in (*equations, *likelihood.units.values())
        for power in each.atoms(sympy.Pow)
        if power.exp < 0
    }
    family_of = {member.name: family for family in families(likelihood.shared) for member in family}
    inverses, endless, divides = [], [], []
    for parameter, coordinate in zip(likelihood.shared, inputs, strict=True):
        family = family_of[parameter.name]
        hull = _widened(min(member.low for member in family), max(member.high for member in family))
        # Dividing by a parameter at 0 is as good as multiplying by one at infinity.
        divides.append(sympy.Symbol(parameter.name) in divisors)
        endless.append((math.isinf(hull[0]) or (divides[-1] and parameter.low == 0), math.isinf(hull[1])))
        members = [sympy.Symbol(member.name) for member in family]
        is_held_near = likelihood.has_integral and parameter.name in likelihood.shifts
        forward, backward = _unit_map(hull, members, equations, is_held_near)
        unit = likelihood.units.get(parameter.name, sympy.S.One)
        low, high = (
            default if end in hull else float(evaluate(backward, {_X.name: end}))
            for end, default in ((parameter.low, 0), (parameter.high, 1))
        )
        tops = [high] if high < 1 or not parameter.upper_neighbours else []
        top = _least([*tops, *(sympy.Symbol(f"#unit {name}") for name in parameter.upper_neighbours)])
        level, room = sympy.Symbol(f"#unit {parameter.name}"), _room_below(parameter, family)
        definitions[level] = low + (top - low) * _favour_top(coordinate, room)
        definitions[sympy.Symbol(parameter.name)] = unit * forward.xreplace({_U: level})
        top = _least(
            [*tops, *(backward.xreplace({_X: sympy.Symbol(name)}) for name in parameter.upper_neighbours)]
        )
        share = (backward.xreplace({_X: sympy.Symbol(parameter.name) / unit}) - low) / (top - low)
        inverses.append(_favour_top(share, sympy.Rational(1, room)))
    in_order = dict(sorted(definitions.items(), key=lambda item: item[0].name in likelihood.units))
    return UnitCubeMap(
        inputs, in_order, tuple(inverses), tuple(endless), tuple(divides), *_bias_map(likelihood)
    )


def _widened(low: float, high: float) -> tuple[float, float]:
    """A range with its distant bounds at infinity. Spread evenly, most of [0, 100] would be at ceiling."""
    if low > _TYPICAL or high < -_TYPICAL:
        return (low, math.inf) if low > 0 and high > _DISTANT * low else (low, high)
    return -math.inf if low < -_DISTANT / 2 else low, math.inf if high > _DISTANT else high


def _room_below(parameter: Parameter, family: Sequence[Parameter]) -> int:
    """How many parameters must fit under this one's top, itself included. A pair needs no special care."""
    below = {parameter.name}
    for other in family:
        if not below.isdisjoint(other.upper_neighbours):
            below.add(other.name)
    return len(below) if len(family) > 2 else 1


def _favour_top(share: sympy.Expr, odds: int | sympy.Expr) -> sympy.Expr:
    """A share with its odds multiplied. With k parameters to fit, the largest then takes k / (k + 1) in the
    middle of the cube, so that they are evenly spread there, and do not crowd towards the bottom."""
    return odds * share / (1 + (odds - 1) * share)


def _least(values: Sequence[float | sympy.Expr]) -> sympy.Expr:
    return functools.reduce(Min, map(sympy.sympify, values))


def _unit_map(
    bounds: tuple[float, float],
    symbols: Sequence[sympy.Symbol],
    equations: Sequence[sympy.Expr],
    is_held_near: bool,
) -> tuple[sympy.Expr, sympy.Expr]:
    """A rising map from [0, 1] onto a range, and its inverse.

    Where the equations wrap a parameter in a link or a root, as in exp(log_sigma), logistic(logit_R) or
    sqrt(variance), the map undoes it. Otherwise the likelihood would be flat over most of the cube.
    A mean inside an integral `is_held_near` by the same logarithmic map: thousands of standard deviations
    out, the quadrature's error would be all that is left of its information.
    """
    low, high = (int(end) if end in (0, 1) else end for end in bounds)
    if math.isfinite(low) and math.isfinite(high):
        return low + (high - low) * _U, (_X - low) / (high - low)
    wrappers = {
        node
        for equation in equations
        for node in equation.atoms(sympy.Pow, sympy.exp, Logistic, Phi)
        if node.free_symbols <= set(symbols) and len(node.free_symbols) == 1
    }
    masked = [equation.xreplace(dict.fromkeys(wrappers, _X)) for equation in equations]
    if any(equation.has(*symbols) for equation in masked):
        wrappers = set()
    odds = _U / (1 - _U)
    is_logarithmic = is_held_near or any(not node.is_Pow for node in wrappers)
    step = _step(symbols, equations) if is_logarithmic else 1
    if math.isfinite(low) and is_logarithmic:
        return low + _LOG_SCALE * step * Log1p(odds), OneMinusExp((low - _X) / (_LOG_SCALE * step))
    if math.isfinite(low):
        power = min((abs(node.exp) for node in wrappers if node.is_Pow and node.base.is_Symbol), default=1)
        reach = (_X - low) ** power
        return low + (_TYPICAL * odds) ** (sympy.S.One / power), reach / (reach + _TYPICAL)
    if math.isfinite(high):
        return high - _TYPICAL / odds, _TYPICAL / (_TYPICAL + high - _X)
    if any(isinstance(node, Phi) for node in wrappers):
        return Probit(_U), Phi(_X)
    if is_logarithmic:
        return step * Log(odds), Logistic(_X / step)
    return (odds - 1 / odds) / 2, Logistic(Sign(_X) * Log(Abs(_X) + sympy.sqrt(1 + _X**2)))


def _step(symbols: Sequence[sympy.Symbol], equations: Sequence[sympy.Expr]) -> int:
    """How far these parameters must move to move their slowest link by about 1, or else 1."""
    slopes = (link.args[0].diff(each) for link in sympy.Tuple(*equations).atoms(*LINKS) for each in symbols)
    return max([1, *(int(1 / abs(slope)) for slope in slopes if slope.is_Number and slope != 0)])


def _bias_map(likelihood: Likelihood) -> tuple[sympy.Expr, sympy.Expr, dict[sympy.Expr, sympy.Expr]]:
    if likelihood.bias is None:
        return BIAS, BIAS, {}
    bias = Bias(likelihood.bias.name, (likelihood.bias.low, likelihood.bias.high), likelihood.lenient)
    substitution = bias.substitution(BIAS)
    return substitution[bias.symbol], bias.unbounded(), substitution
