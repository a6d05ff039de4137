"""Each task's scores, against published values and sums done by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import recmem_bayes as rb

PRESENT = {"suspect": [81, 122, 74], "filler": [21, 15, 6], "reject": 128}
ABSENT = {"filler": [78, 34, 14], "reject": 317}
z = stats.norm.ppf


def scores(data):
    return rb.describe(data).to_frame().iloc[0]


def test_the_criterion_is_that_between_new_and_old():
    row = scores(rb.Data.ratings([10, 10, 30, 50], [40, 30, 20, 10]))
    assert row.criterion == pytest.approx(-(z(0.8) + z(0.3)) / 2)
    assert np.isnan(scores(rb.Data.ratings([10, 30, 60], [50, 30, 20])).criterion)


def test_each_class_of_lure_has_its_row():
    table = rb.describe(rb.Data.ratings([20, 80], {"novel": [90, 10], "similar": [60, 40]})).to_frame()
    assert table.lures.tolist() == ["novel", "similar"]
    assert table.d_prime.tolist() == pytest.approx([z(0.8) - z(0.1), z(0.8) - z(0.4)])


def test_forced_choice_and_ranks():
    # Hacker and Ratcliff's (1979) table has 1.68 for 75% among four.
    assert scores(rb.Data.forced_choice([75], [25], size=4)).d_prime == pytest.approx(1.68, abs=0.005)
    assert scores(rb.Data.forced_choice([80], [20])).d_prime == pytest.approx(np.sqrt(2) * z(0.8), abs=1e-6)
    assert scores(rb.Data.ranking([1801, 488, 407, 304])).second_choice == pytest.approx(488 / 1199)
    row = scores(rb.Data.paired([50, 30, 15, 5], [10, 20, 30, 40]))
    assert (row.accuracy, row.d_prime) == pytest.approx((0.75, (z(0.7) - z(0.2)) / np.sqrt(2)))


def test_judgments():
    row = scores(
        rb.Data.remember_know(
            {"new": 20, "know": 30, "remember": 50}, {"new": 70, "know": 20, "remember": 10}
        )
    )
    assert (row.recollection, row.familiar, row.familiarity) == pytest.approx((0.4, 0.6, 0.6 - 2 / 9))
    row = scores(rb.Data.source([60, 20, 20], [30, 30, 40], [15, 5, 80]))
    assert (row.hit, row.fa, row.source_accuracy, row.guess_a) == pytest.approx((0.7, 0.2, 0.625, 0.75))
    row = scores(rb.Data.similarity([80, 5, 15], [10, 70, 20], {"1": [60, 10, 30], "2": [30, 10, 60]}))
    assert (row.rec, row.ldi, row.ldi_2) == pytest.approx((0.7, 0.25, 0.4))


def test_lineups_as_pywitness_scores_them():
    data = rb.Data.lineups(6, PRESENT, ABSENT)
    result = rb.describe(data)
    area = result.table("partial_area").iloc[0]
    assert (area.area, area.limit) == pytest.approx((0.019825, 0.047404), abs=1e-6)
    assert result.table("confidence_accuracy").accuracy.tolist() == pytest.approx(
        [0.8617, 0.9556, 0.9694], abs=5e-5
    )
    guilty, innocent = 0.2 * 74 / 447, 0.8 * 14 / 443 / 6
    assert rb.describe(data, base_rate=0.2).table("confidence_accuracy").accuracy[2] == pytest.approx(
        guilty / (guilty + innocent)
    )
    # A triangle under the ROC's first stretch.
    assert rb.describe(data, limit=0.004).table("partial_area").area[0] == pytest.approx(
        0.004**2 / 2 * (74 / 447) / (14 / 443 / 6)
    )
    with pytest.raises(rb.RecmemError, match="limit cannot be"):
        rb.describe(data, limit=0.5)
    with pytest.raises(rb.RecmemError, match="are for lineups"):
        rb.describe(rb.Data.ranking([5, 3]), base_rate=0.5)


def test_the_test_of_areas_holds_its_size_and_intervals_cover():
    random = np.random.default_rng(0)
    present, absent = np.array([81, 122, 74, 42, 128]) / 447, np.array([78, 34, 14, 317]) / 443

    def experiment(shares):
        p, a = random.multinomial(400, shares), random.multinomial(400, absent)
        return rb.Data.lineups(
            6, {"suspect": p[:3], "filler": [p[3], 0, 0], "reject": p[4]}, {"filler": a[:3], "reject": a[3]}
        )

    def described(shares):
        both = rb.Data.conditions({"a": experiment(present), "b": experiment(shares)})
        return rb.describe(both, base_rate=0.5, samples=500)

    results = [described(present) for _ in range(200)]
    assert 3 <= sum(result.table("partial_area_tests").p[0] < 0.05 for result in results) <= 19
    truth = present[1] / (present[1] + absent[1] / 6)
    rows = [result.table("confidence_accuracy").iloc[1] for result in results]
    assert 181 <= sum(row.low < truth < row.high for row in rows) <= 198
    assert described(np.array([0.15, 0.15, 0.05, 0.2, 0.45])).table("partial_area_tests").p[0] < 0.001


def test_similarity_scores_are_the_authors_where_nobody_skipped_a_trial(real_data):
    """Lee and Stark keep skipped trials in their denominators, and only person 10 has none."""
    scores = rb.describe(rb.read(real_data / "tasks" / "mst_leestark2022.csv")).to_frame().set_index("id")
    authors = pd.read_csv(real_data.parent / "reference" / "tasks" / "mst_authors_ldi_rec.csv", index_col=0)
    assert scores.loc["10", ["ldi", "rec"]].tolist() == pytest.approx(authors.loc[10].tolist())
