"""Running nutpie's No-U-Turn sampler on a kernel, harder each time until its chains agree."""

import math
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import nutpie
import pymc as pm
import pytensor
from arviz_stats.base import array_stats

from recmem_bayes.base.arrays import Floats
from recmem_bayes.base.parallel import stop_if_abandoned
from recmem_bayes.bayes.compile.kernel import Kernel, kernel_sum
from recmem_bayes.bayes.model.backend import without_c

MOST_R_HAT, LEAST_ESS, MOST_DIVERGENCES = 1.01, 400, 0.005
STATISTICS = ("diverging", "energy", "logp", "n_steps", "step_size")
_ATTEMPTS, _MOST_THINNING, _HOPELESS_STEPS = 4, 32, 700
_ACCEPTANCE = (0.95, 0.985, 0.996, 0.999)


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

    def is_slow(self, settings: "Settings") -> bool:
        """Whether the chains mixed too slowly for a run of this length."""
        r_hat_goal = 1 + (MOST_R_HAT - 1) * LEAST_ESS / settings.ess_goal
        return self.r_hat > r_hat_goal or not self.ess_bulk >= settings.ess_goal

    def problem(self) -> str:
        """What falls short, or nothing."""
        faults = {
            "R-hat is unknown: it needs two chains or more that move": math.isnan(self.r_hat),
            f"R-hat {self.r_hat:.3f} is above {MOST_R_HAT}": self.r_hat > MOST_R_HAT,
            f"bulk ESS {self.ess_bulk:.0f} is below {LEAST_ESS}": not self.ess_bulk >= LEAST_ESS,
            f"{self.divergences:.1%} of transitions diverged": self.divergences >= MOST_DIVERGENCES,
        }
        return "; ".join(fault for fault, found in faults.items() if found)


class Chains(NamedTuple):
    """Draws with the axes (chain, draw, coordinate), the sampler's statistics, and what it took."""

    points: Floats
    statistics: dict[str, Any]
    diagnosis: Diagnosis
    attempts: int
    thinning: int


class Settings(NamedTuple):
    """The draws to keep from each chain, the chains, their cores, and the first attempt's thinning."""

    draws: int
    chains: int
    cores: int
    thinning: int = 1

    @property
    def ess_goal(self) -> float:
        """A run that is too short to meet the standard is made as good as its length allows."""
        return min(LEAST_ESS, self.draws * self.chains / 4)


def run_chains(
    kernel: Kernel,
    data: np.ndarray,
    watched: Callable[[Floats], Floats],
    settings: Settings,
    rng: np.random.Generator,
    common: int = 0,
) -> Chains:
    """Sample the sum of a kernel over the rows of `data`.

    After divergences, the next attempt takes smaller steps. After slow mixing it runs longer and keeps
    every few draws, so every attempt gives arrays of one shape.

    Args:
        watched: Takes points to the values that must converge, with the axes (parameter, chain, draw).
        common: The number of the kernel's coordinates that all rows share.
    """
    size = common + len(data) * (kernel.width - 1 - common)
    with without_c():
        compiled = _sampler(size).with_data(call=[kernel.address, common], data=data.reshape(len(data), -1))
    caution, thinning = 0, settings.thinning
    for attempt in range(1, _ATTEMPTS + 1):
        trace = _whole_trace(
            compiled,
            draws=settings.draws * thinning,
            tune=500 * attempt,
            chains=settings.chains,
            cores=settings.cores,
            seed=int(rng.integers(1, 2**63)),
            target_accept=_ACCEPTANCE[caution],
        )
        points = trace["posterior"]["x"].values[:, ::thinning].copy()
        every = {name: trace["sample_stats"][name].values for name in STATISTICS}
        statistics = {name: values[:, ::thinning].copy() for name, values in every.items()}
        diverged = float(max(every["diverging"].mean(), statistics["diverging"].mean()))
        found = Chains(points, statistics, Diagnosis.of(watched(points), diverged), attempt, thinning)
        slow = found.diagnosis.is_slow(settings)
        # Trajectories that run to the sampler's limit would only make a longer run take hours.
        if (not slow and diverged < MOST_DIVERGENCES) or every["n_steps"].mean() > _HOPELESS_STEPS:
            break
        caution += diverged >= MOST_DIVERGENCES / 2
        if slow:
            shortfall = np.nan_to_num(3 * settings.ess_goal / found.diagnosis.ess_bulk, nan=np.inf)
            thinning = min(thinning * math.ceil(np.clip(shortfall, 2, 6)), _MOST_THINNING)
    return found


def _whole_trace(compiled: Any, **settings: Any) -> Any:
    """A blocking `nutpie.sample` would swallow Ctrl-C, and return the draws so far as if they were all."""
    running = nutpie.sample(compiled, blocking=False, save_warmup=False, progress_bar=False, **settings)
    try:
        while True:
            with suppress(TimeoutError):
                return running.wait(timeout=0.2)
            stop_if_abandoned()
    except (KeyboardInterrupt, CancelledError):
        running.cancel()
        raise


@lru_cache(maxsize=64)
def _sampler(size: int) -> Any:
    """A model that runs whichever kernel its data name, compiled once for each number of coordinates."""
    with pm.Model(model=None) as model:
        call = pytensor.shared(np.zeros(2, dtype=np.int64), name="call")
        data = pytensor.shared(np.zeros((1, 1)), name="data")
        pm.Potential("density", kernel_sum(call, pm.Flat("x", shape=(size,)), data))
    return nutpie.compile_pymc_model(model, var_names=[])
