import math

import numpy as np
import pytest
from scipy import stats

import recmem_bayes as rb
from recmem_bayes.core.layout import Layout
from recmem_bayes.engine.classes import Classes
from recmem_bayes.engine.identify import identified_program
from recmem_bayes.engine.montecarlo import log_mean, pareto_k
from recmem_bayes.engine.program import Metric
from recmem_bayes.engine.volume import Histograms, Integrand
from recmem_bayes.studies import complexity
from tests.known import DUNN


def blocks(count):
    return Layout.roc(6, conditions={f"b{at}": [f"b{at}"] for at in range(count)})


def test_any_number_of_blocks_are_fitted_as_if_alone():
    counts = np.random.default_rng(0).binomial(np.tile(DUNN.counts[0], (14, 1)), 0.05)
    fit = rb.fit(rb.Data(blocks(14), counts[None]), "uvsdt", intervals=True)
    alone = rb.fit(rb.Data.ratings(counts[::2], counts[1::2]), "uvsdt", intervals=True)
    assert fit.g2[0] == pytest.approx(alone.g2.sum(), abs=1e-5)
    assert fit.to_frame().filter(regex=r"^sigma.*_high").iloc[0].tolist() == pytest.approx(
        alone.to_frame().sigma_high.tolist(), abs=1e-3
    )


def test_like_blocks_share_one_estimate_so_their_errors_add_up():
    whole = rb.fia("evsdt", rb.Design(blocks(12), (50,) * 24), 0.06)
    one = rb.fia("evsdt", rb.Design.ratings(6, 50, 50), 0.005)
    assert whole.n_params == 72
    assert (whole.value, whole.se) == pytest.approx((12 * one.value, 12 * one.se))


def test_the_proposal_for_classes_finds_the_volume_that_histograms_find():
    design, random = rb.Design.ratings(4, {"a": 30, "b": 30, "c": 10}, 50), np.random.default_rng(0)
    integrand = Integrand(identified_program("dpsdt", design), Metric(0.3, np.array(design.trials, float)))
    means = [
        log_mean(kind.fitted(integrand, random).draw(size, random, 16).log_weights.reshape(16, -1))
        for kind, size in ((Classes, 1024), (Histograms, 8192))
    ]
    errors = [each.std(ddof=1) / 4 for each in means]
    assert max(errors) < 0.03
    assert log_mean(means[0]) == pytest.approx(log_mean(means[1]), abs=4 * math.hypot(*errors))


def test_nml_of_many_classes_matches_the_saturated_sampler():
    model, design = "dpsdt", rb.Design.ratings(4, dict.fromkeys("abc", 8), 12)
    ours, theirs = (rb.nml(model, design, 0.05, method=way) for way in ("mixture", "saturated"))
    assert ours.value == pytest.approx(theirs.value, abs=4 * math.hypot(ours.se, theirs.se))


def test_a_slow_penalty_stops_at_its_share_of_work_and_says_so(monkeypatch):
    monkeypatch.setitem(complexity._WORK, "nml", 1e6)
    (cost,) = rb.complexity(rb.Design.ratings(6, 30, 30), "msdt").costs.values()
    assert cost.nml.se > 0.015
    assert cost.notes == [
        f"NML of msdt is slow to compute, so it was stopped at a simulation error of {cost.nml.se:.2g}."
    ]


@pytest.mark.parametrize("shape", [0.2, 0.5, 0.9])
def test_pareto_k_is_the_one_that_arviz_gives(shape):
    az = pytest.importorskip("arviz")
    # The large constant is what fooled Hill's estimator.
    log_weights = np.log(50 + stats.genpareto.rvs(shape, size=20_000, random_state=1))
    assert pareto_k(log_weights, len(log_weights)) == pytest.approx(shape, abs=0.15)
    if hasattr(az, "psislw"):
        assert pareto_k(log_weights, len(log_weights)) == pytest.approx(
            float(az.psislw(log_weights)[1]), abs=0.01
        )


def test_fia_is_refused_where_many_classes_have_their_own_spread():
    design = rb.Design.ratings(4, dict.fromkeys("abc", 20), 40)
    with pytest.raises(rb.RecmemError, match="so many classes"):
        rb.fia("uvsdt", design, se=0.1)
    assert rb.fia("uvsdt: same(sigma)", design, se=0.1).se <= 0.1


def test_penalties_under_many_shifts_need_a_bounded_spread():
    design = rb.Design(Layout.roc(3, list("abcde")), (4,) * 10)
    for name in ("uvsdt", "uvsdt_ge"):
        with pytest.raises(rb.RecmemError, match="Bound it"):
            rb.nml(f"{name}: shift(c)", design)
    bounded = "uvsdt: shift(c); 0.2 <= sigma <= 5"
    ours, check = (rb.nml(bounded, design, 0.06, method=way) for way in ("mixture", "saturated"))
    assert ours.value == pytest.approx(check.value, abs=3.5 * np.hypot(ours.se, check.se))
