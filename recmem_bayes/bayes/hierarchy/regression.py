"""What the terms of `effects` add to a hierarchy, and the comparisons that report them.

A term of people's traits shifts the population's means. A term of trials gives each person a slope, which is
one more coordinate of the population; in an interaction, the traits then shift that slope's mean.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from recmem_bayes.base.arrays import Floats
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.bayes.hierarchy.factors import CONDITIONS, PEOPLE, TRIALS, Factor, Scope, coded
from recmem_bayes.bayes.hierarchy.formulas import Predictor
from recmem_bayes.bayes.hierarchy.population import Coefficient
from recmem_bayes.core.data import Data

_MOST_SLOPES, _MOST_COMPARISONS = 24, 500
Setting = Mapping[str, Floats]  # the values of some factors' columns; all others are zero


class Slope(NamedTuple):
    """A covariate of trials, by the family that it shifts, with its value on each trial."""

    family: str
    label: str
    values: Floats


class Corner(NamedTuple):
    """One of the cases that a comparison adds up: a member of a family, for some people on some trials."""

    weight: float
    member: int
    traits: Floats
    covariates: Floats


class Comparison(NamedTuple):
    """A difference, or a difference of differences, in one `member` of a family or in the mean of all."""

    family: str
    member: int | None
    label: str
    corners: list[Corner]


class _Product(NamedTuple):
    """Some factors, and where the columns of their product lie among the traits' or the slopes."""

    factors: list[Factor]
    columns: range


