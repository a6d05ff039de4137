"""The table of ROCs from which searches start, and data sets as that table scores them."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from recmem_bayes.base.arrays import Bools, Floats, Ints, stream
from recmem_bayes.engine.kernels.lanes import LANES, LaneArray, lane_array
from recmem_bayes.engine.kernels.starts import Candidates, Scoring, StartTable, score_candidates
from recmem_bayes.engine.kernels.state import NONE
from recmem_bayes.engine.program import Program

NEAR_FACE = 1e-6
_NODES, _NODES_AT_CORNERS = 16, 64  # along each ROC
_CANDIDATES = {0: LANES, 1: 16, 2: 64, 3: 96}  # by the number of shared parameters; they fill the lanes
_MOST_CANDIDATES = 256
_CHOICE = 6  # random places for each one that is kept
_ALIKE = 0.005  # the distance, in roots of rates, within which two ROCs serve equally well
_LEAST_RATE, _LEAST_RATE_ON_FACES = 1e-8, 1e-200  # so that one stray response does not rule out a near ROC
_PADDING = 0.1  # added to each count, so that observed shares are in strict order


def is_dense(program: Program) -> bool:
    """Whether the candidates lie so close that their scores say which are worth a climb."""
    return len(program.code.shared) in _CANDIDATES and program.criteria > 0


@lru_cache(maxsize=256)
def start_table(program: Program, on_faces: bool) -> StartTable:
    """Candidates that cover the model's ROCs evenly, however its parameters are spelled.

    Those `on_faces` have a parameter at infinity. Such ROCs have corners, so they get more nodes.
    """
    shared = len(program.code.shared)
    count = _MOST_CANDIDATES if program.has_corners and shared else _CANDIDATES.get(shared, _MOST_CANDIDATES)
    angles = stream(0).random((_CHOICE * count, shared)) * np.pi / 2
    places = np.clip(np.sin(angles) ** 2, 0.002, 0.998)
    if shared not in _CANDIDATES:
        # No table covers many conditions' parameters, so half of it gives each parameter one value in all.
        stems = [parameter.term.stem for parameter in program.likelihood.shared]
        places[::2] = places[::2, [stems.index(stem) for stem in stems]]
    if on_faces:
        axis, face = np.resize(np.argwhere(program.endless), (len(places), 2)).T
        places[np.arange(len(places)), axis] = abs(face - NEAR_FACE)
    # In many dimensions, the points farthest apart are all corners, which make poor starts.
    places = _spread_out(program, places, count) if shared in _CANDIDATES and not on_faces else places[:count]
    positions, bias, cells = _tabulate(
        program, places, _NODES_AT_CORNERS if on_faces or program.has_corners else _NODES
    )
    logs = np.log(np.maximum(cells, _LEAST_RATE_ON_FACES if on_faces else _LEAST_RATE))
    ends = [cell for each in program.set_cells for cell in each[:, [0, -1]].flat]
    parts = places, logs[..., ends].reshape(count, -1), logs[:, 0, _undivided(program)]
    candidates = Candidates._make(map(_across_lanes, parts))
    return StartTable(candidates, positions, np.ascontiguousarray(bias.swapaxes(1, 2)))


def _across_lanes(table: Floats) -> LaneArray:
    """A table with a row for each candidate, as (group, column) with the candidates in the lanes."""
    groups, columns = len(table) // LANES, table.shape[1]
    array = lane_array(groups, columns)
    array[:] = table.reshape(groups, LANES, columns).swapaxes(1, 2)
    return array


class _Runs(NamedTuple):
    """Sums over runs of cells: of `weights` times the counts in `cells`, from each `start` to its `stop`."""

    cells: Ints
    weights: Floats
    start: Ints
    stop: Ints

    def sums(self, counts: Floats) -> Floats:
        """Each run's sum, for each row of counts."""
        running = np.zeros((len(counts), len(self.cells) + 1))
        np.cumsum(counts[:, self.cells] * self.weights, axis=1, out=running[:, 1:])
        return running.take(self.stop, axis=1) - running.take(self.start, axis=1)


