"""The plot that each task's papers show."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes

from recmem_bayes.base.arrays import Floats
from recmem_bayes.base.names import paper_name
from recmem_bayes.core.data import Data
from recmem_bayes.core.layout import NEW, OLD, ROC_TASKS
from recmem_bayes.core.predictions import rates_above
from recmem_bayes.core.tasks.lineup import LINEUP, SEQUENTIAL
from recmem_bayes.core.tasks.paired import FIRST, PAIRED, SECOND
from recmem_bayes.core.tasks.ranking import RANKING
from recmem_bayes.core.tasks.similarity import LURE, RESPONSES, SIMILARITY
from recmem_bayes.present.choice import Choice, Fits, Names, choose, data_in
from recmem_bayes.present.lineups import plot_confidence_accuracy, plot_lineup_roc
from recmem_bayes.present.residuals import cell_axes
from recmem_bayes.present.roc import fitted_style, observed_style, plot_roc, roc_axes, wilson
from recmem_bayes.present.style import GREY, INK, PALE, Key, axes, label, legend, look, name_ticks
from recmem_bayes.studies.measures.table import ratio


def plot_task(
    result: Data | Fits, person: object = None, *, models: Names = None, ax: Axes | None = None
) -> Axes:
    """The usual plot of the data's task: an ROC, or else the shares of the responses, with each model's fit.

    Args:
        result: Data, a fit, a list of fits to the same data, or a comparison.
        person: An id. By default, everybody's counts are summed.
        models: The models to draw. A comparison's default is its four best.
    """
    plot, _ = _PLOTS.get(data_in(result).layout.task, _SHARES)
    return plot(result, person, models=models, ax=ax)


def task_plots(result: Data | Fits) -> list[tuple[Axes, str]]:
    """The plots that a report shows of a task, each with its caption."""
    task = data_in(result).layout.task
    plot, caption = _PLOTS.get(task, _SHARES)
    plots = [(plot(result), caption)]
    if task in (LINEUP, SEQUENTIAL):
        plots.append(
            (
                plot_confidence_accuracy(result),
                "How often an identified suspect is guilty, with 95% intervals.",
            )
        )
    return plots


def plot_responses(
    result: Data | Fits, person: object = None, *, models: Names = None, ax: Axes | None = None
) -> Axes:
    """The share of each response to each kind of trial, with 95% intervals and each model's fitted shares.

    Without `person`, everybody's counts are summed, and so are the counts that their own fits expect.
    """
    choice = choose(result, person, models)
    layout = choice.data.layout
    ax, cells, places = cell_axes(ax, layout)
    shares, bars = _observed(choice)
    drawn = ax.bar(
        places,
        shares[cells],
        0.8,
        color=PALE,
        edgecolor=GREY,
        linewidth=0.5,
        yerr=bars[:, cells],
        ecolor=INK,
        error_kw={"elinewidth": 0.7},
    )
    key: Key = [(drawn, "Observed")]
    for index, (fit, expected) in enumerate(zip(choice.fits, _expected(choice), strict=True)):
        # Fitted points stand beside the error bar, not on it.
        shifted = places + (-0.22, 0.22, -0.34, 0.34)[index % 4]
        key.append(
            (
                ax.plot(shifted, expected[cells], markersize=5, **choice.look(fit).points())[0],
                paper_name(fit.model),
            )
        )
    label(
        ax,
        choice.title,
        "Rank of the item to be found" if layout.task == RANKING else ax.get_xlabel(),
        "Share of trials",
    )
    legend(ax, key if choice.fits else [], "beside", choice.heading)
    return ax


def _observed(choice: Choice) -> tuple[Floats, Floats]:
    """The summed shares as (tree, category), and the lengths of their error bars."""
    counts = choice.data.counts[choice.rows].sum(axis=0).astype(float)
    trials = counts.sum(axis=1, keepdims=True)
    shares = ratio(counts, trials)
    return shares, np.abs(wilson(shares, trials) - shares)


def _expected(choice: Choice) -> list[Floats]:
    """Each fit's shares as (tree, category), weighted by people's trials."""
    trials = choice.data.trials[choice.rows][..., None]
    return [
        ratio((np.nan_to_num(fit.probabilities[choice.rows]) * trials).sum(axis=0), trials.sum(axis=0))
        for fit in choice.fits
    ]


def _plot_paired(
    result: Data | Fits, person: object = None, *, models: Names = None, ax: Axes | None = None
) -> Axes:
    """The ROC of a choice between two: "second" where that is right, against where it is wrong."""
    choice = choose(result, person, models)
    trees = choice.data.layout.trees
    ax, key = roc_axes(ax, choice.title), Key()
    pairs = list(
        zip(
            *([at for at, tree in enumerate(trees) if tree.stimulus == place] for place in (FIRST, SECOND)),
            strict=True,
        )
    )
    for fit, expected in zip(choice.fits, _expected(choice), strict=True):
        for pair in pairs:
            x, y = rates_above(expected)[list(pair)]
            (line,) = ax.plot(np.r_[1, x, 0], np.r_[1, y, 0], **choice.look(fit).line(linewidth=1.0))
            (rings,) = ax.plot(x, y, **fitted_style(choice.look(fit)))
        key.append(((line, rings), paper_name(fit.model)))
    for index, pair in enumerate(pairs):
        counts = choice.data.counts[choice.rows].sum(axis=0)[list(pair)].astype(float)
        rates = rates_above(counts)
        bars = np.abs(wilson(rates, counts.sum(axis=1, keepdims=True)) - rates)
        drawn = ax.errorbar(
            rates[0], rates[1], bars[:, 1], bars[:, 0], ecolor=GREY, elinewidth=0.7, **observed_style(index)
        )
        key.append((drawn.lines[0], trees[pair[0]].condition or "Observed"))
    label(ax, choice.title, 'P("second" | old item first)', 'P("second" | old item second)')
    legend(ax, key, "lower right", choice.heading)
    return ax


def _plot_similarity(
    result: Data | Fits, person: object = None, *, models: Names = None, ax: Axes | None = None
) -> Axes:
    """Each response's share, from old items through the bins of lures to new items."""
    choice = choose(result, person, models)
    trees = choice.data.layout.trees
    blocks = list(dict.fromkeys(tree.block for tree in trees))
    order = sorted(
        range(len(trees)),
        key=lambda at: (blocks.index(trees[at].block), (OLD, LURE, NEW).index(trees[at].stimulus)),
    )
    places = np.arange(len(order)) + np.array([blocks.index(trees[at].block) for at in order])
    ax, key = axes(ax, min(4 + 0.35 * len(order), 12), 3.8), Key()
    shares, bars = _observed(choice)
    for at, response in enumerate(RESPONSES):
        line = np.full(places[-1] + 1, np.nan)  # Gaps keep the conditions apart.
        line[places] = shares[order, at]
        ax.errorbar(places, shares[order, at], bars[:, order, at], fmt="none", ecolor=GREY, elinewidth=0.7)
        marks = observed_style(at, linestyle=look(at).dashes, linewidth=0.9)
        key.append((ax.plot(line, **marks)[0], f'"{response.capitalize()}"'))
    for fit, expected in zip(choice.fits, _expected(choice), strict=True):
        key.append(
            (ax.plot(places, expected[order], **fitted_style(choice.look(fit)))[0], paper_name(fit.model))
        )
    names = [trees[at].label.capitalize() for at in order]
    name_ticks(ax.xaxis, places, names, rotation=90 * (len(blocks) > 1))
    ax.set_ylim(0, 1)
    label(ax, choice.title, "Item", "Share of responses")
    legend(ax, key, "beside", choice.heading)
    return ax


_SHARES = (
    plot_responses,
    "The share of each response, with 95% intervals. Any marks are the models' fitted shares.",
)
_PLOTS: dict[str, tuple[Callable[..., Axes], str]] = {
    **dict.fromkeys(ROC_TASKS, (plot_roc, "The ROC, with 95% intervals.")),
    **dict.fromkeys(
        (LINEUP, SEQUENTIAL),
        (plot_lineup_roc, "The lineup ROC, with 95% intervals. Any rings are fitted points."),
    ),
    PAIRED: (_plot_paired, "The ROC of the two places, with 95% intervals. Any rings are fitted points."),
    SIMILARITY: (
        _plot_similarity,
        "The share of each response, with 95% intervals. Any rings are fitted shares.",
    ),
}
