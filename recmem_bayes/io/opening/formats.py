"""One file as a table, by its ending. A format's library loads when it is needed."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from recmem_bayes.base.errors import RecmemError, suggest
from recmem_bayes.base.files import DECOMPRESSORS
from recmem_bayes.io.opening.frames import frame_table
from recmem_bayes.io.opening.header import HEADER_WITHIN, find_header
from recmem_bayes.io.opening.mdt import mdt_table
from recmem_bayes.io.opening.objects import Frames, json_frames, matlab_frames, r_frames
from recmem_bayes.io.opening.text import Format, decoded, text_table
from recmem_bayes.io.options import COLUMN_ROLES, ReadOptions, advice
from recmem_bayes.io.table import Table, listed, numbered_places, plain
from recmem_bayes.io.words import is_known

# A file's tables by name. Each is made when called, so that one which is no table of data spoils no other.
Tables = dict[str, Callable[[], Table]]
JSON_ENDINGS = (".json", ".jsonl", ".ndjson")
_JSON_START = re.compile(r'\s*(\[\s*)*\{\s*"')


@dataclass(frozen=True)
class Opener:
    """Opens files under the user's options.

    Attributes:
        also: Further headings by which to know a header, such as a tree model's categories.
    """

    options: ReadOptions
    also: Collection[str] = ()
    _formats: list[Format] = field(default_factory=list)

    def table(self, path: Path) -> Table:
        """The table in a file."""
        if (ending := path.suffix.lower()) not in BINARY_FORMATS:
            return self._text(path)
        self.options.refuse(f"{path} is not a text file", "encoding")
        try:
            path.open("rb").close()
            tables = BINARY_FORMATS[ending](self, path)
        except (RecmemError, MemoryError):
            raise
        except Exception as error:  # On a damaged file, these libraries raise errors of any type.
            cause = (
                getattr(error, "strerror", None) or f"it is not a sound {ending} file ({str(error)[:200]})"
            )
            raise RecmemError(f"Cannot read {path}: {cause}.") from error
        return self._chosen(path, tables)

    def _text(self, path: Path) -> Table:
        text = decoded(path, self.options)
        if ending_of(path) in JSON_ENDINGS or _JSON_START.match(text):
            return self._chosen(path, self._objects(path, json_frames(path, text), "record"))
        self.options.refuse(f"{path} is a text file", "sheet")
        if ending_of(path) == ".mdt":
            return mdt_table(path, text, self.options)
        return text_table(path, text, self.options, self.also, self._formats)

    def _chosen(self, path: Path, makers: Tables) -> Table:
        """The table that the user names, or the only one, or the only one with known headings."""
        if not makers:
            raise RecmemError(f"{path} holds no table.")
        if (sheet := self.options.sheet) is not None:
            if str(sheet) not in makers:
                raise RecmemError(f"{path} has no table {sheet!r}. {suggest(str(sheet), makers)}")
            return makers[str(sheet)]()
        if len(makers) == 1:
            return next(iter(makers.values()))()
        also = {plain(name) for name in (*self.also, *self.options.named(*COLUMN_ROLES))}
        known = {}
        for name, make in makers.items():
            try:
                table = make()
            except RecmemError:
                continue
            if sum(is_known(heading, also) for heading in table.cells) >= 2:
                known[name] = table
        if len(known) != 1:
            raise RecmemError(
                f"{path} holds several tables: {listed(makers)}. "
                f"Name one, as in {advice(sheet=next(iter(known or makers)))}."
            )
        ((name, table),) = known.items()
        note = f"Read the table {name!r}, and left out {listed(other for other in makers if other != name)}."
        return replace(table, notes=(note, *table.notes))

    def _grid(self, source: str, rows: Sequence[Sequence[object]]) -> Table:
        """The table in rows of cells, among which is the header."""
        header = find_header(source, "row", rows[:HEADER_WITHIN], self.options, self.also)
        body = pd.DataFrame(rows[header.skipped :], columns=range(len(rows[0])), dtype=object).to_numpy()
        places = numbered_places(source, "row", len(body), header.skipped)
        return replace(Table.of(places, header.names, body.T, header.skipped), notes=header.notes)

    def _objects(self, path: Path, frames: Frames, unit: str = "row") -> Tables:
        def table(name: str, frame: pd.DataFrame) -> Table:
            source = f"{path}, object {name!r}" if len(frames) > 1 else str(path)
            if isinstance(frame.columns, pd.RangeIndex) and isinstance(frame.index, pd.RangeIndex):
                return self._grid(source, np.asarray(frame, dtype=object).tolist())
            return frame_table(source, frame, self.options, unit=unit)

        return {name: partial(table, name, frame) for name, frame in frames.items() if frame.size}

    def workbook(self, path: Path) -> Tables:
        """The sheets of an Excel or OpenDocument file."""
        from python_calamine import CalamineWorkbook

        with CalamineWorkbook.from_path(path) as book:
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in book.sheet_names
            }
        return {n: partial(self._grid, f"{path}, sheet {n!r}", rows) for n, rows in sheets.items() if rows}

    def spss(self, path: Path) -> Tables:
        """An SPSS file. Its labelled values answer to their labels and to their codes."""
        import pyreadstat

        frame, about = pyreadstat.read_sav(str(path))
        return {path.stem: partial(frame_table, str(path), frame, self.options, about.variable_value_labels)}

    def r(self, path: Path) -> Tables:
        """The tables among an R file's objects."""
        return self._objects(path, r_frames(path))

    def matlab(self, path: Path) -> Tables:
        """The tables among a Matlab file's variables."""
        return self._objects(path, matlab_frames(path))


BINARY_FORMATS: Mapping[str, Callable[[Opener, Path], Tables]] = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), Opener.workbook),
    **dict.fromkeys((".sav", ".zsav"), Opener.spss),
    **dict.fromkeys((".rds", ".rda", ".rdata"), Opener.r),
    ".mat": Opener.matlab,
}


def uncompressed(path: Path) -> Path:
    """A path without an ending such as .gz."""
    return path.with_suffix("") if path.suffix.lower() in DECOMPRESSORS else path


def ending_of(path: Path) -> str:
    """The ending that tells a file's format."""
    return uncompressed(path).suffix.lower()
