"""A model applied to a layout: the product-multinomial likelihood that every algorithm takes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import sympy

from recmem_bayes.base.cache import digest
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.layout import NEW, OLD, Layout, Tree, numbered
from recmem_bayes.core.model import Bounds, Cells, Curve, Model
from recmem_bayes.core.restrictions import Parameter, Restriction, Term, resolve
from recmem_bayes.core.tails import both_tails
from recmem_bayes.core.validity import find_flaws, rises


@dataclass(frozen=True)
class Chain:
    """Ordered criteria, and the trees whose responses they divide.

    A bias level of a binary design is a chain of one criterion; a rating scale is a chain of J − 1.
    `criteria` holds their names, from the most lenient to the strictest.
    """

    trees: tuple[int, ...]
    criteria: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Cell probabilities as SymPy expressions in the free parameters, whose symbols bear their names.

    It has one of two forms. With `chains`, each tree has `rates`: the chances of a response above and
    below a criterion `bias`, so that a cell is the difference between two rates. Without chains, each
    tree has its `cells` written out.

    Attributes:
        shared: The free parameters other than the chains' criteria.
        reported: Each column that results show for those, with the free parameter or number that it equals.
        terms: The same for each parameter of the model in each condition.
        scale: The natural unit of some of the `shared`, in terms of others that have none.
    """

    model: Model
    layout: Layout
    shared: tuple[Parameter, ...]
    reported: Mapping[str, str | float]
    terms: Mapping[Term, str | float]
    scale: Mapping[str, sympy.Expr] = field(default_factory=dict)
    bias: Parameter | None = None
    chains: tuple[Chain, ...] = ()
    rates: tuple[tuple[sympy.Expr, sympy.Expr], ...] = ()
    cells: tuple[Cells, ...] = ()

    @property
    def criteria(self) -> tuple[str, ...]:
        """The names of all criteria, chain by chain."""
        return tuple(name for chain in self.chains for name in chain.criteria)

    @property
    def free(self) -> tuple[str, ...]:
        """The names of all free parameters: the shared ones, then the criteria."""
        return (*(parameter.name for parameter in self.shared), *self.criteria)

    def term(self, name: str, tree: int) -> str | float:
        """The free parameter or number that stands for the model's parameter `name` in a tree."""
        at = self.layout.trees[tree]
        return self.terms.get(Term(name, at.condition), self.terms.get(Term(name, at.block), math.nan))

    def rate(self, tree: int) -> sympy.Expr:
        """A curve model's hit or false-alarm rate in a tree, in the free parameters and the bias."""
        curve = self.model.curve
        assert curve is not None
        rate = curve.hit if self.layout.trees[tree].stimulus == OLD else curve.false_alarm
        return rate.xreplace(
            {sympy.Symbol(name): _expression(self.term(name, tree)) for name in self.model.shared}
        )

    @cached_property
    def lenient(self) -> bool:
        """Whether a larger bias parameter means more "old" responses, as a guessing rate does."""
        return self.model.curve is not None and rises(self.model)

    @cached_property
    def key(self) -> str:
        """A name for the mathematics: equations, ranges, restrictions and shape."""
        equations = [sympy.srepr(part) for part in (self.rates, self.cells, sorted(self.scale.items()))]
        return digest(
            equations, self.shared, self.bias, [chain.trees for chain in self.chains], self.layout.width
        )


@lru_cache(maxsize=256)
def likelihood(model: Model, layout: Layout) -> Likelihood:
    """Apply a model to a layout.

    By default, each parameter varies by condition; one that lures depend on varies only with the lures;
    and classes of old items that share lures share criteria.
    """
    if layout.whole:
        return _part(likelihood(model, layout.whole), layout)
    try:
        if flaws := [flaw for flaw in find_flaws(model).values() if flaw]:
            raise RecmemError(flaws[0])
        if model.curve is None:
            return _from_cells(model, layout, _cell_equations(model, layout), {}, model.restrictions)
        if layout.kind == "trees":
            raise RecmemError("it is a model of old and new items, but the data are for a tree model.")
        return _from_curve(model, model.curve, layout)
    except RecmemError as error:
        raise RecmemError(f"Cannot use {model.name}: {error}") from None


