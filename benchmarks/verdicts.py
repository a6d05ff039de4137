"""Whether the verdict on a group is right, beside summed NML, AIC and BIC, in simulated experiments.

python benchmarks/verdicts.py [PART …]

RECMEM_EXPERIMENTS sets the experiments per generator and population at 40 people (default 10).
"""

import os
import time

import numpy as np
import pandas as pd
from common import data_file, run_parts, show
from populations import DESIGNS, POPULATIONS, simulate

import recmem_bayes as rb

EXPERIMENTS = int(os.environ.get("RECMEM_EXPERIMENTS", "10"))
ROUGH = {"se": 0.03, "fia_se": 0.03, "jobs": 1}
FOUR = ["evsdt", "uvsdt", "dpsdt", "msdt0"]
SIX = ["2htm_eq", "2htm", *FOUR]
NOTHING, ONLY_R = "dpsdt: nothing differs", "dpsdt: only R differs"


def judged(data, generator, models=None, **options):
    """One experiment's outcome."""
    result = rb.compare(data, models, **ROUGH, **options)
    table, sums = result.group().set_index("model"), result.summary().set_index("model")
    return {
        "generator": generator,
        "first": table.index[0] == generator,
        "ruled_out": table.ruled_out[generator],
        "standing": (~table.ruled_out).sum(),
        "family": ("htm" in table.index[0]) == ("htm" in generator),
        "null_out": table.ruled_out.get(NOTHING, np.nan),
        **{f"{name}_first": sums[name].idxmin() == generator for name in ("nml", "aic", "bic")},
    }


def cases(experiments):
    return [(population, seed) for population in POPULATIONS for seed in range(experiments)]


def report(
    title, rows, *keys, columns=("first", "ruled_out", "standing", "nml_first", "aic_first", "bic_first")
):
    frame = pd.DataFrame(rows).assign(all="all")
    for key in (*keys, "all"):
        groups = frame.groupby(key, sort=False)
        table = groups[list(columns)].mean().assign(experiments=groups.size())
        show(f"{title}, by {key}", table.reset_index())


def among(design, models, columns):
    rows = [
        judged(simulate(model, DESIGNS[design], population, 40, seed), model, models)
        | {"population": population}
        for model in models
        for population, seed in cases(EXPERIMENTS)
    ]
    report(f"{design}, 40 people", rows, "generator", "population", columns=columns)


def ratings():
    among("ratings", FOUR, ["first", "ruled_out", "standing", "nml_first", "aic_first", "bic_first"])


def base_rates():
    among(
        "base rates", SIX, ["first", "family", "ruled_out", "standing", "nml_first", "aic_first", "bic_first"]
    )


def conditions():
    rows = [
        judged(
            simulate("dpsdt", DESIGNS["conditions"], population, people, seed, {"R[b]": effect}),
            truth,
            "dpsdt",
            differ=["R", "mu"],
        )
        | {"case": f"{truth}, {people} people"}
        for people, share in ((40, 1), (10, 0.5), (200, 0.2))
        for truth, effect in ((NOTHING, 0), (ONLY_R, -0.1))
        for population, seed in cases(max(round(share * EXPERIMENTS), 1))
    ]
    report(
        "conditions",
        rows,
        "case",
        columns=["first", "ruled_out", "null_out", "nml_first", "aic_first", "bic_first"],
    )


def defaults():
    """Every default model as the generator, against all the others."""
    rows = []
    for design in ("ratings", "base rates"):
        models = rb.complexity(DESIGNS[design], **ROUGH).to_frame().model
        for people, share in ((10, 0.3), (40, 0.3), (200, 0.1)):
            rows += [
                judged(simulate(model, DESIGNS[design], population, people, 1000 + seed), model)
                | {"row": f"{design}: {model}", "size": f"{design}: {people}", "population": population}
                for model in models
                for population, seed in cases(max(round(share * EXPERIMENTS), 1))
            ]
    report("default models", rows, "row", "size", "population")


