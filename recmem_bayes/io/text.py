"""Text files, plain or compressed, as tables."""

import csv
import io
import itertools
import re
from collections.abc import Collection
from pathlib import Path

import clevercsv
import pandas as pd

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.files import NotTextError, read_text
from recmem_bayes.io.headings import HEADER_WITHIN, header_position
from recmem_bayes.io.options import ReadOptions, option
from recmem_bayes.io.table import LINE, Table

_SAMPLE_CHARACTERS = 500_000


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


def text_table(path: Path, options: ReadOptions, headings: Collection[str]) -> Table:
    """The table in a file of values between commas, semicolons, tabs, bars or spaces."""
    text = decoded(path, options)
    lines = list(itertools.islice(io.StringIO(text[:_SAMPLE_CHARACTERS], newline=""), HEADER_WITHIN))
    try:
        dialect = clevercsv.Detector().detect("".join(lines), delimiters=list(",;\t| "))
        separator = (dialect and dialect.delimiter) or " "
        spaced = (" ".join(line.split()) if separator == " " else line for line in lines)
        rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True), []) for line in spaced]
        at = header_position(rows, options, headings)
        header, below = rows[at], [row for row in rows[at + 1 :] if any(row)]
        # R writes no heading above its row names.
        if below and all(len(row) == len(header) + 1 and row[-1].strip() for row in below):
            header = ["", *header]
        # A stand-in for each line down to the header keeps the parser's line numbers true.
        stand_in = separator.join("x" * max(map(len, [header, *below]))) + "\n"
        content = (stand_in * (at + 1) + text[sum(map(len, lines[: at + 1])) :]).encode()
        del text
        body = pd.read_csv(
            io.BytesIO(content),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        ).iloc[at + 1 :]
    except (pd.errors.ParserError, pd.errors.EmptyDataError, csv.Error, clevercsv.Error) as error:
        if long := re.search(r"in line (\d+), saw", str(error)):
            raise _too_long(path, int(long[1])) from error
        if quote := re.search(r"inside string starting at row (\d+)", str(error)):
            raise RecmemError(
                f"{path}, line {int(quote[1]) + 1}: a quotation mark is never closed."
            ) from error
        raise RecmemError(f"{path} is not a table: {error}") from error
    for column in body.columns[len(header) :]:
        if (filled := body[column].str.strip().fillna("") != "").any():
            raise _too_long(path, filled.idxmax() + 1)
    return Table.of(str(path), LINE, header, body, at + 1)


def _too_long(path: Path, line: int) -> RecmemError:
    return RecmemError(f"{path}, line {line}: there are more values than the header has columns.")