class Regression:
    """The columns, coefficients and slopes of some predictors.

    Attributes:
        traits: The people's columns, (person, column).
        coefficients: For each family, those on its members.
        slope_coefficients: For each family, those on its slopes, by their positions among all `slopes`.
    """

    def __init__(self, data: Data, scopes: Mapping[str, Scope], terms: Sequence[Predictor]) -> None:
        self.traits, self.slopes = np.zeros((len(data), 0)), list[Slope]()
        self.coefficients: dict[str, list[Coefficient]] = {family: [] for family in scopes}
        self.slope_coefficients: dict[str, list[Coefficient]] = {family: [] for family in scopes}
        self._data, self._scopes = data, scopes
        self._of_people: dict[frozenset[str], _Product] = {}
        self._of_trials: dict[tuple[str, frozenset[str]], _Product] = {}
        factor = functools.cache(lambda family, name: coded(data, scopes[family], name))
        self._terms = [(term, [factor(term.family, name) for name in term.factors]) for term in terms]
        if (
            sum(math.prod(len(f.comparisons) for f in factors) for _, factors in self._terms)
            > _MOST_COMPARISONS
        ):
            raise RecmemError(f"effects: these terms make over {_MOST_COMPARISONS} comparisons. Use fewer.")
        for term, factors in self._terms:
            self._add(term, factors)
        for family in {term.family for term in terms}:
            self._require_distinct(family)

    def comparisons(self) -> Iterator[Comparison]:
        """Each term's comparisons, and for an interaction with conditions those within each condition."""
        for term, factors in self._terms:
            members, others = range(self._size(term.family)), [f for f in factors if f.unit != CONDITIONS]
            apart = term.apart and factors[0].unit == PEOPLE
            if not apart:
                yield from self._compared(term.family, factors, None)
            if apart or 0 < len(others) < len(factors):
                yield from (
                    each for member in members for each in self._compared(term.family, others, member)
                )

    def formulas(self) -> Iterator[str]:
        """Each family's terms, as a formula."""
        for family in dict.fromkeys(term.family for term, _ in self._terms):
            own = [term for term, _ in self._terms if term.family == family]
            names = [
                ":".join(term.factors) + " (in each condition)" * (term.apart and self._size(family) > 1)
                for term in own
            ]
            yield f"{family} ~ {' + '.join(names)}"

    def _size(self, family: str) -> int:
        return len(self._scopes[family].labels["condition"])

    def _add(self, term: Predictor, factors: list[Factor]) -> None:
        of_people, within = [f for f in factors if f.unit == PEOPLE], [f for f in factors if f.unit != PEOPLE]
        columns = self._trait_columns(of_people) if of_people else range(0)
        if any(factor.unit == TRIALS for factor in factors):
            slopes = itertools.product(self._slopes(term.family, within), columns)
            self.slope_coefficients[term.family] += [
                Coefficient(column, ((at, 1.0),)) for at, column in slopes
            ]
            return
        size = self._size(term.family)
        weights = (
            np.eye(size) if term.apart else _products([np.ones((size, 1)), *(f.columns for f in within)])
        )
        self.coefficients[term.family] += [
            Coefficient(column, tuple((at, float(weight)) for at, weight in enumerate(loadings) if weight))
            for loadings, column in itertools.product(weights.T, columns)
        ]

    def _trait_columns(self, factors: list[Factor]) -> range:
        if (key := frozenset(factor.name for factor in factors)) not in self._of_people:
            first = self.traits.shape[1]
            self.traits = np.hstack([self.traits, _products([factor.columns for factor in factors])])
            self._of_people[key] = _Product(factors, range(first, self.traits.shape[1]))
        return self._of_people[key].columns

    def _slopes(self, family: str, factors: list[Factor]) -> range:
        if (key := (family, frozenset(factor.name for factor in factors))) not in self._of_trials:
            assert self._data.log is not None
            member = self._scopes[family].member_of_tree[self._data.log.tree]
            columns = _products([f.columns if f.unit == TRIALS else f.columns[member] for f in factors]).T
            if (first := len(self.slopes)) + len(columns) > _MOST_SLOPES:
                raise RecmemError(
                    f"effects: these terms give each person over {_MOST_SLOPES} slopes. Use fewer."
                )
            label = f"{family}: {' × '.join(factor.name for factor in factors)}"
            self.slopes += [
                Slope(family, f"{label} #{at}" if len(columns) > 1 else label, values)
                for at, values in enumerate(columns, 1)
            ]
            self._of_trials[key] = _Product(factors, range(first, len(self.slopes)))
        return self._of_trials[key].columns

    def _require_distinct(self, family: str) -> None:
        """Refuse terms of which one is a sum of the others and of the conditions' own means."""
        size, people = self._size(family), len(self.traits)
        columns = list(np.tile(np.eye(size), people))
        for column, loadings in self.coefficients[family]:
            columns.append(
                np.outer(self.traits[:, column], [dict(loadings).get(at, 0) for at in range(size)]).ravel()
            )
        designs = [columns]
        if slopes := [slope.values for slope in self.slopes if slope.family == family]:
            assert self._data.log is not None
            member = self._scopes[family].member_of_tree[self._data.log.tree]
            designs.append([1.0 * (member == at) for at in np.unique(member[member >= 0])] + slopes)
        if any(np.linalg.matrix_rank(np.array(design)) < len(design) for design in designs):
            raise RecmemError(
                f"effects: the terms of {family} are confounded, so their effects cannot be told apart."
            )

    def _compared(self, family: str, factors: list[Factor], only: int | None) -> Iterator[Comparison]:
        for labels in itertools.product(*(factor.comparisons for factor in factors)):
            corners, complete = [], True
            for ends in itertools.product((0, 1), repeat=len(factors)):
                setting = {
                    f.name: f.comparisons[label][end]
                    for f, label, end in zip(factors, labels, ends, strict=True)
                }
                members = [
                    at
                    for at in (range(self._size(family)) if only is None else [only])
                    if all((f.columns[at] == setting[f.name]).all() for f in factors if f.unit == CONDITIONS)
                ]
                complete &= bool(members)
                corners += [
                    self._corner((-1) ** sum(ends) / len(members), family, at, setting) for at in members
                ]
            if complete:
                text = labels[0] if len(labels) == 1 else " × ".join(f"({label})" for label in labels)
                yield Comparison(family, only, text, corners)

    def _corner(self, weight: float, family: str, member: int, setting: Setting) -> Corner:
        def row(factor: Factor) -> Floats:
            own = factor.columns[member] if factor.unit == CONDITIONS else setting.get(factor.name)
            return (np.zeros(factor.columns.shape[1]) if own is None else own)[None]

        traits, covariates = np.zeros(self.traits.shape[1]), np.zeros(len(self.slopes))
        for factors, columns in self._of_people.values():
            traits[columns] = _products(list(map(row, factors)))[0]
        for (shifted, _), (factors, columns) in self._of_trials.items():
            if shifted == family:
                covariates[columns] = _products(list(map(row, factors)))[0]
        return Corner(weight, member, traits, covariates)


def _products(factors: Sequence[Floats]) -> Floats:
    """Row by row, the product of each choice of one column from each array."""
    return functools.reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), factors)
