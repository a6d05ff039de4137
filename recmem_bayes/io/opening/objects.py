"""Files that hold named objects, some of which are tables: R's, Matlab's and JSON."""

import json
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from recmem_bayes.base.errors import RecmemError

if TYPE_CHECKING:
    from rdata.parser import RObject

Frames = dict[str, pd.DataFrame]
_DEEPEST = 4  # levels of structs or JSON objects in which tables are looked for


def r_frames(path: Path) -> Frames:
    """The data frames, matrices and named vectors in an .rds or .RData file."""
    import rdata

    constructors = {**rdata.conversion.DEFAULT_CLASS_MAP, "data.frame": _r_data_frame}
    frames = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns of each R class that it leaves as it is, such as a tibble.
        parsed = rdata.parser.parse_file(path)
        converter = rdata.conversion.SimpleConverter(constructors, default_encoding=parsed.extra.encoding)
        is_workspace = parsed.object.info.type.name == "LIST"
        for tag, stored in _r_workspace(parsed.object) if is_workspace else [(None, parsed.object)]:
            name = path.stem if tag is None else str(converter.convert(tag))
            try:
                value = converter.convert(stored)
            except Exception:  # Functions and fitted models raise errors of any type, and are no tables.
                if is_workspace:
                    continue
                raise
            parts = value if isinstance(value, Mapping) else {"": value}
            for part, content in parts.items():
                if (frame := _r_table(content)) is not None:
                    frames[f"{name}${part}".rstrip("$")] = frame
    return frames


def _r_workspace(pairs: "RObject") -> Iterator[tuple["RObject | None", "RObject"]]:
    """Each object with its name, so that one that cannot be converted spoils no other."""
    while pairs.info.type.name == "LIST":
        yield pairs.tag, pairs.value[0]
        pairs = pairs.value[1]


def _r_data_frame(columns: Mapping[str, object], attributes: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A data frame whose columns may be matrices, lists or data frames themselves."""
    flat: dict[str, object] = {}
    for name, column in columns.items():
        if getattr(column, "ndim", 1) == 2:
            parts = _r_table(column)
            assert parts is not None
            for part, values in parts.items():
                flat[name if parts.shape[1] == 1 else f"{name}.{part}"] = values.array
        elif isinstance(column, list | np.ma.MaskedArray):
            flat[name] = pd.Series(
                column if isinstance(column, list) else column.tolist(), dtype=object
            ).array
        else:
            flat[name] = getattr(column, "values", column)
    frame = pd.DataFrame(flat)
    names = attributes["row.names"]
    return frame.set_axis(names.tolist()) if names.dtype.kind == "U" else frame


def _r_table(value: object) -> pd.DataFrame | None:
    if isinstance(value, pd.DataFrame):
        return value
    if hasattr(value, "to_pandas") and getattr(value, "ndim", 0) in (1, 2):
        labelled = value.to_pandas()
        frame = labelled if labelled.ndim == 2 else labelled.to_frame().T
        return frame.rename_axis(index=None, columns=None)
    return pd.DataFrame(value) if isinstance(value, np.ndarray) and value.ndim == 2 else None


def matlab_frames(path: Path) -> Frames:
    """The structs, cell arrays and matrices in a .mat file, and its vectors of one length together."""
    import scipy.io

    remedy = "In Matlab, write it with writetable(t, 'data.csv'), or save a struct of columns with -v7."
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # It warns of each object, such as a table, that it cannot name.
            content = scipy.io.loadmat(path, simplify_cells=True)
    except NotImplementedError as error:
        raise RecmemError(f"{path} is in Matlab's format 7.3, which cannot be read. {remedy}") from error
    frames = _frames_in(path.stem, {n: v for n, v in content.items() if not n.startswith("__")}, top=True)
    if not frames and "__function_workspace__" in content:
        raise RecmemError(f"{path} holds a Matlab table or object, which only Matlab can open. {remedy}")
    return frames


def json_frames(path: Path, text: str) -> Frames:
    """The records in a JSON file: one list of them, as jsPsych saves, or a list or record on each line."""
    decoder, documents, at = json.JSONDecoder(), [], 0
    try:
        while (at := json.decoder.WHITESPACE.match(text, at).end()) < len(text):  # type: ignore[attr-defined]
            document, at = decoder.raw_decode(text, at)
            documents.append(document)
    except json.JSONDecodeError as error:
        raise RecmemError(f"{path}, line {error.lineno}: this is not sound JSON ({error.msg}).") from error
    except RecursionError as error:
        raise RecmemError(f"{path} nests its JSON too deeply to hold a table.") from error
    return _frames_in(path.stem, documents[0] if len(documents) == 1 else documents, top=True)


def _frames_in(name: str, value: object, top: bool = False, depth: int = 0) -> Frames:
    """The tables in nested records and lists. Single values beside a table, such as an id, join its rows."""
    if depth > _DEEPEST:
        return {}
    if isinstance(value, Mapping):
        return _frames_in_record(name, value, top, depth)
    if not isinstance(value, list | np.ndarray) or not np.ndim(value[:0]) or not len(value):
        return {}
    if all(isinstance(row, Mapping) for row in value):
        is_flat = not any(
            isinstance(cell, dict | list | np.ndarray) for row in value for cell in row.values()
        )
        if is_flat:
            return {name: pd.DataFrame(list(value), dtype=object)}
    elif not any(isinstance(row, list) and row and isinstance(row[0], Mapping) for row in value):
        is_grid = all(isinstance(row, list | np.ndarray) and np.ndim(row[:0]) == 1 for row in value)
        return {name: pd.DataFrame([list(row) for row in value], dtype=object)} if is_grid else {}
    # An entry per person, each with its own table, or else records with some nested values.
    parts = [_frames_in(name, entry, top, depth + 1) for entry in value]
    if shared := [key for key in parts[0] if all(key in part for part in parts)]:
        return {key: pd.concat([part[key] for part in parts], ignore_index=True) for key in shared}
    records = [row for entry in value for row in (entry if isinstance(entry, list) else [entry])]
    return {name: pd.json_normalize([row for row in records if isinstance(row, dict)], max_level=_DEEPEST)}


def _frames_in_record(name: str, record: Mapping[str, object], top: bool, depth: int) -> Frames:
    single = {key: value for key, value in record.items() if np.isscalar(value)}
    frames: Frames = {}
    vectors = {}
    for key, value in record.items():
        if inner := _frames_in(key if top else f"{name}.{key}", value, depth=depth + 1):
            frames |= inner
        elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim == 1):
            vectors[key] = pd.Series(list(value), dtype=object)
    lengths = [len(vector) for vector in vectors.values()]
    longest = max((length for length in lengths if lengths.count(length) > 1), default=0)
    if longest > 1:
        frames[name] = pd.DataFrame(
            {key: vector for key, vector in vectors.items() if len(vector) == longest}
        )
    return {
        key: frame if isinstance(frame.columns, pd.RangeIndex) else frame.assign(**_lacking(single, frame))
        for key, frame in frames.items()
    }


def _lacking(values: Mapping[str, object], frame: pd.DataFrame) -> dict[str, object]:
    return {key: value for key, value in values.items() if key not in frame.columns and key != "self"}
