"""The parametric bootstrap: data simulated from a fit, and fitted again."""

import numpy as np

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.engine.program import Program
from recmem_bayes.engine.search import Effort, Explorer, Maxima, Search, unusual_g2
from recmem_bayes.engine.start_table import is_dense
from recmem_bayes.engine.structure import blocks, joined

SAME = 1e-4  # statistics closer than this are equal: the fits are no more exact
_STARTS, _TOLERANCE = 4, 1e-6


def draw_counts(
    probabilities: Floats, trials: Ints, random: np.random.Generator, size: int | None = None
) -> Ints:
    """Multinomial counts for cell probabilities with the axes (…, tree, category)."""
    cells = probabilities / probabilities.sum(axis=-1, keepdims=True)
    return random.multinomial(trials, cells, size=None if size is None else (size, len(trials)))


def refit(compiled: Program, counts: Ints, source: Maxima | None = None) -> Maxima:
    """Fit simulated data sets, of which only the distribution counts, with a lighter search than `maximise`.

    Args:
        source: The one fit that they were all simulated from, as a further start.
    """
    found = []
    for block in blocks(compiled):
        own, effort = block.program, Effort.thorough(block.program, helped=True)
        if is_dense(own) and not own.has_corners:
            effort = Effort(min(effort.starts, _STARTS), 0.25, 2.0, _TOLERANCE)
        search = Search(own, block.counts(counts), effort.tolerance)
        Explorer(search, effort._replace(poor=unusual_g2(own))).run()
        if source:
            x = np.tile(source.x[0, block.axes], (len(counts), 1))
            bias = np.tile(source.bias[0, block.criteria], (len(counts), 1))
            # Equal criteria could not part again, and a simulated data set may use the rating between them.
            x[:, : own.criteria] += 1e-6 * np.arange(own.criteria)
            search.climb(search.rows, x, bias)
        found.append(search.maxima)
    return joined(compiled, found)


def tail_share(observed: Floats, simulated: Floats) -> tuple[Floats, Floats]:
    """The p-value of each statistic among its simulated ones (last axis), and its standard error."""
    samples = simulated.shape[-1]
    p = (1 + (simulated >= observed[..., None] - SAME).sum(axis=-1)) / (1 + samples)
    return p, np.sqrt(p * (1 - p) / samples)
