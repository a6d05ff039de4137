"""Tasks beyond old/new: published and independently computed fits, and the processes themselves,
simulated."""

import itertools
import math

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import recmem_bayes as rb
from recmem_bayes.core.catalog import default_models
from recmem_bayes.core.fisher import log_det_information, log_probabilities
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.core.parameters import usual_values
from recmem_bayes.core.predictions import probabilities
from tests.known import DUNN, reference
from tests.respelled import respelled

# Pooled counts of Kellen, Klauer and Singmann (2012); Seale-Carlisle et al. (2019); Rotello et al. (2005);
# Lange and Berry; Arnold et al. (2013); Palmer et al. (2013); Lee and Stark (2022).
RANKS = rb.Data.ranking([1801, 488, 407, 304])
LINEUPS = rb.Data.lineups(
    6,
    {"suspect": [81, 122, 74], "filler": [21, 15, 6], "reject": 128},
    {"filler": [78, 34, 14], "reject": 317},
)
JUDGMENTS = rb.Data.remember_know(
    old={"new": [290], "know": [122, 106, 101, 92, 59], "remember": [26, 38, 61, 109, 433]},
    new={"new": [745], "know": [199, 124, 84, 45, 13], "remember": [46, 29, 47, 51, 55]},
)
SOURCE_RATINGS = rb.Data.source_ratings([149, 419, 491, 414, 567, 925], [883, 498, 545, 391, 471, 193])
SOURCES = rb.Data.source([168, 67, 149], [90, 124, 170], [154, 104, 510])
DELAYS = rb.Data.conditions(
    {
        delay: rb.Data.lineups(
            8, *(dict(zip(("suspect", "filler", "reject"), row, strict=True)) for row in rows)
        )
        for delay, rows in {
            "short": ([144, 48, 49], [10, 81, 140]),
            "long": ([109, 50, 56], [14, 82, 125]),
        }.items()
    }
)
SIMILAR = rb.Data.similarity(
    [992, 83, 210],
    [95, 920, 257],
    {"1": [148, 28, 85], "2": [131, 20, 105], "3": [96, 41, 113], "4": [77, 35, 143], "5": [61, 43, 136]},
)
TRIALS = 4_000_000  # a share's standard error is at most 0.00025


