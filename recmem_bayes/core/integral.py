"""An integral over one latent variable, which stays accurate wherever the parameters are.

A fixed rule fails when one factor of the integrand is much steeper than another, as with a standard
deviation of 8 or of 1/8. So the range is cut at *landmarks*: for each link in the integrand, the places where
its argument takes a few fixed values. Between neighbouring landmarks every link is smooth on the scale of
the panel, whatever its own width and place, and Gauss–Legendre quadrature converges fast (Davis and
Rabinowitz, 1984, Methods of Numerical Integration, section 2.7). The number of nodes is fixed, and they move
with the parameters.
"""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import sympy

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.functions import Abs, Logistic, LogPhi, Max, Min, NormalDensity, OneMinusExp, Phi
from recmem_bayes.core.links import Line
from recmem_bayes.core.logspace import Array, Evaluator

T = TypeVar("T")

LATENT = sympy.Symbol("#latent")  # no parameter's name can begin with #
NODES_PER_PANEL = 9
_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(NODES_PER_PANEL)
NODES, WEIGHTS = (_ROOTS + 1) / 2, _WEIGHTS / 2  # on the panel from 0 to 1

# The error of a sum is absolute, so a cell that is less likely than this has a slope that is mostly error.
# This much is added to it, or slope²/probability would put spikes into the Fisher information.
LEAST_PROBABILITY = 1e-14

# Values of a link's argument. Less than 1e-10 of its distribution lies beyond the outer ones.
_NORMAL = (-6.5, -2.5, 0.0, 2.5, 6.5)
_LOGISTIC = (-24.0, -11.0, -5.0, -2.0, 0.0, 2.0, 5.0, 11.0, 24.0)
_GUMBEL = (-24.0, -11.0, -5.0, -2.0, 0.0, 1.5, 3.2)


class Quadrature(sympy.Function):
    """∫ integrand d`LATENT` from `low` to `high`, with the arguments (integrand, low, high, *landmarks)."""

    @property
    def free_symbols(self) -> set[sympy.Symbol]:
        return set(_symbols_in(self.args))

    @classmethod
    def eval(cls, integrand: sympy.Expr, *limits: sympy.Expr) -> sympy.Expr | None:
        return None if integrand.has(LATENT) else integrand * (limits[1] - limits[0])

    def _eval_derivative(self, symbol: sympy.Symbol) -> sympy.Expr:
        """Leibniz's rule."""
        integrand, low, high, *_ = self.args
        total = self.func(integrand.diff(symbol), *self.args[1:])
        for sign, limit in ((-1, low), (1, high)):
            if symbol in limit.free_symbols:
                total += sign * integrand.xreplace({LATENT: limit}) * limit.diff(symbol)
        return total

    def by_quadrature(self, evaluator: Evaluator) -> Array:
        """The value on arrays. Integrals with the same panels share their nodes, and what is known at
        them."""
        backend, key = evaluator.backend, (self.args[1:], frozenset(self.free_symbols))
        xp = backend.xp
        if key not in evaluator.known:
            blank = sum(
                (xp.zeros_like(backend.array(evaluator(s))) for s in self.free_symbols), backend.array(0)
            )
            low, high, *landmarks = (blank + evaluator(part) for part in self.args[1:])
            edges = xp.stack(panel_edges(low, high, landmarks, xp.minimum, xp.maximum))
            widths, shape = (edges[1:] - edges[:-1])[:, None], (NODES_PER_PANEL,) + (1,) * blank.ndim
            nodes = edges[:-1][:, None] + widths * NODES.reshape(shape)
            at_nodes = Evaluator({**evaluator.values, LATENT.name: nodes}, backend, capped=True)
            evaluator.known[key] = at_nodes, widths * WEIGHTS.reshape(shape)
        at_nodes, weights = evaluator.known[key]
        return (weights * at_nodes(self.args[0])).sum(axis=(0, 1))


@functools.lru_cache(maxsize=4096)
def _symbols_in(parts: tuple[sympy.Expr, ...]) -> frozenset[sympy.Symbol]:
    """SymPy would walk through every landmark again at each evaluation."""
    return frozenset().union(*(part.free_symbols for part in parts)) - {LATENT}


class OverAll(Quadrature):
    """An integral from the lowest landmark to the highest."""


class AboveCut(Quadrature):
    """An integral that starts between the landmarks and ends at the highest."""


class BelowCut(Quadrature):
    """An integral that starts at the lowest landmark and ends between them."""


