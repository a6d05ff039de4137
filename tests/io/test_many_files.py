import json

import numpy as np
import pandas as pd
import pytest
import scipy.io

import recmem_bayes as rb
from tests.io.advice import followed


@pytest.fixture
def save(trials, tmp_path):
    """Write each person's trials to these paths, with these ids or without any."""

    def write(paths, ids=None, separator=","):
        for at, name in enumerate(paths):
            own = trials[200 * at : 200 * at + 200].drop(columns="id")
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (own.assign(participant=ids[at]) if ids else own).to_csv(
                tmp_path / name, index=False, sep=separator
            )
        return [tmp_path / name for name in paths]

    return write


def test_a_folder_a_pattern_and_a_list(save, expected, tmp_path):
    paths = save(["p1.csv", "p2.csv", "p10.csv"])
    for name in ("p1.log", "notes.txt", "README.csv", "~$p1.xlsx", "p2.xlsx"):
        (tmp_path / name).write_text("other things")
    for source in (tmp_path, f"{tmp_path}/p*.csv", paths, [*map(str, paths), paths[0]]):
        data = rb.read(source)
        assert (data.ids, data.counts.tolist()) == (("p1", "p2", "p10"), expected)
    assert any("Left out 5 other files" in note for note in rb.read(tmp_path).notes)


def test_ids_from_a_column_or_from_folders(save, expected, tmp_path):
    assert rb.read(save(["a/x.csv", "b/x.csv", "c/x.csv"])).ids == ("a", "b", "c")
    assert rb.read(save(["x.csv", "y.csv", "z.csv"], ["7", "8", "9"])).ids == ("7", "8", "9")


def test_bids(save, expected, tmp_path):
    names = [
        f"sub-0{sub}/beh/sub-0{sub}_task-m_run-{run}_events.tsv" for sub, run in ((1, 1), (1, 2), (2, 1))
    ]
    save(names, separator="\t")
    (tmp_path / "participants.tsv").write_text("participant_id\tage\nsub-01\t20\n")
    for source in (tmp_path, f"{tmp_path}/sub-*/*/*_events.tsv"):
        data = rb.read(source)
        assert data.ids == ("sub-01", "sub-02")
        assert data.counts.tolist() == [np.add(*expected[:2]).tolist(), expected[2]]


@pytest.mark.parametrize("paths", [["young/1.csv", "young/2.csv", "zold/1.csv"], ["a.csv", "b.csv", "c.csv"]])
def test_one_id_in_two_files(paths, save, expected):
    assert followed(save(paths, ["1", "2", "1"])).counts.tolist() == expected


def test_sessions_in_their_own_files(save):
    assert rb.read(save(["1_day1.csv", "2_day1.csv", "1_day2.csv"], ["1", "2", "1"])).trials.sum(
        axis=1
    ).tolist() == [400, 200]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "p4.csv is empty"),
        ("stimulus,rating\nold,1\nold,x\n", "p4.csv, line 3, column 'rating'"),
        ("stimulus,other\nold,1\n", r"p4.csv has no column 'rating'.*--keep 'file!=p4'"),
    ],
)
def test_a_broken_file_is_named(content, message, save, tmp_path):
    save(["p1.csv", "p2.csv", "p3.csv"])
    (tmp_path / "p4.csv").write_text(content)
    with pytest.raises(rb.RecmemError, match=message):
        rb.read(tmp_path)
    if content:
        assert len(rb.read(tmp_path, keep="file!=p4")) == 3


def test_nothing_to_read(tmp_path):
    for source, message in (
        (tmp_path, "no data file"),
        (f"{tmp_path}/*.csv", "No file matches"),
        ([], "empty list"),
        ([3], "int"),
    ):
        with pytest.raises(rb.RecmemError, match=message):
            rb.read(source)


