"""Turning SymPy expressions, and their derivatives, into instructions for `kernels.machine`."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import sympy

from recmem_bayes.core.functions import Max, Min
from recmem_bayes.core.integral import LATENT, NODES, WEIGHTS, Quadrature, panel_edges
from recmem_bayes.engine.kernels import machine

Instruction = tuple[int, int, int, int]


class _Dual(NamedTuple):
    """The handles of a value, and of its slope in the input at hand."""

    value: int
    slope: int


class Tape:
    """Instructions in which nothing is computed twice.

    A value is a signed handle: register + 1, its negative for the register's negation, or 0 for zero.
    Instructions that do not involve the last input, the bias, go to `opening`; the others to `body`.
    """

    def __init__(
        self, inputs: Sequence[sympy.Symbol], definitions: Mapping[sympy.Symbol, sympy.Expr]
    ) -> None:
        self.constants = [0.0] * len(inputs)
        self.opening: list[Instruction] = []
        self.body: list[Instruction] = []
        self._inputs = {symbol: index + 1 for index, symbol in enumerate(inputs)}
        self._definitions = definitions
        self._biased = {len(inputs)}
        self._known: dict[object, int] = {}
        self._numbers: dict[int, float] = {}  # the value of each constant's handle
        self._one = self._constant(1.0)
        self._node = _Dual(0, 0)  # inside an integral, the latent variable

    def begin_section(self) -> None:
        """Let what follows in `body` run without what came before it."""
        self._known = {key: handle for key, handle in self._known.items() if abs(handle) not in self._biased}

    def register(self, handle: int) -> int:
        """The register that holds a value."""
        if handle <= 0:
            handle = self._emit(machine.MUL, -handle, self._constant(-1.0)) if handle else self._constant(0.0)
        return handle - 1

    def value(self, node: sympy.Expr) -> int:
        """The handle of an expression."""
        key = node, self._node.value if self._node.value and _is_latent(node) else 0
        if key not in self._known:
            self._known[key] = self._value(node)
        return self._known[key]

    def slope(self, node: sympy.Expr, variable: sympy.Symbol) -> int:
        """The handle of an expression's derivative in an input, by the chain rule."""
        key = node, variable, self._node if self._node.value and _is_latent(node) else 0
        if key not in self._known:
            self._known[key] = self._slope(node, variable)
        return self._known[key]

    def _value(self, node: sympy.Expr) -> int:
        if node.is_Symbol:
            return (
                self._node.value
                if node == LATENT
                else self._inputs.get(node) or self.value(self._definitions[node])
            )
        if node.is_Atom:
            return self._number(float(node))
        if isinstance(node, Quadrature):
            return self._integral(node, None).value
        parts = [self.value(part) for part in node.args]
        if node.is_Add:
            return self._sum(parts)
        if node.is_Mul:
            return self._product(parts)
        if node.is_Pow:
            return self._power(parts[0], float(node.exp))
        if isinstance(node, sympy.exp):
            return self._emit(machine.EXP, self._plain(parts[0]))
        operation = getattr(machine, node.instruction)
        if node.two_tailed:
            flipped = _flipped(node.args[0])
            argument = (flipped is not None and -self.value(flipped)) or parts[0]
            return self._emit(operation, self._plain(abs(argument)), results=2) + (argument < 0)
        return self._emit(operation, *(self._plain(abs(part) if node.even else part) for part in parts))

    def _power(self, base: int, power: float) -> int:
        if power < 0:
            divisor = self._power(base, -power)
            return self._emit(machine.DIV, self._one, self._plain(abs(divisor))) * (-1 if divisor < 0 else 1)
        if power == 1:
            return base
        if power.is_integer():  # by squaring, which is exact and far quicker than a general power
            half = self._power(base, power // 2)
            return self._product([self._product([half, half]), *[base] * int(power % 2)])
        return self._emit(
            machine.SQRT if power == 0.5 else machine.POW, self._plain(base), self._constant(power)
        )

    def _slope(self, node: sympy.Expr, variable: sympy.Symbol) -> int:
        if node.is_Atom:
            if node in self._definitions:
                return self.slope(self._definitions[node], variable)
            return self._node.slope if node == LATENT else self._one if node == variable else 0
        if isinstance(node, Quadrature):
            return self._integral_slope(node, variable)
        slopes = [self.slope(part, variable) for part in node.args]
        if node.is_Add or not any(slopes):
            return self._sum(slopes)
        if node.is_Mul:
            values = [self.value(part) for part in node.args]
            return self._sum(
                [
                    self._product([slope, *values[:at], *values[at + 1 :]])
                    for at, slope in enumerate(slopes)
                    if slope
                ]
            )
        return self._sum(
            [
                self._product([self.value(_partial(node, at)), slope])
                for at, slope in enumerate(slopes)
                if slope
            ]
        )

    def _integral_slope(self, node: Quadrature, variable: sympy.Symbol) -> int:
        """If only the limits move, this is the integrand there. Otherwise it is the slope of the quadrature's own
        sum, nodes included: under the integral sign, a narrow density's slope would be lost to cancellation."""
        integrand, low, high, *marks = node.args
        if any(
            self.slope(symbol, variable) for symbol in sympy.Tuple(integrand, *marks).free_symbols - {LATENT}
        ):
            return self._integral(node, variable).slope
        terms = []
        for sign, limit in ((-1, low), (1, high)):
            if moved := self.slope(limit, variable):
                terms.append(
                    sign
                    * self._product([moved, self._at(integrand, _Dual(self.value(limit), 0), None).value])
                )
        return self._sum(terms)

    def _integral(self, node: Quadrature, variable: sympy.Symbol | None) -> _Dual:
        """The sum over all nodes, with its slope if a `variable` is given."""
        integrand, *places = node.args
        low, high, *marks = (
            _Dual(self.value(each), self.slope(each, variable) if variable else 0) for each in places
        )
        edges = panel_edges(
            low, high, marks, functools.partial(self._pick, Min), functools.partial(self._pick, Max)
        )
        values, slopes = [], []
        for left, right in itertools.pairwise(edges):
            width = _Dual(*(self._sum([end, -start]) for start, end in zip(left, right, strict=True)))
            if not width.value:
                continue
            heights = [
                self._at(
                    integrand,
                    _Dual(*(self._weighted([a, b], [1, t]) for a, b in zip(left, width, strict=True))),
                    variable,
                )
                for t in NODES
            ]
            mean = _Dual(*(self._weighted(handles, WEIGHTS) for handles in zip(*heights, strict=True)))
            values.append(self._product([width.value, mean.value]))
            slopes += [self._product([width.slope, mean.value]), self._product([width.value, mean.slope])]
        return _Dual(self._sum(values), self._sum(slopes))

    def _at(self, integrand: sympy.Expr, node: _Dual, variable: sympy.Symbol | None) -> _Dual:
        self._node = node._replace(value=node.value or self._constant(0.0))
        found = _Dual(self.value(integrand), self.slope(integrand, variable) if variable else 0)
        self._node = _Dual(0, 0)
        return found

    def _pick(self, kind: type[Min | Max], a: _Dual, b: _Dual) -> _Dual:
        """The smaller or larger of two values, with ties broken as in `kind`."""
        if a.value == b.value:
            return a
        known = [self._numbers.get(abs(each.value)) if each.value else 0.0 for each in (a, b)]
        if known[0] is not None and known[1] is not None:
            is_first = known[0] * (-1 if a.value < 0 else 1) > known[1] * (-1 if b.value < 0 else 1)
            return a if is_first == (kind is Max) else b
        value = self._emit(getattr(machine, kind.instruction), self._plain(a.value), self._plain(b.value))
        if a.slope == b.slope:
            return _Dual(value, a.slope)
        side = self._emit(machine.SIGN, self._plain(self._sum([a.value, -b.value]))) * (
            1 if kind is Max else -1
        )
        first, second = (self._weighted([self._one, each], [0.5, 0.5]) for each in (side, -side))
        return _Dual(value, self._sum([self._product([first, a.slope]), self._product([second, b.slope])]))

    def _weighted(self, handles: Sequence[int], weights: Iterable[float]) -> int:
        return self._sum(
            [
                self._product([each, self._number(weight)])
                for each, weight in zip(handles, weights, strict=True)
            ]
        )

    def _number(self, number: float) -> int:
        return 0 if number == 0 else self._constant(abs(float(number))) * (-1 if number < 0 else 1)

    def _sum(self, handles: list[int]) -> int:
        def add(a: int, b: int) -> int:
            if a == -b:
                return 0
            if (a < 0) == (b < 0):
                return self._emit(machine.ADD, *sorted((abs(a), abs(b)))) * (-1 if a < 0 else 1)
            low, high = sorted((a, b), key=abs)
            return self._emit(machine.SUB, abs(low), abs(high)) * (-1 if low < 0 else 1)

        return functools.reduce(lambda a, b: add(a, b) if a else b, self._in_order(handles), 0)

    def _product(self, handles: list[int]) -> int:
        if not all(handles):
            return 0
        factors = self._in_order([abs(handle) for handle in handles if abs(handle) != self._one])
        result = functools.reduce(functools.partial(self._emit, machine.MUL), factors or [self._one])
        return result * (-1) ** sum(handle < 0 for handle in handles)

    def _in_order(self, handles: list[int]) -> list[int]:
        """Without zeros, and with the bias last, so that the most work falls to `opening`."""
        return sorted(filter(None, handles), key=lambda handle: (abs(handle) in self._biased, abs(handle)))

    def _plain(self, handle: int) -> int:
        return self.register(handle) + 1

    def _constant(self, number: float) -> int:
        if ("constant", number) not in self._known:
            self.constants.append(number)
            self._known["constant", number] = len(self.constants)
            self._numbers[len(self.constants)] = number
        return self._known["constant", number]

    def _emit(self, operation: int, a: int, b: int = 0, results: int = 1) -> int:
        if (operation, a, b) not in self._known:
            handle = self._known[operation, a, b] = len(self.constants) + 1
            self.constants += [0.0] * results
            biased = a in self._biased or b in self._biased
            if biased:
                self._biased.update(range(handle, handle + results))
            (self.body if biased else self.opening).append((operation, a - 1, (b or a) - 1, handle - 1))
        return self._known[operation, a, b]


# An integrand is walked once for each node, so what SymPy is asked about it is kept.


@functools.lru_cache(maxsize=8192)
def _is_latent(node: sympy.Expr) -> bool:
    return node == LATENT or (not isinstance(node, Quadrature) and any(map(_is_latent, node.args)))


@functools.lru_cache(maxsize=8192)
def _flipped(argument: sympy.Expr) -> sympy.Expr | None:
    """The negative of an argument, if that is the usual one of the two."""
    return -argument if argument.could_extract_minus_sign() else None


@functools.lru_cache(maxsize=8192)
def _partial(node: sympy.Expr, argument: int) -> sympy.Expr:
    """A function's derivative in one of its arguments."""
    return node.exp * node.base ** (node.exp - 1) if node.is_Pow else node.fdiff(argument + 1)
