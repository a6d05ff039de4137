"""A model: equations, the ranges of their parameters, and restrictions."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import sympy

from recmem_bayes.base.errors import RecmemError, suggest
from recmem_bayes.core.equations import FUNCTION_NAMES, NAME, Logistic, Phi, parse
from recmem_bayes.core.layout import NEW, OLD, Layout
from recmem_bayes.core.restrictions import Restriction, parse_restriction

MAX_PARAMETERS = 60
MAX_TEXT = 500
# Columns and dimensions that stand beside parameters in results.
RESERVED = ("id", "loglik", "g2", "df", "aic", "bic", "flags", "chain", "draw", "jeffreys", *FUNCTION_NAMES)
_CURVE_KEYS = ("hit", "false_alarm", "bias")
_KEYS = (
    *("title", *_CURVE_KEYS, "shared", "ratings"),
    *("restrictions", "aliases", "references", "default_for", "contains"),
)

Bounds = tuple[float, float]
Cells = tuple[sympy.Expr, ...]


@dataclass(frozen=True)
class Curve:
    """An ROC: the two rates as functions of one bias parameter and the shared ones."""

    hit: sympy.Expr
    false_alarm: sympy.Expr
    bias: str
    bounds: Bounds


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A model in one of three forms: a `curve`, cell equations for `ratings`, or `trees`.

    Attributes:
        shared: The range of each parameter other than the bias.
        ratings: For each length of scale, the cell probabilities of "old" and of "new" items.
        trees: A tree model's layout, and the cell probabilities of each of its trees.
        default_for: The kinds of design for which the model runs without being named.
        contains: Models that are special cases or limits of this one. Each comes with the values that
            this model's parameters then take, in terms of the smaller model's.
    """

    name: str
    title: str
    shared: Mapping[str, Bounds]
    curve: Curve | None = None
    ratings: Mapping[int, Mapping[str, Cells]] = field(default_factory=dict)
    trees: tuple[Layout, tuple[Cells, ...]] | None = None
    restrictions: tuple[Restriction, ...] = ()
    aliases: tuple[str, ...] = ()
    references: tuple[str, ...] = ()
    default_for: tuple[str, ...] = ()
    contains: Mapping[str, Mapping[str, sympy.Expr]] = field(default_factory=dict)

    @classmethod
    def define(cls, name: str, /, **keys: Any) -> Model:
        """A model from the keys of a model file: `title`, `hit`, `false_alarm`, `bias`, `shared`, …"""
        for key in keys:
            if key not in _KEYS:
                raise RecmemError(f"unknown key {key[:40]!r}. {suggest(key, _KEYS)}")
        for key in ("title", "shared", *(() if "ratings" in keys else _CURVE_KEYS)):
            if key not in keys:
                raise RecmemError(f"the key {key!r} is missing.")
        if "ratings" in keys and any(key in keys for key in _CURVE_KEYS):
            raise RecmemError("give either `ratings`, or `hit`, `false_alarm` and `bias`, not both.")
        shared = _ranges(keys, "shared")
        model = cls(
            name,
            _texts("title", [keys["title"]])[0],
            shared,
            curve=None if "ratings" in keys else _curve(keys, shared),
            ratings={
                _points(key): _scale(key, cells, shared) for key, cells in _table(keys, "ratings").items()
            },
            aliases=_texts("aliases", keys.get("aliases", [])),
            references=_texts("references", keys.get("references", [])),
            default_for=_texts("default_for", keys.get("default_for", [])),
            contains={inner: _values(keys["contains"], inner, shared) for inner in _table(keys, "contains")},
        )
        return model.restrict(*_texts("restrictions", keys.get("restrictions", [])), name=name)

    def restrict(self, *restrictions: str, name: str | None = None) -> Model:
        """This model with further restrictions, such as "sigma = 1.25", "same(mu)" or "R[a] >= R[b]"."""
        if not restrictions and name in (None, self.name):
            return self
        parsed = tuple(part for text in restrictions for part in parse_restriction(text))
        label = name or f"{self.name}: {'; '.join(restrictions)}"
        return replace(self, name=label, restrictions=self.restrictions + parsed)

    @cached_property
    def scale(self) -> dict[str, sympy.Expr]:
        """Natural units for parameters. Where the z-ROC is a line with a free slope, and a parameter is
        proportional to its distance from the origin, that distance stays finite as the slope runs off."""
        if self.curve is None:
            return {}
        bias, rates = sympy.Symbol(self.curve.bias), (self.curve.hit, self.curve.false_alarm)
        links = [[link.args[0] for link in rate.atoms(Phi, Logistic) if link.has(bias)] for rate in rates]
        if any(len(found) != 1 for found in links):
            return {}
        (old, old_slope), (new, new_slope) = ((z.subs(bias, 0), z.diff(bias)) for (z,) in links)
        moving = old_slope.free_symbols | new_slope.free_symbols
        if not moving or bias in moving:
            return {}
        offset = old * new_slope - new * old_slope
        return {
            symbol.name: sympy.sqrt((old_slope / rate) ** 2 + (new_slope / rate) ** 2)
            for symbol in offset.free_symbols - moving
            if (rate := offset.diff(symbol)).free_symbols <= moving and offset.subs(symbol, 0) == 0
        }

    def restricts(self, other: Model) -> bool:
        """Whether this model is `other` with further restrictions."""
        parts = "curve", "ratings", "trees", "shared"
        ours, theirs = (
            {(r.relation, r.left, r.right) for r in model.restrictions} for model in (self, other)
        )
        return ours > theirs and all(getattr(self, part) == getattr(other, part) for part in parts)

    def equations(self) -> dict[str, str]:
        """Each probability of the model, as text."""
        if self.curve:
            named = {"hit": self.curve.hit, "false_alarm": self.curve.false_alarm}
        elif self.trees:
            named = {
                f"{tree.stimulus} {category}": cell
                for tree, cells in zip(self.trees[0].trees, self.trees[1], strict=True)
                for category, cell in zip(tree.categories, cells, strict=True)
            }
        else:
            named = {
                f"{stimulus} {rating + 1}/{points}": cell
                for points, trees in self.ratings.items()
                for stimulus, cells in trees.items()
                for rating, cell in enumerate(cells)
            }
        return {name: str(expression) for name, expression in named.items()}

    def __repr__(self) -> str:
        ranges = {**self.shared, **({self.curve.bias: self.curve.bounds} if self.curve else {})}
        lines = [f"{name} = {text}" for name, text in self.equations().items()]
        lines.append(", ".join(f"{name} in [{low:g}, {high:g}]" for name, (low, high) in ranges.items()))
        lines += [restriction.text for restriction in self.restrictions]
        return "\n  ".join([f"{self.name}: {self.title}", *dict.fromkeys(lines)])


