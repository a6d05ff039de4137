"""A model and its layout as JSON, so that a saved posterior needs no other file. Reading it runs no code.

Format 2 is `{"format": 2, "name": …, "model": …, "layout": …}`. `model` holds the documented keys of a model
file, with equations and restrictions as text, and `layout` is `Layout.definition`. No class or field of the
code is named in it. Every format that a release has written must stay readable.
"""

import json
import math
from typing import Any, TypeAlias

from recmem_bayes.core.layout import BINARY, NEW, OLD, RATINGS, TREES, Layout, numbered
from recmem_bayes.core.model import Model

FORMAT = 2
Json: TypeAlias = Any

_FORMAT_1_CALLS = {"Phi": "Phi", "Logistic": "logistic", "Log": "log", "Abs": "abs", "exp": "exp"}
_FORMAT_1_SIGNS = {"Add": " + ", "Mul": "*", "Pow": "**", "Rational": "/"}


def dumps(source: tuple[Model, Layout]) -> str:
    """The model and the layout as JSON."""
    model, layout = source
    stored = {
        "format": FORMAT,
        "name": model.name,
        "model": model.definition(),
        "layout": layout.definition(),
    }
    return json.dumps(stored, separators=(",", ":"), default=dict)


def loads(text: str) -> tuple[Model, Layout]:
    """The model and the layout that `dumps` wrote, in this release or an earlier one."""
    stored = json.loads(text)
    if stored["format"] == 1:
        stored = _from_format_1(*_plain(stored["value"]))
    elif stored["format"] != FORMAT:
        raise ValueError(f"it has format {stored['format']}, which needs a later version of recmem-bayes")
    return Model.define(stored["name"], **stored["model"]), Layout.define(stored["layout"])


def _plain(value: Json) -> Json:
    """Format 1 has a compound value as a list: its kind, then its parts or fields. Equations become text."""
    if not isinstance(value, list):
        return value
    kind, *parts = value
    if len(parts) == 1 and isinstance(parts[0], dict):
        return {name: _plain(field) for name, field in parts[0].items()}
    parts = [_plain(part) for part in parts]
    if kind in ("tuple", "dict"):
        return parts if kind == "tuple" else dict(parts)
    if kind in _FORMAT_1_CALLS:
        return f"{_FORMAT_1_CALLS[kind]}({parts[0]})"
    if kind == "Symbol" or (kind == "Float" and math.isinf(parts[0])):
        return parts[0]
    return f"({parts[0]!r})" if kind == "Float" else f"({_FORMAT_1_SIGNS[kind].join(map(str, parts))})"


def _from_format_1(model: Json, layout: Json) -> Json:
    keys = {
        key: model[key] for key in ("title", "shared", "aliases", "references", "default_for", "contains")
    }
    keys["restrictions"] = list(dict.fromkeys(restriction["text"] for restriction in model["restrictions"]))
    if curve := model["curve"]:
        keys |= {
            "hit": curve["hit"],
            "false_alarm": curve["false_alarm"],
            "bias": {curve["bias"]: curve["bounds"]},
        }
    elif model["trees"]:
        own, cells = model["trees"]
        keys["trees"] = {
            tree["stimulus"]: dict(zip(tree["categories"], row, strict=True))
            for tree, row in zip(own["trees"], cells, strict=True)
        }
    else:
        keys["ratings"] = model["ratings"]
    trees = [tree | {"task": _format_1_task(layout["trees"])} for tree in layout["trees"]]
    return {"name": model["name"], "model": keys, "layout": {"trees": trees}}


def _format_1_task(trees: Json) -> str:
    """Format 1 left the task to be told from the labels."""
    scales = {tuple(tree["categories"]) for tree in trees}
    if len(scales) > 1 or any(tree["stimulus"] not in (OLD, NEW) for tree in trees):
        return TREES
    (scale,) = scales
    return BINARY if scale == (NEW, OLD) else RATINGS if scale == numbered(len(scale)) else TREES
