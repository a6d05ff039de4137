"""Files that invite a wrong reading give the right counts, or a refusal whose advice gives them."""

import numpy as np
import pandas as pd
import pytest

import recmem_bayes as rb
from tests.io.advice import followed, readings

PEOPLE, TRIALS = 6, 120


@pytest.fixture
def log():
    random = np.random.default_rng(3)
    old = random.random(PEOPLE * TRIALS) < 0.5
    rating = np.digitize(random.normal(1.3 * old), [-0.5, 0.2, 0.7, 1.2, 1.8]) + 1
    return pd.DataFrame(
        {
            "id": np.repeat(np.arange(PEOPLE) + 1, TRIALS),
            "trial": np.tile(np.arange(TRIALS) + 1, PEOPLE),
            "stimulus": np.where(old, "old", "new"),
            "rating": rating,
        }
    )


def ratings(log):
    return pd.crosstab([log.id, log.stimulus == "new"], log.rating).to_numpy().reshape(-1, 2, 6).tolist()


def decisions(log):
    return np.reshape(ratings(log), (-1, 2, 2, 3)).sum(axis=3).tolist()


def two_step(log, **names):
    said_old = log.rating > 3
    parts = {
        "response": np.where(said_old, "old", "new"),
        "confidence": np.where(said_old, log.rating - 3, 4 - log.rating),
        "correct": (said_old == (log.stimulus == "old")) * 1,
        "key": np.where(said_old == (log.id % 2 == 0), "f", "j"),
    }
    return log.drop(columns="rating").assign(**{heading: parts[part] for part, heading in names.items()})


@pytest.mark.parametrize("accuracy", ["acc", "Correct", "key_resp.corr", "score", "x7"])
@pytest.mark.parametrize("confidence", ["confidence", "rating"])
def test_confidence_beside_accuracy_is_no_rating(accuracy, confidence, log):
    if (accuracy, confidence) != ("x7", "rating"):  # Nothing at all hints at that one.
        assert readings(two_step(log, correct=accuracy, confidence=confidence))[0].counts.tolist() == ratings(
            log
        )


def test_a_rating_beside_its_accuracy_is_a_rating(log):
    frame = two_step(log, correct="accuracy").assign(confidence=log.rating)
    assert rb.read(frame).counts.tolist() == ratings(log)
    assert rb.read(log.rename(columns={"rating": "confidence"})).counts.tolist() == ratings(log)


def test_timeouts_are_no_errors(log):
    late = log[:30].assign(trial=0)
    frame = pd.concat([two_step(log, correct="acc").assign(rt=0.7), two_step(late).assign(acc=0, rt=None)])
    assert rb.read(frame, correct="acc").counts.tolist() == decisions(log)
    frame = pd.concat([two_step(log, correct="acc", key="resp"), two_step(late).assign(acc=0, resp="slow")])
    assert followed(frame, correct="acc").counts.tolist() == decisions(log)


@pytest.mark.parametrize(
    "words", [("Hit", "Miss", "FA", "CR"), ("hit", "miss", "false alarm", "correct-rejection")]
)
@pytest.mark.parametrize("option", [None, "response", "correct", "stimulus"])
def test_outcomes(words, option, log):
    outcome = np.array(words)[2 * (log.stimulus == "new") + (log.rating <= 3)]
    options = {option: "sdt"} if option else {}
    assert rb.read(log[["id"]].assign(sdt=outcome), **options).counts.tolist() == decisions(log)
    if option != "stimulus":
        assert rb.read(two_step(log).assign(sdt=outcome), **options).counts.tolist() == decisions(log)


