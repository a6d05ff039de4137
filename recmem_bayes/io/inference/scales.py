"""Which codes make up a scale."""

import numpy as np

from recmem_bayes.base.arrays import Bools, Floats, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.io.counting.wide import is_made_up
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import MAX_POINTS, advice, option
from recmem_bayes.io.table import Column, as_numbers, listed

LONGEST_LISTED = 21  # A scale with more codes than 0, 5, …, 100 is a slider.
MISSING_CODES = (-9999, -999, -99, -9, -1, 9, 99, 999, 9999)
_USUAL_POINTS = 6


def with_scale(
    column: Column, old: Bools | None, weights: Ints, meaning: Meaning, notes: list[str]
) -> Meaning:
    """The meaning with every code of the scale, or with its cuts.

    Args:
        old: Which rows are old items, where the scale runs from "new" to "old"; None for confidence.
    """
    if meaning.scale:
        return meaning
    numbers, order = column.numbers, column.coding.order
    # A factor's levels are a scale if somebody put them in order: R sorts them by the alphabet otherwise.
    if np.isnan(numbers).all() and list(order) != sorted(order, key=str.casefold):
        return meaning.where(
            scale=[level for level in order if level not in meaning.missing], categories=None
        )
    words = ~np.isfinite(numbers)
    remedy = f"List the scale in order with {option('scale')}"
    if (
        old is not None
        and words.all()
        and len(words) <= LONGEST_LISTED
        and not column.values.str.contains(",").any()
    ):
        oldness = np.bincount(column.codes, weights * old) / np.maximum(np.bincount(column.codes, weights), 1)
        order = tuple(column.values[np.argsort(oldness, kind="stable")])
        remedy = f'Check this order, from surest "new" to surest "old", and say {advice(scale=order)}'
    column.refuse(
        words, f"is not a number. {remedy if words.sum() > 2 else if_missing(column, meaning, words)}."
    )
    if meaning.cuts or meaning.bins:
        cuts = _cuts(column, weights, meaning)
        notes.append(f"Cut the column {column.name!r} at {', '.join(f'{cut:g}' for cut in cuts)}.")
        return meaning.where(bins=None, cuts=[np.format_float_positional(cut, trim="-") for cut in cuts])
    if (numbers % 1 != 0).any():
        column.refuse(numbers % 1 != 0, f"is not a whole number, so {_how_to_scale(numbers)}.")
    if points := meaning.categories:
        low = _lowest(column, old, weights, meaning, points)
    else:
        low, points = numbers.min(), _span(column, old, weights, meaning)
        if unused := np.setdiff1d(low + np.arange(points), numbers).astype(int).tolist():
            notes.append(f"Nobody used {listed(unused)} in the column {column.name!r}.")
        if low != 1 or points == 9:
            notes.append(
                f"Took the scale in the column {column.name!r} to run from {low:g} to {numbers.max():g}."
            )
    return meaning.where(categories=None, scale=range(int(low), int(low) + points))


def if_missing(column: Column, meaning: Meaning, values: Bools) -> str:
    """Advice for values that may mark no response."""
    is_one_of_two = meaning.confidence and not is_made_up(column.name)
    codes = [f"{column.name}={code}" if is_one_of_two else code for code in column.values[values][:5]]
    return f"If it marks trials without a response, say {advice(missing=[*meaning.missing, *codes])}"


def _how_to_scale(numbers: Floats) -> str:
    """Advice for a scale as it stands: to list its codes, or to cut it into equal parts."""
    codes = np.unique(numbers)
    if len(codes) <= LONGEST_LISTED:
        return f"list the scale's codes, as in {advice(scale=[f'{code:.12g}' for code in codes])}"
    low, high = codes[int(codes[0] in MISSING_CODES)], codes[-1 - (codes[-1] in MISSING_CODES[-2:])]
    two_digits = 2 - round(np.log10(high - low))
    cuts = np.round(np.linspace(low, high, _USUAL_POINTS + 1)[1:-1], two_digits)
    return (
        f"cut the scale into equal parts with {advice(cuts=[f'{cut:.12g}' for cut in cuts])}, "
        f"or into equal numbers of trials with {advice(bins=_USUAL_POINTS)}"
    )


def _lowest(column: Column, old: Bools | None, weights: Ints, meaning: Meaning, points: int) -> float:
    """Where a scale with this many points starts."""
    numbers = column.numbers
    low = numbers.min() if np.ptp(numbers) == points - 1 else 1
    if low == 0 and old is not None:
        column.refuse(
            (numbers == 0) & (not _is_extreme(numbers[column.codes], old, weights, 0, np.unique(numbers)[1])),
            f"may not be a point of the scale. {if_missing(column, meaning, numbers == 0)}. "
            f"If not, say {advice(scale=list(range(points)))} instead.",
        )
    outside = (numbers < low) | (numbers >= low + points)
    column.refuse(
        outside,
        f"is outside a scale from 1 to {points}. {if_missing(column, meaning, outside)}; "
        f"or else list the scale's codes with {option('scale')}.",
    )
    return float(low)


