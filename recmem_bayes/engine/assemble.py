"""Writing a likelihood as the tables that the kernels read."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sympy

from recmem_bayes.base.arrays import Floats
from recmem_bayes.core.integral import LEAST_PROBABILITY, Quadrature
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.engine.coordinates import BIAS, UnitCubeMap
from recmem_bayes.engine.kernels.state import (
    NONE,
    CellRow,
    Code,
    Instruction,
    ParameterRow,
    SetRow,
    SplitRow,
    Table,
)
from recmem_bayes.engine.tape import Tape

Rates = tuple[tuple[sympy.Expr, sympy.Expr], ...]  # above and below a criterion, for each split of a set


class _Section(NamedTuple):
    """Where a set's rates and slopes lie in the tape's body, and its splits, as yet without their cells."""

    start: int
    slopes: int
    stop: int
    splits: list[SplitRow]


def assemble(likelihood: Likelihood, maps: UnitCubeMap) -> tuple[Code, Floats]:
    """A likelihood's code, and the first value of each register."""
    writer, layout = _Writer(likelihood, maps), likelihood.layout
    bounding = {name for parameter in likelihood.shared for name in parameter.upper_neighbours}
    shared = [
        ParameterRow(
            low or parameter.name in bounding, high, writer.with_slopes(sympy.Symbol(parameter.name))
        )
        for parameter, (low, high) in zip(likelihood.shared, maps.endless, strict=True)
    ]
    cells = [
        CellRow(tree if real else NONE, NONE, NONE, NONE) for (tree, _), real in np.ndenumerate(layout.cells)
    ]
    for tree, equations in enumerate(likelihood.cells):
        for cell, equation in enumerate(equations, tree * layout.width):
            if equation != 0:
                cells[cell] = cells[cell]._replace(written=writer.with_slopes(equation))
    for split in likelihood.splits:
        if split.above.has(Quadrature):
            floor = writer.with_slopes(sympy.Float(LEAST_PROBABILITY))
            for cell in (split.tree * layout.width + category for category in split.categories):
                cells[cell] = cells[cell]._replace(written=floor)
    sets: list[SetRow] = []
    splits: list[SplitRow] = []
    followed: list[bool] = []
    for each in likelihood.criterion_sets:
        section = writer.section(tuple((split.above, split.below) for split in each.splits))
        first, count = len(followed), len(each.criteria)
        sets.append(
            SetRow(first, count, len(splits), len(each.splits), section.start, section.slopes, section.stop)
        )
        followed += [True] * (count - 1) + [False]
        edges = [NONE, *range(first, first + count), NONE]
        for split, row in zip(each.splits, section.splits, strict=True):
            own = [split.tree * layout.width + category for category in split.categories]
            splits.append(row._replace(cells=writer.listed(own)))
            for interval, cell in enumerate(own):
                cells[cell] = cells[cell]._replace(left=edges[interval], right=edges[interval + 1])
    tape = writer.tape
    opening = len(tape.opening)
    sets = [
        row._replace(start=row.start + opening, slopes=row.slopes + opening, stop=row.stop + opening)
        for row in sets
    ]
    code = Code(
        tape=_table(Instruction._fields, tape.opening + tape.body, np.uint32),
        opening=opening,
        sets=_table(SetRow._fields, sets),
        splits=_table(SplitRow._fields, splits),
        cells=_table(CellRow._fields, cells),
        shared=_table(ParameterRow._fields, shared),
        lists=np.array(writer.lists, dtype=np.int64),
        followed=np.array(followed + [False] * len(shared), dtype=bool),
    )
    return code, np.array(tape.constants)


class _Writer:
    """A tape, and the lists of registers and cells that the tables point into."""

    def __init__(self, likelihood: Likelihood, maps: UnitCubeMap) -> None:
        self.tape, self.inputs = Tape([*maps.inputs, BIAS], maps.definitions), maps.inputs
        self.lists: list[int] = []
        self._sections: dict[Rates, _Section] = {}
        self._bias = maps.bias_substitution

    def listed(self, numbers: Sequence[int]) -> int:
        """Add to the lists, and return where these numbers start."""
        self.lists += numbers
        return len(self.lists) - len(numbers)

    def with_slopes(self, expression: sympy.Expr) -> int:
        """List the registers of an expression and of its slopes in the shared coordinates."""
        handles = [self.tape.value(expression), *(self.tape.slope(expression, each) for each in self.inputs)]
        return self.listed([self.tape.register(handle) for handle in handles])

    def section(self, rates: Rates) -> _Section:
        """Write a set's rates, and then their slopes, unless an earlier set had the same."""
        if rates not in self._sections:
            tape, pairs = self.tape, [[rate.xreplace(self._bias) for rate in pair] for pair in rates]
            tape.begin_section()
            start = len(tape.body)
            values = [
                [
                    tape.register(handle)
                    for handle in (tape.value(above), tape.value(below), tape.slope(above, BIAS))
                ]
                for above, below in pairs
            ]
            middle, splits = len(tape.body), []
            for (above, below, along), pair in zip(values, pairs, strict=True):
                slopes = [tape.register(tape.slope(rate, each)) for each in self.inputs for rate in pair]
                splits.append(SplitRow(above, below, along, self.listed([*slopes, above, below]), NONE))
            self._sections[rates] = _Section(start, middle, len(tape.body), splits)
        return self._sections[rates]


@functools.cache
def _row_type(fields: tuple[str, ...], number: type) -> np.dtype:
    return np.dtype([(field, number) for field in fields], align=True)


def _table(fields: tuple[str, ...], rows: Sequence[tuple[int, ...]], number: type = np.int64) -> Table:
    return np.array([tuple(row) for row in rows], dtype=_row_type(fields, number))
