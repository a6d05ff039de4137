import numpy as np
import pandas as pd
import pytest

import recmem_bayes as rb
from tests.io.advice import followed


def with_code(trials, code):
    """The log, and 40 further trials whose rating is this code."""
    return pd.concat([trials, trials[:40].assign(rating=code)])


@pytest.fixture
def two_step(trials):
    said_old = trials.rating > 3
    return trials.drop(columns="rating").assign(
        response=np.where(said_old, "yes", "no"),
        confidence=np.where(said_old, trials.rating - 3, 4 - trials.rating),
    )


@pytest.mark.parametrize("code", [0, 8, 9, 99, -1, -99, "timeout"])
def test_a_code_for_no_response_is_never_a_rating(code, trials, expected):
    with pytest.raises(rb.RecmemError, match=rf"row 601, column 'rating': '{code}'.*--missing"):
        rb.read(with_code(trials, code))
    data = rb.read(with_code(trials, code), missing=code)
    assert data.counts.tolist() == expected
    assert "Left out 40 trials without a response." in data.notes


def test_a_code_next_to_the_scale_must_behave_as_its_end(trials, expected):
    assert rb.read(trials.assign(rating=trials.rating - 1)).counts.tolist() == expected
    assert rb.read(trials.assign(rating=trials.rating + 3)).counts.tolist() == expected
    for frame in (
        with_code(trials[trials.rating < 6], 0),
        with_code(trials.assign(rating=trials.rating + 2), 9),
    ):
        with pytest.raises(rb.RecmemError, match="may not be a point of the scale"):
            rb.read(frame)


def test_ratings_that_nobody_used(trials, expected):
    inner = rb.read(trials[trials.rating != 5])
    assert inner.counts.tolist() == (np.array(expected) * [1, 1, 1, 1, 0, 1]).tolist()
    assert "Nobody used 5 in the column 'rating'." in inner.notes
    assert rb.read(trials[trials.rating > 1]).layout.width == 5
    outer = rb.read(trials[trials.rating > 1], categories=6)
    assert outer.counts.tolist() == (np.array(expected) * [0, 1, 1, 1, 1, 1]).tolist()
    with pytest.raises(rb.RecmemError, match="'6' is outside a scale from 1 to 5"):
        rb.read(trials, categories=5)


@pytest.mark.parametrize("codes", [[-3, -2, -1, 1, 2, 3], [*"sdfjkl"], [6, 5, 4, 3, 2, 1]])
def test_a_listed_scale(codes, trials, expected):
    frame = trials.assign(rating=np.array(codes)[trials.rating - 1])
    assert rb.read(frame, scale=codes).counts.tolist() == expected
    with pytest.raises(rb.RecmemError):
        rb.read(frame)


def test_a_continuous_scale(trials, expected):
    frame = trials.assign(rating=trials.rating + np.arange(600) / 601)
    assert rb.read(frame, cuts="2,3,4,5,6").counts.tolist() == expected
    assert rb.read(trials, cuts=[2, 3, 4, 5, 6]).counts.tolist() == expected
    assert rb.read(frame, bins=4).counts.sum(axis=(0, 1)).tolist() == [150] * 4
    for source, options, message in [
        (frame, {}, "--cuts"),
        (frame, {"cuts": "3,2"}, "rising numbers"),
        (frame, {"cuts": "25,50"}, "no cut lies between"),
        (trials, {"bins": 12}, "share a value"),
        (with_code(frame, -99), {"bins": 4}, "'-99' lies far"),
    ]:
        with pytest.raises(rb.RecmemError, match=message):
            rb.read(source, **options)


def test_performance_below_chance_is_settled_either_way(trials, expected):
    frame = trials.assign(rating=7 - trials.rating)
    with pytest.raises(rb.RecmemError, match=r"below chance.*--direction reversed.*--direction normal"):
        rb.read(frame)
    assert rb.read(frame, direction="reversed").counts.tolist() == expected
    assert rb.read(frame, direction="normal").counts[..., ::-1].tolist() == expected


