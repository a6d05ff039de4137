import os
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import recmem_bayes as rb
from recmem_bayes.studies import resumable
from tests.known import DUNN, even

GIVEN = {
    "evsdt": {"mu": np.linspace(0.5, 2, 7), "c": [1.2, 0.5, -0.2]},
    "1htm": pd.DataFrame({"D": [0.3, 0.6], "g1": 0.1, "g2": 0.3, "g3": 0.6}),
}


def study(datasets=2500, **options):
    return rb.recover(list(GIVEN), even(3, 40), datasets, params=GIVEN, se=0.03, **options)


def test_simulated_rates_are_the_models():
    data = rb.simulate("dpsdt", even(2, 1000), {"mu": 1, "R": 0.3, "c": [0, 1]}, size=400)
    hits, alarms = 0.3 + 0.7 * stats.norm.cdf([1, 0]), stats.norm.cdf([0, -1])
    assert data.counts[..., 1].mean(axis=0) / 1000 == pytest.approx(
        np.column_stack([hits, alarms]).ravel(), abs=0.003
    )
    assert (rb.read(data.to_frame()).counts == data.counts).all()


def test_a_table_of_fits_generates_like_the_fit():
    fit = rb.fit(rb.simulate("2htm", even(3, 200), {"Ds": 0.5, "Dn": 0.3, "g": [0.2, 0.5, 0.8]}, 3), "2htm")
    assert (
        rb.simulate("2htm", even(3, 50), fit.to_frame()).counts == rb.simulate(fit, even(3, 50)).counts
    ).all()


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"mu": 1, "c": [0, 1]}, "No value is given for R"),
        ({"mu": 1, "R": 2, "c": [0, 1]}, "R must be from 0 to 1"),
        ({"mu": 1, "R": 0, "c": [1, 0]}, "c1 must not exceed c2"),
        ({"mu": 1, "R": 0, "c": [0]}, "has 2 values of c"),
        ({"mu": 1, "R": 0, "sigma": 1, "c": [0, 1]}, "no parameter 'sigma'"),
        ({"mu": np.inf, "R": 0, "c": [0, np.inf]}, "pass the fit itself"),
    ],
)
def test_impossible_values_are_refused(values, message):
    with pytest.raises(rb.RecmemError, match=message):
        rb.simulate("dpsdt", rb.Design.ratings(3, 10, 10), values)


def test_a_slice_of_the_papers_table_1():
    """2HTM against UVSDT, K = 3, n = 50."""
    result = rb.recover(["2htm", "uvsdt"], even(3, 50), 3000)
    assert result.confusion["nml"].diagonal() == pytest.approx([0.94, 0.64], abs=0.03)
    rates = result.summary().set_index("criterion").rate
    assert rates.to_dict() == pytest.approx(
        {"aic": 0.72, "bic": 0.72, "fia": 0.78, "nml": 0.79, "optimal": 0.80}, abs=0.025
    )
    assert result.to_frame().groupby(["criterion", "generator"]).share.sum().to_numpy() == pytest.approx(1)
    assert np.isfinite(result.parameters().drop(columns=["model", "parameter"])).all(axis=None)


def test_ties_are_split_equally():
    values = {"evsdt": {"mu": 1, "c": [0.5]}, "1htm": {"D": 0.5, "g": [0.3]}}
    result = rb.recover(list(values), even(1, 20), 200, params=values)
    assert all((result.confusion[name] == 0.5).all() for name in ("aic", "bic", "nml"))


def test_parameter_recovery_has_the_spread_that_theory_gives():
    values = {"evsdt": {"mu": 1, "c": [0.5]}, "1htm": {"D": 0.5, "g": [0.3]}}
    table = rb.recover(list(values), even(1, 10_000), 2000, params=values, se=0.05).parameters()
    criterion, rate = table.set_index("parameter").loc["c1"], stats.norm.cdf(-0.5)
    assert criterion.spread == pytest.approx(
        np.sqrt(rate * (1 - rate) / 10_000) / stats.norm.pdf(0.5), rel=0.08
    )
    assert abs(criterion.bias) < 0.002


