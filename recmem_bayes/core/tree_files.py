"""Tree models and restrictions in the formats of MPTinR, multiTree and TreeBUGS."""

import contextlib
import itertools
import math
import re
from collections.abc import Iterable

import numpy as np
import sympy

from recmem_bayes.base.arrays import Floats
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.equations import parse
from recmem_bayes.core.functions import Log, Primitive
from recmem_bayes.core.model import Model
from recmem_bayes.core.numeric import evaluate
from recmem_bayes.core.parameters import Bounds, Parameter, Term, usual_values, wide_values
from recmem_bayes.core.restrictions import parse_restriction

_TOLERANCE = 1e-6
_TRIAL_POINTS = 32
# Two words in a row and then an equation, which no equation alone can be.
_BRANCH = re.compile(r"[\w.]+\s+[\w.]+\s+[\w.(]")

Line = tuple[int, str]
# For each tree and each of its categories, the numbered lines whose equations add up to it.
Branches = dict[str, dict[str, list[Line]]]


def tree_model(name: str, ending: str, text: str) -> Model:
    """The model in an EQN file, or in MPTinR's own format."""
    lines = _lines(text)
    filled = [line for _, line in lines[1:] if line]
    if not (ending.lower() == ".eqn" or any(map(_BRANCH.match, filled))):
        return _model(name, _listed_branches(lines), "")
    skipped = _BRANCH.match(lines[0][1]) and len(lines[0][1].split()) == 3
    hint = " The first line of an EQN file is a title, and is not read." if skipped else ""
    # In HMMTree's form, MPTinR's "eqn2", the first line counts the branches, and anything may follow them.
    count = re.match(r"[0-9]{1,6}\b", lines[0][1])
    try:
        return _model(name, _eqn_branches(lines[1:]), hint)
    except RecmemError:
        if count and int(count[0]) < len(filled):
            with contextlib.suppress(RecmemError):
                return _model(
                    name, _eqn_branches([line for line in lines[1:] if line[1]][: int(count[0])]), ""
                )
        raise


def _model(name: str, trees: Branches, hint: str) -> Model:
    if not trees:
        raise RecmemError("it holds no equations.")
    cells = [[sympy.Add(*map(_equation, branches)) for branches in tree.values()] for tree in trees.values()]
    ranges = _ranges(sympy.Tuple(*itertools.chain(*cells)))
    parameters = [Parameter(Term(each), *bounds) for each, bounds in ranges.items()]
    # Criteria that are not yet in order give negative probabilities; `validity` tests those under
    # restrictions.
    is_plain = all(bounds == (0, 1) for bounds in ranges.values())
    values = (wide_values if is_plain else usual_values)(parameters, _TRIAL_POINTS)
    for (tree, categories), equations in zip(trees.items(), cells, strict=True):
        chances = np.array([evaluate(cell, values) + np.zeros(_TRIAL_POINTS) for cell in equations])
        _check_tree(tree, categories, chances, hint)
        for (category, branches), chance in zip(categories.items(), chances, strict=True):
            if is_plain and chance.min() < -_TOLERANCE:
                raise RecmemError(
                    f"line {branches[0][0]}: the probability of category {category} can be negative."
                )
    texts = {
        tree: {label: [text.replace("^", "**") for _, text in lines] for label, lines in categories.items()}
        for tree, categories in trees.items()
    }
    return Model.define(name, title="Processing-tree model", shared=ranges, trees=texts)


def _ranges(cells: sympy.Tuple) -> dict[str, Bounds]:
    """A parameter lies in [0, 1] unless it occurs only inside functions such as pnorm. Then it is unbounded,
    or positive if it is a divisor, as a standard deviation is, or under a root or a logarithm."""
    outside = cells.xreplace({call: sympy.Dummy() for call in cells.atoms(Primitive, sympy.exp)}).free_symbols
    positive = {
        power.base for power in cells.atoms(sympy.Pow) if not (power.exp.is_Integer and power.exp > 0)
    }
    positive |= {call.args[0] for call in cells.atoms(Log)}
    return {
        symbol.name: (0.0, 1.0) if symbol in outside else (0.0 if symbol in positive else -math.inf, math.inf)
        for symbol in sorted(cells.free_symbols, key=str)
    }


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
    """A tree, a category and an equation on each line. Labels are sorted, as in MPTinR."""
    trees: Branches = {}
    for number, line in lines:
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
    return parse(text.replace("^", "**"), f"line {number}")


def _check_tree(tree: str, categories: dict[str, list[Line]], chances: Floats, hint: str) -> None:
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
