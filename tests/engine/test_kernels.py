import numba
import numpy as np
import pytest
from scipy import special, stats

import recmem_bayes as rb
from recmem_bayes.engine.identify import identified_program, typical_points
from recmem_bayes.engine.kernels import jit, machine
from recmem_bayes.engine.kernels.climb import climb
from recmem_bayes.engine.kernels.evaluation import evaluate_points
from recmem_bayes.engine.kernels.lanes import LANES, in_lanes, lane_array
from recmem_bayes.engine.kernels.posterior import draw_near
from recmem_bayes.engine.kernels.starts import score_candidates, take_starts
from recmem_bayes.engine.kernels.state import Instruction
from recmem_bayes.engine.maximum import maximise
from tests.known import BROEDER

RANDOM = np.random.default_rng(0)
WIDE = np.concatenate(
    [RANDOM.uniform(-36, 36, 400), RANDOM.normal(0, 1, 392), [0, 1e-300, -1e-9, 1e-9, 5, -5, 1, -1]]
)
POSITIVE = np.exp(np.concatenate([RANDOM.uniform(-600, 600, 400), RANDOM.normal(0, 0.01, 400)]))
DESIGNS = {
    "yes/no": BROEDER,
    "ratings": rb.Design.ratings(6, 30, 50),
    "classes": rb.Design.ratings(4, dict.fromkeys("abcd", 20), 40),
}


@jit.entry
def run_once(tape, space):
    machine.run(tape, 0, 1, in_lanes(space))


