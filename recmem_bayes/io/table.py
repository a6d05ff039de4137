"""A file's cells as text, each of which knows its place."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from recmem_bayes.base.arrays import Bools, Floats, Ints
from recmem_bayes.base.errors import RecmemError, suggest
from recmem_bayes.core.layout import MAX_COUNT
from recmem_bayes.io.cells import Cells, Stored, as_texts

BLANKS = ("", "na", "nan", "n/a", "#n/a", "<na>", "null", "none", "undefined", "[]", ".", "-", "?")
SUMMARIES = ("total", "totals", "grand total", "sum", "mean", "average")
LINE = "line"
_LISTED = 10
_SAMPLE_ROWS = 5000  # enough to see that a column is a measurement, such as a response time


@dataclass(frozen=True)
class Places:
    """Where each row of a table came from.

    Attributes:
        source: What messages call the table.
        unit: What they call a row: `LINE` in a file of separated values, else such as "row".
        lines: Each row's number in its file.
        files: For a table made of several files, each row's position in `names`.
    """

    source: str
    unit: str
    lines: Ints
    files: Ints | None = None
    names: tuple[str, ...] = ()

    def at(self, row: int) -> str:
        """A row's file and number, as a message begins."""
        source = self.source if self.files is None else self.names[self.files[row]]
        return f"{source}, {self.unit} {self.lines[row]}"

    def listing(self, rows: Bools) -> str:
        """The first few of these rows, for a note."""
        if self.files is None:
            return f"{self.unit} {listed(self.lines[rows])}"
        return self.at(int(rows.argmax())) + f" and {rows.sum() - 1:,} more" * int(rows.sum() > 1)

    def take(self, rows: Bools | Ints) -> Places:
        """The places of these rows."""
        return replace(self, lines=self.lines[rows], files=None if self.files is None else self.files[rows])


