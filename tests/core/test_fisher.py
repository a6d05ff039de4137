"""The Fisher determinant, against Klauer and Kellen's (2011) Appendix A and against 600-digit arithmetic."""

import itertools
import math

import mpmath
import numpy as np
import pytest
from scipy.stats import norm

from recmem_bayes import Design, Model, get_model
from recmem_bayes.core.fisher import log_det_information, log_probabilities
from recmem_bayes.core.layout import Layout
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.core.logspace import Backend
from recmem_bayes.core.numeric import evaluate

F, f = norm.cdf, norm.pdf


def subsets(size, term, others):
    """Σ over subsets S of the levels of term(S) · Π of `others` outside S."""
    return sum(
        term(*chosen) * np.delete(others, chosen).prod()
        for chosen in itertools.combinations(range(len(others)), size)
    )


def unit(q, p):
    return np.sqrt(q / (p * (1 - p)))


def one_threshold(qs, qn, g, D):
    s = unit(qs, D + (1 - D) * g)
    a, b, c = ((1 - D) * s) ** 2, ((1 - g) * s) ** 2, unit(qn, g) ** 2
    return subsets(1, lambda i: b[i] * c[i], a + c)


def equal_thresholds(qs, qn, g, D):
    a, b = ((1 - D) * unit(qs, D + (1 - D) * g)) ** 2, ((1 - D) * unit(qn, (1 - D) * g)) ** 2
    return subsets(1, lambda i: a[i] * b[i], a + b) / (1 - D) ** 2


def two_thresholds(qs, qn, g, Ds, Dn):
    a, b = ((1 - Ds) * unit(qs, Ds + (1 - Ds) * g)) ** 2, ((1 - Dn) * unit(qn, (1 - Dn) * g)) ** 2
    pairs = subsets(2, lambda i, j: a[i] * b[i] * a[j] * b[j] * (g[i] - g[j]) ** 2, a + b)
    return pairs / ((1 - Ds) * (1 - Dn)) ** 2


def equal_variance(qs, qn, c, mu):
    a, b = (f(mu - c) * unit(qs, F(mu - c))) ** 2, (f(c) * unit(qn, F(-c))) ** 2
    return subsets(1, lambda i: a[i] * b[i], a + b)


def unequal_variance(qs, qn, c, mu, sigma):
    z, s = (mu - c) / sigma, sigma**-2
    a, b = (f(z) * unit(qs, F(z))) ** 2, (f(c) * unit(qn, F(-c))) ** 2
    in_s = subsets(2, lambda i, j: a[i] * b[i] * a[j] * b[j] * (c[i] - c[j]) ** 2, a * s + b) / 4
    return in_s * (2 / sigma**3) ** 2  # the paper's parameter is s = 1/sigma²


def dual_process(qs, qn, c, mu, R):
    s = unit(qs, R + (1 - R) * F(mu - c))
    a, A, b = (1 - R) * f(mu - c) * s, F(c - mu) * s, f(c) * unit(qn, F(-c))
    return subsets(2, lambda i, j: (b[i] * b[j] * (A[i] * a[j] - A[j] * a[i])) ** 2, a**2 + b**2)


def mixture(qs, qn, c, mu, lam, mu_star=None):
    low = mu_star or 0
    s = unit(qs, lam * F(mu - c) + (1 - lam) * F(low - c))
    a, b, A = lam * f(mu - c) * s, (1 - lam) * f(low - c) * s, (F(mu - c) - F(low - c)) * s
    d = f(c) * unit(qn, F(-c))
    rows = d[:, None] * np.column_stack([A, a] if mu_star is None else [A, a, b])
    return subsets(rows.shape[1], lambda *at: np.linalg.det(rows[list(at)]) ** 2, (a + b) ** 2 + d**2)


APPENDIX = {
    "1htm": one_threshold,
    "2htm_eq": equal_thresholds,
    "2htm_ge": two_thresholds,
    "2htm": two_thresholds,
    "evsdt": equal_variance,
    "uvsdt_ge": unequal_variance,
    "uvsdt": unequal_variance,
    "dpsdt": dual_process,
    "msdt0": mixture,
    "msdt": mixture,
}
TYPICAL = {"D": 0.4, "Ds": 0.6, "Dn": 0.3, "mu": 1.7, "sigma": 1.4, "R": 0.3, "lam": 0.7, "mu_star": 0.4}


