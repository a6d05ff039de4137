import signal
import subprocess
import sys
import threading

import arviz_stats
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import recmem_bayes as rb
from recmem_bayes.bayes.compile.density import Density
from recmem_bayes.bayes.results.datatree import data_of, likelihood_of, values_of
from recmem_bayes.bayes.sampling import individual, nuts
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.core.predictions import probabilities
from tests.bayes.cases import BLOCKS, BOTH, CASES, DICE, LINE, ODDS, QUANTILES, assert_same, worst_mass_error


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("name", QUANTILES["typical"])
def test_reference_posteriors(name, case):
    tree = rb.sample(CASES[case], name, jobs=1)
    assert worst_mass_error(tree["posterior"], QUANTILES[case][name]) < 0.03
    assert tree["diagnostics"]["converged"].all()
    # The kept draws carry a mark for every divergence, those of the transitions between them included.
    assert tree["sample_stats"]["diverging"].mean() / tree["diagnostics"]["thinning"].item() < 0.005
    r_hat = arviz_stats.rhat(tree, var_names=list(QUANTILES[case][name]))
    assert all(value.max() <= 1.01 for value in r_hat.data_vars.values())


def test_models_without_hints():
    line = rb.sample(CASES["ceiling"], LINE, jobs=1)["posterior"]
    same = {"mu": line["counts"] / line["tree"], "sigma": 1 / line["tree"]}
    assert worst_mass_error(same, QUANTILES["ceiling"]["uvsdt"]) < 0.03
    odds = rb.sample(CASES["ceiling"], ODDS, jobs=1)["posterior"]
    same = {"mu": np.exp(odds["log_d"]), "R": odds["odds"] / (1 + odds["odds"])}
    assert worst_mass_error(same, QUANTILES["ceiling"]["dpsdt"]) < 0.03


def test_the_sampler_for_corners_finds_the_reference_posterior(monkeypatch):
    monkeypatch.setattr(Density, "is_smooth", False)
    tree = rb.sample(CASES["ceiling"], "dpsdt", jobs=1)
    assert worst_mass_error(tree["posterior"], QUANTILES["ceiling"]["dpsdt"]) < 0.03


def test_an_roc_with_a_corner_converges():
    assert rb.sample(CASES["typical"], "low_threshold", jobs=1)["diagnostics"]["converged"].all()


def test_ratings_with_many_trials_find_dunns_fit():
    data = rb.Data.ratings([165, 215, 272, 358, 496, 1230], [895, 625, 540, 349, 216, 111])
    tree = rb.sample(data, "uvsdt", jobs=1)
    medians = rb.posterior_summary(tree).to_frame().set_index("parameter")["median"]
    area = stats.norm.cdf(1.5982 / np.hypot(1, 1.318))
    fit = {"mu": 1.5982, "sigma": 1.318, "c1": -0.4477, "c5": 1.7624, "z_slope": 1 / 1.318, "auc": area}
    assert medians[list(fit)].to_dict() == pytest.approx(fit, abs=0.005)
    draws = tree["posterior"]
    d_a = draws["mu"] / np.sqrt((1 + draws["sigma"] ** 2) / 2)
    np.testing.assert_allclose(draws["d_a"], d_a)
    np.testing.assert_allclose(draws["auc"], stats.norm.cdf(d_a / np.sqrt(2)), atol=2e-4)
    assert tree["log_likelihood"]["counts"].sum("tree").mean() == pytest.approx(-8620.0632 - 7 / 2, abs=0.2)


@pytest.fixture(scope="module")
def mixed():
    """People with other trial counts, a level without trials, no lures, and too few levels."""
    counts = np.array(BOTH.counts[[0, 1, 0, 0, 0]])
    counts[1] *= np.array([[1], [2], [3], [1], [1], [1]])
    counts[2, :2] = counts[3, 1::2] = counts[4, 2:] = 0
    return rb.Data(BOTH.layout, counts, tuple("abcde"), {"age/years": ("20", "31", "45", "50", "é")})


@pytest.fixture(scope="module")
def mixed_tree(mixed):
    return rb.sample(mixed, "dpsdt", jobs=1)


def test_one_bad_person_does_not_stop_the_others(mixed, mixed_tree):
    summary = rb.posterior_summary(mixed_tree)
    people = summary.diagnostics().set_index("id")
    assert list(people["converged"]) == [True, True, True, False, False]
    assert "no lures" in people["problem"]["d"]
    assert "cannot identify" in people["problem"]["e"]
    assert not summary.converged
    assert "person d" in summary.verdict
    assert summary.verdict in repr(summary)
    criteria = mixed_tree["posterior"]["c"].median(("chain", "draw"))
    assert criteria.sel(id="c").isnull().values.tolist() == [True, False, False]
    assert criteria.sel(id="c", bias="2") > criteria.sel(id="c", bias="3")
    assert criteria.sel(id=["d", "e"]).isnull().all()
    predicted = mixed_tree["posterior_predictive"]["counts"].sel(id=list("abc"))
    assert (predicted.sum("category") == mixed.trials[:3]).all()
    assert worst_mass_error(mixed_tree["prior"].sel(id="a"), QUANTILES["prior"]["dpsdt"]) < 0.06


