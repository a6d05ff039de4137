"""Evaluating equations with NumPy or any array library that mirrors it, plainly or far out in the tails.

Expressions are walked, so no source code is ever generated. Each function brings its own rules: see
`functions`.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import sympy
from scipy import special

# A number, or an array of NumPy or PyTensor. The two libraries declare no type in common.
Array: TypeAlias = Any
LARGEST_EXPONENT = 300.0  # exp of this can still be squared in double precision


class Scaled(NamedTuple):
    """The number factor · exp(exponent). The exponent carries the tails, and the factor the sign."""

    factor: Array
    exponent: Array = 0.0

    @property
    def is_zero(self) -> bool:
        """Whether the equation that gave this number is identically zero."""
        return _is(self.factor, 0)


@dataclass(frozen=True, eq=False)
class Backend:
    """An array library.

    Attributes:
        xp: Its namespace, with NumPy's names.
        array: Makes a double-precision array of a number.
        phi: The normal distribution function.
        log_phi: Its logarithm.
        stop_gradient: Marks a value that a result does not depend on, so that no gradient passes through it.
    """

    xp: ModuleType | SimpleNamespace
    array: Callable[[Array], Array]
    phi: Callable[[Array], Array]
    log_phi: Callable[[Array], Array]
    stop_gradient: Callable[[Array], Array]

    def softplus(self, x: Array) -> Array:
        """log(1 + exp(x)). Past 36 that is x, to double precision."""
        return self.xp.where(x > 36, x, self.xp.log1p(self.xp.exp(self.xp.minimum(x, 36))))

    def plain(self, number: Scaled, shift: Array = 0.0) -> Array:
        """`number` · exp(`shift`), as an ordinary array."""
        exponent = _sum([number.exponent, shift])
        return self.array(number.factor if _is(exponent, 0) else number.factor * self.xp.exp(exponent))

    def log(self, number: Scaled) -> Array:
        """The logarithm of a positive `number`."""
        if _is(number.factor, 1):
            return self.array(number.exponent)
        return _sum([self.xp.log(self.array(number.factor)), number.exponent])

    def largest(self, exponents: Iterable[Array]) -> Array:
        """A common scale for numbers with these exponents."""
        return self.stop_gradient(functools.reduce(self.xp.maximum, map(self.array, exponents)))

    def add(self, *terms: Scaled) -> Scaled:
        """The sum, on the scale of its largest term."""
        if all(_is(term.exponent, 0) for term in terms):
            return Scaled(_sum(term.factor for term in terms))
        top = self.largest(term.exponent for term in terms)
        return Scaled(_sum(self.plain(term, -top) for term in terms), top)

    def evaluate(self, expressions: Iterable[sympy.Expr], values: Mapping[str, Array]) -> list[Scaled]:
        """The value of each expression, precise in the tails. Parts that they share are computed once."""
        with np.errstate(all="ignore"):
            return list(map(_ScaledEvaluator(values, self), expressions))


ARRAYS = Backend(np, lambda x: np.asarray(x, dtype=float), special.ndtr, special.log_ndtr, lambda x: x)


class Evaluator:
    """The plain values of expressions at given `values` of their symbols.

    Attributes:
        capped: Whether exp stops short of overflow, so that zero times it is still zero.
        known: What has been computed so far.
    """

    def __init__(self, values: Mapping[str, Array], backend: Backend = ARRAYS, capped: bool = False) -> None:
        self.values, self.backend, self.capped = values, backend, capped
        self.known: dict[object, Array] = {}

    def __call__(self, node: sympy.Expr) -> Array:
        if node.is_Atom:
            return self.values[node.name] if node.is_Symbol else float(node)
        if node not in self.known:
            self.known[node] = self._compute(node)
        return self.known[node]

    def _compute(self, node: sympy.Expr) -> Array:
        if hasattr(node, "by_quadrature"):
            return node.by_quadrature(self)
        parts, xp = [self(part) for part in node.args], self.backend.xp
        if node.is_Add or node.is_Mul:
            return functools.reduce(operator.add if node.is_Add else operator.mul, parts)
        if node.is_Pow:
            return self.backend.array(parts[0]) ** parts[1]
        if isinstance(node, sympy.exp):
            return xp.exp(xp.minimum(parts[0], LARGEST_EXPONENT) if self.capped else parts[0])
        return node.on_arrays(self.backend, *map(self.backend.array, parts))


class _ScaledEvaluator:
    def __init__(self, values: Mapping[str, Array], backend: Backend) -> None:
        self.values, self.backend = values, backend
        self.plainly = Evaluator(values, backend, capped=True)
        self.known: dict[sympy.Expr, Scaled] = {}

    def __call__(self, node: sympy.Expr) -> Scaled:
        if node.is_Atom:
            return Scaled(self.plainly(node))
        if node not in self.known:
            self.known[node] = self._compute(node)
        return self.known[node]

    def _compute(self, node: sympy.Expr) -> Scaled:
        if hasattr(node, "by_quadrature"):
            return Scaled(self.plainly(node) + 1e-300)  # an empty range must still have a logarithm
        parts = [self(part) for part in node.args]
        if node.is_Add:
            return self.backend.add(*parts)
        if node.is_Mul:
            factors = [part.factor for part in parts if not _is(part.factor, 1)] or [1.0]
            return Scaled(functools.reduce(operator.mul, factors), _sum(part.exponent for part in parts))
        if node.is_Pow:
            base, power = parts[0], parts[1].factor
            return Scaled(base.factor**power, base.exponent * power)
        if isinstance(node, sympy.exp):
            return Scaled(1.0, self.backend.plain(parts[0]))
        return node.on_scaled(self.backend, *parts)


def _sum(terms: Iterable[Array]) -> Array:
    return functools.reduce(operator.add, [term for term in terms if not _is(term, 0)] or [0.0])


def _is(value: Array, constant: float) -> bool:
    """Whether `value` is this constant of an equation, and not an array."""
    return type(value) is float and value == constant