@pytest.mark.parametrize("levels", [3, 5, 12])
@pytest.mark.parametrize("name", APPENDIX)
def test_matches_appendix_a(name, levels):
    rng = np.random.default_rng(levels)
    signal, noise = rng.integers(5, 100, (2, levels))
    design = Design.binary(signal, noise)
    model = likelihood(get_model(name), design.layout)
    shared = {p.name: TYPICAL[p.name] * rng.uniform(0.8, 1.2, 4) for p in model.shared}
    bias = rng.uniform(*((0.02, 0.98) if model.lenient else (-1.5, 3)), (levels, 4))
    ours = log_det_information(model, shared | dict(zip(model.criteria, bias, strict=True)), design.trials)
    for at in range(4):
        point = {key: values[at] for key, values in shared.items()}
        paper = APPENDIX[name](signal / design.total, noise / design.total, bias[:, at], **point)
        assert ours[at] == pytest.approx(math.log(paper), abs=1e-9)


PRECISE = Backend(mpmath, mpmath.mpf, mpmath.ncdf, None, None)


def precise_cells(model, values):
    if not model.criterion_sets:
        return [[mpmath.mpf(evaluate(cell, values, PRECISE)) for cell in cells] for cells in model.cells]
    cells = {}
    for chain in model.criterion_sets:
        for tree in chain.trees:
            rates = [
                evaluate(model.rate(tree), values | {model.bias.name: values[name]}, PRECISE)
                for name in chain.criteria
            ]
            cells[tree] = [a - b for a, b in itertools.pairwise([1, *rates, 0])]
    return [cells[tree] for tree in sorted(cells)]


def check_precisely(model, layout, point, tolerance=1e-8, trials=None):
    """Compare with the dense matrix of the definition, whose derivatives are finite differences."""
    model = likelihood(get_model(model), layout)
    trials = trials or [10 + 7 * tree for tree in range(len(layout.trees))]
    values = dict(zip(model.free, map(float, point), strict=True))
    with mpmath.workdps(600):
        exact, step = {name: mpmath.mpf(value) for name, value in values.items()}, mpmath.mpf(10) ** -100
        cells = precise_cells(model, exact)
        moved = [precise_cells(model, exact | {name: exact[name] + step}) for name in model.free]
        rows = mpmath.matrix(
            [
                [(m[tree][j] - p) / step * mpmath.sqrt(mpmath.mpf(n) / sum(trials) / p) for m in moved]
                for tree, n in enumerate(trials)
                for j, p in enumerate(cells[tree])
                if p
            ]
        )
        norms = [mpmath.norm(rows[:, k]) for k in range(rows.cols)]
        rows *= mpmath.diag([1 / size for size in norms])
        expected = float(mpmath.log(mpmath.det(rows.T * rows) * mpmath.fprod(norms) ** 2))
        logs = np.array([float(mpmath.log(p)) for tree in cells for p in tree])
    assert log_det_information(model, values, trials) == pytest.approx(expected, abs=tolerance)
    ours = log_probabilities(model, values)[layout.cells]
    np.testing.assert_allclose(np.exp(ours - np.maximum(logs, -1e9)), np.isfinite(logs), atol=tolerance)


LEVELS = Layout.roc(2, ["1", "2", "3"])
GUMBEL = Model.define(
    "gumbel",
    title="Gumbel",
    hit="1 - exp(-exp(d - k))",
    false_alarm="1 - exp(-exp(-k))",
    bias={"k": [-math.inf, math.inf]},
    shared={"d": [0, math.inf]},
)
LOGISTIC = Model.define(
    "logistic",
    title="Logistic",
    hit="logistic(a - b * k)",
    false_alarm="logistic(-k)",
    bias={"k": [-math.inf, math.inf]},
    shared={"a": [0, math.inf], "b": [0, math.inf]},
)


@pytest.mark.parametrize(
    ("model", "point"),
    [
        ("evsdt", [30, -10, 15, 40]),
        ("evsdt", [1, -38, 36, 40]),
        ("uvsdt", [2, 1.2, -20, 0.5, 30]),
        ("uvsdt", [3e4, 1e4, -3, 0.5, 25]),
        ("uvsdt", [2, 1e-3, 1.99, 2.001, 2.03]),
        ("dpsdt", [2, 0.3, -25, 0.5, 20]),
        ("dpsdt", [20, 1e-12, -5, 10, 30]),
        ("msdt0", [3, 0.6, -22, 1, 18]),
        ("msdt", [9, 0.5, 2, -14, 4, 22]),
        ("2htm", [1 - 1e-12, 1e-12, 1e-14, 0.5, 1 - 1e-14]),
        (GUMBEL, [2, -2.5, 1, 60]),
        (LOGISTIC, [3, 0.8, -200, 1, 300]),
    ],
)
def test_far_tails_of_bias_levels(model, point):
    check_precisely(model, LEVELS, point)