def check_names(place: str, names: Sequence[str]) -> None:
    """Refuse too many parameters, and names that results cannot carry."""
    if len(names) > MAX_PARAMETERS:
        raise RecmemError(f"{place}: {len(names)} parameters; the limit is {MAX_PARAMETERS}.")
    for name in names:
        if not isinstance(name, str) or not re.fullmatch(NAME, name) or len(name) > 40:
            raise RecmemError(f"{place}: {str(name)[:50]!r} is not a name of up to 40 letters, digits and _.")
        if name in RESERVED:
            raise RecmemError(f"{place}: {name!r} already has a meaning here; choose another name.")


def _table(keys: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    if not isinstance(table := keys.get(key, {}), Mapping):
        raise RecmemError(f"{key}: expected a table such as {{ name = … }}.")
    return table


def _texts(key: str, values: Any) -> tuple[str, ...]:
    if not isinstance(values, list | tuple) or not all(isinstance(value, str) for value in values):
        raise RecmemError(f"{key}: expected {'text' if key == 'title' else 'a list of texts'} in quotes.")
    if not all(value.isprintable() and len(value) <= MAX_TEXT for value in values):
        raise RecmemError(f"{key}: keep each text to one line of at most {MAX_TEXT} printable characters.")
    return tuple(values)


def _ranges(keys: Mapping[str, Any], key: str) -> dict[str, Bounds]:
    table = _table(keys, key)
    check_names(key, list(table))
    ranges = {}
    for name, bounds in table.items():
        match bounds:
            case [int() | float() as low, int() | float() as high] if low < high and all(
                abs(end) <= 1e12 or abs(end) == math.inf for end in bounds
            ):
                ranges[name] = (float(low), float(high))
            case _:
                raise RecmemError(f"{key}.{name}: expected a range [low, high] with low < high.")
    return ranges


def _curve(keys: Mapping[str, Any], shared: Mapping[str, Bounds]) -> Curve:
    bias = _ranges(keys, "bias")
    if len(bias) != 1:
        raise RecmemError("bias: name exactly one parameter, as in bias = { c = [-inf, inf] }.")
    ((name, bounds),) = bias.items()
    for other in shared:
        if re.fullmatch(rf"{re.escape(name)}\d*", other):
            raise RecmemError(f"shared.{other}: results use this name for the bias parameter {name!r}.")
    hit, false_alarm = (parse(keys[key], key, [*shared, name]) for key in ("hit", "false_alarm"))
    for parameter in (name, *shared):
        if not (hit.has(sympy.Symbol(parameter)) or false_alarm.has(sympy.Symbol(parameter))):
            raise RecmemError(f"the parameter {parameter!r} has no effect on `hit` or `false_alarm`.")
    return Curve(hit, false_alarm, name, bounds)


def _points(key: object) -> int:
    if not re.fullmatch("[0-9]{1,2}", str(key)) or int(str(key)) < 3:
        raise RecmemError(f"ratings.{key}: expected the number of points on the scale, 3 or more.")
    return int(str(key))


def _scale(key: object, trees: Any, shared: Mapping[str, Bounds]) -> dict[str, Cells]:
    points = _points(key)
    match trees:
        case {"old": [*old], "new": [*new]} if len(old) == len(new) == points:
            return {
                stimulus: tuple(
                    parse(text, f"ratings.{key}.{stimulus}, rating {index + 1}", shared)
                    for index, text in enumerate(texts)
                )
                for stimulus, texts in ((OLD, old), (NEW, new))
            }
    raise RecmemError(f"ratings.{key}: expected the lists `old` and `new`, of {points} equations each.")


def _values(keys: Mapping[str, Any], key: str, shared: Mapping[str, Bounds]) -> dict[str, sympy.Expr]:
    """A table that gives a number or an equation for some of the shared parameters."""
    values = {}
    for name, value in _table(keys, key).items():
        if name not in shared:
            raise RecmemError(f"{key}: unknown parameter {name!r}. {suggest(name, shared)}")
        endless = isinstance(value, float) and math.isinf(value)
        values[name] = sympy.Float(value) if endless else parse(str(value), f"{key}.{name}")
    return values
