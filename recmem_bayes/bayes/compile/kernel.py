"""One person's density as machine code, to call from NumPy or from inside a model that nutpie samples."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
import pytensor.tensor as pt
from llvmlite import ir
from numba.extending import intrinsic
from pytensor.graph.basic import Apply
from pytensor.graph.op import Op
from pytensor.link.numba.dispatch import numba_funcify

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.bayes.compile.unroll import Step, unroll

_DOUBLE, _INDEX = ir.DoubleType(), ir.IntType(64)
_SIGNATURE = ir.FunctionType(ir.VoidType(), [_DOUBLE.as_pointer()] * 3)
_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv", "neg": "fneg"}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "neq": "!="}
_LOGIC = {"and": "and_", "or": "or_", "invert": "not_"}
_LIBRARY = {
    **{name: name for name in ("exp", "expm1", "log", "log1p", "pow", "erf", "erfc", "sinh", "cosh", "tanh")},
    "sqrt": "llvm.sqrt.f64",
    "abs": "llvm.fabs.f64",
    "trunc": "trunc",
    "gammaln": "lgamma",
}

llvm.initialize_native_target()
llvm.initialize_native_asmprinter()


class Kernel:
    """A compiled function of a point and a person's data, given as PyTensor variables of fixed shape."""

    def __init__(self, point: Any, data: Any, outputs: Sequence[Any]) -> None:
        steps, results = unroll([point, data], outputs)
        module = _translate(steps, results)
        # The steps have no repeats, and most of the time goes to exp and log: optimising gains little.
        machine = llvm.Target.from_default_triple().create_target_machine(opt=0, jit=True)
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(str(module)), machine)
        self._engine.finalize_object()
        self._sizes = [math.prod(variable.type.shape) for variable in (point, data)]
        self.address = self._engine.get_function_address("kernel")
        self.width = len(results)

    def __call__(self, points: Floats, data: np.ndarray) -> Floats:
        """The outputs side by side, with a row for each row of `points`."""
        x = np.array(points, dtype=float, order="C").reshape(-1, self._sizes[0])
        y = np.array(data, dtype=float, order="C").reshape(self._sizes[1])
        return _call_rows(self.address, x, y, self.width)


def _translate(steps: Sequence[Step], results: Sequence[int]) -> ir.Module:
    """LLVM code for `void kernel(point, data, outputs)`."""
    needed = set(results)
    for position in reversed(range(len(steps))):
        if position in needed and steps[position].operation not in ("constant", "input"):
            needed.update(steps[position].arguments)
    module = ir.Module()
    function = ir.Function(module, _SIGNATURE, "kernel")
    code = _Code(function.append_basic_block())
    values: dict[int, Any] = {}
    for position in sorted(needed):
        operation, arguments = steps[position]
        if operation == "constant":
            values[position] = _DOUBLE(arguments[0])
        elif operation == "input":
            values[position] = code.load(code.gep(function.args[arguments[0]], [_INDEX(arguments[1])]))
        else:
            values[position] = code.operation(operation, [values[argument] for argument in arguments])
    for at, position in enumerate(results):
        code.store(code.number(values[position]), code.gep(function.args[2], [_INDEX(at)]))
    code.ret_void()
    return module


