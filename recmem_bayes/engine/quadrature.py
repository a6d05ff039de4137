"""The rule of `core.integral`, written out as instructions, with the slope of its own sum if need be."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from recmem_bayes.core.integral import NODES, WEIGHTS, panel_edges, sorted_marks
from recmem_bayes.engine.instructions import Instructions
from recmem_bayes.engine.kernels import machine


class Dual(NamedTuple):
    """The handles of a value, and of its slope in the input at hand."""

    value: int
    slope: int = 0


class Rule:
    """Integrals of one `integrand`, which gives its value and slope at a node."""

    def __init__(self, code: Instructions, integrand: Callable[[Dual], Dual]) -> None:
        self.code, self.integrand = code, integrand
        self.smaller = functools.partial(self._pick, machine.MIN)
        self.larger = functools.partial(self._pick, machine.MAX)

    def between(self, low: Dual, high: Dual, marks: Sequence[Dual]) -> Dual:
        """The integral, with each panel cut to the limits."""
        edges = panel_edges(low, high, marks, self.smaller, self.larger)
        return self._sum(itertools.starmap(self._panel, itertools.pairwise(edges)))

    def over(self, marks: Sequence[Dual]) -> Dual:
        """The integral from the lowest landmark to the highest."""
        edges = sorted_marks(marks, self.smaller, self.larger)
        return self._sum(itertools.starmap(self._panel, itertools.pairwise(edges)))

    def beyond(self, cut: Dual, marks: Sequence[Dual], upwards: bool) -> Dual:
        """The integral from `cut` to the highest landmark, or from the lowest to `cut`.

        The panels between landmarks do not depend on the cut, so all criteria and both directions share them.
        Only the part of one panel, from the cut to the next landmark, is worked out for each.
        """
        edges = sorted_marks(marks, self.smaller, self.larger)
        panels = [self._panel(*pair) for pair in itertools.pairwise(edges)]
        # 1 for each inner landmark that lies above the cut. The outer ones are above and below it by
        # definition.
        above = [0, *(self._is_at_least(edge, cut) for edge in edges[1:-1]), self.code.one]
        holds_cut = [self.code.sum([after, -before]) for before, after in itertools.pairwise(above)]
        if upwards:
            return self._sum(
                [self._chosen(above[:-1], panels), self._panel(cut, self._chosen(holds_cut, edges[1:]))]
            )
        below = [self.code.sum([self.code.one, -flag]) for flag in above[1:]]
        return self._sum([self._chosen(below, panels), self._panel(self._chosen(holds_cut, edges[:-1]), cut)])

    def _panel(self, left: Dual, right: Dual) -> Dual:
        code = self.code
        width = self._sum([right, Dual(-left.value, -left.slope)])
        if not width.value:
            return Dual(0)
        nodes = (self._sum([left, self._chosen([code.number(share)], [width])]) for share in NODES)
        mean = self._chosen(map(code.number, WEIGHTS), [self.integrand(node) for node in nodes])
        slope = code.sum([code.product(width.slope, mean.value), code.product(width.value, mean.slope)])
        return Dual(code.product(width.value, mean.value), slope)

    def _sum(self, terms: Iterable[Dual]) -> Dual:
        pairs = list(terms)
        return Dual(self.code.sum(each.value for each in pairs), self.code.sum(each.slope for each in pairs))

    def _chosen(self, weights: Iterable[int], terms: Sequence[Dual]) -> Dual:
        """Σ weight · term, for weights that have no slope."""
        product = self.code.product
        return self._sum(
            Dual(product(weight, value), product(weight, slope))
            for weight, (value, slope) in zip(weights, terms, strict=True)
        )

    def _is_at_least(self, a: Dual, b: Dual) -> int:
        """The handle of 1 where a ≥ b, and 0 elsewhere."""
        code = self.code
        return code.apply(machine.MAX, code.apply(machine.SIGN, code.sum([a.value, -b.value])), 0)

    def _pick(self, operation: int, a: Dual, b: Dual) -> Dual:
        """The larger or smaller of two values, with ties broken as in `Max` and `Min`."""
        code = self.code
        first, second = (code.known_number(each.value) for each in (a, b))
        if a.value == b.value or (first is not None and second is not None):
            return a if ((first or 0) >= (second or 0)) == (operation == machine.MAX) else b
        value = code.apply(operation, a.value, b.value)
        if a.slope == b.slope:
            return Dual(value, a.slope)
        is_larger = self._is_at_least(a, b)
        weights = [is_larger, code.sum([code.one, -is_larger])][:: 1 if operation == machine.MAX else -1]
        return Dual(value, self._chosen(weights, [Dual(0, a.slope), Dual(0, b.slope)]).slope)
