"""What else a covariate of trials stands for: the familiarity of all items, and the items themselves."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.words import listed
from recmem_bayes.bayes.hierarchy.factors import PEOPLE, TRIALS, Factor, Scope, coded
from recmem_bayes.bayes.hierarchy.formulas import Predictor
from recmem_bayes.core.data import Data
from recmem_bayes.core.layout import OLD

_MOST_R_SQUARED = 0.9  # a covariate that predicts old against new better than this is only a code for it
_FEWEST_ITEMS = 12


def terms_on_bias(data: Data, bias: Scope, terms: Sequence[Predictor]) -> list[Predictor]:
    """The terms on the `bias` that `terms` need and lack.

    A covariate that lures have too, as they have a word frequency, may make every item seem older. Without a
    term for that, the extra hits would pass for better memory.
    """
    factors = {name: _factor(data, bias, name) for term in terms for name in term.factors}
    of_people = {name for name, factor in factors.items() if factor and factor.unit == PEOPLE}
    shared = {name for name, factor in factors.items() if factor and _varies_in_both_kinds(data, factor)}
    known = {frozenset(term.factors) for term in terms if term.family == bias.family}
    needed = {
        frozenset(term.factors): Predictor(bias.family, term.factors)
        for term in terms
        if shared.intersection(term.factors) and (shared | of_people).issuperset(term.factors)
    }
    return [term for names, term in needed.items() if names not in known]


def bias_note(terms: Sequence[Predictor]) -> str:
    """Why these terms were added."""
    names = [":".join(term.factors) for term in terms]
    return (
        f'Added "{terms[0].family} ~ {" + ".join(names)}". Lures differ in that too, so it may make all '
        "items seem older or newer, which would otherwise pass for an effect on memory."
    )


def items_note(data: Data, terms: Sequence[Predictor]) -> str:
    """A caution if a covariate is a property of items that have no effects; or else ""."""
    if data.log is None:
        return ""
    columns, used = data.log.columns, {name for term in terms for name in term.factors} - set(data.traits)
    covariates = [name for name in columns if any(name == each or f"({name})" in each for each in used)]
    for item in (name for name in columns if covariates and name not in (*covariates, *data.traits)):
        codes, names = pd.factorize(np.asarray(columns[item]))
        is_crossed = len(np.unique(codes * len(data) + data.log.person)) > 2 * len(names)
        if len(names) < _FEWEST_ITEMS or not is_crossed:
            continue
        if properties := [name for name in covariates if _is_fixed_by(columns[name], codes)]:
            return (
                f"Each {item} has one value of {listed(properties)}, but the items have no effects of their "
                f"own, so that effect's interval is too narrow. Add --item {item} --items "
                f'(item="{item}" in read, and items=True).'
            )
    return ""


def _factor(data: Data, bias: Scope, name: str) -> Factor | None:
    """The factor, unless some trials have no value of it, as lures have no lag."""
    try:
        return coded(data, bias, name)
    except RecmemError:
        return None


def _varies_in_both_kinds(data: Data, factor: Factor) -> bool:
    """Whether it differs among old items and among lures, and is more than a code for which is which."""
    if factor.unit != TRIALS or data.log is None:
        return False
    is_old = np.isin(data.log.tree, data.layout.of(OLD))
    if not all(kind.any() and np.ptp(factor.columns[kind], axis=0).any() for kind in (is_old, ~is_old)):
        return False
    predictors = np.column_stack([np.ones(len(is_old)), factor.columns])
    predicted = predictors @ np.linalg.lstsq(predictors, is_old.astype(float))[0]
    return bool(predicted.var() < _MOST_R_SQUARED * is_old.var())


def _is_fixed_by(values: np.ndarray, codes: np.ndarray) -> bool:
    given = values != ""
    return bool(pd.Series(values[given]).groupby(codes[given]).nunique().eq(1).all())
