"""DataFrames as tables. R, SPSS, Matlab and JSON files become DataFrames first."""

from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from recmem_bayes.io.cells import as_text
from recmem_bayes.io.opening.header import check_columns
from recmem_bayes.io.options import ReadOptions
from recmem_bayes.io.table import Coding, Table, numbered_places

Labels = Mapping[str, Mapping[float, str]]


def frame_table(
    source: str, frame: pd.DataFrame, options: ReadOptions, labels: Labels | None = None, unit: str = "row"
) -> Table:
    """The table of a DataFrame. `labels` name the codes of its columns, as SPSS's value labels do."""
    if options.columns:
        check_columns(source, options, frame.shape[1])
        frame = frame.set_axis(options.columns, axis=1)
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    elif pd.api.types.is_string_dtype(frame.index):
        frame = frame.rename_axis("").reset_index(allow_duplicates=True)
    columns = [_labelled(column, (labels or {}).get(name, {})) for name, column in frame.items()]
    cells = [
        c.to_numpy() if isinstance(c.array, pd.arrays.NumpyExtensionArray) else c.array for c, _ in columns
    ]
    table = Table.of(numbered_places(source, unit, len(frame)), frame.columns, cells)
    return replace(table, codings=dict(zip(table.cells, [coding for _, coding in columns], strict=True)))


def _labelled(column: pd.Series, labels: Mapping[float, str]) -> tuple[pd.Series, Coding]:
    """The column with labels in place of codes. Codes that share a label stay as they are."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column, Coding(order=tuple(map(as_text, column.cat.categories)))
    texts = [as_text(label) for label in labels.values()]
    own = {code: text for code, text in zip(labels, texts, strict=True) if text and texts.count(text) == 1}
    if not own:
        return column, Coding()
    numbers = {text: float(code) for code, text in own.items() if not isinstance(code, str)}
    return column.map(own).astype(object).where(column.isin(own), column), Coding(
        tuple(own.values()), numbers
    )
