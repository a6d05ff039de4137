"""From the keys of a model file to a `Model`, with a message for each way in which they can be wrong."""

import copy
import math
import re
from collections.abc import Collection, Mapping, Sequence

import sympy

from recmem_bayes.base.errors import RecmemError, suggest
from recmem_bayes.core.equations import MAX_NUMBER, NAME, parse
from recmem_bayes.core.layout import NEW, OLD, Layout, Tree, numbered
from recmem_bayes.core.model import SIZE, Cells, Curve, Form, Model, Scales, Trees
from recmem_bayes.core.parameters import Bounds
from recmem_bayes.core.restrictions import MAX_LENGTH as MAX_RESTRICTION
from recmem_bayes.core.tasks import TASKS

MAX_PARAMETERS = 60
MAX_TEXT = 500
# Columns and dimensions that stand beside parameters in results.
RESERVED = ("id", "loglik", "df", "aic", "bic", "flags", "chain", "draw", "jeffreys")
_CURVE_KEYS = ("hit", "false_alarm", "bias")
_OPTIONAL_CURVE_KEYS = ("other_lures", "remember", "rule")
_WRITTEN_KEYS = ("ratings", "trees")
_OPTIONAL_WRITTEN_KEYS = ("criteria", "per_bias_level", "per_lure_class")
_KEYS = (
    *("title", "shared", *_CURVE_KEYS, *_OPTIONAL_CURVE_KEYS, *_WRITTEN_KEYS, *_OPTIONAL_WRITTEN_KEYS),
    *("restrictions", "aliases", "references", "default_for", "contains"),
)

Keys = Mapping[str, object]


def model_from(name: str, keys: Keys) -> Model:
    """The model that these keys define."""
    _require_one_form(keys)
    shared, orders = _ranges(keys, "shared"), list[str]()
    if "criteria" in keys:
        shared, orders = _with_criteria(keys, shared)
    contains = _table(keys, "contains")
    model = Model(
        name,
        _texts("title", [keys["title"]])[0],
        shared,
        _form(keys, shared),
        copy.deepcopy(dict(keys)),
        per_bias_level=_known(
            "per_bias_level", _texts("per_bias_level", keys.get("per_bias_level", [])), shared
        ),
        per_lure_class=_known(
            "per_lure_class", _texts("per_lure_class", keys.get("per_lure_class", [])), shared
        ),
        aliases=_texts("aliases", keys.get("aliases", [])),
        references=_texts("references", keys.get("references", [])),
        default_for=_texts("default_for", keys.get("default_for", [])),
        contains={inner: _values(contains, inner, shared) for inner in contains},
    )
    restrictions = _texts("restrictions", keys.get("restrictions", []), MAX_RESTRICTION)
    return model.restrict(*dict.fromkeys([*orders, *restrictions]), name=name)


def _require_one_form(keys: Keys) -> None:
    for key in keys:
        if key not in _KEYS:
            raise RecmemError(f"unknown key {key[:40]!r}. {suggest(key, _KEYS)}")
    written = [key for key in _WRITTEN_KEYS if key in keys]
    for key in ("title", "shared", *(() if written else _CURVE_KEYS)):
        if key not in keys:
            raise RecmemError(f"the key {key!r} is missing.")
    foreign = (*_CURVE_KEYS, *_OPTIONAL_CURVE_KEYS, *written[1:]) if written else _OPTIONAL_WRITTEN_KEYS
    if clashes := [key for key in foreign if key in keys]:
        raise RecmemError(
            f"`{clashes[0]}` does not go with `{written[0] if written else 'hit'}`: give either `ratings`, "
            "or "
            "`trees`, or `hit`, `false_alarm` and `bias`, not both."
        )


def _form(keys: Keys, shared: Mapping[str, Bounds]) -> Form:
    if "trees" in keys:
        return _trees(_table(keys, "trees"), shared)
    if "ratings" in keys:
        return Scales(
            {_points(key): _scale(key, cells, shared) for key, cells in _table(keys, "ratings").items()}
        )
    return _curve(keys, shared)


def _check_names(place: str, names: Sequence[str]) -> None:
    """Refuse too many parameters, and names that results cannot carry."""
    if len(names) > MAX_PARAMETERS:
        raise RecmemError(f"{place}: {len(names)} parameters; the limit is {MAX_PARAMETERS}.")
    for name in names:
        if not isinstance(name, str) or not re.fullmatch(NAME, name) or len(name) > 40:
            raise RecmemError(f"{place}: {str(name)[:50]!r} is not a name of up to 40 letters, digits and _.")
        if name in RESERVED:
            raise RecmemError(f"{place}: {name!r} already has a meaning here; choose another name.")


def _known(key: str, names: tuple[str, ...], shared: Collection[str]) -> tuple[str, ...]:
    for name in names:
        if name not in shared:
            raise RecmemError(f"{key}: unknown parameter {name!r}. {suggest(name, shared)}")
    return names


def _table(keys: Keys, key: str) -> Keys:
    if not isinstance(table := keys.get(key, {}), Mapping):
        raise RecmemError(f"{key}: expected a table such as {{ name = … }}.")
    return table


def _texts(key: str, values: object, longest: int = MAX_TEXT) -> tuple[str, ...]:
    if not isinstance(values, list | tuple) or not all(isinstance(value, str) for value in values):
        raise RecmemError(f"{key}: expected {'text' if key == 'title' else 'a list of texts'} in quotes.")
    if not all(value.replace("\t", " ").isprintable() and len(value) <= longest for value in values):
        raise RecmemError(f"{key}: keep each text to one line of at most {longest} printable characters.")
    return tuple(values)


