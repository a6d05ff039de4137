import numpy as np
import pandas as pd
import pytest
from scipy import stats

import recmem_bayes as rb
from recmem_bayes.studies.scores import best_cut, win_shares
from tests.known import BROEDER, DUNN, even, reference

ROUGH = {"se": 0.025, "fia_se": 0.005}


def test_real_people_get_the_reference_fits_and_penalties(real_data):
    result = rb.compare(rb.read(real_data / "broeder.csv"), **ROUGH)
    frame = result.to_frame()
    assert len(frame) == 400
    g2 = reference("g2_broeder").melt("id", var_name="model", value_name="known")
    known = reference("nml").query("signal == '6 15 30 45 54'")[["model", "value", "se"]]
    frame = frame.merge(g2).merge(known)
    assert len(frame) == 400
    assert (abs(frame.g2 - frame.known) < 0.01).all()
    assert (abs(frame.nml + frame.loglik - frame.value) < 4 * np.hypot(frame.nml_se, frame.se)).all()
    summary = result.summary().set_index("model")
    assert summary.nml_se.to_dict() == pytest.approx(frame.groupby("model").nml_se.sum().to_dict())
    assert summary.nml_wins.sum() == pytest.approx(40)
    assert summary.fia_wins.isna().all()
    assert result.winners().fia.isna().all()


def test_fia_is_marked_where_it_misorders_nested_models():
    frame = rb.complexity(BROEDER, **ROUGH).to_frame()
    assert set(frame.model[frame["flags"] != ""]) == {"2htm_ge", "2htm", "dpsdt", "msdt0", "msdt"}


def test_fia_names_a_winner_where_it_can_be_trusted():
    result = rb.compare(DUNN, ["evsdt", "uvsdt", "dpsdt"], **ROUGH)
    assert result.winners().loc[0, ["aic", "bic", "fia", "nml"]].tolist() == ["uvsdt"] * 4
    scores = result.to_frame().set_index("model").nml
    assert result.winners().nml_margin[0] == pytest.approx(scores.dpsdt - scores.uvsdt)
    assert "leave only uvsdt standing" in repr(result)


def test_default_models_that_the_design_cannot_identify_are_left_out_with_a_note():
    data = rb.Data.binary([8], [2], [3], [7])
    result = rb.compare(data, **ROUGH)
    assert result.models == ["1htm", "2htm_eq", "evsdt"]
    assert result.winners().nml[0] == "1htm = 2htm_eq = evsdt"
    assert len(result.notes) == 7
    with pytest.raises(rb.RecmemError, match="cannot identify uvsdt"):
        rb.compare(data, ["evsdt", "uvsdt"])


def test_people_who_cannot_be_used_are_listed_and_left_out_of_every_sum():
    hits = [[9, 15], [8, 14], [9, 15], [20, 20], [0, 0], [9, 0]]
    misses = [[11, 5], [11, 5], [11, 5], [0, 0], [0, 0], [11, 0]]
    alarms = [[1, 5], [2, 5], [0, 0], [20, 20], [0, 0], [2, 0]]
    rejections = [[19, 15], [18, 15], [0, 0], [0, 0], [0, 0], [18, 0]]
    result = rb.compare(rb.Data.binary(hits, misses, alarms, rejections), ["evsdt", "2htm"], **ROUGH)
    reasons = [
        "no lures",
        "used a single response category",
        "no responses",
        "too few kinds of trial for 2htm",
    ]
    assert result.left_out == dict(zip("3456", reasons, strict=True))
    frame = result.to_frame().query("id in ['1', '2']")
    assert result.summary().set_index("model").nml.to_dict() == pytest.approx(
        frame.groupby("model").nml.sum().to_dict()
    )
    assert "Left out of the sums: 3 (no lures)" in repr(result)


def test_the_hypothesis_that_generated_the_data_wins():
    design = rb.Design.ratings(5, {"deep": 400, "shallow": 400}, 400)
    values = {"mu": 1, "R[deep]": 0.5, "R[shallow]": 0.1, "c": [-0.3, 0.4, 1, 1.8]}
    result = rb.compare(
        rb.simulate("dpsdt", design, values, 6), "dpsdt", differ=["R", "mu"], se=0.05, fia_se=0.01
    )
    assert len(result.models) == 4
    assert result.summary().model[0] == result.group().model[0] == "dpsdt: only R differs"
    g2 = result.to_frame().g2.to_numpy().reshape(-1, 4)
    assert (g2[:, [0]] >= g2 - 1e-5).all()
    assert (g2[:, [3]] <= g2 + 1e-5).all()


def test_groups_become_conditions_when_pooled():
    counts = rb.simulate("evsdt", even(2, 500), {"mu": [0.5, 0.5, 2, 2], "c": [0, 1]}).counts
    data = rb.Data(even(2, 1).layout, counts, traits={"age": ("old", "old", "young", "young")})
    fit = rb.fit(data.pooled(by="age"), "evsdt").parameters().iloc[0]
    assert (fit["mu[old]"], fit["mu[young]"]) == pytest.approx((0.5, 2), abs=0.15)
    assert list(rb.compare(data, "evsdt", **ROUGH).summary(by="age").age) == ["old", "young"]


