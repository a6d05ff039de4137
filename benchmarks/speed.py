"""Speed against the peers: python benchmarks/speed.py [PART …]

Ratios are of CPU time on one core, both sides measured in this run.
"""

import math
import time
from functools import partial

import numpy as np
import peers
from common import BROEDER, SIX, TEN, data_file, even, rb, run_parts, show, timed

from recmem_bayes.engine.identify import identified_program
from recmem_bayes.engine.samplers import Mixture, Saturated
from recmem_bayes.engine.search import saturated_loglik

cpu_timed = partial(timed, clock=time.process_time, jobs=1)
THRESHOLD = TEN[:4]
PEER_PEOPLE = 60  # MPTinR fits people one by one, so an even spread of them gives its time per fit
ROUNDS = 3  # a machine's speed can halve from one second to the next


def compared(ours, theirs):
    """How many of the peer's fits are better or worse than ours by 0.01 in G², or failed."""
    valid = theirs > -0.01
    return {
        "peer_better": int((valid & (theirs < ours - 0.01)).sum()),
        "peer_worse": int((~valid | (theirs > ours + 0.01)).sum()),
    }


def in_turns(data, model, peer, people):
    """Our seconds per fit and the peer's, in the round with the middle ratio; and the peer's G²."""
    rounds = []
    for _ in range(ROUNDS):
        ours = cpu_timed(rb.fit, data, model, repeats=3)[1]
        seconds, g2 = peer()
        rounds.append((ours / len(data), seconds / people, g2))
    return sorted(rounds, key=lambda each: each[1] / each[0])[ROUNDS // 2]


def fits():
    rows = []
    for file, models in (("broeder.csv", TEN), ("roc6.csv", SIX)):
        data = rb.read(data_file(file), quiet=True)
        spread = np.unique(np.linspace(0, len(data) - 1, PEER_PEOPLE).astype(int))
        some = data.take(spread)
        for name in models:
            model = rb.get_model(name)
            fitted = rb.fit(data, model)
            single = np.median([cpu_timed(rb.fit, some.take(row), model)[1] for row in range(len(some))])
            tree = name in THRESHOLD
            call = (
                f"fit.mpt(counts, {peers.tree_arguments(model, data.layout)}"
                if tree
                else peers.curve_call(model, data.layout)
            )
            runs = {
                "MPTinR": partial(peers.mptinr_fits, some.counts, call, 5),
                "MPTinR, 1 start": partial(peers.mptinr_fits, some.counts, call, 1),
            }
            if file == "roc6.csv" and name in peers.KRITERION_MODELS:
                runs["kriterion"] = partial(peers.kriterion_fits, some, name)
            for peer, run in runs.items():
                ours, theirs, g2 = in_turns(data, model, run, len(some))
                rows.append(
                    {"data": file, "model": name, "peer": peer}
                    | {"peer_ms": 1e3 * theirs, "batch_ms": 1e3 * ours}
                    | {"batch_ratio": round(theirs / ours), "one_fit_ratio": round(theirs / single, 1)}
                    | compared(fitted.g2[spread], g2)
                )
    show("Fits. Targets: 100 × in a batch, 2 × for one fit", rows)


def fia_row(model, design, arguments):
    """MPTinR's time is scaled by its variance to our error: the default one, and a quarter of that."""
    counts = np.where(design.layout.cells, 0, -1)
    counts[:, 0] = design.trials
    seconds, value, se = peers.mptinr_fia([counts[counts >= 0]], arguments)
    row = {"MPTinR": value, "its_se": se, "its_seconds": seconds}
    for label, wanted in (("0.001", 0.001), ("0.00025", 0.00025)):
        ours, spent = cpu_timed(rb.fia, model, design, wanted, repeats=3 if wanted == 0.001 else 1)
        row |= {f"seconds_{label}": spent, f"ratio_{label}": round(seconds * (se / ours.se) ** 2 / spent)}
    return row | {"ours": ours.value}


def fia():
    rows = [
        {"design": label, "model": name}
        | fia_row(name, design, peers.tree_arguments(rb.get_model(name), design.layout))
        for label, design in (("broeder", BROEDER), ("3 × 50", even(3, 50)))
        for name in THRESHOLD
    ]
    show("FIA at equal error. Target: 100 ×", rows)


def trees():
    """The examples of MPTinR's manual."""
    fit_rows, fia_rows = [], []
    examples = [("rb.fig1.data", "rb.fig1.model", None)]
    examples += [
        ("rb.fig2.data", "rb.fig2.model", rule) for rule in (None, "rb.fig2.r.equal", "rb.fig2.c.equal")
    ]
    rules = None, "2htm.restr", "1htm.restr", "2htm.ineq", "2htm.restr.ineq", "1htm.restr.ineq"
    examples += [("d.broeder", "5points.2htm.model", rule and f"broeder.{rule}") for rule in rules]
    for source, file, rule in examples:
        paths = [peers.mptinr_file(name) for name in (file, rule) if name]
        model, arguments = rb.get_model(*paths), ", ".join(f'"{path}"' for path in paths)
        counts = peers.mptinr_data(source)
        counts = np.tile(counts, (math.ceil(40 / len(counts)), 1))
        data = rb.Data.trees(model, counts)
        fitted, spent = cpu_timed(rb.fit, data, model, repeats=3)
        seconds, g2 = peers.mptinr_fits(counts, f"fit.mpt(counts, {arguments}", 5)
        label = {"example": rule or file}
        fit_rows.append(
            label | {"ms": 1e3 * spent / len(data), "ratio": round(seconds / spent)} | compared(fitted.g2, g2)
        )
        fia_rows.append(label | fia_row(model, data.take(0).design, arguments))
    show("Tree models: batches of about 40 fits. Target: 20 ×", fit_rows)
    show("Tree models: FIA at equal error. Target: 100 ×", fia_rows)


def saturated():
    """The saturated sampler's weight is w = H·f̂/h. Its mean square, Σ f̂·w, is measured on the mixture's
    draws, since its own draws would need days to meet the weights that make up that sum."""
    design, rows = even(5, 384), []
    for name in TEN:
        ours, spent = cpu_timed(rb.nml, name, design)
        compiled, random = identified_program(name, design), np.random.default_rng(0)
        sampler = Saturated(compiled, design.trials)
        per_draw = timed(sampler.draw, 4096, random, clock=time.process_time)[1] / 4096
        drawn = Mixture.of(compiled, design.trials, 0).draw(8192, random)
        weights = np.exp(drawn.loglik - saturated_loglik(drawn.counts) + sampler.log_constant - ours.value)
        variance = np.average(weights, weights=np.exp(drawn.log_weights - ours.value)) - 1
        projected = per_draw * variance / ours.se**2
        row = {"model": name, "seconds": spent, "its_relative_variance": round(variance)}
        rows.append(row | {"its_seconds": round(projected), "ratio": round(projected / spent)})
    show("NML at K = 5, 384 trials per cell, against the saturated sampler. Target: 300 ×", rows)


if __name__ == "__main__":
    run_parts({"fits": fits, "fia": fia, "trees": trees, "saturated": saturated})
