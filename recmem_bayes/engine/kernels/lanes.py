"""Numbers that hold one value for each of `LANES` data sets, so that one instruction serves them all.

A kernel reads like the code for one data set. But its numbers are `Lanes`, which Numba compiles to the
processor's vector registers, and comparing them gives a `Mask`. Lanes cannot branch apart, so `where` takes
the place of `if`, and a loop runs while `any_of` them needs it. No lane's result depends on the others.

This file teaches Numba those types, through its public extension API.
"""

import inspect
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from recmem_bayes.base.arrays import Bools, Floats

LANES = 8  # two of AVX2's registers, whose instructions can overlap; more would leave more lanes idle
# To a type checker, these are NumPy arrays whose last axis is the lanes.
Lanes: TypeAlias = Floats
LaneArray: TypeAlias = Floats
Mask: TypeAlias = Bools
T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., object])
Builder: TypeAlias = ir.IRBuilder
Lowering: TypeAlias = Callable[[BaseContext, Builder, Signature, Sequence[ir.Value]], ir.Value]

_DOUBLE, _INDEX = ir.DoubleType(), ir.IntType(64)
_DOUBLES, _INTEGERS, _BITS = (ir.VectorType(kind, LANES) for kind in (_DOUBLE, _INDEX, ir.IntType(1)))
_ALIGNMENT = 64  # bytes in a cache line
_FRACTION_BITS, _EXPONENT_BIAS = 52, 1023  # of a double
_WHOLE = float(2**_FRACTION_BITS)  # added to a whole number, it leaves that number in the lowest bits


class _MachineType(types.Type):
    """A Numba type that is one LLVM value."""

    def __init__(self, name: str, value_type: ir.Type) -> None:
        super().__init__(name)
        self.value_type = value_type


register_model(_MachineType)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.value_type))
_LANES, _MASK = _MachineType("Lanes", _DOUBLES), _MachineType("Mask", _BITS)
_ARRAY = _MachineType("LaneArray", ir.LiteralStructType([_DOUBLES.as_pointer(), _INDEX, _INDEX]))
_DATA, _LENGTH, _COLUMNS = range(3)


def lane_array(rows: int, columns: int = 1) -> LaneArray:
    """Zeros for `in_lanes`. A kernel reads them as `array[row, column]`, or in one run as `array[index]`."""
    size = rows * columns * LANES
    memory = np.zeros(size + _ALIGNMENT // 8)
    start = -memory.ctypes.data % _ALIGNMENT // 8
    return memory[start : start + size].reshape(rows, columns, LANES)


def _repeated(builder: Builder, value: ir.Value) -> ir.Value:
    first = builder.insert_element(ir.Constant(_DOUBLES, ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))


def _widened(context: BaseContext, builder: Builder, kind: types.Type, value: ir.Value) -> ir.Value:
    """A plain number as the same one in every lane. Other values are left as they are."""
    plain = isinstance(kind, types.Number)
    return _repeated(builder, context.cast(builder, value, kind, types.float64)) if plain else value


def _lowering(emit: Callable[..., ir.Value]) -> Lowering:
    def lower(
        context: BaseContext, builder: Builder, signature: Signature, values: Sequence[ir.Value]
    ) -> ir.Value:
        return emit(builder, *map(partial(_widened, context, builder), signature.args, values))

    return lower


def _llvm(name: str) -> Callable[[Builder, ir.Value], ir.Value]:
    """One of LLVM's own functions of a vector."""

    def emit(builder: Builder, x: ir.Value) -> ir.Value:
        kind = ir.FunctionType(_DOUBLES, [_DOUBLES])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64"), [x]
        )

    return emit


def _unary(function: Callable[..., object], kind: types.Type, emit: Callable[..., ir.Value]) -> None:
    type_callable(function)(lambda _: lambda a: kind if a == kind else None)
    lower_builtin(function, kind)(_lowering(emit))


def _binary(
    function: Callable[..., object], kind: types.Type, result: types.Type, emit: Callable[..., ir.Value]
) -> None:
    type_callable(function)(lambda _: lambda a, b: result if kind in (a, b) else None)
    for pair in ((kind, kind), (kind, types.Number), (types.Number, kind)):
        lower_builtin(function, *pair)(_lowering(emit))


def _compare(symbol: str, builder: Builder, a: ir.Value, b: ir.Value) -> ir.Value:
    return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(symbol, a, b)


