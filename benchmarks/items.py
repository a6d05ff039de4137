"""Hierarchies with items and covariates of trials: speed beside hbmem, coverage, and predictive checks.

    RECMEM_DATA=folder python benchmarks/items.py prm09
    python benchmarks/items.py coverage checks left_out memory

The folder holds raw/prm09.txt.gz. The comparison needs R with the package hbmem.
"""

import io
import resource
import subprocess
import time

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from common import CACHE, data_file, run_parts, show
from scaling import measured
from scipy import special

import recmem_bayes as rb

LEVELS = (0.5, 0.8, 0.95)
# A block of hbmem's draws has a mean, people's and items' effects, their two variances and a slope of lag.
HBMEM = """
suppressMessages(library(hbmem)); data(prm09); set.seed(1)
trials = transform(prm09, Scond = cond, cond = 0)
sampler = MODELSample  # without DIC, it stores an NA of the wrong type
body(sampler) = parse(text = sub("pD = NA$", "pD = NA_real_", deparse(body(sampler))))[[1]]
sink(nullfile())
seconds = system.time(fit <- sampler(trials, M = 2000, keep = 201:2000, getDIC = FALSE))[["user.self"]]
sink()
population = function(block) cbind(mean = block[, 1], people = sqrt(block[, ncol(block) - 2]),
                                   items = sqrt(block[, ncol(block) - 1]))
third = if ("MODEL" == "uvsd") exp(fit@blockS2[, 1] / 2) else population(fit@blockR)
write.csv(data.frame(lures = population(fit@blockN), old = population(fit@blockS), third, seconds))
"""


def prm09():
    """The 97 people and 480 words of Pratte, Rouder and Morey (2010), compiling included."""
    data = rb.read(data_file("raw/prm09.txt.gz"), old=1, item="item")
    for name in ("uvsdt", "dpsdt"):
        wall, cpu = time.perf_counter(), time.process_time()
        posterior = rb.sample(data, name, hierarchical=True, items=True, jobs=2)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        summary = rb.posterior_summary(posterior)
        table = summary.to_frame().query("id == '(group)'")
        show(
            f"{name}: {wall:.0f} s by the clock, {cpu:.0f} CPU s",
            table[["parameter", "median", "r_hat", "ess_bulk"]],
        )
        print(
            *summary.remarks(),
            posterior["diagnostics"].attrs,
            summary.diagnostics().iloc[0].to_dict(),
            sep="\n",
        )
        print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB")
        print(f"Worst effective draws per CPU second: {table['ess_bulk'].min() / cpu:.2f}")
        show("In hbmem's terms", [as_hbmem_reports(posterior["posterior"])])
        hbmem(name[:-1])


def as_hbmem_reports(draws):
    """Its means are over people, and its lures' mean is measured from the middle criterion."""
    lures = -draws["c"].sel(criterion="c3")
    people = {"lures": lures, "old": lures + draws["mu"], "mu": draws["mu"]}
    people |= {"probit R": special.ndtri(draws["R"])} if "R" in draws else {"sigma": draws["sigma"]}
    return {
        f"{name} {kind}": float(getattr(values, kind)("id").mean())
        for name, values in people.items()
        for kind in ("mean", "std")
    }


def hbmem(model):
    done = subprocess.run(
        ["Rscript", "-"], input=HBMEM.replace("MODEL", model), capture_output=True, text=True, check=False
    )
    if done.returncode:
        print(f"hbmem did not run: {done.stderr}")
        return
    draws = pd.read_csv(io.StringIO(done.stdout), index_col=0)
    seconds = draws.pop("seconds").iloc[0]
    sizes = draws.apply(lambda column: float(array_stats.ess(column.to_numpy()[None])))
    show(f"hbmem: {seconds:.0f} CPU s", {"parameter": draws.columns, "mean": draws.mean(), "ess_bulk": sizes})
    print(f"Worst effective draws per CPU second: {sizes.min() / seconds:.2f}", flush=True)


def trial_log(rng, people, items):
    """Simulated four-point ratings, drawn strength by strength; and each item's effect on d′."""
    person, item = np.indices((people, items)).reshape(2, -1)
    old = rng.permuted(np.tile(np.arange(items) % 2, (people, 1)), axis=1).ravel()
    arm, lag = person % 2 - 0.5, rng.choice([-0.5, 0.5], len(item))
    baseline, memory = rng.multivariate_normal([0, 0], [[0.16, -0.08], [-0.08, 0.25]], items).T
    mu = np.logaddexp(0, rng.normal(1.2, 0.3, people)[person] + 0.5 * arm)
    slope = rng.normal(-0.3, 0.2, people)[person]
    strength = baseline[item] + old * (mu + memory[item] + slope * lag) + rng.normal(size=len(item))
    middle = mu / 2 + rng.normal(0, 0.3, people)[person]
    gaps = np.logaddexp(0, rng.normal(0.5, 0.3, (2, people)))[:, person] / np.sqrt(2)
    rating = 1 + sum(strength > cut for cut in (middle - gaps[0], middle, middle + gaps[1]))
    columns = {"id": person, "word": item + 1000, "stimulus": np.where(old, "old", "new"), "rating": rating}
    table = pd.DataFrame(columns | {"group": np.where(arm > 0, "b", "a"), "lag": lag + 0.5})
    return table, memory


