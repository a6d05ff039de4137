import itertools
import math

import numpy as np
import pytest
from pytensor.compile import Mode
from scipy import special, stats

import recmem_bayes as rb
from recmem_bayes.bayes.compile.density import density
from recmem_bayes.core.design import Layout
from recmem_bayes.core.numeric import evaluate
from recmem_bayes.engine.families import families
from recmem_bayes.engine.identify import identified_program
from recmem_bayes.engine.montecarlo import Piece, Target, converge
from recmem_bayes.engine.samplers import Saturated
from recmem_bayes.studies.complexity import costs
from tests.known import BROEDER, design_of, even, reference
from tests.respelled import TEN, respelled


def rows(name, keep=lambda row: True):
    found = [row for row in reference(name).itertuples() if keep(row)]
    return pytest.mark.parametrize(
        "row", found, ids=[f"{r.model}-{r.levels}-{r.signal[:4].strip()}" for r in found]
    )


def agree(first, second, offset=0.0):
    return abs(first.value - second.value - offset) <= 4 * math.hypot(first.se, second.se)


@rows("fia")
def test_fia_matches_the_reference(row):
    penalty = rb.fia(row.model, design_of(row), se=0.003)
    assert penalty.se <= 0.003
    assert abs(penalty.functional - row.value) <= 4 * math.hypot(penalty.se, row.se)


def test_fia_of_one_level_is_half_the_unit_squares_volume():
    penalty = rb.fia("evsdt", even(1, 77))
    assert penalty.functional == pytest.approx(math.log(math.pi**2 / 4), abs=4 * penalty.se)


def test_the_papers_worked_example():
    """Dube et al.'s G² are 3.30 and 0.87: the UVSDT fits better, and the 2HTM wins."""
    design, g2 = even(5, 384), {"2htm": 3.30, "uvsdt": 0.87}
    assert [rb.fia(name, design).value for name in g2] == pytest.approx([21.39, 24.14], abs=0.009)
    for penalty in (rb.fia, rb.nml):
        assert min(g2, key=lambda name: g2[name] / 2 + penalty(name, design).value) == "2htm"


@rows("nml", lambda row: row.method == "enumerated" and (row.levels in (1, 2, 4) or row.model == "1htm"))
def test_exact_nml_matches_the_reference(row):
    penalty = rb.nml(row.model, design_of(row), method="exact")
    assert (penalty.value, penalty.se) == (pytest.approx(row.value, abs=4 * row.se), 0)


@rows("nml", lambda row: row.levels > 3 and row.signal[:3] not in ("50 ", "384"))
def test_sampled_nml_matches_the_reference(row):
    penalty = rb.nml(row.model, design_of(row), se=0.025, method="mixture")
    assert penalty.se <= 0.025
    assert abs(penalty.value - row.value) <= 4 * math.hypot(penalty.se, row.se)


@rows("nml", lambda row: row.signal in ("10 10 10", "5"))
def test_the_saturated_sampler_matches_the_reference(row):
    penalty = rb.nml(row.model, design_of(row), se=0.02, method="saturated")
    assert abs(penalty.value - row.value) <= 4 * math.hypot(penalty.se, row.se)


@pytest.mark.parametrize(("trials", "rate"), [(10, 0.42), (100, 0.13), (1000, 0.04)])
def test_the_saturated_constant_gives_the_papers_acceptance_rates(trials, rate):
    sampler = Saturated(identified_program("1htm", even(1, trials)), (trials, trials))
    assert math.exp(sampler.log_constant / 2) / (trials + 1) == pytest.approx(rate, abs=0.005)


@pytest.mark.parametrize("criterion", ["fia", "nml"])
def test_estimates_scatter_as_their_errors_say(criterion):
    runs = [
        rb.fia("dpsdt", even(2, 100), 0.01, seed)
        if criterion == "fia"
        else rb.nml("2htm", even(2, 10), 0.03, seed, "mixture")
        for seed in range(30)
    ]
    z = np.array(
        [((run.functional + 1.1253) if criterion == "fia" else (run.value - 5.0452)) / run.se for run in runs]
    )
    assert abs(z.mean()) < 4 / math.sqrt(len(z))
    assert 0.65 < z.std() < 1.45


@pytest.mark.parametrize("name", TEN)
def test_penalties_do_not_depend_on_how_a_model_is_spelled(name):
    for penalty, se in ((rb.fia, 0.005), (rb.nml, 0.025)):
        assert agree(penalty(respelled(name), BROEDER, se), penalty(name, BROEDER, se))


def test_one_seed_gives_one_answer_at_any_number_of_jobs(tmp_path, monkeypatch):
    def values(jobs, seed=3):
        monkeypatch.setenv("RECMEM_CACHE_DIR", str(tmp_path / f"{jobs}"))
        return [penalty("dpsdt", even(3, 30), 0.02, seed, jobs=jobs).value for penalty in (rb.fia, rb.nml)]

    assert values(1) == values(3) == values(3)
    assert not set(values(1)) & set(values(1, seed=4))