def operate(operation, first, second=0.0, result=machine.VALUE):
    tape = np.array([(operation, 0, 1, 2)], dtype=[(name, np.uint32) for name in Instruction._fields])
    registers, results = lane_array(5), []
    for registers[0, 0] in np.resize(first, (-(-len(first) // LANES), LANES)):
        registers[1] = second
        run_once(tape, registers)
        results += registers[2 + result, 0].tolist()
    return np.array(results[: len(first)])


@pytest.mark.parametrize(
    ("operation", "truth", "points"),
    [
        (machine.PHI, special.ndtr, WIDE),
        (machine.LOG_PHI, special.log_ndtr, np.append(WIDE, [-1e3, -1e30])),
        (machine.LOGISTIC, special.expit, 18 * WIDE),
        (machine.EXP, np.exp, 8 * WIDE),
        (machine.ONE_MINUS_EXP, lambda x: -np.expm1(x), WIDE),
        (machine.LOG, np.log, POSITIVE),
        (machine.LOG1P, np.log1p, np.append(POSITIVE, -special.expit(WIDE / 2))),
        (machine.PROBIT, special.ndtri, special.ndtr(WIDE[(WIDE < 5) & (abs(WIDE) > 0.01)])),
    ],
)
def test_functions_keep_their_precision_in_the_tails(operation, truth, points):
    np.testing.assert_allclose(operate(operation, points), truth(points), rtol=1e-11)


@pytest.mark.parametrize(
    ("operation", "truth"), [(machine.PHI, stats.norm), (machine.LOGISTIC, stats.logistic)]
)
def test_a_link_also_gives_its_other_tail_and_its_slope(operation, truth):
    for result, expected in ((machine.COMPLEMENT, truth.sf), (machine.SLOPE, truth.pdf)):
        np.testing.assert_allclose(operate(operation, WIDE, result=result), expected(WIDE), rtol=1e-11)


def test_functions_take_infinities_and_pass_on_what_is_undefined():
    ends = np.array([-np.inf, -1e30, 1e30, np.inf, np.nan])
    np.testing.assert_array_equal(operate(machine.PHI, ends), [0, 0, 1, 1, np.nan])
    np.testing.assert_array_equal(
        operate(machine.LOG, [0, -1, np.inf, np.nan]), [-np.inf, np.nan, np.inf, np.nan]
    )
    np.testing.assert_allclose(operate(machine.POW, [-2, 0, 2], 3.0), [-8, 0, 8])
    np.testing.assert_allclose(operate(machine.POW, [-2, 0, 4], 0.5), [np.nan, 0, 2])


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("name", ["2htm", "uvsdt", "msdt"])
def test_the_information_matches_differences_of_the_probabilities(name, design):
    compiled, trials = identified_program(name, DESIGNS[design]), np.array(DESIGNS[design].trials)
    for x in typical_points(compiled, 3):
        there = compiled.evaluate(x[None], trials, matrices=True, slack=1e-13)
        up, down = (
            compiled.evaluate(x + step * np.eye(len(x)), slack=1e-13).probabilities for step in (1e-6, -1e-6)
        )
        slopes = (up - down) / 2e-6
        expected = np.einsum("atc,btc,tc->ab", slopes, slopes, trials[:, None] / there.probabilities[0])
        np.testing.assert_allclose(there.information[0], np.tril(expected), atol=1e-5 * expected.max())


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("name", ["uvsdt", "dpsdt"])
def test_a_fit_does_not_depend_on_the_other_data_sets_in_its_batch(name, design):
    compiled, trials = identified_program(name, DESIGNS[design]), DESIGNS[design].trials
    random = np.random.default_rng(1)
    counts = random.multinomial(
        trials, random.dirichlet([0.7] * compiled.likelihood.layout.width, (21, len(trials)))
    )
    together = maximise([compiled], counts)[0]
    for row in (0, 7, 20):
        alone = maximise([compiled], counts[row : row + 1])[0]
        assert alone.loglik[0] == pytest.approx(together.loglik[row], abs=1e-9)


def test_the_samplers_kernels_give_a_known_penalty():
    design = rb.Design.ratings(3, 4, 4)
    sampled, exact = (rb.nml("dpsdt", design, 0.03, method=way, jobs=1) for way in ("mixture", "exact"))
    assert sampled.value == pytest.approx(exact.value, abs=4 * sampled.se)


def test_no_kernel_is_compiled_for_a_second_layout_of_arrays():
    design = rb.Design.ratings(4, dict.fromkeys("abc", 20), 40)
    for each in (design, BROEDER):
        counts = np.random.default_rng(0).integers(1, 9, (5, *each.layout.cells.shape))
        data = rb.Data(each.layout, np.asfortranarray(counts))
        rb.fit(data, "dpsdt", intervals="profile")
        rb.nml("dpsdt", each, 0.2, method="mixture")
    for kernel in (climb, evaluate_points, score_candidates, take_starts, draw_near):
        assert len(kernel.__wrapped__.signatures) == 1, kernel.__name__


def test_without_numbas_private_parts_its_public_cache_serves(monkeypatch, tmp_path):
    monkeypatch.setenv("RECMEM_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(jit, "HAS_PRIVATE_PARTS", False)
    before = numba.config.CACHE_DIR
    assert jit.entry(twice)(21) == 42
    assert list(tmp_path.rglob("*.nbi"))
    assert before == numba.config.CACHE_DIR


def twice(x):
    return 2 * x


def test_models_that_differ_only_in_their_names_do_not_mix_up_their_registers():
    data, fits = rb.Data.ratings([5, 9, 12, 20, 30], [25, 20, 9, 12, 4]), []
    for first, second in (("a", "z"), ("z", "a")):
        hit, shared = (
            f"Phi((0.3 * {first} + 0.2 - c) / (0.7 + 1.1 * {second}))",
            {first: [0, 9], second: [0, 2]},
        )
        keys = {"false_alarm": "Phi(-c)", "bias": {"c": [-np.inf, np.inf]}}
        fits.append(rb.fit(data, rb.Model.define("m", title="m", hit=hit, shared=shared, **keys)).g2[0])
    assert fits == pytest.approx([rb.fit(data, "uvsdt").g2[0]] * 2, abs=1e-5)
