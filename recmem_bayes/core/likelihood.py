"""A model applied to a layout: the product-multinomial likelihood that every algorithm takes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import sympy

from recmem_bayes.base.cache import digest
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core import links
from recmem_bayes.core.integral import Quadrature
from recmem_bayes.core.layout import OLD, Layout
from recmem_bayes.core.logspace import ARRAYS, Array, Backend
from recmem_bayes.core.model import Cells, Model
from recmem_bayes.core.parameters import Parameter, Source, Term, as_expression, connected, value_of
from recmem_bayes.core.restrictions import Reference
from recmem_bayes.core.strengths import Tails, intervals
from recmem_bayes.core.validity import imprecision


class Split(NamedTuple):
    """A share of one tree's trials, which a set of criteria divides. An ROC's tree is one split.

    Attributes:
        above: The chance of this share with a strength above a criterion, in terms of the likelihood's
            `bias`.
        below: The same below it.
        categories: The category that each interval is added to, from the lenient end to the strict one.
    """

    above: sympy.Expr
    below: sympy.Expr
    tree: int
    categories: tuple[int, ...]


@dataclass(frozen=True)
class CriterionSet:
    """Ordered criteria, from the most lenient to the strictest, and what they divide.

    A bias level of a binary design is a set of one criterion; a rating scale is a set of J − 1.
    """

    terms: tuple[Term, ...]
    splits: tuple[Split, ...]

    @cached_property
    def criteria(self) -> tuple[str, ...]:
        """The criteria's names."""
        return tuple(map(str, self.terms))

    @cached_property
    def trees(self) -> tuple[int, ...]:
        """The trees that the set divides."""
        return tuple(dict.fromkeys(split.tree for split in self.splits))