def test_a_heavy_tail_is_not_trusted():
    def piece(index):
        return Piece.of(np.random.default_rng(index).exponential(1.2, 500))

    assert converge(piece, 24, Target(1.0, 200_000), 1, "NML").heavy_tailed


@pytest.mark.parametrize(
    ("design", "options", "message"),
    [
        (even(13, 10), {}, "limited to 12 bias levels"),
        (rb.Design.ratings(21, 50, 50), {}, "limited to 20 rating categories"),
        (even(3, 2_000_000), {}, "limited to 1,000,000 trials"),
        (even(5, 1000), {"method": "exact"}, "patterns of counts"),
        (even(3, 50), {"se": 1e-5}, "Allow a larger se"),
        (even(3, 50), {"se": 0}, "se must be"),
        (even(3, 50), {"method": "exakt"}, "Did you mean 'exact'"),
        (even(1, 50), {}, "cannot identify"),
    ],
)
def test_requests_past_the_limits_are_refused(design, options, message):
    with pytest.raises(rb.RecmemError, match=message):
        rb.nml("uvsdt", design, **options)


@pytest.mark.parametrize("design", [even(12, 100_000), rb.Design.ratings(20, 70_000, 30_000)])
def test_at_the_largest_designs_nml_has_met_fia(design):
    assert rb.nml("evsdt", design, 0.02).value == pytest.approx(
        rb.fia("evsdt", design, 0.005).value + 0.05, abs=0.1
    )


def test_near_designs_share_draws_within_the_stated_error():
    designs = [
        rb.Design.binary(signal, noise)
        for signal, noise in (([11, 12], [11, 10]), ([9, 10], [10, 9]), ([11, 10], [11, 10]))
    ]
    assert len(families(design.trials for design in [*designs, even(2, 30)])) == 2
    model = rb.get_model("2htm_eq")
    for design, table in costs([model], designs, 0.01, 0.002, 0, 1, "mixture").items():
        (cost,) = table.values()
        assert (cost.nml.se <= 0.01, cost.fia.se <= 0.002) == (True, True)
        assert agree(cost.nml, rb.nml(model, design, method="exact"))
        assert agree(cost.fia, rb.fia(model, design))


def test_a_model_with_several_peaks_loses_no_data_sets():
    """A tenth of this model's data sets have a minor peak where the search starts."""
    design = rb.Design.ratings(6, 60, 60)
    mixture, saturated = (
        rb.nml("2htm_rating", design, 0.012, method=way) for way in ("mixture", "saturated")
    )
    assert mixture.value == pytest.approx(saturated.value, abs=3 * math.hypot(mixture.se, saturated.se))


@pytest.mark.parametrize("name", ["uvsdt", "msdt0"])
def test_classes_that_share_criteria_have_no_runaway_weights(name):
    design = rb.Design.ratings(4, {"a": 15, "b": 15}, 15)
    first, second = (rb.fia(name, design, 0.02, seed) for seed in (0, 1))
    assert agree(first, second)
    assert max(first.pareto_k, second.pareto_k) < 0.65
    assert agree(rb.nml(name, design, 0.03), rb.nml(name, design, 0.02, method="saturated"))


def test_conditions_match_enumeration():
    design = rb.Design.ratings(3, {"strong": 3, "weak": 2}, 4)
    for model in rb.hypotheses("dpsdt", design):
        assert agree(rb.nml(model, design, 0.02, method="mixture"), rb.nml(model, design, method="exact"))


def test_independent_blocks_add_up():
    both = rb.Design(Layout.roc(4, conditions={"face": ["face"], "word": ["word"]}), (20, 20, 40, 30))
    parts = [rb.nml("evsdt", rb.Design.ratings(4, *trials), 0.01) for trials in ((20, 20), (40, 30))]
    whole = rb.nml("evsdt", both, 0.015)
    assert whole.value == pytest.approx(
        sum(part.value for part in parts), abs=4 * math.hypot(whole.se, *(p.se for p in parts))
    )


def test_a_symmetric_order_restriction_lowers_fia_by_ln_2():
    design, model = rb.Design.ratings(6, {"a": 50, "b": 50}, 100), rb.get_model("dpsdt: same(mu)")
    assert agree(
        rb.fia(model, design, 0.003), rb.fia(model.restrict("R[a] >= R[b]"), design, 0.003), math.log(2)
    )


