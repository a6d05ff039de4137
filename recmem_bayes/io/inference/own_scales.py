"""Whether everybody had the same scale."""

import numpy as np
import pandas as pd

from recmem_bayes.base.arrays import Bools, Floats, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.io.counting.people import identified, per_person
from recmem_bayes.io.counting.wide import is_made_up
from recmem_bayes.io.inference.scales import LONGEST_LISTED, MISSING_CODES
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import COLUMN_ROLES, advice
from recmem_bayes.io.table import Table, listed

# Signs of a shorter scale: this many trials should have gone past its end, and did not; or a person with
# this many trials has this share of them at its end.
_EXPECTED_PAST, _ENOUGH_TRIALS, _AT_THE_END = 20, 40, 0.1
_MOST_USE_THEIR_TOP = 0.75


def scale_owner(trials: Table, name: str, weights: Ints, meaning: Meaning) -> str | None:
    """The column whose groups have their own scales, where a table of counts lists different ones.

    Raises an error where the responses only suggest that, since people may also shun a part of one scale.
    """
    column = trials[name]
    if meaning.given("scale_by", "categories", "scale", "cuts", "bins") or not meaning.id:
        return meaning.scale_by
    # Codes for no response are doubted with the scale itself.
    codes = np.unique(column.numbers)
    if (
        not np.isfinite(codes).all()
        or np.ptp(codes) > LONGEST_LISTED
        or (np.diff(codes) > 1).any()
        or codes[-1] in MISSING_CODES[-3:]
    ):
        return None
    ids, person = identified(trials, meaning.id)
    numbers = column.numbers[column.codes]
    own = pd.Series(numbers).groupby(person)
    lows, tops = own.min().to_numpy(), own.max().to_numpy()
    if np.ptp(tops) == 0:
        return None
    if is_made_up(meaning.count) or ((weights == 0).any() and (own.size() % (tops - lows + 1) == 0).all()):
        return meaning.id[0]
    owner, shorter = _group_with_shorter_scale(trials, meaning, numbers, weights, person, tops)
    if owner is None:
        shorter = _people_with_shorter_scale(numbers, weights, person, lows, tops, bool(meaning.rating))
        owner = meaning.id[0] if shorter.any() else None
    if owner is None:
        return None
    raise RecmemError(
        f"{column.title}: the scale seems to end at {tops[shorter].max():g} for some people "
        f"({listed(np.array(ids)[shorter])}), and at {tops.max():g} for others. "
        "If they had different scales, say "
        f"{advice(scale_by=owner)}; if all had the same, say {advice(scale=codes.astype(int).tolist())}."
    )


def doubt_shifted_scales(trials: Table, name: str, meaning: Meaning) -> None:
    """Refuse a scale that some people have from 0 and the others from 1, so that nobody has both its ends."""
    column = trials[name]
    codes = np.unique(column.numbers)
    is_open = not meaning.given("scale_by", "categories", "scale", "cuts", "bins")
    if (
        is_open
        and meaning.id
        and 3 < len(codes) <= LONGEST_LISTED
        and np.array_equal(codes, range(len(codes)))
    ):
        own = pd.Series(column.numbers[column.codes]).groupby(identified(trials, meaning.id)[1])
        lengths = own.max() - own.min()
        if lengths.max() < codes[-1] and (lengths == codes[-1] - 1).mean() >= _MOST_USE_THEIR_TOP:
            raise RecmemError(
                f"{column.title}: the scale seems to run from 0 for some people, and from 1 for others. "
                "If so, say "
                f"{advice(scale_by=meaning.id[0])}; if all had the same, "
                f"say {advice(scale=codes.astype(int).tolist())}."
            )


def _group_with_shorter_scale(
    trials: Table, meaning: Meaning, numbers: Floats, weights: Ints, person: Ints, tops: Floats
) -> tuple[str | None, Bools]:
    """A trait, and the people of its groups that never go as high as nearly all others do."""
    used = meaning.named(*(role for role in COLUMN_ROLES if role not in ("id", "condition")))
    for name in (
        n for n in trials.cells if n not in used and (n,) != meaning.id and not trials.is_measure(n)
    ):
        labels = np.array(per_person(trials[name], person, len(tops)))
        if not 2 <= len(set(labels)) <= max(2, len(tops) / 2):
            continue
        ends = pd.Series(tops).groupby(labels).transform("max").to_numpy()
        shorter = ends < tops.max()
        if shorter.sum() >= 2 and (tops == ends).mean() >= _MOST_USE_THEIR_TOP:
            rows = shorter[person]
            share_past = (weights * (numbers > ends[shorter].max()))[~rows].sum() / max(
                weights[~rows].sum(), 1
            )
            # A few people who shun the top may form a group by chance, the more so the more groups there are.
            by_chance = len(set(labels)) * np.mean(tops < tops.max()) ** shorter.sum()
            is_pure = (tops[~shorter] == tops.max()).all()
            if share_past * weights[rows].sum() >= _EXPECTED_PAST and (is_pure or by_chance < 0.01):
                return name, shorter
    return None, np.zeros(len(tops), dtype=bool)


def _people_with_shorter_scale(
    numbers: Floats, weights: Ints, person: Ints, lows: Floats, tops: Floats, is_rating: bool
) -> Bools:
    """People whose ratings pile up below the top. One may shun the top point, so that takes several."""
    sizes = np.bincount(person, weights)
    at_top = np.bincount(person, weights * (numbers == tops[person])) / np.maximum(sizes, 1)
    ends = (
        (tops - lows >= 2 + is_rating)
        & (sizes >= _ENOUGH_TRIALS)
        & (at_top >= _AT_THE_END)
        & (lows == lows.min())
    )
    for top in np.unique(tops[ends & (tops < tops.max())]):
        alike = ends & (tops == top)
        needed = max(1, len(tops) / 100) if tops.max() - top >= 2 else max(2, len(tops) / 5)
        if alike.sum() >= (needed if is_rating else max(2, len(tops) / 3)):
            return alike
    return np.zeros(len(tops), dtype=bool)