def test_nearly_coincident_mixture():
    check_precisely("msdt", LEVELS, [1.001, 0.5, 1, -0.5, 0.5, 1.5], tolerance=1e-4)


@pytest.mark.parametrize(
    ("model", "point"),
    [
        ("evsdt", [25, -12, -1, 12, 26, 35]),
        ("evsdt", [1, -30, -25, 20, 25, 30]),
        ("uvsdt", [2, 1.3, -25, -1, 1, 15, 30]),
        ("uvsdt", [1, 1.3, -1, 0, 1e-6, 1, 2]),
        ("uvsdt", [24, 0.8, 10, 11, 12, 13, 14]),
        ("dpsdt", [1, 0.3, -20, -10, 0, 1, 15]),
        ("msdt", [3, 0.6, 1, -18, -1, 1, 2, 20]),
        ("2htm", [0.6, 0.3, 0.999, 0.7, 0.5, 0.2, 1e-9]),
    ],
)
def test_far_tails_of_ratings(model, point):
    check_precisely(model, Layout.roc(6), point)


def test_long_rating_scale():
    check_precisely("msdt0", Layout.roc(20), [2, 0.7, *np.linspace(-2, 4, 19)])


def test_conditions():
    classes, blocks = {"": ["strong", "weak"]}, {"face": ["face"], "word": ["word"]}
    one_set = get_model("uvsdt").restrict("same(c)")
    check_precisely("dpsdt", Layout.roc(2, "123", classes), [2, 1, 0.4, 0.2, -0.5, 0.5, 1.5])
    check_precisely("dpsdt", Layout.roc(4, "12", classes), [2, 1, 0.4, 0.2, -1, 0, 1, 0, 0.5, 2])
    check_precisely("uvsdt", Layout.roc(3, conditions=blocks), [2, 1, 1.4, 0.9, -1, 1, 0, 0.5])
    check_precisely(one_set, Layout.roc(2, "12", blocks), [2, 1, 1.4, 0.9, -1, 1])
    check_precisely(one_set, Layout.roc(3, "12", blocks), [2, 1, 1.4, 0.9, -1, 1, 0, 2])


def test_fixed_parameters_and_empty_trees():
    check_precisely(get_model("evsdt").restrict("mu = 1.5"), LEVELS, [-1, 0, 2])
    check_precisely(get_model("evsdt").restrict("mu = 1.5"), Layout.roc(4), [-1, 0, 2])
    check_precisely(get_model("2htm").restrict("Dn = 0.5"), LEVELS, [0.5, 0.2, 0.4, 0.9])
    check_precisely("uvsdt", LEVELS, [1, 1.3, -1, 0, 2], trials=[0, 20, 10, 10, 20, 5])


def test_written_out_cells():
    check_precisely(get_model("uvsdt").restrict("c1 >= c2"), LEVELS, [1, 1.3, 2, -12, 0.5])
    restricted = likelihood(get_model("dpsdt").restrict("c2 = 0.5"), Layout.roc(5))
    values = {"mu": 1.2, "R": 0.3, "c1": -0.4, "c3": 1.0, "c4": 2.5}
    check_precisely(restricted.model, restricted.layout, [values[name] for name in restricted.free])


def test_equal_criteria_carry_no_information_about_a_slope():
    values = {"mu": 1.0, "sigma": 1.2, "c1": 0.5, "c2": 0.5, "c3": 0.5}
    assert log_det_information(likelihood(get_model("uvsdt"), LEVELS), values, [10] * 6) < -60


@pytest.mark.parametrize("name", ["evsdt", "dpsdt", "msdt"])
def test_criteria_that_rounding_makes_equal_leave_the_determinant_bounded(name):
    """det I grows as 1 / gap, and no gap counts as less than a rounding error."""
    applied, random = likelihood(get_model(name), Layout.roc(10)), np.random.default_rng(0)
    shared = {"mu": random.uniform(1, 2, 2000), "R": 0.3, "lam": 0.6, "mu_star": 0.3}

    def log_det(gap):
        gaps = np.random.default_rng(1).exponential(0.6, (9, 2000))
        gaps[1] = gap
        criteria = dict(zip(applied.criteria, gaps.cumsum(axis=0) - 3, strict=True))
        return log_det_information(applied, shared | criteria, [12, 12])

    assert (log_det(0) - log_det(1e-8)).max() < math.log(1e-8 / 1e-18)
