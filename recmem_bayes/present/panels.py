"""Figures of many small panels, for reports."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from recmem_bayes.base.arrays import Floats
from recmem_bayes.present.style import GREY, LITERAL, Sheet, axes, label, look, shown

MOST_PANELS = 12


def panels(count: int, across: int = 4, width: float = 2.4, height: float = 2.3) -> tuple[Figure, list[Axes]]:
    """A figure with this many axes, in rows."""
    across = math.ceil(count / math.ceil(count / across))
    down = math.ceil(count / across)
    figure = Sheet(width * across + 0.3, height * down + 0.2)
    return figure, [axes(figure.add_subplot(down, across, at + 1)) for at in range(count)]


def as_panel(ax: Axes, name: str) -> None:
    """Strip a plot of its legend and labels, and give it this name."""
    label(ax, shown(name, 24), "", "")
    if key := ax.get_legend():
        key.remove()


def gallery(people: Sequence[str], draw: Callable[[str, Axes], object], x: str, y: str) -> Figure:
    """A small plot for each person, under one pair of axis labels and without legends."""
    figure, places = panels(len(people))
    for person, ax in zip(people, places, strict=True):
        draw(person, ax)
        as_panel(ax, person)
    figure.supxlabel(x, fontsize=10)
    figure.supylabel(y, fontsize=10)
    return figure


def caterpillars(estimates: Mapping[str, Floats]) -> Figure:
    """For each parameter, people in order of their estimates, given as (estimate[, lower, upper], person)."""
    figure, places = panels(len(estimates), width=2.6)
    for (name, table), ax in zip(estimates.items(), places, strict=True):
        table = table[:, np.isfinite(table[0])][:, np.argsort(table[0][np.isfinite(table[0])])]
        ranks, many = np.arange(table.shape[1]) + 1, table.shape[1] > 100
        ax.plot(ranks, table[0], "o", color=look(0).colour, markersize=1.5 if many else 3, rasterized=many)
        if table.size:
            low, high = reach(table)
            if len(table) == 3:
                ends = table[1:].clip(low, high)
                ax.vlines(
                    ranks, ends[0], ends[1], GREY, linewidth=0.2 if many else 0.7, zorder=1, rasterized=many
                )
            ax.set_ylim(low, high)
        hidden = estimates[name].shape[1] - (np.clip(table[0], *ax.get_ylim()) == table[0]).sum()
        ax.set_title(shown(name, 20) + f" ({hidden} not shown)" * bool(hidden), fontsize=9, **LITERAL)
        ax.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    figure.supxlabel("People, in order of the estimate", fontsize=10)
    return figure


def reach(table: Floats) -> tuple[float, float]:
    """Limits that show all finite values, but for those so far out that the rest would be flattened."""
    finite = table[np.isfinite(table)]
    lower, upper = np.quantile(finite, [0.1, 0.9])
    near = finite[np.abs(finite - np.median(finite)) <= max(3 * (upper - lower), 1)]
    margin = 0.05 * np.ptp(near) or 0.05
    return near.min() - margin, near.max() + margin
