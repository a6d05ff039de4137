"""Restrictions, and designs with several classes of lure, scales or base rates."""

import itertools
import math
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special, stats

import recmem_bayes as rb
from recmem_bayes.core.catalog import default_models
from recmem_bayes.core.layout import Layout
from recmem_bayes.core.likelihood import likelihood
from tests.known import DUNN, even

BASE_RATES = Layout.roc(6, ["0.25", "0.5", "0.75"])
CRITERIA = np.array([-0.6, 0, 0.5, 1, 1.7])


def normal_cells(criteria, mean=0, sd=1):
    return np.diff(stats.norm.cdf([-np.inf, *criteria, np.inf], mean, sd))


def exactly(layout, cells):
    return rb.Data.of_cells(layout, np.round(1e8 * np.hstack(cells))[None])


def estimates(data, model):
    return rb.fit(data, model).parameters().iloc[0].to_dict()


def test_a_formula_gives_the_fit_of_the_model_that_has_it_written_in():
    def loss(x):
        cells = normal_cells(x[1:], x[0], 1 + 0.25 * x[0]), normal_cells(x[1:])
        return -special.xlogy(DUNN.counts[0], np.abs(cells)).sum()

    best = optimize.minimize(loss, [1.5, *CRITERIA])
    row = rb.fit(DUNN, "uvsdt: sigma = 1 + 0.25*mu", intervals=True).to_frame().iloc[0]
    assert [row.loglik, row.mu, row.sigma, row.df] == pytest.approx(
        [-best.fun, best.x[0], 1 + best.x[0] / 4, 4], abs=1e-3
    )
    assert row.mu_low < row.mu < row.mu_high


def test_formulas_follow_conditions_and_may_define_criteria():
    layout = Layout.roc(4, conditions={"": ["a", "b"]})
    model = rb.get_model("uvsdt: sigma = 1 + mu / 4; mu[a] = 2 * mu[b]; c2 = (c1 + c3) / 2")
    data = exactly(layout, [normal_cells([0, 0.5, 1], mu, 1 + mu / 4) for mu in (2, 1, 0)])
    expected = {"mu[a]": 2, "mu[b]": 1, "sigma[a]": 1.5, "sigma[b]": 1.25, "c1": 0, "c2": 0.5, "c3": 1}
    assert likelihood(model, layout).free == ("mu[b]", "c3", "c1")
    assert estimates(data, model) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("dpsdt: R = mu / 2", "outside its range"),
        ("msdt: mu_star = 2 * mu", "or its order"),
        ("uvsdt: sigma = mu; mu = 2 * sigma", "through itself"),
        ("uvsdt: sigma = 2 * mu; sigma = 1", "no room"),
        ("uvsdt: sigma >= 2 * mu", "a formula can only say"),
        ("uvsdt: sigma = 1 + nu", "unknown parameter 'nu'"),
        ("uvsdt: shift(c)", "needs ratings at several bias levels"),
        ("uvsdt: shift(mu)", "only a model's criteria"),
        ("uvsdt: sigma = 1/0", "undefined"),
    ],
)
def test_a_formula_that_cannot_hold_is_refused(model, message):
    with pytest.raises(rb.RecmemError, match=re.escape(message)):
        rb.fit(DUNN, model)


def test_fractions_fixed_effects_and_long_sums_are_read():
    assert estimates(DUNN, "2htm_rating: g = 1/3")["g"] == 1 / 3
    assert likelihood(rb.get_model("2htm_rating: g = FE"), DUNN.layout).fixed_effects == ("g",)
    hit = "Phi(" + " + ".join(["0.00125 * mu"] * 800 + ["0.01 * (0 - c)"] * 100) + ")"
    keys = rb.get_model("evsdt").definition() | {"hit": hit}
    assert rb.fit(DUNN, rb.Model.define("long", **keys)).g2 == pytest.approx(
        rb.fit(DUNN, "evsdt").g2, abs=1e-5
    )


@settings(max_examples=12)
@given(
    st.sampled_from(["evsdt", "uvsdt", "dpsdt", "msdt0", "2htm", "gumbel_sdt"]), st.integers(3, 9), st.data()
)
def test_a_restriction_that_the_best_fit_obeys_changes_nothing(name, size, choices):
    bias, is_binary = rb.get_model(name).curve.bias, choices.draw(st.booleans())
    criteria = np.linspace(-0.8, 1.8, size)
    old, new = (np.round(400 * normal_cells(criteria, *moments)) for moments in ((1.2, 1.2), (0, 1)))
    data = rb.Data.ratings(old, new)
    if is_binary:
        misses, rejections = old.cumsum()[:-1], new.cumsum()[:-1]
        data = rb.Data.binary(old.sum() - misses, misses, new.sum() - rejections, rejections)
    best = rb.fit(data, name)
    values = {key: value for key, value in best.parameters().iloc[0].items() if key.startswith(bias)}
    one = choices.draw(st.sampled_from(list(values)))
    options = [f"{one} <= {values[one] + 0.01}", f"{one} >= {values[one] - 0.01}", f"{one} = {values[one]}"]
    options += [" < ".join(sorted(values, key=values.get))] * is_binary
    assert rb.fit(data, f"{name}: {choices.draw(st.sampled_from(options))}").g2 == pytest.approx(
        best.g2, abs=1e-3
    )


