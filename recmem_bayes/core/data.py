"""Response counts for one person or many."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from recmem_bayes.base.arrays import Bools, Ints, frozen
from recmem_bayes.base.errors import RecmemError, suggest, whole_number
from recmem_bayes.base.result import Result, Section
from recmem_bayes.core.design import Design
from recmem_bayes.core.layout import (
    BINARY,
    NEW,
    OLD,
    SOURCE_RATINGS,
    TREES,
    Layout,
    Response,
    as_counts,
    numbered,
)
from recmem_bayes.core.long_form import long_form
from recmem_bayes.core.tasks import lineup, paired, ranking, remember_know, similarity, source
from recmem_bayes.core.trial_log import TrialLog

if TYPE_CHECKING:
    from recmem_bayes.core.catalog import ModelLike


@dataclass(frozen=True, eq=False, repr=False)
class Data(Result):
    """Counts with the axes (person, tree, category).

    Attributes:
        ids: Each person's id, as text.
        traits: Columns with one value per person, such as a group or an age.
        notes: What the reader of a file did that its user should know.
        log: The single trials behind the counts, where their items or covariates were kept.
        meaning: What the reader of a file took its columns to mean.
    """

    layout: Layout
    counts: Ints
    ids: tuple[str, ...] = ()
    traits: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    log: TrialLog | None = None
    meaning: Result | None = None

    def __post_init__(self) -> None:
        counts = as_counts("counts", self.counts)
        if counts.shape[1:] != self.layout.cells.shape or counts[:, ~self.layout.cells].any():
            raise RecmemError(f"Counts of shape {counts.shape} do not fit {self.layout}.")
        if not counts.any():
            raise RecmemError("The data hold no responses.")
        ids = tuple(map(str, self.ids)) or numbered(len(counts))
        for name, values in {"ids": ids, **self.traits}.items():
            if len(values) != len(counts):
                raise RecmemError(f"There are {len(counts)} people, but {len(values)} values of {name}.")
        if len(set(ids)) < len(ids):
            raise RecmemError(f"The id {Counter(ids).most_common(1)[0][0]!r} is given more than once.")
        if self.log is not None and not np.array_equal(self.log.tally(counts.shape), counts):
            raise RecmemError("The single trials do not add up to the counts.")
        object.__setattr__(self, "counts", frozen(counts))
        object.__setattr__(self, "ids", ids)

    @classmethod
    def binary(
        cls,
        hits: ArrayLike,
        misses: ArrayLike,
        false_alarms: ArrayLike,
        correct_rejections: ArrayLike,
        *,
        ids: Sequence[str] = (),
    ) -> Data:
        """Yes/no counts, each of shape (levels,) or (people, levels)."""
        cells = _stacked(
            {
                "misses": misses,
                "hits": hits,
                "correct_rejections": correct_rejections,
                "false_alarms": false_alarms,
            }
        )
        counts = cells.transpose(0, 2, 1).reshape(len(cells), 2 * cells.shape[2], 2)
        return cls(Layout.roc(2, numbered(cells.shape[2])), counts, tuple(ids))

    @classmethod
    def ratings(
        cls,
        signal: ArrayLike | Mapping[str, ArrayLike],
        noise: ArrayLike | Mapping[str, ArrayLike],
        *,
        ids: Sequence[str] = (),
    ) -> Data:
        """Rating counts from surest "new" to surest "old", each (categories,) or (people, categories).

        `signal` may name several classes of old items that share the lures. `noise` may name several
        classes of lure; strengths are measured from the first.
        """
        old, new = _classes(signal), _classes(noise)
        named = {f"signal {name}".strip(): values for name, values in old.items()}
        counts = _stacked(named | {f"noise {name}".strip(): values for name, values in new.items()})
        return cls(Layout.roc(counts.shape[2], ("",), {"": list(old)}, {"": list(new)}), counts, tuple(ids))

    @classmethod
    def trees(cls, model: ModelLike, counts: ArrayLike, *, ids: Sequence[str] = ()) -> Data:
        """Counts of a tree model's categories, in their order: (categories,) or (people, categories)."""
        from recmem_bayes.core.catalog import tree_layout  # Other data need no SymPy.

        layout, rows = tree_layout(model), np.atleast_2d(as_counts("counts", counts))
        if rows.shape[1:] != (layout.cells.sum(),):
            raise RecmemError(f"The model has {layout}, but the counts have the shape {rows.shape}.")
        return cls.of_cells(layout, rows, ids=ids)

    @classmethod
    def of_cells(cls, layout: Layout, cells: Ints, *, ids: Sequence[str] = ()) -> Data:
        """Counts with the axes (person, cell), running through each tree's categories in turn."""
        padded = np.zeros((len(cells), *layout.cells.shape), dtype=np.int64)
        padded[:, layout.cells] = cells
        return cls(layout, padded, tuple(ids))

    @classmethod
    def ranking(
        cls, counts: ArrayLike, size: int | None = None, *, find: str = OLD, ids: Sequence[str] = ()
    ) -> Data:
        """How often the one old item got rank 1, 2, …: (ranks,) or (people, ranks).

        Args:
            size: The number of alternatives, if the last count holds all the remaining ranks. With
                `size=4`, two counts are right and wrong choices, and three tell a second choice too.
            find: "new" if the task is to find the one new item among old ones.
        """
        rows = _stacked({"counts": counts})
        if size is not None and rows.shape[2] > whole_number("size", size, 2):
            raise RecmemError(f"There are {rows.shape[2]} counts, but only {size} ranks.")
        return cls(
            ranking.layout(rows.shape[2] if size is None else size, rows.shape[2] - 1, find), rows, tuple(ids)
        )

    @classmethod
    def forced_choice(
        cls,
        correct: ArrayLike,
        incorrect: ArrayLike,
        size: int = 2,
        *,
        find: str = OLD,
        ids: Sequence[str] = (),
    ) -> Data:
        """Right and wrong choices among `size` alternatives: a number each, or one for each person."""
        counts = _stacked({"correct": np.ravel(correct), "incorrect": np.ravel(incorrect)})
        return cls.ranking(counts[0].T, size, find=find, ids=ids)

    @classmethod
    def paired(cls, first: ArrayLike, second: ArrayLike, *, ids: Sequence[str] = ()) -> Data:
        """Two alternatives with confidence, where the old item came `first` (or left) and `second`.

        Both run from surest "first" to surest "second", as (categories,) or (people, categories).
        """
        counts = _stacked({"first": first, "second": second})
        return cls(paired.layout(counts.shape[2]), counts, tuple(ids))

    @classmethod
    def lineups(
        cls,
        size: int,
        present: Mapping[str, ArrayLike],
        absent: Mapping[str, ArrayLike],
        *,
        confidence: Sequence[str] = (),
        sequential: bool = False,
        position: int = 0,
        ids: Sequence[str] = (),
    ) -> Data:
        """Lineups of `size` faces with the culprit `present` and `absent`. A showup has size 1.

        Each gives the counts of "suspect" and "filler" from the lowest confidence up, and of "reject".
        `absent` has "suspect" only where an innocent suspect was designated.

        Args:
            confidence: The labels of the levels of confidence; by default 1, 2, ….
            sequential: Whether faces came one at a time, and `position` the suspect's place if it is known.
        """
        return cls.of_cells(*lineup.counted(size, present, absent, confidence, sequential, position), ids=ids)

    @classmethod
    def remember_know(
        cls, old: Mapping[str, ArrayLike], new: Mapping[str, ArrayLike], *, ids: Sequence[str] = ()
    ) -> Data:
        """The responses "new", "know" and "remember" to `old` and to `new` items.

        Each is a count, or a list of counts from the lowest rating up, or those in a row for each person.
        """
        return cls.of_cells(*remember_know.counted(old, new), ids=ids)

    @classmethod
    def source(cls, a: ArrayLike, b: ArrayLike, new: ArrayLike, *, ids: Sequence[str] = ()) -> Data:
        """The responses "A", "B" and "new" to items from source `a`, from source `b`, and to `new` ones."""
        return cls(source.layout(), _stacked({"a": a, "b": b, "new": new}), tuple(ids))

    @classmethod
    def source_ratings(cls, a: ArrayLike, b: ArrayLike, *, ids: Sequence[str] = ()) -> Data:
        """Ratings from surest "B" to surest "A" of items from source `a` and `b`, or from surest "rearranged"
        to surest "intact" of intact (`a`) and rearranged (`b`) pairs. Results call `a` old and `b` new."""
        counts = _stacked({"a": a, "b": b})
        return cls(Layout.roc(counts.shape[2], task=SOURCE_RATINGS), counts, tuple(ids))

    @classmethod
    def similarity(
        cls,
        old: ArrayLike,
        new: ArrayLike,
        lures: ArrayLike | Mapping[str, ArrayLike],
        *,
        ids: Sequence[str] = (),
    ) -> Data:
        """The mnemonic similarity task: the responses "old", "new" and "similar" to each kind of item.

        `lures` may name several bins of similarity.
        """
        bins = _classes(lures)
        named = {"old": old, "new": new} | {f"lures {name}".strip(): values for name, values in bins.items()}
        return cls(similarity.layout(list(bins)), _stacked(named), tuple(ids))

    @classmethod
    def joint(cls, *tasks: Data) -> Data:
        """Several tasks that the same people did, to be fitted with one set of memory parameters.

        People are matched by their ids. Someone who lacks a task has no trials in it.
        """
        layout = Layout.joined(check_data(data).layout for data in tasks)
        places = {
            person: at for at, person in enumerate(dict.fromkeys(i for data in tasks for i in data.ids))
        }
        counts = np.zeros((len(places), *layout.cells.shape), dtype=np.int64)
        traits: dict[str, dict[str, str]] = {}
        first = 0
        for data in tasks:
            trees, width = data.layout.cells.shape
            counts[[places[person] for person in data.ids], first : first + trees, :width] = data.counts
            first += trees
            for name, values in data.traits.items():
                known = traits.setdefault(name, {})
                for person, value in zip(data.ids, values, strict=True):
                    if value and known.setdefault(person, value) != value:
                        raise RecmemError(
                            f"Person {person} has two values of {name!r}: {known[person]}, {value}."
                        )
        columns = {name: tuple(known.get(person, "") for person in places) for name, known in traits.items()}
        return cls(layout, counts, tuple(places), columns)

    @classmethod
    def conditions(cls, data: Mapping[str, Data], *, shared_lures: bool = False) -> Data:
        """Data for each condition, such as `{"short": …, "long": …}`. People are matched by their ids.

        Args:
            shared_lures: Whether the lures' parameters and the criteria are the same in all conditions, as
                where strong and weak items are ranked among the same lures.
        """
        return cls.joint(
            *(
                replace(check_data(each), layout=each.layout.in_condition(name, own_block=not shared_lures))
                for name, each in data.items()
            )
        )

    def of_task(self, task: str) -> Data:
        """One task of joint data."""
        if task not in self.layout.tasks:
            raise RecmemError(f"The data have no task {task!r}. {suggest(task, self.layout.tasks)}")
        trees = [at for at, tree in enumerate(self.layout.trees) if tree.task == task]
        layout = Layout(tuple(self.layout.trees[at] for at in trees))
        return Data(layout, self.counts[:, trees, : layout.width], self.ids, self.traits)

    def without_confidence(self) -> Data:
        """Lineups or remember/know judgments with each answer's levels of confidence added up."""
        if not all(tree.responses for tree in self.layout.trees):
            raise RecmemError(
                f"These data ({self.layout}) have no answers with separate levels of confidence."
            )
        trees, cells = [], []
        for at, tree in enumerate(self.layout.trees):
            given = np.array([response.answer for response in tree.responses])
            answers = tuple(dict.fromkeys(given.tolist()))
            trees.append(replace(tree, categories=answers, responses=tuple(map(Response, answers))))
            cells += [self.counts[:, at, np.flatnonzero(given == answer)].sum(axis=1) for answer in answers]
        return replace(
            Data.of_cells(Layout(tuple(trees)), np.column_stack(cells), ids=self.ids), traits=self.traits
        )

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def trials(self) -> Ints:
        """Trials with the axes (person, tree)."""
        return self.counts.sum(axis=2)

    def designs(self) -> dict[Design, Ints]:
        """Each design in the data, with the positions of its people. People with no trials have none."""
        rows, which = np.unique(self.trials, axis=0, return_inverse=True)
        people = np.split(np.argsort(which, kind="stable"), np.cumsum(np.bincount(which))[:-1])
        return {
            Design(self.layout, tuple(row)): at for row, at in zip(rows, people, strict=True) if row.any()
        }

    @property
    def design(self) -> Design:
        """The design that all people share."""
        designs = self.designs()
        if len(designs) > 1:
            raise RecmemError(f"These people have {len(designs)} different designs; see `data.designs()`.")
        return next(iter(designs))

    def take(self, positions: ArrayLike) -> Data:
        """The people at these positions, or where this mask is true."""
        try:
            rows = np.atleast_1d(np.arange(len(self))[np.asarray(positions)])
        except IndexError as error:
            raise RecmemError(
                f"take needs positions from 0 to {len(self) - 1}, or a mask: {error}"
            ) from error
        traits = {name: tuple(values[row] for row in rows) for name, values in self.traits.items()}
        log = self.log and self.log.of_people(rows)
        return Data(self.layout, self.counts[rows], tuple(self.ids[row] for row in rows), traits, log=log)

    def person(self, person_id: str) -> Data:
        """The person with this id."""
        if str(person_id) not in self.ids:
            raise RecmemError(f"Nobody has the id {person_id!r}. {suggest(str(person_id), self.ids[:20])}")
        return self.take(self.ids.index(str(person_id)))

    def trait(self, name: str) -> tuple[str, ...]:
        """Each person's value of a trait."""
        if name not in self.traits:
            hint = suggest(name, self.traits) if self.traits else "Name its column when you read the file."
            raise RecmemError(f"The data have no group or trait called {name!r}. {hint}")
        return self.traits[name]

    def pooled(self, by: str | None = None) -> Data:
        """The summed counts, as one data set. With `by`, each group of that trait becomes a condition."""
        if by is None:
            return Data(self.layout, self.counts.sum(axis=0, keepdims=True), ("pooled",))
        values = self.trait(by)
        groups = list(dict.fromkeys(values))
        if "" in groups:
            raise RecmemError(f"Person {self.ids[values.index('')]} has no value of {by!r}.")
        layout = Layout.joined(self.layout.in_condition(group) for group in groups)
        counts = np.concatenate([self.counts[np.array(values) == group].sum(axis=0) for group in groups])
        return Data(layout, counts[None], ("pooled",))

    def unusable(self) -> dict[int, str]:
        """The positions of people whose responses say nothing about memory, each with the reason."""
        reasons = {"no responses": ~self.trials.any(axis=1)}
        if self.layout.is_roc:
            reasons["no old items"] = ~self.trials[:, self.layout.of(OLD)].any(axis=1)
            reasons["no lures"] = ~self.trials[:, self.layout.of(NEW)].any(axis=1)
        return {int(row): why for why, mask in reversed(reasons.items()) for row in np.flatnonzero(mask)}

    def single_response(self) -> Bools:
        """Which people gave the same response on every trial."""
        return (self.counts.any(axis=1).sum(axis=1) == 1) & (self.layout.is_roc)

    def describe(self) -> str:
        """People, trials and design, in one line."""
        people = "1 data set" if len(self) == 1 else f"{len(self):,} people"
        return f"{people}, {self.counts.sum():,} trials, {self.layout}"

    def to_frame(self) -> pd.DataFrame:
        """The counts in the long layout that `read` opens: a row per person and cell."""
        return long_form(self.layout, self.counts, self.ids, self.traits)

    def sections(self) -> list[Section]:
        totals = pd.DataFrame(self.counts.sum(axis=0), columns=numbered(self.layout.width))
        if self.layout.task == BINARY:
            totals.columns = ['said "new"', 'said "old"']
        elif not self.layout.is_roc and self.layout.task != TREES:
            by_label = (
                dict(zip(tree.categories, row.tolist(), strict=False))
                for tree, row in zip(self.layout.trees, self.counts.sum(axis=0), strict=True)
            )
            totals = pd.DataFrame(by_label).astype("Int64")
        totals.insert(0, "trials", [tree.label for tree in self.layout.trees])
        return [(self.describe(), totals)]


def check_data(data: object) -> Data:
    """`data`, if it is a `Data`."""
    if not isinstance(data, Data):
        raise RecmemError(
            f"Expected Data, not a {type(data).__name__}. Get it from `read`, or `Data.binary`."
        )
    return data


def _classes(counts: ArrayLike | Mapping[str, ArrayLike]) -> Mapping[str, ArrayLike]:
    """Counts for each named class of items. Plain counts are one class without a name."""
    return (
        {str(name): values for name, values in counts.items()}
        if isinstance(counts, Mapping)
        else {"": counts}
    )


def _stacked(named: Mapping[str, ArrayLike]) -> Ints:
    """Arrays of one shape, (n,) or (people, n), as one with the axes (person, array, n)."""
    arrays = {name: np.atleast_2d(as_counts(name, values)) for name, values in named.items()}
    if len({array.shape for array in arrays.values()}) > 1 or any(a.ndim > 2 for a in arrays.values()):
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise RecmemError(f"The counts need one shape, with a row per person, but have: {shapes}.")
    return np.stack(list(arrays.values()), axis=1)
