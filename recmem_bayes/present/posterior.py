"""Plots of a posterior: what it predicts, and for a hierarchical model its population."""

from collections.abc import Mapping
from typing import cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import MaxNLocator

from recmem_bayes.base.arrays import Floats
from recmem_bayes.base.errors import RecmemError, suggest, whole_number
from recmem_bayes.bayes.model.variables import unused_name
from recmem_bayes.bayes.results import is_posterior
from recmem_bayes.bayes.results.checks import residuals
from recmem_bayes.bayes.results.datatree import (
    SAMPLE,
    Posterior,
    data_of,
    is_hierarchical,
    likelihood_of,
    sampled,
    values_of,
    with_people,
)
from recmem_bayes.core.catalog import ModelLike, get_model
from recmem_bayes.core.design import Design, check_design
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.likelihood import likelihood as apply_model
from recmem_bayes.core.predictions import curve, rates_above
from recmem_bayes.engine.fit import fit
from recmem_bayes.present.choice import rows_of, whose
from recmem_bayes.present.panels import reach
from recmem_bayes.present.residuals import cell_axes
from recmem_bayes.present.roc import classes, observed_style, points, roc_axes, series
from recmem_bayes.present.style import (
    GREY,
    INK,
    PALE,
    Key,
    Options,
    axes,
    label,
    legend,
    look,
    name_ticks,
    shown,
)

INTERVAL = (0.5, 0.025, 0.975)
_CURVES = 300
# False-alarm rates, closer together near the ends, where curves bend most.
_ACROSS = np.sin(np.linspace(0, np.pi / 2, 81)) ** 2


def plot_predictive(tree: Posterior, person: object = None, *, ax: Axes | None = None) -> Axes:
    """The observed ROC points, each with a cross that spans 95% of its replicates on either axis.

    One person's plot adds their posterior curve. A tree model has no ROC, so its cells are shown instead.

    Args:
        person: An id. By default, the observed and the replicated counts are summed over people.
    """
    likelihood, data, replicas = likelihood_of(tree), data_of(tree), replicated(tree)
    rows = _rows(tree, person)
    layout, title = data.layout, whose(data.ids, rows)
    observed, replicas = data.counts[rows].sum(axis=0).astype(float), np.nansum(replicas[rows], axis=0)
    if not layout.is_roc:
        ax, cells, places = cell_axes(ax, layout)
        low, high = np.quantile(replicas[:, cells], INTERVAL[1:], axis=0)
        bars = ax.vlines(places, low, high, look(5).colour, linewidth=7)
        (dots,) = ax.plot(places, observed[cells], **observed_style(0))
        label(ax, title, ax.get_xlabel(), "Count")
        legend(ax, [(dots, "Observed"), (bars, "95% of replicates")], "beside")
        return ax
    ax, key = roc_axes(ax, title), Key()
    for index, (name, trees) in enumerate(series(layout).items()):
        middle, *ends = np.quantile(points(layout, rates_above(replicas), trees), INTERVAL, axis=1)
        reaches = np.abs(np.array(ends) - middle)
        thin: Options = {"fmt": "none", "elinewidth": 0.8, "capsize": 2, "capthick": 0.8, "zorder": 3}
        crosses = ax.errorbar(
            middle[0], middle[1], reaches[:, 1], reaches[:, 0], ecolor=look(index).colour, **thin
        )
        style = observed_style(index, markersize=4)
        key.append((ax.plot(*points(layout, rates_above(observed), trees), **style)[0], name or "Observed"))
    key.append((crosses, "95% of replicates"))
    if len(rows) == 1:
        key += _bands(ax, likelihood, {name: draws[..., rows[0]] for name, draws in values_of(tree).items()})
    legend(ax, key, "lower right")
    return ax


def plot_predictive_residuals(tree: Posterior, person: object = None, *, ax: Axes | None = None) -> Axes:
    """Observed less predicted counts in each cell, in predictive standard deviations. The band is ±2.

    With many trials, a miss of five of these is too small to see on an ROC.

    Args:
        person: An id. By default, the observed and the replicated counts are summed over people.
    """
    data, rows = data_of(tree), _rows(tree, person)
    heights = np.zeros(data.layout.cells.shape)
    heights[data.layout.cells] = residuals(tree, rows)["z"]
    ax, cells, places = cell_axes(ax, data.layout)
    ax.axhspan(-2, 2, color=PALE, alpha=0.6, linewidth=0)
    ax.vlines(places, 0, heights[cells], look(0).colour, linewidth=0.8)
    ax.plot(places, heights[cells], markersize=5, **look(0).points())
    ax.set_ylim(1.1 * max(3, np.abs(heights).max()) * np.array([-1, 1]))
    label(ax, whose(data.ids, rows), ax.get_xlabel(), "Residual, in predictive SDs")
    return ax


