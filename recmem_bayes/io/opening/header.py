"""Which of a file's first rows is its header, if any is."""

import statistics
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.io.cells import as_text
from recmem_bayes.io.options import COLUMN_ROLES, ReadOptions, advice, option
from recmem_bayes.io.table import as_numbers, listed, plain, several
from recmem_bayes.io.words import NEW_WORDS, OLD_WORDS, is_known

HEADER_WITHIN = 100
_ROC_TOOLBOX = ("id", "group", "condition", "stimulus", "rating", "count")


class Header(NamedTuple):
    """A table's headings, and how many rows of the file come before its data."""

    names: list[str]
    skipped: int
    notes: tuple[str, ...]


class _Row(NamedTuple):
    """A row, judged as a header.

    Attributes:
        like_data: How many of its cells are numbers, or come again in their column.
        known: How many of the others are headings that mean something here.
        named: How many of the others the user's options name.
    """

    filled: int
    like_data: int
    known: int
    named: int

    @property
    def is_data(self) -> bool:
        return 2 * self.like_data >= self.filled and not self.known


def find_header(
    source: str, unit: str, cells: Sequence[Sequence[object]], options: ReadOptions, also: Collection[str]
) -> Header:
    """The header among a file's first rows. `also` are further headings by which to know it."""
    rows = [[as_text(cell) for cell in row] for row in cells]
    judged = _judged(rows, {plain(name) for name in also}, {plain(n) for n in options.named(*COLUMN_ROLES)})
    at = _position(judged)
    titles = sum(row.filled > 0 for row in judged[:at])
    notes = (f"Left out {several(titles, unit)} above the table.",) * bool(titles)
    if options.columns:
        width = max(len(np.trim_zeros([bool(cell) for cell in row], "b")) for row in rows[at:])
        check_columns(source, options, width)
        if judged[at].is_data:
            return Header(list(options.columns), at, notes)
        return Header(list(options.columns), at + 1, (*notes, f"Replaced the headings {listed(rows[at])}."))
    # MPTinR's data often have no header, and their columns follow the model.
    if judged[at].is_data and judged[at].filled and options.trees is None:
        is_toolbox = len(rows[at]) == len(_ROC_TOOLBOX) and rows[at][3].lower() in (*OLD_WORDS, *NEW_WORDS)
        raise RecmemError(
            f"{source} has no header: {unit} {at + 1} holds data ({listed(rows[at])}). "
            f"Name its {len(rows[at])} columns in order with {option('columns')}"
            + (f"; for the ROC Toolbox's layout, say {advice(columns=_ROC_TOOLBOX)}." if is_toolbox else ".")
        )
    return Header(rows[at], at + 1, notes)


def check_columns(source: str, options: ReadOptions, width: int) -> None:
    """Refuse headings that are too few or too many for the table."""
    if len(options.columns) != width:
        raise RecmemError(
            f"{source} has {width} columns, but {option('columns')} names {len(options.columns)}."
        )


def _position(rows: Sequence[_Row]) -> int:
    """The row with the most known headings above the data, or else the first as full as the data's rows."""
    usual = max(statistics.multimode([row.filled for row in rows if row.filled] or [0]))
    full = [at for at, row in enumerate(rows) if row.filled >= min(usual, max(usual - 1, 2))]
    data = next((at for at in full if rows[at].is_data), len(rows))
    # Below a preamble with numbers, a header is a row of which no cell looks like data.
    later = [at for at in full if at > data and not rows[at].like_data and rows[at].filled >= usual]
    best = max([*range(data), *later], key=lambda at: rows[at].known + rows[at].named, default=None)
    if best is not None and rows[best].known + rows[best].named >= 2:
        return best
    above = [at for at in full if at < data]
    return max(above, key=lambda at: min(rows[at].filled, usual)) if above else (later or full)[0]


def _judged(rows: Sequence[Sequence[str]], also: Collection[str], named: Collection[str]) -> list[_Row]:
    holders = defaultdict(set)  # Copies of a row count once, since joined files repeat their header.
    for row in rows:
        copy = hash(tuple(row[1:] if not any(row[:1]) else row))
        for place in enumerate(row):
            holders[place].add(copy)
    texts = list({text for row in rows for text in row})
    numbers = dict(zip(texts, as_numbers(texts), strict=True))
    judged = []
    for row in rows:
        own = [numbers[text] for text in row if not np.isnan(numbers[text])]
        is_numbering = (
            len(own) >= 4 and np.isin(np.diff(own), (1, min(own) - max(own))).all() and np.ptp(own) > 0
        )
        words = [
            text
            for at, text in enumerate(row)
            if text and (len(holders[at, text]) == 1 if np.isnan(numbers[text]) else is_numbering)
        ]
        known = {text for text in words if is_known(text, also)}
        filled = sum(map(bool, row))
        judged.append(
            _Row(filled, filled - len(words), len(known), len(set(map(plain, {*words} - known)) & {*named}))
        )
    return judged
