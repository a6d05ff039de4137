"""Which columns hold a trial's response: a rating, or a decision with or without its confidence."""

import numpy as np

from recmem_bayes.base.arrays import Bools
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.io.counting.old_new import correct_values, old_items, old_responses
from recmem_bayes.io.counting.people import identified
from recmem_bayes.io.counting.trials import RESPONSE_ROLES, answered, shows_item, weights_of
from recmem_bayes.io.inference.codes import has_both, response_words
from recmem_bayes.io.inference.decisions import with_decision
from recmem_bayes.io.inference.evidence import FEWEST_TRIALS, crossed, separation, telling
from recmem_bayes.io.inference.roles import by_heading, free_columns, hinted, labels_in, only
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import advice, option
from recmem_bayes.io.table import Column, Table, combinations, plain
from recmem_bayes.io.words import (
    ACCURACY_LIKE,
    CONFIDENCE_LIKE,
    CORRECT,
    OCCASION,
    RESPONSE_LIKE,
    WRONG,
    outcomes,
)

_FEWEST_RATINGS = 4
_TELLS, _DOES_NOT_TELL = 0.8, 0.5  # bounds on `telling`, with room for slips and for a scale's midpoint
_WEAK_RATING = 0.15  # Confidence alone seldom gives an area under the ROC above 0.65.
_BETTER = (
    0.03  # A decision has less area under its ROC than a rating that holds it, so this much more is a sign.
)


def is_accuracy(column: Column) -> bool:
    """Whether a column's trials are correct or wrong, but for at most one other code."""
    correct, wrong = column.matches(CORRECT), column.matches(WRONG)
    return bool(correct.any() and (~(correct | wrong | column.blanks())).sum() <= wrong.any())


def with_response_columns(table: Table, meaning: Meaning) -> Meaning:
    """The meaning with every column that may hold a part of the response. `settled` chooses among them."""
    shown = shows_item(table, meaning)

    def is_used(column: Column) -> bool:
        # PsychoPy has a column of keys for each screen, and the instructions' is empty in trials.
        is_of_a_screen = "." in column.name
        return not is_of_a_screen or bool(2 * column.filled()[shown].sum() > shown.sum())

    meaning = meaning.where(response=by_heading(table, meaning, "response", is_used))
    if meaning.response == meaning.correct:
        meaning = meaning.where(response=None)
    if not meaning.given("rating", "confidence"):
        rating, confidence = (by_heading(table, meaning, role, is_used) for role in ("rating", "confidence"))
        is_two_step = confidence and (meaning.response or not rating)
        meaning = meaning.where(confidence=confidence) if is_two_step else meaning.where(rating=rating)
    meaning = meaning.where(
        correct=by_heading(table, meaning, "correct", lambda c: is_used(c) and is_accuracy(c))
    )
    if meaning.response is None:
        return meaning.where(response=_response_by_content(table, meaning))
    if table[meaning.response].matches(("correct", "incorrect")).sum() == 2:
        return meaning.where(response=None, correct=meaning.response)
    return meaning


def _response_by_content(table: Table, meaning: Meaning) -> str | None:
    columns = labels_in(table, [str(meaning.stimulus), *free_columns(table, meaning)], 6)
    told = (*meaning.said_old, *(table[meaning.old_key].values if meaning.old_key else ()))
    plainly = [
        name
        for name, column in columns.items()
        if name != meaning.stimulus
        and hinted(RESPONSE_LIKE, name)
        and not (hinted(ACCURACY_LIKE, name) or plain(name).startswith("corr"))
        and (column.matches(told).any() if told else has_both(response_words(column)))
    ]
    with_outcomes = [name for name, column in columns.items() if outcomes(column).any()]
    return only(table, "response", plainly or with_outcomes[: meaning.correct != meaning.stimulus])