class Column(NamedTuple):
    """A parameter as results show it, and what it equals."""

    term: Term
    source: Source


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Cell probabilities as SymPy expressions in the free parameters, whose symbols bear their names.

    Each tree is either divided by one of the `criterion_sets`, or has its `cells` written out.

    Attributes:
        shared: The free parameters other than the sets' criteria. Larger ones come before smaller.
        terms: What each parameter of the model equals in each condition.
        tree_terms: For each tree, the term that each of the model's names stands for there.
        cells: For each tree, its categories' probabilities, or () if a set divides it.
        bias: The name that stands for a criterion in the splits, and every criterion's range.
        lenient: Whether a larger bias parameter means more "old" responses, as a guessing rate does.
        units: The natural unit of some of the `shared`, in terms of others that have none.
        fixed_effects: Those of the `shared` that a hierarchy keeps the same for all people.
        caveat: Why FIA and NML cannot be computed reliably, if the restrictions are the cause.
    """

    model: Model
    layout: Layout
    shared: tuple[Parameter, ...]
    terms: Mapping[Term, Source]
    tree_terms: tuple[Mapping[str, Term], ...]
    cells: tuple[Cells, ...]
    criterion_sets: tuple[CriterionSet, ...] = ()
    bias: Parameter | None = None
    lenient: bool = False
    units: Mapping[str, sympy.Expr] = field(default_factory=dict)
    fixed_effects: tuple[str, ...] = ()
    caveat: str = ""

    @cached_property
    def criteria(self) -> tuple[str, ...]:
        """The names of all criteria, set by set."""
        return tuple(name for each in self.criterion_sets for name in each.criteria)

    @cached_property
    def free(self) -> tuple[str, ...]:
        """The names of all free parameters: the shared ones, then the criteria."""
        return (*(parameter.name for parameter in self.shared), *self.criteria)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """All free parameters, with the criteria's order as restrictions, and larger ones before smaller."""
        criteria = []
        for each in self.criterion_sets:
            assert self.bias is not None
            falling = each.terms if self.lenient else each.terms[::-1]
            criteria += [
                Parameter(term, self.bias.low, self.bias.high, tuple(map(str, falling[max(at - 1, 0) : at])))
                for at, term in enumerate(falling)
            ]
        return (*self.shared, *criteria)

    @cached_property
    def splits(self) -> tuple[Split, ...]:
        """The splits of all sets."""
        return tuple(split for each in self.criterion_sets for split in each.splits)

    @cached_property
    def equations(self) -> tuple[sympy.Expr, ...]:
        """Every distinct expression: the splits' tails and the written cells."""
        tails = (tail for split in self.splits for tail in (split.above, split.below))
        return tuple(dict.fromkeys([*tails, *(cell for cells in self.cells for cell in cells)]))

    @cached_property
    def has_integral(self) -> bool:
        """Whether some probability is an integral, and so about a hundred times the usual work."""
        return any(equation.has(Quadrature) for equation in self.equations)

    @property
    def lost_tails(self) -> str:
        """Why the Fisher information is lost to rounding far out in the tails; or ""."""
        cause = imprecision(self.model)
        return (
            cause
            and f"FIA, NML and the Jeffreys prior cannot be computed reliably for {self.model.name}: {cause}"
        )

    @property
    def imprecision(self) -> str:
        """Why FIA and NML cannot be trusted; or ""."""
        if self.caveat:
            return f"FIA and NML cannot be computed reliably for {self.model.name}: {self.caveat}"
        return self.lost_tails

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """What results show: one column for a parameter that is the same in all conditions, else one for each
        condition; then the criteria."""
        sources: dict[str, set[Source]] = {}
        for term, source in self.terms.items():
            sources.setdefault(term.stem, set()).add(source)
        named = {
            replace(term, levels=()) if len(sources[term.stem]) == 1 else term: source
            for term, source in self.terms.items()
        }
        criteria = (Column(term, str(term)) for each in self.criterion_sets for term in each.terms)
        return (*map(Column._make, named.items()), *criteria)

    @cached_property
    def reported(self) -> dict[str, Source]:
        """The `columns` other than the sets' criteria, by their names."""
        return {str(term): source for term, source in self.columns[: len(self.columns) - len(self.criteria)]}

    def report(self, values: Mapping[str, Array], backend: Backend = ARRAYS) -> dict[str, Array]:
        """Each column's values, given an array for each free parameter."""
        blank = backend.xp.zeros_like(backend.array(values[self.free[0]]))
        return {str(term): blank + value_of(source, values, backend) for term, source in self.columns}

    def term(self, name: str, tree: int) -> Source:
        """What the model's parameter `name` equals in a tree; NaN if it has no value there."""
        return self.terms.get(self.tree_terms[tree].get(name, Term("")), math.nan)

    def local(self, values: Mapping[str, Array], tree: int) -> dict[str, Array]:
        """The values that the model's own parameters have in a tree, given the free parameters'."""
        return {name: value_of(self.term(name, tree), values) for name in self.tree_terms[tree]}

    def rate(self, tree: int) -> sympy.Expr:
        """The hit or false-alarm rate of an ROC's tree, in the free parameters and the bias."""
        curve, at = self.model.curve, self.layout.trees[tree]
        if curve is None or not at.is_roc:
            return next(split.above for split in self.splits if split.tree == tree)
        lures = curve.other_lures if tree in self.layout.other_lures else curve.false_alarm
        rate = curve.hit if at.stimulus == OLD else lures
        assert rate is not None
        return self.in_tree(rate, tree)

    def lines(self, trees: Iterable[int]) -> list[links.Line]:
        """The links that are lines in the bias, for trees that a criterion set divides."""
        assert self.bias is not None
        wanted = set(trees)
        rates = [split.above for split in self.splits if split.tree in wanted]
        if self.model.curve and any(rate.has(Quadrature) for rate in rates):
            rates = [self.in_tree(rate, tree) for tree in sorted(wanted) for rate in self.model.curve.rates]
        return links.lines((rate for rate in rates if not rate.has(sympy.nan)), sympy.Symbol(self.bias.name))

    @cached_property
    def shifts(self) -> set[str]:
        """The shared parameters that only move links along, as a mean does."""
        if self.has_integral and (curve := self.model.curve):
            own = links.shifts(curve.equations().values(), sympy.Symbol(curve.bias))
            return {
                source
                for term, source in self.terms.items()
                if sympy.Symbol(term.name) in own and isinstance(source, str)
            }
        return {
            symbol.name for symbol in links.shifts(self.equations, self.bias and sympy.Symbol(self.bias.name))
        }

    def in_tree(self, expression: sympy.Expr, tree: int) -> sympy.Expr:
        """An expression in the model's own names, with the free parameters that these stand for in a tree."""
        names = {*self.model.shared, *self.tree_terms[tree]}
        return expression.xreplace(
            {s: as_expression(self.term(s.name, tree)) for s in expression.free_symbols if s.name in names}
        )

    def written(self, tree: int) -> Cells:
        """A tree's cell probabilities in all free parameters, criteria included."""
        for each in self.criterion_sets:
            if splits := [split for split in each.splits if split.tree == tree]:
                assert self.bias is not None
                return written_cells(
                    splits, sympy.Symbol(self.bias.name), list(map(sympy.Symbol, each.criteria))
                )
        return self.cells[tree]

    @cached_property
    def key(self) -> str:
        """A name for the mathematics: equations, ranges, restrictions and shape, but no names or labels."""
        places = {parameter.name: at for at, parameter in enumerate(self.shared)}
        neutral = {sympy.Symbol(name): sympy.Symbol(f"#{at}") for name, at in places.items()}
        neutral |= {sympy.Symbol(self.bias.name): sympy.Symbol("#bias")} if self.bias else {}
        known: dict[sympy.Expr, str] = {}

        def name(node: sympy.Expr) -> str:
            if node not in known:
                parts = [name(part) for part in node.args]
                is_unordered = node.is_Add or node.is_Mul
                known[node] = (
                    sympy.srepr(neutral.get(node, node))
                    if node.is_Atom
                    else digest(type(node).__name__, sorted(parts) if is_unordered else parts)
                )
            return known[node]

        return digest(
            [(p.low, p.high, sorted(places[up] for up in p.upper_neighbours)) for p in self.shared],
            [
                [(name(s.above), name(s.below), s.tree, s.categories) for s in each.splits]
                for each in self.criterion_sets
            ],
            [[name(cell) for cell in cells] for cells in self.cells],
            sorted((places[parameter], name(unit)) for parameter, unit in self.units.items()),
            self.bias and (self.bias.low, self.bias.high, self.lenient),
            self.layout.width,
        )

    def part(self, trees: Iterable[int]) -> Likelihood:
        """The likelihood of some of the trees, without the parameters that only the others have."""
        layout = self.layout.part(trees)
        return self if layout is self.layout else likelihood(self.model, layout)

    def independent_parts(self) -> list[tuple[tuple[int, ...], Likelihood]]:
        """The groups of trees that share no parameter or restriction, each with its likelihood. Their
        log-likelihoods, fits and penalties add."""
        trees = len(self.layout.trees)
        places = {parameter.name: trees + at for at, parameter in enumerate(self.shared)}
        links = [[tree, *map(places.__getitem__, self.names_in_trees[tree])] for tree in range(trees)]
        links += [list(each.trees) for each in self.criterion_sets]
        links += [
            [places[each.name], *map(places.__getitem__, each.upper_neighbours)] for each in self.shared
        ]
        groups = [
            tuple(tree for tree in group if tree < trees) for group in connected(links) if group[0] < trees
        ]
        # Trees without any parameter have no likelihood of their own, so they stay with the first that has.
        bare = [group for group in groups if self.cells[group[0]] and not self.names_in_trees[group[0]]]
        groups = [group for group in groups if group not in bare] or [()]
        groups[0] = tuple(sorted(sum(bare, groups[0])))
        return [(group, self.part(group)) for group in groups]

    def fixed(self, values: Mapping[str, float]) -> Likelihood:
        """This likelihood with some free parameters fixed."""
        quoted = {
            each.name: Reference(each.term.stem, each.term.condition).quoted() for each in self.parameters
        }
        texts = (f"{quoted[name]} = {float(value)!r}" for name, value in values.items())
        return likelihood(self.model.restrict(*texts), self.layout)

    @cached_property
    def names_in_trees(self) -> list[set[str]]:
        """For each tree, the names of the shared parameters in its equations."""
        equations = [list(cells) for cells in self.cells]
        for split in self.splits:
            equations[split.tree].append(split.above)
        names = {parameter.name for parameter in self.shared}
        return [{symbol.name for each in tree for symbol in each.free_symbols} & names for tree in equations]


