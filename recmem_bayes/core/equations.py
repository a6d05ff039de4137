"""Text to SymPy expressions, without ever running the text."""

import inspect
import math
import re
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple, NoReturn

import sympy

from recmem_bayes.base.errors import RecmemError, suggest
from recmem_bayes.core.functions import FUNCTIONS, Log
from recmem_bayes.core.integral import LATENT, Quadrature, integral
from recmem_bayes.core.numeric import evaluate, number

MAX_LENGTH = 20_000
MAX_DEPTH = 40
MAX_EXPONENT = 64
MAX_NUMBER = 1e12
NAME = r"[^\W\d][\w.]*"
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_TOKEN = re.compile(rf"(?P<number>{_NUMBER})|(?P<name>{NAME})|(?P<sign>\*\*|[-+*/(),=])|(?P<stray>\S)")
_ENDLESS = ("inf", "Inf")


class _Token(NamedTuple):
    kind: str
    text: str
    offset: int


def parse(text: object, place: str, names: Collection[str] | None = None) -> sympy.Expr:
    """The expression that `text` spells. Errors begin with `place`; `names` limits its parameters."""
    if not isinstance(text, str) or not text.strip():
        raise RecmemError(f"{place}: expected an equation in quotes.")
    if len(text) > MAX_LENGTH:
        raise RecmemError(f"{place}: {len(text):,} characters long; the limit is {MAX_LENGTH:,}.")
    return _Parser(text.strip().replace("−", "-"), place, names).equation()