def test_counterbalanced_keys(log):
    keyed, key = two_step(log, key="response"), np.where(log.id % 2 == 0, "f", "j")
    assert rb.read(keyed.assign(mapping=key), old_key="mapping").counts.tolist() == decisions(log)
    assert rb.read(keyed.assign(acc=two_step(log, correct="c").c)).counts.tolist() == decisions(log)
    correct_key = np.where((log.stimulus == "old") == (key == "f"), "f", "j")
    assert rb.read(
        keyed.drop(columns="stimulus").assign(corrAns=correct_key, oldKey=key)
    ).counts.tolist() == decisions(log)
    for frame in (keyed, keyed.assign(version=key), keyed.assign(acc=two_step(log, correct="c").c)):
        assert followed(frame, said_old="f").counts.tolist() == decisions(log)


def test_one_person_with_a_reversed_scale(log):
    frame = log.assign(rating=np.where(log.id == 4, 7 - log.rating, log.rating))
    assert followed(frame).counts.tolist() == ratings(log)


def test_people_who_guess_are_not_taken_for_reversed():
    random = np.random.default_rng(0)
    for people in (5, 40, 2000):
        hits = random.binomial(40, np.where(np.arange(people) % 2, 0.5, 0.8))
        false_alarms = random.binomial(40, np.where(np.arange(people) % 2, 0.5, 0.2))
        wide = pd.DataFrame({"hit": hits, "miss": 40 - hits, "fa": false_alarms, "cr": 40 - false_alarms})
        assert len(rb.read(wide)) == people


def test_confidence_only_after_old(log):
    frame = two_step(log, response="response", confidence="confidence")
    frame.loc[frame.response == "new", "confidence"] = None
    merged = np.array(ratings(log))
    assert (
        rb.read(frame).counts.tolist() == np.dstack([merged[..., :3].sum(axis=2), merged[..., 3:]]).tolist()
    )


@pytest.mark.parametrize("form", ["one column", "two columns", "sorted by screen", "buttons", "no screen"])
def test_decision_and_confidence_on_two_rows(form, log):
    both = two_step(log, response="response", confidence="confidence")
    first, second = (
        both.drop(columns="confidence").assign(screen="test"),
        both.drop(columns="response").assign(screen="conf"),
    )
    if form != "two columns":
        second = second.rename(columns={"confidence": "response"})
    if form == "buttons":
        first, second = first.assign(response=(first.response == "old") * 1), second.assign(stimulus=None)
    frame = pd.concat([first, second])
    if form != "sorted by screen":
        frame = frame.sort_index(kind="stable").drop(columns=["trial", *["screen"] * (form == "no screen")])
    assert readings(frame)[0].counts.tolist() == ratings(log)


@pytest.mark.parametrize("heading", ["idx", "Ss", "Versuchsperson", "run_id", "x"])
@pytest.mark.parametrize("shuffled", [False, True])
def test_ids_under_an_unknown_heading(heading, shuffled, log):
    frame = log.rename(columns={"id": heading}).drop(columns="trial")
    data = followed(frame.sample(frac=1, random_state=0) if shuffled else frame)
    assert [data.person(person).counts[0].tolist() for person in range(1, PEOPLE + 1)] == ratings(log)


def test_one_persons_blocks_are_added_up(log):
    assert len(rb.read(log.rename(columns={"id": "block"}))) == 1


@pytest.mark.parametrize("heading", ["group", "Experiment", "age", "Gruppe"])
@pytest.mark.parametrize("order", ["group", "id"])
def test_ids_that_restart(heading, order, log):
    frame = log.assign(**{heading: np.where(log.id > 3, "b", "a")}, id=(log.id - 1) % 3 + 1)
    data = followed(frame.sort_values("id", kind="stable") if order == "id" else frame)
    assert [data.person(f"{g}/{i}").counts[0].tolist() for g in "ab" for i in (1, 2, 3)] == ratings(log)


def test_ids_that_restart_without_a_column(log):
    frame = log.assign(id=(log.id - 1) % 3 + 1)
    assert len(followed(frame)) == 3
    assert len(rb.read(frame.assign(session=log.id > 3))) == 3


