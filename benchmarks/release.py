"""Speed as a multiple of release 0.1.0's: RECMEM_RELEASE=FOLDER python benchmarks/release.py [PART …]

FOLDER is a checkout of that release. `commands` are timed by the clock with default options, each in a new
process with no stored penalties. The release is stopped once it has taken PATIENCE times as long as we did
(default 5; 0 leaves it out), and its ratio is then a lower bound. ROWS picks commands by number. `inner` is
in CPU seconds on one core.
"""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from common import CACHE, data_file, rb, run_parts, show

PATIENCE = float(os.environ.get("PATIENCE", 5))
INNER = """
import json, time, numpy as np, scipy.stats, recmem_bayes as rb
from scipy.special import ndtr
def seconds(call):
    start = time.process_time()
    return call(), time.process_time() - start
TEN = "1htm 2htm_eq 2htm_ge 2htm evsdt uvsdt_ge uvsdt dpsdt msdt0 msdt".split()
random, found = np.random.default_rng(0), []
rb.nml("1htm", rb.Design.binary([5], [5]), 0.1, method="mixture")
for design, models in ((rb.Design.binary([40] * 4, [70] * 4), TEN), (rb.Design.ratings(7, 90, 140), TEN[4:])):
    criteria = np.sort(random.normal(0.6, 0.8, (1000, 4 if models is TEN else 6)))
    above = ndtr((random.gamma(5, 0.3, (1000, 1)) - criteria) / 1.25), ndtr(-criteria)
    if models is TEN:
        hits, alarms = random.binomial(40, above[0]), random.binomial(70, above[1])
        data = rb.Data.binary(hits, 40 - hits, alarms, 70 - alarms)
    else:
        cells = (-np.diff(rates, prepend=1, append=0) for rates in above)
        data = rb.Data.ratings(*map(random.multinomial, (90, 140), cells))
    for name in models:
        rb.fit(data, name, jobs=1)
        fit, fitting = seconds(lambda: rb.fit(data, name, jobs=1))
        runs, weighing = seconds(lambda: [rb.nml(name, design, seed=seed, jobs=1) for seed in range(3)])
        value, se = np.mean([run.value for run in runs]), np.linalg.norm([run.se for run in runs]) / 3
        found.append([str(design.layout), name, fit.g2.tolist(), fitting, value, se, weighing / 3])
print(json.dumps(found))
"""


def run(folder, arguments, limit=None, cold=False):
    """Seconds, or minus them if the run was stopped or refused; and what it printed."""
    cache = CACHE if folder is None else CACHE / "release"
    shutil.rmtree(cache / "penalties", ignore_errors=True)
    shutil.rmtree(cache / "nesting", ignore_errors=True)
    own = {"RECMEM_CACHE_DIR": str(cache / "cold" if cold else cache)}
    if folder:  # the release's models are a folder that installs under another name
        (CACHE / "path").mkdir(exist_ok=True)
        if not (link := CACHE / "path" / "recmem_models").exists():
            link.symlink_to(Path(folder) / "models")
        own["PYTHONPATH"] = os.pathsep.join([folder, str(CACHE / "path")])
    start, line = time.perf_counter(), [sys.executable, *map(str, arguments)]
    try:
        done = subprocess.run(
            line, env=os.environ | own, cwd=CACHE, capture_output=True, text=True, timeout=limit
        )
    except subprocess.TimeoutExpired:
        return start - time.perf_counter(), ""
    if done.returncode and not folder:
        sys.exit(done.stderr)
    return (time.perf_counter() - start) * (-1 if done.returncode else 1), done.stdout


def release():
    return os.environ.get("RECMEM_RELEASE") or sys.exit("Set RECMEM_RELEASE to a checkout of release 0.1.0.")


def inner():
    rows = []
    for ours, theirs in zip(
        *(json.loads(run(folder, ["-c", INNER])[1]) for folder in (None, release())), strict=True
    ):
        design, name, g2, fitting, value, se, weighing = ours
        rise = np.subtract(g2, theirs[2])
        row = {
            "design": design,
            "model": name,
            "fit_us": round(1e3 * fitting),
            "fit_ratio": theirs[3] / fitting,
        }
        row |= {
            "worse": int((rise > 0.005).sum()),
            "better": int((rise < -0.005).sum()),
            "nml_seconds": weighing,
        }
        rows.append(
            row | {"nml_ratio": theirs[6] / weighing, "nml_z": (value - theirs[4]) / np.hypot(se, theirs[5])}
        )
    show(
        "Batches of 1,000 simulated people, and NML to its default error. Targets: 3 on average, and 2 for "
        "each",
        rows,
    )


def classes(count):
    names = [f"k{at}" for at in range(count)]
    values = {f"mu[{name}]": 0.5 + at / count for at, name in enumerate(names)} | {
        f"R[{name}]": 0.25 for name in names
    }
    design = rb.Design.ratings(6, dict.fromkeys(names, 40), 120)
    rb.write(
        rb.simulate("dpsdt", design, values | {"c": [-0.5, 0.1, 0.6, 1.1, 1.7]}, 30),
        CACHE / f"classes{count}.csv",
    )
    return f"compare classes{count}.csv --models dpsdt"


def commands():
    broeder, roc6, raw = (data_file(name) for name in ("broeder.csv", "roc6.csv", "raw"))
    lines = [
        f"compare {broeder}",
        f"compare {broeder} FIRST",
        f"compare {raw}/prm09.txt.gz --id sub --stimulus cond --rating resp --old 1",
        f"compare {raw}/kantner.csv --old 1 --condition StimulusType",
        f"mimicry {broeder} --models 2htm,uvsdt",
        f"compare {roc6} --pool --by exp --models uvsdt",
        classes(4),
        f"compare {roc6}",
        f"compare {raw}/juola.txt --old 1 --surest low --bias Target_frequency",
        classes(6),
        classes(12),
    ]
    if PATIENCE:
        warm_up = "complexity --signal 50 --noise 50 --models 1htm --method mixture"
        run(release(), ["-m", "recmem_bayes", *warm_up.split()])
    rows = []
    for number in map(int, os.environ["ROWS"].split(",")) if "ROWS" in os.environ else range(len(lines)):
        line, cold = lines[number].removesuffix(" FIRST"), lines[number].endswith("FIRST")
        arguments = ["-m", "recmem_bayes", *line.split()]
        ours = run(None, arguments, cold=cold)[0]
        row = {"recmem": lines[number].replace(f"{broeder.parent}/", ""), "seconds": round(ours, 1)}
        if PATIENCE:
            theirs = run(release(), arguments, PATIENCE * ours, cold)[0]
            row["ratio"] = (
                "refused"
                if -PATIENCE * ours < theirs < 0
                else f"{'over ' * (theirs < 0)}{abs(theirs) / ours:.1f}"
            )
        rows.append(row)
        print(row, file=sys.stderr, flush=True)
    show("Commands, in seconds", rows)


if __name__ == "__main__":
    run_parts({"inner": inner, "commands": commands})
