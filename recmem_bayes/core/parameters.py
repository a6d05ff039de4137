"""Parameters as values, and points in their ranges at which a model can be tried."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import sympy

from recmem_bayes.base.arrays import Floats, stream
from recmem_bayes.core.layout import Levels, condition_label
from recmem_bayes.core.logspace import ARRAYS, Array, Backend
from recmem_bayes.core.numeric import evaluate, inside, number

Bounds = tuple[float, float]
# What a parameter equals: the free parameter of this name, a number, or an expression in free parameters.
Source: TypeAlias = str | float | sympy.Expr
# Where endless ranges are tried, as standard deviations of strength: most people's values lie within these.
_USUAL_LOW, _USUAL_HIGH, _LEAST_WIDTH = -1.5, 2.5, 2.0


@dataclass(frozen=True)
class Term:
    """A parameter of a model in one condition. It becomes text, such as `c2[face]`, only on output.

    Attributes:
        index: For a criterion, its number from 1; otherwise 0.
    """

    name: str
    levels: Levels = ()
    index: int = 0

    @property
    def stem(self) -> str:
        """The name with its index."""
        return f"{self.name}{self.index or ''}"

    @property
    def condition(self) -> str:
        """The condition's label."""
        return condition_label(self.levels)

    def __str__(self) -> str:
        return f"{self.stem}[{self.condition}]" if self.levels else self.stem


@dataclass(frozen=True)
class Parameter:
    """A free parameter. It lies in [low, high], and is no greater than its `upper_neighbours`.

    Attributes:
        upper_neighbours: Names of free parameters that come before it.
    """

    term: Term
    low: float
    high: float
    upper_neighbours: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """Its name in equations and in tables."""
        return str(self.term)


def as_expression(source: Source) -> sympy.Expr:
    """A source in terms of the free parameters' symbols."""
    return (
        sympy.Symbol(source)
        if isinstance(source, str)
        else number(source)
        if isinstance(source, float)
        else source
    )


def value_of(source: Source, values: Mapping[str, Array], backend: Backend = ARRAYS) -> Array:
    """A source's values, given the free parameters'."""
    return values[source] if isinstance(source, str) else evaluate(as_expression(source), values, backend)


def families(parameters: Sequence[Parameter]) -> list[list[Parameter]]:
    """The groups that order restrictions connect. Each keeps the order given, so larger ones come first."""
    places = {parameter.name: at for at, parameter in enumerate(parameters)}
    links = [[at, *(places[name] for name in each.upper_neighbours)] for at, each in enumerate(parameters)]
    return [[parameters[at] for at in group] for group in connected(links)]


def connected(links: Sequence[Sequence[int]]) -> list[list[int]]:
    """The groups of numbers that the links join, each in rising order, by their first members."""
    groups: dict[int, set[int]] = {}
    for link in links:
        merged = set(link).union(*(groups.get(member, ()) for member in link))
        groups |= dict.fromkeys(merged, merged)
    return sorted(sorted(group) for first, group in groups.items() if first == min(group))


def usual_values(parameters: Sequence[Parameter], count: int) -> dict[str, Floats]:
    """Points well inside the ranges, such as people have, with ordered parameters strictly in order."""
    random, values = stream(0), {}
    for family in families(parameters):
        strata = np.arange(len(family))[::-1, None]
        shares = (strata + random.uniform(0.15, 0.85, (len(family), count))) / len(family)
        for parameter, share in zip(family, shares, strict=True):
            low = max(parameter.low, min(_USUAL_LOW, parameter.high - _LEAST_WIDTH))
            high = min(parameter.high, max(_USUAL_HIGH, parameter.low + _LEAST_WIDTH))
            values[parameter.name] = low + (high - low) * share
    return values


def wide_values(parameters: Sequence[Parameter], count: int) -> dict[str, Floats]:
    """Points all over the ranges, and most often near their ends."""
    shares = np.clip(np.sin(stream(0).random((len(parameters), count)) * np.pi / 2) ** 2, 0.005, 0.995)
    values: dict[str, Floats] = {}
    for parameter, share in zip(parameters, shares, strict=True):
        own = inside((parameter.low, parameter.high), share)
        values[parameter.name] = np.min([own, *(values[name] for name in parameter.upper_neighbours)], axis=0)
    return values
