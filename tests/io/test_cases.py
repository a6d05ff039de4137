"""Simulated files in the layouts of real labs, against counts that were made with them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import recmem_bayes as rb
from recmem_bayes.cli.main import run
from tests.io.advice import followed, typed_advice

CASES = Path(__file__).parent / "cases"


def source_of(case):
    return next(path for path in (CASES / case).iterdir() if path.stem in ("input", "data"))


def people_in(frame, person, condition):
    """Each person's counts by their labels, whatever the people are called."""
    labels = (
        frame.reindex(columns=["stimulus", "response", "rating", *condition])
        .astype(object)
        .fillna("")
        .astype(str)
    )
    cells = frame.assign(cell=[" ".join(" ".join(row).split()) for row in labels.to_numpy()])
    cells = cells[cells["count"].astype(int) > 0]
    return sorted(
        sorted(zip(own.cell, own["count"].astype(int), strict=True)) for _, own in cells.groupby(person)
    )


def assert_as_expected(data, case):
    expected = pd.read_csv(CASES / case / "expected.csv", dtype=str)
    found = people_in(data.to_frame(), "id", ["condition", "lure_class"])
    assert found == people_in(expected, ["id", *{"group"} & set(expected)], ["condition"])
    again = rb.read(source_of(case), meaning=data.meaning, quiet=True)
    assert (again.layout, again.ids, again.counts.tolist()) == (data.layout, data.ids, data.counts.tolist())
    assert again.meaning == data.meaning


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("accuracy_confidence", {}),
        ("accuracy_confidence", {"correct": "accuracy"}),
        ("counterbalanced_keys", {}),
        ("counterbalanced_keys", {"said_old": "f"}),
        ("data_row_taken_for_header", {}),
        (
            "data_row_taken_for_header",
            {"stimulus": "repeated", "old": True, "response": "key", "said_old": "d"},
        ),
        ("jspsych_json", {}),
        ("lure_and_foil", {}),
        ("lure_and_foil", {"stimulus": "stim_type", "condition": "stim_type"}),
        ("lures_share_one_label", {"condition": "cond"}),
        ("psychopy_folder", {}),
        ("psychopy_folder", {"stimulus": "corrAns", "response": "key_resp.keys"}),
        ("psychopy_folder", {"correct": "key_resp.corr"}),
        ("rates_0_and_1", {}),
        ("rda_matrix_column", {"sheet": "long"}),
        ("stray_quote", {}),
        ("trait_named_condition", {"condition": "task"}),
        ("two_rows_per_trial", {}),
        ("wide_shared_lures", {"condition": "pair"}),
    ],
)
def test_read_as_they_are(case, options):
    assert_as_expected(rb.read(source_of(case), **options), case)


@pytest.mark.parametrize(
    ("case", "options"),
    [
        ("accuracy_confidence", {"rating": "confidence"}),
        ("headerless_counts", {}),
        ("headerless_counts", {"id": "201", "stimulus": "target", "rating": "6", "count": "11"}),
        ("id_not_recognised", {}),
        ("ids_restart", {}),
        ("matlab_mat", {}),
        ("mixed_scales", {}),
        ("reused_id_groups", {}),
        ("reused_id_groups", {"condition": "Condition"}),
        ("slider_0_100", {}),
        ("wide_shared_lures", {}),
    ],
)
def test_read_by_following_the_advice(case, options):
    if "201" in options.values():
        with pytest.raises(rb.RecmemError, match="has no header"):
            rb.read(source_of(case), **options)
    else:
        assert_as_expected(followed(source_of(case), **options), case)


@pytest.mark.parametrize("case", ["headerless_counts", "ids_restart", "mixed_scales", "slider_0_100"])
def test_advice_and_a_saved_meaning_work_on_the_command_line(case, tmp_path, capsys):
    command, saved = ["describe", str(source_of(case))], str(tmp_path / "m.toml")
    assert run(command) == 2
    assert run([*command, *typed_advice(capsys.readouterr().err), "--save-meaning", saved]) == 0
    first = capsys.readouterr().out
    assert run([*command, "--meaning", saved]) == 0
    assert capsys.readouterr().out == first
    assert_as_expected(rb.read(source_of(case), meaning=saved), case)


def test_a_trait_named_condition_reads_back():
    data = rb.read(source_of("trait_named_condition"), condition="task")
    again = rb.read(data.to_frame())
    assert (again.layout, again.traits) == (data.layout, {"condition": ("novelty", "control", "control")})


def test_a_tree_model_with_conditions():
    case = CASES / "own_tree_within_factor"
    frame = pd.read_csv(case / "input.csv")
    for options in ({}, {"condition": "condition"}):
        data = rb.read(case / "input.csv", trees=case / "htm.eqn", **options)
        assert data.layout.conditions == ("high", "low")
        assert data.counts.ravel().tolist() == frame[["CR", "FA", "Hit", "Miss"]].to_numpy().ravel().tolist()


def test_spss_answers_to_codes_and_labels():
    import pyreadstat

    folder = CASES / "spss_labels"
    plain = rb.read(folder / "plain.sav").counts.tolist()
    assert [rb.read(folder / "plain.sav", old=code).counts.tolist() for code in (1, "old")] == [plain] * 2
    frame = pyreadstat.read_sav(folder / "keep.sav")[0]
    for rule in ("phase=2", "phase=test", "phase>1"):
        assert rb.read(folder / "keep.sav", keep=rule).counts.sum() == (frame.phase == 2).sum()
    frame = pyreadstat.read_sav(folder / "resp9.sav")[0]
    for data in (rb.read(folder / "resp9.sav", missing=9), followed(folder / "resp9.sav")):
        assert data.counts.sum() == (frame.response != 9).sum()
    frame = pyreadstat.read_sav(folder / "bias.sav")[0]
    data = rb.read(folder / "bias.sav")
    assert data.layout.levels == ("low", "mid", "high")
    assert (
        data.counts.sum(axis=0)[::2, 1].tolist()
        == frame[frame.stimulus == 1].groupby("bias").response.sum().tolist()
    )


def test_r_objects():
    folder = CASES / "r_objects"
    plain = rb.read(folder / "plain.rds")
    assert (plain.ids, plain.counts.sum()) == (("a", "b", "c"), 600)
    for name in ("listcol.rds", "scaled.rds", "withfactor.RData", "withfun.RData"):
        assert np.array_equal(rb.read(folder / name).counts, plain.counts)
    assert rb.read(folder / "biasfactor.rds").layout.levels == ("low", "mid", "high")
    matrix = rb.read(folder / "matrix.rds")
    assert (matrix.ids, matrix.counts[0].tolist()) == (("p1", "p2"), [[10, 30], [32, 8]])


def test_corrected_measures_of_perfect_rates():
    result = rb.describe(rb.read(source_of("rates_0_and_1")))
    rows = result.to_frame()
    assert rows.d_prime.isna().all()
    # qnorm(20.5 / 21) and qnorm(5.5 / 21)
    assert rows.d_prime_corrected.tolist()[:2] == pytest.approx([2 * 1.980752, 1.980752 + 0.637484], abs=1e-5)
    assert rows.criterion_corrected.tolist() == pytest.approx([0, -0.671634, 0.671634], abs=1e-5)
    assert "log-linear" in str(result)
    assert all(text in str(result) for text in ("What was counted", "--count-columns", "hit, miss, fa, cr"))