class _Code(ir.IRBuilder):
    """Writes PyTensor's scalar operations. Values are doubles, or truth values of one bit."""

    def number(self, value: Any) -> Any:
        return value if value.type == _DOUBLE else self.uitofp(value, _DOUBLE)

    def truth(self, value: Any) -> Any:
        return self.fcmp_unordered("!=", value, _DOUBLE(0)) if value.type == _DOUBLE else value

    def operation(self, name: str, arguments: Sequence[Any]) -> Any:
        if name in _LOGIC:
            return getattr(self, _LOGIC[name])(*map(self.truth, arguments))
        if name == "switch":
            return self.select(self.truth(arguments[0]), *map(self.number, arguments[1:]))
        x = list(map(self.number, arguments))
        if name in _ARITHMETIC:
            return getattr(self, _ARITHMETIC[name])(*x)
        if name in _COMPARISONS:
            return (self.fcmp_unordered if name == "neq" else self.fcmp_ordered)(_COMPARISONS[name], *x)
        if name in _LIBRARY:
            signature = ir.FunctionType(_DOUBLE, [_DOUBLE] * len(x))
            declared = self.module.globals.get(_LIBRARY[name])
            return self.call(declared or ir.Function(self.module, signature, _LIBRARY[name]), x)
        do, zero, one = self.operation, _DOUBLE(0), _DOUBLE(1)
        composed: dict[str, Callable[[], Any]] = {
            "maximum": lambda: self.select(do("lt", x), x[1], x[0]),
            "minimum": lambda: self.select(do("gt", x), x[1], x[0]),
            "sqr": lambda: self.fmul(x[0], x[0]),
            "reciprocal": lambda: self.fdiv(one, x[0]),
            "sign": lambda: do("sub", [do("gt", [x[0], zero]), do("lt", [x[0], zero])]),
            "isinf": lambda: do("eq", [do("abs", x), _DOUBLE(math.inf)]),
            "isnan": lambda: do("neq", x * 2),
            "sigmoid": lambda: self.fdiv(one, self.fadd(one, do("exp", [self.fneg(x[0])]))),
        }
        if name not in composed:
            raise RecmemError(f"it needs the operation {name}")
        return composed[name]()


def _typed_call(_: Any, address: Any, point: Any, data: Any, outputs: Any) -> Any:
    """Call the kernel at `address` on three contiguous arrays."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        arrays = zip(signature.args[1:], arguments[1:], strict=True)
        pointers = [context.make_array(kind)(context, builder, array).data for kind, array in arrays]
        builder.call(builder.inttoptr(arguments[0], _SIGNATURE.as_pointer()), pointers)
        return context.get_dummy_value()

    return numba.void(address, point, data, outputs), write


_call: Any = intrinsic(_typed_call)


@numba.njit(nogil=True)
def _call_rows(address: int, points: Floats, data: Floats, width: int) -> Floats:
    outputs = np.empty((len(points), width))
    for row in range(len(points)):
        _call(address, points[row], data, outputs[row])
    return outputs


class _SumOfRows(Op):
    """`kernel_sum` and its gradient."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(inputs), [pt.dscalar(), inputs[1].type()])

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        output_storage[0][0], output_storage[1][0] = _sum_of_rows(*inputs)

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> Any:
        return [inputs[0].zeros_like(dtype="float64"), cotangents[0] * outputs[1], inputs[2].zeros_like()]

    if not hasattr(Op, "pullback"):
        L_op: Any = pullback  # its name before PyTensor 3


@numba.njit(nogil=True)
def _sum_of_rows(call: Ints, x: Floats, data: Floats) -> tuple[Floats, Floats]:
    address, common = call[0], call[1]
    own = (len(x) - common) // len(data)
    point, outputs = np.empty(common + own), np.empty(1 + common + own)
    total, gradient = np.zeros(()), np.zeros(len(x))
    for row in range(len(data)):
        for at in range(common + own):
            point[at] = x[at if at < common else at + row * own]
        _call(address, point, data[row], outputs)
        total[()] += outputs[0]
        for at in range(common + own):
            gradient[at if at < common else at + row * own] += outputs[1 + at]
    return total, gradient


numba_funcify.register(_SumOfRows)(lambda op, **_: _sum_of_rows)


def kernel_sum(call: Any, x: Any, data: Any) -> Any:
    """The sum over people of a kernel that gives a value and its gradient, as a differentiable variable.

    Args:
        call: The kernel's address, and the number of coordinates that everybody has in common. These are
            data, so a model that is compiled once can run any kernel of the same size.
        x: The common coordinates, then each person's own.
        data: A contiguous row for each person.
    """
    return _SumOfRows().make_node(call, x, data).outputs[0]
