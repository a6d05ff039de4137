"""The shape of an experiment: its kinds of trial, and the responses that each can get."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from recmem_bayes.base.arrays import Bools, Ints, frozen
from recmem_bayes.base.errors import RecmemError, whole_number

OLD, NEW = "old", "new"
# Tasks. The others have their names in their own modules of `tasks`.
BINARY, RATINGS, SOURCE_RATINGS, TREES, JOINT = "binary", "ratings", "source_ratings", "trees", "joint"
ROC_TASKS = (BINARY, RATINGS, SOURCE_RATINGS)
MAX_CATEGORIES = 100
MAX_CELLS = 2000
MAX_COUNT = 10**12

# A condition: its level of each factor, such as ("face", "deep"). Without conditions it is ().
Levels = tuple[str, ...]


def as_levels(condition: str | Iterable[str]) -> Levels:
    """A condition as levels. A text is one level, whatever characters it holds."""
    return tuple(
        str(level) for level in ([condition] if isinstance(condition, str) else condition) if level != ""
    )


def condition_label(levels: Levels) -> str:
    """A condition as text: "face/deep". Among several levels, one that holds a / is in brackets."""
    return "/".join(f"({level})" if "/" in level and len(levels) > 1 else level for level in levels)


class Response(NamedTuple):
    """A response with two parts, such as "suspect" and its confidence, which is "" where none is asked."""

    answer: str
    confidence: str = ""

    def __str__(self) -> str:
        return f"{self.answer} {self.confidence}".strip()


@dataclass(frozen=True)
class Tree:
    """One multinomial: a kind of trial, and the responses that it can get.

    Attributes:
        stimulus: What is shown: "old" or "new" in an ROC, and for a tree model the tree's name.
        categories: The responses' labels. In ROC data they run from surest "new" to surest "old".
        bias: The label of the bias level, or "" where there are none.
        levels: The condition, whose parameters the tree has.
        block_levels: The block: the trees that share their lures and their criteria.
        task: What is asked of the person: a key of `tasks.TASKS`.
        size: The alternatives or faces shown; or a rating scale's points, where people's scales differ.
        position: The suspect's place in a sequential lineup, from 1, or 0 if it is not known.
        responses: The two parts of each category, in tasks that ask for an answer and a confidence.
    """

    stimulus: str
    categories: tuple[str, ...]
    bias: str = ""
    levels: Levels = ()
    block_levels: Levels = ()
    task: str = TREES
    size: int = 0
    position: int = 0
    responses: tuple[Response, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "levels", as_levels(self.levels))
        object.__setattr__(self, "block_levels", as_levels(self.block_levels))

    @property
    def condition(self) -> str:
        """The condition's label, for output."""
        return condition_label(self.levels)

    @property
    def block(self) -> str:
        """The block's label, for output."""
        return condition_label(self.block_levels)

    @property
    def is_roc(self) -> bool:
        """Whether these are old or new items, judged on a scale from "new" to "old"."""
        return self.task in ROC_TASKS

    @property
    def criteria_key(self) -> tuple[Levels, str, str, int]:
        """Trees with the same key are judged by the same criteria: block, bias level, task and scale."""
        return self.block_levels, self.bias, self.task, self.size if self.is_roc else 0

    @property
    def label(self) -> str:
        """A name such as "old", "new 2", "old strong" or "target of 4"."""
        size = (f"({self.size}-point)" if self.is_roc else f"of {self.size}") if self.size else ""
        position = f"at {self.position}" if self.position else ""
        return " ".join(part for part in (self.stimulus, size, position, self.condition, self.bias) if part)


class TreeDefinition(TypedDict, total=False):
    """A tree as plain values. Only the first two keys are needed."""

    stimulus: str
    categories: list[str]
    bias: str
    condition: list[str]
    block: list[str]
    task: str
    size: int
    position: int
    responses: list[list[str]]


