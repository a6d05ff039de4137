"""Maxima and profile intervals, against fits with one parameter fixed."""

import numpy as np
import pytest

import recmem_bayes as rb
from recmem_bayes.core.layout import Layout
from tests.known import BROEDER
from tests.refits import end_faults, grid_faults
from tests.respelled import SIX, TEN

CURVES = ["logistic_sdt", "gumbel_sdt", "low_threshold"]
CLASSES = rb.Design.ratings(5, {"a": 40, "b": 25}, 60)
BLOCKS = rb.Design(Layout.roc(4, conditions={"face": ["face"], "word": ["word"]}), (30, 30, 60, 60))
CASES = [
    *((name, BROEDER) for name in TEN + CURVES),
    *((name, rb.Design.ratings(6, 60, 60)) for name in [*SIX, *CURVES, "2htm_rating"]),
    ("dpsdt", CLASSES),
    ("uvsdt", BLOCKS),
]


def people(design, count, seed):
    """Simulated people, from weak memory to near ceiling, whom no one model describes."""
    random, layout = np.random.default_rng(seed), design.layout
    strength, spread, recalled = (
        random.gamma(3, 0.5, count),
        np.exp(random.normal(0.1, 0.25, count)),
        random.beta(1, 4, count),
    )
    criteria = {
        tree.criteria_key: np.sort(random.normal(0.7, 0.9, (count, layout.width - 1)))
        for tree in layout.trees
    }
    counts = []
    for tree, trials in zip(layout.trees, design.trials, strict=True):
        strengths = random.standard_normal((trials, count))
        if tree.stimulus == "old":
            strengths = np.where(random.random((trials, count)) < recalled, 99, strength + spread * strengths)
        responses = (strengths[..., None] > criteria[tree.criteria_key]).sum(axis=2)
        counts.append((responses[..., None] == np.arange(layout.width)).sum(axis=0))
    return rb.Data(layout, np.stack(counts, axis=1))


@pytest.mark.parametrize(("name", "design"), CASES, ids=[f"{name}-{design.total}" for name, design in CASES])
def test_no_fixed_value_beats_the_maximum_and_intervals_end_where_refits_say(name, design):
    fit = rb.fit(people(design, 24, seed=design.total), name, intervals=True, jobs=1)
    assert grid_faults(fit, 3) + end_faults(fit, 0) == []


def test_an_interval_stops_short_of_a_bound_where_the_likelihood_is_zero():
    data = rb.Data.binary([4, 11, 18, 34, 41], [2, 4, 12, 11, 13], [3, 6, 3, 2, 1], [51, 39, 27, 13, 5])
    fit = rb.fit(data, "dpsdt", intervals=True)
    assert fit.to_frame().R_high[0] == pytest.approx(0.738, abs=0.001)
    assert end_faults(fit, 0) == []


def test_an_roc_with_a_corner_reaches_its_maximum():
    data = rb.Data.binary([4, 13, 23, 39, 49], [2, 2, 7, 6, 5], [1, 2, 2, 2, 0], [53, 43, 28, 13, 6])
    assert rb.fit(data, "low_threshold").g2[0] == pytest.approx(2.099, abs=0.001)


def test_real_people_who_had_endless_intervals(real_data):
    data = rb.read(real_data / "roc6.csv", quiet=True)
    fit = rb.fit(data.take([data.ids.index("1:Koen_2011")]), "dpsdt", intervals=True)
    assert fit.to_frame().mu_high[0] < 3
    assert end_faults(fit, 0) == []
