import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import recmem_bayes as rb
from recmem_bayes.cli.main import COMMANDS, run

EXAMPLE = Path(__file__).parents[2] / "examples" / "data" / "simulated.csv"
DESIGN = "--signal 20,20 --noise 20,20"


@pytest.fixture
def recmem(capsys, tmp_path, monkeypatch):
    shutil.copy(EXAMPLE, tmp_path / "study.csv")
    monkeypatch.chdir(tmp_path)

    def call(line, *more, status=0):
        assert run([*line.split(), *more]) == status, capsys.readouterr().err
        printed = capsys.readouterr()
        return pd.DataFrame(json.loads(printed.out)) if "--json" in line else printed

    return call


@pytest.mark.parametrize("command", [command.__name__.replace("_", "-") for command in COMMANDS])
def test_every_command_has_help(recmem, command):
    assert f"Usage: recmem {command}" in recmem(f"{command} --help").out


def test_help_loads_no_numerical_library():
    code = "import sys, recmem_bayes.cli.main as m; m.run(['fit', '-h']); sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_naming_a_tasks_own_tree_model_does_not_change_how_its_file_is_read(recmem):
    Path("sources.csv").write_text("id,age,EE,EU,EN,UE,UU,UN,NE,NU,NN\na,20,9,3,4,4,8,4,3,2,27\n")
    fitted = recmem("fit sources.csv --model 2htsm --json")
    assert fitted["g2"][0] == pytest.approx(rb.fit(rb.read("sources.csv"), "2htsm").g2[0])


def test_compare_prints_results_and_says_what_it_read(recmem):
    printed = recmem("compare study.csv --models EVSD,2ht --se 0.03 --out scores.csv --report page.html")
    assert printed.err.startswith("Read 8 people, 2,880 trials")
    assert "these 8 people best" in printed.out
    same = rb.compare(rb.read("study.csv"), ["evsdt", "2htm"], se=0.03).to_frame()
    assert pd.read_csv("scores.csv").nml.tolist() == pytest.approx(same.nml.tolist())
    assert "<svg" in Path("page.html").read_text() or "<img" in Path("page.html").read_text()
    assert list(recmem("compare study.csv --models evsdt --se 0.03 --pool --json").id) == ["pooled"]


def test_compare_prints_one_screen_unless_asked_for_more(recmem):
    line = "compare study.csv --models evsdt,2htm --se 0.03"
    short, full = (recmem(line + flag).out.splitlines() for flag in ("", " --full"))
    assert len(short) < 15 < 40 < len(full)
    assert short[-1] == full[-1]
    assert list(recmem(f"{line} --verdict --json")) == ["model", "delta", "delta_se", "ruled_out"]
    assert len(recmem(f"{line} --json")) == 16


def test_fit_gives_the_groups_table(recmem):
    pd.read_csv("study.csv").assign(age=["young"] * 3 + ["old"] * 5).to_csv("groups.csv", index=False)
    people = recmem("fit groups.csv --model evsdt --json")
    table = recmem("fit groups.csv --model evsdt --by age --json").query("parameter == 'mu'").set_index("age")
    assert table["mean"].to_dict() == pytest.approx(
        {"young": people.mu[:3].mean(), "old": people.mu[3:].mean()}
    )


def test_json_has_null_for_missing_and_inf_for_infinite(recmem):
    Path("ceiling.csv").write_text("hit1,miss1,fa1,cr1\n10,0,2,8\n")
    row = recmem("fit ceiling.csv --model evsdt --intervals profile --json").iloc[0]
    assert (row.p, row.mu, row.mu_high) == (None, "inf", "inf")


def test_restrictions_apply_by_option_or_by_name(recmem):
    fixed = recmem("fit study.csv --json --model uvsdt --restrict", "sigma = 1")
    both = recmem("fit study.csv --json --models", "evsdt,uvsdt: sigma = 1")
    assert both.g2.tolist() == pytest.approx(fixed.g2.tolist() * 2, abs=1e-5)


def test_complexity_takes_each_kind_of_design(recmem):
    assert recmem("complexity --json --models 1htm --signal 10 --noise 10").nml[0] == pytest.approx(
        2.6394, abs=1e-3
    )
    assert recmem("complexity --json --models evsdt --ratings 4 --signal 5 --noise 5").nml[
        0
    ] == pytest.approx(4.646, abs=1e-3)
    assert recmem("complexity --json --models evsdt --ratings 3 --signal a=2,b=3 --noise 2").n_params[0] == 4
    assert recmem("complexity --json --models evsdt --like study.csv --se 0.03").n_params[0] == 4