def test_chance_and_base_rates_are_not_taken_for_reversal():
    assert len(rb.read(rb.Data.binary([9], [11], [11], [9]).to_frame())) == 1
    # Summed over levels, hits are rarer than false alarms; within each, they are more frequent.
    assert len(rb.read(rb.Data.binary([200, 95], [700, 5], [10, 800], [90, 100]).to_frame())) == 1


def test_response_and_confidence(two_step, expected):
    assert rb.read(two_step).counts.tolist() == expected
    yes_no = np.reshape(expected, (3, 2, 2, 3)).sum(axis=3).tolist()
    assert rb.read(two_step, ignore="confidence").counts.tolist() == yes_no
    flipped = two_step.assign(confidence=4 - two_step.confidence)
    with pytest.raises(rb.RecmemError, match=r"--surest low.*--surest high"):
        rb.read(flipped)
    assert rb.read(flipped, surest="low").counts.tolist() == expected


def test_a_rating_is_not_taken_for_confidence_nor_the_reverse(trials, two_step, expected):
    assert rb.read(trials.assign(response=two_step.response)).counts.tolist() == expected
    whole = two_step.assign(confidence=trials.rating)
    assert rb.read(whole).counts.tolist() == expected
    for frame, options in [
        (whole, {"confidence": "confidence"}),
        (whole.drop(columns="response"), {"confidence": "confidence"}),
        (two_step, {"rating": "confidence"}),
        (two_step.rename(columns={"confidence": "rating"}), {}),
        (two_step.rename(columns={"response": "r1"}), {}),
        (two_step.rename(columns={"response": "r1", "confidence": "rating"}), {}),
    ]:
        assert followed(frame, **options).counts.tolist() == expected


def test_codes_that_could_mean_either(two_step, expected):
    coded = two_step.assign(
        stimulus=(two_step.stimulus == "old") * 1, response=(two_step.response == "yes") * 1
    )
    keyed = coded.assign(response=np.where(coded.response, "f", "j"))
    three = pd.concat([coded, coded[:5].assign(response=2)])
    for frame, options, more, message in [
        (coded, {}, {"old": 1}, "could mean an old or a new item.*--old"),
        (coded, {}, {"new": 0}, "--old 1"),
        (keyed, {"old": 1}, {"said_old": "F"}, "--said-old"),
        (three, {"old": 1, "said_old": 1}, {"missing": "response=2"}, "--missing"),
        (pd.concat([coded, coded[:5].assign(stimulus=2)]), {"old": 1}, {"keep": "stimulus<2"}, "--keep"),
    ]:
        with pytest.raises(rb.RecmemError, match=message):
            rb.read(frame, **options)
        assert rb.read(frame, **options, **more).counts.tolist() == expected


def test_a_code_for_no_response_in_one_column_spares_the_other(two_step, expected):
    coded = two_step.assign(response=(two_step.response == "yes") * 1)
    frame = pd.concat([coded, coded[:5].assign(confidence=0)])
    with pytest.raises(rb.RecmemError, match="--missing confidence=0"):
        rb.read(frame, said_old=1, missing=0)
    assert rb.read(frame, said_old=1, missing="confidence=0").counts.tolist() == expected


@pytest.mark.parametrize("step", [1, -1])
def test_running_totals(step, expected):
    totals = np.array(expected)[..., ::step].cumsum(axis=2)[..., ::step]
    frame = rb.Data.ratings(totals[:, 0], totals[:, 1]).to_frame().rename(columns=str.title)
    with pytest.raises(rb.RecmemError, match=r"look cumulative.*--cumulative yes"):
        rb.read(frame)
    assert rb.read(frame, cumulative=True).counts.tolist() == expected
    assert rb.read(frame, cumulative="no").counts.tolist() == totals.tolist()
