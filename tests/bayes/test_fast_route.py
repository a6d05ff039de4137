"""Kernels are checked against PyTensor, and give way to it when they fail."""

import mpmath
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pymc.distributions.dist_math import check_parameters
from scipy import stats

import recmem_bayes as rb
from recmem_bayes.bayes.compile import function, instructions, sampler, unroll
from recmem_bayes.bayes.compile.kernel import Kernel
from recmem_bayes.bayes.model.priors import in_words
from recmem_bayes.core.tree_files import tree_model
from tests.bayes.cases import CASES

POINT, DATA = pt.tensor(shape=(1,)), pt.tensor(shape=(1,))


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("exp", np.linspace(-700, 700, 1001)),
        ("log", np.geomspace(1e-300, 1e300, 1000)),
        ("erfc", np.linspace(-6, 26, 1001)),
        ("expm1", np.linspace(-3, 3, 10)),
    ],
)
def test_functions_on_lanes(name, points):
    found = Kernel(POINT, DATA, [getattr(pt, name)(POINT)], lanes=8)(points, np.zeros(1))[:, 0]
    np.testing.assert_allclose(found, [float(getattr(mpmath, name)(x)) for x in points], rtol=1e-12)


def test_a_kernel_keeps_pymcs_checks_of_parameters():
    kernel = Kernel(POINT, DATA, [check_parameters(POINT[0] ** 2, POINT[0] > 0, msg="x > 0")])
    assert kernel(np.array([2.0, -2.0]), np.zeros(1))[:, 0].tolist() == [4, -np.inf]


@pytest.mark.parametrize("prior", [pm.Normal.dist(1, -1), pm.Gamma.dist(-2, 1), pm.Uniform.dist(2, 1)])
def test_an_invalid_prior_is_refused(prior):
    with pytest.raises(rb.RecmemError, match="no valid distribution"):
        rb.sample(CASES["typical"], "evsdt", priors={"mu": prior})


def test_priors_in_words():
    assert in_words(pm.Beta.dist(2, 5)) == "Beta(alpha = 2, beta = 5)"
    assert in_words(pm.Gamma.dist(3, 2)) == "Gamma(alpha = 3, scale = 0.5)"
    assert in_words(pm.LogNormal.dist(0.22, 0.2)) == "LogNormal(mu = 0.22, sigma = 0.2)"


@pytest.mark.parametrize(("wrong", "cause"), [("sinh", "values are not PyMC's"), ("cosh", "gradient")])
def test_a_wrong_kernel_is_caught(monkeypatch, capsys, wrong, cause):
    monkeypatch.setitem(instructions._LIBRARY, wrong, "tanh")
    found = function.checked(POINT, DATA, [pt.sinh(POINT[0])], True, np.array([[0.7]]), np.zeros(1))
    np.testing.assert_allclose(found(np.ones(1), np.zeros(1))[0], [np.sinh(1), np.cosh(1)])
    assert cause in capsys.readouterr().err


def test_the_public_route_finds_the_same_posterior(monkeypatch, capsys):
    monkeypatch.setattr(unroll, "_MOVES", ())
    monkeypatch.setattr(sampler, "_compiled", None)
    coin = tree_model("coin", ".model", "a\n1 - a\n")
    draws = rb.sample(rb.Data.trees(coin, [7, 2]), coin, 500, 2, jobs=1)["posterior"]["a"].values.ravel()
    assert "slower one runs instead" in capsys.readouterr().err
    assert stats.kstest(draws, stats.beta(7.5, 2.5).cdf).statistic < 0.06


def test_the_gradient_of_an_element_that_is_taken_twice():
    point = pt.tensor(shape=(2,))
    total = (point[[0, 1, 0]] ** np.array([2, 3, 4])).sum()
    assert Kernel(point, DATA, [pt.grad(total, point)])(np.array([1.0, 2.0]), np.zeros(1)).tolist() == [
        [6, 12]
    ]
