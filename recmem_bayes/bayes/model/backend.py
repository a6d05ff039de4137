"""PyTensor as an array library for the core's equations."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pytensor
import pytensor.tensor as pt
from pytensor.compile.ops import TypeCastingOp
from pytensor.gradient import disconnected_grad, grad_undefined
from pytensor.graph.basic import Apply
from pytensor.tensor import TensorVariable

from recmem_bayes.core.logspace import Backend

# Just short of where erfc underflows.
_FAR = 36.0
_graphs = threading.RLock()


def _phi(z: TensorVariable) -> TensorVariable:
    return 0.5 * pt.erfc(-z * math.sqrt(0.5))


def _log_phi(z: TensorVariable) -> TensorVariable:
    """log Phi(z): by erfc, and past its reach by the continued fraction φ(x) / (x + 1/(x + 2/x))."""
    x = pt.maximum(-z, _FAR)
    far = -0.5 * x**2 - pt.log(x + 1 / (x + 2 / x)) - 0.5 * math.log(2 * math.pi)
    return pt.where(z > -_FAR, pt.log(_phi(pt.maximum(z, -_FAR))), far)


def _array(value: TensorVariable | np.ndarray | float) -> TensorVariable:
    return value if isinstance(value, pt.TensorVariable) else pt.constant(value, dtype="float64")


TENSORS = Backend(pt, _array, _phi, _log_phi, disconnected_grad)


class _NoGradient(TypeCastingOp):
    """The identity, which refuses to be differentiated and says why."""

    def make_node(self, *inputs: TensorVariable) -> Apply:  # type: ignore[override]
        return Apply(self, list(inputs), [inputs[0].type()])

    def pullback(self, inputs: list, outputs: list, cotangents: list) -> list[TensorVariable]:
        reason = (
            "This prior falls to zero, or jumps, between some of its regions, and a sampler that follows "
            "gradients would stay in one of them. Use `rb.sample`, or `pm.sample` without naming a sampler."
        )
        return [grad_undefined(self, 0, inputs[0], reason)]

    if not hasattr(TypeCastingOp, "pullback"):
        L_op = pullback  # type: ignore[assignment]  # its name before PyTensor 3


without_gradient = _NoGradient()


@contextmanager
def without_c() -> Iterator[None]:
    """Build graphs on one thread at a time, and evaluate their constants and shapes in Python.

    PyTensor would otherwise start a C compiler, or Numba, for each of many functions that run once.
    Its cache of Numba code saves no time here, and cannot cope with damage.
    """
    with (
        _graphs,
        pytensor.config.change_flags(cxx="", mode="FAST_COMPILE", numba__cache=False, traceback__limit=0),
    ):
        yield
