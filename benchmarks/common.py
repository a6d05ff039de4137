"""What the benchmarks share: the real data, a cache of their own, and timing."""

import os
import platform
import shutil
import sys
import tempfile
import time
from pathlib import Path

# Each run starts with nothing stored, and leaves the user's cache alone.
_cache = tempfile.TemporaryDirectory(prefix="recmem-benchmark-")
CACHE = Path(_cache.name)
os.environ["RECMEM_CACHE_DIR"] = str(CACHE)

import pandas as pd  # noqa: E402
from threadpoolctl import threadpool_limits  # noqa: E402

import recmem_bayes as rb  # noqa: E402
from recmem_bayes.base.result import Table  # noqa: E402

# Idle BLAS threads would count as CPU time. The variable reaches only what has yet to be loaded.
os.environ["OMP_NUM_THREADS"] = "1"
threadpool_limits(1)

TEN = ["1htm", "2htm_eq", "2htm_ge", "2htm", "evsdt", "uvsdt_ge", "uvsdt", "dpsdt", "msdt0", "msdt"]
SIX = TEN[4:]
BROEDER = rb.Design.binary([6, 15, 30, 45, 54], [54, 45, 30, 15, 6])


def data_file(name):
    if not os.environ.get("RECMEM_DATA"):
        sys.exit("Set RECMEM_DATA to the folder that holds broeder.csv and roc6.csv.")
    return Path(os.environ["RECMEM_DATA"]) / name


def even(levels, trials):
    return rb.Design.binary([trials] * levels, [trials] * levels)


def forget_penalties():
    shutil.rmtree(CACHE / "penalties", ignore_errors=True)


def warm_up():
    """Compile the kernels, so that later times leave that out."""
    rb.fit(rb.Data.binary([7], [3], [2], [8]), "1htm")
    rb.nml("1htm", even(1, 5), 0.1, method="mixture")


def timed(function, *arguments, clock=time.perf_counter, repeats=1, **options):
    """The result, and the least time of some runs with no stored penalties."""
    times = []
    for _ in range(repeats):
        forget_penalties()
        start = clock()
        result = function(*arguments, **options)
        times.append(clock() - start)
    return result, min(times)


def show(title, rows):
    print(f"\n{title}\n{Table(pd.DataFrame(rows))}", flush=True)


def run_parts(parts):
    """Run the parts that the command line names, or all."""
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"Unknown part {unknown.pop()}. Choose from: {', '.join(parts)}.")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    warm_up()
    for name in sys.argv[1:] or parts:
        parts[name]()
