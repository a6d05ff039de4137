"""Array types, and seeded random streams."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from recmem_bayes.base.errors import whole_number

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Scalar = TypeVar("Scalar", bound=np.generic)


def frozen(array: NDArray[Scalar]) -> NDArray[Scalar]:
    """`array`, made read-only."""
    array.flags.writeable = False
    return array


def stream(seed: int, *path: int) -> np.random.Generator:
    """The random stream of one piece of work. Pieces are numbered, so workers do not matter."""
    entropy = whole_number("seed", seed, 0, 2**63 - 1)
    return np.random.default_rng(np.random.SeedSequence(entropy, spawn_key=path))
