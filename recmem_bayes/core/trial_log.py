"""The single trials behind a table of counts."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from recmem_bayes.base.arrays import Bools, Ints


@dataclass(frozen=True, eq=False)
class TrialLog:
    """Arrays with one entry for each counted trial.

    Attributes:
        person: The trial's row of `Data.counts`; `tree` and `category` are its other two places there.
        columns: The file's other columns by their headings, as text; "" is a missing value.
        item: Which of the `columns` names the items, if one does.
    """

    person: Ints
    tree: Ints
    category: Ints
    columns: Mapping[str, NDArray[np.generic]] = field(default_factory=dict)
    item: str | None = None

    def tally(self, shape: tuple[int, ...]) -> Ints:
        """The counts, with the axes (person, tree, category)."""
        cells = np.ravel_multi_index((self.person, self.tree, self.category), shape)
        return np.bincount(cells, minlength=int(np.prod(shape))).reshape(shape)

    def of_people(self, rows: Ints) -> TrialLog:
        """The trials of these people, who are numbered anew in the order given."""
        places = np.full(max(self.person.max(initial=0), rows.max(initial=0)) + 1, -1)
        places[rows] = np.arange(len(rows))
        kept = places[self.person] >= 0
        return replace(
            self,
            person=places[self.person[kept]],
            tree=self.tree[kept],
            category=self.category[kept],
            columns=_Rows(self.columns, kept),
        )


class _Rows(Mapping[str, NDArray[np.generic]]):
    """Some rows of each column. A column is only made when it is asked for."""

    def __init__(self, columns: Mapping[str, NDArray[np.generic]], kept: Bools) -> None:
        self._columns, self._rows = columns, np.flatnonzero(kept)

    def __getitem__(self, name: str) -> NDArray[np.generic]:
        return self._columns[name][self._rows]

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)
