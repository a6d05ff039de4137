"""What a set of restrictions leaves free.

Every restriction between parameters and numbers is one or two edges "no less than". In their transitive
closure, terms that reach each other are one parameter, and bounds pass along the edges. A term that equals a
formula is no free parameter: the formula takes its place.
"""

from __future__ import annotations

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import sympy

from recmem_bayes.base.errors import RecmemError, suggest
from recmem_bayes.core.layout import Levels
from recmem_bayes.core.numeric import evaluate
from recmem_bayes.core.parameters import Bounds, Parameter, Source, Term, as_expression, value_of, wide_values
from recmem_bayes.core.restrictions import Formula, Reference, Restriction

_TRIAL_POINTS = 256
_ROUNDING = 1e-9


class Resolution(NamedTuple):
    """The free parameters, larger before smaller, and what each term equals."""

    free: tuple[Parameter, ...]
    sources: dict[Term, Source]


def resolve(
    ranges: Mapping[Term, Bounds],
    restrictions: Sequence[Restriction],
    ordered: Sequence[tuple[Term, Term]] = (),
    blocks: Collection[tuple[Levels, Levels]] = (),
) -> Resolution:
    """Apply restrictions to terms with these ranges.

    Args:
        ordered: Pairs (smaller, larger) that are in order whatever the restrictions say.
        blocks: Pairs of a condition and the block that holds it. Bare names are paired within these.
    """
    graph, names = _Graph(ranges, restrictions), _Names(list(ranges), blocks)
    for smaller, larger in ordered:
        graph.relate(larger, smaller, equal=False)
    for restriction in restrictions:
        if isinstance(restriction.right, Formula):
            for term, expression in names.formulas(restriction, restriction.right):
                graph.define(term, expression)
        else:
            for left, right in names.pairs(restriction, restriction.right):
                graph.relate(left, right, equal=restriction.relation != ">=")
    return graph.resolution()


def _symbol(place: int) -> sympy.Symbol:
    """Stands for the term at this place, until it is known what that term equals."""
    return sympy.Symbol(f"#term {place}")


class _Graph:
    """The relations among terms. `above[i, j]` says that term i is no less than term j."""

    def __init__(self, ranges: Mapping[Term, Bounds], restrictions: Sequence[Restriction]) -> None:
        self.terms, self.places = list(ranges), {term: at for at, term in enumerate(ranges)}
        self.texts = "; ".join(dict.fromkeys(restriction.text for restriction in restrictions))
        self.low, self.high = np.array(list(ranges.values()), dtype=float).reshape(-1, 2).T
        self.equal, self.above = np.eye(len(ranges), dtype=bool), np.eye(len(ranges), dtype=bool)
        self.pinned = np.zeros(len(ranges), dtype=bool)
        self.formulas: list[tuple[int, sympy.Expr]] = []

    def relate(self, larger: Term | float, smaller: Term | float, equal: bool) -> None:
        for up, down in [(larger, smaller), (smaller, larger)][: 1 + equal]:
            if isinstance(up, Term) and isinstance(down, Term):
                at = self.places[up], self.places[down]
                self.above[at], self.equal[at] = True, self.equal[at] or equal
            elif isinstance(up, Term) and isinstance(down, float):
                self.low[self.places[up]] = max(self.low[self.places[up]], down)
                self.pinned[self.places[up]] |= equal
            elif isinstance(down, Term) and isinstance(up, float):
                self.high[self.places[down]] = min(self.high[self.places[down]], up)

    def define(self, term: Term, expression: sympy.Expr) -> None:
        self.formulas.append((self.places[term], expression))

    def no_room(self, at: int) -> RecmemError:
        return RecmemError(
            f"The restrictions ({self.texts}) leave {self.terms[at]} no room: they contradict each other or "
            "its range."
        )

    def resolution(self) -> Resolution:
        fixed = self._close()
        leaders = self.equal.argmax(axis=1).tolist() if self.terms else []
        formulas: dict[int, sympy.Expr] = {}
        for at, expression in self.formulas:
            if fixed[at] or formulas.setdefault(leaders[at], expression) != expression:
                raise self.no_room(at)
        is_free = ~fixed & ~np.isin(leaders, list(formulas))
        heads = [at for at, leader in enumerate(leaders) if is_free[at] and leader == at]
        terms = {at: self._shortest(at) for at in heads}
        over = self.above & ~self.equal & is_free[:, None]
        direct = over & ~(over @ over) if over.any() else over
        free = tuple(
            Parameter(
                terms[at],
                float(self.low[at]),
                float(self.high[at]),
                tuple(str(terms[up]) for up in heads if direct[up, at]),
            )
            for at in sorted(heads, key=lambda place: over[:, place].sum())
        )

        def source(at: int, asking: tuple[int, ...] = ()) -> Source:
            leader = leaders[at]
            if leader not in formulas:
                return float(self.low[at]) if fixed[at] else str(terms[leader])
            if leader in asking:
                raise RecmemError(f"The restrictions ({self.texts}) define {self.terms[at]} through itself.")
            used = [place for place in range(len(leaders)) if formulas[leader].has(_symbol(place))]
            found = formulas[leader].xreplace(
                {_symbol(p): as_expression(source(p, (*asking, leader))) for p in used}
            )
            if found.has(sympy.zoo, sympy.nan, sympy.I):
                raise self.no_room(at)
            return (
                found.name if found.is_Symbol else found if found.free_symbols else float(evaluate(found, {}))
            )

        sources = [source(at) for at in range(len(leaders))]
        if formulas:
            self._require_room(free, sources, [at for at, leader in enumerate(leaders) if leader in formulas])
        return Resolution(free, dict(zip(self.terms, sources, strict=True)))

    def _close(self) -> np.ndarray:
        """Take the transitive closure and pass the bounds along it. Returns which terms are fixed."""
        for via in np.flatnonzero(self.above.sum(axis=0) > 1):
            self.above |= np.outer(self.above[:, via], self.above[via])
            self.equal |= np.outer(self.equal[:, via], self.equal[via])
        self.low = np.where(self.above, self.low, -np.inf).max(axis=1, initial=-np.inf)
        self.high = np.where(self.above.T, self.high, np.inf).min(axis=1, initial=np.inf)
        fixed = self.equal @ self.pinned
        squeezed = ~fixed & ((self.low == self.high) | (self.above & self.above.T & ~self.equal).any(axis=1))
        if (clash := (self.low > self.high) | squeezed).any():
            raise self.no_room(int(clash.argmax()))
        return fixed

    def _shortest(self, at: int) -> Term:
        """A parameter that is the same in all its conditions goes by its bare name."""
        term = self.terms[at]
        namesakes = [place for place, other in enumerate(self.terms) if other.stem == term.stem]
        return Term(term.name, (), term.index) if self.equal[at, namesakes].all() else term

    def _require_room(
        self, free: Sequence[Parameter], sources: Sequence[Source], derived: Sequence[int]
    ) -> None:
        """Refuse a formula that can leave its term's range, or break an order that the term is in."""
        values = wide_values(free, _TRIAL_POINTS)
        table = np.array([value_of(source, values) + np.zeros(_TRIAL_POINTS) for source in sources])
        for at in derived:
            lower = np.maximum(self.low[at], table[self.above[at]].max(axis=0))
            upper = np.minimum(self.high[at], table[self.above[:, at]].min(axis=0))
            if (bad := ~((table[at] >= lower - _ROUNDING) & (table[at] <= upper + _ROUNDING))).any():
                point, names = bad.argmax(), sorted(map(str, as_expression(sources[at]).free_symbols))
                where = ", ".join(f"{name} = {values[name][point]:.3g}" for name in names)
                raise RecmemError(
                    f"The restrictions ({self.texts}) put {self.terms[at]} at {table[at, point]:.3g}, "
                    "outside its "
                    "range or its "
                    f"order{f', where {where}. Bound the parameters in its formula' * bool(names)}."
                )


