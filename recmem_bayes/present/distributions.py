"""The latent distributions that a model's equations imply.

A rate, as a function of the criterion, is the share of a distribution above that criterion. So its slope
is the density, and whatever it does not cover between the ends of the criterion's range is a point mass.
"""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from recmem_bayes.base.arrays import Floats
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.names import paper_name
from recmem_bayes.core.layout import NEW, OLD
from recmem_bayes.core.model import Bounds
from recmem_bayes.core.numeric import evaluate, inside
from recmem_bayes.engine.fit import Fit
from recmem_bayes.present.choice import Fits, choose_fits
from recmem_bayes.present.roc import classes
from recmem_bayes.present.style import (
    GREY,
    INK,
    LITERAL,
    SMALL,
    Key,
    Look,
    Options,
    axes,
    label,
    legend,
    look,
    shown,
)

Rate = Callable[[Floats], Floats]
_STEPS = 600
_TAIL = 0.002
_LEAST_MASS = 0.005
# A step of the axis that holds this much is too narrow to draw as a density.
_SPIKE = 0.05
_ROW = 0.08


def plot_distributions(
    result: Fits, person: object = None, *, model: str | None = None, ax: Axes | None = None
) -> Axes:
    """The distributions of old and new items along the criterion's scale, with the fitted criteria.

    A point mass, such as recollection or a detect state, is an arrow labelled with its probability. So is
    a part of a distribution that lies beyond the axis.

    Args:
        result: A fit, or a comparison.
        person: An id. By default, everybody's counts are summed and the model is refitted to the sums.
        model: Which of a comparison's models to draw; by default, the best.
    """
    choice = choose_fits(result, person, model)
    choice = choice._replace(fits=choice.fits[:1])
    if (shape := choice.fits[0].likelihood.model.curve) is None:
        raise RecmemError(
            f"{choice.fits[0].model} has no latent distributions: it gives each response's probability "
            "directly, with no criterion that moves along a scale."
        )
    title = (
        f"{shown(paper_name(choice.fits[0].model))}\n{choice.title}{', refitted' * (len(choice.rows) > 1)}"
    )
    choice = choice.as_one()
    fit, row = choice.fits[0], choice.rows[0]
    rates, criteria = _rates(fit, row, shape.bias), _criteria(fit, row, shape.bias)
    edges = np.linspace(*_window(rates, shape.bounds, criteria), _STEPS + 1)
    # The strictest criterion, and so the strongest memory, is on the right.
    edges = edges[::-1] if fit.likelihood.lenient else edges
    ax = axes(ax, 6.6, 3.6)
    ceiling = 1 - _ROW * (len(criteria) + 0.5)
    key, peak = _draw(ax, rates, edges, ceiling)
    margin = 0.12 * (edges[-1] - edges[0])
    ax.set(xlim=(edges[0] - margin, edges[-1] + margin), ylim=(0, 1.05 * (peak or 1) / ceiling))
    key += _draw_criteria(ax, criteria, edges)
    scale = "Bias parameter" if fit.likelihood.lenient else "Memory strength, on the scale of"
    label(ax, title, f"{scale} {shape.bias}", "Density")
    legend(ax, key, "beside")
    return ax


def _rates(fit: Fit, row: int, bias: str) -> dict[tuple[bool, str], Rate]:
    """The rate of each distinct kind of item, by whether it is old and by its name. Lures come first."""
    layout, values = fit.data.layout, {name: array[row] for name, array in fit.finite_values.items()}

    def rate(tree: int, at: Floats) -> Floats:
        return np.clip(evaluate(fit.likelihood.rate(tree), values | {bias: at}) + 0 * at, 0, 1)

    lures = {fit.likelihood.rate(tree): tree for tree in layout.of(NEW)}.values()
    names = {
        (False, f"New {layout.trees[tree].condition * (len(lures) > 1)}".strip()): tree for tree in lures
    }
    olds = {name: trees[0] for name, trees in classes(layout).items() if trees[0] in layout.of(OLD)}
    names |= {(True, f"Old {condition}".strip()): tree for condition, tree in olds.items()}
    return {name: partial(rate, tree) for name, tree in names.items()}


def _criteria(fit: Fit, row: int, bias: str) -> dict[str, dict[str, float]]:
    """Each set of criteria, by the label of its block or bias level."""
    found: dict[str, dict[str, float]] = {}
    for column, value in fit.parameters().iloc[row].items():
        if parts := re.fullmatch(rf"({re.escape(bias)}\d+)(?:\[(.*)\])?", str(column), re.DOTALL):
            found.setdefault(parts[2] or "", {})[parts[1]] = value
    return found


