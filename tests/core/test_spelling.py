"""How a model, its parameters and its data's labels are written changes no number."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import recmem_bayes as rb
from recmem_bayes.core.layout import Layout
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.core.predictions import probabilities
from recmem_bayes.core.validity import imprecision, require_in_reach
from tests.known import BROEDER, DUNN
from tests.respelled import HALF, LINE, TEN, UNIT, respelled

SIX_POINTS = rb.Design.ratings(6, 100, 100)
YES_NO = rb.Data.binary([2, 9, 22, 38, 50], [4, 6, 8, 7, 4], [3, 6, 8, 7, 4], [51, 39, 22, 8, 2])
SPELLINGS = [
    ("gumbel_sdt", "f ** k", "f", {"f": UNIT}, {"k": UNIT}),
    ("gumbel_sdt", "(1 - n) ** (1 / k)", "1 - n", {"n": UNIT}, {"k": [1, math.inf]}),
    ("gumbel_sdt", "exp(-t * k)", "exp(-t)", {"t": HALF}, {"k": UNIT}),
    ("gumbel_sdt", "Phi(-c) ** exp(-mu)", "Phi(-c)", {"c": LINE}, {"mu": HALF}),
    ("logistic_sdt", "1 / (1 + exp(c - mu))", "1 / (1 + exp(c))", {"c": LINE}, {"mu": HALF}),
    ("logistic_sdt", "exp(mu) / (exp(mu) + exp(c))", "1 - exp(c) / (1 + exp(c))", {"c": LINE}, {"mu": HALF}),
    ("logistic_sdt", "a * b / (a * b + 1)", "b / (b + 1)", {"b": HALF}, {"a": [1, math.inf]}),
    ("logistic_sdt", "b / (b + eta * (1 - b))", "eta * b / (eta * b + 1 - b)", {"b": UNIT}, {"eta": UNIT}),
    ("evsdt", "1 - pnorm(c, mean = d)", "1 - pnorm(c)", {"c": LINE}, {"d": HALF}),
    (
        "dpsdt",
        "R + (1 - R) * pnorm(500 + 20 * mu, c, 20)",
        "pnorm(500, c, 20)",
        {"c": LINE},
        {"mu": HALF, "R": UNIT},
    ),
    ("1htm", "1 - (1 - D) * (1 - g) ** 2", "2 * g - g ** 2", {"g": UNIT}, {"D": UNIT}),
]


def curve(hit, false_alarm, bias, shared):
    return rb.Model.define("mine", title="Mine", hit=hit, false_alarm=false_alarm, bias=bias, shared=shared)


def assert_agree(first, second):
    assert first.value == pytest.approx(second.value, abs=4 * math.hypot(first.se, second.se) + 1e-9)


@pytest.mark.parametrize("spelling", SPELLINGS, ids=lambda spelling: spelling[1])
def test_any_spelling_gives_the_built_in_models_numbers(spelling):
    name, model = spelling[0], curve(*spelling[1:])
    assert not imprecision(model)
    assert rb.fit(DUNN, model).g2 == pytest.approx(rb.fit(DUNN, name).g2, abs=1e-4)
    for design in (SIX_POINTS, BROEDER):
        assert_agree(*(rb.fia(each, design, 0.002, jobs=1) for each in (model, name)))
    assert_agree(*(rb.nml(each, SIX_POINTS, 0.02, jobs=1) for each in (model, name)))


def test_the_tails_of_every_model_that_we_know_are_precise():
    assert not any(
        imprecision(model) for model in (*map(rb.get_model, rb.list_models()), *map(respelled, TEN))
    )


def test_a_prior_that_doubles_cannot_reach_is_not_normalised_or_drawn_from():
    for model in (*map(rb.get_model, rb.list_models()), *map(respelled, TEN)):
        require_in_reach(model)
    power = curve(*SPELLINGS[0][1:])
    for call in (lambda: rb.marginal_likelihood(DUNN, power), lambda: rb.sample_prior(power, SIX_POINTS)):
        with pytest.raises(rb.RecmemError, match="closer to f = 0"):
            call()


def test_a_rate_whose_tail_is_lost_can_be_fitted_but_gets_no_penalty():
    model = curve("Phi(mu - c)", "Phi(-c) + abs(c) - sqrt(c ** 2 + 1e-40)", {"c": LINE}, {"mu": HALF})
    assert rb.fit(DUNN, model).g2 == pytest.approx(rb.fit(DUNN, "evsdt").g2, abs=1e-3)
    with pytest.raises(rb.RecmemError, match="loses its precision"):
        rb.fia(model, SIX_POINTS, 1)


def written_uvsdt():
    def cells(z):
        inner = [f"Phi({z.format(j + 1)}) - Phi({z.format(j)})" for j in range(1, 5)]
        return [f"Phi({z.format(1)})", *inner, f"1 - Phi({z.format(5)})"]

    trees = {"old": cells("(c{} - mu) / sigma"), "new": cells("c{}")}
    return rb.Model.define(
        "written", title="", shared={"mu": HALF, "sigma": HALF}, criteria={"c": LINE}, trees=trees
    )


def test_uvsdt_written_as_trees_is_the_built_in_model():
    model = written_uvsdt()
    ours, theirs = (rb.fit(DUNN, each).to_frame().iloc[0] for each in (model, "uvsdt"))
    assert ours.drop(["id", "flags"]).to_dict() == pytest.approx(
        theirs.drop(["id", "flags"]).to_dict(), abs=1e-3
    )
    assert_agree(*(rb.fia(each, SIX_POINTS, 0.002, jobs=1) for each in (model, "uvsdt")))
    assert_agree(*(rb.nml(each, SIX_POINTS, 0.02, jobs=1) for each in (model, "uvsdt")))


def test_an_mptinr_file_with_pnorm_is_signal_detection(tmp_path):
    trees = (
        f"1-pnorm((cr{k}-mu)/ss)\npnorm((cr{k}-mu)/ss)\n\n1-pnorm(cr{k})\npnorm(cr{k})\n" for k in range(1, 6)
    )
    (tmp_path / "sdt.model").write_text("\n".join(trees))
    model = rb.get_model(tmp_path / "sdt.model")
    data = rb.Data.trees(model, YES_NO.counts[0, :, ::-1].ravel())
    ours, theirs = (rb.fit(*each).to_frame().iloc[0] for each in ((data, model), (YES_NO, "uvsdt")))
    assert [ours.g2, ours.mu, ours.ss, ours.cr4] == pytest.approx(
        [theirs.g2, theirs.mu, theirs.sigma, theirs.c4], abs=1e-3
    )
    assert_agree(rb.fia(model.restrict("mu >= 0"), data.design, 0.003), rb.fia("uvsdt", YES_NO.design, 0.003))


def test_an_integral_in_a_model_file_is_its_closed_form():
    hit = "integral(x, -inf, inf, dnorm(x, mu, s) * Phi(x - c))"
    model = curve(hit, "integral(x, c, inf, dnorm(x))", {"c": LINE}, {"mu": HALF, "s": HALF})
    assert rb.fit(DUNN, model).g2 == pytest.approx(rb.fit(DUNN, "uvsdt_ge").g2, abs=1e-3)
    values = {"mu": [1, 40, 2], "s": [0.5, 60, 1e-4], "c1": [0.2, 5, 1]}
    ours = probabilities(likelihood(model, Layout.roc(2)), values)
    wide = values | {"sigma": np.hypot(1, values["s"])}
    assert ours == pytest.approx(
        probabilities(likelihood(rb.get_model("uvsdt"), Layout.roc(2)), wide), abs=1e-8
    )


LABELS = st.text('ab/[]=<;, ()"é1', min_size=1, max_size=6).filter(lambda text: text == text.strip())
NAMES = st.sampled_from(["a", "a_x", "lambda", "g2", "p", "z9", "μ", "N", "E", "max", "size", "shift"])
BLOCKS = np.array([[[9, 11, 20, 60], [20, 25, 30, 25], [50, 30, 15, 5], [30, 10, 10, 50], [40, 35, 15, 10]]])


def blocks_and_classes(first, second, a, b):
    conditions = {(first,): [(first, a), (first, b)], (second,): [(second,)]}
    return rb.Data(Layout.roc(4, conditions=conditions), BLOCKS)


@settings(max_examples=15)
@given(
    st.lists(LABELS, min_size=4, max_size=4, unique=True),
    st.lists(NAMES, min_size=2, max_size=2, unique=True),
)
def test_renaming_labels_and_parameters_changes_no_number(labels, names):
    def numbers(labels, hit, lure):
        data = blocks_and_classes(*labels)
        model = curve(f"{hit} + (1 - {hit}) * y", f"(1 - {lure}) * y", {"y": UNIT}, {hit: UNIT, lure: UNIT})
        strong, weak = (tree.condition.replace('"', '""') for tree in data.layout.trees[:2])
        model = model.restrict(f"{hit} >= {lure}", f'{hit}["{weak}"] >= {hit}["{strong}"]')
        fitted = rb.fit(data, model)
        again = rb.simulate(model, data.design, fitted.to_frame()).counts
        return [
            *fitted.g2,
            *fitted.parameters().iloc[0],
            rb.fia(model, data.design, 0.05).value,
            *again.ravel(),
        ]

    assert numbers(labels, *names) == pytest.approx(numbers("wxyz", "Ds", "Dn"), abs=1e-4)


def test_a_slash_in_a_label_ties_no_conditions_together():
    def fitted(other):
        data = rb.Data.conditions(
            {"audio": DUNN, other: replace(DUNN, counts=DUNN.counts[..., [0, 1, 2, 3, 5, 4]])}
        )
        return rb.fit(data, "msdt").g2

    assert fitted("audio/visual") == pytest.approx(fitted("visual"), abs=1e-5)


def test_a_fits_statistics_are_never_taken_for_parameters():
    table = rb.fit(rb.Data.binary([8], [2], [3], [7]), "1htm").to_frame()
    with pytest.raises(rb.RecmemError, match="No value is given for g2"):
        rb.simulate("1htm", rb.Design.binary([5, 5], [5, 5]), table)


def test_the_engine_and_saved_posteriors_see_the_same_model_again():
    for model in (written_uvsdt().restrict("sigma = 1 + mu / 4"), *map(rb.get_model, rb.list_models())):
        again = rb.Model.define(model.name, **model.definition())
        assert (again.form, again.shared, again.restrictions) == (
            model.form,
            model.shared,
            model.restrictions,
        )
