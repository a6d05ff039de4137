"""The table of ROCs from which searches start, and data sets as that table scores them."""

from functools import lru_cache

import numpy as np

from recmem_bayes.base.arrays import Floats, stream
from recmem_bayes.engine.kernels.lanes import lane_array
from recmem_bayes.engine.kernels.starts import Scoring, Sheet, StartTable, score_candidates
from recmem_bayes.engine.kernels.state import NONE
from recmem_bayes.engine.program import Program

NEAR_FACE = 1e-6
_NODES, _NODES_AT_CORNERS = 16, 64  # along each ROC
_CANDIDATES = {0: 1, 1: 16, 2: 64, 3: 96}  # by the number of shared parameters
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
    parts = places.T, positions, bias.swapaxes(1, 2), logs[..., ends], logs[:, 0, _undivided(program)]
    return StartTable._make(np.ascontiguousarray(part) for part in parts)


def score(program: Program, table: StartTable, counts: Floats, trials: Floats) -> Scoring:
    """Score each candidate against rows of counts and of trials."""
    size = len(counts)
    columns, shares = [counts[:, _undivided(program)]], [np.empty((size, 0))]
    for cells, first in zip(program.set_cells, program.code.sets["first_split"], strict=True):
        # A cell that several splits add to counts once.
        running = (counts[:, cells] / np.bincount(cells.ravel())[cells]).cumsum(axis=2)
        below, total = running[..., :-1], running[..., -1:]
        columns.append(np.stack([below, total - below], axis=3).swapaxes(1, 2).reshape(size, -1))
        padding = _PADDING * np.arange(1, cells.shape[1] + 1)
        of_tree = trials[:, program.split_trees[first : first + len(cells)], None] + padding[-1]
        mean = ((running + padding) / of_tree).sum(axis=1)
        shares.append(mean[:, :-1] / mean[:, -1:])
    candidates = table.coordinates.shape[1]
    scoring = Scoring(
        *(np.ascontiguousarray(np.hstack(each)) for each in (columns, shares)), np.empty((size, candidates))
    )
    score_candidates(
        program.code, table, Sheet(lane_array(scoring.counts.shape[1]), lane_array(candidates)), scoring
    )
    return scoring


def _undivided(program: Program) -> np.ndarray:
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
