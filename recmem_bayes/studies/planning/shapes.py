"""The designs among which a plan searches."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recmem_bayes.base.errors import RecmemError, number, whole_number
from recmem_bayes.core.design import Design
from recmem_bayes.core.layout import OLD, Layout, Levels, numbered
from recmem_bayes.engine.penalties import MAX_CATEGORIES, MAX_LEVELS

# For each block of lures, the conditions of its old items.
Blocks = tuple[tuple[Levels, tuple[Levels, ...]], ...]
NO_CONDITIONS: Blocks = (((), ((),)),)


class Shape(NamedTuple):
    """A design without its size: `categories` responses, and the share of old items at each bias level."""

    categories: int
    base_rates: tuple[float, ...]
    blocks: Blocks = NO_CONDITIONS

    def design(self, trials: int) -> Design:
        """The design with at most this many trials, split equally between levels, blocks and conditions."""
        levels = numbered(len(self.base_rates)) if self.categories == 2 else ("",)
        layout, each = (
            Layout.roc(self.categories, levels, dict(self.blocks)),
            trials // (len(levels) * len(self.blocks)),
        )
        counts = []
        for tree in layout.trees:
            classes = len(dict(self.blocks)[tree.block_levels])
            wanted = round(each * self.base_rates[levels.index(tree.bias)] / classes)
            old = int(np.clip(wanted, 1, max((each - 1) // classes, 1)))
            counts.append(old if tree.stimulus == OLD else max(each - classes * old, 1))
        return Design(layout, tuple(counts))


class Trial(NamedTuple):
    """A design, and how often the generating model came first in it.

    Attributes:
        decisive: For a group, how often that model alone was left standing.
        separation: For a group, the G² per person by which a wrong model typically misses.
    """

    shape: Shape
    design: Design
    rate: float
    se: float
    people: int = 1
    decisive: float = np.nan
    separation: float = np.nan


def blocks_of(conditions: Sequence[str] | None, pilot: Layout | None) -> Blocks:
    """Named classes of old items that share their lures; or else the pilot's conditions."""
    if conditions is not None:
        names = [conditions] if isinstance(conditions, str) else list(conditions)
        return (((), tuple((str(name),) for name in names)),) if names else NO_CONDITIONS
    if pilot is None or not pilot.is_roc:
        return NO_CONDITIONS
    found: dict[Levels, dict[Levels, None]] = {}
    for tree in (pilot.trees[at] for at in pilot.of(OLD)):
        found.setdefault(tree.block_levels, {})[tree.levels] = None
    return tuple((block, tuple(classes)) for block, classes in found.items())


def shapes_to_try(
    kind: str | None,
    levels: Sequence[int],
    lowest_rates: Sequence[float],
    categories: Sequence[int],
    old_shares: Sequence[float],
    blocks: Blocks,
) -> list[Shape]:
    """Every yes/no and rating design that these options of `plan` describe."""
    if kind not in (None, "binary", "ratings"):
        raise RecmemError(f'kind must be "binary" or "ratings", not {kind!r}.')
    binary = [
        Shape(
            2, tuple(np.linspace(low, 1 - low, whole_number("levels", count, 1, MAX_LEVELS)).tolist()), blocks
        )
        for count in levels
        for low in (number("lowest_rates", rate, 0.01, 0.5) for rate in lowest_rates)
    ]
    ratings = [
        Shape(
            whole_number("categories", points, 3, MAX_CATEGORIES),
            (number("old_shares", share, 0.01, 0.99),),
            blocks,
        )
        for points in categories
        for share in old_shares
    ]
    if not (shapes := binary * (kind != "ratings") + ratings * (kind != "binary")):
        raise RecmemError("There are no designs to try.")
    return list(dict.fromkeys(shapes))
