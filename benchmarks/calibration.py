"""Simulation-based calibration of individual posteriors (Talts and others, 2018).

Parameters are drawn from the Jeffreys prior, data from them, and a posterior from each data set. If the
prior draws and the sampler agree, the true value's rank among the posterior's draws is uniform.

    python benchmarks/calibration.py --datasets 200 --studies dpsdt:binary,uvsdt:ratings
"""

import argparse
import time

import numpy as np
from scipy import stats

import recmem_bayes as rb
from recmem_bayes.bayes.results.datatree import values_of
from recmem_bayes.core.fisher import log_probabilities
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.core.predictions import probabilities

DESIGNS = {
    "pair": rb.Design.binary([20] * 2, [20] * 2),
    "binary": rb.Design.binary([20] * 3, [20] * 3),
    "ratings": rb.Design.ratings(6, 60, 60),
}
STUDIES = {
    "pair": "2htm uvsdt dpsdt",
    "binary": "1htm 2htm_eq 2htm_ge 2htm evsdt uvsdt_ge uvsdt dpsdt msdt0 msdt",
    "ratings": "evsdt uvsdt_ge uvsdt dpsdt msdt0 msdt 2htm_rating",
}
KEPT, BINS = 99, 10


def calibrate(name, design, datasets, draws, seed, jobs):
    """Each quantity's ranks, and the diagnostics. The log-likelihood tests all parameters at once."""
    model = likelihood(rb.get_model(name), design.layout)
    drawn = rb.sample_prior(name, design, datasets, seed)
    truth = {column: values.to_numpy() for column, values in drawn.items()}
    cells = probabilities(model, truth)
    rng = np.random.default_rng(seed + 1)
    counts = rng.multinomial(design.trials, cells / cells.sum(axis=-1, keepdims=True))
    tree = rb.sample(rb.Data(design.layout, counts), name, draws=draws, seed=seed, jobs=jobs)
    apart = np.linspace(0, 4 * draws - 1, KEPT, dtype=int)
    found = {column: values.reshape(-1, datasets)[apart] for column, values in values_of(tree).items()}
    for values in (truth, found):
        values["loglik"] = (counts * log_probabilities(model, values)).sum(axis=(-2, -1))
    return {column: (found[column] < truth[column]).sum(axis=0) for column in found}, tree["diagnostics"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    every = ",".join(f"{name}:{kind}" for kind, names in STUDIES.items() for name in names.split())
    parser.add_argument("--studies", default=every)
    parser.add_argument("--datasets", type=int, default=300)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    for name, kind in (study.split(":") for study in options.studies.split(",")):
        start = time.process_time()
        ranks, people = calibrate(
            name, DESIGNS[kind], options.datasets, options.draws, options.seed, options.jobs
        )
        seconds, converged = time.process_time() - start, int(people["converged"].sum())
        print(f"{name}, {kind}: {converged} of {options.datasets} converged, {seconds:.0f} CPU s")
        for column, values in ranks.items():
            histogram = np.bincount(values * BINS // (KEPT + 1), minlength=BINS)
            print(f"  {column:8} p = {stats.chisquare(histogram).pvalue:.3f}  {histogram}")


if __name__ == "__main__":
    main()
