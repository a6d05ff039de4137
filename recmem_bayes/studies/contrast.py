"""The people of a simulated experiment, and the contrast that is tested in them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from recmem_bayes.base.arrays import Floats
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.data import Data
from recmem_bayes.core.design import Design
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.model import Model
from recmem_bayes.core.parameters import Term
from recmem_bayes.studies.effects import checked, columns_of, required_columns, shifted
from recmem_bayes.studies.group.verdict import FEWEST_PEOPLE
from recmem_bayes.studies.pilot import TYPICAL, Pilot
from recmem_bayes.studies.simulate import Source, source

_STATE_PEOPLE = "state the values and how much people differ, with --param and --sd (params and sd)"
_LARGEST_FINITE = 100.0  # a fit gives larger numbers in place of infinite estimates


class Contrast(NamedTuple):
    """The free parameters whose mean has the effect, and within people those that it is compared with."""

    changed: list[int]
    baseline: list[int]

    def of(self, values: Floats) -> Floats:
        """The contrast in each row of free parameters."""
        with np.errstate(invalid="ignore"):
            baseline = values[:, self.baseline].mean(axis=1) if self.baseline else 0
            return values[:, self.changed].mean(axis=1) - baseline


def population_of(model: Model, design: Design, pilot: Pilot | None, params: object) -> tuple[Source, str]:
    """The people without any effect, and a phrase that names them."""
    if pilot is None:
        return source(model, design, params), "the stated values"
    new_levels = len(design.layout.levels) > 1 and not pilot.has_responses_of(design.layout)
    try:
        return pilot.source(model, design, alike=True), pilot.describe(new_levels)
    except RecmemError as error:
        if pilot.name != TYPICAL:
            raise
        raise RecmemError(
            f"Typical people are known from old/new ratings, which do not give {model.name}'s parameters in "
            f"this design ({design.layout}). Give a pilot with --pilot (pilot), or {_STATE_PEOPLE}."
        ) from error


def contrast_of(applied: Likelihood, names: Sequence[str]) -> Contrast:
    """What the first of the effects is tested by. Other conditions with an effect are no baseline."""
    columns = [required_columns(applied, name) for name in names]
    stems = {term.stem for term in _terms(applied, columns[0])}
    others = [at for stem in sorted(stems) for at in columns_of(applied, stem) if at not in columns[0]]
    untouched = [at for at in others if not any(at in each for each in columns)]
    return Contrast(columns[0], untouched or others)


def require_people_who_differ(population: Source, contrast: Contrast, pilot: Data | None) -> None:
    """Refuse people who would make any effect look easy to find."""
    assert population.table is not None
    if pilot is not None and len(pilot) == 1 and pilot.design == population.design:
        raise RecmemError(
            "The pilot is a single data set, so each simulated person would give all of its "
            f"{pilot.design.total:,} trials. The t-test needs an estimate for each person, which pooled "
            f"counts and lineups do not give. Give one person's design, and {_STATE_PEOPLE}."
        )
    if contrast.baseline:
        return
    if pilot is not None and len(pilot) < FEWEST_PEOPLE:
        raise RecmemError(
            "Power between groups depends on how much people differ, and it takes a pilot of "
            f"{FEWEST_PEOPLE} people or more to show that. In its place, {_STATE_PEOPLE}."
        )
    if not np.ptp(contrast.of(population.table)):
        name = population.likelihood.free[contrast.changed[0]]
        raise RecmemError(
            f"Power between groups depends on how much people differ in {name}. Give their standard "
            f'deviation, as in --sd "{name}=0.3" (sd={{"{name}": 0.3}}).'
        )


def without_mean_difference(population: Source, contrast: Contrast) -> Source:
    """With no mean difference between the conditions, so that the stated effect is all of it."""
    assert population.table is not None
    differences = contrast.of(population.table)
    finite = np.abs(differences) < _LARGEST_FINITE
    if not (contrast.baseline and differences[finite].any()):
        return population
    changes = np.zeros((1, population.table.shape[1]))
    changes[:, contrast.changed] = -differences[finite].mean()
    return shifted(replace(population, table=population.table[finite]), changes)


def pilots_effect_sd(pilot: Pilot, applied: Likelihood, contrast: Contrast) -> float:
    """How much the contrast would vary over people, if its conditions were like the pilot's."""
    if not contrast.baseline:
        return 0.0
    changed, baseline = (_terms(applied, columns) for columns in contrast)
    weight = sum(1 / len({term.levels for term in side}) for side in (changed, baseline))
    return math.sqrt(weight * pilot.interaction_variance(applied.model, changed[0].name))


def _terms(applied: Likelihood, columns: Sequence[int]) -> list[Term]:
    terms = {parameter.name: parameter.term for parameter in applied.parameters}
    return [terms[applied.free[at]] for at in columns]


def drawn_people(
    population: Source, rows: int, sd: Mapping[str, float], random: np.random.Generator
) -> Source:
    """People from the population. Each one's deviation in a parameter is the same in all conditions."""
    assert population.table is not None
    table = population.table[random.integers(len(population.table), size=rows)]
    changes = np.zeros_like(table)
    for name, spread in checked("sd", sd).items():
        changes[:, required_columns(population.likelihood, name)] += spread * random.normal(size=(rows, 1))
    return shifted(replace(population, table=table), changes)


def with_own_effects(people: Source, contrast: Contrast, sd: float, random: np.random.Generator) -> Source:
    """With each person's own deviation from the mean effect.

    Within people it is split between the two sides, so that with no mean effect they stay exchangeable.
    """
    assert people.table is not None
    changes, own = np.zeros_like(people.table), sd * random.normal(size=(len(people.table), 1))
    changes[:, contrast.changed] = own / 2 if contrast.baseline else own
    changes[:, contrast.baseline] = -own / 2
    return shifted(people, changes)


def has_unequal_trials(applied: Likelihood, design: Design, contrast: Contrast) -> bool:
    """Whether the conditions that are compared differ in their trials."""
    conditions = {term.levels for term in _terms(applied, [*contrast.changed, *contrast.baseline])}
    pairs = list(zip(design.layout.trees, design.trials, strict=True))
    trials = {
        tuple(count for tree, count in pairs if levels in (tree.levels, tree.block_levels))
        for levels in conditions
    }
    return len(trials) > 1
