import dataclasses

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import recmem_bayes as rb
from recmem_bayes.bayes.hierarchy.density import HierarchyDensity
from recmem_bayes.bayes.hierarchy.group import describe_populations
from recmem_bayes.bayes.hierarchy.population import PARTIALS
from recmem_bayes.bayes.hierarchy.structure import hierarchy
from recmem_bayes.bayes.model.backend import without_c
from recmem_bayes.bayes.results.datatree import values_of
from recmem_bayes.core.design import Layout
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.core.predictions import probabilities
from tests.bayes.cases import CLASSES, DESIGN, DICE, LINE, assert_same

PEOPLE = 40


@pytest.fixture(scope="module")
def study():
    """Two classes of old items; patients' mu is lower by 0.6; age does nothing. Trial counts differ."""
    rng = np.random.default_rng(4)
    patient = np.arange(PEOPLE) % 2
    ability = rng.normal(0, 0.3, PEOPLE) - 0.6 * (patient - 0.5)
    values = {"mu[strong]": 2.2 + ability, "mu[weak]": 1.4 + ability, "c2": rng.normal(0.8, 0.2, PEOPLE)}
    values |= {"c1": values["c2"] - 0.7, "c3": values["c2"] + 0.6}
    cells = probabilities(likelihood(rb.get_model("evsdt"), CLASSES), values)
    counts = rng.multinomial(rng.integers(30, 120, (PEOPLE, 3)), cells)
    counts[0, 1] = 0
    traits = {
        "group": tuple(np.where(patient, "patient", "control")),
        "age": tuple(map(str, rng.integers(20, 70, PEOPLE))),
    }
    return rb.Data(CLASSES, counts, traits=traits), values


@pytest.fixture(scope="module")
def tree(study):
    return rb.sample(study[0], "evsdt", hierarchical=True, effects={"mu": ["group", "age"]}, jobs=1)


def test_it_finds_the_population_and_its_effects(tree):
    summary = rb.posterior_summary(tree, level=0.99)
    assert summary.converged
    table = summary.to_frame().query("id == '(group)'").set_index("parameter")
    age = next(name for name in table.index if name.startswith("effect[mu[weak]: age"))
    truths = {
        "mu_group[strong]": 2.2,
        "mu_group[weak]": 1.4,
        "c2_group": 0.8,
        "c3_group": 1.4,
        "effect[mu: strong - weak]": 0.8,
        "effect[mu[strong]: group patient - control]": -0.6,
        age: 0,
    }
    for name, truth in truths.items():
        assert table["lower"][name] < truth < table["upper"][name] < table["lower"][name] + 0.75
    assert table["median"]["correlation[mu[strong], mu[weak]]"] > 0.4


def test_people_are_shrunk_toward_their_group(study, tree):
    medians = np.median(values_of(tree)["mu[weak]"], axis=(0, 1))
    assert np.corrcoef(medians, study[1]["mu[weak]"])[0, 1] > 0.85
    assert abs(medians[0] - study[1]["mu[weak]"][0]) < 0.6  # from the other condition alone


def test_file_prior_and_loo(tree, tmp_path):
    rb.save_posterior(tree, tmp_path / "group.nc")
    opened = rb.load_posterior(tmp_path / "group.nc")
    assert_same(opened, tree)
    assert values_of(opened, "prior", "_group")["c1"].shape == (1, 1000)
    before = opened["prior"]["population_mean"].sel(coordinate="mu[weak]").values.ravel()
    assert stats.kstest(before, stats.norm(1, 1).cdf).statistic < 0.06
    (row,) = rb.loo(opened).summary().itertuples()
    assert row.pareto_k < 0.7
    assert PEOPLE < row.p_loo < 4 * PEOPLE


def some_group(layout):
    counts = np.random.default_rng(0).integers(0, 9, (6, *layout.cells.shape)) * layout.cells
    return rb.Data(layout, counts, traits={"arm": tuple("abcabc"), "dose": tuple("125389")})


