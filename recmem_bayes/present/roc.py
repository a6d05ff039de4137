"""ROCs and z-ROCs: the data with their error bars, and fitted curves."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from recmem_bayes.base.arrays import Floats
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.names import paper_name
from recmem_bayes.core.data import Data
from recmem_bayes.core.layout import BINARY, OLD, SOURCE_RATINGS, Layout, numbered
from recmem_bayes.core.predictions import curve, rates_above
from recmem_bayes.core.tasks.lineup import LINEUP, SEQUENTIAL
from recmem_bayes.core.tasks.paired import PAIRED
from recmem_bayes.present.choice import Choice, Fits, Names, choose, data_in
from recmem_bayes.present.style import (
    GREY,
    INK,
    LITERAL,
    Key,
    Look,
    Options,
    axes,
    label,
    legend,
    look,
    shown,
)

_Z95 = special.ndtri(0.975)
_POINTS = 301
_LONG_KEY = 8
_OTHER_BASE_RATE = 0.03  # Missed responses alone move a share of old items by less.


def plot_roc(
    result: Data | Fits, person: object = None, *, models: Names = None, ax: Axes | None = None
) -> Axes:
    """Hit rates against false-alarm rates, with 95% Wilson intervals and each model's fitted curve.

    Args:
        result: Data, a fit, a list of fits to the same data, or a comparison.
        person: An id. By default, everybody's counts are summed and the models are refitted to the sums.
        models: The models to draw. A comparison's default is its four best.
    """
    if data_in(result).layout.task in (LINEUP, SEQUENTIAL, PAIRED):
        from recmem_bayes.present.tasks import plot_task  # These tasks' ROCs build on this module.

        return plot_task(result, person, models=models, ax=ax)
    return _plot(choose(result, person, models), ax, in_z=False)


def plot_zroc(
    result: Data | Fits, person: object = None, *, models: Names = None, ax: Axes | None = None
) -> Axes:
    """`plot_roc` on normal-deviate axes. A point with a rate of 0 or 1 has no z; the title counts those."""
    return _plot(choose(result, person, models), ax, in_z=True)


def classes(layout: Layout) -> dict[str, list[int]]:
    """Each class of items that has an ROC, with its trees: one for each bias level and scale.

    Further classes of lure have one too, against the first class.
    """
    if not layout.is_roc:
        raise RecmemError(f"An ROC needs old and new items, but these data have {layout}. Use `plot_task`.")
    found: dict[str, list[int]] = {}
    for tree in (*layout.of(OLD), *layout.other_lures):
        name = layout.trees[tree].condition
        found.setdefault(name if layout.trees[tree].stimulus == OLD else f"New, {name}", []).append(tree)
    return found


def series(layout: Layout) -> dict[str, list[int]]:
    """The trees whose points share a marker: a class of items, and for ratings a bias level and scale too."""
    found: dict[str, list[int]] = {}
    for name, trees in classes(layout).items():
        for at in trees:
            tree = layout.trees[at]
            bias = f"bias {tree.bias}" * (layout.task != BINARY and len(layout.levels) > 1)
            parts = (name, bias, f"{tree.size}-point" * bool(tree.size))
            found.setdefault(", ".join(filter(None, parts)), []).append(at)
    return found


def points(layout: Layout, rates: Floats, old: list[int]) -> Floats:
    """These trees' ROC points as (false alarm or hit, …, point), given `rates_above`."""
    lures = [layout.lures(tree) for tree in old]
    return np.stack([rates[..., trees, :][..., layout.cells[old, 1:]] for trees in (lures, old)])


def bias_names(data: Data) -> dict[str, str]:
    """What to call each bias level. Numbered levels go by their base rates, if those differ."""
    layout, trials = data.layout, data.trials.sum(axis=0)
    shares = {}
    for level in layout.levels:
        own = [at for at, tree in enumerate(layout.trees) if tree.bias == level]
        shares[level] = trials[[at for at in own if at in layout.of(OLD)]].sum() / max(trials[own].sum(), 1)
    is_numbered = set(layout.levels) == set(numbered(len(shares)))
    if is_numbered and (np.diff(sorted(shares.values())) > _OTHER_BASE_RATE).all():
        return {level: f"{share:.0%} old" for level, share in shares.items()}
    return {level: level for level in layout.levels}


def roc_axes(ax: Axes | None, title: str, width: float = 4.4) -> Axes:
    """The unit square, with the line of chance."""
    ax = axes(ax, width, 4.4)
    ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.6, zorder=1)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    label(ax, title, "False-alarm rate", "Hit rate")
    return ax


def observed_style(index: int, **changes: object) -> Options:
    """Data are black or white, so that they stand out from any curve."""
    marks = {"marker": look(index).marker, "markersize": 5, "linestyle": "none", "zorder": 4}
    return {"color": INK, "markerfacecolor": "white" if index % 2 else INK, **marks, **changes}


