import re
import time

from recmem_bayes.base import progress


def test_a_long_job_writes_its_time_left_to_a_file_and_only_the_outermost_does(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.0)
    monkeypatch.setattr(progress, "LOG_SECONDS", 0.05)
    printed = ""
    with progress.progress("Outer", 4) as advance, progress.progress("Inner", 2):
        advance(1)
        for _ in range(3000):
            if "left" in (printed := printed + capsys.readouterr().err):
                break
            time.sleep(0.01)
    assert re.search(r"^Outer: 25% done, about \d+ s left\.", printed, re.MULTILINE)
    assert "Inner" not in printed


def test_a_short_job_prints_nothing(capsys):
    with progress.progress("Quick", 1) as advance:
        advance(1)
    assert capsys.readouterr().err == ""


def test_an_inner_job_moves_the_outer_meter_by_its_part():
    with progress.progress("outer", 10) as outer:
        with outer.part(4), progress.progress("inner", 2) as inner:
            inner(1)
            assert outer.done == 2
        assert outer.done == 4
