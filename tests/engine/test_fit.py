import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import recmem_bayes as rb
from recmem_bayes.core.design import Layout, Tree
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.core.predictions import probabilities
from tests.known import DUNN, even, hard_patterns, reference
from tests.respelled import SIX, TEN, respelled

NESTED = [
    *itertools.product(["1htm", "2htm_eq"], ["2htm_ge"]),
    *[
        ("2htm_ge", "2htm"),
        ("evsdt", "uvsdt_ge"),
        ("uvsdt_ge", "uvsdt"),
        ("dpsdt", "msdt"),
        ("msdt0", "msdt"),
    ],
    *itertools.product(["evsdt", "1htm"], ["dpsdt", "msdt0"]),
]


def binary(hits, false_alarms, trials):
    return rb.Data.binary(hits, trials - np.array(hits), false_alarms, trials - np.array(false_alarms))


def row(data, model, **options):
    return rb.fit(data, model, **options).to_frame().iloc[0]


@pytest.mark.parametrize(
    ("model", "g2", "loglik", "values"),
    [
        ("evsdt", 82.3616, -8659.7266, [1.3685, -0.3843, 0.1734, 0.6474, 1.0712, 1.5502]),
        ("uvsdt", 3.0349, -8620.0632, [1.5982, 1.3180, -0.4477, 0.1468, 0.6726, 1.1679, 1.7624]),
        ("msdt0", 4.3745, -8620.7330, [1.7958, 0.8332, -0.4566, 0.1503, 0.6848, 1.1727, 1.7229]),
        ("dpsdt", 23.8871, -8630.4894, [1.0511, 0.2786, -0.4220, 0.1463, 0.6453, 1.1232, 1.7670]),
    ],
)
def test_dunns_fits(model, g2, loglik, values):
    fit = row(DUNN, model)
    assert (fit.g2, fit.loglik) == pytest.approx((g2, loglik), abs=0.002)
    assert fit.iloc[7:-1].tolist() == pytest.approx(values, abs=2e-4)
    k = len(values)
    assert (fit.df, fit.p) == (10 - k, pytest.approx(stats.chi2.sf(fit.g2, 10 - k)))
    assert (fit.aic, fit.bic) == pytest.approx((2 * k - 2 * loglik, k * np.log(5472) - 2 * loglik), abs=0.004)
    assert fit["flags"] == ""


@pytest.mark.parametrize("spelling", [rb.get_model, respelled])
@pytest.mark.parametrize("name", TEN)
def test_awkward_patterns_reach_the_best_known_fit(name, spelling):
    for data, known in hard_patterns():
        fit = rb.fit(data, spelling(name))
        assert (fit.g2 - known[name]).max() < 0.005


@pytest.mark.parametrize("name", TEN)
def test_a_fit_that_beats_the_known_one_is_real(name):
    for data, _ in hard_patterns():
        fit = rb.fit(data, name)
        cells = probabilities(fit.likelihood, fit.finite_values)
        assert special.xlogy(data.counts, cells).sum(axis=(1, 2)) == pytest.approx(fit.loglik, abs=2e-3)


@pytest.mark.parametrize("spelling", [rb.get_model, respelled])
@pytest.mark.parametrize(("file", "names"), [("broeder", TEN), ("roc6", SIX)])
def test_real_people_match_the_reference(real_data, file, names, spelling):
    data, known = rb.read(real_data / f"{file}.csv"), reference(f"g2_{file}").set_index("id")
    if file == "roc6":
        known.loc["2:Dube_2012-P", "msdt0"] = 12.6284  # see the next test
    for name in names:
        assert rb.fit(data, spelling(name)).g2 == pytest.approx(known[name].to_numpy(), abs=0.01), name


def test_a_fit_reaches_a_maximum_that_the_reference_missed():
    """The reference has 13.9012, but these values give 12.6284 by the model's plain formula."""
    counts = np.array([[3, 4, 1, 0, 11, 181], [174, 12, 10, 3, 1, 0]])
    mu, lam, c = 52.52129, 0.959799, np.array([-np.inf, 1.03986, 1.45891, 2.06587, 2.57582, 50.94165, np.inf])
    cells = np.diff([lam * special.ndtr(c - mu) + (1 - lam) * special.ndtr(c), special.ndtr(c)])
    g2 = 2 * (special.xlogy(counts, counts / 200) - special.xlogy(counts, cells)).sum()
    assert g2 == pytest.approx(12.6284, abs=1e-4)
    assert row(rb.Data.ratings(*counts), "msdt0").g2 == pytest.approx(g2, abs=1e-3)


def test_the_threshold_model_of_ratings_fits_as_well_as_published(real_data):
    fit = rb.fit(rb.read(real_data / "roc6.csv"), "2htm_rating")
    assert set(fit.n_params) == {9}
    assert fit.g2.sum() <= 1994.3


