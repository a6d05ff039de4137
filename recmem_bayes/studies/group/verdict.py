"""The verdict on one group of people, as a table and in words."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from recmem_bayes.base.arrays import Bools, Floats, Ints, stream
from recmem_bayes.base.parallel import tracked
from recmem_bayes.base.words import listed, p_value, quoted
from recmem_bayes.core.data import Data
from recmem_bayes.core.design import Design
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.engine.fit import Fit
from recmem_bayes.engine.program import Program, program
from recmem_bayes.studies.group.learning import MAX_PARAMETERS, Learned, learn
from recmem_bayes.studies.group.misfit import Misfit, bootstrap_misfit, replicates_for
from recmem_bayes.studies.group.ranking import Ranking, rank_populations, rank_scores

FEWEST_PEOPLE = 5  # to learn a population from
POPULATION = "population"
_MISFIT_STREAM = 21
_MOST_NAMED = 6


@dataclass(frozen=True, eq=False)
class Verdict:
    """Which models some of the people of a comparison leave standing. Each part is computed on first use.

    Attributes:
        fits: Each model's fit to everybody, by name.
        nml: Everybody's NML scores, (person, model).
        members: Which people make the group.
        differing: If the models are hypotheses about conditions, the parameters that differ under each.
    """

    fits: Mapping[str, Fit]
    nml: Floats
    members: Bools
    seed: int
    jobs: int | None
    differing: Mapping[str, Sequence[str]]

    @property
    def people(self) -> int:
        """The size of the group."""
        return int(self.members.sum())

    @cached_property
    def basis(self) -> str:
        """What the ranking rests on: "population"; or else "NML"; or "BIC" where NML is missing."""
        if self.people >= FEWEST_PEOPLE and max(each.size for each in self._programs) <= MAX_PARAMETERS:
            return POPULATION
        return "NML" if np.isfinite(self.nml[self.members]).all() else "BIC"

    @cached_property
    def learned(self) -> list[Learned]:
        """Each model's population."""
        pieces = [(each, self._counts, self.seed) for each in self._programs]
        return list(tracked("Learning populations", learn, pieces, self.jobs))

    @cached_property
    def ranking(self) -> Ranking:
        """How far each model is behind, and which are ruled out."""
        if self.basis == POPULATION:
            return rank_populations(self.learned)
        scores = self.nml if self.basis == "NML" else self._column("bic") / 2
        return rank_scores(scores[self.members], self._column("loglik")[self.members])

    @property
    def best(self) -> str:
        """The name of the model that comes first."""
        return list(self.fits)[self.ranking.order[0]]

    def names(self, *, ruled_out: bool) -> list[str]:
        """The models that are ruled out, or else those left standing, best first."""
        return [list(self.fits)[at] for at in self.ranking.order if self.ranking.ruled_out[at] == ruled_out]

    @cached_property
    def misfit(self) -> Misfit:
        """The test of the best model's fit. A group is simulated from its shrunken people, since their own
        fits are too extreme, and give empty cells no chance."""
        at, random = self.ranking.order[0], stream(self.seed, _MISFIT_STREAM)
        fit, replicates = self.fits[self.best], replicates_for(self.people)
        if self.basis == POPULATION:
            cells = self.learned[at].coordinates.cells(self.learned[at].draw_people(replicates, random))
        else:
            own = fit.probabilities[self.members][:, self._trees]
            cells = np.broadcast_to(own, (replicates, *own.shape))
        trials = self._counts.sum(axis=2)
        return bootstrap_misfit(self._programs[at], fit.g2[self.members], cells, trials, random)

    def to_frame(self) -> pd.DataFrame:
        """A row per model, best first."""
        frame = pd.DataFrame({"model": list(self.fits), **self.ranking._asdict()})
        if self.basis != POPULATION:
            frame["weight"] = self.ranking.weights
        return frame.iloc[self.ranking.order].reset_index(drop=True)

    def sentences(self) -> list[str]:
        """Who leads and by how much; why summed NML disagrees, if it does; and which models stand."""
        if len(self.fits) == 1:
            fits = "does not fit" if self.misfit.rejected else "is not rejected by"
            return [f"{quoted(self.best)} {fits} these data ({self._fit_figures()})."]
        opening = [self._lead(), *self._disagreement()] if self.basis == POPULATION else [self._weights()]
        return [*opening, self.outcome(), *self._effects()]

    def outcome(self) -> str:
        """One sentence on which models stand, and on whether even the best misfits."""
        standing, out = self.names(ruled_out=False), self.names(ruled_out=True)
        excluded = listed(out) if 0 < len(out) <= _MOST_NAMED else f"the other {len(out)} models"
        if len(standing) == 1:
            sentence = f"The data rule out {excluded}, and leave only {quoted(self.best)} standing"
        elif out:
            sentence = f"These data cannot tell {listed(standing)} apart, though they rule out {excluded}"
        else:
            sentence = f"The result is inconclusive: these data cannot tell {listed(standing)} apart"
        if self.misfit.rejected:
            sentence += (
                f"; {'but' if out else 'and'} even the best, {quoted(self.best)}, misfits "
                f"({self._fit_figures()})"
            )
        return f"{sentence}."

    def _effects(self) -> list[str]:
        """What the hypotheses left standing agree on."""
        if not self.differing:
            return []
        standing = [self.differing[name] for name in self.names(ruled_out=False)]
        possible = list(dict.fromkeys(name for each in standing for name in each))
        certain = [name for name in possible if all(name in each for each in standing)]
        if not all(standing):
            tested = listed(dict.fromkeys(name for each in self.differing.values() for name in each), "or")
            untested = [
                "The criteria were left free to differ, and were not tested."
            ] * self._criteria_differ()
            return [*untested, f"So these data do not show that {tested} differs between the conditions."]
        if not certain:
            return [f"So the conditions differ, but these data cannot tell in which of {listed(possible)}."]
        found = f"So {listed(certain)} differ{'s' * (len(certain) == 1)} between the conditions"
        others = [name for name in possible if name not in certain]
        return [f"{found}; the data do not settle that for {listed(others)}." if others else f"{found}."]

    def _criteria_differ(self) -> bool:
        applied = self.fits[self.best].likelihood
        return len({applied.layout.trees[each.trees[0]].block_levels for each in applied.criterion_sets}) > 1

    def _lead(self) -> str:
        second = self.ranking.order[1]
        gap = f"{self.ranking.delta[second]:.1f} ahead of {quoted(list(self.fits)[second])}"
        only = "" if self.ranking.ruled_out[second] else "but only "
        return (
            f"{quoted(self.best)} predicts these {self.people:,} people best, {only}{gap} "
            f"(standard error over people {self.ranking.delta_se[second]:.1f})."
        )

    def _disagreement(self) -> list[str]:
        sums = self.nml[self.members].sum(axis=0)
        named, best = sums.argmin(), self.ranking.order[0]
        if np.isnan(sums).any() or named == best:
            return []
        penalties = sums + self._column("loglik")[self.members].sum(axis=0)
        reason = "scores each person alone, and makes no use of what people have in common"
        if penalties[named] < penalties[best]:
            reason = "charges every person anew for a model's whole range, and so favours inflexible models"
        return [f"Summed NML would pick {quoted(list(self.fits)[named])} instead, because it {reason}."]

    def _weights(self) -> str:
        names, weights = list(self.fits), self.ranking.weights
        leading = ", ".join(f"{quoted(names[at])} {weights[at]:.2f}" for at in self.ranking.order[:3])
        scope = f"By {self.basis}"
        if self.people > 1:
            cause = "too few" if self.people < FEWEST_PEOPLE else "with too many parameters"
            scope += f" summed over {self.people:,} people, {cause} to learn a population from"
        return f"{scope}, {quoted(self.best)} comes first ({self.basis} weights: {leading})."

    def _fit_figures(self) -> str:
        g2, expected, p, _ = self.misfit
        return f"G² = {g2:,.1f}, where a true model gives about {expected:,.1f}; bootstrap {p_value(p)}"

    def _column(self, name: str) -> Floats:
        return np.column_stack([getattr(fit, name) for fit in self.fits.values()])

    @property
    def _data(self) -> Data:
        """Everybody's data, which all the fits share."""
        return next(iter(self.fits.values())).data

    @cached_property
    def _design(self) -> Design:
        """Without the conditions and scales in which nobody of this group has trials."""
        return Design(
            self._data.layout, tuple(self._data.trials[self.members].max(axis=0))
        ).without_empty_levels()

    @cached_property
    def _trees(self) -> Sequence[int]:
        return [self._data.layout.trees.index(tree) for tree in self._design.layout.trees]

    @cached_property
    def _counts(self) -> Ints:
        return self._data.counts[self.members][:, self._trees]

    @cached_property
    def _programs(self) -> list[Program]:
        return [program(likelihood(fit.likelihood.model, self._design.layout)) for fit in self.fits.values()]
