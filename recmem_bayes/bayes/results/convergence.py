"""The standard that chains must meet, and how a run measures up to it."""

import math
from typing import NamedTuple

import numpy as np
from arviz_stats.base import array_stats

from recmem_bayes.base.arrays import Floats

# The first two are Vehtari et al.'s (2021).
MOST_R_HAT, LEAST_ESS, MOST_DIVERGENCES = 1.01, 400, 0.005
STANDARD = f"R-hat ≤ {MOST_R_HAT}, bulk ESS ≥ {LEAST_ESS} and under {MOST_DIVERGENCES:.1%} divergences"
# Above this shape of their tail, importance weights give no reliable average (Vehtari et al., 2024).
PARETO_LIMIT = 0.7


class Diagnosis(NamedTuple):
    """The worst R-hat and bulk effective sample size among some parameters, and the share of divergences."""

    r_hat: float
    ess_bulk: float
    divergences: float

    @classmethod
    def of(cls, draws: Floats, divergences: float) -> "Diagnosis":
        """Of draws with the axes (parameter, chain, draw)."""
        with np.errstate(all="ignore"):
            r_hat = array_stats.rhat(draws).max() if draws.shape[1] > 1 else math.nan
            return cls(float(r_hat), float(array_stats.ess(draws).min()), divergences)

    def is_slow(self, ess_goal: float) -> bool:
        """Whether the chains mixed too slowly for a run that could reach this effective sample size."""
        r_hat_goal = 1 + (MOST_R_HAT - 1) * LEAST_ESS / ess_goal
        return self.r_hat > r_hat_goal or not self.ess_bulk >= ess_goal

    def problem(self) -> str:
        """What falls short, or nothing."""
        faults = {
            "R-hat is unknown: it needs two chains or more that move": math.isnan(self.r_hat),
            f"R-hat {self.r_hat:.3f} is above {MOST_R_HAT}": self.r_hat > MOST_R_HAT,
            f"bulk ESS {self.ess_bulk:.0f} is below {LEAST_ESS}": not self.ess_bulk >= LEAST_ESS,
            f"{self.divergences:.1%} of transitions diverged": self.divergences >= MOST_DIVERGENCES,
        }
        return "; ".join(fault for fault, found in faults.items() if found)


class Effort(NamedTuple):
    """The runs that were made, and the last one's warm-up and its transitions for each kept draw."""

    attempts: int
    warmup: int
    thinning: int