def test_one_id_in_two_groups(log):
    frame = log.assign(condition=np.where(log.id > 3, "b", "a"), id=log.id.replace(6, 1))
    data = followed(frame)
    assert (data.counts.tolist(), data.trait("condition")) == (ratings(log), tuple("aaabbb"))
    assert rb.read(frame, within="condition").layout.conditions == ("a", "b")


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("longer", [[1, 2, 3, 5, 7, 8], [1, 2, 3, 5, 6, 7]])
def test_different_scales(labelled, longer, log):
    more = np.where((log.rating == 3) & (log.trial % 2 == 0), 4, np.array(longer)[log.rating - 1])
    more = np.where((more == 5) & (log.trial % 2 == 0), 6, more)
    frame = log.assign(rating=np.where(log.id > 3, more, log.rating))
    data = followed(frame.assign(study=log.id > 3) if labelled else frame)
    assert [len(tree.categories) for tree in data.layout.trees] == [6, 6, longer[-1], longer[-1]]
    assert data.counts[:3, :2, :6].tolist() == ratings(log)[:3]
    assert data.trials[3:, 2:].sum() == 3 * TRIALS


def test_different_scales_in_a_wide_file(read_text):
    data = read_text("old1,old2,old3,old4,new1,new2,new3,new4\n1,3,9,,8,3,4,\n2,1,3,9,7,2,4,1\n")
    assert data.counts.sum(axis=0).tolist() == [[1, 3, 9, 0], [8, 3, 4, 0], [2, 1, 3, 9], [7, 2, 4, 1]]


def test_one_person_may_shun_the_top_of_a_scale(log):
    assert (
        rb.read(log.assign(rating=np.where(log.id == 2, log.rating.clip(upper=5), log.rating))).layout.width
        == 6
    )


@pytest.mark.parametrize("olds", ["", "target", "unrelated"])
def test_kinds_of_lure_in_their_own_column(olds, log):
    kind = np.where(log.stimulus == "old", olds, np.where(log.trial % 2, "related", "unrelated"))
    data = followed(log.assign(relation=kind))
    assert [tree.condition for tree in data.layout.trees] == [olds, "unrelated", "related"]
    assert data.trials[:, 2].sum() == (kind == "related").sum()


def test_spellings_of_lure_are_one_class_unless_a_person_has_both(log):
    by_person = log.assign(
        stimulus=log.stimulus.where(log.stimulus == "old", np.where(log.id > 3, "lure", "foil"))
    )
    assert rb.read(by_person).counts.tolist() == ratings(log)
    mixed = log.assign(
        stimulus=log.stimulus.where(log.stimulus == "old", np.where(log.trial % 2, "lure", "foil"))
    )
    assert len(rb.read(mixed).layout.trees) == 3
    assert rb.read(mixed, lures="shared").counts.tolist() == ratings(log)


def test_lures_are_shared_whatever_their_labels(log):
    for labels in ("abc", "ab"):
        frame = log.assign(
            condition=np.where(
                log.stimulus == "old", np.resize([*"abc"], len(log)), np.resize([*labels], len(log))
            )
        )
        data = rb.read(frame, lures="shared") if labels == "abc" else followed(frame)
        assert data.counts[:, 3].tolist() == [own[1] for own in ratings(log)]


@pytest.mark.parametrize("again", ["8,4,2", "0,0,0"])
def test_shared_lures_written_again_or_as_zeros(again, tmp_path):
    rows = "".join(f"{i},a,1,3,9,8,4,2\n{i},b,3,2,5,{again}\n" for i in (1, 2))
    (tmp_path / "a.csv").write_text("id,condition,old1,old2,old3,new1,new2,new3\n" + rows)
    assert followed(tmp_path / "a.csv").counts.tolist() == [[[1, 3, 9], [3, 2, 5], [8, 4, 2]]] * 2