def with_confidence_rows(table: Table, meaning: Meaning) -> Meaning:
    """The meaning with a rule for rows that only add confidence to the decision before them."""
    if meaning.confidence_rows or meaning.count or not meaning.response or meaning.rating:
        return meaning
    response = table[meaning.response]
    given = response.filled()
    if meaning.confidence:
        rated = table[meaning.confidence].filled()
        are_apart = rated.any() and given.any() and not (rated & given).any()
        return meaning.where(confidence_rows=f"{meaning.confidence}!=") if are_apart else meaning
    codes = response.values[np.isfinite(response.numbers)]
    numeric = np.isfinite(response.numbers)[response.codes]
    is_mixed = len(codes) > 1 and given.sum() / 5 < numeric.sum() <= 0.55 * given.sum()
    for name, column in labels_in(table, free_columns(table, meaning), 8).items():
        for code, label in enumerate(column.values):
            own = column.codes[given] == code
            alternates = (
                own.sum() > len(own) / 5 and (own[1:] & own[:-1]).sum() <= own.sum() / 20 and not own[0]
            )
            if (is_mixed and np.array_equal(own, numeric[given])) or (
                alternates and hinted(CONFIDENCE_LIKE, label)
            ):
                return meaning.where(confidence_rows=f"{name}={label}")
    if is_mixed and has_both(response_words(response)) and not response.coding.codes:
        return meaning.where(confidence_rows=f"{meaning.response}={','.join(sorted(codes))}")
    return meaning


def settled(table: Table, said: Meaning, meaning: Meaning, notes: list[str]) -> Meaning:
    """The meaning with just the columns to read, and the codes of the decision. `said` is the user's part."""
    if said.rating:
        said.refuse("the ratings hold the response", "old_key")
    if _is_scale(table, said, meaning):
        meaning = meaning.where(rating=meaning.response, response=None, confidence=None)
    scale = meaning.rating or meaning.confidence
    has_decision = meaning.given("response", "correct")
    if not has_decision and said.confidence:
        raise RecmemError(
            f"{table.source}: confidence needs a yes/no column. Name it with {option('response')}, "
            "or that of "
            f'accuracy with {option("correct")}. If {scale!r} runs from "new" to "old", say '
            f"{advice(rating=scale)} instead."
        )
    if scale is None:
        return with_decision(table, said, meaning, notes)
    trials = table.take(answered(table, meaning, *RESPONSE_ROLES))
    tells = float("nan")
    if has_decision and len(trials):
        tells = telling(trials[scale], _decision(trials, meaning), weights_of(trials, meaning))
    if meaning.confidence and has_decision and not tells >= _TELLS:
        return with_decision(table, said, meaning, notes)
    if said.confidence:
        raise RecmemError(
            f'{trials[scale].title} tells whether each response was "old", so it is a rating from "new" to '
            f'"old", and not confidence. Say {advice(rating=scale)} instead.'
        )
    if len(trials) and not tells >= _TELLS:
        _doubt_rating(trials, said, meaning, scale, tells)
        if said.rating:  # Beside a rating, a decision may only be named if it says the same.
            said.refuse("the ratings hold the response", "response", "correct", "said_old", "said_new")
    decision = dict.fromkeys(("confidence", "response", "correct", "old_key", "said_old", "said_new"))
    return meaning.where(rating=scale, **decision)


def _is_scale(table: Table, said: Meaning, meaning: Meaning) -> bool:
    """Whether the column headed as the response holds ratings."""
    if not meaning.response or meaning.rating or said.given("confidence", "said_old", "correct", "old_key"):
        return False
    trials = table.take(answered(table, meaning, "response"))
    response = trials[meaning.response].labels()
    is_numeric = len(response.values) >= _FEWEST_RATINGS and not np.isnan(response.numbers).any()
    is_numeric = is_numeric and not has_both(response_words(response))
    if meaning.confidence:
        return is_numeric and combinations(response.codes, trials[meaning.confidence].codes) == len(
            response.values
        )
    return is_numeric or bool(said.given("categories", "scale", "cuts", "bins"))