@dataclass(frozen=True)
class Coding:
    """What a format says of a column's values beyond their text.

    Attributes:
        order: The values in their order, as a factor's levels are.
        codes: The number that stands behind each label, as in SPSS.
    """

    order: tuple[str, ...] = ()
    codes: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Column:
    """Row `r` holds `values[codes[r]]`. Values are distinct, as first seen, so each is judged once."""

    name: str
    places: Places
    codes: Ints
    values: pd.Index
    coding: Coding = Coding()

    @cached_property
    def numbers(self) -> Floats:
        """Each value as a number, with a decimal point or comma, or its label's code, or else NaN."""
        numbers = as_numbers(self.values)
        if not self.coding.codes:
            return numbers
        return np.array([self.coding.codes.get(v, n) for v, n in zip(self.values, numbers, strict=True)])

    @cached_property
    def _folded(self) -> pd.Index:
        return pd.Index([value.casefold() for value in self.values], dtype=object)

    @property
    def title(self) -> str:
        """The file and the column, as a message begins."""
        return f"{self.places.source}, column {self.name!r}"

    def matches(self, codes: Iterable[str]) -> Bools:
        """Which values are among these codes, in any letter case; 1.0 matches 1."""
        wanted = [code.casefold() for code in codes]
        found, numbers = self._folded.isin(wanted), as_numbers(wanted)
        return found if np.isnan(numbers).all() else found | np.isin(self.numbers, numbers)

    def blanks(self, named: Collection[str] = ()) -> Bools:
        """Which values say nothing. One such as "None" is a label if it is `named`."""
        return self._folded.isin(BLANKS) & ~self.matches(named)

    def filled(self, named: Collection[str] = ()) -> Bools:
        """Which rows say something."""
        return ~self.blanks(named)[self.codes]

    def take(self, rows: Bools | Ints) -> Column:
        """These rows, with only the values that they hold."""
        if rows.dtype == bool and rows.all():
            return self
        codes, used = pd.factorize(self.codes[rows])
        return replace(self, places=self.places.take(rows), codes=codes, values=self.values[used])

    def labels(self) -> Column:
        """This column with each label spelled as first seen, whatever its letter case or decimals."""
        keys = np.where(np.isnan(self.numbers), self._folded, self.numbers.astype(object))
        merged, first = grouped(pd.factorize(np.asarray(keys, dtype=object))[0])
        if len(first) == len(self.values):
            return self
        return replace(self, codes=merged[self.codes], values=self.values[first])

    def ranks(self, by_number: bool) -> Ints:
        """Each value's place in the order that the file's format gives, or by number, or as first seen."""
        order = {value: at for at, value in enumerate(self.coding.order)}
        keys = np.array([order.get(value, len(order)) for value in self.values])
        if (by_number or self.coding.codes) and not np.isnan(self.numbers[self.values != ""]).any():
            keys = self.numbers
        return np.argsort(np.argsort(keys, kind="stable"))

    def refuse(self, bad: ArrayLike, cause: str) -> None:
        """Raise an error about the first row whose value is marked in `bad`, if any is."""
        if np.any(bad):
            self.refuse_rows(np.asarray(bad)[self.codes], cause)

    def refuse_rows(self, bad: Bools, cause: str) -> None:
        """Raise an error about the first of these rows, if there is any."""
        if bad.any():
            row = int(bad.argmax())
            value = self.values[self.codes[row]]
            shown = repr(value[:40]) if value else "the empty cell"
            raise RecmemError(f"{self.places.at(row)}, column {self.name!r}: {shown} {cause}")

    def counts(self) -> Ints:
        """Each row's value as a count."""
        numbers = self.numbers
        self.refuse(self.blanks(), "is a missing count. Write 0 where there were no such responses.")
        self.refuse(self.values.str.endswith("%"), "is a percentage; give counts, not proportions.")
        if not self.values.str.fullmatch(r"\d+[.,]000").all():
            self.refuse(
                self.values.str.fullmatch(r"[1-9]\d{0,2}([.,' ]\d{3})+"),
                "may have decimals or a mark between thousands; write counts as plain whole numbers.",
            )
        self.refuse(np.isnan(numbers), "is not a number, but this column holds counts.")
        self.refuse(numbers < 0, "is a negative count.")
        self.refuse(numbers > MAX_COUNT, f"is above the limit of {MAX_COUNT:,}.")
        self.refuse(numbers % 1 != 0, "is not a whole number; give counts, not proportions.")
        return numbers.astype(np.int64)[self.codes]