def _window(
    rates: dict[tuple[bool, str], Rate], bounds: Bounds, criteria: dict[str, dict[str, float]]
) -> tuple[float, float]:
    """The stretch of the scale to show. It is at most three times as wide as the lures' distribution."""
    if np.isfinite(bounds).all():
        return bounds

    def bulk(rate: Rate, grid: Floats) -> list[float]:
        below = np.abs(rate(grid) - rate(grid[:1]))
        if not below[-1] > _LEAST_MASS:
            return []
        first, last = np.searchsorted(below, [_TAIL * below[-1], (1 - _TAIL) * below[-1]])
        return [grid[max(first - 1, 0)], grid[min(last, len(grid) - 1)]]

    whole = inside(bounds, np.linspace(0, 1, 4001)[1:-1])
    low, high = bulk(next(iter(rates.values())), whole) or inside(bounds, np.array([0.1, 0.9]))
    grid = np.linspace(max(2 * low - high, whole[0]), min(2 * high - low, whole[-1]), 2001)
    ends = [low, high, *(end for rate in rates.values() for end in bulk(rate, grid))]
    ends += [value for own in criteria.values() for value in own.values() if grid[0] < value < grid[-1]]
    return min(ends), max(ends)


def _draw(ax: Axes, rates: dict[tuple[bool, str], Rate], edges: Floats, ceiling: float) -> tuple[Key, float]:
    """Draw each density and its point masses. Returns the legend's entries and the highest density."""
    key, peak, middles, span = Key(), 0.0, (edges[1:] + edges[:-1]) / 2, edges[-1] - edges[0]
    lures, taken, texts = sum(not old for old, _ in rates), [0, 0], len(ax.texts)
    for index, ((old, name), rate) in enumerate(rates.items()):
        style = look(index - lures) if old else look(index)._replace(colour=GREY)
        above = rate(edges)
        masses = np.maximum(-np.diff(above), 0)
        spikes = masses > _SPIKE
        # A spike's flanks belong to it.
        spikes = np.convolve(spikes, np.ones(9), "same") > 0
        density = np.where(spikes, np.nan, masses / abs(span / _STEPS))
        outline = np.r_[edges[0], middles, edges[-1]], np.r_[0, density, 0]
        (line,) = ax.plot(*outline, **style.line(linewidth=1.6 if old else 0.9))
        area = ax.fill_between(*outline, color=style.colour, alpha=0.08 if old else 0.25, linewidth=0)
        key.append(((area, line), name))
        peak = max(peak, np.nanmax(density))
        for run in np.split(np.arange(_STEPS), np.flatnonzero(np.diff(spikes)) + 1):
            if spikes[run[0]]:
                _arrow(ax, middles[run[masses[run].argmax()]], masses[run].sum(), ceiling, style)
        for side, mass in enumerate((1 - above[0], above[-1])):
            if mass >= _LEAST_MASS:
                offset = (0.05 + 0.02 * taken[side]) * span
                _arrow(
                    ax, edges[-1] + offset if side else edges[0] - offset, mass, ceiling, style, taken[side]
                )
                taken[side] += 1
    if len(ax.texts) > texts:
        (mark,) = ax.plot([], [], "^", color=INK, markersize=5)
        key.append((mark, "Mass at a point, or off the axis"))
    return key, peak


def _arrow(ax: Axes, place: float, mass: float, ceiling: float, style: Look, earlier: int = 0) -> None:
    """A point mass. One of probability 1 nearly reaches the ceiling."""
    heights, upright = [0, 0.9 * mass * ceiling], ax.get_xaxis_transform()
    ax.plot([place] * 2, heights, transform=upright, marker="^", markevery=[1], zorder=4, **style.line())
    text: Options = {"fontsize": SMALL, "color": style.colour, "ha": "left" if earlier else "center"}
    ax.annotate(
        f"{mass:.2f}", (place, heights[1]), (0, 6), xycoords=upright, textcoords="offset points", **text
    )


def _draw_criteria(ax: Axes, criteria: dict[str, dict[str, float]], edges: Floats) -> Key:
    """One set of criteria is drawn as labelled lines; several, as a row of marks each."""
    key, upright, (low, high) = Key(), ax.get_xaxis_transform(), sorted(edges[[0, -1]])
    for index, (name, own) in enumerate(criteria.items()):
        seen = sorted((value, text) for text, value in own.items() if low <= value <= high)
        places, top = np.array([value for value, _ in seen]), 1 - _ROW * (index + 0.8)
        ax.vlines(places, 0, top, INK, "dotted", transform=upright, linewidth=0.8 / len(criteria))
        marks = look(index).points(color="white" if index % 2 else INK, markersize=4)
        (line,) = ax.plot(places, np.full(len(places), top), transform=upright, **marks)
        lost = len(own) - len(seen)
        key.append((line, f"Criteria {name}".strip() + f" ({lost} off the scale)" * bool(lost)))
        if len(criteria) == 1 and seen:
            for run in np.split(
                np.arange(len(seen)), np.flatnonzero(np.diff(places) > 0.05 * (high - low)) + 1
            ):
                names = [seen[at][1] for at in run]
                text = ",".join(names) if len(run) < 3 else f"{names[0]}…{names[-1]}"
                style = {"transform": upright, "ha": "center", "fontsize": 8, **LITERAL}
                ax.text(places[run].mean(), top + 0.025, text, **style)
    return key
