"""Sobol nets: points that cover the unit cube more evenly than random ones."""

from functools import lru_cache

import numpy as np
import scipy
from numpy.typing import NDArray

from recmem_bayes.base.arrays import Floats, stream
from recmem_bayes.base.cache import Entry, stored

_BITS = 30
_LEAST_STORED = 4096  # a smaller net is the beginning of this one


def shifted_nets(dimensions: int, size: int, nets: int, random: np.random.Generator) -> Floats:
    """Uniform numbers with the axes (dimension, net, point), for a `size` that is a power of 2.

    Each net has a random digital shift of its own, so nets are independent and their means unbiased.
    """
    shifts = random.integers(2**_BITS, size=(dimensions, nets, 1), dtype=np.uint32)
    return ((_net(dimensions, max(size, _LEAST_STORED))[:, None, :size] ^ shifts) + 0.5) / 2**_BITS


@lru_cache(maxsize=32)
def _net(dimensions: int, size: int) -> NDArray[np.uint32]:
    """A scrambled net, (dimension, point). It is stored, since SciPy's generator takes long to import."""

    def generate() -> Entry:
        from scipy.stats import qmc

        points = qmc.Sobol(dimensions, bits=_BITS, rng=stream(0)).random(size)
        return {"net": (points.T * 2**_BITS).astype(np.uint32, order="C")}

    return stored("nets", (dimensions, size, _BITS, scipy.__version__), generate)["net"]
