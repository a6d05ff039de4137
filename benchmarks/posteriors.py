"""How well, and how fast, individual posteriors, prior draws and evidence come out on real data.

    RECMEM_DATA=folder python benchmarks/posteriors.py converge | speed | plain | prior | evidence

The folder holds broeder.csv and roc6.csv.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

import recmem_bayes as rb
from recmem_bayes.base.arrays import stream
from recmem_bayes.bayes.compile.density import density
from recmem_bayes.bayes.results.datatree import likelihood_of, values_of
from recmem_bayes.bayes.sampling.importance import adapt
from recmem_bayes.core.catalog import default_models


def dataset(name):
    return rb.read(Path(os.environ["RECMEM_DATA"]) / f"{name}.csv", quiet=True)


def spread_of_rocs(count):
    """ROCs from all through the file, half of them with an empty cell."""
    data = dataset("roc6")
    empty = (data.counts == 0).any(axis=(1, 2))
    rows = [np.flatnonzero(mask) for mask in (empty, ~empty)]
    return data.take(
        np.sort([r[at] for r in rows for at in np.linspace(0, len(r) - 1, count // 2, dtype=int)])
    )


def models_for(data, options):
    return options.models.split(",") if options.models else [m.name for m in default_models(data.layout)]


def timed(function, *arguments, **keywords):
    wall, cpu = time.perf_counter(), time.process_time()
    result = function(*arguments, **keywords)
    return result, {"wall_s": time.perf_counter() - wall, "cpu_s": time.process_time() - cpu}


def report(rows):
    """Print rows as they come."""
    for at, row in enumerate(rows):
        if at == 0:
            print(*(f"{name:>12}" for name in row))
        print(*(f"{value:12.4g}" if isinstance(value, float) else f"{value:>12}" for value in row.values()))


def median_scores(tree, data):
    """The mass that importance sampling puts below the sampler's medians, less ½, in standard errors."""
    model, values, scores = likelihood_of(tree), values_of(tree), []
    own = density(model)
    for row, counts in enumerate(data.counts):
        target, rng = own.posterior(counts), stream(1, row)
        x, log_weights = adapt(target, own.coordinates.typical, rng).weigh(target, 16_384, rng)
        weights = np.exp(log_weights - log_weights.max())
        weights /= weights.sum()
        for name in (parameter.name for parameter in model.shared):
            draws = values[name][..., row]
            below = (own.coordinates.values(x)[name] < np.median(draws)) - 0.5
            variance = weights**2 @ below**2 + 0.25 / array_stats.ess(draws, method="median")
            scores.append(weights @ below / np.sqrt(variance))
    return np.array(scores)


def converge(options):
    """Default settings on every person, with each median checked by a second method."""
    for name in options.data.split(","):
        data = dataset(name) if name == "broeder" else spread_of_rocs(options.rocs)
        for model in models_for(data, options):
            tree, seconds = timed(rb.sample, data, model, jobs=options.jobs)
            table, scores = tree["diagnostics"].to_dataset().to_dataframe(), median_scores(tree, data)
            yield {
                "data": name,
                "model": model,
                "converged": f"{table['converged'].sum()}/{len(table)}",
                "retried": int((table["attempts"] > 1).sum()),
                "max_r_hat": table["r_hat"].max(),
                "min_ess": table["ess_bulk"].min(),
                "max_diverged": table["divergences"].max(),
                "rms_z": np.sqrt(np.mean(scores**2)),
                "max_z": np.abs(scores).max(),
                **seconds,
            }


