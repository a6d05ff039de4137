"""Groups and covariates of people, of conditions or of trials, as the columns of a regression."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from formulaic import model_matrix
from formulaic.errors import FormulaicError
from scipy import linalg

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.base.errors import RecmemError, suggest
from recmem_bayes.core.data import Data

PEOPLE: Literal["people"] = "people"
CONDITIONS: Literal["conditions"] = "conditions"
TRIALS: Literal["trials"] = "trials"
_MISSING = ("", "na", "nan", "n/a", "none", "null", ".")
_MOST_GROUPS = 12
_ITEMS_HINT = "For effects of items, read the file with item= (--item) and sample with items=True (--items)."
# Each comparison's label, with the values of the factor's columns at its two ends.
Comparisons = dict[str, tuple[Floats, Floats]]


class Factor(NamedTuple):
    """A factor's columns, which are zero at a covariate's mean and midway between all groups.

    Attributes:
        columns: A row for each person, for each of a family's coordinates, or for each trial, by its `unit`.
    """

    name: str
    unit: Literal["people", "conditions", "trials"]
    columns: Floats
    comparisons: Comparisons


class Scope(NamedTuple):
    """Where a family of parameters acts.

    Attributes:
        labels: "condition" and "bias", with each of the family's coordinates' level of them.
        member_of_tree: Which of those coordinates acts in each tree, or −1 if none does.
    """

    family: str
    labels: Mapping[str, Sequence[str]]
    member_of_tree: Ints


def coded(data: Data, scope: Scope, name: str) -> Factor:
    """The factor that a column, or an expression in columns, is for a family of parameters."""
    grouping = re.fullmatch(r"(?:factor|C)\(`?([^,`]+)`?\)", name)
    expression = grouping[1] if grouping else name
    table, person, member, trial = _table(data, scope, _variables(data, scope, expression))
    if expression not in table:
        table = _evaluated(expression, table)
    if not table.ne(table.iloc[0]).any(axis=None):
        raise RecmemError(
            f"effects: wherever {scope.family} acts, {name!r} has the same value, so it can have no effect."
        )
    if _follows(table, person):
        if lacking := set(range(len(data))) - set(person):
            raise _no_value(data.ids[min(lacking)], name)
        return Factor(name, PEOPLE, *_columns(table.groupby(person).first(), bool(grouping), PEOPLE))
    if _follows(table, member) and len(set(member)) == len(scope.labels["condition"]):
        levels = table.groupby(member).first()
        whole = expression in scope.labels or list(levels.iloc[:, 0]) == list(scope.labels["condition"])
        return Factor(name, CONDITIONS, *_of_conditions(levels, whole))
    if trial is None or data.log is None:
        raise RecmemError(
            f"effects: write {name!r} as an interaction of a trait and a condition, with * or :."
        )
    own, comparisons = _columns(table, bool(grouping), TRIALS)
    columns = np.zeros((len(data.log.tree), own.shape[1]))
    columns[trial] = own
    return Factor(name, TRIALS, columns, comparisons)


def _variables(data: Data, scope: Scope, expression: str) -> list[str]:
    """The columns that an expression uses."""
    known = list(dict.fromkeys([*data.traits, *(data.log.columns if data.log else ()), *scope.labels]))
    words = [quoted or plain for quoted, plain in re.findall(r"`([^`]*)`|([^\W\d]\w*)(?![\w(])", expression)]
    if used := [expression] if expression in known else [word for word in words if word in known]:
        if data.log and data.log.item in used:
            raise RecmemError(
                f"effects: {data.log.item!r} names the items. Sample with items=True (--items)."
            )
        return used
    missing = words[0] if "(" in expression and words else expression
    hint = "" if data.log else " Covariates of trials need a file with one row for each trial."
    hint = f" {_ITEMS_HINT}" if missing.casefold() in ("item", "items", "word") else hint
    raise RecmemError(
        f"effects: the data have no group or trait called {missing!r}, and no such column of trials. "
        f"{suggest(missing, known)}{hint}"
    )


def _table(data: Data, scope: Scope, names: Sequence[str]) -> tuple[pd.DataFrame, Ints, Ints, Ints | None]:
    """These columns as text, with each row's person, coordinate and trial.

    The rows are the trials on which the family acts, if a column needs them; else people by coordinates.
    """
    log, trial = data.log, None
    columns = {
        name: log.columns[name] for name in names if log and name in log.columns and name not in data.traits
    }
    columns = {name: values for name, values in columns.items() if len(set(scope.labels.get(name, ()))) < 2}
    if log and columns:
        trial = np.flatnonzero(scope.member_of_tree[log.tree] >= 0)
        person, member = log.person[trial], scope.member_of_tree[log.tree[trial]]
    else:
        person, member = np.indices((len(data), len(scope.labels["condition"]))).reshape(2, -1)
    table = pd.DataFrame()
    for name in names:
        if name in columns:
            values = columns[name][trial]
        else:
            values = (
                np.array(list(data.traits[name]))[person]
                if name in data.traits
                else np.array(scope.labels[name])[member]
            )
        table[name] = pd.Series(values, dtype=str).str.strip()
        of_design = name not in columns and name not in data.traits
        if (blank := table[name].str.casefold().isin(_MISSING).to_numpy()).any() and not of_design:
            if name not in columns:
                raise _no_value(data.ids[person[blank][0]], name)
            raise RecmemError(
                f"effects: {blank.sum():,} of the trials on which {scope.family} acts have no value "
                f"of {name!r}, "
                f"the first of person {data.ids[person[blank][0]]}. Fill those in, or delete those rows."
            )
    return table, person, member, trial


def _no_value(person: str, name: str) -> RecmemError:
    return RecmemError(
        f'Person {person} has no value of {name!r}. Leave them out with --keep "{name}!=", or `data.take`.'
    )


def _numbers(values: pd.Series) -> Floats:
    return pd.to_numeric(values, errors="coerce").to_numpy(dtype=float)


def _evaluated(expression: str, table: pd.DataFrame) -> pd.DataFrame:
    """The columns that formulaic makes of an expression such as log(lag) or poly(lag, 2)."""
    typed = table.apply(
        lambda texts: _numbers(texts) if np.isfinite(_numbers(texts)).all() else texts.astype(object)
    )
    try:
        with np.errstate(all="ignore"):
            matrix = model_matrix(f"0 + {{{expression}}}", typed, context={}, na_action="ignore")
    except (FormulaicError, SyntaxError) as error:
        raise RecmemError(f"effects: cannot compute {expression!r}: {str(error).splitlines()[0]}") from None
    if any(kind.value == "categorical" for kind, _ in matrix.model_spec.encoder_state.values()):
        raise RecmemError(f"effects: {expression!r} does not give numbers. For groups, write factor(COLUMN).")
    if not np.isfinite(matrix.to_numpy(dtype=float)).all():
        raise RecmemError(f"effects: {expression!r} is infinite or undefined for some rows of the data.")
    return pd.DataFrame(matrix.to_numpy(dtype=float), columns=matrix.columns)


def _follows(table: pd.DataFrame, units: Ints) -> bool:
    """Whether each unit has a single value."""
    return bool(table.groupby(units).nunique().eq(1).all(axis=None))


def _columns(table: pd.DataFrame, as_groups: bool, unit: str) -> tuple[Floats, Comparisons]:
    """Covariates, counted in standard deviations, if there are over two values and all are numbers."""
    name, numbers = str(table.columns[0]), np.column_stack([_numbers(table[name]) for name in table])
    numeric = np.isfinite(numbers).all()
    if numeric and not as_groups and (numbers.shape[1] > 1 or len(np.unique(numbers)) > 2):
        sds, steps = numbers.std(axis=0, ddof=1), np.eye(numbers.shape[1]) / 2
        return (numbers - numbers.mean(axis=0)) / sds, {
            f"{column} + {sd:.3g} (1 SD)": (step, -step)
            for column, sd, step in zip(table, sds, steps, strict=True)
        }
    values = [f"{number:.15g}" for number in numbers[:, 0]] if numeric else list(table[name])
    levels = sorted(set(values), key=float) if numeric else list(dict.fromkeys(values))
    if len(levels) == 1:
        raise RecmemError(f"effects: {name!r} has the same value throughout, so it can have no effect.")
    if len(levels) > min(_MOST_GROUPS, len(values) - 1):
        hint = f" {_ITEMS_HINT}" * (unit == TRIALS)
        word = values[int(np.isfinite(numbers[:, 0]).argmin())]
        raise RecmemError(
            f"effects: {name!r} splits {len(values):,} {unit} into {len(levels):,} groups, "
            "which is too many. A "
            f"covariate needs three values or more, all numbers; this has {word!r}.{hint}"
        )
    rows = _group_codes(levels)
    pairs = {f"{name} {b} - {a}": (rows[b], rows[a]) for a, b in itertools.combinations(levels, 2)}
    return np.array([rows[value] for value in values]), pairs


def _of_conditions(table: pd.DataFrame, whole: bool) -> tuple[Floats, Comparisons]:
    """Each condition has its own mean, so their factors are groups. The `whole` one needs no name."""
    values = table.astype(str).agg(", ".join, axis=1)
    rows, name = _group_codes(list(dict.fromkeys(values))), "" if whole else f"{table.columns[0]} "
    pairs = {f"{name}{a} - {b}": (rows[a], rows[b]) for a, b in itertools.combinations(rows, 2)}
    return np.array([rows[value] for value in values]), pairs


def _group_codes(levels: Sequence[str]) -> dict[str, Floats]:
    """Orthogonal contrasts, under which any two groups' difference has the prior of one coefficient."""
    return dict(zip(levels, -linalg.helmert(len(levels)).T / np.sqrt(2), strict=True))