@st.composite
def any_data(draw):
    trials = draw(st.sampled_from([1, 5, 20, 300, 50_000]))
    count = st.sampled_from([0, trials]) | st.integers(0, trials)
    if draw(st.booleans()):
        levels = draw(st.integers(3, 6))
        return binary(*(draw(st.lists(count, min_size=levels, max_size=levels)) for _ in "sn"), trials)
    points = draw(st.integers(4, 8))
    return rb.Data.ratings(
        *(draw(st.lists(count, min_size=points, max_size=points).filter(any)) for _ in "sn")
    )


@given(any_data())
def test_no_model_fits_worse_than_one_that_it_contains(data):
    g2 = {name: rb.fit(data, name).g2[0] for name in TEN}
    for inner, outer in NESTED:
        assert 0 <= g2[outer] <= g2[inner] + 1e-3, (inner, outer)


@given(any_data().filter(lambda data: data.layout.task == "ratings"), st.sampled_from(SIX))
def test_rating_criteria_stay_in_order(data, name):
    criteria = rb.fit(data, name).parameters().filter(regex=r"c\d").iloc[0].to_numpy()
    assert (criteria[:-1] <= criteria[1:]).all()


def test_a_step_shaped_roc_is_reached():
    fit = row(binary([3, 7, 10], [3, 3, 9], 10), "uvsdt")
    assert fit.g2 < 1e-3
    assert "at a bound" in fit["flags"]


def test_a_maximum_at_infinity_is_reported_as_such_and_can_be_simulated_from():
    data = binary([60, 60, 60], [10, 40, 70], 100)
    fit = rb.fit(data, "uvsdt_ge")
    assert fit.parameters().sigma[0] == np.inf
    assert fit.g2[0] == pytest.approx(0, abs=1e-4)
    rates = rb.simulate(fit, size=2000).counts[..., 1].mean(axis=0)
    assert rates == pytest.approx([60, 10, 60, 40, 60, 70], abs=0.5)


@pytest.mark.parametrize(
    ("hits", "false_alarms", "model", "flags"),
    [
        ([9, 15, 18], [1, 5, 11], "dpsdt", ""),
        ([20, 20, 20], [2, 4, 9], "evsdt", "at a bound"),
        ([2, 5, 9], [8, 12, 15], "evsdt", "at a bound"),
        ([15, 15, 15], [5, 5, 5], "uvsdt", "not identified by these data"),
        ([2, 5, 9], [8, 12, 15], "msdt0", "at a bound; not identified by these data"),
    ],
)
def test_flags_are_separate(hits, false_alarms, model, flags):
    assert row(binary(hits, false_alarms, 20), model)["flags"] == flags


def test_an_unused_rating_has_equal_criteria_and_costs_nothing():
    fit = row(rb.Data.ratings([5, 9, 0, 20, 30], [25, 20, 0, 12, 4]), "uvsdt")
    assert fit.c2 == fit.c3
    assert fit.g2 == pytest.approx(
        row(rb.Data.ratings([5, 9, 20, 30], [25, 20, 12, 4]), "uvsdt").g2, abs=1e-5
    )
    assert fit["flags"] == "at a bound"


def test_p_is_missing_without_degrees_of_freedom_or_with_sparse_counts():
    assert np.isnan(row(binary([90, 150], [30, 80], 200), "uvsdt").p)
    assert np.isnan(row(binary([9, 15, 19], [1, 5, 11], 20), "evsdt").p)


def test_guessing_rates_do_not_overwrite_g2():
    fit = row(binary([9, 15, 18], [1, 5, 11], 20), "2htm")
    assert list(fit.index[7:-1]) == ["Ds", "Dn", "g_1", "g_2", "g_3"]


def test_a_design_that_cannot_identify_the_model_is_refused():
    with pytest.raises(
        rb.RecmemError, match="cannot identify msdt: it has 5 parameters, and the data have 4"
    ):
        rb.fit(binary([9, 15], [1, 5], 20), "msdt")


def test_a_missing_level_has_no_criterion_and_no_degrees_of_freedom():
    data = rb.Data.binary(
        [[9, 15, 18], [9, 0, 18]],
        [[11, 5, 2], [11, 0, 2]],
        [[1, 5, 11], [1, 0, 11]],
        [[19, 15, 9], [19, 0, 9]],
    )
    fit, alone = rb.fit(data, "evsdt").to_frame().iloc[1], row(binary([9, 18], [1, 11], 20), "evsdt")
    assert np.isnan(fit.c2)
    assert (fit.df, fit.aic, fit.mu) == pytest.approx((alone.df, alone.aic, alone.mu), abs=1e-3)


