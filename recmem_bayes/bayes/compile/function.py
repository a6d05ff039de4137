"""Parts of a PyMC model as functions of plain arrays: fast kernels, checked against PyTensor's own results.

A kernel rests on the inner workings of PyTensor and Numba. Where one cannot be built, or gives other
values than PyTensor does, PyTensor's own compiled function takes its place.
"""

import math
import threading
from collections.abc import Sequence
from itertools import accumulate
from typing import Protocol

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import Mode
from pytensor.graph.replace import clone_replace
from pytensor.tensor import TensorVariable

from recmem_bayes.base.arrays import Floats, stream
from recmem_bayes.base.notes import tell
from recmem_bayes.bayes.compile.kernel import Kernel
from recmem_bayes.bayes.model.backend import without_c

_CHECKED_POINTS, _CHECKED_SPREAD = 3, 0.3
# Both routes do the same arithmetic in another order, and a determinant magnifies the rounding.
_VALUE_TOLERANCE = 1e-7
_STEP, _SLOPE_TOLERANCE = 1e-6, 1e-3  # of the central difference that checks a gradient
_INTERPRETED = Mode(linker="py", optimizer="None")


class Function(Protocol):
    """A function of a point and its data, with `width` outputs."""

    width: int

    def __call__(self, points: Floats, data: np.ndarray) -> Floats:
        """A row of outputs for each row of `points`. The data are one row for all, or a row for each."""

    def on_blocks(self, points: Floats, data: Floats) -> Floats:
        """The same for arrays with the axes (block, element, lane)."""


class Compiler:
    """Turns parts of a PyMC model into functions, each when it is first needed.

    A function's point is the model's value variables side by side, and its data the `pm.Data` named here.
    """

    def __init__(self, built: pm.Model, data: Sequence[str]) -> None:
        shapes = built.eval_rv_shapes()
        self._point, values = _joined(built.value_vars, [shapes[value.name] for value in built.value_vars])
        shared = [built[name] for name in data]
        self._data, contents = _joined(shared, [variable.get_value().shape for variable in shared])
        self._inputs, self._functions = values | contents, dict[str, Function]()
        self._example = np.concatenate([variable.get_value().ravel() for variable in shared])

    def function(self, name: str, outputs: Sequence[TensorVariable], gradient: bool = False) -> Function:
        """The function kept under `name`. It gives `outputs`, then on request the first one's gradient."""
        if name not in self._functions:
            with without_c():
                if name not in self._functions:
                    own: list = clone_replace(list(outputs), list(self._inputs.items()), rebuild_strict=False)
                    near_zero = stream(0).normal(
                        0, _CHECKED_SPREAD, (_CHECKED_POINTS, *self._point.type.shape)
                    )
                    found = checked(self._point, self._data, own, gradient, near_zero, self._example)
                    self._functions[name] = found
        return self._functions[name]


def checked(
    point: TensorVariable,
    data: TensorVariable,
    outputs: Sequence[TensorVariable],
    gradient: bool,
    points: Floats,
    example: Floats,
    lanes: int = 1,
) -> Function:
    """A kernel, if it agrees with PyTensor at these `points` and `example` data; else PyTensor's function."""
    everything: list = [*outputs, pt.grad(outputs[0], point)] if gradient else list(outputs)
    expected = PublicFunction(point, data, outputs, example, _INTERPRETED)(points, example)
    try:
        kernel = Kernel(point, data, everything, lanes)
        found = kernel(points, example)
        if not np.allclose(found[:, : expected.shape[1]], expected, _VALUE_TOLERANCE, _VALUE_TOLERANCE, True):
            raise ArithmeticError("its values are not PyMC's")
        if gradient and not _gradient_agrees(kernel, points, example):
            raise ArithmeticError("its gradient does not match its values")
        return kernel
    except Exception as error:  # whatever a new version of these libraries may raise
        tell_of_slow_route(error)
        return PublicFunction(point, data, everything, example, "NUMBA")


def tell_of_slow_route(cause: Exception) -> None:
    """Say why a run will be slow."""
    reason = str(cause).partition("\n")[0] or type(cause).__name__
    tell(f"The fast form of this density cannot be used ({reason}), so PyMC's own, slower one runs instead.")


class PublicFunction:
    """The outputs as `pytensor.function` compiles them."""

    def __init__(
        self,
        point: TensorVariable,
        data: TensorVariable,
        outputs: Sequence[TensorVariable],
        example: Floats,
        mode: Mode | str,
    ) -> None:
        joined = pt.concatenate([pt.flatten(output).astype("float64") for output in outputs])
        self._function = pytensor.function([point, data], joined, mode=mode, on_unused_input="ignore")
        self._sizes, self._lock = (point.type.shape[0], data.type.shape[0]), threading.Lock()
        self.width = self(np.zeros(self._sizes[0]), example).shape[1]

    def __call__(self, points: Floats, data: np.ndarray) -> Floats:
        x = np.array(points, dtype=float).reshape(-1, self._sizes[0])
        y = np.array(data, dtype=float).reshape(-1, self._sizes[1])
        with self._lock, np.errstate(all="ignore"):  # a PyTensor function holds its inputs in itself
            return np.array([self._function(row, y[at % len(y)]) for at, row in enumerate(x)])

    def on_blocks(self, points: Floats, data: Floats) -> Floats:
        outputs = self(points.transpose(0, 2, 1), data.transpose(0, 2, 1))
        return outputs.reshape(len(points), -1, self.width).transpose(0, 2, 1)


def _gradient_agrees(kernel: Kernel, points: Floats, example: Floats) -> bool:
    """Whether the slope along a random direction is the gradient's at most points: one may be a corner."""
    directions = stream(1).standard_normal(points.shape)
    up, down = (kernel(points + step * directions, example)[:, 0] for step in (_STEP, -_STEP))
    slopes = (kernel(points, example)[:, -points.shape[1] :] * directions).sum(axis=1)
    with np.errstate(invalid="ignore"):
        agrees = np.isclose(slopes, (up - down) / (2 * _STEP), _SLOPE_TOLERANCE, _SLOPE_TOLERANCE)
    return bool((agrees | ~np.isfinite(up + down)).mean() > 0.5)


def _joined(
    variables: Sequence[TensorVariable], shapes: Sequence[Sequence[int]]
) -> tuple[TensorVariable, dict[TensorVariable, TensorVariable]]:
    """One vector, and the piece of it that stands for each variable."""
    sizes = [math.prod(map(int, shape)) for shape in shapes]
    vector = pt.tensor(shape=(sum(sizes),), dtype="float64")
    return vector, {
        variable: vector[end - size : end].reshape(tuple(map(int, shape)))
        for variable, shape, size, end in zip(variables, shapes, sizes, accumulate(sizes), strict=True)
    }
