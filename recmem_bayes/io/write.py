"""Writing a table in the format that a file's ending names."""

import io
import json
import math
import os
import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.files import PathLike, replacing
from recmem_bayes.base.result import Result, cell_text
from recmem_bayes.io.paper import write_latex, write_word
from recmem_bayes.io.spreadsheet import guard

_EXCEL_ROWS, _EXCEL_COLUMNS = 2**20 - 1, 2**14
_FOR_PAPERS = (".tex", ".docx")


def write(table: pd.DataFrame | Result, path: PathLike) -> None:
    """Write a DataFrame or a result, whole or not at all.

    The ending names the format. .csv, .tsv, .xlsx and .json keep every digit of a result's `to_frame()`, and
    .md rounds it. .tex and .docx get its short `paper_table()`, with symbols such as d′, σ and R.
    """
    check_writable(path)
    if not isinstance(table, pd.DataFrame | Result):
        raise RecmemError(f"write takes a result or a DataFrame, not a {type(table).__name__}.")
    ending = Path(path).suffix.lower()
    if isinstance(table, pd.DataFrame):
        frame = table
    else:
        frame = table.paper_table() if ending in _FOR_PAPERS else table.to_frame()
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index()
    with replacing(path) as scratch:
        _WRITERS[ending](frame, scratch)


def check_writable(
    path: PathLike, endings: Collection[str] | None = None, inputs: Iterable[PathLike] = ()
) -> None:
    """Raise the error that writing to `path` would, before the work that makes its content.

    Args:
        endings: The endings that may be written, such as ".html"; by default those of `write`.
        inputs: Files that must not be replaced.
    """
    endings = TABLE_ENDINGS if endings is None else endings
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    exists = os.path.exists(target)
    for is_wrong, cause in (
        (
            exists and any(os.path.exists(i) and os.path.samefile(i, target) for i in inputs),
            "that would replace an input",
        ),
        (Path(path).suffix.lower() not in endings, f"its name must end in one of {', '.join(endings)}"),
        (exists and not os.path.isfile(target), "it is a folder or a device, not a file"),
        (not os.path.isdir(folder), f"there is no folder {folder}"),
        (not os.access(folder, os.W_OK | os.X_OK), f"the folder {folder} is not writable"),
        (exists and not os.access(target, os.W_OK), "the file is read-only"),
    ):
        if is_wrong:
            raise RecmemError(f"Cannot write {path}: {cause}.")


def json_text(frame: pd.DataFrame) -> str:
    """The rows as one JSON array, a row on each line. Missing is null, and infinite is "inf" or "-inf"."""
    names = _headings(frame)
    if repeated := [name for name in names if names.count(name) > 1]:
        raise RecmemError(f"JSON cannot hold the two columns that are headed {repeated[0]!r}.")
    rows = (
        json.dumps(dict(zip(names, map(_plain, row), strict=True)), allow_nan=False) for row in _rows(frame)
    )
    return "[" + ",\n ".join(rows) + "]"


def _headings(frame: pd.DataFrame) -> list[str]:
    return [str(name) for name in frame.columns]


def _rows(frame: pd.DataFrame) -> Iterable[tuple[object, ...]]:
    return frame.itertuples(index=False, name=None)


def _plain(value: object) -> str | float | None:
    """A cell as None, a finite number or text."""
    if pd.isna(value) is True:
        return None
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, int | float) and math.isfinite(value) else str(value)


def _delimited(frame: pd.DataFrame, path: Path, separator: str) -> None:
    guarded = frame.copy()
    for at, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            cells = [guard(cell) if isinstance(cell, str) else cell for cell in frame.iloc[:, at].tolist()]
            guarded.isetitem(at, np.fromiter(cells, dtype=object))
    guarded.columns = [guard(name) for name in _headings(frame)]
    text = guarded.to_csv(index=False, sep=separator)
    # Excel takes a file for UTF-8 only if it has a byte-order mark.
    path.write_text(text, "utf-8" if text.isascii() else "utf-8-sig", newline="")


def _excel(frame: pd.DataFrame, path: Path) -> None:
    import xlsxwriter

    if len(frame) > _EXCEL_ROWS or frame.shape[1] > _EXCEL_COLUMNS:
        raise RecmemError(
            f"A sheet cannot hold {len(frame):,} rows of {frame.shape[1]:,} columns; write a .csv file."
        )
    with xlsxwriter.Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell) if cell[2] else 0)
        sheet.write_row(0, 0, _headings(frame), book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        for number, row in enumerate(_rows(frame), 1):
            sheet.write_row(number, 0, map(_plain, row))
    path.write_bytes(content.getvalue())


def _markdown(frame: pd.DataFrame, path: Path) -> None:
    def shown(cell: object) -> str:
        return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(cell_text(cell).split()))

    header, *rows = ([shown(cell) for cell in row] for row in (_headings(frame), *_rows(frame)))
    rule = ["--:" if pd.api.types.is_numeric_dtype(dtype) else ":--" for dtype in frame.dtypes]
    path.write_text("".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows)), "utf-8")


_WRITERS: dict[str, Callable[[pd.DataFrame, Path], object]] = {
    ".csv": lambda frame, path: _delimited(frame, path, ","),
    ".tsv": lambda frame, path: _delimited(frame, path, "\t"),
    ".xlsx": _excel,
    ".json": lambda frame, path: path.write_text(json_text(frame) + "\n", "utf-8"),
    ".md": _markdown,
    ".tex": write_latex,
    ".docx": write_word,
}
TABLE_ENDINGS = tuple(_WRITERS)