def test_jspsych_screens_are_no_trials(trials, expected, tmp_path):
    for person, own in trials.groupby("id", sort=False):
        screens = [
            {"trial_type": "survey", "response": {"age": 20}},
            {"trial_type": "button", "response": 1, "task": "go"},
        ]
        for row in own.itertuples():
            screens.append({"trial_type": "keys", "stimulus": "+", "response": None})
            screens.append(
                {
                    "trial_type": "button",
                    "stimulus": f"<p>{row.Index}</p>",
                    "item_type": row.stimulus,
                    "response": row.rating - 1,
                    "task": "test",
                }
            )
        (tmp_path / f"{row.Index}.json").write_text(
            json.dumps([screen | {"subject": person} for screen in screens])
        )
    assert rb.read(tmp_path).counts.tolist() == expected


def test_json_in_other_shapes(trials, expected, read_text):
    people = [
        {"id": person, "trials": own.drop(columns="id").to_dict("records")}
        for person, own in trials.groupby("id", sort=False)
    ]
    for text in (
        trials.to_json(orient="records", lines=True),
        json.dumps(trials.to_dict("list")),
        json.dumps({"study": "one", "data": trials.to_dict("records")}),
        json.dumps(people),
        "\n".join(own.to_json(orient="records") for _, own in trials.groupby("id", sort=False)),
    ):
        assert read_text(text, "a.json").counts.tolist() == expected
    with pytest.raises(rb.RecmemError, match=r"a\.json, line 2.*JSON"):
        read_text('[{"a": 1},\n', "a.json")


def test_matlab_in_several_shapes(trials, expected, tmp_path):
    numbers = pd.DataFrame(
        {"id": np.arange(600) // 200, "is_old": (trials.stimulus == "old") * 1, "rating": trials.rating}
    )
    columns = {name: own.to_numpy() for name, own in numbers.items()}
    per_person = [
        {"id": at, "is_old": own.is_old.to_numpy(), "rating": own.rating.to_numpy()}
        for at, own in numbers.groupby("id")
    ]
    for content, options in [
        (columns | {"version": 2}, {}),
        ({"d": columns | {"stimulus": trials.stimulus.to_numpy(dtype=object)}}, {}),
        ({"d": numbers.to_records(index=False)}, {}),
        ({"d": per_person}, {}),
        ({"d": np.array([list(trials.columns), *trials.to_numpy()], dtype=object)}, {}),
        ({"d": numbers.to_numpy()}, {"columns": "id,is_old,rating"}),
    ]:
        scipy.io.savemat(tmp_path / "a.mat", content)
        assert rb.read(tmp_path / "a.mat", **options).counts.tolist() == expected


def test_a_meaning_is_saved_and_given_back(trials, expected, tmp_path):
    odd = trials.rename(columns={"id": "who", "stimulus": "a, b"}).replace({"old": 'x "1"', "new": "y,2"})
    data = rb.read(odd, id="who", stimulus="a, b", old=['x "1"'], save_meaning=tmp_path / "m.toml")
    assert "--stimulus" in str(data.meaning)
    for meaning in (data.meaning, tmp_path / "m.toml"):
        again = rb.read(odd, meaning=meaning)
        assert (again.counts.tolist(), again.meaning) == (expected, data.meaning)
    assert rb.read(odd[odd.rating < 6], meaning=data.meaning).layout.width == 6
    assert rb.read(odd, meaning=data.meaning, cuts=4).layout.width == 2
    for changed in (odd.replace({6: 7}), pd.concat([odd, odd[:1].replace({'x "1"': "lure", "y,2": "lure"})])):
        with pytest.raises(rb.RecmemError, match="row"):
            rb.read(changed, meaning=data.meaning)
    (tmp_path / "model.toml").write_text('title = "mine"')
    with pytest.raises(rb.RecmemError, match="another kind of file"):
        data.meaning.save(tmp_path / "model.toml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-8", "latin-1", "utf-16-le", "mac_roman"])
def test_a_named_encoding_is_used(encoding, trials, read_text):
    assert read_text(trials.to_csv(index=False).encode(encoding), encoding=encoding).ids[2] == "Zoë"