def test_a_tree_model_goes_through_the_commands(recmem):
    Path("pairs.model").write_text("a * b\na * (1 - b)\n(1 - a) * b\n(1 - a) * (1 - b)\n")
    recmem("simulate --model pairs.model --trials 9000 --param a=0.3 --param b=0.8 --size 2 --out pairs.csv")
    assert recmem("fit pairs.csv --model pairs.model --json").a.tolist() == pytest.approx(
        [0.3, 0.3], abs=0.03
    )
    assert (
        recmem("compare pairs.csv --json --summary --models", "pairs.model,pairs.model: a = 0.5").model[0]
        == "pairs"
    )


def test_simulated_data_can_be_read_back(recmem):
    Path("printed.csv").write_text(
        recmem(f"simulate --model evsdt {DESIGN} --param mu=2 --param c=-0.5,1 --size 5").out
    )
    assert len(rb.read("printed.csv")) == 5
    recmem("fit study.csv --model dpsdt --out fits.csv")
    recmem("simulate --model dpsdt --params fits.csv --like study.csv --out a.csv")
    recmem("simulate --model dpsdt --fit study.csv --out b.csv")
    assert (rb.read("a.csv").counts == rb.read("b.csv").counts).all()


def test_the_studies_run(recmem):
    rates = recmem(
        "recover --json --models evsdt,2htm_eq --pilot study.csv --datasets 100 --se 0.03 --plot a.png"
    )
    assert set(rates.criterion) == {"aic", "bic", "fia", "nml", "optimal"}
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")
    assert len(recmem("mimicry study.csv --json --models evsdt,2htm_eq --samples 50")) == 8
    assert recmem("nested study.csv --json --models evsdt,uvsdt --samples 50").id.iloc[-1] == "all people"
    assert len(recmem("describe study.csv --json")) == 8
    search = "--kind ratings --ratings 4 --old-shares 0.5 --datasets 50 --target 0.6"
    assert "best" in set(
        recmem(f"plan --json --models evsdt,1htm --trials 200 --pilot study.csv {search}").stage
    )


def test_studies_are_planned_in_people(recmem):
    design = "--ratings 4 --signal a=60,b=60 --noise 120"
    curve = recmem(f"power --json --model evsdt {design} --effect mu[b]=-0.2 --people 5,40 --plot power.png")
    assert list(curve) == ["people", "power", "se"]
    assert curve.power[0] < 0.5 < 0.9 < curve.power[1]
    rates = recmem("recover --json --models evsdt,1htm --pilot study.csv --people 8 --datasets 5 --se 0.03")
    assert rates.criterion[0] == "group"
    search = "--kind ratings --ratings 4 --old-shares 0.5 --datasets 50 --report plan.html"
    printed = recmem(f"plan --models evsdt,1htm --trials 100 --people 5 {search}").out
    assert "With 5 people of 100 trials each" in printed


def test_sample_saves_a_posterior_that_generates_data(recmem):
    assert "mu" in recmem("sample study.csv --pool --model evsdt --out posterior.nc").out
    recmem("simulate --model evsdt --params posterior.nc --like study.csv --size 30 --out new.csv")
    pooled = rb.fit(rb.read("new.csv").pooled(), "evsdt").parameters().mu[0]
    assert pooled == pytest.approx(float(rb.load_posterior("posterior.nc").posterior["mu"].median()), abs=0.1)


def test_models_lists_and_checks(recmem):
    assert set(recmem("models --json").model) == set(rb.list_models())
    Path("bad.toml").write_text(
        'title = ""\nhit = "D + g"\nfalse_alarm = "g"\nbias = { g = [0, 1] }\nshared = { D = [0, 1] }'
    )
    assert "is not a probability" in recmem("models --check bad.toml", status=2).out


@pytest.mark.parametrize(
    ("line", "content", "message"),
    [
        ("fit bad.csv", "", "empty"),
        ("fit bad.csv", "hit1,miss1,fa1,cr1\n5,-1,2,8\n", "miss1"),
        ("fit bad.csv", "hit1,miss1,fa1,cr1\n5,1,0,0\n", "no lures"),
        ("fit absent.csv", "", "absent.csv"),
        ("fit study.csv --model uvsdtt", "", "Did you mean 'uvsdt'"),
        ("fit study.csv --out study.csv", "", "study.csv"),
        ("fit study.csv --out nowhere/fits.csv", "", "nowhere"),
        ("fit study.csv --jobs 0", "", "jobs must be"),
        ("fit study.csv --nonsense", "", "--nonsense"),
        ("sample study.csv", "", "Name one model"),
        ("complexity --signal 5,x --noise 5,5", "", "whole numbers"),
        ("complexity --signal 5,5 --noise 5", "", "one number per bias level"),
        ("complexity", "", "Give the design"),
        (f"recover --models evsdt {DESIGN}", "", "at least two"),
    ],
)
def test_bad_input_gets_status_2_and_its_cause(recmem, line, content, message):
    Path("bad.csv").write_text(content)
    printed = recmem(line, status=2)
    assert message in printed.err
    assert not printed.out
    assert Path("study.csv").read_bytes() == EXAMPLE.read_bytes()
