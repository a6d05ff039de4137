"""Whether the samplers' errors are honest: python benchmarks/honesty.py [PART …]

Seeds are independent runs. `bias` is their mean less the truth, `covered` the share within two of their
own standard errors of it, and `scatter` their standard deviation over the mean reported error.
"""

import math
import os
from pathlib import Path

import numpy as np
import pandas as pd
from common import BROEDER, CACHE, SIX, TEN, even, rb, run_parts, show

from recmem_bayes.core.layout import Layout
from recmem_bayes.engine.identify import identified_program
from recmem_bayes.engine.maximum import maximise
from recmem_bayes.engine.samplers import Mixture
from recmem_bayes.engine.search import Effort, explore
from recmem_bayes.studies.complexity import costs

SEEDS = int(os.environ.get("SEEDS", 25))
SE = 0.03
# The two-high-threshold model of source monitoring: items from A, from B and new, called A, B or new.
SOURCES = """
Da*da + Da*(1-da)*a + (1-Da)*b*g
Da*(1-da)*(1-a) + (1-Da)*b*(1-g)
(1-Da)*(1-b)

Db*(1-db)*a + (1-Db)*b*g
Db*db + Db*(1-db)*(1-a) + (1-Db)*b*(1-g)
(1-Db)*(1-b)

(1-Dn)*b*g
(1-Dn)*b*(1-g)
Dn + (1-Dn)*(1-b)
"""


def judged(runs, truth, truth_se=0.0):
    values, errors = np.array([(run.value, run.se) for run in runs]).T
    return {
        "bias": values.mean() - truth,
        "bias_se": math.hypot(values.std(ddof=1) / math.sqrt(len(runs)), truth_se),
        "covered": np.mean(abs(values - truth) <= 2 * np.hypot(errors, truth_se)),
        "scatter": values.std(ddof=1) / errors.mean(),
    }


def report(title, rows):
    show(title, rows)
    bias, error, covered = (np.array([row[key] for row in rows]) for key in ("bias", "bias_se", "covered"))
    print(
        f"Mean bias {bias.mean():.4f} ± {np.linalg.norm(error) / len(rows):.4f}, "
        f"largest {abs(bias).max():.4f}; "
        f"{covered.mean():.1%} of {SEEDS * len(rows)} runs covered."
    )


def enumerable():
    rows = []
    for label, design, models in (
        ("3 × 4", even(3, 4), TEN),
        ("4 points, 5 + 5", rb.Design.ratings(4, 5, 5), SIX),
    ):
        for name in models:
            truth = rb.nml(name, design, method="exact").value
            for method in ("mixture", "saturated"):
                runs = [rb.nml(name, design, SE, seed, method) for seed in range(SEEDS)]
                rows.append({"design": label, "model": name, "method": method} | judged(runs, truth))
    report("Each sampler against enumeration", rows)


def large():
    rows = []
    for label, design, models in (
        ("3 × 20", even(3, 20), TEN),
        ("6 points, 20 + 20", rb.Design.ratings(6, 20, 20), SIX),
    ):
        for name in models:
            truth = rb.nml(name, design, 0.01, method="saturated")
            runs = [rb.nml(name, design, SE, seed) for seed in range(SEEDS)]
            rows.append({"design": label, "model": name} | judged(runs, truth.value, truth.se))
    report("The mixture against the saturated sampler", rows)


def others():
    """Models with many parameters, several peaks, or corners. The saturated sampler's weights are bounded."""
    classes = rb.Design.ratings(4, {"a": 15, "b": 15}, 15)
    cases = [("2htm_rating", rb.Design.ratings(points, n, n)) for points, n in ((6, 15), (6, 100), (8, 25))]
    cases += [(name, even(3, 25)) for name in ("logistic_sdt", "gumbel_sdt", "low_threshold")]
    cases += [(name, classes) for name in ("dpsdt", "uvsdt", "msdt0", "dpsdt: same(mu); R[a] >= R[b]")]
    cases += [("2htm: g1 < g2 < g3", even(3, 25)), ("uvsdt", rb.Design.ratings(20, 5, 5))]
    many, shifted = rb.Design.ratings(3, dict.fromkeys("abcd", 6), 10), Layout.roc(3, list("abcde"))
    cases += [(name, many) for name in ("dpsdt", "uvsdt")]
    cases += [(f"{name}: shift(c)", rb.Design(shifted, (4,) * 10)) for name in ("evsdt", "dpsdt")]
    cases += [("dpsdt", rb.Design.ratings(4, 12, {"related": 8, "unrelated": 8}))]
    (path := CACHE / "sources.model").write_text(SOURCES)
    for rules in (("Dn = Da", "a = g"), ("Dn = Da", "da = db"), ("Dn = Da", "Db = Da", "da = db", "a = g")):
        model = rb.get_model(path).restrict(*rules)
        cases.append((model, rb.Design(model.trees[0], (100, 100, 100))))
    rows = []
    for model, design in cases:
        truth = rb.nml(model, design, 0.02, method="saturated")
        runs = [rb.nml(model, design, SE, seed) for seed in range(SEEDS)]
        label = {"model": truth.model, "trials": design.total, "cells": design.layout.cells.sum()}
        rows.append(label | judged(runs, truth.value, truth.se))
    report("Other models: the mixture against the saturated sampler", rows)


