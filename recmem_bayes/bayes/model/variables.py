"""How free parameters appear in a PyMC model and in a DataTree: as variables with named dimensions."""

from collections.abc import Mapping
from types import ModuleType
from typing import NamedTuple

import numpy as np

from recmem_bayes.core.layout import BINARY
from recmem_bayes.core.likelihood import Column, Likelihood
from recmem_bayes.core.logspace import ARRAYS, Array, Backend
from recmem_bayes.core.parameters import Source, value_of


class Variable(NamedTuple):
    """A parameter of the model, with what it equals under each label of its `dim`.

    One that is the same in all conditions has no `dim`. `columns` are its names in tables.
    """

    name: str
    dim: str | None
    labels: tuple[str, ...]
    sources: tuple[Source, ...]
    columns: tuple[str, ...]

    def gather(self, values: Mapping[str, Array], xp: ModuleType) -> Array:
        """Its array, with `dim` last, given each free parameter's."""
        blank, backend = xp.zeros_like(next(iter(values.values()))), _backend(xp)
        arrays = [
            values[each] if isinstance(each, str) else blank + value_of(each, values, backend)
            for each in self.sources
        ]
        return xp.stack(arrays, axis=-1) if self.dim else arrays[0]


def _backend(xp: ModuleType) -> Backend:
    if xp is np:
        return ARRAYS
    from recmem_bayes.bayes.model.backend import TENSORS  # Opening a posterior loads no PyTensor.

    return TENSORS


def variables(likelihood: Likelihood) -> list[Variable]:
    """The parameters that are not fixed throughout, then the criteria."""
    grouped: dict[str, list[Column]] = {}
    for column in likelihood.columns[: len(likelihood.reported)]:
        grouped.setdefault(column.term.stem, []).append(column)
    found = []
    for name, columns in grouped.items():
        terms, sources = zip(*columns, strict=True)
        labels = tuple(term.condition for term in terms)
        dim = unused_name(
            likelihood, "condition" if labels == likelihood.layout.conditions else f"{name}_condition"
        )
        if not all(isinstance(source, float) for source in sources):
            found.append(
                Variable(name, dim if any(labels) else None, labels, sources, tuple(map(str, terms)))
            )
    if likelihood.bias:
        layout, criteria = likelihood.layout, likelihood.criteria
        by_level = layout.task == BINARY and len(criteria) == len(layout.levels)
        dim, labels = ("bias", layout.levels) if by_level else ("criterion", criteria)
        found.append(Variable(likelihood.bias.name, unused_name(likelihood, dim), labels, criteria, criteria))
    return found


def unused_name(likelihood: Likelihood, name: str) -> str:
    """`name`, with a _ added if the model has a parameter of that name."""
    model = likelihood.model
    taken = name in model.shared or (model.curve is not None and name == model.curve.bias)
    return unused_name(likelihood, f"{name}_") if taken else name


def cell_coords(likelihood: Likelihood) -> dict[str, list[str]]:
    """The labels of the two last dimensions of counts."""
    layout = likelihood.layout
    same = len({tree.categories for tree in layout.trees}) == 1
    categories = layout.trees[0].categories if same else map(str, range(1, layout.width + 1))
    return {
        unused_name(likelihood, "tree"): [tree.label for tree in layout.trees],
        unused_name(likelihood, "category"): list(categories),
    }
