"""Data and models that these tests share, and figures from an implementation that shares no code with ours.

The figures are for three bias levels with 20 trials per cell, and come from importance sampling.
"""

from math import inf

import numpy as np
import xarray as xr
from pytensor.compile import Mode

import recmem_bayes as rb
from recmem_bayes.bayes.results.datatree import group_of
from recmem_bayes.core.design import Layout
from recmem_bayes.core.tree_files import tree_model

UNOPTIMISED = Mode(linker="py", optimizer=None)


def elpd_and_p(result):
    """What `az.loo` found, under either version's names."""
    return (result.elpd, result.p) if hasattr(result, "elpd") else (result.elpd_loo, result.p_loo)


def person(hits, false_alarms, trials=20, **keywords):
    hits, false_alarms = np.array(hits), np.array(false_alarms)
    return rb.Data.binary(hits, trials - hits, false_alarms, trials - false_alarms, **keywords)


def assert_same(one, other):
    assert (type(one), set(one), one.attrs) == (type(other), set(other), other.attrs)
    for name in one:
        xr.testing.assert_identical(group_of(one, name), group_of(other, name))


def worst_mass_error(draws, quantiles):
    """How far the shares of the draws below the 10%, 50% and 90% points are from those shares."""
    return max(
        abs((np.asarray(draws[name]) < point).mean() - share)
        for name, points in quantiles.items()
        for point, share in zip(points, (0.1, 0.5, 0.9), strict=True)
    )


CASES = {"typical": person([9, 15, 18], [1, 5, 11]), "ceiling": person([18, 20, 20], [0, 1, 6])}
BOTH = person([[9, 15, 18], [18, 20, 20]], [[1, 5, 11], [0, 1, 6]], ids=list(CASES))
DESIGN = BOTH.design
CLASSES = Layout.roc(4, conditions={"": ["strong", "weak"]})
BLOCKS = Layout.roc(2, "12", {"face": ["face"], "word/list": ["word/list"]})

# A coin, and a die with three faces. Their Jeffreys priors are Dirichlet(½, …).
DICE = tree_model("dice", ".model", "a\n1 - a\n\nb\n(1 - b) * d\n(1 - b) * (1 - d)\n")
# UVSDT as a line in z-space, and DPSDT by odds and a rescaled criterion. Neither has hints, and some of
# their names are ones that results use for other things.
LINE = rb.Model.define(
    "line",
    title="Intercept and slope",
    hit="Phi(counts + tree * bias)",
    false_alarm="Phi(bias)",
    bias={"bias": [-inf, inf]},
    shared={"counts": [0, inf], "tree": [0, inf]},
)
ODDS = rb.Model.define(
    "odds",
    title="Odds of recollection",
    hit="(odds + Phi(exp(log_d) - criterion / 10)) / (1 + odds)",
    false_alarm="Phi(-criterion / 10)",
    bias={"criterion": [-inf, inf]},
    shared={"log_d": [-inf, inf], "odds": [0, inf]},
)

