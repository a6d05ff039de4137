"""Finding models: the built-in files by name, and users' files by path."""

import contextlib
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from importlib import resources
from pathlib import Path
from typing import cast

import pandas as pd
import sympy

from recmem_bayes.base.errors import RecmemError, suggest
from recmem_bayes.base.files import PathLike, read_text
from recmem_bayes.core import tree_files
from recmem_bayes.core.layout import BINARY, Layout
from recmem_bayes.core.likelihood import Likelihood, likelihood
from recmem_bayes.core.matching import as_roc
from recmem_bayes.core.model import Model
from recmem_bayes.core.restrictions import Reference, split_restrictions

MAX_FILE_BYTES = 200_000
_TOML_KEY = re.compile(r"""^\s*["']?(title|hit|shared)["']?\s*=\s*["'{]""", re.MULTILINE)

ModelLike = Model | PathLike
_SHIFTED = "shifted_ratings"  # in `default_for`, what a model needs besides, once its criteria shift


def list_models() -> list[str]:
    """The names of the built-in models."""
    return list(_built_in_files())


def get_model(model: ModelLike, restrictions: PathLike | Iterable[str] = ()) -> Model:
    """The model with this name, in any letter case or common spelling, or the one in this file.

    A file is a TOML model file, or one of MPTinR's under any ending. `restrictions` is a file's path, or
    texts. They may also follow the name, as in "uvsdt: sigma = 1.25; same(mu)".
    """
    if restrictions:
        return _restricted(get_model(model), restrictions)
    if isinstance(model, Model):
        return model
    if not isinstance(model, str | os.PathLike):
        raise RecmemError(f"A model is a name, a file's path or a Model, not {model!r}.")
    if isinstance(model, str) and (name := _spellings().get(_plain(model))):
        return _built_in(name)
    path = Path(model)
    if (restricted := re.fullmatch(r"(.+?):([^\\]*[=<>≤≥(].*)", str(model))) and not os.path.isfile(path):
        return _named_restriction(get_model(restricted[1].strip()), restricted[2])
    if not path.suffix and not path.is_file():
        raise RecmemError(f"Unknown model {str(model)!r}. {suggest(str(model).lower(), list_models())}")
    return _from_text(str(path), read_text(path, limit=MAX_FILE_BYTES))


def get_models(models: ModelLike | Iterable[ModelLike]) -> list[Model]:
    """One model or several, with distinct names."""
    found = [get_model(model) for model in (models if _is_several(models) else [models])]  # type: ignore
    names = [model.name for model in found]
    if not names:
        raise RecmemError("Name at least one model.")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise RecmemError(
            f"Two of the models are called {repeated[0]!r}; give each one once, by its own name."
        )
    return found


def default_models(layout: Layout) -> list[Model]:
    """The built-in models that run on a layout when none are named: those that name all its tasks.

    With ratings at several bias levels, a curve's criteria are one set that shifts from level to level.
    """
    roc = as_roc(layout)
    seen, found = roc.layout if roc else layout, []
    is_crossed = seen.is_roc and seen.task != BINARY and len(seen.levels) > 1
    for name, keys in _built_in_files().items():
        entries = (entry.partition(":") for entry in _listed(keys, "default_for"))
        by_task = {task: restriction.strip() for task, _, restriction in entries}
        if all(task in by_task for task in seen.tasks):
            model, texts = _built_in(name), [by_task[task] for task in seen.tasks if by_task[task]]
            if is_crossed and model.curve:
                texts += filter(None, [f"shift({model.curve.bias})", by_task.get(_SHIFTED)])
            found.append(_named_restriction(model, "; ".join(texts)) if texts else model)
    return found


