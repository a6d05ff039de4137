"""Independence Metropolis chains, for a density with jumps or walls that no gradient can follow.

Where an ROC has a corner, det I jumps as a criterion passes it; for walls, see `walls`. Each chain fits a
proposal of its own, so that R-hat still compares independent searches of the posterior.
"""

from collections.abc import Callable

import numpy as np

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.base.parallel import stop_if_abandoned
from recmem_bayes.bayes.results.convergence import Diagnosis, Effort
from recmem_bayes.bayes.sampling.importance import BATCH, StudentMixture, Target, adapt, refit
from recmem_bayes.bayes.sampling.nuts import STATISTICS, Chains, Settings

_THINNINGS = (16, 48, 144)
_STRETCH = 1000  # the draws whose proposals are in memory together


def run_metropolis(
    target: Target,
    start: Floats,
    watched: Callable[[Floats], Floats],
    settings: Settings,
    rng: np.random.Generator,
) -> Chains:
    """Chains on the target. Where they fall short, they get better proposals and run longer."""
    mixtures = [adapt(target, start, rng) for _ in range(settings.chains)]
    for attempt, thinning in enumerate(_THINNINGS, 1):
        mixtures = [refit(mixture, target, 4 * BATCH * attempt, 4 + 4 * attempt, rng) for mixture in mixtures]
        points = np.array([_chain(mixture, target, settings.draws, thinning, rng) for mixture in mixtures])
        diagnosis = Diagnosis.of(watched(points), 0.0)
        if not diagnosis.is_slow(settings.ess_goal):
            break
    shape = points.shape[:2]
    statistics = dict.fromkeys(STATISTICS, np.full(shape, np.nan)) | {
        "diverging": np.zeros(shape, dtype=bool),
        "logp": target(points.reshape(-1, len(start)), rng)[1].reshape(shape),
    }
    return Chains(points, statistics, diagnosis, Effort(attempt, BATCH // thinning * thinning, thinning))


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
