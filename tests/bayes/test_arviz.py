"""Posteriors go as they are into the ArviZ that is installed, and files of every format open."""

import subprocess
import sys
from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import recmem_bayes as rb
from recmem_bayes.bayes.sampling import nuts
from tests.bayes.cases import BOTH, CASES, elpd_and_p

STORED = Path(__file__).parent / "stored"
pytestmark = pytest.mark.filterwarnings("ignore:Estimated shape parameter")


@pytest.fixture(scope="module")
def unequal():
    data = rb.Data(BOTH.layout, BOTH.counts[[0, 0]] * np.array([1, 2])[:, None, None], ("a", "b"))
    return {name: rb.sample(data, name, 400, jobs=1) for name in ("evsdt", "1htm")}


@pytest.mark.parametrize("who", [["a", "b"], ["b"], "a"])
def test_arviz_takes_one_person_or_many(unequal, who, tmp_path):
    rb.save_posterior(unequal["evsdt"].sel(id=who), tmp_path / "draws.nc")
    ours = rb.loo(unequal["evsdt"].sel(id=who)).summary().iloc[0]
    opened = rb.load_posterior(tmp_path / "draws.nc"), az.from_netcdf(tmp_path / "draws.nc")
    for posterior in (unequal["evsdt"].sel(id=who), *opened):
        assert len(az.summary(posterior, var_names=["mu", "c"])) == 4 * len(who)
        assert az.rhat(posterior, var_names="mu")["mu"].max() < 1.02
        assert az.ess(posterior, var_names="mu")["mu"].min() > 400
        assert elpd_and_p(az.loo(posterior)) == pytest.approx((ours["elpd"], ours["p_loo"]), abs=0.02)
        assert posterior["posterior_predictive"]["counts"].dtype.kind == "i"
    az.plot_trace(unequal["evsdt"].sel(id=who), var_names=["mu"])
    plt.close("all")


def test_arviz_compares_as_we_do(unequal):
    unrounded = {} if az.__version__.startswith("0.") else {"round_to": 4}
    ours, theirs = rb.loo(unequal).summary(), az.compare(unequal, **unrounded)
    assert list(theirs.index) == list(ours["model"])
    assert abs(theirs["elpd_diff"].iloc[1]) == pytest.approx(-ours["elpd_diff"][1], abs=0.06)
    assert theirs["dse"].iloc[1] == pytest.approx(ours["diff_se"][1], rel=0.15)


def test_thinning_hides_no_divergence_and_keeps_bfmi():
    rng = np.random.default_rng(0)
    energy = np.zeros((2, 8000))
    for step in range(1, 8000):
        energy[:, step] = 0.8 * energy[:, step - 1] + rng.normal(size=2)
    diverging = np.zeros((2, 8000), dtype=bool)
    diverging[0, 101:127] = True
    kept = nuts.thinned({"energy": energy, "diverging": diverging}, 8)
    assert kept["diverging"].shape == (2, 1000)
    assert kept["diverging"].sum(axis=1).tolist() == [26, 0]
    assert kept["diverging"][0, 12:16].all()
    bfmi = (np.diff(kept["energy"]) ** 2).mean(axis=1) / kept["energy"].var(axis=1)
    assert bfmi == pytest.approx(2 * (1 - 0.8), abs=0.1)


def test_loo_of_the_smallest_run_says_that_it_is_unreliable():
    table = rb.loo(rb.sample(CASES["typical"], "evsdt", draws=20, chains=1, jobs=1)).to_frame()
    assert np.isfinite(table["elpd"][0])
    assert "Pareto k" in table["flags"][0]


@pytest.mark.parametrize("kind", ["individual", "hierarchical"])
def test_format_1_opens_whole(kind, tmp_path):
    posterior = rb.load_posterior(STORED / f"format1_{kind}.nc")
    rb.save_posterior(posterior, tmp_path / "again.nc")
    with xr.open_datatree(STORED / f"format1_{kind}.nc", engine="h5netcdf") as raw:
        for opened in (posterior, rb.load_posterior(tmp_path / "again.nc")):
            assert opened.attrs == raw.attrs
            for group in raw:
                for name, array in raw[group].variables.items():
                    np.testing.assert_array_equal(opened[group][name], array)
    then = pd.read_csv(STORED / f"format1_{kind}.csv", dtype={"id": str})
    pd.testing.assert_frame_equal(rb.posterior_summary(posterior).to_frame()[then.columns], then, atol=1e-6)
    assert elpd_and_p(az.loo(posterior))[0] == pytest.approx(rb.loo(posterior).summary()["elpd"][0], abs=0.5)
    rb.report(posterior, tmp_path / "report.html")


def test_reading_a_posterior_needs_no_pymc():
    code = (
        "import sys, recmem_bayes as rb; p = rb.load_posterior(sys.argv[1]); rb.posterior_summary(p); "
        "rb.loo(p); rb.plot_predictive(p); print({'pymc', 'pytensor'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", code, STORED / "format1_hierarchical.nc"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "set()\n"


def test_a_later_format_is_refused_by_name(unequal, tmp_path):
    later = unequal["evsdt"].copy()
    later.attrs = later.attrs | {"recmem_format": 99}
    rb.save_posterior(later, tmp_path / "later.nc")
    with pytest.raises(rb.RecmemError, match="later version"):
        rb.load_posterior(tmp_path / "later.nc")
