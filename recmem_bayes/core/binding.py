"""From a model and a layout to their likelihood: each tree's equations, with the parameters of its
condition."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import sympy

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core import links
from recmem_bayes.core.criteria import Criteria, find_criteria, kept_as_sets
from recmem_bayes.core.layout import NEW, Layout
from recmem_bayes.core.lifting import lifted
from recmem_bayes.core.likelihood import CriterionSet, Likelihood, Split, written_cells
from recmem_bayes.core.matching import Matched, match
from recmem_bayes.core.model import Cells, Model
from recmem_bayes.core.numeric import evaluate
from recmem_bayes.core.parameters import Bounds, Parameter, Source, Term, as_expression
from recmem_bayes.core.resolution import resolve
from recmem_bayes.core.restrictions import Reference, Restriction
from recmem_bayes.core.validity import find_flaws

_FIXED_EFFECT = Reference("FE")  # TreeBUGS's "g = FE"


def bind(model: Model, layout: Layout) -> Likelihood:
    """The likelihood of a whole layout."""
    if flaws := [flaw for flaw in find_flaws(model).values() if flaw]:
        raise RecmemError(flaws[0])
    matched = match(model, layout)
    fixed_effects = [r for r in model.restrictions if r.right == _FIXED_EFFECT and "FE" not in model.shared]
    groups, restrictions = find_criteria(matched, [r for r in model.restrictions if r not in fixed_effects])
    sets, written = kept_as_sets(matched, groups, restrictions)

    tree_terms, ranges = _terms(model, matched)
    ranges |= {shift: (-math.inf, math.inf) for group in groups for shift in group.shifts.values()}
    ordered: list[tuple[Term, Term]] = []
    for group in written:  # These criteria are parameters like any other.
        ranges |= dict.fromkeys(group.terms, group.bias.bounds)
        ordered += itertools.pairwise(group.terms[::-1] if group.bias.lenient else group.terms)
    blocks = {(tree.levels, tree.block_levels) for tree in layout.trees}
    shared, sources = resolve(ranges, restrictions, ordered, blocks)

    equations, bias = _Equations(matched, tree_terms, sources), sets[0].bias if sets else matched.bias
    written_by = {tree: group for group in written for tree in group.trees}
    bound = Likelihood(
        model,
        layout,
        shared,
        terms=sources,
        tree_terms=tree_terms,
        cells=tuple(equations.cells(tree, written_by.get(tree)) for tree in range(len(layout.trees))),
        criterion_sets=tuple(map(equations.criterion_set, sets)),
        bias=Parameter(Term(bias.name), *bias.bounds) if bias and sets else None,
        lenient=bias is not None and bias.lenient,
    )
    if any(equation.has(sympy.zoo, sympy.nan) for equation in bound.equations):
        raise RecmemError("its equations are undefined at the fixed values.")
    bound = replace(bound, fixed_effects=_fixed_effects(bound, fixed_effects), caveat=_caveat(bound, written))
    bound = bound if model.curve else lifted(bound)
    return replace(bound, units=_units(bound, matched))


class _Equations(NamedTuple):
    """The trees' predictions, with free parameters in the place of the model's own names."""

    matched: Matched
    tree_terms: Sequence[Mapping[str, Term]]
    sources: Mapping[Term, Source]

    def criterion_set(self, group: Criteria) -> CriterionSet:
        return CriterionSet(
            group.terms, tuple(split for tree in group.trees for split in self._splits(tree, group))
        )

    def cells(self, tree: int, group: Criteria | None) -> Cells:
        """A tree's written cells, given its criteria if those are no criterion set."""
        prediction = self.matched.predictions[tree]
        criteria = [as_expression(self.sources[term]) for term in group.terms] if group else []
        if group and prediction.branches:
            return written_cells(self._splits(tree, group), group.bias.symbol, criteria)
        values = self._values(tree) | dict(zip(prediction.criteria, criteria, strict=True))
        return tuple(cell.xreplace(values) for cell in prediction.cells)

    def _splits(self, tree: int, group: Criteria) -> list[Split]:
        values = self._values(tree)
        if tree in group.shifts:  # For a guessing rate, a shift is on the scale of log odds.
            values |= group.bias.substitution(
                group.bias.unbounded() + as_expression(self.sources[group.shifts[tree]])
            )
        branches = self.matched.predictions[tree].branches
        return [
            Split(above.xreplace(values), below.xreplace(values), tree, places)
            for above, below, places in branches
        ]

    def _values(self, tree: int) -> dict[sympy.Expr, sympy.Expr]:
        return {
            sympy.Symbol(name): as_expression(self.sources[term])
            for name, term in self.tree_terms[tree].items()
        }


