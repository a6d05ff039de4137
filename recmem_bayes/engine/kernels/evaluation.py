"""Evaluating many points."""

from typing import NamedTuple

from recmem_bayes.base.arrays import Floats
from recmem_bayes.engine.kernels.functions import log
from recmem_bayes.engine.kernels.geometry import locate
from recmem_bayes.engine.kernels.jit import entry
from recmem_bayes.engine.kernels.lanes import LANES, in_lanes, lanes, where
from recmem_bayes.engine.kernels.linear import log_volume
from recmem_bayes.engine.kernels.objective import accumulate, merge_tied, tie_unused
from recmem_bayes.engine.kernels.references import by_address
from recmem_bayes.engine.kernels.state import Chart, Code, Point, load, store, variable

LOG_VOLUME, LOGLIK, LOG_JACOBIAN = range(TOTALS := 3)  # the columns of `Tables.totals`


class Request(NamedTuple):
    """How to evaluate.

    Attributes:
        slack: How far a criterion may miss its position.
        information_ridge: What to add to the Fisher information's diagonal, for its determinant.
        ties: Whether the criteria on both sides of an unused rating count as one.
    """

    chart: Chart
    slack: float
    information_ridge: Floats
    ties: bool


class Tables(NamedTuple):
    """A row for each point. A table without columns is not filled in.

    Attributes:
        x: On entry the points, and then the positions reached. `bias` has guesses on entry.
        totals: Half the log determinant of the information, the log-likelihood, and the log of the product
            of the positions' slopes in their biases.
    """

    x: Floats
    bias: Floats
    rates: Floats
    probabilities: Floats
    totals: Floats
    information: Floats


@entry
def evaluate_points(
    code: Code, space: Point, counts: Floats, trials: Floats, request: Request, tables: Tables
) -> None:
    """Fill in `tables`. The rows of `counts` and of `trials` repeat, if there are fewer than points."""
    code, point, size = by_address(code), by_address(in_lanes(space)), len(tables.x)
    for j in range(len(point.bias)):
        point.slack[j], point.tied[j] = request.slack, 0.0
    for cell in range(len(point.counts)):
        point.counts[cell] = 0.0
    for first in range(0, size, LANES):
        for lane in range(LANES):
            row = first + lane if first + lane < size else first
            load(point.x, lane, tables.x, row)
            load(point.bias, lane, tables.bias, row)
            load(point.counts, lane, counts, row % len(counts))
            load(point.trials, lane, trials, row % len(trials))
        if request.ties:
            tie_unused(code, point)
        for j in range(len(point.bias)):
            point.ridge[j] = point.x[j]
        locate(code, point, request.chart, lanes(0.0) > 0)
        totals = point.totals
        if tables.totals.shape[1]:
            totals[LOGLIK] = accumulate(code, point, observed=variable(0) > 0)
            # The log-likelihood is carried from the positions reached to those that were asked for.
            for j in range(len(point.bias)):
                miss = point.ridge[j] - point.x[j]
                change = miss * (point.gradient[j] - 0.5 * miss * point.hessian[j, j])
                totals[LOGLIK] += where(abs(miss) <= request.slack, change, 0.0)
            totals[LOG_JACOBIAN] = 0.0
            for j in range(len(point.bias)):
                totals[LOG_JACOBIAN] -= log(point.bias_slopes[j, len(code.shared)])
            merge_tied(point)
            for a in range(len(point.ridge)):
                point.ridge[a] = request.information_ridge[a]
            totals[LOG_VOLUME] = log_volume(point.hessian, point.ridge, point.factors)
        for lane in range(LANES if first + LANES < size else size - first):
            store(point.x, lane, tables.x, first + lane)
            store(point.bias, lane, tables.bias, first + lane)
            store(point.rates, lane, tables.rates, first + lane)
            store(point.probabilities, lane, tables.probabilities, first + lane)
            store(totals, lane, tables.totals, first + lane)
            store(point.hessian, lane, tables.information, first + lane)
