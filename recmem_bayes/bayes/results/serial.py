"""Models and layouts as JSON, so that a saved posterior needs no other file. Reading it runs no code."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any

import sympy

from recmem_bayes.core.design import Layout, Tree
from recmem_bayes.core.model import Curve, Model
from recmem_bayes.core.numeric import NUMPY
from recmem_bayes.core.restrictions import Restriction, Term

FORMAT = 1  # saved posteriors must stay readable: renaming a class or field needs a new one, and a migration
_FUNCTIONS = (sympy.Add, sympy.Mul, *NUMPY)
_CLASSES = {kind.__name__: kind for kind in (Model, Curve, Layout, Tree, Restriction, Term, *_FUNCTIONS)}
_MAKERS: dict[str, Any] = _CLASSES | {
    "Symbol": lambda name: sympy.Symbol(name),
    "Rational": lambda top, bottom: sympy.Rational(int(top), int(bottom)),
    "Float": lambda value: sympy.Float(float(value)),
    "tuple": lambda *items: items,
    "dict": lambda *pairs: dict(pairs),
}


def dumps(value: Any) -> str:
    """`value` as JSON. Each compound value is a list: its kind, then its parts or its fields by name."""
    return json.dumps({"format": FORMAT, "value": _encode(value)}, separators=(",", ":"))


def loads(text: str) -> Any:
    """The value that `dumps` wrote."""
    stored = json.loads(text)
    if stored["format"] != FORMAT:
        raise ValueError(f"it has format {stored['format']}, which needs a later version of recmem-bayes")
    return _decode(stored["value"])


def _encode(value: Any) -> Any:
    if isinstance(value, sympy.Symbol):
        return ["Symbol", value.name]
    if isinstance(value, sympy.Rational):
        return ["Rational", value.p, value.q]
    if isinstance(value, sympy.Basic):
        return ["Float", float(value)] if value.is_Atom else [type(value).__name__, *map(_encode, value.args)]
    if dataclasses.is_dataclass(value):
        return [
            type(value).__name__,
            {f.name: _encode(getattr(value, f.name)) for f in dataclasses.fields(value)},
        ]
    if isinstance(value, Mapping):
        return ["dict", *map(_encode, value.items())]
    return ["tuple", *map(_encode, value)] if isinstance(value, tuple | list) else value


def _decode(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    if len(value) == 2 and isinstance(value[1], dict):
        return _CLASSES[value[0]](**{name: _decode(part) for name, part in value[1].items()})
    maker, parts = _MAKERS[value[0]], [_decode(part) for part in value[1:]]
    if maker in _FUNCTIONS and not all(isinstance(part, sympy.Basic) for part in parts):
        raise ValueError("an equation holds something other than names and numbers")
    return maker(*parts)
