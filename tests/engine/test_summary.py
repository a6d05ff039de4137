from dataclasses import replace

import numpy as np
import pytest

import recmem_bayes as rb

VALUES = {"mu": 1.0, "R[deep]": 0.4, "R[shallow]": 0.1, "c": [-0.3, 0.4, 1.2]}


def test_the_summary_has_a_row_per_parameter_condition_and_group():
    design = rb.Design.ratings(4, {"deep": 200, "shallow": 200}, 200)
    data = replace(
        rb.simulate("dpsdt: same(mu)", design, VALUES, 10), traits={"age": ("young",) * 6 + ("old",) * 4}
    )
    fit = rb.fit(data, "dpsdt: same(mu)")
    table, own = (
        fit.summary(by="age").set_index(["parameter", "condition", "age"]),
        fit.parameters()["R[deep]"][6:],
    )
    assert len(table) == 12
    row = table.loc["R", "deep", "old"]
    assert [row["mean"], row.sd, row.se, row["median"], row.q3, row.people] == pytest.approx(
        [own.mean(), own.std(), own.sem(), own.median(), own.quantile(0.75), 4]
    )
    assert "The group's estimates" in str(fit)


def test_an_infinite_estimate_leaves_the_median_and_no_mean():
    data = rb.Data.binary([[20], [15], [12]], [[0], [5], [8]], [[2], [2], [2]], [[18], [18], [18]])
    fit = rb.fit(data, "evsdt")
    row = fit.summary().iloc[0]
    assert np.isnan(row["mean"])
    assert (row["median"], row.q3, row.infinite) == (pytest.approx(0.6745 + 1.2816, abs=1e-3), np.inf, 1)
    assert "no mean or SD" in str(fit)


def test_a_parameter_named_like_a_limit_keeps_a_column_of_its_own():
    keys = {"hit": "a + (1 - a) * g", "false_alarm": "(1 - a_low) * g", "bias": {"g": [0, 1]}}
    model = rb.Model.define("m", title="m", shared={"a": [0, 1], "a_low": [0, 1]}, **keys)
    data = rb.Data.binary([45, 70, 88], [55, 30, 12], [6, 22, 55], [94, 78, 45])
    ours, known = (rb.fit(data, each, intervals=True).to_frame().iloc[0] for each in (model, "2htm"))
    assert [ours.a_low, ours.a_low_, ours.a_low__low] == pytest.approx(
        [known.Ds_low, known.Dn, known.Dn_low], abs=1e-3
    )