def _ranges(keys: Keys, key: str) -> dict[str, Bounds]:
    table = _table(keys, key)
    _check_names(key, list(table))
    ranges = {}
    for name, bounds in table.items():
        match bounds:
            case [int() | float() as low, int() | float() as high] if low < high and all(
                abs(end) <= MAX_NUMBER or abs(end) == math.inf for end in (low, high)
            ):
                ranges[name] = (float(low), float(high))
            case _:
                raise RecmemError(f"{key}.{name}: expected a range [low, high] with low < high.")
    return ranges


def _with_criteria(keys: Keys, shared: Mapping[str, Bounds]) -> tuple[dict[str, Bounds], list[str]]:
    """`shared` with the numbered members of each vector of criteria, and the restrictions that order them."""
    words = set(re.findall(NAME, repr([keys.get(key) for key in _WRITTEN_KEYS])))
    ranges, orders = dict(shared), []
    for name, bounds in _ranges(keys, "criteria").items():
        numbers = (
            int(word[len(name) :]) for word in words if re.fullmatch(rf"{re.escape(name)}[1-9][0-9]?", word)
        )
        members = [name + number for number in numbered(max(numbers, default=1))]
        if missing := [member for member in members if member not in words or member in shared]:
            raise RecmemError(
                f"criteria.{name}: the equations must use {missing[0]}, and `shared` must not list it."
            )
        ranges |= dict.fromkeys(members, bounds)
        orders += [" <= ".join(members)] * (len(members) > 1)
    _check_names("shared and criteria", list(ranges))
    return ranges, orders


def _curve(keys: Keys, shared: Mapping[str, Bounds]) -> Curve:
    bias = _ranges(keys, "bias")
    if len(bias) != 1:
        raise RecmemError("bias: name exactly one parameter, as in bias = { c = [-inf, inf] }.")
    ((name, bounds),) = bias.items()
    lures, remember, names = _table(keys, "other_lures"), _table(keys, "remember"), [*shared, name]
    lure_ranges = _ranges(lures, "shared")
    for other in (*shared, *lure_ranges):
        if re.fullmatch(rf"{re.escape(name)}(\d*|_shift)", other):
            raise RecmemError(f"shared.{other}: results use this name for the bias parameter {name!r}.")
    if "other_lures" in keys and (set(lures) != {"false_alarm", "shared"} or set(lure_ranges) & set(shared)):
        raise RecmemError(
            "other_lures: expected `false_alarm`, and in `shared` the parameters that only it has."
        )
    if "remember" in keys and set(remember) != {OLD, NEW}:
        raise RecmemError("remember: expected an equation for `old` and one for `new`.")
    rules = [rule for task in TASKS.values() for rule in task.rules]
    if (rule := str(keys.get("rule", ""))) and rule not in rules:
        raise RecmemError(f"rule: there is no rule {rule[:40]!r}. {suggest(rule, rules)}")
    curve = Curve(
        parse(keys["hit"], "hit", names),
        parse(keys["false_alarm"], "false_alarm", names),
        name,
        bounds,
        parse(lures["false_alarm"], "other_lures.false_alarm", [*names, *lure_ranges]) if lures else None,
        lure_ranges,
        {stimulus: parse(text, f"remember.{stimulus}", names) for stimulus, text in remember.items()},
        rule,
    )
    used = {symbol.name for equation in curve.equations().values() for symbol in equation.free_symbols}
    for parameter in (name, *shared, *lure_ranges):
        if parameter not in used:
            raise RecmemError(f"the parameter {parameter!r} has no effect on `hit` or `false_alarm`.")
    return curve


def _trees(table: Keys, shared: Mapping[str, Bounds]) -> Trees:
    """Each tree is a table of its categories, or a list of them, which are then numbered. A category is an
    equation, or a list of branches that are added."""
    trees, cells, names = [], [], [*shared, SIZE.name]
    for stimulus, given in table.items():
        if isinstance(given, list | tuple):
            given = dict(zip(numbered(len(given)), given, strict=True))
        if not isinstance(given, Mapping) or len(given) < 2:
            raise RecmemError(f"trees.{stimulus}: expected the equations of two or more categories.")
        trees.append(Tree(_texts("trees", [stimulus])[0], _texts(f"trees.{stimulus}", list(given))))
        cells.append(
            tuple(_cell(texts, f"trees.{stimulus}.{label}", names) for label, texts in given.items())
        )
    if not trees:
        raise RecmemError("trees: it holds no equations.")
    used = {symbol.name for tree in cells for cell in tree for symbol in cell.free_symbols}
    if unused := [name for name in shared if name not in used]:
        raise RecmemError(f"the parameter {unused[0]!r} has no effect on any tree.")
    return Trees(Layout(tuple(trees)), tuple(cells))


def _cell(texts: object, place: str, names: Collection[str]) -> sympy.Expr:
    branches = texts if isinstance(texts, list | tuple) and texts else [texts]
    return sympy.Add(*(parse(text, place, names) for text in branches))


def _points(key: object) -> int:
    if not re.fullmatch("[0-9]{1,2}", str(key)) or int(str(key)) < 3:
        raise RecmemError(f"ratings.{key}: expected the number of points on the scale, 3 or more.")
    return int(str(key))


def _scale(key: object, trees: object, shared: Mapping[str, Bounds]) -> dict[str, Cells]:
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


def _values(keys: Keys, key: str, shared: Mapping[str, Bounds]) -> dict[str, sympy.Expr]:
    """A table that gives a number or an equation for some of the shared parameters."""
    table = _table(keys, key)
    _known(key, tuple(table), shared)
    return {
        name: sympy.Float(value)
        if isinstance(value, float) and math.isinf(value)
        else parse(str(value), f"{key}.{name}")
        for name, value in table.items()
    }
