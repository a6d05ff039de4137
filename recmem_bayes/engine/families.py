"""Sharing work between designs that differ by a few lost trials.

Near designs form a family. Its anchor, the design with the most trials of each kind, gets a full
estimate. Each member's difference from the anchor is a ratio of two means over the same draws, which
has far less variance than either. The two errors together stay within the one that was asked for.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from scipy import special

from recmem_bayes.base.arrays import Floats
from recmem_bayes.engine.estimators import Task, Trials, estimate, remembered
from recmem_bayes.engine.montecarlo import REPLICATES, Estimate, Piece, Target, converge, resample
from recmem_bayes.engine.proposals import fitted_proposal
from recmem_bayes.engine.samplers import Draws, Mixture
from recmem_bayes.engine.search import Effort, explore

_LOST_SHARE, _LOST_TRIALS = 0.15, 2  # a member may lack this much of each of its anchor's trees
_LEAST_MEMBERS = 3  # for fewer, an estimate each takes no longer
_ANCHOR_SHARE = 0.9  # of the standard error
_RUNS, _NML_RUN, _FIA_RUN = 8, 32, 128  # replicates in a piece, and the draws in one
_SHIFT_STREAM = 4
T = TypeVar("T")


class _Once(Generic[T]):
    """A function that remembers its results. Unlike `functools.cache`, it can be sent to a cluster."""

    def __init__(self, function: Callable[..., T]) -> None:
        self._function = function
        self._results: dict[tuple[int, ...], T] = {}

    def __call__(self, *arguments: int) -> T:
        if arguments not in self._results:
            self._results[arguments] = self._function(*arguments)
        return self._results[arguments]

    def __reduce__(self) -> tuple[object, ...]:
        return _Once, (self._function,)


class Family(NamedTuple):
    """Numbers of trials that are all within a few of `anchor`."""

    anchor: Trials
    members: tuple[Trials, ...]


def families(designs: Iterable[Trials]) -> list[Family]:
    """Group one program's designs, largest first. The grouping does not depend on their order."""
    groups: list[Family] = []
    for trials in sorted(set(designs), key=lambda trials: (-sum(trials), trials)):
        for index, group in enumerate(groups):
            most, least = np.maximum(group.anchor, trials), np.min([*group.members, trials], axis=0)
            near = most - least <= np.maximum(_LOST_SHARE * most, _LOST_TRIALS)
            if (near & ((least > 0) | (most == 0))).all():
                groups[index] = Family(tuple(most.tolist()), (*group.members, trials))
                break
        else:
            groups.append(Family(trials, (trials,)))
    large = [group for group in groups if len(group.members) >= _LEAST_MEMBERS]
    alone = [member for group in groups if group not in large for member in group.members]
    return large + [Family(member, (member,)) for member in alone]


def family_estimates(task: Task, members: tuple[Trials, ...], jobs: int | None) -> dict[Trials, Estimate]:
    """Each member's penalty, given the task for their anchor."""
    if len(members) == 1 or task.chosen_method == "exact":
        return {member: estimate(task._replace(trials=member), jobs) for member in members}
    base = estimate(task._replace(se=_ANCHOR_SHARE * task.se), jobs)
    if base.heavy_tailed or not math.isfinite(base.value):
        return dict.fromkeys(members, base)
    target = Target(
        max(task.se, base.se) * math.sqrt(1 - _ANCHOR_SHARE**2), task.target.most_draws / len(members)
    )
    piece = _fia_pieces(task) if task.criterion == "fia" else _nml_pieces(task)

    def shifted(member: Trials) -> Estimate:
        run = partial(converge, partial(piece, member), REPLICATES // _RUNS, target, jobs, task.label)
        return base.plus(
            remembered(task.program, (task.criterion, task.trials, member, target, task.seed), run)
        )

    return {member: base if member == task.trials else shifted(member) for member in members}


def _fia_pieces(task: Task) -> Callable[[Trials, int], Piece]:
    """The ratio of the integrands, with the information of all trials in place of one's."""
    compiled = task.program
    proposal = _Once(
        lambda: fitted_proposal(compiled, np.array(task.trials, dtype=float), 0.0, task.own_seed)
    )
    draws = _Once(
        lambda index: proposal().draw(_FIA_RUN, compiled.stream(task.own_seed, _SHIFT_STREAM, index), _RUNS)
    )

    def piece(member: Trials, index: int) -> Piece:
        points, metric = draws(index), proposal().integrand.metric
        there = compiled.evaluate(
            compiled.by_bias(points.x), member, bias=points.bias, metric=metric, cells=False
        )
        change = np.nan_to_num(there.log_volume - points.log_volume, posinf=0, neginf=0)
        return Piece.of_ratio(points.log_weights.reshape(_RUNS, -1), change.reshape(_RUNS, -1))

    return piece


def _nml_pieces(task: Task) -> Callable[[Trials, int], Piece]:
    """Take trials away from the anchor's draws.

    Over sequences of responses, T(fewer trials) = Σ f̂(kept) · ρ(removed | kept) for any distribution ρ.
    So its ratio to the anchor's T is the mean of f̂(kept) · ρ / f̂(all) under the anchor's NML distribution.
    With ρ the fit to the kept trials, that is nearly constant, and never above 1.
    """
    compiled, size = task.program, _RUNS * _NML_RUN
    sampler = _Once(lambda: Mixture.of(compiled, task.trials, task.own_seed))

    @_Once
    def draws(index: int) -> tuple[Draws, Floats]:
        """Data sets resampled to equal weights within a replicate, and the log of that weight."""
        random = compiled.stream(task.own_seed, _SHIFT_STREAM, index)
        drawn = sampler().draw(2 * size, random, _RUNS)
        chosen, log_means = resample(drawn.log_weights.reshape(_RUNS, -1), _NML_RUN, random)
        return Draws._make(part[chosen] for part in drawn), log_means

    def piece(member: Trials, index: int) -> Piece:
        drawn, log_weights = draws(index)
        random = compiled.stream(task.own_seed, _SHIFT_STREAM, index, 1)
        removed, left = np.zeros_like(drawn.counts), np.array(task.trials)
        wanted = np.tile(left - member, (size, 1))
        for category, here in enumerate(np.moveaxis(drawn.counts, 2, 0)):
            left = left - here
            removed[..., category] = random.hypergeometric(here, left, wanted)
            wanted -= removed[..., category]
        fitted = explore(
            compiled, drawn.counts - removed, Effort.on_own_data(compiled)._replace(tolerance=1e-6)
        )
        cells = compiled.at(fitted.x, fitted.bias).probabilities
        loss = np.maximum(drawn.loglik - special.xlogy(drawn.counts, cells).sum(axis=(1, 2)), 0)
        return Piece.of_ratio(log_weights.reshape(_RUNS, -1), -loss.reshape(_RUNS, -1))

    return piece
