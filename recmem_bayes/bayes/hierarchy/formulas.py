"""Reading `effects`: formulas such as "mu ~ group * condition + lag", or a dict of traits."""

import itertools
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError

from recmem_bayes.base.errors import RecmemError, suggest

Effects = str | Sequence[str] | Mapping[str, str | Sequence[str]]
_MOST_CHARACTERS, _MOST_NAMES, _MOST_FACTORS = 500, 24, 4
_EXAMPLE = '"mu ~ group * condition + lag"'


class Predictor(NamedTuple):
    """One term of a formula: a family of parameters, and the factors whose product shifts it.

    Attributes:
        factors: Names of columns, or expressions in them such as "log(lag)".
        apart: Whether a trait's effect is estimated apart in each condition, as a dict asks.
    """

    family: str
    factors: tuple[str, ...]
    apart: bool = False


def predictors(effects: Effects | None, families: Collection[str]) -> list[Predictor]:
    """The terms, main effects first. An interaction brings the main effects and interactions within it."""
    if isinstance(effects, Mapping):
        named = [
            Predictor(family, (str(name),), apart=True)
            for family, names in effects.items()
            for name in (names if isinstance(names, list | tuple) else [names])
        ]
    else:
        formulas = effects if isinstance(effects, list | tuple) else [] if effects is None else [effects]
        named = [term for formula in formulas for term in _terms(formula)]
    complete: dict[tuple[str, frozenset[str]], Predictor] = {}
    for term in named:
        if term.family not in families:
            hint = suggest(str(term.family), families)
            raise RecmemError(f"effects: there is no free parameter {term.family!r}. {hint}")
        for order in range(1, len(term.factors) + 1):
            for factors in itertools.combinations(term.factors, order):
                complete.setdefault((term.family, frozenset(factors)), term._replace(factors=factors))
    return list(complete.values())


def _terms(text: object) -> Iterator[Predictor]:
    if not isinstance(text, str) or "~" not in text:
        raise RecmemError(
            f'effects: expected a dict such as {{"mu": "group"}}, or a formula such as {_EXAMPLE}.'
        )
    unquoted = re.sub("`[^`]*`", "name", text)
    if len(text) > _MOST_CHARACTERS or len(re.findall(r"[^\W\d][\w.]*", unquoted)) > _MOST_NAMES:
        raise RecmemError(
            f"effects: a formula may have {_MOST_NAMES} names and {_MOST_CHARACTERS} characters."
        )
    if "|" in unquoted:
        raise RecmemError(
            f"effects: leave the terms with | out of {text!r}. Each person always has their own parameters "
            "and their own slopes, and items get theirs from items=True (--items)."
        )
    if any(part.count("*") >= _MOST_FACTORS for part in unquoted.replace("**", "^").split("+")):
        raise RecmemError(f"effects: an interaction may have up to {_MOST_FACTORS} factors.")
    try:
        formula = Formula(text)
        sides: tuple[SimpleFormula, SimpleFormula] = formula.lhs, formula.rhs
    except (FormulaicError, SyntaxError, AttributeError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")
        raise RecmemError(
            f"effects: cannot read {text!r}: {cause}. A formula looks like {_EXAMPLE}."
        ) from None
    for family, term in itertools.product(*sides):
        factors = tuple(factor.expr for factor in term.factors if factor.eval_method.value != "literal")
        if len(factors) > _MOST_FACTORS:
            raise RecmemError(f"effects: an interaction may have up to {_MOST_FACTORS} factors.")
        yield Predictor(":".join(factor.expr for factor in family.factors), factors)
