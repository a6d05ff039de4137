"""Whether a model fits a group at all: the summed G² against its distribution in simulated groups.

χ² is no guide to a sum of many G² from sparse counts, since each one's small bias adds up.
"""

import math
from typing import NamedTuple

import numpy as np

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.engine.bootstrap import draw_counts, tail_share
from recmem_bayes.engine.maximum import maximise
from recmem_bayes.engine.program import Program
from recmem_bayes.engine.search import saturated_loglik

LEVEL = 0.01  # stricter than usual, since the test is made unasked
_FITS, _FEWEST_REPLICATES, _MOST_REPLICATES = 1000, 8, 500
_GROUPS = 1999


class Misfit(NamedTuple):
    """The summed G², its mean were the model true, and its p-value with that one's Monte Carlo error."""

    g2: float
    expected: float
    p: float
    p_se: float

    @property
    def rejected(self) -> bool:
        """Whether the model misfits."""
        return self.p < LEVEL


def replicates_for(people: int) -> int:
    """How many data sets to simulate for each person."""
    return int(np.clip(_FITS // people, _FEWEST_REPLICATES, _MOST_REPLICATES))


def bootstrap_misfit(
    program: Program, g2: Floats, cells: Floats, trials: Ints, random: np.random.Generator
) -> Misfit:
    """Test the people's `g2` on data simulated from `cells`, (replicate, person, tree, category).

    People are independent, so a simulated group takes any one replicate of each. The groups' spread is
    widened by the error of their own mean.
    """
    replicates, people = cells.shape[:2]
    counts = draw_counts(cells, trials, random).reshape(-1, *cells.shape[2:])
    (refits,) = maximise([program], counts)
    simulated = np.maximum(2 * (saturated_loglik(counts) - refits.loglik), 0).reshape(replicates, people)
    expected = simulated.mean(axis=0).sum()
    groups = sum(random.choice(own, _GROUPS) for own in simulated.T)
    widened = expected + (groups - expected) * math.sqrt((replicates + 1) / (replicates - 1))
    p, se = tail_share(np.array(g2.sum()), widened)
    return Misfit(float(g2.sum()), float(expected), float(p), float(se))
