"""Log cell probabilities and the Fisher determinant of any likelihood, for NumPy and PyTensor alike.

Rates and their derivatives are evaluated in logs, each tail by its own equation. Arrays here end in the axes
of the batch of points, if there is one.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from recmem_bayes.base.arrays import Floats
from recmem_bayes.core.fisher.groups import NEVER, SetGroup, set_groups
from recmem_bayes.core.fisher.point import LikelihoodAt
from recmem_bayes.core.likelihood import Likelihood

__all__ = ["NEVER", "LikelihoodAt", "SetGroup", "log_det_information", "log_probabilities", "set_groups"]


def log_det_information(likelihood: Likelihood, values: Mapping[str, ArrayLike], trials: ArrayLike) -> Floats:
    """log det I of one trial, given an array for each free parameter and the trials in each tree."""
    point = LikelihoodAt.at(likelihood, values)
    with np.errstate(all="ignore"):
        return point.log_det(point.constant(np.asarray(trials, dtype=float)))


def log_probabilities(likelihood: Likelihood, values: Mapping[str, ArrayLike]) -> Floats:
    """Log cell probabilities with the axes (…, tree, category), given an array for each free parameter."""
    with np.errstate(all="ignore"):
        return np.moveaxis(LikelihoodAt.at(likelihood, values).log_cells, (0, 1), (-2, -1))
