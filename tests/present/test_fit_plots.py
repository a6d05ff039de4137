import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import stats

import recmem_bayes as rb
from recmem_bayes.base.names import paper_name
from recmem_bayes.present.restyle import restyle


def curves(ax):
    return [line.get_xydata() for line in ax.lines if len(line.get_xdata()) > 100]


def test_roc_shows_observed_rates_with_wilson_intervals(binary, marks):
    ax = rb.plot_roc(binary)
    np.testing.assert_allclose(marks(ax, "o")[0], np.array([[4, 24], [12, 33], [27, 45]]) / 50)
    across, upright = (bars.get_segments()[0] for bars in ax.containers[0].lines[2])
    np.testing.assert_allclose(across[:, 0], stats.binomtest(4, 50).proportion_ci(method="wilson"))
    np.testing.assert_allclose(upright[:, 1], stats.binomtest(24, 50).proportion_ci(method="wilson"))
    assert [text.get_text() for text in ax.texts] == ["1", "2", "3"]


def test_a_persons_curve_is_their_own_fit(fitted):
    ax = rb.plot_roc(fitted, "<b>")
    own, (false_alarms, hits) = fitted.to_frame().iloc[1], curves(ax)[0].T
    expected = own.R + (1 - own.R) * stats.norm.cdf(own.mu + stats.norm.ppf(false_alarms))
    np.testing.assert_allclose(hits, expected, atol=1e-6)
    assert ax.get_title() == "Person <b>"


def test_the_default_is_the_refitted_sums_and_says_so(ratings, marks):
    ax = rb.plot_zroc(rb.fit(ratings, "uvsdt"))
    pooled, line = rb.fit(ratings.pooled(), "uvsdt").to_frame().iloc[0], curves(ax)[0][1:-1]
    np.testing.assert_allclose(np.polyfit(*line.T, 1), np.array([1, pooled.mu]) / pooled.sigma, atol=1e-5)
    assert marks(ax, "o")[-1][-1, 1] == pytest.approx(stats.norm.ppf(ratings.counts[:, 0, -1].sum() / 900))
    assert ax.get_title() == "Pooled over 6 people, refitted"


def test_zroc_counts_the_points_that_it_cannot_show(marks):
    ax = rb.plot_zroc(rb.Data.binary([10, 15, 20], [10, 5, 0], [0, 5, 9], [20, 15, 11]))
    assert len(marks(ax, "o")[0]) == 1
    assert "2 points with a rate of 0 or 1" in ax.get_title()


def test_an_infinite_fit_is_drawn():
    flat = rb.fit(rb.Data.binary([42, 40, 38], [8, 10, 12], [5, 20, 35], [45, 30, 15]), "uvsdt")
    assert np.isinf(flat.to_frame().sigma[0])
    false_alarms, hits = curves(rb.plot_roc(flat))[0].T
    np.testing.assert_allclose(np.interp([0.1, 0.5, 0.9], false_alarms, hits), 0.8, atol=1e-3)
    assert {"0.80", "0.20"} <= {text.get_text() for text in rb.plot_distributions(flat).texts}


def test_models_differ_in_more_than_colour_and_come_best_first(comparison, key):
    ax = rb.plot_roc(comparison)
    assert key(ax) == [*map(paper_name, comparison.group().model), "Observed"]
    assert len({str(line._unscaled_dash_pattern) for line in ax.lines if len(line.get_xdata()) > 100}) == 3
    assert key(rb.plot_roc(comparison, models="UVSDT")) == ["UVSD", "Observed"]


def test_a_model_keeps_its_look_whatever_its_place(comparison, key):
    def colours(models):
        ax = rb.plot_roc(comparison, models=models)
        return dict(zip(key(ax), (line.get_color() for line in ax.get_legend().get_lines()), strict=True))

    assert colours(["evsdt", "dpsdt"]) == colours(["dpsdt", "evsdt"])


@pytest.mark.parametrize("plot", [rb.plot_roc, rb.plot_zroc, rb.plot_distributions, rb.plot_residuals])
def test_users_names_stay_text(plot, classes, key):
    model = rb.get_model("dpsdt").restrict(name="_$mine^$")
    ax = plot(rb.fit(rb.Data(classes.layout, classes.counts, ("$x^$",)), model))
    ax.figure.savefig(io.BytesIO(), format="png")  # Read as TeX, these names would raise.
    assert "Person $x^$" in ax.get_title()
    assert "_$mine^$" in " ".join([ax.get_title(), *key(ax)])


def test_each_condition_has_its_curve_and_marker(classes, marks):
    ax = rb.plot_roc(rb.fit(classes, "dpsdt"))
    assert len(curves(ax)) == 2
    assert (marks(ax, "o")[-1][-1, 1], marks(ax, "s")[0][-1, 1]) == pytest.approx((90 / 150, 38 / 150))


