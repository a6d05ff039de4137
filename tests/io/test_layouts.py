import numpy as np
import pandas as pd
import pytest

import recmem_bayes as rb


def described(data):
    return data.layout, data.ids, dict(data.traits), data.counts.tolist()


def test_wide_binary(read_text):
    data = read_text(
        "id,Hits_10,Misses_10,False alarms 10,CR_10,hit2,miss2,fa2,cr2,age\na,9,1,2,8,7,3.0,0,10,31\n"
    )
    assert data.layout.levels == ("2", "10")
    assert data.counts.tolist() == [[[3, 7], [10, 0], [1, 9], [8, 2]]]
    assert data.traits == {"age": ("31",)}


def test_wide_rows_are_people_or_parts_of_one(read_text):
    assert read_text("hit,miss,fa,cr,hit_rate,fa_rate\n9,1,2,8,.9,.2\n7,3,1,9,.7,.1\n").ids == ("1", "2")
    data = read_text("id,bias,hit,miss,fa,cr\na,lax,9,1,2,8\na,strict,7,3,1,9\n")
    assert (data.layout.levels, data.counts[0, :, 1].tolist()) == (("lax", "strict"), [9, 2, 7, 1])


def test_wide_ratings_by_heading_or_option(read_text):
    counts = [[[1, 2, 3, 9], [8, 4, 2, 0]]]
    for header, options in [
        ("old1,old2,old3,old4,new1,new2,new3,new4", {}),
        ("OLD_2new,OLD_1new,OLD_1old,OLD_2old,NEW_2new,NEW_1new,NEW_1old,NEW_2old", {}),
        ("a,b,c,d,e,f,g,h", {"old_columns": "a,b,c,d", "new_columns": list("efgh")}),
    ]:
        assert read_text(f"{header}\n1,2,3,9,8,4,2,0\n", **options).counts.tolist() == counts


def test_rows_in_any_order(trials, expected):
    data = rb.read(trials.sample(frac=1, random_state=0))
    assert [data.person(name).counts[0].tolist() for name in ("007", "7", "Zoë")] == expected


def test_other_columns_are_traits_or_added_over(trials, expected, capsys):
    frame = trials.assign(age=np.repeat([20, 31, 20], 200), rt=np.arange(600) / 7, frequency="high")
    data = rb.read(frame)
    assert (data.counts.tolist(), data.trait("age")) == (expected, ("20", "31", "20"))
    assert data.notes == ("Read 3 people, 600 trials, 6-point ratings.", "Added up over the columns rt.")
    assert tuple(capsys.readouterr().err.splitlines()) == data.notes
    rb.read(frame, quiet=True)
    assert capsys.readouterr() == ("", "")


def test_counts_add_over_sessions(read_text):
    rows = "".join(f"{day},old,old,5\n{day},new,new,4\n" for day in "ab")
    assert read_text("day,stimulus,response,count\n" + rows).counts.tolist() == [[[0, 10], [8, 0]]]


def test_rows_to_keep(trials, expected):
    frame = pd.concat([trials.assign(phase="Test", rt=1.0), trials.assign(phase="study", rt=2.0)])
    for keep in ("phase=test", "phase != study", "rt<1.5", ["rt>=1", "rt=1"]):
        assert rb.read(frame, keep=keep).counts.tolist() == expected
    assert rb.read(trials, keep="id=007,Zoë").ids == ("007", "Zoë")
    with pytest.raises(rb.RecmemError, match="no row has 'stdy'"):
        rb.read(frame, keep="phase!=stdy")


def test_several_columns_make_an_id(trials):
    data = rb.read(trials.assign(lab=["a", "b"] * 300), id="lab,id")
    assert (data.ids[:3], data.trait("lab")[:3]) == (("a/007", "b/007", "a/7"), ("a", "b", "a"))