def coverage(experiments=30):
    """How often central intervals hold the true value, in experiments of 24 people by 48 words."""
    truths = {
        "mu_group": np.logaddexp(0, 1.2),
        "effect[mu: group b - a]": np.logaddexp(0, 1.45) - np.logaddexp(0, 0.95),
        "effect[mu: lag 1 - 0]": -0.3,
        "item_sd[baseline]": 0.4,
        "item_sd[mu]": 0.5,
        "item_correlation[baseline, mu]": -0.4,
    }
    shares, of_items = [], []
    for seed in range(experiments):
        table, memory = trial_log(np.random.default_rng(seed), 24, 48)
        data = rb.read(table, item="word")
        draws = rb.sample(
            data, "evsdt", 300, 2, seed, 1, hierarchical=True, items=True, effects="mu ~ group + lag"
        )["posterior"]
        shares.append({key: float((quantity(draws, key) < value).mean()) for key, value in truths.items()})
        of_items += list(
            (draws["item_effect"].sel(item_parameter="mu") < memory).mean(("chain", "draw")).values
        )
    distances = {
        key: np.abs(np.array(own) - 0.5)
        for key, own in [*pd.DataFrame(shares).items(), ("each item's effect on mu", of_items)]
    }
    rows = [
        {"quantity": key} | {level: (own < level / 2).mean() for level in LEVELS}
        for key, own in distances.items()
    ]
    show(f"Coverage in {experiments} experiments", rows)


def quantity(draws, key):
    name, _, label = key.partition("[")
    return draws[name].sel({draws[name].dims[-1]: label[:-1]}) if label else draws[name]


def checks(experiments=10):
    """How often the predictive checks fail, for 30 people who give 100 + 100 six-point ratings."""
    design, rows = rb.Design.ratings(6, 100, 100), []
    for name in ("dpsdt", "evsdt"):
        found = []
        for seed in range(experiments):
            rng = np.random.default_rng(seed)
            criteria = rng.normal(-0.7, 0.3, 30) + np.cumsum(
                [np.zeros(30), *rng.lognormal(-0.6, 0.25, (4, 30))], axis=0
            )
            people = {"mu": rng.lognormal(-0.1, 0.3, 30), "R": special.ndtr(rng.normal(-0.6, 0.4, 30))}
            people |= {f"c{at}": values for at, values in enumerate(criteria, 1)}
            counts = [
                rb.simulate("dpsdt", design, dict(row), size=1, seed=30 * seed + at).counts[0]
                for at, row in pd.DataFrame(people).iterrows()
            ]
            check = rb.predictive_check(
                rb.sample(rb.Data(design.layout, np.array(counts)), name, 300, 2, jobs=1, hierarchical=True)
            )
            failed = check.to_frame()["p_predictive"] < 0.05
            found.append(
                {"T1": failed[0], "T2": failed[1], "people": failed[2:].mean(), "verdict": not check.passed}
            )
        rows.append({"fitted": name, **pd.DataFrame(found).mean()})
    show(f"The share of checks that fail, in {experiments} experiments simulated from dpsdt", rows)


def with_items(table, draws):
    return rb.sample(rb.read(table, item="word"), "evsdt", draws, 2, hierarchical=True, items=True)


def trial_logs(draws, trials):
    """The log probability of each of one person's trials, (trial, draw), written out here on its own."""
    person = draws.sel(id=str(trials["id"].iloc[0]))
    effects = draws["item_effect"].sel(item=trials["word"].astype(str).tolist())
    baseline, memory = (
        effects.sel(item_parameter=name).values.reshape(-1, len(trials)).T for name in ("baseline", "mu")
    )
    strength = baseline + (trials["stimulus"] == "old").values[:, None] * (
        person["mu"].values.ravel() + memory
    )
    cuts = np.pad(person["c"].values.reshape(-1, 3).T, ((1, 1), (0, 0)), constant_values=(-np.inf, np.inf))
    rating = trials["rating"].values
    return np.log(special.ndtr(cuts[rating] - strength) - special.ndtr(cuts[rating - 1] - strength))


def left_out(people=16, items=24, refits=6):
    """Leaving out people by one posterior, against sampling again without each.

    A refit keeps two of the person's trials, so that it has draws for them, and divides those out again.
    """
    table, rows = trial_log(np.random.default_rng(0), people, items)[0], []
    ours = rb.loo(with_items(table, 2000), "people").to_frame()
    for person in range(refits):
        own = table[table["id"] == person]
        kept = own.index.isin(own.sort_values("rating").groupby("stimulus").nth(items // 4).index)
        draws = with_items(table.drop(own.index[~kept]), 8000)["posterior"]
        logs = trial_logs(draws, own)
        of_rest, of_kept = logs[~kept].sum(axis=0), logs[kept].sum(axis=0)
        weights = special.softmax(of_rest)
        elpd = special.logsumexp(of_rest) - special.logsumexp(-of_kept)
        rows.append(
            {"person": person, "loo": ours["elpd"][person], "refit": elpd, "its_se": np.linalg.norm(weights)}
        )
    show("The log density of a person who is left out", rows)


def memory():
    rows = []
    for people, items in ((25, 200), (100, 200), (100, 800)):
        trial_log(np.random.default_rng(0), people, items)[0].to_csv(CACHE / "trials.csv", index=False)
        line = "sample trials.csv --item word --model evsdt --hierarchical --items --draws 200 --chains 2"
        rows.append({"trials": people * items} | measured("-m", "recmem_bayes", *line.split()))
    show("Time and memory by size", rows)


if __name__ == "__main__":
    run_parts({part.__name__: part for part in (prm09, coverage, checks, left_out, memory)})
