"""How time and memory grow, and every command's time: python benchmarks/scaling.py [PART …]

Each job runs in a process of its own, so that its peak memory is its own.
"""

import shutil
import subprocess
import sys
import time

import numpy as np
from common import CACHE, data_file, forget_penalties, rb, run_parts, show, timed

SETUP = """
import time, recmem_bayes as rb
even = lambda levels, trials: rb.Design.binary([trials] * levels, [trials] * levels)
people = lambda size: rb.simulate("uvsdt", even(5, 30), dict(mu=1.5, sigma=1.25, c=[2, 1, 0.5, 0, -1]), size)
"""


# A process inherits its parent's peak memory, so a small one starts each job.
STARTER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
"""


def measured(*arguments):
    start, line = time.perf_counter(), [sys.executable, "-c", STARTER, sys.executable, *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, cwd=CACHE)
    if done.returncode:
        sys.exit(f"This failed: {arguments}\n{done.stderr}")
    return {"seconds": round(time.perf_counter() - start, 1), "peak_mb": int(done.stdout)}


def jobs(title, calls):
    rows = []
    for call in calls:
        forget_penalties()
        rows.append({"call": call} | measured("-c", SETUP + call))
        print(rows[-1], file=sys.stderr, flush=True)
    show(f"{title}, with about a second of start-up", rows)


def growth():
    designs = [f"even({levels}, 50)" for levels in (3, 6, 12)] + [
        f"even(5, {n})" for n in (100, 10_000, 1_000_000)
    ]
    designs += ["even(12, 100_000)", "rb.Design.binary([2, 30, 100_000, 900], [100_000, 900, 5, 30])"]
    designs += [f"rb.Design.ratings({j}, {n}, {n})" for j, n in ((3, 25), (6, 25), (20, 25), (20, 50_000))]
    calls = [f'rb.complexity({design}, "dpsdt")' for design in designs]
    jobs(
        "FIA and NML, then fits",
        calls + [f'rb.fit(people({size}), "uvsdt").to_frame()' for size in (400, 4000, 40_000)],
    )


def million():
    jobs("Recovery", [f'rb.recover(["1htm", "evsdt"], even(3, 50), {size})' for size in (50_000, 500_000)])


def experiments():
    """Simulated people in each kind of design. Each is a design, its values, and the number of people."""
    ratings, classes = rb.Design.ratings(5, 70, 90), rb.Design.ratings(5, {"a": 40, "b": 30}, 90)
    criteria = {"mu": 1, "c": [-0.4, 0.3, 0.9, 1.6]}
    plain, levels = criteria | {"R": 0.25}, {"mu": 1, "R": 0.25, "c": np.linspace(1.8, -0.8, 12)}
    return {
        "20": (ratings, plain, 20),
        "200": (ratings, plain, 200),
        "conditions": (classes, criteria | {"R[a]": 0.35, "R[b]": 0.15}, 20),
        "12 levels": (rb.Design.binary([25] * 12, [25] * 12), levels, 20),
        "sparse": (rb.Design.ratings(10, 12, 12), plain | {"c": np.linspace(-0.8, 2, 9)}, 20),
        "unequal": (ratings, plain, 20),
    }


def simulated(label, design, values, size):
    data = rb.simulate("dpsdt", design, values, size)
    if label != "unequal":
        return data
    random = np.random.default_rng(0)  # each person loses up to half of their trials
    return rb.Data(data.layout, random.binomial(data.counts, random.uniform(0.5, 1, (size, 1, 1))))


def functions():
    """In this one process, with the engine compiled and no stored penalties."""
    pair = ["evsdt", "dpsdt"]
    calls = {  # each takes the results so far
        "simulate": lambda r: simulated(*r["experiment"]),
        "write": lambda r: rb.write(r["simulate"], CACHE / "data.xlsx"),
        "read": lambda r: rb.read(CACHE / "data.xlsx", quiet=True),
        "describe": lambda r: rb.describe(r["read"]),
        "fit": lambda r: rb.fit(r["read"], "dpsdt", intervals=True),
        "compare": lambda r: rb.compare(r["read"], pair),
        "its verdict": lambda r: r["compare"].conclusion(),
        "frequencies": lambda r: r["compare"].frequencies(),
        "report of compare": lambda r: rb.report(r["compare"], CACHE / "report.html"),
        "save_plot of fit": lambda r: rb.save_plot(r["fit"], CACHE / "plot.pdf"),
        "likelihood_ratio": lambda r: rb.likelihood_ratio(r["read"], *pair),
        "mimicry": lambda r: rb.mimicry(r["read"], pair, 200),
        "sample_prior": lambda r: rb.sample_prior("dpsdt", r["design"], 200 * len(r["read"])),
        "recover": lambda r: rb.recover(pair, r["design"], 250 * len(r["read"])),
        "marginal_likelihood": lambda r: rb.marginal_likelihood(r["read"], "dpsdt"),
        "pymc_model": lambda r: rb.pymc_model(r["read"], "dpsdt"),
        "sample": lambda r: rb.sample(r["read"], "dpsdt"),
        "posterior_summary": lambda r: str(rb.posterior_summary(r["sample"])),
        "loo": lambda r: rb.loo(r["sample"]),
        "save_posterior": lambda r: rb.save_posterior(r["sample"], CACHE / "posterior.nc"),
        "load_posterior": lambda r: rb.load_posterior(CACHE / "posterior.nc"),
        "report of sample": lambda r: rb.report(r["sample"], CACHE / "report.html"),
        "sample, hierarchical": lambda r: rb.sample(r["read"], "dpsdt", hierarchical=True),
    }
    rows = {name: {"call": name} for name in calls}
    for label, (design, *rest) in experiments().items():
        results = {"design": design, "experiment": (label, design, *rest)}
        for name, call in calls.items():
            results[name], rows[name][label] = timed(call, results)
            print(rows[name], file=sys.stderr, flush=True)
    show("Functions, in seconds", rows.values())


def commands():
    """With no stored penalties. The first row has no compiled code either."""
    broeder, roc6, kantner = (data_file(name) for name in ("broeder.csv", "roc6.csv", "raw/kantner.csv"))
    design = "--signal 50,50,50 --noise 50,50,50"
    values = {"mu": 0.9, "R[deep]": 0.4, "R[shallow]": 0.2, "c": [-0.6, 0, 0.5, 1, 1.8]}
    rb.write(
        rb.simulate("dpsdt", rb.Design.ratings(6, {"deep": 60, "shallow": 60}, 120), values, 40),
        CACHE / "two_classes.csv",
    )
    shutil.rmtree(CACHE / "kernels")
    lines = [
        f"fit {broeder} --model uvsdt",
        "models",
        "models --check dpsdt",
        f"describe {roc6}",
        f"fit {roc6} --model uvsdt --intervals profile",
        f"fit {roc6} --model msdt --intervals profile --report fit.html",
        f"fit {broeder} --model uvsdt --p-boot",
        f"fit {broeder} --model msdt --p-boot",
        f"nested {broeder} --models evsdt,dpsdt",
        f"complexity {design}",
        "compare two_classes.csv --models dpsdt --differ R,mu",
        f"compare {kantner} --old 1 --condition StimulusType --models dpsdt --differ R,mu",
        f"simulate --model dpsdt {design} --size 10000 --out simulated.csv",
        f"recover --models 2htm,uvsdt {design}",
        "plan --models dpsdt,uvsdt_ge --trials 600",
        "plan --models dpsdt,uvsdt --trials 480 --budget 4800",
        "plan --models dpsdt --trials 240 --people 24 --conditions deep,shallow --differ R,mu "
        "--effect R[shallow]=-0.1,mu[shallow]=-0.25",
        "power --model dpsdt --pilot two_classes.csv --effect R[shallow]=-0.1",
        f"meta-d {kantner} --old 1 --condition StimulusType",
        f"sample {broeder} --model dpsdt --out posterior.nc",
        f"crosscheck --model dpsdt {design}",
    ]
    rows = []
    for line in lines:
        forget_penalties()
        print(line, file=sys.stderr, flush=True)
        first = measured("-m", "recmem_bayes", *line.split())
        rows.append(
            {
                "recmem": line.replace(f"{broeder.parent}/", ""),
                "seconds": first["seconds"],
                "peak_mb": first["peak_mb"],
            }
        )
    show("Commands, in seconds", rows)


if __name__ == "__main__":
    run_parts({"growth": growth, "million": million, "functions": functions, "commands": commands})
