import csv
import json
import os

import docx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

import recmem_bayes as rb
from recmem_bayes.io.spreadsheet import guard, unguard
from recmem_bayes.io.write import check_writable, json_text

IDS = ["=1+1", "<b>", "a_b%", "007", "{=A1}", "x|é"]
TABLE = pd.DataFrame({"id": IDS, "n": range(6), "mu": [1 / 3, np.inf, -np.inf, np.nan, 2e-7, -1.5]})


def written(table, path):
    rb.write(table, path)
    return path.read_text("utf-8-sig")


@pytest.mark.parametrize(("ending", "separator"), [(".csv", ","), (".TSV", "\t")])
def test_delimited_text_is_safe_in_a_spreadsheet(ending, separator, tmp_path):
    rows = list(csv.DictReader(written(TABLE, tmp_path / f"a{ending}").splitlines(), delimiter=separator))
    assert [row["id"] for row in rows] == ["'=1+1", "<b>", "a_b%", "'007", "{=A1}", "x|é"]
    assert [row["mu"] for row in rows] == [str(1 / 3), "inf", "-inf", "", "2e-07", "-1.5"]


@given(st.text("'=+-@01.e/a"))
def test_guarding_is_undone(text):
    assert unguard(guard(text)) == text
    assert not guard(text).startswith(("=", "+", "@", "00"))


@pytest.mark.parametrize("text", ["12", "-3", "0.25", "s01", "'tis"])
def test_harmless_text_is_left_alone(text):
    assert guard(text) == text


def test_excel_holds_text_and_numbers(tmp_path):
    rb.write(TABLE, tmp_path / "a.xlsx")
    with CalamineWorkbook.from_path(tmp_path / "a.xlsx") as book:
        _, *rows = book.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [row[0] for row in rows] == IDS
    assert [row[2] for row in rows] == [pytest.approx(1 / 3, rel=1e-14), "inf", "-inf", "", 2e-7, -1.5]


def test_json(tmp_path):
    rows = json.loads(written(TABLE.assign(won=True, k=pd.array([1, None] * 3)), tmp_path / "a.json"))
    assert rows[1] == {"id": "<b>", "n": 1, "mu": "inf", "won": True, "k": None}
    assert [row["mu"] for row in rows] == [1 / 3, "inf", "-inf", None, 2e-7, -1.5]
    assert json_text(TABLE[:0]) == "[]"


def test_markdown(tmp_path):
    lines = written(TABLE, tmp_path / "a.md").splitlines()
    assert lines[1:4] == ["| :-- | --: | --: |", "| =1+1 | 0 | 0.333 |", r"| \<b\> | 1 | inf |"]
    assert lines[-1] == r"| x\|é | 5 | -1.500 |"


def test_latex(tmp_path):
    lines = written(TABLE, tmp_path / "a.tex").splitlines()
    assert lines[0] == r"\begin{tabular}{lrr}"
    assert lines[5:9] == [
        r"\textless{}b\textgreater{} & $1$ & $\infty$ \\",
        r"a\_b\% & $2$ & $-\infty$ \\",
        r"007 & $3$ &  \\",
        r"\{=A1\} & $4$ & $2.0\times 10^{-7}$ \\",
    ]


NAMES = ["mu[deep & wide]", "R", "c3", "Ds", "mu_star", "lam", "d_prime", "[odd_name"]
ESTIMATES = pd.DataFrame({"parameter": NAMES, "mean": -0.5, "g2": 3, "ruled_out": True})


def test_an_effect_has_its_symbol_and_true_minus_signs(tmp_path):
    effect = pd.DataFrame({"parameter": ["mu: well-known - rare"], "95% CI": ["[-0.27, -0.01]"]})
    assert r"$d'$: well-known $-$ rare & [$-$0.27, $-$0.01]" in written(effect, tmp_path / "a.tex")


def test_latex_has_the_fields_symbols(tmp_path):
    lines = written(ESTIMATES, tmp_path / "a.tex").splitlines()
    assert lines[2] == r"Parameter & $M$ & $G^2$ & Ruled out \\"
    assert lines[4] == r"$d'$ (deep \& wide) & $-0.500$ & $3$ & yes \\"
    assert [line.partition(" & ")[0] for line in lines[5:12]] == [
        *("$R$", r"$c_{\mathrm{3}}$", r"$D_{\mathrm{s}}$", r"$\mu^*$", r"$\lambda$", "$d'$", r"{[}odd\_name")
    ]
    unequal = written(pd.DataFrame({"mu": [1], "sigma": [2]}), tmp_path / "b.tex")
    assert r"$\mu$ & $\sigma$" in unequal


def test_word_has_them_too_and_text_stays_text(tmp_path):
    rb.write(ESTIMATES.assign(id="<w:b/>\x01"), tmp_path / "a.docx")
    rows = docx.Document(tmp_path / "a.docx").tables[0].rows
    assert [cell.text for cell in rows[1].cells] == ["d′ (deep & wide)", "−0.500", "3", "yes", "<w:b/>"]
    symbol, subscript, _ = rows[3].cells[0].paragraphs[0].runs
    assert (symbol.text, symbol.italic, subscript.text, subscript.font.subscript) == ("c", True, "3", True)


def test_a_paper_gets_a_row_per_model_and_a_spreadsheet_every_person(tmp_path):
    values = {"mu": np.linspace(0.8, 1.8, 6), "c": [0, 1]}
    result = rb.compare(rb.simulate("evsdt", rb.Design.ratings(3, 9, 9), values), ["evsdt", "1htm"], se=0.1)
    assert len(written(result, tmp_path / "a.csv").splitlines()) == 1 + 12
    assert written(result, tmp_path / "a.tex").count(r"\\") == 1 + 2


def test_a_failed_write_leaves_the_old_file(tmp_path):
    before = written(TABLE, tmp_path / "a.json")
    with pytest.raises(rb.RecmemError, match="two columns"):
        rb.write(TABLE[["id", "id"]], tmp_path / "a.json")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a.json", before)]


def test_places_that_cannot_be_written(tmp_path):
    source = tmp_path / "in.csv"
    source.touch()
    (tmp_path / "soft.csv").symlink_to(source)
    os.link(source, tmp_path / "hard.csv")
    (tmp_path / "folder.csv").mkdir()
    for name, message in [
        *((name, "replace an input") for name in ("in.csv", "soft.csv", "hard.csv", "folder.csv/../in.csv")),
        ("a.pdf", "must end in one of .csv"),
        ("none/a.csv", "no folder"),
        ("folder.csv", "not a file"),
    ]:
        with pytest.raises(rb.RecmemError, match=message):
            check_writable(tmp_path / name, None, ["uvsdt", source])
    check_writable(tmp_path / "a.html", [".html"], [source])


def test_one_data_sets_fit_is_a_row_per_parameter_in_a_paper():
    fit = rb.fit(rb.Data.binary([40], [10], [10], [40]), "evsdt", intervals=True)
    table = fit.paper_table().set_index("parameter")
    assert list(table) == ["estimate", "lower limit", "upper limit"]
    assert table.estimate.tolist() == pytest.approx([1.6832, 0.8416], abs=1e-3)
    assert table["lower limit"]["mu"] == fit.to_frame().mu_low[0]
