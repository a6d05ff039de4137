"""A small PyTensor graph of fixed shape, rewritten as a list of steps on single numbers.

One person's density is hundreds of operations on arrays of a few elements. Compiled array by array, it
takes minutes to build and spends its time allocating. Unrolled, the indexing is done once, here, and
only the arithmetic is left.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from pymc.logprob.utils import ParameterValueError
from pytensor.compile import SharedVariable
from pytensor.graph.basic import Apply, Constant, Variable
from pytensor.graph.fg import FunctionGraph
from pytensor.raise_op import CheckAndRaise
from pytensor.scalar import ScalarOp
from pytensor.tensor.elemwise import CAReduce, Elemwise

# Operations that only move numbers about, or only ask where they are.
_MOVES = (
    *("Alloc", "DimShuffle", "Join", "JoinDims", "Reshape", "SpecifyShape", "Split"),
    *("SplitDims", "Subtensor", "AdvancedSubtensor", "AdvancedSubtensor1"),
)
_SCATTERS = ("IncSubtensor", "AdvancedIncSubtensor", "AdvancedIncSubtensor1")
_VIEWS = ("DisconnectedGrad", "ViewOp", "ScalarFromTensor", "TensorFromScalar", "DeepCopyOp")
_SHAPES = ("Shape", "Shape_i")
_ZERO, _ONE = 0, 1


class Step(NamedTuple):
    """A scalar operation by its PyTensor name, and the positions of the steps that it takes.

    A "constant" has its value for an argument, and an "input" has its array's position and its own.
    """

    operation: str
    arguments: tuple[Any, ...]


class _Unknown(NamedTuple):
    """An array that depends on the inputs, as the position of the step that gives each element."""

    steps: np.ndarray


_Value = _Unknown | np.ndarray | float


def unroll(inputs: Sequence[Variable], outputs: Sequence[Variable]) -> tuple[list[Step], list[int]]:
    """The steps from `inputs`, which have static shapes, and the step that gives each output element.

    Shared variables, such as the lengths of a model's dimensions, count as constants.
    """
    graph = FunctionGraph(outputs=list(outputs), clone=False)
    program = _Program()
    known: dict[Variable, _Value] = {v: v.get_value() for v in graph.inputs if isinstance(v, SharedVariable)}
    for position, variable in enumerate(inputs):
        steps = [program.step("input", position, at) for at in range(int(np.prod(variable.type.shape)))]
        known[variable] = _Unknown(np.reshape(steps, variable.type.shape))

    def value(variable: Variable) -> _Value:
        return variable.data if isinstance(variable, Constant) else known[variable]

    with np.errstate(all="ignore"):
        for node in graph.toposort():
            known.update(zip(node.outputs, program.apply(node, list(map(value, node.inputs))), strict=True))
    return program.steps, [int(at) for output in graph.outputs for at in program.places(value(output)).flat]


class _Program:
    """Steps, each kept once."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.positions: dict[Step, int] = {}
        self.constant(0.0)
        self.constant(1.0)

    def step(self, operation: str, *arguments: float) -> int:
        step = Step(operation, arguments)
        if step not in self.positions:
            self.positions[step] = len(self.steps)
            self.steps.append(step)
        return self.positions[step]

    def constant(self, value: float) -> int:
        return self.step("constant", float(value))

    def number(self, position: int) -> float | None:
        step = self.steps[position]
        return step.arguments[0] if step.operation == "constant" else None

    def places(self, value: _Value) -> np.ndarray:
        return value.steps if isinstance(value, _Unknown) else _each(self.constant, np.asarray(value))

    def apply(self, node: Apply, values: list[Any]) -> list[Any]:
        """The outputs of one of the graph's nodes."""
        op, name = node.op, type(node.op).__name__
        if isinstance(op, CheckAndRaise):
            return [self.checked(node, values)]
        if name in _VIEWS:
            return values[:1]
        if name in _SHAPES or not any(isinstance(value, _Unknown) for value in values):
            return _perform(node, [value.steps if isinstance(value, _Unknown) else value for value in values])
        if isinstance(op, Elemwise):
            if _name(op.scalar_op) == "second":
                shape = np.broadcast_shapes(*(np.shape(getattr(value, "steps", value)) for value in values))
                if not isinstance(values[1], _Unknown):
                    return [np.broadcast_to(values[1], shape)]
            return [_Unknown(_each(functools.partial(self.scalar, op.scalar_op), *map(self.places, values)))]
        if isinstance(op, CAReduce):
            steps = values[0].steps
            fold = np.frompyfunc(functools.partial(self.scalar, op.scalar_op), 2, 1)
            for axis in sorted(range(steps.ndim) if op.axis is None else op.axis, reverse=True):
                steps = np.asarray(fold.reduce(steps.astype(object), axis=axis), dtype=int)
            return [_Unknown(steps)]
        if name == "MakeVector":
            return [_Unknown(np.array([self.places(value) for value in values]))]
        if name in _MOVES + _SCATTERS:
            return self.move(node, values, adds=name in _SCATTERS and not op.set_instead_of_inc)
        raise NotImplementedError(f"it needs the operation {name}")

    def checked(self, node: Apply, values: list[_Value]) -> _Value:
        """A value whose conditions hold. Where one on the inputs fails, a log density is −∞, as in PyMC."""
        value, *conditions = values
        for condition in conditions:
            if not isinstance(condition, _Unknown):
                if not np.all(condition):
                    raise node.op.exc_type(node.op.msg)
            elif issubclass(node.op.exc_type, ParameterValueError):
                choose = functools.partial(self.step, "switch")
                value = _Unknown(_each(choose, condition.steps, self.places(value), self.places(-np.inf)))
        return value

    def move(self, node: Apply, values: list[Any], adds: bool) -> list[_Unknown]:
        """Let the operation itself move the steps' positions, in place of their numbers."""
        arrays = [
            self.places(value).astype(float)
            if isinstance(value, _Unknown) or getattr(variable, "dtype", "").startswith("float")
            else value
            for variable, value in zip(node.inputs, values, strict=True)
        ]
        if not adds:
            return [_Unknown(np.asarray(moved).astype(int)) for moved in _perform(node, arrays)]
        base, increment, *where = arrays
        parts, total = [increment], base.astype(int)
        if _perform(node, [np.zeros_like(base), np.ones_like(increment), *where])[0].max() > 1:
            # Positions cannot be added up, so where several go to one element they are placed one by one.
            parts = [increment * alone.reshape(increment.shape) for alone in np.eye(increment.size)]
        for part in parts:
            (placed,) = _perform(node, [np.zeros_like(base), part, *where])
            total = _each(functools.partial(self.arithmetic, "add"), total, placed.astype(int))
        return [_Unknown(total)]

    def scalar(self, op: ScalarOp, *arguments: int) -> int:
        """The step that gives a scalar operation's result."""
        name, numbers = _name(op), [self.number(argument) for argument in arguments]
        if name in ("second", "identity") or (name == "cast" and not _dtype(op).startswith(("b", "i"))):
            return arguments[-1]
        if name in ("add", "mul"):
            return functools.reduce(functools.partial(self.arithmetic, name), arguments)
        if None not in numbers and name not in ("and", "or", "invert"):
            return self.constant(op.impl(*map(np.float64, numbers)))
        if name == "cast":
            return (
                self.step("neq", *arguments, _ZERO)
                if _dtype(op) == "bool"
                else self.step("trunc", *arguments)
            )
        if name == "switch" and (numbers[0] is not None or arguments[1] == arguments[2]):
            return arguments[1 if numbers[0] else 2]
        if name == "pow" and numbers[1] is not None and (2 * numbers[1]).is_integer():
            return self.power(arguments[0], numbers[1])
        if (name, *numbers[1:]) in (("sub", 0), ("truediv", 1)) or (name, numbers[0]) == ("truediv", 0):
            return arguments[0]
        return self.step(name, *arguments)

    def arithmetic(self, name: str, first: int, second: int) -> int:
        """A sum or a product of two steps."""
        first, second = sorted((first, second))
        if first == _ZERO:
            return second if name == "add" else _ZERO
        if (first, name) == (_ONE, "mul"):
            return second
        a, b = self.number(first), self.number(second)
        if a is None or b is None:
            return self.step(name, first, second)
        return self.constant(a + b if name == "add" else a * b)

    def power(self, base: int, exponent: float) -> int:
        """A whole or half power, by multiplication."""
        if exponent < 0:
            return self.step("truediv", _ONE, self.power(base, -exponent))
        if exponent < 1:
            return self.step("sqrt", base) if exponent else _ONE
        return self.arithmetic("mul", base, self.power(base, exponent - 1))


def _name(op: ScalarOp) -> str:
    return type(op).__name__.lower().removeprefix("scalar")


def _dtype(cast: ScalarOp) -> str:
    return cast.o_type.dtype  # type: ignore[attr-defined]


def _each(function: Callable[..., int], *arrays: np.ndarray) -> np.ndarray:
    return np.asarray(np.frompyfunc(function, len(arrays), 1)(*arrays), dtype=int)


def _perform(node: Apply, values: list[Any]) -> list[Any]:
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.prepare_node(node, None, None, "py")
    node.op.perform(node, values, storage)
    return [cell[0] for cell in storage]