for _name, _emit in {
    "add": Builder.fadd,
    "sub": Builder.fsub,
    "mul": Builder.fmul,
    "truediv": Builder.fdiv,
}.items():
    for _prefix in ("", "i"):
        _binary(getattr(operator, _prefix + _name), _LANES, _LANES, partial(_emit, flags=["contract"]))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _binary(getattr(operator, _name), _LANES, _MASK, partial(_compare, _symbol))
for _name, _emit in {
    "and_": Builder.and_,
    "iand": Builder.and_,
    "or_": Builder.or_,
    "ior": Builder.or_,
}.items():
    _binary(getattr(operator, _name), _MASK, _MASK, _emit)
_unary(operator.neg, _LANES, Builder.fneg)
_unary(abs, _LANES, _llvm("fabs"))
_unary(operator.invert, _MASK, lambda builder, mask: builder.xor(mask, ir.Constant(_BITS, [1] * LANES)))


def _address(
    context: BaseContext, builder: Builder, signature: Signature, values: Sequence[ir.Value]
) -> ir.Value:
    """Where `array[index]` or `array[row, column]` lies."""
    array, index, kind = values[0], values[1], signature.args[1]
    length, columns = (builder.extract_value(array, field) for field in (_LENGTH, _COLUMNS))
    if isinstance(kind, types.Tuple | types.UniTuple):
        row, column = (
            context.cast(builder, builder.extract_value(index, at), kind.types[at], types.int64)
            for at in (0, 1)
        )
        if context.enable_boundscheck:
            cgutils.do_boundscheck(context, builder, column, columns)
        index = builder.add(builder.mul(row, columns), column)
    else:
        index = context.cast(builder, index, kind, types.int64)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, length)
        cgutils.do_boundscheck(context, builder, builder.sub(builder.sub(length, index), _INDEX(1)), length)
    return builder.gep(builder.extract_value(array, _DATA), [index], inbounds=True)


def _get(
    context: BaseContext, builder: Builder, signature: Signature, values: Sequence[ir.Value]
) -> ir.Value:
    return builder.load(_address(context, builder, signature, values), align=_ALIGNMENT)


def _set(
    context: BaseContext, builder: Builder, signature: Signature, values: Sequence[ir.Value]
) -> ir.Value:
    value = _widened(context, builder, signature.args[2], values[2])
    builder.store(value, _address(context, builder, signature, values), align=_ALIGNMENT)
    return context.get_dummy_value()


type_callable(operator.getitem)(lambda _: lambda array, index: _LANES if array == _ARRAY else None)
type_callable(operator.setitem)(lambda _: lambda array, index, value: types.none if array == _ARRAY else None)
type_callable(len)(lambda _: lambda array: types.int64 if array == _ARRAY else None)
lower_builtin(operator.getitem, _ARRAY, types.Any)(_get)
lower_builtin(operator.setitem, _ARRAY, types.Any, types.Any)(_set)
lower_builtin(len, _ARRAY)(_lowering(lambda builder, array: builder.extract_value(array, _LENGTH)))


def _primitive(result: types.Type, lower: Lowering) -> Callable[[Function], Function]:
    """Make a function that has no body stand for the instructions that `lower` emits."""

    def declare(function: Function) -> Function:
        typer = partial(lambda *kinds: result)
        typer.__signature__ = inspect.signature(function)  # type: ignore[attr-defined]
        type_callable(function)(lambda _: typer)
        lower_builtin(function, types.VarArg(types.Any))(lower)
        return function

    return declare


@_primitive(_LANES, _lowering(lambda builder, x: x))
def lanes(x: float) -> Lanes:
    """The same number in every lane."""
    raise NotImplementedError


@_primitive(_LANES, _lowering(Builder.select))
def where(mask: Mask, yes: Lanes | float, no: Lanes | float) -> Lanes:
    """`yes` in the lanes where `mask` holds, and `no` in the others."""
    raise NotImplementedError


@_primitive(_LANES, _lowering(lambda builder, a, b: builder.select(_compare("<", builder, b, a), b, a)))
def least(a: Lanes | float, b: Lanes | float) -> Lanes:
    """The smaller. As with Python's `min`, it is `a` if either is NaN."""
    raise NotImplementedError


@_primitive(_LANES, _lowering(lambda builder, a, b: builder.select(_compare(">", builder, b, a), b, a)))
def most(a: Lanes | float, b: Lanes | float) -> Lanes:
    """The larger. As with Python's `max`, it is `a` if either is NaN."""
    raise NotImplementedError


@_primitive(_LANES, _lowering(_llvm("sqrt")))
def sqrt(x: Lanes) -> Lanes:
    """The square root."""
    raise NotImplementedError


@_primitive(_LANES, _lowering(_llvm("rint")))
def rounded(x: Lanes) -> Lanes:
    """The nearest whole number."""
    raise NotImplementedError


