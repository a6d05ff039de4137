"""Models of single trials, with items and covariates, on simulated experiments."""

import json

import arviz as az
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import recmem_bayes as rb
from recmem_bayes.bayes.hierarchy.density import HierarchyDensity
from recmem_bayes.bayes.hierarchy.structure import hierarchy
from recmem_bayes.bayes.model.backend import without_c
from recmem_bayes.bayes.results.pointwise import Pointwise
from recmem_bayes.cli.main import run
from tests.bayes.cases import UNOPTIMISED, assert_same, elpd_and_p


def experiment(people, items, cuts=(-0.7, 0, 0.7)):
    """Strengths drawn one by one. d′ is 0.8 higher in the young, and falls by 0.3 for each 30 of lag."""
    rng = np.random.default_rng(1)
    person, item = np.indices((people, items)).reshape(2, -1)
    old = rng.permuted(np.tile(np.arange(items) % 2, (people, 1)), axis=1).ravel()
    young, lag = person % 2, rng.integers(1, 104, len(item))
    baseline, memory = rng.normal(0, 0.4, items), rng.normal(0, 0.6, items)
    mu = 1.7 + rng.normal(0, 0.2, people)[person] + 0.8 * (young - 0.5) + memory[item] - (lag - 52) / 100
    strength = baseline[item] + old * mu + rng.normal(size=len(item)) - rng.normal(0.8, 0.2, people)[person]
    columns = {
        "id": person,
        "word": [f"w{at:02}" for at in item],
        "stimulus": np.where(old, "old", "new"),
        "rating": 1 + np.digitize(strength, cuts),
        "lag": np.where(old, lag.astype(str), ""),
        "group": np.where(young, "young", "older"),
        "voice": rng.choice(list("abc"), len(item)),
        "depth": np.where(old, rng.choice(["deep", "shallow"], len(item)), ""),
    }
    return pd.DataFrame(columns), memory


@pytest.fixture(scope="module")
def study():
    table, memory = experiment(40, 60)
    data = rb.read(table, item="word")
    return rb.sample(
        data, "evsdt", 250, hierarchical=True, items=True, effects="mu ~ group * lag", jobs=1
    ), memory


def test_it_recovers_items_and_effects(study):
    summary = rb.posterior_summary(study[0], 0.99)
    table = summary.to_frame().query("id == '(group)'").set_index("parameter")
    group, lag, interaction = table.index[:3]
    assert (group, lag[:16]) == ("effect[mu: group young - older]", "effect[mu: lag +")
    truths = {
        group: 0.8,
        lag: -0.3,
        interaction: 0,
        "item_sd[baseline]": 0.4,
        "item_sd[mu]": 0.6,
        "mu_group": 1.7,
    }
    for name, truth in truths.items():
        assert table["lower"][name] < truth < table["upper"][name] < table["lower"][name] + 0.75
    assert table["p_positive"][lag] < 0.01 < 0.99 < table["p_positive"][group]
    assert table["scale"]["coefficient[mu: group young - older]"] == "inverse softplus"
    items = summary.items().sort_values("item")
    assert np.corrcoef(items["memorability"], study[1])[0, 1] > 0.75
    assert ((items["mu_lower"] < study[1]) & (study[1] < items["mu_upper"])).mean() > 0.93
    assert summary.check.passed
    assert summary.paper_table()["parameter"][0] == "mu: group young - older"


def test_a_trials_probability_is_that_of_its_person_item_and_lag(study):
    draw, pointwise = study[0]["posterior"].isel(chain=1, draw=7).sel(id="3"), Pointwise(study[0])
    table = experiment(40, 60)[0]
    lag = pd.to_numeric(table["lag"], errors="coerce")
    own = table.assign(lag=(lag - lag.mean()) / lag.std()).query("id == 3")
    own = own.sort_values(["stimulus", "rating"], ascending=[False, True], kind="stable")
    baseline, memory = draw["item_effect"].sel(item=list(own["word"])).values.T
    means = baseline + np.nan_to_num(draw["mu"].item() + memory + draw["slope"].item() * own["lag"])
    edges = np.r_[-np.inf, draw["c"].values, np.inf]
    chances = stats.norm.cdf(edges[own["rating"]] - means) - stats.norm.cdf(edges[own["rating"] - 1] - means)
    np.testing.assert_allclose(pointwise.observations(3).logs[1, 7], np.log(chances))


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_file_and_loo(study, tmp_path):
    some = study[0].sel(id=["5", "2"])
    rb.save_posterior(some, tmp_path / "items.nc")
    assert_same(opened := rb.load_posterior(tmp_path / "items.nc"), some)
    ours = rb.loo(opened, jobs=1).to_frame()["elpd"]
    assert list(ours) == pytest.approx(list(rb.loo(study[0], jobs=1).to_frame()["elpd"][[5, 2]]))
    theirs = az.loo(opened)
    assert elpd_and_p(theirs)[0] == pytest.approx(ours.sum(), abs=0.05)


