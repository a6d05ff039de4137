"""A layout with its numbers of trials."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from recmem_bayes.base.errors import RecmemError, whole_number
from recmem_bayes.core.layout import (
    MAX_CATEGORIES,
    NEW,
    OLD,
    Layout,
    Tree,
    as_counts,
    numbered,
)
from recmem_bayes.core.tasks import lineup, paired, ranking, remember_know, similarity, source


@dataclass(frozen=True, repr=False)
class Design:
    """A layout, and the number of trials in each of its trees."""

    layout: Layout
    trials: tuple[int, ...]

    def __post_init__(self) -> None:
        trials = as_counts("trials", self.trials)
        if trials.shape != (len(self.layout.trees),):
            raise RecmemError(f"Give one number of trials for each of the {len(self.layout.trees)} trees.")
        if not trials.any():
            raise RecmemError("A design needs at least one trial.")
        object.__setattr__(self, "trials", tuple(trials.tolist()))

    @classmethod
    def binary(cls, signal: ArrayLike, noise: ArrayLike) -> Design:
        """Yes/no responses, given the old (`signal`) and new (`noise`) trials at each bias level."""
        old, new = np.atleast_1d(as_counts("signal", signal), as_counts("noise", noise))
        if old.shape != new.shape or old.ndim != 1:
            raise RecmemError(
                f"signal and noise need one number per bias level, but have {old.size} and {new.size}."
            )
        return cls(Layout.roc(2, numbered(old.size)), tuple(np.column_stack([old, new]).ravel()))

    @classmethod
    def ratings(
        cls, categories: int, signal: int | Mapping[str, int], noise: int | Mapping[str, int]
    ) -> Design:
        """Confidence ratings. `signal` may name several classes of old items, `noise` of lures."""
        old, new = (each if isinstance(each, Mapping) else {"": each} for each in (signal, noise))
        layout = Layout.roc(categories, conditions={"": list(old)}, lures={"": list(new)})
        return cls(layout, (*old.values(), *new.values()))

    @classmethod
    def ranking(cls, size: int, trials: int, *, ranks: int | None = None, find: str = OLD) -> Design:
        """One old item among `size` alternatives: see `Data.ranking`. With `ranks`, only that many choices
        are made, so `ranks=1` is a forced choice."""
        return cls(ranking.layout(size, ranks, find), (trials,))

    @classmethod
    def paired(cls, categories: int, trials: int) -> Design:
        """Two alternatives with confidence, with `trials` for each place of the old item."""
        return cls(paired.layout(categories), (trials, trials))

    @classmethod
    def lineups(
        cls,
        size: int,
        confidence: int,
        present: int,
        absent: int,
        *,
        designated: bool = False,
        sequential: bool = False,
        position: int = 0,
    ) -> Design:
        """Lineups with this many levels of `confidence` and of witnesses: see `Data.lineups`."""
        labels = numbered(whole_number("confidence", confidence, 1, MAX_CATEGORIES))
        return cls(lineup.layout(size, labels, designated, sequential, position), (present, absent))

    @classmethod
    def remember_know(cls, old: int, new: int, *, new_ratings: int = 1, old_ratings: int = 1) -> Design:
        """Remember/know judgments, with this many ratings that mean "new" and that mean "old"."""
        return cls(remember_know.layout(new_ratings, old_ratings), (old, new))

    @classmethod
    def source(cls, a: int, b: int, new: int) -> Design:
        """Source monitoring, given the items from source A, from source B, and the new ones."""
        return cls(source.layout(), (a, b, new))

    @classmethod
    def similarity(cls, old: int, new: int, lures: int | Mapping[str, int]) -> Design:
        """The mnemonic similarity task. `lures` may name several bins of similarity."""
        bins = lures if isinstance(lures, Mapping) else {"": lures}
        return cls(similarity.layout(list(bins)), (old, new, *bins.values()))

    @classmethod
    def joint(cls, *designs: Design) -> Design:
        """Several tasks that the same people do, with one set of memory parameters."""
        trials = [count for design in designs for count in check_design(design).trials]
        return cls(Layout.joined(design.layout for design in designs), tuple(trials))

    @classmethod
    def conditions(cls, designs: Mapping[str, Design], *, shared_lures: bool = False) -> Design:
        """A design for each condition: see `Data.conditions`."""
        return cls.joint(
            *(
                cls(check_design(design).layout.in_condition(name, own_block=not shared_lures), design.trials)
                for name, design in designs.items()
            )
        )

    @property
    def total(self) -> int:
        """All trials."""
        return sum(self.trials)

    def without_empty_levels(self) -> Design:
        """This design less the scales, bias levels, blocks, classes and trees that have no trials."""
        trees, other_lures = self.layout.trees, set(self.layout.other_lures)
        used = [tree for tree, trials in zip(trees, self.trials, strict=True) if trials]
        criteria = {tree.criteria_key for tree in used}
        classes = {(tree.stimulus, tree.levels) for tree in used}
        blocks_with_old = {tree.block_levels for tree in used if tree.stimulus == OLD}

        def belongs(at: int, tree: Tree) -> bool:
            """An ROC keeps an old class and the first lures wherever it keeps the criteria."""
            if not tree.is_roc or tree.criteria_key not in criteria:
                return self.trials[at] > 0
            needed = (
                at not in other_lures if tree.stimulus == NEW else tree.block_levels not in blocks_with_old
            )
            return needed or (tree.stimulus, tree.levels) in classes

        kept = [at for at, tree in enumerate(trees) if belongs(at, tree)]
        if len(kept) == len(trees):
            return self
        return Design(self.layout.part(kept), tuple(self.trials[at] for at in kept))

    def __repr__(self) -> str:
        def listed(positions: Sequence[int]) -> str:
            return " + ".join(str(self.trials[position]) for position in positions)

        if not self.layout.is_roc:
            return f"{self.layout}; {listed(range(len(self.trials)))} trials"
        return (
            f"{self.layout}; {listed(self.layout.of(OLD))} old and {listed(self.layout.of(NEW))} new trials"
        )


def check_design(design: object) -> Design:
    """`design`, if it is a `Design`."""
    if not isinstance(design, Design):
        raise RecmemError(f"Expected a Design, such as `data.design`, not a {type(design).__name__}.")
    return design