@pytest.mark.parametrize("lures", ["", "NA", "lure"])
def test_classes_share_lures_without_their_labels(lures, trials):
    depth = np.where(trials.stimulus == "old", ["deep", "shallow"] * 300, lures)
    data = rb.read(trials.assign(depth=depth), condition="depth")
    assert sorted(data.layout.conditions) == ["deep", "shallow"]
    assert data.trials.sum(axis=0).tolist() == [(depth == c).sum() for c in (*data.layout.conditions, lures)]


def test_one_column_makes_blocks_and_another_classes(trials):
    frame = trials.assign(
        depth=np.where(trials.stimulus == "old", ["deep", "shallow"] * 300, ""),
        kind=["face", "face", "word", "word"] * 150,
    )
    data = rb.read(frame, condition=["depth", "kind"])
    sizes = frame.groupby(["kind", "depth"]).size()
    assert {
        tree.condition: n for tree, n in zip(data.layout.trees, data.trials.sum(axis=0), strict=True)
    } == {f"{kind}/{depth}".strip("/"): n for (kind, depth), n in sizes.items()}
    assert all(tree.condition.startswith(tree.block) and tree.block for tree in data.layout.trees)


def test_the_stimulus_column_may_name_the_classes(trials):
    frame = trials.assign(stimulus=np.where(trials.stimulus == "old", ["strong", "weak"] * 300, "new"))
    data = rb.read(frame, old="strong,weak", condition="stimulus")
    assert (sorted(data.layout.conditions), len(data.layout.trees)) == (["strong", "weak"], 3)


@pytest.mark.parametrize("lures_too", [True, False])
def test_a_condition_between_people_is_a_group(lures_too, trials, expected):
    groups = np.where((trials.stimulus == "old") | lures_too, np.repeat(["a", "b", "a"], 200), "")
    data = rb.read(trials.assign(condition=groups))
    assert (data.counts.tolist(), data.trait("condition")) == (expected, ("a", "b", "a"))


def test_people_who_say_nothing_are_listed(trials):
    extra = [("a", "old", 6), ("a", "old", 5), ("b", "old", None), ("c", "old", 6), ("c", "new", 6)]
    data = rb.read(pd.concat([trials, pd.DataFrame(extra, columns=trials.columns)]))
    assert data.unusable() == {3: "no lures", 4: "no responses"}
    assert data.notes[1:] == (
        "Left out 1 trial without a response.",
        "Cannot be used, with no lures: a.",
        "Cannot be used, with no responses: b.",
        "Used a single response category: c.",
    )


