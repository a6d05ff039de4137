import numpy as np
import pytest
from scipy import stats

import recmem_bayes as rb
from recmem_bayes.studies.pilot import Pilot
from tests.known import DUNN, even

CLASSES = rb.Design.ratings(6, signal={"a": 60, "b": 60}, noise=120)
CLASSES_OF_3 = rb.Design.ratings(3, signal={"a": 20, "b": 20}, noise=40)
# With this many trials a person's estimates are exact, so power is the textbook t-test's.
EXACT = rb.Design.ratings(3, signal={"a": 10**6, "b": 10**6}, noise=10**6)
STATED = {"params": {"mu": 1.5, "c": [0.3, 1.2]}, "sd": {"mu": 0.2}}
ONE_SHAPE = {"kind": "ratings", "categories": [6], "old_shares": [0.5]}


def textbook_power(noncentrality, df):
    critical = stats.t.ppf(0.975, df)
    return stats.nct.sf(critical, df, noncentrality) + stats.nct.sf(critical, df, -noncentrality)


def assert_matches(curve, expected):
    assert (curve.se < 0.025).all()
    assert (abs(curve.power - expected) < 4 * curve.se).all()


def test_power_within_people_is_the_paired_t_tests():
    result = rb.power("evsdt", EXACT, effect={"mu[b]": 0.1}, effect_sd=0.2, people=[10, 34, 60], **STATED)
    curve = result.to_frame()
    assert_matches(curve, textbook_power(0.5 * np.sqrt(curve.people), curve.people - 1))
    assert result.people_for(0.8) == pytest.approx(34, abs=3)
    assert result.conclusion().startswith(f"About {result.people_for()} people give an 80% chance")


def test_power_between_groups_is_the_two_sample_t_tests():
    result = rb.power("evsdt", EXACT, effect={"mu": -0.16}, people=[10, 26], **STATED)
    curve = result.to_frame()
    assert_matches(curve, textbook_power(0.8 * np.sqrt(curve.people / 2), 2 * curve.people - 2))
    assert "in each group" in result.conclusion()


def test_with_no_effect_the_test_holds_its_size():
    curve = rb.power("dpsdt", CLASSES, effect={"R[b]": 0}, effect_sd=0.1, people=[12, 48]).to_frame()
    assert curve.power.tolist() == pytest.approx([0.05, 0.05], abs=0.012)


def test_unequal_trials_do_not_pass_for_an_effect():
    design = rb.Design.ratings(3, signal={"a": 200, "b": 8}, noise=100)
    result = rb.power("evsdt", design, effect={"mu[b]": 0}, people=800, **STATED)
    assert result.false_alarms > 0.15
    assert result.to_frame().power[0] < 0.08
    assert "unequal trials bias" in repr(result)


@pytest.mark.parametrize("spread", [0, 0.4])
def test_an_effect_varies_as_much_as_the_pilots_conditions_do(spread):
    random = np.random.default_rng(1)
    level, own = random.normal(1.5, 0.3, 150), spread * stats.zscore(random.normal(size=150))
    values = {"mu[a]": level + 0.4 + own / 2, "mu[b]": level - own / 2, "c": [-0.4, 0.2, 0.7, 1.2, 1.8]}
    pilot = rb.simulate("evsdt", CLASSES, values)
    found = rb.power("evsdt", CLASSES, pilot=pilot, effect={"mu[b]": -0.2}, people=16)
    assert found.effect_sd == pytest.approx(spread, abs=0.1)
    fitted = rb.fit(pilot, "evsdt").parameters()
    noncentrality = 0.2 / (fitted["mu[a]"] - fitted["mu[b]"]).std() * 4
    assert found.to_frame().power[0] == pytest.approx(textbook_power(noncentrality, 15), abs=0.07)


def test_the_effect_is_the_whole_difference_between_stated_conditions():
    apart = STATED | {"params": {"mu[a]": 1.5, "mu[b]": 1.2, "c": [0.3, 1.2]}}
    found, alike = (
        rb.power("evsdt", CLASSES_OF_3, effect={"mu[b]": -0.3}, **each) for each in (apart, STATED)
    )
    assert found.achieved == pytest.approx(-0.3)
    assert found.people_for() == alike.people_for()


def test_power_refuses_pooled_counts_and_typical_people_that_nobody_has_seen():
    with pytest.raises(rb.RecmemError, match="single data set"):
        rb.power("evsdt", DUNN.design, pilot=DUNN, effect={"mu": 0.2})
    with pytest.raises(rb.RecmemError, match="Typical people are known from old/new ratings"):
        rb.power("evsdt", rb.Design.remember_know(50, 50), effect={"mu": 0.2})


