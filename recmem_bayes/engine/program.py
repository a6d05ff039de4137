"""A likelihood made ready for the kernels."""

import threading
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from recmem_bayes.base.arrays import Bools, Floats, Ints, stream
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.numeric import evaluate
from recmem_bayes.engine.assemble import assemble
from recmem_bayes.engine.coordinates import BIAS, UnitCubeMap, unit_cube_map
from recmem_bayes.engine.kernels import machine
from recmem_bayes.engine.kernels.evaluation import (
    LOG_JACOBIAN,
    LOG_VOLUME,
    LOGLIK,
    TOTALS,
    Request,
    Tables,
    evaluate_points,
)
from recmem_bayes.engine.kernels.state import Chart, Code, Point, new_point

_SLACK = 1e-6  # how far a criterion may miss the position that was asked for
_FUNCTION_COST, _NEWTON_STEPS = (
    10,
    4,
)  # the cost of Phi or exp in multiplications, and the steps to a position
_CREASES = machine.ABS, machine.MIN, machine.MAX


class Evaluation(NamedTuple):
    """Points, and what holds at each.

    Attributes:
        rates: The mean rate above each criterion.
        log_volume: Half the log determinant of `information`, which is a lower triangle.
        log_jacobian: The log of the product of the positions' slopes in their biases.
    """

    x: Floats
    bias: Floats
    rates: Floats
    probabilities: Floats
    log_volume: Floats
    loglik: Floats
    log_jacobian: Floats
    information: Floats


class Metric(NamedTuple):
    """The coordinates in which a sampler works, and the volume that it follows: see `kernels.geometry`.

    Attributes:
        trials: Trees weigh in a position by the root of these.
        information_ridge: What to add to the diagonal of the Fisher information.
    """

    sqrt_warp: float
    trials: Floats
    information_ridge: float = 0.0


