"""Independence Metropolis chains, for a density whose gradient would mislead, or take too long.

Where an ROC has a corner, det I jumps as a criterion passes it; for walls, see `walls`. Each chain fits a
proposal of its own, so that R-hat still compares independent searches of the posterior.
"""

from collections.abc import Callable
from itertools import repeat
from typing import NamedTuple

import numpy as np

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.base.parallel import spread, stop_if_abandoned
from recmem_bayes.bayes.results.convergence import Diagnosis, Effort
from recmem_bayes.bayes.sampling.importance import BATCH, StudentMixture, Target, adapt, refit
from recmem_bayes.bayes.sampling.nuts import STATISTICS, Chains, Settings


class _Attempt(NamedTuple):
    """The draws and components with which a chain's proposal is first improved, and the chain's thinning."""

    draws: int
    components: int
    thinning: int


_ATTEMPTS = _Attempt(4 * BATCH, 8, 16), _Attempt(8 * BATCH, 12, 48), _Attempt(12 * BATCH, 16, 144)
_LIGHT = _Attempt(0, 0, 4)
_STRETCH = 1000  # the draws whose proposals are in memory together


def run_metropolis(
    target: Target,
    start: Floats,
    watched: Callable[[Floats], Floats],
    settings: Settings,
    rng: np.random.Generator,
    is_smooth: bool,
) -> Chains:
    """Chains on the target. Where they fall short, they get better proposals and run longer.

    Args:
        is_smooth: Whether the target has neither jumps nor walls, so that a light attempt may be enough.
    """

    def run(
        mixture: StudentMixture, own: np.random.Generator, plan: _Attempt
    ) -> tuple[StudentMixture, Floats]:
        mixture = refit(mixture, target, plan.draws, plan.components, own) if plan.draws else mixture
        return mixture, _chain(mixture, target, settings.draws, plan.thinning, own)

    streams = rng.spawn(settings.chains)
    mixtures = list(spread(adapt, [(target, start, own) for own in streams], settings.cores))
    plans = (_LIGHT, *_ATTEMPTS) if is_smooth else _ATTEMPTS
    for plan in plans:
        runs = list(spread(run, zip(mixtures, streams, repeat(plan)), settings.cores))
        mixtures, points = [mixture for mixture, _ in runs], np.array([chain for _, chain in runs])
        diagnosis = Diagnosis.of(watched(points), 0.0)
        if not diagnosis.is_slow(settings.ess_goal):
            break
    shape = points.shape[:2]
    statistics = dict.fromkeys(STATISTICS, np.full(shape, np.nan)) | {
        "diverging": np.zeros(shape, dtype=bool),
        "logp": target(points.reshape(-1, len(start)), rng)[1].reshape(shape),
    }
    warmup = BATCH // plan.thinning * plan.thinning
    return Chains(points, statistics, diagnosis, Effort(plans.index(plan) + 1, warmup, plan.thinning))


def _chain(
    mixture: StudentMixture, target: Target, draws: int, thinning: int, rng: np.random.Generator
) -> Floats:
    """Every few states of one chain, after a warm-up."""
    points, log_weights = mixture.weigh(target, 1, rng)
    kept = []
    for count in (BATCH // thinning, *(min(_STRETCH, draws - done) for done in range(0, draws, _STRETCH))):
        stop_if_abandoned()
        proposed, their_weights = mixture.weigh(target, count * thinning, rng)
        order = rng.permutation(len(proposed))
        log_weights = np.append(log_weights[-1], their_weights[order])
        states = _states(log_weights, rng)[thinning::thinning]
        points, log_weights = np.vstack([points[-1], proposed[order]])[states], log_weights[states]
        kept.append(points)
    return np.concatenate(kept[1:])


def _states(log_weights: Floats, rng: np.random.Generator) -> Ints:
    """The proposal that the chain is at after each one. It moves with probability min(1, w′/w)."""
    weights, lenience = log_weights.tolist(), rng.exponential(size=len(log_weights)).tolist()
    current, states = 0, []
    for proposed, (weight, slack) in enumerate(zip(weights, lenience, strict=True)):
        if weight + slack > weights[current]:
            current = proposed
        states.append(current)
    return np.array(states)
