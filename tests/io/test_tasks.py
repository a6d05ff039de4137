"""Each task's usual layouts, against the constructors' counts."""

import numpy as np
import pandas as pd
import pytest

import recmem_bayes as rb
from tests.io.advice import followed

PRESENT = {"suspect": [81, 122, 74], "filler": [21, 15, 6], "reject": 128}
ABSENT = {"filler": [78, 34, 14], "reject": 317}
OLD = {"new": [29], "know": [12, 10, 5], "remember": [2, 6, 43]}
NEW = {"new": [74], "know": [19, 8, 1], "remember": [4, 4, 5]}


def log(columns, rows):
    """A row per trial, shuffled, from rows that end in a count."""
    frame = pd.DataFrame([row[:-1] for row in rows for _ in range(row[-1])], columns=columns.split(","))
    return frame.sample(frac=1, random_state=0).reset_index(drop=True)


def assert_reads_as(expected, frame, **options):
    data = rb.read(frame, **options)
    for found in (data, rb.read(frame, meaning=data.meaning)):
        assert (found.layout, found.counts.tolist()) == (expected.layout, expected.counts.tolist())


def witnesses(absent=ABSENT):
    rows = [
        (lineup, answer, confidence, count)
        for lineup, answers in (("present", PRESENT), ("absent", absent))
        for answer, counts in answers.items()
        for confidence, count in (
            zip((1, 2, 3), counts, strict=True) if answer != "reject" else [(None, counts)]
        )
    ]
    return log("culprit_present,id_type,conf_level", rows).assign(lineup_size=6)


def test_lineups_of_sdtlu_and_pywitness():
    expected, frame = rb.Data.lineups(6, PRESENT, ABSENT), witnesses()
    assert_reads_as(expected, frame)
    assert_reads_as(
        expected,
        frame.assign(culprit_present=frame.culprit_present == "present").drop(columns="lineup_size"),
        size=6,
    )
    theirs = pd.DataFrame(
        {
            "participantId": range(len(frame)),
            "lineupSize": 6,
            "targetLineup": "target" + frame.culprit_present.str.title(),
            "responseType": frame.id_type + "Id",
            "confidence": frame.conf_level.map({1: 60, 2: 80, 3: 100}).fillna(50)
            - np.arange(len(frame)) % 2 * 10,
        }
    )
    labels = ["50–60", "70–80", "90–100"]
    assert_reads_as(rb.Data.lineups(6, PRESENT, ABSENT, confidence=labels), theirs, cuts="70,90")
    assert (
        followed(
            theirs.assign(confidence=theirs.confidence.clip(upper=90) + np.arange(len(frame)) % 7)
        ).counts.tolist()
        == expected.counts.tolist()
    )
    assert followed(frame.assign(conf_level=4 - frame.conf_level)).counts.tolist() == expected.counts.tolist()
    coded = frame.replace({"reject": 0, "filler": 2, "suspect": 1})
    assert_reads_as(expected, coded, response_codes="reject=0,suspect=1,filler=2")


def test_designated_suspects_sequences_showups_and_conditions():
    absent = ABSENT | {"suspect": [9, 4, 1]}
    frame = witnesses(absent)
    assert_reads_as(rb.Data.lineups(6, PRESENT, absent), frame)
    data = followed(frame.assign(suspect_position=2))
    assert data.layout == rb.Data.lineups(6, PRESENT, absent, sequential=True, position=2).layout
    showups = [{key: own[key] for key in ("suspect", "reject")} for own in (PRESENT, absent)]
    assert_reads_as(rb.Data.lineups(1, *showups), frame[frame.id_type != "filler"].assign(lineup_size=1))
    with pytest.raises(rb.RecmemError, match="a showup has none"):
        rb.read(frame.assign(lineup_size=1))
    both = rb.Data.conditions(dict.fromkeys(("long", "short"), rb.Data.lineups(6, PRESENT, absent)))
    assert_reads_as(
        both, pd.concat([frame.assign(delay="long"), frame.assign(delay="short")]), condition="delay"
    )


