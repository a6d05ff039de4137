"""Whatever `read` is given as one table: a DataFrame, a file, a folder, a pattern or a list."""

import glob
import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.files import PathLike
from recmem_bayes.io.cells import Stored
from recmem_bayes.io.opening.formats import BINARY_FORMATS, JSON_ENDINGS, Opener, ending_of, uncompressed
from recmem_bayes.io.opening.frames import frame_table
from recmem_bayes.io.options import ReadOptions
from recmem_bayes.io.table import LINE, Coding, Places, Table, listed, plain, several

Source: TypeAlias = PathLike | pd.DataFrame | Iterable[PathLike]
MAX_FILES = 50_000
# In a folder, these endings mark data. Where a program saved one file in two forms, the earlier is read.
_DATA_ENDINGS = (".csv", ".tsv", *BINARY_FORMATS)
# These may as well be notes or settings, so they mark data only where they are the commonest.
_PERHAPS_DATA = (*JSON_ENDINGS, ".txt", ".dat", ".mdt")
_NO_DATA = re.compile(r"(?i)[.~].*|(readme|licen[cs]e|changes|codebook)\b.*")
_BIDS_TRIALS = re.compile(r"sub-.*_(events|beh)\.tsv(\.gz)?")
_BIDS_ENTITY = re.compile(r"(?:^|[/_])(sub|ses|task|run)-([A-Za-z0-9]+)(?=[/_.]|$)")


def open_table(source: Source, options: ReadOptions, also: Collection[str] = ()) -> Table:
    """The table in `source`. `also` are further headings by which to know a header."""
    if isinstance(source, pd.DataFrame):
        options.refuse("the data are a DataFrame", "sheet", "encoding")
        return frame_table("The DataFrame", source, options)
    opener = Opener(options, also)
    entries = _entries(source)
    paths, notes = data_files(entries)
    if paths == entries and len(paths) == 1:
        return opener.table(paths[0])
    title = str(entries[0]) if len(entries) == 1 else f"{paths[0]} and the other files"
    return _joined(title, paths, [opener.table(path) for path in paths], notes)


def data_files(entries: Sequence[Path]) -> tuple[list[Path], list[str]]:
    """The files that these files, folders and patterns stand for, each once; and notes on those left out."""
    paths: list[Path] = []
    others: list[Path] = []
    for entry in entries:
        is_pattern = not os.path.exists(entry) and re.search(r"[*?\[]", str(entry))
        found = (
            sorted(map(Path, glob.glob(str(entry), recursive=True)), key=_natural) if is_pattern else [entry]
        )
        if not found:
            raise RecmemError(f"No file matches the pattern {entry}.")
        for path in found:
            if os.path.isdir(path):
                inside = _files_in(path)
                paths += (chosen := _data_among(inside))
                others += set(inside) - set(chosen)
                if not chosen:
                    raise RecmemError(
                        f"The folder {path} holds no data file, such as a .csv, .xlsx or .json file."
                    )
            elif not (is_pattern and path.name.startswith("~$")):
                paths.append(path)
    paths = list({os.path.realpath(path): path for path in paths}.values())
    if len(paths) > MAX_FILES:
        raise RecmemError(f"There are {len(paths):,} files; the limit is {MAX_FILES:,}.")
    names = listed(path.name for path in sorted(others, key=_natural))
    note = f"Left out {several(len(others), 'other file')}: {names}."
    return paths, [note] * bool(others)


def _entries(source: object) -> list[Path]:
    entries = (
        list(source) if isinstance(source, Iterable) and not isinstance(source, str | dict) else [source]
    )
    for entry in entries or [source]:
        if not isinstance(entry, str | os.PathLike):
            raise RecmemError(
                "Data come from a DataFrame, or from the path of a file or folder, a pattern, or a list of "
                f"paths; not from {'an empty ' * (not entries) or 'a '}{type(entry).__name__}."
            )
        if entry == "":
            raise RecmemError("Cannot read the data: the file's name is empty.")
    return [Path(os.path.expanduser(str(entry))) for entry in entries]