def test_none_is_a_label_where_an_option_names_it(log):
    frame = two_step(log, response="response").replace({"old": "Deep", "new": "None"})
    assert rb.read(frame, new="None", said_new="None").counts.tolist() == decisions(log)
    assert followed(log.replace({"new": "None"})).counts.tolist() == ratings(log)
    words = ["None", "a", "b", "c", "d", "e"]
    assert rb.read(
        log.assign(rating=np.array(words)[log.rating - 1]), scale=words
    ).counts.tolist() == ratings(log)


@pytest.mark.parametrize(
    "codes", [[-3, -2, -1, 1, 2, 3], [0, 20, 40, 60, 80, 100], [0.5, 0.6, 0.7, 0.8, 0.9, 1]]
)
def test_advice_on_scales_works(codes, log):
    assert followed(log.assign(rating=np.array(codes)[log.rating - 1])).counts.tolist() == ratings(log)


@pytest.mark.parametrize("separator", ["\t", ","])
@pytest.mark.parametrize("cells", [['"a', 'b"'], ['"a', '"b'], ['5" disk', '"a'], ['"a\nb"', '"a, ""b"""']])
def test_no_quotation_mark_swallows_rows(separator, cells, log, read_text):
    rows = [[*map(str, row), "x"] for row in log.itertuples(index=False)]
    rows[10][-1], rows[300][-1] = cells
    text = "\n".join(map(separator.join, [[*log.columns, "word"], *rows]))
    assert read_text(text).counts.tolist() == ratings(log)


def test_lines_are_counted_past_a_cell_of_several_lines(read_text):
    with pytest.raises(rb.RecmemError, match="line 5, column 'stimulus'"):
        read_text('note,stimulus,response\n"a\nb",old,old\nc,new,new\nd,x,new\n')


def test_a_missing_header(log, read_text):
    text = log.assign(word=[f"w{at}" for at in range(len(log))]).to_csv(index=False, header=False)
    with pytest.raises(rb.RecmemError, match=r"has no header.*5 columns.*--columns"):
        read_text(text)
    assert read_text(text, columns="id,trial,stimulus,rating,word").counts.tolist() == ratings(log)
    assert read_text("a,b,c,d,e\n" + text, columns="id,,stimulus,rating,").counts.tolist() == ratings(log)
    with pytest.raises(rb.RecmemError, match="has 5 columns"):
        read_text(text, columns="id,stimulus,rating")


def test_items_that_look_like_headings(log, read_text):
    words = [f"w{at}" for at in range(len(log))]
    frame = log.assign(w=words, v=words[::-1]).rename(columns={"id": "who", "stimulus": "s", "rating": "r"})
    frame.loc[5, ["w", "v"]] = "subject", "answer"
    assert read_text(frame.to_csv(index=False), id="who", rating="r").counts.tolist() == ratings(log)


def test_every_row_is_counted_or_named(log, read_text):
    frame = pd.concat([log, log[:7].assign(rating=None), log[:3].assign(stimulus=None, rating=None)])
    data = read_text("My study\n" + frame.to_csv(index=False) + "# the end\n")
    assert data.counts.sum() == len(log)
    assert data.notes[1:5] == (
        "Left out 1 line above the table.",
        "Left out the remarks or totals in line 733.",
        "Left out 3 rows with nothing in the column 'stimulus'.",
        "Left out 7 trials without a response.",
    )


def test_trials_keep_their_items_and_covariates(log):
    frame = log.assign(
        word=np.resize(["none", "b", "c"], len(log)), lag=np.where(log.stimulus == "old", "1,5", "NA")
    )
    frame.loc[0, "rating"] = None
    kept = rb.read(frame, item="word").person(1).log
    assert kept.item == "word"
    assert kept.columns["word"].tolist() == frame.word[1:TRIALS].tolist()
    assert kept.columns["lag"].tolist() == np.where(kept.tree == 0, "1.5", "").tolist()
    assert (kept.category + 1).tolist() == log.rating[1:TRIALS].tolist()
    counts = frame.groupby(["id", "word", "stimulus", "rating"]).size().reset_index(name="count")
    assert len(rb.read(counts, item="word").log.person) == len(log) - 1


