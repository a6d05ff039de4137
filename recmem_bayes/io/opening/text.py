"""Text files of separated values, plain or compressed."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import clevercsv
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.files import NotTextError, read_text
from recmem_bayes.io.opening.header import HEADER_WITHIN, Header, find_header
from recmem_bayes.io.options import ReadOptions, option
from recmem_bayes.io.table import LINE, Places, Table, listed

_SAMPLE_CHARACTERS = 500_000
_SMALL_FILE = 300_000  # characters, below which pandas takes longer to start than `csv` to finish
_ALL_BUT_QUOTES_AND_ENDS = bytes(set(range(256)) - set(b'"\r\n'))


@dataclass(frozen=True)
class Format:
    """How a file is laid out. It holds for every file that has the same `header_text` on the same line."""

    separator: str
    header: Header
    header_text: str


class _Lines(NamedTuple):
    """Lines less any stray quotation mark.

    Attributes:
        starts: The lines on which rows start.
        strays: Those that had a stray mark.
        is_open: Whether the last cell's quotation mark is never closed.
    """

    lines: list[str]
    starts: list[int]
    strays: list[int]
    is_open: bool


class _TooLong(Exception):
    """The row at this position has more values than the header."""


def decoded(path: Path, options: ReadOptions) -> str:
    """A file's text."""
    try:
        text = read_text(path, options.encoding)
    except NotTextError as error:
        raise RecmemError(
            f"{error} Check the file's ending, or name its encoding with {option('encoding')}."
        ) from error
    if not text or text.isspace():
        raise RecmemError(f"{path} is empty.")
    return text


def text_table(
    path: Path, text: str, options: ReadOptions, also: Collection[str], seen: list[Format]
) -> Table:
    """The table in a file of values between commas, semicolons, tabs, bars or spaces.

    Args:
        also: Further headings by which to know the header.
        seen: The formats of files opened before. Working one out takes longer than reading a small file.
    """
    lines = list(itertools.islice(io.StringIO(text[:_SAMPLE_CHARACTERS], newline=""), HEADER_WITHIN))
    try:
        form = next(
            (f for f in seen if lines[f.header.skipped - 1 : f.header.skipped] == [f.header_text]), None
        )
        if form is None:
            seen.append(form := _format(path, lines, _separator(lines, seen), options, also))
        return _table(path, text[sum(map(len, lines[: form.header.skipped])) :], form)
    except (pd.errors.ParserError, csv.Error, clevercsv.Error) as error:
        raise RecmemError(f"{path} is not a table: {error}") from error


def _separator(lines: list[str], seen: list[Format]) -> str:
    """The separator of the file before, if it gives most rows one length; or else the detected one."""
    if seen and (separator := seen[-1].separator) != " ":
        width, rows = Counter(len(_cells(line, separator)) for line in lines).most_common(1)[0]
        if width > 1 and rows > 0.9 * len(lines):
            return separator
    dialect = clevercsv.Detector().detect("".join(lines), delimiters=list(",;\t| "))
    return (dialect and dialect.delimiter) or " "


def _format(
    path: Path, lines: list[str], separator: str, options: ReadOptions, also: Collection[str]
) -> Format:
    # A row may take several lines. It then stands for the first, and the others are empty.
    rows: list[list[str]] = [[] for _ in lines]
    mended = _mended(lines, separator, len(_cells(lines[0], separator)))
    starts = [*mended.starts, len(lines)]
    for start, end in itertools.pairwise(starts):
        rows[start] = _cells("".join(mended.lines[start:end]), separator)
    header = find_header(str(path), LINE, rows, options, also)
    header = header._replace(skipped=min(at for at in starts if at >= header.skipped))
    below = [row for row in rows[header.skipped :] if any(row)]
    # R writes no heading above its row names.
    if (
        below
        and not options.columns
        and all(len(row) == len(header.names) + 1 and row[-1].strip() for row in below)
    ):
        header = header._replace(names=["", *header.names])
    return Format(separator, header, lines[header.skipped - 1] if header.skipped else "")


def _cells(line: str, separator: str, quoting: bool = True) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    if not quoting:
        return line.rstrip("\r\n").split(separator)
    return next(csv.reader(io.StringIO(line, newline=""), delimiter=separator, skipinitialspace=True), [])