def test_a_wide_row_without_counts_stops_nobody(read_text):
    assert read_text("id,hit,miss,fa,cr\na,9,1,2,8\nb,,,,\n").unusable() == {1: "no responses"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,hit,miss,fa,cr\na,9,1,2,8\nb,9,-1,2,8", "line 3, column 'miss': '-1' is a negative count"),
        ("id,hit,miss,fa,cr\na,0.9,0.1,0.2,0.8", "line 2, column 'hit'.*not proportions"),
        ("id,hit,miss,fa,cr\na,90%,10%,20%,80%", "percentage"),
        ("id,hit,miss,fa,cr\na,9,,2,8", "line 2, column 'miss': the empty cell is a missing count"),
        ("id;hit;miss;fa;cr\na;1.000;1;2;8\nb;900;1;2;8", "between thousands"),
        ("id,hit,miss,fa,cr\na,9,1,2,8\na,9,1,2,7", "line 3.*person 'a' repeat.*line 2"),
        ("id,hit,miss,fa,cr\na,9,1,0,0", "nobody's data can be used.*no lures"),
        ("id,hit,miss,fa,cr\n,9,1,2,8", "line 2, column 'id'.*names no person"),
        ("id,hit,miss,fa,cr\nMean,9,1,2,8\na,9,1,2,8", "summary, not a person"),
        ("id,hit,miss,fa,cr,hit\na,9,1,2,8,7", "are the same count"),
        ("id,hit1,miss1,fa1,cr1,hit2,miss2,fa2\na,9,1,2,8,7,3,1", "no column for cr"),
        ("id,hit_rate,fa_rate\na,.9,.2", "not proportions"),
        ("old1,old2,old3,new1,new2\n1,2,3,3,2", "'old3' has no counterpart for lures"),
        ("stimulus,response\nold,old\nold,new", "no lures"),
        ("stimulus,response\nold,\nnew,NA", "holds no responses"),
        ("stimulus,response\nold,old\n,new", "line 3, column 'stimulus'"),
        ("bias,stimulus,response\n1,old,old\n#DIV/0!,new,new", "line 3.*names no bias level"),
        ("stimulus,response,count\nold,old,3\nnew,new,2\nOLD,old,4", "line 4.*repeat.*line 2"),
        ("stimulus,response,share\nold,old,.9\nold,new,.1\nnew,new,.8\nnew,old,.2", "as a table of counts"),
        ("stimulus,response,freq\nold,old,30\nold,old,12\nnew,new,8", "--count freq.*--ignore freq"),
        ("id,subject,stimulus,response\n1,a,old,old\n1,b,new,new", "subject, id could be the id"),
        ("stimulus,response,response\nold,old,new", "could be the response"),
    ],
)
def test_refusals_name_place_and_cause(text, message, read_text):
    with pytest.raises(rb.RecmemError, match=rf"data\.csv.*{message}"):
        read_text(text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stimulos": "x"}, "Did you mean 'stimulus'"),
        ({"id": "idd"}, "no column 'idd'"),
        ({"id": "rating", "rating": "rating"}, "two meanings"),
        ({"direction": "up"}, "normal, reversed"),
        ({"categories": 1}, "from 2 to 100"),
        ({"cuts": 1, "bins": 2}, "not both"),
        ({"surest": "low"}, "does not apply"),
        ({"sheet": "a"}, "does not apply"),
        ({"old": "studied"}, "no trial has the code 'studied'"),
        ({"keep": "rating"}, "is not a rule"),
    ],
)
def test_no_option_is_ignored(options, message, trials):
    with pytest.raises(rb.RecmemError, match=message):
        rb.read(trials, **options)


@pytest.mark.parametrize(
    ("name", "options", "people", "pooled"),
    [
        (
            "prm09.txt.gz",
            {"stimulus": "cond", "old": 1},
            97,
            [[1823, 3470, 2724, 2752, 4001, 8471], [6282, 6973, 4096, 2513, 2100, 1290]],
        ),
        (
            "kantner.csv",
            {"old": 1, "condition": "StimulusType"},
            74,
            [
                *([173, 388, 319, 258, 537, 1877], [880, 1181, 611, 331, 355, 194]),
                *([224, 442, 273, 233, 635, 1005], [666, 939, 473, 218, 370, 146]),
            ],
        ),
        (
            "juola.txt",
            {"old": 1, "surest": "low", "bias": "Target_frequency"},
            47,
            [[1190, 1804, 364, 300, 1409, 6683], [4635, 3676, 559, 308, 1108, 1464]],
        ),
    ],
)
def test_trial_logs_of_labs(name, options, people, pooled, real_data):
    data = rb.read(real_data / "raw" / name, **options)
    assert len(data) == people
    assert data.counts.reshape(people * len(data.layout.levels), -1, 6).sum(axis=0).tolist() == pooled


def test_published_tables(real_data):
    roc6 = rb.read(real_data / "roc6.csv")
    assert described(rb.read(real_data / "raw" / "roc6.csv")) == described(roc6)
    assert (len(roc6), len(roc6.designs()), len(set(roc6.trait("exp")))) == (459, 37, 12)
    design = rb.Design.binary([6, 15, 30, 45, 54], [54, 45, 30, 15, 6])
    assert rb.read(real_data / "broeder.csv").design == design