def contained(outer: Likelihood) -> list[tuple[Likelihood, Mapping[str, sympy.Expr]]]:
    """The models that a model's file says it contains, where they suit its layout and with their criteria
    shared in the same way. Each comes with the values that the outer model's parameters then take."""
    model, found = outer.model, []
    bias = Reference(model.curve.bias) if model.curve else None
    sharing = [
        each.relation
        for each in model.restrictions
        if each.left == bias and each.relation in ("same", "shift")
    ]
    for name, values in model.contains.items():
        try:
            inner = get_model(name)
        except RecmemError as error:
            raise RecmemError(f"{model.name}: contains: {error}") from error
        if sharing and inner.curve:
            inner = _named_restriction(inner, "; ".join(f"{kind}({inner.curve.bias})" for kind in sharing))
        with contextlib.suppress(RecmemError):
            found.append((likelihood(inner, outer.layout), values))
    return found


def tree_layout(model: ModelLike) -> Layout:
    """The trees and categories of a tree model."""
    found = get_model(model)
    if found.trees is None:
        raise RecmemError(f"{found.name} is a model of old and new items, not a tree model.")
    return found.trees.layout


def read_restrictions(path: PathLike) -> list[str]:
    """The restrictions in a file, one on each line, as MPTinR and TreeBUGS have them."""
    text = read_text(path, limit=MAX_FILE_BYTES)
    try:
        return tree_files.restriction_texts(text)
    except RecmemError as error:
        raise RecmemError(f"{path}: {error}") from None


def model_table(models: Iterable[Model] = ()) -> pd.DataFrame:
    """A row for each of these models, or else for each built-in one."""
    return pd.DataFrame(
        {
            "model": model.name,
            "title": model.title,
            "hit": str(model.curve.hit) if model.curve else None,
            "false_alarm": str(model.curve.false_alarm) if model.curve else None,
            "parameters": ", ".join(model.shared),
            "default_for": ", ".join(model.default_for),
        }
        for model in models or map(_built_in, list_models())
    )


def _restricted(model: Model, restrictions: PathLike | Iterable[str]) -> Model:
    if not isinstance(restrictions, str | os.PathLike):
        return model.restrict(*restrictions)
    if (
        isinstance(restrictions, str)
        and re.search(r"[=<>≤≥(]", restrictions)
        and not os.path.isfile(restrictions)
    ):
        return _named_restriction(model, restrictions)
    return model.restrict(*read_restrictions(restrictions), name=f"{model.name}: {Path(restrictions).name}")


@lru_cache(maxsize=64)
def _named_restriction(model: Model, texts: str) -> Model:
    return model.restrict(*split_restrictions(texts))


def _is_several(models: object) -> bool:
    return isinstance(models, Iterable) and not isinstance(models, str)


@lru_cache(maxsize=64)
def _from_text(path: str, text: str) -> Model:
    try:
        if Path(path).suffix.lower() != ".toml" and not _TOML_KEY.search(text):
            return tree_files.tree_model(Path(path).stem, Path(path).suffix, text)
        return Model.define(Path(path).stem, **tomllib.loads(text))
    except RecursionError as error:
        raise RecmemError(f"{path}: its lists or tables are nested too deeply.") from error
    except ValueError as error:
        raise RecmemError(f"{path}: {error}") from error


@cache
def _built_in_files() -> dict[str, dict[str, object]]:
    files = sorted(resources.files("recmem_models").iterdir(), key=lambda file: file.name)
    return {
        file.name.removesuffix(".toml"): tomllib.loads(file.read_text("utf-8"))
        for file in files
        if file.name.endswith(".toml")
    }


@cache
def _built_in(name: str) -> Model:
    return Model.define(name, **_built_in_files()[name])


@cache
def _spellings() -> dict[str, str]:
    files = _built_in_files()
    return {_plain(word): name for name, keys in files.items() for word in (name, *_listed(keys, "aliases"))}


def _listed(keys: Mapping[str, object], key: str) -> list[str]:
    """A list in a built-in file, which is known to be well formed."""
    return cast(list[str], keys.get(key, []))


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold()).replace("≥", ">=")