def _table(path: Path, body: str, form: Format) -> Table:
    names, skipped, notes = form.header
    starts = None
    if '"' in body and _may_span_lines(body):
        mended = _mended(list(io.StringIO(body, newline="")), form.separator, len(names))
        _refuse_swallowed(path, mended, form)
        if mended.strays:
            notes += (
                f"Dropped a stray quotation mark in line {listed(np.add(mended.strays, skipped + 1))}.",
            )
        body, starts = "".join(mended.lines), mended.starts
    try:
        parse = _parsed_by_csv if len(body) < _SMALL_FILE and form.separator != " " else _parsed_by_pandas
        columns = parse(body, form.separator, len(names))
    except _TooLong as error:
        line = skipped + 1 + (starts[error.args[0]] if starts else error.args[0])
        raise RecmemError(
            f"{path}, line {line}: there are more values than the header has columns."
        ) from None
    numbers = np.arange(columns.shape[1]) if starts is None else np.array(starts, dtype=np.int64)
    if len(numbers) != columns.shape[1]:
        raise RecmemError(f"{path}: its quotation marks do not pair up, so its rows cannot be told apart.")
    table = Table.of(Places(str(path), LINE, numbers + skipped + 1), names, columns, skipped)
    return replace(table, notes=notes)


def _parsed_by_csv(body: str, separator: str, width: int) -> NDArray[np.object_]:
    """The cells as (column, row)."""
    rows = list(csv.reader(io.StringIO(body, newline=""), delimiter=separator, skipinitialspace=True))
    for at, row in enumerate(rows):
        if len(row) != width:
            if "".join(row[width:]).strip():
                raise _TooLong(at)
            rows[at] = (row + [""] * width)[:width]
    return np.array(rows, dtype=object).reshape(len(rows), width).T


def _parsed_by_pandas(body: str, separator: str, width: int) -> NDArray[np.object_]:
    """The cells as (column, row). A wide first line makes room for separators at the ends of rows."""
    sample = itertools.islice(io.StringIO(body[:_SAMPLE_CHARACTERS], newline=""), HEADER_WITHIN)
    widest = max([width, *(len(_cells(line, separator)) for line in sample)])
    try:
        frame = pd.read_csv(
            io.BytesIO((separator.join("x" * widest) + "\n" + body).encode(errors="replace")),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError as error:
        if long := re.search(r"in line (\d+), saw", str(error)):
            raise _TooLong(int(long[1]) - 2) from error
        raise
    columns = frame.to_numpy()[1:].T
    for column in columns[width:]:
        if filled := [cell for cell in pd.unique(column) if isinstance(cell, str) and cell.strip()]:
            raise _TooLong(int((column == filled[0]).argmax()))
    return columns[:width]


def _may_span_lines(text: str) -> bool:
    """Whether some line has an odd number of quotation marks."""
    signs = np.frombuffer(text.encode(errors="replace").translate(None, _ALL_BUT_QUOTES_AND_ENDS), np.uint8)
    is_open = np.logical_xor.accumulate(signs == ord('"'))
    return bool(is_open[-1] or is_open[signs != ord('"')].any())


def _mended(lines: list[str], separator: str, width: int) -> _Lines:
    """The lines less any stray quotation mark.

    A mark that opens a cell and is not closed on its line either starts a cell of several lines, or was
    typed by accident and would swallow the rows that follow. It is stray if its line, and the next, are
    whole rows without it.
    """

    def is_row(line: str) -> bool:
        return len(_cells(line, separator, quoting=False)) >= width > 1

    mended, starts, strays, is_open = list(lines), [], [], False
    unclosed = re.compile(rf'((?:^|{re.escape(separator)}) *)"((?:[^"]|"")*)$')
    for at, line in enumerate(lines):
        if not is_open:
            starts.append(at)
        if line.count('"') % 2 == 0:
            continue
        if is_open or not unclosed.search(line):
            is_open = False
        elif is_row(line) and all(is_row(after) for after in lines[at + 1 : at + 2] if after.strip()):
            mended[at] = unclosed.sub(r"\1\2", line)
            strays.append(at)
        else:
            is_open = True
    return _Lines(mended, starts, strays, is_open)


def _refuse_swallowed(path: Path, mended: _Lines, form: Format) -> None:
    """Refuse a cell that never ends, or most of whose lines look like rows."""
    for start, end in itertools.pairwise([*mended.starts, len(mended.lines)]):
        inner = mended.lines[start + 1 : end]
        rows = sum(
            len(_cells(line, form.separator, quoting=False)) == len(form.header.names) for line in inner
        )
        if (rows > 1 and 2 * rows > len(inner)) or (mended.is_open and end == len(mended.lines)):
            line = start + form.header.skipped + 1
            raise RecmemError(f"{path}, line {line}: a quotation mark is not closed in its row. Remove it.")
