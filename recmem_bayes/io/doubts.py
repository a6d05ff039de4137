"""Signs in the counts that a file was not read as it was meant."""

from dataclasses import replace

import numpy as np

from recmem_bayes.base.arrays import Bools, Floats, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.data import Data
from recmem_bayes.core.layout import NEW, OLD
from recmem_bayes.io.inference.roles import free_columns
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import advice, option
from recmem_bayes.io.table import Table, listed

_CLEAR_Z, _CLEAR_AREA = -3.0, 0.47
# Among many people, some are below chance by luck, so it takes more to doubt any one of them.
_PERSONAL_Z, _PERSONAL_AREA = 3.3, 0.42


def checked(table: Table, said: Meaning, meaning: Meaning, data: Data) -> Data:
    """Counts of old and new items, once nothing in them speaks against what the user left open."""
    if meaning.given("count", "count_columns", "old_columns"):
        data = _without_running_totals(table.source, data, meaning)
        _doubt_repeated_lures(table.source, data, meaning)
    if meaning.direction != "normal":
        _doubt_direction(table, data, meaning)
    if meaning.surest and not said.given("surest", "scale"):
        _doubt_confidence(table.source, data, meaning)
    return data


def doubt_single_trials(table: Table, meaning: Meaning, data: Data) -> None:
    """Refuse a table with one row for each cell, whose counts are under an unknown heading."""
    if (
        data.log is None
        or meaning.count
        or data.counts.max() > 1
        or data.counts[:, data.layout.cells].mean() < 0.75
    ):
        return
    names = [name for name in free_columns(table, meaning) if name not in data.traits]
    if numeric := [name for name in names if np.isfinite(table[name].numbers).any()]:
        raise RecmemError(
            f"{table.source} has one {table.places.unit} for each cell, as a table of counts does. "
            f"Name the column of counts (not proportions) with {option('count')}, "
            f"or say {advice(ignore=(*meaning.ignore, *numeric))}."
        )


def _without_running_totals(source: str, data: Data, meaning: Meaning) -> Data:
    """Counts per category. Running totals never fall, or never rise, in any row of old or of new items."""
    counts, cells = data.counts, data.layout.cells
    steps = np.diff(counts) * cells[:, 1:]
    rising, falling = (steps >= 0).all(), (steps <= 0).all()
    if meaning.cumulative == "yes":
        if rising == falling:
            raise RecmemError(f"{source}: the counts are not running totals, which all rise or all fall.")
        own = np.diff(counts, prepend=0) if rising else -np.diff(counts, append=0)
        return replace(data, counts=own * cells, log=None)
    changes = np.count_nonzero(steps.sum(axis=0), axis=1)
    if meaning.cumulative is None and (rising or falling) and (changes >= 2).all():
        raise RecmemError(
            f"{source}: the counts look cumulative, as they only {'rise' if rising else 'fall'} along the "
            f"scale, for old and new items alike. Say {advice(cumulative='yes')} if they are running "
            f"totals, or {advice(cumulative='no')} if not."
        )
    return data


def _doubt_repeated_lures(source: str, data: Data, meaning: Meaning) -> None:
    """Refuse blocks whose lures have the very same counts, in more cells than chance would give."""
    blocks: dict[tuple[str, ...], list[int]] = {}
    for tree in data.layout.of(NEW):
        blocks.setdefault(data.layout.trees[tree].block_levels, []).append(tree)
    first, *others = (data.counts[:, trees] for trees in blocks.values())
    if meaning.lures is not None or not others:
        return
    if np.count_nonzero(first) >= 4 and all(np.array_equal(first, other) for other in others):
        raise RecmemError(
            f"{source}: the lures have the same counts in every condition. If they are the same trials, "
            f"written again, say {advice(lures='repeated')}; if not, say {advice(lures='blocks')}."
        )
    if not all(counts.any() for counts in (first, *others)):
        raise RecmemError(
            f"{source}: in some conditions, nobody has any lures. If all conditions share the lures, say "
            f"{advice(lures='shared')}; if not, say {advice(lures='blocks')}."
        )


def _doubt_direction(table: Table, data: Data, meaning: Meaning) -> None:
    """Refuse performance that is clearly below chance: for some people, or pooled."""
    olds = data.layout.of(OLD)
    old, new = data.counts[:, olds], data.counts[:, [data.layout.lures(tree) for tree in olds]]
    area, z = _areas(old, new)
    below = (z < 0) & (area < _PERSONAL_AREA)
    if _is_beyond_chance(z, below) and _is_beyond_chance(-z, (z > 0) & (area > 1 - _PERSONAL_AREA)):
        raise _mixed_directions(table, data, meaning, z, below)
    area, z = _areas(old.sum(axis=0), new.sum(axis=0))
    if z < _CLEAR_Z and area < _CLEAR_AREA and meaning.direction is None:
        raise RecmemError(
            f"{table.source}: pooled performance is clearly below chance (area under the ROC {area:.2f}), "
            "so the "
            f"scale or the old/new codes are most likely reversed. If the responses run the other way, say "
            f"{advice(direction='reversed')}; if the items' codes do, give {option('old')} and "
            f"{option('new')}; if the file is right as it is, say {advice(direction='normal')}."
        )


