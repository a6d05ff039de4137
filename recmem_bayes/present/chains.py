"""Figures that show whether chains can be trusted. Each takes draws, (chain, draw), by name."""

import itertools
from collections.abc import Mapping
from typing import Any

import arviz_plots
import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from matplotlib.figure import Figure
from scipy import stats

from recmem_bayes.base.arrays import Bools, Floats
from recmem_bayes.bayes.results.datatree import SAMPLE
from recmem_bayes.present.panels import as_panel, panels
from recmem_bayes.present.style import GREY, INK, Sheet, axes, label, look, shown

Draws = Mapping[str, Floats]
_MOST_POINTS = 1500
_RANK_BINS = 15
_HEAVY_TAIL = 100


def least_mixed(draws: Draws, most: int) -> dict[str, Floats]:
    """At most this many quantities, in their order: those with the smallest effective sample sizes."""
    moving = [name for name, own in draws.items() if np.isfinite(own).all() and np.ptp(own) > 0]
    kept = sorted(moving, key=lambda name: array_stats.ess(draws[name]))[:most]
    return {name: draws[name] for name in moving if name in kept}


def ranks(draws: Draws) -> Figure:
    """Each chain's histogram of its ranks among all chains, one above the other (Vehtari et al., 2021)."""
    figure, places = panels(len(draws), height=1.6)
    for (name, own), ax in zip(draws.items(), places, strict=True):
        shares = (stats.rankdata(own).reshape(own.shape) - 0.5) / own.size
        heights = np.array([np.histogram(chain, _RANK_BINS, (0, 1), density=True)[0] for chain in shares])
        floors, edges = 1.1 * heights.max() * np.arange(len(own)), np.linspace(0, 1, _RANK_BINS + 1)
        for chain, floor in enumerate(floors):
            ax.stairs(floor + heights[chain], edges, baseline=floor, fill=True, color=look(chain).colour)
        ax.hlines(floors + 1, 0, 1, INK, "dashed", linewidth=0.6)
        ax.set_yticks(floors + 0.5, [str(chain + 1) for chain in range(len(own))])
        as_panel(ax, name)
    figure.supxlabel("Fractional rank", fontsize=10)
    figure.supylabel("Chain", fontsize=10)
    return figure


def traces(draws: Draws) -> Figure:
    """ArviZ's trace plot, on our own axes, since its own would be made by pyplot."""
    figure, places = panels(len(draws), height=1.6)
    data = xr.Dataset({f"v{at}": (SAMPLE, own) for at, own in enumerate(draws.values())})
    data = data.assign_coords({dim: np.arange(data.sizes[dim]) for dim in SAMPLE})
    layout = {
        "/": xr.Dataset({"figure": np.array(figure, dtype=object)}),
        "plot": xr.Dataset({name: np.array(ax, dtype=object) for name, ax in zip(data, places, strict=True)}),
    }
    collection = arviz_plots.PlotCollection(
        data,
        xr.DataTree.from_dict(layout),
        aes={"color": ["chain"]},
        color=[look(chain).colour for chain in range(data.sizes["chain"])],
        backend="matplotlib",
    )
    arviz_plots.plot_trace(
        xr.DataTree.from_dict({"posterior": data}),
        sample_dims=list(SAMPLE),
        plot_collection=collection,
        visuals={"trace": {"width": 0.35, "alpha": 0.7}},
    )
    for (name, own), ax in zip(draws.items(), places, strict=True):
        ax.set_yscale(_scale(own))
        as_panel(ax, name)
    figure.supxlabel("Draw", fontsize=10)
    return figure


def pairs(draws: Draws, diverging: Bools) -> Figure:
    """Each quantity against each other. Divergent transitions are crosses."""
    names, size = list(draws), len(draws) - 1
    figure, step = Sheet(1.5 * size + 1.6, 1.4 * size + 1.4), max(diverging.size // _MOST_POINTS, 1)
    for column, row in itertools.combinations(range(size + 1), 2):
        ax = axes(figure.add_subplot(size, size, (row - 1) * size + column + 1))
        x, y = draws[names[column]], draws[names[row]]
        ax.plot(x.ravel()[::step], y.ravel()[::step], ".", color=look(0).colour, markersize=2, alpha=0.3)
        ax.plot(x[diverging], y[diverging], "x", color=look(1).colour, markersize=5)
        ax.set(xscale=_scale(x), yscale=_scale(y))
        label(ax, "", shown(names[column], 18), shown(names[row], 18))
        ax.label_outer()
    return figure


def prior_and_posterior(draws: Draws, prior: Draws) -> Figure:
    """Each posterior density, with the part of the prior that lies near it."""
    figure, places = panels(len(draws), height=1.8)
    for (name, own), ax in zip(draws.items(), places, strict=True):
        before = prior[name][np.isfinite(prior[name])]
        both, (low, high) = np.r_[before, own.ravel()], np.quantile(own, [0.01, 0.99])
        window = max(2 * low - high, both.min()), min(2 * high - low, both.max())
        for sample, bins, style in (
            (own.ravel(), 45, {"color": look(0).colour, "fill": True, "alpha": 0.6}),
            (before, 12, {"color": INK, "linestyle": "--", "baseline": None}),
        ):
            counts, edges = np.histogram(sample, bins, window)
            ax.stairs(counts / (max(len(sample), 1) * np.diff(edges)), edges, **style)
        as_panel(ax, name)
        ax.set_yticks([])
        ax.spines["left"].set_color(GREY)
    return figure


def _scale(draws: Floats) -> Any:
    return "log" if draws.min() > 0 and draws.max() > _HEAVY_TAIL * np.median(draws) else "linear"
