"""Tree models and restrictions in the formats of MPTinR, multiTree and TreeBUGS."""

import itertools
import re
from collections.abc import Iterable

import numpy as np
import sympy

from recmem_bayes.base.arrays import stream
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.equations import parse
from recmem_bayes.core.layout import Layout, Tree
from recmem_bayes.core.model import Model, check_names
from recmem_bayes.core.numeric import evaluate
from recmem_bayes.core.restrictions import parse_restriction

ENDINGS = (".eqn", ".model", ".txt")
_TOLERANCE = 1e-6
_TRIAL_POINTS = 32
# Two words in a row and then an equation, which no equation alone can be.
_BRANCH = re.compile(r"[\w.]+\s+[\w.]+\s+[\w.(]")

Line = tuple[int, str]
# For each tree and each of its categories, the numbered lines whose equations add up to it.
Branches = dict[str, dict[str, list[Line]]]


def tree_model(name: str, ending: str, text: str) -> Model:
    """The model in an EQN file, or in MPTinR's own format. Every parameter lies in [0, 1]."""
    lines = _lines(text)
    is_eqn = ending.lower() == ".eqn" or any(_BRANCH.match(line) for _, line in lines[1:])
    trees = _eqn_branches(lines) if is_eqn else _listed_branches(lines)
    if not trees:
        raise RecmemError("it holds no equations.")
    layout = Layout(tuple(Tree(tree, tuple(categories)) for tree, categories in trees.items()))
    cells = tuple(
        tuple(sympy.Add(*map(_equation, branches)) for branches in categories.values())
        for categories in trees.values()
    )
    names = sorted({symbol.name for tree in cells for cell in tree for symbol in cell.free_symbols})
    # g2 is as usual a name here as it is for the second guessing rate of a threshold model.
    check_names("its parameters", ["g" if name == "g2" else name for name in names])
    values = dict(zip(names, stream(0).random((len(names), _TRIAL_POINTS)), strict=True))
    skipped = is_eqn and _BRANCH.match(lines[0][1]) and len(lines[0][1].split()) == 3
    hint = " The first line of an EQN file is a title, and is not read." if skipped else ""
    for (tree, categories), equations in zip(trees.items(), cells, strict=True):
        chances = np.array([evaluate(cell, values) + np.zeros(_TRIAL_POINTS) for cell in equations])
        _check_tree(tree, categories, chances, hint)
    return Model(name, "Processing-tree model", dict.fromkeys(names, (0.0, 1.0)), trees=(layout, cells))


def restriction_texts(text: str) -> list[str]:
    """The restrictions in a file that has one on each line."""
    lines = [(number, line) for number, line in _lines(text) if line]
    for number, line in lines:
        try:
            parse_restriction(line)
        except RecmemError as error:
            raise RecmemError(f"line {number}: {error}") from None
    if not lines:
        raise RecmemError("it holds no restrictions.")
    return [line for _, line in lines]


def _lines(text: str) -> list[Line]:
    """Each line with its number, less anything after a #."""
    return [(at, line.partition("#")[0].strip()) for at, line in enumerate(re.split(r"\r\n?|\n", text), 1)]


def _listed_branches(lines: list[Line]) -> Branches:
    """A line for each category, and empty lines between trees. Categories are numbered through all trees."""
    trees = (list(tree) for filled, tree in itertools.groupby(lines, lambda line: bool(line[1])) if filled)
    numbers = itertools.count(1)
    return {str(at): {str(next(numbers)): [line] for line in tree} for at, tree in enumerate(trees, 1)}


def _eqn_branches(lines: list[Line]) -> Branches:
    """A title, then a tree, a category and an equation on each line. Labels are sorted, as in MPTinR."""
    trees: Branches = {}
    for number, line in lines[1:]:
        match line.split(maxsplit=2):
            case [tree, category, equation] if (tree + category).isprintable():
                trees.setdefault(tree, {}).setdefault(category, []).append((number, equation))
            case [_, *_]:
                raise RecmemError(
                    f"line {number}: expected a tree, a category and an equation, with spaces between."
                )
    labels = _sorted({category for categories in trees.values() for category in categories})
    return {tree: {c: trees[tree][c] for c in labels if c in trees[tree]} for tree in _sorted(trees)}


def _sorted(labels: Iterable[str]) -> list[str]:
    """Labels by number if all are numbers, else in the dictionary's order."""
    names = list(labels)
    if all(name.isdecimal() and len(name) < 20 for name in names):
        return sorted(names, key=lambda name: (int(name), name))
    return sorted(names, key=lambda name: (name.casefold(), name.swapcase()))


def _equation(line: Line) -> sympy.Expr:
    number, text = line
    if call := re.search(r"(?<![\w.])[^\W\d][\w.]*(?=\()", text):
        raise RecmemError(
            f"line {number}: is a * missing after {call[0][:40]!r}? A tree model has no functions; "
            "a model that needs them goes in a .toml file."
        )
    return parse(text.replace("^", "**"), f"line {number}")


def _check_tree(tree: str, categories: dict[str, list[Line]], chances: np.ndarray, hint: str) -> None:
    """Refuse a tree whose `chances`, with the axes (category, trial point), are no distribution."""
    numbers = [number for branches in categories.values() for number, _ in branches]
    place = f"tree {tree} (lines {min(numbers)} to {max(numbers)})"
    totals = chances.sum(axis=0)
    if not (errors := np.abs(totals - 1)).max() <= _TOLERANCE:
        raise RecmemError(
            f"the probabilities of {place} do not sum to 1: at some parameter values they sum to "
            f"{totals[errors.argmax()]:.6g}. Look for a branch that is missing, doubled or mistyped.{hint}"
        )
    if len(categories) < 2:
        raise RecmemError(f"{place} has a single category, so its trials say nothing.")
    for (category, branches), chance in zip(categories.items(), chances, strict=True):
        if chance.min() < -_TOLERANCE:
            raise RecmemError(
                f"line {branches[0][0]}: the probability of category {category} can be negative."
            )
