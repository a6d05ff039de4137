"""Hierarchical models: their intervals' coverage, their speed on real data, and their prior's ROCs.

    python benchmarks/hierarchy.py coverage --groups 100
    RECMEM_DATA=folder python benchmarks/hierarchy.py speed --jobs 2
    python benchmarks/hierarchy.py prior --out docs/images/hierarchical-prior.png

The folder holds raw/prm09.txt.gz.
"""

import argparse
import dataclasses
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import recmem_bayes as rb
from recmem_bayes.bayes.results.datatree import likelihood_of, values_of
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.core.predictions import curve, probabilities

DESIGN = rb.Design.ratings(4, 80, 80)
LEVELS = (0.5, 0.8, 0.95)


def softplus(x):
    return np.logaddexp(0, x)


# For each model: its second parameter, that parameter's link, and its mean and spread on the link's scale.
SECOND = {"uvsdt": ("sigma", np.exp, 0.25, 0.2), "dpsdt": ("R", stats.norm.cdf, -0.5, 0.4)}


def simulate_group(name, people, rng):
    """A group from one fixed population, whose two arms differ in mu; and the population's true values."""
    second, link, mean, sd = SECOND[name]
    arm = np.arange(people) % 2
    values = {
        "mu": softplus(rng.normal(0.8 + 0.5 * (arm - 0.5), 0.5)),
        second: link(rng.normal(mean, sd, people)),
    }
    slopes = values["sigma"] ** -2 if name == "uvsdt" else 1
    values["c2"] = values["mu"] * slopes / (1 + slopes) + rng.normal(0, 0.4, people) / np.sqrt(1 + slopes)
    for criterion, side in (("c1", -1), ("c3", 1)):
        values[criterion] = values["c2"] + side * softplus(rng.normal(0.5, 0.5, people)) / np.sqrt(1 + slopes)
    cells = probabilities(likelihood(rb.get_model(name), DESIGN.layout), values)
    data = rb.Data(DESIGN.layout, rng.multinomial(rng.integers(60, 160, (people, 2)), cells))
    return dataclasses.replace(data, traits={"arm": tuple("ab"[at] for at in arm)}), {
        "mu_group": softplus(0.8),
        f"{second}_group": link(mean),
        "effect[mu: arm b - a]": softplus(1.05) - softplus(0.55),
        "population_sd[mu]": 0.5,
        f"population_sd[{second}]": sd,
        "population_mean[c2]": 0,
        "population_sd[c2]": 0.4,
    }


def coverage(options):
    """How often central intervals hold the true value, over groups simulated from one population."""
    for name in options.models.split(","):
        shares, converged, start = [], 0, time.process_time()
        for seed in range(options.groups):
            data, truth = simulate_group(name, options.people, np.random.default_rng(seed))
            arguments = {"hierarchical": True, "effects": {"mu": "arm"}, "seed": seed, "jobs": options.jobs}
            tree = rb.sample(data, name, options.draws, **arguments)
            converged += not tree["diagnostics"].attrs["problem"]
            shares.append({key: float((quantity(tree, key) < value).mean()) for key, value in truth.items()})
        distance = (pd.DataFrame(shares) - 0.5).abs()
        print(f"{name}: {converged} of {options.groups} converged, {time.process_time() - start:.0f} CPU s")
        errors = {level: np.sqrt(level * (1 - level) / options.groups) for level in LEVELS}
        print(pd.DataFrame({f"{p} ± {se:.3f}": (distance < p / 2).mean() for p, se in errors.items()}))


def quantity(tree, key):
    name, _, label = key.partition("[")
    array = tree["posterior"][name]
    return array.sel({array.dims[-1]: label[:-1]}) if label else array


def speed(options):
    """The 97 people of Pratte, Rouder and Morey (2010), compiling included."""
    path = Path(os.environ["RECMEM_DATA"]) / "raw" / "prm09.txt.gz"
    data = rb.read(path, id="sub", stimulus="cond", old=1, rating="resp")
    for name in options.models.split(","):
        wall, cpu = time.perf_counter(), time.process_time()
        tree = rb.sample(data, name, hierarchical=True, correlated=options.correlated, jobs=options.jobs)
        print(f"{name}: {time.perf_counter() - wall:.0f} s wall, {time.process_time() - cpu:.0f} s CPU")
        people = tree["diagnostics"]
        print(
            people.attrs, "attempts:", int(people["attempts"][0]), "people:", int(people["converged"].sum())
        )
        print(rb.posterior_summary(tree).paper_table())
        print(rb.loo(tree))


def prior(options):
    """ROCs under the default priors: of the group's medians, and of single people."""
    from matplotlib.figure import Figure

    names = options.models.split(",")
    figure = Figure(figsize=(5.6, 2.8 * len(names)), layout="constrained")
    data = simulate_group("dpsdt", 4, np.random.default_rng(0))[0]
    for name, row in zip(names, figure.subplots(len(names), 2, squeeze=False), strict=True):
        tree = rb.sample(data, name, 50, hierarchical=True, jobs=options.jobs)
        people = {key: values[..., 0] for key, values in values_of(tree, "prior").items()}
        sets = {"group medians": values_of(tree, "prior", "_group"), "people": people}
        for axes, (label, values) in zip(row, sets.items(), strict=True):
            false_alarms, hits = (rates[0] for rates in curve(likelihood_of(tree), values, 0))
            axes.plot(false_alarms[:80].T, hits[:80].T, color="tab:blue", alpha=0.25, linewidth=0.8)
            axes.set(title=f"{name}: {label}", xlabel="False-alarm rate", ylabel="Hit rate", aspect=1)
            areas = np.quantile(np.trapezoid(hits, false_alarms), [0.05, 0.5, 0.95])
            print(f"{name}, {label}: 5%, 50% and 95% points of the area under the curve", areas.round(2))
    figure.savefig(options.out, dpi=90)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (coverage, speed, prior)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--models", default="uvsdt,dpsdt")
    parser.add_argument("--groups", type=int, default=100)
    parser.add_argument("--people", type=int, default=20)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--correlated", action="store_true")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--out", default="hierarchical-prior.png")
    arguments = parser.parse_args()
    studies[arguments.study](arguments)
