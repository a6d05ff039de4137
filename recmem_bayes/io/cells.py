"""A column's raw cells, which are turned into text once, and only if they are needed."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recmem_bayes.base.arrays import Ints
from recmem_bayes.io.spreadsheet import unguard

Cells: TypeAlias = NDArray[np.generic] | pd.api.extensions.ExtensionArray

# Marks that cannot be seen, other spaces, and the wide letters and digits of East Asian keyboards.
_AS_SEEN = {0x200B: None, 0xFEFF: None, 0xA0: 0x20, 0x3000: 0x20} | {
    0xFEE0 + at: at for at in range(0x21, 0x7F)
}


class Stored:
    """Some cells, or some rows of other stored cells.

    Args:
        guarded: Whether text may stand behind an apostrophe, as `write` puts it in a CSV file.
    """

    def __init__(self, source: Cells | Stored, rows: Ints | None = None, guarded: bool = False) -> None:
        self._source, self._rows, self._guarded = source, rows, guarded

    def __len__(self) -> int:
        return len(self._source if self._rows is None else self._rows)

    def take(self, rows: Ints) -> Stored:
        """The cells at these positions."""
        return Stored(self, rows, self._guarded)

    def raw(self, rows: Ints | slice = slice(None)) -> Cells:
        """The cells as the file's format gave them."""
        if isinstance(self._source, Stored):
            return self._source.raw(rows if self._rows is None else self._rows[rows])
        return self._source[rows]

    def distinct(self, first: int) -> int:
        """How many different cells there are among the `first`."""
        return len(_factorized(self.raw(slice(first)))[1])

    @cached_property
    def texts(self) -> tuple[Ints, pd.Index]:
        """Each cell's position among the distinct texts, and those as first seen."""
        # Most of a column shares the work with the whole. A few rows of it are quicker on their own.
        if isinstance(self._source, Stored) and 4 * len(self) > len(self._source):
            whole, values = self._source.texts
            codes, used = pd.factorize(whole[self._rows])
            return codes, values[used]
        codes, cells = _factorized(self.raw())
        merged, texts = pd.factorize(np.array(as_texts(cells, self._guarded), dtype=object))
        return merged[codes], pd.Index(texts, dtype=object)


def _factorized(cells: Cells) -> tuple[Ints, list[object]]:
    try:
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    except TypeError:  # Some cells are lists.
        codes, distinct = pd.factorize(np.array([as_text(cell) for cell in cells], dtype=object))
    return codes, distinct.tolist()


def as_text(cell: object) -> str:
    """A cell as it was typed, less what cannot be seen. A spreadsheet's 3.0 is 3."""
    if isinstance(cell, str):
        if not cell.isascii():
            cell = unicodedata.normalize("NFC", cell).translate(_AS_SEEN)
        return cell.strip()
    if isinstance(cell, float | np.floating) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, list) or (isinstance(cell, np.ndarray) and cell.ndim):
        return " ".join(map(as_text, cell))
    return "" if pd.isna(cell) is True else str(cell)


def as_texts(cells: Iterable[object], guarded: bool) -> list[str]:
    """Each cell as text."""
    texts = map(as_text, cells)
    return list(map(unguard, texts) if guarded else texts)