class _Parser:
    """Recursive descent, with Python's precedence: sums of products of signed powers."""

    def __init__(self, text: str, place: str, names: Collection[str] | None) -> None:
        self.text, self.place, self.names = text, place, names
        self.tokens = [
            _Token(str(match.lastgroup), match[0], match.start()) for match in _TOKEN.finditer(text)
        ]
        self.tokens.append(_Token("end", "", len(text)))
        self.at = self.depth = 0
        self.latent = ""  # inside an integral, the name of its variable

    def fail(self, token: _Token, cause: str) -> NoReturn:
        raise RecmemError(f"{self.place}, position {token.offset + 1}: {cause}")

    @property
    def next(self) -> _Token:
        return self.tokens[self.at]

    def take(self, *signs: str) -> str:
        """The next token if it is one of these signs, which is then used up; or else ""."""
        found = self.next.text if self.next.kind == "sign" and self.next.text in signs else ""
        self.at += bool(found)
        return found

    def equation(self) -> sympy.Expr:
        for token in self.tokens:
            if token.kind == "stray":
                hint = " Write powers as **." if token.text == "^" else ""
                self.fail(token, f"{token.text!r} cannot be part of an equation.{hint}")
        value = self.sum()
        if self.next.kind != "end":
            self.unexpected()
        return value

    def unexpected(self) -> NoReturn:
        token = self.next
        if token.kind == "end":
            self.fail(token, "the equation ends too soon.")
        if token.kind != "sign" or token.text == "(":
            self.fail(token, f"cannot read {self.text[max(token.offset - 10, 0) :][:30]!r}. Is a * missing?")
        self.fail(token, f"{token.text!r} cannot stand here.")

    def close(self, opening: _Token) -> None:
        if self.next.kind == "end":
            self.fail(opening, "this ( is never closed.")
        if not self.take(")"):
            self.unexpected()

    def checked(self, first: _Token, build: Callable[[], sympy.Expr]) -> sympy.Expr:
        """What `build` makes of the text from `first` to here, if that is a finite real number or formula."""
        try:
            value = build()
            if value.is_number and not value.is_Atom:
                value = number(float(evaluate(value, {})))
            sizes = [abs(float(constant)) for constant in value.atoms(sympy.Number)]
            if value.has(sympy.zoo, sympy.nan, sympy.I) or not max(sizes, default=0) <= MAX_NUMBER:
                raise OverflowError
        except RecmemError as error:
            self.fail(first, str(error))
        except (ArithmeticError, TypeError, ValueError):
            source = self.text[first.offset : self.next.offset].strip()
            self.fail(first, f"{source[:40]} is undefined, or above {MAX_NUMBER:g}.")
        if any(power.exp.is_number and abs(power.exp) > MAX_EXPONENT for power in value.atoms(sympy.Pow)):
            self.fail(first, f"an exponent is above the limit of {MAX_EXPONENT}.")
        return value

    def sum(self) -> sympy.Expr:
        first, terms = self.next, [self.product()]
        while sign := self.take("+", "-"):
            terms.append(self.product() if sign == "+" else -self.product())
        return self.checked(first, lambda: sympy.Add(*terms)) if len(terms) > 1 else terms[0]

    def product(self) -> sympy.Expr:
        first, factors = self.next, [self.signed()]
        while sign := self.take("*", "/"):
            factors.append(self.signed() if sign == "*" else 1 / self.signed())
        return self.checked(first, lambda: sympy.Mul(*factors)) if len(factors) > 1 else factors[0]

    def signed(self) -> sympy.Expr:
        if self.depth >= MAX_DEPTH:
            self.fail(self.next, f"nested deeper than the limit of {MAX_DEPTH}.")
        self.depth += 1
        sign = self.take("+", "-")
        value = self.power() if not sign else self.signed() if sign == "+" else -self.signed()
        self.depth -= 1
        return value

    def power(self) -> sympy.Expr:
        first, base = self.next, self.operand()
        if not self.take("**"):
            return base
        after, exponent = self.next, self.signed()
        if not exponent.is_number:
            return self.checked(
                first, lambda: sympy.exp(exponent * (number(math.log(base)) if base.is_number else Log(base)))
            )
        if abs(exponent) > MAX_EXPONENT:
            self.fail(after, f"an exponent is above the limit of {MAX_EXPONENT}.")
        return self.checked(
            first, lambda: number(math.pow(base, exponent)) if base.is_number else base**exponent
        )

    def operand(self) -> sympy.Expr:
        token = self.next
        if self.take("("):
            value = self.sum()
            self.close(token)
            return value
        if token.kind not in ("number", "name"):
            self.unexpected()
        self.at += 1
        if token.kind == "number":
            return self.checked(token, lambda: number(float(token.text)))
        if self.take("("):
            return self.integral(token) if token.text == "integral" else self.call(token)
        if token.text == self.latent:
            return LATENT
        if self.names is not None and token.text not in self.names:
            self.fail(token, f"unknown parameter {token.text[:40]!r}. {suggest(token.text, self.names)}")
        return sympy.Symbol(token.text)

    def call(self, name: _Token) -> sympy.Expr:
        if name.text not in FUNCTIONS:
            hint = suggest(name.text, [*FUNCTIONS, "integral"])
            self.fail(name, f"unknown function {name.text[:40]!r}. {hint} Or is a * missing?")
        function, opening = FUNCTIONS[name.text], self.tokens[self.at - 1]
        plain: list[sympy.Expr] = []
        named: dict[str, sympy.Expr] = {}
        while not (plain or named) or self.take(","):
            if (word := self.next).kind == "name" and self.tokens[self.at + 1].text == "=":
                self.at += 2
                named[word.text] = self.sum()
            else:
                plain.append(self.sum())
        self.close(opening)
        self.require_arguments(name, plain, named)
        return self.checked(name, lambda: function(*plain, **named))

    def require_arguments(
        self, name: _Token, plain: list[sympy.Expr], named: Mapping[str, sympy.Expr]
    ) -> None:
        signature = inspect.signature(FUNCTIONS[name.text])
        try:
            signature.bind(*plain, **named)
        except TypeError:
            self.fail(name, f"write this function as {name.text}({', '.join(signature.parameters)}).")

    def integral(self, name: _Token) -> sympy.Expr:
        """integral(x, low, high, integrand)."""
        usage, opening = "write integral(x, low, high, equation in x).", self.tokens[self.at - 1]
        variable = self.next
        self.at += variable.kind == "name"
        if variable.kind != "name" or not self.take(","):
            self.fail(name, usage)
        limits = []
        for sign in ("-", ""):
            limits.append(self.limit(sign))
            if not self.take(","):
                self.fail(name, usage)
        outer, self.latent = self.latent, variable.text
        integrand = self.sum()
        self.latent = outer
        self.close(opening)
        if outer or any(part.has(Quadrature) for part in (integrand, *limits)):
            self.fail(name, "an integral cannot be part of another.")
        return self.checked(name, lambda: integral(integrand, *limits))

    def limit(self, sign: str) -> sympy.Expr:
        """A limit of an integral, which may be infinity with this sign."""
        length = 1 + len(sign)
        if "".join(token.text for token in self.tokens[self.at : self.at + length]) in (
            sign + w for w in _ENDLESS
        ):
            self.at += length
            return -sympy.oo if sign else sympy.oo
        return self.sum()
