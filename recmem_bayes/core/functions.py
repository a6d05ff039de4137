"""The functions in equations.

To add one that can be written with those that are here, add a line to `FUNCTIONS`. A new primitive is one
class, which gives its derivative, its value, and the instruction of `engine.kernels.machine` that computes
it.
"""

import math
from collections.abc import Callable
from typing import ClassVar

import sympy
from scipy import special

from recmem_bayes.core.logspace import Array, Backend, Scaled

_PEAK = 1 / math.sqrt(2 * math.pi)


class Primitive(sympy.Function):
    """A function that every evaluator knows through the methods here.

    Attributes:
        instruction: The name of its operation in the kernels.
        even: Whether f(−x) = f(x).
    """

    instruction: ClassVar[str]
    even: ClassVar[bool] = False

    @staticmethod
    def on_arrays(backend: Backend, *arguments: Array) -> Array:
        """Its value."""
        raise NotImplementedError

    @classmethod
    def on_scaled(cls, backend: Backend, *arguments: Scaled) -> Scaled:
        """Its value, in a form that survives underflow. Only a function with thin tails needs its own."""
        return Scaled(cls.on_arrays(backend, *map(backend.plain, arguments)))


class Phi(Primitive):
    """The standard normal distribution function."""

    instruction = "PHI"

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return NormalDensity(self.args[0])

    @staticmethod
    def on_arrays(backend: Backend, *z: Array) -> Array:
        return backend.phi(z[0])

    @classmethod
    def on_scaled(cls, backend: Backend, *z: Scaled) -> Scaled:
        return Scaled(1.0, backend.log_phi(backend.plain(z[0])))


class NormalDensity(Primitive):
    """The standard normal density."""

    instruction, even = "PHI", True  # which also gives its slope

    @classmethod
    def eval(cls, z: sympy.Expr) -> sympy.Expr | None:
        return cls(-z) if z.could_extract_minus_sign() else None

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return -self.args[0] * self

    @staticmethod
    def on_arrays(backend: Backend, *z: Array) -> Array:
        return _PEAK * backend.xp.exp(-0.5 * z[0] ** 2)

    @classmethod
    def on_scaled(cls, backend: Backend, *z: Scaled) -> Scaled:
        return Scaled(_PEAK, -0.5 * backend.plain(z[0]) ** 2)


class LogPhi(Primitive):
    """ln Phi(z), which goes on where Phi underflows."""

    instruction = "LOG_PHI"

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        """The density over Phi. Below −10⁴, where that ratio is lost to rounding, it is −z."""
        z = self.args[0]
        near = Max(z, -(10**4))
        return _PEAK * sympy.exp(-(near**2) / 2 - LogPhi(near)) - Min(z + 10**4, 0)

    @staticmethod
    def on_arrays(backend: Backend, *z: Array) -> Array:
        upper = backend.xp.log1p(-backend.phi(-abs(z[0])))
        return backend.xp.where(z[0] > 0, upper, backend.log_phi(z[0]))


class Probit(Primitive):
    """The inverse of `Phi`. Only the engine's coordinates use it, so it needs only NumPy."""

    instruction = "PROBIT"

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return 1 / NormalDensity(self)

    @staticmethod
    def on_arrays(backend: Backend, *p: Array) -> Array:
        return special.ndtri(p[0])


class Logistic(Primitive):
    """1 / (1 + exp(−x))."""

    instruction = "LOGISTIC"

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return self * Logistic(-self.args[0])

    @staticmethod
    def on_arrays(backend: Backend, *x: Array) -> Array:
        return 1 / (1 + backend.xp.exp(-x[0]))

    @classmethod
    def on_scaled(cls, backend: Backend, *x: Scaled) -> Scaled:
        return Scaled(1.0, -backend.softplus(-backend.plain(x[0])))


