"""Handing a density to nutpie: as machine code where that can be built, and else as a Python function."""

from collections.abc import Callable
from functools import lru_cache

import numba
import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt
from nutpie.compiled_pyfunc import from_pyfunc
from nutpie.sample import CompiledModel
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.bayes.compile.function import Function, tell_of_slow_route
from recmem_bayes.bayes.compile.kernel import Kernel, call_kernel
from recmem_bayes.bayes.model.backend import without_c

LogDensity = Callable[[Floats], tuple[float, Floats]]


def summed_over_rows(function: Function, data: np.ndarray, common: int = 0) -> CompiledModel:
    """The density that sums a function, which gives a value and its gradient, over the rows of `data`.

    Its vector holds the `common` coordinates that all rows share, then each row's own.
    """
    rows = np.array(data, dtype=float).reshape(len(data), -1)
    size = common + len(rows) * (function.width - 1 - common)
    if isinstance(function, Kernel):
        with without_c():
            if (compiled := _compiled(size)) is not None:
                return compiled.with_data(call=[function.address, common], data=rows)

    def log_density(x: Floats) -> tuple[float, Floats]:
        return sum_with_gradient(function(row_points(x[:common], x[common:], len(rows)), rows), common)

    return from_python(log_density, size)


def row_points(common: Floats, own: Floats, rows: int) -> Floats:
    """A point for each row: the common coordinates, then its share of the others."""
    return np.hstack([np.broadcast_to(common, (rows, len(common))), own.reshape(rows, -1)])


def sum_with_gradient(outputs: Floats, common: int) -> tuple[float, Floats]:
    """The sum of rows that each hold a value and its gradient by their `row_points`."""
    totals = outputs[:, : 1 + common].sum(axis=0)
    return float(totals[0]), np.concatenate([totals[1:], outputs[:, 1 + common :].ravel()])


def from_python(log_density: LogDensity, size: int, jitter: float = 1.0) -> CompiledModel:
    """A density that nutpie calls through Python. Chains start within `jitter` of zero."""
    return from_pyfunc(
        size,
        make_logp_fn=lambda: log_density,
        make_expand_fn=lambda *seeds_and_chain: lambda x: {"x": np.array(x)},
        expanded_dtypes=[np.dtype(float)],
        expanded_shapes=[(size,)],
        expanded_names=["x"],
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-jitter, jitter, size),
    )


@lru_cache(maxsize=64)
def _compiled(size: int) -> CompiledModel | None:
    """A model that runs whichever kernel its data name, compiled once for each number of coordinates."""
    try:
        from pytensor.link.numba.dispatch import numba_funcify

        numba_funcify.register(_SumOfRows)(lambda op, **_: _sum_of_rows)
        with pm.Model(model=None) as model:
            call = pytensor.shared(np.zeros(2, dtype=np.int64), name="call")
            data = pytensor.shared(np.zeros((1, 1)), name="data")
            pm.Potential(
                "density", _SumOfRows().make_node(call, pm.Flat("x", shape=(size,)), data).outputs[0]
            )
        return nutpie.compile_pymc_model(model, var_names=[])
    except Exception as error:  # whatever a new version of these libraries may raise
        tell_of_slow_route(error)
        return None


class _SumOfRows(Op):
    """`_sum_of_rows` as a differentiable operation."""

    __props__ = ()

    def make_node(self, *inputs: pt.TensorVariable) -> Apply:  # type: ignore[override]
        return Apply(self, list(inputs), [pt.dscalar(), inputs[1].type()])

    def perform(self, node: Apply, inputs: list[np.ndarray], output_storage: list[list]) -> None:  # type: ignore[override]
        output_storage[0][0], output_storage[1][0] = _sum_of_rows(*inputs)

    def pullback(self, inputs: list, outputs: list, cotangents: list) -> list[pt.TensorVariable]:
        return [inputs[0].zeros_like(dtype="float64"), cotangents[0] * outputs[1], inputs[2].zeros_like()]

    if not hasattr(Op, "pullback"):
        L_op = pullback  # type: ignore[assignment]  # its name before PyTensor 3


@numba.njit(nogil=True)
def _sum_of_rows(call: Ints, x: Floats, data: Floats) -> tuple[Floats, Floats]:
    """`call` holds the kernel's address and the number of common coordinates."""
    address, common = call[0], call[1]
    own = (len(x) - common) // len(data)
    point, outputs = np.empty(common + own), np.empty(1 + common + own)
    total, gradient = np.zeros(()), np.zeros(len(x))
    for row in range(len(data)):
        for at in range(common + own):
            point[at] = x[at if at < common else at + row * own]
        call_kernel(address, point, data[row], outputs)
        total[()] += outputs[0]
        for at in range(common + own):
            gradient[at if at < common else at + row * own] += outputs[1 + at]
    return total, gradient
