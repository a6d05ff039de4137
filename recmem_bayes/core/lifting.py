"""Finding the criteria in trees that are written out.

Where an ordered vector of parameters cuts some trees as criteria do, the cumulative probabilities of each
tree are one function at each of those parameters. The trees then become splits of a criterion set, and so get
the same geometry, speed and precision as a model that is written as a curve.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import sympy

from recmem_bayes.core.likelihood import CriterionSet, Likelihood, Split
from recmem_bayes.core.logspace import Evaluator
from recmem_bayes.core.model import Cells
from recmem_bayes.core.parameters import Parameter, Term, families, usual_values, wide_values
from recmem_bayes.core.tails import both_tails

_POINTS = 16
_ROUNDING = 1e-9
_STEPS = np.array([-1e9, -30, -8, -3, -1, -0.3, 0, 0.3, 1, 3, 8, 30, 1e9])[:, None]  # where monotony is tried


def lifted(bound: Likelihood) -> Likelihood:
    """The same likelihood, with a criterion set for each vector of unbounded parameters that acts as one."""
    users = {
        parameter.name: {tree for tree, names in enumerate(bound.names_in_trees) if parameter.name in names}
        for parameter in bound.shared
    }
    tied = {
        symbol.name
        for source in bound.terms.values()
        if isinstance(source, sympy.Expr)
        for symbol in source.free_symbols
    }
    vectors = [
        family[::-1]
        for family in families(bound.shared)
        if _may_be_criteria(family, {*tied, *bound.fixed_effects})
    ]
    if not vectors:
        return bound
    bias = Parameter(Term("#criterion"), -math.inf, math.inf)
    sets: list[CriterionSet] = []
    taken: set[int] = set()
    # A mean is in more trees than a criterion of one bias level is, and so comes too late to be taken for
    # one.
    for vector in sorted(vectors, key=lambda each: (-len(each), len(users[each[0].name]))):
        trees = sorted(set[int]().union(*(users[parameter.name] for parameter in vector)))
        if taken.isdisjoint(trees) and len(trees) > 1:
            splits = [
                split for tree in trees if (split := _split(bound, tree, vector, sympy.Symbol(bias.name)))
            ]
            if len(splits) == len(trees):
                sets.append(CriterionSet(tuple(parameter.term for parameter in vector), tuple(splits)))
                taken.update(trees)
    return _with_sets(bound, sorted(sets, key=lambda each: each.trees), bias) if sets else bound


def _may_be_criteria(family: Sequence[Parameter], excluded: set[str]) -> bool:
    """Whether the parameters are unbounded, and each is restricted only by the one before it."""
    return all(
        (each.low, each.high) == (-math.inf, math.inf)
        and each.upper_neighbours == tuple(larger.name for larger in family[max(at - 1, 0) : at])
        and each.name not in excluded
        for at, each in enumerate(family)
    )


def _split(bound: Likelihood, tree: int, vector: Sequence[Parameter], bias: sympy.Symbol) -> Split | None:
    """The tree as a split by these rising criteria, with its categories in their order or in reverse."""
    cells, criteria = bound.cells[tree], [sympy.Symbol(parameter.name) for parameter in vector]
    if len(cells) != len(criteria) + 1:
        return None
    ranges = (*((p.name, (p.low, p.high)) for p in bound.shared), (bias.name, (-math.inf, math.inf)))
    for order in (tuple(range(len(cells))), tuple(reversed(range(len(cells))))):
        above = cells[order[-1]].xreplace({criteria[-1]: bias})
        if not above.has(*criteria) and _is_upper_tail(
            bound, above, tuple(cells[at] for at in order), criteria, bias
        ):
            return Split(*both_tails(above, ranges, bias), tree, order)
    return None


def _is_upper_tail(
    bound: Likelihood, above: sympy.Expr, cells: Cells, criteria: Sequence[sympy.Symbol], bias: sympy.Symbol
) -> bool:
    """Whether `above` never rises, and at each criterion is the sum of the cells beyond it."""
    usual, wide = usual_values(bound.shared, _POINTS), wide_values(bound.shared, _POINTS)
    with np.errstate(all="ignore"):
        steps = Evaluator({**wide, bias.name: _STEPS}, capped=True)(above) + np.zeros(_STEPS.shape)
        beyond = np.cumsum([Evaluator(usual)(cell) + np.zeros(_POINTS) for cell in cells[:0:-1]], axis=0)[
            ::-1
        ]
        at_criteria = Evaluator({**usual, bias.name: np.array([usual[each.name] for each in criteria])})(
            above
        )
    return bool((np.diff(steps, axis=0) <= _ROUNDING).all() and (abs(at_criteria - beyond) < _ROUNDING).all())


def _with_sets(bound: Likelihood, sets: Sequence[CriterionSet], bias: Parameter) -> Likelihood:
    """The criteria go by their names less the numbers, such as "cr" for cr1 to cr5."""
    names = [name for each in sets for name in each.criteria]
    stems = {term.name.rstrip("0123456789_.") for each in sets for term in each.terms}
    stem = (len(stems) == 1 and stems.pop()) or "criterion"
    while any(term.name == stem for term, source in bound.terms.items() if source not in names):
        stem += "_"
    named = {sympy.Symbol(bias.name): sympy.Symbol(stem)}
    divided = {tree for each in sets for tree in each.trees}
    return replace(
        bound,
        shared=tuple(parameter for parameter in bound.shared if parameter.name not in names),
        terms={
            term: source
            for term, source in bound.terms.items()
            if str(term) not in names and source not in names
        },
        cells=tuple(() if tree in divided else cells for tree, cells in enumerate(bound.cells)),
        criterion_sets=tuple(
            replace(
                each,
                splits=tuple(
                    s._replace(above=s.above.xreplace(named), below=s.below.xreplace(named))
                    for s in each.splits
                ),
            )
            for each in sets
        ),
        bias=replace(bias, term=Term(stem)),
    )
