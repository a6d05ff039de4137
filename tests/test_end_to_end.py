"""The main commands as a user runs them. CI repeats this at the lowest versions and on the newest Python."""

import json
import os
import subprocess
import sys
from pathlib import Path

import arviz as az
import pytest

import recmem_bayes as rb

EXAMPLE = Path(__file__).parents[1] / "examples" / "data" / "simulated.csv"


@pytest.fixture
def recmem(tmp_path):
    def call(*arguments):
        command = [sys.executable, "-m", "recmem_bayes", *map(str, arguments)]
        quiet = os.environ | {"PYTHONWARNINGS": "ignore::FutureWarning:arviz"}  # its notice of ArviZ 1
        done = subprocess.run(command, cwd=tmp_path, env=quiet, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        assert "Warning" not in done.stderr
        assert "slower one runs instead" not in done.stderr
        return done.stdout

    return call


def test_compare(recmem, tmp_path):
    options = "--models evsdt,uvsdt --out scores.xlsx --report report.html --json"
    rows = json.loads(recmem("compare", EXAMPLE, *options.split()))
    g2 = {(row["id"], row["model"]): row["g2"] for row in rows}
    assert len(g2) == 16
    assert all(0 <= g2[person, "uvsdt"] <= g2[person, "evsdt"] + 1e-6 for person, _ in g2)
    assert "NML" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_sample(recmem, tmp_path):
    printed = recmem("sample", EXAMPLE, "--model", "evsdt", "--out", "draws.nc", "--report", "report.html")
    assert "The chains converged for all 8 people" in printed
    posterior = rb.load_posterior(tmp_path / "draws.nc")
    best = rb.fit(rb.read(EXAMPLE), "evsdt").to_frame()["mu"]
    assert list(az.summary(posterior, var_names="mu", round_to=3)["mean"]) == pytest.approx(
        list(best), abs=0.05
    )
