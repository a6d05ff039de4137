"""The parametric bootstrap: data simulated from a fit, and fitted again."""

import numpy as np

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.engine.program import Program
from recmem_bayes.engine.search import Effort, Explorer, Maxima, Search, unusual_g2
from recmem_bayes.engine.structure import blocks, joined

SAME = 1e-4  # statistics closer than this are equal: the fits are no more exact


def draw_counts(
    probabilities: Floats, trials: Ints, random: np.random.Generator, size: int | None = None
) -> Ints:
    """Multinomial counts for cell probabilities with the axes (…, tree, category)."""
    cells = probabilities / probabilities.sum(axis=-1, keepdims=True)
    return random.multinomial(trials, cells, size=None if size is None else (size, len(trials)))


def refit(compiled: Program, counts: Ints, x: Floats, bias: Floats) -> Maxima:
    """Fit data sets that were all simulated at one point, which serves as a further start."""
    found = [
        _refit_block(each.program, each.counts(counts), x[each.axes], bias[each.criteria])
        for each in blocks(compiled)
    ]
    return joined(compiled, found)


def _refit_block(compiled: Program, counts: Floats | Ints, x: Floats, bias: Floats) -> Maxima:
    effort = Effort.thorough(compiled, helped=True)
    effort = effort._replace(
        starts=effort.starts if compiled.has_corners else min(effort.starts, 4), poor=unusual_g2(compiled)
    )
    search = Search(compiled, counts, effort.tolerance)
    Explorer(search, effort).run()
    start = x.copy()
    # Equal criteria could not part again, and a simulated data set may use the rating between them.
    start[: compiled.criteria] += 1e-6 * np.arange(compiled.criteria)
    search.climb(search.rows, np.tile(start, (len(counts), 1)), np.tile(bias, (len(counts), 1)))
    return search.maxima


def tail_share(observed: Floats, simulated: Floats) -> tuple[Floats, Floats]:
    """The p-value of each statistic among its simulated ones (last axis), and its standard error."""
    samples = simulated.shape[-1]
    p = (1 + (simulated >= observed[..., None] - SAME).sum(axis=-1)) / (1 + samples)
    return p, np.sqrt(p * (1 - p) / samples)