def _is_beyond_chance(z: Floats, below: Bools) -> bool:
    """Whether these people are further below chance than people who guess would be, alone or together.

    The squares of k negative normal deviates sum to a χ² with k degrees of freedom, whose cube root is
    nearly normal (Wilson and Hilferty). The largest of k is seldom above sqrt(z² + 2 log k).
    """
    if not below.any():
        return False
    k = int((z < 0).sum())
    together = (np.cbrt((z[below] ** 2).sum() / k) - 1 + 2 / (9 * k)) / np.sqrt(2 / (9 * k))
    return bool(together > _PERSONAL_Z or z[below].min() ** 2 > _PERSONAL_Z**2 + 2 * np.log(k))


def _mixed_directions(table: Table, data: Data, meaning: Meaning, z: Floats, below: Bools) -> RecmemError:
    who = np.array(data.ids)[below]
    remedy = "If so, correct their rows."
    if len(meaning.id) == 1:
        remedy = (
            f"If so, say {advice(reverse=f'{meaning.id[0]}=' + ','.join(who))}; to leave them out, say "
            f"{advice(keep=f'{meaning.id[0]}!=' + ','.join(who))}."
        )
    clear = np.abs(z) > 2
    for name, labels in data.traits.items():
        values = np.array(labels)
        turned = [label for label in dict.fromkeys(labels) if z[values == label].sum() < 0]
        is_group = name in table.cells and len(set(labels)) < len(data) / 1.5 and all(turned)
        members = np.isin(values, turned)
        if is_group and members.sum() > 1 and np.array_equal(members[clear], z[clear] < 0):
            rule = f"{name}={','.join(turned)}"
            remedy = f"That goes with the column {name!r}. If so, say {advice(reverse=rule)}."
            break
    return RecmemError(
        f"{table.source}: some people are clearly below chance ({listed(who)}) while others are above it, so "
        f"their keys or scales may have run the other way. {remedy} If the file is right as it is, say "
        f"{advice(direction='normal')}."
    )


def _doubt_confidence(source: str, data: Data, meaning: Meaning) -> None:
    """Refuse confidence that is clearly lower for correct responses than for the same responses in error."""
    layout, sides = data.layout, []
    for old in layout.of(OLD):
        new, points = layout.lures(old), len(layout.trees[old].categories)
        border = {None: points // 2, NEW: 1, OLD: points - 1}[meaning.unrated]
        for trees, cells in (([old, new], np.arange(border, points)), ([new, old], np.arange(border)[::-1])):
            sides.append(
                np.pad(data.counts[:, trees][..., cells], ((0, 0), (0, 0), (0, layout.width - len(cells))))
            )
    correct, wrong = np.array(sides).transpose(2, 1, 0, 3)
    doubt_surest(source, correct.sum(axis=0), wrong.sum(axis=0))
    area, z = _areas(correct, wrong)
    if _is_beyond_chance(z, below := (z < 0) & (area < _PERSONAL_AREA)):
        raise RecmemError(
            f"{source}: for some people ({listed(np.array(data.ids)[below])}), "
            "accuracy falls as confidence rises, "
            "so their scale may have run the other way. If so, correct their rows. If the file is right as "
            f"it is, say {advice(surest='high')}."
        )


def doubt_surest(source: str, correct: Ints, wrong: Ints) -> None:
    """Refuse confidence that is clearly lower for correct responses. Counts are (kind, confidence)."""
    if is_clearly_lower(correct, wrong):
        raise RecmemError(
            f"{source}: accuracy falls as confidence rises, so the lowest code is most likely the surest. "
            f"Say {advice(surest='low')} if so, or {advice(surest='high')} if not."
        )


def is_clearly_lower(first: Ints, second: Ints) -> bool:
    """Whether the first counts, as (kind, category), lie clearly lower on the scale than the second."""
    area, z = _areas(first, second)
    return bool(z < _CLEAR_Z and area < _CLEAR_AREA)


def _areas(higher: Ints, lower: Ints) -> tuple[Floats, Floats]:
    """The chance that a trial of `higher` outranks one of `lower` in its tree, and its z against 1/2.

    Both end in the axes (tree, category). This is Mann and Whitney's statistic summed over trees, so base
    rates cannot feign or hide a difference.
    """
    a, b = higher.astype(float), lower.astype(float)
    pairs, trials = a.sum(axis=-1) * b.sum(axis=-1), np.maximum((a + b).sum(axis=-1), 2)
    excess = ((a * (b.cumsum(axis=-1) - b / 2)).sum(axis=-1) - pairs / 2).sum(axis=-1)
    ties = ((a + b) ** 3 - (a + b)).sum(axis=-1) / (trials * (trials - 1))
    variance = (pairs * (trials + 1 - ties)).sum(axis=-1) / 12
    return 0.5 + excess / np.maximum(pairs.sum(axis=-1), 1), excess / np.sqrt(
        np.where(variance > 1e-9, variance, np.inf)
    )
