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
from recmem_bayes.core.layout import BINARY, NEW, Layout, Levels, Tree
from recmem_bayes.core.lifting import lifted
from recmem_bayes.core.likelihood import CriterionSet, Likelihood, Split, written_cells
from recmem_bayes.core.matching import Matched, match
from recmem_bayes.core.model import Cells, Model
from recmem_bayes.core.numeric import evaluate
from recmem_bayes.core.parameters import Bounds, Parameter, Term, as_expression
from recmem_bayes.core.resolution import resolve
from recmem_bayes.core.restrictions import Reference, Restriction
from recmem_bayes.core.strengths import Bias
from recmem_bayes.core.validity import find_flaws

_FIXED_EFFECT = Reference("FE")  # TreeBUGS's "g = FE"


class _Criteria(NamedTuple):
    """Criteria, and the trees that they divide. `shifts` has the term by which each of some trees moves
    them."""

    terms: tuple[Term, ...]
    trees: list[int]
    bias: Bias
    shifts: dict[int, Term]


def bind(model: Model, layout: Layout) -> Likelihood:
    """The likelihood of a whole layout."""
    if flaws := [flaw for flaw in find_flaws(model).values() if flaw]:
        raise RecmemError(flaws[0])
    matched = match(model, layout)
    fixed_effects = [r for r in model.restrictions if r.right == _FIXED_EFFECT and "FE" not in model.shared]
    restrictions = [r for r in model.restrictions if r not in fixed_effects]
    groups, restrictions = _criteria(matched, restrictions)
    sets, written = _kept_as_sets(matched, groups, restrictions)

    tree_terms, ranges = _terms(model, matched)
    ordered: list[tuple[Term, Term]] = []
    for group in groups:
        ranges |= dict.fromkeys(group.shifts.values(), (-math.inf, math.inf))
    for group in written:  # These criteria are parameters like any other.
        ranges |= dict.fromkeys(group.terms, group.bias.bounds)
        ordered += itertools.pairwise(group.terms[::-1] if group.bias.lenient else group.terms)
    blocks = {(tree.levels, tree.block_levels) for tree in layout.trees}
    shared, sources = resolve(ranges, restrictions, ordered, blocks)

    values = [
        {sympy.Symbol(name): as_expression(sources[term]) for name, term in terms.items()}
        for terms in tree_terms
    ]
    cells = [
        tuple(cell.xreplace(own) for cell in each.cells)
        for each, own in zip(matched.predictions, values, strict=True)
    ]

    def splits_of(group: _Criteria, tree: int) -> list[Split]:
        moved = (
            _shifted(group.bias, as_expression(sources[group.shifts[tree]])) if tree in group.shifts else {}
        )
        return [
            Split(
                above.xreplace(values[tree] | moved), below.xreplace(values[tree] | moved), tree, categories
            )
            for above, below, categories in matched.predictions[tree].branches
        ]

    for group in written:
        criteria = [as_expression(sources[term]) for term in group.terms]
        for tree in group.trees:
            named = dict(zip(matched.predictions[tree].criteria, criteria, strict=False))
            splits = splits_of(group, tree)
            cells[tree] = (
                written_cells(splits, group.bias.symbol, criteria)
                if splits
                else _replaced(cells[tree], named)
            )
    bound = Likelihood(
        model,
        layout,
        shared,
        sources,
        tree_terms,
        tuple(cells),
        tuple(
            CriterionSet(each.terms, tuple(s for t in each.trees for s in splits_of(each, t)))
            for each in sets
        ),
        Parameter(Term(sets[0].bias.name), *sets[0].bias.bounds) if sets else None,
        groups[0].bias.lenient if groups and not sets else bool(sets) and sets[0].bias.lenient,
    )
    if any(equation.has(sympy.zoo, sympy.nan) for equation in bound.equations):
        raise RecmemError("its equations are undefined at the fixed values.")
    bound = replace(bound, fixed_effects=_fixed_effects(bound, fixed_effects), caveat=_caveat(bound, written))
    bound = bound if model.curve else lifted(bound)
    return replace(bound, units=_units(bound, matched))


