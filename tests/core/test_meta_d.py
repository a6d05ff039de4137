"""Meta-d′ against metadpy, and against the paper's formulas maximised by SciPy."""

import numpy as np
import pytest
from scipy import optimize, special, stats

import recmem_bayes as rb
from recmem_bayes.core.fisher import log_det_information
from recmem_bayes.core.likelihood import likelihood

# Kantner's pooled counts, from the Confidence Database.
FACES = rb.Data.ratings([224, 442, 273, 233, 635, 1005], [666, 939, 473, 218, 370, 146])
WORDS = rb.Data.ratings([173, 388, 319, 258, 537, 1877], [880, 1181, 611, 331, 355, 194])
CRITERIA = [-0.4, 0.2, 0.7, 1.2, 1.8]


def simulated(trials, size, ratio=0.8, seed=0):
    values = {"mu": 1.4, "m_ratio": ratio, "c": CRITERIA}
    return rb.simulate("meta_d", rb.Design.ratings(6, trials, trials), values, size, seed)


def by_scipy(counts):
    z = stats.norm.ppf(counts[:, 3:].sum(axis=1) / counts.sum(axis=1))

    def loss(x):
        cut, gaps = -z.mean() * x[0] / (z[0] - z[1]), np.exp(x[1:])
        edges = [-np.inf, *(cut - gaps[:2].cumsum()[::-1]), cut, *(cut + gaps[2:].cumsum()), np.inf]
        cells = np.diff(stats.norm.cdf(edges, [[x[0] / 2], [-x[0] / 2]])).reshape(2, 2, 3)
        return -special.xlogy(counts.reshape(2, 2, 3), cells / cells.sum(axis=2, keepdims=True)).sum()

    return optimize.minimize(loss, [1, -0.5, -0.5, -0.5, -0.5]).x[0]


def test_pooled_values_are_metadpys():
    table = rb.meta_d(rb.Data.conditions({"faces": FACES, "words": WORDS})).to_frame()
    assert list(table) == ["id", "condition", "d_prime", "meta_d", "m_ratio", "flags"]
    expected = np.array([[1.06929, 0.78494], [1.36319, 1.29768]])
    assert table[["d_prime", "meta_d"]].to_numpy() == pytest.approx(expected, abs=5e-5)
    assert rb.meta_d(FACES, same_criterion=True).to_frame().meta_d[0] == pytest.approx(0.79173, abs=5e-5)


def test_each_persons_value_is_the_maximum():
    data = simulated(60, 6)
    assert rb.meta_d(data).to_frame().meta_d.tolist() == pytest.approx(
        [*map(by_scipy, data.counts)], abs=1e-3
    )


def test_the_model_generates_the_ratio_that_the_two_steps_find():
    assert rb.meta_d(simulated(10**8, 1, 0.6)).to_frame().m_ratio[0] == pytest.approx(0.6, abs=2e-3)


def test_intervals_cover():
    table = rb.meta_d(simulated(150, 150), intervals=True, level=0.8).to_frame()
    for name, truth in (("d_prime", 1.4), ("meta_d", 1.12), ("m_ratio", 0.8)):
        assert ((table[f"{name}_low"] < truth) & (truth < table[f"{name}_high"])).mean() == pytest.approx(
            0.8, abs=0.1
        )


def test_sparse_data_get_a_flag_and_never_an_absurd_ratio():
    counts = np.random.default_rng(0).poisson(
        [[0.3, 0.3, 0.5, 1, 2, 4], [4, 2, 1, 0.5, 0.3, 0.3]], (600, 2, 6)
    )
    table = rb.meta_d(rb.Data.ratings(counts[:, 0], counts[:, 1])).to_frame()
    assert (table.m_ratio.isna() == (table["flags"] != "")).all()
    assert table.m_ratio.dropna().abs().max() < 3
    with pytest.raises(rb.RecmemError, match="even number"):
        rb.meta_d(rb.Data.ratings([1, 2, 3], [3, 2, 1]))


def test_a_difference_between_conditions_is_found_with_its_interval():
    data = rb.Data.conditions({"a": simulated(100, 60, 0.6, 1), "b": simulated(100, 60, 1.0, 2)})
    row = rb.meta_d(data).summary().set_index("condition").loc["b − a"]
    assert 0.2 < row.m_ratio_low < 0.4 < row.m_ratio_high < 0.6


def test_the_models_prior_has_no_spike_far_in_a_tail():
    applied = likelihood(rb.get_model("meta_d"), FACES.layout)
    point = {"mu": 2.9, "m_ratio": 2.9, "c1": -9.2, "c2": -8.7, "c3": -8.5, "c4": -8.0, "c5": -7.7}
    assert log_det_information(applied, point, [1, 1]) < -50
