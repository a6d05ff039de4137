import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import recmem_bayes as rb
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.engine.program import program
from recmem_bayes.studies.group.learning import learn
from recmem_bayes.studies.group.population import Moments, Population
from tests.known import BROEDER, DUNN, even

ROUGH = {"se": 0.05, "fia_se": 0.02}
RATINGS = rb.Design.ratings(6, signal=100, noise=100)
CRITERIA = np.array([-0.6, 0.1, 0.65, 1.15, 1.8])


def typical(model, people, seed=0, design=RATINGS, criteria=CRITERIA, **changes):
    random = np.random.default_rng(seed)
    values = {
        "evsdt": {"mu": random.uniform(0.7, 1.9, people)},
        "uvsdt": {"mu": random.uniform(0.8, 2.2, people), "sigma": random.uniform(1.1, 1.7, people)},
        "dpsdt": {"mu": random.uniform(0.4, 1.3, people), "R": random.uniform(0.12, 0.5, people)},
    }[model]
    values["c"] = criteria * random.uniform(0.7, 1.3, (people, 1)) + random.normal(0, 0.2, (people, 1))
    values |= {name: change(values) for name, change in changes.items()}
    return rb.simulate(model, design, values, seed=seed)


@pytest.fixture(scope="module")
def unequal_variances():
    return rb.compare(typical("uvsdt", 60), ["evsdt", "uvsdt", "dpsdt"], **ROUGH)


def test_the_generator_comes_first_where_summed_nml_names_another(unequal_variances):
    table = unequal_variances.group()
    assert list(table) == ["model", "delta", "delta_se", "ruled_out"]
    assert table.model.tolist() == ["uvsdt", "dpsdt", "evsdt"]
    assert table.ruled_out.tolist() == [False, True, True]
    assert unequal_variances.summary().model[0] == "dpsdt"
    conclusion = unequal_variances.conclusion()
    assert "Summed NML would pick dpsdt instead, because it charges every person" in conclusion
    assert conclusion.endswith("The data rule out dpsdt and evsdt, and leave only uvsdt standing.")


def test_the_error_of_a_gap_is_its_spread_over_samples_of_people():
    gaps = pd.concat(
        rb.compare(typical("uvsdt", 20, seed), ["evsdt", "uvsdt"], **ROUGH).group().iloc[[1]]
        for seed in range(16)
    )
    assert gaps.delta.std() == pytest.approx(gaps.delta_se.mean(), rel=0.4)


def test_a_comparison_prints_one_screen_and_its_tables_hide_nothing(unequal_variances):
    lines = repr(unequal_variances).splitlines()
    assert len(lines) < 16
    assert unequal_variances.conclusion().endswith(lines[-1])
    assert len(repr(unequal_variances.details()).splitlines()) > 240
    printed = repr(unequal_variances.summary().round(2))
    assert "..." not in printed
    assert all(name in printed for name in unequal_variances.summary())


def test_a_seed_gives_the_same_verdict_on_any_number_of_workers(unequal_variances):
    again = rb.compare(unequal_variances.data, unequal_variances.models, jobs=1, **ROUGH)
    assert again.group().equals(unequal_variances.group())
    assert again.verdict().misfit == unequal_variances.verdict().misfit


def test_a_model_that_adds_nothing_does_not_come_first():
    assert rb.compare(typical("evsdt", 40), ["dpsdt", "uvsdt", "evsdt"], **ROUGH).group().model[0] == "evsdt"


def test_base_rates_tell_continuous_from_threshold_models_but_not_from_each_other():
    data = typical("uvsdt", 80, design=BROEDER, criteria=np.linspace(1.4, -0.2, 5))
    result = rb.compare(data, ["2htm_eq", "uvsdt", "msdt0"], **ROUGH)
    assert result.summary().model[0] == "2htm_eq"
    assert result.group().set_index("model").ruled_out.to_dict() == {
        "uvsdt": False,
        "msdt0": False,
        "2htm_eq": True,
    }
    assert "These data cannot tell" in result.conclusion()


