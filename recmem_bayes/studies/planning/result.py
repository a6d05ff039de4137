"""The outcome of a search for a design."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from recmem_bayes.base.result import Result, Section, with_decimals
from recmem_bayes.base.words import listed, percent
from recmem_bayes.core.design import Design
from recmem_bayes.studies.planning.shapes import Trial

_HEADINGS = {
    "categories": "responses",
    "levels": "bias levels",
    "base_rates": "share of old items",
    "rate": "right model first",
    "se": "simulation error",
    "decisive": "all others ruled out",
}
_MOST_SHOWN = 5


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Result):
    """The best design within a budget, and how large an experiment has to be.

    Attributes:
        candidates: Every design tried at the budget, best first.
        best: The winner at the budget. Its rate is from fresh simulations, so the search cannot inflate it.
        curve: The winner with other numbers of people; or, if one person is judged alone, of trials.
        fewest: The smallest size found to reach `target`; None if no size tried does.
        as_group: If one person is judged alone, how a group fares in the best design.
        nested: For a group, whether one of the models contains another.
    """

    models: tuple[str, ...]
    candidates: tuple[Trial, ...]
    best: Trial
    curve: tuple[Trial, ...]
    fewest: Trial | None
    target: float
    source: str
    seed: int | None = None
    as_group: Trial | None = None
    nested: bool = False

    @property
    def design(self) -> Design:
        """The best design within the budget."""
        return self.best.design

    @property
    def people(self) -> int:
        """The best number of people within the budget; 1 if one person is judged alone."""
        return self.best.people

    def to_frame(self) -> pd.DataFrame:
        stages = {
            "search": self.candidates,
            "best": [self.best],
            "curve": self.curve,
            "fewest": [self.fewest],
        }
        return pd.DataFrame(
            {"stage": stage, **self._row(trial)}
            for stage, trials in stages.items()
            for trial in trials
            if trial
        )

    def sections(self) -> list[Section]:
        shape, outcome = ["categories", "levels", "base_rates"], ["rate", "se"]
        if self.people == 1:
            return [
                self._table(
                    "Designs within the budget, for one person judged alone",
                    self.candidates,
                    [*shape, "trials", *outcome],
                ),
                self._table("The best design with fewer or more trials", self.curve, ["trials", *outcome]),
            ]
        screened = [each for each in self.candidates if pd.isna(each.rate)]
        splits = [each for each in self.candidates if pd.notna(each.rate)]
        size = ["people", "trials", *outcome, "decisive"]
        tables = [
            self._table(
                "The designs that separate the models most (the G² per person by which a wrong model misses)",
                screened[:_MOST_SHOWN],
                [*shape, "separation"],
            ),
            self._table("Ways to spend the budget on the best design", splits, size),
            self._table("The best design with fewer or more people", self.curve, size),
        ]
        return [(title, table) for title, table in tables if len(table)]

    def remarks(self) -> list[str]:
        fresh = (
            "The rates below come from further simulations, so they can differ from the tables' by chance."
        )
        return [f"Simulated from {self.source}.", fresh, *self.findings()]

    def findings(self) -> list[str]:
        """The best design, how well it does, and the size that reaches the target."""
        lines = [f"Best design for {listed(self.models)}: {self.design}.", self._outcome(self.best)]
        if self.fewest:
            lines.append(
                f"To come first in {self.target:.0%}, it needs about {_size(self.fewest)}, which gave "
                f"{_rate(self.fewest)}."
            )
        else:
            lines.append(
                f"{self.target:.0%} is out of reach: {_size(self.curve[-1])} gave {_rate(self.curve[-1])}."
            )
        if self.people > 1:
            lines.append(self._decisive())
        if self.as_group:
            lines.append(
                "A group is judged together, and needs far fewer trials from each. "
                f"{self._outcome(self.as_group)}"
            )
        return lines

    def _decisive(self) -> str:
        shares = np.maximum.accumulate([each.decisive for each in self.curve])
        if shares[-1] < self.target:
            last, caveat = self.curve[-1], " It may be impossible, since one model contains another."
            return (
                f"To rule out all the other models as often takes more than {last.people:,} people, who did "
                f"so in {percent(last.decisive)}.{caveat * self.nested}"
            )
        people = math.exp(np.interp(self.target, shares, np.log([each.people for each in self.curve])))
        return f"To rule out all the other models as often takes about {round(people):,} people."

    def _outcome(self, trial: Trial) -> str:
        if trial.people == 1:
            return (
                "For one person judged alone, the model that generated the data comes first in "
                f"{_rate(trial)}."
            )
        return (
            f"With {_size(trial)}, the model that generated the data comes first in {_rate(trial)} of "
            f"simulated experiments, and all others are ruled out in {percent(trial.decisive)}."
        )

    def _row(self, trial: Trial) -> dict[str, object]:
        row = {
            "categories": trial.shape.categories,
            "levels": len(trial.shape.base_rates),
            "base_rates": " ".join(f"{rate:.2f}" for rate in trial.shape.base_rates),
            "trials": trial.design.total,
            "rate": trial.rate,
            "se": trial.se,
        }
        group = {"people": trial.people, "decisive": trial.decisive, "separation": trial.separation}
        return row if self.people == 1 else row | group

    def _table(self, title: str, trials: Iterable[Trial], columns: list[str]) -> Section:
        table = pd.DataFrame(map(self._row, trials), columns=columns).rename(columns=_HEADINGS)
        shares = [_HEADINGS[name] for name in ("rate", "se", "decisive")]
        return title, with_decimals(table, dict.fromkeys(shares, 3 if self.people == 1 else 2))


def _size(trial: Trial) -> str:
    trials = f"{trial.design.total:,} trials"
    return (
        f"{trials} from that one person" if trial.people == 1 else f"{trial.people:,} people of {trials} each"
    )


def _rate(trial: Trial) -> str:
    decimals = 1 if trial.people == 1 else 0
    return f"{percent(trial.rate, decimals)} (simulation error {percent(trial.se, decimals)})"