class Log(Primitive):
    """The natural logarithm. SymPy's own turns exp(k·log x) into x**k, past the limit on exponents."""

    instruction = "LOG"

    @classmethod
    def eval(cls, x: sympy.Expr) -> sympy.Expr | None:
        """The logarithm of a link is taken directly, since the link itself rounds to 0 or 1."""
        if x == 1:
            return sympy.S.Zero
        if isinstance(x, Logistic):
            return Min(x.args[0], 0) - Log1p(sympy.exp(-Abs(x.args[0])))
        if isinstance(x, Phi):
            return LogPhi(x.args[0])
        return x.args[0] if isinstance(x, sympy.exp) else None

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return 1 / self.args[0]

    @staticmethod
    def on_arrays(backend: Backend, *x: Array) -> Array:
        return backend.xp.log(x[0])

    @classmethod
    def on_scaled(cls, backend: Backend, *x: Scaled) -> Scaled:
        return Scaled(backend.log(x[0]))


class Log1p(Primitive):
    """ln(1 + x), without rounding the sum."""

    instruction = "LOG1P"

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return 1 / (1 + self.args[0])

    @staticmethod
    def on_arrays(backend: Backend, *x: Array) -> Array:
        return backend.xp.log1p(x[0])


class OneMinusExp(Primitive):
    """1 − exp(x), without cancellation."""

    instruction = "ONE_MINUS_EXP"

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return -sympy.exp(self.args[0])

    @staticmethod
    def on_arrays(backend: Backend, *x: Array) -> Array:
        return -backend.xp.expm1(x[0])


class Abs(Primitive):
    """|x|. SymPy's own has a complex derivative unless it can prove that x is real."""

    instruction, even = "ABS", True

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return Sign(self.args[0])

    @staticmethod
    def on_arrays(backend: Backend, *x: Array) -> Array:
        return abs(x[0])

    @classmethod
    def on_scaled(cls, backend: Backend, *x: Scaled) -> Scaled:
        return Scaled(abs(x[0].factor), x[0].exponent)


class Sign(Primitive):
    """1 from zero up, and −1 below."""

    instruction = "SIGN"

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        return sympy.S.Zero

    @staticmethod
    def on_arrays(backend: Backend, *x: Array) -> Array:
        return backend.array(backend.xp.where(x[0] >= 0, 1.0, -1.0))

    @classmethod
    def on_scaled(cls, backend: Backend, *x: Scaled) -> Scaled:
        return Scaled(cls.on_arrays(backend, x[0].factor))


class Max(Primitive):
    """The larger of two values; at a tie, the first."""

    instruction = "MAX"

    @classmethod
    def eval(cls, a: sympy.Expr, b: sympy.Expr) -> sympy.Expr | None:
        return (a if a - b >= 0 else b) if (a - b).is_Number else None

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        first = Sign(self.args[0] - self.args[1])
        return (1 + first) / 2 if argindex == 1 else (1 - first) / 2

    @staticmethod
    def on_arrays(backend: Backend, *pair: Array) -> Array:
        return backend.xp.where(pair[0] >= pair[1], *pair)


class Min(Primitive):
    """The smaller of two values; at a tie, the second."""

    instruction = "MIN"

    @classmethod
    def eval(cls, a: sympy.Expr, b: sympy.Expr) -> sympy.Expr | None:
        return (b if a - b >= 0 else a) if (a - b).is_Number else None

    def fdiff(self, argindex: int = 1) -> sympy.Expr:
        second = Sign(self.args[0] - self.args[1])
        return (1 - second) / 2 if argindex == 1 else (1 + second) / 2

    @staticmethod
    def on_arrays(backend: Backend, *pair: Array) -> Array:
        return backend.xp.where(pair[0] >= pair[1], *pair[::-1])


def _density(x: sympy.Expr, mean: sympy.Expr = sympy.S.Zero, sd: sympy.Expr = sympy.S.One) -> sympy.Expr:
    return NormalDensity((x - mean) / sd) / sd


# What an equation may call. The last three are R's names, for MPTinR's files.
FUNCTIONS: dict[str, Callable[..., sympy.Expr]] = {
    "Phi": lambda z: Phi(z),
    "logistic": lambda x: Logistic(x),
    "exp": lambda x: sympy.exp(x),
    "log": lambda x: Log(x),
    "log1p": lambda x: Log1p(x),
    "sqrt": lambda x: sympy.sqrt(x),
    "abs": lambda x: Abs(x),
    "min": lambda a, b: Min(a, b),
    "max": lambda a, b: Max(a, b),
    "pnorm": lambda q, mean=0, sd=1: Phi((q - mean) / sd),
    "dnorm": _density,
    "plogis": lambda q, location=0, scale=1: Logistic((q - location) / scale),
}