def _span(column: Column, old: Bools | None, weights: Ints, meaning: Meaning) -> int:
    """The points from the lowest code to the highest, if neither end may be a code for no response."""
    codes = np.unique(column.numbers)
    low, high, gaps = codes[0], codes[-1], np.diff(codes) - 1
    is_listed = meaning.scale_by or (meaning.count and low == 1)
    if is_listed and low in (0, 1) and not gaps.any() and len(codes) <= MAX_POINTS:
        return len(codes)
    if len(codes) > LONGEST_LISTED:
        raise RecmemError(
            f"{column.title} has {len(codes):,} values from {low:g} to {high:g}, as a slider does. "
            "The models "
            f"need a few categories, so {_how_to_scale(codes)}."
        )

    def doubt(code: float) -> None:
        marked = column.numbers == code
        is_regular = len(codes) > 2 and (np.ptp(gaps) == 0 < gaps[0] or np.array_equal(codes, -codes[::-1]))
        otherwise = "If it is" if is_regular else f"{if_missing(column, meaning, marked)}. If not"
        column.refuse(
            marked,
            f"may not be a point of the scale; the column holds {listed(f'{code:g}' for code in codes)}. "
            f"{otherwise}, {_how_to_scale(codes)}.",
        )

    def is_end(end: float, beside: float) -> bool:
        return old is not None and _is_extreme(column.numbers[column.codes], old, weights, end, beside)

    if low < 0:
        doubt(low)
    if high - low >= MAX_POINTS or (len(gaps) and (gaps[-1] >= 2 or gaps.max() >= 4)):
        doubt(high)
    if high in MISSING_CODES and (gaps.any() or len(codes) < 3):
        doubt(high)
    # An odd number of points from 7 up is rare, and so is likelier an even scale and a code.
    is_odd = low == 1 and high >= 7 and high % 2 == 1
    stands_out = (not meaning.count and (is_odd or high in MISSING_CODES)) or (
        high > _USUAL_POINTS and gaps[-1:].any()
    )
    if stands_out and not is_end(high, codes[-2]):
        doubt(high)
    # Scales from 0 mostly have an even number of points; 0 to 6 is mostly 1 to 6 and a code.
    if low == 0 and (high % 2 == 0 or not is_end(low, codes[1])):
        doubt(low)
    return int(high - low) + 1


def _is_extreme(ratings: Floats, old: Bools, weights: Floats | Ints, end: float, beside: float) -> bool:
    """Whether a code tells old from new items as the end of a scale does, and a missed response does not.

    Its share of old items must be three standard errors from the overall share, and beyond its neighbour's.
    """
    trials = np.array([weights[ratings == code].sum() for code in (end, beside)])
    if not trials.all():
        return False
    overall = weights[old].sum() / weights.sum()
    excess = np.array([weights[old & (ratings == code)].sum() for code in (end, beside)]) / trials - overall
    is_clear = excess[0] ** 2 * trials[0] > 9 * overall * (1 - overall)
    return bool(is_clear and (excess[0] - excess[1]) * excess[0] >= 0)


def _cuts(column: Column, weights: Ints, meaning: Meaning) -> Floats:
    numbers = column.numbers
    coded = np.isin(numbers, MISSING_CODES)
    if len(rest := numbers[~coded]) > 1:
        reach = np.ptp(rest) / 2
        far = (
            (numbers < rest.min() - reach)
            | (numbers > rest.max() + reach)
            | ((numbers < 0) & (rest.min() >= 0))
        )
        column.refuse(far, f"lies far from all other values. {if_missing(column, meaning, far)}.")
    if meaning.bins:
        shares = np.arange(1, meaning.bins) / meaning.bins
        order = np.argsort(numbers)
        trials = np.bincount(column.codes, weights)[order]
        # Each cut is the first value whose middle trial lies past the share.
        at = np.searchsorted(trials.cumsum() - trials / 2, shares * trials.sum())
        cuts = np.append(numbers[order], np.inf)[at]
        if (np.diff([numbers.min(), *np.minimum(cuts, numbers.max() + 1), numbers.max() + 1]) <= 0).any():
            raise RecmemError(
                f"{column.title}: too many trials share a value to make {meaning.bins} categories of about "
                f"equal size. Ask for fewer, or give {option('cuts')}."
            )
        return cuts
    cuts = as_numbers(meaning.cuts)
    if not (np.isfinite(cuts).all() and (np.diff(cuts) > 0).all()):
        raise RecmemError(f"{option('cuts')} takes rising numbers, not {listed(meaning.cuts)}.")
    if cuts[0] > numbers.max() or cuts[-1] <= numbers.min():
        raise RecmemError(
            f"{column.title}: no cut lies between {numbers.min():g} and {numbers.max():g}, its ends."
        )
    return cuts
