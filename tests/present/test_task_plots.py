import io

import numpy as np
import pandas as pd
import pytest

import recmem_bayes as rb
from recmem_bayes.present.lineups import plot_confidence_accuracy
from recmem_bayes.present.metacognition import plot_meta_d
from recmem_bayes.present.tasks import plot_task, task_plots

LINEUPS = rb.Data.lineups(
    6,
    {"suspect": [81, 122, 74], "filler": [21, 15, 6], "reject": 128},
    {"filler": [78, 34, 14], "reject": 317},
)
RATINGS = rb.Data.ratings([5, 10, 25, 60], {"novel": [50, 30, 15, 5], "similar": [30, 30, 25, 15]})


def test_the_lineup_plots_show_the_tables(marks):
    result = rb.describe(LINEUPS, base_rate=0.3)
    np.testing.assert_allclose(
        marks(rb.plot_roc(LINEUPS), "o")[0], result.table("roc")[["false_id", "correct_id"]]
    )
    ax = plot_confidence_accuracy(LINEUPS, base_rate=0.3)
    np.testing.assert_allclose(marks(ax, "o")[0][:, 1], result.table("confidence_accuracy").accuracy)


def test_bars_are_shares_and_marks_the_fit(marks):
    result = rb.fit(rb.Data.source([60, 20, 20], [30, 30, 40], [15, 5, 80]), "2htsm")
    ax = plot_task(result)
    np.testing.assert_allclose([bar.get_height() for bar in ax.patches], result.data.counts.ravel() / 100)
    np.testing.assert_allclose(marks(ax, "o")[0][:, 1], result.probabilities.ravel())


def test_a_second_class_of_lure_has_its_own_roc(marks, key):
    ax = rb.plot_roc(RATINGS)
    assert key(ax) == ["Observed", "New, similar"]
    np.testing.assert_allclose(marks(ax, "s")[0], [[0.5, 0.7], [0.2, 0.4], [0.05, 0.15]])


def test_people_with_different_scales_have_their_own_points(marks):
    rows = [
        (p, s, r + 1, n)
        for p, s, own in [
            ("a", "old", [1, 3, 6]),
            ("a", "new", [6, 3, 1]),
            ("b", "old", [1, 1, 3, 5]),
            ("b", "new", [5, 3, 1, 1]),
        ]
        for r, n in enumerate(own)
    ]
    data = rb.read(
        pd.DataFrame(rows, columns=["id", "stimulus", "rating", "count"]), scale_by="id", cumulative="no"
    )
    assert [len(marks(rb.plot_roc(data), marker)[0]) for marker in "os"] == [2, 3]
    rb.plot_zroc(rb.fit(data, "evsdt"), "b").figure.savefig(io.BytesIO())


@pytest.mark.parametrize(
    ("data", "model"),
    [
        (LINEUPS, "evsdt"),
        (RATINGS, "evsdt"),
        (rb.Data.paired([50, 30, 15, 5], [10, 20, 30, 40]), "evsdt"),
        (rb.Data.ranking([60, 20, 12, 8]), "evsdt"),
        (rb.Data.similarity([80, 5, 15], [10, 70, 20], {"1": [60, 10, 30], "2": [30, 10, 60]}), "mst"),
    ],
    ids=lambda value: getattr(getattr(value, "layout", None), "task", value),
)
def test_each_task_draws_its_fit(data, model, key):
    for ax, caption in task_plots(rb.fit(data, model)):
        ax.figure.savefig(io.BytesIO(), dpi=40)
        assert any(name.startswith(("EVSD", "MST")) for name in key(ax))
        assert caption


def test_meta_d_is_drawn_against_d_prime(marks):
    result = rb.meta_d(rb.Data.ratings([[8, 17, 25, 50], [0, 0, 9, 9]], [[45, 30, 18, 7], [9, 9, 0, 0]]))
    ax = plot_meta_d(result)
    np.testing.assert_allclose(marks(ax, "o")[0], result.to_frame()[["d_prime", "meta_d"]][:1])
    assert ax.get_title() == "1 without an estimate not shown"
