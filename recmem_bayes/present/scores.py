"""Plots of a comparison: who is best described by what, and what each model pays for its fit."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm, ListedColormap
from matplotlib.patches import Patch

from recmem_bayes.base.errors import RecmemError, suggest
from recmem_bayes.base.names import paper_name
from recmem_bayes.present.choice import expect, ranking, rows_of, whose
from recmem_bayes.present.style import GREY, PALE, SMALL, Key, axes, label, legend, look, name_ticks, shown
from recmem_bayes.studies.comparison import EVIDENCE, Comparison
from recmem_bayes.studies.complexity import Complexity
from recmem_bayes.studies.group.verdict import POPULATION
from recmem_bayes.studies.scores import win_shares

# Steps of the distance from a person's best score, on the log-likelihood's scale, and their shades.
_STEPS = (1, 3, 10)
_SHADES = ("#08264f", "#4a90c4", "#a5cbe4", "#e1edf6", "#ffffff")
_NAMED_PEOPLE = 60


def plot_verdict(result: Comparison, *, ax: Axes | None = None) -> Axes:
    """How far each model is behind the best, with one standard error over people, and which are ruled out."""
    verdict = expect(result, Comparison, "compare").verdict()
    table = verdict.to_frame()
    ax, places, key = axes(ax, 6.6, 1.4 + 0.3 * len(table)), np.arange(len(table)), Key()
    ax.hlines(places, table.delta - table.delta_se, table.delta + table.delta_se, GREY, linewidth=1)
    for name, rows, style in (
        ("Left standing", ~table.ruled_out, look(0).points()),
        ("Ruled out", table.ruled_out, look(0).points(markerfacecolor="white")),
    ):
        if rows.any():
            key.append((ax.plot(table.delta[rows], places[rows], zorder=3, **style)[0], name))
    ax.axvline(0, color=PALE, linewidth=1, zorder=0)
    name_ticks(ax.yaxis, places, list(map(paper_name, table.model)))
    ax.set_ylim(len(table) - 0.5, -0.5)
    measure = "predictive log-likelihood" if verdict.basis == POPULATION else verdict.basis
    rows = np.flatnonzero(result.counted).tolist()
    title = f"The verdict on {len(rows):,} people" if len(rows) > 1 else whose(result.data.ids, rows)
    label(ax, title, f"Behind the best, in {measure}", "")
    legend(ax, key, "beside")
    return ax


def plot_scores(result: Comparison, criterion: str = "nml", *, ax: Axes | None = None) -> Axes:
    """How far each model is behind each person's best. People are grouped by their winner.

    One person's scores are drawn as bars. People who are left out of the sums are left out here.
    """
    criterion = _criterion(result, criterion)
    rows = np.flatnonzero(result.counted & result.winners()[criterion].notna().to_numpy())
    if not len(rows):
        raise RecmemError("FIA names no winner for these data, since it misorders nested models. Use NML.")
    scores, errors = (table[rows] for table in result.scores[criterion])
    order = np.argsort(scores.sum(axis=0), kind="stable")
    behind = (scores - scores.min(axis=1, keepdims=True))[:, order]
    best, places = win_shares(scores, errors)[:, order] > 0, np.arange(len(order))
    ax, measure = axes(ax, 8.4 if len(rows) > 1 else 5.6, 1.5 + 0.3 * len(order)), _name(criterion)
    if len(rows) == 1:
        bars = ax.barh(places, behind[0], 0.6, color=look(0).colour)
        ax.bar_label(bars, fmt="%.2f", padding=3, fontsize=SMALL)
        ax.margins(x=0.12)
        label(ax, whose(result.data.ids, rows.tolist()), f"{measure} above the best model's", "")
    else:
        people = np.lexsort((-np.where(best, np.inf, behind).min(axis=1), best.argmax(axis=1)))
        steps = np.array(_STEPS) * _unit(criterion)
        shades = np.where(best, 0, 1 + np.searchsorted(steps, behind, side="right"))[people].T
        named = len(rows) <= _NAMED_PEOPLE
        ax.pcolormesh(
            np.arange(len(rows) + 1) + 0.5,
            np.arange(len(order) + 1) - 0.5,
            shades,
            cmap=ListedColormap(_SHADES),
            norm=BoundaryNorm(np.arange(len(_SHADES) + 1) - 0.5, len(_SHADES)),
            rasterized=not named,
        )
        ax.hlines(places + 0.5, 0.5, len(rows) + 0.5, "white", linewidth=2)
        if named:
            ids = [shown(result.data.ids[row], 14) for row in rows[people]]
            name_ticks(ax.xaxis, np.arange(len(rows)) + 1, ids, rotation=90, fontsize=7)
        names = ["best, or tied", *(f"under {step}" for step in steps), f"{steps[-1]} or more"]
        key = [
            (Patch(facecolor=c, edgecolor=GREY, linewidth=0.5), n)
            for c, n in zip(_SHADES, names, strict=True)
        ]
        legend(ax, key, "beside", f"{measure} above the best")
        label(ax, f"{measure} for each of {len(rows):,} people", "People, grouped by their best model", "")
    name_ticks(ax.yaxis, places, [paper_name(result.models[at]) for at in order])
    ax.set_ylim(len(order) - 0.5, -0.5)
    return ax


def plot_flexibility(
    result: Comparison, person: object = None, *, criterion: str = "nml", ax: Axes | None = None
) -> Axes:
    """Each model's misfit against its penalty. Models on one diagonal have the same score.

    Args:
        person: An id. By default, the plot shows means over people.
    """
    criterion = _criterion(result, criterion)
    rows = rows_of(result.data.ids, person)
    if not (rows := [row for row in rows if result.counted[row]]):
        raise RecmemError(f"Person {person} is in no comparison: {result.left_out[str(person)]}.")
    fits, unit = list(result.fits.values()), _unit(criterion)
    misfit = np.array([fit.g2[rows].mean() * unit / 2 for fit in fits])
    loglik = np.array([fit.loglik[rows].mean() for fit in fits])
    penalty = result.scores[criterion][0][rows].mean(axis=0) + unit * loglik
    ax, order = axes(ax, 6.6, 4.2), np.argsort(misfit + penalty, kind="stable")
    key, overall = Key(), ranking(result)
    for at in order:
        style = look(overall.index(fits[at].model)).points(markersize=8, zorder=3 - len(key) / 100)
        key.append((ax.plot(penalty[at], misfit[at], **style)[0], paper_name(fits[at].model)))
    ax.margins(0.12)
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    across, least = np.array([left, right]), (misfit + penalty).min()
    for score in least + np.arange(-8, 9) * (right - left + top - bottom) / 8:
        ax.plot(across, score - across, color=PALE, linewidth=0.7, zorder=1)
    key.append((ax.plot(across, least - across, color=GREY, linewidth=1, zorder=1)[0], "Equal to the best"))
    ax.set(xlim=(left, right), ylim=(bottom, top))
    title = f"Means over {len(rows):,} people" if len(rows) > 1 else whose(result.data.ids, rows)
    label(ax, title, f"Flexibility: {_name(criterion)} penalty", "Misfit: G²" + " / 2" * (unit == 1))
    legend(ax, key, "beside", "Best first")
    return ax


def plot_penalties(result: Complexity, *, ax: Axes | None = None) -> Axes:
    """Each model's FIA and NML penalties, with the least flexible model at the top."""
    table = expect(result, Complexity, "complexity").to_frame().sort_values("nml")
    ax, places = axes(ax, 5.6, 1.4 + 0.3 * len(table)), np.arange(len(table))
    ax.hlines(places, table["fia"], table["nml"], GREY, linewidth=0.8)
    key = [
        (ax.plot(table["nml"], places, zorder=3, **look(0).points())[0], "NML"),
        (ax.plot(table["fia"], places, markerfacecolor="white", **look(1).points())[0], "FIA"),
    ]
    name_ticks(ax.yaxis, places, list(map(paper_name, table.model)))
    ax.set_ylim(len(table) - 0.5, -0.5)
    ax.grid(axis="y", color=PALE, linewidth=0.5)
    ax.set_axisbelow(True)
    label(ax, f"Flexibility with {result.design.total:,} trials", "Penalty", "")
    legend(ax, key, "beside")
    return ax


def _criterion(result: Comparison, criterion: str) -> str:
    known = expect(result, Comparison, "compare").scores
    if (name := str(criterion).lower()) not in known:
        raise RecmemError(f"This comparison has no scores by {criterion!r}. {suggest(name, known)}")
    return name


def _name(criterion: str) -> str:
    return "−log evidence" if criterion == EVIDENCE else criterion.upper()


def _unit(criterion: str) -> int:
    """AIC and BIC are on twice the log-likelihood's scale."""
    return 2 if criterion in ("aic", "bic") else 1
