"""Reading remember/know judgments, with or without ratings."""

from dataclasses import replace

import numpy as np

from recmem_bayes.base.arrays import Bools, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.layout import NEW, Layout
from recmem_bayes.core.tasks import remember_know
from recmem_bayes.core.tasks.remember_know import KNOW, REMEMBER, REMEMBER_KNOW
from recmem_bayes.io.counting.conditions import arrange
from recmem_bayes.io.counting.count import Counter, Placed, Trials
from recmem_bayes.io.counting.old_new import old_items, old_responses, scale_steps
from recmem_bayes.io.counting.trials import answered, weights_of, with_items
from recmem_bayes.io.inference import roles
from recmem_bayes.io.inference.codes import stimulus_column, with_item_codes, with_response_codes
from recmem_bayes.io.inference.scales import with_scale
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import advice
from recmem_bayes.io.table import Table
from recmem_bayes.io.tasks import reader

_ANSWERS: reader.Words = {
    NEW: ("new", "n", "no"),
    KNOW: ("know", "k", "known", "familiar", "f"),
    REMEMBER: ("remember", "r", "rem", "remembered", "recollect", "recollected"),
}


def _recognises(table: Table, said: Meaning) -> bool:
    """Where judgments stand beside old/new responses or ratings, those are read unless the user asks."""
    if said.judgment or any(code.startswith(f"{KNOW}=") for code in said.response_codes):
        return True
    usual = [
        name for name in table.cells if roles.is_headed(name, "response") or roles.is_headed(name, "rating")
    ]
    columns = roles.labels_in(
        table, said.named("response", "rating") or usual or list(table.cells), reader.MOST_LABELS
    )
    return not said.said_old and any(
        reader.has_words(column, _ANSWERS, list(_ANSWERS)) for column in columns.values()
    )


def _infer(table: Table, said: Meaning, notes: list[str]) -> Meaning:
    meaning = roles.with_id(table, said.where(task=REMEMBER_KNOW))
    if (
        said.response
        and not said.judgment
        and (said.response_codes or reader.has_words(table[said.response], _ANSWERS, (KNOW,)))
    ):
        meaning = meaning.where(judgment=said.response, response=None)
    judgment = reader.holding(table, meaning, "judgment", _ANSWERS, (KNOW, REMEMBER))
    judgment = judgment or reader.headed(
        table, meaning, "judgment", "rkn?|rememberknow|judge?ment|response|resp"
    )
    meaning = meaning.where(judgment=reader.needed(table, judgment, "judgment", "remember or know"))
    meaning = reader.with_codes(table, meaning, "response", _ANSWERS, judgment)
    stimulus = reader.needed(
        table, stimulus_column(table, meaning), "stimulus", "whether an item is old or new"
    )
    meaning = meaning.where(stimulus=stimulus, response=roles.by_heading(table, meaning, "response"))
    scale = (
        meaning.confidence
        or roles.by_heading(table, meaning, "rating")
        or roles.by_heading(table, meaning, "confidence")
    )
    meaning = meaning.where(rating=None, confidence=scale)
    meaning = reader.with_common_roles(table, meaning)
    trials = with_items(table, meaning, [])
    meaning = with_item_codes(trials, meaning)
    if meaning.response:
        meaning = with_response_codes(trials.take(answered(trials, meaning, "response")), meaning)
    if meaning.confidence is None:
        meaning.refuse("there is no column of ratings", *reader.SCALE_OPTIONS)
        return meaning
    rated = trials.take(answered(trials, meaning, "confidence"))
    return with_scale(rated[meaning.confidence], None, weights_of(rated, meaning), meaning, notes)


def _responses(table: Table, meaning: Meaning) -> tuple[Ints, Ints, int]:
    """Each row's answer (new, know or remember; -1 for none), its step on the scale or -1, and the steps.

    A blank judgment is "new" if the yes/no response is, or if the rating is below all that were judged.
    """
    judged = answered(table, meaning, "judgment")
    answer, step, steps = np.full(len(table), -1), np.full(len(table), -1), 1
    answer[judged] = reader.coded(
        table.take(judged), meaning.where(response=meaning.judgment), "response", list(_ANSWERS)
    )
    if meaning.confidence:
        rated = answered(table, meaning, "confidence")
        step[rated], steps = scale_steps(table.take(rated)[meaning.confidence], meaning)
        step[rated] = steps - 1 - step[rated] if meaning.surest == "low" else step[rated]
    if meaning.response:
        decided = answered(table, meaning, "response")
        answer[np.flatnonzero(decided)[~old_responses(table.take(decided), meaning)]] = 0
    elif (answer != 0).all() and (is_rated_old := (answer > 0) & (step >= 0)).any():
        answer[(step >= 0) & (step < step[is_rated_old].min())] = 0
    return answer, step, steps


def _answered(table: Table, meaning: Meaning) -> Bools:
    answer, step, _ = _responses(table, meaning)
    # Some labs ask for confidence only in "old".
    needs_none = (answer == 0) & (step[answer == 0] < 0).all()
    return (answer >= 0) & ((step >= 0) | needs_none | (meaning.confidence is None))


def _place(trials: Trials, meaning: Meaning, notes: list[str]) -> Placed:
    table = trials.table
    answer, step, steps = _responses(table, meaning)
    is_new, step = answer == 0, np.maximum(step, 0)
    if is_new.all() or not is_new.any():
        lacking = (
            '"remember" or "know"'
            if is_new.any()
            else '"new". Name the column of old/new responses or ratings too'
        )
        raise RecmemError(f"{table[str(meaning.judgment)].title}: no response is {lacking}.")
    below, above = int(step[~is_new].min()), steps
    if meaning.confidence and step[is_new].max() < below:  # One scale runs from surest "new" to surest "old".
        above, step = steps - below, np.where(is_new, step, step - below)
    else:
        below = steps if step[is_new].any() else 1
        step = np.where(is_new, below - 1 - step, step)
        if below > 1:
            notes.append(
                f"Took {meaning.confidence!r} for confidence in each answer; if its low end is the surest, "
                f"say {advice(surest='low')}."
            )
    old = old_items(table, meaning)
    if old.all() or not old.any():
        raise RecmemError(
            f"{table[str(meaning.stimulus)].title}: there are no {'lures' if old.any() else 'old items'}."
        )
    plain, tree = arrange(trials, meaning, old, np.full(len(table), 2), 1.0 - is_new, notes)
    own = remember_know.layout(below, above).trees[0]
    trees = (
        replace(each, categories=own.categories, responses=own.responses, task=own.task)
        for each in plain.trees
    )
    return Placed(Layout(tuple(trees)), tree, np.where(is_new, 0, below + above * (answer - 1)) + step)


_COUNTER = Counter(reader.as_it_is, _answered, _place, old_items)
_TAKES = (
    *reader.SCALE_OPTIONS,
    "old",
    "new",
    "said_old",
    "said_new",
    "rating",
    "lures",
    "judgment",
    "response_codes",
)
READER = reader.Reader(REMEMBER_KNOW, _recognises, _infer, _COUNTER.count, _TAKES)
