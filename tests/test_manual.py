"""The manual's Python code and the examples run as they stand."""

import re
import runpy
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import recmem_bayes as rb

ROOT = Path(__file__).parents[1]
PAGES = [
    path
    for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if "```python" in path.read_text("utf-8")
]
SMALL = {"paper.py": ["--datasets", "50", "--levels", "2"], "mimicry_or_nml.py": ["3"]}
EXPECTED = {
    "extend_model.py": "recollection_odds",
    "figures.py": "Wrote four figures",
    "mimicry_or_nml.py": "people from",
    "new_model.py": "can be used.",
    "own_prior.py": "Expecting sigma near 1.25:",
    "paper.py": "82.362",
    "simulate_ratings.py": "40 people",
    "worked_example.py": "Best fit: uvsdt. Best by FIA: 2htm. By NML: 2htm.",
    "experiment.py": "“dpsdt: only R differs” predicts these 24 people best",
}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples" / "data", tmp_path / "examples" / "data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_a_pages_code_runs(page):
    """Pages may assume `rb`, `pm`, some `data`, and the files that they call the reader's own."""
    import pymc as pm

    people = rb.read("examples/data/simulated.csv")
    traits = {"group": tuple("aabbaabb"), "age": tuple(map(str, range(20, 60, 5)))}
    data = rb.Data(people.layout, people.counts, traits=traits)
    rb.write(data, "study.csv")
    Path("source.eqn").write_text("title\n1 1 a*b\n1 2 a*(1-b)\n1 3 (1-a)\n")
    Path("source.restr").write_text("b = 0.5\n")
    Path("source.mdt").write_text("first\n1 10\n2 12\n3 30\n===\n")
    names = {"rb": rb, "pm": pm, "np": np, "data": data}
    blocks = re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)
    assert blocks
    for block in blocks:
        exec(compile(block, str(page), "exec"), names)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs(script, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(script), *SMALL.get(script.name, [])])
    runpy.run_path(str(script), run_name="__main__")
    printed = capsys.readouterr().out
    assert EXPECTED[script.name] in printed


def test_the_api_reference_lists_every_public_name():
    listed = re.findall(r"^::: .*\.(\w+)$", (ROOT / "docs" / "api.md").read_text("utf-8"), re.MULTILINE)
    assert set(rb.__all__) <= set(listed)
