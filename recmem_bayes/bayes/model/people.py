"""What one person's trials can estimate."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from recmem_bayes.base.arrays import Floats, Ints, stream
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.bayes.model.coordinates import UnconstrainingMap
from recmem_bayes.core.data import Data
from recmem_bayes.core.design import Design
from recmem_bayes.core.fisher import NEVER, log_probabilities
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.likelihood import likelihood as apply_model
from recmem_bayes.core.predictions import probabilities

_STEP, _LEAST_SINGULAR_VALUE = 1e-5, 1e-8


class Estimable(NamedTuple):
    """A likelihood less the bias levels and blocks without trials, whose parameters have no prior.

    Attributes:
        trees: The positions, in the whole layout, of the trees that remain.
    """

    whole: Likelihood
    likelihood: Likelihood
    design: Design
    trees: list[int]

    def widen(self, values: Mapping[str, Floats]) -> dict[str, Floats]:
        """Values of the whole likelihood's free parameters, missing where they were left out."""
        missing = np.full_like(next(iter(values.values())), np.nan)
        return {name: values.get(name, missing) for name in self.whole.free}


@lru_cache(maxsize=1024)
def estimable_part(whole: Likelihood, design: Design) -> Estimable:
    """The part of a likelihood that a design has trials for, or an error if they do not identify it."""
    kept = design.without_empty_levels()
    trees = [whole.layout.trees.index(tree) for tree in kept.layout.trees]
    own = whole if kept.layout == whole.layout else apply_model(whole.model, kept.layout)
    require_identified(own, kept)
    return Estimable(whole, own, kept, trees)


def estimable_parts(whole: Likelihood, data: Data) -> list[Estimable | str]:
    """Each person's part, or the reason why they have none. It is an error if nobody has one."""
    unusable, found = data.unusable(), list[Estimable | str]()
    for row, trials in enumerate(data.trials):
        try:
            if row in unusable:
                raise RecmemError(unusable[row])
            require_possible(whole, data.counts[row])
            found.append(estimable_part(whole, Design(data.layout, tuple(trials))))
        except RecmemError as error:
            found.append(str(error))
    if all(isinstance(reason, str) for reason in found):
        raise RecmemError(
            f"{'Nobody can be analysed' if len(data) > 1 else 'Cannot analyse these data'}: {found[0]}"
        )
    return found


def require_identified(model: Likelihood, design: Design) -> None:
    """Refuse a design whose cells do not move independently with every parameter, where det I is zero."""
    if not model.free:
        raise RecmemError(f"{model.model.name} has no free parameter, and so no prior or posterior.")
    if not _identifies(model, tuple(trials > 0 for trials in design.trials)):
        raise RecmemError(
            f"this design ({design}) cannot identify the {len(model.free)} parameters of {model.model.name}."
        )


def require_possible(model: Likelihood, counts: Ints) -> None:
    """Refuse responses in a cell to which the model gives no probability at all."""
    if (clash := _impossible(model) & (counts > 0)).any():
        tree, category = np.argwhere(clash)[0][-2:]
        at = model.layout.trees[tree]
        raise RecmemError(
            f"{model.model.name} rules out the response {at.categories[category]!r} to {at.label}."
        )


@lru_cache(maxsize=256)
def _impossible(model: Likelihood) -> np.ndarray:
    coordinates = UnconstrainingMap(model)
    if not model.free:
        return ~model.layout.cells
    return log_probabilities(model, coordinates.values(coordinates.start)) < NEVER / 2


@lru_cache(maxsize=1024)
def _identifies(model: Likelihood, used: tuple[bool, ...]) -> bool:
    coordinates = UnconstrainingMap(model)
    points = coordinates.start + stream(0).normal(0, 0.7, (16, 1, coordinates.size))
    up, down = (
        probabilities(model, coordinates.values(points + step * np.eye(coordinates.size)))[:, :, list(used)]
        for step in (_STEP, -_STEP)
    )
    slopes = np.nan_to_num(up - down).reshape(len(points), coordinates.size, -1) / (2 * _STEP)
    return bool(np.linalg.matrix_rank(slopes, _LEAST_SINGULAR_VALUE).max() == coordinates.size)