@pytest.mark.parametrize(
    ("model", "cuts", "effects", "item_effects"),
    [
        ("dpsdt", (-0.7, 0, 0.7), ["R ~ condition * log(lag)", "c ~ voice"], ("baseline", "mu", "R")),
        ("2htm_ge", (-0.5, 0.5), None, ("baseline", "Ds", "Dn")),
        ("uvsdt", (-0.5, 0.5), "sigma ~ lag", ("baseline", "mu")),
    ],
)
def test_the_fast_density_is_the_pymc_models(model, cuts, effects, item_effects, capsys):
    data = rb.read(experiment(4, 14, cuts)[0], item="word", condition="depth" if model == "dpsdt" else None)
    structure = hierarchy(data, model, effects=effects, items=True)
    assert structure.items.labels == item_effects
    density, rng = HierarchyDensity(structure), np.random.default_rng(0)
    with without_c():
        built = rb.pymc_model(data, model, hierarchical=True, effects=effects, items=True)
        point = {name: rng.normal(0, 0.3, value.shape) for name, value in built.initial_point().items()}
        expected = built.compile_logp(mode=UNOPTIMISED)(point)
    x = np.concatenate([point[value.name] for value in built.value_vars], axis=None)
    (value, gradient), step = density(x), 1e-6 * rng.normal(size=len(x))
    assert value == pytest.approx(expected, abs=1e-7)
    assert gradient @ step == pytest.approx((density(x + step)[0] - density(x - step)[0]) / 2, rel=1e-4)
    assert "slower" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"effects": "c ~ lag"}, "trials on which c acts have no value of 'lag'"),
        ({"effects": "mu ~ word"}, "names the items"),
        ({"effects": "mu ~ lag + I(2 * lag)"}, "confounded"),
        ({"effects": "c_gap ~ voice"}, "shift the criteria together"),
        ({"items": ["nu"]}, "no free parameter 'nu'"),
    ],
)
def test_refusals(keywords, message):
    with pytest.raises(rb.RecmemError, match=message):
        rb.sample(rb.read(experiment(4, 14)[0], item="word"), "evsdt", hierarchical=True, **keywords)


def test_one_command_compares_hierarchies_and_keeps_their_draws(tmp_path, capsys):
    experiment(6, 40, (-0.5, 0.5))[0].to_csv(tmp_path / "trials.csv", index=False)
    options = "--models evsdt,1htm --hierarchical --item word --draws 100 --leave-out people --json --jobs 1"
    assert (
        run(["sample", str(tmp_path / "trials.csv"), *options.split(), "--out", str(tmp_path / "fit.nc")])
        == 0
    )
    printed = capsys.readouterr()
    assert "The items (word) are added up" in printed.err
    saved = [rb.load_posterior(tmp_path / f"fit_{name}.nc") for name in ("evsdt", "1htm")]
    again = rb.loo(saved, "people").to_frame()["elpd"]
    assert [row["elpd"] for row in json.loads(printed.out)] == pytest.approx(list(again))


def words_of_all_frequencies():
    """Frequent words seem older, whether they are or not, and are remembered no better."""
    table = experiment(16, 60)[0]
    frequency = table.word.str[1:].astype(int) / 17 - 1.75
    strength = (
        0.5 * frequency + 1.3 * (table.stimulus == "old") + np.random.default_rng(2).normal(size=len(table))
    )
    return table.assign(frequency=frequency, rating=1 + np.digitize(strength, [-0.5, 0.1, 0.7, 1.2, 1.8]))


def test_a_covariate_that_makes_every_word_seem_older_is_no_effect_on_memory(capsys):
    data = rb.read(words_of_all_frequencies(), ignore="frequency")
    tree = rb.sample(data, "evsdt", 250, 2, hierarchical=True, effects="mu ~ frequency", jobs=1)
    on_memory, on_bias = rb.posterior_summary(tree, 0.99).to_frame().iloc[:2].itertuples()
    assert on_memory.lower < 0 < on_memory.upper < 0.3
    assert on_bias.lower < -0.5 < on_bias.upper
    said = capsys.readouterr().err
    assert 'Added "c ~ frequency"' in said
    assert "Each word has one value of frequency" in said


@pytest.mark.parametrize(
    ("effects", "of_lures", "formulas"),
    [
        ("mu ~ lag", "", ["mu ~ lag"]),
        ("mu ~ lag", "0", ["mu ~ lag"]),
        (
            "mu ~ group * frequency",
            "",
            ["mu ~ group + frequency + group:frequency", "c ~ frequency + group:frequency"],
        ),
        (["mu ~ frequency", "c ~ frequency"], "", ["mu ~ frequency", "c ~ frequency"]),
    ],
)
def test_only_a_covariate_that_varies_among_lures_gets_a_term_on_the_bias(effects, of_lures, formulas):
    data = rb.read(words_of_all_frequencies().replace({"lag": {"": of_lures}}), ignore="frequency")
    assert list(hierarchy(data, "evsdt", effects=effects).regression.formulas()) == formulas


@pytest.mark.parametrize(("model", "memory", "bias"), [("2htm_rating", "Ds", "g"), ("meta_d", "mu", "c")])
def test_the_term_on_the_bias_is_on_whatever_moves_hits_and_false_alarms_together(model, memory, bias):
    data = rb.read(words_of_all_frequencies(), ignore="frequency")
    formulas = hierarchy(data, model, effects=f"{memory} ~ frequency").regression.formulas()
    assert list(formulas) == [f"{memory} ~ frequency", f"{bias} ~ frequency"]


def test_a_scale_says_what_it_is_taken_of():
    people = hierarchy(rb.read(experiment(4, 60)[0]), "meta_d").people
    scales = dict(zip(people.labels, people.scales, strict=True))
    assert scales["m_ratio"] == "probit of its place from 0 to 3"
    assert scales["c3"] == "model's own"
    assert scales["c2"].endswith("of its distance below c3")


def test_a_formula_may_call_the_conditions_by_their_column():
    data = rb.read(experiment(4, 60)[0], condition="depth")
    labels = [
        [each.label for each in hierarchy(data, "evsdt", effects=f"mu ~ {name}").regression.comparisons()]
        for name in ("depth", "condition")
    ]
    assert labels[0] == labels[1]
