"""Steps on single numbers as LLVM instructions, for one point or for several side by side.

The C library's functions take one number at a time. For several lanes, exp, log and erfc are therefore
written out as polynomials, whose coefficients are fitted here to SciPy's values.
"""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
from llvmlite import ir
from numpy.polynomial import Chebyshev, Polynomial
from scipy import special

from recmem_bayes.base.arrays import Floats
from recmem_bayes.bayes.compile.unroll import Step

_DOUBLE, _INTEGER = ir.DoubleType(), ir.IntType(64)
SIGNATURE = ir.FunctionType(ir.VoidType(), [_DOUBLE.as_pointer()] * 3)
_ARITHMETIC = {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv", "neg": "fneg"}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "neq": "!="}
_LOGIC = {"and": "and_", "or": "or_", "invert": "not_"}
_INTRINSICS = {"sqrt": "sqrt", "abs": "fabs", "multiply_add": "fmuladd"}
_LIBRARY = {"gammaln": "lgamma"} | {
    name: name
    for name in ("exp", "expm1", "log", "log1p", "pow", "erf", "erfc", "sinh", "cosh", "tanh", "trunc")
}
# A double is 2^(e − bias) · 1.m, with the bits of m below those of e.
_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023
_ROUNDER = 1.5 * 2.0**_MANTISSA_BITS  # adding this rounds to a whole number, and leaves it in the low bits
_EXP_REACH = 708.0  # beyond this, exp leaves the normal doubles
_ERFC_PIVOT = 3.0  # x ↦ (x − pivot) / (x + pivot) spreads erfc's curvature evenly over (−1, 1)


def translate(steps: Sequence[Step], results: Sequence[int], lanes: int) -> ir.Module:
    """LLVM code for `void kernel(point, data, outputs)`, less the steps that no result needs."""
    needed = set(results)
    for position in reversed(range(len(steps))):
        if position in needed and steps[position].operation not in ("constant", "input"):
            needed.update(steps[position].arguments)
    module = ir.Module()
    function = ir.Function(module, SIGNATURE, "kernel")
    code = (_Code if lanes == 1 else _VectorCode)(function.append_basic_block(), lanes)
    arrays = [code.bitcast(argument, code.real.as_pointer()) for argument in function.args]
    values: dict[int, ir.Value] = {}
    for position in sorted(needed):
        operation, arguments = steps[position]
        if operation == "constant":
            values[position] = code.constant(arguments[0])
        elif operation == "input":
            values[position] = code.load(code.gep(arrays[arguments[0]], [_INTEGER(arguments[1])]), align=8)
        else:
            values[position] = code.do(operation, *(values[argument] for argument in arguments))
    for at, position in enumerate(results):
        code.store(code.number(values[position]), code.gep(arrays[2], [_INTEGER(at)]), align=8)
    code.ret_void()
    return module


class _Code(ir.IRBuilder):
    """Writes PyTensor's scalar operations. Values are doubles, or truth values of one bit."""

    def __init__(self, block: ir.Block, lanes: int) -> None:
        super().__init__(block)
        self.lanes = lanes
        self.real = _DOUBLE if lanes == 1 else ir.VectorType(_DOUBLE, lanes)

    def constant(self, value: float) -> ir.Value:
        return ir.Constant(self.real, value if self.lanes == 1 else [float(value)] * self.lanes)

    def number(self, value: ir.Value | float) -> ir.Value:
        if not isinstance(value, ir.Value):
            return self.constant(float(value))
        return value if value.type == self.real else self.uitofp(value, self.real)

    def truth(self, value: ir.Value) -> ir.Value:
        return self.fcmp_unordered("!=", value, self.constant(0.0)) if value.type == self.real else value

    def declared(self, name: str, arguments: Sequence[ir.Value]) -> ir.Value:
        """A call of the function of this name, which returns what it takes."""
        signature = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
        return self.call(
            self.module.globals.get(name) or ir.Function(self.module, signature, name), arguments
        )

    def library(self, name: str, x: Sequence[ir.Value]) -> ir.Value:
        return self.declared(_LIBRARY[name], x)

    def do(self, name: str, *arguments: ir.Value | float) -> ir.Value:
        """The result of the operation of this name."""
        if name in _LOGIC:
            return getattr(self, _LOGIC[name])(*map(self.truth, arguments))
        if name == "switch":
            return self.select(self.truth(arguments[0]), *map(self.number, arguments[1:]))
        x, do = list(map(self.number, arguments)), self.do
        if name in _ARITHMETIC:
            return getattr(self, _ARITHMETIC[name])(*x)
        if name in _COMPARISONS:
            return (self.fcmp_unordered if name == "neq" else self.fcmp_ordered)(_COMPARISONS[name], *x)
        if name in _INTRINSICS:
            return self.declared(f"llvm.{_INTRINSICS[name]}.{f'v{self.lanes}' * (self.lanes > 1)}f64", x)
        if name in _LIBRARY:
            return self.library(name, x)
        composed: dict[str, Callable[[], ir.Value]] = {
            "maximum": lambda: self.select(do("lt", *x), x[1], x[0]),
            "minimum": lambda: self.select(do("gt", *x), x[1], x[0]),
            "sqr": lambda: do("mul", *x, *x),
            "reciprocal": lambda: do("truediv", 1, *x),
            "sign": lambda: do("sub", do("gt", *x, 0), do("lt", *x, 0)),
            "isinf": lambda: do("eq", do("abs", *x), math.inf),
            "isnan": lambda: do("neq", *x, *x),
            "sigmoid": lambda: do("reciprocal", do("add", 1, do("exp", do("neg", *x)))),
        }
        if name not in composed:
            raise NotImplementedError(f"it needs the operation {name}")
        return composed[name]()


class _VectorCode(_Code):
    """The same for several lanes. exp, log and erfc keep about 13 digits."""

    def library(self, name: str, x: Sequence[ir.Value]) -> ir.Value:
        if written_out := {"exp": self._exp, "log": self._log, "erfc": self._erfc}.get(name):
            return written_out(*x)
        result = self.constant(0.0)
        for lane in map(_INTEGER, range(self.lanes)):
            one = self.declared(_LIBRARY[name], [self.extract_element(vector, lane) for vector in x])
            result = self.insert_element(result, one, lane)
        return result

    def _bits(self, value: ir.Value | int) -> ir.Value:
        whole = ir.VectorType(_INTEGER, self.lanes)
        return (
            ir.Constant(whole, [value] * self.lanes) if isinstance(value, int) else self.bitcast(value, whole)
        )

    def _polynomial(self, coefficients: Floats, x: ir.Value) -> ir.Value:
        """By Estrin's scheme, whose short chains of dependent steps keep the processor busy."""
        terms = list(map(self.constant, coefficients))
        while len(terms) > 1:
            pairs = [self.do("multiply_add", b, x, a) for a, b in zip(terms[::2], terms[1::2], strict=False)]
            terms, x = pairs + terms[2 * len(pairs) :], self.do("sqr", x)
        return terms[0]

    def _exp(self, x: ir.Value) -> ir.Value:
        """2^n · exp(r), where x = n·log 2 + r and |r| ≤ ½·log 2."""
        do = self.do
        near = do("minimum", do("maximum", x, -_EXP_REACH), _EXP_REACH)
        rounded = do("multiply_add", near, 1 / math.log(2), _ROUNDER)
        rest = do("multiply_add", do("sub", rounded, _ROUNDER), -math.log(2), near)
        power = self.shl(
            self.add(self._bits(rounded), self._bits(_EXPONENT_BIAS)), self._bits(_MANTISSA_BITS)
        )
        return do("mul", self._polynomial(_coefficients("exp"), rest), self.bitcast(power, self.real))

    def _log(self, x: ir.Value) -> ir.Value:
        """n·log 2 + 2·artanh(s), where x = 2^n · m, 1 ≤ m < 2 and s = (m − √2) / (m + √2), plus ½·log 2."""
        do, bits = self.do, self._bits(x)
        stored = self.or_(self.lshr(bits, self._bits(_MANTISSA_BITS)), self._bits(self.constant(_ROUNDER)))
        power = do("add", do("sub", self.bitcast(stored, self.real), _ROUNDER), 0.5 - _EXPONENT_BIAS)
        fraction = self.and_(bits, self._bits(2**_MANTISSA_BITS - 1))
        m = self.bitcast(self.or_(fraction, self._bits(self.constant(1.0))), self.real)
        s = do("truediv", do("sub", m, math.sqrt(2)), do("add", m, math.sqrt(2)))
        near_one = do("mul", s, self._polynomial(_coefficients("log"), do("sqr", s)))
        return do("switch", do("gt", x, 0), do("multiply_add", power, math.log(2), near_one), math.nan)

    def _erfc(self, x: ir.Value) -> ir.Value:
        """exp(−x²) times a smooth function of |x|, which keeps its precision in the upper tail."""
        do, size = self.do, self.do("abs", x)
        inverse = do("reciprocal", do("add", size, _ERFC_PIVOT))
        smooth = self._polynomial(_coefficients("erfc"), do("multiply_add", inverse, -2 * _ERFC_PIVOT, 1))
        # As PyTensor writes the derivative's exponent, so that LLVM computes it once for both.
        tail = do("mul", do("mul", smooth, inverse), do("exp", do("mul", do("neg", x), x)))
        return do("switch", do("lt", x, 0), do("sub", 2, tail), tail)


@functools.cache
def _coefficients(name: str) -> Floats:
    """The polynomial that interpolates a function's smooth part at Chebyshev's nodes."""

    def of_erfc(t: Floats) -> Floats:
        x = _ERFC_PIVOT * (1 + t) / (1 - t)
        return special.erfcx(x) * (x + _ERFC_PIVOT)

    fits: dict[str, tuple[Callable, int, tuple[float, float]]] = {
        "exp": (np.exp, 10, (-0.35, 0.35)),
        "log": (lambda square: 2 * np.arctanh(np.sqrt(square)) / np.sqrt(square), 6, (0, 0.03)),
        "erfc": (of_erfc, 19, (-1, 0.81)),
    }
    function, degree, domain = fits[name]
    return Chebyshev.interpolate(function, degree, domain).convert(kind=Polynomial).coef.astype(float)