@dataclass(frozen=True)
class Table:
    """Columns of raw cells under their headings.

    Attributes:
        header_line: The header's number, or 0 where the headings are not a row of the file.
        notes: What opening the file left out or repaired.
        of_paths: The columns that hold parts of the files' paths: first the file's own name.
        lacking: For a column that some files lack, their positions in `places.names`.
    """

    places: Places
    cells: Mapping[str, Stored]
    codings: Mapping[str, Coding] = field(default_factory=dict)
    header_line: int = 0
    notes: tuple[str, ...] = ()
    of_paths: tuple[str, ...] = ()
    lacking: Mapping[str, Sequence[int]] = field(default_factory=dict)

    @classmethod
    def of(cls, places: Places, headings: Iterable[object], columns: Iterable[Cells], line: int = 0) -> Table:
        """These columns under the header in `line`. A repeated heading gains a space."""
        cells: dict[str, Stored] = {}
        guarded = places.unit == LINE
        for at, (heading, column) in enumerate(zip(as_texts(headings, guarded), columns, strict=False)):
            name = heading or f"column {at + 1}"
            while name in cells:
                name += " "
            cells[name] = Stored(column, guarded=guarded)
        return cls(places, cells, header_line=line)

    def __len__(self) -> int:
        return len(self.places.lines)

    @property
    def source(self) -> str:
        """What messages call the table."""
        return self.places.source

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            coding = self.codings.get(name, Coding())
            self._columns[name] = Column(name.strip(), self.places, *self.cells[name].texts, coding)
        return self._columns[name]

    @cached_property
    def _columns(self) -> dict[str, Column]:
        return {}

    def is_measure(self, name: str) -> bool:
        """Whether a long column has mostly distinct values, so that turning each into text would be slow."""
        return len(self) >= _SAMPLE_ROWS and not self.has_few(name, _SAMPLE_ROWS // 2)

    def has_few(self, name: str, most: int) -> bool:
        """Whether a column's first rows leave it possible that it holds at most this many values."""
        return self.cells[name].distinct(_SAMPLE_ROWS) <= most

    def blank_rows(self, name: str) -> Bools:
        """Which rows of a column are empty or missing. This is quick even for a measure."""
        cells = pd.Series(self.cells[name].raw())
        return (cells.isna() | cells.isin([*BLANKS, "NA", "NaN", "None", "N/A", "NULL"])).to_numpy()

    def take(self, rows: Bools | Ints) -> Table:
        """The rows at these positions, or where this mask is true."""
        if rows.dtype == bool and rows.all():
            return self
        at = np.flatnonzero(rows) if rows.dtype == bool else np.asarray(rows, dtype=np.int64)
        cells = {name: stored.take(at) for name, stored in self.cells.items()}
        return replace(self, cells=cells, places=self.places.take(at))

    def with_columns(self, columns: Mapping[str, Cells]) -> Table:
        """This table with further columns."""
        return replace(self, cells={**self.cells, **{name: Stored(cells) for name, cells in columns.items()}})

    def without(self, names: Collection[str]) -> Table:
        """This table less these columns."""
        return replace(self, cells={name: cells for name, cells in self.cells.items() if name not in names})

    def find(self, name: str) -> str:
        """The one heading that a user means by `name`."""
        found = [heading for heading in self.cells if heading.strip() == name.strip()]
        found = found or [heading for heading in self.cells if plain(heading) == plain(name)]
        if not found:
            raise RecmemError(f"{self.source} has no column {name!r}. {suggest(str(name), self.cells)}")
        if len(found) > 1:
            raise RecmemError(f"{self.source} has {len(found)} columns headed {name!r}; rename all but one.")
        return found[0]


def numbered_places(source: str, unit: str, rows: int, after: int = 0) -> Places:
    """The places of rows that follow one another, below the line `after`."""
    return Places(source, unit, np.arange(rows) + after + 1)


def as_numbers(texts: Iterable[str]) -> Floats:
    """Texts as numbers, with a decimal point or comma, or else NaN."""
    spelled = np.array([text.replace(",", ".").replace("−", "-") for text in texts], dtype=object)
    return np.asarray(pd.to_numeric(spelled, errors="coerce"), dtype=float)


def plain(heading: object) -> str:
    """A heading without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", str(heading).casefold())


def is_unnamed(heading: str) -> bool:
    """Whether a column has no heading of its own, as with the row numbers that R and pandas write."""
    return bool(re.fullmatch(r"(column |Unnamed: |\.\.\.)\d+", heading))


def grouped(*codes: Ints | Bools) -> tuple[Ints, Ints]:
    """A number for each row's combination of codes, as first seen, and each combination's first row."""
    group = np.zeros(len(codes[0]), dtype=np.int64)
    for code in codes:
        if group.max(initial=0) >= 2**31:  # The product must not overflow.
            group = pd.factorize(group)[0]
        group = group * (int(code.max(initial=0)) + 1) + code
    group = pd.factorize(group)[0]
    return group, np.flatnonzero(np.diff(np.maximum.accumulate(group), prepend=-1))


def combinations(*codes: Ints | Bools) -> int:
    """How many different combinations of these codes the rows have."""
    return len(grouped(*codes)[1])


def listed(values: Iterable[object]) -> str:
    """The first few values, for a message."""
    texts = [str(value).strip()[:60] for value in values]
    more = f" and {len(texts) - _LISTED:,} more" if len(texts) > _LISTED else ""
    return ", ".join(text if text.isprintable() and text else repr(text) for text in texts[:_LISTED]) + more


def several(count: int | np.integer, thing: str) -> str:
    """Such as "1 trial" or "1,200 trials"."""
    return f"{count:,} {thing}{'s' * int(count != 1)}"