@pytest.mark.parametrize(
    ("model", "design", "values"),
    [
        ("gumbel_sdt", even(3, 10**7), {"mu": 1.2, "c1": -1, "c2": 0, "c3": 0.7}),
        ("logistic_sdt", even(2, 10**7), {"mu": 2, "c1": 2, "c2": 0}),
        (
            "low_threshold",
            even(4, 10**7),
            {"qs": 0.7, "qn": 0.2, "b1": -0.6, "b2": -0.2, "b3": 0.3, "b4": 0.7},
        ),
        ("uvsdt: c2 = 0.5", rb.Design.ratings(4, 10**7, 10**7), {"mu": 1, "sigma": 1.3, "c1": 0, "c3": 1.2}),
        (
            "dpsdt: same(mu); R[a] >= R[b]",
            rb.Design.ratings(4, {"a": 10**7, "b": 10**7}, 10**7),
            {"mu": 0.8, "R[a]": 0.4, "R[b]": 0.1, "c1": -0.3, "c2": 0.4, "c3": 1.1},
        ),
    ],
)
def test_huge_samples_give_back_their_parameters(model, design, values):
    fitted = rb.fit(rb.simulate(model, design, values), model).parameters().iloc[0]
    assert fitted[list(values)].to_dict() == pytest.approx(values, abs=0.01)


@pytest.mark.parametrize("model", ["uvsdt", "dpsdt", "2htm"])
def test_profile_limits_are_where_an_independent_profile_drops_by_the_critical_value(model):
    data = binary([45, 70, 88], [6, 22, 55], 100)
    fit, applied = rb.fit(data, model, intervals=True), likelihood(rb.get_model(model), data.layout)
    ranges = [*applied.shared, *[applied.bias] * 3]
    for (index, name), side in itertools.product(enumerate(applied.free), (0, 1)):
        limit, bounds = fit.limits[0, index, side], [(each.low + 1e-9, each.high - 1e-9) for each in ranges]
        on_bound = limit in (ranges[index].low, ranges[index].high)
        bounds[index] = (limit, limit)

        def deviance(x):
            cells = probabilities(applied, dict(zip(applied.free, x, strict=True)))
            return 2 * (fit.loglik[0] - special.xlogy(data.counts, cells + 1e-300).sum())

        start = np.clip(fit.estimates.values[0], *np.transpose(bounds))
        drop = optimize.minimize(deviance, start, bounds=bounds, method="SLSQP", tol=1e-10).fun
        assert drop < 3.8415 if on_bound else drop == pytest.approx(3.8415, abs=0.02), (name, side)


def test_intervals_respect_the_bounds_and_may_be_infinite():
    fit = row(binary([20, 20, 20], [0, 1, 6], 20), "dpsdt", intervals="profile")
    assert (fit.mu_low, fit.mu_high, fit.R_low, fit.R_high, fit.c1_high) == (0, np.inf, 0, 1, np.inf)


def test_with_many_trials_the_bootstrap_agrees_with_theory():
    profile, boot = row(DUNN, "uvsdt", intervals=True), row(DUNN, "uvsdt", intervals="bootstrap", p_boot=True)
    assert abs(boot.p_boot - boot.p) < 4 * boot.p_boot_se
    ends = ["mu_low", "mu_high", "sigma_low", "sigma_high"]
    assert boot[ends].tolist() == pytest.approx(profile[ends].tolist(), abs=0.02)


def test_results_cannot_be_changed():
    with pytest.raises(ValueError, match="read-only"):
        rb.fit(DUNN, "evsdt").loglik[0] = 0


@pytest.mark.parametrize("model", ["uvsdt", "uvsdt: same(mu)", "uvsdt: mu[word] >= mu[face]"])
def test_a_missing_block_costs_no_parameters(model):
    layout = Layout.roc(6, conditions={"face": ["face"], "word": ["word"]})
    counts = np.stack([np.tile(DUNN.counts[0], (2, 1))] * 2)
    counts[1, 2:] = 0
    fit, alone = rb.fit(rb.Data(layout, counts), model).to_frame().iloc[1], row(DUNN, "uvsdt")
    assert (fit.df, fit.p, fit.bic) == pytest.approx((alone.df, alone.p, alone.bic), abs=1e-3)
    assert np.isnan(fit["sigma[word]"])
    assert fit["flags"] == ""


@pytest.mark.parametrize("restriction", ["mu <= 100", "c1 >= -8", "c1 <= c2"])
def test_a_restriction_that_does_not_bind_changes_no_fit(restriction):
    assert row(DUNN, f"dpsdt: {restriction}").g2 == pytest.approx(23.8871, abs=0.002)


def test_a_model_that_rules_out_an_observed_response_is_refused():
    with pytest.raises(rb.RecmemError, match="rules out the response '3'"):
        rb.fit(DUNN, "evsdt: c2 = c3")


def test_tree_data_meet_a_model_by_label_and_never_by_place(tmp_path):
    eqn = "title\nTarget Hit d + (1-d)*g\nTarget Miss (1-d)*(1-g)\nLure FA g\nLure CR 1-g\n"
    (tmp_path / "a.eqn").write_text(eqn)
    (tmp_path / "b.eqn").write_text(eqn.replace("Hit", "left").replace("Miss", "right"))
    trees = Tree("Target", ("Miss", "Hit")), Tree("Lure", ("FA", "CR"))
    data = rb.Data(Layout(trees), np.array([[[24, 76], [20, 80]]]))
    assert row(data, tmp_path / "a.eqn").d == pytest.approx(0.7, abs=1e-3)
    with pytest.raises(rb.RecmemError, match="are not the data's"):
        rb.fit(data, tmp_path / "b.eqn")