def _decision(trials: Table, meaning: Meaning) -> Bools:
    """The trials with one of the two decisions, without knowing yet which that is."""
    column = trials[meaning.named("response", "correct")[0]].labels()
    if meaning.response and has_both(words := response_words(column)):
        return words[0][column.codes]
    if meaning.response and meaning.old_key:
        return old_responses(trials, meaning.where(correct=None))
    if meaning.correct:
        accuracy = trials[meaning.correct]
        return correct_values(accuracy)[accuracy.codes] == old_items(trials, meaning)
    return column.codes == np.bincount(column.codes).argmax()


def _doubt_rating(trials: Table, said: Meaning, meaning: Meaning, scale: str, tells: float) -> None:
    """Refuse a rating that may only be confidence in a decision that another column holds."""
    old, weights = old_items(trials, meaning), weights_of(trials, meaning)
    column = trials[scale]
    if not np.isfinite(column.numbers).all() and not meaning.given("response", "correct"):
        return
    own = separation(column.ranks(by_number=True)[column.codes], old, weights)
    rivals: dict[str, str] = {}
    if tells < _DOES_NOT_TELL:
        is_weak = own < max(_WEAK_RATING, separation(_decision(trials, meaning), old, weights))
        if is_weak or (meaning.response and not said.rating):
            rivals = {role: meaning.named(role)[0] for role in meaning.given("response", "correct")}
    elif not meaning.given("response", "correct") and weights.sum() >= FEWEST_TRIALS:
        rivals = _other_decision(trials, meaning, column, own)
    if not rivals and meaning.rating is None and own < _WEAK_RATING and weights.sum() >= FEWEST_TRIALS:
        raise RecmemError(
            f"{column.title} hardly tells old items from new ones, so it may only say how sure each decision "
            f"was. Name the column of decisions with {option('response')}, or that of their accuracy with "
            f'{option("correct")}. If it does run from "new" to "old", say {advice(rating=scale)}.'
        )
    if rivals:
        role, name = next(iter(rivals.items()))
        raise RecmemError(
            f"{column.title} may only say how sure each decision was, as it does not follow the column "
            f"{name!r}. If so, say "
            f"{advice(confidence=scale, **{role: name})}{' instead' * bool(said.rating)}. "
            f'If it is the whole response, from "new" to "old", say '
            f"{advice(rating=scale, ignore=(*meaning.ignore, *rivals.values()))}."
        )


def _other_decision(trials: Table, meaning: Meaning, scale: Column, own: float) -> dict[str, str]:
    """A column under an unknown heading that may hold the decision or its accuracy, with that role.

    Args:
        own: The `separation` of old and new items by the scale.
    """
    old, weights = old_items(trials, meaning), weights_of(trials, meaning)
    person = identified(trials, meaning.id)[1]
    is_confidence, found = hinted(CONFIDENCE_LIKE, scale.name) and meaning.rating is None, {}
    for name, column in labels_in(trials, free_columns(trials, meaning), 3).items():
        marked = column.codes == np.bincount(column.codes, weights * column.filled()).argmax()
        if hinted(OCCASION, name) or not crossed(old, marked, weights).all():
            continue
        if combinations(person, old, marked) <= 1.5 * combinations(person, old):
            continue
        readings = {"response": marked} | ({"correct": marked == old} if is_accuracy(column) else {})
        if any(telling(scale, decision, weights) >= _DOES_NOT_TELL for decision in readings.values()):
            return {}
        strengths = {role: separation(decision, old, weights) for role, decision in readings.items()}
        role = max(strengths, key=strengths.__getitem__)
        is_likely = is_confidence or hinted(RESPONSE_LIKE if role == "response" else ACCURACY_LIKE, name)
        if (strengths[role] > own + _BETTER and (role == "response" or is_likely)) or (
            is_likely and own < _WEAK_RATING
        ):
            found[strengths[role]] = {role: name}
    return found[max(found)] if found else {}
