"""A report's content, and how it becomes one self-contained HTML page."""

import base64
import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jinja2
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from recmem_bayes.base.result import column_text
from recmem_bayes.present.files import figure_bytes
from recmem_bayes.present.glossary import explain_columns
from recmem_bayes.present.methods import Methods

MOST_ROWS = 5000
_OPEN_ROWS = 25
_PIXELS_PER_INCH = 96


class Picture(NamedTuple):
    """A figure as a data address, with its width in pixels."""

    source: str
    width: int
    caption: str


class Grid(NamedTuple):
    """A table as text. `numeric` holds the positions, from 1, of the columns that align right."""

    title: str
    columns: list[str]
    rows: list[list[str]]
    numeric: list[int]
    length: int
    folded: bool


@dataclass
class Part:
    """A headed part of a page. One that is `folded` opens on a click."""

    heading: str
    text: str = ""
    pictures: list[Picture] = field(default_factory=list)
    tables: list[Grid] = field(default_factory=list)
    folded: bool = False


@dataclass
class Page:
    """A report. With `warning`, the conclusion is that the result cannot be relied on.

    `glossary` explains columns, by their headings, where the usual glossary does not or would be wrong.
    """

    title: str
    subject: str
    conclusion: str
    parts: list[Part]
    notes: list[str]
    methods: Methods
    warning: bool = False
    glossary: Mapping[str, str] = field(default_factory=dict)

    def html(self) -> str:
        """The page, which fetches nothing and runs no script."""
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        tables = [table for part in self.parts for table in part.tables]
        return environment.get_template("report.html").render(
            page=self,
            notes=[note for note in dict.fromkeys(self.notes) if note not in self.conclusion],
            glossary=explain_columns((name for table in tables for name in table.columns), self.glossary),
            widest=max((len(table.columns) for table in tables), default=0),
        )


def picture(drawn: Axes | Figure, caption: str, dense: bool = False) -> Picture:
    """A figure for a page: SVG, or PNG for a `dense` one of thousands of marks."""
    figure: Any = drawn.figure
    kind, media = ("png", "png") if dense else ("svg", "svg+xml")
    content = io.BytesIO(figure_bytes(figure, kind, dpi=130))
    if dense:  # A palette takes far less space.
        Image.open(content).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE).save(
            content := io.BytesIO(), "png"
        )
    source = f"data:image/{media};base64,{base64.b64encode(content.getvalue()).decode()}"
    return Picture(source, round(figure.get_figwidth() * _PIXELS_PER_INCH), caption)


def grid(title: str, frame: pd.DataFrame) -> Grid:
    """A table for a page. A long one is folded, and a very long one is cut."""
    numeric = [at for at, kind in enumerate(frame.dtypes, 1) if pd.api.types.is_numeric_dtype(kind)]
    columns = [column_text(values) for _, values in frame.head(MOST_ROWS).items()]
    rows = [list(row) for row in zip(*columns, strict=True)]
    return Grid(title, list(map(str, frame.columns)), rows, numeric, len(frame), len(frame) > _OPEN_ROWS)
