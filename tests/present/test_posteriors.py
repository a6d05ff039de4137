import numpy as np
import pytest
from scipy import stats

import recmem_bayes as rb
from recmem_bayes.present import chains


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
    assert found.text["conclusion"] == summary.verdict
    assert "Do not rely" in summary.verdict
    assert f"{np.median(separate['posterior']['mu'].sel(id='$x^$')):.3f}" in found.cells
    assert all(words in found.text[""] for words in ("ranks", "Traces", "divergent", "against the prior"))
    assert all(words in found.text["methods"] for words in ("Jeffreys", "2 chains of 100", "seed 6"))
    assert "b" not in found.tags


def test_the_methods_name_the_sampler_that_ran(separate, reported):
    walled = rb.sample(rb.Data.binary([15, 18], [5, 2], [5, 9], [15, 11]), "dpsdt", 100, 2, jobs=1)
    for tree, ran, other in ((separate, "No-U-Turn", "Metropolis"), (walled, "Metropolis", "No-U-Turn")):
        methods = reported(tree).text["methods"]
        assert ran in methods
        assert other not in methods


def test_a_hierarchical_report_adds_the_population(group, reported):
    found = reported(group)
    assert "mu_group[deep]" in found.cells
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


def test_chain_figures_show_a_stray_chain_and_divergences():
    draws = np.random.default_rng(0).normal(size=(2, 150)) + np.array([[0], [20]])
    low, high = (patch.get_data() for patch in chains.ranks({"a": draws}).axes[0].patches)
    assert not (low.values - low.baseline)[8:].any()
    assert not (high.values - high.baseline)[:7].any()
    np.testing.assert_allclose(
        [line.get_ydata() for line in chains.traces({"a": draws}).axes[0].lines], draws
    )
    crosses = chains.pairs({"a": draws, "b": -draws}, draws == draws[1, 9]).axes[0].lines[1]
    np.testing.assert_allclose(crosses.get_xydata(), [[draws[1, 9], -draws[1, 9]]])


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