def _part(whole: Likelihood, layout: Layout) -> Likelihood:
    """A likelihood for some of the trees, without the parameters that only the others have."""
    kept = [whole.layout.trees.index(tree) for tree in layout.trees]
    rates, cells = (tuple(form[tree] for tree in kept) if form else () for form in (whole.rates, whole.cells))
    used = {symbol.name for tree in rates or cells for equation in tree for symbol in equation.free_symbols}
    above: dict[str, tuple[str, ...]] = {}
    for parameter in whole.shared:  # an order holds across a parameter that is left out
        larger = (name for each in parameter.below for name in ([each] if each in used else above[each]))
        above[parameter.name] = tuple(dict.fromkeys(larger))
    chains = [replace(c, trees=tuple(kept.index(t) for t in c.trees if t in kept)) for c in whole.chains]

    def remaining(table: Mapping[Any, str | float]) -> dict[Any, str | float]:
        return {key: value for key, value in table.items() if not isinstance(value, str) or value in used}

    return replace(
        whole,
        layout=layout,
        shared=tuple(replace(each, below=above[each.name]) for each in whole.shared if each.name in used),
        reported=remaining(whole.reported),
        terms=remaining(whole.terms),
        scale={name: unit for name, unit in whole.scale.items() if name in used},
        chains=tuple(chain for chain in chains if chain.trees),
        rates=rates,
        cells=cells,
    )


def _from_curve(model: Model, curve: Curve, layout: Layout) -> Likelihood:
    bias = sympy.Symbol(curve.bias)
    unit = frozenset(
        sympy.Symbol(name)
        for name, (low, high) in {**model.shared, curve.bias: curve.bounds}.items()
        if low >= 0 and high <= 1
    )
    tails = {OLD: both_tails(curve.hit, unit, bias), NEW: both_tails(curve.false_alarm, unit, bias)}
    equations = [tails[tree.stimulus] for tree in layout.trees]
    restrictions = [r for r in model.restrictions if (r.relation, r.left) != ("same", Term(curve.bias))]
    one_set = len(restrictions) < len(model.restrictions)
    if one_set and len({tree.block for tree in layout.trees}) == 1:
        raise RecmemError(f"same({curve.bias}) has no effect: these trials already share their criteria.")
    chains = _chains(curve.bias, layout, one_set)
    criteria = {term.name for _, terms in chains for term in terms}
    if not any(getattr(side, "name", "") in criteria for r in restrictions for side in (r.left, r.right)):
        shared, terms, rates = _bind(model, layout, equations, {}, restrictions)
        return Likelihood(
            model,
            layout,
            shared,
            _reported(terms),
            terms,
            _scales(model, shared, terms),
            Parameter(curve.bias, *curve.bounds),
            tuple(Chain(trees, tuple(map(str, names))) for trees, names in chains),
            tuple((above, below) for above, below in rates),
        )
    # Restricted criteria are parameters like any other, so the cells are written out.
    cells: list[Cells] = [()] * len(layout.trees)
    for trees, names in chains:
        for tree in trees:
            above, below = (
                [rate.xreplace({bias: sympy.Symbol(str(name))}) for name in names] for rate in equations[tree]
            )
            # The difference of two rates, in a form that keeps its precision in both tails.
            between = (above[j] * below[j + 1] - above[j + 1] * below[j] for j in range(len(names) - 1))
            cells[tree] = (below[0], *between, above[-1])
        for smaller, larger in itertools.pairwise(names[::-1] if rises(model) else names):
            restrictions.append(Restriction(f"{larger} >= {smaller}", ">=", larger, smaller))
    ranges = {name: curve.bounds for _, names in chains for name in names}
    return _from_cells(model, layout, cells, ranges, restrictions)


def _chains(bias: str, layout: Layout, one_set: bool) -> list[tuple[tuple[int, ...], list[Term]]]:
    members: dict[tuple[str, str], list[int]] = {}
    for index, tree in enumerate(layout.trees):
        members.setdefault(("" if one_set else tree.block, tree.bias), []).append(index)
    chains = []
    for (block, level), trees in members.items():
        if layout.kind == "binary":
            names = [Term(f"{bias}{layout.levels.index(level) + 1}", block)]
        else:
            label = "/".join(part for part in (block, level if len(layout.levels) > 1 else "") if part)
            names = [Term(f"{bias}{number}", label) for number in range(1, layout.width)]
        chains.append((tuple(trees), names))
    return chains


def _cell_equations(model: Model, layout: Layout) -> Sequence[Cells]:
    if model.trees:
        return _by_label(*model.trees, layout)
    if layout.kind != "ratings" or layout.width not in model.ratings:
        raise RecmemError(
            f"it covers ratings of {' or '.join(map(str, model.ratings))} points, not {layout}."
        )
    if len(layout.levels) > 1:
        raise RecmemError("it has no bias parameter to vary between bias levels.")
    return [model.ratings[layout.width][tree.stimulus] for tree in layout.trees]