def _any(builder: Builder, mask: ir.Value) -> ir.Value:
    return builder.icmp_unsigned("!=", builder.bitcast(mask, ir.IntType(LANES)), ir.IntType(LANES)(0))


@_primitive(types.boolean, _lowering(_any))
def any_of(mask: Mask) -> bool:
    """Whether `mask` holds in some lane."""
    raise NotImplementedError


def _power_of_two(builder: Builder, k: ir.Value) -> ir.Value:
    bits = builder.bitcast(builder.fadd(k, _DOUBLES(_WHOLE + _EXPONENT_BIAS)), _INTEGERS)
    return builder.bitcast(builder.shl(bits, _INTEGERS(_FRACTION_BITS)), _DOUBLES)


@_primitive(_LANES, _lowering(_power_of_two))
def power_of_two(k: Lanes) -> Lanes:
    """2^k, for a whole k from −1022 to 1023."""
    raise NotImplementedError


def _exponent(builder: Builder, x: ir.Value) -> ir.Value:
    bits = builder.lshr(builder.bitcast(x, _INTEGERS), _INTEGERS(_FRACTION_BITS))
    whole = builder.bitcast(builder.or_(bits, builder.bitcast(_DOUBLES(_WHOLE), _INTEGERS)), _DOUBLES)
    return builder.fsub(whole, _DOUBLES(_WHOLE + _EXPONENT_BIAS))


@_primitive(_LANES, _lowering(_exponent))
def exponent(x: Lanes) -> Lanes:
    """The whole part of log₂ x, for a positive x."""
    raise NotImplementedError


def _in_lane(
    context: BaseContext, builder: Builder, signature: Signature, values: Sequence[ir.Value]
) -> ir.Value:
    first = builder.bitcast(_address(context, builder, signature, values), _DOUBLE.as_pointer())
    return builder.gep(first, [values[2]], inbounds=True)


def _write(
    context: BaseContext, builder: Builder, signature: Signature, values: Sequence[ir.Value]
) -> ir.Value:
    value = context.cast(builder, values[3], signature.args[3], types.float64)
    builder.store(value, _in_lane(context, builder, signature, values))
    return context.get_dummy_value()


@_primitive(types.float64, lambda context, builder, *rest: builder.load(_in_lane(context, builder, *rest)))
def read(array: LaneArray, index: int, lane: int) -> float:
    """One lane of `array[index]`."""
    raise NotImplementedError


@_primitive(types.none, _write)
def write(array: LaneArray, index: int, lane: int, value: float) -> None:
    """Set one lane of `array[index]`."""
    raise NotImplementedError


def _section(
    context: BaseContext, builder: Builder, signature: Signature, values: Sequence[ir.Value]
) -> ir.Value:
    array, _, length = values
    array = builder.insert_value(array, _address(context, builder, signature, values), _DATA)
    return builder.insert_value(array, length, _LENGTH)


@_primitive(_ARRAY, _section)
def section(array: LaneArray, start: int, length: int) -> LaneArray:
    """A part of `array`, with as many columns."""
    raise NotImplementedError


@_primitive(types.float64, lambda context, builder, _, values: builder.extract_element(*values))
def of_lane(x: Lanes, lane: int) -> float:
    """One lane's number."""
    raise NotImplementedError


def _view(context: BaseContext, builder: Builder, kind: types.Type, value: ir.Value) -> ir.Value:
    array = context.make_array(kind)(context, builder, value)
    rows, columns = cgutils.unpack_tuple(builder, array.shape)[:2]
    data = builder.bitcast(array.data, _DOUBLES.as_pointer())
    return cgutils.make_anonymous_struct(builder, [data, builder.mul(rows, columns), columns])


@intrinsic
def _in_lanes(_: object, arrays: types.Type) -> tuple[Signature, Lowering]:
    if not isinstance(arrays, types.NamedUniTuple):
        return _ARRAY(arrays), lambda context, builder, _, values: _view(context, builder, arrays, values[0])
    result = types.NamedUniTuple(_ARRAY, len(arrays), arrays.instance_class)

    def lower(context: BaseContext, builder: Builder, _: Signature, values: Sequence[ir.Value]) -> ir.Value:
        members = cgutils.unpack_tuple(builder, values[0])
        views = [_view(context, builder, arrays.dtype, member) for member in members]
        return context.make_tuple(builder, result, views)

    return result(arrays), lower


# In a kernel, this turns what `lane_array` made into a `LaneArray`, alone or throughout a NamedTuple.
in_lanes = cast(Callable[[T], T], _in_lanes)
