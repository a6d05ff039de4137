"""Predictive checks, and leaving out people, against sums that share no code with ours."""

import numpy as np
import pytest
from scipy import special, stats

import recmem_bayes as rb
from recmem_bayes.core.tree_files import tree_model

# Two coins that the model takes to have one bias.
COINS = tree_model("coins", ".model", "a\n1 - a\n\na\n1 - a\n")
TOSSES = 40


def tossed(first, second):
    heads = np.random.default_rng(2).binomial(TOSSES, np.column_stack([first, second]))
    return rb.Data.trees(COINS, np.stack([heads, TOSSES - heads], axis=-1).reshape(len(heads), -1))


@pytest.fixture(scope="module")
def posteriors():
    rng = np.random.default_rng(0)
    one, other = special.ndtr(rng.normal(0.3, 0.5, (2, 24)))
    cases = {
        "right": (one, one),
        "means": (one, one**1.5),
        "covariances": (one, other - other.mean() + one.mean()),
    }
    return {
        name: rb.sample(tossed(*np.clip(pair, 0, 1)), COINS, 500, hierarchical=True, jobs=1)
        for name, pair in cases.items()
    }


def test_each_check_catches_its_own_kind_of_misfit(posteriors):
    checks = {name: rb.predictive_check(posterior) for name, posterior in posteriors.items()}
    failed = {name: list(check.to_frame()["p_predictive"][:2] < 0.05) for name, check in checks.items()}
    assert (failed["right"], failed["means"][0], failed["covariances"]) == (
        [False, False],
        True,
        [False, True],
    )
    assert [check.passed for check in checks.values()] == [True, False, False]
    assert "more than chance" in checks["covariances"].verdict
    assert checks["means"].residuals()["z"].abs().min() > 2 > checks["right"].residuals()["z"].abs().max()


def test_the_discrepancies_are_klauers(posteriors):
    posterior = posteriors["means"]
    counts, found = posterior["observed_data"]["counts"].values.reshape(24, 4), []
    for a in posterior["posterior"]["a"].values.reshape(-1, 24):
        expected = TOSSES * np.column_stack([a, 1 - a, a, 1 - a])
        covariance = np.cov(expected.T) + np.kron(np.eye(2), [[1, -1], [-1, 1]]) * TOSSES * np.mean(
            a * (1 - a)
        )
        scales = np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
        t1 = stats.chisquare(counts.mean(axis=0), expected.mean(axis=0)).statistic
        found.append([t1, ((np.cov(counts.T) - covariance) ** 2 / scales).sum()])
    assert list(rb.predictive_check(posterior).to_frame()["observed"][:2]) == pytest.approx(
        np.mean(found, axis=0)
    )


def test_leaving_out_a_person_matches_quadrature(posteriors):
    heads = posteriors["right"]["observed_data"]["counts"].values[..., 0].sum(axis=1)
    mean, sd = np.meshgrid(np.linspace(-0.6, 1.2, 70), np.linspace(0.1, 1.4, 70))
    normal = np.linspace(-5, 5, 201)
    a = special.ndtr(mean[..., None] + sd[..., None] * normal)[..., None]
    each = np.einsum(
        "msnp,n->msp", a**heads * (1 - a) ** (2 * TOSSES - heads), special.softmax(-(normal**2) / 2)
    )
    joint = special.softmax(np.log(each).sum(axis=-1) - (mean**2 + sd**2) / 2)
    exact = -np.log(np.einsum("ms,msp->p", joint, 1 / each))
    result = rb.loo(posteriors["right"], "people", jobs=1)
    table = result.to_frame()
    assert (np.abs(table["elpd"] - exact) < 4 * table["mcse"]).all()
    assert table["mcse"].median() < 0.03
    assert result.summary()["se"][0] == pytest.approx(exact.std(ddof=1) * 24**0.5, rel=0.02)


def test_leaving_out_people_needs_a_population():
    with pytest.raises(rb.RecmemError, match="needs a population"):
        rb.loo(rb.sample(tossed([0.5], [0.5]), COINS, 50, jobs=1), "people")
