"""Running nutpie's No-U-Turn sampler on a density, harder each time until its chains agree."""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import nutpie
from nutpie.sample import CompiledModel

from recmem_bayes.base.arrays import Bools, Floats
from recmem_bayes.base.parallel import stop_if_abandoned
from recmem_bayes.bayes.results.convergence import LEAST_ESS, MOST_DIVERGENCES, Diagnosis, Effort
from recmem_bayes.bayes.results.datatree import Posterior

STATISTICS = ("diverging", "energy", "logp", "n_steps", "step_size")
_ATTEMPTS, _MOST_THINNING = 4, 32
_MOST_VALUES = 200_000_000  # in a run before it is thinned, which then takes a few gigabytes
# Trajectories that run near the sampler's limit of 1,023 steps would make a longer run take hours.
_HOPELESS_STEPS = 700
# The acceptance rates to aim for, in order of caution.
_ACCEPTANCE = (0.8, 0.95, 0.985, 0.996, 0.999)


class Chains(NamedTuple):
    """Draws with the axes (chain, draw, coordinate), the sampler's statistics, and what it took."""

    points: Floats
    statistics: dict[str, np.ndarray]
    diagnosis: Diagnosis
    effort: Effort


class Settings(NamedTuple):
    """The draws to keep from each chain, the chains, their cores, and how the first attempt runs.

    Attributes:
        caution: The position of its acceptance rate. One person's heavy tails need small steps.
        warmup: Its transitions of warm-up. Each further attempt adds as many.
    """

    draws: int
    chains: int
    cores: int
    thinning: int = 1
    caution: int = 1
    warmup: int = 500

    @property
    def ess_goal(self) -> float:
        """A run that is too short to meet the standard is made as good as its length allows."""
        return min(LEAST_ESS, self.draws * self.chains / 4)


def run_chains(
    density: CompiledModel, watched: Callable[[Floats], Floats], settings: Settings, rng: np.random.Generator
) -> Chains:
    """Sample a density of one vector, `x`.

    After divergences, the next attempt takes smaller steps. After slow mixing it runs longer and keeps
    every few draws, so every attempt gives arrays of one shape.

    Args:
        watched: Takes points to the values that must converge, with the axes (parameter, chain, draw).
    """
    caution, thinning = settings.caution, settings.thinning
    for attempt in range(1, _ATTEMPTS + 1):
        effort = Effort(attempt, settings.warmup * attempt, thinning)
        trace = _whole_trace(
            density,
            draws=settings.draws * thinning,
            tune=effort.warmup,
            chains=settings.chains,
            cores=settings.cores,
            seed=int(rng.integers(1, 2**63)),
            target_accept=_ACCEPTANCE[caution],
        )
        points = trace["posterior"]["x"].values[:, ::thinning].copy()
        every = {name: trace["sample_stats"][name].values for name in STATISTICS}
        diverged = float(every["diverging"].mean())
        found = Chains(points, thinned(every, thinning), Diagnosis.of(watched(points), diverged), effort)
        slow = found.diagnosis.is_slow(settings.ess_goal)
        if (not slow and diverged < MOST_DIVERGENCES) or every["n_steps"].mean() > _HOPELESS_STEPS:
            break
        caution += diverged >= MOST_DIVERGENCES / 2
        if slow:
            shortfall = np.nan_to_num(3 * settings.ess_goal / found.diagnosis.ess_bulk, nan=np.inf)
            thinning = min(thinning * math.ceil(np.clip(shortfall, 2, 6)), _MOST_THINNING)
            thinning = min(thinning, max(effort.thinning, _MOST_VALUES // points.size))
    return found


def thinned(statistics: Mapping[str, np.ndarray], thinning: int) -> dict[str, np.ndarray]:
    """The statistics of every transition, (chain, transition), cut to the kept draws without flattering them.

    BFMI compares the energies of successive transitions, so those kept are an unbroken stretch.
    """
    kept = {name: values[:, ::thinning].copy() for name, values in statistics.items()}
    kept["energy"] = statistics["energy"][:, -kept["energy"].shape[1] :].copy()
    kept["diverging"] = np.array([_marks(chain, thinning) for chain in statistics["diverging"]])
    return kept


def _marks(diverging: Bools, thinning: int) -> Bools:
    """A mark for each divergence, on the nearest kept draw that has none yet."""
    marks = np.zeros(len(diverging) // thinning, dtype=bool)
    for transition in np.flatnonzero(diverging)[: len(marks)]:
        unmarked = np.flatnonzero(~marks)
        marks[unmarked[np.abs(unmarked * thinning - transition).argmin()]] = True
    return marks


def _whole_trace(density: CompiledModel, **settings: float) -> Posterior:
    """A blocking `nutpie.sample` would swallow Ctrl-C, and return the draws so far as if they were all."""
    running = nutpie.sample(density, blocking=False, save_warmup=False, progress_bar=False, **settings)
    try:
        while True:
            with suppress(TimeoutError):
                return running.wait(timeout=0.2)
            stop_if_abandoned()
    except (KeyboardInterrupt, CancelledError):
        running.cancel()
        raise
