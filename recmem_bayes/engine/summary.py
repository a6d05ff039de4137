"""The table of a group's estimates."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from recmem_bayes.base.arrays import Bools, Floats
from recmem_bayes.core.parameters import Term

INFINITE_REMARK = (
    "Where some people's estimates are infinite, there is no mean or SD; the median and quartiles still hold."
)


def group_table(
    estimates: Mapping[Term, Floats], groups: Mapping[str, Bools], by: str | None
) -> pd.DataFrame:
    """A row per parameter, condition and group, over the people in `groups` who have an estimate."""
    rows = [
        {"parameter": term.stem, "condition": term.condition, "#group": group} | _described(values[people])
        for term, values in estimates.items()
        for group, people in groups.items()
    ]
    table = pd.DataFrame(rows)
    unused = [name for name in ("condition", "infinite") if not table[name].any()] + ["#group"] * (by is None)
    table = table.drop(columns=unused)
    return table.rename(columns={"#group": f"{by}_" if by in table else by})


def _described(values: Floats) -> dict[str, float]:
    ordered = np.sort(values[~np.isnan(values)])
    count, infinite = len(ordered), int(np.isinf(ordered).sum())
    mean = ordered.mean() if count and not infinite else np.nan
    sd = ordered.std(ddof=1) if count > 1 and not infinite else np.nan
    q1, median, q3 = (_quantile(ordered, share) if count else np.nan for share in (0.25, 0.5, 0.75))
    described = {
        "mean": mean,
        "sd": sd,
        "se": sd / np.sqrt(max(count, 1)),
        "median": median,
        "q1": q1,
        "q3": q3,
    }
    return described | {"people": count, "infinite": infinite}


def _quantile(ordered: Floats, share: float) -> float:
    """The usual interpolated quantile, which NumPy makes NaN beside an infinite value."""
    place, rest = divmod(share * (len(ordered) - 1), 1)
    low = float(ordered[int(place)])
    return low if rest == 0 else (1 - rest) * low + rest * float(ordered[int(place) + 1])