# The 10%, 50% and 90% points of the prior, and of the two cases' posteriors.
QUANTILES = {
    "prior": {
        "1htm": {"D": (0.05626, 0.5132, 0.9733)},
        "2htm_eq": {"D": (0.0153, 0.1562, 0.5457)},
        "2htm_ge": {"Ds": (0.1487, 0.512, 0.8888), "Dn": (0.01234, 0.1211, 0.4485)},
        "2htm": {"Ds": (0.02888, 0.2799, 0.7937), "Dn": (0.02889, 0.2799, 0.7938)},
        "evsdt": {"mu": (0.38, 1.902, 4.118)},
        "uvsdt_ge": {"mu": (0.4354, 2.529, 14.65), "sigma": (1.207, 2.796, 16.49)},
        "uvsdt": {"mu": (0.2362, 1.337, 7.108), "sigma": (0.1257, 1.0, 7.954)},
        "dpsdt": {"mu": (0.125, 0.7482, 2.051), "R": (0.03584, 0.3174, 0.8261)},
        "msdt0": {"mu": (1.324, 2.669, 4.326), "lam": (0.378, 0.8504, 0.9916)},
        "msdt": {
            "mu": (2.051, 3.279, 4.74),
            "lam": (0.1999, 0.6165, 0.9269),
            "mu_star": (0.07212, 0.4481, 1.305),
        },
    },
    "typical": {
        "1htm": {"D": (0.4128, 0.5385, 0.6508)},
        "2htm_eq": {"D": (0.298, 0.3949, 0.4893)},
        "2htm_ge": {"Ds": (0.3605, 0.4757, 0.5931), "Dn": (0.113, 0.2852, 0.4199)},
        "2htm": {"Ds": (0.2321, 0.4124, 0.5623), "Dn": (0.1616, 0.3686, 0.5397)},
        "evsdt": {"mu": (0.971, 1.315, 1.668)},
        "uvsdt_ge": {"mu": (1.152, 1.65, 2.442), "sigma": (1.089, 1.499, 2.622)},
        "uvsdt": {"mu": (0.9563, 1.461, 2.252), "sigma": (0.6888, 1.247, 2.327)},
        "dpsdt": {"mu": (0.2926, 0.8217, 1.324), "R": (0.1036, 0.3367, 0.5285)},
        "msdt0": {"mu": (1.405, 2.019, 2.955), "lam": (0.5862, 0.7753, 0.9413)},
        "msdt": {
            "mu": (1.944, 2.706, 3.711),
            "lam": (0.3717, 0.584, 0.7755),
            "mu_star": (0.07871, 0.4263, 0.9518),
        },
    },
    "ceiling": {
        "1htm": {"D": (0.9121, 0.9578, 0.9843)},
        "2htm_eq": {"D": (0.753, 0.8233, 0.8808)},
        "2htm_ge": {"Ds": (0.8484, 0.9236, 0.9689), "Dn": (0.4221, 0.6673, 0.8048)},
        "2htm": {"Ds": (0.8207, 0.9188, 0.9679), "Dn": (0.4343, 0.6805, 0.8268)},
        "evsdt": {"mu": (3.223, 4.032, 5.163)},
        "uvsdt_ge": {"mu": (3.874, 6.057, 23.21), "sigma": (1.156, 2.179, 10.33)},
        "uvsdt": {"mu": (2.196, 3.963, 13.25), "sigma": (0.2249, 1.1, 5.683)},
        "dpsdt": {"mu": (1.02, 2.488, 3.703), "R": (0.3994, 0.834, 0.9488)},
        "msdt0": {"mu": (3.401, 4.234, 5.261), "lam": (0.9607, 0.9915, 0.9995)},
        "msdt": {
            "mu": (3.781, 4.603, 5.684),
            "lam": (0.8724, 0.9591, 0.9919),
            "mu_star": (0.2851, 1.183, 2.4),
        },
    },
}
# The two cases' log marginal likelihoods, with their errors.
EVIDENCE = {
    "1htm": [(-69.153, 0.0), (-32.247, 0.0)],
    "2htm_eq": [(-67.501, 0.0), (-32.647, 0.0)],
    "2htm_ge": [(-67.736, 0.001), (-31.125, 0.0)],
    "2htm": [(-67.874, 0.002), (-31.743, 0.0)],
    "evsdt": [(-68.479, 0.003), (-30.849, 0.004)],
    "uvsdt_ge": [(-68.787, 0.005), (-31.842, 0.005)],
    "uvsdt": [(-69.104, 0.006), (-31.905, 0.006)],
    "dpsdt": [(-67.65, 0.005), (-30.932, 0.003)],
    "msdt0": [(-67.918, 0.006), (-31.025, 0.017)],
    "msdt": [(-67.554, 0.013), (-30.742, 0.014)],
}
