"""The chance that an experiment detects an effect on a parameter, against its number of people."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from recmem_bayes.base.arrays import Floats, stream
from recmem_bayes.base.errors import RecmemError, number, whole_number
from recmem_bayes.base.result import Result, Section
from recmem_bayes.base.words import percent
from recmem_bayes.core.catalog import ModelLike, get_model
from recmem_bayes.core.data import Data
from recmem_bayes.core.design import Design, check_design
from recmem_bayes.core.model import Model
from recmem_bayes.engine.bootstrap import draw_counts
from recmem_bayes.engine.fit import fit
from recmem_bayes.studies.contrast import (
    contrast_of,
    drawn_people,
    has_unequal_trials,
    pilots_effect_sd,
    population_of,
    require_people_who_differ,
    with_own_effects,
    without_mean_difference,
)
from recmem_bayes.studies.effects import Effects, checked, with_effects
from recmem_bayes.studies.experiments import MAX_PEOPLE
from recmem_bayes.studies.pilot import Pilot

PEOPLE = (8, 12, 16, 24, 32, 48, 64, 96, 128)
USUAL_POWER = 0.8
# Experiments are drawn from independent pools of simulated people, whose scatter gives the error.
_POOLS, _POOL_SIZE, _EXPERIMENTS_PER_POOL = 20, 800, 500
_NOTABLE_FALSE_ALARMS = 1.3  # false alarms are mentioned from this multiple of the test's level
_PEOPLE_STREAM, _EXPERIMENT_STREAM = 24, 25


@dataclass(frozen=True, eq=False, repr=False)
class Power(Result):
    """A power curve.

    Attributes:
        parameter: The one that is tested.
        effect_sd: The effect's standard deviation over people: as stated, or else the pilot's.
        between: Whether two groups are compared, each of `people`; or else conditions within people.
        achieved: The mean effect in the simulated people, some of whom may have reached a bound.
        false_alarms: With no effect, the test's rejection rate at the most people, if unequal trials bias it.
        dropped: The share of people whom the test leaves out, since an estimate is infinite.
    """

    model: Model
    design: Design
    parameter: str
    effect: float
    effect_sd: float
    between: bool
    alpha: float
    achieved: float
    false_alarms: float | None
    dropped: float
    source: str
    seed: int
    _curve: pd.DataFrame

    @property
    def test(self) -> str:
        """The name of the test."""
        return "two-sample t-test" if self.between else "paired t-test"

    def to_frame(self) -> pd.DataFrame:
        """A row for each number of people: people, power, and its Monte Carlo error se."""
        return self._curve.copy()

    def people_for(self, power: float = USUAL_POWER) -> int | None:
        """The fewest people that give this power, by interpolation; None if none of those tried do."""
        reached = np.maximum.accumulate(self._curve.power.to_numpy())
        if reached[-1] < power:
            return None
        probits = special.ndtri(np.clip([power, *reached], 1e-4, 1 - 1e-4))
        return math.ceil(np.interp(probits[0], probits[1:], np.sqrt(self._curve.people)) ** 2 - 1e-9)

    def conclusion(self) -> str:
        """The result in a plain sentence."""
        first, last, each = self._curve.iloc[0], self._curve.iloc[-1], " in each group" * self.between
        if not self.effect:
            return (
                f"With no effect, the test is significant in {last.power:.1%} of experiments of "
                f"{last.people:,.0f} people{each}."
            )
        change = f"a {'rise' if self.effect > 0 else 'drop'} of {abs(self.effect):g} in {self.parameter}"
        if first.power >= USUAL_POWER:
            return (
                f"Even {first.people:,.0f} people{each} give a chance of {percent(first.power)} of detecting "
                f"{change}."
            )
        if needed := self.people_for():
            return f"About {needed:,} people{each} give an {USUAL_POWER:.0%} chance of detecting {change}."
        return (
            f"{last.people:,.0f} people{each} give a chance of only {percent(last.power)} of detecting "
            f"{change}."
        )

    def sections(self) -> list[Section]:
        title = f"Power of a {self.test} on {self.model.name}'s estimates, at the {100 * self.alpha:g}% level"
        return [(f"{title} (se is simulation error)", self.to_frame())]

    def remarks(self) -> list[str]:
        remarks = [f"Simulated from {self.source}; {self.design}."]
        if self.effect_sd:
            remarks.append(f"The effect's standard deviation over people is {self.effect_sd:.2g}.")
        elif self.effect and not self.between:
            remarks.append(
                "The effect is the same in everybody. If it varies, more people are needed: give its "
                "standard deviation with --effect-sd (effect_sd), or a pilot that has conditions."
            )
        if abs(self.achieved - self.effect) > 0.05 * abs(self.effect) > 0:
            remarks.append(
                f"Some people have no room for the whole effect on {self.parameter}, so its mean is "
                f"{self.achieved:.3g}."
            )
        if self.dropped >= 0.005:
            remarks.append(f"The test leaves out the {self.dropped:.0%} of people with an infinite estimate.")
        if self.false_alarms is not None and self.false_alarms > _NOTABLE_FALSE_ALARMS * self.alpha:
            remarks.append(
                "The conditions' unequal trials bias the estimates unequally: with no effect, the test is "
                f"significant in {self.false_alarms:.0%} of the largest experiments. The power counts only "
                "results beyond that bias."
            )
        return [*remarks, self.conclusion()]


def power(
    model: ModelLike,
    design: Design,
    *,
    effect: Effects,
    pilot: Data | None = None,
    params: object = None,
    sd: Effects | None = None,
    effect_sd: float | None = None,
    people: int | Sequence[int] = PEOPLE,
    alpha: float = 0.05,
    seed: int = 0,
    jobs: int | None = None,
) -> Power:
    """The chance that a two-sided t-test on people's fitted parameters detects an effect.

    Args:
        effect: The mean difference in a parameter. With a condition, as in `{"R[b]": -0.1}`, it is tested
            within people against the other conditions. Without one, as in `{"R": -0.1}`, it is tested between
            two groups. The first is tested, and any others are added too.
        pilot: Data whose people are carried over to every condition of the design.
        params: In place of a pilot, values in any form that `simulate` takes. With neither, the people are
            typical ones.
        sd: With `params`, how much people differ in each parameter, as a standard deviation.
        effect_sd: The standard deviation of the effect over people. By default, an effect within people
            varies as much as the differences between the pilot's conditions do; with none, it does not vary.
        people: The numbers of people to try; for two groups, in each.
        alpha: The test's level.
    """
    effects, found = checked("effect", effect), get_model(model)
    if not effects:
        raise RecmemError('Give an effect, as in {"R[b]": -0.1}.')
    counts = [people] if isinstance(people, numbers.Integral) else people
    sizes = sorted({whole_number("people", count, 3, MAX_PEOPLE) for count in counts} or PEOPLE)  # type: ignore[union-attr]
    number("alpha", alpha, 1e-4, 0.5)
    random, rows = stream(seed, _PEOPLE_STREAM), _POOLS * max(_POOL_SIZE, 2 * sizes[-1])
    if pilot is not None and params is not None:
        raise RecmemError("Give a pilot or stated values, not both.")
    known = Pilot.of(pilot, seed=seed) if params is None else None
    population, origin = population_of(found, check_design(design), known, params)
    (tested, size), applied = next(iter(effects.items())), population.likelihood
    contrast = contrast_of(applied, list(effects))
    if not sd:
        require_people_who_differ(population, contrast, pilot)
    population = without_mean_difference(population, contrast)
    if effect_sd is None:
        effect_sd = pilots_effect_sd(known, applied, contrast) if known else 0.0
    number("effect_sd", effect_sd, 0, 100)

    def group(changes: Effects, spread: float) -> tuple[Floats, Floats]:
        """The contrast in simulated people: its true values and its estimates."""
        drawn = with_effects(
            with_own_effects(drawn_people(population, rows, sd or {}, random), contrast, spread, random),
            changes,
        )
        assert drawn.table is not None
        data = Data(design.layout, draw_counts(drawn.cells(drawn.table), np.array(design.trials), random))
        return contrast.of(drawn.table), contrast.of(fit(data, found, jobs=jobs).estimates.values)

    truth, estimates = group(effects, effect_sd)
    false_alarms, achieved, samples = None, truth.mean(), [estimates]
    if not contrast.baseline:
        control_truth, control = group({}, 0.0)
        achieved, samples = achieved - control_truth.mean(), [estimates, control]
    elif has_unequal_trials(applied, design, contrast):
        null = group({}, effect_sd)[1]
        false_alarms = float(_rejections([null], sizes[-1], alpha, seed).mean())
        samples = [estimates - null[np.isfinite(null)].mean()]
    rates = np.array([_rejections(samples, count, alpha, seed) for count in sizes])
    errors = rates.std(axis=1, ddof=1) / math.sqrt(_POOLS)
    return Power(
        model=found,
        design=design,
        parameter=tested,
        effect=size,
        effect_sd=effect_sd,
        between=not contrast.baseline,
        alpha=alpha,
        achieved=float(achieved),
        false_alarms=false_alarms,
        dropped=float(1 - np.isfinite(estimates).mean()),
        source=origin,
        seed=seed,
        _curve=pd.DataFrame({"people": sizes, "power": rates.mean(axis=1), "se": errors}),
    )


def _rejections(samples: Sequence[Floats], people: int, alpha: float, seed: int) -> Floats:
    """For each pool, the share of experiments in which the t-test of one sample, or between two, rejects.

    An experiment's people are drawn without replacement, so each share is unbiased.
    """
    random, moments = stream(seed, _EXPERIMENT_STREAM, people), []
    for sample in samples:
        pools = sample.reshape(_POOLS, -1)
        fitting = pools.shape[1] // people
        shuffles = range(math.ceil(_EXPERIMENTS_PER_POOL / fitting))
        drawn = np.hstack([random.permuted(pools, axis=1)[:, : fitting * people] for _ in shuffles])
        kept = np.ma.masked_invalid(drawn.reshape(_POOLS, -1, people))
        moments.append((kept.count(axis=2), kept.mean(axis=2), kept.var(axis=2) * kept.count(axis=2)))
    counts, means, squares = (
        np.ma.filled(np.ma.stack(part).astype(float), np.nan) for part in zip(*moments, strict=True)
    )
    df, difference = (counts - 1).sum(axis=0), means[0] - means[1:].sum(axis=0)
    with np.errstate(all="ignore"):
        t = difference / np.sqrt(squares.sum(axis=0) / df * (1 / counts).sum(axis=0))
        return (2 * special.stdtr(df, -np.abs(t)) < alpha).mean(axis=1)
