"""The arrays that kernels read and write. Below, n criteria and m shared parameters make P = n + m."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from recmem_bayes.base.arrays import Bools, Floats, Ints
from recmem_bayes.engine.kernels.jit import inner
from recmem_bayes.engine.kernels.lanes import LaneArray, Mask, lane_array, read, where, write

EDGE = 1e-10  # how close a coordinate comes to the ends of [0, 1]; equations may be undefined on them
FAR = 1e30  # the bias coordinate that stands for infinity
TINY = 1e-290  # the least probability, so that its inverse times a count is finite
NONE = -1  # in a table: there is no such tree, criterion or register

# Numba compiles a function anew for each constant that it is called with, unless that is made a variable.
variable = cast(Callable[[int], int], np.int64)
Table: TypeAlias = NDArray[np.void]  # an array whose rows have the fields of one of the classes below


class Instruction(NamedTuple):
    """An operation of `machine`, and the registers of its operands and its result."""

    operation: int
    first: int
    second: int
    result: int


class SetRow(NamedTuple):
    """A criterion set: its criteria, its splits, and its section of the tape.

    The section computes the splits' rates from `start`, and then their slopes in the shared coordinates
    from `slopes`. Sets with the same equations share one.
    """

    first_criterion: int
    criteria: int
    first_split: int
    splits: int
    start: int
    slopes: int
    stop: int


class SplitRow(NamedTuple):
    """A mass of probability that a set's criteria divide among cells.

    Attributes:
        above: The register of the rate above a criterion; `below` is that of the rest of the mass.
        along: The register of the first one's slope in the bias.
        slopes: Where in `Code.lists` the registers of their slopes start: a pair per coordinate,
            and then `above` and `below` again.
        cells: Where in `Code.lists` its cells start, from the lenient end.
    """

    above: int
    below: int
    along: int
    slopes: int
    cells: int


class CellRow(NamedTuple):
    """A cell. Any of these may be `NONE`; padding has no tree.

    Attributes:
        left: The criterion below it; `right` is the one above.
        written: Where in `Code.lists` the registers start of its own equation and of that one's m slopes.
    """

    tree: int
    left: int
    right: int
    written: int


class ParameterRow(NamedTuple):
    """A shared parameter.

    Attributes:
        flat_low: Whether some coordinate loses its effect at the low end, as at infinity; so for `flat_high`.
        value: Where in `Code.lists` the registers of its value and of its m slopes start.
    """

    flat_low: int
    flat_high: int
    value: int


class Code(NamedTuple):
    """A likelihood as instructions. Registers 0 to m − 1 hold the coordinates, and register m the bias.

    Attributes:
        opening: How many instructions come first because they do not involve the bias.
        followed: For each coordinate, whether it is a criterion with a stricter one in its set.
    """

    tape: Table
    opening: int
    sets: Table
    splits: Table
    cells: Table
    shared: Table
    lists: Ints
    followed: Bools


class Chart(NamedTuple):
    """Which coordinates a point is given in: see `geometry`."""

    sqrt_warp: float = 0.0
    by_bias: bool = False


class Point(NamedTuple):
    """A point, its data, and what is known there.

    Attributes:
        bias: Each criterion's bias coordinate, which runs over the real line from lenient to strict.
        bias_slopes: (n, m + 1). Its slopes in the shared coordinates, and last in its own position.
        slack: How far each criterion may miss its position.
        tied: 1 for a criterion that equals the one before it, across a rating that nobody used.
        rates: The mean rate above each criterion.
        split_weights: Each split's weight in the positions.
        cell_slopes: (cell, m + 2). Slopes in the shared coordinates, then in the left and right criteria.
        lenient: (split, 2m + 2). The rates above and below at the lenient end, in pairs like their slopes,
            which come first. `strict` is for the other end, and `last` for the last criterion placed.
        hessian: A lower triangle: the information, or what stands in for it.
        ridge: A diagonal to add to a matrix that is factored.
        totals: Room for three sums.
    """

    registers: LaneArray
    x: LaneArray
    counts: LaneArray
    trials: LaneArray
    bias: LaneArray
    bias_slopes: LaneArray
    slack: LaneArray
    tied: LaneArray
    rates: LaneArray
    split_weights: LaneArray
    probabilities: LaneArray
    cell_slopes: LaneArray
    lenient: LaneArray
    strict: LaneArray
    last: LaneArray
    gradient: LaneArray
    hessian: LaneArray
    ridge: LaneArray
    factors: LaneArray
    totals: LaneArray


def new_point(code: Code, constants: Floats) -> Point:
    """Arrays for one thread. `constants` has each register's first value."""
    size, m, cells, splits = len(code.followed), len(code.shared), len(code.cells), len(code.splits)
    point = Point(
        registers=lane_array(len(constants)),
        trials=lane_array(code.cells["tree"].max() + 1),
        bias_slopes=lane_array(size - m, m + 1),
        split_weights=lane_array(splits),
        totals=lane_array(3),
        cell_slopes=lane_array(cells, m + 2),
        **{name: lane_array(size) for name in ("x", "gradient", "ridge")},
        **{name: lane_array(cells) for name in ("counts", "probabilities")},
        **{name: lane_array(size - m) for name in ("bias", "slack", "tied", "rates")},
        **{name: lane_array(splits, 2 * m + 2) for name in ("lenient", "strict", "last")},
        **{name: lane_array(size, size) for name in ("hessian", "factors")},
    )
    point.registers[:] = constants[:, None, None]
    return point


@inner
def load(array: LaneArray, lane: int, table: Floats, row: int) -> None:
    """Copy a row of a table into one lane of an array."""
    for index in range(table.shape[1]):
        write(array, index, lane, table[np.uint64(row), np.uint64(index)])


@inner
def store(array: LaneArray, lane: int, table: Floats, row: int) -> None:
    """Copy one lane of an array into a row of a table. A table without columns is not wanted."""
    for index in range(table.shape[1]):
        table[np.uint64(row), np.uint64(index)] = read(array, index, lane)


@inner
def copy_where(mask: Mask, source: LaneArray, target: LaneArray) -> None:
    """Copy some lanes of an array."""
    for index in range(len(source)):
        target[index] = where(mask, source[index], target[index])
