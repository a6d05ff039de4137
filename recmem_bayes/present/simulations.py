"""Plots of studies by simulation: recovery, planning and mimicry."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator, PercentFormatter

from recmem_bayes.base.arrays import Floats
from recmem_bayes.base.errors import RecmemError, suggest
from recmem_bayes.base.names import paper_name
from recmem_bayes.present.choice import expect, rows_of, whose
from recmem_bayes.present.style import GREY, INK, Key, Options, axes, label, legend, look, name_ticks, shown
from recmem_bayes.studies.mimicry import Mimicry
from recmem_bayes.studies.planning.result import Plan
from recmem_bayes.studies.planning.shapes import Trial
from recmem_bayes.studies.power import USUAL_POWER, Power
from recmem_bayes.studies.recover import GROUP, OPTIMAL, Recovery
from recmem_bayes.studies.scores import best_cut


def plot_recovery(result: Recovery, criterion: str | None = None, *, ax: Axes | None = None) -> Axes:
    """For two models, recovery against the difference in their penalties; for more, the confusion matrices.

    Args:
        criterion: Draw just this criterion's confusion matrix, for any number of models.
    """
    known = expect(result, Recovery, "recover").confusion
    if criterion is None:
        four = [GROUP, "nml", "aic", "bic"] if GROUP in known else list(known)
        return _confusion(result, four, ax) if result.differences is None else _pair(result, ax)
    if (name := str(criterion).lower()) not in known:
        raise RecmemError(f"This study has no rates for {criterion!r}. {suggest(name, known)}")
    return _confusion(result, [name], ax)


def plot_plan(result: Plan, *, ax: Axes | None = None) -> Axes:
    """How often the generating model comes first, against the people or, for one person, the trials.

    Bars are 95% Monte Carlo intervals.
    """
    alone = expect(result, Plan, "plan").people == 1

    def size(trial: Trial) -> int:
        return trial.design.total if alone else trial.people

    ax, chance = axes(ax, 6.6), 1 / len(result.models)
    sizes, rates, errors = np.array([(size(trial), trial.rate, trial.se) for trial in result.curve]).T
    key = _rate_curve(ax, sizes, rates, errors, "Best design")
    for name, trial, index in (("Budget", result.best, 1), ("Fewest that suffice", result.fewest, 3)):
        if trial:
            (mark,) = ax.plot(size(trial), trial.rate, markersize=7, zorder=3, **look(index).points())
            key.append((mark, f"{name}: {size(trial):,}"))
    key.append(
        (ax.axhline(result.target, color=INK, linestyle="--", linewidth=0.8), f"Target: {result.target:.0%}")
    )
    key.append((ax.axhline(chance, color=GREY, linestyle=":", linewidth=1), "Chance"))
    ax.set_ylim(min(chance, rates.min()) - 0.05, 1.01)
    across = "Trials per person" if alone else f"People, of {result.design.total:,} trials each"
    label(ax, shown(" or ".join(_names(result)), 60), across, "Generating model first")
    legend(ax, key, "beside")
    return ax


def plot_power(result: Power, *, ax: Axes | None = None) -> Axes:
    """The chance of detecting the effect against the number of people, with 95% Monte Carlo intervals."""
    curve, ax = expect(result, Power, "power").to_frame(), axes(ax)
    _rate_curve(ax, curve.people.to_numpy(), curve.power.to_numpy(), curve.se.to_numpy(), "Power")
    ax.axhline(USUAL_POWER, color=INK, linestyle="--", linewidth=0.8)
    ax.set_ylim(0, 1.01)
    title = shown(f"An effect of {result.effect:g} on {result.parameter}", 60)
    label(ax, title, "People" + " in each group" * result.between, "Power")
    return ax


def _rate_curve(ax: Axes, sizes: Floats, rates: Floats, errors: Floats, name: str) -> Key:
    drawn = ax.errorbar(
        sizes, rates, 1.96 * errors, marker="o", markersize=4, elinewidth=0.8, **look(0).line()
    )
    ax.set_xscale("log")
    name_ticks(
        ax.xaxis,
        sizes,
        [f"{size:,.0f}" for size in sizes],
        rotation=45 * (len(sizes) > 9 or sizes.max() > 999),
    )
    ax.xaxis.set_minor_locator(NullLocator())
    ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
    return [(drawn.lines[0], name)]


def plot_mimicry(result: Mimicry, person: object = None, *, ax: Axes | None = None) -> Axes:
    """The difference in fit in data simulated from each model, the best cut, and the observed difference.

    The outer bars also hold the most extreme 0.5% of each distribution.

    Args:
        person: An id. By default, the differences are summed over everybody.
    """
    rows = rows_of(expect(result, Mimicry, "mimicry").ids, person)
    simulated, observed = result.simulated[rows].sum(axis=0), result.observed[rows].sum()
    cut = best_cut(*simulated)[0]
    ends = [*np.quantile(simulated, [0.005, 0.995], axis=1).ravel(), cut - 0.5, cut + 0.5]
    edges = np.histogram_bin_edges(ends, int(np.clip(1.5 * simulated.shape[1] ** 0.5, 12, 60)))
    ax, key = axes(ax, 6.6), Key()
    for index, (model, sample) in enumerate(zip(_names(result), simulated, strict=True)):
        shares = np.histogram(sample.clip(edges[0], edges[-1]), edges)[0] / len(sample)
        area = ax.stairs(shares, edges, fill=True, color=look(index).colour, alpha=(0.35, 0.08)[index])
        key.append(((area, ax.stairs(shares, edges, **look(index).line(linewidth=1.2))), f"From {model}"))
    key.append((ax.axvline(cut, color=INK, linestyle=":", linewidth=1.2), f"Cut: {cut:z.2f}"))
    key.append((ax.axvline(observed, color=INK, linewidth=1.8), f"Observed: {observed:z.2f}"))
    first, second = (shown(model, 24) for model in _names(result))
    title = f"Summed over {len(rows):,} people" if len(rows) > 1 else whose(result.ids, rows)
    label(ax, title, f"G² of {second} − G² of {first}", "Share of simulated data sets")
    legend(ax, key, "beside")
    return ax


def _names(result: Recovery | Plan | Mimicry) -> list[str]:
    return list(map(paper_name, result.models))


def _name(criterion: str) -> str:
    return {OPTIMAL: "Optimum", GROUP: "Group verdict"}.get(criterion, criterion.upper())


def _pair(result: Recovery, ax: Axes | None) -> Axes:
    assert result.differences is not None
    table, ax = result.summary(), axes(ax, 6.8, 4)
    marked = table["penalty_difference"].to_numpy()
    margin = max(1.5, 0.3 * np.ptp(marked))
    cuts = np.union1d(np.linspace(marked.min() - margin, marked.max() + margin, 400), marked)
    first, second = (np.searchsorted(np.sort(own), cuts) / len(own) for own in result.differences)
    right = 1 - first, second
    key = [(ax.plot(cuts, np.mean(right, axis=0), color=INK, linewidth=1.8)[0], "Overall")]
    for index, (model, rates) in enumerate(zip(_names(result), right, strict=True)):
        style = look(index + 1).line(color=GREY, linewidth=1)
        key.append((ax.plot(cuts, rates, **style)[0], f"Data from {model}"))
    for index, row in enumerate(table.itertuples()):
        style = look(index).points(markersize=11 if index == 0 else 6, zorder=4)
        if row.criterion == OPTIMAL:
            style |= {"marker": "o", "markersize": 14, "markerfacecolor": "none", "markeredgewidth": 1.2}
        ax.vlines(row.penalty_difference, 0, row.rate, GREY, linewidth=0.5)
        key.append(
            (ax.plot(row.penalty_difference, row.rate, **style)[0], f"{_name(row.criterion)}: {row.rate:.1%}")
        )
    ax.set(xlim=cuts[[0, -1]], ylim=(0, 1.02))
    ax.yaxis.set_major_formatter(PercentFormatter(1, 0))
    one, two = (shown(model, 24) for model in _names(result))
    title = f"{result.datasets:,} simulated data sets from each model"
    label(ax, title, f"Penalty of {one} − penalty of {two}", "Generating model selected")
    legend(ax, key, "beside")
    return ax


def _confusion(result: Recovery, criteria: list[str], ax: Axes | None) -> Axes:
    """The matrices, two to a row, on one pair of axes."""
    size, across = len(result.models), min(len(criteria), 2)
    side = 1.6 + across * max(0.29 * size, 2)
    ax, step, places = axes(ax, side, side + 0.3), size * 1.16, np.arange(size)
    rates = result.summary().set_index("criterion")["rate"]
    for index, criterion in enumerate(criteria):
        top, left = step * np.array(divmod(index, across))
        matrix, edges = result.confusion[criterion], np.arange(size + 1) - 0.5
        ax.pcolormesh(left + edges, top + edges, matrix, cmap="Blues", vmin=0, vmax=1)
        title = f"{_name(criterion)}: {rates[criterion]:.1%} right"
        ax.text(left + (size - 1) / 2, top - 0.5 - 0.02 * size, title, ha="center", va="bottom", fontsize=9)
        for (row, column), share in np.ndenumerate(matrix):
            text: Options = {
                "color": "white" if share > 0.55 else INK,
                "fontweight": "bold" if row == column else "normal",
            }
            ax.text(
                left + column, top + row, f"{100 * share:.0f}", ha="center", va="center", fontsize=8, **text
            )
    ticks = np.concatenate([step * at + places for at in range(across)])
    name_ticks(ax.xaxis, ticks, _names(result) * across, rotation=45, ha="right", rotation_mode="anchor")
    name_ticks(ax.yaxis, ticks, _names(result) * across)
    ax.set(xlim=(-0.5, ticks[-1] + 0.5), ylim=(ticks[-1] + 0.5, size - step - 0.5))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    label(ax, f"Percent of {result.datasets:,} simulated {result.unit}", "Selected model", "Generating model")
    return ax