def test_distributions_come_from_the_equations(ratings, marks):
    model = rb.Model.define(
        "mine",
        title="Recollection over logistic familiarity",
        hit="r + (1 - r) * logistic(d - k)",
        false_alarm="logistic(-k)",
        bias={"k": [-np.inf, np.inf]},
        shared={"d": [0, np.inf], "r": [0, 1]},
    )
    result = rb.fit(ratings.pooled(), model)
    ax, own = rb.plot_distributions(result), result.to_frame().iloc[0]
    new, old = (line[1:-1].T for line in curves(ax))
    np.testing.assert_allclose(new[1], stats.logistic.pdf(new[0]), atol=1e-4)
    np.testing.assert_allclose(old[1], (1 - own.r) * stats.logistic.pdf(old[0], own.d), atol=1e-4)
    assert float(ax.texts[0].get_text()) == pytest.approx(own.r, abs=0.01)
    np.testing.assert_allclose(marks(ax, "o")[0][:, 0], own[[f"k{n}" for n in range(1, 6)]].astype(float))


def test_detect_states_are_point_masses_at_their_own_ends(binary):
    result = rb.fit(binary, "2htm")
    ax, own = rb.plot_distributions(result), result.to_frame().iloc[0]
    new, old = ax.texts[:2]
    assert (new.get_text(), old.get_text()) == (f"{own.Dn:.2f}", f"{own.Ds:.2f}")
    assert ax.transData.transform(new.xy)[0] < ax.transData.transform(old.xy)[0]


def test_a_distribution_without_width_is_a_point_mass(binary):
    ax = rb.plot_distributions(rb.fit(binary, rb.get_model("uvsdt").restrict("sigma = 0.00001", "mu = 1")))
    assert (ax.texts[0].get_text(), ax.texts[0].xy[0]) == ("1.00", pytest.approx(1, abs=0.02))
    assert ax.get_ylim()[1] < 1


def test_residuals_sum_each_persons_own(fitted, marks):
    counts, p = fitted.data.counts, fitted.probabilities
    n = counts.sum(axis=2, keepdims=True)
    expected = (counts - n * p).sum(axis=0) / np.sqrt((n * p * (1 - p)).sum(axis=0))
    np.testing.assert_allclose(marks(rb.plot_residuals(fitted), "o")[0][:, 1], expected.ravel())


def test_a_given_axes_is_used(fitted):
    ax = Figure().add_subplot()
    assert rb.plot_roc(fitted, ax=ax) is ax
    assert ax.lines


def test_bad_arguments_name_their_cause(fitted, comparison, binary, ratings, tree_fit):
    for cause, call in {
        "Nobody has the id": lambda: rb.plot_roc(fitted, "nobody"),
        "Did you mean 'uvsdt'": lambda: rb.plot_roc(comparison, models=["uvsd_t"]),
        "different data": lambda: rb.plot_roc([fitted, rb.fit(binary, "2htm")]),
        "Expected Data": lambda: rb.plot_roc("study.csv"),
        "matplotlib Axes": lambda: rb.plot_roc(binary, ax=Figure()),
        "needs a fitted model": lambda: rb.plot_residuals(binary),
        "needs old and new items": lambda: rb.plot_roc(tree_fit),
        "thresholds has no latent": lambda: rb.plot_distributions(tree_fit),
        "2htm_rating has no latent": lambda: rb.plot_distributions(rb.fit(ratings, "2htm_rating")),
    }.items():
        with pytest.raises(rb.RecmemError, match=cause):
            call()


def test_numbered_bias_levels_go_by_their_base_rates():
    ax = rb.plot_roc(rb.Data.binary([6, 70], [4, 20], [9, 4], [81, 6]))
    assert [text.get_text() for text in ax.texts] == ["10% old", "90% old"]
    assert restyle(ax, labels={"1": "Strict"}).texts[0].get_text() == "Strict"


def test_fitted_points_are_rings(fitted):
    rings = [line for line in rb.plot_roc(fitted).lines if line.get_markerfacecolor() == "none"]
    assert [(line.get_marker(), len(line.get_xdata())) for line in rings] == [("o", 5)]


@pytest.mark.parametrize("plot", [rb.plot_roc, rb.plot_distributions, rb.plot_residuals])
def test_a_plot_fits_a_column_with_the_users_words(plot, classes, key):
    ax = plot(rb.fit(classes, "dpsdt"))
    condition = classes.layout.conditions[0]
    restyle(ax, title="Experiment 1", xlabel="$x", labels={condition: "Deep"}, width="column")
    figure = ax.figure
    figure.savefig(io.BytesIO(), format="png")
    box = figure.get_tightbbox()
    assert (ax.get_title(), ax.get_xlabel()) == ("Experiment 1", "$x")
    assert figure.get_figwidth() == pytest.approx(85 / 25.4)
    assert min(box.x0, box.y0, figure.get_figwidth() - box.x1, figure.get_figheight() - box.y1) > -0.01
    assert min(text.get_fontsize() for text in figure.findobj(Text) if text.get_text()) >= 7
    assert any("Deep" in text.get_text() for text in figure.findobj(Text))


def test_restyle_refuses_what_it_cannot_do(binary):
    for cause, options in {"no label 'x'": {"labels": {"x": "y"}}, "such as 85mm": {"width": "wide"}}.items():
        with pytest.raises(rb.RecmemError, match=cause):
            restyle(rb.plot_roc(binary), **options)