def test_a_sampler_that_fails_costs_one_person(monkeypatch, capsys):
    failures = [RuntimeError("All initialization points failed")]

    def run_chains(*arguments):
        if failures:
            raise failures.pop()
        return nuts.run_chains(*arguments)

    monkeypatch.setattr(individual, "run_chains", run_chains)
    assert rb.sample(BOTH, "evsdt", jobs=1)["diagnostics"]["converged"].values.tolist() == [False, True]
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "person typical (not sampled: All initialization points failed)" in printed.err


def test_it_tries_harder_and_admits_failure(monkeypatch):
    monkeypatch.setattr(individual, "_CHEAP_DRAWS", 0)
    monkeypatch.setattr(nuts, "_ACCEPTANCE", (0.3, 0.3, 0.95, 0.99, 0.99))
    mended = rb.posterior_summary(rb.sample(CASES["ceiling"], "uvsdt", jobs=1))
    assert mended.converged
    assert mended.diagnostics()["attempts"][0] > 1
    monkeypatch.setattr(nuts, "_ATTEMPTS", 1)
    failed = rb.posterior_summary(rb.sample(CASES["ceiling"], "uvsdt", jobs=1))
    assert "transitions diverged" in failed.verdict
    assert not failed.to_frame()["converged"].any()


def test_short_runs_are_not_called_converged():
    summary = rb.posterior_summary(rb.sample(CASES["typical"], "evsdt", draws=50, chains=1, jobs=1))
    assert "is below 400" in summary.verdict
    assert "R-hat is unknown" in summary.verdict


@pytest.mark.parametrize("data", [BOTH, CASES["typical"]])
def test_a_seed_gives_one_result_at_any_jobs(data):
    one, two, other = (rb.sample(data, "evsdt", 200, seed=s, jobs=j) for s, j in [(1, 1), (1, 2), (2, 1)])
    assert_same(one, two)
    assert not one["posterior"]["mu"].equals(other["posterior"]["mu"])


def test_netcdf_keeps_everything(mixed, mixed_tree, tmp_path):
    rb.save_posterior(mixed_tree, tmp_path / "posterior.nc")
    opened = rb.load_posterior(tmp_path / "posterior.nc")
    assert_same(opened, mixed_tree)
    assert repr(rb.posterior_summary(opened)) == repr(rb.posterior_summary(mixed_tree))
    assert data_of(opened).to_frame().equals(mixed.to_frame())
    assert data_of(opened.sel(id="b")).to_frame().equals(mixed.person("b").to_frame())
    assert likelihood_of(opened).key == likelihood(rb.get_model("dpsdt"), mixed.layout).key
    assert len(arviz_stats.summary(opened.sel(id="a"), var_names=["mu", "R", "c"])) == 5


