import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import recmem_bayes as rb
from recmem_bayes.base.result import Table
from recmem_bayes.present import page

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
# Loads the report in a frame, and writes down what the browser made of it.
INSPECTOR = """<!DOCTYPE html><body><iframe src="report.html" width="1200" height="800" onload="
  const page = this.contentDocument;
  const facts = {
    conclusion: page.getElementById('conclusion').innerText,
    drawn: [...page.images].filter(image => image.naturalWidth > 0).length + ' of ' + page.images.length,
    cells: [...page.querySelectorAll('td:first-child')].map(cell => cell.textContent).join('|'),
    overflow: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    height: page.documentElement.scrollHeight,
  };
  for (const [id, textContent] of Object.entries(facts))
    document.body.append(Object.assign(document.createElement('p'), {id, textContent}));
"></iframe></body>"""


def test_a_comparison(comparison, reported):
    found = reported(comparison)
    assert found.text["conclusion"] == comparison.conclusion()
    assert f"{comparison.summary().nml[0]:.3f}" in found.cells
    assert all(
        words in found.text["methods"] for words in (rb.__version__, "seed 7", "evsdt, uvsdt and dpsdt")
    )
    assert all(name in found.text["references"] for name in ("Klauer", "Rissanen", "Rigoux"))
    assert "Wagenmakers" not in found.text["references"]
    assert "leave-one-person-out" in found.text["methods"]
    assert len(found.drawings) == 7


def test_ids_stay_text_and_nothing_is_fetched(fitted, reported):
    found = reported(fitted)
    assert set(fitted.data.ids) <= set(found.cells)
    assert not found.tags & {"b", "script"}
    assert all(address.startswith("data:") for address in found.addresses)
    drawn = {text for drawing in found.drawings for text in ElementTree.fromstring(drawing).itertext()}
    assert {"=1+1", "<b>", "a_b%", "$x^$", "_u"} <= drawn


def test_a_fit_says_whether_it_is_rejected(ratings, binary, reported):
    wrong = rb.fit(ratings, "evsdt")
    assert f"for {(wrong.p < 0.05).sum()} of the 6 people" in reported(wrong).text["conclusion"]
    assert "evsdt is rejected" in reported(rb.fit(ratings.pooled(), "evsdt")).text["conclusion"]
    found = reported(rb.fit(binary, "evsdt", p_boot=True, samples=50, seed=9))
    assert "evsdt is not rejected" in found.text["conclusion"]
    assert all(words in found.text["methods"] for words in ("bootstrap of 50", "seed 9"))


def test_flags_are_explained(reported):
    data = rb.Data.binary([[20, 20], [9, 12]], [[0, 0], [11, 8]], [[0, 0], [0, 0]], [[20, 20], [0, 0]])
    found = reported(rb.fit(data, "evsdt"))
    assert '"at a bound": the best fit' in found.text["notes"]
    assert '"no lures": ' in found.text["notes"]
    assert "not tested" in found.text["conclusion"]


def test_models_without_a_curve(tree_fit, ratings, reported):
    found = reported(tree_fit)
    assert f"{tree_fit.g2[0]:.3f}" in found.cells
    assert "Standardised residual" in found.drawings[1]
    drawings = "".join(reported(rb.fit(ratings.pooled(), "2htm_rating")).drawings)
    assert "Hit rate" in drawings
    assert "Density" not in drawings


def test_studies_by_simulation(recovery, plan, mimicry, reported):
    for result, conclusion, seed in (
        (recovery, recovery.conclusion(), 3),
        (mimicry, f"dpsdt for {(mimicry.to_frame().selected == 'dpsdt').sum()} and", 4),
        (plan, str(plan.design), 5),
    ):
        found = reported(result)
        assert conclusion in found.text["conclusion"]
        assert "simulated" in found.text["methods"]
        assert f"seed {seed}" in found.text["methods"]
        assert found.drawings


def test_complexity(binary, reported):
    result = rb.complexity(binary.design, ["2htm", "evsdt"], se=0.1, fia_se=0.05, seed=2, jobs=1)
    found = reported(result)
    assert f"smallest for {result.to_frame().sort_values('nml').model.iloc[0]} (" in found.text["conclusion"]
    assert "seed 2" in found.text["methods"]


