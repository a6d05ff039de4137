"""From a maximum in the unit cube to the parameter values and flags that a user sees."""

from typing import NamedTuple

import numpy as np
from scipy import special

from recmem_bayes.base.arrays import Bools, Floats, Ints
from recmem_bayes.core.design import Design
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.engine.kernels.state import EDGE
from recmem_bayes.engine.program import Program
from recmem_bayes.engine.search import Maxima

_ON_FACE = 1e-6  # the distance from a face of the cube at which a coordinate counts as on it
_ON_END = 1e-9  # the same for a criterion's position
_HEADING_OUT = 0.3  # the distance from an endless face within which the face itself is tried
_LEAST_EIGENVALUE = 1e-7  # of the information as correlations, for parameters that the data identify
_HUGE = 40.0  # a bias coordinate that has only followed a shared parameter towards infinity


class Estimates(NamedTuple):
    """For each data set: `values` has a column per free parameter, in `Likelihood.free`'s order."""

    x: Floats
    bias: Floats
    loglik: Floats
    converged: Bools
    probabilities: Floats
    values: Floats
    at_bound: Bools
    identified: Bools

    @property
    def maxima(self) -> Maxima:
        """The points that the search found."""
        return Maxima(self.x, self.bias, self.loglik, self.converged)


def estimate(compiled: Program, counts: Ints, maxima: Maxima) -> Estimates:
    """Interpret the maxima of counts with the axes (data set, tree, category)."""
    maxima = _towards_infinity(compiled, counts, maxima)
    n, trials = compiled.criteria, counts.sum(axis=2)
    there = compiled.evaluate(
        compiled.by_bias(maxima.x), trials, bias=maxima.bias, counts=counts, ties=True, matrices=True
    )
    x, bias = on_faces(compiled, maxima.x, maxima.bias)
    values = parameter_values(compiled, x, bias)
    absent = absent_parameters(compiled, trials)
    values[absent] = np.nan
    absent = np.roll(absent, n, axis=1)
    on_face = (x == 0) | (x == 1)
    tied = np.zeros_like(absent[:, :n])
    tied[:, 1:] = (np.diff(maxima.bias) == 0) & compiled.code.followed[: max(n - 1, 0)]
    on_face[:, :n] = on_face[:, :n] | tied
    on_face &= ~absent
    # A coordinate at infinity, or one that no parameter depends on there, has no information to lack.
    excused = absent | np.hstack([tied, _endless(compiled, x)])
    if len(rows := np.flatnonzero(on_face[:, n:].any(axis=1))):
        excused[rows, n:] |= _without_effect(compiled, x[rows, n:])
    identified = _full_rank(there.information, excused)
    return Estimates(*maxima, there.probabilities, values, on_face.any(axis=1), identified)


def _without_effect(compiled: Program, shared: Floats) -> Bools:
    """Which shared coordinates move no parameter, as the share that a smaller one takes of 0 does not."""
    moving = np.eye(shared.shape[1], dtype=bool)
    moved = np.where(moving, np.array([0.25, 0.75])[:, None, None, None], shared[:, None])
    low, high = np.nan_to_num(np.stack(list(compiled.coordinates.values(moved).values()), axis=-1))
    return (low == high).all(axis=2)


def on_faces(compiled: Program, x: Floats, bias: Floats) -> tuple[Floats, Floats]:
    """Points with each coordinate that has all but reached a bound put on it."""
    n = compiled.criteria
    near = np.minimum(x, 1 - x) < np.where(np.arange(compiled.size) < n, _ON_END, _ON_FACE)
    x = np.where(near, np.round(x), x)
    bias = np.where(near[:, :n], np.where(x[:, :n] > 0.5, np.inf, -np.inf), bias)
    swept = _endless(compiled, x).any(axis=1, keepdims=True) & (np.abs(bias) > _HUGE)
    return x, np.where(swept, np.copysign(np.inf, bias), bias)


def parameter_values(compiled: Program, x: Floats, bias: Floats) -> Floats:
    """The free parameters as columns. Zero times an infinite unit is zero."""
    values = compiled.values(x, bias)
    table = np.column_stack([values[name] for name in compiled.likelihood.free])
    return np.where(np.isnan(table), 0.0, table)


def absent_parameters(compiled: Program, trials: Ints) -> Bools:
    """For each data set, the free parameters of levels, conditions or trees in which it has no trials."""
    whole = compiled.likelihood
    absent = np.zeros((len(trials), compiled.size), dtype=bool)
    if not len(gappy := np.flatnonzero(~trials.all(axis=1))):
        return absent
    for used in np.unique(trials[gappy] > 0, axis=0):
        part = Design(whole.layout, tuple(used)).without_empty_levels() if used.any() else None
        present = likelihood(whole.model, part.layout).free if part else ()
        absent[gappy[((trials[gappy] > 0) == used).all(axis=1)]] = ~np.isin(whole.free, present)
    return absent


def _endless(compiled: Program, x: Floats) -> Bools:
    shared, faces = x[:, compiled.criteria :], compiled.infinite_faces
    return (shared == 0) & faces[:, 0] | (shared == 1) & faces[:, 1]


def _towards_infinity(compiled: Program, counts: Ints, maxima: Maxima) -> Maxima:
    """Move a parameter to infinity, or a divisor to 0, where the fit is as good: climbs stop on the flat."""
    x, bias, loglik = maxima.x.copy(), maxima.bias.copy(), maxima.loglik.copy()
    for index, face in np.argwhere(compiled.endless):
        axis = compiled.criteria + index
        if not len(rows := np.flatnonzero(np.abs(x[:, axis] - face) < _HEADING_OUT)):
            continue
        moved = x[rows]
        moved[:, axis] = abs(face - EDGE)
        there = compiled.evaluate(moved, bias=bias[rows])
        height = special.xlogy(counts[rows], there.probabilities).sum(axis=(1, 2))
        good = height > loglik[rows] - 1e-6
        x[rows[good]], bias[rows[good]], loglik[rows[good]] = there.x[good], there.bias[good], height[good]
    return Maxima(x, bias, loglik, maxima.converged)


def _full_rank(information: Floats, excused: Bools) -> Bools:
    scale = np.where(excused, np.inf, np.sqrt(np.maximum(information.diagonal(axis1=1, axis2=2), 1)))
    scaled = information / scale[:, :, None] / scale[:, None, :]
    scaled[~np.isfinite(scaled)] = 0
    return (
        np.linalg.eigvalsh(scaled + excused[:, :, None] * np.eye(excused.shape[1]))[:, 0] > _LEAST_EIGENVALUE
    )