def written_cells(splits: list[Split], bias: sympy.Symbol, criteria: list[sympy.Symbol]) -> Cells:
    """The cell probabilities that one tree's splits give, at these criteria."""
    cells = [sympy.S.Zero] * (1 + max(max(split.categories) for split in splits))
    for split in splits:
        chances = intervals(Tails(split.above, split.below), bias, criteria, whole=len(splits) == 1)
        for category, chance in zip(split.categories, chances, strict=True):
            cells[category] += chance
    return tuple(cells)


@lru_cache(maxsize=512)
def likelihood(model: Model, layout: Layout) -> Likelihood:
    """Apply a model to a layout.

    By default, each parameter varies by condition; one that lures depend on varies only with the lures;
    and classes of old items that share lures share criteria.
    """
    from recmem_bayes.core.binding import bind  # It builds on this module.

    if layout.whole:
        return _part(likelihood(model, layout.whole), layout)
    try:
        return bind(model, layout)
    except RecmemError as error:
        raise RecmemError(f"Cannot use {model.name}: {error}") from None


def _part(whole: Likelihood, layout: Layout) -> Likelihood:
    places = {tree: at for at, tree in enumerate(whole.layout.trees)}
    kept = {places[tree]: at for at, tree in enumerate(layout.trees)}
    used = set[str]().union(*(whole.names_in_trees[tree] for tree in kept))
    above: dict[str, tuple[str, ...]] = {}
    for parameter in whole.shared:  # an order holds across a parameter that is left out
        larger = (
            name for each in parameter.upper_neighbours for name in ([each] if each in used else above[each])
        )
        above[parameter.name] = tuple(dict.fromkeys(larger))
    sets = tuple(
        replace(each, splits=tuple(s._replace(tree=kept[s.tree]) for s in each.splits if s.tree in kept))
        for each in whole.criterion_sets
        if not kept.keys().isdisjoint(each.trees)
    )

    def remains(expression: sympy.Expr) -> bool:
        return all(symbol.name in used for symbol in expression.free_symbols)

    return replace(
        whole,
        layout=layout,
        shared=tuple(
            replace(each, upper_neighbours=above[each.name]) for each in whole.shared if each.name in used
        ),
        terms={term: source for term, source in whole.terms.items() if remains(as_expression(source))},
        tree_terms=tuple(whole.tree_terms[tree] for tree in kept),
        cells=tuple(whole.cells[tree] for tree in kept),
        criterion_sets=sets,
        bias=whole.bias if sets else None,
        units={name: unit for name, unit in whole.units.items() if name in used and remains(unit)},
        fixed_effects=tuple(name for name in whole.fixed_effects if name in used),
    )
