"""Where a model misses the counts."""

import numpy as np
from matplotlib.axes import Axes

from recmem_bayes.base.arrays import Bools, Floats
from recmem_bayes.base.names import paper_name
from recmem_bayes.core.layout import BINARY, RATINGS, Layout
from recmem_bayes.present.choice import Fits, Names, choose_fits
from recmem_bayes.present.style import GREY, PALE, axes, label, legend, name_ticks


def plot_residuals(
    result: Fits, person: object = None, *, models: Names = None, ax: Axes | None = None
) -> Axes:
    """Observed less expected counts in each cell, over their standard deviation. The band is ±2.

    Args:
        result: A fit, a list of fits to the same data, or a comparison.
        person: An id. By default, everybody's own residuals are summed, which shows the misses they share.
        models: The models to draw. A comparison's default is its four best.
    """
    choice = choose_fits(result, person, models)
    counts = choice.data.counts[choice.rows]
    ax, cells, places = cell_axes(ax, choice.data.layout)
    ax.axhspan(-2, 2, color=PALE, alpha=0.6, linewidth=0)
    ax.axhline(0, color=GREY, linewidth=0.6)
    key = []
    for index, fit in enumerate(choice.fits):
        chances = np.nan_to_num(fit.probabilities[choice.rows])
        expected = chances * counts.sum(axis=2, keepdims=True)
        variance = np.maximum((expected * (1 - chances)).sum(axis=0), 1e-6)
        residuals = np.where(counts.sum(axis=(0, 2))[:, None] > 0, (counts - expected).sum(axis=0), np.nan)
        heights = (residuals / np.sqrt(variance))[cells]
        shifted = places + 0.7 * (index - (len(choice.fits) - 1) / 2) / len(choice.fits)
        ax.vlines(shifted, 0, heights, choice.look(fit).colour, linewidth=0.8)
        key.append(
            (ax.plot(shifted, heights, markersize=5, **choice.look(fit).points())[0], paper_name(fit.model))
        )
    reach = max(3, *np.abs(ax.get_ylim()))
    ax.set_ylim(-reach, reach)
    label(ax, choice.title, ax.get_xlabel(), "Standardised residual")
    legend(ax, key, "beside", choice.heading)
    return ax


def cell_axes(ax: Axes | None, layout: Layout) -> tuple[Axes, Bools, Floats]:
    """Axes with a place for each cell, tree by tree; which cells those are; and their places.

    A yes/no tree gets one place, since its "new" responses mirror its "old" ones.
    """
    binary = layout.task == BINARY
    cells = layout.cells & (np.arange(layout.width) >= binary)
    trees, categories = np.nonzero(cells)
    places = np.arange(len(trees)) + (0.0 if binary else 0.8) * trees
    ax = axes(ax, float(np.clip(3 + 0.2 * len(places), 6.6, 12)), 3.6)
    names = [tree.label for tree in layout.trees]
    if not binary:
        upper = ax.secondary_xaxis("top")
        middles = [places[trees == tree].mean() for tree in range(len(names))]
        name_ticks(
            upper.xaxis, middles, names, rotation=90 * (sum(map(len, names)) > max(70, 2.2 * len(places)))
        )
        upper.tick_params(length=0)
        upper.spines["top"].set_visible(False)
        for border in places[1:][np.diff(trees) > 0]:
            ax.axvline(border - 0.9, color=GREY, linewidth=0.4)
        names = [layout.trees[tree].categories[at] for tree, at in zip(trees, categories, strict=True)]
    name_ticks(ax.xaxis, places, names, rotation=90 * (max(map(len, names)) * len(names) > 70))
    ax.set_xlim(-0.7, places[-1] + 0.7)
    words = {BINARY: '"Old" responses, by kind of trial', RATINGS: 'Rating (1 is the surest "new")'}
    ax.set_xlabel(words.get(layout.task, "Response"))
    return ax, cells, places