def test_a_failed_save_leaves_the_old_file(mixed_tree, tmp_path):
    path, broken = tmp_path / "posterior.nc", mixed_tree.copy()
    path.write_text("old")
    broken["prior"].attrs["unwritable"] = object()
    with pytest.raises(TypeError):
        rb.save_posterior(broken, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    with pytest.raises(rb.RecmemError, match="holds no saved posterior"):
        rb.load_posterior(path)


def test_conditions_survive_a_file(tmp_path):
    counts = np.tile([[[30, 70], [80, 20], [10, 90], [50, 50]]], (1, 2, 1))
    model = rb.get_model("evsdt").restrict("mu[face] >= mu[word/list]", "same(c)")
    rb.save_posterior(rb.sample(rb.Data(BLOCKS, counts), model, 200, jobs=1), tmp_path / "blocks.nc")
    tree = rb.load_posterior(tmp_path / "blocks.nc")
    assert list(tree["posterior"]["mu"]["condition"]) == ["face", "word/list"]
    assert (tree["posterior"]["mu"].diff("condition") <= 0).all()
    cells = probabilities(likelihood_of(tree), values_of(tree))
    np.testing.assert_allclose(cells.mean(axis=(0, 1)), counts / 100, atol=0.04)
    assert {"mu[face]", "c2", "auc[word/list]"} <= set(rb.posterior_summary(tree).to_frame()["parameter"])


def test_own_priors_are_the_priors():
    own = {"a": pm.Beta.dist(8, 3), "d": pm.Uniform.dist(0.2, 0.4)}
    tree = rb.sample(rb.Data.trees(DICE, [2, 7, 5, 0, 11]), DICE, priors=own, jobs=1)
    for group, name, exact, limit in [
        ("prior", "a", stats.beta(8, 3), 0.06),
        ("prior", "d", stats.uniform(0.2, 0.2), 0.06),
        ("posterior", "a", stats.beta(10, 10), 0.03),
    ]:
        assert stats.kstest(tree[group][name].values.ravel(), exact.cdf).statistic < limit


def test_loo_matches_the_exact_predictive():
    counts = np.array([[14, 6, 0], [10, 8, 22]])
    data = rb.Data(DICE.trees[0], counts[None])
    exact = sum(y[y > 0] @ np.log((y[y > 0] - 0.5) / (y.sum() - 1 + (y > 0).sum() / 2)) for y in counts)
    free = rb.sample(data, DICE, jobs=1)
    wrong = rb.sample(data, DICE, priors={"d": pm.Beta.dist(900, 100)}, jobs=1)
    result = rb.loo({"wrong": wrong, "free": free})
    best, worst = result.summary().itertuples()
    assert (best.model, best.elpd_diff) == ("free", 0)
    assert abs(best.elpd - exact) < 4 * best.mcse < 0.4
    assert best.p_loo == pytest.approx(3, abs=0.4)
    assert worst.elpd_diff == pytest.approx(worst.elpd - best.elpd)
    assert "free predicts best, by more than twice the standard error" in repr(result)


def test_loo_leaves_out_people_without_a_posterior(mixed_tree):
    result = rb.loo(mixed_tree)
    assert list(result.to_frame()["elpd"].notna()) == [True, True, True, False, False]
    assert result.summary()["people"][0] == 3
    with pytest.raises(rb.RecmemError, match="other data"):
        rb.loo({"all": mixed_tree, "some": mixed_tree.sel(id=["a", "b"])})
    with pytest.raises(rb.RecmemError, match="Name each"):
        rb.loo([mixed_tree, mixed_tree])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"draws": 0}, "draws must be"),
        ({"chains": 2.5}, "chains must be"),
        ({"draws": 10**6, "chains": 64}, "fewer draws"),
        ({"effects": {"mu": "age"}}, "hierarchical"),
        ({"priors": [1]}, "expected a dict"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(rb.RecmemError, match=message):
        rb.sample(BOTH, "dpsdt", **keywords)


def test_compiled_code_goes_to_the_cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("RECMEM_CACHE_DIR", str(tmp_path / "a, b"))
    monkeypatch.delenv("PYTENSOR_FLAGS", raising=False)
    code = "import recmem_bayes.bayes.sampling, pytensor; print(pytensor.config.base_compiledir)"
    found = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert found.stdout.strip() == str(tmp_path / "a, b" / "pytensor")


def test_ctrl_c_stops_the_sampler_and_gives_no_part_of_a_posterior(monkeypatch):
    def interrupted_soon(*arguments, **options):
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        monkeypatch.undo()
        return nuts.nutpie.sample(*arguments, **options)

    monkeypatch.setattr(nuts.nutpie, "sample", interrupted_soon)
    with pytest.raises(KeyboardInterrupt):
        rb.sample(CASES["typical"], "dpsdt", draws=100_000, jobs=1)


def test_ctrl_c_stops_the_samplers_of_other_threads(monkeypatch):
    samplers, start = [], nuts.nutpie.sample
    first = threading.Lock()

    def interrupted_soon(*arguments, **options):
        samplers.append(sampler := start(*arguments, **options))
        if first.acquire(blocking=False):
            threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        return sampler

    monkeypatch.setattr(nuts.nutpie, "sample", interrupted_soon)
    people = rb.simulate(rb.fit(CASES["typical"], "dpsdt"), size=4)
    with pytest.raises(KeyboardInterrupt):
        rb.sample(people, "dpsdt", draws=100_000, jobs=2)
    assert 0 < len(samplers) < 4
    assert all(sampler.is_finished for sampler in samplers)


def test_it_says_when_the_data_leave_a_parameter_to_the_prior(capsys):
    old, new = [[0, 0, 0, 6], [20, 40, 80, 160]], [[0, 1, 4, 1], [130, 90, 60, 20]]
    summary = rb.posterior_summary(rb.sample(rb.Data.ratings(old, new, ids=["few", "many"]), "uvsdt", jobs=1))
    flags = summary.to_frame().set_index(["id", "parameter"])["flags"]
    assert flags["few", "mu"] == "left to the prior; no useful mean"
    assert not flags["many"].any()
    for text in (repr(summary), capsys.readouterr().err):
        assert "would give other intervals: mu for person few" in text
