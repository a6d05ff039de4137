"""People's groups and covariates, as the columns of a regression."""

import itertools
import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg

from recmem_bayes.base.arrays import Floats
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.data import Data

_MISSING = ("", "na", "nan", "n/a", "none", "null", ".")
_MOST_GROUPS = 12


class Trait(NamedTuple):
    """A trait's columns, (person, column), and the pairs of their values that effects compare.

    Columns are zero at a covariate's mean, and midway between all groups.
    """

    columns: Floats
    contrasts: dict[str, tuple[Floats, Floats]]


def coded(data: Data, name: str) -> Trait:
    """A covariate if the trait has more than two values and all are numbers, and else groups.

    "factor(name)" always makes groups.
    A covariate is counted in standard deviations. Groups get orthogonal contrasts, under which the
    difference between any two has the same prior as one coefficient, whatever their order.
    """
    factor = re.fullmatch(r"factor\((.+)\)", name)
    name = factor[1] if factor else name
    values = [str(value).strip() for value in data.trait(name)]
    for person, value in zip(data.ids, values, strict=True):
        if value.casefold() in _MISSING:
            raise RecmemError(f"Person {person} has no value of {name!r}. Leave them out with `data.take`.")
    levels = list(dict.fromkeys(values))
    numbers = pd.to_numeric(np.array(values, dtype=object), errors="coerce").astype(float)
    if np.isfinite(numbers).all():
        values = [f"{number:.15g}" for number in numbers]
        levels = sorted(set(values), key=float)
    if len(levels) == 1:
        raise RecmemError(f"Everybody has the same value of {name!r}, so it can have no effect.")
    if np.isfinite(numbers).all() and len(levels) > 2 and not factor:
        sd = numbers.std(ddof=1)
        step = {f"{name} + {sd:.3g} (1 SD)": (np.array([0.5]), np.array([-0.5]))}
        return Trait(((numbers - numbers.mean()) / sd)[:, None], step)
    if len(levels) > min(_MOST_GROUPS, len(values) - 1):
        word = next(
            (value for value, n in zip(values, numbers, strict=True) if not np.isfinite(n)), values[0]
        )
        raise RecmemError(
            f"{name!r} splits {len(values)} people into {len(levels)} groups, which is too many. "
            f"A covariate needs three values or more, all numbers; this has {word!r}."
        )
    rows = dict(zip(levels, -linalg.helmert(len(levels)).T / np.sqrt(2), strict=True))
    pairs = {f"{name} {b} - {a}": (rows[b], rows[a]) for a, b in itertools.combinations(levels, 2)}
    return Trait(np.array([rows[value] for value in values]), pairs)
