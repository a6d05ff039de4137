"""Reading lineups and showups, as pyWitness and sdtlu lay them out."""

import numpy as np

from recmem_bayes.base.arrays import Bools, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.data import Data
from recmem_bayes.core.layout import Layout, Response, Tree
from recmem_bayes.core.tasks import lineup
from recmem_bayes.core.tasks.lineup import ABSENT, FILLER, LINEUP, PRESENT, REJECT, SEQUENTIAL, SUSPECT
from recmem_bayes.io.counting.conditions import in_order
from recmem_bayes.io.counting.count import Counter, Placed, Trials
from recmem_bayes.io.counting.old_new import scale_steps
from recmem_bayes.io.counting.trials import answered, weights_of, with_items
from recmem_bayes.io.doubts import doubt_surest
from recmem_bayes.io.inference import roles
from recmem_bayes.io.inference.scales import with_scale
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import advice, option
from recmem_bayes.io.table import Table, grouped, plain
from recmem_bayes.io.tasks import reader
from recmem_bayes.io.words import FALSE, TRUE

_LINEUPS: reader.Words = {
    PRESENT: ("present", "targetpresent", "culpritpresent", "tp", "cp"),
    ABSENT: ("absent", "targetabsent", "culpritabsent", "ta", "ca"),
}
_FLAGS: reader.Words = {PRESENT: (*_LINEUPS[PRESENT], *TRUE), ABSENT: (*_LINEUPS[ABSENT], *FALSE)}
_ANSWERS: reader.Words = {
    REJECT: ("reject", "rejectid", "rejection", "notpresent", "noid", "nonid"),
    FILLER: ("filler", "fillerid", "foil", "foilid"),
    SUSPECT: (
        "suspect",
        "suspectid",
        "designateid",
        "target",
        "targetid",
        "culprit",
        "perpetrator",
        "innocent",
    ),
}
_PRESENCE = r"(target|culprit|perp|perpetrator)(present|presence)"
_MOST_LEVELS = 11  # as on a scale of 0, 10, …, 100
_USUAL_CUTS = (70, 90)  # of that scale


def _recognises(table: Table, said: Meaning) -> bool:
    if any(code.startswith(f"{SUSPECT}=") for code in said.response_codes):
        return True
    columns = roles.labels_in(table, list(table.cells), reader.MOST_LABELS)
    return any(reader.has_words(column, _ANSWERS, (REJECT, SUSPECT)) for column in columns.values())


def _infer(table: Table, said: Meaning, notes: list[str]) -> Meaning:
    """A witness gives one trial, so all are pooled unless the user names the ids."""
    response = reader.holding(table, said, "response", _ANSWERS, (REJECT, SUSPECT))
    response = response or reader.headed(
        table, said, "response", "responsetype|idtype|response|identification"
    )
    meaning = said.where(response=reader.needed(table, response, "response", "whom each witness picked"))
    stimulus = reader.holding(table, meaning, "stimulus", _LINEUPS, (PRESENT, ABSENT))
    stimulus = stimulus or reader.headed(table, meaning, "stimulus", f"{_PRESENCE}|targetlineup|stimulus")
    meaning = meaning.where(
        stimulus=reader.needed(table, stimulus, "stimulus", "whether the culprit was present")
    )
    is_flag = reader.headed(table, said.where(stimulus=None), "stimulus", _PRESENCE) == stimulus
    meaning = reader.with_codes(table, meaning, "stimulus", _FLAGS if is_flag else _LINEUPS)
    meaning = reader.with_codes(table, meaning, "response", _ANSWERS)
    meaning = _with_faces(table, meaning.where(confidence=roles.by_heading(table, meaning, "confidence")))
    meaning = reader.with_common_roles(table, meaning, pooled=True)
    return _with_confidence(with_items(table, meaning, []), said, meaning, notes)