def test_an_interrupted_study_resumes_and_gives_the_same_result(tmp_path, monkeypatch):
    monkeypatch.setenv("RECMEM_CACHE_DIR", str(tmp_path))
    whole, saved, save = study(jobs=2), [], resumable.save

    def save_or_stop(path, entry):
        saved.append(path.name)
        if saved == ["0", "1", "2"]:
            raise KeyboardInterrupt
        save(path, entry)

    monkeypatch.setattr(resumable, "save", save_or_stop)
    with pytest.raises(KeyboardInterrupt):
        study(jobs=1)
    resumed = study(jobs=1)
    assert saved == ["0", "1", "2", "2", "3", "4", "5"]
    assert resumed.to_frame().equals(whole.to_frame())
    assert (resumed.differences == whole.differences).all()
    assert not list((tmp_path / "unfinished").iterdir())


def test_a_cluster_that_loses_a_worker_gives_the_result_of_one_core(tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    rb.nml("1htm", even(1, 5), 0.1, method="mixture")  # workers load these kernels from the cache
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        victim, killed = next(iter(client.run(os.getpid).values())), []

        def kill_midway():
            for _ in range(6000):
                if any(path.is_file() for path in tmp_path.glob("cluster/unfinished/*/*")):
                    killed.append(os.kill(victim, signal.SIGKILL))
                    return
                time.sleep(0.01)

        monkeypatch.setenv("RECMEM_CACHE_DIR", str(tmp_path / "cluster"))
        killer = threading.Thread(target=kill_midway, daemon=True)
        killer.start()
        there = study(12_000, scheduler=cluster.scheduler_address)
        assert killed
    monkeypatch.setenv("RECMEM_CACHE_DIR", str(tmp_path / "here"))
    here = study(12_000, jobs=1)
    assert there.summary().equals(here.summary())
    assert (there.differences == here.differences).all()


def test_mimicry_selects_the_model_that_dunns_data_favour():
    result = rb.mimicry(DUNN, ["dpsdt", "uvsdt"], 300)
    row = result.to_frame().iloc[0]
    assert (row.selected, row.delta_g2) == ("uvsdt", pytest.approx(3.0349 - 23.8871, abs=0.003))
    assert row.rate > 0.95
    assert row.p_first < 0.01 < row.p_second


def test_the_crosscheck_passes_and_a_broken_potential_fails_it(monkeypatch):
    from recmem_bayes.bayes.model import individual as model

    assert rb.crosscheck("2htm_eq", even(2, 10), datasets=100).passed
    original = model.jeffreys
    monkeypatch.setattr(model, "jeffreys", lambda *given, **named: 1.2 * original(*given, **named))
    broken = rb.crosscheck(rb.get_model("2htm_eq").restrict(name="broken"), even(2, 10), datasets=100)
    assert not broken.passed
    assert broken.to_frame().verdict[0] == "FAIL"


@pytest.mark.parametrize(
    ("model", "given", "message"),
    [
        ("dpsdt", lambda fit: fit, "criteria do not fit"),
        ("dpsdt", lambda fit: fit.to_frame(), "no such criterion"),
        ("uvsdt: sigma = 1", lambda _: {"mu": 1, "sigma": 3, "c": [0, 1, 2]}, "sigma equals 1"),
    ],
)
def test_no_given_value_is_silently_dropped(model, given, message):
    with pytest.raises(rb.RecmemError, match=message):
        rb.simulate(model, even(3, 10), given(rb.fit(DUNN, "dpsdt")))


def test_recovery_carries_a_rating_pilot_over_to_bias_levels():
    result = rb.recover(["evsdt", "1htm"], rb.Design.binary([15, 5], [5, 15]), 20, params=DUNN, se=0.05)
    truth = result.estimates["evsdt"][0].iloc[0]
    assert truth.c1 < 0.65 < truth.c2
    assert "1.00 z apart" in result.source