def _terms(model: Model, matched: Matched) -> tuple[tuple[dict[str, Term], ...], dict[Term, Bounds]]:
    """For each tree the term of each of the model's names, and the range of each term that some tree uses."""
    layout, curve = matched.layout, model.curve
    added = {name: bounds for each in matched.predictions for name, bounds in each.ranges.items()}
    if clashes := added.keys() & model.shared.keys():
        raise RecmemError(
            f"this task has a parameter {min(clashes)!r} of its own; give the model's another name."
        )
    bounds = {**model.shared, **(curve.lure_ranges if curve else {}), **added}
    used = [
        _names([*each.cells, *(branch.above for branch in each.branches)]) for each in matched.predictions
    ]
    # What the lures depend on, or any other tree that a whole block shares, has one value for the block.
    if curve:
        of_block = _names([curve.false_alarm, curve.remember.get(NEW, sympy.S.Zero)])
    else:
        anchors = [
            at for at, tree in enumerate(layout.trees) if not tree.is_roc and tree.levels == tree.block_levels
        ]
        of_block = {name for at in (*layout.of(NEW), *anchors) for name in used[at]}

    def term(name: str, at: int) -> Term:
        tree = layout.trees[at]
        levels = tree.block_levels if name in of_block or name in added else tree.levels
        if name in model.per_lure_class and layout.other_lures:
            levels = (tree if tree.stimulus == NEW else layout.trees[layout.lures(at)]).levels
        return Term(name, levels + (tree.bias,) * (name in model.per_bias_level and len(layout.levels) > 1))

    trees = range(len(layout.trees))
    ranges = {term(name, at): ends for name, ends in bounds.items() for at in trees if name in used[at]}
    return tuple(
        {name: each for name in bounds if (each := term(name, at)) in ranges} for at in trees
    ), ranges


def _names(equations: Sequence[sympy.Expr]) -> set[str]:
    return {symbol.name for equation in equations for symbol in equation.free_symbols}


def _fixed_effects(bound: Likelihood, restrictions: Sequence[Restriction]) -> tuple[str, ...]:
    names = []
    for restriction in restrictions:
        named = [
            source for term, source in bound.terms.items() if str(restriction.left) in (term.stem, str(term))
        ]
        if not named or not all(isinstance(source, str) for source in named):
            raise RecmemError(
                f"Restriction {restriction.text!r}: {restriction.left} is no free parameter of the model."
            )
        names += named
    return tuple(dict.fromkeys(map(str, names)))


def _caveat(bound: Likelihood, written: Sequence[Criteria]) -> str:
    """Criteria that are written out have no position along the ROC, so they can crowd unseen into a step of
    it."""
    if not written or not (curve := bound.model.curve):
        return ""
    bias = sympy.Symbol(curve.bias)
    for tree, line in itertools.product(
        (t for g in written for t in g.trees), links.lines(curve.rates, bias)
    ):
        slope = bound.in_tree(line.slope, tree)
        free = [parameter for parameter in bound.shared if slope.has(sympy.Symbol(parameter.name))]
        for corner in itertools.product(*((parameter.low, parameter.high) for parameter in free)):
            values = {parameter.name: np.float64(end) for parameter, end in zip(free, corner, strict=True)}
            if free and not 0 < abs(evaluate(slope, values)) < math.inf:
                return (
                    "its criteria are restricted, or are not a simple scale, while a spread can go to 0 or "
                    "infinity. "
                    "Bound that too, as in 0.5 <= sigma <= 3."
                )
    return ""


def _units(bound: Likelihood, matched: Matched) -> dict[str, sympy.Expr]:
    """Natural units, for those parameters that no restriction has narrowed or tied to another unit."""
    found: dict[str, set[sympy.Expr]] = {}
    if curve := bound.model.curve:
        own = links.units(curve.rates, sympy.Symbol(curve.bias))
        for tree, prediction in enumerate(matched.predictions):
            for name, unit in {**own, **prediction.units}.items():
                if isinstance(source := bound.term(name, tree), str):
                    found.setdefault(source, set()).add(bound.in_tree(unit, tree))
    elif bound.bias:
        for each in bound.criterion_sets:
            rates = [split.above for split in each.splits]
            for name, unit in links.units(rates, sympy.Symbol(bound.bias.name)).items():
                found.setdefault(name, set()).add(unit)
    ordered = {
        name for each in bound.shared if each.upper_neighbours for name in (each.name, *each.upper_neighbours)
    }
    plain = {sympy.Symbol(parameter.name) for parameter in bound.shared if parameter.name not in found}
    return {
        parameter.name: unit
        for parameter in bound.shared
        if parameter.name not in ordered and parameter.low in (0, -math.inf) and parameter.high == math.inf
        for unit in found.get(parameter.name, ())
        if len(found[parameter.name]) == 1 and unit.free_symbols <= plain and not unit.has(sympy.nan)
    }