def _replaced(cells: Cells, symbols: Mapping[sympy.Expr, sympy.Expr]) -> Cells:
    return tuple(cell.xreplace(symbols) for cell in cells)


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
        {
            symbol.name
            for equation in (*each.cells, *(branch.above for branch in each.branches))
            for symbol in equation.free_symbols
        }
        for each in matched.predictions
    ]
    if curve:
        of_block = {
            s.name
            for each in (curve.false_alarm, curve.remember.get(NEW, sympy.S.Zero))
            for s in each.free_symbols
        }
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


def _criteria(
    matched: Matched, restrictions: Sequence[Restriction]
) -> tuple[list[_Criteria], list[Restriction]]:
    """The trees' sets of criteria, and the restrictions other than those that say which sets there are."""
    cut = {
        at: matched.layout.trees[at]
        for at, each in enumerate(matched.predictions)
        if each.branches or each.criteria
    }
    biases = {at: bias for at in cut if (bias := matched.predictions[at].bias or matched.bias)}
    names = {Reference(bias.name) for bias in biases.values()}
    sharing = [r for r in restrictions if r.relation in ("same", "shift") and r.left in names]
    same, shift = (next((r.text for r in sharing if r.relation == kind), "") for kind in ("same", "shift"))
    several_blocks = len({tree.block_levels for tree in cut.values()}) > 1
    levels = list(dict.fromkeys(tree.bias for tree in cut.values() if tree.bias)) or [""]
    if same and not several_blocks and (len(levels) == 1 or shift):
        raise RecmemError(f"{same} has no effect: these trials already share their criteria.")
    if shift and (len(levels) == 1 or any(tree.task == BINARY for tree in cut.values())):
        raise RecmemError(f"{shift} needs ratings at several bias levels.")
    by_level = len(levels) > 1 and not shift and not (same and not several_blocks)
    several_tasks = len({tree.task for tree in cut.values()}) > 1

    def terms(tree: Tree, name: str, count: int) -> tuple[Term, ...]:
        label: Levels = (() if same else tree.block_levels) + (tree.task,) * several_tasks
        if tree.task == BINARY:
            return (Term(name, label, levels.index(tree.bias) + 1 if by_level else 1),)
        label += (tree.bias,) * (by_level and tree.bias != "") + (f"{tree.size}-point",) * (
            tree.is_roc and tree.size > 0
        )
        return tuple(Term(name, label, number + 1) for number in range(count))

    groups: dict[Term, _Criteria] = {}
    for at, tree in cut.items():
        prediction, bias = matched.predictions[at], biases[at]
        own = terms(tree, bias.name, len(prediction.criteria) or len(prediction.branches[0].categories) - 1)
        group = groups.setdefault(own[0], _Criteria(own, [], bias, {}))
        if group.terms != own:
            raise RecmemError(
                f"trials that share their criteria need the same levels of confidence; see {tree.label}."
            )
        group.trees.append(at)
        if shift and tree.bias not in (
            "",
            levels[len(levels) // 2],
        ):  # shifts are measured from the middle level
            group.shifts[at] = Term(f"{bias.name}_shift", (*(() if same else tree.block_levels), tree.bias))
    return list(groups.values()), [r for r in restrictions if r not in sharing]


def _kept_as_sets(
    matched: Matched, groups: Sequence[_Criteria], restrictions: Sequence[Restriction]
) -> tuple[list[_Criteria], list[_Criteria]]:
    """The criteria that stay sets, and those whose trees must be written out: because restrictions name
    criteria, because the task gave no branches, or because they are on another scale than the first."""
    stems = {term.stem for group in groups for term in group.terms}
    restricted = any(each.name in stems for restriction in restrictions for each in restriction.references)
    able = [
        g for g in groups if not restricted and all(matched.predictions[tree].branches for tree in g.trees)
    ]
    sets = [group for group in able if group.bias == able[0].bias]
    return sets, [group for group in groups if group not in sets]


def _shifted(bias: Bias, shift: sympy.Expr) -> dict[sympy.Expr, sympy.Expr]:
    """Moves a criterion towards strictness: by adding, or for a guessing rate on the scale of log odds."""
    return bias.substitution(bias.unbounded() + shift)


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


def _caveat(bound: Likelihood, written: Sequence[_Criteria]) -> str:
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
