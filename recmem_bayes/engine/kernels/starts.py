"""Scoring a table of ROCs against data sets, and starting from the best ones that are still open."""

import math
from typing import NamedTuple

import numpy as np

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.engine.kernels.jit import entry, inner
from recmem_bayes.engine.kernels.lanes import LANES, LaneArray, in_lanes, lanes, most
from recmem_bayes.engine.kernels.state import NONE, Code, load, store, variable


class StartTable(NamedTuple):
    """Candidate starts: values of the shared coordinates, each with nodes along its ROCs.

    Attributes:
        coordinates: (m, candidate).
        positions: The nodes' positions.
        bias: (candidate, criterion set, node).
        logs: (candidate, node, 2 · split). The log chances of a response below and above the node.
        written: (candidate, cell). The log probabilities of the cells that no criterion divides.
    """

    coordinates: Floats
    positions: Floats
    bias: Floats
    logs: Floats
    written: Floats


class Sheet(NamedTuple):
    """Working space: rows of `Scoring`."""

    counts: LaneArray
    scores: LaneArray


class Scoring(NamedTuple):
    """A row for each data set.

    Attributes:
        counts: The counts of the written cells. Then for each criterion and split, those below and above.
        shares: Each criterion's position, if the model fitted perfectly.
        scores: Each candidate's. It is −∞ once the candidate is closed.
    """

    counts: Floats
    shares: Floats
    scores: Floats


@entry
def score_candidates(code: Code, table: StartTable, space: Sheet, scoring: Scoring) -> None:
    """Fill in the scores: each criterion takes its best node, as if it were a bias level of its own."""
    counts, scores = in_lanes(space)
    size, written = len(scoring.counts), table.written.shape[1]
    for first in range(0, size, LANES):
        for lane in range(LANES):
            load(counts, lane, scoring.counts, first + lane if first + lane < size else first)
        for candidate in range(len(scores)):
            total, column = lanes(0.0), written
            for cell in range(written):
                total += counts[cell] * table.written[candidate, cell]
            for row in code.sets:
                for _ in range(row.criteria):
                    peak = lanes(-math.inf)
                    for node in range(len(table.positions)):
                        logs, score = table.logs[candidate, node], lanes(0.0)
                        for split in range(row.splits):
                            at = np.uint64(2 * (row.first_split + split))
                            below, above = counts[column + 2 * split], counts[column + 2 * split + 1]
                            score += below * logs[at] + above * logs[at + np.uint64(1)]
                        peak = most(peak, score)
                    total, column = total + peak, column + 2 * row.splits
            scores[candidate] = total
        for lane in range(LANES if first + LANES < size else size - first):
            store(scores, lane, scoring.scores, first + lane)


@inner
def _close_near(coordinates: Floats, scores: Floats, x: Floats, radius: float) -> None:
    """Close the candidates near a point, which have been or would be led to the same maximum."""
    m = len(coordinates)
    for candidate in range(len(scores)):
        distance = 0.0
        for k in range(m):
            offset = coordinates[k, candidate] - x[len(x) - m + k]
            distance += offset * offset
        scores[candidate] = -math.inf if distance <= radius * radius else scores[candidate]


@inner
def _start_on(
    code: Code, table: StartTable, candidate: int, counts: Floats, shares: Floats, x: Floats, bias: Floats
) -> None:
    """Put `x` on a candidate's ROCs, at positions that suit the data.

    A lone criterion takes its best node. A rating scale's take the observed shares, which are in order.
    """
    for k in range(len(code.shared)):
        x[len(bias) + k] = table.coordinates[k, candidate]
    column, positions = table.written.shape[1], table.positions
    for at in range(len(code.sets)):
        row, biases = code.sets[at], table.bias[candidate, at]
        for j in range(row.first_criterion, row.first_criterion + row.criteria):
            best, peak = 0, -math.inf
            if row.criteria == 1:
                for node in range(len(positions)):
                    score = 0.0
                    for side in range(2 * row.splits):
                        score += (
                            counts[column + side] * table.logs[candidate, node, 2 * row.first_split + side]
                        )
                    if score > peak:
                        best, peak = node, score
                x[j], bias[j] = positions[best], biases[best]
            else:
                while best < len(positions) - 2 and positions[best + 1] < shares[j]:
                    best += 1
                between = (shares[j] - positions[best]) / (positions[best + 1] - positions[best])
                x[j], bias[j] = shares[j], biases[best] + between * (biases[best + 1] - biases[best])
            column += 2 * row.splits


@entry
def take_starts(
    code: Code,
    table: StartTable,
    scoring: Scoring,
    radius: float,
    visited: tuple[Ints, Floats],
    floor: Floats,
    rows: Ints,
    x: Floats,
    bias: Floats,
) -> None:
    """Close the candidates within `radius` of the `visited` points, each given with its data set.

    Then for each of `rows`, fill in a start on its best open candidate, and close those near that one. The
    row becomes `NONE` if no candidate reaches the data set's `floor`.
    """
    for index in range(len(visited[0])):
        _close_near(table.coordinates, scoring.scores[visited[0][index]], visited[1][index], radius)
    for index in range(len(rows)):
        row = rows[index]
        scores, best, peak = scoring.scores[row], variable(NONE), floor[row]
        for candidate in range(len(scores)):
            if scores[candidate] > peak:
                best, peak = candidate, scores[candidate]
        if best == NONE:
            rows[index] = NONE
        else:
            _start_on(code, table, best, scoring.counts[row], scoring.shares[row], x[index], bias[index])
            _close_near(table.coordinates, scores, x[index], radius)