def _with_faces(table: Table, meaning: Meaning) -> Meaning:
    """The meaning with the number of faces, and whether they came together or one by one."""
    if not meaning.size:
        meaning = meaning.where(
            size_column=reader.headed(table, meaning, "size_column", "(lineup)?size|n?faces")
        )
    if not meaning.given("size", "size_column"):
        raise RecmemError(
            f"{table.source}: no column says how many faces were shown. Give their number, "
            f"as in {advice(size=6)}."
        )
    position = reader.headed(table, meaning, "position", "(suspect|target|culprit)pos(ition)?")
    if meaning.task is None and position and not meaning.position:
        raise RecmemError(
            f"{table[position].title} gives the suspect's position, which matters if the faces came one at a "
            f"time. If so, say {advice(task=SEQUENTIAL)}; if they came together, say {advice(task=LINEUP)}."
        )
    task = (
        SEQUENTIAL
        if plain(meaning.task) == plain(SEQUENTIAL) or (meaning.position and not meaning.task)
        else LINEUP
    )
    if task == LINEUP:
        meaning.refuse("the faces came together", "position")
    return meaning.where(task=task, position=position if task == SEQUENTIAL else None)


def _with_confidence(table: Table, said: Meaning, meaning: Meaning, notes: list[str]) -> Meaning:
    """The meaning with the levels of confidence in a pick. That in a rejection is not used."""
    if meaning.confidence is None:
        meaning.refuse("there is no column of confidence", *reader.SCALE_OPTIONS)
        return meaning
    picks = table.take(_answered(table, meaning))
    picks = picks.take(reader.coded(picks, meaning, "response", list(_ANSWERS)) > 0)
    if not len(picks):
        raise RecmemError(
            f"{table[meaning.confidence].title}: no pick has a confidence. To do without, "
            f"say {advice(ignore=meaning.confidence)}."
        )
    column = picks[meaning.confidence].labels()
    is_percent = (
        np.isfinite(column.numbers).all() and column.numbers.min() >= 0 and 70 < column.numbers.max() <= 100
    )
    if is_percent and not said.given("scale", "cuts", "bins", "categories"):
        if len(column.values) > _MOST_LEVELS or (column.numbers % 5).any():
            raise RecmemError(
                f"{column.title} has {len(column.values)} values. The models need a few levels, so cut it, "
                f"as is usual with {advice(cuts=_USUAL_CUTS)}."
            )
        notes.append(
            f"Kept all {len(column.values)} levels of confidence. For the usual three, "
            f"say {advice(cuts=_USUAL_CUTS)}."
        )
        meaning = meaning.where(scale=column.values[np.argsort(column.numbers)])
    meaning = with_scale(column, None, weights_of(picks, meaning), meaning, notes)
    if not said.given("surest", "scale"):
        notes.append(f"Took the highest confidence for the surest; if not, say {advice(surest='low')}.")
    return meaning.where(surest=meaning.surest or "high")


def _answered(table: Table, meaning: Meaning) -> Bools:
    """Rows with a response, and for a pick its confidence."""
    rows = answered(table, meaning, "response")
    is_rejection = reader.coded(table.take(rows), meaning, "response", list(_ANSWERS)) == 0
    rows[rows] = is_rejection | answered(table, meaning, "confidence")[rows]
    return rows


def _confidence(picks: Table, meaning: Meaning) -> tuple[Ints, list[str]]:
    """Each pick's level of confidence, from the least sure, and the levels' labels."""
    if meaning.confidence is None:
        return np.zeros(len(picks), dtype=np.int64), [""]
    column = picks[meaning.confidence]
    step, steps = scale_steps(column, meaning)
    labels = list(meaning.scale)
    if meaning.cuts:
        edges = ["", *meaning.cuts]
        spans = [column.numbers[column.codes[step == at]] for at in range(steps)]
        labels = [
            "–".join(dict.fromkeys(f"{end:g}" for end in (span.min(), span.max())))
            if len(span)
            else f"from {edge}".removesuffix(" ")
            for span, edge in zip(spans, edges, strict=True)
        ]
    return (steps - 1 - step, labels[::-1]) if meaning.surest == "low" else (step, labels)


