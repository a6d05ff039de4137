"""Scoring a table of ROCs against data sets, and starting from the best ones that are still open.

Here the lanes hold candidates, and not data sets. A `group` is as many candidates as there are lanes.
"""

import math
from typing import NamedTuple

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.engine.kernels.jit import entry, inner
from recmem_bayes.engine.kernels.lanes import LANES, LaneArray, Lanes, in_lanes, lanes, of_lane, where
from recmem_bayes.engine.kernels.references import by_address
from recmem_bayes.engine.kernels.state import NONE, Code, SetRow, variable

_NODES_PER_STEP = 16  # a rating scale's criterion tries one further node on each side for so many in all


class Candidates(NamedTuple):
    """Values of the shared coordinates, and what their ROCs predict.

    Attributes:
        coordinates: (group, m).
        logs: (group, node · 2 · split). The log chances of a response below and above each node.
        written: (group, cell). The log probabilities of the cells that no criterion divides.
    """

    coordinates: LaneArray
    logs: LaneArray
    written: LaneArray


class StartTable(NamedTuple):
    """Candidate starts, each with nodes along its ROCs.

    Attributes:
        positions: The nodes' positions.
        bias: (candidate, criterion set, node).
    """

    candidates: Candidates
    positions: Floats
    bias: Floats


class Scoring(NamedTuple):
    """A row for each data set.

    Attributes:
        written: The counts of the cells that no criterion divides.
        sides: For each criterion and split, the counts below and above.
        shares: Each criterion's position, if the model fitted perfectly; `nodes` has the node before it.
        scores: (data set, group). A candidate's score is −∞ once it is closed.
    """

    written: Floats
    sides: Floats
    shares: Floats
    nodes: Ints
    scores: LaneArray


@inner
def _best_node(
    logs: LaneArray, group: int, per_node: int, row: SetRow, sides: Floats, column: int, first: int, stop: int
) -> tuple[Lanes, Lanes]:
    """The node from `first` to `stop` that best suits one criterion's counts, and its score."""
    best, peak = lanes(first), lanes(-math.inf)
    for node in range(first, stop):
        at, below, above = node * per_node + 2 * row.first_split, lanes(0.0), lanes(0.0)
        for side in range(0, 2 * row.splits, 2):
            below += sides[column + side] * logs[group, at + side]
            above += sides[column + side + 1] * logs[group, at + side + 1]
        score = below + above
        best, peak = where(score > peak, node, best), where(score > peak, score, peak)
    return best, peak


@entry
def score_candidates(code: Code, table: StartTable, scoring: Scoring) -> None:
    """Fill in the scores: each criterion takes its best node, as if it were a bias level of its own."""
    candidates, scores, nodes = in_lanes(table.candidates), in_lanes(scoring.scores), len(table.positions)
    reach, per_node = nodes // _NODES_PER_STEP, 2 * len(code.splits)
    for group in range(len(table.bias) // LANES):
        for person in range(len(scoring.sides)):
            total, column, sides = lanes(0.0), variable(0), scoring.sides[person]
            for cell in range(scoring.written.shape[1]):
                total += scoring.written[person, cell] * candidates.written[group, cell]
            for row in code.sets:
                for j in range(row.first_criterion, row.first_criterion + row.criteria):
                    first, stop = scoring.nodes[person, j] - reach, scoring.nodes[person, j] + reach + 2
                    first = first if row.criteria > 1 and first > 0 else 0
                    stop = stop if row.criteria > 1 and stop < nodes else nodes
                    total += _best_node(candidates.logs, group, per_node, row, sides, column, first, stop)[1]
                    column += 2 * row.splits
            scores[person, group] = total


@inner
def _close_near(
    code: Code, table: StartTable, scores: LaneArray, person: int, x: Floats, radius: float
) -> None:
    """Close the candidates near a point, which have been or would be led to the same maximum."""
    coordinates, m = in_lanes(table.candidates.coordinates), len(code.shared)
    for group in range(len(table.bias) // LANES):
        distance = lanes(0.0)
        for k in range(m):
            offset = coordinates[group, k] - x[len(x) - m + k]
            distance += offset * offset
        scores[person, group] = where(distance <= radius * radius, -math.inf, scores[person, group])


@inner
def _best_open(scores: LaneArray, person: int, groups: int, floor: float) -> int:
    """A data set's best candidate, or `NONE` if none scores above `floor`."""
    best_groups, peaks = lanes(0.0), lanes(floor)
    for group in range(groups):
        better = scores[person, group] > peaks
        best_groups, peaks = where(better, group, best_groups), where(better, scores[person, group], peaks)
    best, peak = variable(NONE), floor
    for lane in range(LANES):
        if of_lane(peaks, lane) > peak:
            best, peak = int(of_lane(best_groups, lane)) * LANES + lane, of_lane(peaks, lane)
    return best


@inner
def _start_on(
    code: Code, table: StartTable, candidate: int, scoring: Scoring, person: int, x: Floats, bias: Floats
) -> None:
    """Put `x` on a candidate's ROCs, at positions that suit the data.

    A lone criterion takes its best node. A rating scale's take the observed shares, which are in order.
    """
    candidates, positions = in_lanes(table.candidates), table.positions
    group, lane, column, sides = candidate // LANES, candidate % LANES, variable(0), scoring.sides[person]
    for k in range(len(code.shared)):
        x[len(bias) + k] = of_lane(candidates.coordinates[group, k], lane)
    for at in range(len(code.sets)):
        row, biases = code.sets[at], table.bias[candidate, at]
        for j in range(row.first_criterion, row.first_criterion + row.criteria):
            if row.criteria == 1:
                best, _ = _best_node(
                    candidates.logs,
                    group,
                    2 * len(code.splits),
                    row,
                    sides,
                    column,
                    variable(0),
                    len(positions),
                )
                node = int(of_lane(best, lane))
                x[j], bias[j] = positions[node], biases[node]
            else:
                node, x[j] = scoring.nodes[person, j], scoring.shares[person, j]
                between = (x[j] - positions[node]) / (positions[node + 1] - positions[node])
                bias[j] = biases[node] + between * (biases[node + 1] - biases[node])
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
    code, table, scoring = by_address(code), by_address(table), by_address(scoring)
    scores = in_lanes(scoring.scores)
    for index in range(len(visited[0])):
        _close_near(code, table, scores, visited[0][index], visited[1][index], radius)
    for index in range(len(rows)):
        person = rows[index]
        best = _best_open(scores, person, len(table.bias) // LANES, floor[person])
        if best == NONE:
            rows[index] = NONE
        else:
            _start_on(code, table, best, scoring, person, x[index], bias[index])
            _close_near(code, table, scores, person, x[index], radius)
