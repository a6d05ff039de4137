"""The people of a pilot study, shrunk towards their population and carried over to another design."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special

from recmem_bayes.base.arrays import Floats, stream
from recmem_bayes.base.errors import RecmemError, number
from recmem_bayes.core.data import Data, check_data
from recmem_bayes.core.design import Design
from recmem_bayes.core.layout import BINARY, NEW, OLD, Layout
from recmem_bayes.core.likelihood import Likelihood, likelihood
from recmem_bayes.core.model import Model
from recmem_bayes.core.parameters import Parameter, Term
from recmem_bayes.core.predictions import rates_above
from recmem_bayes.engine.fit import fit_all, program_for
from recmem_bayes.engine.program import program
from recmem_bayes.studies.group.learning import MAX_PARAMETERS, learn
from recmem_bayes.studies.group.verdict import FEWEST_PEOPLE
from recmem_bayes.studies.simulate import Source, complete

USUAL_SPREAD = 1.0
TYPICAL = "typical people (old items 1.5 standard deviations above the lures, with a z-ROC slope of 0.75)"
_ROWS = 4000  # people to draw from the pilot's posteriors
_RAREST_RATE = 1e-4
_STREAM = 23

# A parameter whatever its condition: its name and index, and the bias level of a rating criterion.
_Role = tuple[str, str]


class _People(NamedTuple):
    """People under one model: their free parameters, and their cell probabilities in the pilot's design."""

    likelihood: Likelihood
    values: dict[str, Floats]
    cells: Floats
    is_shrunk: bool


@dataclass(frozen=True, eq=False)
class Pilot:
    """People who keep their memory parameters and their habits of responding.

    Their own fits are more spread out than they are. So with enough of them to learn a population from, their
    parameters are drawn from their posteriors under it. In another design, a criterion is placed by its "old"
    rate: the mean of its hit and false-alarm rates.

    Attributes:
        spread: The distance between the most lenient and the strictest bias level, in z of that rate.
        name: A phrase for where the people come from.
    """

    data: Data
    spread: float
    name: str
    seed: int = 0
    _people: dict[Model, _People] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Data | None, spread: float | None = None, seed: int = 0) -> Pilot:
        """Without `data`, the people are typical ones. By default, the spread is the pilot's own median; or 1
        if it has no bias levels."""
        used = _typical_group() if data is None else check_data(data).take(complete(data))
        if spread is not None:
            number("spread", spread, 0.01, 6)
        elif used.layout.is_roc and len(used.layout.levels) > 1:
            levels = special.ndtri(_old_rates(used.layout, used.counts.astype(float) + 0.25)).mean(axis=2)
            spread = float(np.ptp(np.median(levels - levels.mean(axis=1, keepdims=True), axis=0)))
        name = f"the {len(used):,} people of the pilot, shrunk towards their population"
        if len(used) < FEWEST_PEOPLE:
            name = f"the fits to {len(used)} pilot data set{'s' * (len(used) > 1)}"
        return cls(used, USUAL_SPREAD if spread is None else spread, TYPICAL if data is None else name, seed)

    def describe(self, with_levels: bool) -> str:
        """A phrase that names this source of parameters."""
        return (
            self.name
            + f"; where there are bias levels, the extreme ones are {self.spread:.2f} z apart" * with_levels
        )

    def source(self, model: Model, design: Design, *, alike: bool = False) -> Source:
        """The people's generating values in a design. The level with fewest old items is strictest.

        In a condition that the pilot lacks, people have their mean values over its conditions. With `alike`,
        they have those in every condition.
        """
        people, target = self._people_of(model), likelihood(model, design.layout)
        by_role = _by_role(people.likelihood, people.values)
        own = {} if alike else dict(people.values)
        if not self.has_responses_of(design.layout) and people.likelihood.criteria:
            by_role |= self._placed(people, by_role, design)
            own = {name: values for name, values in own.items() if name not in people.likelihood.criteria}
        elif design.layout.width != self.data.layout.width and design.layout.is_roc:
            raise RecmemError(
                f"{model.name}'s parameters belong to the pilot's scale, so they do not fit {design.layout}."
            )
        columns = self._carried(target.parameters, design.layout, by_role, own)
        return Source(target, design, np.column_stack([columns[name] for name in target.free]))

    def interaction_variance(self, model: Model, name: str) -> float:
        """The variance of a parameter over conditions and people, beyond what each condition and each person
        adds to it. It is 0 where the pilot cannot show it."""
        people, conditions = self._people_of(model), defaultdict(list)
        for parameter in people.likelihood.parameters:
            if parameter.term.name == name:
                conditions[parameter.term.levels].append(people.values[parameter.name])
        if len(conditions) < 2 or not people.is_shrunk:
            return 0.0
        table = np.column_stack([np.mean(columns, axis=0) for columns in conditions.values()])
        return float((table - table.mean(axis=0)).var(axis=1, ddof=1).mean())

    def has_responses_of(self, layout: Layout) -> bool:
        """Whether the pilot's criteria serve as they are: it has the same task, scale and bias levels."""
        return len({(each.task, each.width, len(each.levels)) for each in (layout, self.data.layout)}) == 1

    def _carried(
        self,
        parameters: Sequence[Parameter],
        layout: Layout,
        by_role: dict[_Role, Floats],
        own: dict[str, Floats],
    ) -> dict[str, Floats]:
        """Each parameter's values: its `own`, or else those of its role."""
        values = {}
        for parameter in parameters:
            found = own.get(parameter.name, by_role.get(_role(parameter.term, layout)))
            if found is None:
                raise RecmemError(
                    f"The pilot ({self.data.layout}) says nothing of {parameter.name} in {layout}."
                )
            values[parameter.name] = found
        return values

    def _people_of(self, model: Model) -> _People:
        model = _without_absent_conditions(model, self.data.layout)
        if model not in self._people:
            compiled = program_for(self.data, model)
            is_shrunk = len(self.data) >= FEWEST_PEOPLE and compiled.size <= MAX_PARAMETERS
            if not is_shrunk:
                (fit,) = fit_all(self.data, [compiled], 1)
                values, cells = fit.finite_values, fit.probabilities
            else:
                learned = learn(compiled, self.data.counts, self.seed)
                drawn = learned.draw_people(math.ceil(_ROWS / len(self.data)), stream(self.seed, _STREAM))
                points = learned.coordinates.evaluate(drawn.reshape(-1, compiled.size))
                values, cells = compiled.values(points.x, points.bias), points.probabilities
            self._people[model] = _People(likelihood(model, self.data.layout), values, cells, is_shrunk)
        return self._people[model]

    def _placed(self, people: _People, by_role: dict[_Role, Floats], design: Design) -> dict[_Role, Floats]:
        """The people's criteria in a design with other responses than the pilot's."""
        layout = design.layout
        if not (layout.is_roc and self.data.layout.is_roc):
            if not likelihood(people.likelihood.model, layout).criteria:
                return {}
            raise RecmemError(
                f"The criteria of the pilot ({self.data.layout}) cannot be carried over to {layout}."
            )
        plain = Layout.roc(layout.width, layout.levels)
        compiled = program(likelihood(_without_absent_conditions(people.likelihood.model, plain), plain))
        shared = self._carried(compiled.likelihood.shared, plain, by_role, {})
        x, criteria = np.zeros((len(people.cells), compiled.size)), slice(compiled.criteria)
        x[:, compiled.criteria :] = compiled.coordinates.of(shared)
        lenient = compiled.evaluate(x).rates
        x[:, criteria] = 1
        span = np.maximum(lenient - compiled.evaluate(x).rates, 1e-12)
        x[:, criteria] = np.clip((lenient - self._rates(people.cells, design)) / span, 0, 1)
        placed = compiled.evaluate(x)
        return _by_role(compiled.likelihood, compiled.values(placed.x, placed.bias))

    def _rates(self, cells: Floats, design: Design) -> Floats:
        """The "old" rate of each person's criteria in a design."""
        seen, layout = _old_rates(self.data.layout, cells).mean(axis=1), design.layout
        knots = np.linspace(0, 1, seen.shape[1] + 2)
        # A scale is used as the pilot's was: the shares above its criteria lie on the same line.
        cuts = np.linspace(0, 1, layout.width + 1)[1:-1]
        rates = np.array([np.interp(cuts, knots, [1, *row, 0]) for row in seen])
        if len(layout.levels) == 1:
            return rates
        old, new = (_by_level(layout, kind, np.array([design.trials]))[0] for kind in (OLD, NEW))
        rank = np.argsort(np.argsort(old / np.maximum(old + new, 1e-9), kind="stable"))
        shifts = self.spread * np.linspace(-0.5, 0.5, len(rank))[rank]
        return special.ndtr(special.ndtri(rates)[:, None] + shifts[:, None]).reshape(len(rates), -1)