def _natural(path: Path) -> list[str | int]:
    """A key by which p2 comes before p10."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", str(path)))]


def _files_in(folder: Path) -> list[Path]:
    files: list[Path] = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__"))]
        files += [Path(parent, name) for name in names if not name.startswith(".")]
        if len(files) > 10 * MAX_FILES:
            raise RecmemError(
                f"The folder {folder} holds too many files; the limit is {MAX_FILES:,} of data."
            )
    return sorted(files, key=_natural)


def _data_among(files: Sequence[Path]) -> list[Path]:
    """A BIDS folder's files of trials; in other folders, those with the endings of data."""
    if trials := [path for path in files if _BIDS_TRIALS.fullmatch(path.name)]:
        return trials
    files = [path for path in files if not _NO_DATA.fullmatch(path.name)]
    tally = Counter(map(ending_of, files))
    commonest = max((*_DATA_ENDINGS, *_PERHAPS_DATA), key=tally.__getitem__)
    endings = [*_DATA_ENDINGS, commonest]
    forms = defaultdict(list)
    for path in files:
        if ending_of(path) in endings:
            forms[uncompressed(path).with_suffix("")].append(path)
    return [min(paths, key=lambda path: endings.index(ending_of(path))) for paths in forms.values()]


def _joined(title: str, paths: Sequence[Path], tables: Sequence[Table], notes: list[str]) -> Table:
    """The files' rows under one another, with columns for the parts of their paths."""
    sizes = [len(table) for table in tables]
    ends, files = np.cumsum(sizes), np.repeat(np.arange(len(tables)), sizes)
    cells: dict[str, np.ndarray] = {}
    holders, codings = defaultdict(set), dict[str, Coding]()
    spellings: dict[str, str] = {}
    for at, table in enumerate(tables):
        own = Counter(map(plain, table.cells))
        for heading, column in table.cells.items():
            name = spellings.setdefault(plain(heading), heading) if own[plain(heading)] == 1 else heading
            if name not in cells:
                cells[name] = np.full(len(files), "", dtype=object)
            cells[name][ends[at] - sizes[at] : ends[at]] = np.asarray(column.raw(), dtype=object)
            holders[name].add(at)
            if heading in table.codings:
                codings.setdefault(name, table.codings[heading])
    of_paths = []
    for name, values in _parts_of(paths).items():
        of_paths.append(f"path_{name}" if name in spellings else name)
        cells[of_paths[-1]] = np.array(values, dtype=object)[files]
    remarks = Counter(note for table in tables for note in table.notes)
    for note, count in remarks.items():
        first = next(table.source for table in tables if note in table.notes)
        notes.append(f"{first}{f' and {count - 1:,} more' * (count > 1)}: {note}")
    lines = np.concatenate([table.places.lines for table in tables])
    places = Places(title, tables[0].places.unit, lines, files, tuple(table.source for table in tables))
    lacking = {name: sorted(set(range(len(tables))) - held) for name, held in holders.items()}
    stored = {name: Stored(own, guarded=places.unit == LINE) for name, own in cells.items()}
    joined = Table(places, stored, codings, of_paths=tuple(of_paths), lacking=lacking)
    return replace(joined, notes=(f"Joined {several(len(paths), 'file')}.", *notes))


def _parts_of(paths: Sequence[Path]) -> dict[str, list[str]]:
    """What each path says: `file`, the part that tells it from others; `folder`; and BIDS's `sub` etc."""
    whole = [Path(os.path.abspath(path)) for path in paths]
    bare = [uncompressed(path).with_suffix("") for path in whole]
    rows = [path.parts for path in (bare if len(set(bare)) == len(bare) else whole)]
    start = _shared_parts(rows)
    rows = [row[start:] for row in rows]
    end = _shared_parts([row[::-1] for row in rows])
    rows = [row[: len(row) - end] for row in rows]
    parts = {"file": ["/".join(row) for row in rows]}
    if len({row[:-1] for row in rows}) > 1:
        parts["folder"] = ["/".join(row[:-1]) for row in rows]
    entities = [dict(_BIDS_ENTITY.findall("/".join(path.parts[-4:]))) for path in bare]
    if all("sub" in found for found in entities):
        parts.pop("folder", None)
        parts["sub"] = [f"sub-{found['sub']}" for found in entities]
        varying = [key for key in ("ses", "task", "run") if len({found.get(key) for found in entities}) > 1]
        parts |= {key: [found.get(key, "") for found in entities] for key in varying}
    return parts


def _shared_parts(paths: Sequence[tuple[str, ...]]) -> int:
    """How many first parts these paths share, leaving each at least one."""
    differs = [len(set(parts)) > 1 for parts in zip(*paths, strict=False)]
    return [*differs[:-1], True].index(True)