def test_ranks():
    counts = [50, 20, 12, 8]
    frame = log("rank", list(enumerate(counts, 1)))
    for own in (
        frame,
        frame.assign(set_size=4),
        pd.DataFrame([counts], columns=["rank1", "Rank 2", "rank3", "rank_4"]),
    ):
        assert_reads_as(rb.Data.ranking(counts), own)
    for own in (frame - 1, 5 - frame):
        assert followed(own).counts.tolist() == [[counts]]
    second_choice = rb.Data.ranking([50, 20, 20], size=4)
    assert_reads_as(second_choice, frame.replace({3: "3+", 4: "3+"}), size=4)
    assert followed(frame.clip(upper=3), size=4).layout == second_choice.layout
    with pytest.raises(rb.RecmemError, match="beyond the number of alternatives"):
        rb.read(frame, size=3)
    strengths = pd.concat([frame.assign(strength="weak"), frame.assign(strength="strong")])
    both = rb.Data.conditions(dict.fromkeys(("weak", "strong"), rb.Data.ranking(counts)), shared_lures=True)
    assert_reads_as(both, strengths)


def test_forced_choices():
    expected = rb.Data.forced_choice([30], [10], size=3)
    assert_reads_as(expected, log("accuracy", [(1, 30), (0, 10)]), size=3)
    assert_reads_as(expected, log("correct", [(True, 30), (False, 10)]).assign(alternatives=3))
    assert_reads_as(expected, pd.DataFrame({"correct": [30], "incorrect": [10]}), size=3)
    assert_reads_as(
        expected, log("target_position,response", [(1, 1, 10), (2, 2, 10), (3, 3, 10), (1, 3, 10)]), size=3
    )
    assert followed(pd.DataFrame({"correct": [30], "incorrect": [10]})).counts.tolist() == [[[30, 10]]]


def test_two_alternatives_with_confidence():
    first, second = [40, 20, 8, 2], [3, 9, 25, 33]
    answers = [("left", 2), ("left", 1), ("right", 1), ("right", 2)]
    rows = [
        (side, *answer, n)
        for side, own in (("left", first), ("right", second))
        for answer, n in zip(answers, own, strict=True)
    ]
    frame = log("target_side,response,confidence", rows)
    assert_reads_as(rb.Data.paired(first, second), frame)
    coded = frame.replace({"left": 1, "right": 2}).rename(columns={"target_side": "Stimulus"})
    assert_reads_as(rb.Data.paired(first, second), coded, task="paired")
    with pytest.raises(rb.RecmemError, match="--task paired"):
        rb.read(coded)


def test_ratings_and_choices_of_the_same_people():
    frame = pd.DataFrame(
        [[2, 9, 30, 25, 8, 3, 30, 10]],
        columns=[*(f"{k}{n}" for k in ("old", "new") for n in "123"), "correct", "incorrect"],
    )
    ratings = rb.Data.ratings([2, 9, 30], [25, 8, 3])
    assert_reads_as(
        rb.Data.joint(ratings, rb.Data.forced_choice([30], [10], 3, find="new")), frame, size=3, find="new"
    )
    assert_reads_as(ratings, frame)
    assert "Did not count the columns correct, incorrect" in " ".join(rb.read(frame).notes)


def test_remember_know():
    rows = [
        (item, answer, step + 1 + (answer != "new"), count)
        for item, answers in (("old", OLD), ("new", NEW))
        for answer, counts in answers.items()
        for step, count in enumerate(counts)
    ]
    frame, expected = log("stimulus,judgment,rating", rows), rb.Data.remember_know(OLD, NEW)
    assert_reads_as(expected, frame)
    plain = expected.without_confidence()
    assert_reads_as(plain, frame.assign(judgment=frame.judgment.str[0].str.upper()).drop(columns="rating"))
    coded = frame.drop(columns="rating").assign(
        judgment=frame.judgment.map({"new": 3, "know": 2, "remember": 1})
    )
    assert_reads_as(plain, coded, response_codes="remember=1,know=2,new=3")
    # The judgment is asked only after "old".
    later = frame.assign(rk=frame.judgment.replace({"new": None})).drop(columns="judgment")
    assert_reads_as(expected, later, task="remember_know")
    assert rb.read(later).layout.task == "ratings"
    decided = later.assign(
        response=np.where(later.rating > 1, "old", "new"), confidence=(later.rating - 1).replace({0: None})
    )
    assert_reads_as(expected, decided.drop(columns="rating"), judgment="rk")
    assert_reads_as(plain, decided.drop(columns=["rating", "confidence"]), judgment="rk")


def test_remember_know_with_confidence_in_each_answer():
    old, new = (
        {"new": own[:2], "know": own[2:4], "remember": own[4:]}
        for own in ([3, 7, 9, 8, 4, 30], [30, 14, 9, 3, 2, 1])
    )
    rows = [
        (item, answer, 2 - step if answer == "new" else step + 1, count)
        for item, answers in (("old", old), ("new", new))
        for answer, counts in answers.items()
        for step, count in enumerate(counts)
    ]
    assert_reads_as(rb.Data.remember_know(old, new), log("stimulus,response,confidence", rows))


