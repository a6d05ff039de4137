"""Whether a model's equations are probabilities, and can be computed precisely, over its parameters'
ranges."""

import math
from collections.abc import Mapping
from functools import lru_cache
from types import SimpleNamespace

import mpmath
import numpy as np
import sympy

from recmem_bayes.base.arrays import Bools, Floats
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.integral import Quadrature
from recmem_bayes.core.logspace import Backend, Evaluator
from recmem_bayes.core.model import SIZE, Cells, Curve, Model, Scales, Trees
from recmem_bayes.core.numeric import inside
from recmem_bayes.core.parameters import Term, value_of, wide_values
from recmem_bayes.core.resolution import resolve
from recmem_bayes.core.tails import both_tails

RANGE, MONOTONE, SUM = "probabilities stay in [0, 1]", "rates are monotone in the bias", "each tree sums to 1"
_POINTS, _BIAS_POINTS = 128, 41
_ROUNDING, _SUM_ERROR = 1e-9, 1e-6
_USUAL_SIZE = 6.0
# The check of precision: so many sets of values, with the bias at these distances from each end of its range.
_PRECISE_POINTS = 6
_FROM_END = (0.3, 0.1, 0.05, 0.03, 1e-3, 1e-6, 1e-9, 1e-12)
_SMALLEST_DOUBLE = 1e-300
_FAR = 1e30  # where the kernels take an endless range to end
_SMALLEST_TAIL, _TAIL_ERROR, _DIGITS = 1e-22, 1e-3, 90
_PRECISE = Backend(
    SimpleNamespace(
        exp=mpmath.exp,
        log=mpmath.log,
        log1p=mpmath.log1p,
        minimum=min,
        where=lambda test, a, b: a if test else b,
    ),
    mpmath.mpf,
    mpmath.ncdf,
    lambda z: mpmath.log(mpmath.ncdf(z)),
    lambda x: x,
)


@lru_cache(maxsize=256)
def find_flaws(model: Model) -> dict[str, str]:
    """For each requirement, how the model fails it, or ""."""
    if isinstance(model.form, Curve):
        return _curve_flaws(model, model.form)
    values, flaws = _test_values(model), {RANGE: "", SUM: ""}
    for name, cells in _named_trees(model.form).items():
        table = np.hstack([_on_grid(cell, values) for cell in cells])
        total = table.sum(axis=1, keepdims=True)
        claim = f"the probabilities of {name} sum to"
        flaws[RANGE] = flaws[RANGE] or _outside(f"a probability of {name}", table, values)
        flaws[SUM] = flaws[SUM] or _first(abs(total - 1) > _SUM_ERROR, claim, total, values)
    return flaws


@lru_cache(maxsize=256)
def rises(model: Model) -> bool:
    """Whether a larger bias parameter means more "old" responses, as a guessing rate does."""
    assert model.curve is not None
    both = _on_grid(model.curve.hit + model.curve.false_alarm, _test_values(model))
    return bool(np.nansum(np.diff(both)) > 0)


@lru_cache(maxsize=256)
def imprecision(model: Model) -> str:
    """Where a rate or its complement is lost to rounding, as set against 90-digit arithmetic; or ""."""
    if not (curve := model.curve):
        return ""
    ranges = tuple({**model.shared, **curve.lure_ranges, curve.bias: curve.bounds}.items())
    values = {name: column[:_PRECISE_POINTS] for name, column in _test_values(model).items()}
    near_ends = inside(curve.bounds, np.array([*_FROM_END, *(1 - np.array(_FROM_END))]))
    values[curve.bias] = np.append(
        near_ends, [math.copysign(_FAR, end) for end in curve.bounds if math.isinf(end)]
    )[None]
    for key, rate in _rates(curve).items():
        if rate.has(Quadrature):
            continue
        tails = both_tails(rate, ranges, sympy.Symbol(curve.bias))
        # The kernels add terms in an order of their own, so the result must not rest on one.
        ours = np.array(
            [[_on_grid(tail, values, order) for tail in tails] for order in (Evaluator, _Backwards)]
        )
        grid = dict(zip(values, np.broadcast_arrays(*values.values()), strict=True))
        for at in map(tuple, np.argwhere(ours.min(axis=(0, 1)) < _TAIL_ERROR)):
            with mpmath.workdps(_DIGITS):
                exact = Evaluator(
                    {name: mpmath.mpf(array[at]) for name, array in grid.items()}, _PRECISE, capped=True
                )(rate)
                true = np.array([float(exact), float(1 - exact)])
            if (abs(ours[..., at[0], at[1]] - true) > _TAIL_ERROR * true + _SMALLEST_TAIL).any():
                place = ", ".join(f"{name} = {array[at]:.3g}" for name, array in grid.items())
                return (
                    f"`{key}` loses its precision to rounding as it nears 0 or 1, for example at {place}. "
                    "Write it "
                    "with Phi or logistic, and without subtracting terms that become equal."
                )
    return ""