def test_a_tree_models_nml_matches_a_sum_by_hand(tmp_path):
    """With independent binary choices, the best fit of every pattern is known in closed form."""
    path = tmp_path / "pairs.model"
    path.write_text("a * b\na * (1 - b)\n(1 - a) * b\n(1 - a) * (1 - b)\n")
    model, trials, total = rb.get_model(path), 12, 0.0
    for counts in itertools.product(range(trials + 1), repeat=3):
        if (last := trials - sum(counts)) >= 0:
            a, b = (counts[0] + counts[1]) / trials, (counts[0] + counts[2]) / trials
            total += stats.multinomial.pmf([*counts, last], trials, np.outer([a, 1 - a], [b, 1 - b]).ravel())
    design = rb.Design(model.trees[0], (trials,))
    assert rb.nml(model, design, method="exact").value == pytest.approx(math.log(total), abs=1e-5)
    sampled = rb.nml(model, design, method="mixture")
    assert sampled.value == pytest.approx(math.log(total), abs=4 * sampled.se)
    assert rb.fia(model, design).functional == pytest.approx(2 * special.betaln(0.5, 0.5), abs=0.004)


@pytest.mark.parametrize(
    "design", [BROEDER, rb.Design.ratings(5, {"a": 30, "b": 10}, 50)], ids=["binary", "ratings"]
)
@pytest.mark.parametrize("name", TEN)
def test_the_potential_is_the_engines_half_log_determinant(name, design):
    compiled = identified_program(name, design)
    built = rb.pymc_model(rb.simulate(name, design, size=1), name)
    potential = built.compile_fn(built.replace_rvs_by_values([built["jeffreys"]])[0], mode=Mode("py", None))
    coordinates, n = density(compiled.likelihood).coordinates, compiled.criteria
    for x in np.random.default_rng(0).normal(0, 0.5, (4, compiled.size)):
        values = coordinates.values(x[None] + coordinates.start)
        criteria = np.array([values[criterion][0] for criterion in compiled.likelihood.criteria])
        bias = evaluate(compiled.coordinates.bias_inverse, {compiled.likelihood.bias.name: criteria})
        point = np.concatenate([bias, compiled.coordinates.of(values)[0]])
        nearby = point + 1e-6 * np.vstack([np.zeros(len(point)), np.eye(len(point)), -np.eye(len(point))])
        there = compiled.at(nearby, nearby[:, :n], np.array(design.trials) / design.total)
        natural = np.column_stack(list(compiled.values(nearby, nearby[:, :n]).values()))
        ours, theirs = (
            np.linalg.slogdet(np.subtract(*np.split(table[1:], 2)))[1] for table in (there.x, natural)
        )
        assert potential(dict.fromkeys(built.initial_point(), x)) == pytest.approx(
            there.log_volume[0] + ours - theirs, abs=1e-4
        )


def test_a_restriction_stays_with_its_level_when_another_is_empty():
    gappy = rb.nml("evsdt: c2 = 0", rb.Design.binary([0, 2, 20], [0, 2, 20]))
    assert gappy.value == pytest.approx(rb.nml("evsdt: c1 = 0", rb.Design.binary([2, 20], [2, 20])).value)
    assert gappy.n_params == 2


@pytest.mark.parametrize("name", ["evsdt", "dpsdt", "uvsdt: 0.5 <= sigma <= 3"])
def test_restricted_criteria_change_penalties_as_symmetry_says(name):
    model, ratings = rb.get_model(name), rb.Design.ratings(4, 30, 30)
    assert agree(
        rb.fia(model, even(3, 20), 0.01),
        rb.fia(model.restrict("c1 > c2 > c3"), even(3, 20), 0.01),
        math.log(6),
    )
    for penalty in (rb.fia, rb.nml):
        assert agree(penalty(model, ratings, 0.03), penalty(model.restrict("c1 <= c2"), ratings, 0.03))


def test_restricted_criteria_on_a_curve_that_can_be_a_step_are_refused():
    with pytest.raises(rb.RecmemError, match="Bound that too"):
        rb.fia("uvsdt: c1 > c2", even(3, 20))


def test_sharing_stays_cheap_where_a_lost_trial_can_be_an_outlier():
    designs, model = [rb.Design.ratings(6, 280, 280), rb.Design.ratings(6, 275, 278)], rb.get_model("evsdt")
    for design, table in costs([model], designs, 0.01, None, 0, 1).items():
        assert agree(table["evsdt"].nml, rb.nml(model, design, seed=1))


def test_a_penalty_past_a_limit_is_missing_and_the_others_stand():
    design = even(3, 20)
    table = costs([rb.get_model("uvsdt: c1 > c2"), rb.get_model("2htm_eq")], [design], 0.03, 0.01, 0, 1)[
        design
    ]
    refused, fine = table.values()
    assert refused.nml.missing
    assert "Bound that too" in refused.notes[0]
    assert (fine.nml.missing, fine.fia.missing, fine.notes) == (False, False, [])
