"""What one person's trials can estimate."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from recmem_bayes.base.arrays import Floats
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.data import Data
from recmem_bayes.core.design import Design
from recmem_bayes.core.identify import require_possible, why_unidentified
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.likelihood import likelihood as apply_model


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


def require_identified(likelihood: Likelihood, design: Design) -> None:
    """Refuse a design whose cells do not move independently with every parameter, where det I is zero."""
    if not likelihood.free:
        raise RecmemError(f"{likelihood.model.name} has no free parameter, and so no prior or posterior.")
    if reason := why_unidentified(likelihood, tuple(trials > 0 for trials in design.trials)):
        raise RecmemError(reason)
