"""What a table's columns and codes mean: a value that can be printed, saved and given back."""

import json
import os
import tomllib
from dataclasses import dataclass, fields, replace

import pandas as pd

from recmem_bayes.base.errors import RecmemError, suggest
from recmem_bayes.base.files import PathLike, read_text, replacing
from recmem_bayes.base.result import Result, Section
from recmem_bayes.io.options import RIVALS, ReadOptions, flag

Value = str | int | tuple[str, ...]
_FIRST_LINE = "# How recmem reads these data. Give this file back with --meaning."
_LARGEST_FILE = 10**6
# Options that steer one run, and say nothing of the data.
_OF_THE_RUN = ("meaning", "save_meaning", "quiet")
_GLOSSES = {
    "id": "The column that names the person",
    "stimulus": "The column that says what was shown",
    "old": "Its codes for old items",
    "new": "Its codes for lures",
    "response": "The column of responses",
    "said_old": 'Its codes for "old"',
    "said_new": 'Its codes for "new"',
    "old_key": 'The column that holds the code for "old"',
    "correct": "The column of accuracy, from which the response follows",
    "rating": "The column of ratings",
    "confidence": "The column of confidence",
    "count": "The column of counts",
    "bias": "The column of bias levels",
    "condition": "The columns of conditions or groups",
    "keep": "The rows that are read",
    "missing": "The codes for no response",
    "ignore": "Columns that are set aside",
    "within": "Columns that vary within people",
    "lures": "How the lures' labels are meant",
    "scale": "The scale, from its lowest point to its highest",
    "scale_by": "The column whose groups have their own scales",
    "cuts": "Where the scale is cut",
    "surest": "The surest end of the scale",
    "unrated": "The response that has no confidence",
    "confidence_rows": "The rows that add confidence to a trial",
    "direction": "The way that responses run",
    "reverse": "The rows whose responses run the other way",
    "cumulative": "Whether counts are running totals",
    "item": "The column that names the item",
    "columns": "The headings",
    "count_columns": "The columns of counts",
    "old_columns": "The counts of old items",
    "new_columns": "The counts of lures",
    "task": "The task",
    "size": "The number of alternatives or faces",
    "size_column": "The column of the number of alternatives or faces",
    "find": "The item that was to be found",
    "position": "The column of the suspect's position",
    "judgment": "The column of remember/know judgments",
    "lure_bin": "The column of the lures' similarity",
    "stimulus_codes": "What the stimulus column's codes stand for",
    "response_codes": "What the responses' codes stand for",
    "trees": "The tree model",
    "sheet": "The table in the file",
    "encoding": "The file's encoding",
}


@dataclass(frozen=True, kw_only=True, repr=False)
class Meaning(Result, ReadOptions):
    """The options of `read` with nothing left to guess: each column by its heading, and each code.

    `data.meaning` is the one that gave the data. Pass it, or the file that `save` writes, as `meaning=`.
    """

    def where(self, **options: object) -> "Meaning":
        """This meaning with some options changed."""
        return replace(self, **options)  # type: ignore[arg-type]

    def options(self) -> dict[str, Value]:
        """The options that have a value."""
        names = [field.name for field in fields(self) if field.name not in _OF_THE_RUN]
        values = {name: getattr(self, name) for name in self.given(*names)}
        if isinstance(self.trees, os.PathLike):
            values["trees"] = os.fspath(self.trees)
        # A tree model that was given as a `Model` has no name to go by.
        return {name: value for name, value in values.items() if isinstance(value, str | int | tuple)}

    def to_frame(self) -> pd.DataFrame:
        rows = [
            (_GLOSSES.get(name, ""), flag(name), ", ".join(value) if isinstance(value, tuple) else str(value))
            for name, value in self.options().items()
        ]
        return pd.DataFrame(rows, columns=["meaning", "option", "value"])

    def sections(self) -> list[Section]:
        return [("How the data were read", self.to_frame())]

    def save(self, path: PathLike) -> None:
        """Write this meaning as a TOML file, which may be edited. It replaces no other kind of file."""
        if not os.fspath(path).lower().endswith(".toml"):
            raise RecmemError(f"Cannot write {path}: its name must end in .toml.")
        if os.path.isfile(path):
            try:
                _saved_options(path)
            except RecmemError as error:
                raise RecmemError(f"Cannot write {path}: that would replace another kind of file.") from error
        # JSON's strings, numbers and lists are also TOML's.
        lines = [
            f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in self.options().items()
        ]
        with replacing(path) as scratch:
            scratch.write_text("\n".join([_FIRST_LINE, *lines, ""]), encoding="utf-8")


def starting_meaning(options: dict[str, object]) -> Meaning:
    """What the user says of a file: these options, over those of the meaning that they may name."""
    _refuse_unknown("read", options)
    given = {name: value for name, value in options.items() if value is not None and str(value) != "()"}
    earlier = given.get("meaning")
    if earlier is not None and not isinstance(earlier, Meaning | str | os.PathLike):
        raise RecmemError(f"meaning takes `data.meaning` or a file's path, not a {type(earlier).__name__}.")
    saved = vars(earlier) if isinstance(earlier, Meaning) else _saved_options(earlier) if earlier else {}
    overruled = {name for rivals in RIVALS if given.keys() & rivals for name in rivals}
    merged = {name: value for name, value in saved.items() if name not in overruled} | given
    return Meaning().where(**{name: value for name, value in merged.items() if name not in _OF_THE_RUN})


def _saved_options(path: PathLike) -> dict[str, Value]:
    try:
        saved = tomllib.loads(read_text(os.path.expanduser(path), limit=_LARGEST_FILE))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise RecmemError(f"{path} is not a file of reading options: {error}.") from error
    saved = {name.replace("-", "_").lower(): value for name, value in saved.items()}
    _refuse_unknown(str(path), saved)
    return saved


def _refuse_unknown(where: str, options: dict[str, object]) -> None:
    known = [field.name for field in fields(ReadOptions)]
    if unknown := [name for name in options if name not in known]:
        raise RecmemError(f"{where} has no option {unknown[0]!r}. {suggest(unknown[0], known)}")
