"""A posterior once it is drawn: its storage, summary, checks and cross-validation. None needs PyMC."""

import sys
from typing import TYPE_CHECKING, TypeGuard

if TYPE_CHECKING:
    from recmem_bayes.bayes.results.datatree import Posterior


def is_posterior(value: object) -> TypeGuard["Posterior"]:
    """Whether `value` is one of ArviZ's containers. Nobody holds one unless its library is loaded."""
    kinds = (("xarray", "DataTree"), ("arviz.data.inference_data", "InferenceData"))
    return any(isinstance(value, getattr(sys.modules[at], name)) for at, name in kinds if at in sys.modules)
