import numpy as np
import pymc as pm
import pytest
from matplotlib import pyplot
from scipy import stats

import recmem_bayes as rb
from recmem_bayes.present import chains
from recmem_bayes.present.posterior_methods import posterior_methods


@pytest.fixture(scope="module")
def separate(binary):
    """Too few draws to converge, and a person who cannot be sampled."""
    counts = np.concatenate([binary.counts * [[1], [0], [1], [0], [1], [0]], binary.counts])
    return rb.sample(rb.Data(binary.layout, counts, ("<b>", "$x^$")), "evsdt", 100, 2, seed=6, jobs=1)


@pytest.fixture(scope="module")
def group():
    old = {"deep": [[5, 15, 40], [2, 8, 50], [9, 21, 30], [0, 0, 60]], "shallow": [[15, 25, 20]] * 4}
    data = rb.Data.ratings(old, [[30, 22, 8], [35, 20, 5], [25, 25, 10], [28, 24, 8]])
    return rb.sample(data, "evsdt", 100, 2, hierarchical=True, jobs=1)


def test_a_report_opens_with_the_verdict(separate, reported):
    found, summary = reported(separate), rb.posterior_summary(separate)
    assert found.text["conclusion"].startswith(summary.verdict)
    assert "Do not rely" in summary.verdict
    assert f"{np.median(separate['posterior']['mu'].sel(id='$x^$')):.3f}" in found.cells
    assert all(words in found.text[""] for words in ("ranks", "Traces", "divergent", "against the prior"))
    assert all(
        words in found.text["methods"]
        for words in (
            "Jeffreys",
            "2 chains of 100",
            "500 iterations of warm-up",
            "one iteration in 8",
            "seed 6",
        )
    )
    assert "b" not in found.tags


def test_the_methods_name_the_sampler_the_priors_and_the_models_source():
    data = rb.Data.binary([15, 18], [5, 2], [5, 9], [15, 11])
    for priors, said, unsaid in (
        (None, "Metropolis", "No-U-Turn"),
        ({"R": pm.Beta.dist(2, 5)}, "R ~ Beta(alpha = 2, beta = 5)", "Metropolis"),
    ):
        posterior = rb.sample(data, "dpsdt", 100, 2, priors=priors, jobs=1)
        methods = posterior_methods(posterior, rb.posterior_summary(posterior))
        assert said in methods.paragraph
        assert unsaid not in methods.paragraph
        assert "Yonelinas, 1994" in methods.paragraph


def test_a_hierarchical_report_adds_the_population(group, reported):
    found = reported(group)
    assert found.cells[0] == "effect[mu: deep - shallow]"
    assert "mu_group[deep]" in found.cells
    assert all(test in found.text["conclusion"] for test in ("T1", "T2"))
    assert "mu_mean ~ Normal(mu = 1, sigma = 1)" in found.text["methods"]
    assert all(
        words in found.text[""] for words in ("group's medians", "Shrinkage", "Effects", "priors expect")
    )


def test_predictive_bars_span_the_replicated_rates(separate, marks):
    ax = rb.plot_predictive(separate)
    hits = separate["posterior_predictive"]["counts"].sel(id="$x^$", tree="old 1", category="old") / 50
    upright = ax.containers[0].lines[2][1].get_segments()[0]
    np.testing.assert_allclose(upright[:, 1], np.quantile(hits, [0.025, 0.975]), atol=1e-6)
    np.testing.assert_allclose(marks(ax, "o")[0][0], [4 / 50, 24 / 50])
    assert ax.get_title() == "Person $x^$"


def test_the_populations_roc_is_that_of_its_median(group):
    false_alarms, hits = rb.plot_population_roc(group).lines[1].get_data()
    mu = np.median(group["posterior"]["mu_group"].sel(condition="deep"))
    np.testing.assert_allclose(hits[5:], stats.norm.cdf(mu + stats.norm.ppf(false_alarms[5:])), atol=0.005)


def test_shrinkage_pairs_each_persons_two_estimates(group, marks):
    ax = rb.plot_shrinkage(group, "mu[deep]")
    alone, shrunk = marks(ax, "o")
    medians = group["posterior"]["mu"].sel(condition="deep").median(("chain", "draw")).values
    np.testing.assert_allclose(shrunk[:, 1], medians[[2, 0, 1, 3]])
    assert len(alone) == 3
    assert marks(ax, "x")[0][:, 0].tolist() == [4]  # The person without a miss has an infinite fit.


def test_effects(group):
    ax, mu = rb.plot_effects(group), group["posterior"]["mu_group"]
    difference = mu.sel(condition="deep") - mu.sel(condition="shallow")
    np.testing.assert_allclose(
        ax.collections[0].get_segments()[0][:, 0], np.quantile(difference, [0.025, 0.975])
    )


def test_prior_rocs_come_from_the_prior(binary, separate):
    lines = rb.plot_prior_roc("evsdt", binary.design, draws=20, seed=1).collections[0].get_segments()
    drawn = [np.diff(stats.norm.ppf(line[30]))[0] for line in lines]
    np.testing.assert_allclose(drawn, rb.sample_prior("evsdt", binary.design, 20, 1).mu, atol=1e-6)
    assert len(rb.plot_prior_roc(separate, draws=7).collections[0].get_segments()) == 7


def test_chain_figures_show_the_draws_under_their_names():
    draws = np.random.default_rng(0).normal(size=(2, 150)) + np.array([[0], [20]])
    (ax,) = chains.traces({"$a^": draws}, draws == draws[1, 9]).axes
    np.testing.assert_allclose([line.get_ydata() for line in ax.lines], draws)
    assert ax.get_title() == "$a^"
    assert not pyplot.get_fignums()


def test_residuals_are_in_predictive_standard_deviations(group, marks):
    sums = group["posterior_predictive"]["counts"].sum("id")
    misses = (group["observed_data"]["counts"].sum("id") - sums.mean(("chain", "draw"))) / sums.std(
        ("chain", "draw")
    )
    np.testing.assert_allclose(
        marks(rb.plot_predictive_residuals(group), "o")[0][:, 1], misses.values.ravel()
    )


def test_bad_arguments_name_their_cause(separate, group, binary):
    for cause, call in {
        "hierarchical=True": lambda: rb.plot_shrinkage(separate),
        "no free parameter 'R'": lambda: rb.plot_shrinkage(group, "R"),
        "no posterior to plot for <b>": lambda: rb.plot_predictive(separate, "<b>"),
        "Expected the posterior": lambda: rb.plot_predictive(binary),
        "Expected a Design": lambda: rb.plot_prior_roc("evsdt"),
    }.items():
        with pytest.raises(rb.RecmemError, match=cause):
            call()