def _positions(table: Table, meaning: Meaning, sizes: Ints) -> Ints:
    """The suspect's place in each row, or 0 where it is not given."""
    if meaning.position is None:
        return np.zeros(len(table), dtype=np.int64)
    column = table[meaning.position]
    places = np.where(column.blanks(), 0, column.numbers)[column.codes]
    column.refuse_rows(
        ~((places >= 0) & (places <= sizes) & (places % 1 == 0)), "is not a place in the lineup."
    )
    return places.astype(np.int64)


def _place(trials: Trials, meaning: Meaning, notes: list[str]) -> Placed:
    table = trials.table
    absent = reader.coded(table, meaning, "stimulus", list(_LINEUPS)) == 1
    answer = reader.coded(table, meaning, "response", list(_ANSWERS))
    sizes = reader.sizes_of(table, meaning, 1, lineup.MAX_SIZE)
    positions = _positions(table, meaning, sizes)
    step = np.zeros(len(table), dtype=np.int64)
    step[answer > 0], labels = _confidence(table.take(answer > 0), meaning)
    is_filler, is_suspect = (answer == list(_ANSWERS).index(name) for name in (FILLER, SUSPECT))
    table[str(meaning.response)].refuse_rows(
        is_filler & (sizes == 1) & (trials.weights > 0), "is a filler, but a showup has none."
    )
    designated = bool((absent & is_suspect & (sizes > 1)).any())
    if not designated and (sizes > 1).any():
        notes.append("No innocent suspect is ever picked, so took it that none was designated.")
    for column in trials.conditions:
        column.refuse(
            column.values == "",
            f"names no condition. If the column is not needed, name it in {option('ignore')}.",
        )
    group, first = grouped(sizes, positions, absent, *(column.codes for column in trials.conditions))
    condition = grouped(np.zeros(len(first), dtype=np.int64), *(c.codes[first] for c in trials.conditions))[0]
    places = np.argsort(in_order(trials.conditions, first))
    rank = np.array([places[condition == own].min() for own in condition])
    order = np.lexsort([absent[first], positions[first], sizes[first], rank])
    trees: list[Tree] = []
    for row in first[order]:
        pair = lineup.layout(
            int(sizes[row]), labels, designated, meaning.task == SEQUENTIAL, int(positions[row])
        )
        levels = tuple(column.values[column.codes[row]] for column in trials.conditions)
        trees.append(pair.in_condition(levels).trees[int(absent[row])])
    tree = np.argsort(order)[group]
    starts = np.array([[_start(own, name) for name in _ANSWERS] for own in trees])[tree, answer]
    return Placed(Layout(tuple(trees)), np.where(starts < 0, -1, tree), starts + step)


def _start(tree: Tree, answer: str) -> int:
    """The first category with this answer, or -1."""
    return next((at for at, response in enumerate(tree.responses) if response.answer == answer), -1)


def _checked(table: Table, said: Meaning, meaning: Meaning, data: Data) -> Data:
    """Refuse confidence that is clearly lower in picks of the culprit than in picks of anybody else."""
    if meaning.confidence and not said.given("surest", "scale"):
        picks: dict[bool, dict[str, int]] = {True: {}, False: {}}
        for tree, counts in zip(data.layout.trees, data.counts.sum(axis=0), strict=True):
            responses: list[tuple[Response, int]] = list(zip(tree.responses, counts, strict=False))
            for (answer, level), count in responses[1:]:
                own = picks[tree.stimulus == PRESENT and answer == SUSPECT]
                own[level] = own.get(level, 0) + count
        if picks[True] and picks[False]:
            doubt_surest(table.source, *(np.array([list(own.values())]) for own in picks.values()))
    return data


_COUNTER = Counter(reader.as_it_is, _answered, _place)
_TAKES = (*reader.SCALE_OPTIONS, *reader.CODE_OPTIONS, "size", "size_column", "position")
READERS = tuple(
    reader.Reader(task, _recognises, _infer, _COUNTER.count, _TAKES, _checked)
    for task in (LINEUP, SEQUENTIAL)
)