def test_a_real_pilot_gives_the_known_power(real_data):
    pilot = rb.read(real_data / "raw" / "prm09.txt.gz", old=1)
    curve = rb.power("dpsdt", CLASSES, pilot=pilot, effect={"R[b]": -0.1}, people=[24]).to_frame()
    assert curve.power[0] == pytest.approx(0.83, abs=0.04)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effect": {"R[c]": 0.1}}, "no free parameter 'R\\[c\\]'"),
        ({"effect": {}}, "Give an effect"),
        ({"effect": 0.1}, "must give a number for a parameter"),
        ({"effect": {"R": 0.1}, "people": [2]}, "people must be"),
        ({"effect": {"R": 0.1}, "pilot": DUNN, "params": {}}, "not both"),
        ({"effect": {"R": 0.1}, "pilot": DUNN}, "a pilot of 5 people or more"),
        ({"effect": {"R": 0.1}, "params": {"mu": 1, "R": 0.3, "c": [-1, 0, 1, 2, 3]}}, "--sd"),
    ],
)
def test_power_refuses_what_it_cannot_use(options, message):
    with pytest.raises(rb.RecmemError, match=message):
        rb.power("dpsdt", CLASSES, **options)


def test_a_pilots_people_keep_their_memory_and_the_stated_spread():
    pilot, model = Pilot.of(DUNN, spread=1.4), rb.get_model("uvsdt")
    source = pilot.source(model, even(3, 10))
    assert source.table[0, :2] == pytest.approx([1.5982, 1.3180], abs=1e-3)
    z = stats.norm.ppf(source.cells(source.table)[0, :, 1].reshape(3, 2).mean(axis=1))
    assert np.diff(z) == pytest.approx([0.7, 0.7], abs=1e-3)
    both = pilot.source(model.restrict("same(sigma)"), CLASSES)
    values = dict(zip(both.likelihood.free, both.table[0], strict=True))
    assert [values[name] for name in ("mu[a]", "mu[b]", "sigma", "c5")] == pytest.approx(
        [1.5982, 1.5982, 1.3180, 1.7624], abs=1e-3
    )


def test_a_pilots_people_are_as_spread_out_as_they_truly_are():
    truth = np.random.default_rng(0).normal(1.3, 0.25, 400)
    data = rb.simulate("evsdt", rb.Design.ratings(4, 25, 25), {"mu": truth, "c": [0, 0.7, 1.4]})
    assert stats.iqr(rb.fit(data, "evsdt").parameters().mu, scale="normal") > 0.38
    shrunk = Pilot.of(data).source(rb.get_model("evsdt"), data.design).table[:, 0]
    assert (shrunk.mean(), shrunk.std()) == pytest.approx((1.3, 0.25), abs=0.06)


def test_recovery_in_people_is_right_where_summed_nml_is_not():
    result = rb.recover(
        ["dpsdt", "uvsdt"], rb.Design.ratings(6, 120, 120), 12, people=20, se=0.05, fia_se=0.05
    )
    assert result.confusion["group"].diagonal().min() > 0.8
    assert result.confusion["nml"][1, 1] < 0.2
    frame = result.to_frame().query("criterion == 'group' and generator == selected")
    assert (frame.ruled_out == 0).all()
    assert "With 20 people, the verdict puts it first" in result.conclusion()
    assert len(result.estimates["uvsdt"][1]) == 12 * 20


def test_a_plan_for_one_person_prefers_the_telling_design_and_says_what_a_group_does():
    options = {"levels": [3], "lowest_rates": [0.5], "categories": [6], "old_shares": [0.5], "datasets": 200}
    result = rb.plan(["evsdt", "1htm"], 120, pilot=DUNN, spread=0.2, target=0.97, **options)
    assert result.design.layout.task == "ratings"
    assert result.best.rate != result.candidates[0].rate
    assert result.curve[0].rate < result.curve[-1].rate
    assert result.fewest.rate == pytest.approx(0.97, abs=0.02)
    assert "0.20 z apart" in repr(result)
    assert "With 20 people of 120 trials each" in repr(result).splitlines()[-1]


def test_a_plan_splits_a_budget_between_people_and_trials():
    options = {"levels": [3], "lowest_rates": [0.5], "categories": [6], "old_shares": [0.5], "datasets": 50}
    result = rb.plan(["dpsdt", "uvsdt"], budget=4800, people=[10, 20], **options)
    assert result.design.layout.task == "ratings"
    assert result.people * result.design.total == 4800
    assert result.best.rate > 0.85
    assert result.fewest.people <= result.people
    assert set(result.to_frame().query("stage == 'search'").dropna(subset="rate").people) == {10, 20}


def test_a_plan_tells_hypotheses_about_conditions_apart():
    options = {"people": 10, "conditions": ["a", "b"], "differ": ["mu"], "datasets": 50, **ONE_SHAPE}
    result = rb.plan("evsdt", 240, effect={"mu[b]": -0.5}, **options)
    assert result.models == ("evsdt: nothing differs", "evsdt: only mu differs")
    assert result.design.trials == (60, 60, 120)
    assert result.best.rate > 0.85
    with pytest.raises(rb.RecmemError, match="Say how the conditions differ"):
        rb.plan("evsdt", 240, **options)
