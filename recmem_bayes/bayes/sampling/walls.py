"""Finding surfaces on which a prior is zero, which a sampler that follows gradients can hardly cross.

With as many bias levels as shared parameters, det I vanishes wherever two criteria are equal. It also
does between two sets of values that predict the same. Chains that all start on one side can agree with
each other, and leave out the mass on the other.
"""

from functools import lru_cache

import numpy as np

from recmem_bayes.base.arrays import stream
from recmem_bayes.bayes.sampling.prior import Prior

_LINES, _POINTS, _ZOOMS = 64, 64, 4
_NEGLIGIBLE = 15.0  # this far below the highest log density, a wall parts no mass, and rounding may fake one
_LEAST_DIP = 1.0  # on any grid, some second difference of log |x| is log 3 or more


def suits_gradients(prior: Prior) -> bool:
    """Whether a sampler that follows gradients can reach all of a posterior under this prior."""
    return prior.density.is_smooth and not has_walls(prior)


@lru_cache(maxsize=1024)
def has_walls(prior: Prior) -> bool:
    """Whether on some random line the log density has a dip that stays sharp, however near one looks."""
    coordinates, lines = prior.density.coordinates, np.arange(_LINES)
    first, last = coordinates.typical + stream(0).standard_normal((2, _LINES, coordinates.size))
    sharp = np.ones(_LINES, dtype=bool)
    for zoom in range(_ZOOMS):
        x = np.linspace(first, last, _POINTS)
        with np.errstate(all="ignore"):
            heights = prior.density.log_prior(x.reshape(-1, coordinates.size), prior.trials)
            heights = heights.reshape(_POINTS, _LINES)
            dips = np.nan_to_num(np.diff(heights, 2, axis=0), posinf=0, neginf=0)
        if not zoom:
            dips *= heights[1:-1] > np.nanmax(heights) - _NEGLIGIBLE
        sharpest = dips.argmax(axis=0)
        sharp &= dips[sharpest, lines] > _LEAST_DIP
        first, last = x[sharpest, lines], x[sharpest + 2, lines]
    return bool(sharp.any())