class _Names:
    """Finds the terms that restrictions name."""

    def __init__(self, terms: Sequence[Term], blocks: Collection[tuple[Levels, Levels]]) -> None:
        self.terms, self.blocks = terms, blocks

    def pairs(
        self, restriction: Restriction, other: Reference | float
    ) -> list[tuple[Term | float, Term | float]]:
        """The pairs that a restriction relates. Two bare names are paired condition by condition."""
        left, right = (
            self.matches(side, restriction) if isinstance(side, Reference) else [side]
            for side in (restriction.left, other)
        )
        if restriction.relation == "shift":
            raise RecmemError(f"Restriction {restriction.text!r}: only a model's criteria can shift.")
        if restriction.relation == "same":
            if len(left) == 1:
                raise RecmemError(
                    f"Restriction {restriction.text!r}: {left[0]} does not vary in this design."
                )
            return list(itertools.pairwise(left))
        pairs: list[tuple[Term | float, Term | float]] = list(itertools.product(left, right))
        if len(left) > 1 and len(right) > 1:
            pairs = [
                (a, b)
                for a, b in pairs
                if isinstance(a, Term) and isinstance(b, Term) and self.together(a, b)
            ]
        if all(a == b for a, b in pairs):
            raise RecmemError(f"Restriction {restriction.text!r} relates a parameter only to itself.")
        return pairs

    def formulas(self, restriction: Restriction, formula: Formula) -> list[tuple[Term, sympy.Expr]]:
        """Each term that a formula defines, with the formula in the terms of its own condition."""
        assert isinstance(restriction.left, Reference)
        found = []
        for term in self.matches(restriction.left, restriction):
            symbols = {}
            for symbol, reference in formula.references:
                candidates = self.matches(reference, restriction)
                own = [each for each in candidates if len(candidates) == 1 or self.together(term, each)]
                if len(own) != 1:
                    raise RecmemError(
                        f"Restriction {restriction.text!r}: say which {reference} is meant for {term}, as in "
                        f"{candidates[0]}."
                    )
                symbols[symbol] = _symbol(self.terms.index(own[0]))
            found.append((term, formula.expression.xreplace(symbols)))
        return found

    def together(self, a: Term, b: Term) -> bool:
        """Whether two terms are of one condition, or one is of the block that holds the other."""
        inner, outer = sorted((a.levels, b.levels), key=len, reverse=True)
        return inner[: len(outer)] == outer or (inner, outer) in self.blocks or (outer, inner) in self.blocks

    def matches(self, reference: Reference, restriction: Restriction) -> list[Term]:
        named = [term for term in self.terms if term.stem == reference.name]
        if not named:
            hint = suggest(reference.name, dict.fromkeys(term.stem for term in self.terms))
            raise RecmemError(
                f"Restriction {restriction.text!r}: unknown parameter {reference.name!r}. {hint}"
            )
        if not reference.condition:
            return named
        if not (found := [term for term in named if term.condition == reference.condition]):
            known = [term.condition for term in named if term.levels]
            hint = suggest(reference.condition, known) if known else "It does not vary in this design."
            raise RecmemError(f"Restriction {restriction.text!r}: there is no {reference}. {hint}")
        return found
