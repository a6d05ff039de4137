"""How long reading takes: `python benchmarks/reading.py`. The files are simulated."""

import time

import numpy as np
import pandas as pd
from common import CACHE, show, timed

import recmem_bayes as rb


def trials(people, each):
    random, size = np.random.default_rng(0), people * each
    old = random.random(size) < 0.5
    return pd.DataFrame(
        {
            "participant": np.arange(size) // each,
            "trial": np.arange(size) % each,
            "word": random.integers(0, 900, size),
            "stimulus": np.where(old, "old", "new"),
            "rating": np.digitize(random.normal(1.3 * old), [-0.5, 0.2, 0.7, 1.2, 1.8]) + 1,
            "rt": random.random(size).round(5),
        }
    )


def in_two_steps(log):
    """The same trials as a decision, its confidence and its accuracy, with some unanswered."""
    said_old = log.rating > 3
    return log.drop(columns="rating").assign(
        response=np.where(log.trial % 50 == 0, "", np.where(said_old, "old", "new")),
        confidence=np.where(said_old, log.rating - 3, 4 - log.rating),
        accuracy=(said_old == (log.stimulus == "old")) * 1,
        block=log.trial // 100,
        group=log.participant % 2,
    )


million = trials(2000, 500)
million.to_csv(CACHE / "ratings.csv", index=False)
in_two_steps(million).to_csv(CACHE / "two_steps.csv", index=False)
(CACHE / "folder").mkdir()
for person, own in trials(500, 200).groupby("participant"):
    own.assign(**{f"screen{at}.started": own.rt + at for at in range(54)}).to_csv(
        CACHE / "folder" / f"{person}.csv", index=False
    )

rows = []
for what, name, target in (
    ("A million trials, 6 columns", "ratings.csv", 3),
    ("A million trials, 10 columns", "two_steps.csv", 3),
    ("500 files of 200 trials, 60 columns", "folder", 5),
):
    seconds = timed(rb.read, CACHE / name, quiet=True, clock=time.process_time, repeats=2)[1]
    rows.append({"files": what, "cpu_seconds": seconds, "target": target})
show("Reading", rows)
