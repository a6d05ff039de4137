"""Simulate `data/ratings.csv`: 40 people who follow the unequal-variance model, on a six-point scale."""

from pathlib import Path

import numpy as np

import recmem_bayes as rb

random, people = np.random.default_rng(0), 40
bias, spread = random.normal(0, 0.2, (people, 1)), random.uniform(0.7, 1.3, (people, 1))
truth = {
    "mu": random.normal(1.5, 0.4, people),
    "sigma": random.lognormal(np.log(1.3), 0.2, people),
    "c": bias + spread * np.array([-0.7, 0.1, 0.7, 1.2, 1.9]),
}
data = rb.simulate("uvsdt", rb.Design.ratings(6, signal=150, noise=150), truth)

Path("output").mkdir(exist_ok=True)
headings = [f"{kind}{rating}" for kind in ("old", "new") for rating in range(1, 7)]
rows = [[f"s{at}", *counts.ravel()] for at, counts in enumerate(data.counts, 1)]
Path("output/ratings.csv").write_text(
    "".join(",".join(map(str, row)) + "\n" for row in [["id", *headings], *rows])
)
print(rb.read("output/ratings.csv"))
