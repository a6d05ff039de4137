"""Running the peers on the same work: MPTinR (installed in R) and kriterion.

kriterion needs Python 3.12 or later; KRITERION_PYTHON may name another interpreter that has it.
Times are the peers' own CPU seconds for the work, without their start-up.
"""

import json
import os
import re
import subprocess
import sys
from itertools import pairwise

import numpy as np
import sympy

from recmem_bayes.core.likelihood import likelihood

_KRITERION = """
import json, sys, time, warnings
from kriterion import data, models
from kriterion.fit import fit
warnings.simplefilter("ignore")
name, people = json.load(sys.stdin)
deviances, start = [], time.process_time()
for old, new in people:
    model = getattr(models, name)(data.ROCData(old[::-1], new[::-1], correction=data.Correction.NONE))
    try:
        g2 = float(fit(model).g2)  # kriterion lets d be negative, which is a larger model
        least = min(value for key, value in model.parameters.items() if key[0] != "c")
        deviances.append(g2 if least >= 0 else float("nan"))
    except Exception:
        deviances.append(float("nan"))
print(json.dumps([time.process_time() - start, deviances]))
"""
KRITERION_MODELS = {"evsdt": "SignalDetection", "uvsdt": "UnequalSignalDetection", "dpsdt": "DualProcess"}


def kriterion_fits(data, name):
    """Seconds, and each person's G²."""
    python = os.environ.get("KRITERION_PYTHON", sys.executable)
    job = json.dumps([KRITERION_MODELS[name], data.counts.tolist()])
    output = subprocess.run([python, "-c", _KRITERION], input=job, text=True, capture_output=True, check=True)
    seconds, g2 = json.loads(output.stdout)
    return seconds, np.array(g2)


def r(code):
    """The numbers that R prints last, on a line that `report` wrote."""
    start = (
        'suppressMessages(library(MPTinR)); set.seed(1); report <- function(...) cat("\\n@", ..., "\\n")\n'
    )
    output = subprocess.run(["R", "--vanilla", "-s"], input=start + code, text=True, capture_output=True)
    if output.returncode:
        sys.exit(f"R failed:\n{output.stderr[-2000:]}")
    return output.stdout.rpartition("\n@")[2].split()


def mptinr_file(name):
    return r(f'report(system.file("extdata", "{name}", package = "MPTinR"))')[0]


def mptinr_data(name):
    rows, *values = r(f"data({name}); report(NROW(rbind({name})), t({name}))")
    return np.array(values, dtype=float).reshape(int(rows), -1)


def mptinr_fits(counts, call, starts):
    """Seconds, and each row's G², for a `call` such as 'fit.mpt(counts, "m.model"'."""
    seconds, *g2 = r(
        f"{_matrix(counts)}\n"
        f"time <- system.time(f <- suppressWarnings({call}, n.optim = {starts}, fit.aggregated = FALSE, "
        "show.messages = FALSE)))\n"
        'g <- f$goodness.of.fit; report(time["user.self"], if (is.null(g$individual)) g$G.Squared else '
        "g$individual$G.Squared)"
    )
    return float(seconds), np.array([value.replace("NA", "nan") for value in g2], dtype=float)


def mptinr_fia(counts, model, samples=200_000):
    """Seconds, the FIA penalty and its standard error, for `model` as R arguments."""
    numbers = r(
        f"{_matrix(counts)}\n"
        f"time <- system.time(f <- get.mpt.fia(counts, {model}, Sample = {samples}))\n"
        "halves <- c(f$CI.lnint.u - f$lnInt, f$CI.lnconst.u - f$lnconst)\n"
        'report(time["user.self"], f$CFIA, sqrt(sum(halves^2, na.rm = TRUE)) / qnorm(0.975))'
    )
    return tuple(map(float, numbers))


def tree_arguments(model, layout):
    """A threshold model of a binary design as MPTinR's arguments, with "new" before "old" in each tree."""
    applied = likelihood(model, layout)
    trees = []
    for chain in applied.criterion_sets:
        for tree in chain.trees:
            guess, rate = chain.criteria[0], str(applied.rate(tree))
            detect = re.search(r"D\w?", rate)
            miss = f"(1-{detect[0]})*" if detect else ""
            cells = [f"{miss}(1-{guess})", f"{miss}{guess}"]
            if detect:
                cells[layout.trees[tree].stimulus == "old"] += f"+{detect[0]}"
            trees.append("\n".join(cells))
    orders = [
        f'"{parameter.name} < {larger}"'
        for parameter in applied.shared
        for larger in parameter.upper_neighbours
    ]
    return _connection(trees) + (f", list({', '.join(orders)})" if orders else "")


def curve_call(model, layout):
    """A call of `fit.model`. Rating criteria are increments, and an ordered parameter is a share."""
    applied = likelihood(model, layout)
    bounds = {parameter.name: (parameter.low, parameter.high) for parameter in applied.shared}
    shares = {}
    for parameter in applied.shared:
        if parameter.upper_neighbours:
            own = sympy.Symbol(parameter.name)
            shares[own], bounds[parameter.name] = own * sympy.Symbol(parameter.upper_neighbours[0]), (0, 1)
    if "sigma" in bounds:
        bounds["sigma"] = (max(bounds["sigma"][0], 0.001), np.inf)
    trees = []
    for chain in applied.criterion_sets:
        bounds |= {name: (0 if index else -np.inf, np.inf) for index, name in enumerate(chain.criteria)}
        places = np.cumsum([sympy.Symbol(name) for name in chain.criteria])
        for tree in chain.trees:
            rate = applied.rate(tree).xreplace(shares)
            above = [1, *(rate.xreplace({sympy.Symbol(applied.bias.name): at}) for at in places), 0]
            trees.append("\n".join(f"({a}) - ({b})".replace("Phi", "pnorm") for a, b in pairwise(above)))
    low, high = (
        ", ".join(str(bounds[name][side]).title() for name in sorted(bounds, key=str.lower))
        for side in (0, 1)
    )
    start = ", starting.values = c(1, 1.5)" if bounds.get("sigma", (0,))[0] >= 1 else ""
    return f"fit.model(counts, {_connection(trees)}, lower.bound = c({low}), upper.bound = c({high}){start}"


def _connection(trees):
    return 'textConnection("' + "\n\n".join(trees) + '")'


def _matrix(counts):
    table = np.asarray(counts).reshape(len(counts), -1)
    rows = ",\n".join(", ".join(f"{count:g}" for count in row) for row in table)
    return f"counts <- matrix(c({rows}), nrow = {len(table)}, byrow = TRUE)"
