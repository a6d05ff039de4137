"""Simulated groups of people with a known model, for judging the verdict on a group.

None of these populations is normal in the coordinates that the verdict uses.

- typical: values like those in the literature; criteria normal on the model's own scale.
- uneven: flat or skewed memory parameters; use of the scale from a Dirichlet distribution.
- real: real people's fits, shrunk towards their median, with their own criteria.
"""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

import recmem_bayes as rb

DESIGNS = {
    "ratings": rb.Design.ratings(6, signal=100, noise=100),
    "base rates": rb.Design.binary(signal=[6, 15, 30, 45, 54], noise=[54, 45, 30, 15, 6]),
    "conditions": rb.Design.ratings(6, signal={"a": 60, "b": 60}, noise=120),
}
# Each parameter's mean and standard deviation over people. The means for ratings are near those of roc6.csv.
TYPICAL = {
    "1htm": {"D": (0.55, 0.14)},
    "2htm_eq": {"D": (0.5, 0.14)},
    "2htm_ge": {"Ds": (0.6, 0.12), "Dn": (0.35, 0.12)},
    "2htm": {"Ds": (0.6, 0.14), "Dn": (0.35, 0.14)},
    "evsdt": {"mu": (1.3, 0.35)},
    "uvsdt_ge": {"mu": (1.5, 0.4), "sigma": (1.4, 0.2)},
    "uvsdt": {"mu": (1.5, 0.4), "sigma": (1.4, 0.22)},
    "dpsdt": {"mu": (0.85, 0.3), "R": (0.3, 0.12)},
    "msdt0": {"mu": (2.0, 0.4), "lam": (0.72, 0.12)},
    "msdt": {"mu": (2.4, 0.4), "mu_star": (0.6, 0.2), "lam": (0.5, 0.12)},
    "2htm_rating": {
        "Ds": (0.45, 0.14),
        "Dn": (0.3, 0.12),
        "g": (0.42, 0.1),
        "ds": (0.2, 0.1),
        "dn": (0.3, 0.12),
        "d_a": (0.88, 0.07),
        "gs": (0.45, 0.14),
        "gn": (0.42, 0.14),
        "g_a": (0.65, 0.14),
    },
}
SCALE_USE = np.array([0.17, 0.2, 0.14, 0.12, 0.14, 0.23])
SHRINKAGE = 0.7  # the share of a fit's distance from the median that is kept


def simulate(model, design, population, people, seed, effects=None):
    """One experiment. `effects` are added to parameters in one condition, as in {"R[b]": -0.1}."""
    random = np.random.default_rng([seed, people, *model.encode(), *population.encode()])
    values = POPULATIONS[population](model, design, people, random)
    for name, effect in (effects or {}).items():
        stem = name.partition("[")[0]
        values[stem] = np.maximum(values[stem], -effect)
        values[name] = values[stem] + effect
    return rb.simulate(model, design, values, seed=int(random.integers(2**31)))


def typical(model, design, people, random):
    values = memory(model, people, random, flat=False)
    bias, spread = random.normal(0, 0.22, (people, 1)), random.lognormal(0, 0.25, (people, 1))
    count = criteria_count(design)
    if model == "2htm_rating":
        return values
    if len(design.layout.levels) == 1:
        gaps = 0.55 * spread * random.lognormal(0, 0.2, (people, count))
        offsets = gaps.cumsum(axis=1) - gaps.cumsum(axis=1).mean(axis=1, keepdims=True)
    else:
        offsets = np.linspace(0.7, -0.7, count) * spread + random.normal(0, 0.1, (people, count))
    if "mu" not in values:
        return values.join(numbered("g", special.ndtr(-1.2 * (bias + offsets))))
    return values.join(
        numbered("c", 0.6 + 0.3 * (values[["mu"]].to_numpy() - values.mu.mean()) + bias + offsets)
    )


def uneven(model, design, people, random):
    values, count = memory(model, people, random, flat=True), criteria_count(design)
    if model == "2htm_rating":
        return values
    if len(design.layout.levels) == 1:
        above = 1 - random.dirichlet(10 * SCALE_USE, people).cumsum(axis=1)[:, :-1]
    else:
        above = random.dirichlet([3, *[1.6] * (count - 1), 3], people).cumsum(axis=1)[:, :-1]
    if "mu" not in values:
        return values.join(numbered("g", above))
    # The criteria cut an even mixture of the lures' strengths and of strengths 1.3 higher at those shares.
    grid = np.linspace(7, -6, 2000)
    return values.join(
        numbered("c", np.interp(above, (special.ndtr(-grid) + special.ndtr(1.3 - grid)) / 2, grid))
    )


def real(model, design, people, random):
    fits = shrunken_fits(model, "roc6.csv" if len(design.layout.levels) == 1 else "broeder.csv")
    return fits.iloc[random.integers(len(fits), size=people)].reset_index(drop=True)


@cache
def shrunken_fits(model, file):
    fit = rb.fit(rb.read(Path(os.environ["RECMEM_DATA"]) / file, quiet=True), model)
    values = fit.parameters().replace({np.inf: 1e6, -np.inf: -1e6})
    middle = values.median()
    # The same limits for all criteria, and for both means, keep them in order.
    limits = {"mu": (0, 4), "mu_star": (0, 4), "sigma": (0.5, 2.5)}
    for name in values:
        values[name] = values[name].clip(*limits.get(name, (-2.5, 3.5)))
    return middle + SHRINKAGE * (values - middle)


def memory(model, people, random, flat):
    """Memory parameters: beta, gamma or normal with the typical moments, or else uniform with them."""
    values = {}
    for name, (mean, sd) in TYPICAL[model].items():
        if flat:
            values[name] = random.uniform(
                mean - 3**0.5 * sd, min(mean + 3**0.5 * sd, 9 if name in ("mu", "sigma") else 1), people
            )
        elif name.startswith("mu"):
            values[name] = np.abs(random.normal(mean, sd, people))
        elif name == "sigma":
            values[name] = random.gamma((mean / sd) ** 2, sd**2 / mean, people)
        else:
            size = mean * (1 - mean) / sd**2 - 1
            values[name] = random.beta(mean * size, (1 - mean) * size, people)
    if model == "2htm_ge":
        values["Dn"] = np.minimum(values["Dn"], values["Ds"])
    if model == "uvsdt_ge":
        values["sigma"] = np.maximum(values["sigma"], 1)
    if model == "msdt":
        values["mu_star"] = np.minimum(values["mu_star"], values["mu"])
    return pd.DataFrame(values)


def criteria_count(design):
    return len(design.layout.levels) * (design.layout.width - 1)


def numbered(stem, table):
    return pd.DataFrame(table, columns=[f"{stem}{number + 1}" for number in range(table.shape[1])])


POPULATIONS = {"typical": typical, "uneven": uneven, "real": real}