@pytest.mark.parametrize("mark", ["NA", "#REF!"])
def test_a_missing_id_is_no_person(mark, log):
    assert followed(pd.concat([log, log[:9].assign(id=mark)])).counts.tolist() == ratings(log)


def test_a_rating_named_as_confidence_beside_a_named_decision(log):
    frame = two_step(log, response="said", correct="ok").assign(conf=log.rating)
    for decision in ({"response": "said"}, {"correct": "ok"}):
        assert followed(frame, confidence="conf", **decision).counts.tolist() == ratings(log)
    with pytest.raises(rb.RecmemError, match="hardly tells old items from new"):
        rb.read(two_step(log, confidence="confidence"))


@pytest.mark.parametrize("options", [{"said_old": 1}, {"response": "response", "said_old": 1}])
def test_accuracy_under_the_heading_of_the_response(options, log):
    assert followed(two_step(log, correct="response"), **options).counts.tolist() == decisions(log)


def test_eprime_headings(log):
    assert rb.read(two_step(log, key="Probe.RESP", correct="Probe.ACC")).counts.tolist() == decisions(log)


def test_ids_that_restart_in_each_condition(log):
    frame = log.assign(condition=np.where(log.id > 3, "b", "a"), id=(log.id - 1) % 3 + 1)
    assert followed(frame).counts.tolist() == ratings(log)
    assert (
        len(rb.read(frame, condition="condition"))
        == len(rb.read(frame.sort_values("id", kind="stable")))
        == 3
    )


def test_one_persons_trials_twice(log):
    for frame in (pd.concat([log[:TRIALS], log]), pd.concat([log, log[:TRIALS]]).drop(columns="trial")):
        assert followed(frame).trials.sum(axis=1).tolist() == [2 * TRIALS, *[TRIALS] * 5]


def test_scales_from_0_and_from_1(log):
    assert followed(log.assign(rating=log.rating - (log.id > 3))).counts.tolist() == ratings(log)


def test_confidence_scales_of_two_lengths(log):
    frame = two_step(log, response="response", confidence="confidence")
    frame["confidence"] += (log.id > 3) & (frame.confidence == 3) & (log.trial % 2 == 0)
    assert followed(frame).counts[:3, :2, :6].tolist() == ratings(log)[:3]


def test_a_scale_of_words(log):
    words = np.array(["sure new", "probably new", "maybe new", "maybe old", "probably old", "sure old"])
    assert followed(log.assign(rating=words[log.rating - 1])).counts.tolist() == ratings(log)


def test_classes_of_lure_in_a_wide_file(read_text):
    data = read_text("old1,old2,old3,lure1,lure2,lure3,foil1,foil2,foil3\n2,1,9,5,3,4,8,1,3\n")
    assert [tree.condition for tree in data.layout.trees] == ["", "foil", "lure"]
    assert data.counts.tolist() == [[[2, 1, 9], [8, 1, 3], [5, 3, 4]]]


@pytest.mark.parametrize("blank", ["None", ""])
def test_a_key_only_for_old_items(blank, log):
    frame = two_step(log, response="response").replace({"response": {"old": "space", "new": blank}})
    assert followed(frame).counts.tolist() == decisions(log)


def test_unstudied_items_without_a_label(log):
    frame = log.assign(
        stimulus=np.where(log.stimulus == "old", np.where(log.trial % 2, "Deep", "Shallow"), "None")
    )
    assert followed(frame, old="Deep,Shallow").counts.tolist() == ratings(log)


def test_a_correct_key_is_not_the_stimulus_where_keys_are_counterbalanced(log):
    frame = two_step(log, key="resp", correct="acc").rename(columns={"stimulus": "item_type"})
    frame["corrAns"] = np.where((log.stimulus == "old") == (log.id % 2 == 0), "f", "j")
    assert followed(frame, stimulus="corrAns", old="f").counts.tolist() == decisions(log)