def fitted_style(style: Look) -> Options:
    """A fitted point is a ring in its model's colour. A good fit puts it around the observed point."""
    ring = {"marker": "o", "markersize": 9, "markerfacecolor": "none", "markeredgewidth": 1.0}
    return {"color": style.colour, "linestyle": "none", "zorder": 3, **ring}


def wilson(rates: Floats, trials: Floats) -> Floats:
    """The two ends of the 95% score interval, which stays within [0, 1]."""
    with np.errstate(all="ignore"):
        weight = _Z95**2 / trials
        half = np.sqrt(weight * (rates * (1 - rates) + weight / 4))
        return np.clip((rates + weight / 2 + np.array([-half, half])) / (1 + weight), 0, 1)


def _plot(choice: Choice, ax: Axes | None, in_z: bool) -> Axes:
    layout = choice.data.layout
    beside = len(series(layout)) + len(choice.fits) > _LONG_KEY
    title = choice.title + (", refitted" if choice.fits and len(choice.rows) > 1 else "")
    choice, width = choice.as_one(), 6.4 if beside else 4.4
    scale = special.ndtri if in_z else np.asarray
    ax = axes(ax, width, 4.4) if in_z else roc_axes(ax, title, width)
    key = _draw_curves(ax, choice, scale)
    observed, ends = _draw_data(ax, choice, scale)
    if in_z:
        rates = rates_above(choice.data.counts[choice.rows[0]].astype(float))
        if lost := int(np.isin(points(layout, rates, layout.of(OLD)), (0, 1)).any(axis=0).sum()):
            title += f"\n{lost} point{'s' * (lost > 1)} with a rate of 0 or 1 not shown"
        limits = ends.min(initial=-1) - 0.25, ends.max(initial=1) + 0.25
        ax.plot(limits, limits, color=GREY, linewidth=0.6, zorder=1)
        ax.set(xlim=limits, ylim=limits, aspect="equal")
        label(ax, title, "z(False-alarm rate)", "z(Hit rate)")
    if layout.task == SOURCE_RATINGS:
        names = ('P("A" | source B)', 'P("A" | source A)')
        label(ax, title, *(f"z({name})" if in_z else name for name in names))
    legend(ax, key + observed, "beside" if beside else "lower right", choice.heading)
    return ax


def _draw_curves(ax: Axes, choice: Choice, scale: Callable[..., Floats]) -> Key:
    """Models differ in their lines. A single model's conditions do, and its fitted points are marked."""
    key, layout, row, alone = Key(), choice.data.layout, choice.rows[0], len(choice.fits) == 1
    for fit in choice.fits:
        model = paper_name(fit.model)
        values = {name: array[row] for name, array in fit.finite_values.items()}
        for at, (condition, trees) in enumerate(classes(layout).items()):
            trees = [tree for tree in trees if choice.data.trials[row, tree]] or trees
            style = look(at) if alone else choice.look(fit)
            (line,) = ax.plot(*scale(curve(fit.likelihood, values, trees[0], _POINTS)), **style.line())
            if alone:
                fitted = scale(points(layout, rates_above(fit.probabilities[row]), trees))
                (marks,) = ax.plot(*fitted, **fitted_style(style))
                key.append(((line, marks), f"{model}, {condition}" if condition else model))
            elif at == 0:
                key.append((line, model))
    return key


def _draw_data(ax: Axes, choice: Choice, scale: Callable[..., Floats]) -> tuple[Key, Floats]:
    """Returns the legend's entries, and the ends of all error bars."""
    key, reach, layout = Key(), [], choice.data.layout
    counts = choice.data.counts[choice.rows[0]].astype(float)
    rates = rates_above(counts)
    levels = bias_names(choice.data)
    low, high = wilson(rates, counts.sum(axis=1, keepdims=True))
    for index, (name, trees) in enumerate(series(layout).items()):
        if not counts[trees].any():  # This person had another scale.
            continue
        centre, *ends = (scale(points(layout, table, trees)) for table in (rates, low, high))
        seen = np.isfinite(centre).all(axis=0)
        bars = np.abs(np.array(ends)[..., seen] - centre[:, seen])
        x, y = centre[:, seen]
        drawn = ax.errorbar(
            x, y, bars[:, 1], bars[:, 0], ecolor=GREY, elinewidth=0.7, **observed_style(index)
        )
        level = layout.trees[trees[0]].bias
        name = name.replace(f"bias {level}", levels[level]) if levels[level] != level else name
        key.append((drawn.lines[0], name or "Observed"))
        reach.append(np.array(ends)[..., seen].ravel())
        if layout.task == BINARY and index == 0 and len(layout.levels) > 1:
            for tree, place in zip(np.array(trees)[seen], centre[:, seen].T, strict=True):
                text = {"fontsize": 7.5, "color": INK, "va": "top", "textcoords": "offset points", **LITERAL}
                level = layout.trees[tree].bias
                ax.annotate(shown(levels[level], 16), place, (6, -5), gid=level, **text)
    return key, np.concatenate(reach)
