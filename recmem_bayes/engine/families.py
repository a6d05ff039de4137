"""Penalties for many designs at once, sharing work between designs that differ by a few lost trials.

Near designs form a family. Its anchor, the design with the most trials of each kind, gets a full
estimate. Each member's difference from the anchor is a ratio of two means over the same draws, which
has far less variance than either. The two errors together stay within the one that was asked for.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Literal

import numpy as np
from scipy import special

from recmem_bayes.base.arrays import Floats
from recmem_bayes.core.design import Design
from recmem_bayes.core.model import Model
from recmem_bayes.engine import penalties
from recmem_bayes.engine.montecarlo import Piece, Target, converge, resample
from recmem_bayes.engine.penalties import Method, Penalty
from recmem_bayes.engine.program import Program
from recmem_bayes.engine.samplers import Draws, Mixture
from recmem_bayes.engine.search import Effort, explore
from recmem_bayes.engine.volume import fitted_proposal

Criterion = Literal["fia", "nml"]

_LOST_SHARE, _LOST_TRIALS = 0.15, 2  # a member may lack this much of each of its anchor's trees
_ANCHOR_SHARE = 0.9  # of the standard error
_PIECE, _LEAST_PIECES = 64, 16
_SHIFT_STREAM = 4


@dataclass(frozen=True)
class Family:
    """Designs that are all within a few trials of `anchor`."""

    anchor: Design
    members: tuple[Design, ...]


def families(designs: Sequence[Design]) -> list[Family]:
    """Group designs, largest first. The grouping does not depend on their order."""
    groups: list[Family] = []
    for design in sorted(
        set(designs), key=lambda design: (-design.total, design.trials, str(design.layout.trees))
    ):
        for index, group in enumerate(groups):
            if group.anchor.layout != design.layout:
                continue
            most = np.maximum(group.anchor.trials, design.trials)
            least = np.min([member.trials for member in (*group.members, design)], axis=0)
            near = most - least <= np.maximum(_LOST_SHARE * most, _LOST_TRIALS)
            if (near & ((least > 0) | (most == 0))).all():
                groups[index] = Family(Design(design.layout, tuple(most)), (*group.members, design))
                break
        else:
            groups.append(Family(design, (design,)))
    return groups


def family_penalties(
    criterion: Criterion,
    model: Model,
    family: Family,
    se: float,
    seed: int,
    jobs: int | None,
    method: Method = "auto",
) -> dict[Design, Penalty]:
    """Each member's penalty, with an error of at most `se`."""
    whole: Callable[..., Penalty] = (
        partial(penalties.fia, model, bounded=True)
        if criterion == "fia"
        else partial(penalties.nml, model, method=method, bounded=True)
    )
    if len(family.members) == 1:
        return {family.anchor: whole(family.anchor, se, seed, jobs=jobs)}
    base = whole(family.anchor, _ANCHOR_SHARE * se, seed, jobs=jobs)
    if base.missing:
        return {member: replace(base, design=member) for member in family.members}
    if base.method == "exact":
        return {member: whole(member, se, seed, jobs=jobs) for member in family.members}
    compiled, anchor = penalties.prepare(model, family.anchor, se, seed)
    shift_se = max(se, base.se) * math.sqrt(1 - _ANCHOR_SHARE**2)
    target = Target(shift_se, penalties.target_for(criterion, compiled, se, bounded=True).most_draws / 16)
    piece = (_fia_pieces if criterion == "fia" else _nml_pieces)(compiled, anchor, seed)

    def shifted(member: Design) -> Penalty:
        if member == anchor:
            return base
        label = f"{criterion.upper()} of {model.name}"
        pieces = partial(piece, member)
        run = partial(converge, pieces, _LEAST_PIECES, target, jobs, label)
        shift = penalties.remembered(compiled, (criterion, anchor.trials, member.trials, se, seed), run)
        return replace(base, design=member, value=base.value + shift.value, se=math.hypot(base.se, shift.se))

    return {member: shifted(member) for member in family.members}


def _fia_pieces(compiled: Program, anchor: Design, seed: int) -> Callable[[Design, int], Piece]:
    """The ratio of the integrands, with the information of all trials in place of one's."""
    size = 4 * _PIECE
    proposal = cache(lambda: fitted_proposal(compiled, np.array(anchor.trials, dtype=float), 0.0, seed))

    def piece(member: Design, index: int) -> Piece:
        points = proposal().draw(size, compiled.stream(seed, _SHIFT_STREAM, index))
        known, metric = compiled.by_bias(points.x), proposal().metric
        there = compiled.evaluate(known, member.trials, bias=points.bias, metric=metric, cells=False)
        return Piece.of(points.log_weights + there.log_volume - points.log_volume, points.log_weights)

    return piece


def _nml_pieces(compiled: Program, anchor: Design, seed: int) -> Callable[[Design, int], Piece]:
    """Take trials away from the anchor's draws.

    Over sequences of responses, T(fewer trials) = Σ f̂(kept) · ρ(removed | kept) for any distribution ρ.
    So its ratio to the anchor's T is the mean of f̂(kept) · ρ / f̂(all) under the anchor's NML distribution.
    With ρ the fit to the kept trials, that is nearly constant, and never above 1.
    """
    sampler = cache(lambda: Mixture.of(compiled, anchor.trials, seed))

    @cache
    def draws(index: int) -> tuple[Draws, Floats]:
        """Data sets resampled to equal weights, and the log of that weight."""
        random = compiled.stream(seed, _SHIFT_STREAM, index)
        drawn = sampler().draw(2 * _PIECE, random)
        chosen, log_means = resample(drawn.log_weights[None], _PIECE, random)
        return Draws._make(part[chosen] for part in drawn), log_means

    def piece(member: Design, index: int) -> Piece:
        drawn, log_weights = draws(index)
        random = compiled.stream(seed, _SHIFT_STREAM, index, 1)
        removed = np.zeros_like(drawn.counts)
        wanted, left = (
            np.tile(np.subtract(anchor.trials, member.trials), (_PIECE, 1)),
            np.array(anchor.trials),
        )
        for category, here in enumerate(np.moveaxis(drawn.counts, 2, 0)):
            left = left - here
            removed[..., category] = random.hypergeometric(here, left, wanted)
            wanted -= removed[..., category]
        fitted = explore(compiled, drawn.counts - removed, Effort.on_own_data(compiled))
        cells = compiled.at(fitted.x, fitted.bias).probabilities
        loss = np.maximum(drawn.loglik - special.xlogy(drawn.counts, cells).sum(axis=(1, 2)), 0)
        return Piece.of(log_weights - loss, log_weights)

    return piece
