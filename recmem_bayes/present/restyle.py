"""A finished plot with the user's own words, at a journal's size."""

import re
import textwrap
from collections.abc import Mapping
from typing import TypeVar

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator

from recmem_bayes.base.errors import RecmemError, number, suggest
from recmem_bayes.base.names import paper_name
from recmem_bayes.present.style import LITERAL, MADE_OF, legend

Drawn = TypeVar("Drawn", Axes, Figure)
# Most journals' single column is 84 to 90 mm wide, and their page 170 to 180 mm.
_WIDTHS = {"column": "85mm", "page": "175mm"}
_INCHES = {"mm": 1 / 25.4, "cm": 1 / 2.54, "in": 1.0, "": 1.0}
_SMALLEST_TYPE = 7.0  # points, the least that journals accept
_ROOM_BESIDE = 5.0  # inches, below which a legend goes under the plot
_LETTERS_PER_INCH = 125  # at a type size of one point


def restyle(
    plot: Drawn,
    *,
    title: str | None = None,
    xlabel: str | None = None,
    ylabel: str | None = None,
    labels: Mapping[str, str] | None = None,
    width: float | str | None = None,
    height: float | str | None = None,
) -> Drawn:
    """Give a plot your own words and size, and return it.

    Args:
        plot: The axes that a plot function returned, or their figure.
        title: "" removes the title.
        labels: New names for models, conditions or bias levels, such as `{"1": "Strict", "dpsdt": "DP"}`.
        width: "column" (85 mm), "page" (175 mm), a text such as "120mm" or "3.3in", or inches.
        height: By default, it follows the width. Type shrinks with the figure, but not below 7 points.
    """
    if not isinstance(plot, Axes | Figure):
        raise RecmemError(
            f"restyle takes the axes that a plot function returned, not a {type(plot).__name__}."
        )
    figure = plot.figure.figure
    main = plot if isinstance(plot, Axes) else figure.axes[0]
    for text, words in ((main.title, title), (main.xaxis.label, xlabel), (main.yaxis.label, ylabel)):
        if words is not None:
            text.set(text=str(words), **LITERAL)
    if labels:
        _rename(figure, {str(old): str(new) for old, new in labels.items()})
    if width is not None or height is not None:
        _resize(figure, _inches("width", width), _inches("height", height))
    return plot


def _inches(name: str, size: float | str | None) -> float | None:
    if isinstance(size, str):
        parts = re.fullmatch(r"(\d+\.?\d*) *(mm|cm|in|)", _WIDTHS.get(size.lower(), size.lower()))
        if parts is None:
            raise RecmemError(f'{name} must be "column", "page" or a length such as 85mm, not {size!r}.')
        size = float(parts[1]) * _INCHES[parts[2]]
    return None if size is None else number(f"{name}, in inches,", size, 1.5, 40)


def _rename(figure: Figure, labels: Mapping[str, str]) -> None:
    """Replace names in legends, along axes and beside points. Each must be there."""
    known: dict[str, None] = {}
    new_names = {**{paper_name(old): new for old, new in labels.items()}, **labels}

    def renamed(text: str, original: str | None = None) -> str:
        parts = re.split(r"(, |: |/|^(?:old|new|Old|New) |(?<=bias) )", text)
        known.update(dict.fromkeys([text, *parts[::2], *filter(None, [original])]))
        whole = new_names.get(text, new_names.get(original or ""))
        return "".join(new_names.get(part, part) for part in parts) if whole is None else whole

    for ax in (child for parent in figure.axes for child in (parent, *parent.child_axes)):
        for text in (*ax.texts, *(box.get_texts() if (box := ax.get_legend()) else ())):
            text.set_text(renamed(text.get_text(), text.get_gid()))
        for axis in (ax.xaxis, ax.yaxis):
            if isinstance(axis.get_major_locator(), FixedLocator):
                names = [tick.get_text() for tick in axis.get_ticklabels()]
                if not all(name.isdigit() for name in names):  # Those are a scale's points.
                    axis.set_ticklabels([renamed(name) for name in names], **LITERAL)
    for old in labels:
        if old not in known and paper_name(old) not in known:
            raise RecmemError(f"The plot has no label {old!r}. {suggest(old, filter(None, known))}")


def _resize(figure: Figure, width: float | None, height: float | None) -> None:
    old_width, old_height = figure.get_size_inches()
    width = width or old_width
    scale = min(width / old_width, 1) ** 0.5  # Type and marks shrink less than the page.

    def smaller(size: float | str) -> float:
        return max(float(size) * scale, min(float(size), _SMALLEST_TYPE))

    for ax in (child for parent in figure.axes for child in (parent, *parent.child_axes)):
        for axis in (ax.xaxis, ax.yaxis):
            if ticks := axis.get_ticklabels():
                axis.set_tick_params(labelsize=smaller(ticks[0].get_fontsize()))
        words: list[Text] = [ax.title, ax.xaxis.label, ax.yaxis.label]
        for text in (*words, *ax.texts):
            text.set_fontsize(smaller(text.get_fontsize()))
        for text in words[:2]:
            letters = int(0.85 * width * _LETTERS_PER_INCH / float(text.get_fontsize()))
            text.set_text("\n".join(textwrap.fill(line, letters) for line in text.get_text().split("\n")))
        for line in ax.lines:
            line.set(linewidth=line.get_linewidth() * scale, markersize=line.get_markersize() * scale)
    new_height = max(old_height * width / old_width, 0.7 * old_height)
    for ax in figure.axes:
        if (box := ax.get_legend()) and hasattr(box, MADE_OF):
            artists, place = getattr(box, MADE_OF)
            names = [text.get_text() for text in box.get_texts()]
            size = smaller(box.get_texts()[0].get_fontsize())
            if place == "beside" and width < _ROOM_BESIDE and len(figure.axes) == 1:
                place = "below"
            legend(ax, list(zip(artists, names, strict=True)), place, box.get_title().get_text(), size, width)
            if place == "below" and (moved := ax.get_legend()):
                new_height += moved.get_window_extent().height / figure.dpi
    figure.set_size_inches(width, height or new_height)
