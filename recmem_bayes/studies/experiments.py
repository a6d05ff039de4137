"""Whole experiments, simulated from each model and judged by the verdict on their group."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.base.cache import Entry
from recmem_bayes.base.errors import RecmemError, whole_number
from recmem_bayes.engine.bootstrap import draw_counts
from recmem_bayes.engine.estimates import estimate
from recmem_bayes.engine.maximum import maximise
from recmem_bayes.engine.program import Program, program
from recmem_bayes.studies.group.learning import MAX_PARAMETERS, learn
from recmem_bayes.studies.group.ranking import rank_populations
from recmem_bayes.studies.group.verdict import FEWEST_PEOPLE
from recmem_bayes.studies.resumable import resumable
from recmem_bayes.studies.scores import win_shares
from recmem_bayes.studies.simulate import Source

MAX_PEOPLE = 5000
_PRIOR_DRAWS = 4000
_STREAM = 26


class Experiments(NamedTuple):
    """What became of each generator's experiments.

    Attributes:
        first: The shares, (generator, model), in which a model came first.
        ruled_out: The same in which it was ruled out.
        decisive: For each generator, the share in which it alone was left standing.
        loglik: If people were fitted, their summed log-likelihoods, (generator, experiment, model).
        values: If so, each generator's true and fitted values, (2, person, free parameter).
    """

    first: Floats
    ruled_out: Floats
    decisive: Floats
    loglik: Floats | None
    values: list[Floats]


def check_people(people: object) -> int:
    """The size of a group, if a population can be learned from it."""
    return whole_number("The number of people in a group", people, FEWEST_PEOPLE, MAX_PEOPLE)


def simulate_experiments(
    sources: Sequence[Source],
    people: int,
    experiments: int,
    seed: int,
    jobs: int | None,
    *,
    fitted: bool = False,
) -> Experiments:
    """Simulate experiments from each source, and rank all the sources' models in each.

    Args:
        fitted: Also fit each person by maximum likelihood.
    """
    programs = [program(found.likelihood) for found in sources]
    if (largest := max(each.size for each in programs)) > MAX_PARAMETERS:
        raise RecmemError(
            f"A group's verdict is limited to {MAX_PARAMETERS} parameters; this takes {largest}."
        )
    tables = [
        found.values(0, _PRIOR_DRAWS, _PRIOR_DRAWS, seed) if found.table is None else found.table
        for found in sources
    ]

    def prepare(index: int) -> tuple[int, Floats, Ints]:
        generator, number = divmod(index, experiments)
        random, found = programs[generator].stream(seed, _STREAM, people, number), sources[generator]
        values = tables[generator][random.integers(len(tables[generator]), size=people)]
        return generator, values, draw_counts(found.cells(values), np.array(found.design.trials), random)

    def work(generator: int, values: Floats, counts: Ints) -> Entry:
        ranking = rank_populations([learn(each, counts, seed) for each in programs])
        entry = {"first": win_shares(ranking.delta), "ruled_out": ranking.ruled_out}
        return entry | _fits(programs, generator, values, counts) if fitted else entry

    key = "experiments", [found.key for found in sources], people, experiments, seed, fitted
    entries = list(resumable("Simulating experiments", key, len(sources) * experiments, prepare, work, jobs))

    def gathered(name: str) -> Floats:
        return np.array([entry[name] for entry in entries]).reshape(len(sources), experiments, -1)

    ruled_out = gathered("ruled_out")
    decisive = (ruled_out != np.eye(len(sources), dtype=bool)[:, None]).all(axis=2).mean(axis=1)
    values = [
        np.concatenate([entry["values"] for entry in entries[first : first + experiments]], axis=1)
        for first in range(0, len(entries) * fitted, experiments)
    ]
    loglik = gathered("loglik") if fitted else None
    return Experiments(gathered("first").mean(axis=1), ruled_out.mean(axis=1), decisive, loglik, values)


def _fits(programs: Sequence[Program], generator: int, values: Floats, counts: Ints) -> Entry:
    maxima = maximise(programs, counts)
    estimates = estimate(programs[generator], counts, maxima[generator]).values
    return {
        "loglik": np.array([found.loglik.sum() for found in maxima]),
        "values": np.stack([values, estimates]),
    }
