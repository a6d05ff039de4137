"""Maxima and profile intervals on the real data, against refits: python benchmarks/sweep.py [FILE …]

Everybody is refitted with each shared parameter fixed at each of GRID values. ENDS people, spread over the
file, are also refitted just inside and just outside each end of their intervals.
"""

import os
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from common import SIX, TEN, data_file, rb, run_parts, show

sys.path.append(str(Path(__file__).parents[1]))
from tests.refits import end_faults, grid_faults

GRID, ENDS = int(os.environ.get("GRID", 10)), int(os.environ.get("ENDS", 10))
OTHERS = ["logistic_sdt", "gumbel_sdt", "low_threshold"]
KINDS = ("missed maximum", "too narrow", "too wide")


def sweep(file, models):
    data, rows = rb.read(data_file(file), quiet=True), []
    for name in models:
        fit = rb.fit(data, name, intervals=True)
        faults = grid_faults(fit, GRID)
        for person in np.unique(np.linspace(0, len(data) - 1, ENDS).astype(int)):
            faults += end_faults(fit, person)
        for fault in faults:
            print(name, *fault, file=sys.stderr, flush=True)
        counts = Counter(fault[0] for fault in faults)
        rows.append({"model": name} | {kind: counts[kind] for kind in KINDS})
    show(f"Faults among the {len(data)} people of {file}", rows)


if __name__ == "__main__":
    run_parts(
        {
            "broeder": partial(sweep, "broeder.csv", TEN + OTHERS),
            "roc6": partial(sweep, "roc6.csv", [*SIX, *OTHERS, "2htm_rating"]),
        }
    )