def _role(term: Term, layout: Layout) -> _Role:
    by_level = layout.task != BINARY and len(layout.levels) > 1
    return term.stem, term.levels[-1] if by_level and term.levels and term.levels[-1] in layout.levels else ""


def _by_role(applied: Likelihood, values: dict[str, Floats]) -> dict[_Role, Floats]:
    """Each parameter's mean over the conditions."""
    reported, found = applied.report(values), defaultdict(list)
    for term, _ in applied.columns:
        found[_role(term, applied.layout)].append(reported[str(term)])
    return {role: np.mean(columns, axis=0) for role, columns in found.items()}


@cache
def _without_absent_conditions(model: Model, layout: Layout) -> Model:
    """The model with only those restrictions that make sense in a layout, as `same(mu)` may not."""

    def applies(candidate: Model) -> bool:
        try:
            likelihood(candidate, layout)
        except RecmemError:
            return False
        return True

    if applies(model):
        return model
    kept = tuple(each for each in model.restrictions if applies(replace(model, restrictions=(each,))))
    return replace(model, restrictions=kept)


def _by_level(layout: Layout, stimulus: str, array: Floats) -> Floats:
    """The mean over conditions of an array (person, tree, …), for one kind of item at each bias level."""
    trees = [[at for at in layout.of(stimulus) if layout.trees[at].bias == level] for level in layout.levels]
    return np.stack([array[:, each].mean(axis=1) for each in trees], axis=1)


def _old_rates(layout: Layout, cells: Floats) -> Floats:
    """The mean of the hit and false-alarm rates, (person, level, criterion)."""
    rates = rates_above(cells.astype(float))
    means = (_by_level(layout, OLD, rates) + _by_level(layout, NEW, rates)) / 2
    return np.clip(means, _RAREST_RATE, 1 - _RAREST_RATE)


@cache
def _typical_group() -> Data:
    """Simulated ratings with about the means and spreads of published experiments (Klauer & Kellen, 2015)."""
    random, people, trials = stream(0, _STREAM), 100, 300
    mean, sd = random.gamma(14, 1.5 / 14, (people, 1)), random.lognormal(math.log(4 / 3), 0.15, (people, 1))
    spread, bias = random.lognormal(0, 0.25, (people, 1)), random.normal(0, 0.2, (people, 1))
    criteria = 0.45 * mean + bias + spread * np.array([-1.35, -0.5, 0.0, 0.45, 1.05])
    below = special.ndtr([(criteria - mean) / sd, criteria])
    return Data.ratings(*random.multinomial(trials, np.diff(below, prepend=0, append=1)))
