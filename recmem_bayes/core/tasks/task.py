"""What a task must say about itself, and help with reading its counts."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from recmem_bayes.base.arrays import Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.layout import Tree, as_counts


@dataclass(frozen=True)
class Task:
    """A task.

    Attributes:
        name: What its trees carry as their `task`, and model files name in `default_for`.
        describe: A phrase for some of its trees, such as "6-point ratings".
    """

    name: str
    describe: Callable[[Sequence[Tree]], str]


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