@pytest.mark.parametrize(("drop", "truth"), [(0.1, "only R differs"), (0.0, "nothing differs")])
def test_a_small_effect_in_everybody_is_found_and_none_is_made_up(drop, truth):
    design = rb.Design.ratings(6, signal={"a": 60, "b": 60}, noise=120)
    data = typical("dpsdt", 50, design=design, **{"R[b]": lambda values: values["R"] - drop})
    result = rb.compare(data, "dpsdt", differ=["R", "mu"], **ROUGH)
    table, last = result.group().set_index("model"), repr(result).splitlines()[-1]
    assert last.startswith("So R differs" if drop else "So these data do not show")
    assert table.index[0] == f"dpsdt: {truth}"
    assert table.ruled_out["dpsdt: nothing differs"] == (drop > 0)


def test_each_model_takes_those_of_the_named_parameters_that_it_has():
    design = rb.Design.ratings(6, signal={"a": 60, "b": 60}, noise=120)
    data = typical("dpsdt", 1, design=design)
    assert rb.compare(data, ["evsdt", "dpsdt"], differ=["R"], **ROUGH).models == [
        *("evsdt: nothing differs", "dpsdt: nothing differs", "dpsdt: only R differs")
    ]
    with pytest.raises(rb.RecmemError, match="None of these models has a parameter 'sigma'"):
        rb.compare(data, ["evsdt", "dpsdt"], differ=["R", "sigma"])


def test_each_value_of_a_trait_gets_its_own_verdict_and_trials_may_differ():
    longer = rb.Design.ratings(6, signal=110, noise=104)
    counts = np.concatenate(
        [typical("uvsdt", 40).counts, typical("dpsdt", 40, 1, longer).counts, DUNN.counts // 27]
    )
    data = rb.Data(RATINGS.layout, counts, traits={"lab": ("a",) * 40 + ("b",) * 40 + ("c",)})
    result = rb.compare(data, ["uvsdt", "dpsdt"], by="lab", **ROUGH)
    table = result.group("lab")
    assert table.groupby("lab").model.first()[["a", "b"]].tolist() == ["uvsdt", "dpsdt"]
    assert table.weight.notna().tolist() == [False] * 4 + [True] * 2
    assert result.conclusion("lab").splitlines()[1].startswith("lab b: dpsdt predicts these 40 people best")
    assert "The verdict for each lab" in repr(result)


def test_the_best_model_is_said_to_misfit_only_where_it_does(unequal_variances):
    wrong = rb.compare(unequal_variances.data, ["evsdt", "logistic_sdt"], **ROUGH)
    assert "but even the best" in wrong.conclusion()
    sparse = rb.compare(
        typical("evsdt", 400, design=rb.Design.ratings(6, signal=25, noise=25)), "evsdt", **ROUGH
    )
    row = sparse.summary().iloc[0]
    assert abs(row.g2 - row.df) > 3 * np.sqrt(2 * row.df)  # χ² is no guide here
    assert 0.01 < sparse.verdict().misfit.p < 0.99
    assert sparse.conclusion().startswith("evsdt is not rejected")


def test_one_person_gets_nml_weights_and_no_monte_carlo_error():
    result = rb.compare(DUNN, ["uvsdt", "msdt0", "dpsdt"], **ROUGH)
    table, scores = result.group().set_index("model"), result.to_frame().set_index("model").nml
    assert table.weight[scores.index].tolist() == pytest.approx(special.softmax(-scores.to_numpy()))
    assert table.delta_se.isna().all()
    assert table.index[table.ruled_out].tolist() == ["dpsdt"]
    assert "±" not in repr(result)
    few = rb.compare(
        typical("evsdt", 2, design=even(3, 20), criteria=np.array([1, 0.5, 0])), ["evsdt", "2htm_eq"], **ROUGH
    )
    assert "too few to learn a population" in few.conclusion()
    assert "inconclusive" in few.conclusion()


@pytest.fixture(scope="module")
def learned():
    data = typical("evsdt", 12, design=even(1, 30), criteria=np.array([0.6]))
    return data, learn(program(likelihood(rb.get_model("evsdt"), data.layout)), data.counts, 0)


def by_quadrature(model, counts, population):
    """Each person's log marginal likelihood, on a grid."""
    axes = [
        np.linspace(-7, 7, 141) * sd + mean
        for mean, sd in zip(population.mean, np.sqrt(population.covariance.diagonal()), strict=True)
    ]
    z = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, 2)
    weights = stats.multivariate_normal(population.mean, population.covariance).pdf(z)
    loglik = np.einsum("ptc,ztc->pz", counts, np.log(model.coordinates.cells(z)))
    return special.logsumexp(loglik, b=weights / weights.sum(), axis=1)


