import dataclasses
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import recmem_bayes as rb
from recmem_bayes.bayes.model import individual as pymc_side
from recmem_bayes.bayes.sampling.prior import potential_integral
from recmem_bayes.core.design import Layout
from tests.bayes.cases import BLOCKS, CLASSES, DESIGN, DICE, LINE, ODDS, QUANTILES, worst_mass_error

RATINGS = rb.Design.ratings(6, 100, 100)
BASE_RATES = rb.Design.binary([6, 15, 30, 45, 54], [54, 45, 30, 15, 6])


def agrees(found, value, se=0.0):
    return found.sound and abs(found.value - value) < 4 * math.hypot(found.se, se)


@pytest.mark.parametrize("name", QUANTILES["prior"])
def test_reference_quantiles(name):
    draws = rb.sample_prior(name, DESIGN, 40_000)
    assert len(draws) == 40_000
    assert worst_mass_error(draws, QUANTILES["prior"][name]) < 0.015
    assert draws.attrs["ess"] > 0.9 * len(draws)
    assert abs(stats.spearmanr(draws.iloc[1:, 0], draws.iloc[:-1, 0]).statistic) < 0.02


@pytest.mark.parametrize(
    ("model", "design", "value", "se"),
    [
        ("evsdt", rb.Design.binary([100], [100]), math.log(math.pi**2 / 4), 0),
        ("2htm_ge", DESIGN, -1.1046, 0.0001),
        ("msdt", DESIGN, -4.8797, 0.001),
        ("uvsdt", BASE_RATES, 1.1007, 0.0002),
        ("dpsdt", RATINGS, 1.215, 0.003),
        ("uvsdt_ge", RATINGS, 3.285, 0.005),
        ("msdt0", RATINGS, 2.016, 0.006),
        (LINE, DESIGN, 1.1487, 0.0002),
        (LINE, RATINGS, 3.977, 0.004),
        (ODDS, DESIGN, -0.7963, 0.0001),
        (ODDS, RATINGS, 1.215, 0.003),
        # Restricted criteria have their cells written out. An order of three alike levels is one of six.
        (rb.get_model("evsdt").restrict("c1 >= c2 >= c3"), DESIGN, 1.9276 - math.log(6), 0.0001),
        (DICE, rb.Design(DICE.trees[0], (10, 30)), math.log(math.pi * 0.25**0.5 * 2 * math.pi * 0.75), 0),
    ],
)
def test_integral_is_the_functional_complexity(model, design, value, se):
    assert agrees(potential_integral(model, design, se=0.005), value, se)


def test_independent_blocks_multiply():
    # Each block has half of the trials, and four parameters.
    assert agrees(
        potential_integral("uvsdt", rb.Design(BLOCKS, (50,) * 8), 0.01), 2 * (0.4202 - 2 * math.log(2))
    )


def test_several_rating_scales_multiply():
    # Each of three blocks is three-point ratings with three parameters, and has a third of the trials.
    layout = Layout.roc(3, conditions={name: [name] for name in "abc"})
    one = potential_integral("evsdt", rb.Design.ratings(3, 30, 10))
    three = potential_integral("evsdt", rb.Design(layout, (30, 10) * 3), 0.01)
    assert agrees(three, 3 * (one.value - 1.5 * math.log(3)), 3 * one.se)


def test_a_symmetric_order_halves_the_integral():
    design = rb.Design(CLASSES, (50, 50, 100))
    free = potential_integral("evsdt", design)
    ordered = rb.get_model("evsdt").restrict("mu[strong] >= mu[weak]")
    assert agrees(potential_integral(ordered, design), free.value - math.log(2), free.se)


def test_the_integral_has_an_honest_error():
    found = [potential_integral("dpsdt", DESIGN, se=0.02, seed=seed) for seed in range(40)]
    scores = np.array([(each.value + 0.7963) / each.se for each in found])
    assert abs(scores.mean()) < 0.6
    assert 0.6 < scores.std() < 1.4


def test_a_broken_potential_shows(monkeypatch):
    monkeypatch.setattr(pymc_side, "jeffreys", lambda point, trials: 0.55 * point.log_det(trials))
    assert not agrees(potential_integral(dataclasses.replace(rb.get_model("dpsdt")), DESIGN), -0.7963)


def test_tree_model_draws_are_dirichlet():
    draws = rb.sample_prior(DICE, rb.Design(DICE.trees[0], (10, 30)))
    for name, shapes in {"a": (0.5, 0.5), "b": (0.5, 1), "d": (0.5, 0.5)}.items():
        assert stats.kstest(draws[name], stats.beta(*shapes).cdf).statistic < 0.02


def test_another_parameterisation_has_the_same_prior():
    line = rb.sample_prior(LINE, DESIGN, 40_000)
    same = {"mu": line["counts"] / line["tree"], "sigma": 1 / line["tree"]}
    assert worst_mass_error(same, QUANTILES["prior"]["uvsdt"]) < 0.015


def test_long_scales():
    draws = rb.sample_prior("uvsdt", rb.Design.ratings(20, 100, 100), 5000)
    assert draws.attrs["ess"] > 4000
    assert (np.diff(draws.iloc[:, 2:]) >= 0).all()
    # Old and new items are alike in this design, so sigma is as likely as 1/sigma.
    assert (draws["sigma"] > 5).mean() == pytest.approx((draws["sigma"] < 0.2).mean(), abs=0.035)


def test_columns_of_conditions_and_fixed_values():
    model = rb.get_model("dpsdt").restrict("same(mu)", "R[weak] = 0")
    draws = rb.sample_prior(model, rb.Design(CLASSES, (50, 50, 100)), 100)
    assert list(draws) == ["mu", "R[strong]", "R[weak]", "c1", "c2", "c3"]
    assert (draws["R[weak]"] == 0).all()


def test_a_level_without_trials_has_no_criterion():
    draws = rb.sample_prior("dpsdt", rb.Design.binary([20, 0, 20, 20], [20, 0, 20, 20]), 40_000)
    assert draws.isna().all().tolist() == [False, False, False, True, False, False]
    assert worst_mass_error(draws, QUANTILES["prior"]["dpsdt"]) < 0.015


def test_pieces_depend_only_on_their_seed_and_number():
    later, first, again = (rb.sample_prior("2htm", DESIGN, 500, seed=3, piece=piece) for piece in (7, 0, 7))
    pd.testing.assert_frame_equal(later, again)
    assert not set(first["Ds"]) & set(later["Ds"])


def test_a_prior_with_no_integral_is_refused(monkeypatch):
    monkeypatch.setattr(pymc_side, "jeffreys", lambda point, trials: 0 * point.shared["mu"])
    with pytest.raises(rb.RecmemError, match="cannot be normalised"):
        rb.sample_prior(dataclasses.replace(rb.get_model("evsdt")), DESIGN, 10)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("dpsdt", rb.Design.binary([9], [9])), "cannot identify"),
        (("dpsdt", [20, 20]), "Expected a Design"),
        (("dpsdt", DESIGN, 0), "draws must be"),
        (("dpsdt", DESIGN, 10, -1), "seed must be"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(rb.RecmemError, match=message):
        rb.sample_prior(*arguments)