def plot_prior_roc(
    source: Posterior | ModelLike,
    design: Design | None = None,
    *,
    draws: int = 100,
    seed: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """The ROCs of people drawn from a prior. With several classes of old items, those of the first.

    Args:
        source: A posterior, for the prior that it was sampled under; or a model, for its Jeffreys prior
            in `design`.
    """
    draws = whole_number("draws", draws, 1, 10_000)
    if is_posterior(source):
        likelihood, values = likelihood_of(source), values_of(source, "prior")
    else:
        from recmem_bayes.bayes.sampling.prior import sample_prior  # loads PyMC

        likelihood = apply_model(get_model(cast(ModelLike, source)), check_design(design).layout)
        table = sample_prior(likelihood.model, check_design(design), draws, seed)
        sources = {str(term): source for term, source in likelihood.columns}
        values = {free: table[name].to_numpy() for name, free in sources.items() if isinstance(free, str)}
    name, trees = next(iter(classes(likelihood.layout).items()))
    lines = _curves(likelihood, _thinned(likelihood, values, draws), trees[0])
    title = f"{shown(likelihood.model.name)}\n{len(lines)} people from the prior"
    ax = roc_axes(ax, f"{title}: {shown(name)}" if name else title)
    ax.add_collection(LineCollection(lines, color=look(0).colour, linewidth=0.7, alpha=0.35))
    return ax


def plot_population_roc(tree: Posterior, *, ax: Axes | None = None) -> Axes:
    """A hierarchical model's ROC at the group's medians, with its 95% band, over each person's own."""
    likelihood = _hierarchical(tree)
    ax = roc_axes(ax, f"{shown(likelihood.model.name)}: the population")
    people = {name: np.median(draws, axis=(0, 1)) for name, draws in values_of(tree).items()}
    key = _bands(ax, likelihood, values_of(tree, suffix="_group"))
    for index, trees in enumerate(classes(likelihood.layout).values()):
        lines = _curves(likelihood, people, trees[0])
        style = look(index).line(linewidth=0.4, alpha=min(0.4, 3 / len(lines) ** 0.6))
        ax.add_collection(LineCollection(lines, zorder=1, **style))
    key.append((ax.plot([], [], color=GREY, linewidth=0.5)[0], "Each person"))
    legend(ax, key, "lower right")
    return ax


def plot_shrinkage(tree: Posterior, parameter: str | None = None, *, ax: Axes | None = None) -> Axes:
    """How a hierarchical model moves each person from their own best fit towards the group.

    Args:
        parameter: A free parameter, such as "mu" or "R[strong]"; by default, the first.
    """
    likelihood = _hierarchical(tree)
    if (name := likelihood.free[0] if parameter is None else parameter) not in likelihood.free:
        raise RecmemError(
            f"{likelihood.model.name} has no free parameter {name!r}. {suggest(str(name), likelihood.free)}"
        )
    alone = fit(data_of(tree), likelihood.model, jobs=1).estimates.values[:, likelihood.free.index(name)]
    shrunk = np.median(values_of(tree)[name], axis=(0, 1))
    alone, shrunk = np.array([alone, shrunk])[:, np.lexsort((shrunk, alone))]
    middle, *band = np.quantile(values_of(tree, suffix="_group")[name], INTERVAL)
    ax, ranks, (low, high) = axes(ax, 6.6), np.arange(len(alone)) + 1, reach(np.array([alone, shrunk]))
    edge, size = alone.clip(low, high), 4 if len(alone) < 60 else 2.5
    ax.vlines(ranks, edge, shrunk, GREY, linewidth=0.6)
    own: Options = {
        "color": INK,
        "markerfacecolor": "white",
        "markersize": size,
        "markeredgewidth": 0.7,
        "ls": "none",
    }
    key: Key = [(ax.plot(ranks[edge == alone], alone[edge == alone], marker="o", **own)[0], "Fitted alone")]
    if (beyond := (alone < low) | (alone > high)).any():
        key.append(
            (ax.plot(ranks[beyond], edge[beyond], marker="x", clip_on=False, **own)[0], "Off the scale")
        )
    key.append((ax.plot(ranks, shrunk, "o", color=look(0).colour, markersize=size)[0], "Posterior median"))
    span = ax.axhspan(*band, color=PALE, zorder=0)
    key.append(((span, ax.axhline(middle, color=INK, linewidth=0.8)), "Group median, 95%"))
    ax.set_ylim(low, high)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    label(ax, "Shrinkage", "People, in order of their own fit", shown(name))
    legend(ax, key, "beside")
    return ax


def plot_effects(tree: Posterior, *, ax: Axes | None = None) -> Axes:
    """The effects of conditions and traits on the group's medians, with 50% and 95% intervals."""
    if not (found := effects(tree)):
        raise RecmemError("This posterior has no effects: it has neither conditions nor `effects` of traits.")
    ax, places = axes(ax, 6.6, 1.3 + 0.3 * len(found)), np.arange(len(found))
    middle, low, high, lower, upper = np.quantile(list(found.values()), (*INTERVAL, 0.25, 0.75), axis=1)
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.hlines(places, low, high, look(0).colour, linewidth=1.2)
    ax.hlines(places, lower, upper, look(0).colour, linewidth=4)
    ax.plot(middle, places, **observed_style(1, marker="o"))
    name_ticks(ax.yaxis, places, list(found))
    ax.set_ylim(len(found) - 0.5, -0.5)
    label(ax, "Effects", "Difference in the group's median", "")
    return ax


def effects(tree: Posterior) -> dict[str, Floats]:
    """Each effect's draws, by its name."""
    if (name := unused_name(_hierarchical(tree), "effect")) not in tree["posterior"]:
        return {}
    array = tree["posterior"][name].transpose(..., *SAMPLE)
    return {
        str(text): draws.ravel()
        for text, draws in zip(array[array.dims[0]].values, array.values, strict=True)
    }


def replicated(tree: Posterior) -> Floats:
    """Posterior predictive counts, (person, draw, tree, category)."""
    counts = tree["posterior_predictive"][unused_name(likelihood_of(tree), "counts")]
    values = with_people(counts).transpose("id", *SAMPLE, ...).values
    return values.reshape(len(values), -1, *values.shape[3:])


def _rows(posterior: Posterior, person: object) -> list[int]:
    if not (rows := sorted(set(rows_of(data_of(posterior).ids, person)) & set(sampled(posterior)))):
        raise RecmemError(f"There is no posterior to plot for {'anybody' if person is None else person}.")
    return rows


def _hierarchical(tree: Posterior) -> Likelihood:
    likelihood = likelihood_of(tree)
    if not is_hierarchical(tree):
        raise RecmemError("This plot needs a population: sample with hierarchical=True.")
    return likelihood


def _thinned(likelihood: Likelihood, values: Mapping[str, Floats], most: int) -> dict[str, Floats]:
    """At most this many draws, evenly spaced, of those that give a curve."""
    flat = {name: draws.ravel() for name, draws in values.items()}
    needed = [flat[parameter.name] for parameter in likelihood.shared] or list(flat.values())[:1]
    known = np.flatnonzero(np.isfinite(needed).all(axis=0))
    kept = known[np.linspace(0, len(known) - 1, min(most, len(known))).astype(int)]
    return {name: draws[kept] for name, draws in flat.items()}


def _curves(likelihood: Likelihood, values: Mapping[str, Floats], old: int) -> list[Floats]:
    """The ROC at each draw, as (point, false alarm or hit)."""
    lines = np.stack(curve(likelihood, values, old, 61), axis=-1)
    return list(lines.reshape(-1, *lines.shape[-2:]))


def _bands(ax: Axes, likelihood: Likelihood, values: Mapping[str, Floats]) -> Key:
    """Each class's median hit rate at each false-alarm rate, with its 95% band."""
    key, values = Key(), _thinned(likelihood, values, _CURVES)
    for index, (name, trees) in enumerate(classes(likelihood.layout).items()):
        hits = [np.interp(_ACROSS, *line.T) for line in _curves(likelihood, values, trees[0])]
        middle, *band = np.quantile(hits, INTERVAL, axis=0)
        area = ax.fill_between(_ACROSS, *band, color=look(index).colour, alpha=0.2, linewidth=0)
        key.append(
            ((area, ax.plot(_ACROSS, middle, **look(index).line())[0]), f"{name or 'Curve'}: median, 95%")
        )
    return key