@pytest.mark.parametrize(
    ("model", "layout", "effects"),
    [
        ("msdt", Layout.roc(4), {"c": "arm"}),
        (LINE, DESIGN.layout, {"tree": "dose"}),
        (DICE, DICE.trees[0], None),
    ],
)
def test_the_density_is_a_multivariate_normal_population(model, layout, effects):
    data, rng = some_group(layout), np.random.default_rng(1)
    structure = hierarchy(data, model, None, True, effects)
    size = structure.people.size
    with without_c():
        built = rb.pymc_model(data, model, hierarchical=True, correlated=True, effects=effects)
        point = {name: rng.normal(0, 0.5, value.shape) for name, value in built.initial_point().items()}
        outputs = built.replace_rvs_by_values(
            [built["coordinates"], built["population"], *built.free_RVs[:-1]]
        )
        evaluate = built.compile_fn([built.logp(), *outputs], inputs=built.value_vars)
        total, x, potential, *variables = evaluate(point)
        moved = [evaluate(point | {"scores": point["scores"] + step})[1] - x for step in np.eye(size)]
    moments = structure.people.moments(dict(zip(structure.distributions(), variables, strict=True)), np)
    factor = np.array([[row.get(at, 0) for at in range(size)] for row in moments.factor])
    np.testing.assert_allclose(np.diag(factor @ factor.T), 1)
    covariance = factor @ factor.T * np.outer(moments.sds, moments.sds)
    for row, columns in enumerate(structure.regression.traits):
        normal = stats.multivariate_normal(moments.centre(columns), covariance).logpdf(x[row])
        assert potential[row] == pytest.approx(normal + np.linalg.slogdet(np.array(moved)[:, row])[1])
    vector = np.concatenate([point[value.name] for value in built.value_vars], axis=None)
    assert HierarchyDensity(structure)(vector)[0] == pytest.approx(total)


def test_priors_of_correlations_and_group_medians():
    own = {"correlation": 1.5, "Ds_mean": pm.Normal.dist(0.5, 0.01)}
    group = hierarchy(some_group(DESIGN.layout), "2htm_ge", own, True, None)
    with without_c():
        priors = group.distributions()
        drawn = pm.draw(list(priors.values()), 2000, random_seed=1)
    values = {name: array.T[:, None] for name, array in zip(priors, drawn, strict=True)}
    found = describe_populations(group, values)
    assert len(values[PARTIALS]) == 10
    # Under LKJ(eta) in d dimensions, every correlation is Beta(eta − 1 + d/2) on (−1, 1).
    for pair in found["correlation"].values[0].T:
        assert stats.kstest(pair, stats.beta(3, 3, -1, 2).cdf).statistic < 0.045
    np.testing.assert_allclose(found["Ds_group"], stats.norm.cdf(values["Ds_mean"][0]))
    assert found["Ds_group"].std() < 0.01
    normals = np.random.default_rng(0).normal(size=(5, 100_000))
    for draw in range(5):
        moments = group.people.moments({name: array[:, 0, draw] for name, array in values.items()}, np)
        people = group.coordinates.values(np.array(moments.member([], normals)).T)["Dn"]
        assert (people < found["Dn_group"].values[0, draw]).mean() == pytest.approx(0.5, abs=0.025)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"effects": {"nu": "arm"}}, "no free parameter 'nu'"),
        ({"effects": {"mu": "sex"}}, "no group or trait called 'sex'"),
        ({"effects": {"mu": ["arm", "site"]}}, "confounded"),
        ({"effects": {"mu": "gaps"}}, "Person 2 has no value"),
        ({"effects": {"mu": "same"}}, "same value"),
        ({"effects": {"mu": "typo"}}, "this has '4O'"),
        ({"effects": "mu"}, "expected a dict"),
        ({"effects": {"mu": ["item"]}}, r"item= \(--item\) and sample with items=True"),
        ({"effects": "mu ~ arm + (1 | id)"}, "leave the terms with"),
        ({"effects": "mu ~ arm +* dose"}, "cannot read"),
        ({"effects": "mu ~ lag"}, "one row for each trial"),
        ({"effects": "mu ~ log(dose - 1)"}, "infinite or undefined"),
        ({"effects": "mu ~ condition"}, "same value"),
        ({"items": True}, "which item each trial showed"),
        ({"priors": {"mu_mean": pm.Flat.dist()}}, "proper priors"),
        ({"priors": {"mu": pm.Normal.dist()}}, "'mu' cannot be given a prior"),
        ({"priors": {"mu_sd": pm.Normal.dist()}}, "below zero"),
        ({"priors": {"correlation": 0}}, "must be a number"),
    ],
)
def test_refusals(keywords, message):
    data = some_group(DESIGN.layout)
    more = {
        "site": "xyyxyy",
        "gaps": ["1", "", "3", "4", "5", "6"],
        "same": "aaaaaa",
        "typo": [*"12356", "4O"],
    }
    data = dataclasses.replace(data, traits=data.traits | more)
    with pytest.raises(rb.RecmemError, match=message):
        rb.sample(data, "dpsdt", hierarchical=True, **keywords)


def test_one_person_is_no_population():
    with pytest.raises(rb.RecmemError, match="three people"):
        rb.sample(some_group(DESIGN.layout).take(0), "dpsdt", hierarchical=True)


def test_a_fixed_effect_is_the_same_for_everybody():
    model = DICE.restrict("d = FE")
    draws = rb.sample(some_group(DICE.trees[0]), model, 100, 2, hierarchical=True, jobs=1)["posterior"]
    assert draws["d"].std("id").max() < 1e-12 < draws["d"].std("draw").min()
    assert draws["a"].std("id").min() > 0
