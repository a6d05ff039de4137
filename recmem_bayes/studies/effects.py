"""Adding the effects of a manipulation to generating values."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from recmem_bayes.base.arrays import Floats
from recmem_bayes.base.errors import RecmemError, number, suggest
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.parameters import Term
from recmem_bayes.studies.simulate import Source

Effects = Mapping[str, float]
_LARGEST = 100.0


def checked(name: str, effects: Effects) -> dict[str, float]:
    """`effects`, if they give a number for each name."""
    if not isinstance(effects, Mapping):
        raise RecmemError(f'{name} must give a number for a parameter, as in {{"R[b]": -0.1}}.')
    return {
        str(key).strip(): number(f"{name} {key}", size, -_LARGEST, _LARGEST) for key, size in effects.items()
    }


def columns_of(applied: Likelihood, name: str) -> list[int]:
    """The positions of the free parameters that a name covers.

    `R[b]` is one, `R` is that of every condition, and `c` or `c[b]` is all the criteria there.
    """
    terms = {parameter.name: parameter.term for parameter in applied.parameters}
    return [at for at, free in enumerate(applied.free) if name in _names(terms[free])]


def required_columns(applied: Likelihood, name: str) -> list[int]:
    """`columns_of`, or an error if there are none."""
    if not (columns := columns_of(applied, name)):
        raise RecmemError(
            f"{applied.model.name} has no free parameter {name!r} in {applied.layout}. "
            f"{suggest(name, applied.free)}"
        )
    return columns


def shifted(source: Source, changes: Floats) -> Source:
    """The source with `changes`, (row or 1, free parameter), added. No value leaves its range."""
    applied = source.likelihood
    assert source.table is not None
    ranges = {parameter.name: (parameter.low, parameter.high) for parameter in applied.parameters}
    table = np.clip(source.table + changes, *np.array([ranges[name] for name in applied.free]).T)
    for parameter in applied.parameters:
        own = applied.free.index(parameter.name)
        for larger in parameter.upper_neighbours:
            table[:, own] = np.minimum(table[:, own], table[:, applied.free.index(larger)])
    return replace(source, table=table)


def with_effects(source: Source, effects: Effects) -> Source:
    """The source with each effect added to everybody, if its model leaves that parameter free."""
    changes = np.zeros((1, len(source.likelihood.free)))
    for name, size in effects.items():
        changes[:, columns_of(source.likelihood, name)] += size
    return shifted(source, changes) if changes.any() else source


def _names(term: Term) -> set[str]:
    return {str(term), term.stem, term.name, str(Term(term.name, term.levels))}