@pytest.mark.parametrize(
    ("data", "model", "g2", "df", "values"),
    [
        (RANKS, "evsdt", 148.2036, 2, {"mu": 1.0045}),
        (RANKS, "uvsdt", 13.0490, 1, {"mu": 1.2606, "sigma": 1.5241}),
        (RANKS, "dpsdt", 0.3103, 1, {"mu": 0.3598, "R": 0.3846}),
        (RANKS, "gumbel_sdt", 15.2601, 2, {"mu": 1.1564}),
        (LINEUPS, "evsdt", 18.2742, 5, {"mu": 1.9735, "c1": 1.6376, "c2": 2.1270, "c3": 2.8425}),
        (LINEUPS, "uvsdt", 8.8515, 4, {"mu": 1.9698, "sigma": 0.7513, "c1": 1.6604, "c3": 2.6813}),
        (LINEUPS, "correlated", 9.7943, 4, {"mu": 1.8242, "b": 0.5849}),
        (DELAYS, "lineup_2ht: same(b, dA)", 1.2016, 2, {"dP[short]": 0.5697, "dP[long]": 0.4714}),
        (JUDGMENTS, "cdp", 12.1515, 11, {"mu_f": 0.7774, "mu_r": 0.8107, "sigma_r": 1.4800, "r": 0.9212}),
        (SOURCE_RATINGS, "dpsdt_source", 0.7283, 2, {"mu": 0.2122, "Ro": 0.2176, "Rn": 0.2219}),
        (SOURCE_RATINGS, "dpsdt_source_eq", 0.7939, 3, {}),
        (SOURCES, "2htsm", 2.3664, 2, {"D": 0.2487, "d": 0.6920, "b": 0.4471, "g": 0.5965}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_fits_match_other_programs(data, model, g2, df, values):
    row = rb.fit(data, model).to_frame().iloc[0]
    assert (row.g2, row.df) == pytest.approx((g2, df), abs=1e-4)
    assert row[list(values)].tolist() == pytest.approx(list(values.values()), abs=2e-4)


def test_the_similarity_task_matches_an_independent_fit():
    row = rb.fit(SIMILAR, "mst").to_frame().iloc[0]
    assert (row.g2, row.df) == pytest.approx((48.894, 5), abs=1e-3)
    assert (row.rho, row.psi) == pytest.approx((0.6860, 0.5974), abs=1e-4)


def test_each_persons_ranks_fit_at_least_as_well_as_in_mptinr(real_data):
    data = rb.read(real_data / "tasks" / "ranking_six_experiments.csv", keep="study=kks12")
    ours, theirs = rb.fit(data, "uvsdt").to_frame(), reference("ranking_mptinr_kks12")
    assert (ours.g2 < theirs.G2 + 1e-4).all()
    assert (ours.mu - theirs.mu).abs().median() < 1e-3


def cells(model, design, **values):
    applied = likelihood(rb.get_model(model), design.layout)
    criteria = [name for name in applied.free if name not in values and name[-1].isdigit()]
    named = values | dict(zip(sorted(criteria), values.pop("criteria", ()), strict=True))
    return [row[real] for row, real in zip(probabilities(applied, named), design.layout.cells, strict=True)]


def shares(categories, count):
    return np.bincount(categories, minlength=count) / len(categories)


@pytest.mark.parametrize(
    ("mu", "sigma", "size"), [(1, 1, 8), (0.5, 1e-3, 5), (2, 8, 4), (30, 100, 8), (5, 0.3, 2)]
)
def test_ranks_are_accurate_however_unequal_the_variances(mu, sigma, size):
    def rank(i):
        def integrand(x):
            return stats.norm.pdf(x, mu, sigma) * stats.binom.pmf(i, size - 1, stats.norm.sf(x))

        edges = sorted({mu + sigma * z for z in range(-9, 10, 3)} | set(range(-9, 10, 3)))
        return sum(integrate.fixed_quad(integrand, a, b, n=80)[0] for a, b in itertools.pairwise(edges))

    (ours,) = cells("uvsdt", rb.Design.ranking(size, 1), mu=mu, sigma=sigma)
    assert ours == pytest.approx([rank(i) for i in range(size)], abs=1e-7)


def test_ranks_of_threshold_models_and_of_other_spellings():
    four, pair = rb.Design.ranking(4, 1), rb.Design.ranking(2, 1)
    assert cells("1htm", four, D=0.4)[0] == pytest.approx([0.55, 0.15, 0.15, 0.15])
    # Two alternatives give the area under the ROC.
    assert cells("2htm", pair, Ds=0.4, Dn=0.3)[0][0] == pytest.approx(1 - 0.6 * 0.7 / 2)
    assert cells("low_threshold", pair, qs=0.8, qn=0.3)[0][0] == pytest.approx(0.75)
    assert cells("gumbel_sdt", pair, mu=1.2)[0][0] == pytest.approx(special.expit(1.2), abs=1e-7)
    for name in ("evsdt", "2htm", "dpsdt"):
        assert rb.fit(RANKS, respelled(name)).g2 == pytest.approx(rb.fit(RANKS, name).g2, abs=1e-3)


def test_partial_ranks_add_up_and_finding_the_new_item_is_the_mirror_image():
    full = cells("dpsdt", rb.Design.ranking(5, 1), mu=0.7, R=0.3)[0]
    second = cells("dpsdt", rb.Design.ranking(5, 1, ranks=2), mu=0.7, R=0.3)[0]
    assert second == pytest.approx([*full[:2], full[2:].sum()])
    random = np.random.default_rng(0)
    old = random.normal(0.7, 1, (TRIALS, 2)) + 100 * (random.random((TRIALS, 2)) < 0.3)
    ranks = (old < random.normal(size=(TRIALS, 1))).sum(axis=1)
    assert cells("dpsdt", rb.Design.ranking(3, 1, find="new"), mu=0.7, R=0.3)[0] == pytest.approx(
        shares(ranks, 3), abs=1e-3
    )


@pytest.mark.parametrize("model", ["dpsdt_source", "gumbel_sdt"])
def test_two_alternatives_with_confidence_cut_the_difference(model):
    random, criteria = np.random.default_rng(1), [-1, 0.2, 1.5]
    if model == "gumbel_sdt":
        values, (old, new) = {"mu": 1}, -random.gumbel([[-1], [0]], size=(2, TRIALS))
    else:
        values, (old, new) = {"mu": 1, "Ro": 0.3, "Rn": 0.2}, random.normal([[1], [0]], size=(2, TRIALS))
        old, new = old + 100 * (random.random(TRIALS) < 0.3), new - 100 * (random.random(TRIALS) < 0.2)
    first, second = cells(model, rb.Design.paired(4, 1), criteria=criteria, **values)
    assert first == pytest.approx(shares(np.digitize(new - old, criteria), 4), abs=1e-3)
    assert second == pytest.approx(shares(np.digitize(old - new, criteria), 4), abs=1e-3)


@pytest.mark.parametrize(
    ("model", "size", "values", "criteria"),
    [
        ("uvsdt", 6, {"sigma": 1.4}, [1, 2.2]),
        ("uvsdt", 1, {"sigma": 1.4}, [0.3, 1.5]),
        ("dpsdt", 3, {"R": 0.3}, [1, 2.2]),
        ("unfair", 4, {"mu_lure": 0.6}, [1, 2.2]),
        ("correlated_uv", 4, {"sigma": 0.7, "b": 0.6}, [1, 2.2]),
        ("ensemble_uv", 6, {"sigma": 1.4}, [1.2, 1.9]),
        ("ensemble_uv", 2, {"sigma": 0.6}, [0.4, 1.1]),
        ("integration_uv", 5, {"sigma": 1.4}, [0.5, 3]),
    ],
)
def test_lineups_match_simulated_witnesses(model, size, values, criteria):
    random, b = np.random.default_rng(2), values.get("b", 0)
    ours = cells(
        model, rb.Design.lineups(size, 2, 1, 1, designated=True), mu=1.3, criteria=criteria, **values
    )
    for predicted, is_present in zip(ours, (True, False), strict=True):
        faces = random.standard_normal((size, TRIALS), np.float32) * math.sqrt(1 - b**2)
        if is_present:
            faces[0] = (
                1.3 + values.get("sigma", 1) * faces[0] + 100 * (random.random(TRIALS) < values.get("R", 0))
            )
        else:
            faces[0] += values.get("mu_lure", 0)
        faces += b * random.standard_normal(TRIALS, np.float32)
        best = faces.max(axis=0)
        decision = {"ensemble_uv": best - faces.mean(axis=0), "integration_uv": faces.sum(axis=0)}.get(
            model, best
        )
        confidence = np.digitize(decision, criteria)
        category = confidence + 2 * (size > 1) * (confidence > 0) * (faces[0] == best)
        assert predicted == pytest.approx(shares(category, len(predicted)), abs=1e-3)
        assert predicted.sum() == pytest.approx(1, abs=1e-7)


@pytest.mark.parametrize("position", [0, 3])
def test_a_sequential_witness_takes_the_first_face_that_passes(position):
    random, criteria = np.random.default_rng(3), [1, 1.8]
    design = rb.Design.lineups(4, 2, 1, 1, sequential=True, position=position)
    present, absent = cells("evsdt", design, mu=1.3, criteria=criteria)
    place = np.full(TRIALS, position - 1) if position else random.integers(4, size=TRIALS)
    faces = random.standard_normal((TRIALS, 4), np.float32) + 1.3 * (np.arange(4) == place[:, None])
    first = (faces > criteria[0]).argmax(axis=1)
    confidence = np.digitize(faces[np.arange(TRIALS), first], criteria)
    assert present == pytest.approx(shares(confidence + 2 * (confidence > 0) * (first == place), 5), abs=1e-3)
    assert absent[0] == pytest.approx(stats.norm.cdf(1) ** 4)
    assert absent.sum() == pytest.approx(1)


@pytest.mark.parametrize("model", ["uvsdt", "rk_dpsdt"])
def test_remember_know_matches_its_process(model):
    random, criteria = np.random.default_rng(4), [0, 0.6, 1.4]
    if model == "uvsdt":
        values, strength = {"sigma": 1.3, "r": 1.2, "r_sd": 0.5}, random.normal(1, 1.3, TRIALS)
        remember = strength > random.normal(1.2, 0.5, TRIALS)
    else:
        values, recollected = {"R": 0.3, "f": 0.1}, random.random(TRIALS) < 0.3
        strength, remember = (
            random.normal(1, 1, TRIALS) + 100 * recollected,
            recollected | (random.random(TRIALS) < 0.1),
        )
    old, _ = cells(
        model, rb.Design.remember_know(1, 1, new_ratings=2, old_ratings=2), mu=1, criteria=criteria, **values
    )
    rating = np.digitize(strength, criteria)
    assert old == pytest.approx(shares(rating + 2 * (rating > 1) * remember, 6), abs=1e-3)


def test_without_ratings_remember_is_a_second_criterion():
    data = rb.Data.remember_know(
        {"new": 20, "know": 30, "remember": 50}, {"new": 70, "know": 25, "remember": 5}
    )
    assert rb.fit(data, "evsdt").g2 == pytest.approx(
        rb.fit(rb.Data.ratings([20, 30, 50], [70, 25, 5]), "evsdt").g2
    )


def test_a_joint_fit_shares_its_memory_parameters():
    joint = rb.Data.joint(DUNN, rb.Data.forced_choice(700, 300, 3))
    ours = rb.fit(joint, "evsdt").to_frame().iloc[0]

    def loss(mu):
        correct = integrate.quad(lambda x: stats.norm.pdf(x - mu) * stats.norm.cdf(x) ** 2, -9, 12)[0]
        return (
            -rb.fit(DUNN, f"evsdt: mu = {mu}").loglik[0]
            - 700 * math.log(correct)
            - 300 * math.log(1 - correct)
        )

    best = optimize.minimize_scalar(loss, bracket=(1.2, 1.4), tol=1e-4)
    assert (ours.mu, ours.loglik, ours.df) == pytest.approx((best.x, -best.fun, 5), abs=1e-3)


def test_each_bin_of_lures_has_its_own_discrimination_and_no_more():
    design = rb.Design.similarity(10**9, 10**9, {"1": 10**9, "2": 10**9})
    values = {"rho": 0.7, "psi": 0.6, "delta[1]": 0.2, "delta[2]": 0.8, "g_old": 0.2, "g_similar": 0.5}
    data = rb.simulate("mst", design, values)
    assert data.counts[0, 2] / 10**9 == pytest.approx([0.62, 0.12, 0.26], abs=1e-4)
    assert rb.fit(data, "mst").parameters().iloc[0].to_dict() == pytest.approx(values, abs=1e-3)


TINY = [
    ("uvsdt", rb.Design.ranking(4, 7)),
    ("dpsdt", rb.Design.paired(3, 3)),
    ("evsdt", rb.Design.lineups(3, 2, 3, 3)),
    ("evsdt", rb.Design.lineups(3, 2, 3, 2, sequential=True, position=2)),
    ("ensemble", rb.Design.lineups(4, 2, 2, 2)),
    ("integration", rb.Design.lineups(4, 2, 3, 3)),
    ("correlated", rb.Design.lineups(3, 1, 3, 3)),
    ("unfair", rb.Design.lineups(4, 1, 4, 4, designated=True)),
    ("cdp", rb.Design.remember_know(2, 1, old_ratings=2)),
    ("lineup_2ht", rb.Design.lineups(4, 1, 4, 4, designated=True)),
    ("rk_dpsdt", rb.Design.remember_know(3, 3, old_ratings=2)),
    ("2htsm", rb.Design.source(2, 2, 3)),
    ("mst", rb.Design.similarity(2, 2, 3)),
    ("meta_d", rb.Design.ratings(4, 3, 3)),
    ("dpsdt", rb.Design.joint(rb.Design.ratings(3, 3, 3), rb.Design.ranking(3, 3, ranks=1))),
]


@pytest.mark.parametrize(
    ("model", "design"), TINY, ids=lambda value: getattr(getattr(value, "layout", ""), "task", value)
)
def test_nml_matches_a_sum_over_every_data_set(model, design):
    layout = design.layout
    trees = [
        [
            np.bincount(picks, minlength=layout.width)
            for picks in itertools.combinations_with_replacement(range(width), n)
        ]
        for width, n in zip(layout.cells.sum(axis=1), design.trials, strict=True)
    ]
    counts = np.array(list(itertools.product(*trees)))
    orders = special.gammaln(np.add(design.trials, 1)).sum() - special.gammaln(counts + 1).sum(axis=(1, 2))
    exact = special.logsumexp(rb.fit(rb.Data(layout, counts), model, jobs=1).loglik + orders)
    sampled = rb.nml(model, design, 0.02, method="mixture", jobs=1)
    assert sampled.value == pytest.approx(exact, abs=4 * sampled.se)


@pytest.mark.parametrize(
    ("model", "design"), TINY, ids=lambda value: getattr(getattr(value, "layout", ""), "task", value)
)
def test_the_jeffreys_determinant_is_that_of_the_cells(model, design):
    applied = likelihood(rb.get_model(model), design.layout)
    point = {name: values[0] for name, values in usual_values(applied.parameters, 1).items()}
    real, p = design.layout.cells, probabilities(applied, point)
    slopes = [
        (
            probabilities(applied, point | {name: value + 1e-5})
            - probabilities(applied, point | {name: value - 1e-5})
        )
        / 2e-5
        for name, value in point.items()
    ]
    rows = np.array(
        [(slope * np.sqrt(np.array(design.trials) / design.total)[:, None])[real] for slope in slopes]
    )
    expected = np.linalg.slogdet(rows / p[real] @ rows.T)[1]
    assert log_det_information(applied, point, design.trials) == pytest.approx(expected, abs=1e-5)
    assert np.exp(log_probabilities(applied, point)) == pytest.approx(p, abs=1e-8)


def test_each_task_has_default_models_and_says_what_it_cannot_identify():
    for _, design in TINY:
        assert default_models(design.layout)
    with pytest.raises(rb.RecmemError, match=r"do not determine mu, sigma"):
        rb.fit(rb.Data.paired([30, 20, 10, 5], [4, 11, 22, 33]), "uvsdt")
    with pytest.raises(rb.RecmemError, match="has 2 parameters, and the data have 1"):
        rb.fit(rb.Data.forced_choice(70, 30), "dpsdt")
    with pytest.raises(rb.RecmemError, match="without_confidence"):
        rb.fit(LINEUPS, "lineup_2ht")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: rb.Data.ranking([1] * 9), "from 2 to 8"),
        (lambda: rb.Data.ranking([1, 2, 3, 4], size=3), "4 counts"),
        (
            lambda: rb.Data.lineups(6, {"suspect": [1, 2], "reject": 3}, {"filler": [1, 2], "reject": 3}),
            "'filler'",
        ),
        (
            lambda: rb.Data.lineups(
                2, {"suspect": [1, 2], "filler": [1], "reject": 3}, {"filler": [1, 2], "reject": 3}
            ),
            "shape",
        ),
        (lambda: rb.Data.joint(DUNN, DUNN), "twice"),
    ],
)
def test_counts_that_do_not_fit_their_task_are_refused(build, message):
    with pytest.raises(rb.RecmemError, match=message):
        build()


def test_the_density_that_numpy_gives_for_integrals_is_the_compiled_one():
    from recmem_bayes.bayes.compile.density import ArrayDensity, density

    assert isinstance(density(likelihood(rb.get_model("evsdt"), LINEUPS.layout)), ArrayDensity)
    applied = likelihood(rb.get_model("evsdt"), rb.Design.ratings(3, 1, 1).layout)
    x, counts = np.random.default_rng(0).normal(size=(5, 3)), np.array([[2, 0, 7], [6, 3, 1]])
    assert ArrayDensity(applied).log_joint(x, counts) == pytest.approx(density(applied).log_joint(x, counts))