def integral(
    integrand: sympy.Expr,
    low: sympy.Expr = -sympy.oo,
    high: sympy.Expr = sympy.oo,
    marks: Sequence[sympy.Expr] | None = None,
) -> sympy.Expr:
    """The integral over `LATENT`. An endless range stops at the outermost of the landmarks, `marks`, which by
    default are the integrand's own."""
    marks = landmarks([integrand]) if marks is None else marks
    if (low.is_infinite or high.is_infinite) and len(marks) < 2:
        raise RecmemError(
            "an integral without limits needs a density such as dnorm(x), with a straight line in x inside "
            "it."
        )
    if low.is_infinite and high.is_infinite:
        return over_all(integrand, marks)
    if low.is_infinite or high.is_infinite:
        return either_side(integrand, high if low.is_infinite else low, marks)[bool(low.is_infinite)]
    return Quadrature(integrand, low, high, *marks)


def over_all(integrand: sympy.Expr, marks: Sequence[sympy.Expr]) -> sympy.Expr:
    """The integral from the lowest landmark to the highest."""
    return OverAll(integrand, lowest(marks), highest(marks), *marks)


def either_side(
    integrand: sympy.Expr, cut: sympy.Expr, marks: Sequence[sympy.Expr]
) -> tuple[sympy.Expr, sympy.Expr]:
    """The parts of `over_all` above and below a cut."""
    bottom, top = lowest(marks), highest(marks)
    cut = Min(Max(cut, bottom), top)
    return AboveCut(integrand, cut, top, *marks), BelowCut(integrand, bottom, cut, *marks)


def landmarks(expressions: Iterable[sympy.Expr]) -> list[sympy.Expr]:
    """The values of `LATENT` between which all links in the expressions are smooth."""
    whole, found = sympy.Tuple(*expressions), list[sympy.Expr]()
    doubly = {
        inner for outer in whole.atoms(sympy.exp, OneMinusExp) for inner in outer.args[0].atoms(sympy.exp)
    }
    kinds = (Phi, LogPhi, NormalDensity, Logistic, sympy.exp, Abs, Min, Max)
    for link in sorted(whole.atoms(*kinds), key=sympy.default_sort_key):
        argument = link.args[0] - link.args[1] if isinstance(link, Min | Max) else link.args[0]
        if line := Line.of(argument, LATENT):
            if isinstance(link, Phi | LogPhi | NormalDensity):
                places: Sequence[float] = _NORMAL
            else:
                places = (
                    (0,) if isinstance(link, Abs | Min | Max) else _GUMBEL if link in doubly else _LOGISTIC
                )
            found += [sympy.expand(line.where(place)) for place in places]
    return list(dict.fromkeys(found))


def lowest(marks: Sequence[sympy.Expr]) -> sympy.Expr:
    """The least of the landmarks."""
    return functools.reduce(Min, _outermost(marks))


def highest(marks: Sequence[sympy.Expr]) -> sympy.Expr:
    """The greatest of the landmarks."""
    return functools.reduce(Max, _outermost(marks))


def _outermost(marks: Sequence[sympy.Expr]) -> list[sympy.Expr]:
    """The landmarks, less those that lie between their two neighbours whatever the parameters are."""
    inner = {
        mark
        for before, mark, after in zip(marks, marks[1:], marks[2:], strict=False)
        if (ratio := (mark - before) / (after - mark)).is_Number and ratio > 0
    }
    return [mark for mark in marks if mark not in inner]


def panel_edges(
    low: T, high: T, marks: Sequence[T], smaller: Callable[[T, T], T], larger: Callable[[T, T], T]
) -> list[T]:
    """The limits, and between them the landmarks in order."""
    return [low, *(smaller(larger(mark, low), high) for mark in sorted_marks(marks, smaller, larger)), high]


def sorted_marks(marks: Sequence[T], smaller: Callable[[T, T], T], larger: Callable[[T, T], T]) -> list[T]:
    """The landmarks in order, by minima and maxima in a fixed sequence, which works on symbolic arrays
    too."""
    edges = list(marks)
    for i, j in _sorting_network(len(edges)):
        edges[i], edges[j] = smaller(edges[i], edges[j]), larger(edges[i], edges[j])
    return edges


def _sorting_network(count: int) -> Iterator[tuple[int, int]]:
    """The pairs to put in order, by Batcher's odd–even merge sort."""
    run = 1
    while run < count:
        gap = run
        while gap:
            for start in range(gap % run, count - gap, 2 * gap):
                for i in range(start, min(start + gap, count - gap)):
                    if i // (2 * run) == (i + gap) // (2 * run):
                        yield i, i + gap
            gap //= 2
        run *= 2