def limit():
    """The best that 40 people allow between two close models: with populations learned from 1,000."""
    rows = []
    for generator, rival in (("uvsdt", "msdt0"), ("msdt0", "uvsdt")):
        for population in POPULATIONS:
            data = simulate(generator, DESIGNS["ratings"], population, 1000, 0)
            own, other = rb.compare(data, [generator, rival], **ROUGH).verdict().learned
            drawn = np.random.default_rng(0).choice(own.log_marginal - other.log_marginal, (20_000, 40))
            rows.append(
                {"generator": generator, "population": population, "first": (drawn.sum(axis=1) > 0).mean()}
            )
    show("known populations, 40 people", rows)


def frequencies():
    """A known mixture of two models among 60 people, with two more models that generated nobody."""
    rows = []
    for first, second, share in (("uvsdt", "dpsdt", 0.7), ("evsdt", "uvsdt", 0.5), ("uvsdt", "dpsdt", 1.0)):
        for population, seed in cases(EXPERIMENTS):
            count = np.random.default_rng(seed).binomial(60, share)
            parts = [
                simulate(name, DESIGNS["ratings"], population, 60, seed).counts for name in (first, second)
            ]
            data = rb.Data(DESIGNS["ratings"].layout, np.concatenate([parts[0][:count], parts[1][count:]]))
            among_four = rb.compare(data, FOUR, **ROUGH).frequencies().set_index("model")
            own = rb.compare(data, [first, second], **ROUGH).frequencies().set_index("model").loc[first]
            absent = among_four.drop([first, second] if share < 1 else first)
            rows.append(
                {
                    "mixture": f"{share:.0%} {first}, the rest {second}",
                    "frequency": own.frequency,
                    "covered": own.low <= share <= own.high if share < 1 else np.nan,
                    "width": own.high - own.low,
                    "absent_wins": absent.protected_exceedance.max() > 0.95,
                }
            )
    report("frequencies", rows, "mixture", columns=["frequency", "covered", "width", "absent_wins"])


def misfit():
    """How often a model is said to misfit, at the 1% level: the true one, and `evsdt` on `uvsdt`'s data."""
    sparse = rb.Design.ratings(6, signal=15, noise=15)
    rows = [
        {
            "case": f"{model} on {generator}, {design.total} trials, {people} people",
            "rejected": rb.compare(simulate(generator, design, population, people, seed), model, **ROUGH)
            .verdict()
            .misfit.rejected,
        }
        for generator, model, design, people in (
            ("uvsdt", "uvsdt", sparse, 100),
            ("dpsdt", "dpsdt", DESIGNS["ratings"], 40),
            ("2htm", "2htm", DESIGNS["base rates"], 100),
            ("uvsdt", "evsdt", DESIGNS["ratings"], 40),
        )
        for population, seed in cases(EXPERIMENTS)
    ]
    report("misfit", rows, "case", columns=["rejected"])


def real():
    """The verdict on each real file, and the time that it adds."""
    for name, options in {
        "broeder.csv": {},
        "roc6.csv": {},
        "raw/prm09.txt.gz": {"old": 1},
        "raw/kantner.csv": {"old": 1, "condition": "StimulusType"},
        "raw/juola.txt": {"old": 1, "surest": "low", "bias": "Target_frequency"},
    }.items():
        result = rb.compare(rb.read(data_file(name), **options), **ROUGH)
        start, cpu = time.perf_counter(), time.process_time()
        text = repr(result)
        seconds = f"{time.perf_counter() - start:.1f} s ({time.process_time() - cpu:.1f} CPU s)"
        print(f"\n{name}: the verdict took {seconds}\n{text}", flush=True)


if __name__ == "__main__":
    parts = ratings, base_rates, conditions, defaults, limit, frequencies, misfit, real
    run_parts({part.__name__: part for part in parts})