def largest():
    """The saturated sampler would take days here, so the truth is an independent program's."""
    known = pd.read_csv(Path(__file__).parents[1] / "tests" / "reference" / "nml.csv")
    rows = []
    for row in known[known.signal == " ".join(["1000"] * 5)].itertuples():
        runs = [rb.nml(row.model, even(5, 1000), SE, seed) for seed in range(SEEDS)]
        rows.append({"model": row.model} | judged(runs, row.value, row.se))
    report("The mixture at K = 5, 1,000 trials per cell, against the reference values", rows)


def fia():
    rows = []
    for name in TEN:
        truth = rb.fia(name, BROEDER, 0.001, seed=SEEDS)
        runs = [rb.fia(name, BROEDER, 0.005, seed) for seed in range(SEEDS)]
        rows.append({"model": name} | judged(runs, truth.value, truth.se))
    report("FIA at broeder's design against a long run", rows)


def shared():
    def runs(name, anchor, member):
        between = rb.Design(anchor.layout, (member.trials[0], *anchor.trials[1:]))  # three make a family
        tables = (
            costs([rb.get_model(name)], [anchor, between, member], SE, 0.1, seed, None, "mixture")
            for seed in range(SEEDS)
        )
        return [table[member][name].nml for table in tables]

    member, anchor = rb.Design.binary([9, 10], [10, 9]), rb.Design.binary([11, 12], [11, 10])
    rows = [
        {"model": name} | judged(runs(name, anchor, member), rb.nml(name, member, method="exact").value)
        for name in TEN[:-1]
    ]
    member, anchor, name = rb.Design.ratings(6, 90, 95), rb.Design.ratings(6, 100, 100), "2htm_rating"
    truth = rb.nml(name, member, 0.007, method="saturated")
    rows.append({"model": name} | judged(runs(name, anchor, member), truth.value, truth.se))
    report("A design that shares a near one's draws, against enumeration or the saturated sampler", rows)


def misses():
    """`shift` is what the misses take off the penalty before the sampler's own audit puts it back."""
    rows, random = [], np.random.default_rng(0)
    designs = (
        ("broeder", BROEDER, TEN),
        ("5 × 1,000", even(5, 1000), TEN),
        ("6 points, 100 + 100", rb.Design.ratings(6, 100, 100), SIX),
    )
    for label, design, models in designs:
        for name in models:
            compiled = identified_program(name, design)
            drawn = Mixture.of(compiled, design.trials, 0).draw(1024, random)
            many = explore(compiled, drawn.counts, Effort(20, 0.05, math.inf, 1e-7)).loglik
            gain = (
                np.max([many, maximise([compiled], drawn.counts)[0].loglik, drawn.loglik], axis=0)
                - drawn.loglik
            )
            weights = np.exp(drawn.log_weights - drawn.log_weights.max())
            parts = weights * np.expm1(gain) / weights.mean()
            row = {"design": label, "model": name, "missed": np.mean(gain > 0.005)}
            rows.append(row | {"shift": parts.mean(), "shift_se": parts.std() / math.sqrt(len(parts))})
    show("The quick fits inside NML against a many-start search, on 1,024 draws each", rows)


if __name__ == "__main__":
    run_parts(
        {
            "enumerable": enumerable,
            "large": large,
            "others": others,
            "largest": largest,
            "fia": fia,
            "shared": shared,
            "misses": misses,
        }
    )
