"""Tasks beyond old/new, beside the programs that their fields use, with the answers compared.

    python benchmarks/tasks.py [ranking] [lineups] [meta_d] [compare]

`ranking` needs R with MPTinR. `lineups` needs pyWitness (github.com/lmickes/pyWitness; the PyPI package of
that name is unrelated) and `meta_d` needs metadpy; PEER_PYTHON may name another interpreter that has them.
Beside peers, times are CPU seconds without start-up. `first` is our first fit of a model to a layout, which
writes its equations.
"""

import json
import os
import subprocess
import sys
import time

import numpy as np
import peers
from common import data_file, run_parts, show, timed

import recmem_bayes as rb

_RANKS_IN_R = """
chances <- function(Q) sapply(1:4, function(i) choose(3, i - 1) * integrate(function(x)
    dnorm(x, Q[1], Q[2]) * pnorm(x)^(4 - i) * pnorm(-x)^(i - 1), -Inf, Inf, rel.tol = 1e-8)$value)
loss <- function(Q, data, ...) -sum((data * log(chances(Q)))[data > 0])
counts <- matrix(c(COUNTS), ncol = 4, byrow = TRUE)
time <- system.time(f <- suppressWarnings(fit.mptinr(counts, loss, c("mu", "sigma"), 4, n.optim = 1,
    prediction = function(Q, ...) chances(Q), lower.bound = c(0, 0.1), upper.bound = Inf,
    starting.values = c(1, 1), fit.aggregated = FALSE, show.messages = FALSE)))
report(time["user.self"], f$goodness.of.fit$individual$G.Squared)
"""
_PYWITNESS = """
import json, sys, tempfile, time
import pandas, pyWitness
file, names = json.load(sys.stdin)
counts, found = pandas.read_csv(file), []
with tempfile.TemporaryDirectory() as folder:
    trials = counts.loc[counts.index.repeat(counts.pop("count"))].reset_index(drop=True)
    trials.rename_axis("participantId").to_csv(folder + "/trials.csv")
    raw = pyWitness.DataRaw(folder + "/trials.csv")
raw.collapseContinuousData(column="confidence", bins=[-1, 60, 80, 100], labels=[1, 2, 3])
for name, variances in names:
    model = getattr(pyWitness, "ModelFit" + name)(raw.process())
    getattr(model, "set" + variances + "Variance")()
    start = time.process_time()
    model.fit()
    found.append([time.process_time() - start, model.targetMean.value])
print(json.dumps(found))
"""
_LINEUP_MODELS = {
    "evsdt": ("IndependentObservationSimple", "Equal"),
    "correlated": ("IndependentObservation", "Equal"),
    "ensemble": ("Ensemble", "Equal"),
    "integration": ("Integration", "Equal"),
}
_METADPY = """
import json, sys, time, warnings
import numpy
from metadpy.mle import metad
warnings.simplefilter("ignore")
def estimate(old, new):
    try:
        found = metad(nR_S1=numpy.array(new), nR_S2=numpy.array(old), nRatings=3, padding=False)
        return float(found.meta_d[0])
    except Exception:
        return float("nan")
people = json.load(sys.stdin)
estimate(*people[-1])  # compiles
start = time.process_time()
found = [estimate(*person) for person in people]
print(json.dumps([time.process_time() - start, found]))
"""
_EXPERIMENTS = {
    "afc2_ratings_siedlecka2019": {"task": "paired"},
    "lineup_gronlund_sdtlu": {"task": "sequential_lineup", "surest": "low"},
    "lineup_palmer_sdtlu": {"condition": "delay", "surest": "low"},
    "lineup_sealecarlisle2019": {"cuts": "70,90"},
    "mst_leestark2022": {"keep": "response!=missing"},
    "ranking_six_experiments": {"keep": "study=kks12"},
    "rk_gardinerjava_replication": {"condition": "item_type"},
    "rk_ratings_rotello2005": {},
    "source_lange_exp1": {"task": "source_ratings", "old": 2, "keep": "source!=0"},
    "source_mpt_arnold2013": {},
    "yn_plus_fc_dobbins2023_e1": {"size": 3, "find": "new"},
}


def experiment(name):
    return rb.read(data_file(f"tasks/{name}.csv"), **_EXPERIMENTS[name])


def peer(code, job):
    python = os.environ.get("PEER_PYTHON", sys.executable)
    output = subprocess.run([python, "-c", code], input=json.dumps(job), text=True, capture_output=True)
    if output.returncode:
        sys.exit(f"The peer failed:\n{output.stderr[-2000:]}")
    return json.loads(output.stdout.splitlines()[-1])


def ours(function, *arguments, **options):
    """The result, the first call's time, and the least of three more."""
    result, first = timed(function, *arguments, clock=time.process_time, **options)
    return result, first, timed(function, *arguments, clock=time.process_time, repeats=3, **options)[1]


def ranking():
    """The 30 people of Kellen, Klauer and Singmann, and for us also a batch of 3,000 like them."""
    data = experiment("ranking_six_experiments")
    seconds, *g2 = map(float, peers.r(_RANKS_IN_R.replace("COUNTS", ",".join(map(str, data.counts.ravel())))))
    fitted, first, again = ours(rb.fit, data, "uvsdt", jobs=1)
    batch = ours(rb.fit, rb.simulate(fitted, size=3000), "uvsdt", jobs=1)[2] / 100
    row = {"MPTinR": seconds, "first": first, "again": again, "in a batch": batch, "ratio": seconds / batch}
    gaps = fitted.g2 - g2
    show("30 ranking fits", [row | {"our G² worse by": gaps.max(), "better by": -gaps.min()}])


def lineups():
    """pyWitness minimises a chi-square, so its estimates are near ours and not equal."""
    name, rows = "lineup_sealecarlisle2019", []
    theirs = peer(_PYWITNESS, [str(data_file(f"tasks/{name}.csv")), list(_LINEUP_MODELS.values())])
    for model, (seconds, mu) in zip(_LINEUP_MODELS, theirs, strict=True):
        fitted, first, again = ours(rb.fit, experiment(name), model, jobs=1)
        times = {"pyWitness": seconds, "first": first, "again": again, "ratio": seconds / again}
        rows.append({"model": model, **times, "their mu": mu, "our mu": fitted.parameters().mu[0]})
    show("One lineup fit", rows)


def meta_d():
    people = rb.read(data_file("raw/kantner.csv"), old=1, keep="StimulusType=Face")
    seconds, theirs = peer(_METADPY, people.counts.tolist())
    result, first, again = ours(rb.meta_d, people)
    gaps = np.abs(result.to_frame().meta_d - theirs)
    times = {"metadpy": seconds, "first": first, "again": again, "ratio": seconds / again}
    answers = {
        "both answer": gaps.count(),
        "median gap": gaps.median(),
        "gaps over 0.01": (gaps > 0.01).sum(),
    }
    show(f"Meta-d′ of {len(people)} people", [times | answers])


def verdict(data):
    result = rb.compare(data)
    result.conclusion()
    return result


def compare():
    rows = []
    for name in _EXPERIMENTS:
        result, seconds = timed(verdict, experiment(name))
        rows.append({"experiment": name, "models": len(result.summary()), "seconds": seconds})
    show("The default comparison, by the clock", rows)


if __name__ == "__main__":
    run_parts({"ranking": ranking, "lineups": lineups, "meta_d": meta_d, "compare": compare})
