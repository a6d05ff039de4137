"""Turning SymPy expressions, and their derivatives, into instructions for `kernels.machine`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import sympy

from recmem_bayes.core.integral import LATENT, AboveCut, BelowCut, OverAll, Quadrature
from recmem_bayes.engine.instructions import Instructions
from recmem_bayes.engine.kernels import machine
from recmem_bayes.engine.quadrature import Dual, Rule

_OUTSIDE = Dual(0)  # in the place of a node, outside any integral


@dataclass(eq=False, slots=True)
class _Part:
    """An expression with what is asked of it again and again. SymPy is too slow to ask at every node of an
    integral.

    Attributes:
        inputs: The handles of the inputs that it depends on.
        is_latent: Whether it depends on the variable of an integral around it.
        derived: Expressions made from it, as needed: its partial derivatives by number, and under −1 a link's
            argument with the other sign.
    """

    expression: sympy.Expr
    parts: tuple[_Part, ...]
    inputs: frozenset[int]
    is_latent: bool
    derived: dict[int, _Part | None]


class Tape(Instructions):
    """The instructions for expressions in some `inputs`, the last of which is the bias. Any other symbol has
    its expression in `definitions`."""

    def __init__(
        self, inputs: Sequence[sympy.Symbol], definitions: Mapping[sympy.Symbol, sympy.Expr]
    ) -> None:
        super().__init__(len(inputs))
        self._inputs = {symbol: index + 1 for index, symbol in enumerate(inputs)}
        self._definitions = definitions
        self._parts: dict[sympy.Expr, _Part] = {}
        # Handles by part, input (0 for the value itself) and node.
        self._known: dict[tuple[_Part, int, Dual], int] = {}

    def begin_section(self) -> None:
        super().begin_section()
        self._known = {key: handle for key, handle in self._known.items() if not self.is_biased(handle)}

    def value(self, expression: sympy.Expr) -> int:
        """The handle of an expression."""
        return self._value(self._part(expression), _OUTSIDE)

    def slope(self, expression: sympy.Expr, variable: sympy.Symbol) -> int:
        """The handle of an expression's derivative in an input, by the chain rule."""
        return self._slope(self._part(expression), self._inputs[variable], _OUTSIDE)

    def _part(self, expression: sympy.Expr) -> _Part:
        if expression in self._definitions:
            return self._part(self._definitions[expression])
        if expression not in self._parts:
            parts = tuple(map(self._part, expression.args))
            own = [self._inputs[expression]] if expression in self._inputs else []
            is_latent = any(part.is_latent for part in parts) and not isinstance(expression, Quadrature)
            inputs = frozenset(own).union(*(part.inputs for part in parts))
            self._parts[expression] = _Part(expression, parts, inputs, is_latent or expression == LATENT, {})
        return self._parts[expression]

    def _value(self, part: _Part, node: Dual) -> int:
        key = part, 0, Dual(node.value) if part.is_latent else _OUTSIDE
        if (handle := self._known.get(key)) is None:
            handle = self._known[key] = self._new_value(part, node)
        return handle

    def _slope(self, part: _Part, variable: int, node: Dual) -> int:
        if variable not in part.inputs and not (part.is_latent and node.slope):
            return 0
        key = part, variable, node if part.is_latent else _OUTSIDE
        if (handle := self._known.get(key)) is None:
            handle = self._known[key] = self._new_slope(part, variable, node)
        return handle

    def _new_value(self, part: _Part, node: Dual) -> int:
        expression = part.expression
        if not part.parts:
            return (
                node.value
                if part.is_latent
                else min(part.inputs)
                if part.inputs
                else self.number(float(expression))
            )
        if isinstance(expression, Quadrature):
            return self._integral(part, 0).value
        values = [self._value(each, node) for each in part.parts]
        if expression.is_Add:
            return self.sum(values)
        if expression.is_Mul:
            return self.product(*values)
        if expression.is_Pow:
            return self.power(values[0], self.known_number(values[1]) or 0.0)
        if not hasattr(expression, "instruction"):
            return self.apply(machine.EXP, *values)
        operation = getattr(machine, expression.instruction)
        if operation in (machine.PHI, machine.LOGISTIC):  # Both tails and the slope are one instruction.
            flipped = self._derived(part, -1)
            argument = (flipped and -self._value(flipped, node)) or values[0]
            tail = machine.COMPLEMENT if argument < 0 else machine.VALUE
            first = self.apply(operation, abs(argument), results=machine.LINK_RESULTS)
            return first + (machine.SLOPE if expression.even else tail)
        return self.apply(operation, *(map(abs, values) if expression.even else values))

    def _new_slope(self, part: _Part, variable: int, node: Dual) -> int:
        expression = part.expression
        if not part.parts:
            return node.slope if part.is_latent else self.one
        if isinstance(expression, Quadrature):
            return self._integral_slope(part, variable)
        slopes = [self._slope(each, variable, node) for each in part.parts]
        if expression.is_Add:
            return self.sum(slopes)
        if expression.is_Mul:
            values = [self._value(each, node) for each in part.parts]
            # The other factors are multiplied first, since the slopes in all inputs share that product.
            return self.sum(
                self.product(slope, self.product(*values[:at], *values[at + 1 :]))
                for at, slope in enumerate(slopes)
                if slope
            )
        partials = ((slope, self._derived(part, at)) for at, slope in enumerate(slopes) if slope)
        return self.sum(
            self.product(slope, self._value(partial, node)) for slope, partial in partials if partial
        )

    def _derived(self, part: _Part, number: int) -> _Part | None:
        if number not in part.derived:
            found = _derived_expression(part.expression, number)
            part.derived[number] = None if found is None else self._part(found)
        return part.derived[number]

    def _integral_slope(self, part: _Part, variable: int) -> int:
        """By Leibniz's rule: the integrand where the limits move, and the integral of its own slope.

        Where a criterion cuts panels that all criteria share, the slope is that of the sum itself instead,
        with its nodes moving. A parameter that only shifts the distribution then cancels the criterion's own
        move.
        """
        integrand, low, high, *marks = part.parts
        if self._is_cut(part) and any(variable in each.inputs for each in (integrand, *marks)):
            return self._integral(part, variable).slope
        terms = [
            sign * self.product(moved, self._value(integrand, Dual(self._value(end, _OUTSIDE))))
            for sign, end in ((-1, low), (1, high))
            if (moved := self._slope(end, variable, _OUTSIDE))
        ]
        if variable in integrand.inputs:
            terms.append(
                self._sum_over(part, lambda node: Dual(self._slope(integrand, variable, node)), 0).value
            )
        return self.sum(terms)

    def _integral(self, part: _Part, variable: int) -> Dual:
        """The value, and the sum's own slope in `variable` unless that is 0."""
        return self._sum_over(part, functools.partial(self._dual, part.parts[0], variable), variable)

    def _sum_over(self, part: _Part, integrand: Callable[[Dual], Dual], variable: int) -> Dual:
        """The quadrature of an integrand over the panels of `part`."""
        rule, kind = Rule(self, integrand), type(part.expression)
        low, high, *marks = (self._dual(each, variable, _OUTSIDE) for each in part.parts[1:])
        if self._is_cut(part):
            return rule.beyond(low if kind is AboveCut else high, marks, upwards=kind is AboveCut)
        return rule.over(marks) if kind is OverAll else rule.between(low, high, marks)

    def _dual(self, part: _Part, variable: int, node: Dual) -> Dual:
        return Dual(self._value(part, node), self._slope(part, variable, node) if variable else 0)

    def _is_cut(self, part: _Part) -> bool:
        """Whether the bias is in one limit of an integral, and nowhere else in it."""
        (integrand, _, _, *marks), bias = part.parts, len(self._inputs)
        is_inside = any(bias in each.inputs for each in (integrand, *marks))
        return isinstance(part.expression, AboveCut | BelowCut) and bias in part.inputs and not is_inside


@functools.lru_cache(maxsize=8192)
def _derived_expression(expression: sympy.Expr, number: int) -> sympy.Expr | None:
    """The derivative in argument `number`; or for −1 the argument's negative, if that is the usual of the
    two."""
    if number < 0:
        return -expression.args[0] if expression.args[0].could_extract_minus_sign() else None
    return (
        expression.exp * expression.base ** (expression.exp - 1)
        if expression.is_Pow
        else expression.fdiff(number + 1)
    )
