"""A list of instructions for `kernels.machine`, in which nothing is computed twice."""

import functools
from collections.abc import Iterable

from recmem_bayes.engine.kernels import machine

Instruction = tuple[int, int, int, int]


class Instructions:
    """Arithmetic on handles, which writes the instructions that it needs.

    A value is a signed handle: register + 1, its negative for the register's negation, or 0 for zero. The
    first registers hold the inputs. Instructions that do not involve the last input, the bias, go to
    `opening`; the others to `body`.

    Attributes:
        constants: The first value of each register.
    """

    def __init__(self, inputs: int) -> None:
        self.constants = [0.0] * inputs
        self.opening: list[Instruction] = []
        self.body: list[Instruction] = []
        self._biased = {inputs}
        self._emitted: dict[tuple[int, int, int], int] = {}
        self._constants: dict[float, int] = {}
        self._is_constant: set[int] = set()
        self.one = self.number(1.0)

    def begin_section(self) -> None:
        """Let what follows in `body` run without what came before it."""
        self._emitted = {key: handle for key, handle in self._emitted.items() if handle not in self._biased}

    def is_biased(self, handle: int) -> bool:
        """Whether a value depends on the bias."""
        return abs(handle) in self._biased

    def register(self, handle: int) -> int:
        """The register that holds a value."""
        return self._plain(handle) - 1

    def number(self, value: float) -> int:
        """The handle of a constant."""
        return (
            0 if value == 0 else self._constant(float(value)) if value > 0 else -self._constant(-float(value))
        )

    def known_number(self, handle: int) -> float | None:
        """The value of a handle, if it is a constant."""
        if abs(handle) in self._is_constant:
            return self.constants[abs(handle) - 1] * (1 if handle > 0 else -1)
        return None if handle else 0.0

    def apply(self, operation: int, *handles: int, results: int = 1) -> int:
        """The handle of an operation's first result."""
        first, second, *_ = *map(self._plain, handles), 0
        return self._emit(operation, first, second, results)

    def sum(self, handles: Iterable[int]) -> int:
        """The handle of a sum."""
        return functools.reduce(self._add, self._in_order(handles), 0)

    def product(self, *handles: int) -> int:
        """The handle of a product."""
        if 0 in handles:
            return 0
        result, sign = self.one, 1
        for handle in self._in_order(handles):
            if handle < 0:
                handle, sign = -handle, -sign
            if handle != self.one:
                result = handle if result == self.one else self._emit(machine.MUL, result, handle)
        return sign * result

    def power(self, base: int, exponent: float) -> int:
        """The handle of a power. A whole one is taken by squaring, which is exact and far quicker."""
        if exponent < 0:
            divisor = self.power(base, -exponent)
            return self.apply(machine.DIV, self.one, abs(divisor)) * (-1 if divisor < 0 else 1)
        if exponent == 1:
            return base
        if exponent.is_integer():
            half = self.power(base, exponent // 2)
            return self.product(self.product(half, half), base if exponent % 2 else self.one)
        return self.apply(machine.SQRT if exponent == 0.5 else machine.POW, base, self.number(exponent))

    def _add(self, a: int, b: int) -> int:
        if not a or a == -b:
            return a + b
        low, high = (a, b) if abs(a) < abs(b) else (b, a)
        operation = machine.ADD if (a < 0) == (b < 0) else machine.SUB
        return self._emit(operation, abs(low), abs(high)) * (-1 if low < 0 else 1)

    def _in_order(self, handles: Iterable[int]) -> list[int]:
        """Without zeros, and with the bias last, so that the most work falls to `opening`."""
        found = sorted(filter(None, handles), key=abs)
        return sorted(found, key=self.is_biased) if len(found) > 2 else found

    def _plain(self, handle: int) -> int:
        """A positive handle of the same value."""
        if handle > 0:
            return handle
        return self._emit(machine.MUL, -handle, self._constant(-1.0)) if handle else self._constant(0.0)

    def _constant(self, value: float) -> int:
        if value not in self._constants:
            self.constants.append(value)
            self._constants[value] = len(self.constants)
            self._is_constant.add(len(self.constants))
        return self._constants[value]

    def _emit(self, operation: int, a: int, b: int = 0, results: int = 1) -> int:
        if not (handle := self._emitted.get((operation, a, b), 0)):
            handle = self._emitted[operation, a, b] = len(self.constants) + 1
            self.constants += [0.0] * results
            biased = a in self._biased or b in self._biased
            if biased:
                self._biased.update(range(handle, handle + results))
            (self.body if biased else self.opening).append((operation, a - 1, (b or a) - 1, handle - 1))
        return handle
