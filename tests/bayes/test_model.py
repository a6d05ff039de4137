"""The PyMC model as PyMC itself evaluates it, and the kernels against that."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import recmem_bayes as rb
from recmem_bayes.bayes.compile.density import density
from recmem_bayes.bayes.compile.kernel import Kernel
from recmem_bayes.bayes.model.backend import TENSORS, without_c
from recmem_bayes.bayes.model.priors import apply_priors
from recmem_bayes.core.design import Layout
from recmem_bayes.core.fisher import log_det_information
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.core.predictions import probabilities
from tests.bayes.cases import BLOCKS, BOTH, CASES, CLASSES, DESIGN, DICE, LINE, ODDS, UNOPTIMISED, person


@pytest.fixture(autouse=True)
def _interpreted():
    with without_c():
        yield


def some_data(layout, people=1):
    return rb.Data(
        layout, np.random.default_rng(1).integers(0, 9, (people, *layout.cells.shape)) * layout.cells
    )


@pytest.mark.parametrize(
    ("model", "layout"),
    [
        *((name, DESIGN.layout) for name in ("1htm", "2htm_ge", "uvsdt", "msdt")),
        *((model, Layout.roc(5)) for model in ("2htm", "dpsdt", LINE, ODDS)),
        (rb.get_model("dpsdt").restrict("same(mu)", "R[weak] = 0"), CLASSES),
        (rb.get_model("uvsdt").restrict("same(c)"), BLOCKS),
        (rb.get_model("evsdt").restrict("c2 = 0.5"), Layout.roc(4)),
        (DICE, DICE.trees[0]),
    ],
)
def test_potential_likelihood_and_kernel(model, layout):
    data, own = some_data(layout), likelihood(rb.get_model(model), layout)
    built, compiled = rb.pymc_model(data, model), density(own)
    assert type(built) is pm.Model
    potential = built.replace_rvs_by_values([built["jeffreys"]])[0]
    evaluate = built.compile_fn([potential, built.observedlogp, built.logp()], mode=UNOPTIMISED)
    (name,) = built.initial_point()
    assert np.isfinite(evaluate(built.initial_point())[2])
    for x in np.random.default_rng(0).normal(size=(3, len(own.free))):
        potential, loglik, total = evaluate({name: x})
        values = compiled.coordinates.values(x + compiled.coordinates.start)
        assert potential == pytest.approx(0.5 * log_det_information(own, values, data.trials[0]), abs=1e-7)
        seen = data.counts[0] > 0
        assert loglik == pytest.approx(data.counts[0][seen] @ np.log(probabilities(own, values)[seen]))
        kernel = compiled.for_sampler()
        value, *gradient = kernel(x, data.counts)[0]
        assert value == pytest.approx(total)
        up, down = (kernel(x + step * np.eye(len(x)), data.counts)[:, 0] for step in (1e-5, -1e-5))
        np.testing.assert_allclose((up - down) / 2e-5, gradient, rtol=1e-4, atol=1e-3)


def test_log_phi_far_out():
    z, unused = pt.tensor(shape=(1,)), pt.tensor(shape=(1,))
    kernel = Kernel(z, unused, [TENSORS.log_phi(z), pt.grad(TENSORS.log_phi(z).sum(), z)])
    points = np.array([-300, -36.001, -35.999, -8, 0, 8, 50])
    value, slope = kernel(points, np.zeros(1)).T
    np.testing.assert_allclose(value, stats.norm.logcdf(points), rtol=0, atol=1e-8)
    np.testing.assert_allclose(slope, np.exp(stats.norm.logpdf(points) - value), rtol=1e-7)


@pytest.mark.parametrize("layout", [DESIGN.layout, CLASSES])
def test_several_people_are_independent(layout):
    data = some_data(layout, 3)
    built = rb.pymc_model(data, "uvsdt")
    x = np.random.default_rng(0).normal(size=built.initial_point()["coordinates"].shape)
    alone = [
        rb.pymc_model(data.take(row), "uvsdt").compile_logp(mode=UNOPTIMISED)({"coordinates": x[row]})
        for row in range(3)
    ]
    assert built.compile_logp(mode=UNOPTIMISED)({"coordinates": x}) == pytest.approx(sum(alone))
    assert built.named_vars_to_dims["c"][0] == "id"


@pytest.mark.filterwarnings("ignore:The effect of Potentials")  # a prior has none on predictions
def test_plain_pymc_samples_and_predicts():
    with rb.pymc_model(CASES["typical"], "1htm") as built:
        pm.Deterministic("odds", built["D"] / (1 - built["D"]))
        quiet = {"random_seed": 1, "progressbar": False}
        trace = pm.sample(20, tune=30, chains=1, step=pm.NUTS(), compute_convergence_checks=False, **quiet)
        predicted = pm.sample_posterior_predictive(trace, **quiet)["posterior_predictive"]["counts"]
    assert 0.3 < trace["posterior"]["D"].median() < 0.75
    assert (predicted.sum("category") == 20).all()


@pytest.mark.filterwarnings("ignore")
def test_calls_that_would_drop_the_potential_fail_aloud():
    with rb.pymc_model(CASES["typical"], "1htm") as built:
        for call in (lambda: pm.draw(built["D"]), lambda: pm.sample_prior_predictive(5)):
            with pytest.raises(NotImplementedError):
                call()


@pytest.mark.parametrize(
    "prior",
    [
        pm.Gamma.dist(3, 2),
        pm.LogNormal.dist(0, 0.5),
        pm.HalfCauchy.dist(1),
        pm.StudentT.dist(4, mu=1),
        pm.TruncatedNormal.dist(1, 0.5, lower=0.5, upper=2),
        pm.Uniform.dist(0.5, 2),
        pm.Exponential.dist(1),
        pm.Beta.dist(2, 3),
        pm.Weibull.dist(2, 1),
    ],
)
def test_kernels_of_own_priors(prior):
    built = rb.pymc_model(CASES["typical"], "evsdt", priors={"mu": prior})
    kernel = density(*apply_priors("evsdt", DESIGN.layout, {"mu": prior})).for_sampler()
    x = {"coordinates": np.array([0.3, -0.2, 0.1, 0.5])}
    expected = [
        built.compile_logp(mode=UNOPTIMISED)(x),
        *built.compile_fn(pt.grad(built.logp(), built.value_vars[0]), mode=UNOPTIMISED)(x),
    ]
    np.testing.assert_allclose(kernel(x["coordinates"], CASES["typical"].counts)[0], expected)


@pytest.mark.parametrize(
    ("data", "model", "priors", "message"),
    [
        ("study.csv", "dpsdt", None, "Expected Data"),
        (person([9], [2]), "dpsdt", None, "it has 3 parameters"),
        (person([9, 12], [2, 5]), "msdt", None, "cannot identify"),
        (BOTH, rb.get_model("2htm").restrict("g1 = 0"), None, "rules out the response 'old' to new 1"),
        (BOTH, "dpsdt", {"r": pm.Beta.dist(1, 1)}, "'r' cannot be given a prior"),
        (BOTH, "dpsdt", {"c1": pm.Normal.dist()}, "'c1' cannot be given a prior"),
        (BOTH, "dpsdt", {"R": stats.beta(1, 1)}, r"made with `\.dist`"),
        (BOTH, "dpsdt", {"R": pm.Poisson.dist(1)}, "continuous"),
        (BOTH, "dpsdt", {"R": pm.Beta.dist(pm.Exponential.dist(1), 1)}, "must be numbers"),
        (BOTH, "dpsdt", {"R": pm.Uniform.dist(2, 3)}, "no room"),
    ],
)
def test_refusals(data, model, priors, message):
    with pytest.raises(rb.RecmemError, match=message):
        rb.pymc_model(data, model, priors=priors)