def speed(options):
    """Forty posteriors in a new process with an empty cache, from import to the finished tree."""
    for model in (options.models or "dpsdt,uvsdt,msdt").split(","):
        path = Path(os.environ["RECMEM_DATA"]) / "broeder.csv"
        code = f"import recmem_bayes as rb; rb.sample(rb.read({str(path)!r}), {model!r}, jobs={options.jobs})"
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"RECMEM_CACHE_DIR": cache}
            _, seconds = timed(subprocess.run, [sys.executable, "-c", code], env=environment, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        yield {"model": model, "jobs": options.jobs, "wall_s": seconds["wall_s"], "cpu_s": cpu}


def plain_dpsdt(counts):
    """The dual-process model as one would first write it, with Klauer and Kellen's determinant."""
    import pymc as pm

    yes, trials = counts[:, 1], counts.sum(axis=1)
    shares, (i, j) = trials / trials.sum(), np.triu_indices(len(yes) // 2, 1)
    with pm.Model() as model:
        mu, R = pm.HalfFlat("mu"), pm.Uniform("R")
        c = pm.Flat("c", shape=len(yes) // 2, initval=np.linspace(1.5, 0, len(yes) // 2))
        hit, false_alarm = R + (1 - R) * pm.math.invprobit(mu - c), pm.math.invprobit(-c)
        old = pm.math.sqrt(shares[::2] / (hit * (1 - hit)))
        new = pm.math.sqrt(shares[1::2] / (false_alarm * (1 - false_alarm)))
        a = (1 - R) * pm.math.exp(-((mu - c) ** 2) / 2) / np.sqrt(2 * np.pi) * old
        b = pm.math.exp(-(c**2) / 2) / np.sqrt(2 * np.pi) * new
        A, d = pm.math.invprobit(c - mu) * old, a**2 + b**2
        pairs = (b[i] * b[j] * (A[i] * a[j] - A[j] * a[i])) ** 2 / (d[i] * d[j])
        pm.Potential("jeffreys", 0.5 * (pm.math.log(pairs.sum()) + pm.math.log(d).sum()))
        pm.Binomial("hits", trials[::2], hit, observed=yes[::2])
        pm.Binomial("false_alarms", trials[1::2], false_alarm, observed=yes[1::2])
    return model


def plain(options):
    """Effective draws per second, of each person's worst parameter, against the model written plainly."""
    import nutpie
    import pymc as pm

    data = dataset("broeder").take(range(options.people))

    def row(route, posteriors, seconds):
        ess = sum(
            min(array_stats.ess(each[name].values, 0, 1).min() for name in ("mu", "R", "c"))
            for each in posteriors
        )
        return {"route": route, "ess": float(ess), **seconds, "ess_per_cpu_s": float(ess / seconds["cpu_s"])}

    def ours():
        posterior = rb.sample(data, "dpsdt", jobs=1)["posterior"].to_dataset()
        return [posterior.sel(id=person) for person in data.ids]

    def by_pm_sample():
        settings = {"nuts_sampler": "nutpie", "cores": 1, "chains": 4, "random_seed": 1, "progressbar": False}
        return [pm.sample(model=plain_dpsdt(counts), **settings)["posterior"] for counts in data.counts]

    def by_compiled(models):
        return [
            nutpie.sample(model, chains=4, cores=1, seed=1, progress_bar=False)["posterior"]
            for model in models
        ]

    yield row("ours, cold", *timed(ours))
    yield row("plain, cold", *timed(by_pm_sample))
    yield row("ours, ready", *timed(ours))
    yield row(
        "plain, ready", *timed(by_compiled, [nutpie.compile_pymc_model(plain_dpsdt(c)) for c in data.counts])
    )


def prior(options):
    """Ten thousand prior draws: the first call, which compiles and adapts, and a later one."""
    designs = {
        "3 levels": rb.Design.binary([20] * 3, [20] * 3),
        "12 levels": rb.Design.binary([20] * 12, [20] * 12),
        "6 ratings": rb.Design.ratings(6, 100, 100),
        "20 ratings": rb.Design.ratings(20, 100, 100),
    }
    for label, design in designs.items():
        for model in models_for(design, options):
            first = timed(rb.sample_prior, model, design, seed=1)[1]
            frame, seconds = timed(rb.sample_prior, model, design)
            yield {"design": label, "model": model, **frame.attrs, "first_cpu_s": first["cpu_s"], **seconds}


def evidence(options):
    """Everybody's evidence under two seeds, whose differences should scatter as the errors say."""
    for name in options.data.split(","):
        data = dataset(name) if name == "broeder" else spread_of_rocs(options.rocs)
        for model in models_for(data, options):
            first, seconds = timed(rb.marginal_likelihood, data, model, jobs=options.jobs)
            a, b = first.to_frame(), rb.marginal_likelihood(data, model, seed=1, jobs=options.jobs).to_frame()
            scores = (a["log_marginal"] - b["log_marginal"]) / np.hypot(a["se"], b["se"])
            yield {
                "data": name,
                "model": model,
                "flagged": int((pd.concat([a, b])["flags"] != "").sum()),
                "max_se": a["se"].max(),
                "rms_z": np.sqrt(np.mean(scores**2)),
                "max_z": scores.abs().max(),
                **seconds,
            }


if __name__ == "__main__":
    studies = {study.__name__: study for study in (converge, speed, plain, prior, evidence)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("study", choices=studies)
    parser.add_argument("--models", help="names, with commas")
    parser.add_argument("--data", default="broeder,roc6")
    parser.add_argument("--rocs", type=int, default=24, help="how many of roc6.csv to take")
    parser.add_argument("--people", type=int, default=4, help="how many to compare with plain PyMC")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    report(studies[arguments.study](arguments))
