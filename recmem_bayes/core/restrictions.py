"""The syntax of restrictions. `resolution` works out what a set of them leaves free."""

from __future__ import annotations

import itertools
import re
from dataclasses import dataclass
from typing import Literal

import sympy

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.equations import NAME, parse

MAX_LENGTH = 2000
# A condition's label may hold any character. It ends at the first ] that something else can follow, unless
# it is in double quotes; a quote inside those is doubled.
_REFERENCE = re.compile(rf'({NAME})\s*\[(?:"((?:[^"]|"")+)"|(.+?))\](?=\s*(?:$|[-+*/^=<>≤≥,;)]))')
_RELATION = re.compile(r"(>=|<=|==|≥|≤|=|>|<)(?![^(]*\))")
_STAND_IN = "_{}_"  # for a parameter with a condition, while the text around it is read


@dataclass(frozen=True)
class Reference:
    """A parameter as a restriction names it: in one condition, or in all where `condition` is empty."""

    name: str
    condition: str = ""

    def __str__(self) -> str:
        return f"{self.name}[{self.condition}]" if self.condition else self.name

    def quoted(self) -> str:
        """As a restriction can name it, whatever characters its condition holds."""
        label = self.condition.replace('"', '""')
        return f'{self.name}["{label}"]' if label else self.name


@dataclass(frozen=True)
class Formula:
    """An expression in parameters. `references` says which parameter each of its symbols stands for."""

    expression: sympy.Expr
    references: tuple[tuple[sympy.Symbol, Reference], ...]


Side = Reference | float | Formula


@dataclass(frozen=True)
class Restriction:
    """`left` = `right`; `left` ≥ `right`; `left` the same in all conditions; or the criteria `left` the same
    at all bias levels but for a shift. Only `right` can be a formula, and only in an equality."""

    text: str
    relation: Literal["=", ">=", "same", "shift"]
    left: Reference | float
    right: Side

    @property
    def references(self) -> list[Reference]:
        """The parameters that it names."""
        right = (
            [each for _, each in self.right.references] if isinstance(self.right, Formula) else [self.right]
        )
        return [side for side in (self.left, *right) if isinstance(side, Reference)]


def split_restrictions(text: str) -> list[str]:
    """The restrictions in a text that has semicolons between them."""
    masked = _REFERENCE.sub(lambda match: "x" * len(match[0]), text)
    cuts = [-1, *(match.start() for match in re.finditer(";", masked)), len(text)]
    return [text[start + 1 : stop].strip() for start, stop in itertools.pairwise(cuts)]


def parse_restriction(text: str) -> list[Restriction]:
    """The restrictions in a text such as "a = b = 1/3", "R[deep] >= R[shallow]", "sigma = 1 + 0.25*mu",
    "same(mu, sigma)" or "shift(c)"."""
    if not isinstance(text, str) or len(text) > MAX_LENGTH:
        raise RecmemError(
            f"A restriction is a text of up to {MAX_LENGTH:,} characters, such as 'sigma = 1.25'."
        )
    if call := re.fullmatch(rf"\s*(same|shift)\s*\(\s*({NAME}(?:\s*,\s*{NAME})*)\s*\)\s*", text):
        kind: Literal["same", "shift"] = "same" if call[1] == "same" else "shift"
        return [Restriction(text, kind, each, each) for each in map(Reference, re.findall(NAME, call[2]))]
    named: dict[str, Reference] = {}

    def stand_in(match: re.Match[str]) -> str:
        reference = Reference(match[1], match[2].replace('""', '"') if match[2] else match[3].strip())
        word = next(
            (word for word, known in named.items() if known == reference), _STAND_IN.format(len(named))
        )
        named[word] = reference
        return word

    parts = _RELATION.split(_REFERENCE.sub(stand_in, text))
    if len(parts) < 3:
        raise RecmemError(f"Restriction {text!r}: expected the form a = b, a = 0.5, a >= b or same(a).")
    sides = [_side(part, text, named) for part in parts[::2]]
    if all(isinstance(side, float) for side in sides):
        raise RecmemError(f"Restriction {text!r} names no parameter.")
    pairs = zip(parts[1::2], itertools.pairwise(sides), strict=True)
    return [_relate(text, sign, *pair) for sign, pair in pairs]


def _side(part: str, text: str, named: dict[str, Reference]) -> Side:
    if not part.strip():
        raise RecmemError(f"Restriction {text!r}: one side is empty.")
    expression = parse(part.replace("^", "**"), f"Restriction {text!r}")
    symbols = sorted(expression.free_symbols, key=str)
    references = tuple((symbol, named.get(symbol.name, Reference(symbol.name))) for symbol in symbols)
    if not references:
        return float(expression)
    return references[0][1] if expression.is_Symbol else Formula(expression, references)


def _relate(text: str, sign: str, left: Side, right: Side) -> Restriction:
    if sign[0] in "<≤" or (sign[0] == "=" and isinstance(left, Formula)):
        left, right = right, left
    if isinstance(left, Formula) or (
        isinstance(right, Formula) and (sign[0] != "=" or isinstance(left, float))
    ):
        raise RecmemError(
            f"Restriction {text!r}: a formula can only say what one parameter equals, as in sigma = 1 + "
            "0.25*mu. "
            "To bound a formula, make it a parameter in a model file."
        )
    return Restriction(text, "=" if sign[0] == "=" else ">=", left, right)
