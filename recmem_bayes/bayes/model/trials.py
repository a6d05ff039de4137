"""A likelihood whose parameters differ from trial to trial, with the item and with covariates.

On a trial, a parameter is g⁻¹(g(the person's value) + Σ slope · covariate + the item's effect). The link g
is the identity for a mean or a criterion, the probit for a probability, and the logarithm for a scale.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy
import xarray as xr
from scipy import special

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.core.functions import Phi
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.logspace import ARRAYS, Array, Backend, Evaluator
from recmem_bayes.core.numeric import number

MODEL_SCALE = "model's own"
# A probability that rounding cannot tell from zero counts as this.
LEAST_PROBABILITY = 1e-100
_OFFSETS = "offsets"


class Link(NamedTuple):
    """The map of a range onto the whole line."""

    low: float = -math.inf
    high: float = math.inf

    @property
    def scale(self) -> str:
        """Its name."""
        return (MODEL_SCALE, "log", "probit")[math.isfinite(self.low) + math.isfinite(self.high)]

    @property
    def is_curved(self) -> bool:
        """Whether it is other than the identity."""
        return math.isfinite(self.low) or math.isfinite(self.high)

    def linked(self, value: Array, backend: Backend = ARRAYS) -> Array:
        """g(value)."""
        if self.scale == "probit":
            erfcinv = special.erfcinv if backend is ARRAYS else backend.xp.erfcinv
            return -math.sqrt(2) * erfcinv(2 * (value - self.low) / (self.high - self.low))
        if math.isfinite(self.low):
            return backend.xp.log(value - self.low)
        return -backend.xp.log(self.high - value) if math.isfinite(self.high) else value

    def slope(self, linked: Floats) -> Floats:
        """g′(value), given g(value)."""
        if self.scale == "probit":
            return math.sqrt(2 * math.pi) * np.exp(linked**2 / 2) / (self.high - self.low)
        return np.exp(-linked if math.isfinite(self.low) else linked * math.isfinite(self.high))

    def inverse(self, linked: sympy.Expr) -> sympy.Expr:
        """g⁻¹(linked)."""
        if self.scale == "probit":
            return number(self.low) + number(self.high - self.low) * Phi(linked)
        if math.isfinite(self.low):
            return number(self.low) + sympy.exp(linked)
        return number(self.high) - sympy.exp(-linked) if math.isfinite(self.high) else linked


class Offset(NamedTuple):
    """A slope or an effect of items: the free parameters that it moves, and which way."""

    label: str
    parameters: tuple[str, ...]
    sign: float = 1.0


class TrialValues(NamedTuple):
    """Values of all that a trial's probabilities depend on.

    Attributes:
        linked: Each free parameter after its link, (person, …).
        slopes: (person, slope, …).
        items: The items' effects, (item, effect, …).
    """

    linked: Mapping[str, Array]
    slopes: Array
    items: Array


def link_of(likelihood: Likelihood, name: str) -> Link:
    """A free parameter's link. A mean may pass its bound on a trial: an item's d′ can be negative."""
    parameter = next((each for each in likelihood.shared if each.name == name), likelihood.bias)
    assert parameter is not None
    return Link() if name in likelihood.shifts else Link(parameter.low, parameter.high)


@dataclass(frozen=True, eq=False)
class TrialModel:
    """A likelihood and its trials, in order of person, tree and category.

    Attributes:
        item: Each trial's position among the `items`.
        covariates: With the axes (trial, slope).
    """

    likelihood: Likelihood
    person: Ints
    tree: Ints
    category: Ints
    item: Ints
    items: tuple[str, ...]
    covariates: Floats
    slopes: tuple[Offset, ...]
    item_effects: tuple[Offset, ...]

    @cached_property
    def links(self) -> dict[str, Link]:
        """The link of each free parameter. One that nothing moves has the identity."""
        moved = {name for offset in (*self.slopes, *self.item_effects) for name in offset.parameters}
        return {
            name: link_of(self.likelihood, name) if name in moved else Link() for name in self.likelihood.free
        }

    @cached_property
    def cells(self) -> list[list[sympy.Expr]]:
        """Each tree's cell probabilities, with symbols that stand for the parameters after their links."""
        inverses = {sympy.Symbol(name): link.inverse(sympy.Symbol(name)) for name, link in self.links.items()}
        trees = range(len(self.likelihood.layout.trees))
        return [[cell.xreplace(inverses) for cell in _cells(self.likelihood, tree)] for tree in trees]

    def values(
        self, free: Mapping[str, Array], slopes: Array, items: Array, backend: Backend = ARRAYS
    ) -> TrialValues:
        """The values, given each free parameter's own with the axes (person, …)."""
        return TrialValues(
            {name: link.linked(free[name], backend) for name, link in self.links.items()}, slopes, items
        )

    def of_person(self, row: int) -> Ints:
        """The positions of one person's trials."""
        return np.arange(*np.searchsorted(self.person, [row, row + 1]))

    def by_cell(self, trials: Ints) -> Iterator[tuple[int, int, Ints]]:
        """Each tree and category among these trials, with its own."""
        cells = self.tree[trials] * self.likelihood.layout.width + self.category[trials]
        for cell in np.unique(cells):
            yield *divmod(int(cell), self.likelihood.layout.width), trials[cells == cell]

    def probabilities(
        self, cells: Sequence[sympy.Expr], trials: Ints, values: TrialValues, backend: Backend = ARRAYS
    ) -> list[Array]:
        """The value of each of these `cells` on these trials, with the axes (trial, …)."""
        person, on_trials = self.person[trials], {}
        for name in {symbol.name for cell in cells for symbol in cell.free_symbols}:
            total = values.linked[name][person]
            for at, slope in enumerate(self.slopes):
                if name in slope.parameters:
                    total = total + (values.slopes[person, at].T * self.covariates[trials, at]).T
            for at, effect in enumerate(self.item_effects):
                if name in effect.parameters:
                    total = total + effect.sign * values.items[self.item[trials], at]
            on_trials[name] = total
        blank = backend.xp.zeros_like(next(iter(values.linked.values()))[person])
        evaluate = Evaluator(on_trials, backend)
        with np.errstate(all="ignore"):
            return [backend.xp.maximum(evaluate(cell), blank + LEAST_PROBABILITY) for cell in cells]

    def log_likelihood(self, trials: Ints, values: TrialValues, backend: Backend = ARRAYS) -> Array:
        """Each of these trials' log probability, (trial, …), in order of tree and category."""
        parts = [
            self.probabilities([self.cells[tree][category]], own, values, backend)[0]
            for tree, category, own in self.by_cell(trials)
        ]
        return backend.xp.log(backend.xp.concatenate(parts))

    def to_dataset(self, ids: Sequence[str]) -> xr.Dataset:
        """The trials as a posterior keeps them."""
        arrays = {"person": self.person, "tree": self.tree, "category": self.category, "item": self.item}
        found = xr.Dataset({f"{name}_position": ("observation", array) for name, array in arrays.items()})
        found["covariates"] = ("observation", "covariate"), self.covariates
        offsets = {
            kind: [
                {"label": each.label, "parameters": each.parameters, "sign": each.sign} for each in offsets
            ]
            for kind, offsets in (("slopes", self.slopes), ("items", self.item_effects))
        }
        return found.assign_coords(person=list(ids), item_name=list(self.items)).assign_attrs(
            {_OFFSETS: json.dumps(offsets)}
        )

    @classmethod
    def from_dataset(cls, likelihood: Likelihood, stored: xr.Dataset, ids: Sequence[str]) -> TrialModel:
        """The trials of these people, from what `to_dataset` gave."""
        rows = {person: row for row, person in enumerate(ids)}
        person = np.array([rows.get(str(name), -1) for name in stored["person"].values])[
            stored["person_position"].values
        ]
        kept = np.argsort(person, kind="stable")[np.count_nonzero(person < 0) :]
        tree, category, item = (
            stored[f"{name}_position"].values[kept] for name in ("tree", "category", "item")
        )
        slopes, effects = (
            tuple(
                Offset(each["label"], tuple(each["parameters"]), each["sign"])
                for each in json.loads(stored.attrs[_OFFSETS])[kind]
            )
            for kind in ("slopes", "items")
        )
        items, covariates = tuple(map(str, stored["item_name"].values)), stored["covariates"].values[kept]
        return cls(likelihood, person[kept], tree, category, item, items, covariates, slopes, effects)


def _cells(likelihood: Likelihood, tree: int) -> Sequence[sympy.Expr]:
    """A tree's cells. In an ROC, each is the difference of two rates in the tail that it lies nearer to."""
    splits = [split for split in likelihood.splits if split.tree == tree]
    if len(splits) != 1 or likelihood.bias is None or not likelihood.layout.trees[tree].is_roc:
        return likelihood.written(tree)
    criteria = next(each.criteria for each in likelihood.criterion_sets if tree in each.trees)
    bias, rates = sympy.Symbol(likelihood.bias.name), (splits[0].above, splits[0].below)
    above, below = ([rate.xreplace({bias: sympy.Symbol(name)}) for name in criteria] for rate in rates)
    middle = (len(criteria) + 1) // 2
    between = [
        below[at] - below[at - 1] if at < middle else above[at - 1] - above[at]
        for at in range(1, len(criteria))
    ]
    return [below[0], *between, above[-1]]
