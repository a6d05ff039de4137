"""How often 95% intervals cover the generating values: python benchmarks/intervals.py"""

import math

import numpy as np
from common import BROEDER, rb, run_parts, show

RATINGS, CRITERIA = rb.Design.ratings(6, 150, 150), [-0.5, 0.1, 0.6, 1.1, 1.7]
CASES = [
    ("uvsdt", RATINGS, {"mu": 1.5, "sigma": 1.3, "c": CRITERIA}),
    ("dpsdt", RATINGS, {"mu": 0.9, "R": 0.3, "c": CRITERIA}),
    ("dpsdt", RATINGS, {"mu": 1.2, "R": 0.0, "c": CRITERIA}),
    ("msdt0", RATINGS, {"mu": 1.9, "lam": 0.8, "c": CRITERIA}),
    ("2htm", BROEDER, {"Ds": 0.5, "Dn": 0.4, "g": [0.15, 0.3, 0.5, 0.7, 0.85]}),
    ("uvsdt", BROEDER, {"mu": 1.5, "sigma": 1.3, "c": [1.5, 1.1, 0.7, 0.3, -0.1]}),
]


def coverage():
    rows = []
    for name, design, values in CASES:
        truth = np.hstack(list(values.values()))
        for method, size in (("profile", 1000), ("bootstrap", 200)):
            fit = rb.fit(
                rb.simulate(name, design, values, size),
                name,
                intervals=method,
                p_boot=method == "bootstrap",
                samples=200,
            )
            covered = ((fit.limits[..., 0] <= truth) & (truth <= fit.limits[..., 1])).mean(axis=0)
            row = {
                "model": name,
                "design": design.layout.task,
                "truth": f"{truth[0]:g}, {truth[1]:g}",
                "method": method,
            }
            row |= {
                "first": covered[0],
                "second": covered[1],
                "criteria": covered[2:].mean(),
                "se": math.sqrt(0.95 * 0.05 / size),
            }
            rows.append(row | {"p_boot_below_0.05": np.mean(fit.p_boot[0] <= 0.05) if fit.p_boot else None})
    show("Coverage of the two shared parameters, and of the criteria", rows)


if __name__ == "__main__":
    run_parts({"coverage": coverage})