def test_any_result_has_a_report_and_a_huge_table_is_cut(reported):
    found = reported(Table(pd.DataFrame({"<i>": np.arange(page.MOST_ROWS + 1)}), ("A <remark>.",)))
    assert len(found.cells) == page.MOST_ROWS
    assert "first 5,000 of 5,001 rows" in found.text[""]
    assert "A <remark>." in found.text["notes"]
    assert "i" not in found.tags


def test_a_failed_report_leaves_the_old_file(binary, tmp_path, monkeypatch):
    (path := tmp_path / "report.html").write_text("old")
    monkeypatch.setattr(page.Page, "html", lambda self: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        rb.report(binary, path)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("report.html", "old")]


@pytest.mark.parametrize(("ending", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml"), ("PNG", b"\x89PNG")])
def test_a_saved_plot_has_its_format_and_the_same_bytes_each_time(ending, start, fitted, tmp_path):
    one, two = tmp_path / f"one.{ending}", tmp_path / f"two.{ending}"
    rb.save_plot(fitted, one, dpi=50)
    rb.save_plot(rb.plot_roc(fitted), two, dpi=50)
    assert one.read_bytes().startswith(start)
    assert one.read_bytes() == two.read_bytes()


def test_each_result_has_its_main_figure(comparison, recovery, plan, mimicry, tree_fit, tmp_path):
    for result, words in (
        (comparison, "Behind the best"),
        (recovery, "Optimum"),
        (plan, "Trials per person"),
        (mimicry, "Cut:"),
        (tree_fit, "Share of trials"),
    ):
        rb.save_plot(result, tmp_path / "plot.svg")
        assert words in (tmp_path / "plot.svg").read_text(encoding="utf-8")


def test_bad_arguments_name_their_cause(binary, tmp_path):
    for cause, call in {
        "must end in": lambda: rb.report(binary, tmp_path / "a.pdf"),
        "no folder": lambda: rb.report(binary, tmp_path / "none" / "a.html"),
        "not a DataFrame": lambda: rb.report(binary.to_frame(), tmp_path / "a.html"),
        "name of a file": lambda: rb.report(binary, None),
        ".pdf, .svg, .png": lambda: rb.save_plot(binary, tmp_path / "a.jpg"),
        "no plot of a Table": lambda: rb.save_plot(Table(pd.DataFrame()), tmp_path / "a.png"),
    }.items():
        with pytest.raises(rb.RecmemError, match=cause):
            call()
    assert not list(tmp_path.iterdir())


def test_a_report_of_a_fit_loads_neither_pymc_nor_pyplot_and_changes_no_setting(tmp_path):
    script = """
import sys
import recmem_bayes as rb
result = rb.fit(rb.Data.binary([24, 33], [26, 17], [4, 12], [46, 38]), "evsdt")
assert "matplotlib" not in sys.modules
import matplotlib
matplotlib.rcParams["font.size"] = 17
before = repr(dict.items(matplotlib.rcParams))
rb.report(result, sys.argv[1] + "/a.html")
rb.save_plot(result, sys.argv[1] + "/a.pdf")
assert before == repr(dict.items(matplotlib.rcParams))
assert not {"pymc", "pytensor", "matplotlib.pyplot"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, cwd=Path(rb.__file__).parents[1])


@pytest.mark.skipif(BROWSER is None, reason="no Chromium or Chrome on PATH")
def test_459_people_in_a_real_browser(ratings, comparison, tmp_path, parse):
    counts = rb.simulate(comparison.fits["dpsdt"], size=459, seed=2).counts
    data = rb.Data(ratings.layout, counts, (*ratings.ids, *map(str, range(453))))
    result = rb.compare(data, comparison.models, se=0.1, fia_se=0.05, seed=7, jobs=1)
    rb.report(result, tmp_path / "report.html")
    (tmp_path / "inspector.html").write_text(INSPECTOR)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [BROWSER, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    command.append((tmp_path / "inspector.html").as_uri())
    seen = parse(subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120).stdout).text
    assert seen["conclusion"] == result.conclusion()
    assert (seen["drawn"], seen["overflow"]) == ("7 of 7", "false")
    assert set(data.ids) <= set(seen["cells"].split("|"))
    assert int(seen["height"]) < 5000
    assert (tmp_path / "report.html").stat().st_size < 1_000_000