def test_ordering_five_alike_criteria_leaves_one_part_in_120():
    free, ordered = (
        rb.fia(model, even(5, 50), 0.003) for model in ("evsdt", "evsdt: c1 > c2 > c3 > c4 > c5")
    )
    assert free.value - ordered.value == pytest.approx(math.log(120), abs=4 * math.hypot(free.se, ordered.se))


def test_criteria_may_be_the_same_at_all_base_rates_or_shift_between_them():
    data = exactly(
        BASE_RATES,
        [normal_cells(CRITERIA + shift, *item) for shift in (0.4, 0, -0.3) for item in ((1, 1.3), (0, 1))],
    )
    expected = {"mu": 1, "sigma": 1.3, "c_shift[0.25]": 0.4, "c_shift[0.75]": -0.3}
    expected |= {f"c{at}": value for at, value in enumerate(CRITERIA, 1)}
    assert estimates(data, "uvsdt: shift(c)") == pytest.approx(expected, abs=1e-3)
    summed = rb.Data.ratings(*data.counts[0].reshape(3, 2, 6).sum(axis=0))
    assert estimates(data, "uvsdt: same(c)") == pytest.approx(estimates(summed, "uvsdt"), abs=1e-3)
    sizes = {model.name: len(likelihood(model, BASE_RATES).free) for model in default_models(BASE_RATES)}
    assert (sizes["uvsdt: shift(c); 0.2 <= sigma <= 5"], sizes["2htm_rating"]) == (9, 11)


def test_each_class_of_lure_has_its_own_strength():
    old, foils, lures = (
        np.round(1e8 * normal_cells(CRITERIA, *item)) for item in ((1.5, 1.3), (0, 1), (0.6, 1))
    )
    data = rb.Data.ratings(old, {"foil": foils, "similar": lures})
    assert estimates(data, "uvsdt")["mu_lure"] == pytest.approx(0.6, abs=1e-3)
    assert {"Dn[foil]", "Dn[similar]", "g"} <= set(estimates(data, "2htm_rating"))
    keys = {key: value for key, value in rb.get_model("evsdt").definition().items() if key != "other_lures"}
    with pytest.raises(rb.RecmemError, match="other_lures"):
        rb.fit(data, rb.Model.define("silent", **keys))


@pytest.mark.parametrize("model", ["uvsdt", "2htm_rating"])
def test_people_with_different_scales_get_the_numbers_that_they_would_alone(model):
    eight = rb.Data.ratings([9, 12, 15, 20, 22, 25, 40, 90], [60, 50, 40, 30, 20, 15, 10, 5])
    counts = np.zeros((2, 4, 8), int)
    counts[0, :2, :6], counts[1, 2:] = DUNN.counts[0], eight.counts[0]
    mixed = rb.Data(Layout.roc([6, 8]), counts)
    together = rb.fit(mixed, model)
    for at, alone in enumerate((DUNN, eight)):
        own = rb.fit(alone, model)
        assert (together.g2[at], together.df[at]) == pytest.approx((own.g2[0], own.df[0]), abs=1e-4)
    ours, theirs = (rb.fia(model, design, 0.01) for design in (mixed.take(0).design, DUNN.design))
    assert ours.value == pytest.approx(theirs.value, abs=4 * math.hypot(ours.se, theirs.se))


def test_parts_that_share_nothing_are_found():
    layout = Layout.roc(4, conditions={name: [name] for name in "abc"})
    for model, groups in (
        ("uvsdt", 3),
        ("uvsdt: mu[a] >= mu[c]", 2),
        ("uvsdt: same(sigma)", 1),
        ("uvsdt: same(c)", 1),
    ):
        whole = likelihood(rb.get_model(model), layout)
        parts = whole.independent_parts()
        assert len(parts) == groups
        assert sorted(itertools.chain(*(part.free for _, part in parts))) == sorted(whole.free)
    assert len({part.key for _, part in likelihood(rb.get_model("dpsdt"), layout).independent_parts()}) == 1