def test_marginal_likelihoods_are_those_of_quadrature(learned):
    data, model = learned
    assert model.log_marginal == pytest.approx(by_quadrature(model, data.counts, model.population), abs=0.01)


def test_held_out_scores_are_close_to_those_of_learning_without_the_person(learned):
    data, model = learned
    refits = [
        learn(model.coordinates.program, np.delete(data.counts, person, axis=0), 0) for person in range(12)
    ]
    exact = sum(by_quadrature(model, data.counts[[at]], each.population)[0] for at, each in enumerate(refits))
    assert model.log_marginal.sum() - exact > 2
    assert model.held_out.sum() == pytest.approx(exact, abs=0.25 * (model.log_marginal.sum() - exact))


@pytest.mark.parametrize("seed", range(3))
def test_scores_are_the_gradient_where_the_likelihood_is_normal(seed):
    random = np.random.default_rng(seed)
    population, noise, seen = (
        Population(3, random.normal(0, 0.5, 9)),
        np.diag([0.2, 1, 3]),
        random.normal(size=3),
    )

    def height(step):
        moved = population.moved(step)
        return stats.multivariate_normal(moved.mean, moved.covariance + noise).logpdf(seen)

    covariance = np.linalg.inv(population.precision + np.linalg.inv(noise))
    mean = covariance @ (population.precision @ population.mean + np.linalg.solve(noise, seen))
    slopes = [(height(step) - height(-step)) / 2e-6 for step in 1e-6 * np.eye(9)]
    assert population.scores(Moments(mean[None], covariance[None]))[0] == pytest.approx(slopes, abs=1e-6)


def test_frequencies_favour_no_model_that_generated_nobody(unequal_variances):
    table = unequal_variances.frequencies().set_index("model")
    assert table.index[0] == "uvsdt"
    assert table.protected_exceedance.dpsdt < 0.1
    assert unequal_variances.frequencies("nml").model[0] != "uvsdt"


def test_frequencies_cover_a_known_mixture_of_typical_people():
    counts = np.concatenate([typical("uvsdt", 140).counts, typical("dpsdt", 60, 1).counts])
    best = rb.compare(rb.Data(RATINGS.layout, counts), ["uvsdt", "dpsdt"], **ROUGH).frequencies().iloc[0]
    assert best.model == "uvsdt"
    assert 0.45 < best.low < 0.7 < best.high < 0.95


@pytest.mark.parametrize("spread", [0.3, 1.5])
def test_frequencies_are_those_of_the_exact_posterior(spread):
    random = np.random.default_rng(1)
    evidence = random.normal(0, spread, (30, 3)) + spread * np.array([0.3, 0.15, 0])
    shares = random.dirichlet(np.ones(3), 400_000)
    weights = np.exp(np.log(shares @ np.exp(evidence.T)).sum(axis=1))
    equal = np.exp(evidence).mean(axis=1).prod()
    table = rb.model_frequencies(pd.DataFrame(evidence)).set_index("model").sort_index()
    allowed = 4 * table.mcse.max() + 0.003
    assert allowed < 0.04
    assert table.frequency.tolist() == pytest.approx(weights @ shares / weights.sum(), abs=allowed)
    assert table.exceedance.tolist() == pytest.approx(
        np.bincount(shares.argmax(axis=1), weights) / weights.sum(), abs=allowed
    )
    assert table.omnibus_risk[0] == pytest.approx(equal / (equal + weights.mean()), abs=0.02)


def test_no_effect_on_memory_is_not_taken_for_no_effect_on_the_criteria():
    design, criteria = rb.Design.ratings(3, 60, 60), {"lenient": [-0.3, 0.6], "strict": [0.7, 1.6]}
    blocks = {
        name: rb.simulate("evsdt", design, {"mu": 1.4, "c": c}, size=12) for name, c in criteria.items()
    }
    data = rb.Data.conditions(blocks)
    said = rb.compare(data, "evsdt", differ=["mu"], se=0.1).conclusion()
    assert "The criteria were left free to differ" in said
    assert said.endswith("do not show that mu differs between the conditions.")
    with pytest.raises(rb.RecmemError, match=r"same\(c\)"):
        rb.compare(data, "evsdt", differ=["mu", "c"])
