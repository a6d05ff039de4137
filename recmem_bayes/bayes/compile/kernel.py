"""A small PyTensor graph as machine code, to call from NumPy or from Numba."""

import math
from collections.abc import Callable, Sequence

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from pytensor.tensor import TensorVariable

from recmem_bayes.base.arrays import Floats
from recmem_bayes.bayes.compile.instructions import SIGNATURE, translate
from recmem_bayes.bayes.compile.unroll import unroll


class Kernel:
    """A compiled function of a point and its data, given as PyTensor variables of fixed shape.

    Attributes:
        lanes: The points that one call works on, with the processor's vector instructions. Its arrays
            then have the axes (element, lane).
    """

    def __init__(
        self, point: TensorVariable, data: TensorVariable, outputs: Sequence[TensorVariable], lanes: int = 1
    ) -> None:
        steps, results = unroll([point, data], outputs)
        module = translate(steps, results, lanes)
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        target = llvm.Target.from_default_triple()
        if lanes > 1:
            features = llvm.get_host_cpu_features().flatten()
            machine = target.create_target_machine(llvm.get_host_cpu_name(), features, opt=2, jit=True)
        else:  # The steps have no repeats, and most of the time goes to exp and log: optimising gains little.
            machine = target.create_target_machine(opt=0, jit=True)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(str(module)), machine)
        self._engine.finalize_object()
        self._sizes = [math.prod(variable.type.shape) for variable in (point, data)]
        self.address = self._engine.get_function_address("kernel")
        self.width, self.lanes = len(results), lanes

    def __call__(self, points: Floats, data: np.ndarray) -> Floats:
        """A row of outputs for each row of `points`. The data are one row for all, or a row for each."""
        x = np.array(points, dtype=float, order="C").reshape(-1, self._sizes[0])
        y = np.array(data, dtype=float, order="C").reshape(-1, self._sizes[1])
        if self.lanes == 1:
            return _call_rows(self.address, x, y, self.width)
        outputs = self.on_blocks(
            in_blocks(x, self.lanes), in_blocks(y[np.arange(len(x)) % len(y)], self.lanes)
        )
        return outputs.transpose(0, 2, 1).reshape(-1, self.width)[: len(x)]

    def on_blocks(self, points: Floats, data: Floats) -> Floats:
        """The outputs, for arrays with the axes (block, element, lane)."""
        x, y = (np.ascontiguousarray(array).reshape(len(array), -1) for array in (points, data))
        return _call_rows(self.address, x, y, self.width * self.lanes).reshape(-1, self.width, self.lanes)


def in_blocks(rows: np.ndarray, lanes: int) -> np.ndarray:
    """`rows` with the axes (block, element, lane). The last row is repeated to fill the last block."""
    padded = np.pad(rows, [(0, -len(rows) % lanes), (0, 0)], mode="edge")
    return np.ascontiguousarray(padded.reshape(-1, lanes, rows.shape[1]).transpose(0, 2, 1))


def _typed_call(
    _: object,
    address: numba.types.Type,
    point: numba.types.Type,
    data: numba.types.Type,
    out: numba.types.Type,
) -> tuple[object, Callable[..., ir.Value]]:
    """Call the kernel at `address` on three contiguous arrays."""

    def write(context, builder: ir.IRBuilder, signature, arguments: Sequence[ir.Value]) -> ir.Value:  # type: ignore[no-untyped-def]
        arrays = zip(signature.args[1:], arguments[1:], strict=True)
        pointers = [context.make_array(kind)(context, builder, array).data for kind, array in arrays]
        builder.call(builder.inttoptr(arguments[0], SIGNATURE.as_pointer()), pointers)
        return context.get_dummy_value()

    return numba.void(address, point, data, out), write


call_kernel: Callable[[int, Floats, Floats, Floats], None] = intrinsic(_typed_call)  # type: ignore[assignment]


@numba.njit(nogil=True)
def _call_rows(address: int, points: Floats, data: Floats, width: int) -> Floats:
    outputs = np.empty((len(points), width))
    for row in range(len(points)):
        call_kernel(address, points[row], data[row % len(data)], outputs[row])
    return outputs