@dataclass(frozen=True, eq=False)
class Program:
    """The instructions of a likelihood, and the coordinates that they take."""

    likelihood: Likelihood
    coordinates: UnitCubeMap
    code: Code
    constants: Floats

    def __eq__(self, other: object) -> bool:
        """Programs with the same mathematics share what is cached, in this process or another."""
        return isinstance(other, Program) and self.likelihood.key == other.likelihood.key

    def __hash__(self) -> int:
        return hash(self.likelihood.key)

    @cached_property
    def size(self) -> int:
        """The number of free parameters."""
        return len(self.code.followed)

    @cached_property
    def criteria(self) -> int:
        """How many of a point's coordinates are positions of criteria."""
        return self.size - len(self.code.shared)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The free parameter behind each coordinate."""
        return (*self.likelihood.criteria, *(parameter.name for parameter in self.likelihood.shared))

    @cached_property
    def infinite_faces(self) -> Bools:
        """For each shared coordinate, whether its faces 0 and 1 are at infinity."""
        return np.isinf(np.array([(each.low, each.high) for each in self.likelihood.shared]).reshape(-1, 2))

    @cached_property
    def endless(self) -> Bools:
        """For each shared coordinate, whether its faces 0 and 1 lie at infinity or on the way there."""
        return np.array(self.coordinates.endless, dtype=bool).reshape(-1, 2)

    @cached_property
    def spreads(self) -> Bools:
        """For each coordinate, whether it is a spread that can reach 0, and one that can reach infinity."""
        unbounded = self.endless & np.array(self.coordinates.divides, dtype=bool)[:, None]
        return np.vstack([np.zeros((self.criteria, 2), dtype=bool), unbounded])

    @cached_property
    def has_corners(self) -> bool:
        """Whether the equations make an ROC turn a corner."""
        return bool(np.isin(self.code.tape["operation"][self.code.opening :], _CREASES).any())

    @cached_property
    def in_scale(self) -> Bools:
        """For each criterion, whether its set has others."""
        return np.repeat(self.code.sets["criteria"] > 1, self.code.sets["criteria"])

    @cached_property
    def middle(self) -> Floats:
        """The point in the middle of the cube, with each set's criteria evenly spread."""
        positions = [np.arange(1, count + 1) / (count + 1) for count in self.code.sets["criteria"]]
        return np.concatenate([*positions, np.full(self.size - self.criteria, 0.5)])

    @cached_property
    def work(self) -> int:
        """Roughly the nanoseconds that it takes to evaluate a point. It bounds work without a clock."""
        code, shared = self.code, len(self.code.shared)
        costs = np.append(0, np.where(code.tape["operation"] <= machine.DIV, 1, _FUNCTION_COST).cumsum())
        rates, slopes = (
            costs[code.sets[stop]] - costs[code.sets[start]]
            for start, stop in (("start", "slopes"), ("slopes", "stop"))
        )
        each_criterion = _NEWTON_STEPS * rates + slopes + 3 * code.sets["splits"] * (shared + 10)
        of_matrices = len(code.cells) * (10 + 2 * shared) + self.size**2 * (1 + shared / 20)
        return int(costs[code.opening] + code.sets["criteria"] @ each_criterion + of_matrices)

    @cached_property
    def split_trees(self) -> Ints:
        """The tree of each split."""
        return self.code.cells["tree"][self.code.lists[self.code.splits["cells"]]]

    @cached_property
    def _registers(self) -> bytes:
        return self.constants.tobytes()

    def stream(self, seed: int, *path: int) -> np.random.Generator:
        """A random stream of this likelihood's own, so that two models' errors are independent."""
        return stream(seed, int(self.likelihood.key[:8], 16), *path)

    def point(self, metric: Metric | None = None) -> Point:
        """This thread's working space, ready for positions in a `metric`."""
        point = _point(self, self._registers, threading.get_ident())
        if metric is None:
            point.split_weights[:] = 1.0
        else:  # a tree without trials still needs a weight, in case it is alone in its set
            weights = np.sqrt(metric.trials + 1e-6 * metric.trials.max())
            point.split_weights[:] = weights[self.split_trees, None, None]
        return point

    def evaluate(
        self,
        x: Floats,
        trials: ArrayLike | None = None,
        *,
        bias: Floats | None = None,
        metric: Metric | None = None,
        counts: ArrayLike | None = None,
        ties: bool = False,
        matrices: bool = False,
        cells: bool = True,
        slack: float = _SLACK,
    ) -> Evaluation:
        """Evaluate rows of `x`. A NaN position keeps its `bias`; for the others, that is a guess.

        Args:
            trials: For the information and the log-likelihood. Its rows repeat, as do those of `counts`.
            ties: Let the criteria on both sides of a rating without counts be one.
            matrices: Return the information itself.
            cells: Return the probabilities and rates.
        """
        count, shape = len(x), self.likelihood.layout.cells.shape
        tables = Tables(
            x=np.array(x, dtype=float, order="C"),
            bias=np.zeros((count, self.criteria)) if bias is None else np.array(bias, dtype=float, order="C"),
            rates=np.empty((count, self.criteria * cells)),
            probabilities=np.empty((count, len(self.code.cells) * cells)),
            totals=np.empty((count, 0 if trials is None else TOTALS)),
            information=np.empty((count, self.size**2 * matrices)),
        )
        chart, ridge = (Chart(metric.sqrt_warp), metric.information_ridge) if metric else (Chart(), 0.0)
        rows = as_rows(counts, len(self.code.cells)), as_rows(trials, shape[0])
        evaluate_points(
            self.code,
            self.point(metric),
            *rows,
            Request(chart, slack, np.full(self.size, ridge), ties),
            tables,
        )
        totals = tables.totals.T if trials is not None else np.empty((TOTALS, 0))
        return Evaluation(
            tables.x,
            tables.bias,
            tables.rates,
            tables.probabilities.reshape(count * cells, *shape),
            totals[LOG_VOLUME],
            totals[LOGLIK],
            totals[LOG_JACOBIAN],
            np.tril(tables.information.reshape(-1, self.size, self.size)) if matrices else tables.information,
        )

    def at(
        self, x: Floats, bias: Floats, trials: ArrayLike | None = None, counts: ArrayLike | None = None
    ) -> Evaluation:
        """Evaluate points whose criteria's bias coordinates are known."""
        return self.evaluate(self.by_bias(x), trials, bias=bias, counts=counts)

    def conditional_volume(self, x: Floats, bias: Floats, metric: Metric, given: Bools) -> Floats:
        """The log volume of the shared coordinates that are not `given`, with the biases held."""
        nothing = np.empty((len(x), 0))
        tables = Tables(self.by_bias(x), bias.copy(), nothing, nothing, np.empty((len(x), TOTALS)), nothing)
        request = Request(
            Chart(metric.sqrt_warp, by_bias=True),
            _SLACK,
            np.where(given, np.inf, metric.information_ridge),
            False,
        )
        rows = as_rows(None, 0), as_rows(metric.trials, len(metric.trials))
        evaluate_points(self.code, self.point(metric), *rows, request, tables)
        return tables.totals[:, LOG_VOLUME]

    def by_bias(self, x: Floats) -> Floats:
        """Points without their positions, so that their criteria stay where their bias coordinates say."""
        known = np.array(x, dtype=float)
        known[:, : self.criteria] = np.nan
        return known

    def values(self, x: Floats, bias: Floats) -> dict[str, Floats]:
        """Each free parameter's values at these points."""
        criteria = evaluate(self.coordinates.bias, {BIAS.name: bias}).T
        shared = self.coordinates.values(x[:, self.criteria :])
        return shared | dict(zip(self.likelihood.criteria, criteria, strict=True))

    def mean_rates(self, probabilities: Floats) -> Floats:
        """For each criterion, the rate above it, averaged over the trees that it divides."""
        flat, columns = probabilities.reshape(len(probabilities), -1), [np.empty((len(probabilities), 0))]
        for cells in self.set_cells:
            above = flat[:, cells[:, :0:-1]].mean(axis=1).cumsum(axis=1)
            columns.append(above[:, ::-1])
        return np.hstack(columns)

    @cached_property
    def set_cells(self) -> list[Ints]:
        """For each criterion set, its cells with the axes (split, interval)."""
        code = self.code
        return [
            code.lists[code.splits["cells"][first : first + splits, None] + np.arange(criteria + 1)]
            for criteria, first, splits in code.sets[["criteria", "first_split", "splits"]].tolist()
        ]


@lru_cache(maxsize=256)
def program(likelihood: Likelihood) -> Program:
    """Compile a likelihood."""
    maps = unit_cube_map(likelihood)
    return Program(likelihood, maps, *assemble(likelihood, maps))


def as_rows(values: ArrayLike | None, columns: int) -> Floats:
    """A table of this many columns, as the kernels take it, or one empty row for nothing."""
    if values is None:
        return np.empty((1, 0))
    return np.require(values, float, ["C", "W"]).reshape(-1, columns)


@lru_cache(maxsize=256)
def _point(compiled: Program, registers: bytes, thread: int) -> Point:
    """Equal programs share one only if their `registers` start out equal, as their order follows names."""
    return new_point(compiled.code, compiled.constants)