def test_source_judgments():
    counts = np.array([[16, 6, 14], [9, 12, 17], [15, 10, 51]])
    expected, labels = rb.Data.source(*counts), ["female", "male", "new"]
    rows = [(labels[i], labels[j], counts[i, j]) for i in range(3) for j in range(3)]
    assert_reads_as(expected, log("source,response", rows))
    assert_reads_as(expected, pd.DataFrame([counts.ravel()], columns=[a + b for a in "EUN" for b in "EUN"]))
    coded = log("source,response", rows).replace({"female": 1, "male": 2, "new": 0})
    assert_reads_as(expected, coded, stimulus_codes="A=1,B=2,new=0")


def test_source_and_associative_ratings():
    a, b = [4, 9, 20, 40], [38, 22, 9, 5]
    rows = [
        (kind, step, count)
        for kind, own in (("intact", a), ("rearranged", b))
        for step, count in enumerate(own, 1)
    ]
    assert_reads_as(rb.Data.source_ratings(a, b), log("stimulus,rating", rows))
    frame = log("source,SourceConf", [*rows, (0, 2, 30)]).replace({"intact": 2, "rearranged": 1})
    data = followed(frame)
    assert (data.layout.task, data.counts.tolist()) == ("source_ratings", [[a, b]])


def test_similarity():
    kinds = {
        ("target", 0): [40, 3, 7],
        ("foil", 0): [4, 38, 8],
        ("lure", 2): [8, 3, 14],
        ("lure", 1): [15, 2, 8],
    }
    rows = [
        (*kind, answer, n)
        for kind, own in kinds.items()
        for answer, n in zip(("Old", "New", "Similar"), own, strict=True)
    ]
    old, new, second, first = kinds.values()
    frame = log("trial_type,LBin,resp", [*rows, ("lure", 1, "missing", 4)])
    assert_reads_as(rb.Data.similarity(old, new, {"1": first, "2": second}), frame)


def test_options_of_another_task_are_refused():
    with pytest.raises(rb.RecmemError, match=r"--old.*does not apply: the task is lineup"):
        rb.read(witnesses(), old=1)
    with pytest.raises(rb.RecmemError, match="Did you mean 'lineup'"):
        rb.read(witnesses(), task="lineups")
    with pytest.raises(rb.RecmemError, match="a row for every response"):
        rb.read(rb.Data.lineups(6, PRESENT, ABSENT).to_frame().drop(index=1))


@pytest.mark.parametrize(
    ("name", "options", "people", "first_tree"),
    [
        ("afc2_ratings_siedlecka2019", {"task": "paired"}, 38, None),
        ("lineup_gronlund_sdtlu", {"task": "sequential_lineup", "surest": "low"}, 1, None),
        ("lineup_palmer_sdtlu", {"condition": "delay", "surest": "low"}, 1, None),
        ("lineup_sealecarlisle2019", {"cuts": "70,90"}, 1, [128, 21, 15, 6, 81, 122, 74]),
        ("mst_leestark2022", {"keep": "response!=missing"}, 21, None),
        ("ranking_six_experiments", {"id": "study,person"}, 265, None),
        ("ranking_six_experiments", {"keep": "study=kks12"}, 30, [1801, 488, 407, 304]),
        ("rk_gardinerjava_replication", {"condition": "item_type"}, 51, None),
        ("rk_ratings_rotello2005", {}, 1, [290, 122, 106, 101, 92, 59, 26, 38, 61, 109, 433]),
        (
            "source_lange_exp1",
            {"task": "source_ratings", "old": 2, "keep": "source!=0"},
            35,
            [149, 419, 491, 414, 567, 925],
        ),
        ("source_mpt_arnold2013", {"keep": "group=encoding"}, 24, [168, 67, 149]),
        ("yn_plus_fc_dobbins2023_e1", {"size": 3, "find": "new"}, 88, None),
    ],
)
def test_published_data(name, options, people, first_tree, real_data):
    data = rb.read(real_data / "tasks" / f"{name}.csv", **options)
    frame = pd.read_csv(real_data / "tasks" / f"{name}.csv")
    assert len(data) == people
    if first_tree:
        assert data.counts.sum(axis=0)[0].tolist() == first_tree
    elif "keep" not in options:
        assert data.counts.sum() == frame.filter(regex="^(count|OLD|NEW|(in)?correct)").to_numpy().sum()
