import pytest

import recmem_bayes as rb
from recmem_bayes.core.catalog import read_restrictions
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.core.numeric import evaluate

LISTED = """
# Old items
Do + (1 - Do) * g  # hits
(1 - Do) * (1 - g)
# A comment parts trees, as an empty line does.
(1 - Dn) * g
Dn + (1 - Dn) * (1 - g)
"""
EQN = """7 is ignored
2 10 (1-Dn)*(1-g)
2 9  (1-Dn) * g
1 1\tDo
1 2 (1-Do)*(1-g)  # misses

1 1 (1-Do)*g
2 10 Dn
"""


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "text"),
    [("m.model", LISTED), ("m.txt", LISTED), ("m.EQN", EQN), ("m.txt", EQN.replace("\n", "\r\n"))],
)
def test_both_formats_give_the_same_probabilities(name, text, saved):
    model = rb.get_model(saved(name, text))
    values = {"Do": 0.5, "Dn": 0.25, "g": 0.2}
    chances = [evaluate(cell, values) for tree in model.trees[1] for cell in tree]
    assert chances == pytest.approx([0.6, 0.4, 0.15, 0.85])
    assert (model.name, model.shared) == ("m", dict.fromkeys(values, (0, 1)))


def test_labels_are_sorted_and_any_usual_name_will_do(saved):
    text = "\nT b g2^2\nT A 1-g2*g2\ns y lambda.1*.5\ns x 1-lambda.1/2"
    model = rb.get_model(saved("m.eqn", text))
    assert list(model.equations()) == ["s x", "s y", "T A", "T b"]
    assert list(model.shared) == ["g2", "lambda.1"]


def test_trees_called_old_and_new_are_still_trees(saved):
    model = rb.get_model(saved("m.eqn", "\nold old a\nold new 1-a\nnew old b\nnew new 1-b"))
    assert likelihood(model, rb.Data.trees(model, [1, 2, 3, 4]).layout).free == ("a", "b")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.model", "a\n1-a\n\nb*a\n1-b", r"tree 2 \(lines 4 to 5\) do not sum to 1"),
        ("m.model", "a\n1-a\nb\n1-b", "they sum to 2"),
        ("m.model", "a-b\n1-a+b", "line 1.*negative"),
        ("m.model", "a/(a-a)\n1", "line 1.*undefined"),
        ("m.model", "a+1-a", "single category"),
        ("m.model", "# nothing", "no equations"),
        ("m.model", "a\n(1-a", "line 2, position"),
        ("m.model", "aic\n1-aic", "'aic' already has a meaning"),
        ("m.eqn", "1 1 a\n1 2 (1-a)*b\n1 3 (1-a)*(1-b)", "first line of an EQN file is a title"),
        ("m.eqn", "2\n1 1 a\n1 1-a", "line 3: expected a tree, a category and an equation"),
    ],
)
def test_faults_are_named(name, text, message, saved):
    with pytest.raises(rb.RecmemError, match=f"{name}: .*{message}"):
        rb.get_model(saved(name, text))


def test_restrictions_from_a_file_or_texts(saved):
    path, file = saved("m.model", LISTED), saved("few.restr", "# order\nDn < Do\n\ng = .5  # unbiased\n")
    assert read_restrictions(file) == ["Dn < Do", "g = .5"]
    for restrictions in (file, str(file), ["Dn < Do", "g = .5"]):
        model = rb.get_model(path, restrictions=restrictions)
        bound = likelihood(model, model.trees[0])
        assert [(free.name, free.upper_neighbours) for free in bound.shared] == [("Do", ()), ("Dn", ("Do",))]
        assert bound.reported["g"] == 0.5
    assert rb.get_model(path, file).name == "m: few.restr"
    assert rb.get_model("uvsdt", "sigma = 1.25").name == "uvsdt: sigma = 1.25"


@pytest.mark.parametrize(("text", "message"), [("a = b\na + b = 1", "line 2"), ("# none", "it holds no")])
def test_faults_in_restrictions(text, message, saved):
    with pytest.raises(rb.RecmemError, match=f"r.txt: {message}"):
        read_restrictions(saved("r.txt", text))


THRESHOLDS = (
    "{first}\nTarget Hit D\nTarget Hit (1-D)*g\nTarget Miss (1-D)*(1-g)\n"
    "Lure FA (1-D)*g\nLure CR (1-D)*(1-g)\nLure CR D\n{rest}"
)
YES_NO = rb.Data.binary([29], [11], [15], [25])


@pytest.mark.parametrize(
    ("name", "first", "rest", "encoding"),
    [
        ("m.mpt", "title", "", "utf-8"),
        ("m", "title", "", "utf-16"),
        ("m.eqn", "6", "\nAnything may follow, as in HMMTree.\n1 2 3 4\n", "utf-8"),
        ("m.EQN2", "6", "# Bröder & Schütz\n", "cp1252"),
    ],
)
def test_a_tree_file_in_any_usual_form_fits_old_and_new_items(tmp_path, name, first, rest, encoding):
    (tmp_path / name).write_text(THRESHOLDS.format(first=first, rest=rest), encoding)
    assert rb.fit(YES_NO, tmp_path / name).parameters().D[0] == pytest.approx(14 / 40, abs=1e-4)


def test_a_built_in_model_fits_a_tree_files_data_and_both_take_conditions(tmp_path):
    (tmp_path / "m.eqn").write_text(THRESHOLDS.format(first="title", rest=""))
    data = rb.Data.trees(tmp_path / "m.eqn", [25, 15, 29, 11])
    assert [tree.categories for tree in data.layout.trees] == [("CR", "FA"), ("Hit", "Miss")]
    both = rb.Data.conditions({"a": data, "b": data})
    assert rb.fit(both, "evsdt").parameters()["mu[b]"][0] == pytest.approx(0.597760 + 0.318639, abs=1e-4)
    assert rb.fit(both, f"{tmp_path / 'm.eqn'}: same(D)").df[0] == 1
    with pytest.raises(rb.RecmemError, match="no bias parameter"):
        rb.fit(rb.Data.binary([5, 8], [5, 2], [1, 4], [9, 6]), tmp_path / "m.eqn")