def require_in_reach(model: Model) -> None:
    """Refuse a model if part of its ROC lies closer to an end of the bias's range than a double can.

    The engine never forms the bias parameter itself, so this matters only to the Jeffreys prior's tails.
    """
    if not (curve := model.curve):
        return
    values = _test_values(model)
    for end, other in (curve.bounds, curve.bounds[::-1]):
        if math.isfinite(end):
            nearest = np.nextafter(end, other) if end else math.copysign(_SMALLEST_DOUBLE, other)
            at_end = values | {curve.bias: np.array([[end, nearest]])}
            if any((abs(np.diff(_on_grid(rate, at_end))) > _TAIL_ERROR).any() for rate in curve.rates):
                raise RecmemError(
                    f"The whole Jeffreys prior of {model.name} cannot be computed: part of its ROC lies "
                    "closer to "
                    f"{curve.bias} = {end:g} than double precision can tell. Give the model an unbounded "
                    "criterion, "
                    "as gumbel_sdt has. Its fits, FIA, NML and posteriors are not affected."
                )


class _Backwards(Evaluator):
    """Adds the terms of each sum from the last to the first."""

    def _compute(self, node: sympy.Expr) -> Floats:
        return sum(map(self, node.args[::-1])) if node.is_Add else super()._compute(node)


def _named_trees(form: Scales | Trees) -> dict[str, Cells]:
    if isinstance(form, Trees):
        return {
            f"tree {tree.stimulus}": cells for tree, cells in zip(form.layout.trees, form.cells, strict=True)
        }
    return {
        f"{name} items on {points} points": cells
        for points, both in form.cells.items()
        for name, cells in both.items()
    }


def _rates(curve: Curve) -> dict[str, sympy.Expr]:
    return {key: rate for key, rate in curve.equations().items() if not key.startswith("remember")}


def _curve_flaws(model: Model, curve: Curve) -> dict[str, str]:
    values, flaws = _test_values(model), {RANGE: "", MONOTONE: ""}
    for key, equation in curve.equations().items():
        table = _on_grid(equation, values)
        flaws[RANGE] = flaws[RANGE] or _outside(f"`{key}`", table, values)
        if key in _rates(curve):
            backwards = np.diff(table, append=table[:, -1:]) * (1 if rises(model) else -1) < -_ROUNDING
            direction = "falls" if rises(model) else "rises"
            turn = f"`{key}` {direction} with {curve.bias}, against the ROC's direction, where it is"
            flaws[MONOTONE] = flaws[MONOTONE] or _first(backwards, turn, table, values)
    return flaws


def _test_values(model: Model) -> dict[str, Floats]:
    """Values of shape (point, 1), and the bias as (1, step), within the restrictions on whole parameters."""
    ranges = {**model.shared, **(model.curve.lure_ranges if model.curve else {})}
    whole = [
        restriction
        for restriction in model.restrictions
        if restriction.relation in ("=", ">=") and all(str(each) in ranges for each in restriction.references)
    ]
    free, sources = resolve({Term(name): bounds for name, bounds in ranges.items()}, whole)
    drawn = wide_values(free, _POINTS)
    values = {
        term.name: (value_of(source, drawn) + np.zeros(_POINTS))[:, None] for term, source in sources.items()
    }
    if model.curve:
        values[model.curve.bias] = inside(model.curve.bounds, np.linspace(0.005, 0.995, _BIAS_POINTS)[None])
    elif any(cell.has(SIZE) for cell in model.form.equations().values()):
        values.setdefault(SIZE.name, np.full((_POINTS, 1), _USUAL_SIZE))
    return values


def _on_grid(equation: sympy.Expr, values: Mapping[str, Floats], kind: type[Evaluator] = Evaluator) -> Floats:
    shape = np.broadcast_shapes(*(value.shape for value in values.values())) or (1, 1)
    with np.errstate(all="ignore"):
        return np.broadcast_to(kind(values, capped=True)(equation), shape)


def _outside(what: str, table: Floats, values: Mapping[str, Floats]) -> str:
    bad = ~(abs(table - 0.5) <= 0.5 + _ROUNDING)
    return _first(bad, f"{what} is not a probability: it is", table, values)


def _first(bad: Bools, claim: str, table: Floats, values: Mapping[str, Floats]) -> str:
    if not bad.any():
        return ""
    at = tuple(np.argwhere(bad)[0])
    place = ", ".join(
        f"{name} = {np.broadcast_to(value, bad.shape)[at]:.3g}" for name, value in values.items()
    )
    return f"{claim} {'undefined' if np.isnan(table[at]) else format(table[at], '.4g')} at {place}."