def score(program: Program, table: StartTable, counts: Floats, trials: Floats) -> Scoring:
    """Score each candidate against rows of counts and of trials."""
    sides, positions = _runs(program)
    shares = np.zeros((len(counts), program.criteria))
    if program.in_scale.any():
        padded = (counts + _PADDING) / (
            trials[:, program.code.cells["tree"]] + _PADDING * program.likelihood.layout.width
        )
        below, total = np.split(positions.sums(padded), 2, axis=1)
        shares = below / total
    scoring = Scoring(
        written=counts.compress(_undivided(program), axis=1),
        sides=sides.sums(counts),
        shares=shares,
        nodes=np.searchsorted(table.positions[1:-1], shares),
        scores=lane_array(len(counts), len(table.bias) // LANES),
    )
    score_candidates(program.code, table, scoring)
    return scoring


@lru_cache(maxsize=256)
def _runs(program: Program) -> tuple[_Runs, _Runs]:
    """The runs behind `Scoring.sides`; and those below each criterion, then those of its whole set."""
    by_split: list[int] = []
    by_interval: list[int] = []
    sides = []
    below, whole = [], []
    for cells in program.set_cells:
        splits, intervals = cells.shape
        for cut in range(1, intervals):
            for first in len(by_split) + intervals * np.arange(splits):
                sides += [(first, first + cut), (first + cut, first + intervals)]
            below.append((len(by_interval), len(by_interval) + cut * splits))
            whole.append((len(by_interval), len(by_interval) + cells.size))
        by_split += cells.ravel().tolist()
        by_interval += cells.T.ravel().tolist()

    def runs(listed: list[int], ends: list[tuple[int, int]]) -> _Runs:
        cells = np.array(listed, dtype=np.int64)
        # A cell that several splits add to counts once.
        return _Runs(cells, 1 / np.bincount(cells)[cells], *np.array(ends, dtype=np.int64).reshape(-1, 2).T)

    return runs(by_split, sides), runs(by_interval, below + whole)


def _undivided(program: Program) -> Bools:
    cells = program.code.cells
    return (cells["tree"] != NONE) & (cells["left"] == NONE) & (cells["right"] == NONE)


def _tabulate(program: Program, places: Floats, nodes: int) -> tuple[Floats, Floats, Floats]:
    """Positions, then each set's bias and the cells with all criteria there, as (place, node, …)."""
    n, firsts = program.criteria, program.code.sets["first_criterion"]
    positions = np.sin((np.arange(nodes) + 0.5) * np.pi / (2 * nodes)) ** 2 if n else np.ones(1)
    x = np.empty((len(places), len(positions), program.size))
    x[..., :n], x[..., n:] = positions[:, None], places[:, None]
    # Without counts, all of a set's criteria are tied, so only its first needs placing.
    table = program.evaluate(x.reshape(-1, program.size), ties=True)
    return (
        positions,
        table.bias[:, firsts].reshape(*x.shape[:2], len(firsts)),
        table.probabilities.reshape(*x.shape[:2], -1),
    )


def _spread_out(program: Program, places: Floats, count: int) -> Floats:
    """Repeatedly take the place whose ROC is farthest from those taken.

    Of places with the same ROC, the most central is taken: the others lie where the likelihood is flat.
    """
    telling = np.unique([cell for each in program.set_cells for cell in each[:, [0, -1]].flat]).astype(int)
    cells = _tabulate(program, places, 4)[2]
    shapes = np.sqrt(np.dstack([cells[..., telling], cells[..., _undivided(program)]])).reshape(
        len(places), -1
    )
    squares, off_centre = (shapes**2).mean(axis=1), ((places - 0.5) ** 2).sum(axis=1)
    distances = squares + squares[:, None] - 2 * shapes @ shapes.T / shapes.shape[1]
    nearest, chosen = np.full(len(places), np.inf), [off_centre.argmin()]
    for _ in range(count):
        nearest = np.minimum(nearest, distances[chosen[-1]])
        chosen[-1] = np.where(distances[chosen[-1]] < _ALIKE**2, off_centre, np.inf).argmin()
        chosen.append(nearest.argmax())
    return places[chosen[:-1]]
