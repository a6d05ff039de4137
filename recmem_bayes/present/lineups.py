"""The plots of eyewitness research: the lineup ROC, and accuracy against confidence."""

import numpy as np
from matplotlib.axes import Axes

from recmem_bayes.base.arrays import Floats
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.names import paper_name
from recmem_bayes.core.data import Data
from recmem_bayes.core.tasks.lineup import LINEUP, SEQUENTIAL
from recmem_bayes.present.choice import Choice, Fits, Names, choose
from recmem_bayes.present.roc import fitted_style, observed_style, wilson
from recmem_bayes.present.style import GREY, INK, Key, Look, axes, label, legend, look, name_ticks
from recmem_bayes.studies.measures.lineups import Picks, picks
from recmem_bayes.studies.measures.table import Settings


def plot_lineup_roc(
    result: Data | Fits, person: object = None, *, models: Names = None, ax: Axes | None = None
) -> Axes:
    """Correct against false identifications of a suspect, at each level of confidence."""
    choice, observed, title = _witnesses(result, person, models)
    ax, key = axes(ax, 4.6, 4.2), Key()
    for name, own, style in _predictions(choice):
        false, correct = own.roc()
        (line,) = ax.plot(np.append(0, false), np.append(0, correct), **style.line(linewidth=1.0))
        key.append(((line, ax.plot(false, correct, **fitted_style(style))[0]), name))
    for index, (name, own) in enumerate(observed.items()):
        false, correct = own.roc()
        across = np.abs(wilson(false * own.among, own.absent) / own.among - false)
        upright = np.abs(wilson(correct, own.present) - correct)
        drawn = ax.errorbar(
            false, correct, upright, across, ecolor=GREY, elinewidth=0.7, **observed_style(index)
        )
        if not choice.fits:
            ax.plot(np.append(0, false), np.append(0, correct), **look(index).line(color=INK, linewidth=0.9))
        key.append((drawn.lines[0], name or "Observed"))
    right = ax.get_xlim()[1]
    ax.plot([0, right], [0, right], color=GREY, linewidth=0.6, zorder=1)
    ax.set(xlim=(0, right), ylim=(0, min(1, 1.1 * ax.get_ylim()[1])))
    is_estimated = any(own.among > 1 for own in observed.values())
    label(ax, title, "Estimated false ID rate" if is_estimated else "False ID rate", "Correct ID rate")
    legend(ax, list({name: (mark, name) for mark, name in key}.values()), "lower right", choice.heading)
    return ax


def plot_confidence_accuracy(
    result: Data | Fits, *, base_rate: float | None = None, models: Names = None, ax: Axes | None = None
) -> Axes:
    """How often an identified suspect is guilty, at each level of confidence, with 95% intervals.

    Args:
        result: Lineups, a fit or a list of fits to them, or a comparison.
        base_rate: The share of lineups that hold the culprit. By default, the experiment's own.
        models: The models to draw. A comparison's default is its four best.
    """
    choice, observed, title = _witnesses(result, None, models)
    base_rate = Settings(base_rate=base_rate).base_rate
    ax, key = axes(ax, 4.6, 4.2), Key()
    levels = list(dict.fromkeys(level for own in observed.values() for level in own.confidence))

    def places(own: Picks) -> Floats:
        return np.array([levels.index(level) for level in own.confidence], dtype=float)

    for name, own, style in _predictions(choice):
        key.append((ax.plot(places(own), own.accuracy(base_rate)[0], **style.line(linewidth=1.2))[0], name))
    for index, (name, own) in enumerate(observed.items()):
        accuracy, *ends = own.accuracy(base_rate)
        shifted = places(own) + 0.08 * (index - (len(observed) - 1) / 2)
        drawn = ax.errorbar(
            shifted, accuracy, np.abs(ends - accuracy), ecolor=GREY, elinewidth=0.7, **observed_style(index)
        )
        if not choice.fits:
            ax.plot(shifted, accuracy, **look(index).line(color=INK, linewidth=0.9))
        key.append((drawn.lines[0], name or "Observed"))
    name_ticks(ax.xaxis, range(len(levels)), [level or "Any" for level in levels])
    ax.set(xlim=(-0.5, len(levels) - 0.5), ylim=(max(0, min(0.5, ax.get_ylim()[0])), 1.01))
    label(
        ax,
        title if base_rate is None else f"{title}, base rate {base_rate:.0%}",
        "Confidence",
        "Suspect ID accuracy",
    )
    legend(ax, list({name: (mark, name) for mark, name in key}.values()), "lower right", choice.heading)
    return ax


def _witnesses(result: Data | Fits, person: object, models: Names) -> tuple[Choice, dict[str, Picks], str]:
    choice = choose(result, person, models)
    if choice.data.layout.task not in (LINEUP, SEQUENTIAL):
        raise RecmemError(f"This plot needs lineups, but these data have {choice.data.layout}.")
    choice = choice.as_one()
    counts = choice.data.counts[choice.rows[0]]
    return choice, picks(choice.data.layout, counts.astype(float)), f"{counts.sum():,} lineups"


def _predictions(choice: Choice) -> list[tuple[str, Picks, Look]]:
    """Each model's expected picks in each condition, with a name and a look."""
    row, found = choice.rows[0], []
    for fit in choice.fits:
        expected = np.nan_to_num(fit.probabilities[row]) * choice.data.trials[row][:, None]
        for at, (name, own) in enumerate(picks(choice.data.layout, expected).items()):
            if len(choice.fits) == 1:
                found.append((", ".join(filter(None, (paper_name(fit.model), name))), own, look(at)))
            else:
                found.append((paper_name(fit.model), own, choice.look(fit)))
    return found