def _by_label(own: Layout, cells: Sequence[Cells], layout: Layout) -> list[Cells]:
    """A tree model's equations in the data's order. Cells are matched by label, never by place alone."""
    equations = {
        (tree.stimulus, category): equation
        for tree, row in zip(own.trees, cells, strict=True)
        for category, equation in zip(tree.categories, row, strict=True)
    }
    if {(tree.stimulus, category) for tree in layout.trees for category in tree.categories} == set(equations):
        return [tuple(equations[tree.stimulus, label] for label in tree.categories) for tree in layout.trees]
    if [tree.categories for tree in own.trees] == [tree.categories for tree in layout.trees]:
        by_place = [tree.stimulus for tree in own.trees], [tree.stimulus for tree in layout.trees]
        if any(names == list(numbered(len(names))) for names in by_place):
            return list(cells)
    ours, theirs = (
        "; ".join(f"{tree.label}: {', '.join(tree.categories)}" for tree in each.trees[:3])
        for each in (own, layout)
    )
    raise RecmemError(
        f"its trees and categories ({ours}) are not the data's ({theirs}). Read the file with this model, "
        "and give models that you compare the same labels."
    )


def _from_cells(
    model: Model,
    layout: Layout,
    equations: Sequence[Cells],
    criteria: Mapping[Term, Bounds],
    restrictions: Sequence[Restriction],
) -> Likelihood:
    shared, terms, cells = _bind(model, layout, equations, criteria, restrictions)
    return Likelihood(model, layout, shared, _reported(terms), terms, cells=tuple(cells))


def _bind(
    model: Model,
    layout: Layout,
    equations: Sequence[Cells],
    criteria: Mapping[Term, Bounds],
    restrictions: Sequence[Restriction],
) -> tuple[tuple[Parameter, ...], dict[Term, str | float], list[Cells]]:
    """Give each tree's equations the parameters of its condition, under the restrictions."""
    used = [{symbol.name for cell in cells for symbol in cell.free_symbols} for cells in equations]
    of_lures = {name for index in layout.of(NEW) for name in used[index]}

    def term(name: str, tree: Tree) -> Term:
        return Term(name, tree.block if name in of_lures else tree.condition)

    ranges = {
        term(name, tree): bounds
        for name, bounds in model.shared.items()
        for tree, names in zip(layout.trees, used, strict=True)
        if name in names
    }
    shared, terms = resolve(ranges | dict(criteria), restrictions)
    bound = []
    for tree, cells, names in zip(layout.trees, equations, used, strict=True):
        local = {name: term(name, tree) for name in names if name in model.shared} | {
            str(c): c for c in criteria
        }
        values = {sympy.Symbol(name): _expression(terms[at]) for name, at in local.items()}
        bound.append(tuple(cell.xreplace(values) for cell in cells))
    if any(cell.has(sympy.zoo, sympy.nan) for cells in bound for cell in cells):
        raise RecmemError("its equations are undefined at the fixed values.")
    return tuple(shared), terms, bound


def _expression(value: str | float) -> sympy.Expr:
    if isinstance(value, str):
        return sympy.Symbol(value)
    return sympy.Integer(int(value)) if value.is_integer() else sympy.Float(value)


def _reported(terms: Mapping[Term, str | float]) -> dict[str, str | float]:
    """One column for a parameter that is the same in all conditions, else one per condition."""
    return {
        term.name if all(v == value for t, v in terms.items() if t.name == term.name) else str(term): value
        for term, value in terms.items()
    }


def _scales(
    model: Model, shared: Sequence[Parameter], terms: Mapping[Term, str | float]
) -> dict[str, sympy.Expr]:
    """The model's units, for those parameters that no restriction has narrowed or tied to another unit."""
    units: dict[str, set[sympy.Expr]] = {}
    for term, value in terms.items():
        if term.name in model.scale and isinstance(value, str):
            local = {
                sympy.Symbol(t.name): _expression(v)
                for t, v in terms.items()
                if t.condition == term.condition
            }
            units.setdefault(value, set()).add(model.scale[term.name].xreplace(local))
    ordered = {name for parameter in shared if parameter.below for name in (parameter.name, *parameter.below)}
    plain = {sympy.Symbol(parameter.name) for parameter in shared if parameter.name not in units}
    return {
        parameter.name: unit
        for parameter in shared
        if parameter.name not in ordered and (parameter.low, parameter.high) == (0, float("inf"))
        for unit in units.get(parameter.name, ())
        if len(units[parameter.name]) == 1 and unit.free_symbols <= plain
    }
