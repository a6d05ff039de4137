"""What all results share: they are tables that print well in a terminal and in a notebook."""

import html
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

Section = tuple[str, pd.DataFrame]
_NOTEBOOK_ROWS = 60
_WIDEST_SINGLE_ROW = 130  # a wider table of one row is printed down the page
_MOST_PRINTED_ROWS, _PRINTED_WIDTH = 200, 110
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class Result(ABC):
    """Subclasses are frozen dataclasses declared with `eq=False, repr=False`."""

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The result as a new DataFrame."""

    def sections(self) -> list[Section]:
        """The titled tables that show the result to a reader."""
        return [("", self.to_frame())]

    def paper_table(self) -> pd.DataFrame:
        """The short table that a paper would print, which `write` takes for LaTeX and Word."""
        return self.sections()[-1][1]

    def remarks(self) -> list[str]:
        """Sentences that a reader of the tables needs: the conclusion, and what each mark means."""
        return []

    def __repr__(self) -> str:
        tables = [f"{title}\n{_as_text(table)}".strip("\n") for title, table in self.sections()]
        return "\n\n".join([*tables, "\n".join(self.remarks())]).rstrip()

    def _repr_html_(self) -> str:
        tables = [
            f"<h4>{html.escape(title)}</h4>{_formatted(table).to_html(index=False, max_rows=_NOTEBOOK_ROWS)}"
            for title, table in self.sections()
        ]
        return "".join([*tables, *(f"<p>{html.escape(remark)}</p>" for remark in self.remarks() if remark)])


@dataclass(frozen=True, eq=False, repr=False)
class Table(Result):
    """A result that is one table, with remarks."""

    _frame: pd.DataFrame
    _remarks: tuple[str, ...] = ()

    def to_frame(self) -> pd.DataFrame:
        return self._frame.copy()

    def remarks(self) -> list[str]:
        return list(self._remarks)


class WideFrame(pd.DataFrame):
    """A DataFrame that prints every column, where pandas would hide the middle ones behind "..."."""

    @property
    def _constructor(self) -> type["WideFrame"]:
        return WideFrame

    def __repr__(self) -> str:
        settings = {"max_columns": None, "max_rows": _MOST_PRINTED_ROWS, "width": _PRINTED_WIDTH}
        with pd.option_context(
            *(part for name, value in settings.items() for part in (f"display.{name}", value))
        ):
            return super().__repr__()


def cell_text(value: object) -> str:
    """A table cell as a reader sees it: three decimals, and a blank for a missing value."""
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{value:.1e}" if 0 < value < 5e-4 or abs(value) >= 1e9 else f"{value:z.3f}"
    return str(value)


def column_text(values: pd.Series) -> list[str]:
    """A column's cells as a reader sees them. One whose `decimals` the table's `attrs` state gets those."""
    decimals = values.attrs.get("decimals", {}).get(values.name)
    if decimals is None:
        return list(map(cell_text, values.tolist()))
    return ["" if pd.isna(value) else f"{value:z.{decimals}f}" for value in values.tolist()]


def with_decimals(table: pd.DataFrame, decimals: Mapping[str, int]) -> pd.DataFrame:
    """The table, marked so that these columns are shown to that many decimals. Its numbers stay whole."""
    table.attrs["decimals"] = dict(decimals)
    return table


def _as_text(table: pd.DataFrame) -> str:
    """Numbers align to the right and text to the left. Control characters cannot reach a terminal."""
    columns = []
    for name, values in table.items():
        cells = [_CONTROL.sub(" ", text) for text in (str(name), *column_text(values))]
        width, pad = max(map(len, cells)), str.rjust if pd.api.types.is_numeric_dtype(values) else str.ljust
        columns.append([pad(cell, width) for cell in cells])
    lines = ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]
    if len(table) == 1 and len(lines[0]) > _WIDEST_SINGLE_ROW:
        width = max(len(name.strip()) for name, _ in columns)
        lines = [f"{name.strip():{width}}  {cell.strip():>10}".rstrip() for name, cell in columns]
    return "\n".join(lines)


def _formatted(table: pd.DataFrame) -> pd.DataFrame:
    columns = [column_text(values) for _, values in table.items()]
    return pd.DataFrame(list(zip(*columns, strict=True)), columns=table.columns)
