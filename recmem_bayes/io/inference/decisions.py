"""How a trial's yes/no decision is known: by its code, by each person's own key, or by its accuracy."""

import numpy as np

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.layout import NEW, OLD
from recmem_bayes.io.counting.old_new import correct_rows, correct_values, old_items, old_responses
from recmem_bayes.io.counting.people import identified
from recmem_bayes.io.counting.trials import answered, weights_of
from recmem_bayes.io.inference.codes import response_codes, with_response_codes
from recmem_bayes.io.inference.evidence import FEWEST_TRIALS, crossed, separation
from recmem_bayes.io.inference.roles import free_columns
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import advice, option
from recmem_bayes.io.table import Table, grouped, listed, plain
from recmem_bayes.io.words import CORRECT, RESPONSE_TIME, WRONG, outcomes

_NEARLY_ALL = 0.9
_AT_CHANCE = 0.06  # an area under the ROC this near to 1/2


def with_decision(table: Table, said: Meaning, meaning: Meaning, notes: list[str]) -> Meaning:
    """The meaning with just one way to the decision. `said` is the user's part of it."""
    no_codes = {"said_old": (), "said_new": ()}
    if meaning.old_key and meaning.response and not said.correct:
        if meaning.said_old:
            notes.append(
                f'The column {meaning.old_key!r} says which response is "old", '
                f"in place of {option('said_old')}."
            )
        return _with_unrated(table, meaning.where(correct=None, **no_codes))
    if meaning.old:
        said.refuse("the responses follow from their accuracy", "old_key")
        meaning = meaning.where(old_key=None)
    trials = table.take(answered(table, meaning, "response" if meaning.response else "correct"))
    if not len(trials):
        return meaning
    if meaning.response and not said.correct:
        is_plain = np.any(response_codes(trials, meaning), axis=0).all()
        if is_plain or said.said_old or not (meaning.correct and _follows_accuracy(trials, meaning)):
            by_codes = with_response_codes(trials, meaning.where(correct=None))
            _doubt_blank_as_new(table, by_codes)
            if meaning.correct:
                _doubt_codes(trials, by_codes, meaning.correct)
            elif said.direction is None:
                _doubt_accuracy(trials, by_codes)
            return _with_unrated(table, by_codes)
    if meaning.response:
        _doubt_third_key(trials, meaning)
    else:
        meaning = _with_timeouts(trials, meaning)
    return _with_unrated(table, meaning.where(**no_codes))


def _doubt_blank_as_new(table: Table, meaning: Meaning) -> None:
    """Refuse responses that are all "old" or blank, as where people only press a key for an old item."""
    column = table[str(meaning.response)]
    unexplained = column.blanks(meaning.said_old) & ~column.matches(meaning.missing)
    if not meaning.said_new and unexplained[column.codes].sum() >= FEWEST_TRIALS:
        blank = column.values[np.bincount(column.codes, unexplained[column.codes]).argmax()]
        raise RecmemError(
            f'{column.title}: no response is "new", and many are {listed([blank])}. If those mean "new", say '
            f"{advice(said_new=blank)}; if they are no response, "
            f"say {advice(missing=[*meaning.missing, blank])}."
        )


def _follows_accuracy(trials: Table, meaning: Meaning) -> bool:
    """Whether the accuracy is that of these responses: each of a person's two keys then means one thing."""
    response, accuracy = trials[str(meaning.response)].labels(), trials[str(meaning.correct)]
    keys = grouped(identified(trials, meaning.id)[1], response.codes)[0]
    said_old = correct_values(accuracy)[accuracy.codes] == old_items(trials, meaning)
    return (
        len(response.values) == 2
        and not crossed(keys, said_old, weights_of(trials, meaning)).min(axis=1).any()
    )


def _doubt_third_key(trials: Table, meaning: Meaning) -> None:
    """Refuse a response that is never correct beside two that are: a timeout would count as an error."""
    column, accuracy = trials[str(meaning.response)].labels(), trials[str(meaning.correct)]
    ever_correct = np.bincount(column.codes, correct_values(accuracy)[accuracy.codes]) > 0
    if ever_correct.sum() >= 2 and not outcomes(column).any():
        codes = [f"{column.name}={code}" for code in column.values[~ever_correct]]
        remedy = advice(missing=[*meaning.missing, *codes])
        column.refuse(~ever_correct, f"is never correct. If it marks no response, say {remedy}.")


def _with_timeouts(trials: Table, meaning: Meaning) -> Meaning:
    """Programs log a missed response as an error. It shows by having no response time."""
    accuracy = trials[str(meaning.correct)]
    errors = accuracy.matches(WRONG)[accuracy.codes]
    for name in free_columns(trials, meaning):
        if RESPONSE_TIME.fullmatch(plain(name)) and f"{name}=" not in meaning.missing:
            untimed = trials.blank_rows(name)
            if untimed.any() and errors[untimed].all():
                return meaning.where(missing=(*meaning.missing, f"{name}="))
    return meaning


def _doubt_codes(trials: Table, meaning: Meaning, correct: str) -> None:
    """Refuse codes by which somebody's correct responses are all errors."""
    trials = trials.take(trials[correct].matches((*CORRECT, *WRONG))[trials[correct].codes])
    if not len(trials) or meaning.given("direction", "reverse"):
        return
    ids, person = identified(trials, meaning.id)
    differs = correct_rows(trials[correct]) != (old_responses(trials, meaning) == old_items(trials, meaning))
    table = crossed(person, differs, weights_of(trials, meaning))
    turned = table[:, 1] > np.maximum(_NEARLY_ALL * table.sum(axis=1), FEWEST_TRIALS / 2)
    if turned.any():
        raise RecmemError(
            f"{trials.source}: by the column {correct!r}, "
            f"the responses of {listed(np.array(ids)[turned])} mean "
            "the opposite of their codes. To take responses from their accuracy, "
            f"say {advice(correct=correct)}; "
            f"if that column is about something else, say {advice(ignore=(*meaning.ignore, correct))}."
        )


def _doubt_accuracy(trials: Table, meaning: Meaning) -> None:
    """Refuse responses of 1 and 0 that are at chance as decisions, but well above it as their accuracy."""
    column, weights = trials[str(meaning.response)], weights_of(trials, meaning)
    if column.matches(("1", "0", "true", "false")).all() and weights.sum() >= 5 * FEWEST_TRIALS:
        old, correct = old_items(trials, meaning), correct_rows(column)
        is_at_chance = separation(correct, old, weights) < _AT_CHANCE
        if is_at_chance and np.average(correct, weights=weights) > 0.5 + 2 * _AT_CHANCE:
            raise RecmemError(
                f"{column.title} is mostly 1 for old and new items alike, "
                "so it may say whether each response "
                f"was correct. If so, say {advice(correct=column.name)}; if not, "
                f"say {advice(direction='normal')}."
            )


def _with_unrated(table: Table, meaning: Meaning) -> Meaning:
    """Many labs ask for confidence only after "old". Leaving the other trials out would lose every "new"."""
    if meaning.confidence is None or meaning.unrated:
        return meaning
    trials = table.take(answered(table, meaning, "response", "correct"))
    rated = answered(trials, meaning, "confidence")
    if rated.any() and not rated.all():
        said_old = old_responses(trials, meaning)
        for side, rows in ((NEW, ~said_old), (OLD, said_old)):
            if rows.any() and not rated[rows].any():
                return meaning.where(unrated=side)
    return meaning
