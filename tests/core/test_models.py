import re
import subprocess
import sys

import numpy as np
import pytest

import recmem_bayes as rb
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.core.predictions import probabilities
from recmem_bayes.engine.identify import why_unidentified
from tests.known import DUNN, even

FILE = """title = "Mine"
hit = "R + (1 - R) * Phi(mu - c)"
false_alarm = "Phi(-c)"
bias = { c = [-inf, inf] }
shared = { mu = [0, inf], R = [0, 1] }
"""
TWO_CLASSES = rb.Design.ratings(4, {"strong": 20, "weak": 20}, 40)


@pytest.mark.parametrize(
    ("spelling", "name"),
    [
        ("UVSD", "uvsdt"),
        ("DPSD", "dpsdt"),
        ("2HT", "2htm"),
        ("2HTM(Ds≥Dn)", "2htm_ge"),
        ("Luce", "low_threshold"),
    ],
)
def test_the_fields_spellings_find_the_model(spelling, name):
    assert rb.get_model(spelling) is rb.get_model(name)


# The whole check takes many seconds for these, whose criteria lie inside integrals.
SLOW = {
    "cdp": rb.Design.remember_know(9, 9, old_ratings=3),
    **dict.fromkeys(
        ["correlated", "correlated_uv", "ensemble", "ensemble_uv", "integration_uv"],
        rb.Design.lineups(6, 3, 9, 9),
    ),
}


@pytest.mark.parametrize("name", rb.list_models())
def test_every_built_in_model_passes_its_check(name):
    if name in SLOW:
        assert not why_unidentified(rb.get_model(name), SLOW[name])
    else:
        assert rb.check_model(name).passed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("hit =", "hits =", "unknown key 'hits'. Did you mean 'hit'?"),
        ('false_alarm = "Phi(-c)"', "", "'false_alarm' is missing"),
        ("[0, 1]", "[1, 0]", "shared.R: expected a range"),
        ("R = [0, 1]", "R = [0, 1], spare = [0, 1]", "'spare' has no effect"),
        ("R = [0, 1]", 'R = [0, 1], "a b" = [0, 1]', "is not a name"),
        ('"Mine"', '"\\u001b[2J"', "printable"),
        ('"Mine"', "[" * 5000, "nested too deeply"),
        ('"Mine"', '"Mine', "line 1"),
        ('"Mine"', '"Mine"' + "\n#" * 150_000, "more than the limit"),
        ("(1 - R) * ", "", "`hit` is not a probability"),
        ("Phi(-c)", "Phi(c)", "against the ROC's direction"),
        ("Phi(mu - c)", "Phi(log(mu - 1) - c)", "undefined at"),
    ],
    ids=lambda text: text[:20],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, old, new, message):
    path = tmp_path / "mine.toml"
    path.write_text(FILE.replace(old, new))
    with pytest.raises(rb.RecmemError, match=re.escape(message)):
        rb.fit(DUNN, path)


def test_the_check_finds_unidentified_and_doubly_counted_parameters(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(FILE.replace("R + (1 - R) * Phi(mu - c)", "Phi(mu + R - c)"))
    assert not rb.check_model(path).passed
    assert "do not determine mu, R" in repr(rb.check_model(path))
    path.write_text(FILE.replace("mu - c", "mu**2 - c").replace("[0, inf]", "[-2, 2]"))
    assert "predict the same" in repr(rb.check_model(path))


def test_editing_a_file_never_serves_an_old_penalty(tmp_path):
    path, design = tmp_path / "mine.toml", even(3, 20)
    path.write_text(FILE)
    whole = rb.fia(path, design, 0.01).value
    path.write_text(FILE.replace("R = [0, 1]", "R = [0, 0.1]"))
    assert rb.fia(path, design, 0.01).value < whole - 1


def test_cells_keep_their_precision_in_both_tails():
    applied = likelihood(rb.get_model("dpsdt"), even(1, 1).layout)
    cells = probabilities(applied, {"mu": 1.0, "R": 0.5, "c1": -29.0})
    assert cells[0, 0] == pytest.approx(0.5 * 4.906713927148187e-198, rel=1e-10, abs=0)


def free(model, *restrictions, design=TWO_CLASSES):
    applied = likelihood(rb.get_model(model).restrict(*restrictions), design.layout)
    return {parameter.name: parameter for parameter in applied.shared}


def test_parameters_vary_by_class_unless_the_shared_lures_depend_on_them():
    assert list(free("2htm")) == ["Ds[strong]", "Ds[weak]", "Dn"]
    assert list(free("dpsdt", "same(mu)", "R[weak] = 0")) == ["mu", "R[strong]"]
    assert free("dpsdt", "R[strong] >= R[weak]")["R[weak]"].upper_neighbours == ("R[strong]",)
    assert free("msdt", "mu[weak] = 2")["mu_star[weak]"].high == 2


@pytest.mark.parametrize(
    ("restrictions", "message"),
    [
        (["sigma = 1"], "unknown parameter 'sigma'"),
        (["R[deep] = 0"], "there is no R[deep]"),
        (["R = 0.2", "R[weak] = 0.3"], "contradict"),
        (["R = 2"], "contradict"),
        (["R[strong] > R[weak]", "R[weak] > R[strong]"], "contradict"),
        (["R[strong] >= R[weak]", "R[weak] = 0.5", "R[strong] = 0.2"], "contradict"),
        (["c1 = 1", "c2 = 0"], "contradict"),
        (["same(c)"], "no effect"),
        (["R"], "expected the form"),
    ],
)
def test_no_restriction_is_silently_ignored(restrictions, message):
    with pytest.raises(rb.RecmemError, match=re.escape(message)):
        free("dpsdt", *restrictions)


def test_a_restriction_that_unidentifies_the_model_is_an_error():
    with pytest.raises(rb.RecmemError, match="do not determine lam"):
        rb.fit(DUNN, "msdt0: mu = 0")


@pytest.mark.parametrize(
    ("hits", "message"),
    [
        ([1, -2], r"hits\[1\] = -2 is negative"),
        ([0.5, 1], "not proportions"),
        ([1, np.nan], "missing"),
        ([1], "one shape"),
    ],
)
def test_bad_counts_are_refused(hits, message):
    with pytest.raises(rb.RecmemError, match=message):
        rb.Data.binary(hits, [1, 1], [1, 1], [1, 1])


def test_importing_and_fitting_load_neither_pymc_nor_matplotlib():
    code = (
        "import sys, recmem_bayes as rb; assert 'numpy' not in sys.modules; rb.fit, rb.compare, rb.recover;"
        "assert not {'pymc', 'pytensor', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
