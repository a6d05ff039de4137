"""ArviZ's figures of whether chains can be trusted. Each takes draws, (chain, draw), by name."""

import math
import warnings
from collections.abc import Callable, Hashable, Mapping

import arviz_plots
import matplotlib
import numpy as np
import xarray as xr
from arviz_base.labels import MapLabeller
from arviz_stats.base import array_stats
from matplotlib import pyplot
from matplotlib.figure import Figure

from recmem_bayes.base.arrays import Bools, Floats
from recmem_bayes.bayes.results.datatree import SAMPLE
from recmem_bayes.present.style import shown

Draws = Mapping[str, Floats]
_ACROSS, _PANEL_WIDTH, _PANEL_HEIGHT = 4, 2.5, 1.8
_RANKED_DRAWS = 125  # of each chain, far enough apart to be independent, as the test of ranks assumes
_HEAVY_TAIL = 100  # a quantity that reaches this many times its median is drawn as its logarithm
# Users' names are shown as typed, never read as TeX.
_SETTINGS = {
    "text.parse_math": False,
    "font.size": 9,
    "figure.constrained_layout.use": True,
    "interactive": False,
}


def least_mixed(draws: Draws, most: int) -> dict[str, Floats]:
    """At most this many quantities, in their order: those with the smallest effective sample sizes."""
    moving = [name for name, own in draws.items() if np.isfinite(own).all() and np.ptp(own) > 0]
    kept = sorted(moving, key=lambda name: array_stats.ess(draws[name]))[:most]
    return {name: draws[name] for name in moving if name in kept}


def ranks(draws: Draws) -> Figure:
    """How each chain's ranks among all draws depart from uniform."""
    length = next(iter(draws.values())).shape[1]
    apart = {name: own[:, :: math.ceil(length / _RANKED_DRAWS)] for name, own in draws.items()}
    band = {"ecdf_pit": {"n_chains": 1}}  # ArviZ 0.8's band for two chains covers every possible line
    return _drawn(arviz_plots.plot_rank, apart, {}, col_wrap=_ACROSS, stats=band)


def traces(draws: Draws, diverging: Bools) -> Figure:
    """Each chain's path, with a mark at each divergence."""
    visuals = {"trace": {"width": 0.35, "alpha": 0.7}}
    return _drawn(arviz_plots.plot_trace, draws, {"diverging": diverging}, col_wrap=_ACROSS, visuals=visuals)


def pairs(draws: Draws, diverging: Bools) -> Figure:
    """Each quantity against each other, with the divergent transitions marked."""
    visuals = {"divergence": bool(diverging.any()), "scatter": {"size": 3, "alpha": 0.25}}
    side = 1.5 * len(draws) + 0.5
    return _drawn(arviz_plots.plot_pair, draws, {"diverging": diverging}, size=(side, side), visuals=visuals)


def prior_and_posterior(draws: Draws, prior: Draws) -> Figure:
    """Each posterior density beside the prior's."""
    return _drawn(arviz_plots.plot_prior_posterior, draws, {}, prior, col_wrap=_ACROSS)


def energy(draws: Draws, energies: Floats) -> Figure:
    """The sampler's energies against their changes from one transition to the next."""
    return _drawn(arviz_plots.plot_energy, draws, {"energy": energies}, size=(6.4, 2.6), labelled=False)


def _drawn(
    plot: Callable[..., arviz_plots.PlotCollection],
    draws: Draws,
    statistics: Mapping[str, np.ndarray],
    prior: Draws | None = None,
    size: tuple[float, float] | None = None,
    labelled: bool = True,
    **options: object,
) -> Figure:
    """One of ArviZ's plots, as a figure that pyplot no longer holds."""
    names: dict[Hashable, Hashable] = {}
    groups = {"posterior": {}, "prior": {}, "sample_stats": dict(statistics)}
    for at, (name, own) in enumerate(draws.items()):
        both = [own] if prior is None else [own, prior[name]]
        heavy = all(each.min() > 0 for each in both) and any(
            each.max() > _HEAVY_TAIL * np.median(each) for each in both
        )
        names[key := f"v{at}"] = shown(f"log10 {name}" if heavy else name, 24)
        for group, values in zip(groups.values(), both, strict=False):
            group[key] = np.log10(values) if heavy else values
    datatree = xr.DataTree.from_dict({name: _dataset(arrays) for name, arrays in groups.items() if arrays})
    size = size or (
        _PANEL_WIDTH * min(len(draws), _ACROSS) + 0.8,
        _PANEL_HEIGHT * math.ceil(len(draws) / _ACROSS) + 0.3,
    )
    options |= {"labeller": MapLabeller(var_name_map=names)} if labelled else {}
    with matplotlib.rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # xarray's notices to ArviZ, on which no user can act
        collection = plot(datatree, backend="matplotlib", figure_kwargs={"figsize": size}, **options)
    pyplot.close(figure := collection.viz["figure"].item())
    return figure


def _dataset(arrays: Mapping[str, np.ndarray]) -> xr.Dataset:
    found = xr.Dataset({name: (SAMPLE, values) for name, values in arrays.items()})
    return found.assign_coords({dim: np.arange(found.sizes[dim]) for dim in SAMPLE})