def test_evidence_adds_bayes_factors_and_probabilities():
    data = rb.Data.binary([9, 15, 18], [11, 5, 2], [1, 5, 11], [19, 15, 9])
    frame = rb.compare(data, ["1htm", "2htm_eq"], evidence=True, **ROUGH).to_frame()
    assert frame.log_marginal.tolist() == pytest.approx([-69.153, -67.501], abs=0.08)
    assert frame.bayes_factor.tolist() == pytest.approx([np.exp(-69.153 + 67.501), 1], rel=0.1)
    assert frame.probability.sum() == pytest.approx(1)


def test_scores_tie_within_twice_the_error_of_their_difference():
    errors = np.full(3, 0.01)
    assert win_shares(np.array([1.028, 1.0, 1.029]), errors).tolist() == [0.5, 0.5, 0]


def test_the_best_cut_never_splits_equal_values():
    cut, first, second = best_cut(np.array([1e-7, 2e-7, 3.0, 4.0]), np.array([-1e-7, -5.0, -4.0, -3.0]))
    assert (first, second) == (1, 0.75)
    assert -3 < cut < 0


def test_model_frequencies_find_a_known_mix():
    design = even(3, 5000)  # where NML is close to the evidence under the prior that generates the people
    groups = [rb.simulate(name, design, size=size).counts for name, size in (("uvsdt", 300), ("2htm", 100))]
    result = rb.compare(rb.Data(design.layout, np.concatenate(groups)), ["2htm", "uvsdt"], **ROUGH)
    best = result.frequencies("nml").iloc[0]
    assert (best.model, best.frequency) == ("uvsdt", pytest.approx(0.75, abs=0.03))
    assert best.low < 0.75 < best.high
    assert best.protected_exceedance > 0.9


def test_model_frequencies_are_exact_where_each_persons_model_is_certain():
    table = rb.model_frequencies(pd.DataFrame([[0, -50]] * 7 + [[-50, 0]] * 3, columns=["a", "b"])).iloc[0]
    assert (table.frequency, table.exceedance) == pytest.approx((8 / 12, stats.beta.sf(0.5, 8, 4)), abs=1e-3)
    assert table.omnibus_risk == pytest.approx(0.5**10 / (0.5**10 + 1 / (11 * 120)))


@pytest.mark.parametrize("separation", [0.5, 1, 2, 20])
def test_a_frequencys_interval_is_as_wide_as_the_exact_posteriors(separation):
    random = np.random.default_rng(0)
    ratios = separation * (random.normal(size=400) + separation * np.repeat([0.5, -0.5], [260, 140]))
    table = rb.model_frequencies(pd.DataFrame({"a": ratios, "b": 0})).set_index("model")
    grid = np.linspace(0, 1, 4001)[1:-1]
    heights = np.logaddexp(np.log(grid)[:, None] + ratios, np.log1p(-grid)[:, None]).sum(axis=1)
    mass = np.exp(heights - heights.max()).cumsum()
    exact = np.interp([0.025, 0.975], mass / mass[-1], grid)
    assert table.loc["a", ["low", "high"]].tolist() == pytest.approx(exact, abs=0.1 * np.ptp(exact))


def test_the_nested_test_halves_the_chi_squared_p_on_a_boundary():
    data = rb.simulate(
        "dpsdt", rb.Design.ratings(6, 3000, 3000), {"mu": 1, "R": 0.04, "c": [-0.5, 0, 0.5, 1, 1.7]}, seed=3
    )
    test = rb.likelihood_ratio(data, "evsdt", "dpsdt", samples=2000).to_frame().iloc[0]
    assert 0.3 < test.delta_g2 < 4
    assert test.p_boot == pytest.approx(stats.chi2.sf(test.delta_g2, 1) / 2, abs=4 * test.p_boot_se)


@pytest.mark.parametrize(
    ("models", "hint"), [(("dpsdt", "uvsdt"), "Use `compare`"), (("dpsdt", "evsdt"), "smaller model first")]
)
def test_models_that_are_not_nested_have_no_such_test(models, hint):
    with pytest.raises(rb.RecmemError, match=hint):
        rb.likelihood_ratio(DUNN, *models)


def test_descriptive_measures_of_an_exact_unequal_variance_roc():
    values = {"mu": 1.5, "sigma": 1.25, "c": np.linspace(-2.5, 4, 19)}
    row = rb.describe(rb.simulate("uvsdt", rb.Design.ratings(20, 10**10, 10**10), values)).to_frame().iloc[0]
    d_a = 1.5 / np.sqrt((1 + 1.25**2) / 2)
    assert (row.z_slope, row.d_a, row.auc) == pytest.approx(
        (0.8, d_a, stats.norm.cdf(d_a / np.sqrt(2))), abs=0.003
    )
    assert row.fa1 == pytest.approx(stats.norm.cdf(2.5), abs=1e-4)
