"""`to_frame()` reads back as the same data, whatever the design, the counts and the names."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import recmem_bayes as rb
from recmem_bayes.core.layout import Layout, Tree
from recmem_bayes.core.tasks import lineup, paired, ranking, remember_know, similarity, source
from tests.io.advice import advice_in

LABELS = st.lists(
    st.sampled_from(["deep", "old", "none", "2", "1", "a b", "é"]), min_size=2, max_size=3, unique=True
)
IDS = st.lists(
    st.sampled_from(["007", "7", "=1+1", "'=1", "a,b", "NA", "1.50", "é"]), min_size=1, unique=True
)
HEADINGS = """group condition Condition condition2 bias payoff count n subject confidence response rating
accuracy old_key stimulus hit tree category task lure_class size block"""
TRAITS = st.lists(
    st.sampled_from(HEADINGS.split()),
    max_size=3,
    unique_by=str.casefold,
)


@st.composite
def old_new_layouts(draw):
    points = draw(st.sampled_from([2, 3, 6, 9, [4, 6], [2, 6]]))
    levels = draw(st.sampled_from([[""], ["1"], ["0.25", "2", "10"], ["strict", "lenient"]]))
    blocks = draw(
        st.just([()]) | LABELS.map(lambda labels: [(label,) for label in labels]) | st.just([("word",)])
    )
    classes, lures = (
        {
            block: [(*block, label) for label in draw(st.just([""]) | st.just(["one"]) | LABELS)]
            for block in blocks
        }
        for _ in range(2)
    )
    return Layout.roc(points, levels, classes, lures)


@st.composite
def tree_layouts(draw):
    plain = Layout((Tree("b", ("z", "y", "x")), Tree("a", ("y", "z"))))
    return draw(st.just(plain) | LABELS.map(lambda labels: Layout.joined(map(plain.in_condition, labels))))


@st.composite
def task_layouts(draw):
    tasks = [
        ranking.layout(4),
        ranking.layout(5, 2, "new"),
        paired.layout(4),
        lineup.layout(6, ["0–60", "70+"]),
        lineup.layout(1, ["any"]),
        lineup.layout(6, ["1", "2"], designated=True, sequential=True, position=2),
        remember_know.layout(),
        remember_know.layout(2, 3),
        source.layout(),
        similarity.layout(["1", "2"]),
        Layout.roc(4, task="source_ratings"),
    ]
    layout = draw(st.sampled_from(tasks))
    if draw(st.booleans()):
        own_block = draw(st.booleans())
        layout = Layout.joined(layout.in_condition(label, own_block=own_block) for label in draw(LABELS))
    return Layout.joined([Layout.roc(6), layout]) if draw(st.booleans()) else layout


@st.composite
def any_data(draw):
    layout, ids = draw(old_new_layouts() | tree_layouts() | task_layouts()), draw(IDS)
    random = np.random.default_rng(draw(st.integers(0, 99)))
    counts = random.integers(0, draw(st.sampled_from([2, 30])), (len(ids), *layout.cells.shape))
    counts = draw(st.sampled_from([counts, counts.cumsum(axis=2)])) * layout.cells
    sizes = np.array([tree.size if tree.is_roc else 0 for tree in layout.trees])
    counts *= (sizes == random.choice(sizes, (len(ids), 1)))[..., None]
    counts[0, 0, 0] += 1
    traits = {
        name: tuple(random.choice(["old", "new", "01", ""], len(ids)).tolist()) for name in draw(TRAITS)
    }
    return rb.Data(layout, counts, tuple(ids), traits)


def described(data):
    return data.layout, data.ids, dict(data.traits), data.counts.tolist()


@settings(max_examples=150, deadline=None, derandomize=True)
@given(any_data())
def test_a_frame_reads_back_without_options(data):
    assert described(rb.read(data.to_frame(), quiet=True)) == described(data)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(any_data())
def test_a_file_reads_back_once_its_doubts_are_calmed(tmp_path_factory, data):
    """A file cannot prove that we wrote it, so counts that look wrong are doubted as anybody's are."""
    if len(data.unusable()) == len(data):
        return
    path, options = tmp_path_factory.getbasetemp() / "round.csv", {}
    rb.write(data, path)
    for _ in range(5):
        try:
            again = rb.read(path, quiet=True, **options)
            break
        except rb.RecmemError as error:
            options |= advice_in(str(error))[-1][0]
    assert described(again) == described(data)
