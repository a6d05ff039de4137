"""What can be read off a model's links: the places where Phi, logistic or exp take a criterion.

The engine's coordinates, the sampler's coordinates and the quadrature all start from these.
"""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import sympy

from recmem_bayes.core.functions import Logistic, LogPhi, NormalDensity, OneMinusExp, Phi

LINKS = (Phi, LogPhi, NormalDensity, Logistic, OneMinusExp, sympy.exp)


class Line(NamedTuple):
    """A link's argument z = intercept + slope · variable."""

    intercept: sympy.Expr
    slope: sympy.Expr

    @classmethod
    def of(cls, z: sympy.Expr, variable: sympy.Symbol) -> "Line | None":
        """The line that `z` is in `variable`, if it is one."""
        slope = z.diff(variable)
        if slope == 0 or slope.has(variable):
            return None
        return cls(z.xreplace({variable: sympy.S.Zero}), slope)

    def where(self, z: float) -> sympy.Expr:
        """The value of the variable at which the line reaches `z`."""
        return -self.intercept / self.slope + z / self.slope


def lines(equations: Iterable[sympy.Expr], variable: sympy.Symbol) -> list[Line]:
    """The distinct links that are lines in `variable`. A link and its other tail are one line."""
    arguments = {link.args[0] for equation in equations for link in equation.atoms(*LINKS)}
    found: dict[tuple[sympy.Expr, sympy.Expr], Line] = {}
    for z in sorted(arguments, key=sympy.default_sort_key):
        if line := Line.of(z, variable):
            sign = 1 if line.slope.could_extract_minus_sign() else -1
            line = Line(sign * line.intercept, sign * line.slope)
            found.setdefault((sympy.expand(line.intercept), sympy.expand(line.slope)), line)
    return list(found.values())


def spreads(some: Iterable[Line]) -> set[sympy.Symbol]:
    """The parameters that change the slope of a line, as a standard deviation does."""
    return {symbol for line in some for symbol in line.slope.free_symbols}


def shifts(equations: Iterable[sympy.Expr], variable: sympy.Symbol | None) -> set[sympy.Symbol]:
    """The parameters that only move links along, as a mean does: inside them, linearly, and in no slope."""
    whole = sympy.Tuple(*equations)
    links = [link for link in whole.atoms(*LINKS) if not link.args[0].has(*LINKS)]
    others = whole.xreplace({link: sympy.Dummy() for link in links}).free_symbols
    others |= {s for link in links for s in link.free_symbols if link.args[0].diff(s).has(s)}
    if variable is not None:
        others |= {variable, *spreads(lines(whole, variable))}
    return whole.free_symbols - others


def units(rates: Iterable[sympy.Expr], bias: sympy.Symbol) -> dict[str, sympy.Expr]:
    """Natural units for the shifts of rates whose links have free slopes.

    As the bias varies, the links z = a + b·bias trace a straight line in z-space. A shift's unit is the
    amount that moves that line by 1, at right angles to itself. In that unit the shift stays finite as a
    slope runs
    off: for the unequal-variance model it is sqrt(1 + sigma²), and mu in that unit is the line's distance
    from the origin.
    """
    rates = list(rates)
    found = lines(rates, bias)
    if not spreads(found):
        return {}
    moved, result = shifts(rates, bias), {}
    for symbol in sorted(moved, key=str):
        moves = [Line(line.intercept.diff(symbol), line.slope) for line in found]
        across = sympy.Add(*((a * d - c * b) ** 2 for (a, b), (c, d) in itertools.combinations(moves, 2)))
        if across != 0:
            unit = sympy.sqrt(sympy.Add(*(line.slope**2 / across for line in found)))
            if not unit.free_symbols & moved:
                result[symbol.name] = unit
    return result