@dataclass(frozen=True)
class Layout:
    """The trees of an experiment. Arrays of counts end in the axes (tree, category), padded with zeros.

    Attributes:
        whole: The layout that this one is a part of, whose parameter names and restrictions it keeps.
    """

    trees: tuple[Tree, ...]
    whole: Layout | None = None

    def __post_init__(self) -> None:
        if not self.trees:
            raise RecmemError("A design needs at least one kind of trial.")
        if (cells := len(self.trees) * self.width) > MAX_CELLS:
            raise RecmemError(f"This design has {cells:,} cells per person; the limit is {MAX_CELLS:,}.")
        if len(set(self.trees)) < len(self.trees):
            twice = next(tree for tree in self.trees if self.trees.count(tree) > 1)
            raise RecmemError(
                f"This design has the trials {twice.label!r} twice; give each its own condition."
            )

    @classmethod
    def roc(
        cls,
        categories: int | Sequence[int],
        levels: Sequence[str] = ("",),
        conditions: Mapping[str, Sequence[str]] | Mapping[Levels, Sequence[Levels]] | None = None,
        lures: Mapping[str, Sequence[str]] | Mapping[Levels, Sequence[Levels]] | None = None,
        *,
        task: str | None = None,
    ) -> Layout:
        """Old and new items, ordered by scale, block and bias level, then the old classes and the lures.

        Args:
            categories: 2 for yes/no responses, or the points of the rating scale; several of those where
                people used different scales.
            levels: The labels of the bias levels.
            conditions: For each block, the conditions of its old items: `{"": ["strong", "weak"]}` for
                shared lures, `{"face": ["face"], "word": ["word"]}` for blocks with their own, and
                `{("face",): [("face", "deep"), ("face", "shallow")]}` for both at once.
            lures: For each block with several classes of lure, their conditions, given in the same way.
                Strengths are measured from the first class.
        """
        lengths = np.atleast_1d(np.asarray(categories, dtype=object)).tolist()
        scales = [whole_number("The number of categories", points, 2, MAX_CATEGORIES) for points in lengths]
        lure_classes = {as_levels(block): classes for block, classes in (lures or {}).items()}
        trees: list[Tree] = []
        for points in scales:
            labels = (NEW, OLD) if points == 2 else numbered(points)
            name = task or (BINARY if max(scales) == 2 else RATINGS)
            blank = Tree(OLD, labels, task=name, size=points if len(scales) > 1 else 0)
            for key, classes in (conditions or {"": [""]}).items():
                block = as_levels(key)
                items = [(OLD, each) for each in classes] + [
                    (NEW, each) for each in lure_classes.get(block, [block])
                ]
                trees += [
                    replace(blank, stimulus=stimulus, bias=level, levels=as_levels(each), block_levels=block)
                    for level in levels
                    for stimulus, each in items
                ]
        return cls(tuple(trees))

    @classmethod
    def define(cls, definition: Mapping[str, Sequence[TreeDefinition]]) -> Layout:
        """The layout that `definition` gave. Keys of a tree that are left out take their defaults."""
        return cls(
            tuple(
                Tree(
                    tree["stimulus"],
                    tuple(tree["categories"]),
                    tree.get("bias", ""),
                    as_levels(tree.get("condition", ())),
                    as_levels(tree.get("block", ())),
                    tree.get("task", TREES),
                    tree.get("size", 0),
                    tree.get("position", 0),
                    tuple(Response(*parts) for parts in tree.get("responses", ())),
                )
                for tree in definition["trees"]
            )
        )

    def definition(self) -> dict[str, list[TreeDefinition]]:
        """Plain values for JSON. Saved posteriors hold them, so a key must keep its meaning for good."""
        return {
            "trees": [
                {
                    "stimulus": tree.stimulus,
                    "categories": list(tree.categories),
                    "bias": tree.bias,
                    "condition": list(tree.levels),
                    "block": list(tree.block_levels),
                    "task": tree.task,
                    "size": tree.size,
                    "position": tree.position,
                    "responses": [list(response) for response in tree.responses],
                }
                for tree in self.trees
            ]
        }

    @classmethod
    def joined(cls, layouts: Iterable[Layout]) -> Layout:
        """The trees of several layouts, one after another."""
        return cls(tuple(tree for layout in layouts for tree in layout.trees))

    def in_condition(self, condition: str | Levels, *, own_block: bool = True) -> Layout:
        """These trees as one condition of a larger design. Without its `own_block`, the condition has the
        same lures and criteria as the others."""
        outer = as_levels(condition)
        return Layout(
            tuple(
                replace(tree, levels=outer + tree.levels, block_levels=outer * own_block + tree.block_levels)
                for tree in self.trees
            )
        )

    def part(self, trees: Iterable[int]) -> Layout:
        """Some of the trees, which keep the parameters that they have here."""
        kept = tuple(self.trees[tree] for tree in trees)
        return self if kept == self.trees else Layout(kept, self.whole or self)

    @cached_property
    def tasks(self) -> tuple[str, ...]:
        """The names of the trees' tasks, in order."""
        return self.whole.tasks if self.whole else tuple(dict.fromkeys(tree.task for tree in self.trees))

    @property
    def task(self) -> str:
        """The name of the task, or "joint" if there are several."""
        return self.tasks[0] if len(self.tasks) == 1 else JOINT

    @property
    def is_roc(self) -> bool:
        """Whether all trials are old or new items, judged on a scale from "new" to "old"."""
        return self.task in ROC_TASKS

    @cached_property
    def width(self) -> int:
        """The most categories that any tree has."""
        return self.whole.width if self.whole else max(len(tree.categories) for tree in self.trees)

    @cached_property
    def cells(self) -> Bools:
        """Which places of a (tree, category) array are real cells, not padding."""
        return frozen(np.arange(self.width) < np.array([[len(tree.categories)] for tree in self.trees]))

    @property
    def levels(self) -> tuple[str, ...]:
        """The labels of the bias levels, in order."""
        return tuple(dict.fromkeys(tree.bias for tree in self.trees))

    @property
    def conditions(self) -> tuple[str, ...]:
        """The labels of the conditions, in order. In an ROC these are the classes of old items."""
        lures = set(self.of(NEW))
        return tuple(dict.fromkeys(tree.condition for at, tree in enumerate(self.trees) if at not in lures))

    def of(self, stimulus: str) -> list[int]:
        """The positions of an ROC's "old" or "new" trees."""
        return [at for at, tree in enumerate(self.trees) if tree.is_roc and tree.stimulus == stimulus]

    def lures(self, tree: int) -> int:
        """The position of the new items that an ROC's tree is judged against: its block's first class."""
        return self._first_lures[self.trees[tree].criteria_key]

    @cached_property
    def _first_lures(self) -> dict[tuple[Levels, str, str, int], int]:
        return {self.trees[at].criteria_key: at for at in reversed(self.of(NEW))}

    @property
    def other_lures(self) -> list[int]:
        """The positions of the classes of lure after the first, which have strengths of their own."""
        return [at for at in self.of(NEW) if at != self.lures(at)]

    def __str__(self) -> str:
        from recmem_bayes.core.tasks import TASKS  # The tasks build on this module.

        by_task = {name: [tree for tree in self.trees if tree.task == name] for name in self.tasks}
        parts = [" and ".join(TASKS[name].describe(trees) for name, trees in by_task.items() if trees)]
        if len(levels := [level for level in self.levels if level]) > 1:
            parts.append(f"at {len(levels)} bias levels")
        if len(conditions := [condition for condition in self.conditions if condition]) > 1:
            parts.append(f"in {len(conditions)} conditions ({', '.join(conditions)})")
        if self.other_lures:
            lures = dict.fromkeys(self.trees[at].condition for at in self.of(NEW))
            parts.append(f"with {len(lures)} classes of lure ({', '.join(lures)})")
        return " ".join(parts)


def numbered(count: int) -> tuple[str, ...]:
    """The labels "1", "2", …"""
    return tuple(str(number + 1) for number in range(count))


def as_counts(name: str, values: ArrayLike) -> Ints:
    """`values` as whole numbers from zero up, or an error that names the first that is not."""
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise RecmemError(f"{name} must be numbers, in rows of equal length.") from error
    for cause, bad in (
        ("is missing", np.isnan(array)),
        ("is negative", array < 0),
        (f"is above the limit of {MAX_COUNT:,}", array > MAX_COUNT),
        ("is not a whole number; give counts, not proportions", array != np.round(array)),
    ):
        if bad.any():
            place = np.argwhere(bad)[0].tolist()
            raise RecmemError(f"{name}{place or ''} = {array[tuple(place)]:g} {cause}.")
    return array.astype(np.int64)
