"""What the searches for one person's design and for a group's have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from recmem_bayes.base.arrays import stream
from recmem_bayes.core.design import Design
from recmem_bayes.core.model import Model
from recmem_bayes.studies.effects import Effects, with_effects
from recmem_bayes.studies.pilot import Pilot
from recmem_bayes.studies.planning.shapes import Trial
from recmem_bayes.studies.simulate import Source, source

# The stages of a search. Each has its own random numbers, so a winner's rate is measured afresh.
SEARCH, FINAL, CURVE, CONFIRM = range(4)


@dataclass(frozen=True)
class Search:
    """The models to tell apart, where their people come from, and how hard to try.

    Attributes:
        pilot: None for people from the Jeffreys prior.
        effects: Added to the people of each model that leaves the parameter free.
    """

    models: Sequence[Model]
    pilot: Pilot | None
    effects: Effects
    target: float
    datasets: int
    seed: int
    jobs: int | None

    def sources(self, design: Design) -> list[Source]:
        """Each model's generating values in a design."""
        if self.pilot is None:
            return [source(model, design, None) for model in self.models]
        people = (self.pilot.source(model, design, alike=bool(self.effects)) for model in self.models)
        return [with_effects(each, self.effects) for each in people]

    def seed_of(self, stage: int) -> int:
        """The seed of a stage's simulations."""
        return int(stream(self.seed, stage).integers(2**62))


class Findings(NamedTuple):
    """See `Plan`."""

    candidates: tuple[Trial, ...]
    best: Trial
    curve: tuple[Trial, ...]
    fewest: Trial | None
