"""What a task must say about itself, and help with reading its counts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from recmem_bayes.base.arrays import Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.layout import Layout, Tree, as_counts

if TYPE_CHECKING:  # Data and designs load no SymPy.
    from sympy import Expr

    from recmem_bayes.core.parameters import Bounds
    from recmem_bayes.core.strengths import Bias, Strengths


class Branch(NamedTuple):
    """A share of a tree's trials, which the criteria divide by strength.

    Attributes:
        above: The chance of this branch with a strength above a criterion, in terms of the bias parameter.
        below: The same below it. The two add up to the chance of the branch.
        categories: The response for each interval between criteria, from the weakest up.
    """

    above: Expr
    below: Expr
    categories: tuple[int, ...]


@dataclass(frozen=True)
class Prediction:
    """A tree's probabilities, in the model's own parameters.

    Attributes:
        branches: Where there are criteria. Each response gets the sum of what the branches send it.
        cells: Or else each category's probability, written out.
        criteria: The symbols of any criteria that `cells` hold, from `Strengths.criteria`.
        bias: The criteria's name and range, if they are not those of the model's bias parameter.
        ranges: Parameters that the task adds to the model's.
        units: Natural units for some of those: see `links.units`.
    """

    branches: tuple[Branch, ...] = ()
    cells: tuple[Expr, ...] = ()
    criteria: tuple[Expr, ...] = ()
    bias: Bias | None = None
    ranges: Mapping[str, Bounds] = field(default_factory=dict)
    units: Mapping[str, Expr] = field(default_factory=dict)


@dataclass(frozen=True)
class Task:
    """A task.

    Attributes:
        name: What its trees carry as their `task`, and model files name in `default_for`.
        describe: A phrase for some of its trees, such as "6-point ratings".
        predict: A tree's probabilities, given an ROC model's two distributions of strength. None if only
            models with written trees can predict the task.
        rules: The decision rules that a model file may name for it.
        examples: Usual layouts, on which `check_model` tries the models that are written for this task.
        covers: For each category of a tree, the categories of a written tree that add up to it.
    """

    name: str
    describe: Callable[[Sequence[Tree]], str]
    predict: Callable[[Strengths, Tree], Prediction] | None = None
    rules: tuple[str, ...] = ()
    examples: tuple[Layout, ...] = ()
    covers: Callable[[Tree], list[tuple[str, ...]]] = lambda tree: [(label,) for label in tree.categories]


def either(values: Iterable[object]) -> str:
    """The distinct values as a phrase: "3 or 4"."""
    return " or ".join(dict.fromkeys(map(str, values)))


def answer_counts(name: str, given: Mapping[str, ArrayLike], answers: Sequence[str]) -> dict[str, Ints]:
    """The counts of each of the `answers` to one kind of trial, as (person, confidence).

    Beside counts that have a row for each person, a plain list has one count for each person.
    """
    if not isinstance(given, Mapping) or set(given) != set(answers):
        raise RecmemError(
            f"{name} needs a dict with the counts of {', '.join(map(repr, answers))}, and no others."
        )
    arrays = {answer: as_counts(f"{name}[{answer!r}]", given[answer]) for answer in answers}
    by_person = any(array.ndim == 2 for array in arrays.values())
    arrays = {
        answer: array[:, None] if by_person and array.ndim == 1 else np.atleast_2d(array)
        for answer, array in arrays.items()
    }
    if len({len(array) for array in arrays.values()}) > 1 or any(
        a.ndim > 2 or not a.size for a in arrays.values()
    ):
        shapes = ", ".join(f"{answer} {array.shape}" for answer, array in arrays.items())
        raise RecmemError(f"The counts in {name} need a row for each person, but have the shapes: {shapes}.")
    return arrays


def cell_counts(trees: Sequence[Tree], counts: Sequence[Mapping[str, Ints]]) -> Ints:
    """Each tree's `answer_counts` as (person, cell), or an error if they do not fit the trees' responses."""
    columns = []
    for tree, by_answer in zip(trees, counts, strict=True):
        answers = [response.answer for response in tree.responses]
        for answer in dict.fromkeys(answers):
            wanted = len(next(iter(counts[0].values()))), answers.count(answer)
            if by_answer[answer].shape != wanted:
                raise RecmemError(
                    f"{tree.stimulus}[{answer!r}] needs the shape {wanted}, for data sets and levels of "
                    f"confidence, but has the shape {by_answer[answer].shape}."
                )
            columns.append(by_answer[answer])
    return np.hstack(columns)
